import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys.datasets import read_interactions
from sklearn_recsys.datasets._reading import delimited, files
from sklearn_recsys.datasets._reading.table import read_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLEAN = "user,item,rating\nzoë,007,4.5\nzoë,7,0\nNA,Léon,3\n"
ROWS = [["zoë", "007", 4.5], ["zoë", "7", 0], ["NA", "Léon", 3]]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])


@pytest.fixture
def save(tmp_path):
    def save(contents):
        path = tmp_path / "file"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda contents, **options: rows(*read_interactions(save(contents), **options))


def rows(X, y):
    return (X if y is None else X.assign(y=y)).astype(object).to_numpy().tolist()


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    **{f"sep {sep!r}": CLEAN.replace(",", sep) for sep in ["\t", ";", "|", "::", "  ", " , "]},
    **{
        f"ends {end!r}": CLEAN.replace("\n", end) for end in ["\r\n", "\r", "\n\n", ",\n", "\n,,\n"]
    },
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "cp1252"]},
    **{module.__name__: module.compress(CLEAN.encode()) for module in [gzip, bz2, lzma]},
    "zip": zipped(ratings=CLEAN),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "decimal comma, spaces, no header": CLEAN[17:].replace(",", " ").replace(".", ","),
    "titles": "Ratings by user and item\nExported, 2024\n\n" + CLEAN,
    "padded title": "Export,,\n" + CLEAN,
    "title, no header": "Export\n" + CLEAN[17:],
    "title, semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "no header": CLEAN[17:],
    "no last line end": CLEAN[:-1],
    "header twice": CLEAN.replace("NA,", "user,item,rating\nNA,"),
    "other names": CLEAN.replace("user,item,rating", "CUSTOMER_ID, Product Code ,Qty"),
    "reordered, with an index": FRAME[["rating", "item", "user"]].to_csv(),
    "quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json": FRAME.to_json(orient="records", indent=1),
    "parquet": FRAME.to_parquet(),
    "parquet with an index": FRAME.set_index("user").to_parquet(),
    "xlsx": workbook(notes=pd.DataFrame({"About": ["An export"]}), data=FRAME),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_rows(read, name):
    assert read(SAME[name]) == ROWS


@pytest.mark.parametrize("text", ["−1", "ë", "€5", "搽榜", "a’s"])
def test_valid_utf8_is_never_taken_for_another_encoding(read, text):
    assert read(f"user,item\n50000,85100A\n50001,{text}\n")[1] == [50001, text]


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["17001.0", "0", "-3"], [17001, 0, -3]),
        ([str(2**53), str(2**53 + 1), "1.0"], [2**53, 2**53 + 1, 1]),
        *(
            (["1", odd], ["1", odd])
            for odd in ["01", "+1", "-0", "-01", "1e3", "1.5", "nan", "inf", "True", str(2**63)]
        ),
        (["True", "false"], ["True", "false"]),
    ],
)
@pytest.mark.parametrize("before", [0, 1200], ids=["early", "late"])
def test_ids_keep_their_spelling(read, cells, ids, before):
    warnings.filterwarnings("ignore", ".*holds integers, and 'nan'")
    text = "user,item\n" + "".join(f"{cell},5\n" for cell in cells[:1] * before + cells)
    assert read(text)[before:] == [[user, 5] for user in ids]


def test_padded_numbers_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 7)
    rng = np.random.default_rng(0)
    plain, padded = ["0", "10", "100", "-5", "0.05", "09:05", "2024-01-02"], ["00", "+5", "-07"]
    for _ in range(200):
        cells = rng.choice(plain * 4 + padded, 6)
        file = io.BytesIO(",".join(cells).encode())
        assert delimited._has_padded_number(file, ",") == np.isin(cells, padded).any()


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


def test_id_dtype(read):
    text = "user,item\n1,2.0\n"
    assert read(text, id_dtype=str) == [["1", "2.0"]]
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


