"""What `evaluate` and `fit` must decide about a log: what its values mean."""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.feedback import are_ratings
from sklearn_recsys._data.roles import names_ratings

from ._events import in_words, read_target
from ._options import add_reading_options, read_rows
from ._split import add_split_options
from ._terminal import count, tell


@dataclass(frozen=True)
class Feedback:
    X: pd.DataFrame
    y: np.ndarray | None
    # "ratings", "counts", or None without values.
    kind: str | None
    # For each role, its column in the file.
    columns: dict[str, str | int]
    # The event types that count, if not all do.
    target: list[Any] | None = None

    @property
    def is_target(self) -> np.ndarray:
        if self.target is None:
            return np.ones(len(self.X), bool)
        return self.X["event"].isin(self.target).to_numpy()

    def targets(self) -> "Feedback":
        """The rows that count, as a log in which all do."""
        return self if self.target is None else replace(self[self.is_target], target=None)

    def __getitem__(self, rows: np.ndarray) -> "Feedback":
        return replace(self, X=self.X.iloc[rows], y=None if self.y is None else self.y[rows])


def add_log_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="ratings, plays or orders, one a row")
    parser.add_argument(
        "--values",
        choices=["ratings", "counts"],
        help="whether the file's values are ratings or counts (default: guessed from the values)",
    )
    add_split_options(parser)
    parser.add_argument(
        "--min-rating",
        type=float,
        metavar="R",
        help="count a held-out row as a hit only from this value up (default: any above 0)",
    )
    parser.add_argument(
        "--include-seen",
        action="store_true",
        help="also list items that the user already has, and count repeats as hits",
    )
    add_reading_options(parser, "FILE")


def read_feedback(args: argparse.Namespace, needs_time: bool) -> Feedback:
    """Read the file, and say what was found and assumed."""
    X, y, names = read_rows(args.file, args, needs_time)
    tell(
        f"Read {count(len(X), 'row')}: {count(X['user'].nunique(), 'user')}, "
        f"{count(X['item'].nunique(), 'item')}."
    )
    log = Feedback(X, y, None, names, read_target(X, args))
    if log.target is not None:
        tell(f"The target is {in_words(log.target)}: {count(log.is_target.sum(), 'row')}.")
    elif "event" in X:
        tell("Every event type counts. To aim at one, such as purchases, pass --target.")
    if y is None:
        if args.values or args.min_rating is not None:
            flag = "--values" if args.values else "--min-rating"
            raise ValueError(f"{flag} needs a column of values. Name it with --rating-col.")
        tell("There are no ratings or counts: each row is one interaction.")
        return log
    if args.min_rating is not None and not args.min_rating <= y.max():
        raise ValueError(
            f"No value reaches --min-rating {args.min_rating:g}; the top is {y.max():g}."
        )
    of_events = names["rating"] == names.get("event")
    rated = not of_events and are_ratings(y, named=names_ratings(str(names["rating"])))
    kind = args.values or ("ratings" if rated else "counts")
    other = "counts" if kind == "ratings" else "ratings"
    doubt = "" if args.values else f" (if they are {other}, pass --values {other})"
    tell(f"The values, from {y.min():g} to {y.max():g}, are taken as {kind}{doubt}.")
    return replace(log, kind=kind)
