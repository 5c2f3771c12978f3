"""FuzzySKWIC against k-means on labelled text: accuracy, speed, memory and outliers."""

import gzip
import json
import re
import warnings
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from sklearn_recsys import FuzzySKWIC

from .harness import data_dir, in_new_process, peak_memory, table, take_turns

CORPORA = {
    "BBC": "bbc",
    "Classic3": "classic3",
    "mini newsgroups": "mini_newsgroups",
    "20 Newsgroups": "20newsgroups",
}
OURS, KMEANS, LSA = "`FuzzySKWIC`", "`KMeans(n_init=10)`", "LSA, then `KMeans(n_init=10)`"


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


def fit(method, X, labels, seed, **options):
    """Fit one method with as many clusters as classes, and return its clusterer."""
    n_clusters = len(set(labels))
    if method == OURS:
        return FuzzySKWIC(n_clusters, random_state=seed, **options).fit(X)
    if method == LSA:
        X = make_pipeline(TruncatedSVD(100, random_state=seed), Normalizer()).fit_transform(X)
    return KMeans(n_clusters, n_init=10, random_state=seed).fit(X)


def compare(X, labels, seeds):
    """By method: the seconds and the fitted model of each seed."""
    seconds, models = ({method: [] for method in (OURS, KMEANS, LSA)} for _ in range(2))
    for seed in seeds:
        times, fitted = take_turns({m: partial(fit, m, X, labels, seed) for m in models}, 1)
        for method in models:
            seconds[method].append(times[method])
            models[method].append(fitted[method])
    return seconds, models


def accuracy_table(corpora, models):
    rows = []
    for method in (OURS, KMEANS, LSA):
        scores = {
            name: [nmi(labels, model.labels_) for model in models[name][method]]
            for name, (_, labels) in corpora.items()
        }
        cells = {k: f"{np.mean(s):.3f} ({min(s):.2f}–{max(s):.2f})" for k, s in scores.items()}
        rows.append({"NMI": method, **cells, "Mean": f"{np.mean([*scores.values()]):.3f}"})
    return table(rows)


def fit_table(corpora, models):
    rows = []
    for name, (X, _) in corpora.items():
        fits = models[name][OURS]
        rows.append(
            {
                "Corpus": name,
                "Documents × terms": f"{X.shape[0]:,} × {X.shape[1]:,}",
                "`m_`": f"{np.mean([f.m_ for f in fits]):.3f}",
                "Mean top membership": f"{np.mean([f.membership_.max(axis=1) for f in fits]):.3f}",
                "Iterations": ", ".join(str(f.n_iter_) for f in fits),
                "Clusters flagged as magnets": sum(len(f.noise_magnets_) for f in fits),
            }
        )
    return table(rows)


def memory_of_fit(X, labels):
    return peak_memory(partial(fit, OURS, X, labels, 0))[1:]


def cost_table(name, X, labels, seconds):
    rows = [
        {
            f"Time on {name}": method,
            "Seconds, by seed": ", ".join(f"{s:.1f}" for s in times),
            "Total, relative to `FuzzySKWIC`": f"{sum(times) / sum(seconds[OURS]):.2f}×",
        }
        for method, times in seconds.items()
    ]
    peak, before = in_new_process(memory_of_fit, X, labels)
    return (
        f"{table(rows)}\n\nA new process that holds this matrix peaks at {peak / 1e6:,.0f} MB "
        f"during a `FuzzySKWIC` fit, from {before / 1e6:,.0f} MB before it."
    )


def variants(default):
    bound = default.k_tau_ / 10
    return {
        "Defaults": {},
        "Equal term weights (`k_tau=1e30`)": {"k_tau": 1e30},
        "Stronger weights (`k_tau` 3 times its bound)": {"k_tau": 3 * bound},
        "Strongest weights (`k_tau` at its bound)": {"k_tau": 1.001 * bound},
        "Crisp (`m=1`)": {"m": 1},
        '`init="random"`': {"init": "random"},
        '`init="random", m=1.1, k_tau=1`': {"init": "random", "m": 1.1, "k_tau": 1},
    }


