"""Numbers from a table as it is: with text, categories, lists, dates and gaps."""

import re
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from .._data.features import dense
from .._data.roles import MISSING, are_dates, names_codes
from .._data.table import from_arrow, refuse_lazy
from .._data.times import parse_times
from .._io.keyed import as_words
from .._io.values import as_ratings
from .._utils.typing import FeaturesLike, Matrix
from .._utils.words import token_pattern

Kind = Literal["numbers", "dates", "vectors", "text", "categories", "not used"]

_NUMBER = r"[-+−]?(\d*|\d{1,3}([.,'’ ]\d{3})+)([.,]\d+)?(e[-+]?\d+)?|true|false"
_UNIT = r"^([$€£¥₹]?) ?(.*\d) ?(\D{0,4})$"
# One of a cell's labels, also in a list as Python prints it.
_LABEL = r"""[^|,;\s\[\]'"](?:[^|,;]*[^|,;\s\[\]'"])?"""
_MOST_TERMS = 20_000
_N_QUANTILES = 100
# Whether a column holds numbers is judged from so many of its cells.
_SAMPLE = 5000
# Features with fewer entries than this share are kept as a sparse matrix.
_SPARSE_BELOW = 0.3


@dataclass(frozen=True)
class Encoding:
    """What was learned of one column. The fields are part of the file format."""

    kind: Kind
    # The quantiles of numbers and dates, the mean of vectors, or the weight of each term.
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    terms: list[str] = field(default_factory=list)
    # For numbers that are written as text: their unit, and one that shows the decimal mark.
    unit: str = ""
    example: str | None = None

    def names(self, column: str) -> list[str]:
        if self.kind in ("numbers", "dates"):
            return [column]
        return [f"{column}__{term}" for term in self.terms or range(len(self.values))]


class TableEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The transformer of a table of features that is not all numbers.

    Numbers and dates become their quantile, so that a few high prices do not flatten the rest, and
    a gap becomes the median. Text becomes TF-IDF, and each category 0 or 1. A word or a category is
    used if two rows share it.

    Attributes
    ----------
    encodings_ : dict
        For each column's name, what it was taken for and what was learned of it.
    """

    encodings_: dict[str, Encoding]

    def fit(self, X: FeaturesLike, y: None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: FeaturesLike, y: None = None) -> Matrix:
        learned = {name: _learn(column) for name, column in as_frame(X).items()}
        self.encodings_ = {str(name): encoding for name, (encoding, _) in learned.items()}
        if not len(self.get_feature_names_out()):
            raise ValueError(
                "The features have no column of numbers that differ, or of categories or words "
                f"that two rows share. The columns are {list(self.encodings_)[:40]}."
            )
        return _joined([block for _, block in learned.values()])

    def transform(self, X: FeaturesLike) -> Matrix:
        frame, names = as_frame(X), list(self.encodings_)
        if not _has_names(X) and len(frame.columns) == len(names):
            frame = frame.set_axis(names, axis=1)
        if set(frame.columns) != set(names):
            raise ValueError(
                f"The features have the columns {list(frame.columns)[:40]}, but the model was "
                f"fitted on {names[:40]}. Pass the same columns."
            )
        return _joined([_encode(frame[name], self.encodings_[name]) for name in names])

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        each = (encoding.names(column) for column, encoding in self.encodings_.items())
        return np.array([name for names in each for name in names], object)

    def without(self, theirs: FeaturesLike, others: FeaturesLike) -> Self:
        """A copy without the cells and words of some of the fit's rows. `others` are the rest."""
        gone, left, new = as_frame(theirs), as_frame(others), type(self)()
        new.encodings_ = {
            name: _without(encoding, gone[name], left.get(name, gone[name][:0]))
            if name in gone
            else encoding
            for name, encoding in self.encodings_.items()
        }
        return new


def erased_term(position: int) -> str:
    return f"[erased {position}]"


