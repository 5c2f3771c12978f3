"""--item-features."""

import argparse
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._base.table_encoder import Encoding, Kind, TableEncoder, as_numbers, kind_of
from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._data.roles import are_dates
from sklearn_recsys._io import KeyedTable, read_catalogue
from sklearn_recsys._utils.messages import Message

from ._models import MODELS
from ._terminal import count, tell


def add_feature_option(parser: argparse.ArgumentParser, whose: str = "each item") -> None:
    parser.add_argument(
        "--item-features",
        metavar="FILE",
        help=f"a table with a row for {whose}: its id, and numbers, categories or text",
    )


def takes_features(name: str) -> bool:
    return "item_features" in MODELS[name]().get_params()


def check_takes_features(names: list[str]) -> None:
    if not any(map(takes_features, names)):
        able = ", ".join(filter(takes_features, MODELS))
        raise ValueError(f"--item-features needs one of the models {able}; got {', '.join(names)}.")


def read_features(path: str, logged: pd.Series) -> dict[str, Any]:
    """A model's `item_features` and `item_transformer`. Says what each column was taken for."""
    table = read_catalogue(path, encode_argument(logged, "item").distinct)
    item, kinds, used = table.keys["item"], defaultdict(list), []
    for name, column in table.rest.items():
        kinds[kind := kind_of(column)].append(repr(str(name)[:80]))
        used += [name] * (kind != "not used")
        if kind in ("numbers", "dates"):
            # Here an error can name the file's row, and the separator tells how 1.000 may be meant.
            _numbers(path, table, name, Encoding(kind))
    if not used:
        raise ValueError(
            f"{path} has no column of numbers, or of categories or words that items share, beside "
            f"the ids in {item.name!r}. Its other columns are {list(table.rest)[:40]}."
        )
    listed = "; ".join(
        f"{kind}: {', '.join(of[:20])}" + ", ..." * (len(of) > 20) for kind, of in kinds.items()
    )
    tell(f"{path}: {count(len(table.rest), 'item')}, by the column {item.name!r}; {listed}.")
    return {"item_features": _by_id(table, table.rest[used]), "item_transformer": TableEncoder()}


def read_more_features(path: str, model: Any) -> pd.DataFrame | pd.Series:
    """The features of more items, in the form that the model was fitted on."""
    transformer, fitted = (
        getattr(model, "item_transformer_", None),
        getattr(model, "item_features", None),
    )
    if isinstance(transformer, TableEncoder):
        names = list(transformer.encodings_)
    elif isinstance(fitted, pd.DataFrame | pd.Series):
        fitted = pd.DataFrame(fitted)
        ids = model.item_ids if isinstance(model.item_ids, str) else None
        names = [name for name in fitted if name != ids]
    else:
        raise ValueError(
            f"This {type(model).__name__} was not fitted with a table of item features. Leave out "
            "--item-features, or fit again with it."
        )
    table = read_catalogue(path, model.item_ids_, all_new=True)
    if len(names) == len(table.rest.columns) == 1 and names[0] in (0, "x0"):
        table.rest.columns = names
    if lacking := [name for name in names if name not in table.rest]:
        raise ValueError(f"{path} lacks the columns {lacking[:40]}, which the model was fitted on.")
    frame = table.rest[names].copy()
    if isinstance(transformer, TableEncoder):
        return _by_id(table, frame)
    for name in names:
        if pd.DataFrame(fitted)[name].dtype.kind in "iufb":
            kind: Kind = (
                "dates" if are_dates(frame[name].dropna().astype(str).tolist()) else "numbers"
            )
            frame[name] = _numbers(path, table, name, Encoding(kind))
        else:
            frame[name] = frame[name].fillna("")
    frame = _by_id(table, frame)
    return frame[names[0]] if isinstance(model.item_features, pd.Series) else frame


def _numbers(path: str, table: KeyedTable, name: Any, encoding: Encoding) -> np.ndarray:
    try:
        return as_numbers(table.rest[name], encoding, table.sep)
    except ValueError as error:
        raise ValueError(Message(f"{path}: ", error)) from error


def _by_id(table: KeyedTable, frame: pd.DataFrame) -> pd.DataFrame:
    item = table.keys["item"]
    return frame.set_axis(
        pd.Index(encode_argument(item.ids[item.codes], "item").values, name="item")
    )
