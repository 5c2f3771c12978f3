"""Item features: from a user's side table to a matrix with a row for each of the model's items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from .._ranking.top_n import Matrix
from .._utils.messages import warn
from .ids import encode_argument, locate, union


@dataclass(frozen=True)
class Features:
    """Finite float64 features, dense or CSR, for the sorted `ids`."""

    ids: np.ndarray
    matrix: Matrix
    names: np.ndarray

    def for_items(self, catalogue: np.ndarray, old: Matrix = None, old_rows: Any = None) -> Matrix:
        """One row for each id of the catalogue: from here, else from `old`, else a stand-in."""
        source = locate(catalogue, self.ids, "item")
        blocks = [self.matrix]
        if old is not None:
            source[old_rows] = np.where(
                source[old_rows] < 0, len(self.ids) + np.arange(len(old_rows)), source[old_rows]
            )
            blocks.append(old)
        is_sparse = sparse.issparse(blocks[-1])
        if (source < 0).any():
            warn(
                f"{(source < 0).sum():,} items in the log have no row in item_features, such as "
                f"{catalogue[source < 0][:1].tolist()[0]!r}. They are given "
                f"{'zero' if is_sparse else 'the mean'} features."
            )
            blocks.append(np.zeros((1, len(self.names))) if is_sparse else blocks[-1].mean(0)[None])
        if is_sparse:
            return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")[source]
        return np.vstack([b.toarray() if sparse.issparse(b) else b for b in blocks])[source]


class FeaturesMixin:
    """For recommenders that take `item_features`, `item_ids` and `item_transformer`."""

    item_features: Any
    item_ids: Any
    item_transformer: Any

    # One row for each of item_ids_, or None without features.
    _features: Matrix
    _feature_names: np.ndarray

    def _catalogue(self, logged: np.ndarray) -> np.ndarray:
        self._features, self._feature_names = None, np.empty(0, object)
        if self.item_features is None:
            for name in ("item_ids", "item_transformer"):
                if getattr(self, name) is not None:
                    raise ValueError(
                        f"{name} is set, but item_features is None. Pass the features."
                    )
            return logged
        transform = None
        if self.item_transformer not in (None, "passthrough"):
            self.item_transformer_ = clone(self.item_transformer)
            transform = self.item_transformer_.fit_transform
        features = self._read_features(self.item_features, self.item_ids, transform, logged)
        if (locate(logged, features.ids, "item") < 0).all():
            raise ValueError(
                f"No item of the log, such as {logged[:1].tolist()[0]!r}, is among the ids of "
                f"item_features, such as {features.ids[:1].tolist()[0]!r}. Check item_ids."
            )
        catalogue = union(logged, features.ids, "item")
        self._features, self._feature_names = features.for_items(catalogue), features.names
        return catalogue

    def _add_features(self, known: np.ndarray, logged: np.ndarray, table: Any, ids: Any) -> Any:
        if self._features is None:
            return logged
        features = Features(known[:0], self._features[:0], self._feature_names)
        if table is not None:
            if ids is None and isinstance(self.item_ids, str):
                ids = self.item_ids if self.item_ids in getattr(table, "columns", ()) else None
            transformer = getattr(self, "item_transformer_", None)
            transform = None if transformer is None else transformer.transform
            features = self._conform(self._read_features(table, ids, transform, known))
        changed = union(logged, features.ids, "item")
        catalogue = union(known, changed, "item")
        old_rows = locate(known, catalogue, "item")
        self._features = features.for_items(catalogue, self._features, old_rows)
        return changed

    def _conform(self, features: Features) -> Features:
        """Put new features' columns in the fitted order."""
        names, given = self._feature_names.tolist(), features.names.tolist()
        if given == names:
            return features
        if sorted(given) != sorted(names) or len(set(names)) < len(names):
            raise ValueError(
                f"item_features has {len(given)} columns, {given[:10]}, but the model was fitted "
                f"on {len(names)}, {names[:10]}. Pass the same columns."
            )
        order = pd.Index(given).get_indexer(names)
        return Features(features.ids, features.matrix[:, order], self._feature_names)

    def _read_features(self, table: Any, ids: Any, transform: Any, logged: np.ndarray) -> Features:
        table, ids = _split(table, ids)
        encoded = encode_argument(ids, "item_ids")
        locate(encoded.distinct[:1], logged, "item")
        n_rows = table.shape[0] if hasattr(table, "shape") else len(table)
        if n_rows != len(encoded.codes) or not n_rows:
            raise ValueError(
                f"item_features has {n_rows} rows and item_ids has {len(encoded.codes)}. "
                "They must match, and not be empty."
            )
        if len(encoded.distinct) < n_rows:
            repeated = encoded.distinct[np.bincount(encoded.codes) > 1][:1].tolist()[0]
            raise ValueError(
                f"item_features has duplicate rows for the item {repeated!r}. Keep one row an item."
            )
        if transform is not None:
            table = transform(table)
            if np.shape(table)[0] != n_rows:
                raise ValueError(
                    f"item_transformer made {np.shape(table)[0]} rows from {n_rows} items. A text "
                    "vectorizer needs a Series or a list of texts, not a frame: pass one column, "
                    "as in frame.set_index('item')['title']."
                )
        matrix, names = _numeric(table, encoded.values)
        if transform is not None and not hasattr(table, "columns"):
            names = _output_names(self.item_transformer_, names)
        return Features(encoded.distinct, matrix[np.argsort(encoded.codes)], names)


def _split(table: Any, ids: Any) -> tuple[Any, Any]:
    """The features and their ids, apart."""
    if isinstance(ids, str):
        columns = list(getattr(table, "columns", ()))
        if ids in columns:
            return table[[name for name in columns if name != ids]], table[ids]
        if not isinstance(table, pd.DataFrame | pd.Series) or table.index.name != ids:
            raise ValueError(
                f"item_ids={ids!r} is not a column of item_features, which has {columns}."
            )
    elif ids is not None:
        return table, ids
    if not isinstance(table, pd.DataFrame | pd.Series) or (
        table.index.name is None and table.index.dtype.kind in "iu"
    ):
        raise ValueError(
            "item_features does not say which item each row is, and row positions are not taken "
            "for ids. Pass item_ids (a column's name, or the ids), or use a named pandas index."
        )
    return table, table.index


def _numeric(table: Any, ids: np.ndarray) -> tuple[Matrix, np.ndarray]:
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
                    f"item_features column {(labels or frame.columns)[position]!r} is {dtype}, not "
                    "numbers. Drop it, or pass an item_transformer such as TfidfVectorizer() or "
                    "OneHotEncoder()."
                )
        matrix = np.ascontiguousarray(frame.to_numpy(np.float64, na_value=np.nan))
        rows, columns = np.nonzero(~np.isfinite(matrix))
    names = np.array([str(n) for n in labels] or [f"x{n}" for n in range(matrix.shape[1])], object)
    if not len(names):
        raise ValueError("item_features has no columns besides the ids. Add some, or pass None.")
    if len(rows):
        raise ValueError(
            f"item_features has NaN or infinity in the column {names[columns[0]]!r} for the item "
            f"{ids[rows[:1]].tolist()[0]!r}. Fill it, for example with "
            "item_transformer=SimpleImputer()."
        )
    return matrix, names


def _output_names(transformer: Any, default: np.ndarray) -> np.ndarray:
    try:
        return np.asarray(transformer.get_feature_names_out(), object)
    except AttributeError:
        # A Pipeline has the method even when one of its steps does not.
        return default
