"""Items that have features and no rows: among themselves, and beside the known ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from sklearn_recsys import WALS, HybridRecommender
from sklearn_recsys.metrics import ranking_report

from .embeddings import cached_embed
from .harness import table
from .logs import last_rows, last_step, read

AMONG_NEW = """\
A random fifth of the items loses its rows, and is ranked by itself for up to 3,000 of the users who
picked one. CiteULike-a has its published split instead. Figures are NDCG@10 unless a row says
otherwise. The features are `TfidfVectorizer(min_df=2, sublinear_tf=True)` of each item's text, or
its sentence embedding by `all-MiniLM-L6-v2`, a model of English (MicroLens's titles are mostly
Chinese). "Cosine" ranks by the summed cosine to the user's items, and is computed here.

Raziperchikolaei et al. (2021) publish a Recall@100 of 0.671 on CiteULike-a. Our copy has only the
articles' titles, and no abstracts."""

ONE_LIST = """\
MicroLens as it is split, with the raw table of titles as `item_features`. Each user gets one list
from the whole catalogue, and {share:.0%} of the test rows are on new items. Dead stock is ten items
that nobody picks for each new one, with titles drawn from the catalogue's."""

KNOWN = """\
Lists of known items, judged on the later rows of each log, or on a random fifth of CiteULike-a's.
"Shuffled" gives each item the text of another."""

MOST_USERS = 3000
# The columns of each log's catalogue that make an item's text.
TEXTS = {
    "beauty": ["title", "categories"],
    "online-retail": ["description"],
    "citeulike-a": ["title"],
    "microlens": ["title"],
    "movietweetings": ["title", "genres"],
}
MODELS = {"Hybrid": HybridRecommender, "`WALS`": WALS}


@dataclass(frozen=True)
class Task:
    train: pd.DataFrame
    test: pd.DataFrame
    # Indexed by item.
    texts: pd.Series
    # The items that may be listed. None is all.
    items: np.ndarray | None = None
    repeats: bool = False

    def measure(self, source, metric="ndcg", n=10):
        options = {"items": self.items, "exclude_seen": not self.repeats}
        if isinstance(source, pd.DataFrame):
            options["train"] = self.train
        return ranking_report(source, self.test, n=n, **options)[metric]

    def fit(self, cls, features=None, **params):
        """`features` has a row for each text, in their order."""
        ids = None if features is None else self.texts.index
        return cls(item_features=features, item_ids=ids, random_state=0, **params).fit(self.train)


def _log(name):
    log = read(name)
    if name == "beauty":
        return log.assign(time=log["date"])
    return log.rename(columns={"position": "time"})


def _texts(name):
    cells = read(f"{name}-items").set_index("item")[TEXTS[name]].fillna("")
    return cells.map(lambda cell: cell if isinstance(cell, str) else " ".join(cell)).agg(
        " ".join, axis=1
    )


def _task(name, train, test, **options):
    columns = [column for column in ("user", "item", "time") if column in train]
    users = np.sort(test.loc[test["user"].isin(train["user"]), "user"].unique())
    users = np.random.default_rng(0).permutation(users)[:MOST_USERS]
    return Task(
        train[columns], test.loc[test["user"].isin(users), columns], _texts(name), **options
    )


def among_new(name):
    """Items without rows, ranked by themselves."""
    log = _log(name)
    if name == "citeulike-a":
        train, test = (log[log["split"] == part] for part in ("train", "test"))
    else:
        new = log["item"].isin(log["item"].drop_duplicates().sample(frac=0.2, random_state=0))
        train, test = log[~new], log[new]
    return _task(name, train, test, items=np.sort(test["item"].unique()))


def one_list(dead_stock=0):
    """MicroLens's later rows, with `dead_stock` items that nobody picks for each new one."""
    log = _log("microlens")
    task = _task("microlens", log[log["split"] != "test"], log[log["split"] == "test"])
    n_dead = dead_stock * np.sum(~task.texts.index.isin(task.train["item"]))
    dead = task.texts.sample(n_dead, replace=True, random_state=0)
    dead.index = pd.Index(task.texts.index.max() + 1 + np.arange(n_dead), name="item")
    return replace(task, texts=pd.concat([task.texts, dead]))


