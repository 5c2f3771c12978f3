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
from .replay import ndcg_by_user
from .rivals import baselines

AMONG_NEW = """\
A random fifth of the items loses its rows, and is ranked by itself for up to 3,000 of the users who
picked one. CiteULike-a has its published split instead. Figures are NDCG@10 unless a row says
otherwise. The features are `TfidfVectorizer(min_df=2, sublinear_tf=True)` of each item's text, or
its sentence embedding by `all-MiniLM-L6-v2`. The simple rival, "Cosine", ranks by the summed cosine
to the user's items."""

PUBLISHED = """\
For the hybrid, embeddings beat TF-IDF on {} of these {} logs. Raziperchikolaei et al. (2021)
publish a Recall@100 of 0.671 on CiteULike-a. Our copy has only the articles' titles, and no
abstracts."""

ONE_LIST = """\
On `microlens`, {share:.0%} of the test rows are on new items. With one list from the whole
catalogue, the hybrid has NDCG@10 {titles:.4f} from the raw table of titles, and {plain:.4f} without
features. The best baseline has {baseline:.4f}. With ten items that nobody picks for each new one,
titled like the others, the hybrid has {dead:.4f}."""

KNOWN = """\
The hybrid's lists of known items, judged on the later rows of each log, or on a random fifth of
CiteULike-a's. "Shuffled" gives each item the text of another."""

VISITS = """\
On `trivago`, the hybrid is fitted on the first 80% of the users. Each of {n:,} others gives the
rows before their last click-out to `recommend_from(exclude_seen=False)`. The model has never met
{unmet:.0%} of the clicked items. Its NDCG@10 is {ours:.3f}, against {viewed:.3f} for the visitor's
own items, latest first."""

MOST_USERS = 3000
# The columns of each log's catalogue that make an item's text.
TEXTS = {
    "beauty": ["title", "categories"],
    "online-retail": ["description"],
    "citeulike-a": ["title"],
    "microlens": ["title"],
    "movietweetings": ["title", "genres"],
}
EMBEDDED = ["online-retail", "citeulike-a"]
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

    def best_baseline(self):
        return baselines(self.train, self.test, exclude_seen=not self.repeats).max()

    def fit(self, cls, features=None, **params):
        """`features` has a row for each text, in their order."""
        ids = None if features is None else self.texts.index
        return cls(item_features=features, item_ids=ids, random_state=0, **params).fit(self.train)


def _log(name):
    log = read(name)
    if name == "beauty":
        return log.assign(time=log["date"])
    return log.rename(columns={"position": "time"})


def texts_of(name):
    cells = read(f"{name}-items").set_index("item")[TEXTS[name]].fillna("")
    return cells.map(lambda cell: cell if isinstance(cell, str) else " ".join(cell)).agg(
        " ".join, axis=1
    )


def _task(name, train, test, **options):
    columns = [column for column in ("user", "item", "time") if column in train]
    users = np.sort(test.loc[test["user"].isin(train["user"]), "user"].unique())
    users = np.random.default_rng(0).permutation(users)[:MOST_USERS]
    return Task(
        train[columns], test.loc[test["user"].isin(users), columns], texts_of(name), **options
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
    kinds, measures = {"TF-IDF": tfidf(task.texts)}, {name: ("ndcg", 10)}
    if name in EMBEDDED and not quick:
        kinds["embeddings"] = cached_embed(task.texts.tolist())
    if name == "citeulike-a":
        measures[f"{name} (Recall@100)"] = "recall", 100
    sources = {
        kind: {label: task.fit(cls, features) for label, cls in MODELS.items()}
        | {"Cosine": cosine_lists(task, features)}
        for kind, features in kinds.items()
    }
    return [
        {"Log": log, "Features": kind}
        | {label: f"{task.measure(source, *how):.3f}" for label, source in sources[kind].items()}
        for log, how in measures.items()
        for kind in kinds
    ]


def _published(rows):
    found = {(row["Log"], row["Features"]): float(row["Hybrid"]) for row in rows}
    wins = sum(found[name, "embeddings"] > found[name, "TF-IDF"] for name in EMBEDDED)
    return PUBLISHED.format(wins, len(EMBEDDED))


def _one_list():
    task, with_dead = one_list(), one_list(dead_stock=10)
    cases = {
        "plain": (task, None),
        "titles": (task, task.texts.to_frame("title")),
        "dead": (with_dead, with_dead.texts.to_frame("title")),
    }
    found = {case: t.measure(t.fit(HybridRecommender, x)) for case, (t, x) in cases.items()}
    share = np.mean(~task.test["item"].isin(task.train["item"]))
    return ONE_LIST.format(share=share, baseline=task.best_baseline(), **found)


def _known_row(name):
    task = known_items(name)
    words = tfidf(task.texts)
    kinds = {"No features": None, "Text": words, "Shuffled": shuffled(words)}
    found = {kind: task.measure(task.fit(HybridRecommender, x)) for kind, x in kinds.items()}
    found["Best baseline"] = task.best_baseline()
    return {"Log": name} | {kind: f"{value:.4f}" for kind, value in found.items()}


def _visits_of(log):
    """The rows to fit on, the other users' rows before their last click-out, and that click-out."""
    users = log["user"].drop_duplicates()
    is_fitted = log["user"].isin(users[: int(0.8 * len(users))])
    rest = log[~is_fitted].sort_values("time", kind="stable", ignore_index=True)
    last = rest[rest["event"] == "clickout"].groupby("user").tail(1)
    visits = rest[rest.index < rest["user"].map(pd.Series(last.index, last["user"]))]
    return log[is_fitted], visits, last.loc[last["user"].isin(visits["user"]), ["user", "item"]]


def _visits(quick):
    train, visits, right = _visits_of(read("trivago")[: 5000 if quick else None])
    model = HybridRecommender(event_col="event", target="clickout", random_state=0).fit(train)
    viewed = visits[::-1].drop_duplicates(["user", "item"])
    lists = {
        "ours": model.recommend_from(visits, exclude_seen=False),
        "viewed": viewed.assign(rank=viewed.groupby("user").cumcount() + 1).query("rank <= 10"),
    }
    found = {name: ndcg_by_user(rows, right).mean() for name, rows in lists.items()}
    return VISITS.format(n=len(right), unmet=1 - right["item"].isin(train["item"]).mean(), **found)


def run(quick):
    names = ["online-retail"] if quick else ["beauty", *EMBEDDED]
    rows = [row for name in names for row in _among_new_rows(name, quick)]
    parts = [AMONG_NEW, table(rows), *([] if quick else [_published(rows), _one_list()])]
    return "\n\n".join([*parts, KNOWN, table([_known_row(name) for name in names]), _visits(quick)])
