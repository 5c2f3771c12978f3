"""One model's lists on one split, taken apart: for whom they work, and what they show."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._data.ids import Ids, locate
from ..evaluation import Answers
from ..sources import Listed
from .experiment import Experiment
from .fold import Cases, Fold

ITEM_SEGMENTS = ["repeats", "viewed before", "popular items", "long tail", "new items"]
TOP_SHARE = 0.01
_N_MOST_LISTED = 5


@dataclass(frozen=True)
class Exposure:
    # The share of all places that the most-listed TOP_SHARE of the training items take, and
    # the share of the relevant test pairs that those same items have.
    top_listed: float
    top_real: float
    # Items, each with the share of the lists that it is in.
    most_listed: list[tuple[Hashable, float]]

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
    # For each list, the number of its user's earlier items, of any event, and of relevant ones.
    history: np.ndarray
    n_relevant: np.ndarray
    # By segment of the relevant pairs: their number, how many were listed, and the metric by
    # user if only they count.
    n_pairs: dict[str, int]
    n_hits: dict[str, int]
    values: dict[str, pd.Series]
    exposure: Exposure

    @classmethod
    def of(
        cls, experiment: Experiment, fold: Fold, cases: Cases, answers: Answers, listed: Listed
    ) -> "Breakdown":
        assert answers.train is not None
        items = Ids(answers.item_ids, answers.relevant.indices)
        positions = items.positions_in(experiment.log.items.distinct, "item")
        segments = _segments(fold, cases[answers.relevant.rows()], positions)
        masks = {name: segments == code for code, name in enumerate(ITEM_SEGMENTS)}
        hits, metric = answers.find(listed), experiment.metric
        return cls(
            fold.history_lengths(cases),
            answers.relevant.row_counts(),
            {name: int(mask.sum()) for name, mask in masks.items()},
            {name: int(mask[hits[hits >= 0]].sum()) for name, mask in masks.items()},
            {name: answers.by_user(listed, mask)[metric].copy() for name, mask in masks.items()},
            Exposure.of(answers, listed, len(answers.train.item_ids)),
        )


def _segments(fold: Fold, cases: Cases, items: np.ndarray) -> np.ndarray:
    """Each pair's position in ITEM_SEGMENTS."""
    (met, picked), (is_new, is_popular) = fold.had(cases, items), fold.standing(items, cases.steps)
    return np.select([picked, met, is_new, is_popular], [0, 1, 4, 2], 3)
