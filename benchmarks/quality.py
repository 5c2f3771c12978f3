"""The chart of ranking quality against training time."""

import tempfile
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from . import peers, protocols
from .harness import DOCS, table, take_turns
from .rivals import rules

FITS = {
    "sklearn-recsys": peers.fit_ours,
    "irspack": peers.fit_irspack,
    "implicit": peers.fit_implicit,
}


def run(quick):
    X, X_test, _, _ = protocols.holdout("ml-100k" if quick else "ml-1m")
    reg, points = peers.penalty(X), {name: [] for name in FITS}
    peers.fit_ours(X, 64, reg, 2)
    for iterations in [2] if quick else [2, 3, 4, 6, 8, 11, 15]:
        sides = {name: partial(fit, X, 64, reg, iterations) for name, fit in FITS.items()}
        seconds, models = take_turns(sides, 1 if quick else 3)
        for name, model in models.items():
            points[name].append((seconds[name], protocols.ndcg(peers.top_10(model, X), X_test)))

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, line in points.items():
        axes.plot(*zip(*line, strict=True), marker="o", markersize=4, label=name)
    axes.set(xlabel="seconds to fit, from raw ids", ylabel="held-out NDCG@10", xlim=0)
    axes.set_title("MovieLens 1M, k = 64, 2 to 15 iterations, two threads")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with tempfile.TemporaryDirectory() as scratch:
        figure.savefig((Path(scratch) if quick else DOCS / "images") / "quality-time.png", dpi=120)
    rows = [
        {"Library": name, "Seconds": f"{line[-1][0]:.2f}", "NDCG@10": f"{line[-1][1]:.3f}"}
        for name, line in points.items()
    ]
    return "\n\n".join(
        [
            "The objective of [Training](#training) on ML-1M, with a random 20% held out. Each "
            "point is a whole fit; the table has the last ones, at 15 iterations. Best sellers "
            f"score {rules(X, X_test).max():.3f}.",
            "![NDCG@10 against seconds of training](images/quality-time.png)",
            table(rows),
        ]
    )
