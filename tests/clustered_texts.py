"""Texts with known topics, and the ways in which the tests of FuzzySKWIC fit them."""

import gzip
import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from sklearn_recsys import FuzzySKWIC


def make_texts(n_documents, n_topics=4, seed=0):
    """Each text has common words, and some of its topic's own, named as in `topic2word7`."""
    rng = np.random.default_rng(seed)
    topics = np.arange(n_documents) % n_topics
    texts = [
        " ".join(
            ["the"] * 6
            + [f"topic{topic}word{k}" for k in rng.integers(60, size=12)]
            + [f"common{k}" for k in rng.integers(1500, size=40)]
        )
        for topic in topics
    ]
    return texts, topics


TEXTS, TOPICS = make_texts(240)
TFIDF = TfidfVectorizer().fit(TEXTS)
X = TFIDF.transform(TEXTS)


def fit_allowing_warnings(X, n_clusters=4, **options):
    return FuzzySKWIC(n_clusters, **{"random_state": 0, "n_init": 3, **options}).fit(X)


def fit(*args, **options):
    with warnings.catch_warnings(action="error"):
        return fit_allowing_warnings(*args, **options)


@cache
def labelled_corpus(data_dir, name):
    with gzip.open(data_dir / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = pd.DataFrame(map(json.loads, lines))
    return TfidfVectorizer(stop_words="english").fit_transform(rows["text"]), rows["label"]


def assert_sound(model):
    assert (model.feature_weights_ >= 0).all()
    assert (model.membership_ >= 0).all()
    assert_allclose(model.feature_weights_.sum(axis=1), 1)
    assert_allclose(model.membership_.sum(axis=1), 1, rtol=1e-6)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert np.isfinite([*model.tau_, *model.cohesion_, model.m_, model.k_tau_]).all()
