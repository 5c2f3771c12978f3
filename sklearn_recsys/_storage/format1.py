"""Reads format 1, in which a model was saved as its attributes, private ones included.

The old names here are frozen. Records are read as plain dicts, and renamed to today's state.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .format2 import build
from .tree import Kind

_RECORDS = [
    "baseline", "beliefs", "layout", "linear_map", "pairs", "pattern", "prior_means", "spread",
    "weighting",
]  # fmt: skip

# A converter takes the private attributes out of `old`, and returns the state.
_Converter = Callable[[dict, dict], dict[str, Any]]


def _recommender(old: dict, parameters: dict) -> dict[str, Any]:
    layout, pairs = old.pop("_layout"), old.pop("_history")
    if pairs is not None:
        pairs = pairs | {name: pairs["pattern"][name] for name in ("indptr", "indices")}
    matrix, names = old.pop("_features", None), old.pop("_feature_names", None)
    ids = parameters.get("item_ids")
    features = {
        "matrix": matrix,
        "names": names,
        "id_column": ids if isinstance(ids, str) else None,
    }
    baseline = old.pop("_baseline")
    del old["_structure"]
    return {
        "columns": layout | {"count": layout["n_columns"]},
        "popularity": old.pop("_popularity"),
        "history": pairs,
        "features": {} if matrix is None else {"item": features},
        "new_items": old.pop("_newcomers"),
        "new_users": None,
        "offsets": {
            "known": {side: baseline[side] for side in ("user", "item")},
            "unknown": {side: baseline[f"new_{side}"] for side in ("user", "item", "both")},
            "is_baseline": parameters.get("normalization", "bias") is not None,
            "vectors": {"user": None, "item": None},
        },
    }


def _popular(old: dict, parameters: dict) -> dict[str, Any]:
    return _recommender(old, parameters) | {"trend": None, "own": None}


def _weighted(old: dict, parameters: dict) -> dict[str, Any]:
    state = _recommender(old, parameters)
    vectors = {"user": old.pop("_mean_user"), "item": None}
    state["offsets"] |= {"is_baseline": False, "vectors": vectors}
    fixed_w0 = {"observed": 0.0, "svd": 1.0}
    return state | {
        "weighting": old.pop("_weighting"),
        "w0": float(fixed_w0.get(parameters.get("loss", "weighted"), parameters["w0"])),
        "reg_scaling": float(parameters.get("reg_scaling", 0)),
        "item_counts": old.pop("_item_counts"),
        "item_gram": old.pop("_item_gram"),
    }


def _wals(old: dict, parameters: dict) -> dict[str, Any]:
    state, recency = _weighted(old, parameters), None
    latest, time_col, names = old.pop("_latest"), parameters["time_col"], state["columns"]["names"]
    if latest is not None and parameters["half_life"] is not None:
        if not isinstance(time_col, str):
            time_col = int(time_col) % state["columns"]["count"]
            time_col = names[time_col] if names and isinstance(names[time_col], str) else time_col
        recency = {"half_life": parameters["half_life"], "time_col": time_col, "latest": latest}
    item_map = old.pop("_feature_map")
    return state | {"recency": recency, "feature_maps": {"item": item_map} if item_map else {}}


def _ratings(old: dict, parameters: dict) -> dict[str, Any]:
    low, high = old.pop("_range")
    ratings = old.pop("_spread") | {"low": low, "high": high}
    return _recommender(old, parameters) | {"ratings": ratings}


def _content(old: dict, parameters: dict) -> dict[str, Any]:
    return _ratings(old, parameters) | {"feature_map": old.pop("_feature_map")}


def _bayesian(old: dict, parameters: dict) -> dict[str, Any]:
    state, k, unrated = _ratings(old, parameters), parameters["k"], old.pop("_unrated")
    # The moments were padded to a multiple of a kernel's width.
    used = (k + 1) + (k + 1) * (k + 2) // 2
    root = np.float32(np.sqrt(state["ratings"]["std"]))
    for side in ("user", "item"):
        beliefs = old.pop(f"_{side}s")
        cut = {name: beliefs[name][..., :used] for name in ("moments", "typical")}
        state[f"{side}s"] = beliefs | cut
        state["offsets"]["vectors"][side] = beliefs["typical"][:k] * root
    state["items"]["unrated"] = unrated and {"means": unrated[0], "covariance": unrated[1]}
    state["users"]["unrated"] = None
    return state | {"noise": old.pop("_noise")}


def _clusters(old: dict, parameters: dict) -> dict[str, Any]:
    old["term_scales_"] = np.ones(np.shape(old["cluster_centers_"])[-1])
    return {"noise_distance": old.pop("_noise_distance")}


_CONVERTERS: dict[str, _Converter] = {
    "BayesianMF": _bayesian,
    "CollaborativeFilter": _ratings,
    "ContentBasedRegressor": _content,
    "FuzzySKWIC": _clusters,
    "MostPopular": _popular,
    "WALS": _wals,
    "WeightedMF": _weighted,
}

# Parameters that format 1 lacks and whose defaults would fit another model than it did.
_LATER_PARAMETERS: dict[str, dict[str, Any]] = {"FuzzySKWIC": {"balance": 0}}


def _build(tag: str, parameters: dict, attributes: dict) -> Any:
    old, parameters = dict(attributes), _LATER_PARAMETERS.get(tag, {}) | parameters
    state = _CONVERTERS[tag](old, parameters) if "n_features_in_" in old else None
    return build(tag, parameters, old, state)


# These come after today's kinds, and so replace those with the same tags. They are never written.
KINDS = [
    *(Kind(tag, dict, dict, dict, holds=True) for tag in _RECORDS),
    *(Kind(tag, dict, dict, partial(_build, tag), holds=True) for tag in _CONVERTERS),
]
