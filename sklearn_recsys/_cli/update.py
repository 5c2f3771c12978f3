"""The update command."""

import argparse

import numpy as np
import pandas as pd

from sklearn_recsys import MostPopular, save
from sklearn_recsys._base.access import note_reading
from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._io import are_like, cast, positions, some
from sklearn_recsys._utils.atomic import as_private_as, taking_turns

from ._features import add_feature_option, read_more_features
from ._options import add_reading_options
from ._output import check_target
from ._repeats import check_is_new
from ._saved import ModelFile, NewRows
from ._terminal import count, tell

SUMMARY = "Add a file's rows to a saved model, without fitting it again."
# Whether a model was fitted with values is judged from about so many of its users.
_SAMPLE = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from fit or sklearn_recsys.save")
    parser.add_argument("file", metavar="FILE", help="the new rows only")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the file to save, which may be MODEL"
    )
    add_feature_option(parser, "each new or changed item")
    add_reading_options(parser, "FILE", "as in fit")


def run(args: argparse.Namespace) -> None:
    check_target(args.output, [args.file, args.item_features])
    if args.user_col is False:
        raise ValueError("An update must know whose rows these are. Leave out --user-col none.")
    with taking_turns(args.output), as_private_as([args.model, args.file, args.item_features]):
        saved = ModelFile.load(args.model, with_rows=True)
        model = saved.model
        n_users, n_items = len(model.user_ids_), len(model.item_ids_)
        X, y = _read(saved, args)
        features = args.item_features and read_more_features(args.item_features, model)
        model.partial_fit(X, y, item_features=features)
        save(saved.whole, args.output)
    tell(
        f"Added {count(len(X), 'row')}, with {count(len(model.user_ids_) - n_users, 'new user')} "
        f"and {count(len(model.item_ids_) - n_items, 'new item')}. "
        f"Saved {type(model).__name__} to {args.output}."
    )


def _read(saved: ModelFile, args: argparse.Namespace) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The file's rows, with ids of the model's types."""
    if saved.training.history is None:
        raise ValueError(
            f"{args.model} was fitted on a cluster, and holds no histories to add rows to. "
            "Fit it again."
        )
    rows = saved.read(args.file, args, needs_types=True)
    if saved.reads_times and "time" not in rows.X:
        raise ValueError("The model was fitted with times. Name their column with --time-col.")
    if args.rating_col is None and args.event_values is None:
        _check_values(saved, rows, args.file)
    X = rows.X[rows.usable].copy()
    X["user"] = _as_ids(X["user"], saved.model.user_ids_, "user", args.file)
    X["item"] = _as_ids(X["item"], saved.model.item_ids_, "item", args.file)
    has_clock = "time" in X and not rows.has_positions
    note_reading(saved.model, batches=check_is_new(saved, X, has_clock, args.file))
    return X, None if rows.y is None else rows.y[rows.usable]


def _as_ids(column: pd.Series, known: np.ndarray, kind: str, path: str) -> np.ndarray:
    codes, texts = pd.factorize(column)
    ids = cast(texts.tolist(), known)
    fits = are_like(ids, known)
    if known.dtype.kind in "iu":
        # One fraction would turn all of the model's ids into floats.
        fits &= np.array([not isinstance(value, float) for value in ids], bool)
    if not fits.all():
        raise ValueError(
            f"{path} has the {kind} {some(ids[~fits][:1])}, but the model's {kind}s are whole "
            f"numbers. Check --{kind}-col, or fit again on all the rows."
        )
    if known.dtype == object and len(ids) > 1 and (positions(ids, known) < 0).all():
        new, old = (
            pd.Index(side).astype(str).str.casefold().str.lstrip("0") for side in (ids, known)
        )
        if (respelt := new.isin(old)).mean() > 0.5:
            raise ValueError(
                f"{path}: its {kind}s, such as {some(ids[respelt][:1])}, are the model's own but "
                "for letter case or leading zeros. Spell them as in the log."
            )
    return encode_argument(ids, kind).values[codes] if len(ids) else known[:0]


def _check_values(saved: ModelFile, rows: NewRows, path: str) -> None:
    """Values on only one side would put the new rows on another scale than the old."""
    if isinstance(saved.model, MostPopular):
        return
    n_users = len(saved.model.user_ids_)
    held = saved.training.store.take(np.arange(0, n_users, n_users // _SAMPLE + 1))
    had_values = not np.allclose(held.totals, held.weights, atol=0)
    if had_values and rows.y is None:
        raise ValueError(
            f"The model was fitted with values, and {path} has none. Name their column with "
            "--rating-col, or pass --rating-col none to count each row as 1."
        )
    is_known = "options" in saved.notes
    if not (is_known or had_values) and rows.y is not None and (rows.y != 1).any():
        raise ValueError(
            f"The model was fitted without values, or with all at 1, and {path} has others. To "
            "ignore them, pass --rating-col none. To use them, name their column with --rating-col."
        )