def test_without_a_header_a_time_is_not_taken_for_a_rating(read):
    day = pd.Timestamp("2024-03-13")
    assert read("1,2,1710288000\n") == [[1, 2, day]]
    assert read("2024-03-13,1,2,5\n") == [[1, 2, day, 5]]


def test_ids_that_look_like_names_of_columns_are_data(read):
    assert read("a,b,1\nreader,book,2\n") == [["a", "b", 1], ["reader", "book", 2]]


def test_arguments_override(read):
    text = "Report\nwer,was,user,Note,date\na,b,c,4,x\n"
    assert read(text, user="WER", item=1, rating="Note", time=False) == [["a", "b", 4]]
    assert read("1,2,3\n", user=1, item=0) == [[2, 1, 3]]
    assert read("1,2,3\n", rating=False) == [[1, 2]]
    assert read("1§я§3\n".encode("cp1251"), sep="§", encoding="cp1251") == [[1, "я", 3]]
    assert read("user,user_id,title,movie_id\na,1,b,2\n") == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,hours\n1,2,3.5\n", r"No rating .*\['hours'\]"),
        ("user,item,wann\n1,2,2024-03-13\n", r"No time .*\['wann'\]"),
        ("who,what\na,b\n", "was read as data"),
        ("user,item\nzoë,1\nzoe\u0308,1\n", "two Unicode forms"),
    ],
)
def test_doubts_are_warnings(read, text, message):
    with pytest.warns(UserWarning, match=message):
        assert len(read(text)[0]) == 2


REFUSED = [
    ("", {}, "empty"),
    ("user,item\n", {}, "No row has"),
    ("wer,was,note\na,b,1\n", {}, r"user=.*\['wer', 'was', 'note'\]"),
    ("user_id,artist_id,track_id\n1,2,3\n", {}, "'artist_id' or 'track_id'.*item="),
    ("user,item,item\n1,2,3\n", {}, "'item' or 'item'"),
    (",0,1,2\n0,5,3,1\n", {}, "interactions_from_matrix"),
    ("1,2,3,4,5\n", {}, "no header"),
    (CLEAN, {"user": "name"}, "got 'name'.*columns are"),
    (CLEAN, {"user": 3}, "from 0 to 2"),
    (CLEAN, {"user": 0, "item": "user"}, "of its own"),
    (CLEAN, {"id_dtype": int}, "row 2: 'zoë' is not a plain integer"),
    (CLEAN, {"id_dtype": float}, "id_dtype must be"),
    (CLEAN, {"sep": ""}, "sep must be"),
    (CLEAN, {"encoding": "ascii"}, "encoding='ascii'"),
    (CLEAN + "a,b,good\n", {}, "'rating', row 5: 'good'"),
    (CLEAN + "a,b,inf\n", {}, "row 5: 'inf'"),
    (CLEAN + 'a,b,"1,234"\na,b,"4,5"\n', {}, "'1,234' is ambiguous"),
    ("user;item;plays\n1;2;1.250\n1;3;7\n", {}, "'1.250' is ambiguous"),
    (CLEAN + "a,b,4,5\n", {}, "Row 5 has more cells"),
    (CLEAN + "a,b,4\n" * 1200 + "a,b,4,5\n", {}, "Row 1205 has more cells"),
    ("Title\n" + CLEAN + "a,b,4\n" * 1200 + "a,b,4,5\n", {}, "Row 1206 has more cells"),
    (CLEAN + 'a,"b,4\n', {}, "quote in row 5"),
    (CLEAN + 'a,"b,4\nc,d",5\n', {}, "row 5: .* line break"),
    ("user id item id\n1 2\n3 4\n", {}, "more names"),
    ("Title\nuser,item,date\n1,2,01/02/2024\n", {}, "row 3: .* ambiguous.*time=False"),
    ("user,item,date\n1,2,2024-01-02\n1,3,\n", {}, "row 3: .* missing"),
    ('{"user": 1, "item": 2}\n{"user": 1,\n', {}, "Row 2 is not JSON"),
    (bytes(range(256)), {}, "not Parquet, xlsx, or text"),
    (SAME["gzip"][:-9], {}, "cut short"),
    (SAME["xlsx"][:-50], {}, "cut short"),
    (SAME["parquet"][:-9], {}, "Parquet"),
    (zipped(a=CLEAN, b=CLEAN), {}, "holds 2 files"),
    ("x," * 60_000, {}, "100,000 characters"),
]


