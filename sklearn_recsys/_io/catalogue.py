"""A table of features with a row for each item."""

import numpy as np
import pandas as pd

from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._utils.messages import count, warn

from .keyed import KeyedTable, as_words, read_keyed
from .known_ids import are_like, some


def read_catalogue(path: str, known: np.ndarray, all_new: bool = False) -> KeyedTable:
    """One row for each item, whose id is of the type of `known`. Some are known, or `all_new`."""
    table = read_keyed(path, {"item": known}, None, all_new=all_new)
    item = table.keys["item"]
    fits = are_like(item.ids, known)
    if not fits.all():
        warn(
            f"{path}: left out {count((~fits).sum(), 'item')} whose ids are not numbers, as the "
            f"log's are: {some(item.ids[~fits])}"
        )
    # A column without a name is the row number that pandas saves.
    names = [name for name in table.rest.columns if name]
    if len(set(names)) < len(names):
        raise ValueError(f"{path} has two columns of one name, among {names[:40]}. Rename one.")
    rest, ids = table.rest[names], item.ids[item.codes]
    # A line of notes below the table is no new item.
    kept = fits[item.codes] & (rest.notna().any(axis=1).to_numpy() | (item.rows >= 0))
    if not kept.any():
        raise ValueError(f"{path} has no items. Give each a row, with its id and its features.")
    if len(rows := np.flatnonzero(kept & pd.Index(ids).duplicated(keep=False))):
        words = {at: as_words(rest[name].iloc[rows]) for at, name in enumerate(names)}
        kept[rows] = ~pd.DataFrame(words, rest.index[rows]).assign(id=ids[rows]).duplicated()
    if (again := pd.Index(encode_argument(ids[kept], "item").values).duplicated()).any():
        raise ValueError(
            f"{path}, row {rest.index[kept][again][0]}: the item {some(ids[kept][again][:1])} has "
            "a second, different row. Keep one row an item."
        )
    return KeyedTable({"item": item[kept]}, rest[kept], table.sep)
