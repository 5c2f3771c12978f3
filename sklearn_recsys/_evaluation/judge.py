"""From the arguments of the functions in `metrics` to each source's result."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base import BaseRecommender, Query
from .._data.event_types import listed_types, read_types
from .._data.ids import Ids
from .._data.interactions import TrainingLog
from .._data.log import Log, read_log
from .._data.table import IdColumns, Table
from .._unwrap import apply, peel
from .._utils.messages import warn
from .._utils.threads import Threads
from .evaluation import Answers, Criteria, Result
from .leaks import mention_leaks
from .sources import ModelSource, OutsideSource, Source, Training, check_same_type
from .targets import Target, are_among

_WANTED = "a frame of lists, an object with a recommend method"


@dataclass(frozen=True)
class _Entry:
    """A source as it was passed, less the search or Pipeline around it."""

    label: str
    steps: list[Any]
    inner: Any

    @classmethod
    def of(cls, label: str, source: Any) -> "_Entry":
        if _is_frame(source):
            return cls(label, [], source)
        steps, inner = peel(source, lambda model: hasattr(model, "recommend"), _WANTED)
        if isinstance(inner, BaseRecommender):
            check_is_fitted(inner)
            return cls(label, steps, inner)
        try:
            inspect.signature(inner.recommend).bind([], 10, exclude_seen=True)
        except TypeError as error:
            raise TypeError(
                f"{type(inner).__name__}.recommend cannot be called as recommend(users, n, "
                f"exclude_seen=...): {error}. Wrap it in a class whose method can."
            ) from None
        return cls(label, steps, inner)

    @property
    def is_ours(self) -> bool:
        return isinstance(self.inner, BaseRecommender)

    def read(self, X: Any, y: Any = None, sample_weight: Any = None) -> tuple[IdColumns, Log]:
        table = Table(apply(self.steps, X))
        if self.is_ours:
            found = self.inner._training_log().columns.find(table, type(self.inner).__name__)
        else:
            chosen = (getattr(self.inner, name, None) for name in ("user_col", "item_col"))
            found = table.id_columns(next(chosen), next(chosen), "name them 'user' and 'item'")
        with Threads(self.inner.n_jobs if self.is_ours else 1) as threads:
            log = read_log(table, found, y, sample_weight, threads)
        return IdColumns(found[0], found[1], table.n_columns, table.names), log

    def times(self, X: Any) -> np.ndarray | None:
        return Table(apply(self.steps, X)).plain_times(getattr(self.inner, "time_col", None))

    @property
    def target(self) -> Target:
        asked = Target.asked_of(self.inner)
        if not self.is_ours:
            return asked
        if (types := self.inner._training_log().types) is None:
            return Target()
        counts_all = asked.types is None and types.is_target.all()
        return Target.of(
            types.column, None if counts_all else types.names[types.is_target].tolist()
        )

    def source(self, test: Log, train: Training | None, wanted: np.ndarray | None) -> Source:
        """`wanted` are the types that count, if there is a target and this source knows them."""
        if self.is_ours:
            model, log, target_pairs = self.inner, self.inner._training_log(), None
            if wanted is not None and log.history:
                types = replace(log.types, is_target=are_among(log.types.names, wanted))
                target_pairs = log.with_coding(types=types).seen
            return ModelSource(
                Training(model.user_ids_, model.item_ids_, log, target_pairs),
                lambda users, hides_own, n, keep: (
                    model._lists(Query(users, exclude_seen=hides_own), n, keep).items
                ),
            )
        given = self.inner if _is_frame(self.inner) else self.inner.recommend
        return OutsideSource(
            self.label, given, test.items.distinct, [train.item_ids] if train else []
        )


def judge(
    sources: dict[str, Any],
    X: Any,
    y: Any,
    sample_weight: Any,
    train: Any,
    criteria: Criteria,
    raw_ids: bool = True,
) -> list[Result]:
    """`sources` is by label. Without `raw_ids`, a Pipeline may change the ids."""
    judged, answers = prepare(sources, X, y, sample_weight, train, criteria, raw_ids)
    return [answers.result(source, answers.lists(source)) for source in judged]


def prepare(
    sources: dict[str, Any],
    X: Any,
    y: Any,
    sample_weight: Any,
    train: Any,
    criteria: Criteria,
    raw_ids: bool = True,
) -> tuple[list[Source], Answers]:
    """The part of `judge` that comes before any list is made."""
    entries = [_Entry.of(label, source) for label, source in sources.items()]
    # A fitted model of ours knows which columns hold the ids.
    reader = max(entries, key=lambda entry: (entry.is_ours, not _is_frame(entry.inner)))
    test = reader.read(X, y, sample_weight)[1]
    for entry in entries:
        if entry.steps and raw_ids:
            _check_keeps_ids(entry, X)
        if entry.is_ours and entry is not reader:
            _check_same_ids(test, entry.read(X, y, sample_weight)[1], reader, entry)
    columns, trained = (None, None) if train is None else _read_train(reader, train, test)

    table = Table(X)
    target = criteria.target.completed({entry.label: entry.target for entry in entries}, table)
    criteria, wanted, is_target = replace(criteria, target=target), None, None
    typed = [e for e in entries if e.target.in_table(table).event_col == target.event_col]
    if target.types is not None:
        wanted, test, is_target = _find_targets(target, typed, X, test, train, trained)
    training = None
    if columns and trained:
        training = _training(columns, trained, is_target, reader.times(train))

    judged = []
    for entry in entries:
        if entry.is_ours:
            entry.inner._review_test(Table(apply(entry.steps, X)), test)
        knows_types = any(entry is other for other in typed)
        judged.append(entry.source(test, training, wanted if knows_types else None))
    if not criteria.exclude_seen:
        known = {label: one.training for label, one in zip(sources, judged, strict=True)}
        trainings = {label: one for label, one in (known | {"train=": training}).items() if one}
        mention_leaks(trainings, test, reader.times(X))
    return judged, Answers.of(judged, test, criteria, training)


def read_rows(source: Any, X: Any) -> Log:
    """The users and items of X, from the columns in which this source finds them."""
    return _Entry.of("the source", source).read(X)[1]


def _is_frame(source: Any) -> bool:
    return hasattr(source, "columns") and hasattr(source, "shape")


def _find_targets(
    target: Target, typed: list[_Entry], X: Any, test: Log, train: Any, trained: Log | None
) -> tuple[np.ndarray | None, Log, np.ndarray | None]:
    """The types that count, the test rows that have one, and which of the training rows do."""

    def types_of(rows: Any, log: Log | None) -> Ids | None:
        if log is None or target.event_col is None or not len(log.users.codes):
            return None
        # A Pipeline's earlier steps may make the column that its model reads.
        table = Table(apply(typed[0].steps, rows) if typed else rows)
        return read_types(table, log, target.event_col) if target.is_in(table) else None

    in_test, in_train = types_of(X, test), types_of(train, trained)
    known = [in_train.distinct] if in_train else []
    known += [entry.inner._training_log().types.names for entry in typed if entry.is_ours]
    if in_test:
        # One split of a log whose types were found already may have any of them.
        if known and target.found is None:
            _check_spelt_alike(in_test.distinct, known[0])
        known.append(in_test.distinct)
    wanted = target.among(known) if known else None

    def mask(types: Ids | None) -> np.ndarray | None:
        if types is None or wanted is None:
            return None
        return are_among(types.distinct, wanted)[types.codes]

    if (is_target := mask(in_test)) is not None:
        test = test.only(is_target)
    elif len(test.users.codes):
        warn(
            f"The test rows have no column {target.event_col!r}, so all of them count as "
            f"{target.argument!r}. If some are of other types, keep that column."
        )
    return wanted, test, mask(in_train)


def _check_spelt_alike(tested: np.ndarray, trained: np.ndarray) -> None:
    if set(tested.tolist()).isdisjoint(trained.tolist()):
        raise ValueError(
            f"The test rows have the event types {listed_types(tested)}, and the training rows "
            f"{listed_types(trained)}. Spell them alike."
        )


def _read_train(reader: _Entry, train: Any, test: Log) -> tuple[IdColumns, Log]:
    try:
        columns, log = reader.read(train)
    except ValueError as error:
        raise ValueError(f"train must hold rows like those of X. {error}") from error
    if not len(log.users.codes):
        raise ValueError("train has 0 rows. Pass the training rows, or None.")
    check_same_type(log.users.distinct, test.users.distinct, "user", "train")
    check_same_type(log.items.distinct, test.items.distinct, "item", "train")
    return columns, log


def _training(
    columns: IdColumns, log: Log, is_target: np.ndarray | None, times: np.ndarray | None
) -> Training:
    ids = log.users.distinct, log.items.distinct
    with Threads(1) as threads:
        whole = TrainingLog.of(columns, log.pairs(*ids, threads), threads).reaching(times)
        if is_target is None:
            return Training(*ids, whole)
        return Training(*ids, whole, log.only(is_target).pairs(*ids, threads).pattern)


def _check_keeps_ids(entry: _Entry, X: Any) -> None:
    table, log = Table(X), entry.read(X)[1]
    for ids in (log.users.values, log.items.values):
        columns = (np.asarray(table.column(at), object) for at in range(table.n_columns))
        if not any(ids.tolist() == column.tolist() for column in columns):
            raise ValueError(
                f"The Pipeline's earlier steps in {entry.label} change the ids, so its users and "
                "items cannot be matched with yours. Recommenders take raw ids: remove any "
                "encoder or other rewriter of them."
            )


def _check_same_ids(test: Log, other: Log, first: _Entry, second: _Entry) -> None:
    for ours, theirs in [(test.users, other.users), (test.items, other.items)]:
        same = np.array_equal(ours.distinct, theirs.distinct)
        if not (same and np.array_equal(ours.codes, theirs.codes)):
            raise ValueError(
                f"The users and items of {first.label} and of {second.label} are in different "
                "columns of X, so the two cannot be compared. Fit them on the same id columns."
            )
