"""What `evaluate` and `fit` must decide about a log: what its values mean, and how to split it."""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sklearn_recsys.datasets._reading.columns import names_ratings
from sklearn_recsys.model_selection import LeaveLastOut, TimeSplit

from ._options import add_reading_options, read_rows
from ._terminal import count, tell
from ._tuning import Splits, random_splits

_MOST_HELD_OUT = 10


@dataclass(frozen=True)
class Feedback:
    X: pd.DataFrame
    y: np.ndarray | None
    # "ratings", "counts", or None without values.
    kind: str | None


def add_log_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="ratings, plays or orders, one a row")
    parser.add_argument(
        "--values",
        choices=["ratings", "counts"],
        help="what the numbers mean (default: judged from their spread)",
    )
    parser.add_argument(
        "--split",
        choices=["last", "time", "random"],
        help="test on each user's last rows, on later periods, or on random rows of each user "
        "(default: last if the file has times, otherwise random)",
    )
    parser.add_argument(
        "--min-rating",
        type=float,
        metavar="R",
        help="count a held-out row as a hit only from this value up (default: any above 0)",
    )
    parser.add_argument(
        "--include-seen", action="store_true", help="count repeats of a user's items as hits"
    )
    add_reading_options(parser, "FILE")


def read_feedback(args: argparse.Namespace, needs_time: bool) -> Feedback:
    """Read the file, and say what was found and assumed."""
    X, y, names = read_rows(args.file, args, needs_time)
    tell(
        f"Read {count(len(X), 'row')}: {count(X['user'].nunique(), 'user')}, "
        f"{count(X['item'].nunique(), 'item')}."
    )
    if y is None:
        if args.values or args.min_rating is not None:
            flag = "--values" if args.values else "--min-rating"
            raise ValueError(f"{flag} needs a column of values. Name it with --rating-col.")
        tell("There are no ratings or counts: each row is one interaction.")
        return Feedback(X, None, None)
    if args.min_rating is not None and not args.min_rating <= y.max():
        raise ValueError(
            f"No value reaches --min-rating {args.min_rating:g}; the top is {y.max():g}."
        )
    kind = args.values or _guess_kind(y, str(names["rating"]))
    other = "counts" if kind == "ratings" else "ratings"
    doubt = "" if args.values else f" (if they are {other}, pass --values {other})"
    tell(f"The values, from {y.min():g} to {y.max():g}, are taken as {kind}{doubt}.")
    return Feedback(X, y, kind)


def _guess_kind(y: np.ndarray, name: str = "") -> str:
    """Ratings spread over a short scale. Counts pile up at the bottom, and trail off."""
    levels, sizes = np.unique(y, return_counts=True)
    low, high = levels[0], levels[-1]
    short = len(levels) > 2 and max(-low, high) <= 100
    piled = y.mean() - low < 0.3 * (high - low) or (high > 1 and levels[sizes.argmax()] == 1)
    piled = piled and not (names_ratings(name) and high <= 10)
    # A scale that goes below 0 is symmetric; orders with a few returns are not.
    returns = 0 < -low < high / 1.5
    return "ratings" if short and not piled and not returns else "counts"


def split_log(log: Feedback, split: str | None) -> Splits:
    """Choose the training and test rows, and say how."""
    X = log.X
    if split in ("last", "time") and "time" not in X:
        raise ValueError(f"--split {split} needs times. Name their column with --time-col.")
    if split == "time":
        if X["time"].nunique() < 4:
            raise ValueError("--split time needs 4 different times. Use --split random.")
        splits = list(TimeSplit(3).split(X))
        users = X["user"]
        new = np.mean(
            [1 - users.iloc[b].drop_duplicates().isin(users.iloc[a]).mean() for a, b in splits]
        )
        tell(
            f"Testing on 3 periods, each after its training rows; {new:.0%} of their users are new."
        )
        return splits
    if split != "random" and "time" in X:
        if splits := _last_rows(X, insist=split == "last"):
            return splits
        tell("Too few users have rows at different times to test on their last ones.")
    splits = random_splits(X)
    tell(f"Testing on a random fifth of each user's items ({count(len(splits), 'fold')}).")
    return splits


def _last_rows(X: pd.DataFrame, insist: bool) -> Splits:
    sizes = X["user"].value_counts()
    # About a fifth of a typical user's rows: one each would make a noisy test.
    n = int(np.clip(sizes.median() // 5, 1, _MOST_HELD_OUT))
    try:
        splits = list(LeaveLastOut(n).split(X))
    except ValueError:
        if insist:
            raise ValueError(
                f"No user has a row before their last {n}. Use --split random."
            ) from None
        return []
    tested = X["user"].iloc[splits[0][1]].nunique()
    if tested < (sizes > n).sum() / 10 and not insist:
        return []
    rows = "row" if n == 1 else f"{n} rows"
    ties = f": {len(splits[0][1]):,} rows with equal times" * (len(splits[0][1]) > n * tested)
    tell(
        f"Testing on the last {rows}, by time, of {tested:,} of {count(len(sizes), 'user')}{ties}."
    )
    return splits
