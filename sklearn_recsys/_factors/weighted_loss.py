"""The loss of WALS and WeightedMF: its penalties, and its objective on a log."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator

from .._backend import Interactions
from .._data.pairs import Pairs
from .._kernels.vector import MAX_K, as_rows, zero_rows
from .._solvers.objective import Objective, Observations, Side
from .._utils.arrays import largest, once, parts_of
from .._utils.messages import warn
from .._utils.params import check_number
from .._utils.threads import Threads
from .warm_start import resume
from .weighting import Weighting

# Far above any useful weight, and low enough for the solvers' float32 products.
MAX_W0 = 1e12


def check_loss_params(model: BaseEstimator) -> None:
    check_number("k", model.k, minimum=1, maximum=MAX_K, integer=True)
    check_number("reg_lambda", model.reg_lambda, also=["auto"])
    check_number("w0", model.w0, maximum=MAX_W0)
    for name in ("item_frequency_power", "user_frequency_power"):
        check_number(name, getattr(model, name), minimum=-4, maximum=4)


def auto_penalty(user_counts: np.ndarray, item_counts: np.ndarray) -> float:
    """`reg_lambda="auto"`, for targets of size 1.

    When users have few pairs and some items stand out, most factors would only fit noise, so
    the penalty has a floor. A factor survives if its singular value is above the penalty, and
    the largest is at least the root of any count, so neither term can remove them all.
    """
    floor = min(6.0, 0.8 * np.sqrt(item_counts.max() - item_counts.mean()))
    return float(max(0.9 * np.sqrt(user_counts.mean()), floor))


@dataclass(frozen=True)
class WeightedLoss:
    """½ Σ_O w (s − t)²  +  ½ w0 Σ_not O s²  +  ½ Σ_rows λ_row ‖row‖²"""

    weighting: Weighting
    w0: float
    reg_lambda: float | Literal["auto"]
    reg_scaling: float = 0.0
    # Learned from the log: each item's number of observed pairs, and which items and users have
    # any rows. Those that have only features are not in the loss.
    item_counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    rated: np.ndarray = field(default_factory=lambda: np.empty(0))
    active: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def n_rated(self) -> int:
        return int(np.count_nonzero(self.rated))

    def objective(
        self,
        data: Interactions,
        popularity: np.ndarray,
        k: int,
        start: Callable[[np.ndarray], None],
        rescale: bool = True,
        least_penalty: float = 0.0,
    ) -> tuple["WeightedLoss", Objective]:
        """This loss calibrated on a log, and its objective at the start, over the rows in the loss.

        `popularity` is each item's number of pairs. `start` fills a side's factors. With `rescale`,
        the solver works on targets of size 1. It gives no row less than `least_penalty`.
        """
        threads, (loss, pairs) = data.threads, self.counted(data.pairs, popularity)
        counts, user_counts = loss.item_counts, pairs.by_row(lambda b: b.pattern.row_counts())
        sums = pairs.total(lambda block: self.weighting.sums(block, counts, threads))
        loss = replace(loss, weighting=self.weighting.calibrated(sums))
        scale, n_rated = loss.weighting.target_scale, loss.n_rated
        if isinstance(self.reg_lambda, str):
            penalty = auto_penalty(user_counts[loss.active], counts[loss.rated]) * scale
            penalty /= loss.penalty_scales(user_counts[loss.active], n_rated).mean()
            loss = replace(loss, reg_lambda=float(penalty))

        unit = scale if rescale else 1.0
        weighting = replace(loss.weighting, target_scale=unit)
        observations = pairs.map(lambda block, _: weighting.observations(block, counts, threads))
        if n_rated < len(counts):
            observations = replace(
                observations, pattern=observations.pattern.within(np.flatnonzero(loss.rated))
            )
        if not loss.active.all():
            observations = replace(
                observations, pattern=observations.pattern.without_empty(~loss.active)
            )
        starts = {"user": zero_rows(len(user_counts), k), "item": zero_rows(len(counts), k)}
        for kind in starts:
            start(starts[kind][:, :k])
        if data.previous is not None:
            changed = not loss.same_as(data.previous._loss)
            resume(data, {kind: rows[:, :k] for kind, rows in starts.items()}, unit, changed)
        sides = []
        for kind, own, kept, n_others in [
            ("user", user_counts, loss.active, n_rated),
            ("item", counts, loss.rated, int(loss.active.sum())),
        ]:
            factors = starts.pop(kind)
            factors[own == 0] = 0
            factors = factors if kept.all() else as_rows(factors[kept])
            penalties = float(loss.reg_lambda) / unit * loss.penalty_scales(own[kept], n_others)
            penalties = np.maximum(penalties, least_penalty)
            sides.append(Side.of(factors, dict.fromkeys(range(k), 0.0), penalties))
        return loss, Objective(observations, sides[0], sides[1], k, self.w0, unit=unit)

    def same_as(self, other: "WeightedLoss") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def counted(self, pairs: Pairs, popularity: np.ndarray) -> tuple["WeightedLoss", Pairs]:
        """This loss with what it learns of the ids, and the observed pairs."""
        counts, active = popularity, pairs.by_row(lambda block: block.pattern.row_counts() > 0)
        if self.weighting.confidence and pairs.total(lambda block: not once(block.totals).all()):
            pairs = pairs.map(lambda block, _: self.weighting.observed(block))
            counts = pairs.total(lambda block: block.pattern.column_counts())
        return replace(self, item_counts=counts, rated=popularity > 0, active=active), pairs

    def penalty_scales(self, counts: np.ndarray, n_others: int) -> np.ndarray:
        """λ_row / λ"""
        return (counts + self.w0 * (n_others - counts)) ** self.reg_scaling

    def solution(
        self, objective: Objective, value: float, threads: Threads
    ) -> tuple[np.ndarray, np.ndarray]:
        """All the users' and items' factors, in the unit of y, from a solved objective."""
        unit, k = objective.unit, objective.k
        sizes = [largest(side.factors, threads) for side in (objective.users, objective.items)]
        tiny = min(sizes) ** 2 * unit < 0.05 * self.weighting.target_scale
        if tiny and value >= objective.observations.loss_at_zero() * unit**2 * (1 - 1e-5):
            warn(f"The factors are all but zero: {self._too_strong(objective.observations)}")
        root = np.float32(np.sqrt(unit))

        def placed(side: Side, in_loss: np.ndarray) -> np.ndarray:
            factors, rows = np.zeros((len(in_loss), k), np.float32), np.flatnonzero(in_loss)

            def place(part: slice) -> None:
                factors[rows[part]] = side.factors[part, :k] * root

            threads.map(place, parts_of(side.factors))
            return factors

        return placed(objective.users, self.active), placed(objective.items, self.rated)

    def _too_strong(self, observations: Observations) -> str:
        """Which setting leaves no factors."""
        total = sum(observations.each(lambda block: float(block.weights.sum(dtype=np.float64))))
        weight = total / self.item_counts.sum()
        if self.w0 <= 10 * weight:
            return f"reg_lambda={self.reg_lambda:g} is too strong for this little data. Lower it."
        return (
            f"w0={self.w0:g} makes an unobserved pair outweigh an observed one, whose mean weight "
            f"is {weight:.3g}. Lower w0."
        )
