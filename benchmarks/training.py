"""The time of a fit, against implicit and irspack."""

from functools import cache, partial

from sklearn_recsys.datasets import make_interactions

from . import peers, protocols
from .harness import table, take_turns

METHOD = """\
Every side starts from the same frame of raw integer ids, in no useful order, and minimises the
same objective (w0 = 0.2, all values 1) for 15 iterations on two threads. `implicit` and
`irspack` use their default conjugate-gradient solvers, with three steps. Ours takes
[one to four, and other shortcuts](internals.md#why-it-is-fast), so compare the loss too, which is
computed outside all three libraries. Times are medians, with compilation done beforehand. The peers
are their published wheels, while our kernels are [compiled for this CPU](#compilation); a peer
built from source may be faster. The generated set is
`make_interactions(137_000, 20_000, 10_000_000, n_tastes=100)`."""


@cache
def log(name, quick=False):
    if quick:
        return make_interactions(1500, 400, 40_000).X[["user", "item"]]
    if name == "ML-1M":
        return protocols.interactions("ml-1m")[0].sample(frac=1, random_state=0)
    return make_interactions(137_000, 20_000, 10_000_000, n_tastes=100).X[["user", "item"]]


def compare(X, k, repeats):
    """The seconds and the models of the three libraries."""
    reg = peers.penalty(X)
    peers.fit_ours(X, k, reg, iterations=2)
    fits = {"ours": peers.fit_ours, "implicit": peers.fit_implicit, "irspack": peers.fit_irspack}
    return take_turns({name: partial(fit, X, k, reg) for name, fit in fits.items()}, repeats)


def speedup(seconds):
    return min(seconds["implicit"], seconds["irspack"]) / seconds["ours"]


def run(quick):
    cases = [("ML-1M", 64, 21), ("10M generated", 64, 3), ("10M generated", 128, 3)]
    cases += [("ML-1M", 10, 3), ("ML-1M", 50, 3), ("ML-1M", 100, 3), ("ML-1M", 512, 3)]
    fits = []
    for name, k, repeats in [("tiny", 64, 1)] if quick else cases:
        X = log(name, quick)
        seconds, models = compare(X, k, repeats)
        losses = {side: peers.loss(model, X, peers.penalty(X)) for side, model in models.items()}
        case = {"Data": name, "k": k}
        fits.append(
            case
            | {"Runs": repeats}
            | {f"{side} (s)": f"{value:.2f}" for side, value in seconds.items()}
            | {
                "Against the faster": f"**{speedup(seconds):.1f}×**",
                "Our loss against implicit's": f"{losses['ours'] / losses['implicit'] - 1:+.2%}",
                "irspack's": f"{losses['irspack'] / losses['implicit'] - 1:+.2%}",
            }
        )
    return "\n\n".join([METHOD, table(fits)])
