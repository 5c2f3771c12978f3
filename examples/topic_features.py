"""Do FuzzySKWIC's topics make good item features? A test on MovieLens ml-latest-small.

    python examples/topic_features.py [path/to/ml-latest-small] [--output FOLDER]

Each film is described by its title, genres and tags. The topics of those texts are compared with
simpler features, on films that the model has ratings for and on films that it has none for.
Without a path, the data is downloaded from GroupLens, under their terms. The picture needs
`pip install ".[plot]"`.
"""

import argparse
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import get_data_home
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_recsys import ContentBasedRegressor, FuzzySKWIC
from sklearn_recsys.datasets import fetch_movielens, load_movielens
from sklearn_recsys.plot import plot_keywords


def load(path):
    """The ratings and films, and the tags, which the loader does not read."""
    data = load_movielens(path) if path else fetch_movielens("latest-small")
    path = Path(path or Path(get_data_home(), "movielens", "ml-latest-small.zip"))
    folder = path if path.is_dir() else zipfile.Path(path, "ml-latest-small/")
    with (folder / "tags.csv").open("rb") as file:
        tags = pd.read_csv(file, keep_default_na=False)
    return data, tags.rename(columns={"userId": "user", "movieId": "item"})


def split(X, rng):
    """Mark as held out every rating of a tenth of the films, and a tenth of the other ratings."""
    films = X["item"].unique()
    new = X["item"].isin(rng.choice(films, len(films) // 10, replace=False)).to_numpy()
    return new | (rng.random(len(X)) < 0.1)


def describe(items, tags, train):
    """One text for each film, with only the tags that come with a training rating.

    Tags are written by the people who rate, often at the same moment. A tag such as "boring"
    would give a held-out rating away, and a film that nobody has rated has no tags yet.
    """
    tags = tags.merge(train[["user", "item"]])
    words = tags.groupby("item")["tag"].agg(" ".join).reindex(items.index, fill_value="")
    return items["title"] + " " + items["genres"] + " " + words


def candidates(items, texts, cache):
    """Each model with its grid. All search reg_lambda, as their features differ in scale."""
    tfidf = TfidfVectorizer(stop_words="english", min_df=2)
    # The most frequent words are the genres, which say most about taste: do not scale them down.
    clusters = FuzzySKWIC(balance=0, n_init=1, tol=0.01, random_state=0)
    # The cache lets every reg_lambda use the same topics. A pipeline never caches its last step.
    topics = make_pipeline(tfidf, clusters, "passthrough", memory=cache)
    genres = items.drop(columns=["title", "year", "genres"])
    penalties = {"reg_lambda": [3, 10, 30]}
    return {
        "baseline alone": (ContentBasedRegressor(), {}),
        "genres": (ContentBasedRegressor(item_features=genres), penalties),
        "TF-IDF": (ContentBasedRegressor(item_features=texts, item_transformer=tfidf), penalties),
        "topics": (
            ContentBasedRegressor(item_features=texts, item_transformer=topics),
            {
                "item_transformer__fuzzyskwic__n_clusters": [8, 24],
                "item_transformer__fuzzyskwic__m": [1.02, 1.1],
                "reg_lambda": [1, 3, 10],
            },
        ),
    }


def main(path, output):
    data, tags = load(path)
    rng = np.random.default_rng(0)
    # The test rows are used once, at the end. The searches get a like split of the rest.
    test = split(data.X, rng)
    X, y, X_test, y_test = data.X[~test], data.y[~test], data.X[test], data.y[test]
    validation = split(X, rng)
    cv = [(np.flatnonzero(~validation), np.flatnonzero(validation))]
    texts = describe(data.items, tags, X[~validation])
    known = X_test["item"].isin(X["item"]).to_numpy()
    print(f"{len(X):,} ratings to train on; {known.sum():,} of known films to test on, and")
    print(f"{(~known).sum():,} of films with no rating in training.\n")

    with TemporaryDirectory() as cache:
        searches = {
            name: GridSearchCV(model, grid, scoring="neg_root_mean_squared_error", cv=cv).fit(X, y)
            for name, (model, grid) in candidates(data.items, texts, cache).items()
        }
    rows, models = {}, {}
    for name, search in searches.items():
        models[name] = search.best_estimator_
        predicted = search.predict(X_test)
        rows[name] = {
            "features": models[name].item_factors_.shape[1],
            "known films": root_mean_squared_error(y_test[known], predicted[known]),
            "never-rated films": root_mean_squared_error(y_test[~known], predicted[~known]),
            "chosen": {key.split("__")[-1]: value for key, value in search.best_params_.items()},
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(f"RMSE on the test rows\n{table.to_string(float_format='{:.4f}'.format)}")

    # The fitted transformer says what each topic, and so each of a user's coefficients, means.
    topics = models["topics"].item_transformer_[:-1]
    figure = plot_keywords(topics, topics[0].get_feature_names_out(), n=5)[0].figure
    output.mkdir(parents=True, exist_ok=True)
    figure.savefig(output / "keywords.png", dpi=80)
    plt.close(figure)
    print(f"\nThe topics' keywords are in {output / 'keywords.png'}")
    return table, models


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", help="the folder or zip (default: download it)")
    parser.add_argument("--output", type=Path, default="pictures", help="a folder for the picture")
    main(**vars(parser.parse_args()))
