"""From the arguments of the functions in `metrics` to each source's result."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base import BaseRecommender, Query
from .._data.interactions import TrainingLog
from .._data.log import Log, read_log
from .._data.table import IdColumns, Table
from .._unwrap import apply, peel
from .._utils.threads import Threads
from .evaluation import Answers, Criteria, Result
from .leaks import mention_leaks
from .sources import ModelSource, OutsideSource, Source, Training, check_same_type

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

    def source(self, test: Log, train: Training | None) -> Source:
        if self.is_ours:
            model = self.inner
            return ModelSource(
                Training(model.user_ids_, model.item_ids_, model._training_log()),
                lambda users, n, keep: (
                    model._lists(Query(users, exclude_seen=bool(keep.hidden)), n, keep).items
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
        if entry.is_ours:
            entry.inner._review_test(Table(apply(entry.steps, X)), test)
    training = None if train is None else _read_training(reader, train, test)
    judged = [entry.source(test, training) for entry in entries]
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


def _read_training(reader: _Entry, train: Any, test: Log) -> Training:
    try:
        columns, log = reader.read(train)
    except ValueError as error:
        raise ValueError(f"train must hold rows like those of X. {error}") from error
    if not len(log.users.codes):
        raise ValueError("train has 0 rows. Pass the training rows, or None.")
    ids = log.users.distinct, log.items.distinct
    check_same_type(ids[0], test.users.distinct, "user", "train")
    check_same_type(ids[1], test.items.distinct, "item", "train")
    with Threads(1) as threads:
        pairs = log.pairs(*ids, threads)
        return Training(*ids, TrainingLog.of(columns, pairs, threads).reaching(reader.times(train)))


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
