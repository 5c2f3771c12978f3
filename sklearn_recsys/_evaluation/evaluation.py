"""Judge sources of lists on the same held-out rows, over the whole catalogue."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._data.id_arguments import read_ids
from .._data.ids import Ids, locate
from .._data.log import Log
from .._data.pairs import Pattern, collect
from .._lists.rules import Rules, check_rules
from .._utils.messages import warn
from .._utils.params import check_choice, check_flag, check_number
from .._utils.threads import Threads
from .._utils.typing import Column, IdsLike, NumbersLike
from .item_values import ItemValues
from .measures import novelty, places, user_measures
from .sources import Listed, Request, Source, TrainingRows, check_same_type
from .targets import Target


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
    item_values: ItemValues | None = None
    target: Target = field(default_factory=Target)
    # They shape the lists, and leave the relevant rows as they are.
    rules: Rules | None = None
    # Whether users who are held out whole get half of their rows as a history.
    folds_in: bool = False

    @classmethod
    def of(
        cls,
        n: int,
        min_rating: float | None,
        exclude_seen: bool,
        items: IdsLike | None = None,
        *,
        item_values: NumbersLike | None = None,
        event_col: Column = None,
        target: IdsLike | None = None,
        rules: Rules | None = None,
    ) -> "Criteria":
        check_number("n", n, minimum=1, integer=True)
        check_number("min_rating", min_rating, minimum=-np.inf, also=[None])
        check_flag("exclude_seen", exclude_seen)
        check_rules(rules)
        allowed = None if items is None else read_ids(items, "items", "item").distinct
        if allowed is not None and not len(allowed):
            raise ValueError("items is empty, so nothing could be listed. Pass None for all.")
        values = None if item_values is None else ItemValues.read(item_values)
        return cls(
            n, min_rating, exclude_seen, allowed, values, Target.of(event_col, target), rules
        )

    def check_has_ratings(self, y: np.ndarray | None) -> None:
        if y is None and self.min_rating is not None:
            raise ValueError(f"min_rating={self.min_rating} needs ratings, but y is None. Pass y.")

    def check_metric(self, metric: str, choices: list[str]) -> None:
        check_choice("metric", metric, [*choices, "value"])
        if metric == "value" and self.item_values is None:
            raise ValueError("metric='value' needs each item's price or margin. Pass item_values.")


@dataclass(frozen=True)
class Result:
    by_user: pd.DataFrame
    coverage: float
    novelty: float

    def report(self) -> dict[str, float]:
        figures = {name: own.mean() if len(own) else 0 for name, own in self.by_user.items()}
        figures |= {"coverage": self.coverage, "novelty": self.novelty}
        return {name: float(value) for name, value in figures.items()}


@dataclass(frozen=True)
class Answers:
    """The relevant test pairs, against which every source's lists are judged."""

    request: Request
    # The request's users × `item_ids`.
    relevant: Pattern
    item_ids: np.ndarray
    # For each relevant pair, if items have values.
    values: np.ndarray | None
    train: TrainingRows | None

    @classmethod
    def of(
        cls,
        sources: list[Source],
        test: Log,
        criteria: Criteria,
        train: TrainingRows | None,
        folded: TrainingRows | None = None,
    ) -> "Answers":
        """A pair is seen for every source if it is in `train` or any source was fitted on it.

        So is one of the histories that were `folded` in.
        """
        known = [*(source.training for source in sources), train, folded]
        trainings = [training for training in known if training]
        if criteria.target.types is not None:
            trainings = [training for training in trainings if training.target_pairs is not None]
            if criteria.exclude_seen and not trainings:
                raise _cannot_tell_seen(criteria.target)
        trainings = _distinct(trainings)
        if train:
            # It stands in for the history of a model that was fitted on a cluster.
            trainings = [training for training in trainings if training.log.history]
        request, relevant = _request(test, trainings, criteria)
        item_ids, values = test.items.distinct, None
        if criteria.item_values is not None:
            values = criteria.item_values.of(
                Ids(item_ids, np.arange(len(item_ids)))[relevant.indices]
            )
        return cls(request, relevant, item_ids, values, train)

    def lists(self, source: Source) -> Listed:
        if len(self.request.user_ids):
            return source.lists(self.request)
        return Listed(np.empty(0, int), Ids(self.item_ids, np.empty(0, int)))

    def find(self, listed: Listed) -> np.ndarray:
        """For each listed item, its place among the relevant pairs, or −1 for a miss."""
        return self.relevant.find(listed.rows, listed.items.positions_in(self.item_ids, "item"))

    def by_user(self, listed: Listed, among: np.ndarray | None = None) -> pd.DataFrame:
        """Each user's metrics. With the mask `among`, only those of the relevant pairs count."""
        pairs, counts = self.find(listed), self.relevant.row_counts()
        hits = np.flatnonzero(pairs >= 0)
        if among is not None:
            hits, counts = hits[among[pairs[hits]]], self.relevant.only(among).row_counts()
        rows, ranks = listed.rows[hits], places(listed.rows)[hits]
        measures = user_measures(rows, ranks, counts.clip(1), self.request.n)
        if self.values is not None:
            measures["value"] = np.bincount(rows, self.values[pairs[hits]], len(counts)) * 1.0
        return pd.DataFrame(measures, pd.Index(self.request.user_ids, name="user"))[counts > 0]

    def result(self, source: Source | None, listed: Listed) -> Result:
        training = (source.training if source else None) or self.train
        if self.train and self.train.target_pairs is not None:
            training = self.train  # a model that was fitted on the targets knows fewer items
        reach = _reach(listed.items, training, self.request.allowed)
        return Result(self.by_user(listed), *reach)