@pytest.mark.parametrize(("contents", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_errors_name_the_cause(read, contents, options, message):
    with pytest.raises(ValueError, match=message):
        read(contents, **options)


def test_a_line_past_the_limit_stops_the_reading(read):
    # The damaged end would be the error if the reading went on.
    contents = gzip.compress(CLEAN.encode() + b"x" * (files.MAX_LINE_BYTES + 2**21), 1)[:-20]
    with pytest.raises(ValueError, match="limit of 16 MiB"):
        read(contents)
    with pytest.raises(ValueError, match="limit of 16 MiB"):
        read(CLEAN + "x" * (files.MAX_LINE_BYTES + 1) + "\n")


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match="xlsx extra"):
        read(SAME["xlsx"])


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_result_can_be_edited(save, form):
    frame = pd.DataFrame({"user": [1], "item": [2], "rating": [3.0], "time": [4]})
    X, y = read_interactions(save(getattr(frame, f"to_{form}")(index=False)))
    X.iloc[0] = y[0] = 9
    assert rows(X, y) == [[9, 9, 9, 9]]


def test_read_table(save):
    long = "word, word\n" * 20_000
    frame = pd.DataFrame({"id": ["007", "8"], "text": ["NA", long]})
    for text in [
        "Corpus\n\n" + frame.to_csv(index=False) + ",\n",
        frame.to_csv(index=False, sep="\t"),
        frame.to_json(orient="records", lines=True),
    ]:
        assert read_table(save(text)).to_dict("list") == frame.to_dict("list")
    for lines in [["one two", "three four five"], ["a b", "c d", "e f"], ["a, b", "c, d", "e, f"]]:
        text = pd.DataFrame({"text": lines}).to_csv(index=False)
        assert read_table(save(text)).to_dict("list") == {"text": lines}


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


@pytest.mark.parametrize(
    "header",
    [
        "customer_id,product_name,quantity,stock",
        "user_id,title,rating,content",
        "user_id,page_id,clicks,app",
        "email,product_id,qty,client",
        "user_id,track_id,plays,track_name",
        "client,stock,rate,note",
    ],
)
def test_a_word_with_another_meaning_does_not_win(read, header):
    assert read(f"{header}\na,b,3,c\n") == [["a", "b", 3]]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("user_id,album_id,track_name\n1,2,c\n", "item could be"),
        ("Customer,Item,Rate,Qty\n1,2,9.5,3\n", "rating could be"),
        ("user,101,102,103\n1,5,3,2\n2,1,4,1\n", "interactions_from_matrix"),
        ("user,item,date\n1,2,24/01/31\n1,3,23/12/25\n", "year may be first or last"),
        ("user,item,date\n1,2,31012024\n1,3,01022024\n", "year last"),
        ('{"user": 1, "item": 3}\n{"user": 1, "item": [1, 2]}\n', "row 2.*explode"),
    ],
)
def test_what_would_be_misread_is_refused(read, contents, words):
    with pytest.raises(ValueError, match=words):
        read(contents)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("user,item\n1,5\nNULL,6\nNULL,7\n", "'NULL' in 2 of"),
        ("user,isbn\n1,9.78031E+12\n2,9.78031E+12\n", "lost digits"),
        ("".join(f"{row},7,8\n" for row in range(9)), "counts the rows"),
        ("user,item,time\n" + "1,2,1700000000\n" * 20 + "1,2,0\n", "row 22 holds 0"),
    ],
)
def test_likely_damage_is_pointed_out(read, contents, words):
    with pytest.warns(UserWarning, match=words):
        read(contents)
