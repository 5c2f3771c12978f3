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

from .embeddings import MAX_TOKENS, MODEL, cached_embed
from .harness import data_dir, in_new_process, peak_memory, table, take_turns

CORPORA = {
    "BBC": "bbc",
    "Classic3": "classic3",
    "mini newsgroups": "mini_newsgroups",
    "20 Newsgroups": "20newsgroups",
    "AG News": "agnews",
    "StackOverflow": "stackoverflow",
}
OURS, KMEANS, LSA = "`FuzzySKWIC`", "`KMeans(n_init=10)`", "LSA, then `KMeans(n_init=10)`"
FACTORS = "`NMF`"
UNEQUAL = "Class i cut to 1/i of its size"
# The texts of each corpus that are embedded: about 100,000 tokens, or a minute of one core.
EMBEDDED = {
    "BBC": 1000,
    "Classic3": 1000,
    "mini newsgroups": 1000,
    "AG News": 2000,
    "StackOverflow": 6000,
}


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


def tfidf(texts, stop_words="english"):
    return TfidfVectorizer(stop_words=stop_words).fit_transform(texts)


def fit(X, labels, seed, **options):
    """Fit FuzzySKWIC with as many clusters as classes."""
    return FuzzySKWIC(len(set(labels)), random_state=seed, **options).fit(X)


def cluster(method, X, labels, seed):
    """The cluster of each document, with as many clusters as classes."""
    n_clusters = len(set(labels))
    if method == OURS:
        return fit(X, labels, seed).labels_
    if method == FACTORS:
        nmf = NMF(n_clusters, random_state=seed)
        return (nmf.fit_transform(X) * np.linalg.norm(nmf.components_, axis=1)).argmax(axis=1)
    if method == LSA:
        X = make_pipeline(TruncatedSVD(100, random_state=seed), Normalizer()).fit_transform(X)
    return KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(X)


def accuracy_table(corpora, models, seeds):
    rows = []
    for method in (OURS, LSA, FACTORS, KMEANS):
        scores = {}
        for name, (X, labels) in corpora.items():
            if method == OURS:
                found = [model.labels_ for model in models[name]]
            else:
                found = [cluster(method, X, labels, seed) for seed in seeds]
            scores[name] = [nmi(labels, clusters) for clusters in found]
        cells = {k: f"{np.mean(s):.3f} ({min(s):.2f}–{max(s):.2f})" for k, s in scores.items()}
        rows.append({"NMI": method, **cells, "Mean": f"{np.mean([*scores.values()]):.3f}"})
    return table(rows)


def fit_table(corpora, models):
    rows = []
    for name, (X, labels) in corpora.items():
        fits = models[name]
        rows.append(
            {
                "Corpus": name,
                "Documents × terms": f"{X.shape[0]:,} × {X.shape[1]:,}",
                "Classes": len(set(labels)),
                "`m_`": f"{np.mean([f.m_ for f in fits]):.3f}",
                "Mean top membership": f"{np.mean([f.membership_.max(axis=1) for f in fits]):.3f}",
                "Iterations": ", ".join(str(f.n_iter_) for f in fits),
                "Clusters flagged as magnets": sum(len(f.noise_magnets_) for f in fits),
            }
        )
    return table(rows)


def memory_of_fit(X, labels):
    return peak_memory(partial(fit, X, labels, 0))[1:]


def cost_table(name, X, labels, seeds):
    turns = [
        take_turns({m: partial(cluster, m, X, labels, seed) for m in (OURS, LSA)}, 1)[0]
        for seed in seeds
    ]
    seconds = {method: [turn[method] for turn in turns] for method in turns[0]}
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


