"""`Rules`, against a version that walks down each user's complete list."""

import copy
import gc
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from recommenders import ALL, every_recommender, frame
from sklearn.base import clone

from sklearn_recsys import (
    WALS,
    HybridRecommender,
    ItemKNN,
    MostPopular,
    Rules,
    load,
    recommend,
    save,
)
from sklearn_recsys._io.rule_files import read_groups
from sklearn_recsys._lists import placing
from sklearn_recsys.metrics import ranking_report

pytestmark = pytest.mark.filterwarnings("ignore:.*exclude_seen=False:UserWarning")
STRANGER = 10_000


def groups_in(cell):
    return (
        cell.split("|")
        if isinstance(cell, str)
        else cell
        if isinstance(cell, list)
        else [cell] * (cell is not None)
    )


def brute_force(
    ranked, n, seen, items=None, exclude=(), caps=(), quotas=(), boost=None, pool=200, max_seen=None
):
    """One list from all of a user's items, best first, and whether it meets the quotas."""
    order = [i for i in ranked if (items is None or i in items) and i not in exclude]
    if boost is not None:
        head = list(enumerate(order[: max(pool, n)], 1))
        order[: len(head)] = [i for _, i in sorted(head, key=lambda p: p[0] / boost.get(p[1], 1))]

    def fits(item, chosen):
        for groups, limit in caps:
            for group in groups_in(groups.get(item)):
                most = limit.get(group, n) if isinstance(limit, dict) else limit
                if sum(group in groups_in(groups.get(other)) for other in chosen) >= most:
                    return False
        if max_seen is not None and item in seen and len(seen.intersection(chosen)) >= max_seen:
            return False
        return item not in chosen

    def fill(chosen, offered, members, wanted):
        members = set(members)
        for item in filter(members.__contains__, offered):
            if len(chosen) == n or len(members.intersection(chosen)) >= wanted:
                break
            if fits(item, chosen):
                chosen.append(item)
        return chosen

    earned, chosen = fill([], order, ranked, n), []
    for members, fewest in quotas:
        fill(chosen, earned + order, members, fewest)
    fill(chosen, order, ranked, n)
    is_met = all(sum(i in members for i in chosen) >= fewest for members, fewest in quotas)
    return sorted(chosen, key=order.index), is_met


def every_combination(rng, items):
    """The arguments of a Rules, with each kind of rule on or off."""

    def some(share):
        return {items[0], *items[rng.random(len(items)) < share].tolist(), STRANGER}

    def cap():
        several = ["a", "b", "a|b", "c|a", ["b", "c", "d"], []]
        names = [["a", "a", "a", "a", "b", "c"], ["a", "b", None], range(12), several]
        names = names[rng.integers(4)]
        groups = {item: names[rng.integers(len(names))] for item in some(rng.choice([0.8, 1]))}
        limits = {name: int(rng.integers(4)) for cell in names[:-1] for name in groups_in(cell)}
        return groups, limits if rng.random() < 0.4 else int(rng.integers(1, 4))

    def quota():
        return some(rng.choice([0.03, 0.3])), int(rng.integers(4))

    for chosen in product([False, True], repeat=5):
        each = {
            "items": some(0.8),
            "exclude": some(0.1),
            "caps": [cap() for _ in range(rng.integers(1, 4))],
            "quotas": [quota() for _ in range(rng.integers(1, 3))],
            "boost": {item: rng.choice([0.1, 0.5, 2, 3, 40]) for item in some(0.5)},
        }
        given = {name: rule for on, (name, rule) in zip(chosen, each.items(), strict=True) if on}
        yield given | {"pool": int(rng.choice([1, 12, 200]))}, int(rng.choice([1, 2, 7, 100]))


