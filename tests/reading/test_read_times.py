"""Which column holds the time."""

import datetime as dt

import pandas as pd
import pytest
from exports import workbook

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MOMENTS = pd.to_datetime(["2024-03-13", "2024-03-14", "2024-04-02"])
SPELLINGS = [
    "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.000+00:00", "%Y%m%dT%H%M%S", "%Y/%m/%d", "%d.%m.%Y",
    "%m/%d/%y %I:%M %p", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %Y %H:%M:%S GMT+0000 (UTC)", "%Y%m%d",
]  # fmt: skip
TIMES = [list(MOMENTS.strftime(spelling)) for spelling in SPELLINGS]
TIMES.append([str(int(moment.timestamp())) for moment in MOMENTS])


@pytest.mark.parametrize("times", TIMES, ids=lambda times: times[0])
def test_a_time_is_recognised_in_every_position_and_under_any_name(read, times):
    pairs = [["ann", "tea"], ["bob", "jam"], ["cy", "egg"]]
    for at in range(3):
        lines = [[*pair[:at], time, *pair[at:]] for pair, time in zip(pairs, times, strict=True)]
        text = "\n".join(map("\t".join, lines))
        assert read(text) == [[*pair, time] for pair, time in zip(pairs, MOMENTS, strict=True)]
    with pytest.raises(ValueError, match="'wann' may be the time"):
        read("user\titem\twann\n" + text)


def test_long_ids_are_told_from_unix_times(read):
    day = pd.Timestamp("2024-03-13")
    assert read("1,1710288000,4\n") == [[1, 1710288000, 4]]
    assert [row[1] for row in read("1,1710288000,1\n2,1710288007,35\n")] == [1710288000, 1710288007]
    assert read("1000000001,7,4,1710288000\n") == [[1000000001, 7, day, 4]]
    assert read("1,1710288000,700\n", user=0, item=1) == [[1, 1710288000, 700]]
    with pytest.raises(ValueError, match=r"Column 1 .* may be times or ids"):
        read("1,1710288000,700\n")
    assert read("1,1710288000,700\n", user=0, item=2) == [[1, 700, day]]


def test_ids_like_dates_stay_ids(read):
    assert read("ann,1001-05,4\nbob,Mars 2000,3\n") == [
        ["ann", "1001-05", 4],
        ["bob", "Mars 2000", 3],
    ]


def test_of_two_times_the_readable_one_is_used(read):
    day = pd.Timestamp("2024-03-13")
    assert read('user,item,reviewTime,unixReviewTime\n1,2,"03 13, 2024",1710288000\n') == [
        [1, 2, day]
    ]
    assert read("user,item,timestamp,date\n1,2,,2024-03-13\n") == [[1, 2, day]]
    with pytest.raises(ValueError, match="time could be 'order_date' or 'review_date'"):
        read("user,item,order_date,review_date\n1,2,2024-03-13,2024-03-14\n")


