"""Converts format 2 to format 3.

The hybrid had its weights in one vector for each signal, and its log twice: as pairs, and as
events whose times were only ranks. The old names and orders here are frozen.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.events import Events
from .._data.pairs import Pairs, Pattern
from .._models.hybrid.facts import Facts
from .._models.hybrid.history import History
from .._models.hybrid.signals import SIGNALS
from .._utils.arrays import spaced
from .._utils.state import State, check_compressed
from . import format3
from .estimators import ESTIMATORS
from .tree import Kind


def build(tag: str, parameters: dict, attributes: dict, state: dict | None) -> Any:
    if tag == "HybridRecommender":
        parameters = {"exact": True} | parameters
    if state is not None and "popularity" in state:
        state = dict.fromkeys(["event_history", "event_types", "latest", "y_col"]) | state
        if tag in _CONVERTERS:
            state = state | _CONVERTERS[tag](State(attributes | state), parameters)
    return format3.build(tag, parameters, attributes, state)


def _pairs(old: State) -> Pairs:
    return Pairs.from_state(
        old.part("history"), len(old.ids("user_ids_")), len(old.ids("item_ids_"))
    )


def _knn(old: State, parameters: dict) -> dict[str, Any]:
    pairs = _pairs(old)
    fitted = [parameters[name] for name in ("n_neighbors", "popularity_power", "activity_power")]
    liked_by = pairs.pattern.only(pairs.totals > 0).column_counts()
    return {"liked_by": liked_by, "n_changes": 0, "fitted_with": [*fitted, 1]}


def _popular(old: State, parameters: dict) -> dict[str, Any]:
    state = {"per_user": old["own"] is not None, "fading": None}
    if old["own"] is not None and old["trend"] is not None:
        # The faded counts were not kept, but the own items' scores order them alike.
        pairs = _pairs(old)
        return state | {"history": pairs.state() | {"weights": old.array("own", len(pairs.totals))}}
    return state


def _hybrid(old: State, parameters: dict) -> dict[str, Any]:
    shape = len(old.ids("user_ids_")), len(old.ids("item_ids_"))
    likes, parts = _likes(old.part("events"), *shape), old.part("signals")
    events = _with_pairs(likes, _pairs(old))
    settings = _settings(likes, old["signals"], int(parameters["n_neighbors"]))
    history, signals = History(events, Facts.from_state(State(settings), shape[1], 1)), {}
    params = format3.signal_params(State(settings))
    weights: dict[str, Any] = {}
    for name in old["signals"]:
        old.require(name in SIGNALS, name, "is not a signal")
        part = parts.part(name)
        signals[name] = _signal(name, part, history, params.get(name, {}))
        features = _features(name, part, settings["uses_order"])
        for feature, weight in zip(features, part.array("weights", len(features)), strict=True):
            key = f"{name}.{feature}"
            weights[key] = weights.get(key, 0) + np.array([weight, weight], float)
    # Each step counted log₂(1 + y) here, and counts 1 today.
    size = np.log2(1 + likes.totals).mean()
    for key, factor in [("repeats.steps", size), ("repeats.steps.root", np.sqrt(size))]:
        if key in weights:
            weights[key] *= factor
    return {
        "history": None,
        "event_history": events.state(),
        "timeline": None
        if old["time_col"] is None
        else {"column": old["time_col"], "origin": None},
        "predicts_next": False,
        "backlog": None,
        "settings": settings,
        "signals": signals,
        "weights": weights,
    }


def _likes(old: State, n_users: int, n_items: int) -> Events:
    """A time becomes the share of the log that had passed, which is what the trend went by."""
    items = old.array("items", None, dtypes=[np.int32])
    check_compressed("the events", old["indptr"], items, n_users, n_items)
    ranks = old.array("times", len(items), dtypes=[np.int32])
    old.require(len(items), "items", "is empty")
    totals = old.array("totals", len(items), dtypes=[np.float64])
    times = np.sort(ranks).searchsorted(ranks, "right") / len(ranks) * bool(np.ptp(ranks))
    pattern = Pattern(old["indptr"].astype(np.int64), items, n_items)
    return Events(pattern, np.ones(len(items)), totals, times, np.zeros(len(items), np.int8))


def _with_pairs(likes: Events, pairs: Pairs) -> Events:
    """With the pairs that were seen and not liked. A pair of one event gets its number of rows."""
    places = pairs.pattern.find(likes.pattern.rows(), likes.pattern.indices)
    if places.min() < 0:
        raise ValueError("the events do not match the history")
    n_events = np.bincount(places, minlength=len(pairs.totals))
    likes = replace(likes, weights=np.where(n_events[places] == 1, pairs.weights[places], 1))
    rest = pairs.only(n_events == 0)
    nothing = np.zeros(len(rest.totals), np.int8)
    totals = rest.totals.clip(max=0)
    return likes.plus(Events(rest.pattern, rest.weights, totals, nothing.astype(float), nothing))


def _settings(likes: Events, signals: dict, n_neighbors: int) -> dict[str, Any]:
    taste = State(signals.get("taste") or {"w0": 0.1})
    is_step = np.ones(len(likes.times), bool)
    is_step[1:] = (np.diff(likes.times) != 0) | (np.diff(likes.pattern.rows()) != 0)
    return {
        "k": 0,
        "w0": taste.number("w0"),
        "seed": 0,
        "n_neighbors": n_neighbors,
        "n_middles": 100,
        "type_weights": np.ones(1),
        "is_target": np.ones(1, bool),
        "has_values": True,
        "is_ubiquitous": np.zeros(likes.pattern.n_columns, bool),
        "max_events": 1e300,
        "usual_items": 1e300,
        "has_times": bool(is_step.sum() > np.count_nonzero(likes.pattern.row_counts())),
        "uses_order": "order" in signals,
        "has_clock": "trend" in signals,
        "window": max(round(10 * float(is_step.mean())), 2),
        "now": float(likes.times.max()),
        "span": 1.0,
        "half_lives": np.array([0.01, 0.1, 0.3]),
    }


def _signal(name: str, old: State, history: History, params: dict) -> dict[str, Any]:
    sums = SIGNALS[name].sums_of(history, params)
    matrices = {"together": ["similarities"], "order": ["nearby", "following"]}.get(name, [])
    state: dict[str, Any] = {"sums": sums, "matrices": {key: old[key] for key in matrices}}
    if name == "trend":
        counts = np.exp(old.array("log_counts", 2, len(sums["users"]))) - 0.3
        sums["short"], sums["long"] = counts
    elif name == "together":
        state["sample"] = spaced(history.pairs.n_rows, 100_000)
    elif name == "taste":
        state |= {field: old[field] for field in ("vectors", "penalty", "mean_strength")}
        state["diagonals"] = old["lanes"]
    return state


def _features(name: str, old: State, is_ordered: bool) -> list[str]:
    """The feature that each of a signal's weights belongs to."""

    def with_roots(*terms: str) -> list[str]:
        return [feature for term in terms for feature in (term, f"{term}.root")]

    if name == "content":
        return ["cosine"] if isinstance(old["features"], np.ndarray) else with_roots("cosine")
    order = ["short", "last", "long", "short_two_hops", "last_two_hops", "agreed", "preceding"]
    steps = with_roots("steps") if is_ordered else []
    return {
        "popularity": ["users"],
        "taste": ["wals", "broad", "niche", *(["last", "short"] if is_ordered else ["all"])],
        "together": with_roots("all", "close", "rare", "two_hops", "nearest_users"),
        "order": [*with_roots(*order, "following"), "lateness"],
        "trend": ["short", "long"],
        # 1 is its own root.
        "repeats": [*steps, *with_roots("strength"), "had", "had", *with_roots("rate")],
    }[name]


_CONVERTERS = {"HybridRecommender": _hybrid, "ItemKNN": _knn, "MostPopular": _popular}
# These come after today's kinds, and so replace those with the same tags. They are never written.
KINDS = [Kind(tag, dict, dict, partial(build, tag), holds=True) for tag in ESTIMATORS]
KINDS.append(format3.SPLITTER)
