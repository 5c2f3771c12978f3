"""How `evaluate` and `fit --tune` choose their test rows."""

import argparse
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from sklearn_recsys._evaluation.backtest.experiment import hidden_by
from sklearn_recsys._models.hybrid.holdout import MIN_USERS
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit

from ._terminal import count, tell
from ._tuning import Splits, random_splits

_MOST_HELD_OUT = 10


@dataclass(frozen=True)
class Split:
    folds: Splits
    # For a model that holds out some of its training rows: the last of its splits is like a fold.
    splitter: BaseCrossValidator
    # The folds hide only target rows, so `splitter` is like them only on a log of those.
    of_targets: bool = False

    @property
    def is_random(self) -> bool:
        return isinstance(self.splitter, PerUserKFold)

    @property
    def hidden(self) -> str | None:
        """The test rows, in words for the report."""
        if not self.of_targets:
            return hidden_by(self.splitter)
        if self.is_random:
            return "a random part of each user's picks, but not their other events with those items"
        return "each user's last pick, so the lists were made just before it"

    def holdout_for(self, train: pd.DataFrame, is_target: np.ndarray) -> BaseCrossValidator | str:
        """`splitter`, unless a fold's training rows are too few to be split like that again."""
        if self.of_targets:
            return "auto"
        with suppress(ValueError):
            *_, (early, late) = self.splitter.split(train)
            sides = early, late[is_target[late]]
            before, after = (set(train["user"].iloc[rows].unique()) for rows in sides)
            if len(before & after) >= MIN_USERS:
                return self.splitter
        return "auto"


def add_split_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        choices=["last", "time", "random"],
        help="test on each user's last rows, on later periods, or on random rows of each user "
        "(default: last if the file has times, otherwise random)",
    )
    parser.add_argument(
        "--test-size",
        type=_length,
        metavar="LENGTH",
        help="test on one last period of this length, such as 14D; implies --split time",
    )


def _length(text: str) -> float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def split_log(
    X: pd.DataFrame,
    args: argparse.Namespace,
    n_periods: int | None = None,
    is_target: np.ndarray | None = None,
) -> Split:
    """Choose the training and test rows, and say how, and what they cannot show."""
    is_target = np.ones(len(X), bool) if is_target is None else is_target
    split = _choose(X, args.split, args.test_size, n_periods, is_target)
    users = pd.factorize(X["user"])[0]
    tested = [(train, test[is_target[test]]) for train, test in split.folds]
    if not (tested := [(train, test) for train, test in tested if len(test)]):
        raise ValueError("No test row is of a --target type. Test on a longer --test-size.")
    new = np.mean([1 - np.isin(np.unique(users[b]), users[a]).mean() for a, b in tested])
    if isinstance(split.splitter, TimeSplit):
        length = "" if args.test_size is None else f" of {args.test_size}"
        periods = f"{len(split.folds)} periods{length}, each after its training rows"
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
    _mention_repeats(X[is_target], split, args.include_seen)
    return split


def _choose(
    X: pd.DataFrame,
    kind: str | None,
    test_size: float | str | None,
    n_periods: int | None,
    is_target: np.ndarray,
) -> Split:
    flag = "--test-size" if test_size is not None else "--periods" if n_periods else None
    if flag and kind not in (None, "time"):
        raise ValueError(f"{flag} sets a period of time. Leave out --split {kind}.")
    if (kind in ("last", "time") or flag) and "time" not in X:
        flag = f"--split {kind}" if kind else flag
        raise ValueError(f"{flag} needs times. Name their column with --time-col.")
    if test_size is not None:
        try:
            folds = list(TimeSplit(n_periods or 1, test_size=test_size).split(X))
            return Split(folds, TimeSplit(1, test_size=test_size))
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
        return Split(list(splitter.split(X)), splitter)
    if kind != "random" and "time" in X:
        insist = kind == "last"
        if (
            split := _last_rows(X, insist)
            if is_target.all()
            else _last_targets(X, is_target, insist)
        ):
            return split
        tell("Too few users have rows at different times to test on their last ones.")
    if not is_target.all():
        return _random_targets(X, is_target)
    folds = random_splits(X)
    tell(f"Testing on a random fifth of each user's items ({count(len(folds), 'fold')}).")
    return Split(folds, PerUserKFold(5))


def _mention_repeats(X: pd.DataFrame, split: Split, include_seen: bool) -> None:
    share = X.duplicated(["user", "item"]).mean()
    if share < 0.05:
        return
    found = f"{share:.0%} of the rows repeat a user's item."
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


def _last_rows(X: pd.DataFrame, insist: bool) -> Split | None:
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
    return Split(splits, LeaveLastOut(n))


def _last_targets(X: pd.DataFrame, is_target: np.ndarray, insist: bool) -> Split | None:
    """Most users' last rows are views, which would leave few users to test."""
    times, users = X["time"], X["user"]
    cut = times.where(is_target).groupby(users).transform("max")
    is_hidden = ((times >= cut) & (cut > times.groupby(users).transform("min"))).to_numpy()
    n_tested, n_users = (users[rows].nunique() for rows in (is_hidden, is_target))
    if insist and not n_tested:
        raise ValueError("No user has a row before their last target event. Use --split random.")
    if n_tested < n_users / 10 and not insist:
        return None
    tell(
        f"Testing on the last target event of {count(n_tested, 'user')}, with lists made just "
        "before it. To test lists that are made days ahead, pass --test-size."
    )
    folds = [(np.flatnonzero(~is_hidden), np.flatnonzero(is_hidden & is_target))]
    return Split(folds, LeaveLastOut(1), of_targets=True)


def _random_targets(X: pd.DataFrame, is_target: np.ndarray) -> Split:
    rows = np.flatnonzero(is_target)
    tests = [rows[test] for _, test in random_splits(X.iloc[rows])]
    tell(
        f"Testing on a random fifth of each user's target items ({count(len(tests), 'fold')}). "
        "Their other events stay in training, though some may have come later."
    )
    folds = [(np.delete(np.arange(len(X)), test), test) for test in tests]
    return Split(folds, PerUserKFold(5), of_targets=True)
