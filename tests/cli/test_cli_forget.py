import threading
from pathlib import Path

import pytest
from command_line import DATA, LOG, saved
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline

from sklearn_recsys import MostPopular, load
from sklearn_recsys._utils.atomic import taking_turns


def test_it_forgets_and_can_be_run_twice(cli):
    LOG.assign(user=LOG["user"].map("c-{:03}".format)).to_csv("log.csv", index=False)
    cli("fit log.csv --model itemknn -o m")
    assert b"c-007" in Path("m").read_bytes()
    _, err = cli("forget m --user c-007 c-008 --item 3 -o m")
    assert err == "Forgot 2 users and 1 item. Saved ItemKNN to m.\n"
    assert b"c-007" not in Path("m").read_bytes()
    assert set(load("m").item_ids_) == set(LOG["item"]) - {3}
    _, err = cli("forget m --user c-007 -o m")
    assert "does not have 1 user of these: 'c-007'\nForgot 0 users" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Pass --user ID or --item ID"),
        ("--user 1 --item 2,3", "--item has '2,3', but the model's items are numbers"),
        ("--user " + " ".join(map(str, range(100))), "without a row"),
    ],
    ids=["nobody", "text", "everyone"],
)
def test_bad_input_saves_nothing(cli, flags, message):
    saved(MostPopular())
    before = Path("m").read_bytes()
    assert message in cli(f"forget m -o m {flags}", code=1)[1]
    assert Path("m").read_bytes() == before


def test_a_pipeline_stays_one(cli):
    saved(make_pipeline(make_column_transformer(("passthrough", ["user", "item"])), MostPopular()))
    cli("forget m --user 7 -o out")
    assert isinstance(load("out"), Pipeline)
    assert set(load("m")[-1].user_ids_) - set(load("out")[-1].user_ids_) == {7}


def test_it_waits_for_an_update(cli):
    saved(MostPopular())
    thread = threading.Thread(target=cli, args=["forget m --user 7 -o m"])
    with taking_turns("m"):
        thread.start()
        thread.join(0.2)
        assert thread.is_alive()
        saved(MostPopular(), DATA.X.assign(user=DATA.X["user"] % 10))
    thread.join()
    assert load("m").user_ids_.tolist() == [0, 1, 2, 3, 4, 5, 6, 8, 9]
