import subprocess
import sys

import numpy as np
import pytest
from clustered_texts import TEXTS, TOPICS
from model_files import assert_refused, npy, reloaded, rewrite
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_recsys import WALS, FuzzySKWIC, recommend, save, token_pattern


def topics(*more, **options):
    tfidf = TfidfVectorizer(token_pattern=token_pattern(), **options)
    return make_pipeline(tfidf, FuzzySKWIC(4, n_init=1, random_state=0), *more)


def test_the_same_memberships_in_a_new_process(path):
    model = topics(stop_words=["the"]).fit([text + " 足球比赛 मैच" for text in TEXTS[:80]])
    texts = [*TEXTS[80:85], "比赛 topic1word3"]
    save(model, path)
    program = (
        "import sys, numpy, sklearn_recsys\n"
        f"numpy.save(sys.argv[2], sklearn_recsys.load(sys.argv[1]).transform({texts!a}))"
    )
    result = path.with_name("memberships.npy")
    subprocess.run([sys.executable, "-c", program, path, result], check=True)
    assert_array_equal(np.load(result), model.transform(texts))


def test_topics_as_the_features_of_a_classifier(path):
    model = topics("passthrough", LogisticRegression()).fit(TEXTS, TOPICS)
    loaded = reloaded(model, path)
    assert_array_equal(loaded.predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert_array_equal(clone(loaded).fit(TEXTS, TOPICS).predict(TEXTS), model.predict(TEXTS))


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer(("passthrough", ["user", "item"])),
        make_column_transformer(
            (StandardScaler(), ["price"]), remainder="passthrough", verbose_feature_names_out=False
        ).set_output(transform="pandas"),
    ],
)
def test_a_pipeline_of_a_recommender(small, path, step):
    X = small.X[["user", "item"]].assign(price=np.arange(len(small.X)) / 2)
    model = make_pipeline(step, WALS(k=2, max_iter=2)).fit(X)
    loaded = reloaded(model, path)
    assert recommend(loaded).equals(recommend(model))
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_what_cannot_be_saved_is_refused(path):
    with pytest.raises(NotFittedError):
        save(topics(), path)
    with pytest.raises(TypeError, match=r"preprocessor holds .*lambda"):
        save(topics(preprocessor=lambda text: text).fit(TEXTS), path)
    assert not path.exists()


def test_a_step_cannot_bring_code(path):
    from skops.io import dumps

    def add_tokenizer(header):
        _, vectorizer = header["model"]["attributes"]["values"]["steps"][0]["items"]
        array = {"type": "array", "number": header["arrays"]}
        vectorizer["attributes"]["values"]["tokenizer"] = {"type": "skops", "skops": array}
        members[f"{header['arrays']}.npy"] = npy(np.frombuffer(dumps(subprocess.run), np.uint8))
        header["arrays"] += 1

    save(topics().fit(TEXTS), path)
    members = {"spare": b""}
    rewrite(path, add_tokenizer, members)
    assert_refused(path, "Untrusted")


def test_a_frozen_step(path):
    frozen = FrozenEstimator(TfidfVectorizer().fit(TEXTS))
    model = make_pipeline(frozen, FuzzySKWIC(4, n_init=1, random_state=0)).fit(TEXTS[:40])
    assert_array_equal(reloaded(model, path).transform(TEXTS), model.transform(TEXTS))