def _cannot_tell_seen(target: Target) -> ValueError:
    return ValueError(
        f"With target={target.argument!r}, only such rows count as seen, and no source knows the "
        f"types of its rows. Pass the training rows, with the column {target.event_col!r}, as "
        "train=; or pass exclude_seen=False; or fit and test on the target rows alone, without "
        "target=."
    )


def _distinct(trainings: list[TrainingRows]) -> list[TrainingRows]:
    """Models are mostly fitted on the same rows, which need be looked up only once."""

    def parts(training: TrainingRows) -> list[np.ndarray]:
        ids = [training.user_ids, training.item_ids]
        if training.log.history is None:
            return ids + [np.empty(0)] * 2
        return [*ids, training.seen.indptr, training.seen.indices]

    kept: list[TrainingRows] = []
    for training in trainings:
        if not any(all(map(np.array_equal, parts(training), parts(other))) for other in kept):
            kept.append(training)
    return kept


def _request(
    test: Log, trainings: list[TrainingRows], criteria: Criteria
) -> tuple[Request, Pattern]:
    """The users who have a relevant item, and those items, numbered as in the test rows."""
    criteria.check_has_ratings(test.values)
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
        if len(seen) and seen.all() and all(len(seen) == len(t.seen.indices) for t in trainings):
            # These are the training pairs: excluding them would make every train score 0.
            exclude_seen = False
        else:
            _mention_repeats(seen[relevant])
            relevant &= ~seen

    pattern = pairs.pattern.only(relevant)
    judged = np.flatnonzero(pattern.row_counts())
    hidden = trainings if exclude_seen else []
    request = Request(
        user_ids[judged], criteria.n, exclude_seen, hidden, criteria.allowed, criteria.rules
    )
    return request, pattern.take(judged)[0]


def _mention_new_users(user_ids: np.ndarray, trainings: list[TrainingRows]) -> None:
    new = np.all([locate(user_ids, training.user_ids, "user") < 0 for training in trainings], 0)
    if trainings and new.sum() > len(new) / 2:
        warn(
            f"{new.mean():.0%} of the test users were not in the training rows, so the figures are "
            "mostly those of the fallback list. To judge personal lists, hold out part of each "
            "user's rows, with PerUserKFold or LeaveLastOut.",
            SplitWarning,
        )


def _mention_repeats(seen: np.ndarray) -> None:
    if seen.sum() > len(seen) / 2:
        warn(
            f"{seen.mean():.0%} of the relevant test pairs were seen in training and do not "
            "count. To count repeats, pass exclude_seen=False to the report or to ranking_scorer.",
            SplitWarning,
        )


def _reach(
    shown: Ids, training: TrainingRows | None, allowed: np.ndarray | None
) -> tuple[float, float]:
    """Coverage and novelty."""
    if training is None:
        return np.nan, np.nan
    showings = np.bincount(shown.codes, minlength=len(shown.distinct))
    catalogue = training.item_ids if allowed is None else allowed
    covered = np.count_nonzero(locate(shown.distinct[showings > 0], catalogue, "item") >= 0)
    known = locate(shown.distinct, training.item_ids, "item")
    popularity = np.where(known >= 0, training.log.popularity[known], 0)
    return covered / len(catalogue), novelty(showings, popularity, len(training.user_ids))
