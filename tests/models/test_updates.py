"""What every model with `partial_fit` does, and every one with `recommend_from` for a visit."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from fixtures.saved_models import FIXTURES
from model_files import reloaded
from pandas.testing import assert_frame_equal
from recommenders import ALL, frame

from sklearn_recsys import WALS, HybridRecommender, ItemKNN, MostPopular, load
from sklearn_recsys._models import knn
from sklearn_recsys._solvers import cooccurrence
from sklearn_recsys.datasets import make_interactions

pytestmark = pytest.mark.filterwarnings("ignore:.*no row in item_features")

DATA = make_interactions(120, 80, 2400, n_tastes=4, order=0.5, repeats=0.2, random_state=0)
# The ids are even, so that a new one can sort in among them.
LOG = DATA.X.assign(user=2 * DATA.X["user"], item=2 * DATA.X["item"], y=DATA.y)
LOG = LOG.sort_values("time", ignore_index=True)
OLD, NEW = LOG[:2200], LOG[2200:]
LATER = LOG["time"].max() + pd.Timedelta("1D")
MODELS = ALL | {
    "Trending": lambda X: MostPopular(half_life="365D"),
    "FadingWALS": lambda X: WALS(k=6, half_life="365D", random_state=0),
}
READ_TIMES = ["Trending", "FadingWALS", "Hybrid"]


def rows(log):
    return log[["user", "item", "time"]], log["y"]


def later(users, items):
    return frame(users, items).assign(time=LATER, y=5.0)


def having(method):
    names = [name for name, make in MODELS.items() if hasattr(make(LOG), method)]
    return pytest.mark.parametrize("name", names)


every_updater, every_visited = having("partial_fit"), having("recommend_from")


@pytest.fixture(scope="module")
def fitted():
    return {name: make(LOG).fit(*rows(OLD)) for name, make in MODELS.items()}


@pytest.fixture
def model(fitted, name, monkeypatch):
    # So that these small logs are updated as large ones are, and not counted afresh.
    monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)
    monkeypatch.setattr(knn, "MAX_CHANGED_SHARE", 1 / 8)
    return copy.deepcopy(fitted[name])


@every_updater
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.set_axis(["a", "b", "time"], axis=1), y), "has the columns"),
        (lambda X, y: (X.astype({"user": str}), y), "user ids are numbers"),
        (lambda X, y: (X.astype({"item": str}), y), "item ids are numbers"),
        (lambda X, y: (X.assign(item=X["item"].shift()), y), "missing id"),
        (lambda X, y: (X, y.shift()), "NaN"),
        (lambda X, y: (X, y[1:]), "one number for each"),
        (lambda X, y: (X, y, -1), "must not be negative"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(model, change, message):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*change(*rows(NEW)))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", [n for n in READ_TIMES if hasattr(MODELS[n](LOG), "partial_fit")])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(time=range(len(X))), "times are int64, but were datetime64"),
        (lambda X: X.assign(time=X["time"].shift()), "missing time"),
        (lambda X: X.drop(columns="time"), "time"),
    ],
)
def test_a_batch_with_the_wrong_times_is_refused(model, change, message):
    before, (X, y) = pickle.dumps(model), rows(NEW)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(change(X), y)
    assert pickle.dumps(model) == before


@every_updater
def test_ctrl_c_at_the_last_step_changes_nothing(model, monkeypatch):
    before, update = pickle.dumps(model), type(model)._update

    def interrupted(*args):
        update(*args)
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model), "_update", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(*rows(pd.concat([NEW, later([7], [9])])))
    assert pickle.dumps(model) == before


@every_updater
def test_updating_a_copy_leaves_the_original(model):
    # Without new ids, no array has to grow, so one could be written in place by mistake.
    known = OLD[-50:].assign(time=LATER, item=OLD["item"][:50].to_numpy())
    for batch in (NEW, known, later([7], [9]), known):
        before, lists = pickle.dumps(model), model.recommend()
        updated = copy.copy(model).partial_fit(*rows(batch))
        assert pickle.dumps(model) == before
        assert_frame_equal(model.recommend(), lists, check_exact=True)
        model = updated


@every_updater
def test_an_empty_batch_changes_no_list(model):
    expected = model.recommend()
    assert_frame_equal(model.partial_fit([]).partial_fit(*rows(NEW[:0])).recommend(), expected)


@every_updater
def test_the_order_of_a_batch_and_saving_before_it_do_not_matter(model, path):
    model.partial_fit(*rows(pd.concat([NEW[100:], later([7], [9])])))
    twin = reloaded(model, path)
    # These rows are older than some that the model has.
    model.partial_fit(*rows(NEW[:100]))
    assert_frame_equal(twin.partial_fit(*rows(NEW[:100][::-1])).recommend(), model.recommend())


@every_updater
def test_an_item_just_bought_is_left_out(model):
    unseen = {"exclude_seen": True} if getattr(model, "per_user", False) else {}
    best = model.recommend(n=1, **unseen)[:5]
    model.partial_fit(*rows(later([*best["user"], 7], [*best["item"], 9])))
    for user, item in zip(best["user"], best["item"], strict=True):
        own = {item, *OLD.loc[OLD["user"] == user, "item"]}
        assert set(model.recommend(user, 99, **unseen)["item"]) == set(model.item_ids_) - own
        assert user not in model.recommend_users(item, 999, **unseen)["user"].tolist()
    assert set(model.recommend(7, 99, **unseen)["item"]) == set(model.item_ids_) - {9}


@every_updater
def test_a_new_item_is_listed_once_its_rows_earn_it(model):
    buyers, others = np.delete(model.user_ids_, np.s_[::4]), model.user_ids_[::4]

    def mean_rank():
        return model.recommend(others, 99).query("item == 9")["rank"].mean()

    model.partial_fit(*rows(later(buyers[:1], 9).assign(y=3.0)))
    first = mean_rank()
    model.partial_fit(*rows(later(buyers[1:], 9)))
    assert mean_rank() < first / 4


@pytest.mark.parametrize("name", ["Hybrid", "WALS", "BayesianMF", "Content"])
def test_a_new_item_with_features_is_listed_at_once(name):
    genres = DATA.items[DATA.genres]
    model = MODELS[name](LOG).set_params(item_features=genres, item_ids=None).fit(DATA.X, DATA.y)
    if not hasattr(model, "partial_fit"):
        pytest.skip("it takes no updates")
    kinds = genres.drop_duplicates()
    new = kinds.set_axis(pd.Index(range(1000, 1000 + len(kinds)), name="item"))
    listed = model.partial_fit([], item_features=new).recommend(n=1, items=new.index)
    # A user's best new item has the genres of that user's favourites more often than others do.
    liked = DATA.X[DATA.y >= 4]
    tastes = genres.loc[liked["item"]].groupby(liked["user"].to_numpy()).mean()
    overlaps = (tastes - tastes.mean()) @ new.T
    chosen = listed[listed["user"].isin(tastes.index)]
    ranks = overlaps.rank(axis=1, pct=True).stack()
    assert ranks[list(zip(chosen["user"], chosen["item"], strict=True))].mean() > 0.65


@pytest.mark.parametrize("as_array", [False, True])
def test_a_batch_may_come_with_the_features_of_no_items(as_array):
    table = DATA.items[DATA.genres if as_array else ["title", "genres"]]
    model = WALS(k=6, item_features=table, random_state=0).fit(DATA.X[:-50])
    expected = copy.copy(model).partial_fit(DATA.X[-50:]).recommend()
    none, ids = (table.to_numpy()[:0], []) if as_array else (table[:0], None)
    with pytest.raises(ValueError, match="0 rows and item_ids has 1"):
        model.partial_fit(DATA.X[-50:], item_features=none, item_ids=[999])
    model.partial_fit(DATA.X[-50:], item_features=none, item_ids=ids)
    assert_frame_equal(model.recommend(), expected)


@every_updater
def test_threads_see_the_model_before_or_after_an_update(model):
    # Each batch has a new user and a new item that move all the others' positions.
    batches = [pd.concat([NEW[n::4], later([-n - 1], [-n - 1])]) for n in range(4)]
    users, twin = model.user_ids_[:20], copy.copy(model)
    states = [twin.recommend(users)] + [
        twin.partial_fit(*rows(b)).recommend(users) for b in batches
    ]
    started, done = threading.Barrier(9), threading.Event()

    def list_until_done():
        started.wait()
        found = [model.recommend(users)]
        while not done.wait(0.002):
            found.append(model.recommend(users))
        return found

    with ThreadPoolExecutor(8) as pool:
        listers = [pool.submit(list_until_done) for _ in range(8)]
        started.wait()
        try:
            for batch in batches:
                model.partial_fit(*rows(batch))
        finally:
            done.set()
    for lister in listers:
        assert all(any(map(lists.equals, states)) for lists in lister.result())
    assert model.recommend(users).equals(states[-1])


@every_updater
def test_an_update_in_the_middle_of_a_query_does_not_reach_it(model, monkeypatch):
    expected, scorer, pending = model.recommend(), type(model)._scorer, [later([-1], [-1])]

    def update_first(*args):
        if pending:
            model.partial_fit(*rows(pending.pop()))
        return scorer(*args)

    monkeypatch.setattr(type(model), "_scorer", update_first)
    assert_frame_equal(model.recommend(), expected, check_exact=True)
    assert model.item_ids_[0] == -1


@every_updater
def test_a_small_update_does_not_copy_the_history(model):
    block = model._training.store.whole()
    for n in range(5):
        model.partial_fit(*rows(later([7, 2 * n + 2], [9, 2 * n + 11])))
    first, *added = model._training.store.segments
    assert first.block is block
    assert sum(len(segment.block.totals) for segment in added) < len(OLD) / 10


@every_visited
@pytest.mark.parametrize("updated", [False, True])
def test_with_history_is_recommend_from_on_all_the_rows(model, updated):
    held = OLD
    if updated and hasattr(model, "partial_fit"):
        batch = pd.concat([NEW[:20], later([7], [9])])
        model, held = model.partial_fit(*rows(batch)), pd.concat([OLD, batch])
    # Also a late row, a repeat, an unknown user, and a known one who has only an unknown item.
    visits = pd.concat([NEW[20:60], OLD[:1].assign(item=4), OLD[1:2], later([-1, 8], [4, -1])])
    before, everything = pickle.dumps(model), pd.concat([held, visits])
    everything = everything[everything["user"].isin(visits["user"])]
    for exclude_seen in (True, False):
        found = model.recommend_from(*rows(visits), with_history=True, exclude_seen=exclude_seen)
        expected = model.recommend_from(*rows(everything), exclude_seen=exclude_seen)
        assert_frame_equal(found, expected, atol=1e-6)
    assert pickle.dumps(model) == before
    assert not found.equals(model.recommend_from(*rows(visits), exclude_seen=False))


@every_visited
def test_a_visit_without_times_is_the_latest_step(model):
    # This user's own rows end before the log does.
    user, latest = OLD["user"][0], OLD["time"].max()
    assert OLD.loc[OLD["user"] == user, "time"].max() < latest
    visit = later([user, user], [4, 6]).assign(time=latest)
    found = model.recommend_from([(user, 4), (user, 6)], visit["y"], with_history=True)
    assert_frame_equal(found, model.recommend_from(*rows(visit), with_history=True), atol=1e-6)


@every_visited
def test_a_length_in_the_place_of_y_is_pointed_out(model):
    with pytest.raises(ValueError, match="Did you mean n=5"):
        model.recommend_from(rows(NEW)[0], 5)


@every_visited
def test_an_empty_visit_gets_the_fallback(model):
    assert_frame_equal(model.recommend_from([], with_history=True), model.recommend_from([]))
    with pytest.raises(ValueError, match="with_history must be True or False"):
        model.recommend_from([], with_history="yes")


def test_a_model_without_histories_says_so():
    model = load(FIXTURES / "format-2/WALS-cluster.model")
    visit = [(model.user_ids_[0], model.item_ids_[0])]
    with pytest.raises(ValueError, match=r"with_history=True needs.*fitted on a cluster"):
        model.recommend_from(visit, with_history=True)


@pytest.mark.parametrize(
    "file",
    [
        file
        for cls in (HybridRecommender, ItemKNN)
        if hasattr(cls, "partial_fit")
        for file in sorted(FIXTURES.glob(f"format-2/{cls.__name__}*.model"))
    ],
    ids=lambda file: file.stem,
)
def test_a_model_of_format_2_can_be_updated(file, path):
    model = load(file)
    [(user, item)] = model.recommend(n=1)[["user", "item"]][:1].to_numpy()
    others, new = model.user_ids_[model.user_ids_ != user], model.item_ids_.max() + 1
    batch = frame([user, *others], [item] + [new] * len(others))
    if model.n_features_in_ == 3:
        is_dated = not file.stem.endswith(("baskets", "positions"))
        batch["time"] = pd.Timestamp("2030") if is_dated else 10**4
    listed = model.partial_fit(batch).recommend(user, 99)
    assert item not in listed["item"].tolist()
    if isinstance(model, HybridRecommender):
        # The new item has no features, and one of these models goes by little else.
        parts = model.transform(batch.iloc[[0] * len(listed)].assign(item=listed["item"].array))
        listed["score"] = parts[:, model.get_feature_names_out() != "content"].sum(axis=1)
    assert new in listed.nlargest(5, "score")["item"].tolist()
    assert_frame_equal(reloaded(model, path).recommend(), model.recommend())


def test_updates_from_several_threads_take_turns(small):
    X = small.X.drop_duplicates(["user", "item"])
    model = WALS(k=2, random_state=0).fit(X[:400])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.partial_fit, [X[start::40] for start in range(40)]))
    assert len(model.recommend(n=999)) == X["user"].nunique() * X["item"].nunique() - len(X)
