"""All the trials of a backtest, pooled over its splits."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..comparison import COLUMNS, FEW_USERS, compare, pool_folds
from ..evaluation import Criteria
from .breakdown import ITEM_SEGMENTS, Breakdown
from .experiment import Experiment, Period
from .trials import Trial

USER_SEGMENTS = ["no history", "short history", "medium history", "long history"]


@dataclass(frozen=True)
class Segment:
    name: str
    n_rows: int
    # By model, one value a user.
    values: dict[Hashable, np.ndarray]
    # For a segment of users, the fewest and the most items in their histories.
    lengths: tuple[int, int] | None = None

    @property
    def n_users(self) -> int:
        return len(next(iter(self.values.values())))


@dataclass(frozen=True)
class Study:
    trials: dict[Any, list[Trial]]
    # By model, its parameters as text.
    settings: dict[Any, str]
    periods: list[Period]
    n_rows: int
    criteria: Criteria
    metric: str
    baseline: Hashable
    # The event types that count, if not all do, and the models that were fitted on those alone.
    target: list[Any]
    on_targets: list[Hashable]
    # Which rows were hidden, in words, unless the periods say so or it is not known.
    hidden: str | None

    @classmethod
    def of(
        cls,
        models: Mapping[Any, Any],
        trials: dict[Any, list[Trial]],
        experiment: Experiment,
        baseline: Hashable,
        hidden: str | None,
    ) -> "Study":
        fitted = {k: model for k, model in models.items() if not isinstance(model, pd.DataFrame)}
        study = cls(
            trials,
            dict.fromkeys(models, "lists made elsewhere") | {k: repr(m) for k, m in fitted.items()},
            experiment.periods(),
            len(experiment.X),
            experiment.criteria,
            experiment.metric,
            baseline,
            experiment.target_names(),
            [name for name, model in fitted.items() if experiment.sees_only_targets(model)],
            hidden,
        )
        study._check()
        return study

    def _check(self) -> None:
        if not any(map(self.working, range(len(self.periods)))):
            errors = {own[0].error: name for name, own in reversed(self.trials.items())}
            causes = " ".join(f"{name!r}: {error}" for error, name in reversed(errors.items()))
            raise ValueError(f"Every model failed on every split. {causes}")
        if not self.pooled_splits:
            raise ValueError("No user has a relevant test row, so there is nothing to compare.")
        for split in self.pooled_splits:
            first, *others = self.working(split)
            for other in others:
                if not other.values.index.equals(first.values.index):
                    raise ValueError(
                        f"{first.name!r} and {other.name!r} were tested on different users, so "
                        "they cannot be compared. Give them the same id columns."
                    )

    def working(self, split: int) -> list[Trial]:
        return [own[split] for own in self.trials.values() if own[split].error is None]

    def n_users(self, split: int) -> int:
        return max((len(trial.values) for trial in self.working(split)), default=0)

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
        return float(np.mean([trial.figures[figure] for trial in self.complete[name]]))

    def breakdowns(self, name: Hashable) -> list[Breakdown]:
        return [trial.breakdown for trial in self.complete[name] if trial.breakdown]

    def compare(self, values: dict[Hashable, np.ndarray], baseline: Hashable) -> pd.DataFrame:
        worth = self.criteria.item_values
        if self.metric != "value" or worth is None:
            return compare(values, baseline)
        return compare(values, baseline, np.inf, -np.inf if (worth.values < 0).any() else 0)

    def summary(self) -> pd.DataFrame:
        names = pd.Index(list(self.trials), name="source", tupleize_cols=False)
        if self.baseline in self.values:
            table = self.compare(self.values, self.baseline)
        elif self.values:
            table = self.compare(self.values, next(iter(self.values)))[["mean", "low", "high"]]
        else:
            table = pd.DataFrame()
        return table.reindex(index=names, columns=COLUMNS).astype(float)

    def by_split(self) -> pd.DataFrame:
        figures, rows = self.working(self.pooled_splits[0])[0].figures, []
        for split, period in enumerate(self.periods):
            times = {} if period.start is None else {"start": period.start, "end": period.end}
            n_users = self.n_users(split)
            for name, own in self.trials.items():
                trial = own[split]
                rows.append(
                    {"split": split, "model": name, **times, "users": n_users}
                    | dict.fromkeys(figures, np.nan)
                    | trial.figures
                    | {"fit_seconds": trial.fit_seconds, "list_seconds": trial.list_seconds}
                    | {"few_users": n_users < FEW_USERS, "error": trial.error and str(trial.error)}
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
            yield Segment(USER_SEGMENTS[code], int(n_relevant[mask].sum()), values, ends)

    def _item_segments(self) -> Iterator[Segment]:
        parts = {name: self.breakdowns(name) for name in self.complete}
        for segment in ITEM_SEGMENTS:
            if n_rows := sum(part.n_pairs[segment] for part in next(iter(parts.values()))):
                values = {
                    name: pool_folds([pd.concat([part.values[segment] for part in own])])
                    for name, own in parts.items()
                }
                yield Segment(segment, n_rows, values)
