"""Ids, ratings and times."""

import numpy as np
import pandas as pd
import pytest
from exports import CLEAN, rows, workbook

from sklearn_recsys.datasets import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["17001.0", "0", "-3"], [17001, 0, -3]),
        ([str(2**53), str(2**53 + 1), "1.0"], [2**53, 2**53 + 1, 1]),
        *(
            (["1", odd], ["1", odd])
            for odd in ["01", "+1", "-0", "-01", "1e3", "1.5", "inf", "True", str(2**63)]
        ),
        (["True", "false"], ["True", "false"]),
    ],
)
@pytest.mark.parametrize("before", [0, 1200], ids=["early", "late"])
def test_ids_keep_their_spelling(read, cells, ids, before):
    text = "user,item\n" + "".join(f"{cell},5\n" for cell in cells[:1] * before + cells)
    assert read(text)[before:] == [[user, 5] for user in ids]


def test_id_dtype(read):
    text = "user,item\n1,2.0\n"
    assert read(text, id_dtype=str) == [["1", "2"]]
    assert read(text + "1,2.5\n", id_dtype=str) == [["1", "2.0"], ["1", "2.5"]]
    assert read(text, id_dtype=int) == [[1, 2]]
    assert read(pd.DataFrame({"user": [1], "item": [2]}).to_parquet(), id_dtype=str) == [["1", "2"]]


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_gaps_are_counted_and_long_ids_survive_them(read, form):
    frame = pd.DataFrame(
        {"user": [2**53 + 1, None, 3, 4], "item": ["a", "b", " ", "d"], "rating": [1, 2, 3, None]},
        dtype=object,
    )
    contents = {
        "csv": frame.to_csv(index=False) + "\n,,\n",
        "json": frame.to_json(orient="records", lines=True),
        "parquet": frame.to_parquet(),
    }
    with pytest.warns(UserWarning, match="dropped 3 rows"):
        assert read(contents[form]) == [[2**53 + 1, "a", 1]]


def test_a_dropped_row_does_not_make_ids_text(read):
    with pytest.warns(UserWarning, match="dropped 2 rows .* row 3"):
        assert read("user,item,rating\n1,2,3\n1,x,N/A\nTotal,,3\n") == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["4,125", "0,5"], [4.125, 0.5]),
        (["4.125", "0.5"], [4.125, 0.5]),
        (["1\xa0234", "−2"], [1234, -2]),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_spellings_of_numbers(read, cells, numbers):
    text = "user;item;plays\n" + "".join(f"1;2;{cell}\n" for cell in cells)
    assert [row[2] for row in read(text)] == numbers


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("1710324000", pd.Timestamp("2024-03-13 10:00")),
        ("1710324000500", pd.Timestamp("2024-03-13 10:00:00.5")),
        ("1710324000.5", pd.Timestamp("2024-03-13 10:00:00.5")),
        ("13.03.2024 10:00", pd.Timestamp("2024-03-13 10:00")),
        ("17", 17),
        ("20240313", pd.Timestamp("2024-03-13")),
        ("20241341", 20241341),
        ("202403131000", 202403131000),
    ],
)
def test_times(read, cell, time):
    assert read(f"user,item,date\n1,2,{cell}\n") == [[1, 2, time]]
    assert read(f"1,2,5,{cell}\n") == [[1, 2, time, 5]]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_result_can_be_edited(save, form):
    frame = pd.DataFrame({"user": [1], "item": [2], "rating": [3.0], "time": [4]})
    X, y = read_interactions(save(getattr(frame, f"to_{form}")(index=False)))
    X.iloc[0] = y[0] = 9
    assert rows(X, y) == [[9, 9, 9, 9]]


@pytest.mark.parametrize("id_dtype", [int, str])
def test_null_among_integers_is_no_id(read, id_dtype):
    with pytest.warns(UserWarning, match="dropped 2 rows"):
        found = read("user,item\n1,5\nNULL,6\nNULL,7\n", id_dtype=id_dtype)
    assert found == [[id_dtype(1), id_dtype(5)]]