def known_items(name):
    """Held-out rows on items that have training rows. The texts are of those items alone."""
    log = _log(name)
    if name == "citeulike-a":
        held = np.random.default_rng(0).random(len(log)) < 0.2
        train, test = log[~held], log[held]
    elif name == "microlens":
        train, test = (log[log["split"] == part] for part in ("train", "test"))
    else:
        split = last_step(log) if name == "beauty" else last_rows(log)
        train, test = split.train, split.test
    test = test[test["item"].isin(train["item"])]
    task = _task(name, train, test, repeats=name == "online-retail")
    return replace(task, texts=task.texts[task.texts.index.isin(train["item"])])


def tfidf(texts):
    return sparse.csr_array(TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts))


def shuffled(features):
    return features[np.random.default_rng(0).permutation(features.shape[0])]


def cosine_lists(task, features, n=100):
    features, users = normalize(features), pd.Index(task.test["user"].unique())
    own = task.train.loc[task.train["user"].isin(users), ["user", "item"]].drop_duplicates()
    places = users.get_indexer(own["user"]), task.texts.index.get_indexer(own["item"])
    picked = sparse.csr_array((np.ones(len(own)), places), (len(users), len(task.texts)))
    scores = (picked @ features) @ features[task.texts.index.get_indexer(task.items)].T
    scores = scores.toarray() if sparse.issparse(scores) else scores
    best = np.argsort(-scores, kind="stable")[:, :n]
    return pd.DataFrame({"user": users.repeat(n), "item": task.items[best.ravel()]})


def _among_new_rows(name, quick):
    task = among_new(name)
    kinds = {"": tfidf(task.texts)}
    if not quick:
        kinds[", embeddings"] = cached_embed(task.texts.tolist())
    sources = {}
    for kind, features in kinds.items():
        sources[f"Cosine{kind}"] = cosine_lists(task, features)
        sources |= {label + kind: task.fit(cls, features) for label, cls in MODELS.items()}
    measures = {name: ("ndcg", 10)}
    if name == "citeulike-a":
        measures[f"{name} (Recall@100)"] = "recall", 100
    return [
        {"Log": log} | {label: f"{task.measure(s, *how):.3f}" for label, s in sources.items()}
        for log, how in measures.items()
    ]


def _embeddings_verdict(rows):
    rows = [row for row in rows if row["Log"] in TEXTS]
    wins = {
        label: [
            row["Log"] for row in rows if float(row[f"{label}, embeddings"]) > float(row[label])
        ]
        for label in ["Cosine", *MODELS]
    }
    lines = [f"- {label}: {', '.join(logs) or 'none'}" for label, logs in wins.items()]
    return "\n".join(["The logs on which embeddings beat TF-IDF:", "", *lines])


def _one_list_table():
    plain, with_dead = one_list(), one_list(dead_stock=10)
    cases = {
        "No features": (plain, None),
        "Titles": (plain, plain.texts.to_frame("title")),
        "Titles, with dead stock": (with_dead, with_dead.texts.to_frame("title")),
    }
    rows = [
        {"Model": label}
        | {case: f"{task.measure(task.fit(cls, x)):.4f}" for case, (task, x) in cases.items()}
        for label, cls in MODELS.items()
    ]
    share = np.mean(~plain.test["item"].isin(plain.train["item"]))
    return [ONE_LIST.format(share=share), table(rows)]


def _known_row(name):
    task = known_items(name)
    words = tfidf(task.texts)
    kinds = {"no features": None, "text": words, "shuffled": shuffled(words)}
    return {"Log": name} | {
        f"{label}, {kind}": f"{task.measure(task.fit(cls, features)):.4f}"
        for label, cls in MODELS.items()
        for kind, features in kinds.items()
    }


def run(quick):
    names = ["online-retail"] if quick else list(TEXTS)
    rows = [row for name in names for row in _among_new_rows(name, quick)]
    parts = [AMONG_NEW, table(rows)]
    if not quick:
        parts += [_embeddings_verdict(rows), *_one_list_table()]
    return "\n\n".join([*parts, KNOWN, table([_known_row(name) for name in names])])
