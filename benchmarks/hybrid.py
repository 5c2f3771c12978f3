"""HybridRecommender's accuracy on real logs, beside baselines, peers and published figures."""

import implicit
import irspack
import numpy as np
import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, ItemKNN
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import LeaveLastOut

from .harness import table
from .logs import tasks
from .peers import Coded
from .rivals import RULE, best_rule

METHOD = """\
NDCG@10 unless a row says otherwise, for every test user who has training rows, over the whole
catalogue. Every model has one setting for all the logs, and none is given `y`. "Random" holds out a
fifth of the rows and has no times. "Last 5%" is of the rows, by time. On Ta-Feng and Online Retail,
repeat purchases count and may be listed. **The hybrid's terms and constants were chosen on these
logs**, and on ten or so others, most of them cut from the same data.

{rule}
kNN is `implicit`'s cosine model with 200 neighbours. EASE is `irspack`'s, with a penalty of 30 √(an
item's mean number of users). It inverts a dense items × items matrix, so it is left out above
{most:,} items. Neither was tuned, and they are not given the times."""

NOTES = """\
The published figures were not measured here. They are from the authors' repositories: the test
scores in the logs of `yehjin-shin/BSARec`, and the READMEs of
`facebookresearch/generative-recommenders` (HSTU), `gusye1234/LightGCN-PyTorch` and
`chanwoo0806/ChebyCF`. BSARec keeps each user's second last row for validation, where we train on
it. Rows of one second may be in another order in our copy of ML-1M.

In Beauty, 44% of consecutive rows share a day, and the published sequences put those in catalogue
order, which any model of order can exploit. Compare with papers by position. By date, a day is one
step with no inner order. Most users' last days are years before the end of the log, and with dates
the default hold-out learns what users want now. So that row also gives, in brackets, the hybrid
with `holdout=LeaveLastOut()`, which matches its test."""

PUBLISHED = {
    "Beauty, last item by position": "0.061 BSARec",
    "Last.fm, last item": "0.044 BSARec",
    "ML-1M, last item": "0.172 HSTU; 0.189 HSTU-large",
    "Gowalla": "0.155 LightGCN; 0.162 ChebyCF",
}
MOST_EASE_ITEMS = 16_000


def _knn(matrix):
    model = implicit.nearest_neighbours.CosineRecommender(K=200)
    model.fit(matrix.astype(np.float64), show_progress=False)
    return lambda users: (matrix[users] @ model.similarity).toarray()


def _ease(matrix):
    penalty = 30 * np.sqrt(matrix.nnz / matrix.shape[1])
    return irspack.DenseSLIMRecommender(matrix, reg=penalty).learn().get_score


def peer(fit, task):
    """The metric of a peer, where `fit` returns a function from users to their scores."""
    data, lists = Coded(task.train[["user", "item"]].drop_duplicates()), []
    if fit is _ease and len(data.items) > MOST_EASE_ITEMS:
        return None
    score, users = fit(data.matrix), data.users.get_indexer(task.test["user"].unique())
    for part in np.array_split(users, len(users) // 500 + 1):
        scores = np.asarray(score(part))
        if not task.repeats:
            scores[data.matrix[part].nonzero()] = -np.inf
        best = np.argpartition(-scores, task.n)[:, : task.n]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        listed = {"user": data.users[part].repeat(task.n), "item": data.items[best.ravel()]}
        lists.append(pd.DataFrame(listed))
    return measure(pd.concat(lists), task, train=task.train)


def measure(source, task, **options):
    report = ranking_report(source, task.test, n=task.n, exclude_seen=not task.repeats, **options)
    return report[task.metric]


def run(quick):
    rows = []
    for name, task in tasks(quick):
        models = {
            "Hybrid": HybridRecommender(random_state=0),
            "`WALS`": WALS(random_state=0),
            "`ItemKNN`": ItemKNN(),
        }
        found = {label: measure(model.fit(task.train), task) for label, model in models.items()}
        rule, found["Simple rule"] = best_rule(task)
        found |= {"kNN": peer(_knn, task), "EASE": peer(_ease, task)}
        best = max(filter(None, found.values()))
        cells = {
            label: "" if value is None else f"**{value:.4f}**" if value == best else f"{value:.4f}"
            for label, value in found.items()
        }
        if name == "Beauty, last day by date":
            matched = HybridRecommender(holdout=LeaveLastOut(), random_state=0).fit(task.train)
            cells["Hybrid"] += f" ({measure(matched, task):.4f})"
        cells["Simple rule"] += f" {rule}"
        metric = f"{'NDCG' if task.metric == 'ndcg' else 'Recall'}@{task.n}"
        label = name if metric == "NDCG@10" else f"{name} ({metric})"
        rows.append({"Data": label} | cells | {"Published": PUBLISHED.get(name, "")})
    return "\n\n".join([METHOD.format(rule=RULE, most=MOST_EASE_ITEMS), table(rows), NOTES])