def assert_as_brute_force(lists, whole, items, seed=0, log=None):
    """`whole` has the complete lists. Its first two columns are the queries and the items.

    With the `log` of the users' own items, `max_seen` is among the rules.
    """
    query, item = whole.columns[:2]
    ranked = {key: rows[item].tolist() for key, rows in whole.groupby(query, sort=False)}
    scores = dict(zip(zip(whole[query], whole[item], strict=True), whole["score"], strict=True))
    rng, seen = (
        np.random.default_rng(seed),
        {} if log is None else log.groupby("user")["item"].agg(set),
    )
    for given, n in every_combination(rng, items):
        if log is not None:
            given["max_seen"] = int(rng.integers(4))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = lists(n, Rules(**given))
        expected = {
            key: brute_force(order, n, seen.get(key, set()), **given)
            for key, order in ranked.items()
        }
        rows = [(k, i, r) for k, (top, _) in expected.items() for r, i in enumerate(top, 1)]
        assert list(zip(*(found[c].tolist() for c in (query, item, "rank")), strict=True)) == rows
        assert found["score"].tolist() == pytest.approx([scores[k, i] for k, i, _ in rows], 1e-4)
        n_unmet = sum(not is_met for _, is_met in expected.values())
        counts = re.findall(r"not be met in (\d+)", " ".join(str(w.message) for w in caught))
        assert counts == [str(n_unmet)] * (n_unmet > 0)


@every_recommender
@pytest.mark.parametrize("n_users", [2, 10], ids=["one by one", "in blocks"])
def test_every_combination_for_known_and_unknown_users(make, n_users, small):
    model = make(small.X).fit(small.X, small.y)
    users = [STRANGER, *model.user_ids_[:n_users].tolist()]
    whole = model.recommend(users, 1000)
    lists = lambda n, rules: model.recommend(users, n, rules=rules)  # noqa: E731
    assert_as_brute_force(lists, whole, model.item_ids_, n_users)


@pytest.mark.parametrize("name", ["WALS", "BuyAgain", "ItemKNN", "Hybrid"])
def test_every_combination_with_max_seen(name, small):
    model = ALL[name](small.X).fit(small.X, small.y)
    users = [STRANGER, *model.user_ids_[:5].tolist()]
    lists = lambda n, rules=None: model.recommend(users, n, rules=rules, exclude_seen=False)  # noqa: E731
    assert_as_brute_force(lists, lists(1000), model.item_ids_, len(name), small.X)


def test_max_seen_holds_for_visitors(model, small):
    rows, rules = small.X[small.X["user"] <= 3], Rules(max_seen=1)
    lists = model.recommend_from(rows, exclude_seen=False, rules=rules)
    assert lists.merge(rows[["user", "item"]].drop_duplicates())["user"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="max_seen needs each user's own items"):
        rules.apply(lists)


def test_every_spelling_of_several_groups_is_the_same():
    lists = pd.DataFrame({"user": 1, "item": [1, 2, 3, 4], "rank": range(4)})
    texts = pd.Series({1: "Comedy | War", 2: "Comedy", 3: "War", 4: "Drama"})
    cells = pd.Series({1: ["Comedy", "War", "War"], 2: {"Comedy"}, 3: np.array(["War"]), 4: []})
    for groups in (texts, texts.astype("category"), cells, cells.explode()):
        assert Rules(caps=[(groups, 1)]).apply(lists)["item"].tolist() == [1, 4]


def test_saved_rules_give_the_same_lists(model, path):
    for given, n in list(every_combination(np.random.default_rng(0), model.item_ids_))[::3]:
        rules = Rules(**given, max_seen=2)
        save(rules, path)
        with warnings.catch_warnings(action="ignore"):
            lists = (model.recommend(n=n, rules=r, exclude_seen=False) for r in (rules, load(path)))
            assert_frame_equal(*lists)


@pytest.fixture(scope="module")
def model(small):
    return WALS(k=4, random_state=0).fit(small.X)


@pytest.mark.parametrize("seed", range(3))
def test_every_combination_in_parts_of_a_large_catalogue(seed, monkeypatch):
    monkeypatch.setattr(placing, "_OFFERED", 100)
    rng = np.random.default_rng(seed)
    X = frame(rng.integers(60, size=3000), rng.integers(700, size=3000))
    model = [WALS(k=2, max_iter=2), MostPopular(per_user=True), ItemKNN()][seed].fit(X)
    lists = lambda n, rules=None: model.recommend(range(4), n, rules=rules)  # noqa: E731
    assert_as_brute_force(lists, lists(1000), model.item_ids_, seed)


