"""The files of every format open, whole, and answer as the version that wrote them did."""

import json
import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fixtures.saved_answers import answers
from fixtures.saved_models import FIXTURES, recipes
from fixtures.saved_values import every_value
from model_files import header_of, public_attributes, reloaded, tags_in
from pandas.api.extensions import ExtensionArray
from scipy import sparse

import sklearn_recsys
from sklearn_recsys import load
from sklearn_recsys._storage.archive import FORMAT

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FILES = sorted(FIXTURES.glob("format-*/*.model"))
ESTIMATORS = [
    name for name in sklearn_recsys.__all__ if hasattr(getattr(sklearn_recsys, name), "fit")
]
every_format = pytest.mark.parametrize("version", range(1, FORMAT + 1))


# The questions to which some files answer by today's rules, by their beginnings.
CORRECTED = {
    # The latest items were weighted by `y`, and every time was a step.
    "format-2/HybridRecommender": (
        "recommend", "lists", "predict", "fold-in", "transform", "explain"
    ),
    # A short list was filled in order of id.
    "format-2/ItemKNN": ("recommend", "score"),
    # The update has a stray row, and a disliked item was listed under `exclude_seen=False`.
    "format-3/HybridRecommender": ("partial_fit, ", "lists with seen"),
    "format-3/MostPopular": ("partial_fit, ",),
}  # fmt: skip


def are_close(found, expected):
    return len(found) == len(expected) and all(
        math.isclose(a, b, rel_tol=1e-4, abs_tol=2e-5) if type(a) is type(b) is float else a == b
        for a, b in zip(found, expected, strict=True)
    )


def assert_as_recorded(model, file):
    expected, found = json.loads(file.with_suffix(".json").read_text()), answers(model)
    corrected = CORRECTED.get(f"{file.parent.name}/{file.stem.partition('-')[0]}", ())
    for name in [name for name in expected if name.startswith(corrected)]:
        assert len(found[name]) == len(expected[name]) or name in ("explain", "lists with seen")
        if name == "predict":
            assert np.corrcoef(found[name], expected[name])[0, 1] > 0.98
        if name == "lists with seen" and "format-3" in str(file):
            scores = dict(
                zip(
                    map(tuple, np.reshape(expected[name], (-1, 3))[:, :2]),
                    expected[name][2::3],
                    strict=True,
                )
            )
            assert are_close(
                found[name][2::3],
                [scores[user, item] for user, item, _ in np.reshape(found[name], (-1, 3))],
            )
        del expected[name]
    if "format-3/HybridRecommender" in file.as_posix():
        # A visitor's item that the model had never met, here -1, was not listed.
        rows = zip(*[iter(found["fold-in"])] * 3, strict=True)
        found["fold-in"] = [value for row in rows if row[1] != -1 for value in row]
    if hasattr(model, "event_weights_") and expected["recommend_from"] == ["refused"]:
        # A query had to have types.
        del expected["recommend_from"], expected["fold-in with another k"]
    wrong = {
        name: (found.get(name), value)
        for name, value in expected.items()
        if name not in found or not are_close(found[name], value)
    }
    assert not wrong, f"{list(wrong)} differ. Found and recorded: {next(iter(wrong.values()))}"


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_file_answers_as_recorded_and_so_does_its_conversion(file, path):
    assert_as_recorded(load(file), file)
    if header_of(file)["format"] < FORMAT:
        assert_as_recorded(reloaded(load(file), path), file)


@pytest.mark.parametrize(
    "file",
    [file for file in FILES if file.stem.startswith("Hybrid")],
    ids=lambda file: str(file.relative_to(FIXTURES)),
)
def test_a_saved_hybrid_gives_audiences_and_completes_baskets(file):
    model = load(file)
    user, item = model.user_ids_[0], model.item_ids_[0]
    audience = model.recommend_users(item, 3, exclude_seen=False)
    basket = model.complete_basket([(user, item)], 3)
    assert len(audience) == len(basket) == 3
    assert item not in basket["item"].tolist()
    assert np.isfinite([*audience["score"], *basket["score"]]).all()


@every_format
def test_every_model_and_tag_has_a_file(version):
    folder = FIXTURES / f"format-{version}"
    files = list(folder.glob("*.model"))
    assert {file.stem for file in files} == recipes(version).keys()
    tags = tags_in([header_of(file)["model"] for file in files])
    assert tags == set((folder / "tags.txt").read_text().split())
    assert {header_of(file)["format"] for file in files} == {version}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_old_files_have_the_public_attributes_of_a_fresh_fit(name):
    fresh = recipes(FORMAT)[name]()
    for file in FILES:
        if file.stem == name:
            assert public_attributes(load(file)) == public_attributes(fresh)


def assert_same_value(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same_value(*pair)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    elif sparse.issparse(expected):
        assert_same_value(found.toarray(), expected.toarray())
    elif isinstance(expected, np.random.Generator | np.random.RandomState):
        assert found.random() == expected.random()
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    elif isinstance(expected, pd.Series | pd.Index | ExtensionArray | pl.Series | pl.DataFrame):
        assert found.equals(expected)
        assert repr(found) == repr(expected)
    elif found is not expected:
        assert found == expected
        # Arrow's repr has the object's address.
        assert re.sub("0x\\w+", "", repr(found)) == re.sub("0x\\w+", "", repr(expected))


@every_format
def test_values_come_back_as_they_were_saved(version):
    found, expected = load(FIXTURES / f"format-{version}/values.model").notes, every_value()
    assert len(found) >= 33
    for name, value in found.items():
        assert_same_value(value, expected[name])
