"""Event types on the command line: which rows count, and which of them a model is given."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.event_types import MAX_TYPES, listed_types
from sklearn_recsys._data.ids import encode_argument

from ._ids import cast
from ._terminal import count, tell


def read_target(X: pd.DataFrame, args: argparse.Namespace) -> list[Any] | None:
    """The types that --target names, as the file has them."""
    if "event" not in X:
        if args.target is not None:
            raise ValueError("--target needs the column of event types. Name it with --event-col.")
        return None
    names = encode_argument(X["event"].unique(), "event").distinct
    if len(names) > MAX_TYPES:
        raise ValueError(
            f"Column {args.event_col!r} has {len(names):,} event types, and the most is "
            f"{MAX_TYPES}: {listed_types(names)}. Check --event-col, or merge the rare types."
        )
    return None if args.target is None else _find(args.target, names, "The file's")


def _matches(text: str, names: np.ndarray) -> list[Any]:
    """Letter case matters only where it must."""
    exact = [name for name in names.tolist() if name == cast([text], names)[0]]
    return exact or [n for n in names.tolist() if str(n).casefold() == text.strip().casefold()]


def _find(texts: list[str], names: np.ndarray, whose: str) -> list[Any]:
    """A text is one type, or several with commas."""
    found = []
    for text in texts:
        for part in [text] if _matches(text, names) else text.split(","):
            if not (matches := _matches(part, names)):
                raise ValueError(
                    f"--target {part!r:.80}: no row has that type. {whose} types are "
                    f"{listed_types(names)}."
                )
            found += matches
    return list(dict.fromkeys(found))


def in_words(target: list[Any]) -> str:
    return " or ".join(map(repr, target))


def event_params(model: Any, X: pd.DataFrame, target: list[Any] | None) -> dict[str, Any]:
    """What tells a model of the types, if it can be told."""
    if "event" not in X or "event_col" not in model.get_params():
        return {}
    return {"event_col": "event", "target": target[0] if target and len(target) == 1 else target}


def rows_for_saved(
    model: Any, X: pd.DataFrame, args: argparse.Namespace
) -> tuple[pd.DataFrame, np.ndarray]:
    """New rows with the event column that a fitted model reads, and which of them it may use."""
    name, types = type(model).__name__, model._training_log().types
    if types is None:
        if (target := read_target(X, args)) is None:
            if "event" in X and args.event_values is None:
                tell(
                    f"This {name} cannot tell event types apart, so every row counts. If it was "
                    "fitted with --target, pass the same."
                )
            return X, np.ones(len(X), bool)
        kept = X["event"].isin(target).to_numpy()
        tell(
            f"This {name} cannot tell event types apart, so it is given only the "
            f"{count(kept.sum(), 'row')} of the type {in_words(target)}."
        )
        return X, kept
    if "event" not in X:
        raise ValueError(
            f"This {name} was fitted on the event types {listed_types(types.names)}. Name their "
            "column with --event-col."
        )
    own = types.names[types.is_target].tolist()
    if args.target is not None and set(_find(args.target, types.names, "The model's")) != set(own):
        raise ValueError(
            f"This {name} was fitted for the target {in_words(own)}. Leave out --target, or fit "
            "again."
        )
    codes, found = pd.factorize(X["event"])
    matches = [_matches(str(text), types.names) for text in found]
    if not all(matches):
        unknown = np.asarray(found, object)[[not match for match in matches]]
        raise ValueError(
            f"Column {args.event_col!r} has the event type {listed_types(unknown)}, which this "
            f"{name} was not fitted on. Its types are {listed_types(types.names)}. Drop such rows, "
            "or fit again with them."
        )
    events = pd.Series([match[0] for match in matches]).to_numpy()[codes]
    return X.assign(event=events), np.ones(len(X), bool)
