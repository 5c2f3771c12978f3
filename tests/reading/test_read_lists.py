"""Files that are not tables: lists, baskets and blocks."""

import numpy as np
import pandas as pd
import pytest
from exports import workbook

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LISTS = "7 31 32 33\n8 32\n9 34 31\n10\n11 33 35 31\n12 35\n"
PAIRS = [[int(u), int(i)] for u, *items in map(str.split, LISTS.splitlines()) for i in items]
BASKETS = "figs,goat cheese,rice\nrice\nfigs,leeks\ngoat cheese\nleeks,rice,figs\nfigs\n"
IN_BASKETS = [
    [n, item] for n, line in enumerate(BASKETS.splitlines(), 1) for item in line.split(",")
]
BLOCKS = "12:\n801,4,2003-02-17\n802,2,2003-05-20\n9:\n801,5,2004-01-30\n"
IN_BLOCKS = [
    [801, 12, pd.Timestamp("2003-02-17"), 4],
    [802, 12, pd.Timestamp("2003-05-20"), 2],
    [801, 9, pd.Timestamp("2004-01-30"), 5],
]


def each_line(spell):
    return "".join(spell(user, items) + "\n" for user, *items in map(str.split, LISTS.splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        LISTS,
        *(LISTS.replace(" ", sep) for sep in [",", ", ", ";", "\t", "|", "::", "  "]),
        *(LISTS.replace("\n", end) for end in ["\r\n", "\r", " \n\n", ",\n"]),
        "user_id item_ids\n" + LISTS,
        "Export\n" + LISTS,
        each_line(lambda user, items: ",".join([user, *items, "", "", ""][:4])),
        each_line(lambda user, items: user + "\t" + " ".join(items)),
        each_line(lambda user, items: user + "\t" + ",".join(items)),
        each_line(lambda user, items: f'{user},"{items}"'),
        each_line(lambda user, items: f"{user}: [{', '.join(items)}]"),
        each_line(lambda user, items: f'"{" ".join([user, *items])}"'),
    ],
)
def test_lists_in_any_spelling(read, text):
    assert read(text, layout="lists") == PAIRS


def test_baskets_are_numbered_by_their_lines(read):
    assert read(BASKETS, layout="baskets") == IN_BASKETS
    assert read(BASKETS.replace(",", "~"), layout="baskets", sep="~") == IN_BASKETS
    assert read('["a b", "c"]\n["c"]\n', layout="baskets") == [[1, "a b"], [1, "c"], [2, "c"]]
    below_header = [[number + 1, item] for number, item in IN_BASKETS]
    assert read("Item 1,Item 2,Item 3\n" + BASKETS, layout="baskets") == below_header
    sheet = workbook(sales=pd.DataFrame([["a", "b"], ["b", None]], columns=["item1", "item2"]))
    assert read(sheet, layout="baskets") == [[4, "a"], [4, "b"], [5, "b"]]


def test_time_is_the_position_in_the_line(read):
    assert read("a 9 8 9\nb 7\n", layout="lists", time=True) == [
        ["a", 9, 0],
        ["a", 8, 1],
        ["a", 9, 2],
        ["b", 7, 0],
    ]
    assert read("07 -1 8\n", layout="baskets", id_dtype=str) == [
        ["1", "07"],
        ["1", "-1"],
        ["1", "8"],
    ]


def test_random_lists_come_back(read):
    rng = np.random.default_rng(0)
    for _ in range(20):
        lists = [
            rng.integers(0, 30, rng.integers(1, 9)).tolist() for _ in range(rng.integers(1, 12))
        ]
        sep = rng.choice(list(" ,;\t|"))
        text = "\n".join(sep.join(map(str, [user, *items])) for user, items in enumerate(lists))
        assert read(text, layout="lists") == [
            [u, i] for u, items in enumerate(lists) for i in items
        ]


def test_a_title_is_skipped_or_refused(read):
    with pytest.warns(UserWarning, match="Skipped as a title"):
        assert read("Plays, March 2024\n" + LISTS, layout="lists") == PAIRS
    for title in ["Till 4\n\n", "# Till 4\n"]:
        with pytest.warns(UserWarning, match="Skipped as a title"):
            assert read(title + BASKETS, layout="baskets")[0][1] == "figs"
    with pytest.raises(ValueError, match=r"\['Till 4'\], shares nothing.*sep="):
        read("Till 4\n" + BASKETS, layout="baskets")
    assert read("salt\n" + BASKETS, layout="baskets", sep=",")[0] == [1, "salt"]


@pytest.mark.parametrize("title", ["", "Export\n"])
@pytest.mark.parametrize(
    "text",
    [
        LISTS,
        LISTS.replace(" ", ";"),
        "1\t31 32\n2\t33\n3\t31 34 35\n",
        BASKETS,
        BASKETS.upper().replace(",", "\t"),
        "1 31 32\n2 33\n3 31 34\n4 32 35\n5 31\n",
        "1 2 3 4\n2 1 3 5\n3 4 5 1\n4 2\n5 1 2\n6 2 4 5\n",
        "1,31,32,33\n2,33,,\n3,31,34,\n4,32,35,31\n",
    ],
)
def test_without_a_layout_the_error_names_it(read, title, text):
    with pytest.raises(ValueError, match=r"layout='lists'.*layout='baskets'"):
        read(title + text, time=False)


