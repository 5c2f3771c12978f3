"""A model file: its recommender, and how the commands read rows for it."""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.compose import ColumnTransformer

from sklearn_recsys import load
from sklearn_recsys._base.access import reading_notes, training_log
from sklearn_recsys._data.interactions import TrainingLog
from sklearn_recsys._io import read_table
from sklearn_recsys._unwrap import check_ids_pass, unwrap
from sklearn_recsys._utils.messages import Message

from ._events import rows_for_saved
from ._options import READING, ROLES, read_rows

# The flags that a file was read with, its rows and its values.
_Read = tuple[argparse.Namespace, pd.DataFrame, np.ndarray | None]
# A flag that is given sets aside the remembered ones that it would contradict.
_RIVALS = [
    ({"time_col"}, {"time_cols"}),
    ({"layout"}, {"user_col", "item_col", "rating_col", "event_col", "event_values"}),
    ({"layout"}, {"time_cols", "time_format"}),
]


@dataclass(frozen=True)
class NewRows:
    """A file's rows, with the ids as text."""

    X: pd.DataFrame
    y: np.ndarray | None
    # False for a row of an event type that the model was not fitted on.
    usable: np.ndarray
    # Whether the times are places in a user's line, which start again in each file.
    has_positions: bool


@dataclass(frozen=True)
class ModelFile:
    # What the file holds, and its recommender: the same object, or a Pipeline's last step.
    whole: BaseEstimator
    model: Any

    @classmethod
    def load(cls, path: str, with_rows: bool) -> "ModelFile":
        """`with_rows` says that the command will give the recommender rows from a file."""
        whole = load(path)
        try:
            steps, model = unwrap(whole)
        except TypeError as error:
            name = type(whole).__name__
            raise ValueError(f"{path} holds a {name}, which is no recommender.") from error
        saved = cls(whole, model)
        if steps:
            check_ids_pass(steps, model, [model.user_ids_, model.item_ids_])
        reads_more = saved.reads_times or saved.training.types is not None
        if with_rows and reads_more and not all(map(_only_selects, steps)):
            raise ValueError(
                f"{path} holds a Pipeline whose earlier steps may change the times or event types "
                "that its model reads. Pass the rows through those steps in Python."
            )
        return saved

    @property
    def training(self) -> TrainingLog:
        return training_log(self.model)

    @property
    def fades(self) -> bool:
        return getattr(self.model, "half_life", None) is not None

    @property
    def reads_times(self) -> bool:
        return self.training.clock is not None

    @property
    def notes(self) -> dict[str, Any]:
        """What `fit` and `update` have noted of their files. A model from Python has nothing."""
        return reading_notes(self.model)

    def read(self, path: str, args: argparse.Namespace, needs_types: bool) -> NewRows:
        """Read a log as `fit` read its own, but for the flags that are given."""
        given = {name: getattr(args, name) for name in READING if getattr(args, name) is not None}

        def read(options: dict[str, Any]) -> _Read:
            flags = argparse.Namespace(**dict.fromkeys(READING) | options | given)
            X, y, columns = read_rows(path, flags, self.reads_times, str)
            is_guess = flags.item_col is None and isinstance(columns["item"], int)
            if is_guess and self.notes.get("chose_ids") and not flags.layout:
                raise ValueError(f"{path} has no header. Pass --user-col and --item-col.")
            return flags, X, y

        flags, X, y = _with_remembered(read, _beside(given, self.notes.get("options", {})), path)
        usable = np.ones(len(X), bool)
        if needs_types or "event" in X or flags.target:
            X, usable = rows_for_saved(self.model, self.training.types, self.notes, X, flags)
        has_positions = flags.time_col == "position"
        if has_positions and self.fades:
            X["time"] = _after(self.training.latest, X["time"], bool(flags.layout))
        if y is None and is_regressor(self.model):
            raise ValueError(
                f"{type(self.model).__name__} needs ratings, and {path} has none. Add them, or "
                "pass --rating-col."
            )
        return NewRows(X, y, usable, has_positions)


def notes_of_fit(args: argparse.Namespace, columns: dict[str, str | int]) -> dict[str, Any]:
    """The flags of a fit, and the columns that it found, so that a later file is read alike."""
    options = {name: getattr(args, name) for name in READING if name != "target"}
    if not args.layout:
        for role in ("user", "item", "rating", "event"):
            if options[f"{role}_col"] is None and isinstance(columns.get(role), str):
                options[f"{role}_col"] = columns[role]
        if "rating" not in columns:
            options["rating_col"] = False
        elif columns["rating"] == columns.get("event"):
            options["rating_col"] = args.rating_col
    if options["user_col"] is False:
        del options["user_col"]
    return {
        "options": {name: value for name, value in options.items() if value is not None},
        # Then the ids may not be in the usual order.
        "chose_ids": args.item_col is not None,
    }


def _with_remembered(
    read: Callable[[dict[str, Any]], _Read], options: dict[str, Any], path: str
) -> _Read:
    """A file of visits, say, need not have the log's columns or its separator."""
    try:
        return read(options)
    except ValueError as error:
        if not options:
            raise
        with suppress(ValueError):
            if os.path.isfile(path) and (fewer := _that_suit(path, options)) != options:
                return read(fewer)
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in options)
        raise ValueError(Message(error, f" These were taken from fit: {flags}.")) from error


def _beside(given: dict[str, Any], remembered: dict[str, Any]) -> dict[str, Any]:
    dropped = set(given)
    for one, other in _RIVALS:
        dropped |= other if one & set(given) else one if other & set(given) else set()
    if ("layout" in dropped and "layout" not in given) or (
        "layout" in given and "layout" not in remembered
    ):
        dropped.add("time_col")
    if given.get("time_col") is False:
        dropped.add("time_format")
    if "rating_col" in given:
        dropped.add("event_values")
    if "event_values" in given and remembered.get("rating_col") is False:
        dropped.add("rating_col")
    return {name: value for name, value in remembered.items() if name not in dropped}


def _that_suit(path: str, options: dict[str, Any]) -> dict[str, Any]:
    """Without the columns that the file lacks, and the flags that it is safe to detect again."""
    if "layout" in options:
        return options
    columns = {f"{role}_col": [options.get(f"{role}_col")] for role in ROLES}
    columns["time_cols"] = options.get("time_cols", [])
    names = {name for each in columns.values() for name in each if isinstance(name, str)}
    table = read_table(path, encoding=options.get("encoding"), known=names.__contains__)
    lacking = names - set(table.columns)
    dropped = {flag for flag, each in columns.items() if not lacking.isdisjoint(each)}
    dropped |= {"sep", "sheet", "time_format"}
    return {name: value for name, value in options.items() if name not in dropped}


def _after(latest: np.ndarray | None, positions: pd.Series, start_again: bool) -> pd.Series:
    """Under a half-life, positions that start again would have faded to nothing."""
    if latest is None or latest.dtype.kind == "M" or positions.dtype.kind == "M":
        return positions
    return positions + (latest[0] + 1) if start_again or positions.min() <= 1 else positions


def _only_selects(step: BaseEstimator) -> bool:
    return isinstance(step, ColumnTransformer) and all(
        part in ("passthrough", "drop")
        for part in [step.remainder, *(part for _, part, _ in step.transformers)]
    )