def used_only_by(
    theirs: Iterable[str],
    others: Iterable[str],
    analyzer: Callable[[str], list[str]],
    vocabulary: Container[str],
) -> set[str]:
    """The terms of the vocabulary that are in some of their texts, and in none of the others."""
    terms = {term for text in theirs for term in analyzer(text) if term in vocabulary}
    for text in others:
        if not terms:
            break
        terms.difference_update(analyzer(text))
    return terms


def _without(encoding: Encoding, theirs: pd.Series, others: pd.Series) -> Encoding:
    if encoding.terms:
        analyzer, terms = _counter(encoding.kind).build_analyzer(), encoding.terms
        gone = used_only_by(_words(theirs), _words(others), analyzer, set(terms))
        return replace(
            encoding, terms=[erased_term(at) if t in gone else t for at, t in enumerate(terms)]
        )
    if encoding.kind not in ("numbers", "dates"):
        return encoding
    # A quantile may be one row's very number.
    numbers = as_numbers(others, encoding)
    if np.isnan(numbers).all():
        return Encoding(encoding.kind, np.zeros(1), [], encoding.unit)
    example = encoding.example and re.sub(r"\d", "1", encoding.example)
    return replace(encoding, values=_quantiles(numbers), example=example)


def encoder_for(kind: str, table: FeaturesLike, ids: object) -> TableEncoder | None:
    """None for a table that is all numbers, apart from any column that `ids` names."""
    refuse_lazy(f"{kind}_features", table)
    if sparse.issparse(table) or not hasattr(table, "__len__"):
        return None
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return TableEncoder() if np.isnan(table).any() else None
    frame = _in_pandas(table)
    if isinstance(ids, str):
        frame = frame.drop(columns=ids, errors="ignore")
    is_numeric = all(dtype.kind in "biuf" for dtype in frame.dtypes)
    return None if is_numeric and not frame.isna().any(axis=None) else TableEncoder()


def _has_names(table: Any) -> bool:
    return hasattr(table, "columns") or bool(getattr(table, "name", None))


def _in_pandas(table: Any) -> pd.DataFrame:
    table = from_arrow(table)
    if isinstance(table, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(table)
    elif hasattr(table, "dtypes") or hasattr(table, "to_frame"):
        columns = table.get_columns() if hasattr(table, "columns") else [table]
        frame = pd.DataFrame({column.name: _from_polars(column) for column in columns})
    else:
        cells = np.array(table, object)
        frame = pd.DataFrame(cells if cells.ndim == 2 else {0: list(table)})
    return frame.infer_objects()


def _from_polars(column: Any) -> pd.Series:
    if column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count()):
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype=object)


