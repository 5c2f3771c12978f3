"""Completing open baskets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._base import Mixin, Query, on_snapshot
from ..._data.events import Events
from ..._data.ids import locate
from ..._data.log import Log
from ..._lists.rules import Rules, item_filter
from ..._utils.params import check_flag
from ..._utils.threads import Threads
from ..._utils.typing import IdsLike, TableLike
from .columns import as_latest_steps
from .fit.baskets import fit_baskets, past_baskets
from .history import dislikes, likes
from .mixture import Mixture
from .score.scorer import HybridScorer
from .signals.basket import OPEN


class CompleteBasketMixin(Mixin):
    _mixture: Mixture
    exact: bool

    @on_snapshot
    def complete_basket(
        self,
        X: TableLike,
        n: int = 10,
        *,
        exclude_seen: bool = False,
        items: IdsLike | None = None,
        exclude: IdsLike | None = None,
        rules: Rules | None = None,
    ) -> pd.DataFrame:
        """List what else belongs in each user's open basket, and never an item of it.

        It learns from the log's baskets, which are a user's target events of one time, and uses
        a known user's history. The first call after a fit, an update or `load` does that learning.
        In a log with few baskets, the lists are those of `recommend_from` with the history.

        Parameters
        ----------
        X : frame, array or list
            The baskets' rows as in `fit`, or (user, item) pairs. Only the ids are read, and
            unknown items are ignored.
        exclude_seen : bool, default=False
            Leave out what the user has had before.
        n, items, exclude, rules
            As in `recommend`.

        Returns
        -------
        DataFrame with the columns user, item, score and rank
        """
        check_flag("exclude_seen", exclude_seen)
        check_flag("exact", self.exact)
        log, training = self._read(X)[1], self._training
        if training.history is None:
            raise ValueError(
                "complete_basket learns from the users' histories, which a model fitted on a "
                "cluster does not hold. Fit on one machine, or use recommend_from."
            )
        ids = log.users.distinct if len(log.users.distinct) else np.array([None])
        users = locate(log.users.distinct, self.user_ids_, "user")
        held = training.store.take(users if len(users) else np.array([-1]))
        basket, rows = self._open_baskets(log, held), np.arange(len(ids))
        keep = item_filter(self.item_ids_, rules, items, exclude).hiding(basket.pattern, rows)
        if (mixture := self._mixture.derived(self._fit_baskets)) is None:
            # A model that has no features of own items would only list the user's history.
            exclude_seen = exclude_seen or not self._mixture.plan.own
        if exclude_seen or keep.limits_seen:
            keep = keep.with_seen(training.seen_in(held), rows, exclude_seen)
        if mixture is None:
            query = Query(rows, held.plus(basket), exclude_seen=exclude_seen)
            return self._lists(query, n, keep).frame(ids, self.item_ids_)

        basket = replace(basket, types=np.full_like(basket.types, OPEN))
        events = past_baskets(held, self._mixture.facts).plus(basket)
        known = np.where(events.pattern.row_counts() > 0, rows, -1)
        disliked = None if likes(held) is held else dislikes(held)
        fallback = self._mixture.fallback.scores
        scorer = HybridScorer(known, fallback, events, mixture, self.exact, exclude_seen, disliked)
        with Threads(self.n_jobs, holds_blas=len(rows) > 1) as threads:
            return scorer.lists(n, keep, threads).frame(ids, self.item_ids_)

    def _open_baskets(self, log: Log, held: Events) -> Events:
        """As target events of one step, after all that are held."""
        facts, rows = self._mixture.facts, log.rows(log.users.distinct, self.item_ids_)
        times = as_latest_steps(None, rows.users, held.last_times(), facts) * facts.has_times
        types = np.full(len(times), facts.is_target.argmax(), np.int8)
        shape = held.pattern.n_rows, facts.n_items
        return Events.of(rows._replace(times=times, types=types), shape)

    def _fit_baskets(self) -> Mixture | None:
        if not (facts := self._mixture.facts).has_times:
            return None
        with Threads(self.n_jobs) as threads:
            return fit_baskets(self._training.store.whole(), facts, threads)
