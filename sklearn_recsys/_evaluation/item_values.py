"""What a hit is worth: each item's price or margin."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.ids import Ids, encode_argument, locate
from .._data.rules import warn_of_row_numbers
from .._utils.messages import warn
from .sources import check_same_type


@dataclass(frozen=True)
class ItemValues:
    # Sorted and distinct.
    item_ids: np.ndarray
    values: np.ndarray

    @classmethod
    def read(cls, given: Any) -> "ItemValues":
        if not isinstance(given, Mapping | pd.Series):
            raise TypeError(
                "item_values must be a pandas Series or a dict from item to number; got "
                f"{type(given).__name__}. From a table, pass frame.set_index('item')['price']."
            )
        is_series = isinstance(given, pd.Series)
        items = encode_argument(given.index if is_series else list(given), "item_values (items)")
        cells = given if is_series else pd.Series(list(given.values()), dtype=object)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if (wrong := ~np.isfinite(numbers)).any():
            raise ValueError(
                f"item_values gives the item {items.values[wrong][:1].tolist()[0]!r} the value "
                f"{cells[wrong].tolist()[0]!r:.80}, which is no finite number. Correct it."
            )
        values = np.empty(len(items.distinct))
        values[items.codes] = numbers
        if (clash := values[items.codes] != numbers).any():
            raise ValueError(
                f"item_values gives the item {items.values[clash][:1].tolist()[0]!r} more than one "
                "value. Keep one row an item."
            )
        warn_of_row_numbers(given, "item_values", "price")
        return cls(items.distinct, values)

    def of(self, relevant: Ids) -> np.ndarray:
        """The value of each relevant test pair's item."""
        check_same_type(self.item_ids, relevant.distinct, "item", "item_values")
        places = locate(relevant.distinct, self.item_ids, "item")
        missing = relevant.distinct[places < 0].tolist()
        if missing and len(missing) == len(places):
            raise ValueError(
                f"item_values has none of the relevant test items, such as {missing[0]!r}. Its "
                "index or keys must be the item ids."
            )
        if missing:
            warn(
                f"{len(missing):,} of the {len(places):,} relevant test items are not in "
                "item_values, so a hit on one is worth 0."
            )
        return np.where(places >= 0, self.values[places], 0.0)[relevant.codes]
