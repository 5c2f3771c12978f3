"""HybridRecommender's time and memory beside those of an earlier release."""

import numpy as np
from threadpoolctl import threadpool_limits

from sklearn_recsys import HybridRecommender
from sklearn_recsys.datasets import make_interactions

from .harness import peak_memory, seconds_for_each, table, take_turns
from .logs import TASKS
from .release import RELEASE, process

METHOD = """\
Default parameters and one thread, beside release {release} in a process of its own, taking turns.
The logs are the training rows of [Hybrid](#hybrid), and "Wide" is
`make_interactions(60_000, 1_000_000, 1_500_000, n_tastes=100, order=0.5)`. A fit is the median of
{turns} turns, but on the wide log one. One user's list is the median for {calls} users. The peak is
the whole process's, during its first fit."""

N_CALLS = 100
# In each side's process.
kept = {}


def wide_log():
    return make_interactions(60_000, 1_000_000, 1_500_000, n_tastes=100, order=0.5).X


def start(X):
    """Keep the log, and load the kernels for every length that k="auto" may choose."""
    threadpool_limits(1)
    small = make_interactions(100, 80, 1500, order=0.5).X
    for k in (64, 128, 192) if len(X) > 10_000 else (64,):
        HybridRecommender(k=k, n_jobs=1).fit(small).recommend([1, 2])
    kept.update(X=X, peaks=[], calls=[])


def fit():
    kept.pop("model", None)
    model = HybridRecommender(random_state=0, n_jobs=1)
    kept["peaks"].append(peak_memory(lambda: model.fit(kept["X"]))[1])
    kept["model"] = model
    kept["users"] = np.random.default_rng(0).permutation(model.user_ids_)[:2000]
    # What a model derives on first use counts as part of its fit.
    model.recommend(kept["users"][0])
    return kept["peaks"][0]


def many():
    kept["model"].recommend(kept["users"])


def one():
    """The median seconds of this turn and the earlier ones."""
    kept["calls"] += seconds_for_each(kept["model"].recommend, kept["users"][:N_CALLS])
    return np.median(kept["calls"])


def compare(X, commit, fit_turns, turns):
    with process(commit) as then, process() as now:
        for future in [pool.submit(start, X) for pool in (then, now)]:
            future.result()

        def both(function, turns):
            sides = {pool: lambda p=pool: p.submit(function).result() for pool in (then, now)}
            return (list(found.values()) for found in take_turns(sides, turns))

        (fits, peaks), (batches, _) = both(fit, fit_turns), both(many, fit_turns)
        _, calls = both(one, turns)
    figures = {
        "`fit` (s)": fits,
        "Lists for 2,000 users (s)": batches,
        "One user's list (ms)": np.multiply(calls, 1000),
        "Peak (GB)": np.divide(peaks, 1e9),
    }
    return {
        name: f"{old:.3g} → {new:.3g}: **{old / new:.1f}×**" for name, (old, new) in figures.items()
    }


def run(quick):
    if quick:
        # Against ourselves, since a copy of the project may lack its history.
        rows = [compare(make_interactions(100, 80, 1500, order=0.5).X, None, 1, 1)]
    else:
        logs = {
            "Beauty": (TASKS["Beauty, last item by position"]().train, 3),
            "Gowalla": (TASKS["Gowalla"]().train, 3),
            "Wide": (wide_log(), 1),
        }
        rows = [{"Log": name} | compare(X, RELEASE, n, 7) for name, (X, n) in logs.items()]
    return "\n\n".join([METHOD.format(release=RELEASE, turns=3, calls=N_CALLS), table(rows)])
