"""Accuracy on real data. The benchmarks compute the same figures, and compare with the peers."""

import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from benchmarks import protocols
from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, ContentBasedRegressor

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.mark.parametrize(
    ("name", "tuned"), [("ml-100k", 0.453), ("ml-1m", 0.422), ("lastfm-2k", 0.253)]
)
def test_wals_defaults_are_near_a_tuned_implicit(name, tuned):
    X, X_test, y, y_test = protocols.holdout(name)
    assert WALS(random_state=0).fit(X, y).score(X_test, y_test) > 0.97 * tuned


def test_the_published_ials_result():
    assert protocols.ials_reproduction() == pytest.approx((0.722, 0.445), abs=0.007)


def test_rmse_on_the_five_folds(ml100k):
    content = ContentBasedRegressor(item_features=ml100k["items"][ml100k.genres])
    assert protocols.five_fold_rmse(CollaborativeFilter(random_state=0)) <= 0.916
    assert protocols.five_fold_rmse(content) <= 0.935
    assert protocols.five_fold_rmse(BayesianMF()) <= 0.884


def test_the_automatic_penalty_suits_dense_ratings_and_few_of_them(data_dir):
    log = pd.read_parquet(data_dir / "logs" / "jester.parquet")
    few = log[log["user"].isin(log["user"].unique()[:60])]
    for rows, bound in [(log, 4.1), (few, 4.39)]:
        split = train_test_split(
            rows[["user", "item"]], rows["rating"], test_size=0.2, random_state=0
        )
        X, X_test, y, y_test = split
        assert protocols.rmse(CollaborativeFilter(random_state=0).fit(X, y), X_test, y_test) < bound


def test_bayesian_rmse_on_a_million_ratings():
    X, X_test, y, y_test = protocols.holdout("ml-1m")
    assert protocols.rmse(BayesianMF(k=32).fit(X, y), X_test, y_test) <= 0.828


def test_intervals_cover_and_are_wider_for_light_users():
    coverage, light, heavy = protocols.intervals()
    assert 0.87 <= coverage <= 0.93
    assert light > heavy


def test_every_solver_ends_near_the_best_loss():
    for losses in protocols.final_losses().values():
        assert max(losses.values()) <= 1.02 * min(losses.values())


def test_folding_in_is_nearly_as_good_as_a_refit():
    folded, refitted = protocols.fold_in()
    assert folded >= 0.95 * refitted


def test_genres_help_with_new_items():
    found = protocols.new_items()
    assert found["genres"]["rmse"] < min(found["none"]["rmse"], found["shuffled"]["rmse"])
    assert found["genres"]["ndcg"] >= 2 * found["shuffled"]["ndcg"]


def test_useless_features_do_little_harm():
    found = protocols.known_items()
    for name in ("shuffled", "noise"):
        assert found[name]["rmse"] < 1.02 * found["none"]["rmse"]
        assert found[name]["ndcg"] > 0.98 * found["none"]["ndcg"]


def test_first_ratings_help_with_new_users_and_items(ml100k):
    X, y = ml100k.X[["user", "item"]], ml100k.y
    for side in ("user", "item"):
        new = (X[side] % 5 == 0).to_numpy()
        place = X.sample(frac=1, random_state=0).groupby(side).cumcount().sort_index().to_numpy()
        model, test = BayesianMF().fit(X[~new], y[~new]), new & (place >= 5)
        errors = [protocols.rmse(model, X[test], y[test])]
        for rows in (new & (place == n) for n in range(5)):
            errors.append(protocols.rmse(model.partial_fit(X[rows], y[rows]), X[test], y[test]))
        assert errors == sorted(errors, reverse=True)
        assert errors[0] < y[test].std()


def test_demographics_help_new_users_and_shuffled_ones_do_little_harm():
    found = protocols.user_features(WALS(random_state=0), protocols.list_quality)
    assert found["demographics"]["new"] > max(found["none"]["new"], found["shuffled"]["new"])
    assert found["shuffled"]["known"] > 0.99 * found["none"]["known"]
