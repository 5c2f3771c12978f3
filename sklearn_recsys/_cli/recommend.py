"""The recommend command."""

import argparse
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from sklearn_recsys import load
from sklearn_recsys._base import BaseRecommender
from sklearn_recsys._data.ids import encode_argument, is_text
from sklearn_recsys._utils.messages import warn
from sklearn_recsys._utils.threads import spans

from ._options import add_length_option, add_reading_options, has_reading_options, read_rows
from ._output import Output, add_output_options
from ._terminal import count, progress

SUMMARY = "List a saved model's best items for some users, for all, or for new ones."
_BATCH_ROWS = 50_000

# The number of users, and the lists of a run of them.
_Job = tuple[int, Callable[[slice], pd.DataFrame]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from fit or sklearn_recsys.save")
    who = parser.add_mutually_exclusive_group()
    who.add_argument(
        "--user", action="extend", nargs="+", metavar="ID", help="these users (default: all)"
    )
    who.add_argument("--history", metavar="FILE", help="the users of this file, by its rows alone")
    add_length_option(parser, "the length of each list")
    parser.add_argument(
        "--include-seen", action="store_true", help="also list items that the user already has"
    )
    add_output_options(parser)
    add_reading_options(parser, "the history")


def run(args: argparse.Namespace) -> None:
    output = Output(args, [args.model, args.history])
    if args.history is None and has_reading_options(args):
        raise ValueError("The flags for reading a file describe --history. Add it.")
    model = load(args.model)
    if not isinstance(model, BaseRecommender):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, which is no recommender.")
    options = {"n": args.n, "exclude_seen": not args.include_seen}
    if args.history is not None:
        n_users, lists = _for_history(model, args, options)
    elif args.user:
        n_users, lists = _for_typed(model, list(dict.fromkeys(args.user)), options)
    else:
        ids = model.user_ids_
        n_users, lists = len(ids), lambda part: model.recommend(ids[part], **options)

    def batches() -> Iterator[pd.DataFrame]:
        size = max(_BATCH_ROWS // min(args.n, len(model.item_ids_)), 1)
        # Rows that scroll past are progress enough, and would tear a bar.
        with progress("Recommending", n_users, "user", hidden=output.on_terminal) as bar:
            for part in spans(n_users, size):
                yield lists(part)
                bar.update(part.stop - part.start)

    output.write(batches())


def _cast(texts: list[str], known: np.ndarray) -> np.ndarray:
    """Each text as an id of the type of `known`, or unchanged if it cannot be one."""
    if is_text(known):
        return np.array(texts, object)
    return np.array(list(map(_number, texts)), object)


def _number(text: str) -> int | float | str:
    # Not by way of a float, which would merge long ids.
    if whole := re.fullmatch(r"\s*([-+]?[0-9]{1,100})([.,]0+)?\s*", text):
        return int(whole[1])
    return float(text) if re.fullmatch(r"\s*[-+]?[0-9]{1,15}\.[0-9]+\s*", text) else text


def _positions(ids: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where the result of `_cast` is among the model's ids, or −1."""
    fits = np.array([isinstance(value, str) == is_text(known) for value in ids])
    positions = np.full(len(ids), -1)
    if fits.any():
        positions[fits] = encode_argument(ids[fits], "ids").positions_in(known, "id")
    return positions


def _stranger(known: np.ndarray) -> int | str:
    """An id that the model lacks but that is of its type, as a typed name may not be."""
    return known[-1] + "?" if is_text(known) else int(known[-1]) + 2


def _some(ids: Any) -> str:
    return ", ".join(repr(value)[:80] for value in ids[:3].tolist()) + ", ..." * (len(ids) > 3)


def _for_typed(model: Any, texts: list[str], options: dict[str, Any]) -> _Job:
    known = model.user_ids_
    ids = pd.unique(_cast(texts, known))
    rows = _positions(ids, known)
    if (rows < 0).any():
        warn(
            f"The fallback list goes to {count((rows < 0).sum(), 'unknown user')}: "
            f"{_some(ids[rows < 0])}. The model's users are like {_some(known)}"
        )
    stranger = _stranger(known)

    def lists(part: slice) -> pd.DataFrame:
        frames = [
            model.recommend(known[row] if row >= 0 else stranger, **options).assign(user=user)
            for user, row in zip(ids[part], rows[part], strict=True)
        ]
        return pd.concat([frame.astype({"user": object}) for frame in frames])

    return len(ids), lists


def _for_history(model: Any, args: argparse.Namespace, options: dict[str, Any]) -> _Job:
    name = type(model).__name__
    if not hasattr(model, "recommend_from"):
        raise ValueError(f"{name} cannot learn from --history. Fit another model, such as WALS.")
    fades = getattr(model, "half_life", None) is not None
    X, y, _ = read_rows(args.history, args, fades, str)
    if y is None and is_regressor(model):
        raise ValueError(
            f"{name} needs ratings, and {args.history} has none. Add them, or pass --rating-col."
        )
    if fades:
        model.set_params(time_col="time")
        if "time" not in X:
            warn(f"{args.history} has no times, so each of its rows counts as new.")

    codes, texts = pd.factorize(X["item"])
    items = _cast(texts.tolist(), model.item_ids_)
    places = _positions(items, model.item_ids_)
    kept = places[codes] >= 0
    if not kept.any():
        raise ValueError(
            f"{args.history}: the model knows none of its items ({_some(items)}). "
            f"Its own are like {_some(model.item_ids_)}"
        )
    if not kept.all():
        warn(f"Ignored {count((~kept).sum(), 'row')} of unknown items: {_some(items[places < 0])}")

    users, ids = _history_users(X["user"], model.user_ids_)
    lost = np.bincount(users[kept], minlength=len(ids)) == 0
    if lost.any():
        warn(
            f"The fallback list goes to {count(lost.sum(), 'user')} with no known item: "
            f"{_some(ids[lost])}"
        )
    # The model sees users as their numbers, in runs, and unknown items as one that it lacks.
    known = model.item_ids_.astype(object)
    X["user"], X["item"] = users, np.append(known, _stranger(known))[places][codes]
    order = np.argsort(users, kind="stable")
    starts = np.searchsorted(users[order], np.arange(len(ids) + 1))

    def lists(part: slice) -> pd.DataFrame:
        rows = order[starts[part.start] : starts[part.stop]]
        frame = model.recommend_from(X.iloc[rows], None if y is None else y[rows], **options)
        return frame.assign(user=ids[frame["user"].to_numpy()])

    return len(ids), lists


def _history_users(column: pd.Series, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's user as a number, and the users: of the model's type, unless that merges two."""
    codes, texts = pd.factorize(column)
    ids = _cast(texts.tolist(), known)
    if len(set(ids)) < len(ids) or len({isinstance(value, str) for value in ids}) > 1:
        ids = texts.to_numpy(object)
    users = encode_argument(ids, "users")
    return users.codes[codes], users.distinct
