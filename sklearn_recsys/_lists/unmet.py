"""Filters and rules for items that are numbered past the model's own, as in a `Catalogue`."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data.caps import Cap, pattern_of
from .._data.id_arguments import read_ids
from .._data.ids import locate
from .._data.pairs import Pattern
from .._kernels.sparse import find
from .._utils.typing import GroupsLike, IdsLike
from .filters import Caps, ItemFilter, ItemSets, Policy, Quota
from .rules import Rules, ids_of


def with_unmet(
    keep: ItemFilter,
    n_known: int,
    unmet: np.ndarray,
    rules: Rules | None,
    only: IdsLike | None = None,
    exclude: IdsLike | None = None,
    groups: GroupsLike | None = None,
    max_per_group: int | None = None,
) -> ItemFilter:
    """`keep` is the `item_filter` of the same arguments. Only the unmet ids are looked up."""
    if not len(unmet):
        return keep

    def rows_in(ids: np.ndarray) -> np.ndarray:
        return locate(unmet, ids, "item")

    def named(ids: IdsLike | None) -> np.ndarray | None:
        return None if ids is None else read_ids(ids, "items", "item").distinct

    given, is_allowed = ids_of(rules or Rules()), np.ones(len(unmet), bool)
    filters = (given.items, 1), (named(only), 1), (given.exclude, 0), (named(exclude), 0)
    for ids, wanted in filters:
        if ids is not None:
            is_allowed &= (rows_in(ids) >= 0) == wanted

    if (policy := keep.policy) is not None:
        caps = list(given.caps)
        if groups is not None and max_per_group is not None:
            caps.append(Cap.read("groups", groups, max_per_group))
        capped, is_followed = _capped(
            policy.caps, [cap.groups.take(rows_in(cap.rows.ids))[0] for cap in caps], len(unmet)
        )
        is_allowed &= is_followed
        members = [(rows_in(ids) >= 0) & is_allowed for ids, fewest in given.quotas if fewest]
        quotas = tuple(
            Quota(*_joined(quota.allowed, quota.is_allowed, more), quota.fewest)
            for quota, more in zip(policy.quotas, members, strict=True)
        )
        factors = policy.factors
        if factors is not None and given.boost is not None:
            rows, more = rows_in(given.boost.ids), np.ones(len(unmet))
            more[rows >= 0] = given.boost.values[rows[rows >= 0]]
            factors = np.append(factors, more)
        keep = replace(keep, policy=replace(policy, caps=capped, quotas=quotas, factors=factors))

    if keep.allowed is not None:
        return keep.within(*_joined(keep.allowed, keep.mask(n_known), is_allowed))
    barred = (n_known + np.flatnonzero(~is_allowed)).astype(np.int32)
    if len(barred):
        size = n_known + len(unmet)
        policy = keep.policy or Policy.plain(size)
        keep = replace(keep, policy=replace(policy, banned=np.append(policy.banned, barred)))
    return replace(keep, is_allowed=None)


def known_part(keep: ItemFilter, n_known: int) -> ItemFilter:
    """A search's filter, without the unmet items."""

    def cut(sets: ItemSets) -> ItemSets:
        queries = np.arange(len(sets.starts), dtype=np.int32)
        at = find(sets.starts, sets.stops, sets.indices, queries, np.full_like(queries, n_known))
        return replace(sets, stops=np.where(at < 0, -1 - at, at).astype(sets.stops.dtype))

    allowed, is_allowed = keep.allowed, keep.is_allowed
    return replace(
        keep,
        allowed=None if allowed is None else allowed[: allowed.searchsorted(n_known)],
        is_allowed=None if is_allowed is None else is_allowed[:n_known],
        hidden=tuple(map(cut, keep.hidden)),
        groups=keep.groups[:n_known],
    )


def _joined(
    allowed: np.ndarray, is_allowed: np.ndarray, more: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return np.append(allowed, len(is_allowed) + np.flatnonzero(more)), np.append(is_allowed, more)


def _capped(caps: Caps, by_cap: list[Pattern], n_unmet: int) -> tuple[Caps, np.ndarray]:
    """The caps with the unmet items' groups, and for which of those items they can be followed."""
    matrices = [own.matrix(np.ones(len(own.indices), bool)) for own in by_cap]
    more = pattern_of(sparse.hstack([sparse.csr_array((n_unmet, 0)), *matrices], "csr"))
    is_followed = np.ones(n_unmet, bool)
    if more.n_columns != len(caps.limits):
        # A cap whose groups have no known item has been dropped.
        is_followed, more = more.row_counts() == 0, more.only(more.indices < 0)
    caps = replace(caps, longest=caps.longest + n_unmet)
    if len(caps.limits):
        # `Pattern.stack` would sum the whole catalogue's counts again.
        indptr, indices = caps.groups.indptr, caps.groups.indices
        joined = np.append(indptr, indptr[-1] + more.indptr[1:]), np.append(indices, more.indices)
        broadest = np.append(caps.broadest, np.full(n_unmet, -1, np.int32))
        caps = replace(caps, groups=Pattern(*joined, len(caps.limits)), broadest=broadest)
    return caps, is_followed
