"""What can be judged: one of our models, a table of lists, or a function that makes one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from .._data.ids import Ids, example_of, is_text, locate, union
from .._data.interactions import TrainingLog
from .._data.list_table import read_list_table
from .._data.pairs import Pattern
from .._lists.filters import ItemFilter
from .._lists.rules import Rules, item_filter
from .._utils.messages import warn
from .._utils.typing import TableLike
from .measures import places

# So many listed items and so many test items do not all differ by chance.
_MANY_ITEMS = 100


@dataclass(frozen=True)
class TrainingRows:
    """The rows that a source learnt from."""

    user_ids: np.ndarray
    item_ids: np.ndarray
    log: TrainingLog
    # In an evaluation with a target, the pairs that have such an event, if the types are known.
    target_pairs: Pattern | None = None

    @cached_property
    def seen(self) -> Pattern:
        return self.log.seen if self.target_pairs is None else self.target_pairs

    def holds(self, users: Ids, items: Ids) -> np.ndarray:
        rows = users.positions_in(self.user_ids, "user")
        return self.seen.find(rows, items.positions_in(self.item_ids, "item")) >= 0

    def pattern_over(self, item_ids: np.ndarray) -> Pattern:
        """The pairs, with the items numbered as in another catalogue."""
        pattern = self.seen
        if item_ids is self.item_ids:
            return pattern
        columns = locate(self.item_ids, item_ids, "item")[pattern.indices]
        return Pattern(pattern.indptr, columns, len(item_ids)).only(columns >= 0)


@dataclass(frozen=True)
class Request:
    """The lists that every source is asked for."""

    # Sorted and distinct, as `allowed` is.
    user_ids: np.ndarray
    n: int
    exclude_seen: bool
    # Whose pairs must not be listed.
    seen: list[TrainingRows]
    allowed: np.ndarray | None
    rules: Rules | None


@dataclass(frozen=True)
class Listed:
    """Lists end to end: `rows` is sorted, and counts the users of the request."""

    rows: np.ndarray
    # Its distinct ids may be more than were listed.
    items: Ids


class Source(Protocol):
    @property
    def training(self) -> TrainingRows | None: ...

    def lists(self, request: Request) -> Listed: ...


@dataclass(frozen=True)
class ModelSource:
    training: TrainingRows
    # The n best items of the users with these ids, with −1 after a short list.
    # The flag says that the model's own seen items are among those left out.
    top: Callable[[np.ndarray, bool, int, ItemFilter], np.ndarray]

    def lists(self, request: Request) -> Listed:
        item_ids = self.training.item_ids
        keep = item_filter(item_ids, request.rules, request.allowed)
        for seen in request.seen:
            rows = locate(request.user_ids, seen.user_ids, "user")
            keep = keep.hiding(seen.pattern_over(item_ids), rows)
        if keep.limits_seen and not request.seen:
            rows = locate(request.user_ids, self.training.user_ids, "user")
            keep = keep.with_seen(self.training.seen, rows, exclude=False)
        top = self.top(request.user_ids, self._hides_own(request.seen), request.n, keep)
        return Listed(np.nonzero(top >= 0)[0], Ids(item_ids, top[top >= 0]))

    def _hides_own(self, hidden: list[TrainingRows]) -> bool:
        """A model that took views for purchases may list those that were only viewed."""
        own = self.training
        if own.log.history is None or all(one.target_pairs is None for one in hidden):
            return bool(hidden)
        seen = own.log.seen
        users, items = Ids(own.user_ids, seen.rows()), Ids(own.item_ids, seen.indices)
        return bool(np.any([one.holds(users, items) for one in hidden], axis=0).all())


@dataclass(frozen=True)
class OutsideSource:
    # For messages, such as "the source 'live'".
    label: str
    # A table of lists, or a function like `recommend` that returns one.
    given: TableLike | Callable[..., TableLike]
    # The test items, whose type the listed ones must have.
    item_ids: np.ndarray
    # The training rows, where those are given.
    train: TrainingRows | None
    training: None = None

    def lists(self, request: Request) -> Listed:
        if request.rules is None:
            listed, sizes = self._best_allowed(request)
        else:
            pool, sizes = self._best_allowed(replace(request, n=request.rules._depth(request.n)))
            listed = _under_rules(pool, request.rules, request.n, self._is_seen(pool, request))
        self._mention_gaps(listed, sizes, request)
        self._mention_unknown(listed.items)
        return listed

    def _is_seen(self, listed: Listed, request: Request) -> np.ndarray | None:
        if self.train is None:
            return None
        return self.train.holds(Ids(request.user_ids, listed.rows), listed.items)

    def _best_allowed(self, request: Request) -> tuple[Listed, np.ndarray]:
        listed, sizes = self._usable(request, request.n)
        # `recommend` cannot be told which items are allowed, so it is asked for longer lists.
        for length in (request.n, 10 * request.n):
            again = np.flatnonzero(_is_cut(listed, sizes, request.n) & (sizes >= length))
            if not (callable(self.given) and request.allowed is not None and len(again)):
                break
            fewer = replace(request, user_ids=request.user_ids[again])
            longer, sizes[again] = self._usable(fewer, 10 * length)
            listed = _replaced(listed, again, longer)
        return listed, sizes

    def _usable(self, request: Request, length: int) -> tuple[Listed, np.ndarray]:
        """The first n items that may be listed, and the length of each list as it was given."""
        table = self.given
        if callable(table):
            table = table(request.user_ids.copy(), length, exclude_seen=request.exclude_seen)
        users, items = read_list_table(table, self.label)
        check_same_type(users.distinct, request.user_ids, "user", self.label)
        check_same_type(items.distinct, self.item_ids, "item", self.label)
        rows = users.positions_in(request.user_ids, "user")
        usable = rows >= 0
        sizes = np.bincount(rows[usable], minlength=len(request.user_ids))
        for seen in request.seen:
            usable &= ~seen.holds(users, items)
        if request.allowed is not None:
            usable &= items.positions_in(request.allowed, "item") >= 0
        order = np.flatnonzero(usable)
        order = order[places(rows[order]) <= request.n]
        return Listed(rows[order], Ids(items.distinct, items.codes[order])), sizes

    def _mention_unknown(self, items: Ids) -> None:
        """Ids of the right type may still be spelt otherwise, or be a model's own codes."""
        known = [self.item_ids, self.train.item_ids] if self.train else [self.item_ids]
        if not len(items.codes) or sum(map(len, known)) < 10:
            return  # so few items may be missed by chance
        if all((locate(items.distinct, ids, "item") < 0).all() for ids in known):
            listed, tested = (ids[:1].tolist()[0] for ids in (items.distinct, self.item_ids))
            problem = (
                f"No item of {self.label}, such as {listed!r:.80}, is among the test rows' items, "
                f"such as {tested!r:.80}. Check that the ids are spelt alike."
            )
            if self.train or min(len(self.item_ids), len(items.distinct)) >= _MANY_ITEMS:
                raise ValueError(problem)
            warn(problem)

    def _mention_gaps(self, listed: Listed, sizes: np.ndarray, request: Request) -> None:
        n = request.n
        remedy = "Give longer lists." if request.rules is None else "Raise the pool of the rules."
        if missing := np.count_nonzero(sizes == 0):
            warn(
                f"{missing:,} of the {len(sizes):,} test users have no list in {self.label}, and "
                "score 0."
            )
        if cut := np.count_nonzero(_is_cut(listed, sizes, n)):
            warn(
                f"{cut:,} of the {len(sizes):,} lists in {self.label} have fewer than {n} items "
                "once those that were seen, or are not allowed, are left out. " + remedy
            )