@pytest.mark.filterwarnings("ignore:A quota could not")
@pytest.mark.parametrize("seed", range(6))
def test_lists_from_a_part_of_the_pool_are_those_from_all_of_it(seed, model, monkeypatch):
    rng, items = np.random.default_rng(seed), model.item_ids_
    boost = pd.Series(rng.lognormal(0, 0.3, len(items)), items)
    depths, place = set(), placing._Placer._place
    monkeypatch.setattr(placing._Placer, "_place", lambda *a: depths.add(a[3]) or place(*a))
    for given, n in every_combination(rng, items):
        if "boost" in given:
            rules, found = Rules(**given | {"boost": boost, "pool": 50}), []
            for pilot in (4, 1000):
                monkeypatch.setattr(placing, "_PILOT", pilot)
                found.append(model.recommend(n=n, rules=rules))
            assert_frame_equal(*found)
    assert min(depths) < 25


@pytest.mark.parametrize("seed", range(8))
def test_a_callers_keywords_hold_as_well(seed, model):
    rng, ids = np.random.default_rng(seed), model.item_ids_
    keywords = [
        {"items": ids[::2]},
        {"exclude": ids[:20]},
        {"candidates": {1: ids[10:], 2: ids[:40], STRANGER: ids}},
        {"exclude_pairs": {1: ids[10:30]}},
        {"similarity": "euclidean"},
        {"exclude_seen": False},
    ]
    given = {k: v for each in keywords if rng.random() < 0.5 for k, v in each.items()}

    def lists(n, rules=None):
        return model.recommend([1, 2, STRANGER], n, rules=rules, **given)

    assert_as_brute_force(lists, lists(1000), ids, seed)


def test_a_cap_by_keyword_is_one_more_cap(model):
    halves, thirds = ({item: item % k for item in model.item_ids_.tolist()} for k in (2, 3))
    found = model.recommend(rules=Rules(caps=[(halves, 3)]), groups=thirds, max_per_group=2)
    assert_frame_equal(found, model.recommend(rules=Rules(caps=[(halves, 3), (thirds, 2)])))
    assert not found.equals(model.recommend(groups=thirds, max_per_group=2))


def test_every_combination_for_visitors(model):
    visits = frame([500, 500, 501, 502], [*model.item_ids_[:3], STRANGER])
    lists = lambda n, rules=None: model.recommend_from(visits, n=n, rules=rules)  # noqa: E731
    assert_as_brute_force(lists, lists(1000), model.item_ids_)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ItemKNN(n_neighbors=40), {}),
        *((WALS(k=4, random_state=0), {"similarity": name}) for name in ["cosine", "euclidean"]),
        *((HybridRecommender(k=6, random_state=0), {"relation": r}) for r in ["alike", "next"]),
    ],
)
def test_every_combination_for_neighbors(model, options, small):
    model = clone(model).fit(small.X)

    def lists(n, rules=None):
        return model.similar_items(model.item_ids_[:3], n, rules=rules, **options)

    assert_as_brute_force(lists, lists(1000), model.item_ids_)


@pytest.mark.parametrize("order", ["rank", "score"])
def test_every_combination_on_a_frame(order, model):
    whole = model.recommend([3, 1, 2], 50)
    firsts = whole["rank"] == 1
    shuffled = pd.concat([whole[firsts], whole[~firsts].sample(frac=1, random_state=0)])
    given = shuffled.drop(columns="rank") if order == "score" else shuffled
    assert_as_brute_force(lambda n, rules: rules.apply(given, n), whole, model.item_ids_)


def test_apply_keeps_a_frames_columns_and_types():
    lists = pd.DataFrame({"User": "u", "Item": ["a", "b", "c"], "Rank": [5, 7, 9], "p": [1, 2, 3]})
    expected = lists.iloc[[2, 0]].assign(Rank=[1, 2]).reset_index(drop=True)
    rules = Rules(boost={"c": 4})
    assert_frame_equal(rules.apply(lists, 2), expected)
    assert rules.apply(pl.from_pandas(lists), 2).to_numpy().tolist() == expected.to_numpy().tolist()
    assert rules.apply(lists[:0]).columns.tolist() == lists.columns.tolist()
    with pytest.raises(ValueError, match="'rank' or 'score'"):
        rules.apply(lists.drop(columns="Rank"))
    with pytest.raises(ValueError, match="'a' is more than once"):
        rules.apply(pd.concat([lists, lists]))
    with pytest.raises(ValueError, match="score at row 1"):
        rules.apply(lists.drop(columns="Rank").assign(score=[1, None, 2]))


