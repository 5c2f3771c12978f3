"""Separators, quotes and the cells of a row."""

import numpy as np
import pandas as pd
import pytest
from exports import CLEAN, FRAME, rows

from sklearn_recsys._io import padding
from sklearn_recsys.datasets import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("sep", [",", "\t", " "])
def test_padded_numbers_are_found_in_their_own_column(monkeypatch, sep):
    monkeypatch.setattr(padding, "BLOCK", 7)
    rng = np.random.default_rng(0)
    plain = ["0", "10", "100", "-5", "0.05", '"7"', f'"a{sep}05"', '"a""b"']
    padded = ["00", "+5", "-07", '"08"', "  09"]
    for _ in range(100):
        cells = rng.choice(plain * 6 + padded, (4, 3))
        text = "01\n" + rng.choice(["\n", "\r\n", "\r"]).join(map(sep.join, cells))
        expected = {at for at in (0, 2) if np.isin(cells[:, at], padded).any()}
        assert padding.padded_columns(text.encode(), 3, sep, {0, 2}) == expected, text


def test_stray_quotes_and_line_breaks_do_not_hide_a_late_padded_id(read, monkeypatch):
    monkeypatch.setattr(padding, "BLOCK", 64)
    for note in ['12" mix', '"one\ntwo, three"']:
        text = "note,user,item\n" + f"{note},1,2\n" * 1200 + f"{note},1,02\n"
        assert read(text)[-2:] == [[1, "2"], [1, "02"]]


def test_a_large_file_whose_ids_change_kind_at_the_end(read, save):
    text = "user,item,rating\n" + "1000000,2000000,3.5\n" * 300_000
    X, y = read_interactions(save(text + "x,02,1\n"))
    assert rows(X.iloc[[0, -1]], y[[0, -1]]) == [["1000000", "2000000", 3.5], ["x", "02", 1]]
    with pytest.raises(ValueError, match="Row 300002 has more cells"):
        read(text + "1,2,4,5\n")


def test_random_tables_come_back(read):
    rng = np.random.default_rng(0)
    words = ["a b", "x,y", "p;q", 'say "hi"', "007", "7", "NA", "é", "=1+1", "#1", "a|b", "1::2"]
    for _ in range(40):
        size = rng.integers(1, 6)
        table = [["u", "i", 1.0]]
        table += [[*map(str, rng.choice(words, 2)), rng.integers(-4, 11) / 2] for _ in range(size)]
        text = pd.DataFrame(table, columns=FRAME.columns).to_csv(
            index=False, sep=rng.choice(list(",;\t| ")), lineterminator=rng.choice(["\n", "\r\n"])
        )
        assert read(text) == table, text


def test_quotes_are_text_in_a_file_that_does_not_quote(read):
    text = 'user\titem\n1\t"Heroes" (live)\n2\t12" mix\n'
    assert read(text) == [[1, '"Heroes" (live)'], [2, '12" mix']]


REFUSED = [
    (CLEAN, {"sep": ""}, "sep must be"),
    (CLEAN + "a,b,4,5\n", {}, "Row 5 has more cells"),
    (CLEAN + "a,b,4\n" * 1200 + "a,b,4,5\n", {}, "Row 1205 has more cells"),
    ("Title\n" + CLEAN + "a,b,4\n" * 1200 + "a,b,4,5\n", {}, "Row 1206 has more cells"),
    (CLEAN + 'a,"b,4\n', {}, "quote in row 5"),
    ("user id item id\n1 2\n3 4\n", {}, "more names"),
    ("x," * 60_000, {}, "100,000 characters"),
]


@pytest.mark.parametrize(("contents", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_errors_name_the_cause(read, contents, options, message):
    with pytest.raises(ValueError, match=message):
        read(contents, **options)
