"""--item-features: a catalogue's columns, and a transformer that makes numbers of them."""

import argparse
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from sklearn_recsys import token_pattern
from sklearn_recsys._data.ids import encode_argument
from sklearn_recsys._data.roles import are_dates
from sklearn_recsys._data.times import parse_times
from sklearn_recsys._io import MISSING, as_ratings
from sklearn_recsys._utils.messages import Message, warn

from ._ids import are_like, some
from ._keyed import as_words, read_keyed
from ._models import MODELS, make_model
from ._terminal import count, tell

_NUMBER = r"[-+−]?(\d*|\d{1,3}([.,'’ ]\d{3})+)([.,]\d+)?(e[-+]?\d+)?|true|false"
# As in aisle_id, "Brand code" or brandId: numbers that are names.
_CODE = re.compile(r"(?i:(^|[\W_])(id|code))$|[a-z](Id|ID|Code)$")
# One of a cell's labels, also in a list as Python prints it.
_LABEL = r"""[^|,;\s\[\]'"](?:[^|,;]*[^|,;\s\[\]'"])?"""
_MOST_TERMS = 20_000


def add_feature_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--item-features",
        metavar="FILE",
        help="a table with a row for each item: its id, and numbers, categories or text",
    )


def takes_features(name: str) -> bool:
    return "item_features" in make_model(name, None).get_params()


def check_takes_features(names: list[str]) -> None:
    if not any(map(takes_features, names)):
        able = ", ".join(filter(takes_features, MODELS))
        raise ValueError(f"--item-features needs one of the models {able}; got {', '.join(names)}.")


def read_features(path: str, logged: pd.Series) -> dict[str, Any]:
    """A model's `item_features` and `item_transformer`. Says what each column was taken for."""
    known = encode_argument(logged, "item").distinct
    table = read_keyed(path, {"item": known}, None)
    item = table.keys["item"]
    fits = are_like(item.ids, known)
    if not fits.all():
        warn(
            f"{path}: left out {count((~fits).sum(), 'item')} whose ids are not numbers, as the "
            f"log's are: {some(item.ids[~fits])}"
        )
    rest, ids = table.rest[fits[item.codes]], item.ids[item.codes][fits[item.codes]]
    # A column without a name is the row number that pandas saves.
    names = [name for name in rest.columns if name]
    if len(set(names)) < len(names):
        raise ValueError(f"{path} has two columns of one name, among {names[:40]}. Rename one.")
    words = pd.DataFrame({name: as_words(rest[name]) for name in names}, rest.index)
    once = ~words.set_axis(range(len(names)), axis=1).assign(id=ids).duplicated().to_numpy()
    # A line of notes below the table is no new item.
    once &= words.notna().any(axis=1).to_numpy() | (item.rows >= 0)[fits[item.codes]]
    words, index = words[once], pd.Index(encode_argument(ids[once], "item").values, name="item")
    if (again := index.duplicated()).any():
        raise ValueError(
            f"{path}, row {words.index[again][0]}: the item {some(index[again][:1])} has a second, "
            "different row. Keep one row an item."
        )

    steps: list[tuple] = []
    columns, kinds = {}, defaultdict(list)
    for name in names:
        try:
            kind, column, transformer = _describe(name, words[name], rest[name][once], table.sep)
        except ValueError as error:
            raise ValueError(Message(f"{path}: ", error)) from error
        kinds[kind].append(repr(name[:80]))
        if transformer is not None:
            columns[name] = np.asarray(column)
            # A step's name prefixes its features' names, and may not hold two underscores.
            label = f"{len(steps)} " + re.sub("_+", "_", name).rstrip("_")
            steps.append((label, transformer, name if kind in ("categories", "text") else [name]))
    if not steps:
        raise ValueError(
            f"{path} has no column of numbers, or of categories or words that items share, beside "
            f"the ids in {item.name!r}. Its other columns are {names[:40]}."
        )
    listed = "; ".join(
        f"{kind}: {', '.join(of[:20])}" + ", ..." * (len(of) > 20) for kind, of in kinds.items()
    )
    tell(f"{path}: {count(len(index), 'item')}, by the column {item.name!r}; {listed}.")
    return {
        "item_features": pd.DataFrame(columns, index),
        "item_transformer": ColumnTransformer(steps),
    }


