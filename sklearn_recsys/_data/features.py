"""Side features: from a user's table to a matrix with a row for each of the model's ids."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator

from .._utils.messages import warn
from .._utils.state import State
from .._utils.typing import Matrix
from .ids import encode_argument, locate, union
from .table import from_arrow, refuse_lazy


@dataclass(frozen=True)
class SideFeatures:
    """Finite float64 features, dense or CSR, for the sorted `ids`."""

    # "item" or "user".
    kind: str
    ids: np.ndarray
    matrix: Matrix
    names: np.ndarray
    # The column that held the ids in fit, which later tables may have too.
    id_column: str | None = None

    @classmethod
    def fit(
        cls, kind: str, table: Any, ids: Any, transformer: Any, logged: np.ndarray
    ) -> "SideFeatures":
        """The features of the table's ids and of those `logged`. Fits `transformer`, if any."""
        given = _read(kind, table, ids, logged, transformer, "fit_transform")
        if (locate(logged, given.ids, kind) < 0).all():
            raise ValueError(
                f"No {kind} of the log, such as {logged[:1].tolist()[0]!r}, is among the ids of "
                f"{kind}_features, such as {given.ids[:1].tolist()[0]!r}. Check {kind}_ids."
            )
        given = replace(given, id_column=ids if isinstance(ids, str) else None)
        return given.aligned(union(logged, given.ids, kind))

    def read_more(self, table: Any, ids: Any, transformer: Any) -> "SideFeatures | None":
        """Another table, with its columns in the order of these. None if it has no rows."""
        refuse_lazy(f"{self.kind}_features", table)
        table = from_arrow(table)
        if ids is None and self.id_column in list(getattr(table, "columns", ())):
            ids = self.id_column
        if not _n_rows(table) and (ids is None or isinstance(ids, str) or not np.size(ids)):
            return None
        new = _read(self.kind, table, ids, self.ids, transformer, "transform")
        names, given = self.names.tolist(), new.names.tolist()
        if given == names:
            return new
        if sorted(given) != sorted(names) or len(set(names)) < len(names):
            raise ValueError(
                f"{self.kind}_features has {len(given)} columns, {given[:10]}, but the model was "
                f"fitted on {len(names)}, {names[:10]}. Pass the same columns."
            )
        return replace(new, matrix=new.matrix[:, pd.Index(given).get_indexer(names)])

    def aligned(self, ids: np.ndarray, new: "SideFeatures | None" = None) -> "SideFeatures":
        """One row for each of `ids`: from `new`, else from here, else a stand-in."""
        if ids is self.ids and new is None:
            return self
        source, blocks = locate(ids, self.ids, self.kind), [self.matrix]
        if new is not None:
            source[locate(new.ids, ids, self.kind)] = len(self.ids) + np.arange(len(new.ids))
            blocks.append(new.matrix)
        is_sparse = sparse.issparse(self.matrix)
        if (source < 0).any():
            warn(
                f"{(source < 0).sum():,} {self.kind}s in the log have no row in "
                f"{self.kind}_features, such as {ids[source < 0][:1].tolist()[0]!r}. They are "
                f"given {'zero' if is_sparse else 'the mean'} features."
            )
            blocks.append(np.zeros((1, len(self.names))) if is_sparse else blocks[0].mean(0)[None])
        if is_sparse:
            matrix = sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")
        else:
            matrix = np.vstack([dense(block) for block in blocks])
        return replace(self, ids=ids, matrix=matrix[source])

    def state(self) -> dict[str, Any]:
        return {"matrix": self.matrix, "names": self.names, "id_column": self.id_column}

    @classmethod
    def from_state(cls, state: State, kind: str, ids: np.ndarray) -> "SideFeatures":
        names = state.array("names", None, dtypes=[object])
        matrix = state.array("matrix", len(ids), len(names), csr=True)
        return cls(kind, ids, matrix, names, state["id_column"])


def feature_params(kind: str) -> list[str]:
    return [f"{kind}_features", f"{kind}_ids", f"{kind}_transformer"]


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _n_rows(table: Any) -> int:
    return table.shape[0] if hasattr(table, "shape") else len(table)


