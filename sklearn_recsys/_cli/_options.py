"""Flags that several commands have."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys.datasets._reading.read import read_named

from ._terminal import tell

_ROLES = ["user", "item", "rating", "time"]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more; got {text!r}")
    return int(text)


def column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _column_or_none(text: str) -> str | int:
    return False if text.lower() == "none" else column(text)


def add_text_options(group: Any) -> None:
    group.add_argument("--sep", help=r"the separator, such as ';' or '\t'")
    group.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")


def add_reading_options(parser: argparse.ArgumentParser, what: str) -> None:
    group = parser.add_argument_group(
        f"reading {what}", "These are found from the file. COL is a name, or a position from 0."
    )
    for role in _ROLES:
        optional = role in ("rating", "time")
        group.add_argument(
            f"--{role}-col",
            metavar="COL",
            type=_column_or_none if optional else column,
            help=f"the column of {role}s" + ", or none" * optional,
        )
    add_text_options(group)


def has_reading_options(args: argparse.Namespace) -> bool:
    names = ["sep", "encoding", *(f"{role}_col" for role in _ROLES)]
    return any(getattr(args, name) is not None for name in names)


def read_rows(
    path: str, args: argparse.Namespace, needs_time: bool, id_type: type | None = None
) -> tuple[pd.DataFrame, np.ndarray | None, dict[str, str | int]]:
    """Read a log and say which columns were used. Times that nothing uses need not be readable."""
    choices = {role: getattr(args, f"{role}_col") for role in _ROLES}
    if choices["time"] is None and not needs_time:
        choices["time"] = False
    X, y, names = read_named(path, choices, id_type, args.sep, args.encoding)
    tell("Columns: " + ", ".join(f"{r} {names[r]!r}" for r in _ROLES if r in names) + ".")
    return X, y, names


def add_length_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("-n", type=positive, default=10, help=f"{what} (default: 10)")
