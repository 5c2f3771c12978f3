"""The library's messages in the command line's words."""

import pickle

import pytest

from sklearn_recsys._cli import main
from sklearn_recsys._cli._terminal import describe
from sklearn_recsys._utils.messages import Argument, Message


@pytest.mark.parametrize("name", ["time=False", "n_clusters=3", "pass y=None", "{sep}"])
def test_names_of_columns_are_not_taken_for_arguments(tmp_path, capsys, name):
    path = tmp_path / "log.csv"
    path.write_text(f"user_id,customer_id,item,{name}\n1,2,3,4\n")
    command = ["fit", str(path), "-o", str(tmp_path / "m"), "--model", "MostPopular"]
    assert main(command) == 1
    assert (
        f"as --user-col. The columns are ['user_id', 'customer_id', 'item', {name!r}]"
        in capsys.readouterr().err
    )
    assert main([*command, "--user-col", "0"]) == 0


def test_arguments_survive_wrapping_and_pickling():
    inner = ValueError(Message("Pass ", Argument("time=False"), " or ", Argument("k=3"), "."))
    error = pickle.loads(pickle.dumps(ValueError(Message("sep=.csv: ", inner))))
    assert str(error) == "sep=.csv: Pass time=False or k=3."
    assert describe(error) == "sep=.csv: Pass --time-col none or k=3."