def _read(
    kind: str, table: Any, ids: Any, known: np.ndarray, transformer: Any, method: str
) -> SideFeatures:
    refuse_lazy(f"{kind}_features", table)
    table, ids = split_ids(kind, from_arrow(table), ids)
    encoded = encode_argument(ids, f"{kind}_ids")
    # Refuses ids of the wrong type before the transformer runs.
    locate(encoded.distinct[:1], known, kind)
    n_rows = _n_rows(table)
    if n_rows != len(encoded.codes) or not n_rows:
        raise ValueError(
            f"{kind}_features has {n_rows} rows and {kind}_ids has {len(encoded.codes)}. "
            "They must match, and not be empty."
        )
    if len(encoded.distinct) < n_rows:
        repeated = encoded.distinct[np.bincount(encoded.codes) > 1][:1].tolist()[0]
        raise ValueError(
            f"{kind}_features has duplicate rows for the {kind} {repeated!r}. Keep one of them."
        )
    if transformer is not None:
        table = _transform(kind, transformer, method, table)
        if np.shape(table)[0] != n_rows:
            raise ValueError(
                f"{kind}_transformer made {np.shape(table)[0]} rows from {n_rows} {kind}s. A text "
                "vectorizer needs a Series or a list of texts, not a frame: pass one column, "
                f"as in frame.set_index('{kind}')['title']."
            )
    matrix, names = _numeric(kind, table, encoded.values)
    if transformer is not None and not hasattr(table, "columns"):
        # A Pipeline has the method even when one of its steps does not.
        with suppress(AttributeError):
            names = np.asarray(transformer.get_feature_names_out(), object)
    return SideFeatures(kind, encoded.distinct, matrix[np.argsort(encoded.codes)], names)


def _transform(kind: str, transformer: Any, method: str, table: Any) -> Any:
    try:
        return getattr(transformer, method)(table)
    except AttributeError as error:
        if method != "transform" or not isinstance(error.obj, BaseEstimator):
            raise
        raise ValueError(
            f"The fitted {kind}_transformer cannot run under scikit-learn {sklearn.__version__}, "
            f"as happens when it was saved under another version ({error}). Call fit with all "
            "the rows and features, or install the version that saved the model. Lists and "
            "predictions are not affected."
        ) from error


def split_ids(kind: str, table: Any, ids: Any) -> tuple[Any, Any]:
    """The features and their ids, apart."""
    if isinstance(ids, str):
        columns = list(getattr(table, "columns", ()))
        if ids in columns:
            return table[[name for name in columns if name != ids]], table[ids]
        if not isinstance(table, pd.DataFrame | pd.Series) or table.index.name != ids:
            raise ValueError(
                f"{kind}_ids={ids!r} is not a column of {kind}_features, which has {columns}."
            )
    elif ids is not None:
        return table, ids
    if not isinstance(table, pd.DataFrame | pd.Series) or (
        table.index.name is None and table.index.dtype.kind in "iu"
    ):
        raise ValueError(
            f"{kind}_features does not say which {kind} each row is, and row positions are not "
            f"taken for ids. Pass {kind}_ids (a column's name, or the ids), or use a named pandas "
            "index."
        )
    return table, table.index


def _numeric(kind: str, table: Any, ids: np.ndarray) -> tuple[Matrix, np.ndarray]:
    labels = list(getattr(table, "columns", ()))
    if sparse.issparse(table):
        matrix = sparse.csr_array(table, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        bad = np.flatnonzero(~np.isfinite(matrix.data))[:1]
        rows, columns = np.searchsorted(matrix.indptr, bad, "right") - 1, matrix.indices[bad]
    else:
        frame = pd.DataFrame(
            table if isinstance(table, pd.DataFrame | pd.Series) else np.asarray(table)
        )
        frame = frame.infer_objects()
        for position, dtype in enumerate(frame.dtypes):
            if dtype.kind not in "biuf":
                raise ValueError(
                    f"{kind}_features column {(labels or frame.columns)[position]!r} is {dtype}, "
                    f"not numbers. Convert it, or fit with a {kind}_transformer that does."
                )
        matrix = np.ascontiguousarray(frame.to_numpy(np.float64, na_value=np.nan))
        rows, columns = np.nonzero(~np.isfinite(matrix))
    names = np.array([str(n) for n in labels] or [f"x{n}" for n in range(matrix.shape[1])], object)
    if not len(names):
        raise ValueError(f"{kind}_features has no columns besides the ids. Add some or pass None.")
    if len(rows):
        raise ValueError(
            f"{kind}_features has NaN or infinity in the column {names[columns[0]]!r} for the "
            f"{kind} {ids[rows[:1]].tolist()[0]!r}. Fill it, for example with "
            f"{kind}_transformer=SimpleImputer()."
        )
    return matrix, names
