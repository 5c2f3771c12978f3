"""Top-10 lists for all users, against the faster of two peers."""

from functools import partial

from . import peers
from .harness import table, take_turns
from .training import log

METHOD = """\
Top-10 for all users, with seen items excluded, from the models of [Training](#training) at k = 64.
Ours builds a frame of raw ids, and `irspack`'s `IDMapper` lists of them, in the better of
two batch sizes. `implicit` returns bare positions, with the better of one and two BLAS threads.
The peers score every item whatever their factors are, so they are fitted for one iteration
only. Our search is exact, and skips items whose vectors are too short to make a list, so it
gains most where popularity is skewed."""


def compare(X, repeats):
    reg = peers.penalty(X)
    ours = peers.fit_ours(X, 64, reg)
    implicit, irspack = peers.fit_implicit(X, 64, reg, 1), peers.fit_irspack(X, 64, reg, 1)
    ours.recommend(n=1)
    sides = {("ours", 0): ours.recommend}
    sides |= {("implicit", n): partial(peers.top_10_implicit, implicit, n) for n in (1, 2)}
    sides |= {("irspack", n): partial(peers.top_10_irspack, irspack, n) for n in (256, 2048)}
    seconds, _ = take_turns(sides, repeats)
    best = {name: min(s for (n, _), s in seconds.items() if n == name) for name, _ in seconds}
    ratio = min(best["implicit"], best["irspack"]) / best["ours"]
    return {f"{name} (s)": f"{value:.3f}" for name, value in best.items()} | {
        "Against the faster": f"**{ratio:.1f}×**"
    }


def run(quick):
    cases = [("tiny", 1)] if quick else [("ML-1M", 11), ("10M generated", 1)]
    rows = [{"Data": name, "Runs": n} | compare(log(name, quick), n) for name, n in cases]
    return "\n\n".join([METHOD, table(rows)])
