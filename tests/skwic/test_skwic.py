"""FuzzySKWIC as a user meets it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from clustered_texts import (
    TEXTS,
    TFIDF,
    TOPICS,
    X,
    assert_sound,
    fit,
    fit_allowing_warnings,
    labelled_corpus,
    make_texts,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_recsys import FuzzySKWIC


@pytest.fixture(scope="module")
def model():
    return fit(X)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([FuzzySKWIC()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_finds_the_topics_of_old_and_new_documents(model):
    assert nmi(TOPICS, model.labels_) == pytest.approx(1)
    assert 0.7 < model.membership_.max(axis=1).mean() < 0.999
    assert len(model.noise_magnets_) == 0
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.transform(X), model.membership_)
    new = TFIDF.transform(make_texts(8, seed=1)[0])
    assert_array_equal(model.transform(new).argmax(axis=1), model.labels_[:8])


def test_pipeline_gives_named_topic_features():
    pipeline = make_pipeline(TfidfVectorizer(), FuzzySKWIC(4, random_state=0))
    features = pipeline.fit_transform(TEXTS)
    assert_allclose(pipeline.transform(TEXTS), features)
    names = [f"fuzzyskwic{i}" for i in range(4)]
    assert list(pipeline.get_feature_names_out()) == names
    expected = pd.DataFrame(features, columns=names)
    with config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(pipeline.fit_transform(TEXTS), expected)
    pipeline[-1].set_output(transform="pandas")
    pd.testing.assert_frame_equal(pipeline.fit_transform(TEXTS), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_search_scored_on_labels_picks_sensible_values(data_dir):
    search = GridSearchCV(
        FuzzySKWIC(n_init=3, random_state=0),
        {"m": [2, 1.1, 1.02], "n_clusters": [2, 5, 10]},
        scoring="adjusted_rand_score",
        cv=KFold(2, shuffle=True, random_state=0),
        error_score="raise",
    ).fit(*labelled_corpus(data_dir, "bbc"))
    assert search.best_params_ == {"m": 1.02, "n_clusters": 5}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_search_scored_downstream_rejects_collapsed_memberships():
    search = GridSearchCV(
        make_pipeline(
            TfidfVectorizer(), FuzzySKWIC(n_init=2, random_state=0), LogisticRegression()
        ),
        {"fuzzyskwic__m": [2, 1.02], "fuzzyskwic__n_clusters": [2, 4]},
        scoring="neg_log_loss",
        cv=2,
        error_score="raise",
    ).fit(TEXTS, TOPICS)
    assert search.best_params_ == {"fuzzyskwic__m": 1.02, "fuzzyskwic__n_clusters": 4}
    assert search.best_estimator_.score(*make_texts(40, seed=1)) == 1


@pytest.mark.parametrize("seed", range(36))
def test_properties_on_random_matrices(seed):
    rng = np.random.default_rng(seed)
    n_documents, n_terms = rng.integers(12, 60), rng.choice([8, 40, 400])
    rows = rng.random((n_documents, n_terms)) - rng.choice([0, 0.5])
    rows *= rng.random(rows.shape) < rng.choice([0.05, 0.3, 1])
    rows[np.arange(n_documents), np.arange(n_documents) % n_terms] += 0.3
    n_clusters = rng.integers(2, 7)
    init = ["lsa", "random", "partition"][seed % 3]
    balance = ["auto", 0, 1][seed // 12]
    model = fit(
        sparse.csr_array(rows), n_clusters, balance=balance, init=init, m=["auto", 1][seed % 2]
    )
    assert_sound(model)
    assert len(set(model.labels_)) == n_clusters
    assert model.membership_.sum(axis=0).max() < n_documents - 0.5


@pytest.mark.parametrize("n_clusters", range(3, 16))
@pytest.mark.parametrize("init", ["lsa", "random", "partition"])
def test_few_documents_over_many_terms_fill_every_cluster(n_clusters, init):
    rows = sparse.random(60, 2000, density=0.02, random_state=n_clusters)
    model = fit(rows, n_clusters, init=init)
    assert_sound(model)
    assert len(set(model.labels_)) == n_clusters


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.toarray(),
        lambda X: X.astype(np.float32),
        lambda X: X.tocsc(),
        lambda X: sparse.diags(np.logspace(-200, 200, X.shape[0])) @ X,
        lambda X: X.toarray() * np.logspace(-200, 200, X.shape[0])[:, None],
        lambda X: sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr)),
    ],
    ids=["dense", "float32", "csc", "scaled", "dense scaled", "split entries"],
)
def test_storage_and_row_length_do_not_matter(model, convert):
    rows = convert(X)
    before = rows.copy()
    other = fit(rows)
    assert_allclose(other.membership_, model.membership_, atol=1e-5)
    assert other.transform(rows).dtype == rows.dtype
    assert (rows != before).sum() == 0


def test_threads_do_not_change_the_answer():
    rows = sparse.vstack([X] * 6)
    one, two = (fit(rows, init="random", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.membership_, two.membership_)


def test_sparse_input_is_never_made_dense():
    shape = 3000, 20_000
    rows = sparse.random(*shape, density=5e-4, random_state=np.random.default_rng(0))
    tracemalloc.start()
    try:
        fit(rows, 3, max_iter=2, tol=0, n_init=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < shape[0] * shape[1]  # less than a byte a cell


def test_m_near_1_is_crisp_skwic():
    crisp, near = fit(X, m=1), fit(X, m=1.0001)
    assert_array_equal(crisp.membership_, np.eye(4)[crisp.labels_])
    assert_allclose(near.membership_, crisp.membership_, atol=1e-9)


@pytest.mark.parametrize("m", [2, 1e4])
def test_collapsed_memberships_warn(m):
    with pytest.warns(UserWarning, match=f"collapsed at m={m:g}.*m='auto'"):
        model = fit_allowing_warnings(X, m=m)
    assert_sound(model)
    assert_allclose(model.membership_, 1 / 4, atol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("k_tau", [1, 1e-300])
def test_small_k_tau_warns_with_the_bound(model, k_tau):
    with pytest.warns(UserWarning, match=f"k_tau={k_tau:g} is below {model.k_tau_ / 10:.4g}"):
        assert_sound(fit_allowing_warnings(X, k_tau=k_tau, max_iter=20))


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        fit_allowing_warnings(X, init="random", max_iter=1)


def test_empty_documents_are_left_out(model):
    stored_zero = sparse.csr_array(([0.0], ([1], [5])), shape=(2, X.shape[1]))
    padded = fit(sparse.vstack([stored_zero, X]))
    assert_array_equal(padded.cluster_centers_, model.cluster_centers_)
    assert_array_equal(padded.membership_[:2], 1 / 4)
    assert_array_equal(padded.labels_, [-1, -1, *model.labels_])
    assert_array_equal(model.transform(TFIDF.transform(["unseen words"])), 1 / 4)
    assert_array_equal(fit(X, noise=0.4).predict(stored_zero), -1)
    with pytest.raises(ValueError, match=r"n_samples=3 .* n_clusters=4"):
        fit(sparse.vstack([stored_zero, X[:3]]))
    with pytest.raises(ValueError, match="n_samples=0"):
        fit(sparse.csr_array((9, 5)))


def test_duplicates_share_their_memberships():
    model = fit(sparse.vstack([X, X[:50]]))
    assert_array_equal(model.membership_[-50:], model.membership_[:50])
    assert nmi(TOPICS, model.labels_[:-50]) == pytest.approx(1)


@pytest.mark.parametrize("init", ["lsa", "random", "partition"])
@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_too_few_distinct_documents_warn(distinct, init):
    with pytest.warns(ConvergenceWarning, match=f"Only {distinct} of 4 clusters"):
        assert_sound(fit_allowing_warnings(sparse.vstack([X[:distinct]] * 5), init=init))


def test_a_document_equal_to_a_centre_belongs_to_it(model):
    assert_allclose(model.transform(model.cluster_centers_), np.eye(4), atol=1e-12)
    alone = fit(X[:4])
    assert_sound(alone)
    assert_allclose(alone.membership_, np.eye(4)[alone.labels_], atol=1e-6)
    assert_array_equal(alone.cohesion_, 1)


def test_an_emptied_cluster_restarts_at_the_worst_fitted_document(model):
    init = model.cluster_centers_.copy()
    init[3] *= -1
    rows, centers = (normalize(a * model.term_scales_) for a in (X.toarray(), init))
    worst = (rows @ centers.T).max(axis=1).argmin()
    once = fit(X, init=init, k_tau=1e12, max_iter=1, tol=0)
    assert_allclose(once.cluster_centers_[3], X[[worst]].toarray()[0])
    assert len(set(fit(X, init=init).labels_)) == 4


def test_a_cluster_of_copies_keeps_its_weights_in_check():
    # The copies' distances, and so their tau, are 0. Unchecked, that sends all the cluster's
    # weight to their terms, and any document with one of those terms joins them.
    copies = TFIDF.transform(["the common1"] * 5)
    rows = sparse.vstack([X, copies]).tocsr()
    init = np.vstack(
        [*(X[topic == TOPICS].mean(axis=0).A for topic in range(4)), copies[0].toarray()]
    )
    model = fit(rows, 5, init=init, m=1)
    assert_allclose(model.feature_weights_[4], 1 / X.shape[1], rtol=0.5)


@pytest.mark.parametrize("balance", [0, 0.5])
def test_warm_start_resumes_from_the_centres(balance):
    model = fit(X, balance=balance, init="random", warm_start=True)
    labels, expected = model.labels_, fit(X, balance=balance, init=model.cluster_centers_)
    model.set_params(random_state=1).fit(X)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.membership_, expected.membership_)
    with pytest.raises(ValueError, match="from 4 clusters to n_clusters=5"):
        model.set_params(n_clusters=5).fit(X)


def test_prints_only_when_asked(capsys):
    fit(X)
    assert capsys.readouterr() == ("", "")
    fit(X, verbose=True)
    assert "loss=" in capsys.readouterr().err


def test_keywords_are_ranked_by_contrast(model):
    names, centers = TFIDF.get_feature_names_out(), model.cluster_centers_
    frame = model.keywords(names, n=5)
    assert list(frame) == ["cluster", "keyword", "weight", "rank"]
    assert list(frame["cluster"]) == sorted([0, 1, 2, 3] * 5)
    for cluster, rows in frame.groupby("cluster"):
        contrast = centers[cluster] - np.delete(centers, cluster, axis=0).max(axis=0)
        best = np.argsort(-contrast)[:5]
        assert list(rows["keyword"]) == list(names[best])
        assert list(rows["rank"]) == [1, 2, 3, 4, 5]
        assert_allclose(rows["weight"], contrast[best])
        assert rows["keyword"].str.startswith(f"topic{TOPICS[model.labels_ == cluster][0]}").all()
        assert names[model.feature_weights_[cluster].argmax()] == "the"


def test_keywords_are_not_padded():
    frame = fit([[3, 4, 0]], 1).keywords(["a", "b", "c"])
    assert list(frame["keyword"]) == ["b", "a"]
    assert_allclose(frame["weight"], [0.8, 0.6])


def test_keywords_refuse_names_that_do_not_fit(model):
    for names in (["a", "b"], TFIDF.vocabulary_, TFIDF, None):
        with pytest.raises(ValueError, match=r"feature_names must .*get_feature_names_out"):
            model.keywords(names)
    with pytest.raises(ValueError, match="n must be"):
        model.keywords(TFIDF.get_feature_names_out(), n=0)
    with pytest.raises(NotFittedError):
        FuzzySKWIC().keywords(["a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 0.8}, "m must be a finite number >= 1 or 'auto'; got 0.8"),
        ({"balance": 2}, "balance must be a finite number >= 0 and <= 1 or 'auto'; got 2"),
        ({"balance": True}, "balance must be"),
        ({"m": np.inf}, "m must be"),
        ({"k_tau": 0}, "k_tau must be"),
        ({"noise": True}, "noise must be"),
        ({"noise": 40}, "noise must be"),
        ({"n_clusters": 2.5}, "n_clusters must be"),
        ({"n_init": 0}, "n_init must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"tol": -1}, "tol must be"),
        ({"n_jobs": 0}, "n_jobs must"),
        ({"init": "k-means++"}, "init must be one of"),
        ({"init": None}, "init must be one of"),
        ({"init": np.ones((4, 3))}, r"init must have shape .* got \(4, 3\)"),
        ({"init": np.zeros((4, X.shape[1]))}, "Row 0 of init is all zeros"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **options)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.DataFrame])
def test_raw_text_is_pointed_to_a_vectorizer(container):
    with pytest.raises(ValueError, match="TfidfVectorizer"):
        fit(container(TEXTS))


def test_a_failed_fit_leaves_the_model_as_it_was():
    X = np.random.default_rng(0).random((30, 8))
    model = FuzzySKWIC(3, random_state=np.random.default_rng(0)).fit(X)
    with pytest.raises(ValueError, match="n_samples"):
        model.fit(X[:2, :5])
    assert model.predict(X).tolist() == model.labels_.tolist()


def test_texts_with_no_known_word_are_in_no_cluster():
    pipeline = make_pipeline(TfidfVectorizer(), FuzzySKWIC(4, n_init=1, random_state=0))
    assert (pipeline.fit_predict([*TEXTS[:40], "", "?"]) == -1).tolist() == [False] * 40 + [
        True
    ] * 2
    assert (pipeline.predict([TEXTS[0], "pasta"]) == -1).tolist() == [False, True]
