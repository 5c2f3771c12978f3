"""A shop's rules: read once as ids, and turned into positions once for each catalogue."""

import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .._data.caps import Cap
from .._data.id_arguments import read_ids
from .._data.ids import locate
from .._data.list_table import as_pandas, read_ranked
from .._data.pairs import arrange
from .._data.rules import ByItem, none_known, read_numbers, refuse_other_spelling, rule_pairs
from .._utils.messages import warn
from .._utils.params import check_number
from .._utils.threads import Threads
from .._utils.typing import GroupsLike, IdsLike, NumbersLike, TableLike
from .filters import Caps, ItemFilter, ItemSets, Policy, Quota, known_queries, positions_of
from .placing import lists_under_rules
from .top_n import Lists, select_candidates

# Beside a `Rules`, so many excluded items are hidden one by one, which reads no whole catalogue.
_FEW_BANNED = 256


@dataclass(frozen=True)
class _ByIds:
    """What a `Rules` was given. All ids are sorted and distinct."""

    items: np.ndarray | None
    exclude: np.ndarray | None
    caps: tuple[Cap, ...]
    quotas: tuple[tuple[np.ndarray, int], ...]
    boost: ByItem | None
    pool: int
    max_seen: int | None

    def resolved(self, item_ids: np.ndarray, is_whole: bool = True) -> tuple[ItemFilter, list[str]]:
        """The rules for a catalogue or a part of one, and a warning for each that matches none."""
        n_items, unmatched = len(item_ids), []

        def mask(ids: np.ndarray, name: str) -> np.ndarray:
            return spread(ByItem(ids, np.ones(len(ids), bool)), name, False)

        def spread(rule: ByItem, name: str, default: float) -> np.ndarray:
            rule.check_ids(item_ids, name, is_whole)
            rows = locate(rule.ids, item_ids, "item", name)
            if len(rows) and n_items and (rows < 0).all():
                refuse_other_spelling(rule.ids, item_ids, name)
                problem = none_known(name, "item", rule.ids, item_ids)
                unmatched.append(f"{problem} Check their spelling.")
            return rule.spread(rows, n_items, default)

        is_allowed = np.ones(n_items, bool) if self.items is None else mask(self.items, "items")
        if self.items is not None and not len(self.items):
            unmatched.append("items is empty, so every list is. To allow all items, pass None.")
        if self.exclude is not None:
            is_allowed &= ~mask(self.exclude, "exclude")
        allowed = None if is_allowed.all() else np.flatnonzero(is_allowed)
        caps = [
            (cap.over(item_ids, f"caps[{number}]", is_whole), cap.limits)
            for number, cap in enumerate(self.caps)
        ]
        quotas = tuple(
            Quota.of(mask(ids, f"quotas[{number}]") & is_allowed, fewest)
            for number, (ids, fewest) in enumerate(self.quotas)
            if fewest
        )
        factors = None if self.boost is None else spread(self.boost, "boost", 1.0)
        policy = Policy(Caps.of(caps, is_allowed), quotas, factors, self.pool, self.max_seen)
        has_policy = caps or quotas or factors is not None or self.max_seen is not None
        return ItemFilter(allowed, is_allowed, policy=policy if has_policy else None), unmatched

    def arguments(self) -> dict[str, Any]:
        """What a `Rules` would make this of."""
        boost = self.boost and pd.Series(self.boost.values, self.boost.index())
        return vars(self) | {"caps": [cap.arguments() for cap in self.caps], "boost": boost}