def test_ids_written_as_formulas(read):
    text = 'Title,ISBN\nFox,"=""0011"""\nOwl,"="""""\nJay,"=""002X"""\n'
    with pytest.warns(UserWarning, match="dropped 1 row"):
        assert read(text, user=False, item="ISBN") == [[0, "0011"], [0, "002X"]]


def test_ids_that_were_stored_as_rounded_numbers_are_refused(read):
    def log(users):
        return pd.DataFrame({"user": users, "item": [31, 32]})

    long = [1234567890123456789, 1234567890123456790]
    for contents in [
        workbook(log=log(long)),
        log(np.array([2**24, 2**24 + 1], np.float32)).to_parquet(),
        log([9.5e15, 9.5e15 + 1]).to_csv(),
        log(["9.78031E+12", "9.78032E+12"]).to_csv(),
        log(["4E+12", "0042"]).to_csv(),
    ]:
        with pytest.raises(ValueError, match=r"'user', row .* may have merged.* as text"):
            read(contents)
    assert read(workbook(log=log(list(map(str, long))))) == [[long[0], 31], [long[1], 32]]
    assert read(workbook(log=log([1, 2]).assign(order_id=long))) == [[1, 31], [2, 32]]


@pytest.mark.parametrize("code", [-9, -999, 99])
def test_a_code_beside_ratings_must_be_declared(read, code):
    text = "user,item,rating\n" + "".join(f"{n},7,{r}\n" for n, r in enumerate([1, 5, 3, code] * 2))
    with pytest.raises(ValueError, match=f"{code} in 2 of its rows, .* up to 5.* missing={code}"):
        read(text)
    with pytest.warns(UserWarning, match="dropped 2 rows"):
        assert [row[2] for row in read(text, missing=code)] == [1, 5, 3] * 2
    assert read(text, missing="")[3][2] == code
    assert read(text.replace("rating", "quantity"))[3][2] == code


def test_a_late_flaw_among_text_ids_is_found(read):
    text = "user,item\n" + "ab,5\n" * 1200
    assert read(text + "ab ,5\nuser,item\n")[-1] == ["ab", 5]
    assert read(text + "zoë b,5\nzoe\u0308\xa0b,5\n")[-2:] == [["zoë b", 5]] * 2
    with pytest.raises(ValueError, match="lost digits"):
        read(text + "9.7E+12,5\n")
    with pytest.raises(ValueError, match="line break"):
        read(text + '"a\nb",5\n')


REFUSED = [
    ("user,item\n", {}, "and no rows"),
    ("user,item\n1,\n", {}, "No row has"),
    (CLEAN, {"id_dtype": int}, "row 2: 'zoë' is not a plain integer"),
    (CLEAN, {"id_dtype": float}, "id_dtype must be"),
    (CLEAN + "a,b,good\n", {}, "'rating', row 5: 'good'"),
    (CLEAN + "a,b,inf\n", {}, "row 5: 'inf'"),
    (CLEAN + 'a,b,"1,234"\na,b,"4,5"\n', {}, "'1,234' is ambiguous"),
    ("user;item;plays\n1;2;1.250\n1;3;7\n", {}, "'1.250' is ambiguous"),
    (CLEAN + 'a,"b,4\nc,d",5\n', {}, "row 5: .* line break"),
    ("Title\nuser,item,date\n1,2,01/02/2024\n", {}, "row 3: .* ambiguous.*time=False"),
    ("user,item,date\n1,2,24/01/31\n1,3,23/12/25\n", {}, "year may be first or last"),
    ("user,item,date\n1,2,31012024\n1,3,01022024\n", {}, "year last"),
    ('{"user": 1, "item": 3}\n{"user": 1, "item": [1, 2]}\n', {}, "row 2.*explode"),
]


@pytest.mark.parametrize(("contents", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_errors_name_the_cause(read, contents, options, message):
    with pytest.raises(ValueError, match=message):
        read(contents, **options)
