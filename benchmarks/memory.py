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
rose during a fit of at most two iterations on a generated log."""

# The model, the log's (users, items, rows), and the features' (columns, entries an item).
CASES = [
    ("WALS", (200_000, 20_000, 2_000_000), None),
    ("WALS", (10_000, 20_000, 400_000), (5_000, 30)),
    ("BayesianMF", (100_000, 10_000, 1_000_000), None),
    ("ContentBasedRegressor", (10_000, 20_000, 400_000), (5_000, 30)),
    ("ItemKNN", (50_000, 20_000, 1_000_000), None),
    ("HybridRecommender", (50_000, 10_000, 1_000_000), None),
]


def make_fit(name, shape, features):
    data, rng = make_interactions(*shape), np.random.default_rng(0)
    model = getattr(sklearn_recsys, name)()
    if hasattr(model, "max_iter"):
        model.set_params(max_iter=2)
    if features:
        ids, (n_columns, per_item) = data["items"].index, features
        # Words follow Zipf's law, roughly.
        words = (n_columns ** rng.random(len(ids) * per_item)).astype(np.int32)
        at = np.repeat(np.arange(len(ids)), per_item), words
        matrix = sparse.csr_array((rng.random(len(words)), at), (len(ids), n_columns))
        model.set_params(item_features=matrix, item_ids=ids)
    return lambda: model.fit(data.X, data.y)


def measure(name, shape, features):
    """The largest estimate that a fit makes, and the bytes that it then uses."""
    warnings.simplefilter("ignore")
    make_fit(name, (100, 50, 1000), features)()
    fit, check = make_fit(name, shape, features), mock.Mock()
    with (
        mock.patch.object(recommender, "check_memory", check),
        mock.patch.object(ridge, "check_memory", check),
    ):
        _, peak, before = peak_memory(fit)
    return max(call.args[0] for call in check.call_args_list), peak - before


def run(quick):
    rows = []
    for name, shape, features in CASES[1:2] if quick else CASES:
        estimate, used = in_new_process(
            measure, name, (200, 100, 2000) if quick else shape, features
        )
        rows.append(
            {
                "Model": f"`{name}`" + ", sparse features" * bool(features),
                "Rows": f"{shape[2]:,}",
                "Estimated (MB)": f"{estimate / 1e6:.0f}",
                "Used (MB)": f"{used / 1e6:.0f}",
            }
        )
    return "\n\n".join([METHOD, table(rows)])