def test_the_rules_mean_what_the_docs_say():
    lists = pd.DataFrame({"user": 1, "item": range(1, 31), "rank": range(1, 31)})

    def top(n, **rules):
        return Rules(**rules).apply(lists, n)["item"].tolist()

    assert top(7, boost={10: 2}) == [1, 2, 3, 4, 5, 10, 6]
    assert top(3, boost={10: 100}, pool=9) == [1, 2, 3]
    assert top(4, quotas=[([30, 20, 25], 2)]) == [1, 2, 20, 25]
    assert top(4, quotas=[([2, 20], 1)]) == [1, 2, 3, 4]
    # A quota that is met changes nothing. One that is not takes the place of its group's worst.
    one_brand = [({1: "x", 2: "x", 3: "x"}, 2)]
    assert top(4, caps=one_brand, quotas=[([3, 4], 1)]) == [1, 2, 4, 5]
    assert top(4, caps=one_brand, quotas=[([3], 1)]) == [1, 3, 4, 5]
    with pytest.warns(UserWarning, match="in 1 of the 1 lists"):
        assert top(2, quotas=[([9, 8], 2), ([1], 1)]) == [8, 9]
    with pytest.warns(UserWarning, match="could not be met"):
        assert top(2, caps=[({9: "x"}, 0)], quotas=[([9], 1)]) == [1, 2]


def test_rules_are_shared_by_models_threads_and_copies(small):
    given = {"items": range(5, 70), "quotas": [([60, 61, 62], 1)], "boost": {29: 3.0}}
    given["caps"] = [({item: item % 5 for item in range(90)}, 2)]
    rules = Rules(**given)
    models = [MostPopular().fit(small.X[small.X["item"] > low]) for low in (0, 10, 20)] * 8
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: recommend(model, STRANGER, rules=rules), models))
    for model, lists in zip(models[:6], found, strict=False):
        for same in (Rules(**given), pickle.loads(pickle.dumps(rules)), copy.deepcopy(rules)):
            assert_frame_equal(lists, model.recommend(STRANGER, rules=same))
    assert len(rules._resolved) == 3
    del models, model
    gc.collect()
    assert not rules._resolved


def test_rules_follow_the_items_that_an_update_adds():
    model = MostPopular().fit(frame([1, 1, 2], ["m", "t", "t"]))
    rules = Rules(exclude=["t"], quotas=[(["a", "m"], 1)], boost={"a": 5, "m": 1})
    assert model.recommend(9, rules=rules)["item"].tolist() == ["m"]
    model.partial_fit(frame([2, 3, 3], ["m", "a", "b"]))
    assert model.recommend(9, rules=rules)["item"].tolist() == ["a", "m", "b"]


def test_rules_never_change(model):
    items, boost = np.arange(1, 40), pd.Series(2.0, pd.Index([3, 4], name="item"))
    rules, expected = Rules(items=items, boost=boost), Rules(items=range(1, 40), boost=dict(boost))
    items += 30
    boost[:] = 0.01
    assert_frame_equal(model.recommend(rules=rules), model.recommend(rules=expected))
    with pytest.raises(AttributeError, match="cannot be changed"):
        rules.pool = 3
    assert repr(rules) == "Rules(items=<39 items>, boost=<2 items>, pool=200)"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        *(({"boost": {7: bad}}, "item 7 the factor") for bad in (np.nan, np.inf, 0, -1, "x", None)),
        ({"boost": pd.Series([1.0, 2.0], [7, 7])}, "item 7 more than one factor"),
        ({"boost": [1.0]}, "Series or a dict"),
        ({"boost": {"7": 2}}, "'7' in boost"),
        ({"items": ["7"]}, "'7' in items"),
        ({"exclude": ["7"]}, "'7' in exclude"),
        ({"items": [7, "8"]}, "'8' and 7"),
        ({"caps": [({"7": "a"}, 1)]}, r"'7' in caps\[0\]"),
        ({"caps": [({7: "a"}, -1)]}, r"limit of caps\[0\].*-1"),
        ({"caps": [({7: "a"}, 1.5)]}, "whole number"),
        ({"caps": [({7: "a"}, {"a": -1})]}, "group 'a'.*-1"),
        ({"caps": [({7: [["a"], "b"]}, 1)]}, "lists within lists"),
        ({"max_seen": -1}, "max_seen"),
        ({"caps": ({7: "a"}, 1)}, "list of pairs"),
        ({"caps": {7: "a"}}, "list of pairs"),
        ({"quotas": ([7, 8, 9], 1)}, "list of pairs"),
        ({"quotas": ([7, 8], 1)}, "list of pairs"),
        ({"quotas": [([7], -1)]}, r"number of quotas\[0\]"),
        ({"quotas": [(["7"], 1)]}, r"'7' in quotas\[0\]"),
        ({"pool": 0}, "pool must be"),
    ],
)
def test_bad_rules_are_errors(given, words, model):
    with pytest.raises((TypeError, ValueError), match=words):
        model.recommend(1, rules=Rules(**given))


