"""The types of public arguments and results."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, Union

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit

if TYPE_CHECKING:
    import polars as pl

Id: TypeAlias = str | int | float | np.number
IdsLike: TypeAlias = Id | Iterable[Id]
Column: TypeAlias = str | int | None
Duration: TypeAlias = float | str | timedelta | np.timedelta64
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Similarity: TypeAlias = Literal["dot", "cosine", "euclidean"]
Splitter: TypeAlias = BaseCrossValidator | BaseShuffleSplit
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
# One vector a row.
Matrix: TypeAlias = np.ndarray | sparse.csr_array
TableLike: TypeAlias = Union[pd.DataFrame, "pl.DataFrame", np.ndarray, Sequence[Sequence[object]]]
FeaturesLike: TypeAlias = Union[TableLike, ArrayLike, sparse.sparray, sparse.spmatrix]  # noqa: UP007
Transformer: TypeAlias = BaseEstimator | Literal["passthrough"] | None
# A table of (user, item), or the items of each user.
PairsLike: TypeAlias = TableLike | Mapping[Any, IdsLike] | pd.Series
# The group of each item.
GroupsLike: TypeAlias = Mapping[Any, Hashable] | pd.Series
# A number for each item.
NumbersLike: TypeAlias = Mapping[Any, float] | pd.Series


class Recommends(Protocol):
    def recommend(
        self, users: np.ndarray, n: int, /, *, exclude_seen: bool
    ) -> Union[pd.DataFrame, "pl.DataFrame"]: ...


SourceLike: TypeAlias = Union[BaseEstimator, Recommends, pd.DataFrame, "pl.DataFrame"]
