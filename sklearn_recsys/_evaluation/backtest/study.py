"""All the trials of a backtest, pooled over its splits."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..._models.popular import MostPopular
from ..._utils.messages import Argument, Message
from ..._utils.typing import Duration
from ..comparison import COLUMNS, FEW_USERS, compare, fold_weights, pool_folds
from ..evaluation import Criteria
from .breakdown import ITEM_SEGMENTS, Breakdown
from .entrants import Entrant
from .experiment import Experiment, innermost
from .fold import Fold
from .trials import Trial

USER_SEGMENTS = ["no history", "short history", "medium history", "long history"]
# The first and the last time of some rows.
Ends: TypeAlias = tuple[np.generic, np.generic]


@dataclass(frozen=True)
class Period:
    """The rows of one split."""

    n_train: int
    n_test: int
    # Of the test rows, those that are targets, and those of them that repeat an earlier one.
    n_picks: int
    n_repeats: int
    ends: Ends | None
    follows_training: bool

    @classmethod
    def of(cls, experiment: Experiment, fold: Fold) -> "Period":
        times, is_pick = experiment.times, experiment.is_target[fold.test]
        counts = int(is_pick.sum()), int(fold.repeats(experiment)[is_pick].sum())
        ends = None if times is None else (times[fold.test].min(), times[fold.test].max())
        follows = times is not None and bool(times[fold.train].max() <= times[fold.test].min())
        return cls(len(fold.train), len(fold.test), *counts, ends, follows)


@dataclass(frozen=True)
class Segment:
    name: str
    n_rows: int
    # By model, one value a user.
    values: dict[Hashable, np.ndarray]
    # For a segment of users: the fewest and the most items in their histories, and their lists.
    lengths: tuple[int, int] | None = None
    share_of_lists: float | None = None
    # For a segment of items, by model: the share of its hits that are here.
    share_of_hits: dict[Hashable, float] = field(default_factory=dict)

    @property
    def n_users(self) -> int:
        return len(next(iter(self.values.values())))


@dataclass(frozen=True)
class Study:
    trials: dict[Hashable, list[Trial]]
    # By model, its parameters on the last split, as text.
    settings: dict[Hashable, str]
    # The model that `summary` tests the others against, and those that are simple rules.
    reference: Hashable
    baselines: list[Hashable]
    periods: list[Period]
    criteria: Criteria
    metric: str
    update_every: Duration | None
    # With a target: the types that count, the others, and the models that were not given those.
    target: list[Hashable]
    other_types: list[Hashable]
    on_targets: list[Hashable]
    # Without a target: the types, if the log has several.
    types_counted_alike: list[Hashable]
    # Which rows were hidden, in words, unless the periods say so or it is not known.
    hidden: str | None
    # Of the whole log.
    n_rows: int
    user_ids: np.ndarray
    item_ids: np.ndarray
    ends: Ends | None

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        folds: list[Fold],
        last: dict[Hashable, Entrant],
        trials: dict[Hashable, list[Trial]],
        reference: Hashable,
    ) -> "Study":
        log, times = experiment.log, experiment.times
        study = cls(
            trials,
            {name: repr(entrant.model) for name, entrant in last.items()},
            reference,
            [name for name, one in last.items() if isinstance(innermost(one.model), MostPopular)],
            [Period.of(experiment, fold) for fold in folds],
            experiment.criteria,
            experiment.metric,
            experiment.update_every,
            experiment.type_names(True),
            experiment.type_names(False),
            [name for name, entrant in last.items() if entrant.on_targets],
            experiment.types_counted_alike(),
            experiment.splitting.hidden,
            len(log.users.codes),
            log.users.distinct,
            log.items.distinct,
            None if times is None else (times.min(), times.max()),
        )
        study._check()
        return study

    def _check(self) -> None:
        if not self.pooled_splits:
            problem = Message("No user has a relevant test row, so there is nothing to compare.")
            if self.criteria.exclude_seen and any(period.n_repeats for period in self.periods):
                problem = Message(
                    problem, " To count repeats, pass ", Argument("exclude_seen=False"), "."
                )
            raise ValueError(problem)
        for split in self.pooled_splits:
            (first, ours), *others = self.working(split).items()
            for other, theirs in others:
                if not theirs.values.index.equals(ours.values.index):
                    raise ValueError(
                        f"{first!r} and {other!r} were tested on different users, so they cannot "
                        "be compared. Give them the same id columns."
                    )

    def working(self, split: int) -> dict[Hashable, Trial]:
        return {name: own[split] for name, own in self.trials.items() if own[split].error is None}

    def n_users(self, split: int) -> int:
        return next((trial.values.index.nunique() for trial in self.working(split).values()), 0)

    def scores(self, split: int) -> dict[Hashable, float]:
        """Of the models that could be tested on it."""
        return {k: t.figures[self.metric] for k, t in self.working(split).items() if len(t.values)}

    def leaders(self, split: int) -> list[Hashable]:
        """The models with its best score, unless that is 0."""
        scores = self.scores(split)
        return [name for name, score in scores.items() if 0 != score == max(scores.values())]

    @cached_property
    def ranked(self) -> list[Hashable]:
        """The models that have a mean, best first."""
        return sorted(self.values, key=lambda name: -self.values[name].mean())

    @property
    def not_updated(self) -> list[Hashable]:
        """The models that stayed as they were fitted, in a replay."""
        stale = [k for k, own in self.complete.items() if np.isnan(own[0].update_seconds)]
        return [] if self.update_every is None else stale

    @property
    def share_of_repeats(self) -> float:
        n_picks = sum(period.n_picks for period in self.periods)
        return sum(period.n_repeats for period in self.periods) / n_picks

    def share_of_picks(self, segment: Segment) -> float:
        return segment.n_rows / sum(one.n_rows for one in self.segments if one.lengths)

    @cached_property
    def pooled_splits(self) -> list[int]:
        """Those on which some model could be tested."""
        return [split for split in range(len(self.periods)) if self.n_users(split)]

    @cached_property
    def complete(self) -> dict[Hashable, list[Trial]]:
        """The models with a result for each of those. A mean of fewer would not compare."""
        chosen = {k: [own[split] for split in self.pooled_splits] for k, own in self.trials.items()}
        return {k: own for k, own in chosen.items() if all(trial.error is None for trial in own)}

    @cached_property
    def values(self) -> dict[Hashable, np.ndarray]:
        return {k: pool_folds([trial.values for trial in own]) for k, own in self.complete.items()}

    def mean(self, name: Hashable, figure: str) -> float:
        return self.pooled([trial.figures[figure] for trial in self.complete[name]])

    def pooled(self, figures: list[float]) -> float:
        """The mean of one figure for each of `pooled_splits`."""
        return float(fold_weights([*map(self.n_users, self.pooled_splits)]) @ figures)

    def breakdowns(self, name: Hashable) -> list[Breakdown]:
        return [trial.breakdown for trial in self.complete[name] if trial.breakdown]

    def compare(self, values: dict[Hashable, np.ndarray], reference: Hashable) -> pd.DataFrame:
        worth = self.criteria.item_values
        if self.metric != "value" or worth is None:
            return compare(values, reference)
        return compare(values, reference, np.inf, -np.inf if (worth.values < 0).any() else 0)

    def summary(self) -> pd.DataFrame:
        names = pd.Index(list(self.trials), name="source", tupleize_cols=False)
        if self.reference in self.values:
            table = self.compare(self.values, self.reference)
        elif self.values:
            table = self.compare(self.values, next(iter(self.values)))[["mean", "low", "high"]]
        else:
            table = pd.DataFrame()
        return table.reindex(index=names, columns=COLUMNS).astype(float)

    def by_split(self) -> pd.DataFrame:
        figures, rows = next(iter(self.working(self.pooled_splits[0]).values())).figures, []
        for split, period in enumerate(self.periods):
            times = {"start": period.ends[0], "end": period.ends[1]} if period.ends else {}
            n_users = self.n_users(split)
            for name, own in self.trials.items():
                trial = own[split]
                rows.append(
                    {"split": split, "model": name, **times, "users": n_users}
                    | dict.fromkeys(figures, np.nan)
                    | trial.figures
                    | {"fit_seconds": trial.fit_seconds, "list_seconds": trial.list_seconds}
                    | ({"update_seconds": trial.update_seconds} if self.update_every else {})
                    | {"few_users": n_users < FEW_USERS, "error": trial.error and str(trial.error)}
                    | {"chosen": trial.chosen}
                )
        return pd.DataFrame(rows)

    def by_segment(self) -> pd.DataFrame:
        rows = []
        for segment in self.segments:
            table = self.compare(segment.values, next(iter(segment.values)))
            for name, figures in zip(table.index, table.to_numpy()[:, :3], strict=True):
                rows.append([segment.name, name, segment.n_users, segment.n_rows, *figures])
        return pd.DataFrame(rows, columns=["segment", "model", "users", "rows", *COLUMNS[:3]])

    @cached_property
    def segments(self) -> list[Segment]:
        """A segment may have one user in a split, so its splits weigh as their users do."""
        return [*self._user_segments(), *self._item_segments()] if self.complete else []

    def _user_segments(self) -> Iterator[Segment]:
        parts = self.breakdowns(next(iter(self.complete)))
        lengths = np.concatenate([part.history for part in parts])
        n_relevant = np.concatenate([part.n_relevant for part in parts])
        known = lengths[lengths > 0]
        thirds = np.quantile(known, [1 / 3, 2 / 3], method="lower") if len(known) else known
        if len(thirds) and thirds[0] == thirds[1]:
            thirds[0] -= 1  # the length that most users have is a medium one
        codes = np.searchsorted([0, *thirds], lengths)
        joined = {k: pd.concat([trial.values for trial in own]) for k, own in self.complete.items()}
        for code in np.unique(codes):
            mask = codes == code
            values = {name: pool_folds([own[mask]]) for name, own in joined.items()}
            ends = int(lengths[mask].min()), int(lengths[mask].max())
            yield Segment(
                USER_SEGMENTS[code], int(n_relevant[mask].sum()), values, ends, mask.mean()
            )

    def _item_segments(self) -> Iterator[Segment]:
        parts = {name: self.breakdowns(name) for name in self.complete}
        hits = {k: pd.DataFrame([part.n_hits for part in own]).sum() for k, own in parts.items()}
        for segment in ITEM_SEGMENTS:
            if n_rows := sum(part.n_pairs[segment] for part in next(iter(parts.values()))):
                values = {
                    name: pool_folds([pd.concat([part.values[segment] for part in own])])
                    for name, own in parts.items()
                }
                shares = {name: own[segment] / max(own.sum(), 1) for name, own in hits.items()}
                yield Segment(segment, n_rows, values, share_of_hits=shares)
