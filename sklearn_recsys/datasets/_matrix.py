"""From a users × items matrix to one interaction a row."""

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_recsys._data.roles import is_user_name
from sklearn_recsys._utils.typing import FeaturesLike


def interactions_from_matrix(matrix: FeaturesLike) -> tuple[pd.DataFrame, np.ndarray]:
    """Turn a users × items matrix into one interaction a row.

    Parameters
    ----------
    matrix : array-like, sparse matrix or DataFrame of shape (n_users, n_items)
        NaN, a masked cell and a cell that a sparse matrix does not store are missing, and a 0
        beside them is observed. In a dense matrix that has none of these, 0 is missing if it is
        the commonest value. A frame's labels become the ids; otherwise ids count from 0.

    Returns
    -------
    X : DataFrame with `user` and `item`, row by row.
    y : ndarray of float, the cells' values.

    Examples
    --------
    >>> from sklearn_recsys.datasets import interactions_from_matrix
    >>> X, y = interactions_from_matrix([[5, float("nan")], [0, 3]])
    >>> X.assign(y=y)
       user  item    y
    0     0     0  5.0
    1     1     0  0.0
    2     1     1  3.0
    """
    users = matrix.index if isinstance(matrix, pd.DataFrame) else None
    items = pd.Index(matrix.columns) if hasattr(matrix, "columns") else None
    for axis, labels in [("row", users), ("column", items)]:
        if labels is not None and labels.nlevels > 1:
            raise ValueError(
                f"matrix has {labels.nlevels} levels of {axis} labels. Keep the one that holds "
                "the ids, with droplevel."
            )
    if items is not None and (named := [name for name in items[:2] if is_user_name(str(name))]):
        raise ValueError(
            f"matrix has a column {named[0]!r}, which would become an item. If it holds the "
            "users' ids, make it the index of a pandas frame, with set_index."
        )
    if isinstance(matrix, pd.DataFrame) and set(map(type, matrix.dtypes)) == {pd.SparseDtype}:
        matrix = _stored_cells(matrix)
    values = matrix if isinstance(matrix, sparse.sparray | sparse.spmatrix) else _as_floats(matrix)
    if values.ndim != 2:
        raise ValueError(f"matrix must have two axes, users and items; got shape {values.shape}.")

    if sparse.issparse(values):
        cells = sparse.coo_array(values, dtype=np.float64, copy=True)
        cells.sum_duplicates()
        observed = ~np.isnan(cells.data)
        row, column, y = cells.row[observed], cells.col[observed], cells.data[observed]
    else:
        row, column = np.nonzero(_observed(values, np.ma.isMaskedArray(matrix)))
        y = values[row, column]
    user = row.astype(np.int64) if users is None else users[row]
    item = column.astype(np.int64) if items is None else items[column]
    if np.isinf(y).any():
        bad = np.isinf(y).argmax()
        raise ValueError(
            f"matrix holds {y[bad]} for user {user[bad]} and item {item[bad]}. "
            "Mark a missing cell with NaN."
        )
    return pd.DataFrame({"user": user, "item": item}), y


def _observed(values: np.ndarray, is_masked: bool) -> np.ndarray:
    gaps, zeros = np.isnan(values), values == 0
    if is_masked or gaps.any():
        return ~gaps
    _refuse_filler(values)
    if not zeros.any():
        return ~gaps
    n_zeros = np.count_nonzero(zeros)
    if n_zeros >= np.unique(values[~zeros], return_counts=True)[1].max(initial=0):
        return ~zeros
    if values.min() < 0:
        return ~gaps
    raise ValueError(
        f"matrix has no NaN, and 0 in {n_zeros:,} of its {values.size:,} cells, which may be gaps "
        "or values. For gaps, put NaN there. For values, pass numpy.ma.array(matrix)."
    )


def _refuse_filler(values: np.ndarray) -> None:
    """A number such as −1 or 99 that fills most cells, and lies outside the others' scale."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= 3 or 2 * counts.max() <= values.size:
        return
    filler, others = levels[counts.argmax()], np.delete(levels, counts.argmax())
    if filler < 0 <= others.min() or abs(filler) > 2 * np.abs(others).max():
        raise ValueError(
            f"matrix has no NaN, and {filler:g} in {counts.max():,} of its {values.size:,} cells. "
            "If those are gaps, put NaN there. For values, pass numpy.ma.array(matrix)."
        )


def _stored_cells(frame: pd.DataFrame) -> sparse.csc_array:
    # The frame's own `to_coo` refuses the default fill value, NaN.
    columns = [column.array for _, column in frame.items()]
    values = np.concatenate([column.sp_values for column in columns])
    rows = np.concatenate([column.sp_index.to_int_index().indices for column in columns])
    starts = np.cumsum([0, *(column.npoints for column in columns)])
    return sparse.csc_array((values, rows, starts), shape=frame.shape)


def _as_floats(matrix: FeaturesLike) -> np.ndarray:
    try:
        if isinstance(matrix, pd.DataFrame):
            return matrix.to_numpy(np.float64, na_value=np.nan)
        if isinstance(matrix, np.ma.MaskedArray):
            return np.ma.filled(matrix.astype(np.float64), np.nan)
        return np.asarray(matrix, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"matrix must be a table of numbers ({error}). If a column holds the users' ids, "
            "make it the index of a pandas frame, with set_index."
        ) from error
