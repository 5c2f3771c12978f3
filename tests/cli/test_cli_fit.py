"""The fit command."""

import warnings

import numpy as np
import pandas as pd
import pytest
from command_line import DATA, LOG
from sklearn.model_selection import cross_validate

from sklearn_recsys import WALS, HybridRecommender, load
from sklearn_recsys._cli import _tuning
from sklearn_recsys.model_selection import PerUserKFold, TimeSplit


def test_fit_saves_what_the_library_fits(cli):
    cli("fit log.csv -o m --set k=4 --set w0=0.1 --set half_life=300D --set confidence=None")
    model = WALS(k=4, w0=0.1, half_life="300D", confidence=None, random_state=0)
    pd.testing.assert_frame_equal(load("m").recommend(), model.fit(DATA.X, DATA.y).recommend())


@pytest.mark.parametrize(
    ("name", "scoring"), [("WALS", None), ("CollaborativeFilter", "neg_root_mean_squared_error")]
)
def test_tune_picks_the_best_and_refits_on_all_rows(cli, monkeypatch, name, scoring):
    monkeypatch.setitem(_tuning.GRIDS, name, {"k": [9], "reg_lambda": [1e-3, 0.5, 100]})
    cli(f"fit log.csv -o m --model {name} --tune --set k=4 --split random")
    tuned = load("m")
    model = type(tuned)(k=4, random_state=0)
    auto = model.fit(DATA.X, DATA.y).reg_lambda_

    def score(penalty):
        model.set_params(reg_lambda=penalty)
        with warnings.catch_warnings(action="ignore"):
            result = cross_validate(model, DATA.X, DATA.y, cv=PerUserKFold(5), scoring=scoring)
        return result["test_score"].mean()

    assert tuned.reg_lambda == pytest.approx(
        max(auto * np.array([1e-3, 0.5, 100]), key=score), 0.05
    )
    model.set_params(reg_lambda=tuned.reg_lambda).fit(DATA.X, DATA.y)
    np.testing.assert_array_equal(tuned.item_factors_, model.item_factors_)


@pytest.mark.parametrize("flags", ["", "--tune", "--tune --test-size 500D"])
def test_the_default_model_is_the_hybrid(cli, flags):
    cli(f"fit log.csv -o m --set k=4 {flags}")
    holdout = TimeSplit(1, test_size="500D") if "500D" in flags else "auto"
    model = HybridRecommender(k=4, holdout=holdout, random_state=0).fit(DATA.X, DATA.y)
    pd.testing.assert_frame_equal(load("m").recommend(), model.recommend())


def test_unused_dates_need_not_be_readable(cli):
    LOG.assign(time="01/02/2024").to_csv("log.csv", index=False)
    cli("fit log.csv -o m --model MostPopular")
    assert "--time-col none" in cli("evaluate log.csv", code=1)[1]
