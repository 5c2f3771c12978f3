"""Rules for lists, against a brute-force ranking of `predict`."""

from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from recommenders import dense, every_recommender, every_vector_model, frame, score_matrix

from sklearn_recsys import (
    WALS,
    ContentBasedRegressor,
    HybridRecommender,
    ItemKNN,
    MostPopular,
    recommend,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*exclude_seen=False:UserWarning")
STRANGER = 10_000


def random_rules(rng, users, items):
    def some(share):
        return [*items[rng.random(len(items)) < share].tolist(), STRANGER]

    groups = {item: rng.choice(["a", "a", "a", "b", "c", None]) for item in some(0.95)}
    return [
        {"items": some(0.7)},
        {"exclude": some(0.2)},
        {"candidates": {user: some(0.4) for user in users[1:]}},
        {"exclude_pairs": {user: some(0.4) for user in users}},
        {"groups": groups, "max_per_group": int(rng.integers(1, 4))},
        {"exclude_seen": False},
    ]


def brute_force(ranked, seen, n, rules):
    """Walk down each user's complete list, and skip what a rule forbids."""
    rows = []
    for user, items in ranked.items():
        taken, counts = [], Counter()
        for item, score in items:
            if len(taken) == n:
                break
            group = rules.get("groups", {}).get(item)
            if (
                item in rules.get("items", [item])
                and item not in rules.get("exclude", [])
                and item in rules.get("candidates", {user: [item]}).get(user, [])
                and item not in rules.get("exclude_pairs", {}).get(user, [])
                and not (rules.get("exclude_seen", True) and (user, item) in seen)
                and (group is None or counts[group] < rules["max_per_group"])
            ):
                taken.append((user, item, score, len(taken) + 1))
                counts[group] += 1
        rows += taken
    return rows


def assert_every_combination(lists, users, items, seen, seed, ranked=None):
    rng = np.random.default_rng(seed)
    whole = lists(n=len(items), exclude_seen=False) if ranked is None else ranked
    ranked = {u: list(zip(g["item"], g["score"], strict=True)) for u, g in whole.groupby("user")}
    each = random_rules(rng, users, items)
    for chosen in product([False, True], repeat=len(each)):
        rules = {k: v for on, rule in zip(chosen, each, strict=True) if on for k, v in rule.items()}
        n = int(rng.choice([1, 7, 100]))
        found, expected = lists(n=n, **rules), brute_force(ranked, seen, n, rules)
        for at, name in [(0, "user"), (1, "item"), (3, "rank")]:
            assert found[name].tolist() == [row[at] for row in expected]
        assert_allclose(found["score"].to_numpy(), [row[2] for row in expected], 1e-5, 1e-6)


def pairs_of(X):
    return set(zip(X["user"], X["item"], strict=True))


@every_recommender
@pytest.mark.parametrize("n_users", [3, 12], ids=["one by one", "in blocks"])
def test_every_combination_of_rules(make, n_users, small):
    model = make(small.X).fit(small.X[50:], small.y[50:])
    seen = pairs_of(small.X[50:])
    if hasattr(model, "partial_fit"):
        model.partial_fit(small.X[:50], small.y[:50])
        seen = pairs_of(small.X)
    users, items = [*model.user_ids_[:n_users].tolist(), STRANGER], model.item_ids_
    ranked = frame(np.repeat(users, len(items)), np.tile(items, len(users)))
    ranked["score"] = model.predict(ranked)
    if isinstance(model, ItemKNN):
        # Items that score 0 follow in order of popularity.
        popularity = Counter(item for _, item in seen)
        ties = ranked["item"].map(popularity) * (ranked["score"] == 0)
        ranked = ranked.iloc[np.argsort(-ties.to_numpy(), kind="stable")]
    ranked = ranked.sort_values("score", ascending=False, kind="stable")
    assert_every_combination(
        partial(model.recommend, users, exclude_seen=True), users, items, seen, n_users, ranked
    )


@every_recommender
def test_rules_for_visitors(make, small):
    model = make(small.X).fit(small.X, small.y)
    if not hasattr(model, "recommend_from"):
        assert isinstance(model, MostPopular)
        return
    users = [500, 501, 502]
    X, y = frame([500, 500, 501, 501, 502], [*model.item_ids_[:4], STRANGER]), [5, 4, 2, 5, 3]
    assert_every_combination(
        lambda **rules: model.recommend_from(X, y, **rules), users, model.item_ids_, pairs_of(X), 0
    )
    assert model.recommend_from([], candidates={500: [1]}).empty
    assert len(model.recommend_from([], exclude_pairs={500: [1]})) == 10


@pytest.mark.parametrize("similarity", ["dot", "cosine", "euclidean"])
@pytest.mark.parametrize("n_users", [3, 12])
def test_rules_under_a_similarity(similarity, n_users, small):
    model = WALS(k=6, random_state=0).fit(small.X)
    users = [*model.user_ids_[:n_users].tolist(), STRANGER]
    assert_every_combination(
        lambda **rules: model.recommend(users, similarity=similarity, **rules),
        *(users, model.item_ids_, pairs_of(small.X), 1),
    )


def test_a_cap_is_exact_across_blocks_of_a_large_catalogue():
    rng = np.random.default_rng(0)
    X = frame(rng.integers(600, size=30_000), rng.zipf(1.1, 30_000) % 3000)
    model = WALS(k=4, reg_lambda=1, max_iter=3, random_state=0).fit(X)
    groups = pd.Series(rng.zipf(1.5, len(model.item_ids_)) % 7, model.item_ids_)
    found = model.recommend(groups=groups, max_per_group=2)
    whole = model.recommend(model.user_ids_[::20], len(groups))
    whole = whole.groupby([whole["user"], whole["item"].map(groups)]).head(2)
    expected = whole.groupby("user").head(10)["item"]
    assert found[found["user"].isin(whole["user"])]["item"].tolist() == expected.tolist()


@pytest.fixture(scope="module")
def shop(small):
    X = small.X[["user", "item"]].set_axis(["customer", "sku"], axis=1)
    return WALS(k=4, user_col="customer", item_col="sku", random_state=0).fit(X)


@pytest.mark.parametrize("name", ["candidates", "exclude_pairs"])
def test_every_form_of_pairs_is_one_rule(name, shop):
    a, b, c = shop.recommend(1, 3)["item"].tolist()
    pairs = frame([1, 1, 2, 1], [a, b, c, a])
    expected = shop.recommend([2, 1, 2], **{name: {1: [a, b], 2: [c]}})
    assert not expected.equals(shop.recommend([2, 1, 2]))
    for form in [
        pairs,
        pairs[["item", "user"]].assign(note="x"),
        pairs.set_axis(["customer", "sku"], axis=1).astype(float),
        pl.from_pandas(pairs),
        pairs.to_numpy(),
        pairs_of(pairs),
        zip(pairs["user"], pairs["item"], strict=True),
        pd.MultiIndex.from_frame(pairs),
        pairs.groupby("user")["item"].agg(list),
        pairs.set_index("user")["item"],
        {1: np.array([a, b]), 2: np.array([c])},
        {1: {a, b}, 2: c, 3: []},
    ]:
        assert_frame_equal(recommend(shop, [2, 1, 2], **{name: form}), expected)


@pytest.mark.parametrize("empty", [{}, [], pd.DataFrame(), frame([], [])])
def test_empty_rules(empty, shop):
    assert shop.recommend(1, candidates=empty).empty
    assert_frame_equal(shop.recommend(1, exclude_pairs=empty), shop.recommend(1))


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"exclude_pairs": {"1": [2]}}, "user ids are numbers.*'1' in exclude_pairs"),
        ({"exclude_pairs": frame([1], ["2"])}, "item ids are numbers.*'2' in exclude_pairs"),
        ({"candidates": {7: ["2"]}}, "item ids are numbers.*in candidates"),
        ({"candidates": {1: [True, False]}}, "not True and False"),
        ({"candidates": {1: [None]}}, "candidates"),
        ({"candidates": [1, 2, 3]}, "candidates must be a frame.*items="),
        ({"candidates": pd.DataFrame({"a": [1], "b": [2]})}, "candidates must be a frame"),
        ({"candidates": np.arange(6).reshape(2, 3)}, r"3 unnamed columns.*dict\(zip"),
        ({"candidates": {1: pd.DataFrame([[2], [3]])}}, "flat list"),
        ({"exclude_pairs": pd.Series([2, 3], name="sku")}, "row numbers.*exclude="),
        ({"exclude_pairs": {"user": [1], "item": [2]}}, "names of columns"),
        ({"exclude_pairs": {"customer": [1], "sku": [2]}}, "names of columns"),
        ({"groups": {"1": "a"}, "max_per_group": 1}, "item ids are numbers.*in groups"),
        ({"groups": {STRANGER: "a"}, "max_per_group": 1}, "none of the model's items"),
        ({"groups": ["a", "b"], "max_per_group": 1}, "Series or a dict"),
        ({"groups": {1: "a"}, "max_per_group": 0}, "max_per_group must be"),
        ({"groups": {1: "a"}}, "Pass both"),
        ({"max_per_group": 2}, "Pass both"),
        ({"exclude": {1: [2, 3]}}, "exclude_pairs="),
        ({"exclude": frame([1], [2])}, "exclude_pairs="),
        ({"exclude": pd.Series({1: [2, 3]})}, "exclude_pairs="),
        ({"exclude_pairs": frame([1], [[2, 3]])}, "explode"),
        ({"items": {1: {2, 3}}}, "candidates="),
        ({"items": {1: True, 2: False}}, "mask"),
        ({"users": {1: np.True_}}, "mask"),
    ],
)
def test_bad_rules_are_errors(rules, words, shop):
    with pytest.raises((TypeError, ValueError), match=words):
        shop.recommend(**{"users": 1} | rules)