def variants(X, labels, default):
    """By name, `default` fitted again with one thing changed."""
    refit = partial(fit, X, labels, default.random_state)
    start, plain_start = (refit(balance=b, max_iter=1, tol=0) for b in ("auto", 0))
    return {
        "Defaults": default,
        "`balance=0`: plain start, plain terms": refit(balance=0),
        "Plain start, balanced terms": refit(init=plain_start.cluster_centers_),
        "Normalised start, plain terms": refit(init=start.cluster_centers_, balance=0),
        "Normalised start, one iteration": start,
        "`balance=0.25`": refit(balance=0.25),
        "Equal term weights (`k_tau=1e30`)": refit(k_tau=1e30),
        "Stronger weights (`k_tau` 3 times its bound)": refit(k_tau=0.3 * default.k_tau_),
        "Crisp (`m=1`)": refit(m=1),
        '`init="random"`': refit(init="random"),
    }


def ablation_table(corpora, models):
    scores = {}
    for name, (X, labels) in corpora.items():
        for variant, model in variants(X, labels, models[name][0]).items():
            scores.setdefault(variant, {})[name] = nmi(labels, model.labels_)
    rows = [
        {"NMI": variant, **{name: f"{value:.3f}" for name, value in row.items()}}
        | {"Mean": f"{np.mean([*row.values()]):.3f}"}
        for variant, row in scores.items()
    ]
    return table(rows)


def samples(labels, size):
    """The rows of a random sample, and those that are left when class i is cut to 1/i."""
    rng = np.random.default_rng(0)
    ranks = rng.permutation(len(set(labels)))[np.unique(labels, return_inverse=True)[1]]
    sample = rng.permutation(len(labels))[:size]
    return sample, np.flatnonzero(rng.random(len(labels)) < 1 / (1 + ranks))


def subset(texts, labels, rows):
    return [texts[row] for row in rows], [labels[row] for row in rows]


def harder_cases(texts, labels):
    """By name, the matrix and labels of a variation on a corpus."""
    cases = {}
    for name, rows in zip(["500 documents", UNEQUAL], samples(labels, 500), strict=True):
        kept_texts, kept_labels = subset(texts, labels, rows)
        cases[name] = tfidf(kept_texts), kept_labels
    return cases | {"Stop words kept": (tfidf(texts, stop_words=None), labels)}


def harder_table(raw):
    rows = {}
    for name, corpus in raw.items():
        for case, (X, labels) in harder_cases(*corpus).items():
            found = [fit(X, labels, 0, balance=b).labels_ for b in ("auto", 0.25, 0)]
            scores = [nmi(labels, clusters) for clusters in [*found, cluster(LSA, X, labels, 0)]]
            rows.setdefault(case, {"NMI": case})[name] = " / ".join(f"{s:.2f}" for s in scores)
    return table(list(rows.values()))


def combined(embeddings, memberships):
    """The recipe of docs/fuzzy-skwic.md."""
    centered = normalize(embeddings - embeddings.mean(axis=0))
    return np.hstack([centered, 0.3 * np.sqrt(memberships)])


def embedding_scores(texts, labels, embeddings, seed):
    model = fit(tfidf(texts), labels, seed)
    points = {
        "`KMeans(n_init=10)` on the embeddings": embeddings,
        "The same, centred and rescaled": normalize(embeddings - embeddings.mean(axis=0)),
        "The recipe": combined(embeddings, model.membership_),
    }
    found = {name: cluster(KMEANS, X, labels, seed) for name, X in points.items()}
    found = {"`FuzzySKWIC` on TF-IDF": model.labels_} | found
    return {name: nmi(labels, clusters) for name, clusters in found.items()}


def embeddings_table(raw, seeds, embed):
    rows = {}
    for name, (texts, labels) in raw.items():
        texts, labels = subset(texts, labels, samples(labels, EMBEDDED[name])[0])
        embeddings = embed(texts)
        cases = {"The sample": np.arange(len(texts)), UNEQUAL: samples(labels, 0)[1]}
        for case, kept in cases.items():
            scores = [
                embedding_scores(*subset(texts, labels, kept), embeddings[kept], seed)
                for seed in seeds
            ]
            for method in scores[0]:
                rows.setdefault((case, method), {})[name] = np.mean([s[method] for s in scores])
    return table(
        [
            {"Texts": case, "NMI": method}
            | {name: f"{value:.3f}" for name, value in row.items()}
            | {"Mean": f"{np.mean([*row.values()]):.3f}"}
            for (case, method), row in rows.items()
        ]
    )


