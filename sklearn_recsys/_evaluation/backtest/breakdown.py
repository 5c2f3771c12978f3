"""One model's lists on one split, taken apart: for whom they work, and what they show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._data.ids import Ids, locate
from ..evaluation import Answers
from ..sources import Listed, Training

ITEM_SEGMENTS = ["repeats", "popular items", "long tail", "new items"]
# The share of the training items, by their number of users, that count as popular.
POPULAR_SHARE = 0.2
TOP_SHARE = 0.01
_N_MOST_LISTED = 5


@dataclass(frozen=True)
class Exposure:
    # The share of all places that the most-listed TOP_SHARE of the training items take, and
    # the share of the relevant test pairs that those same items have.
    top_listed: float
    top_real: float
    # Items, each with the share of the lists that it is in.
    most_listed: list[tuple[Any, float]]

    @classmethod
    def of(cls, answers: Answers, listed: Listed, n_items: int) -> "Exposure":
        ids = listed.items.distinct
        showings = np.bincount(listed.items.codes, minlength=len(ids))
        order = np.argsort(-showings, kind="stable")[: np.count_nonzero(showings)]
        top, most = order[: max(round(TOP_SHARE * n_items), 1)], order[:_N_MOST_LISTED]
        is_top = locate(answers.item_ids, ids[np.sort(top)], "item") >= 0
        shares = showings[most] / len(answers.request.user_ids)
        return cls(
            showings[top].sum() / max(showings.sum(), 1),
            is_top[answers.relevant.indices].mean(),
            list(zip(ids[most].tolist(), shares.tolist(), strict=True)),
        )


@dataclass(frozen=True)
class Breakdown:
    # For each tested user, the number of their training items, of any event, and of relevant ones.
    history: np.ndarray
    n_relevant: np.ndarray
    # By segment of the relevant pairs: their number, and the metric by user if only they count.
    n_pairs: dict[str, int]
    values: dict[str, pd.Series]
    exposure: Exposure

    @classmethod
    def of(cls, answers: Answers, listed: Listed, metric: str) -> "Breakdown":
        train = answers.train
        assert train is not None
        users = locate(answers.request.user_ids, train.user_ids, "user")
        history = np.where(users >= 0, train.log.seen.row_counts()[users], 0)
        segments = _segments(answers, train)
        masks = {name: segments == code for code, name in enumerate(ITEM_SEGMENTS)}
        return cls(
            history,
            answers.relevant.row_counts(),
            {name: int(mask.sum()) for name, mask in masks.items()},
            {name: answers.by_user(listed, mask)[metric].copy() for name, mask in masks.items()},
            Exposure.of(answers, listed, len(train.item_ids)),
        )


def _segments(answers: Answers, train: Training) -> np.ndarray:
    """Each relevant pair's position in ITEM_SEGMENTS."""
    users = Ids(answers.request.user_ids, answers.relevant.rows())
    items = Ids(answers.item_ids, answers.relevant.indices)
    known, n_users = items.positions_in(train.item_ids, "item"), train.log.popularity
    is_popular = n_users >= max(np.quantile(n_users, 1 - POPULAR_SHARE, method="higher"), 1)
    return np.select([train.holds(users, items), known < 0, is_popular[known]], [0, 3, 1], 2)