def as_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_ids_in_the_range_of_unix_times_recur_and_times_do_not(read):
    plays = [[1_500_000_001 + 977 * (n // 4), 31 + n % 5, 20 + 7 * n] for n in range(16)]
    assert read(as_text(plays)) == plays
    swapped = [[item, user, count] for user, item, count in plays]
    assert read(as_text(swapped)) == swapped
    viewed = [[*row[:2], "view"] for row in plays]
    assert read(as_text(viewed)) == viewed
    orders = [[7 + n // 4, time, item] for n, (time, item, _) in enumerate(plays)]
    with pytest.raises(ValueError, match="may be times or ids"):
        read(as_text(orders))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lambda n: [1_600_000_000 + n // 3, 70 + n % 4, 31 + n], "times or ids"),
        (lambda n: [7 + n % 4, 1_600_000_000 + 99 * n, 1 + n % 5], "times or ids"),
        (lambda n: [7, "2024-03-13", f"10:{n:02}:00", 31 + n], "where the item belongs"),
        (lambda n: [7, 31 + n, 1_600_000_000_000_000 + n], "may be the time"),
    ],
)
def test_times_that_could_be_read_as_something_else_are_refused(read, row, message):
    with pytest.raises(ValueError, match=message):
        read(as_text(map(row, range(16))))


@pytest.mark.parametrize("date", ["13-03-24", "13/Mar/2024:10:00:00"])
def test_a_date_that_cannot_be_read_is_not_the_item(read, date):
    with pytest.raises(ValueError, match="is not a date"):
        read(f"7,{date},31\n")
    assert read(f"7,{date},31\n", time=False) == [[7, 31]]


@pytest.mark.parametrize(
    ("header", "cells", "options", "time"),
    [
        ("Date,Time", "13-03-2024,09:10:11", {}, "2024-03-13 09:10:11"),
        ("Time,Date", "9:10 PM,3/13/24", {}, "2024-03-13 21:10"),
        ("date,time", "20240313,00:00:00", {}, "2024-03-13"),
        ("date,hour", "2024-03-13,9", {}, "2024-03-13 09:00"),
        ("day,month,year", "1,2,2024", {}, "2024-02-01"),
        ("Year,Month,Day,Hour,Minute", "2024.0,Feb,1,9,5", {}, "2024-02-01 09:05"),
        ("Jahr,Monat", "2024,2", {}, "2024-02-01"),
        ("d,t", "010224,0905", {"time_format": "%d%m%y %H%M"}, "2024-02-01 09:05"),
        ("when", "01/02/2024 09:00+0100", {"time_format": "%d/%m/%Y %H:%M%z"}, "2024-02-01 08:00"),
        ("d,t", "1012024,130", {"time_format": "%d%m%Y %H%M"}, "2024-01-01 01:30"),
        ("d,t", "2024-03-13,15", {"time_format": "%Y-%m-%d %H%M%S"}, "2024-03-13 00:00:15"),
        ("when", "111", {"time_format": "%m%d"}, "2000-01-11"),
        ("when", "2-29", {"time_format": "%m-%d"}, "2000-02-29"),
    ],
)
def test_times_in_several_columns_or_in_a_pattern(read, header, cells, options, time):
    found = read(f"user,item,{header}\n1,2,{cells}\n", time=header.split(","), **options)
    assert found == [[1, 2, pd.Timestamp(time)]]


def test_a_date_and_a_time_of_day_that_are_stored_as_such(read):
    frame = pd.DataFrame({"user": [1], "item": 2, "d": MOMENTS[0], "t": dt.time(9, 10)})
    for contents in [workbook(log=frame), frame.to_parquet()]:
        assert read(contents, time=("d", "t")) == [[1, 2, pd.Timestamp("2024-03-13 09:10")]]


@pytest.mark.parametrize(
    ("header", "cells", "options", "message"),
    [
        ("d,t", "2024-03-13,", {}, "'t', row 2: a part of the time is missing"),
        ("d,t", "2024-03-13 08:00,09:00", {}, "not a date without a time of day"),
        ("d,t", "2024-03-13,930", {}, "'930' is not an hour.*time_format="),
        ("year,month,day", "24,3,13", {}, "'24' is not a year of four digits"),
        ("year,day", "2024,3", {}, "'day' stands where the month belongs"),
        ("date,minute", "2024-03-13,9", {}, "'minute' stands where the hour belongs"),
        ("year,month,day", "2024,13,3", {}, "is not a date"),
        ("d,t", "01/02/2024,09:00", {}, "ambiguous.*time_format="),
        ("d", "13/03/2024", {"time_format": "%m/%d/%Y"}, "row 2: .* does not fit"),
        ("d", "3:00 PM", {"time_format": "%H:%M %p"}, "would ignore AM and PM"),
        ("d", "12:30", {"time_format": "%I:%M"}, "before noon"),
        ("d", "2024-03-13", {"time_format": "%Y-%M-%d"}, "The month is %m"),
        ("d", "2024-03-13 9", {"time_format": "%Y-%M-%d %H"}, "The month is %m"),
        ("d", "now", {"time_format": "%Y"}, "does not fit"),
        ("d", "13", {"time_format": "%Q"}, "not a strptime pattern"),
        ("d", "13", {"time_format": "dd/mm/yyyy"}, "must be a strptime pattern"),
        ("d", "13", {"time_format": "%d", "time": None}, "needs a column of times"),
        ("d", "13", {"time": []}, "1 to 6 columns"),
        ("d", "13", {"time": ["d", "item"], "item": "item"}, "of its own"),
    ],
)
def test_times_that_cannot_be_joined_or_do_not_fit(read, header, cells, options, message):
    with pytest.raises(ValueError, match=message):
        read(f"user,item,{header}\n1,2,{cells}\n", **{"time": header.split(",")} | options)


def test_a_new_year_without_years_is_refused(read):
    with pytest.raises(ValueError, match="January may be before its December or after"):
        read("user,item,date\n1,2,12-30\n1,3,1-2\n", time_format="%m-%d")


@pytest.mark.parametrize(
    ("header", "cells", "time"),
    [
        ("Date,Time", "2024-03-13,10:30", "2024-03-13 10:30"),
        ("time,date", "9:10 PM,13.03.2024", "2024-03-13 21:10"),
        ("date,Time of day", "20240313,9:30", "2024-03-13 09:30"),
        ("date,hour", "2024-03-13,9", "2024-03-13 09:00"),
        ("day,month,year", "1,2,2024", "2024-02-01"),
        ("timestamp,hour", "1710288000,9", "2024-03-13"),
        ("Date,Time", "2024-03-13 08:00,10:30", "2024-03-13 08:00"),
    ],
)
def test_a_time_in_several_columns_is_joined_unasked(read, header, cells, time):
    assert read(f"user,item,{header}\n1,2,{cells}\n") == [[1, 2, pd.Timestamp(time)]]


@pytest.mark.parametrize("name", ["order_number", "Order #", "WEEK_NO"])
def test_what_could_order_the_rows_is_offered_as_the_time(read, name):
    with pytest.warns(UserWarning, match=f"{name}.* in order.*time="):
        assert read(f"user,item,{name}\n1,2,3\n") == [[1, 2]]


def test_a_row_with_no_time_is_dropped_and_counted(read):
    text = "user,item,date,action\n1,2,2024-03-13,buy\n1,3,,buy\n2,3,2024-03-14,buy\n"
    with pytest.warns(UserWarning, match="dropped 1 row with no id or no time"):
        assert [row[:2] for row in read(text)] == [[1, 2], [2, 3]]
    with pytest.raises(ValueError, match=r"every row of the type 'view'.*time=False"):
        read(text + "2,4,,view\n")
    with pytest.raises(ValueError, match=r"empty in most rows.*time=False"):
        read(text + "2,4,,buy\n" * 2)


def test_a_stray_unix_time_is_a_date_like_the_others(read):
    text = "user,item,time\n" + "1,2,1710288000\n" * 20
    assert [row[2].year for row in read(text + "1,2,0\n")[-2:]] == [2024, 1970]
    with pytest.raises(ValueError, match="row 22: 1710288000000 is not a Unix time in the others"):
        read(text + "1,2,1710288000000\n")


def test_a_spreadsheets_serial_numbers_are_dates_under_that_name(read):
    assert read("user,item,Order date\n1,2,45364.5\n") == [[1, 2, pd.Timestamp("2024-03-13 12:00")]]
    assert read("user,item,time\n1,2,45364\n") == [[1, 2, 45364]]
    with pytest.raises(ValueError, match="'45364 10:30' is not a date"):
        read("user,item,Date,Time\n1,2,45364,10:30\n")
