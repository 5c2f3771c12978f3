"""Event types on the command line: which rows count, and which of them a model is given."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.event_types import MAX_TYPES, EventTypes, listed_types
from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._data.roles import means_purchase
from sklearn_recsys._io import cast

from ._terminal import count, tell


def read_target(X: pd.DataFrame, args: argparse.Namespace) -> list[Any] | None:
    """The types that count, as the file has them, or None if all do."""
    if "event" not in X:
        if args.target is not None:
            raise ValueError("--target needs the column of event types. Name it with --event-col.")
        return None
    names = types_in(X)
    if len(names) > MAX_TYPES:
        raise ValueError(
            f"The file has {len(names):,} event types, and the most is {MAX_TYPES}: "
            f"{listed_types(names)}. Check --event-col, or merge the rare types."
        )
    if args.target is not None:
        return _find(args.target, names, "The file's")
    is_found = args.event_col is None and args.event_values is None
    if not is_found or len(names) == 1:
        return None
    purchases = [name for name in names.tolist() if means_purchase(str(name))]
    if len(purchases) != 1:
        raise ValueError(
            f"The file has the event types {listed_types(names)}. Name those that lists should "
            "lead to with --target, or pass --event-col none to count every row alike."
        )
    return purchases


def types_in(X: pd.DataFrame) -> np.ndarray:
    return encode_argument(X["event"].unique(), "event").distinct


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
    model: Any,
    types: EventTypes | None,
    notes: dict[str, Any],
    X: pd.DataFrame,
    args: argparse.Namespace,
) -> tuple[pd.DataFrame, np.ndarray]:
    """New rows with the event column that a fitted model reads, and which of them it may use.

    `types` are the model's own. For a model that has none, `notes` has those of its log.
    """
    name, everything = type(model).__name__, np.ones(len(X), bool)
    if types is not None:
        own = types.names[types.is_target].tolist()
        if args.target and set(_find(args.target, types.names, "The model's")) != set(own):
            raise ValueError(
                f"This {name} was fitted for the target {in_words(own)}. Leave out --target, or "
                "fit again."
            )
        return X.assign(event=_as_in_fit(X, types.names, name)), everything

    if args.target is not None:
        target = read_target(X, args)
    elif notes.get("target") and args.event_col is not False:
        target = notes["target"]
        X = X.assign(event=_as_in_fit(X, np.array(notes["types"], object), name))
    else:
        target = None
        if "event" in X and "types" not in notes and args.event_values is None:
            _check_all_may_count(types_in(X), name)
    kept = everything if target is None else X["event"].isin(target).to_numpy()
    if target is not None:
        tell(
            f"This {name} cannot tell event types apart, so it is given only the "
            f"{count(kept.sum(), 'row')} of the type {in_words(target)}."
        )
    return X.drop(columns="event", errors="ignore"), kept


def _check_all_may_count(names: np.ndarray, model: str) -> None:
    if not all(means_purchase(str(name)) for name in names):
        raise ValueError(
            f"The file has the event types {listed_types(names)}, and this {model} does not say "
            "which of them it was fitted on. Name those with --target, or pass --event-col none "
            "to count every row."
        )


def _as_in_fit(X: pd.DataFrame, names: np.ndarray, model: str) -> np.ndarray:
    """Each row's type, in the spelling of `names`."""
    if "event" not in X:
        raise ValueError(
            f"This {model} was fitted on the event types {listed_types(names)}. Name their "
            "column with --event-col."
        )
    codes, found = pd.factorize(X["event"])
    matches = [_matches(str(text), names) for text in found]
    if not all(matches):
        unknown = np.asarray(found, object)[[not match for match in matches]]
        raise ValueError(
            f"The file has the event type {listed_types(unknown)}, which this {model} was not "
            f"fitted on. Its types are {listed_types(names)}. Drop such rows, or fit again with "
            "them."
        )
    return pd.Series([match[0] for match in matches]).to_numpy()[codes]
