"""Encodings, compression and file formats."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import CLEAN, FRAME, ROWS, rows, workbook, zipped

from sklearn_recsys._io import files, read_table
from sklearn_recsys.datasets import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SAME = {
    "clean": CLEAN,
    **{f"sep {sep!r}": CLEAN.replace(",", sep) for sep in ["\t", ";", "|", "::", "  ", " , "]},
    **{
        f"ends {end!r}": CLEAN.replace("\n", end) for end in ["\r\n", "\r", "\n\n", ",\n", "\n,,\n"]
    },
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "cp1252"]},
    **{module.__name__: module.compress(CLEAN.encode()) for module in [gzip, bz2, lzma]},
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zstd after a skippable frame": b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    + pa.compress(CLEAN.encode(), "zstd", asbytes=True),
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
    "two byte-order marks": "\ufeff" + CLEAN.replace("NA,", "\ufeffuser,item,rating\nNA,"),
    "other names": CLEAN.replace("user,item,rating", "CUSTOMER_ID, Product Code ,Qty"),
    "reordered, with an index": FRAME[["rating", "item", "user"]].to_csv(),
    "quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "objects over lines": "\r\n".join(
        json.dumps(row, indent=1) for row in FRAME.to_dict("records")
    ),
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


def test_the_name_of_a_file_does_not_decide_its_format(tmp_path):
    for name, contents in [("plain.csv.gz", CLEAN.encode()), ("packed.xz", SAME["gzip"])]:
        (tmp_path / name).write_bytes(contents)
        assert rows(*read_interactions(tmp_path / name)) == ROWS


def test_a_line_past_the_limit_stops_the_reading(read):
    # The damaged end would be the error if the reading went on.
    contents = gzip.compress(CLEAN.encode() + b"x" * (files.MAX_LINE_BYTES + 2**21), 1)[:-20]
    with pytest.raises(ValueError, match="limit of 16 MiB"):
        read(contents)
    with pytest.raises(ValueError, match="limit of 16 MiB"):
        read(CLEAN + "x" * (files.MAX_LINE_BYTES + 1) + "\n")


@pytest.mark.parametrize("module", [bz2, lzma])
def test_a_long_line_stops_the_unpacking_too(read, monkeypatch, module):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", files.BLOCK)
    with pytest.raises(ValueError, match="longer than the limit"):
        read(module.compress(CLEAN.encode() + b"x" * 4 * files.BLOCK)[:-5])


def streams(module):
    return [module.compress(line) for line in CLEAN.encode().splitlines(keepends=True)]


def test_xz_streams_may_be_padded(read):
    assert read(bytes(4).join(streams(lzma)) + bytes(8)) == ROWS


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_joined_streams_are_read_whole_or_refused(read, module):
    header, first, *rest = streams(module)
    assert read(b"".join([header, first, *rest])) == ROWS
    for at in range(3):
        damaged = bytearray(b"".join(rest))
        damaged[at] ^= 1
        with pytest.raises(ValueError, match="damaged"):
            read(header + first + damaged)


def test_text_may_start_like_bzip2(read):
    assert read("BZh91,7,4\nab,8,5\n") == [["BZh91", 7, 4], ["ab", 8, 5]]


def test_bytes_in_parquet(read):
    blobs = [b"\xff\x00", b"\xfe", None]
    assert read(FRAME.assign(image=blobs).to_parquet()) == ROWS
    assert read(FRAME.assign(item=FRAME["item"].str.encode("utf-8")).to_parquet()) == ROWS
    with pytest.warns(UserWarning, match="dropped 1 row"):
        assert [row[0] for row in read(FRAME.assign(user=blobs).to_parquet())] == ["ff00", "fe"]


def test_a_nan_id_in_parquet_is_missing(read):
    file = io.BytesIO()
    pq.write_table(pa.table({"user": [1.0, float("nan")], "item": [31, 32]}), file)
    with pytest.warns(UserWarning, match="dropped 1 row"):
        assert read(file.getvalue()) == [[1, 31]]


@pytest.mark.parametrize(
    "records",
    [
        [{"user": 1, "events": [{"item": 31}, {"item": 32}]}],
        [{"user": {"id": 1}, "item": 31}, {"user": {"id": 1}, "item": 32}],
        [{"user": 1, "items": [31, 32]}],
        [{"status": "ok", "data": [{"user": 1, "item": 31}, {"user": 1, "item": 32}]}],
    ],
)
@pytest.mark.parametrize("options", [{}, {"item": "aid"}])
def test_nested_json_is_refused_with_the_way_to_flatten_it(read, records, options):
    with pytest.raises(ValueError, match="json_normalize") as caught:
        read("\n".join(map(json.dumps, records)), **options)
    assert "pass layout=" not in str(caught.value)


def test_an_id_in_json_may_hold_a_line_break(read):
    assert read(json.dumps([{"title": "Kites\npart 2"}]), user=False) == [[0, "Kites\npart 2"]]


def test_decimal_ids_in_parquet(read):
    frame = pd.DataFrame({"user": [Decimal("17.00")], "item": Decimal(8), "rating": Decimal("4.5")})
    assert read(frame.to_parquet()) == [[17, 8, 4.5]]


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match="xlsx extra"):
        read(SAME["xlsx"])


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


REFUSED = [
    ("// An export\n" + SAME["json lines"], {}, "Row 1 is not JSON.*'// An export'"),
    ("An export\n\n" + SAME["objects over lines"], {}, "no title or comment"),
    ("", {}, "empty"),
    (CLEAN, {"encoding": "ascii"}, "encoding='ascii'"),
    ('{"user": 1, "item": 2}\n{"user": 1,\n', {}, "Row 2 is not JSON"),
    (bytes(range(256)), {}, "not Parquet, a workbook, or text"),
    *((SAME[name][:-9], {}, "cut short") for name in ["gzip", "bz2", "lzma", "zstd"]),
    (CLEAN, {"sheet": "Jan"}, "sheet= is for a workbook"),
    *(
        (SAME[name][:24] + bytes(9) + SAME[name][33:], {}, "damaged")
        for name in ["gzip", "bz2", "lzma"]
    ),
    ("user,item\n1,、\n".encode("shift_jis"), {}, "or pass encoding="),
    (SAME["xlsx"][:-50], {}, "cut short"),
    (SAME["parquet"][:-9], {}, "Parquet"),
    (
        CLEAN.encode("utf-8-sig") + b"ab,\xe9,1\n",
        {},
        "UTF-8, but line 5 is not, at the byte 0xE9 after 'ab,'",
    ),
    (CLEAN.encode("utf-16") + b"\x00\xdc\n\x00", {}, "UTF-16LE, but line 5 is not"),
    (zipped(a=CLEAN, b=CLEAN), {}, "holds 2 files"),
]


@pytest.mark.parametrize(("contents", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_errors_name_the_cause(read, contents, options, message):
    with pytest.raises(ValueError, match=message):
        read(contents, **options)


@pytest.mark.parametrize(("name", "encoding"), [("Иван", "cp1251"), ("足球", "gbk")])
def test_text_that_windows_1252_would_garble_is_refused(read, name, encoding):
    contents = f"user,item\n{name},1\n".encode(encoding)
    with pytest.raises(ValueError, match="pass encoding="):
        read(contents)
    assert read(contents, encoding=encoding) == [[name, 1]]


@pytest.mark.parametrize("name", ["José", "Иван", "“quiet”"])
def test_one_bad_byte_in_utf8_is_named_by_its_line(read, name):
    with pytest.raises(ValueError, match=r"line 3 is not, at the byte 0xE2 .* that line\.$"):
        read(f"user,item\n{name},1\n".encode() + b"a\xe2 b,2\n")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["CONCEIÇÃO", "Väinö Hämäläinen", "“Café…”", "Größe"])
def test_western_text_is_read_in_silence(read, name):
    assert read(f"user,item\n{name},1\n".encode("cp1252")) == [[name, 1]]
