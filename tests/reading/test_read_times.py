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
    with pytest.warns(UserWarning, match=r"No time .*\['wann'\]"):
        read("user\titem\twann\n" + text)


def test_long_ids_are_told_from_unix_times(read):
    day = pd.Timestamp("2024-03-13")
    assert read("1,1710288000,4\n") == [[1, 1710288000, 4]]
    assert [row[1] for row in read("1,1710288000,1\n2,1710288007,35\n")] == [1710288000, 1710288007]
    assert read("1000000001,7,4,1710288000\n") == [[1000000001, 7, day, 4]]
    assert read("1,1710288000,700\n", user=0, item=1) == [[1, 1710288000, 700]]
    with pytest.warns(UserWarning, match="Column 1 .* taken for times"):
        assert read("1,1710288000,700\n") == [[1, 700, day]]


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
    with pytest.warns(UserWarning, match="without the times of day in 'Time'"):
        assert read("user,item,Date,Time\n1,2,2024-03-13,10:30\n") == [[1, 2, day]]
    with pytest.raises(ValueError, match="time could be 'order_date' or 'review_date'"):
        read("user,item,order_date,review_date\n1,2,2024-03-13,2024-03-14\n")


def as_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_ids_in_the_range_of_unix_times_recur_and_times_do_not(read):
    plays = [[1_500_000_001 + 977 * (n // 4), 31 + n % 5, 20 + 7 * n] for n in range(16)]
    assert read(as_text(plays)) == plays
    swapped = [[item, user, count] for user, item, count in plays]
    assert read(as_text(swapped)) == swapped
    assert read(as_text([*row[:2], "view"] for row in plays), rating=False) == [
        row[:2] for row in plays
    ]
    orders = [[7 + n // 4, time, item] for n, (time, item, _) in enumerate(plays)]
    with pytest.warns(UserWarning, match="taken for times"):
        assert [row[:2] for row in read(as_text(orders))] == [row[::2] for row in orders]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lambda n: [1_600_000_000 + n // 3, 70 + n % 4, 31 + n], "taken for ids"),
        (lambda n: [7 + n % 4, 1_600_000_000 + 99 * n, 1 + n % 5], "taken for ids"),
        (lambda n: [7, "2024-03-13", f"10:{n:02}:00", 31 + n], "item, but holds times of day"),
        (lambda n: [7, 31 + n, 1_600_000_000_000_000 + n], "If they are times"),
    ],
)
def test_times_that_were_read_as_something_else_are_mentioned(read, row, message):
    with pytest.warns(UserWarning, match=message):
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


def test_a_new_year_without_years_is_pointed_out(read):
    with pytest.warns(UserWarning, match="January was put before its December"):
        read("user,item,date\n1,2,12-30\n1,3,1-2\n", time_format="%m-%d")


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("order_number", "3", r"No time .*\['order_number'\]"),
        ("Order #", "3", r"No time .*\['Order #'\]"),
        ("date,hour", "2024-03-13,9", r"pass time=\['date', 'hour'\]"),
        ("date,Time of day", "2024-03-13,9:30", r"pass time=\['date', 'Time of day'\]"),
        ("WEEK_NO", "3", r"No time .*\['WEEK_NO'\]"),
        ("day,month,year", "1,2,2024", r"Pass time=\['year', 'month', 'day'\]"),
        ("Date,Time", "2024-03-13,10:30", r"pass time=\['Date', 'Time'\]"),
    ],
)
def test_what_could_order_the_rows_is_offered_as_the_time_alone(read, header, cells, message):
    with pytest.warns(UserWarning, match=message) as caught:
        read(f"user,item,{header}\n1,2,{cells}\n")
    assert len(caught) == 1
