"""Which column is which."""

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
    assert read("User,user_id,title,movie_id\na,1,b,2\n") == [[1, 2]]
    assert read("user,user_id,item,movie_id\na,1,b,2\n") == [["a", "b"]]


@pytest.mark.parametrize(
    ("text", "message", "remedy", "first"),
    [
        ("user,item,Note\n1,2,3.5\n1,3,1\n1,4,5\n", "'Note' may be", {"rating": 2}, [1, 2, 3.5]),
        ("user,item,wann\n1,2,2024-03-13\n", "'wann' may be the time", {"time": False}, [1, 2]),
        ("user,item,date_registration\n1,2,-159\n", "be the time", {"time": 2}, [1, 2, -159]),
        ("who,what\na,b\n", "a header or data", {"user": "who", "item": "what"}, ["a", "b"]),
        ("ann,tea\nbob,jam\n", "a header or data", {"user": 0, "item": 1}, ["ann", "tea"]),
        ("user,show\n1,2024-03-13\n", "holds times", {"item": "show"}, [1, "2024-03-13"]),
        ("".join(f"{700 + n},{1 + n % 5}\n" for n in range(12)), "ratings", {"item": 1}, [700, 1]),
        ("".join(f"{n},7,8\n" for n in range(9)), "counts the", {"user": 1, "item": 2}, None),
        ("user,dish,barcode\n1,soup,NA\n2,tea,NA\n", "'NA' in every", {"item": 1}, [1, "soup"]),
        ("user,dish,ean\n" + "1,soup,X\n2,tea,X\n" * 10, "every row", {"item": 1}, [1, "soup"]),
    ],
)
def test_a_doubt_is_an_error_whose_remedy_works(read, text, message, remedy, first):
    with pytest.raises(ValueError, match=f"{message}.*{next(iter(remedy))}="):
        read(text)
    assert read(text, **remedy | ({} if first else {"rating": False}))[0] == (first or [7, 8])


def test_users_numbered_from_0_with_a_rating_each_are_no_index(read):
    rows = [[n, 30 + n, 1 + n % 5] for n in range(9)]
    assert read("".join("{},{},{}\n".format(*row) for row in rows)) == rows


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
