"""Flags that several commands have."""

import argparse
from typing import Any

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


def reading_options(args: argparse.Namespace, needs_time: bool) -> dict[str, Any]:
    """Arguments for `read_interactions`. Times that nothing uses need not be readable."""
    options = {role: getattr(args, f"{role}_col") for role in _ROLES}
    if options["time"] is None and not needs_time:
        options["time"] = False
    return options | {"sep": args.sep, "encoding": args.encoding}


def add_length_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("-n", type=positive, default=10, help=f"{what} (default: 10)")
