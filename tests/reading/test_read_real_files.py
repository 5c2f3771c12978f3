"""Files from outside the repository."""

import json
import warnings

import pytest
from exports import rows

from sklearn_recsys.datasets import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_the_sample_files(data_dir):
    folder = data_dir.parent / "files"
    if not folder.is_dir():
        pytest.skip("no sample files beside the data sets")
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        X, y = read_interactions(folder / name)
        assert rows(X[["user", "item"]].astype(str), y) == expected, name


@pytest.mark.parametrize(
    ("name", "n_rows", "n_users", "timed"),
    [
        ("ml-100k/u.data", 100_000, 943, True),
        ("ml-100k/ua.base", 90_570, 943, True),
        ("ml-1m/ratings-no-timestamps.dat.xz", 1_000_209, 6040, False),
        ("ml-1m/ratings-users-1-2999.dat.xz", 487_650, 2999, True),
        ("ml-latest-small/ratings.csv", 100_836, 610, True),
        ("lastfm-2k/user_artists.dat", 92_834, 1892, False),
    ],
)
def test_real_files(data_dir, name, n_rows, n_users, timed):
    X, y = read_interactions(data_dir / name)
    assert (len(X), len(y), X["user"].nunique()) == (n_rows, n_rows, n_users)
    assert [dtype.kind for dtype in X.dtypes] == ["i", "i", "M"][: 2 + timed]


def test_the_sample_forms(data_dir):
    folder = data_dir.parent / "files" / "forms"
    if not folder.is_dir():
        pytest.skip("no sample files beside the data sets")
    for name, case in json.loads((folder / "expected.json").read_text("utf-8")).items():
        expected = case["expected"]
        if "message" in expected:
            with pytest.raises(ValueError, match=expected["message"]):
                read_interactions(folder / name, **case["options"])
            continue
        if "warning" in expected:
            with pytest.warns(UserWarning, match=expected["warning"]):
                read_interactions(folder / name, **case["options"])
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*: dropped")
            X, y = read_interactions(folder / name, **case["options"])
        found = len(X), X["user"].nunique(), X["item"].nunique(), None if y is None else y.sum()
        assert found == tuple(expected[key] for key in ["rows", "users", "items", "sum_y"]), name
        for cell, right in zip(X.iloc[0], expected["first_row"], strict=False):
            assert right == "(any one id)" or str(cell) == str(right), name


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("barcode_all_na.csv", {"user": "order_id", "item": "dishes_id"}, (24, 8, 7)),
        ("formula_ids.csv", {"user": False, "item": "ISBN"}, (2, 1, 2)),
        ("sheet_choice.xlsx", {"user": "CompanyName", "item": "ProductName"}, (5, 3, 3)),
        ("sheet_a_month.xlsx", {}, (6, 4, 4)),
        ("old_excel.xls", {}, (3, 2, 2)),
        ("some_times_empty.csv", {}, (3, 2, 2)),
        ("title_line_break.json", {"user": False}, (3, 1, 3)),
    ],
)
def test_the_sample_cases(data_dir, name, options, counts):
    folder = data_dir.parent / "files" / "cases"
    if not folder.is_dir():
        pytest.skip("no sample files beside the data sets")
    warnings.filterwarnings("ignore", ".*: dropped")
    X, _ = read_interactions(folder / name, **options)
    assert (len(X), X["user"].nunique(), X["item"].nunique()) == counts
