"""Which column holds the time."""

import pandas as pd
import pytest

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