def lsa_stand_in(texts):
    """In place of the embeddings in a quick run, which downloads nothing."""
    return normalize(TruncatedSVD(20, random_state=0).fit_transform(tfidf(texts)))


def embeddings_section(raw, seeds, quick):
    sizes = ", ".join(f"{min(EMBEDDED[name], len(raw[name][0])):,} of {name}" for name in raw)
    source = (
        "LSA coordinates, which stand in for a model in a quick run"
        if quick
        else f"those of all-MiniLM-L6-v2 (`{MODEL}` on Hugging Face, run by ONNX Runtime), over "
        f"the first {MAX_TOKENS} tokens of a text, with unit length"
    )
    return (
        f"Sentence embeddings, as the mean over {len(seeds)} seed(s). The embeddings are {source}. "
        f"They are slow to compute, so every method gets the same seeded sample of texts: {sizes}. "
        "`FuzzySKWIC` learns its words from the sample alone, so its scores differ from those "
        "above. [The recipe](fuzzy-skwic.md#embeddings) joins the centred embeddings and its "
        "memberships, with a weight that was chosen on these corpora.\n\n"
        + embeddings_table(raw, seeds, lsa_stand_in if quick else cached_embed)
    )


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
            fits = [fit(X, labels, seed, noise=noise) for seed, X in matrices.items()]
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


def threshold_table(raw, thresholds):
    rows = []
    for name, (texts, labels) in raw.items():
        X, real = tfidf(with_outliers(texts, 0.05, 0)), len(texts)
        row = {"Corpus": name, "Median terms in a text": f"{np.median(np.diff(X.indptr)):.0f}"}
        for noise in thresholds:
            rejected = fit(X, labels, 0, noise=noise).labels_ < 0
            row[f"`noise={noise}`"] = f"{rejected[:real].mean():.1%} / {rejected[real:].mean():.0%}"
        rows.append(row)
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
    models = {name: [fit(*corpus, seed) for seed in seeds] for name, corpus in corpora.items()}
    largest = "BBC" if quick else "20 Newsgroups"
    smaller = {name: raw[name] for name in names if name != "20 Newsgroups"}
    sections = [
        'Each corpus goes through `TfidfVectorizer(stop_words="english")`, and each method makes '
        "as many clusters as there are classes. A newsgroup message is its subject and body. LSA "
        "is `TruncatedSVD(100)` with rows rescaled to unit length, and `NMF` gives a document to "
        "its largest component, once these have unit length. Scores are normalised mutual "
        f"information (NMI) with the classes: the mean and range over {len(seeds)} seed(s). The "
        "defaults of `FuzzySKWIC` were chosen on these corpora, subsets of them and five others. "
        "BBC is by Greene and Cunningham, Classic3 from Cornell's SMART collections, the "
        "newsgroups by Lang, AG News (its test part) by Gulli and by Zhang, Zhao and LeCun, and "
        "the StackOverflow titles by Xu and others.",
        accuracy_table(corpora, models, seeds),
        fit_table(corpora, models),
        cost_table(largest, *corpora[largest], seeds),
        "Where the accuracy comes from: `FuzzySKWIC` with one thing changed, on the first seed. "
        "The plain start is that of `balance=0`, and the normalised one that of the default.",
        ablation_table(corpora, models),
        "Harder cases, on the first seed. Each cell is the default / `balance=0.25` / `balance=0` "
        "/ LSA and `KMeans`.",
        harder_table(smaller),
        embeddings_section(smaller, seeds, quick),
        "Outliers: BBC with added documents of random words, as long as real ones. A magnet has "
        "formed if most of a cluster's documents are injected. NMI counts −1 as a cluster.",
        noise_table(*raw["BBC"], seeds, cases),
        "The threshold, on long and short texts: each corpus with 5% more documents of uniformly "
        "drawn words, on the first seed. Each cell is the share of the real / of the injected "
        "documents that is labelled −1.",
        threshold_table(smaller, [0.4] if quick else [0.05, 0.1, 0.2, 0.4]),
    ]
    return "\n\n".join(sections)
