"""Flags that several commands have."""

import argparse
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._io import read_named

from ._terminal import tell

ROLES = ["user", "item", "rating", "time", "event"]
# The flags for reading a log, as argparse names them.
READING = [f"{role}_col" for role in ROLES]
READING += ["target", "time_cols", "time_format", "sep", "encoding", "layout", "missing"]
READING += ["event_values", "sheet"]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more; got {text!r}")
    return int(text)


def column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _column_or_none(text: str) -> str | int:
    return False if text.lower() == "none" else column(text)


def _columns(text: str) -> list[str | int]:
    return [column(part.strip()) for part in text.split(",")]


def _numbers_of_words(text: str) -> dict[str, float]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    with suppress(ValueError):
        if all(word.strip() for word, _, _ in pairs):
            return {word.strip(): float(number) for word, _, number in pairs}
    raise argparse.ArgumentTypeError(f"must be like view=1,purchase=5; got {text!r}")


def add_text_options(group: Any) -> None:
    group.add_argument("--sep", help=r"the separator, such as ';' or '\t'")
    group.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")


def add_reading_options(
    parser: argparse.ArgumentParser, what: str, default: str = "detected"
) -> None:
    group = parser.add_argument_group(
        f"reading {what}",
        f"By default these are {default}. COL is a column's name, or its position from 0.",
    )
    holds = {
        "user": "users, or none if the file is one person's",
        "item": "items",
        "rating": "ratings, or none",
        "time": "times, or none; with --layout, 'position' uses each item's place in its line",
        "event": "event types, such as view and purchase, or none",
    }
    for role in ROLES:
        group.add_argument(
            f"--{role}-col",
            metavar="COL",
            type=column if role == "item" else _column_or_none,
            help=f"the column of {holds[role]}",
        )
    group.add_argument(
        "--target",
        action="append",
        metavar="TYPE",
        help="the event type that lists should lead to, such as purchase; may be repeated "
        "(default: the purchases, or with --event-col all types)",
    )
    group.add_argument(
        "--time-cols",
        type=_columns,
        metavar="COL,COL",
        help="columns to join as the time: a date and a time of day, or year, month and day",
    )
    group.add_argument(
        "--time-format", metavar="PATTERN", help="how times are written, such as %%d/%%m/%%Y"
    )
    add_text_options(group)
    group.add_argument(
        "--sheet", metavar="NAME", help="one sheet of a workbook (default: all that have the table)"
    )
    group.add_argument(
        "--layout",
        choices=["lists", "baskets"],
        help="each line is a user and then their items, or a basket of items",
    )
    group.add_argument(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a spelling of a missing id or rating, such as NA or -1; may be repeated",
    )
    group.add_argument(
        "--event-values",
        type=_numbers_of_words,
        metavar="WORD=NUMBER,...",
        help="a number for each word of the event or rating column, such as view=1,purchase=5",
    )


def read_rows(
    path: str, args: argparse.Namespace, needs_time: bool, id_type: type | None = None
) -> tuple[pd.DataFrame, np.ndarray | None, dict[str, str | int]]:
    """Read a log and say which columns were used. Times that nothing uses need not be readable."""
    choices = {role: getattr(args, f"{role}_col") for role in ROLES}
    if args.layout and choices["time"] == "position":
        choices["time"] = True
    if args.time_cols:
        if args.time_col is not None:
            raise ValueError("--time-col and --time-cols both choose the time. Pass one of them.")
        choices["time"] = args.time_cols
    if choices["time"] is None and not needs_time and args.time_format is None:
        choices["time"] = False
    X, y, names = read_named(
        path,
        choices,
        id_type=id_type,
        time_format=args.time_format,
        sep=args.sep,
        encoding=args.encoding,
        sheet=args.sheet,
        layout=args.layout,
        missing=args.missing,
        values=args.event_values,
    )
    if not args.layout:
        used = {role: repr(names[role]) for role in ROLES if role in names}
        if "time" in used:
            used["time"] = " + ".join(repr(names[r]) for r in names if r.startswith("time"))
        tell("Columns: " + ", ".join(f"{role} {name}" for role, name in used.items()) + ".")
    elif needs_time and choices["time"] is None:
        tell("If each line is in order of time, pass --time-col position.")
    return X, y, names


def add_length_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("-n", type=positive, default=10, help=f"{what} (default: 10)")