def ablation_table(corpora, models):
    rows = {}
    for name, (X, labels) in corpora.items():
        scores = {}
        for default in models[name][OURS]:
            for variant, options in variants(default).items():
                # The last variant diverges and says so; that is what it is here to show.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    model = fit(OURS, X, labels, default.random_state, **options)
                scores.setdefault(variant, []).append(nmi(labels, model.labels_))
        for variant, values in scores.items():
            rows.setdefault(variant, {"NMI": variant})[name] = f"{np.mean(values):.3f}"
    return table(list(rows.values()))


def with_outliers(texts, share, seed, by_frequency=False):
    """Append documents of random words from the vocabulary, as long as real ones."""
    rng = np.random.default_rng(seed)
    counter = CountVectorizer(stop_words="english")
    counts = counter.fit_transform(texts)
    words = counter.get_feature_names_out()
    odds = np.ravel(counts.sum(axis=0)) / counts.sum() if by_frequency else None
    lengths = rng.choice(np.ravel(counts.sum(axis=1)), round(share * len(texts)))
    return texts + [" ".join(rng.choice(words, length, p=odds)) for length in lengths]


def noise_table(texts, labels, seeds, cases):
    rows, real = [], len(texts)
    for case, (share, by_frequency) in cases.items():
        matrices = {s: tfidf(with_outliers(texts, share, s, by_frequency)) for s in seeds}
        for noise in (None, 0.4):
            fits = [fit(OURS, X, labels, seed, noise=noise) for seed, X in matrices.items()]
            found = np.array([f.labels_ for f in fits])
            flagged = sum(len(f.noise_magnets_) > 0 for f in fits)
            # A magnet, judged by the truth: a cluster made mostly of injected documents.
            formed = sum(
                any((row[real:] == i).sum() > (row[:real] == i).sum() for i in set(row) - {-1})
                for row in found
            )
            rows.append(
                {
                    "Injected": case,
                    "`noise`": noise,
                    "NMI, real documents": f"{np.mean([nmi(labels, f[:real]) for f in found]):.3f}",
                    "Magnet formed": f"{formed} of {len(fits)}",
                    "Magnet flagged": f"{flagged} of {len(fits)}",
                    "Injected, labelled −1": f"{np.mean(found[:, real:] < 0):.1%}" if share else "",
                    "Real, labelled −1": f"{np.mean(found[:, :real] < 0):.1%}",
                }
            )
    return table(rows)


def run(quick: bool) -> str:
    seeds = range(1 if quick else 3)
    names = ["BBC"] if quick else list(CORPORA)
    raw = {name: read_corpus(data_dir() / f"{CORPORA[name]}.jsonl.gz") for name in names}
    cases = {"20%, words drawn uniformly": (0.2, False)}
    if quick:
        raw = {name: (texts[::8], labels[::8]) for name, (texts, labels) in raw.items()}
    else:
        cases = {"Nothing": (0, False), "5%, words drawn uniformly": (0.05, False), **cases}
        cases["20%, words drawn by frequency"] = (0.2, True)
    corpora = {name: (tfidf(texts), labels) for name, (texts, labels) in raw.items()}
    seconds, models = {}, {}
    for name, (X, labels) in corpora.items():
        seconds[name], models[name] = compare(X, labels, seeds)
    largest = names[-1]
    sections = [
        'Each corpus goes through `TfidfVectorizer(stop_words="english")`, and each method makes '
        "as many clusters as there are classes. A newsgroup message is its subject and body. LSA "
        "is `TruncatedSVD(100)` with rows rescaled to unit length. Scores are normalised mutual "
        f"information (NMI) with the classes: the mean and range over {len(seeds)} seed(s). The "
        "defaults of `FuzzySKWIC` were chosen on these corpora. BBC is by Greene and Cunningham, "
        "Classic3 from Cornell's SMART collections, and the newsgroups by Lang.",
        accuracy_table(corpora, models),
        fit_table(corpora, models),
        cost_table(largest, *corpora[largest], seconds[largest]),
        "Where the accuracy comes from: `FuzzySKWIC` with its defaults changed.",
        ablation_table({name: corpora[name] for name in names[:3]}, models),
        "Outliers: BBC with added documents of random words, as long as real ones. A magnet has "
        "formed if most of a cluster's documents are injected. NMI counts −1 as a cluster.",
        noise_table(*raw["BBC"], seeds, cases),
    ]
    return "\n\n".join(sections)
