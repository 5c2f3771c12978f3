"""The hybrid's `recommend_users`."""

from typing import NamedTuple

import numpy as np

from ..._base import Mixin
from ..._data.pairs import Pattern
from ..._lists.filters import ItemFilter
from ..._lists.top_n import Lists, select_top_n
from ..._utils.threads import Threads
from .fit.audiences import audience_weights
from .fit.survey import sample_users
from .history import History, dislikes
from .mixture import Mixture
from .score.audiences import AudienceFeatures


class _Audiences(NamedTuple):
    features: AudienceFeatures
    weights: np.ndarray
    # Items × users: the pairs whose `y` sums to 0 or less, if there are any.
    dislikes: Pattern | None


class AudiencesMixin(Mixin):
    _mixture: Mixture

    def _audiences(self, items: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        features, weights, disliked = self._mixture.derived(self._fit_audiences)
        if disliked is not None:
            keep = keep.hiding(disliked, items)

        def score(part: slice) -> np.ndarray:
            return np.array([weights @ features.of_item(item) for item in items[part]], float)

        return select_top_n(score, (len(items), len(self.user_ids_)), n, keep, threads)

    def _fit_audiences(self) -> _Audiences:
        mixture, events = self._mixture, self._training.store.whole()
        history = History(events, mixture.facts)
        with Threads(self.n_jobs) as threads:
            features = AudienceFeatures.of(mixture.signals, history, threads)
            sample = events.take(sample_users(events.pattern.row_counts()))
            weights = audience_weights(mixture, sample, features.priors())
            disliked = None if history.events is events else dislikes(events).by_columns(threads)
        return _Audiences(features, weights.astype(np.float32), disliked)
