"""What the rating models share: checks of y, clipping, and mean normalization."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._base import Mixin, Purpose, Query, on_snapshot
from .._data.coding import Coding, Summary
from .._data.ids import locate
from .._data.interactions import Batch
from .._data.log import Log
from .._data.pairs import Pairs
from .._data.table import Table
from .._evaluation.fold_in import FoldIn, mention_held_out_users
from .._lists.scorer import Scorer
from .._utils.messages import warn
from .._utils.params import check_flag
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import TableLike
from .offsets import Offsets

Normalization: TypeAlias = Literal["bias", "item", "user"] | None
NORMALIZATIONS = ["bias", "item", "user", None]
BIAS_PENALTY = 4.0


@dataclass(frozen=True)
class RatingScale:
    """The mean and the standard deviation of the training ratings, and a pair's mean weight."""

    mean: float
    std: float
    weight: float

    @classmethod
    def of(cls, pairs: Pairs) -> "RatingScale":
        """Constant ratings, to within rounding, count as having a deviation of 1."""
        n, weight, total = pairs.total(
            lambda block: np.array([len(block.totals), block.weights.sum(), block.totals.sum()])
        )
        mean = float(total / weight)

        def squares(block: Pairs) -> float:
            gaps = block.means - mean
            return np.einsum("i,i,i", block.weights, gaps, gaps) + block.scatter

        std = float(np.sqrt(pairs.total(squares) / weight))
        return cls(mean, std if std > 1e-13 * abs(mean) else 1.0, float(weight / n))


class RatingMixin(RegressorMixin, Mixin):
    """For recommenders that predict ratings. Their `_fit` sets `_scale`."""

    clip: bool

    # The lowest and the highest rating.
    _range: tuple[float, float]
    _scale: RatingScale

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's checks score on random columns, which mean nothing as ids.
        tags.regressor_tags.poor_score = True
        return tags

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict each row's rating. An unknown id gets the model's fallback, never NaN.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or bare (user, item) pairs.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._clipped(super().predict(X))

    @on_snapshot
    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² of the predictions.

        Where the rows hold out whole users, as K-fold does on a file sorted by user, half of each
        one's rows is their history and the rest is judged. A later period is left as it is.

        Parameters
        ----------
        X, y, sample_weight
            Held-out ratings, as in `fit`.

        Returns
        -------
        float
        """
        table, test = self._read(X, y, sample_weight)
        fold_in = FoldIn.of(self, table, test)
        test = fold_in.judged if fold_in else test
        items = test.items.positions_in(self.item_ids_, "item")
        with Threads(self.n_jobs) as threads:
            scorer = self._scorer(Query(locate(test.users.distinct, self.user_ids_, "user")))
            ratings = scorer.predict(test.users.codes, items, threads)
            if fold_in:
                rows = test.users.positions_in(fold_in.user_ids, "user")
                scorer = self._scorer(fold_in.query(np.arange(len(fold_in.user_ids))))
                ratings[rows >= 0] = scorer.predict(rows[rows >= 0], items[rows >= 0], threads)
        return float(r2_score(test.values, self._clipped(ratings), sample_weight=test.weights))

    def _predict(self, scorer: Scorer, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        mention_held_out_users(scorer.users, rows, items)
        return super()._predict(scorer, rows, items)

    def _clipped(self, scores: np.ndarray) -> np.ndarray:
        return scores.clip(*self._range) if self.clip else scores

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("clip", self.clip)

    def _coding(self, summary: Summary) -> Coding:
        self._set_range(*self._required(summary.value_range))
        return Coding()

    def _prepare(self, table: Table, log: Log, purpose: Purpose) -> Log:
        if table.n_rows:
            low, high = self._required(log.value_range())
            if purpose == "update":
                self._range = min(low, self._range[0]), max(high, self._range[1])
        return log

    def _required(self, value_range: tuple[float, float] | None) -> tuple[float, float]:
        if value_range is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "For a log without ratings, use WALS."
            )
        return value_range

    def _set_range(self, low: float, high: float) -> None:
        self._range = low, high
        if low == high:
            warn(
                f"y is {low:g} in every row, so {type(self).__name__} can only predict that. "
                "To rank items from clicks, plays or purchases, use WALS."
            )

    def _get_state(self) -> dict[str, Any]:
        scale, (low, high) = self._scale, self._range
        own = {"mean": scale.mean, "std": scale.std, "weight": scale.weight}
        return super()._get_state() | {"ratings": own | {"low": low, "high": high}}

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        number = state.part("ratings").number
        self._scale = RatingScale(number("mean"), number("std"), number("weight"))
        self._range = number("low"), number("high")


def fixed_offsets(pairs: Pairs, normalization: Normalization, mean: float) -> Offsets:
    """The offsets that are known before anything is solved. Biases start from zero."""
    if normalization in ("item", "user"):
        users = _means(pairs.by_row(lambda block: _sums(block, block.pattern.row_sums)), mean)
        items = _means(pairs.total(lambda block: _sums(block, block.pattern.column_sums)), mean)
    else:
        users = pairs.by_row(lambda block: np.zeros(block.pattern.n_rows))
        items = pairs.total(lambda block: np.zeros(block.pattern.n_columns))
    return _from_means(users, items, normalization, mean)


def updated_offsets(
    old: Offsets, batch: Batch, by_item: Pairs, normalization: Normalization, mean: float
) -> Offsets:
    """`fixed_offsets` after a batch. `by_item` has the pairs of its items."""
    users, items = np.zeros(len(batch.users.ids)), np.zeros(len(batch.items.ids))
    if normalization in ("item", "user"):
        users, items = batch.users.grow(old.new_item, mean), batch.items.grow(old.new_user, mean)
        users[batch.users.touched] = _means(_sums(batch.after, batch.after.pattern.row_sums), mean)
        items[batch.items.touched] = _means(_sums(by_item, by_item.pattern.row_sums), mean)
    return _from_means(users, items, normalization, mean)


def _from_means(
    user_means: np.ndarray, item_means: np.ndarray, normalization: Normalization, mean: float
) -> Offsets:
    users, items = np.zeros(len(user_means)), np.zeros(len(item_means))
    if normalization == "bias":
        return Offsets.of_biases(mean, users, items)
    if normalization is None:
        return Offsets(users, items, items, users, 0.0, is_baseline=False)
    if normalization == "user":
        return Offsets(user_means, items, item_means, user_means, mean)
    return Offsets(users, item_means, item_means, user_means, mean)


def fixed_user_offsets(pairs: Pairs, normalization: Normalization, mean: float) -> np.ndarray:
    """`fixed_offsets(...).user`, at a cost that does not grow with the catalogue."""
    if normalization == "user":
        return _means(_sums(pairs, pairs.pattern.row_sums), mean)
    return np.full(pairs.pattern.n_rows, mean * (normalization == "bias"))


def residuals(pairs: Pairs, row_offsets: np.ndarray, column_offsets: np.ndarray) -> np.ndarray:
    left = pairs.means
    left -= pairs.pattern.repeat_by_row(row_offsets)
    left -= column_offsets[pairs.pattern.indices]
    return left


def _sums(pairs: Pairs, add_up: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.array([add_up(pairs.totals), add_up(pairs.weights)])


def _means(sums: np.ndarray, default: float) -> np.ndarray:
    return np.divide(sums[0], sums[1], out=np.full(sums.shape[1], default), where=sums[1] > 0)
