"""The rules of `recommend`, read from their files once and handed out a batch at a time."""

import argparse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sklearn_recsys import Rules
from sklearn_recsys._io import Bans, read_boost, read_groups, read_items, read_quota

from ._options import positive
from ._terminal import tell


class _Counted(NamedTuple):
    path: str
    number: int


def _counted(text: str) -> _Counted:
    # The last colon, since a path may have one too.
    path, _, number = text.rpartition(":")
    if not (path and number.isdecimal() and int(number)):
        raise argparse.ArgumentTypeError(
            f"must be a file, a colon and a whole number of 1 or more, as in rule.csv:2; "
            f"got {text!r}"
        )
    return _Counted(path, int(number))


def add_rule_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "rules", "Each FILE is a table, in any format that fit reads."
    )
    for flag, meaning in [
        ("--items", "list only these items, but none that a stock column shows as sold out"),
        ("--exclude-pairs", "rows of a user, and an item never to offer them; may be repeated"),
        ("--boost", "rows of an item and a factor; 2 moves the tenth item to about fifth"),
        ("--groups", "with --max-per-group N, the same as --cap FILE:N"),
    ]:
        # Were only the last of a repeated flag kept, a rule would be lost.
        group.add_argument(flag, metavar="FILE", action="append", default=[], help=meaning)
    group.add_argument("--max-per-group", type=positive, metavar="N", help="see --groups")
    group.add_argument(
        "--max-seen",
        type=int,
        metavar="N",
        help="list items that the user already has, but in at most N places",
    )
    for flag, meaning in [
        ("--cap", "rows of an item and its group; a list has at most N of a group"),
        ("--quota", "items of which a list has at least N"),
    ]:
        options: dict[str, Any] = {"metavar": "FILE:N", "action": "append", "default": []}
        group.add_argument(flag, type=_counted, help=f"{meaning}; may be repeated", **options)


def rule_files(args: argparse.Namespace) -> list[str]:
    """The paths of all the rules. Refuses flags that do not go together."""
    once = {"--items": args.items, "--boost": args.boost, "--groups": args.groups}
    for flag, paths in once.items():
        if len(paths) > 1:
            raise ValueError(f"{flag} takes one file, and got {len(paths)}. Join them.")
    if bool(args.groups) != (args.max_per_group is not None):
        raise ValueError("--groups and --max-per-group work together. Pass both, or neither.")
    if (args.max_seen or 0) < 0:
        raise ValueError(f"--max-seen must be 0 or more; got {args.max_seen}.")
    for path, fewest in args.quota:
        if fewest > args.n:
            raise ValueError(
                f"--quota {path}:{fewest} cannot be met in lists of {args.n}. Raise -n."
            )
    counted = [path for path, _ in args.cap + args.quota]
    return [*args.items, *args.exclude_pairs, *args.boost, *args.groups, *counted]


class FileRules:
    """The rules for the lists of `users`, whom the model need not know."""

    def __init__(self, args: argparse.Namespace, model: Any, users: np.ndarray) -> None:
        known = model.item_ids_
        items = read_items(args.items[0], known, tell) if args.items else None
        capped = [*((path, args.max_per_group) for path in args.groups), *args.cap]
        caps = [(read_groups(path, known, tell), limit) for path, limit in capped]
        quotas = [(read_quota(path, known, tell), fewest) for path, fewest in args.quota]
        self._quotas = [(members, fewest) for members, fewest in quotas if len(members)]
        boost = read_boost(args.boost[0], known, tell) if args.boost else None
        self._shared = Rules(
            items=items, caps=caps, quotas=self._quotas, boost=boost, max_seen=args.max_seen
        )
        ids = {"user": model.user_ids_, "item": known}
        self._bans = [Bans(path, ids, users, tell) for path in args.exclude_pairs]

    def of(self, part: slice, aliases: np.ndarray) -> dict[str, Any]:
        """The arguments for users[part], whom the model is to know as `aliases`."""
        banned: dict[Any, np.ndarray] = {}
        for bans in self._bans:
            for user, items in bans.of(part, aliases).items():
                banned[user] = np.concatenate([banned[user], items]) if user in banned else items
        return {"rules": self._shared, "exclude_pairs": banned or None}

    def count_unmet(self, lists: pd.DataFrame, n_users: int) -> int:
        """How many of these users' lists miss a quota. A user may have no rows."""
        users, is_met = pd.factorize(lists["user"])[0], np.ones(n_users, bool)
        for members, fewest in self._quotas:
            is_met &= np.bincount(users, lists["item"].isin(members), n_users) >= fewest
        return int(np.count_nonzero(~is_met))
