"""The memory that a fit is estimated to need, which decides whether it is refused."""

import warnings
from unittest import mock

import numpy as np
from scipy import sparse

import sklearn_recsys
from sklearn_recsys._base import recommender
from sklearn_recsys._solvers import ridge
from sklearn_recsys.datasets import make_interactions

from .harness import in_new_process, peak_memory, table

METHOD = """\
A fit is refused if its estimate is above the machine's memory. "Used" is how far the process's peak
rose during a fit of at most two iterations on a generated log, with the kernels already loaded. The
benchmark fails if an estimate is off by more than a factor of two."""

# The model, its parameters, the log's (users, items, rows), and the features' (columns, entries an
# item). Features with as many entries as columns are dense.
CASES = [
    ("WALS", {}, (200_000, 20_000, 2_000_000), None),
    ("WALS", {"solver": "cholesky"}, (100_000, 10_000, 1_000_000), None),
    ("WALS", {}, (10_000, 20_000, 400_000), (5_000, 30)),
    ("WALS", {}, (10_000, 2_000, 100_000), (50_000, 30)),
    ("WALS", {}, (10_000, 20_000, 400_000), (768, 768)),
    ("WeightedMF", {}, (100_000, 10_000, 1_000_000), None),
    ("CollaborativeFilter", {}, (100_000, 10_000, 2_000_000), None),
    ("BayesianMF", {}, (100_000, 10_000, 1_000_000), None),
    ("BayesianMF", {}, (10_000, 20_000, 400_000), (5_000, 30)),
    ("ContentBasedRegressor", {}, (10_000, 2_000, 200_000), (5_000, 300)),
    ("ContentBasedRegressor", {}, (10_000, 20_000, 400_000), (5_000, 30)),
    ("ContentBasedRegressor", {}, (200_000, 2_000, 1_000_000), (40, 10)),
    ("ContentBasedRegressor", {}, (20_000, 5_000, 200_000), (768, 768)),
    ("ItemKNN", {}, (50_000, 20_000, 1_000_000), None),
    ("HybridRecommender", {}, (50_000, 10_000, 1_000_000), None),
    ("HybridRecommender", {}, (10_000, 20_000, 400_000), (5_000, 30)),
]


def make_fit(name, params, shape, features):
    data, rng = make_interactions(*shape), np.random.default_rng(0)
    model = getattr(sklearn_recsys, name)(**params)
    if hasattr(model, "max_iter"):
        model.set_params(max_iter=2)
    if features:
        ids, (n_columns, per_item) = data["items"].index, features
        if per_item == n_columns:
            matrix = rng.random((len(ids), n_columns))
        else:
            # Words follow Zipf's law, roughly.
            words = (n_columns ** rng.random(len(ids) * per_item)).astype(np.int32)
            at = np.repeat(np.arange(len(ids)), per_item), words
            matrix = sparse.csr_array((rng.random(len(words)), at), (len(ids), n_columns))
        model.set_params(item_features=matrix, item_ids=ids)
    return lambda: model.fit(data.X, data.y)


def measure(name, params, shape, features):
    """The largest estimate that a fit makes, and the bytes that it then uses."""
    warnings.simplefilter("ignore")
    make_fit(name, params, (100, 50, 1000), features)()
    fit, check = make_fit(name, params, shape, features), mock.Mock()
    with (
        mock.patch.object(recommender, "check_memory", check),
        mock.patch.object(ridge, "check_memory", check),
    ):
        _, peak, before = peak_memory(fit)
    return max(call.args[0] for call in check.call_args_list), peak - before


def run(quick):
    rows, wrong = [], False
    for name, params, shape, features in CASES[2:3] if quick else CASES:
        if quick:
            estimate, used = measure(name, params, (200, 100, 2000), features)
        else:
            estimate, used = in_new_process(measure, name, params, shape, features)
            wrong |= not 0.5 <= estimate / used <= 2
        kind = features and (
            "dense" if len(set(features)) == 1 else f"sparse, {features[1]} an item"
        )
        rows.append(
            {
                "Model": f"`{getattr(sklearn_recsys, name)(**params)}`",
                "Users × items, rows": "{:,} × {:,}, {:,}".format(*shape),
                "Features": f"{features[0]:,} {kind}" if features else "",
                "Estimated (MB)": f"{estimate / 1e6:.0f}",
                "Used (MB)": f"{used / 1e6:.0f}",
                "Ratio": f"{estimate / max(used, 1):.2f}",
            }
        )
    if wrong:
        raise SystemExit(f"An estimate is off by more than a factor of two:\n\n{table(rows)}")
    return "\n\n".join([METHOD, table(rows)])
