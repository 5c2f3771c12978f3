"""Tables of features, and the transformers fitted on them, without some ids. Both are copied."""

import copy
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import KNNImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from .._data.features import split_ids
from .._data.ids import encode_argument, is_collection
from .._data.table import from_arrow
from .table_encoder import TableEncoder, erased_term, used_only_by

_MAY_HOLD_WORDS = Pipeline | FeatureUnion | ColumnTransformer | TableEncoder | CountVectorizer


class Split(NamedTuple):
    # The parameters `*_features` and `*_ids`, without the ids.
    table: Any
    ids: Any
    # What a transformer is given of the rows that go, if any do, and of those that stay.
    inputs: tuple[Any, Any] | None


def split_table(kind: str, table: Any, ids: Any, gone: np.ndarray) -> Split:
    table = from_arrow(table)
    if is_collection(ids) and not hasattr(ids, "shape"):
        ids = list(from_arrow(ids))
    inputs, row_ids = (None, ids) if table is None else split_ids(kind, table, ids)
    goes = encode_argument(row_ids, f"{kind}_ids").positions_in(gone, kind) >= 0
    theirs, others = np.flatnonzero(goes), np.flatnonzero(~goes)
    return Split(
        None if table is None else _rows(table, others),
        _rows(ids, others) if is_collection(ids) else ids,
        (_rows(inputs, theirs), _rows(inputs, others))
        if table is not None and goes.any()
        else None,
    )


def _rows(table: Any, rows: np.ndarray) -> Any:
    """These rows, with nothing of the others in a dtype or a buffer."""
    if sparse.issparse(table):
        return table.tocsr()[rows]
    if isinstance(table, np.ndarray):
        return table[rows]
    if isinstance(table, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _without_unused(table.take(rows))
    if hasattr(table, "get_columns"):
        return type(table)([_rows(column, rows) for column in table.get_columns()])
    if hasattr(table, "gather"):
        # In polars, some rows of a column of text share the buffers of all.
        column, holds_text = table.gather(rows), re.search("String|Categ|Enum", str(table.dtype))
        return type(table)(table.name, column.to_list()) if holds_text else column
    return [table[row] for row in rows]


def _without_unused(values: Any) -> Any:
    """A categorical keeps the categories of the rows that it has lost."""
    if isinstance(values, pd.MultiIndex):
        levels = range(values.nlevels)
        return pd.MultiIndex.from_arrays(
            [_without_unused(values.get_level_values(n)) for n in levels]
        )
    if isinstance(values, pd.DataFrame):
        values = values.copy(deep=False)
        for position, dtype in enumerate(values.dtypes):
            if not isinstance(dtype, np.dtype):
                values.isetitem(position, _without_unused(values.iloc[:, position]))
    elif isinstance(values.dtype, pd.CategoricalDtype):
        values = getattr(values, "cat", values).remove_unused_categories()
    elif str(values.dtype).startswith("dictionary"):
        values = _without_unused(values.astype(object).astype("category"))
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.set_axis(_without_unused(values.index))
    return values


def without_traces(
    transformer: Any, theirs: Any, others: Any, names: np.ndarray
) -> tuple[Any, np.ndarray]:
    """A fitted transformer without the words that only `theirs` have, and its features' `names`.

    The features keep their places, because the model has learned a weight for each.
    """
    cleaned = _cleaned(transformer, theirs, others)
    # A Pipeline has the method even when one of its steps does not.
    with suppress(AttributeError):
        each = (side.get_feature_names_out() for side in (transformer, cleaned))
        renamed = dict(zip(*each, strict=True))
        names = np.array([renamed.get(name, name) for name in names], object)
    return cleaned, names


def _cleaned(fitted: Any, theirs: Any, others: Any) -> Any:
    if not _holds_cells(fitted):
        return fitted
    if isinstance(fitted, TableEncoder):
        return fitted.without(theirs, others)
    new = copy.copy(fitted)
    if isinstance(fitted, Pipeline):
        new.steps = list(fitted.steps)
        for at, (name, step) in enumerate(fitted.steps):
            new.steps[at] = name, _cleaned(step, theirs, others)
            if hasattr(step, "transform") and any(_holds_cells(s) for _, s in new.steps[at + 1 :]):
                theirs, others = _transformed(step, theirs), _transformed(step, others)
    elif isinstance(fitted, FeatureUnion):
        parts = fitted.transformer_list
        new.transformer_list = [(name, _cleaned(part, theirs, others)) for name, part in parts]
    elif isinstance(fitted, ColumnTransformer):
        new.transformers_ = list(fitted.transformers_)
        for at, (name, part, columns) in enumerate(fitted.transformers_):
            if _holds_cells(part) and np.size(columns):
                sides = (_columns(side, columns) for side in (theirs, others))
                new.transformers_[at] = name, _cleaned(part, *sides), columns
    elif isinstance(fitted, CountVectorizer):
        goes = used_only_by(theirs, others, fitted.build_analyzer(), fitted.vocabulary_)
        terms = fitted.vocabulary_.items()
        new.vocabulary_ = {erased_term(at) if term in goes else term: at for term, at in terms}
    elif isinstance(fitted, KNNImputer):
        # It holds the rows themselves.
        refit = clone(fitted).fit(others) if len(others) else fitted
        is_as_wide = len(refit.get_feature_names_out()) == len(fitted.get_feature_names_out())
        return refit if is_as_wide else fitted
    else:
        new.categories_ = [categories.copy() for categories in fitted.categories_]
        theirs, others = (np.asarray(side, object) for side in (theirs, others))
        for column, categories in enumerate(new.categories_):
            goes = set(theirs[:, column]) - set(others[:, column] if len(others) else ())
            for at, category in enumerate(categories):
                if isinstance(category, str) and category in goes:
                    categories[at] = erased_term(at)
    return new


def _holds_cells(fitted: Any) -> bool:
    return isinstance(fitted, _MAY_HOLD_WORDS | KNNImputer) or hasattr(fitted, "categories_")


def _transformed(step: Any, rows: Any) -> Any:
    return step.transform(rows) if np.shape(rows)[0] else rows


def _columns(table: Any, columns: Any) -> Any:
    return _safe_indexing(
        table if hasattr(table, "shape") else np.array(table, object), columns, axis=1
    )
