"""Judge sources of lists on the same held-out rows, over the whole catalogue."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._data.id_arguments import read_ids
from .._data.ids import Ids, locate
from .._data.log import Log
from .._data.pairs import Pattern, collect
from .._utils.messages import warn
from .._utils.params import check_flag, check_number
from .._utils.threads import Threads
from .._utils.typing import IdsLike
from .measures import USER_METRICS, novelty, places, user_measures
from .sources import Listed, Request, Source, Training, check_same_type


class SplitWarning(UserWarning):
    """The test rows say little about a model, because of how they were chosen."""


@dataclass(frozen=True)
class Criteria:
    """How long the lists are, and which test rows count."""

    n: int
    min_rating: float | None
    exclude_seen: bool
    # Sorted and distinct.
    allowed: np.ndarray | None = None

    @classmethod
    def of(
        cls, n: int, min_rating: float | None, exclude_seen: bool, items: IdsLike | None = None
    ) -> "Criteria":
        check_number("n", n, minimum=1, integer=True)
        check_number("min_rating", min_rating, minimum=-np.inf, also=[None])
        check_flag("exclude_seen", exclude_seen)
        allowed = None if items is None else read_ids(items, "items", "item").distinct
        if allowed is not None and not len(allowed):
            raise ValueError("items is empty, so nothing could be listed. Pass None for all.")
        return cls(n, min_rating, exclude_seen, allowed)


@dataclass(frozen=True)
class Result:
    by_user: pd.DataFrame
    coverage: float
    novelty: float

    def report(self) -> dict[str, float]:
        means = {
            name: self.by_user[name].mean() if len(self.by_user) else 0 for name in USER_METRICS
        }
        whole = {"coverage": self.coverage, "novelty": self.novelty}
        return {name: float(value) for name, value in (means | whole).items()}


def evaluate(
    sources: list[Source], test: Log, criteria: Criteria, train: Training | None = None
) -> list[Result]:
    """A pair counts as seen for every source if it is in `train` or any source was fitted on it."""
    known = [train, *(source.training for source in sources)]
    trainings = _distinct([training for training in known if training])
    if train:
        # It stands in for the history of a model that was fitted on a cluster.
        trainings = [training for training in trainings if training.log.history]
    request, relevant = _request(test, trainings, criteria)
    results = []
    for source in sources:
        listed = Listed(np.empty(0, int), Ids(test.items.distinct, np.empty(0, int)))
        if len(request.user_ids):
            listed = source.lists(request)
        hits = relevant.find(listed.rows, listed.items.positions_in(test.items.distinct, "item"))
        ranks = places(listed.rows)[hits >= 0]
        measures = user_measures(listed.rows[hits >= 0], ranks, relevant.row_counts(), criteria.n)
        by_user = pd.DataFrame(measures, pd.Index(request.user_ids, name="user"))
        results.append(Result(by_user, *_reach(listed.items, source.training or train, criteria)))
    return results


def _distinct(trainings: list[Training]) -> list[Training]:
    """Models are mostly fitted on the same rows, which need be looked up only once."""

    def parts(training: Training) -> list[np.ndarray]:
        pairs = training.log.history
        ids = [training.user_ids, training.item_ids]
        return ids + ([pairs.pattern.indptr, pairs.pattern.indices] if pairs else [np.empty(0)] * 2)

    kept: list[Training] = []
    for training in trainings:
        if not any(all(map(np.array_equal, parts(training), parts(other))) for other in kept):
            kept.append(training)
    return kept


def _request(test: Log, trainings: list[Training], criteria: Criteria) -> tuple[Request, Pattern]:
    """The users who have a relevant item, and those items, numbered as in the test rows."""
    if test.values is None and criteria.min_rating is not None:
        raise ValueError(f"min_rating={criteria.min_rating} needs ratings, but y is None. Pass y.")
    values = np.ones(len(test.users.codes)) if test.values is None else test.values
    liked = values > 0 if criteria.min_rating is None else values >= criteria.min_rating
    user_ids, item_ids = test.users.distinct, test.items.distinct
    with Threads(1) as threads:
        shape = len(user_ids), len(item_ids)
        pairs = collect(test.users.codes, test.items.codes, liked * 1.0, None, shape, threads)
    users, items = Ids(user_ids, pairs.pattern.rows()), Ids(item_ids, pairs.pattern.indices)
    relevant = pairs.totals > 0
    if criteria.allowed is not None:
        check_same_type(criteria.allowed, item_ids, "item", "items")
        relevant &= items.positions_in(criteria.allowed, "item") >= 0

    _mention_new_users(user_ids, trainings)
    exclude_seen = criteria.exclude_seen
    if exclude_seen and trainings:
        seen = np.any([training.holds(users, items) for training in trainings], axis=0)
        if seen.all() and all(len(seen) == len(t.log.pairs.totals) for t in trainings):
            # These are the training pairs: excluding them would make every train score 0.
            exclude_seen = False
        else:
            _mention_repeats(seen[relevant])
            relevant &= ~seen
    if not relevant.any():
        warn("No test row is relevant (y > 0, or y >= min_rating, and unseen), so the score is 0.")

    pattern = pairs.pattern.only(relevant)
    judged = np.flatnonzero(pattern.row_counts())
    hidden = trainings if exclude_seen else []
    request = Request(user_ids[judged], criteria.n, exclude_seen, hidden, criteria.allowed)
    return request, pattern.take(judged)[0]


def _mention_new_users(user_ids: np.ndarray, trainings: list[Training]) -> None:
    new = np.all([locate(user_ids, training.user_ids, "user") < 0 for training in trainings], 0)
    if trainings and new.sum() > len(new) / 2:
        warn(
            f"{new.mean():.0%} of the test users were not in the training rows, so they are scored "
            "on the fallback list. If most users have several rows, hold out part of each user's "
            "with cv=sklearn_recsys.model_selection.PerUserKFold().",
            SplitWarning,
        )


def _mention_repeats(seen: np.ndarray) -> None:
    if seen.sum() > len(seen) / 2:
        warn(
            f"{seen.mean():.0%} of the relevant test pairs were seen in training and do not "
            "count. To count repeats, pass exclude_seen=False to the report or to ranking_scorer.",
            SplitWarning,
        )


def _reach(shown: Ids, training: Training | None, criteria: Criteria) -> tuple[float, float]:
    """Coverage and novelty."""
    if training is None:
        return np.nan, np.nan
    showings = np.bincount(shown.codes, minlength=len(shown.distinct))
    catalogue = training.item_ids if criteria.allowed is None else criteria.allowed
    covered = np.count_nonzero(locate(shown.distinct[showings > 0], catalogue, "item") >= 0)
    known = locate(shown.distinct, training.item_ids, "item")
    popularity = np.where(known >= 0, training.log.popularity[known], 0)
    return covered / len(catalogue), novelty(showings, popularity, len(training.user_ids))
