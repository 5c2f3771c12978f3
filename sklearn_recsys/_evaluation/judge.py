"""From the arguments of the functions in `metrics` to each source's result."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._base import BaseRecommender, Query
from .._base.access import lists_of, review_test, training_log
from .._data.event_types import listed_types, read_types
from .._data.ids import Ids, locate
from .._data.interactions import TrainingLog
from .._data.log import Log, read_log
from .._data.store import Store
from .._data.table import IdColumns, Table
from .._lists.filters import ItemFilter
from .._unwrap import apply, keeps_ids, peel
from .._utils.threads import Threads
from .._utils.typing import Recommends, SourceLike, TableLike
from .evaluation import Answers, Criteria, Result
from .fold_in import FoldIn
from .leaks import refuse_leaks
from .sources import ModelSource, OutsideSource, Source, TrainingRows, check_same_type
from .targets import Target, are_among

_WANTED = "a frame of lists, an object with a recommend method"


@dataclass(frozen=True)
class _Entry:
    """A source as it was passed, less the search or Pipeline around it."""

    label: str
    steps: list[BaseEstimator]
    inner: SourceLike

    @classmethod
    def of(cls, label: str, source: SourceLike) -> "_Entry":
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

    @property
    def model(self) -> BaseRecommender:
        assert isinstance(self.inner, BaseRecommender)
        return self.inner

    def id_columns(self, table: Table) -> tuple[int, int]:
        if self.is_ours:
            return training_log(self.model).columns.find(table, type(self.inner).__name__)
        chosen = (getattr(self.inner, name, None) for name in ("user_col", "item_col"))
        return table.id_columns(next(chosen), next(chosen), "name them 'user' and 'item'")

    def read(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> tuple[IdColumns, Log]:
        table = Table(apply(self.steps, X))
        found = self.id_columns(table)
        with Threads(self.model.n_jobs if self.is_ours else 1) as threads:
            log = read_log(table, found, y, sample_weight, threads)
        return IdColumns(found[0], found[1], table.n_columns, table.names), log

    def check_keeps_ids(self, X: TableLike) -> None:
        if not keeps_ids(self.steps, X, self.id_columns):
            raise ValueError(
                f"The Pipeline's earlier steps in {self.label} change the ids, so its users and "
                "items cannot be matched with yours. Recommenders take raw ids: remove any "
                "encoder or other rewriter of them."
            )

    def times(self, X: TableLike) -> np.ndarray | None:
        return Table(apply(self.steps, X)).plain_times(getattr(self.inner, "time_col", None))

    @property
    def target(self) -> Target:
        asked = Target.asked_of(self.inner)
        if not self.is_ours:
            return asked
        if (types := training_log(self.model).types) is None:
            return Target()
        counts_all = asked.types is None and types.is_target.all()
        return Target.of(
            types.column, None if counts_all else types.names[types.is_target].tolist()
        )

    def training(self, wanted: np.ndarray | None, fold_in: FoldIn | None = None) -> TrainingRows:
        """The rows of one of our models, or else those that are folded in.

        `wanted` are the types that count, if there is a target and this source knows them.
        """
        user_ids, log, target_pairs = self.model.user_ids_, training_log(self.model), None
        if fold_in is not None:
            user_ids, log = fold_in.user_ids, replace(log, history=Store.of(fold_in.histories))
        if wanted is not None and log.history and log.types:
            types = replace(log.types, is_target=are_among(log.types.names, wanted))
            target_pairs = log.with_coding(types=types).seen
        return TrainingRows(user_ids, self.model.item_ids_, log, target_pairs)

    def source(
        self,
        test: Log,
        train: TrainingRows | None,
        wanted: np.ndarray | None,
        fold_in: FoldIn | None,
    ) -> Source:
        if self.is_ours:
            return ModelSource(self.training(wanted), partial(_top_items, self.model, fold_in))
        given = self.inner if _is_frame(self.inner) else cast(Recommends, self.inner).recommend
        return OutsideSource(self.label, given, test.items.distinct, train)


def _top_items(
    model: BaseRecommender,
    fold_in: FoldIn | None,
    user_ids: np.ndarray,
    hides_own: bool,
    n: int,
    keep: ItemFilter,
) -> np.ndarray:
    users = locate(user_ids, model.user_ids_, "user")
    top = lists_of(model, Query(users, exclude_seen=hides_own), n, keep).items
    if fold_in is not None:
        rows = locate(user_ids, fold_in.user_ids, "user")
        if len(at := np.flatnonzero(rows >= 0)):
            top[at] = lists_of(model, fold_in.query(rows[at], hides_own), n, keep[at]).items
    return top


def measure(
    source: SourceLike,
    X: TableLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    train: TableLike | None,
    criteria: Criteria,
) -> dict[str, float]:
    """One source's figures."""
    raw_ids = criteria.allowed is not None or criteria.item_values is not None
    [result] = judge({"the source": source}, X, y, sample_weight, train, criteria, raw_ids)
    if not len(result.by_user):
        raise ValueError(
            "No test row is relevant, so there is no score. A row must have y > 0 (or reach "
            "min_rating), be of the target's type, and be new to its user. If the model was fitted "
            "on these rows, split the log first. To count repeats, pass exclude_seen=False to "
            "ranking_scorer or ranking_report."
        )
    return result.report()