class Rules:
    """What a shop asks of its lists: filters, caps, quotas and boosts.

    Pass it as `rules=` to `recommend`, `recommend_from` or `similar_items`. It is checked once and
    never changes, so threads and models can share it. In the lists, `rank` is the final order and
    `score` stays the model's.

    Parameters
    ----------
    items, exclude : list of item ids, default=None
        The only items that may be listed, and the items that must never be listed.
    caps : list of (groups, limit), default=()
        `groups` is a Series or dict from item to group. An item counts in each of its groups, if
        it has a list of them, several rows, or a text such as "Comedy|War". `limit` is the most
        items of one group in a list, or a dict from group to that number. An item without a group
        and a group without a limit are not capped. Items are taken in order, and one that would
        break a cap is skipped.
    quotas : list of (item ids, fewest), default=()
        Each list has at least `fewest` of these items. The best of them take the last places,
        unless they earn better ones. Filters and caps win over quotas, and earlier quotas over
        later ones. One warning counts the lists in which a quota could not be met.
    boost : Series or dict from item to factor, default=None
        Items are ordered by rank / factor, so a factor of 2 moves the tenth item to about fifth.
        A factor is above 0, and a missing item has 1. Ties keep the model's order.
    pool : int, default=200
        Boosts reorder each user's best max(`pool`, n) allowed items. Caps and quotas search
        the whole catalogue if they must.
    max_seen : int, default=None
        Under `exclude_seen=False`, the most places that a user's own items may take.

    Examples
    --------
    >>> from sklearn_recsys import MostPopular, Rules
    >>> X = [(1, "tea"), (2, "tea"), (3, "tea"), (1, "coffee"), (2, "coffee"), (1, "jam")]
    >>> rules = Rules(caps=[({"tea": "drinks", "coffee": "drinks"}, 1)], boost={"coffee": 3})
    >>> MostPopular().fit(X).recommend(4, rules=rules)
       user    item  score  rank
    0     4  coffee    2.0     1
    1     4     jam    1.0     2
    """

    _by_ids: _ByIds
    # By the `id` of a model's `item_ids_`, for as long as that array lives.
    _resolved: dict[int, tuple[ItemFilter, list[str], weakref.ref]]

    def __init__(
        self,
        *,
        items: IdsLike | None = None,
        exclude: IdsLike | None = None,
        caps: Iterable[tuple[GroupsLike, int | Mapping[Any, int]]] = (),
        quotas: Iterable[tuple[IdsLike, int]] = (),
        boost: NumbersLike | None = None,
        pool: int = 200,
        max_seen: int | None = None,
    ) -> None:
        def distinct(ids: IdsLike, name: str) -> np.ndarray:
            return read_ids(ids, name, "item").distinct

        def quota(name: str, ids: IdsLike, fewest: int) -> tuple[np.ndarray, int]:
            check_number(f"The number of {name}", fewest, integer=True)
            return distinct(ids, name), int(fewest)

        check_number("pool", pool, minimum=1, integer=True)
        check_number("max_seen", max_seen, maximum=2**31, integer=True, also=[None])
        by_ids = _ByIds(
            None if items is None else distinct(items, "items"),
            None if exclude is None else distinct(exclude, "exclude"),
            tuple(Cap.read(*cap) for cap in rule_pairs(caps, "caps", "(groups, limit)")),
            tuple(quota(*pair) for pair in rule_pairs(quotas, "quotas", "(item ids, fewest)")),
            None
            if boost is None
            else read_numbers(boost, "boost", "factor", "margin", positive=True),
            int(pool),
            None if max_seen is None else int(max_seen),
        )
        self.__setstate__(by_ids)

    def apply(self, lists: TableLike, n: int = 10) -> pd.DataFrame:
        """Apply the rules to lists that were made elsewhere.

        The rules can choose only among the rows given, so pass lists that are much longer than n.

        Parameters
        ----------
        lists : pandas or polars frame
            It has the columns `user`, `item`, and `rank` (lowest first) or `score` (highest first).
        n : int, default=10
            The length of each list. A list is shorter if fewer items remain.

        Returns
        -------
        DataFrame
            The rows that were chosen, with all their columns and a new `rank`.
        """
        return self._apply(lists, n, None)

    def _apply(self, lists: TableLike, n: int, is_seen: np.ndarray | None) -> pd.DataFrame:
        """`is_seen` marks the rows whose user has had the item."""
        if is_seen is None and self._by_ids.max_seen is not None:
            raise ValueError(
                "max_seen needs each user's own items, which lists from elsewhere do not show. "
                "Pass the rules to recommend, or leave max_seen out."
            )
        users, items, order = read_ranked(lists, "Rules.apply")
        shape = len(users.distinct), len(items.distinct)
        # An item scores minus its place in `order`, so the score also finds its row again.
        values = -np.arange(len(order), dtype=float)
        with Threads(1) as threads:
            rows, columns = users.codes[order], items.codes[order]
            pattern, values = arrange(rows, columns, values, shape, threads)
        queries = pd.unique(users.codes)

        def search(at: np.ndarray, depth: int, keep: ItemFilter) -> Lists:
            def score(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
                return values[pattern.find(queries[at][rows], columns)]

            return select_candidates(score, (len(at), shape[1]), depth, keep)

        # A few lists may well have none of a rule's items, so that gets no warning here.
        keep = self._by_ids.resolved(items.distinct, is_whole=False)[0]
        keep = replace(keep, candidates=ItemSets.of(pattern, queries))
        if is_seen is not None and keep.limits_seen:
            keep = keep.with_seen(pattern.only(is_seen[order[-values.astype(int)]]), queries, False)
        found = lists_under_rules(search, shape, n, keep)
        is_filled = found.items >= 0
        chosen = as_pandas(lists).iloc[order[-found.scores[is_filled].astype(np.int64)]]
        rank = next((name for name in chosen.columns if str(name).lower() == "rank"), "rank")
        return chosen.reset_index(drop=True).assign(**{rank: is_filled.nonzero()[1] + 1})

    def _depth(self, n: int) -> int:
        """How many items to ask of a model that cannot be searched under the rules."""
        return max(self._by_ids.pool, n)

    def _filter(self, item_ids: np.ndarray) -> ItemFilter:
        resolved, key = self._resolved, id(item_ids)
        if key not in resolved:
            # The callback must not keep the arrays alive once the rules are gone.
            owner = weakref.ref(self)
            watch = weakref.ref(item_ids, lambda _: (it := owner()) and it._resolved.pop(key, None))
            resolved[key] = (*self._by_ids.resolved(item_ids), watch)
        keep, unmatched, _ = resolved[key]
        for message in unmatched:
            warn(message)
        return keep

    def __getstate__(self) -> _ByIds:
        return self._by_ids

    def __setstate__(self, by_ids: _ByIds) -> None:
        vars(self).update(_by_ids=by_ids, _resolved={})

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Rules cannot be changed. Make a new one.")

    def __repr__(self) -> str:
        given = self._by_ids
        boosted = None if given.boost is None else given.boost.ids
        ids = {"items": given.items, "exclude": given.exclude, "boost": boosted}
        parts = [f"{name}=<{len(of):,} items>" for name, of in ids.items() if of is not None]
        pairs = {"caps": given.caps, "quotas": given.quotas}
        parts += [f"{name}=<{len(of)}>" for name, of in pairs.items() if of]
        parts += [f"max_seen={given.max_seen}"] * (given.max_seen is not None)
        return f"Rules({', '.join([*parts, f'pool={given.pool}'])})"


def arguments_of(rules: Rules) -> dict[str, Any]:
    """Those that would make the same rules. Their names are part of the file format."""
    return rules._by_ids.arguments()


def ids_of(rules: Rules) -> _ByIds:
    return rules._by_ids


def check_rules(rules: object) -> None:
    if not isinstance(rules, Rules | None):
        raise TypeError(
            f"rules must be a Rules, such as Rules(items=in_stock); got {type(rules).__name__}."
        )


def item_filter(
    ids: np.ndarray,
    rules: Rules | None,
    only: IdsLike | None = None,
    exclude: IdsLike | None = None,
    groups: GroupsLike | None = None,
    max_per_group: int | None = None,
    *,
    kind: str = "item",
    name: str = "items",
) -> ItemFilter:
    """What holds for every query: the rules and a call's keywords. `name` is that of `only`."""
    check_rules(rules)
    keep = ItemFilter() if rules is None else rules._filter(ids)
    if rules is not None and exclude is not None:
        banned = positions_of(exclude, ids, kind, "exclude")
        exclude = ids[banned] if len(banned) > _FEW_BANNED else None
        if exclude is None:
            policy = keep.policy or Policy.plain(len(ids))
            keep = replace(keep, policy=replace(policy, banned=banned.astype(np.int32)))
    if only is not None or exclude is not None:
        keep = keep.narrowed(ItemFilter.of(ids, only, exclude, kind, name), len(ids))
    if (groups is None) != (max_per_group is None):
        raise ValueError("groups and max_per_group work together. Pass both, or neither.")
    if groups is None or max_per_group is None:
        return keep
    check_number("max_per_group", max_per_group, minimum=1, integer=True)
    read, policy = Cap.read("groups", groups, max_per_group), keep.policy or Policy.plain(len(ids))
    cap = read.over(ids, "groups"), read.limits
    return replace(keep, policy=replace(policy, caps=policy.caps.plus(cap, keep.mask(len(ids)))))


def neighbor_queries(
    kind: str,
    asked: IdsLike | None,
    ids: np.ndarray,
    among: IdsLike | None = None,
    exclude: IdsLike | None = None,
    rules: Rules | None = None,
) -> tuple[np.ndarray, np.ndarray, ItemFilter]:
    """The ids whose neighbours are asked for, their positions, and what may be listed for them."""
    queries, rows = known_queries(kind, asked, ids, "neighbours")
    itself = ItemSets(np.arange(len(rows)), np.arange(1, len(rows) + 1), rows)
    keep = item_filter(ids, rules, among, exclude, kind=kind, name="among")
    return queries, rows, replace(keep, hidden=(itself,))
