import datetime as dt

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys._data.times import is_date, parse_times

MOMENTS = pd.Series(pd.to_datetime(["2024-03-02 18:30", "2023-12-31 09:05", "2024-01-10 00:00"]))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        " %Y-%m-%d  %I:%M %p ",
        "%d/%m/%Y %H:%M",
        "%d.%m.%Y, %H:%M:%S",
        "%d-%m-%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d %b %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_spellings(spelling):
    np.testing.assert_array_equal(parse_times(MOMENTS.dt.strftime(spelling), "t"), MOMENTS)


@pytest.mark.parametrize(
    "convert",
    [
        lambda s: s,
        lambda s: s.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda s: s.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").astype(str),
        lambda s: s.astype(object),
        lambda s: s.astype("category"),
        lambda s: s.astype(str).astype("category"),
        lambda s: s.astype("timestamp[us][pyarrow]"),
        lambda s: s.dt.to_period("min"),
        lambda s: s.dt.strftime("%d/%m/%Y %H:%M").set_axis([7, 7, 1]),
    ],
)
def test_containers_and_zones(convert):
    times = parse_times(convert(MOMENTS), "t")
    assert times.dtype.kind == "M"
    np.testing.assert_array_equal(times, MOMENTS)


@pytest.mark.parametrize("dtype", [object, "date32[pyarrow]"])
def test_date_objects(dtype):
    times = parse_times(pd.Series([dt.date(2024, 3, 2), dt.date(1999, 1, 5)], dtype=dtype), "t")
    np.testing.assert_array_equal(times, np.array(["2024-03-02", "1999-01-05"], "datetime64[D]"))


def test_one_column_may_mix_spellings_and_offsets():
    text = ["2024-03-13T10:00+01:00", "Wed Mar 13 2024 10:00:00 GMT+0100 (CET)", "13/3/2024 9:00"]
    assert (parse_times(pd.Series(text), "t") == np.datetime64("2024-03-13T09:00")).all()


@pytest.mark.parametrize("dtype", ["int64", "Int64", "int64[pyarrow]", object, str, "category"])
def test_numbers_stay_exact_numbers(dtype):
    numbers = [10, 9, 2**53 + 1]
    times = parse_times(pd.Series(numbers).astype(dtype), "t")
    assert times.dtype == np.int64
    assert times.tolist() == numbers


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        (["01/01/2024", "01/02/2024"], "ambiguous"),
        (["13/01/2024", "01/13/2024"], "month first"),
        (["2024-01-05", "2024-13-01"], "not a date"),
        (["13/01/2024", "31/02/2024"], "not a date"),
        (["2024-01-05", "24-03-13"], "not a date"),
        (["2024-01-05", "10:30"], "not a date"),
        (["2024-01-05", "March 5"], "not a date"),
        (["2024-01-05", "today"], "not a date"),
        (["2024-01-05", "1360000000"], "not a date"),
        (["2024-01-05", ""], "not a date"),
        (["5", "2024-01-05"], "not a number"),
        (["2024-01-05", None], "missing"),
        ([pd.Timestamp(0), pd.NaT], "missing"),
        ([1, np.nan], "missing"),
        ([1, np.inf], "not finite"),
    ],
)
def test_errors_name_the_column_and_row(values, problem):
    with pytest.raises(ValueError, match=f"'when', row 1: .*{problem}"):
        parse_times(pd.Series(values, index=[8, 9]), "when")


def test_day_and_month_are_right_or_refused():
    rng = np.random.default_rng(0)
    for _ in range(20):
        days = pd.Series(np.datetime64("2020-01-01") + rng.integers(1500, size=2))
        for spelling in ["%d/%m/%Y", "%m/%d/%Y"]:
            text = days.dt.strftime(spelling)
            if (days.dt.day > 12).any() or (days.dt.day == days.dt.month).all():
                np.testing.assert_array_equal(parse_times(text, "t"), days)
            else:
                with pytest.raises(ValueError, match="ambiguous"):
                    parse_times(text, "t")


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2024-01-15 10:00:00", "2024-01-15T10:00"),
        ("20240115T100000", "2024-01-15T10:00"),
        ("15/01/2024 10:00", "2024-01-15T10:00"),
        (dt.datetime(2024, 1, 15, 10), "2024-01-15T10:00"),
        ("2024-01-15 10:00:00 -0500 EST", "2024-01-15T15:00"),
        ("2024-01-15 10:00 (UTC+9)", "2024-01-15T01:00"),
        ("MON, 15 JAN 2024 10:00 PM GMT", "2024-01-15T22:00"),
        ("15/01/2024 10:00:00,5", "2024-01-15T10:00:00.5"),
        ("15-Jan-70", "1970-01-15"),
        ("15 January 69 10:00", "1969-01-15T10:00"),
        ("15/01/70", "1970-01-15"),
        ("15-Jan-68", "2068-01-15"),
        ("29/02/1600", "1600-02-29"),
        ("9999-12-31 10:00:00", "9999-12-31T10:00"),
    ],
)
def test_a_time_depends_neither_on_the_rows_before_nor_on_the_version_of_pandas(text, time):
    before = ["2024-01-01T10:00:00+09:00", "13/01/2024 10:00 -0500"]
    times = parse_times(pd.Series([*before, text]), "t")
    expected = np.array(["2024-01-01T01:00", "2024-01-13T15:00", time], "datetime64[us]")
    np.testing.assert_array_equal(times, expected)


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-15 10:00:00 EST",
        "15/01/2024 10:00CET",
        "2024-01-15 10:00 (EST)",
        "2024-01-15 10:00 EST+9",
        "Mon Jan 15 10:00:00 PST 2024",
    ],
)
def test_the_name_of_a_zone_is_refused(text):
    assert is_date(text)
    with pytest.raises(ValueError, match=r"row 0: .* names its time zone"):
        parse_times(pd.Series([text]), "t")
