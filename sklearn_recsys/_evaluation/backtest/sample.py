"""Some users of the last split, with their histories, one model's lists, and what they did."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._base import ExplainListsMixin
from ..._data.ids import Ids
from ..._data.log import Log
from ..._unwrap import peel
from ..evaluation import Answers
from ..judge import read_rows
from ..sources import Listed
from .experiment import Experiment

N_USERS = 50
N_HISTORY_ROWS = 10
N_PLACES = 20


@dataclass(frozen=True)
class Sample:
    # In random order, which is the same for every model.
    users: list[Any]
    # Their latest rows, latest first: `user`, `item`, `time`, `event`, and `n_rows` of the user.
    history: pd.DataFrame
    # `user`, `item` and `repeat`.
    relevant: pd.DataFrame
    # `user`, `item`, `rank`, `hit`, `repeat`, and any reasons: `because` and `signal`.
    lists: pd.DataFrame
    # In the whole log.
    n_users: int
    n_items: int

    @classmethod
    def of(cls, model: Any, answers: Answers, listed: Listed, experiment: Experiment) -> "Sample":
        user_ids, train = answers.request.user_ids, answers.train
        assert train is not None
        chosen = np.random.default_rng(0).permutation(len(user_ids))[:N_USERS]

        def pairs(rows: np.ndarray, items: Ids) -> pd.DataFrame:
            users = Ids(user_ids, rows)
            repeat = train.holds(users, items)
            return pd.DataFrame({"user": users.values, "item": items.values, "repeat": repeat})

        theirs = answers.relevant.take(chosen)[0]
        relevant = pairs(chosen[theirs.rows()], Ids(answers.item_ids, theirs.indices))

        kept = np.isin(listed.rows, chosen)
        shown = Listed(listed.rows[kept], listed.items[kept])
        lists = pairs(shown.rows, shown.items).assign(hit=answers.find(shown) >= 0)
        lists["rank"] = lists.groupby(shown.rows).cumcount() + 1
        lists = lists[lists["rank"] <= N_PLACES]

        log = read_rows(model, experiment.X)
        return cls(
            user_ids[chosen].tolist(),
            _latest_rows(log, experiment, user_ids[np.sort(chosen)]),
            relevant,
            _with_reasons(model, lists),
            len(log.users.distinct),
            len(log.items.distinct),
        )


def _with_reasons(model: Any, lists: pd.DataFrame) -> pd.DataFrame:
    if isinstance(model, pd.DataFrame) or lists.empty:
        return lists
    inner = peel(model, lambda part: hasattr(part, "recommend"), "a recommender")[1]
    return inner.explain_lists(lists) if isinstance(inner, ExplainListsMixin) else lists


def _latest_rows(log: Log, experiment: Experiment, user_ids: np.ndarray) -> pd.DataFrame:
    train = experiment.splits[-1][0]
    theirs = train[log.users.positions_in(user_ids, "user")[train] >= 0][::-1]
    rows = pd.DataFrame({"user": log.users[theirs].values, "item": log.items[theirs].values})
    rows["n_rows"] = rows.groupby("user")["item"].transform("size")
    rows["event"] = None if experiment.types is None else experiment.types[theirs].values
    rows["time"] = None
    if experiment.times is not None:
        rows["time"] = experiment.times[theirs]
        rows = rows.sort_values("time", ascending=False, kind="stable")
    return rows.groupby("user").head(N_HISTORY_ROWS)
