"""A test period in steps: list for the users who come, and then give the model their rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..._data.ids import Ids, encode
from ..._data.interactions import TrainingLog
from ..._data.log import Log
from ..._data.pairs import Pattern
from ..._data.table import IdColumns
from ..._utils.typing import TableLike
from ..evaluation import Answers
from ..judge import read_raw_ids, source_of
from ..sources import Listed, TrainingRows
from ..targets import Target
from .experiment import Experiment, Model
from .fold import Cases, Fold


@dataclass(frozen=True)
class _Picked(TrainingRows):
    """The earlier target pairs of one step's users, so that a step does not cost the whole log."""

    pairs: Pattern = field(kw_only=True)

    @property
    def seen(self) -> Pattern:
        return self.pairs


@dataclass(frozen=True)
class Replay:
    """The lists that every model is asked for: one for each step and user with a relevant row."""

    fold: Fold
    log: Log
    # Its users are in order of step, so one may come several times.
    answers: Answers
    cases: Cases

    @classmethod
    def of(cls, experiment: Experiment, fold: Fold) -> "Replay":
        log, criteria, test = experiment.log, experiment.criteria, fold.test
        counts = experiment.is_target[test]
        if criteria.exclude_seen:
            counts &= ~fold.repeats(experiment)
        keys = encode((fold.steps.astype(np.int64) << 32 | log.users.codes[test])[counts], "user")
        values = None if log.values is None else log.values[test[counts]]
        relevant = Log(keys, log.items[test[counts]], values, None)
        answers = Answers.of([], relevant, replace(criteria, target=Target()), None)
        steps, users = np.divmod(answers.request.user_ids, 1 << 32)
        request = replace(answers.request, user_ids=log.users.distinct[users])

        # Coverage and novelty are of the items that were known before the last step.
        last = fold.n_steps - 1
        n_users, is_known = fold.popularity(last), fold.pairs.row_sums(fold.first_met < last) > 0
        known = TrainingLog(IdColumns(0, 1, 2, None), n_users[n_users > 0], None)
        training = TrainingRows(
            log.users.distinct[is_known], log.items.distinct[n_users > 0], known
        )
        return cls(
            fold, log, replace(answers, request=request, train=training), Cases(users, steps)
        )

    def check_reads_alike(self, model: Model, test: TableLike) -> None:
        own, rows = read_raw_ids("the model", model, test), self.fold.test
        for theirs, ours in [(own.users, self.log.users), (own.items, self.log.items)]:
            if not np.array_equal(theirs.values, ours.distinct[ours.codes[rows]]):
                raise ValueError(
                    "It reads its users and items from other columns than the first model, so the "
                    "two cannot be compared. Give them the same id columns."
                )

    def steps(self, model: Model) -> Iterator[tuple[Listed | None, np.ndarray]]:
        """Each step's lists if it has any, from the model as it then is, and the step's rows."""
        fold, request, train = self.fold, self.answers.request, self.answers.train
        assert train is not None
        cases = fold.by_step(np.arange(len(self.cases.users)), self.cases.steps)
        for step, rows in enumerate(fold.by_step(fold.test, fold.steps)):
            if not len(at := cases[step]):
                yield None, rows
                continue
            user_ids = request.user_ids[at]
            seen: list[TrainingRows] = []
            if request.exclude_seen:
                pairs, entries = fold.pairs.take(self.cases.users[at])
                pairs = pairs.only(fold.first_picked[entries] < step)
                seen = [_Picked(user_ids, self.log.items.distinct, train.log, pairs=pairs)]
            source = source_of("the model", model, self.log)
            listed = source.lists(replace(request, user_ids=user_ids, seen=seen))
            # Without the model's whole catalogue, which every step would otherwise keep.
            yield Listed(at[listed.rows], listed.items[np.arange(len(listed.rows))]), rows


def joined(parts: list[Listed], item_ids: np.ndarray) -> Listed:
    """The lists of several steps. `item_ids` stand in if there are none."""
    if not (parts := [part for part in parts if len(part.rows)]):
        return Listed(np.empty(0, int), Ids(item_ids, np.empty(0, int)))
    items = encode(np.concatenate([part.items.values for part in parts]), "item")
    return Listed(np.concatenate([part.rows for part in parts]), items)