def test_a_dict_is_no_rules(model):
    with pytest.raises(TypeError, match="must be a Rules"):
        model.recommend(1, rules={"items": [1]})


@pytest.mark.filterwarnings("ignore:A quota could not")
@pytest.mark.parametrize(
    "given",
    [
        {"items": [STRANGER]},
        {"exclude": [STRANGER]},
        {"quotas": [([STRANGER], 1)]},
        {"boost": {STRANGER: 2}},
    ],
)
def test_a_rule_that_matches_nothing_warns(given, model):
    rules = Rules(**given)
    for _ in range(2):
        with pytest.warns(UserWarning, match=f"{next(iter(given))}.* has none of the model's"):
            model.recommend(1, rules=rules)


def test_a_cap_that_matches_nothing_is_refused(model):
    with pytest.raises(ValueError, match=r"caps\[0\] has none of the model's items"):
        model.recommend(1, rules=Rules(caps=[({STRANGER: "a"}, 1)]))
    with pytest.raises(ValueError, match="none of its groups"):
        Rules(caps=[({7: "tea"}, {"jam": 1})])
    with pytest.raises(ValueError, match="limits 'tea', but the group is 'Tea'"):
        Rules(caps=[({7: "Tea", 8: "jam"}, {"tea": 1, "jam": 1})])


@pytest.mark.parametrize(
    "use",
    [
        lambda model, column: model.recommend(0, rules=Rules(caps=[(column, 1)])),
        lambda model, column: model.recommend(0, groups=column, max_per_group=1),
        lambda model, column: model.recommend(0, rules=Rules(boost=column)),
        lambda model, column: ranking_report(model, [(0, model.item_ids_[2])], item_values=column),
    ],
)
def test_row_numbers_are_not_taken_for_items(use):
    from_0, from_1 = (MostPopular().fit([(0, i), (1, i + 1), (1, i + 2)]) for i in (0, 1))
    prices = pd.DataFrame({"item": [1, 2, 3], "price": [5, 6, 7], "cost": [1, 1, 1]})
    for column in (prices["price"], prices["price"][1:], prices["price"] - prices["cost"]):
        with pytest.raises(ValueError, match="row numbers"):
            use(from_1, column)
    assert use(from_0, pd.Series([5, 6, 7])).equals(use(from_0, {0: 5, 1: 6, 2: 7}))


@pytest.mark.parametrize(
    ("cells", "listed"),
    [
        (["a", "a, b", "b", "c"], [1, 3, 4]),
        (["a", "a;b", "b", "c"], [1, 3, 4]),
        (["['a']", "['a', \"b's\"]", "['c' 'a']", "[]"], [1, 4]),
        (["Acme", "Acme, Inc.", "Bolt, Inc.", "Bolt"], [1, 2, 3, 4]),
    ],
)
def test_a_cap_reads_groups_as_files_hold_them(cells, listed, tmp_path):
    lists = pd.DataFrame({"user": 1, "item": [1, 2, 3, 4], "rank": [1, 2, 3, 4]})
    groups = pd.Series(cells, lists["item"], name="genres")
    groups.to_csv(path := tmp_path / "genres.csv")
    for given in (groups, read_groups(str(path), np.arange(1, 5), print)):
        assert Rules(caps=[(given, 1)]).apply(lists)["item"].tolist() == listed


def test_a_ban_in_another_letter_case_is_refused():
    model = MostPopular().fit([("ann", "tea"), ("bob", "jam")])
    with pytest.raises(ValueError, match="it has 'TEA', where the model has 'tea'"):
        model.recommend("cy", exclude=["TEA"])
    with pytest.raises(ValueError, match="it has 'Jam ', where the model has 'jam'"):
        model.recommend("cy", rules=Rules(exclude=["Jam "]))
    assert len(model.recommend("cy", exclude=["rye"])) == 2
