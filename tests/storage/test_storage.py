import io
import json
import pickle
import signal
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fixtures.saved_models import answers, fit_models
from pandas.testing import assert_frame_equal
from recommenders import ALL, every_recommender
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import sklearn_recsys
from sklearn_recsys import WALS, BayesianMF, ContentBasedRegressor, FuzzySKWIC, load, save
from sklearn_recsys._storage.archive import FORMAT, HEADER
from sklearn_recsys.model_selection import PerUserKFold

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.model"


@pytest.fixture
def saved(small, path):
    save(WALS(k=3, random_state=0).fit(small.X), path)
    return path


def reloaded(model, path):
    save(model, path)
    return load(path)


def assert_same_answers(first, second, X, y):
    assert_frame_equal(first.recommend(), second.recommend(), check_exact=True)
    np.testing.assert_array_equal(first.predict(X), second.predict(X))
    if hasattr(first, "recommend_from"):
        assert_frame_equal(*(m.recommend_from(X, y) for m in (first, second)), check_exact=True)
        pair = first.user_ids_[0], first.item_ids_[1]
        assert_frame_equal(first.explain(*pair), second.explain(*pair), check_exact=True)


def rewrite(path, change=lambda header: None, members=None, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(contents[HEADER])
    change(header)
    contents |= {HEADER: json.dumps(header)} | (members or {})
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def attributes(header):
    return header["model"]["attributes"]["values"]


def member_of(path, *names):
    with zipfile.ZipFile(path) as archive:
        node = attributes(json.loads(archive.read(HEADER)))
        for name in names:
            node = node[name]
        member = f"{node['number']}.npy"
        return member, np.load(io.BytesIO(archive.read(member)))


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@every_recommender
def test_a_loaded_model_answers_and_updates_alike(make, small, path):
    X, y = small.X[100:], small.y[100:]
    model = make(small.X).fit(X, y)
    copy = reloaded(model, path)
    assert vars(copy).keys() == vars(model).keys()
    assert_same_answers(model, copy, X[:50], y[:50])
    assert_same_answers(model, clone(copy).fit(X, y), X[:50], y[:50])
    if hasattr(model, "partial_fit"):
        for each in (model, copy):
            each.partial_fit(small.X[:100], small.y[:100])
        assert_same_answers(model, reloaded(copy, path), X[:50], y[:50])


def test_a_new_process_gives_identical_lists(small, tmp_path):
    named = small.X.assign(
        user=small.X["user"].map("{:04}".format), item="é" + small.X["item"].astype(str)
    )
    seeds = [None, 3, np.int64(3), np.random.RandomState(3), np.random.default_rng(3)]
    cases = [(make(X).fit(X, small.y), X) for make in ALL.values() for X in (small.X, named)]
    cases += [(WALS(k=6, random_state=seed).fit(named, small.y), named) for seed in seeds]
    for number, (model, X) in enumerate(cases):
        save(model, tmp_path / f"{number}.model")
        X[:60].assign(y=small.y[:60]).to_pickle(tmp_path / f"{number}.rows")
    script = f"""
import pandas as pd, sklearn_recsys
for number in range({len(cases)}):
    model, rows = sklearn_recsys.load(f"{{number}}.model"), pd.read_pickle(f"{{number}}.rows")
    lists = [model.recommend()]
    if hasattr(model, "recommend_from"):
        lists.append(model.recommend_from(rows, rows["y"]))
    pd.to_pickle(lists, f"{{number}}.lists")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for number, (model, X) in enumerate(cases):
        lists = pd.read_pickle(tmp_path / f"{number}.lists")
        assert_frame_equal(lists[0], model.recommend(), check_exact=True)
        if hasattr(model, "recommend_from"):
            expected = model.recommend_from(X[:60], small.y[:60])
            assert_frame_equal(lists[1], expected, check_exact=True)


@pytest.mark.parametrize("seed", [np.random.RandomState(3), np.random.default_rng(3)])
def test_a_generator_goes_on_where_it_was(seed, small, path):
    model = WALS(k=3, random_state=seed).fit(small.X)
    assert reloaded(model, path).random_state.random() == model.random_state.random()


@pytest.mark.parametrize(
    "users",
    [
        ["007", "7", "nan", "", "a\0", "a", "\ud800", "=1+1"],
        [1, 2**32 + 1, 2**53, 2**53 + 1, -5],
        [1, 2**63, 2**64 - 1],
        [-1, 2**70, 2**70 + 1, 0.5],
        [0.1, 0.5, 3.0],
    ],
)
def test_ids_come_back_exactly(users, path):
    model = WALS(k=1).fit([(user, "tea") for user in users])
    copy = reloaded(model, path)
    assert copy.user_ids_.tolist() == sorted(users)
    assert copy.user_ids_.dtype == model.user_ids_.dtype


def feature_cases(items):
    table = items[["title", "year", "genres"]].assign(
        kind=items["genres"].astype("category"), added=pd.Timestamp("2020-01-01", tz="Asia/Tokyo")
    )
    columns = make_column_transformer(
        (TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"]), "title"),
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        (make_pipeline(SimpleImputer(), FunctionTransformer(np.log1p), StandardScaler()), ["year"]),
    )
    texts, ids = items["description"], items.index.to_numpy()
    numbers = np.random.default_rng(0).normal(size=(len(ids), 3))
    return {
        "columns": (table, None, columns),
        "topics": (texts, None, make_pipeline(TfidfVectorizer(), FuzzySKWIC(4, random_state=0))),
        "list": (
            texts.tolist(),
            ids.tolist(),
            make_pipeline(TfidfVectorizer(), TruncatedSVD(3, random_state=0)),
        ),
        "polars": (pl.DataFrame({"id": ids, "a": numbers[:, 0]}), "id", None),
        "coo": (sparse.coo_matrix(numbers), items.index, None),
    }


@pytest.mark.parametrize("cls", [ContentBasedRegressor, WALS, BayesianMF])
@pytest.mark.parametrize("case", ["columns", "topics", "list", "polars", "coo"])
def test_features_and_their_transformer_are_kept(cls, case, small, path):
    features, ids, transformer = feature_cases(small.items)[case]
    model = cls(item_features=features, item_ids=ids, item_transformer=transformer, random_state=0)
    copy = reloaded(model.fit(small.X, small.y), path)
    assert type(copy.item_features) is type(features)
    if case == "columns":
        assert_frame_equal(copy.item_features, features)
    assert_same_answers(model, clone(copy).fit(small.X, small.y), small.X[:20], small.y[:20])
    if transformer is not None:
        for each in (model, copy):
            each.partial_fit([], item_features=features[:2], item_ids=[9001, 9002])
        assert 9002 in copy.item_ids_
    assert_same_answers(model, copy, small.X[:20], small.y[:20])


def test_clusters_are_kept(small, path):
    tfidf = TfidfVectorizer()
    documents = tfidf.fit_transform(small.items["description"])
    model = FuzzySKWIC(4, noise=0.4, random_state=0).fit(documents)
    copy, names = reloaded(model, path), tfidf.get_feature_names_out()
    np.testing.assert_array_equal(copy.transform(documents), model.transform(documents))
    assert_frame_equal(copy.keywords(names), model.keywords(names))


def test_output_and_routing_settings_are_kept(small, path):
    with config_context(enable_metadata_routing=True):
        model = WALS(k=2).set_output(transform="pandas").set_fit_request(sample_weight=True)
        copy = reloaded(model.fit(small.X), path)
        assert copy.get_metadata_routing().fit.requests["sample_weight"] is True
    assert_frame_equal(copy.transform(small.X), model.transform(small.X))


@every_recommender
def test_joblib_works_too(make, small, path):
    model = make(small.X).fit(small.X, small.y)
    joblib.dump(model, path)
    for mode in (None, "r"):
        assert_same_answers(model, joblib.load(path, mode), small.X[:20], small.y[:20])


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("format-*/*.model")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_every_released_format_loads_whole(file, path):
    model, expected = load(file), json.loads(file.with_suffix(".json").read_text())
    found = answers(model)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-4, atol=1e-5)
    if hasattr(model, "partial_fit"):
        user, item = model.user_ids_[0], model.recommend(model.user_ids_[0], 1)["item"][0]
        rows = pd.DataFrame({"user": [user], "item": [item], "time": [pd.Timestamp("2030-01-01")]})
        updated = reloaded(model.partial_fit(rows, [5]), path)
        assert item not in updated.recommend(user, 100)["item"].tolist()
        assert len(updated.explain(user, item)) > 1


def test_old_files_have_every_attribute_of_a_fresh_fit():
    """A new or renamed attribute needs a new format, and a conversion of the older ones."""
    fresh = fit_models()
    estimators = {name for name in sklearn_recsys.__all__ if name[0].isupper()}
    assert estimators <= fresh.keys()
    for version in range(1, FORMAT + 1):
        for name, model in fresh.items():
            assert (
                vars(load(FIXTURES / f"format-{version}/{name}.model")).keys() == vars(model).keys()
            )


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_earlier_file(saved):
    before = saved.read_bytes()
    script = f"""
import os, signal, sklearn_recsys
from numpy.lib import format
model, write = sklearn_recsys.load({str(saved)!r}), format.write_array
def write_and_die(file, array, *args, **options):
    write(file, array, *args, **options)
    if array is model.item_factors_:
        os.kill(os.getpid(), signal.SIGKILL)
format.write_array = write_and_die
sklearn_recsys.save(model.set_params(w0=0.5), {str(saved)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert saved.read_bytes() == before


def test_what_cannot_be_saved_is_refused_and_nothing_is_lost(small, saved):
    before = saved.read_bytes()
    own_code = ContentBasedRegressor(
        item_features=small.items[["year"]], item_transformer=FunctionTransformer(lambda X: X)
    )
    search = GridSearchCV(WALS(k=2), {"w0": [0.1]}, cv=PerUserKFold(2))
    for model, error, words in [
        (WALS(), NotFittedError, "not fitted"),
        (own_code.fit(small.X, small.y), TypeError, "item_transformer.*lambda"),
        (search.fit(small.X), TypeError, "best_estimator_"),
        (load(saved).set_params(k=9), ValueError, "k is 9"),
        ("shop.model", TypeError, r"save\(model, path\)"),
    ]:
        with pytest.raises(error, match=words):
            save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    with pytest.raises(FileNotFoundError, match=r"nowhere/shop\.model"):
        save(load(saved), saved.parent / "nowhere/shop.model")
    with pytest.raises(ValueError, match="regular file"):
        save(load(saved), saved.parent)


def test_saving_again_keeps_links_and_permissions(saved):
    link = saved.with_name("latest.model")
    link.symlink_to(saved)
    saved.chmod(0o640)
    save(load(saved).set_params(w0=0.5), link)
    assert link.is_symlink()
    assert load(saved).w0 == 0.5
    assert saved.stat().st_mode & 0o777 == 0o640


def test_a_truncated_file_is_an_error(saved):
    content = saved.read_bytes()
    for size in [10, 60, *np.linspace(100, len(content) - 1, 30).astype(int)]:
        saved.write_bytes(content[:size])
        with pytest.raises(ValueError, match="truncated"):
            load(saved)


def test_a_flipped_bit_never_gives_another_model(saved):
    content, lists, refused = saved.read_bytes(), load(saved).recommend(), 0
    for at in np.random.default_rng(0).integers(len(content), size=150):
        saved.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            model = load(saved)
        except ValueError:
            refused += 1
        else:
            assert_frame_equal(model.recommend(), lists, check_exact=True)
    assert refused > 100


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "empty"), (b"user,item\n1,2\n", "not a model"), (pickle.dumps(WALS()), "pickle")],
    ids=["empty", "csv", "pickle"],
)
def test_a_foreign_file_is_an_error(content, words, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=words):
        load(path)