def judge(
    sources: Mapping[str, SourceLike],
    X: TableLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    train: TableLike | None,
    criteria: Criteria,
    raw_ids: bool = True,
) -> list[Result]:
    """`sources` is by label. Without `raw_ids`, a Pipeline may change the ids."""
    judged, answers = prepare(sources, X, y, sample_weight, train, criteria, raw_ids)
    return [answers.result(source, answers.lists(source)) for source in judged]


def prepare(
    sources: Mapping[str, SourceLike],
    X: TableLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    train: TableLike | None,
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
            entry.check_keeps_ids(X)
        if entry.is_ours and entry is not reader:
            _check_same_ids(test, entry.read(X, y, sample_weight)[1], reader, entry)
    columns, trained = (None, None) if train is None else _read_train(reader, train, test)
    fold_in = None
    if criteria.folds_in and reader.is_ours:
        own_table = Table(apply(reader.steps, X))
        fold_in = FoldIn.of(reader.model, own_table, test, not criteria.exclude_seen)
        test = fold_in.judged if fold_in else test

    table = Table(X)
    target = criteria.target.completed({entry.label: entry.target for entry in entries}, table)
    criteria, wanted, is_target = replace(criteria, target=target), None, None
    typed = [e for e in entries if e.target.in_table(table).event_col == target.event_col]
    if target.types is not None:
        wanted, test, is_target = _find_targets(target, typed, X, test, train, trained)
    training = None
    if columns and trained:
        training = _training(columns, trained, is_target, reader.times(train))

    judged, folded = [], None
    for entry in entries:
        if entry.is_ours:
            review_test(entry.model, Table(apply(entry.steps, X)), test)
        own_wanted = wanted if any(entry is other for other in typed) else None
        judged.append(entry.source(test, training, own_wanted, fold_in))
        if fold_in:
            folded = entry.training(own_wanted, fold_in)
    if not criteria.exclude_seen:
        known = {label: one.training for label, one in zip(sources, judged, strict=True)}
        trainings = {label: one for label, one in (known | {"train=": training}).items() if one}
        refuse_leaks(trainings, test, reader.times(X))
    return judged, Answers.of(judged, test, criteria, training, folded)


def read_raw_ids(label: str, model: SourceLike, X: TableLike) -> Log:
    """The users and items of X, from the columns in which this model finds them."""
    entry = _Entry.of(label, model)
    if entry.steps:
        entry.check_keeps_ids(X)
    return entry.read(X)[1]


def source_of(label: str, model: SourceLike, log: Log) -> Source:
    """Without the checks of `prepare`, for one who asks many times. `log` has the test's items."""
    return _Entry.of(label, model).source(log, None, None, None)


def _is_frame(source: SourceLike) -> bool:
    return hasattr(source, "columns") and hasattr(source, "shape")


def _find_targets(
    target: Target,
    typed: list[_Entry],
    X: TableLike,
    test: Log,
    train: TableLike | None,
    trained: Log | None,
) -> tuple[np.ndarray | None, Log, np.ndarray | None]:
    """The types that count, the test rows that have one, and which of the training rows do."""

    def types_of(rows: TableLike, log: Log | None) -> Ids | None:
        if log is None or target.event_col is None or not len(log.users.codes):
            return None
        # A Pipeline's earlier steps may make the column that its model reads.
        table = Table(apply(typed[0].steps, rows) if typed else rows)
        return read_types(table, log, target.event_col) if target.is_in(table) else None

    in_test, in_train = types_of(X, test), types_of(train, trained)
    known = [in_train.distinct] if in_train else []
    fitted = (training_log(entry.model).types for entry in typed if entry.is_ours)
    known += [types.names for types in fitted if types]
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
        raise ValueError(
            f"The test rows have no column {target.event_col!r}, which says which of them are "
            f"{target.argument!r}. Keep that column or, if all of them are, add it."
        )
    return wanted, test, mask(in_train)


def _check_spelt_alike(tested: np.ndarray, trained: np.ndarray) -> None:
    if set(tested.tolist()).isdisjoint(trained.tolist()):
        raise ValueError(
            f"The test rows have the event types {listed_types(tested)}, and the training rows "
            f"{listed_types(trained)}. Spell them alike."
        )


def _read_train(reader: _Entry, train: TableLike, test: Log) -> tuple[IdColumns, Log]:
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
) -> TrainingRows:
    ids = log.users.distinct, log.items.distinct
    with Threads(1) as threads:
        whole = TrainingLog.of(columns, log.pairs(*ids, threads), threads).reaching(times)
        if is_target is None:
            return TrainingRows(*ids, whole)
        return TrainingRows(*ids, whole, log.only(is_target).pairs(*ids, threads).pattern)


def _check_same_ids(test: Log, other: Log, first: _Entry, second: _Entry) -> None:
    for ours, theirs in [(test.users, other.users), (test.items, other.items)]:
        same = np.array_equal(ours.distinct, theirs.distinct)
        if not (same and np.array_equal(ours.codes, theirs.codes)):
            raise ValueError(
                f"The users and items of {first.label} and of {second.label} are in different "
                "columns of X, so the two cannot be compared. Fit them on the same id columns."
            )
