"""A file's table, whatever its format: names and first rows at once, and all its rows on demand."""

from abc import abstractmethod
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from sklearn_recsys._data.roles import SAMPLE_ROWS, Sample
from sklearn_recsys._utils.messages import Argument, Message

_FLATTEN = "Flatten the file first, with pandas.json_normalize or DataFrame.explode."


class FileTable(Sample):
    """The columns of `sample` and of loaded frames are labelled by position."""

    sample: pd.DataFrame  # the first rows, as text
    headed: bool | None = True  # None if nothing shows whether the first row is a header
    ragged = False  # whether it has no header, and lines of many lengths
    sep: str | None = None  # empty for a sheet, and None for formats that name their columns
    skipped = 0  # the rows above the data, with the header
    nesting = ""  # if cells hold objects or lists, a sentence that says so

    @abstractmethod
    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        """Read `text` columns as text, and `ids` as integers where that loses nothing, or as text.

        The index counts the file's rows from 1.
        """

    def head(self, at: int) -> list[str]:
        return self.sample[at].tolist()

    def advice(self, role: str) -> str:
        advice = Message("Pass the column's name or position as ", Argument(f"{role}="))
        if role not in ("user", "item"):
            advice = Message(advice, ", or ", Argument(f"{role}=False"), " to go without")
        return Message(advice, ". ", self.listing())

    def listing(self) -> str:
        if self.headed:
            return f"The columns are {self.names[:40]}.{self.nesting}"
        return f"The first row, {self.sample.iloc[0].tolist()[:40]}, was taken for no header."


class Typed(FileTable):
    """A table that is a frame already, and keeps its types.

    `exact_below` gives, for columns that were stored as floats, where those start to skip integers.
    """

    def __init__(self, frame: pd.DataFrame, exact_below: Mapping[int, float] | None = None) -> None:
        self.names = [str(name).strip() for name in frame.columns]
        self._frame = frame.set_axis(range(frame.shape[1]), axis=1)
        self._exact_below = exact_below or {}
        head = self._frame.head(SAMPLE_ROWS).astype(object)
        self.sample = head.where(head.notna(), "").map(str)
        if nested := [self.names[at] for at in head if any(map(is_list_like, head[at]))]:
            self.nesting = f" The file is nested, in {nested[0]!r}. {_FLATTEN}"

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        for at in ids:
            _check_flat(self._frame[at], self.names[at])
            if at in self._exact_below:
                check_exact(self._frame[at], self.names[at], self._exact_below[at])
        return self._frame


def check_exact(ids: pd.Series, label: str | int, exact_below: float) -> None:
    if (too_long := np.abs(ids) >= exact_below).any():
        raise ValueError(
            f"Column {label!r}, row {too_long.idxmax()}: the id {ids[too_long].iloc[0]:.0f} is "
            "stored as a kind of number that cannot hold all its digits, so different ids may have "
            "merged. Export the column again, as text."
        )


def _check_flat(ids: pd.Series, name: str) -> None:
    """A list would otherwise be taken for one id, as text."""
    may_nest = ids.dtype == object and infer_dtype(ids) not in ("string", "integer")
    if may_nest and (nested := ids.map(is_list_like)).any():
        raise ValueError(
            f"Column {name!r}, row {nested.idxmax()}: the cell holds several values. {_FLATTEN}"
        )