def test_a_newer_format_says_to_upgrade(saved):
    rewrite(saved, lambda header: header.update(format=FORMAT + 1, model="anything"))
    with pytest.raises(ValueError, match=f"format {FORMAT + 1}.*Upgrade"):
        load(saved)


class _Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(saved):
    from skops.io import dumps

    original, marker = saved.read_bytes(), saved.with_name("ran")
    member, _ = member_of(saved, "user_ids_")
    rewrite(saved, members={member: npy(np.array([_Touches(marker)], object))})
    with pytest.raises(ValueError, match="damaged"):
        load(saved)
    assert not marker.exists()

    def add_function(header):
        array = {"type": "array", "number": header["arrays"]}
        attributes(header)["extra_"] = {"type": "skops", "skops": array}
        members[f"{header['arrays']}.npy"] = npy(np.frombuffer(dumps(subprocess.run), np.uint8))
        header["arrays"] += 1

    saved.write_bytes(original)
    members = {"spare": b""}
    rewrite(saved, add_function, members)
    with pytest.raises(ValueError, match="Untrusted"):
        load(saved)

    saved.write_bytes(original)
    rewrite(saved, lambda header: attributes(header).update(recommend=1))
    with pytest.raises(ValueError, match="would hide"):
        load(saved)


def test_a_small_file_cannot_ask_for_much_memory(saved):
    original, (member, _) = saved.read_bytes(), member_of(saved, "user_factors_")
    claim = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (2**28,)}
    np.lib.format.write_array_header_1_0(claim, shape)
    many = {"type": "range", "start": 0, "stop": 10**8, "step": 1}
    for options in [
        {"members": {member: claim.getvalue()}},
        {"members": {member: npy(np.zeros(2**23))}, "compression": zipfile.ZIP_DEFLATED},
        {"change": lambda header: attributes(header).update(x_={"type": "tuple", "items": many})},
    ]:
        saved.write_bytes(original)
        rewrite(saved, **options)
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match="damaged"):
                load(saved)
            assert tracemalloc.get_traced_memory()[1] < 2**22
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("names", "spoil", "words"),
    [
        (["item_factors_"], lambda a: a[:-1], "item_factors_ has the shape"),
        (["user_factors_"], lambda a: a * np.nan, "NaN"),
        (["user_ids_"], lambda a: a[::-1], "not sorted"),
        (["_history", "pattern", "indices"], lambda a: a + 1000, "index outside"),
        (["_history", "pattern", "indptr"], lambda a: a * 2, "row pointers"),
    ],
)
def test_inconsistent_arrays_never_reach_a_kernel(names, spoil, words, saved):
    member, array = member_of(saved, *names)
    rewrite(saved, members={member: npy(spoil(array))})
    with pytest.raises(ValueError, match=words):
        load(saved)
