"""What a hit is worth: each item's price or margin."""

from dataclasses import dataclass

import numpy as np

from .._data.ids import Ids, locate
from .._data.rules import ByItem, read_numbers
from .._utils.messages import warn
from .._utils.typing import NumbersLike
from .sources import check_same_type


@dataclass(frozen=True)
class ItemValues:
    by_item: ByItem

    @classmethod
    def read(cls, given: NumbersLike) -> "ItemValues":
        return cls(read_numbers(given, "item_values", "value", "price"))

    @property
    def item_ids(self) -> np.ndarray:
        return self.by_item.ids

    @property
    def values(self) -> np.ndarray:
        return self.by_item.values

    def of(self, relevant: Ids) -> np.ndarray:
        """The value of each relevant test pair's item."""
        self.by_item.check_ids(relevant.distinct, "item_values", is_whole=False)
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
