"""The time of a fit, against implicit and irspack."""

import tempfile
from functools import cache, partial
from pathlib import Path

from matplotlib.figure import Figure

from sklearn_recsys.datasets import make_interactions

from . import peers, protocols
from .harness import DOCS, table, take_turns
from .rivals import baselines

METHOD = """\
`WALS`, `implicit` and `irspack` start from the same frame of raw integer ids, and minimise the same
objective (w0 = 0.2, all values 1) for 15 iterations on two threads. The peers use their default
conjugate-gradient solvers. Ours takes [shortcuts](internals.md#why-it-is-fast), so compare the
loss too, which is computed outside all three libraries. Times are medians, after compilation. The
peers are their published wheels, while our kernels are compiled for this CPU; a peer built from
source may be faster. The generated log is
`make_interactions(137_000, 20_000, 10_000_000, n_tastes=100)`."""
CHART = """\
Each point of the chart is a whole fit on ML-1M, with a random 20% held out. After {} iterations,
NDCG@10 is {:.3f} for ours, {:.3f} for `implicit` and {:.3f} for `irspack`. The best baseline has
{:.3f}.

![NDCG@10 against seconds of training](images/quality-time.png)"""
FITS = {"ours": peers.fit_ours, "implicit": peers.fit_implicit, "irspack": peers.fit_irspack}


@cache
def log(name, quick=False):
    if quick:
        return make_interactions(1500, 400, 40_000).X[["user", "item"]]
    if name == "ML-1M":
        return protocols.interactions("ml-1m")[0].sample(frac=1, random_state=0)
    return make_interactions(137_000, 20_000, 10_000_000, n_tastes=100).X[["user", "item"]]


def compare(X, k, repeats, iterations=15):
    """The seconds and the models of the three libraries."""
    reg = peers.penalty(X)
    peers.fit_ours(X, k, reg, iterations=2)
    sides = {name: partial(fit, X, k, reg, iterations) for name, fit in FITS.items()}
    return take_turns(sides, repeats)


def chart(quick):
    X, X_test, _, _ = protocols.holdout("ml-100k" if quick else "ml-1m")
    points = {name: [] for name in FITS}
    for iterations in [2] if quick else [2, 3, 5, 9, 15]:
        seconds, models = compare(X, 64, 1 if quick else 3, iterations)
        for name, model in models.items():
            points[name].append((seconds[name], protocols.ndcg(peers.top_10(model, X), X_test)))

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, line in points.items():
        label = "sklearn-recsys" if name == "ours" else name
        axes.plot(*zip(*line, strict=True), marker="o", markersize=4, label=label)
    axes.set(xlabel="seconds to fit, from raw ids", ylabel="held-out NDCG@10", xlim=0)
    axes.set_title("MovieLens 1M, k = 64, 2 to 15 iterations, two threads")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with tempfile.TemporaryDirectory() as scratch:
        figure.savefig((Path(scratch) if quick else DOCS / "images") / "quality-time.png", dpi=120)
    last = [line[-1][1] for line in points.values()]
    return CHART.format(iterations, *last, baselines(X, X_test).max())


def run(quick):
    cases = [("ML-1M", 64, 21), ("10M generated", 64, 3), ("ML-1M", 10, 3)]
    rows = []
    for name, k, repeats in [("tiny", 64, 1)] if quick else cases:
        X = log(name, quick)
        seconds, models = compare(X, k, repeats)
        losses = {side: peers.loss(model, X, peers.penalty(X)) for side, model in models.items()}
        speedup = min(seconds["implicit"], seconds["irspack"]) / seconds["ours"]
        rows.append(
            {"Data": name, "k": k, "Runs": repeats}
            | {f"{side} (s)": f"{value:.2f}" for side, value in seconds.items()}
            | {
                "Against the faster": f"**{speedup:.1f}×**",
                "Our loss against implicit's": f"{losses['ours'] / losses['implicit'] - 1:+.2%}",
                "Against irspack's": f"{losses['ours'] / losses['irspack'] - 1:+.2%}",
            }
        )
    return "\n\n".join([METHOD, table(rows), chart(quick)])