def test_rows_that_lack_a_rating_are_not_lists(read):
    with pytest.warns(UserWarning, match="dropped 2 rows"):
        assert read("1,31,4\n1,32\n2,31,5\n2,33\n") == [[1, 31, 4], [2, 31, 5]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LISTS, {"layout": "wide"}, "layout must be"),
        (LISTS, {"layout": "lists", "item": 1}, "item=1 is for a table"),
        (LISTS, {"time": True}, "needs layout="),
        ('{"user": 1, "item": 2}', {"layout": "lists"}, "this is JSON"),
        ("1 31:4 32:5\n2 31:3\n", {"layout": "lists"}, "'31:4' hold several numbers"),
        ("ann\nbob\n", {"layout": "lists"}, "No line has an item"),
        (BLOCKS.replace(",5,", ",inf,"), {}, "row 5: 'inf'"),
    ],
)
def test_errors_name_the_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        BLOCKS,
        *(BLOCKS.replace(",", sep) for sep in [";", "\t", " ", "::"]),
        *(BLOCKS.replace("\n", end) for end in ["\r\n", "\r", "\n\n"]),
        BLOCKS.replace(":", ":,,"),
        "Training set\n\n" + BLOCKS,
        "Customer,Rating,Date\n" + BLOCKS,
    ],
)
def test_blocks_in_any_spelling(read, text):
    assert read(text) == IN_BLOCKS


def test_other_blocks(read):
    assert read(BLOCKS[: BLOCKS.index("9:")]) == IN_BLOCKS[:2]
    assert read("12:\n801,2003-02-17\n") == [IN_BLOCKS[0][:3]]
    assert read("012:\n801\n802\n9:\n801\n") == [[801, "012"], [802, "012"], [801, "9"]]
    with pytest.warns(UserWarning, match="dropped 1 row .* row 1"):
        assert read("800,1,2003-02-17\n" + BLOCKS) == IN_BLOCKS


def test_a_year_as_a_title_is_no_block(read):
    assert read("2024:\nuser,item\n1,2\n") == [[1, 2]]
    assert read("2024:\n1,31,4\n") == [[1, 31, 4]]


@pytest.mark.parametrize(
    "spell",
    [
        lambda user, items: f"{user}: {' '.join(items)}",
        lambda user, items: f"{user}:{','.join(items)}",
        lambda user, items: f'{user},"{tuple(items)}"',
        lambda user, items: user + "\t{" + ",".join(items) + "}",
    ],
)
def test_colons_and_brackets_are_not_part_of_an_id(read, spell):
    assert read(each_line(spell), layout="lists") == PAIRS


def test_colons_and_brackets_within_names_stay(read):
    assert read("u:1,31\nu:2,32\n", layout="lists") == [["u:1", 31], ["u:2", 32]]
    for name in ["Heat (1995)", "Heat [DVD]", "(500) Days (2009)"]:
        text = f"{name}\n{name}\n{name},Up\n"
        assert read(text, layout="baskets") == [[1, name], [2, name], [3, name], [3, "Up"]]
        assert read(f"7,{name}\n8,{name}\n", layout="lists") == [[7, name], [8, name]]


def test_what_counts_or_numbers_baskets_is_not_silently_an_item(read):
    lines = BASKETS.splitlines()
    assert read("0,1,2\n" + BASKETS, layout="baskets") == [[n + 1, i] for n, i in IN_BASKETS]
    sized = "".join(f"{line.count(',') + 1},{line}\n" for line in lines)
    with pytest.warns(UserWarning, match="counts them"):
        assert read(sized, layout="baskets") == IN_BASKETS
    with pytest.raises(ValueError, match=r"number of items.*layout='baskets'"):
        read(sized, layout="lists")
    with pytest.raises(ValueError, match=r"number the lines.*layout='lists'"):
        read("".join(f"{n},{line}\n" for n, line in enumerate(lines)), layout="baskets")


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ('[["figs","rice"],["rice"]]', "baskets", "one list a line"),
        ("7,['a' 'b']\n8,['a']\n", "lists", "parts of a list"),
        (',user,items\n0,7,"[31, 32]"\n1,8,"[31]"\n', "lists", "user must be first"),
    ],
)
def test_lists_in_other_forms_are_refused(read, text, layout, message):
    with pytest.raises(ValueError, match=message):
        read(text, layout=layout)


def test_a_table_is_not_taken_for_blocks_or_lists(read):
    with pytest.warns(UserWarning, match="dropped 1 row"):
        assert read("2023:\n1,31,4\n2,31,5\n2024:\n1,32,2\n") == [
            [1, 31, 4],
            [2, 31, 5],
            [1, 32, 2],
        ]
    with pytest.raises(ValueError, match="'12:' seems to name an item"):
        read("12:\n801,31,2003-02-17\n")
    with pytest.warns(UserWarning, match="dropped 2 rows"):
        rows = read("1,31,40\n1,32\n2,31,70\n2,33\n3,31,90\n")
    assert rows == [[1, 31, 40], [2, 31, 70], [3, 31, 90]]
