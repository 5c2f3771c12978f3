"""FuzzySKWIC against k-means, LSA, NMF and sentence embeddings, on labelled text."""

import gzip
import json
import re
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize

from sklearn_recsys import FuzzySKWIC

from .embeddings import MAX_TOKENS, cached_embed
from .harness import data_dir, figure, seconds_of, table

CORPORA = {
    "BBC": "bbc",
    "Classic3": "classic3",
    "mini newsgroups": "mini_newsgroups",
    "AG News": "agnews",
    "StackOverflow": "stackoverflow",
}
OURS, PLAIN, FACTORS = "`FuzzySKWIC`", "`FuzzySKWIC(balance=0)`", "`NMF`"
KMEANS, LSA = "`KMeans`", "LSA, `KMeans`"
# The texts of each corpus that are embedded: about 100,000 tokens.
EMBEDDED = {"BBC": 1000, "AG News": 2000, "StackOverflow": 6000}

METHOD = """\
Normalised mutual information (NMI) between the clusters and the classes, for one seed. Each corpus
goes through `TfidfVectorizer(stop_words="english")`, and each method makes as many clusters as
there are classes. `KMeans` has ten starts, and LSA is `TruncatedSVD(100)` with rows of unit length.
"Unequal" cuts class i to 1/i of its size. The corpora's makers are listed with the
[data sets](development.md#real-data)."""
SECONDS = "On {name}, `FuzzySKWIC` takes {ours} s, and LSA with `KMeans` {theirs} s."
EMBEDDINGS = """\
Below are samples of 1,000 to 6,000 texts, with the embeddings of `all-MiniLM-L6-v2` over their
first {tokens} tokens. [The recipe](fuzzy-skwic.md#embeddings) joins the embeddings and the
memberships."""
NOISE = """\
For outliers, each corpus gets 5% more documents of random words. A cell is the share of the real /
of the added documents that is labelled −1."""


def read_corpus(path):
    """The texts and labels of a gzipped file with one JSON object a line."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    texts = [row["text"] for row in rows]
    if "newsgroups" in path.name:
        texts = [subject_and_body(text) for text in texts]
    return texts, [row["label"] for row in rows]


def subject_and_body(message):
    """The other headers can name the newsgroup, which is the label."""
    headers, _, body = message.partition("\n\n")
    return "\n".join([*re.findall(r"^Subject:(.*)", headers, re.MULTILINE), body])


def tfidf(texts):
    return TfidfVectorizer(stop_words="english").fit_transform(texts)


def fit(X, labels, **options):
    """Fit FuzzySKWIC with as many clusters as classes."""
    return FuzzySKWIC(len(set(labels)), random_state=0, **options).fit(X)


def cluster(method, X, labels):
    """The cluster of each document, with as many clusters as classes."""
    n_clusters = len(set(labels))
    if method in (OURS, PLAIN):
        return fit(X, labels, balance="auto" if method == OURS else 0).labels_
    if method == FACTORS:
        nmf = NMF(n_clusters, random_state=0)
        return (nmf.fit_transform(X) * np.linalg.norm(nmf.components_, axis=1)).argmax(axis=1)
    if method == LSA:
        X = make_pipeline(TruncatedSVD(100, random_state=0), Normalizer()).fit_transform(X)
    return KMeans(n_clusters, n_init=10, random_state=0).fit_predict(X)


def samples(labels, size):
    """The rows of a random sample, and those that are left when class i is cut to 1/i."""
    rng = np.random.default_rng(0)
    ranks = rng.permutation(len(set(labels)))[np.unique(labels, return_inverse=True)[1]]
    sample = rng.permutation(len(labels))[:size]
    return sample, np.flatnonzero(rng.random(len(labels)) < 1 / (1 + ranks))


def subset(texts, labels, rows):
    return [texts[row] for row in rows], [labels[row] for row in rows]


def by_corpus(heading, columns):
    """A table from a dict by corpus of dicts by row."""
    labels = next(iter(columns.values()))
    return table([{heading: row} | {name: c[row] for name, c in columns.items()} for row in labels])


def accuracy(texts, labels):
    """NMI and seconds, by method."""
    X, found, seconds = tfidf(texts), {}, {}
    for method in (OURS, PLAIN, LSA, FACTORS, KMEANS):
        seconds[method], clusters = seconds_of(partial(cluster, method, X, labels))
        found[method] = f"{nmi(labels, clusters):.3f}"
    texts, labels = subset(texts, labels, samples(labels, 0)[1])
    for method in (OURS, LSA):
        found[f"Unequal: {method}"] = f"{nmi(labels, cluster(method, tfidf(texts), labels)):.3f}"
    return found, seconds


def with_embeddings(texts, labels, size, embed):
    texts, labels = subset(texts, labels, samples(labels, size)[0])
    model, embeddings = fit(tfidf(texts), labels), embed(texts)
    centered = normalize(embeddings - embeddings.mean(axis=0))
    joined = np.hstack([centered, 0.3 * np.sqrt(model.membership_)])
    found = {
        OURS: model.labels_,
        "`KMeans` on embeddings": cluster(KMEANS, embeddings, labels),
        "The recipe": cluster(KMEANS, joined, labels),
    }
    return {method: f"{nmi(labels, clusters):.3f}" for method, clusters in found.items()}


def lsa_stand_in(texts):
    """In place of the embeddings in a quick run, which downloads nothing."""
    return normalize(TruncatedSVD(20, random_state=0).fit_transform(tfidf(texts)))


def with_outliers(texts, labels):
    """Append documents of random words from the vocabulary, as long as real ones."""
    rng, counter, real = np.random.default_rng(0), CountVectorizer(stop_words="english"), len(texts)
    lengths = rng.choice(np.ravel(counter.fit_transform(texts).sum(axis=1)), round(0.05 * real))
    words = counter.get_feature_names_out()
    X, found = tfidf(texts + [" ".join(rng.choice(words, length)) for length in lengths]), {}
    for noise in (0.05, 0.2, 0.4):
        rejected = fit(X, labels, noise=noise).labels_ < 0
        found[noise] = f"{rejected[:real].mean():.1%} / {rejected[real:].mean():.0%}"
    return found


def run(quick):
    names = ["BBC"] if quick else CORPORA
    raw = {name: read_corpus(data_dir() / f"{CORPORA[name]}.jsonl.gz") for name in names}
    if quick:
        raw = {name: (texts[::8], labels[::8]) for name, (texts, labels) in raw.items()}
    results = {name: accuracy(*corpus) for name, corpus in raw.items()}
    largest = "BBC" if quick else "StackOverflow"
    ours, theirs = (figure(results[largest][1][method]) for method in (OURS, LSA))
    smaller = [name for name in raw if name in EMBEDDED]
    embed = lsa_stand_in if quick else cached_embed
    parts = [
        METHOD,
        by_corpus("NMI", {name: found for name, (found, _) in results.items()}),
        SECONDS.format(name=largest, ours=ours, theirs=theirs),
        EMBEDDINGS.format(tokens=MAX_TOKENS),
        by_corpus("NMI", {n: with_embeddings(*raw[n], EMBEDDED[n], embed) for n in smaller}),
        NOISE,
        by_corpus("`noise`", {name: with_outliers(*raw[name]) for name in smaller}),
    ]
    return "\n\n".join(parts)
