"""Some users of the last split, with their histories, one model's lists, and what they did."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._base import ExplainListsMixin
from ..._data.ids import Ids, encode
from ..._unwrap import peel
from ..evaluation import Answers
from ..measures import places
from ..sources import Listed
from .experiment import Experiment, Model
from .fold import Cases, Fold

N_USERS = 50
N_HISTORY_ROWS = 10
N_PLACES = 20


@dataclass(frozen=True)
class ShownUsers:
    # In random order, which is the same for every model.
    users: list[Hashable]
    # Their latest rows, and the latest of each item that the lists name: `user`, `item`, `time`,
    # `event`, `age` as the number of their later rows, and `n_rows` of the user.
    history: pd.DataFrame
    # `user` and `item`.
    relevant: pd.DataFrame
    # `user`, `item`, `rank`, `hit`, `met`, `repeat`, and any reasons: `because` and `signal`.
    lists: pd.DataFrame


class Sampler:
    """Keeps one list of each of some users, with its reasons from the model as it then is."""

    def __init__(self, cases: Cases, answers: Answers, is_wanted: bool) -> None:
        order = np.random.default_rng(0).permutation(len(cases.users) if is_wanted else 0)
        self._chosen = order[~pd.Index(cases.users[order]).duplicated()][:N_USERS]
        self._cases, self._answers = cases, answers
        self._lists: list[pd.DataFrame] = []

    def add(self, model: Model, listed: Listed) -> None:
        if not (kept := np.isin(listed.rows, self._chosen)).any():
            return
        shown = Listed(listed.rows[kept], listed.items[kept])
        lists = self._pairs(shown.rows, shown.items)
        lists = lists.assign(rank=places(shown.rows), hit=self._answers.find(shown) >= 0)
        lists = lists[lists["rank"] <= N_PLACES]
        inner = peel(model, lambda part: hasattr(part, "recommend"), "a recommender")[1]
        if isinstance(inner, ExplainListsMixin):
            lists = inner.explain_lists(lists)
        self._lists.append(lists)

    def finish(self, experiment: Experiment, fold: Fold) -> ShownUsers | None:
        if not self._lists:
            return None
        answers, chosen, lists = self._answers, self._chosen, pd.concat(self._lists)
        items = encode(lists["item"], "item").positions_in(experiment.log.items.distinct, "item")
        lists["met"], lists["repeat"] = fold.had(self._cases[lists["case"].to_numpy()], items)
        theirs = answers.relevant.take(chosen)[0]
        return ShownUsers(
            answers.request.user_ids[chosen].tolist(),
            _history(experiment, fold, self._cases[chosen], lists),
            self._pairs(chosen[theirs.rows()], Ids(answers.item_ids, theirs.indices)),
            lists,
        )

    def _pairs(self, cases: np.ndarray, items: Ids) -> pd.DataFrame:
        users = self._answers.request.user_ids[cases]
        return pd.DataFrame({"case": cases, "user": users, "item": items.values})


def _history(experiment: Experiment, fold: Fold, cases: Cases, lists: pd.DataFrame) -> pd.DataFrame:
    log = experiment.log
    step = np.full(len(log.users.distinct), -1)
    step[cases.users] = cases.steps
    before = step[log.users.codes[fold.train]] >= 0, fold.steps < step[log.users.codes[fold.test]]
    theirs = np.concatenate([fold.train[before[0]], fold.test[before[1]]])[::-1]
    rows = pd.DataFrame({"user": log.users[theirs].values, "item": log.items[theirs].values})
    rows["event"] = None if experiment.types is None else experiment.types[theirs].values
    rows["time"] = None
    if experiment.times is not None:
        rows["time"] = experiment.times[theirs]
        rows = rows.sort_values("time", ascending=False, kind="stable")
    by_user = rows.groupby("user")["item"]
    rows["age"], rows["n_rows"] = by_user.cumcount(), by_user.transform("size")

    named = {
        pair
        for column in {"item", "because"} & set(lists)
        for pair in zip(lists["user"], lists[column], strict=True)
    }
    is_named = np.array(
        [pair in named for pair in zip(rows["user"], rows["item"], strict=True)], bool
    )
    return rows[(rows["age"] < N_HISTORY_ROWS) | (is_named & ~rows.duplicated(["user", "item"]))]
