"""A saved Pipeline, where a command takes a model."""

import pytest
from command_line import DATA, saved
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OrdinalEncoder

from sklearn_recsys import WALS, save


@pytest.mark.parametrize("flags", ["", "--user 3", "--history log.csv"])
def test_recommend_gives_the_lists_of_the_last_step(cli, flags):
    columns = make_column_transformer(("passthrough", ["user", "item"]))
    save(saved(make_pipeline(columns, WALS(k=2, max_iter=2)))[-1], "last")
    out, err = cli(f"recommend m {flags}")
    assert out == cli(f"recommend last {flags}")[0]
    assert "warning" not in err


def test_steps_that_may_change_the_times_are_not_skipped(cli):
    columns = make_column_transformer(("passthrough", ["user", "item"]), (MinMaxScaler(), ["day"]))
    saved(make_pipeline(columns, WALS(k=2, half_life=1, time_col=2)), DATA.X.assign(day=DATA.y))
    assert "through those steps" in cli("update m log.csv -o m", code=1)[1]


def test_encoded_ids_are_refused(cli):
    saved(make_pipeline(OrdinalEncoder(), WALS(k=2, max_iter=2)), DATA.X[["user", "item"]] + 1000)
    assert "codes in place of your ids" in cli("recommend m", code=1)[1]