def test_other_dicts_are_their_keys(shop):
    assert_frame_equal(shop.recommend(1, items={2: "tea", 3: 9.5}), shop.recommend(1, items=[2, 3]))


def test_likely_mistakes_are_pointed_out(shop):
    with pytest.warns(UserWarning, match="1 users of candidates.*get no list"):
        assert shop.recommend(candidates={STRANGER: [1]}).empty
    with pytest.raises(ValueError, match="row numbers"):
        shop.recommend(1, groups=pd.Series(["a"] * 30), max_per_group=1)
    catalogue = pd.DataFrame({"sku": shop.item_ids_, "aisle": "a"})
    with pytest.raises(ValueError, match="row numbers"):
        shop.recommend(1, groups=catalogue["aisle"].iloc[[5, 2, 3]], max_per_group=1)


def test_columns_of_other_names_are_not_read_by_position():
    model = MostPopular().fit([(1, 2), (2, 1)])
    with pytest.raises(ValueError, match="name two of them 'user' and 'item'"):
        model.recommend(exclude_pairs=pd.DataFrame({"sku": [1], "customer": [2]}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["candidates", "exclude_pairs"])
def test_a_rule_of_misspelt_ids_is_pointed_out(name):
    model = MostPopular().fit([("ada", "007"), ("bo", "008")])
    for rule, kind in [({"ada": ["8"]}, "item"), ({"ADA": ["008"]}, "user")]:
        with pytest.warns(UserWarning, match=f"{name} has none of the model's {kind}s"):
            model.recommend("ada", **{name: rule})
    model.recommend("ada", **{name: {"bo": ["007"]}})
    model.recommend("eve", **{name: {"eve": ["007"]}})


@pytest.mark.parametrize("n_users", [1, 40])
def test_ties_go_to_the_lower_item_whatever_a_users_offset(n_users):
    # The features move a score by less than the offset's last digit.
    features = pd.Series(np.arange(30) * 1e-10, pd.Index(range(30), name="item"))
    X = frame(np.repeat(range(40), 2), [0, 1] * 40)
    model = ContentBasedRegressor(item_features=features, normalization="user").fit(X, [1, 5] * 40)
    lists = model.recommend(range(n_users), 5)
    assert lists["score"].nunique() == 1
    assert lists["item"].tolist() == [2, 3, 4, 5, 6] * n_users


@every_recommender
@pytest.mark.parametrize("n_items", [2, 40])
def test_audiences_are_the_best_predictions(make, n_items, small):
    # The last user has nothing but a dislike, and so may take the fallback.
    X = pd.concat([small.X[["user", "item"]], frame([900], [1])])
    model = make(X).fit(X, [*small.y, -1])
    scores, users, seen = score_matrix(model), model.user_ids_, pairs_of(X)
    disliked = {(900, 1)} if isinstance(model, HybridRecommender) else set()
    for among, exclude_seen in product([None, [*users[::-2].tolist(), STRANGER]], [True, False]):
        asked = model.item_ids_[n_items::-1]
        found = model.recommend_users(asked, 200, users=among, exclude_seen=exclude_seen)
        assert found.columns.tolist() == ["item", "user", "score", "rank"]
        assert found["item"].unique().tolist() == asked.tolist()
        for item, rows in found.groupby("item"):
            listed, given = rows["user"].to_numpy(), rows["score"].to_numpy()
            allowed = [
                user
                for user in users.tolist()
                if (among is None or user in among)
                and (user, item) not in (seen if exclude_seen else disliked)
            ]
            assert sorted(listed.tolist()) == allowed
            expected = scores[users.searchsorted(listed), model.item_ids_.searchsorted(item)]
            if not isinstance(model, MostPopular | HybridRecommender):
                assert_allclose(given, expected, rtol=1e-5, atol=1e-6)
            order = np.lexsort((listed, -given))
            assert order.tolist() == list(range(len(rows)))
        short = model.recommend_users(asked, 3, users=among, exclude_seen=exclude_seen)
        assert_frame_equal(short, found[found["rank"] <= 3].reset_index(drop=True))
    assert model.recommend_users([]).empty
    with pytest.raises(ValueError, match="no audience"):
        model.recommend_users(STRANGER)


@every_vector_model
@pytest.mark.parametrize("kind", ["item", "user"])
def test_neighbors_among_some(make, kind, small):
    model = make(small.X).fit(small.X, small.y)
    similar, among = getattr(model, f"similar_{kind}s"), [*range(1, 40), STRANGER]
    whole = similar([1, 2], 200)["neighbor"]
    found = similar([1, 2], 200, among=among, exclude=[3, 4])["neighbor"]
    assert found.tolist() == whole[whole.isin(among) & ~whole.isin([3, 4])].tolist()
    with pytest.raises(ValueError, match="in among"):
        similar(1, among=["2"])


@every_vector_model
def test_exported_vectors_give_the_scores(make, small):
    X = pd.concat([small.X[["user", "item"]], frame([900], [1])])
    model = make(X).fit(X, [*small.y, -1])
    users, items = model.export_vectors()
    assert users.dtype == items.dtype == np.float32
    assert type(items) is type(model.item_factors_)
    expected = score_matrix(model)
    assert_allclose(dense(users @ items.T), expected, atol=1e-5)
    users *= 0
    items *= 0
    assert_allclose(score_matrix(model), expected)


def test_lists_follow_item_factors_that_are_replaced(small):
    model = WALS(k=4, random_state=0).fit(small.X)
    model.item_factors_ = model.item_factors_ * np.linspace(1, 99, 80, dtype=np.float32)[:, None]
    expected = model.item_ids_[np.argsort(-score_matrix(model)[0])[:5]]
    found = model.recommend(model.user_ids_[0], 5, exclude_seen=False)
    assert found["item"].tolist() == expected.tolist()