def as_frame(table: FeaturesLike) -> pd.DataFrame:
    frame = _in_pandas(table)
    names = [str(name) if _has_names(table) else f"x{name}" for name in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError(f"The features have two columns of one name, among {names[:40]}.")
    return frame.set_axis(names, axis=1)


def kind_of(column: pd.Series) -> Kind:
    cells = column.dropna()
    if len(cells) and cells.dtype == object and all(map(_is_vector, cells)):
        return "vectors"
    is_code = names_codes(str(column.name)) or isinstance(column.dtype, pd.CategoricalDtype)
    if cells.dtype.kind in "iufbmM" and not is_code and cells.nunique() > 1:
        return "dates" if cells.dtype.kind == "M" else "numbers"
    cells, share = column[_is_filled(column)], 0.0
    if not is_code and cells.astype(str).nunique() > 1:
        sample = cells.iloc[:: len(cells) // _SAMPLE + 1]
        share = _without_unit(_words(sample))[0].str.fullmatch(_NUMBER).mean()
        if share < 1 and are_dates([str(cell).strip() for cell in sample]):
            return "dates"
        # A word among numbers is a slip, unless there are many, as among sizes.
        if share >= 0.9:
            return "numbers"
    filled = _words(cells)
    filled = filled[filled != ""]
    if filled.empty or (filled.nunique() == 1 and len(filled) == len(column)):
        return "not used"
    kind: Kind = "text" if _is_text(filled) else "categories"
    if _share_a_term(filled, _counter(kind)):
        return kind
    return "numbers" if share > 0.5 else "not used"


def as_numbers(column: pd.Series, encoding: Encoding, sep: str | None = None) -> np.ndarray:
    """A column of numbers or of dates as floats, with NaN for its gaps. `sep` is its file's."""
    name, numbers = str(column.name), np.full(len(column), np.nan)
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    is_typed = column.dtype.kind in "iufbM"
    filled = column.notna().to_numpy() if is_typed else _is_filled(column)
    if not filled.any():
        return numbers
    cells = column[filled]
    if encoding.kind == "dates":
        times = parse_times(cells, name, by_label=True)
        if times.dtype.kind != "M":
            raise ValueError(f"Column {name!r} held dates in fit, and has {times[0]}. Pass dates.")
        numbers[filled] = times.astype("datetime64[s]").astype(float)
        return numbers
    if not is_typed:
        cells, unit = _without_unit(_texts(cells))
        if len(encoding.values) and unit not in ("", encoding.unit):
            raise ValueError(
                f"Column {name!r} has the unit {unit!r}, and had {encoding.unit or None!r} in fit. "
                "Convert it."
            )
        if encoding.example is not None:
            cells = pd.concat([cells, pd.Series([encoding.example], ["of the fit"])])
    numbers[filled] = as_ratings(cells, name, sep, ", or empty the cell")[: filled.sum()]
    return numbers


def _learn(column: pd.Series) -> tuple[Encoding, Matrix]:
    """A column's encoding, and its features."""
    kind = kind_of(column)
    if kind in ("numbers", "dates"):
        numbers = as_numbers(column, Encoding(kind))
        quantiles = _quantiles(numbers)
        unit, example = _spelling(column[~np.isnan(numbers)]) if kind == "numbers" else ("", None)
        return Encoding(kind, quantiles, [], unit, example), _ranks(numbers, quantiles)
    if kind in ("text", "categories"):
        counter = _counter(kind).set_params(min_df=2, max_features=_MOST_TERMS)
        block = counter.fit_transform(_words(column))
        terms = counter.get_feature_names_out().tolist()
        return Encoding(kind, getattr(counter, "idf_", np.ones(len(terms))), terms), block
    encoding = Encoding(kind)
    if kind == "vectors":
        encoding = Encoding(kind, _stacked(column.dropna(), len(column.dropna().iloc[0])).mean(0))
    return encoding, _encode(column, encoding)


def _encode(column: pd.Series, encoding: Encoding) -> Matrix:
    if encoding.kind in ("numbers", "dates"):
        return _ranks(as_numbers(column, encoding), encoding.values)
    if encoding.terms:
        counter = _counter(encoding.kind).set_params(vocabulary=encoding.terms)
        if encoding.kind == "categories":
            return counter.transform(_words(column))
        counts = counter.set_params(use_idf=False, norm=None).fit_transform(_words(column))
        return normalize(counts @ sparse.diags(encoding.values))
    block = np.tile(encoding.values, (len(column), 1))
    if encoding.kind == "vectors" and (filled := column.notna().to_numpy()).any():
        block[filled] = _stacked(column[filled], len(encoding.values))
    return block


def _joined(blocks: list[Matrix]) -> Matrix:
    n_entries = sum(block.size for block in blocks)
    if n_entries < _SPARSE_BELOW * sum(np.prod(block.shape) for block in blocks):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr", np.float64)
    return np.hstack(list(map(dense, blocks)), dtype=np.float64)


def _quantiles(numbers: np.ndarray) -> np.ndarray:
    levels = np.linspace(0, 1, min(len(numbers), _N_QUANTILES))
    return np.quantile(np.where(np.isnan(numbers), np.nanmedian(numbers), numbers), levels)


def _ranks(numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """From 0 to 1, as a column. Equal numbers get the middle of their ranks, except at the ends."""
    numbers = np.where(np.isnan(numbers), np.median(quantiles), numbers)
    levels = np.linspace(0, 1, len(quantiles))
    highest = np.interp(numbers, quantiles, levels)
    lowest = np.interp(-numbers, -quantiles[::-1], levels[::-1])
    ranks = np.where(numbers >= quantiles[-1], 1, (lowest + highest) / 2)
    return np.where(numbers <= quantiles[0], 0, ranks)[:, None]


def _is_vector(cell: Any) -> bool:
    """A list with fractions, such as an embedding. Whole numbers in a list are labels."""
    if not is_list_like(cell):
        return False
    values = np.asarray(cell)
    return values.ndim == 1 and values.dtype.kind == "f" and len(values) > 0


def _stacked(cells: pd.Series, width: int) -> np.ndarray:
    if not all(is_list_like(cell) and len(cell) == width for cell in cells):
        raise ValueError(f"Column {cells.name!r} must hold {width} numbers in each of its cells.")
    return np.array(cells.tolist(), np.float64)


def _words(column: pd.Series) -> pd.Series:
    words = as_words(column)
    return words.where(words.notna() & ~words.isin(MISSING), "")


def _is_filled(column: pd.Series) -> np.ndarray:
    is_missing = column.astype(str).str.strip().str.lower().isin(MISSING)
    return (column.notna() & ~is_missing).to_numpy()


def _texts(cells: pd.Series) -> pd.Series:
    return cells.astype(str).str.normalize("NFKC").str.strip()


def _without_unit(cells: pd.Series) -> tuple[pd.Series, str]:
    """The cells without a currency sign or a unit, such as $ or kg, that all have; and that."""
    first = re.match(_UNIT, cells.iloc[0])
    if not (first and (first[1] or first[3])):
        return cells, ""
    parts = cells.str.lower().str.extract(_UNIT)
    if parts[1].notna().all() and (parts[[0, 2]].nunique() == 1).all():
        return parts[1], parts[0].iloc[0] + parts[2].iloc[0]
    return cells, ""


def _spelling(cells: pd.Series) -> tuple[str, str | None]:
    """A later 1.200 means what it would have meant among these cells."""
    if cells.dtype.kind in "iufbm":
        return "", None
    figures, unit = _without_unit(_texts(cells))
    clear = figures[figures.str.contains(r"[.,](?:\d\d?|\d{4,})$")]
    return unit, clear.iloc[0] if len(clear) else None


def _counter(kind: Kind) -> CountVectorizer:
    if kind == "categories":
        return CountVectorizer(token_pattern=_LABEL, binary=True)
    return TfidfVectorizer(token_pattern=token_pattern(), stop_words="english", sublinear_tf=True)


def _is_text(cells: pd.Series) -> bool:
    """Sentences, or titles: a few words that, unlike a brand's name, other items seldom repeat."""
    labels = cells.reset_index(drop=True).str.findall(_LABEL).explode().fillna("")
    sample = labels.iloc[:: len(labels) // 1000 + 1]
    n_words = sample.str.count(r"\s+").mean() + 1
    # A script without spaces has a token for each character, and about three of those to a word.
    n_tokens = [0 if text.isascii() else len(re.findall(token_pattern(), text)) for text in sample]
    n_words = max(n_words, np.mean(n_tokens) / 3)
    return n_words > 6 or (n_words > 1.5 and labels.duplicated(keep=False).mean() < 0.5)


def _share_a_term(texts: pd.Series, counter: CountVectorizer) -> bool:
    seen: set[str] = set()
    for terms in map(counter.build_analyzer(), texts):
        if not seen.isdisjoint(terms):
            return True
        seen.update(terms)
    return False