def _describe(
    name: str, words: pd.Series, cells: pd.Series, sep: str | None
) -> tuple[str, Any, Any]:
    """A column's kind, its values and their transformer, which is None if they tell nothing."""
    useless = "not used", None, None
    words = words.where(~words.isin(MISSING))
    filled = words.dropna()
    if filled.empty or (filled.nunique() == 1 and len(filled) == len(words)):
        return useless
    if not _CODE.search(name) and filled.nunique() > 1:
        # By rank, so that a few high prices do not flatten the rest.
        ranks = QuantileTransformer(n_quantiles=min(len(words), 100), subsample=None)
        scale = make_pipeline(SimpleImputer(strategy="median"), ranks)
        cells = cells[words.notna()]
        figures = _without_unit(cells.astype(str).str.normalize("NFKC").str.strip().str.lower())
        share = figures.str.fullmatch(_NUMBER).mean()
        if share < 1 and _are_dates(cells):
            times = parse_times(cells, name, by_label=True).astype("datetime64[s]").astype(float)
            return "dates", pd.Series(times, cells.index).reindex(words.index), scale
        # A word among numbers is a slip, unless there are many, as among sizes.
        if share >= 0.9:
            numbers = as_ratings(
                cells if cells.dtype.kind in "iufb" else figures, name, sep, ", or empty the cell"
            )
            return "numbers", pd.Series(numbers, cells.index).reindex(words.index), scale

    words = words.fillna("")
    is_text = _is_text(filled)
    shared = {"min_df": 2, "max_features": _MOST_TERMS}
    if is_text:
        vectorizer = TfidfVectorizer(
            token_pattern=token_pattern(), stop_words="english", sublinear_tf=True, **shared
        )
    else:
        vectorizer = CountVectorizer(token_pattern=_LABEL, binary=True, **shared)
    if not _share_a_term(words, vectorizer):
        return useless
    return "text" if is_text else "categories", words, vectorizer


def _without_unit(cells: pd.Series) -> pd.Series:
    """The cells without a currency sign or a unit, such as $ or kg, that all of them have."""
    parts = cells.str.extract(r"^([$€£¥₹]?) ?(.*\d) ?(\D{0,4})$")
    same = parts[1].notna().all() and (parts[[0, 2]].nunique() == 1).all()
    return parts[1] if same else cells


def _is_text(cells: pd.Series) -> bool:
    """Sentences, or titles: a few words that, unlike a brand's name, other items seldom repeat."""
    labels = cells.str.findall(_LABEL).explode().fillna("")
    n_words = labels.str.count(r"\s+").mean() + 1
    # A script without spaces has a token for each character, and about three of those to a word.
    sample = labels.iloc[:: len(labels) // 1000 + 1]
    n_tokens = [0 if text.isascii() else len(re.findall(token_pattern(), text)) for text in sample]
    n_words = max(n_words, np.mean(n_tokens) / 3)
    return n_words > 6 or (n_words > 1.5 and labels.duplicated(keep=False).mean() < 0.5)


def _are_dates(cells: pd.Series) -> bool:
    return cells.dtype.kind == "M" or are_dates([str(cell).strip() for cell in cells[:1000]])


def _share_a_term(texts: pd.Series, vectorizer: CountVectorizer) -> bool:
    seen: set[str] = set()
    for terms in map(vectorizer.build_analyzer(), texts):
        if not seen.isdisjoint(terms):
            return True
        seen.update(terms)
    return False