def check_same_type(ids: np.ndarray, tested: np.ndarray, kind: str, label: str) -> None:
    if len(ids) and len(tested) and is_text(ids) != is_text(tested):
        have, cast = ("strings", "str") if is_text(tested) else ("numbers", "int")
        raise ValueError(
            f"The test rows' {kind} ids are {have}{example_of(tested, kind)}, but "
            f"{label} has {ids[:1].tolist()[0]!r}. Cast its ids with astype({cast})."
        )


def _is_cut(listed: Listed, sizes: np.ndarray, n: int) -> np.ndarray:
    return np.bincount(listed.rows, minlength=len(sizes)) < np.minimum(sizes, n)


def _under_rules(pool: Listed, rules: Rules, n: int, is_seen: np.ndarray | None) -> Listed:
    if not len(pool.rows):
        return pool
    at = np.arange(len(pool.rows))
    lists = pd.DataFrame({"user": pool.rows, "item": pool.items.values, "rank": at, "at": at})
    chosen = rules._apply(lists, n, is_seen)["at"].to_numpy()
    return Listed(pool.rows[chosen], pool.items[chosen])


def _replaced(listed: Listed, users: np.ndarray, theirs: Listed) -> Listed:
    kept = ~np.isin(listed.rows, users)
    ids = union(listed.items.distinct, theirs.items.distinct, "item")
    rows = np.concatenate([listed.rows[kept], users[theirs.rows]])
    old, new = (part.items.positions_in(ids, "item") for part in (listed, theirs))
    order = np.argsort(rows, kind="stable")
    return Listed(rows[order], Ids(ids, np.concatenate([old[kept], new])[order]))
