"""The recommend command."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys import HybridRecommender
from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._io import cast, positions, some, stranger
from sklearn_recsys._lists.placing import UNMET, warn_of_unmet
from sklearn_recsys._utils.messages import warn
from sklearn_recsys._utils.threads import spans

from ._options import READING, add_length_option, add_reading_options
from ._output import Output, add_output_options
from ._rules import FileRules, add_rule_options, rule_files
from ._saved import ModelFile
from ._terminal import count, progress, tell

SUMMARY = "List a saved model's best items for some users, for all, or for new ones."
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class _Job:
    users: np.ndarray
    # The same, but for a typed id that is not of the model's type, which needs a stand-in.
    aliases: np.ndarray
    # The lists of a run of them, under their aliases, given the arguments of `recommend`.
    lists: Callable[..., pd.DataFrame]
    # The rows and the y that describe a run of them, or nothing if the model holds those.
    history: Callable[[slice], tuple] = lambda part: ()

    @classmethod
    def by_id(cls, model: Any, users: np.ndarray, aliases: np.ndarray) -> "_Job":
        return cls(users, aliases, lambda part, **given: model.recommend(aliases[part], **given))

    def named(self, frame: pd.DataFrame, part: slice) -> pd.DataFrame:
        """A run's lists under the users' own ids."""
        if self.aliases is self.users:
            return frame
        aliases = pd.Index(self.aliases[part], object)
        return frame.assign(user=self.users[part][aliases.get_indexer(frame["user"])])


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from fit or sklearn_recsys.save")
    who = parser.add_mutually_exclusive_group()
    who.add_argument(
        "--user", action="extend", nargs="+", metavar="ID", help="these users (default: all)"
    )
    who.add_argument(
        "--history", metavar="FILE", help="list for the users in this file, from its rows alone"
    )
    add_length_option(parser, "the length of each list")
    parser.add_argument(
        "--include-seen", action="store_true", help="also list items that the user already has"
    )
    parser.add_argument(
        "--reasons", action="store_true", help="add the user's own item that most explains each row"
    )
    add_output_options(parser)
    add_rule_options(parser)
    add_reading_options(parser, "the history", "as in fit")


def run(args: argparse.Namespace) -> None:
    output = Output(args, [args.model, args.history, *rule_files(args)])
    if args.history is None and any(getattr(args, name) is not None for name in READING):
        raise ValueError(
            "The flags for reading a file describe --history. Add --history, or leave them out."
        )
    saved = ModelFile.load(args.model, with_rows=args.history is not None)
    model = saved.model
    if args.reasons and not hasattr(model, "explain_lists"):
        raise ValueError(
            f"{type(model).__name__} has no reasons. Leave out --reasons, or fit another model."
        )
    if args.history is not None:
        job = _for_history(saved, args)
    elif args.user:
        job = _for_typed(model, args.user)
    else:
        job = _Job.by_id(model, model.user_ids_, model.user_ids_)
    rules = FileRules(args, model, job.users)
    lists_seen = args.include_seen or args.max_seen is not None
    options = {"n": args.n, "exclude_seen": False if lists_seen else None}

    def batches() -> Iterator[pd.DataFrame]:
        size, n_unmet = max(_BATCH_ROWS // min(args.n, len(model.item_ids_)), 1), 0
        # Rows that scroll past are progress enough, and would tear a bar.
        with progress("Recommending", len(job.users), "user", hidden=output.on_terminal) as bar:
            for part in spans(len(job.users), size):
                with warnings.catch_warnings():
                    # It would count one batch only.
                    warnings.filterwarnings("ignore", UNMET)
                    frame = job.lists(part, **options, **rules.of(part, job.aliases[part]))
                n_unmet += rules.count_unmet(frame, part.stop - part.start)
                if args.reasons:
                    frame = model.explain_lists(frame, *job.history(part))
                yield job.named(frame, part)
                bar.update(part.stop - part.start)
        warn_of_unmet(n_unmet, len(job.users))

    output.write(batches())


def _for_typed(model: Any, texts: list[str]) -> _Job:
    known = model.user_ids_
    ids = pd.unique(cast(texts, known))
    rows = positions(ids, known)
    if (rows < 0).any():
        warn(
            f"The fallback list goes to {count((rows < 0).sum(), 'unknown user')}: "
            f"{some(ids[rows < 0])}"
        )
    aliases = known[rows].astype(object)
    aliases[rows < 0] = [stranger(known, number) for number in range((rows < 0).sum())]
    if set(map(type, ids)) in ({int}, {float}):
        ids = encode_argument(ids, "users").values
    return _Job.by_id(model, ids, aliases)


def _for_history(saved: ModelFile, args: argparse.Namespace) -> _Job:
    model = saved.model
    if not hasattr(model, "recommend_from"):
        raise ValueError(
            f"{type(model).__name__} cannot learn from --history. Fit another model, such as WALS."
        )
    rows = saved.read(args.history, args, needs_types=False)
    X, y, usable = rows.X, rows.y, rows.usable
    if saved.reads_times and "time" not in X:
        tell(f"{args.history} has no times, so each user's rows count as one basket, made now.")

    codes, texts = pd.factorize(X["item"])
    items = cast(texts.tolist(), model.item_ids_)
    places = positions(items, model.item_ids_)
    kept = places[codes] >= 0
    if not kept.any():
        raise ValueError(
            f"{args.history}: the model knows none of its items ({some(items)}). "
            f"Its own are like {some(model.item_ids_)}"
        )
    if not kept.all():
        warn(f"Ignored {count((~kept).sum(), 'row')} of unknown items: {some(items[places < 0])}")

    users, ids = _history_users(X["user"], model.user_ids_)
    lost = np.bincount(users[kept & usable], minlength=len(ids)) == 0
    if lost.any():
        warn(
            f"The fallback list goes to {count(lost.sum(), 'user')} with no known item: "
            f"{some(ids[lost])}"
        )
    # The model ignores an item that it lacks, and still lists for its user.
    items = np.where(places >= 0, items, lacking := stranger(model.item_ids_))
    X["user"], X["item"] = ids[users], np.where(usable, items[codes], lacking)
    if isinstance(model, HybridRecommender) and not (kept & usable).all():
        # It would list the made-up id as one of the visitor's own items, unless its y is 0.
        y = np.where(kept & usable, 1.0 if y is None else y, 0.0)
    order = np.argsort(users, kind="stable")
    starts = np.searchsorted(users[order], np.arange(len(ids) + 1))

    def history(part: slice) -> tuple:
        rows = order[starts[part.start] : starts[part.stop]]
        return X.iloc[rows], None if y is None else y[rows]

    def lists(part: slice, **given: Any) -> pd.DataFrame:
        return model.recommend_from(*history(part), **given)

    return _Job(ids, ids, lists, history)


def _history_users(column: pd.Series, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's user as a number, and the users: of the model's type, unless that merges two."""
    codes, texts = pd.factorize(column)
    ids = cast(texts.tolist(), known)
    if len(set(ids)) < len(ids) or len({isinstance(value, str) for value in ids}) > 1:
        ids = texts.to_numpy(object)
    users = encode_argument(ids, "users")
    return users.codes[codes], users.distinct
