"""The update command."""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from sklearn_recsys import HybridRecommender, MostPopular, save
from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._utils.atomic import as_private_as, taking_turns
from sklearn_recsys._utils.messages import warn

from ._events import rows_for_saved
from ._ids import are_like, cast, positions, some
from ._options import add_reading_options, read_rows
from ._output import check_target
from ._saved import load_recommender
from ._terminal import count, tell

SUMMARY = "Add a file's rows to a saved model, without fitting it again."
# Whether a model was fitted with values is judged from about so many of its users.
_SAMPLE = 1000
# Fewer pairs could all be repeats by chance.
_MIN_PAIRS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from fit or sklearn_recsys.save")
    parser.add_argument(
        "file", metavar="FILE", help="the new rows only; a row given twice counts twice"
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the file to save, which may be MODEL"
    )
    add_reading_options(parser, "FILE")


def run(args: argparse.Namespace) -> None:
    check_target(args.output, [args.file])
    with taking_turns(args.output), as_private_as([args.model, args.file]):
        _update(args)


def _update(args: argparse.Namespace) -> None:
    saved, model = load_recommender(args.model, with_rows=True)
    if model._training_log().history is None:
        raise ValueError(
            f"{args.model} was fitted on a cluster, and holds no histories to add rows to. "
            "Fit it again."
        )
    X, y = _read(model, args)
    n_users, n_items = len(model.user_ids_), len(model.item_ids_)
    # The reader calls the times "time", whatever their name was in fit.
    own = {"time_col": model.time_col} if getattr(model, "time_col", None) is not None else {}
    model.set_params(**dict.fromkeys(own, "time")).partial_fit(X, y).set_params(**own)
    save(saved, args.output)
    tell(
        f"Added {count(len(X), 'row')}, with {count(len(model.user_ids_) - n_users, 'new user')} "
        f"and {count(len(model.item_ids_) - n_items, 'new item')}. "
        f"Saved {type(model).__name__} to {args.output}."
    )


def _read(model: Any, args: argparse.Namespace) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The file's rows, with ids of the model's types."""
    if args.user_col is False:
        raise ValueError("An update must know whose rows these are. Leave out --user-col none.")
    fades = getattr(model, "half_life", None) is not None
    is_hybrid = isinstance(model, HybridRecommender)
    X, y, _ = read_rows(args.file, args, fades or is_hybrid, str)
    if fades and "time" not in X:
        raise ValueError("The model's half_life needs times. Name their column with --time-col.")
    if is_hybrid and model._fitted_timeline() and "time" not in X:
        raise ValueError("The model was fitted with times. Name their column with --time-col.")
    X, kept = rows_for_saved(model, X, args)
    X, y = X[kept].copy(), None if y is None else y[kept]
    X["user"] = _as_ids(X["user"], model.user_ids_, "user", args.file)
    X["item"] = _as_ids(X["item"], model.item_ids_, "item", args.file)
    if not isinstance(model, MostPopular):
        _compare_values(model, y, args.file)
    _mention_old_rows(model, X, args.file)
    return X, y


def _as_ids(column: pd.Series, known: np.ndarray, kind: str, path: str) -> np.ndarray:
    codes, texts = pd.factorize(column)
    ids = cast(texts.tolist(), known)
    fits = are_like(ids, known)
    if known.dtype.kind in "iu":
        # One fraction would turn all of the model's ids into floats.
        fits &= np.array([not isinstance(value, float) for value in ids])
    if not fits.all():
        raise ValueError(
            f"{path} has the {kind} {some(ids[~fits][:1])}, but the model's {kind}s are whole "
            f"numbers. Check --{kind}-col, or fit again on all the rows."
        )
    if kind == "item" and (positions(ids, known) < 0).all():
        warn(
            f"{path}: the model knew none of its items ({some(ids)}). If they are not all new, "
            f"check --item-col: the model's own are like {some(known)}"
        )
    return encode_argument(ids, kind).values[codes]


def _compare_values(model: Any, y: np.ndarray | None, path: str) -> None:
    """Values on only one side would put the new rows on another scale than the old."""
    if y is None and is_regressor(model):
        raise ValueError(
            f"{type(model).__name__} needs ratings, and {path} has none. Add them, or pass "
            "--rating-col."
        )
    n_users = len(model.user_ids_)
    held = model._training_log().store.take(np.arange(0, n_users, n_users // _SAMPLE + 1))
    had_values = not np.allclose(held.totals, held.weights, atol=0)
    if had_values and y is None:
        warn(
            f"The model was fitted with values, and {path} has none, so each row counts as 1. "
            "To read them, pass --rating-col or --event-values as in fit."
        )
    if not had_values and y is not None and (y != 1).any():
        warn(
            f"The model seems to have been fitted without values, and {path} has some. "
            "To ignore them, pass --rating-col none."
        )


def _mention_old_rows(model: Any, X: pd.DataFrame, path: str) -> None:
    """The usual slips are to pass the whole log, or one day's file twice."""
    training, pairs = model._training_log(), X[["user", "item"]].drop_duplicates()
    users, rows = np.unique(
        positions(pairs["user"].to_numpy(object), model.user_ids_), return_inverse=True
    )
    items = positions(pairs["item"].to_numpy(object), model.item_ids_)
    held = training.store.take(users).distinct()
    n_held = np.count_nonzero(held.find(rows[items >= 0], items[items >= 0]) >= 0)
    if n_held >= _MIN_PAIRS and n_held in (len(pairs), training.popularity.sum()):
        warn(
            f"The model already had {n_held:,} of the {len(pairs):,} pairs of user and item in "
            f"{path}. Unless those are repeats, their rows now count twice: pass only new rows."
        )
