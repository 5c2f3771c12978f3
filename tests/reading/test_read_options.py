"""One person's file, event types and spellings of missing values."""

import pandas as pd
import pytest

from sklearn_recsys.datasets import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EVENTS = "user,item,action\n1,31,view\n1,31,Purchase\n2,32,VIEW\n"
WORTH = {"view": 1, "purchase": 5}
UNRATED = "user,item,rating\n" + "".join(
    f"{n},3{n},{r}\n" for n, r in enumerate([-1, 9, 7, -1, 10, 8, 6])
)


def test_one_persons_file(read):
    day = pd.Timestamp("2024-03-13")
    assert read("Title,Your Rating\nRed Fox,8\n", user=False) == [[0, "Red Fox", 8]]
    assert read("31,4,2024-03-13\n", user=False, id_dtype=str) == [["0", "31", day, 4]]
    assert read("31 4\n32 5\n", user=False) == [[0, 31, 4], [0, 32, 5]]
    names = "Red Fox\nOld Owl\nGrey Sea\n"
    assert read("Title\n" + names, user=False) == [[0, name] for name in names.splitlines()]
    with pytest.raises(ValueError, match=r"a header or data.*item="):
        read(names, user=False)
    assert read(names, user=False, item=0) == [[0, name] for name in names.splitlines()]


def test_event_types_become_numbers(read):
    expected = [[1, 31, 1], [1, 31, 5], [2, 32, 1]]
    assert read(EVENTS, values=WORTH) == read(EVENTS, rating="action", values=WORTH) == expected
    assert read(EVENTS.partition("\n")[2], values=WORTH) == expected
    assert read("user,item,behavior_type\n1,31,1\n2,32,4.0\n", values={1: 1, 4: 9}) == [
        [1, 31, 1],
        [2, 32, 9],
    ]
    with pytest.warns(UserWarning, match="dropped 2 rows"):
        assert read(EVENTS, values={"purchase": 1}, missing="view") == [[1, 31, 1]]


@pytest.mark.parametrize(
    "text",
    [
        EVENTS,
        EVENTS.replace("action", "kind"),
        "user,item,behavior_type\n1,31,1\n2,32,4\n",
        "user,item,event\n" + "1,31,view\n" * 1200 + "1,31,order\n",
    ],
    ids=["named", "usual words", "numbers", "late"],
)
def test_event_types_are_found_and_kept(read, text):
    found = read(text)
    assert {str(row[2]).lower() for row in found} == {
        line.split(",")[2].lower() for line in text.splitlines()[1:]
    }
    assert read(text, event=False) == [row[:2] for row in found]


@pytest.mark.parametrize("cells", [[f"gig {n}" for n in range(40)], ["0.5", "2"], ["", ""]])
def test_a_column_that_is_only_named_like_event_types_is_left_out(read, cells):
    assert read("user,item,event\n" + "".join(f"1,2,{cell}\n" for cell in cells))[0] == [1, 2]


def test_missing_ids_and_ratings(read):
    with pytest.warns(UserWarning, match="dropped 2 rows"):
        assert read("user,item\nNA,31\n7,32\nna,33\n", missing=["NA"]) == [[7, 32]]
    for text in [
        UNRATED,
        UNRATED.replace("-1", "-1.0"),
        UNRATED.replace(",", ";").replace("-1", "-1,0"),
    ]:
        for missing in [-1, ["-1"]]:
            with pytest.warns(UserWarning, match="dropped 2 rows"):
                assert [row[2] for row in read(text, missing=missing)] == [9, 7, 10, 8, 6]


def test_a_number_for_no_rating_costs_no_user_their_rows(read):
    with pytest.warns(UserWarning, match="dropped 1 row"):
        found = read("user,item,rating\n99,31,4\n7,31,99\n7,32,3\n", missing=99)
    assert found == [[99, 31, 4], [7, 32, 3]]


def test_minus_one_is_refused_among_ratings_but_not_among_quantities(read):
    with pytest.raises(ValueError, match=r"-1 in 2 of its rows.*missing=-1.*missing=''"):
        read(UNRATED)
    assert [row[2] for row in read(UNRATED, missing="")] == [-1, 9, 7, -1, 10, 8, 6]
    assert read(UNRATED.replace("rating", "quantity")) == read(UNRATED, missing="")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,item,action\n", {"event": "action"}, "and no rows"),
        ("user,item,action\n", {"event": "action", "values": WORTH}, "and no rows"),
        (EVENTS, {"event": "action", "layout": "lists"}, "does not go with layout="),
        ("title,rating\na,4\n", {}, "user=False"),
        (EVENTS, {"values": {"view": 1}}, "row 3: 'Purchase' is not in values="),
        (EVENTS, {"rating": "action"}, "'view' is not a finite number.*values="),
        ("user,item\n1,2\n", {"values": WORTH}, "No column has the words"),
        (EVENTS, {"values": WORTH, "rating": False}, "needs a column"),
        *((EVENTS, {"values": bad}, "finite number") for bad in [{}, ["view"], {"view": "1"}]),
        (EVENTS, {"missing": [None]}, "missing must be"),
    ],
)
def test_errors_name_the_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_event_types_before_the_item_are_not_silently_the_item(read):
    text = "7,view,31\n7,buy,32\n"
    assert read(text, values={"view": 1, "buy": 5}) == [[7, 31, 1], [7, 32, 5]]
    assert read(text) == [[7, 31, "view"], [7, 32, "buy"]]


def test_event_types_can_be_kept(save, read):
    text = "user,action,item,date\n1,view,31,2024-03-13\n,view,31,\n2, buy ,32,2024-03-14\n"
    with pytest.warns(UserWarning, match="dropped 1 row"):
        X, y = read_interactions(save(text), event="action")
    assert list(X) == ["user", "item", "time", "event"]
    assert (X["event"].tolist(), y) == (["view", "buy"], None)
    assert read("1,4,31\n2,1.0,32\n", event=1) == [[1, 31, 4], [2, 32, 1]]
    worth = read(EVENTS.lower(), event="action", values=WORTH)
    assert worth == [[1, 31, "view", 1], [1, 31, "purchase", 5], [2, 32, "view", 1]]


def test_event_types_take_their_commonest_letter_case(read):
    found = read(EVENTS + "2,33,VIEW\n2,34,purchase.\n", event="action")
    assert [row[2] for row in found] == ["VIEW", "Purchase", "VIEW", "VIEW", "Purchase"]


def test_event_types_stay_with_their_rows(read):
    with pytest.warns(UserWarning, match="dropped 1 row"):
        found = read("user,item,qty,type\n1,31,,buy\n1,32,2,view\n1,33,3,buy\n", event="type")
    assert found == [[1, 32, "view", 2], [1, 33, "buy", 3]]


def test_a_quantity_for_purchases_alone_loses_no_views_unnoticed(read):
    text = "user,item,qty,type\n1,31,{},view\n1,32,2,buy\n1,32,-2,return\n"
    with pytest.raises(ValueError, match=r"'qty' is empty in every row of the type 'view'.*=False"):
        read(text.format(""), event="type")
    assert [row[3] for row in read(text.format(0))] == [0, 2, -2]
    assert len(read(text.format(""), event="type", rating=False)) == 3


@pytest.mark.parametrize("values", [None, {"view": 1}])
@pytest.mark.parametrize("cell", ["", " ", "N/A"])
def test_a_missing_event_type_is_an_error(read, cell, values):
    with pytest.raises(ValueError, match="'action', row 3: the event type is missing"):
        read(f"user,item,action\n1,31,view\n1,32,{cell}\n", event="action", values=values)
