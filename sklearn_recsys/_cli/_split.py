"""The flags by which `evaluate` and `fit --tune` choose their test rows."""

import argparse
import re
from contextlib import suppress

import numpy as np
import pandas as pd

from sklearn_recsys._evaluation.backtest.splits import Splitting, last_targets, random_targets
from sklearn_recsys.model_selection import LeaveLastOut, TimeSplit

from ._terminal import count, tell

_MOST_HELD_OUT = 10


def add_split_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        choices=["last", "time", "random"],
        help="test on each user's last rows, on later periods, or on random rows of each user "
        "(default: last if the file has times, otherwise random)",
    )
    parser.add_argument(
        "--test-size",
        type=length,
        metavar="LENGTH",
        help="test on one last period of this length, such as 14D; implies --split time",
    )


def length(text: str) -> float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def split_log(
    X: pd.DataFrame,
    args: argparse.Namespace,
    n_periods: int | None = None,
    is_target: np.ndarray | None = None,
) -> Splitting:
    """Choose the training and test rows, and say how, and what they cannot show."""
    is_target = np.ones(len(X), bool) if is_target is None else is_target
    split = _choose(X, args.split, args.test_size, n_periods, is_target)
    users = pd.factorize(X["user"])[0]
    tested = [(train, test[is_target[test]]) for train, test in split.folds]
    if not (tested := [(train, test) for train, test in tested if len(test)]):
        raise ValueError("No test row is of a --target type. Test on a longer --test-size.")
    new = np.mean([1 - np.isin(np.unique(users[b]), users[a]).mean() for a, b in tested])
    if isinstance(split.splitter, TimeSplit):
        size = "" if args.test_size is None else f" of {args.test_size}"
        periods = f"{len(split.folds)} periods{size}, each after its training rows"
        if len(split.folds) == 1:
            rows = count(len(split.folds[0][1]), "row")
            periods = (
                f"the {rows} of the last {'period' if args.test_size is None else args.test_size}"
            )
        tell(f"Testing on {periods}; {new:.0%} of their users are new.")
    if new > 0.5:
        remedy = "Most users have only one item, so no split can show much more."
        if not split.is_random and X.groupby(users)["item"].nunique().median() > 1:
            remedy = "To hold out part of each user's rows, use --split last or --split random."
        tell(
            f"warning: {new:.0%} of the test users have no training row, so they are scored on "
            f"the fallback list. {remedy}"
        )
    _mention_repeats(X, is_target, split, args.include_seen)
    return split


def _choose(
    X: pd.DataFrame,
    kind: str | None,
    test_size: float | str | None,
    n_periods: int | None,
    is_target: np.ndarray,
) -> Splitting:
    flag = "--test-size" if test_size is not None else "--periods" if n_periods else None
    if flag and kind not in (None, "time"):
        raise ValueError(f"{flag} sets a period of time. Leave out --split {kind}.")
    if (kind in ("last", "time") or flag) and "time" not in X:
        flag = f"--split {kind}" if kind else flag
        raise ValueError(f"{flag} needs times. Name their column with --time-col.")
    if test_size is not None:
        try:
            splitter = TimeSplit(n_periods or 1, test_size=test_size)
            return Splitting(list(splitter.split(X)), splitter)
        except ValueError as error:
            text = re.sub("test_size[= ]", "--test-size ", str(error))
            other_flag = " or --periods" if n_periods else ""
            raise ValueError(text.replace(" or n_splits", other_flag)) from error
    if kind == "time" or n_periods:
        splitter = TimeSplit(n_periods or 3)
        if X["time"].nunique() <= splitter.n_splits:
            flag = f"--periods {n_periods}" if n_periods else "--split time"
            raise ValueError(
                f"{flag} needs {splitter.n_splits + 1} different times. Use --split random."
            )
        return Splitting(list(splitter.split(X)), splitter)
    if kind != "random" and "time" in X:
        insist = kind == "last"
        if (
            split := _last_rows(X, insist)
            if is_target.all()
            else _last_targets(X, is_target, insist)
        ):
            return split
        tell("Too few users have rows at different times to test on their last ones.")
    return _random(X, is_target)


def _mention_repeats(
    X: pd.DataFrame, is_target: np.ndarray, split: Splitting, include_seen: bool
) -> None:
    share = X[is_target].duplicated(["user", "item"]).mean()
    if share < 0.05:
        return
    rows = "rows" if is_target.all() else "target rows"
    found = f"{share:.0%} of the {rows} repeat a user's item."
    if split.is_random:
        tell(
            f"{found} A random split keeps repeats together, so it cannot test them: that takes "
            "--include-seen and a split by time."
        )
    elif not include_seen:
        tell(
            f"{found} Repeats are neither listed nor counted as hits. If users may be offered "
            "their own items again, use --include-seen."
        )


def _last_rows(X: pd.DataFrame, insist: bool) -> Splitting | None:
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
        return None
    tested = X["user"].iloc[splits[0][1]].nunique()
    if tested < (sizes > n).sum() / 10 and not insist:
        return None
    rows = "row" if n == 1 else f"{n} rows"
    ties = f": {len(splits[0][1]):,} rows with equal times" * (len(splits[0][1]) > n * tested)
    tell(
        f"Testing on the last {rows}, by time, of {tested:,} of {count(len(sizes), 'user')}{ties}."
    )
    return Splitting(splits, LeaveLastOut(n))


def _last_targets(X: pd.DataFrame, is_target: np.ndarray, insist: bool) -> Splitting | None:
    split = last_targets(X, is_target)
    n_tested, n_users = X["user"].iloc[split.folds[0][1]].nunique(), X["user"][is_target].nunique()
    if insist and not n_tested:
        raise ValueError("No user has a row before their last target event. Use --split random.")
    if n_tested < n_users / 10 and not insist:
        return None
    tell(
        f"Testing on the last target event of {count(n_tested, 'user')}, with lists made just "
        "before it. To test lists that are made days ahead, pass --test-size."
    )
    return split


def _random(X: pd.DataFrame, is_target: np.ndarray) -> Splitting:
    split = random_targets(X, is_target)
    items = "target items" if split.of_targets else "items"
    tell(
        f"Testing on a random fifth of each user's {items} ({count(len(split.folds), 'fold')})."
        + " Their other events stay in training, though some may have come later."
        * split.of_targets
    )
    return split
