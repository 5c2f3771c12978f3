"""The items of one call: the model's own, and then those of a visitor that it has never met."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .ids import locate, union


@dataclass(frozen=True)
class Catalogue:
    """Both arrays are sorted. They stay apart, since joining them would copy every id."""

    known: np.ndarray
    unmet: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, known: np.ndarray, ids: np.ndarray) -> Self:
        """With those of the sorted `ids` that are not among the known."""
        unmet = ids[locate(ids, known, "item") < 0]
        if len(unmet) and unmet.dtype != known.dtype:
            # The dtype that holds the lowest and the highest known id holds them all.
            unmet = unmet.astype(union(np.unique(known[[0, -1]]), unmet, "item").dtype)
        return cls(known, unmet)

    def __len__(self) -> int:
        return len(self.known) + len(self.unmet)

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        ids, is_unmet = self.known.take(positions, mode="clip"), positions >= len(self.known)
        if is_unmet.any():
            ids = ids.astype(self.unmet.dtype, copy=False)
            ids[is_unmet] = self.unmet[positions[is_unmet] - len(self.known)]
        return ids

    def locate(self, ids: np.ndarray, source: str = "") -> np.ndarray:
        """The position of each, or −1."""
        positions = locate(ids, self.known, "item", source)
        if len(self.unmet):
            later = locate(ids, self.unmet, "item", source)
            positions[later >= 0] = len(self.known) + later[later >= 0]
        return positions
