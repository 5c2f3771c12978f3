"""What the rating models share: checks of y, clipping, and mean normalization."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._data.log import Log
from .._data.pairs import Pairs
from .._data.table import Table
from .._utils.messages import warn
from .._utils.params import check_choice, check_flag
from .factor import VectorRecommender
from .offsets import Baseline

BIAS_PENALTY = 4.0


@dataclass(frozen=True)
class Spread:
    """The mean and the standard deviation of the training ratings, and a pair's mean weight."""

    mean: float
    std: float
    weight: float

    @classmethod
    def of(cls, pairs: Pairs) -> "Spread":
        weight = pairs.weights.sum()
        mean = pairs.totals.sum() / weight
        return cls.of_sums(mean, cls.squares(pairs, mean) / weight, weight / len(pairs.totals))

    @staticmethod
    def squares(pairs: Pairs, mean: float) -> float:
        """Σ weight · (y − mean)² over the rows."""
        gaps = pairs.means - mean
        return np.einsum("i,i,i", pairs.weights, gaps, gaps) + pairs.scatter

    @classmethod
    def of_sums(cls, mean: float, variance: float, weight: float = 1.0) -> "Spread":
        """Constant ratings, to within rounding, count as having a spread of 1."""
        std = float(np.sqrt(variance))
        return cls(float(mean), std if std > 1e-13 * abs(mean) else 1.0, float(weight))


class RatingRecommender(RegressorMixin, VectorRecommender):
    clip: bool

    # The lowest and the highest rating.
    _range: tuple[float, float]
    _spread: Spread

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's checks score on random columns, which mean nothing as ids.
        tags.regressor_tags.poor_score = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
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

    def _clipped(self, scores: np.ndarray) -> np.ndarray:
        return scores.clip(*self._range) if self.clip else scores

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("clip", self.clip)

    def _has_baseline(self) -> bool:
        return True

    def _observe(self, table: Table, log: Log, purpose: str) -> Log:
        if log.values is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "For a log without ratings, use WALS."
            )
        low, high = float(log.values.min()), float(log.values.max())
        if purpose == "fit":
            self._set_range(low, high)
        elif purpose == "update":
            self._range = min(low, self._range[0]), max(high, self._range[1])
        return log

    def _set_range(self, low: float, high: float) -> None:
        self._range = low, high
        if low == high:
            warn(
                f"y is {low:g} in every row, so {type(self).__name__} can only predict that. "
                "To rank items from clicks, plays or purchases, use WALS."
            )


class NormalizedRecommender(RatingRecommender):
    """A rating model that is fitted to what a baseline leaves."""

    normalization: str | None

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("normalization", self.normalization, ["bias", "item", "user", None])

    def _has_baseline(self) -> bool:
        return self.normalization is not None

    def _mean_or_global(self, totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.divide(
            totals, weights, out=np.full(len(totals), self._spread.mean), where=weights > 0
        )

    def _user_means(self, pairs: Pairs) -> np.ndarray:
        return self._mean_or_global(*map(pairs.pattern.row_sums, (pairs.totals, pairs.weights)))

    def _item_means(self, pairs: Pairs) -> np.ndarray:
        return self._mean_or_global(*map(pairs.pattern.column_sums, (pairs.totals, pairs.weights)))

    def _mean_baseline(self, user_means: np.ndarray, item_means: np.ndarray) -> Baseline:
        """The baseline of a normalization other than "bias"."""
        users, items = np.zeros(len(user_means)), np.zeros(len(item_means))
        if self.normalization is None:
            return Baseline(users, items, items, users, 0.0)
        baseline = Baseline(users, items, item_means, user_means, self._spread.mean)
        if self.normalization == "user":
            return replace(baseline, user=user_means)
        self.item_means_ = item_means
        return replace(baseline, item=item_means)

    def _residuals(
        self, pairs: Pairs, user_offsets: np.ndarray, item_offsets: np.ndarray
    ) -> np.ndarray:
        residuals = pairs.means
        residuals -= pairs.pattern.repeat_by_row(user_offsets)
        residuals -= item_offsets[pairs.pattern.indices]
        return residuals

    def _fixed_offsets(self, pairs: Pairs) -> np.ndarray:
        """The part of these users' baseline that is known before anything is solved."""
        if self.normalization == "user":
            return self._user_means(pairs)
        return np.full(pairs.pattern.n_rows, self._spread.mean * (self.normalization == "bias"))
