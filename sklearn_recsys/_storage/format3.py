"""Converts format 3 to today's. The older formats are converted to format 3 first.

Each model that read times had its own record of them, and none told stray rows from the present.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._data.clock import Clock, Moments, Pace, are_dates, elapsed
from .._data.durations import MISREAD, check_duration
from .._data.events import Events
from .._utils.state import State
from . import estimators, splitters
from .tree import Kind


def build(tag: str, parameters: dict, attributes: dict, state: dict | None) -> Any:
    if state is not None and "popularity" in state:
        old, has_events = State(attributes | state), state["event_history"] is not None
        coding = {"clock": None, "half_life": None, "keeps_events": has_events}
        types = state["event_types"] and state["event_types"] | _about_types(old)
        state = state | {
            "history": state["event_history" if has_events else "history"],
            "coding": coding | {"types": types},
        }
        if tag in _CONVERTERS:
            _CONVERTERS[tag](old, state)
    parameters = _DEFAULTS_THEN.get(tag, {}) | parameters
    return estimators.build(estimators.ESTIMATORS[tag], parameters, attributes, state)


def _about_types(old: State) -> dict[str, Any]:
    """A y of 0 stays 0. Without the history, the commonest type is taken to be no target."""
    is_target = old.part("event_types").array("is_target", None, dtypes=[np.bool_])
    counts = np.bincount(_events(old).types) if old["event_history"] else ~is_target
    is_unvalued = np.zeros(len(is_target), bool)
    return {"is_unvalued": is_unvalued, "commonest": int(counts.argmax()), "is_open": False}


def _as_read_then(duration: Any) -> Any:
    """A spelling that is refused today, such as "6m", keeps the length that it was taken for."""
    is_refused = isinstance(duration, str) and MISREAD.search(duration)
    return pd.Timedelta(duration) if is_refused else duration


def _half_life(old: State) -> float:
    length = check_duration(_as_read_then(old["half_life"]), "half_life")
    return length if isinstance(length, float) else float(length / np.timedelta64(1, "s"))


def _events(old: State) -> Events:
    n_types = len(old["event_types"]["names"]) if old["event_types"] else 1
    shape = len(old.ids("user_ids_")), len(old.ids("item_ids_"))
    return Events.from_state(old.part("event_history"), *shape, n_types)


def _pace(times: np.ndarray, now: float) -> Pace:
    """At the model's own `now`, by which it has faded its sums."""
    return Pace.ending(Moments.of(np.append(times.clip(max=now), now)))


def _guessed_pace(old: State, now: float, length: float) -> Pace:
    """Without the times, take half of the pairs to have come in the last ten of these lengths."""
    return Pace(now, now - 10 * length, float(old["popularity"].sum() / 2), np.array([length / 2]))


def _wals(old: State, state: dict) -> None:
    if old["recency"] is not None:
        recency = old.part("recency")
        half_life = _half_life(recency)
        clock = Clock(recency["time_col"], recency["latest"], _guessed_pace(old, 0.0, half_life))
        state["coding"] |= {"clock": clock.state(), "half_life": half_life}


def _popular(old: State, state: dict) -> None:
    if old["fading"] is not None:
        fading = old.part("fading")
        latest, origin = fading["latest"], fading["origin"]
        fading.require(are_dates(latest) == are_dates(origin), "latest", "is of another kind")
        clock = Clock(
            fading["time_col"], origin, _pace(_events(old).times, elapsed(latest, origin)[0])
        )
        state["coding"] |= {"clock": clock.state(), "half_life": _half_life(fading)}


def _hybrid(old: State, state: dict) -> None:
    settings, events = old.part("settings"), old["event_history"] and _events(old)
    state["n_learned"] = len(events.times) if events else int(old["popularity"].sum())
    state["coding"]["keeps_events"] = True
    # One record held both the facts about the log and the signals' parameters.
    state["facts"], params = old["settings"], signal_params(settings)
    state["signals"] = {
        name: own | {"params": params.get(name, {}), "newcomers": None}
        for name, own in old["signals"].items()
    }
    state["fallback_weights"] = {"popularity.users": 1.0} if "popularity" in old["signals"] else {}
    if "trend" in old["signals"]:
        state["fallback_weights"] = {"trend.short": 0.5, "trend.long": 0.5}
    if old["timeline"] is None:
        return
    now = settings.number("now")
    if events:
        pace = _pace(events.times, now)
        if settings["has_clock"]:
            # A stray row would stay its user's latest for ever.
            state["history"] = events.until(max(Pace.of(Moments.of(events.times)).now, now)).state()
    else:
        pace = _guessed_pace(old, now, settings.number("span") / 20)
    clock = Clock(old.part("timeline")["column"], old.part("timeline")["origin"], pace)
    state["coding"]["clock"] = clock.state()


def signal_params(settings: State) -> dict[str, dict]:
    def numbers(*names: str) -> dict[str, float]:
        return {name: settings.number(name) for name in names}

    half_lives = dict(
        zip(["short", "long", "slow"], settings.array("half_lives", 3).tolist(), strict=True)
    )
    return {
        "taste": numbers("k", "w0", "seed"),
        "together": numbers("n_neighbors", "n_middles"),
        "order": numbers("n_middles", "window") | {"n_neighbors": settings["n_neighbors"] * 3 // 2},
        "trend": half_lives | numbers("usual_items"),
    }


def _splitter(name: str, parameters: dict) -> Any:
    return splitters.build(name, {key: _as_read_then(value) for key, value in parameters.items()})


# For files from before these parameters.
_DEFAULTS_THEN: dict[str, dict] = {
    "HybridRecommender": {"event_col": None},
    "MostPopular": {"time_col": "time"},
}
_CONVERTERS = {"HybridRecommender": _hybrid, "MostPopular": _popular, "WALS": _wals}
SPLITTER = Kind("splitter", dict, dict, _splitter)
# These come after today's kinds, and so replace those with the same tags. They are never written.
KINDS = [Kind(tag, dict, dict, partial(build, tag), holds=True) for tag in estimators.ESTIMATORS]
KINDS.append(SPLITTER)
