"""Which column is which."""

import warnings

import numpy as np
import pandas as pd
import pytest
from exports import CLEAN

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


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


@pytest.mark.parametrize(
    "header",
    [
        "customer_id,product_name,quantity,stock",
        "user_id,title,rating,content",
        "user_id,page_id,clicks,app",
        "email,product_id,qty,client",
        "user_id,track_id,plays,track_name",
        "client,stock,rate,note",
        "user,track_name,plays,note",
        "user,StockCode,quantity,product name",
    ],
)
def test_a_word_with_another_meaning_does_not_win(read, header):
    assert read(f"{header}\na,b,3,c\n") == [["a", "b", 3]]


REFUSED = [
    ("wer,was,note\na,b,1\n", {}, r"user=.*\['wer', 'was', 'note'\]"),
    ("user_id,artist_id,track_id\n1,2,3\n", {}, "'artist_id' or 'track_id'.*item="),
    ("user,item,item\n1,2,3\n", {}, "'item' or 'item'"),
    (",0,1,2\n0,5,3,1\n", {}, "interactions_from_matrix"),
    ("1,2,3,4,5\n", {}, "no header"),
    (CLEAN, {"user": "name"}, "got 'name'.*columns are"),
    (CLEAN, {"user": 3}, "from 0 to 2"),
    (CLEAN, {"user": 0, "item": "user"}, "of its own"),
    ("user_id,album_id,track_name\n1,2,c\n", {}, "item could be"),
    ("user,artistName,trackName\n1,a,b\n", {}, "'trackName' or 'artistName'.*item="),
    ("member,Page Number,book name\nm,1,a\n", {}, "'Page Number' or 'book name'"),
    ("member,app_id,product name\nm,7,a\nn,7,b\n", {}, "'app_id' or 'product name'"),
    ("member,Book No,Title\nm,7,a\nn,7,b\n", {}, "'Book No' or 'Title'"),
    ("account_id,user name,item\n7,m,a\n7,n,b\n", {}, "user could be 'account_id' or 'user name'"),
    ("Customer,Item,Rate,Qty\n1,2,9.5,3\n", {}, "rating could be"),
    ("user,101,102,103\n1,5,3,2\n2,1,4,1\n", {}, "interactions_from_matrix"),
]


@pytest.mark.parametrize(("contents", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_errors_name_the_cause(read, contents, options, message):
    with pytest.raises(ValueError, match=message):
        read(contents, **options)


@pytest.mark.parametrize(
    "header",
    [
        "Email,Lineitem sku,Lineitem quantity,Lineitem name",
        "Email,Lineitem name,Lineitem quantity,Name",
        "household_id,product_id,quantity,basket_id",
        "user_id,parent_asin,rating,title",
        "user_id,asin,rating,parent_asin",
        "user_pseudo_id,item_id,quantity,ga_session_id",
        "session_id,item_id,quantity,household_id",
        "email,product_title,quantity,variant_sku",
        "user_id,item_id,quantity,user_pseudo_id",
        "Member_number,itemDescription,quantity,stock",
        "CustomerID,StockCode,Quantity,Description",
        "CustomerID,Description,Quantity,Country",
    ],
)
def test_names_from_shops_and_data_sets(read, header):
    assert read(f"{header},t_dat\na,b,3,c,2024-03-13\n") == [
        ["a", "b", pd.Timestamp("2024-03-13"), 3]
    ]


def test_a_line_number_is_not_taken_for_the_item(read):
    for lines in [(1, 2, 1), (2, 1, 1), (10, 20, 10)]:
        text = "Customer,Item No,Item Name\n7,{},figs\n7,{},rice\n8,{},leeks\n".format(*lines)
        with pytest.raises(ValueError, match="'Item No' or 'Item Name'"):
            read(text)
    text = "Customer,Item No,Item Name\n7,1,figs\n7,2,rice\n8,1,figs\n"
    assert read(text) == [[7, 1], [7, 2], [8, 1]]


def test_ids_that_look_like_dates_or_ratings_are_pointed_out(read):
    dated = "user,item\n1,2024-03-13T10:00:00Z\n"
    with pytest.warns(UserWarning, match="read as the item, but holds dates"):
        rows = read(dated)
    assert read(dated, item="item") == rows
    stars = "".join(f"{700 + row},{1 + row % 5}\n" for row in range(12))
    with pytest.warns(UserWarning, match="only 5 numbers up to 10, which look like ratings"):
        rows = read(stars)
    assert read(stars, item=1) == rows
    assert len(read(stars * 100 + "1,31\n")) == 1201


NAMES = """user user_id username customer_no client account_id email session_id household_id item
item_id item_no item_name artist artistName artist_id track track_id trackName song_title title sku
page page_number stock description barcode rating score qty timestamp timestamp_ms date time t_dat
event year month day order_number""".split()  # noqa: SIM905
CELLS = [["1", "2", "1"], ["a", "b", "c"], ["2024-03-13"] * 3, ["10:30"] * 3, ["", "", ""]]


def test_any_header_of_known_names_is_read_or_refused(read):
    warnings.simplefilter("ignore", UserWarning)
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(120):
        header = [rng.choice(NAMES[:9]), *rng.choice(NAMES, rng.integers(1, 5))]
        columns = [CELLS[at] for at in rng.choice(5, len(header), p=[0.5, 0.35, 0.05, 0.05, 0.05])]
        try:
            found = read("\n".join(map(",".join, [header, *zip(*columns, strict=True)])))
        except ValueError:
            continue
        assert len(found) == 3
        n_read += 1
    assert n_read > 20
