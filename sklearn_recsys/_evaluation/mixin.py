"""The `score` method of the models that rank."""

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._base import Mixin, on_snapshot
from .._utils.typing import TableLike
from .evaluation import Criteria
from .judge import measure


class RankingMixin(Mixin):
    """For recommenders whose scores order items but are not ratings."""

    @on_snapshot
    def score(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean NDCG@10 on held-out rows, with every unseen item a candidate.

        If the model has a `target`, only rows of those event types are relevant. Where the rows
        hold out whole users and are not later in time, half of each one's are their history.

        Parameters
        ----------
        X : frame, array or list
            Held-out interactions.
        y : array-like of shape (n_rows,), default=None
            A row is relevant if `y > 0`. With None, every row is.
        sample_weight : array-like of shape (n_rows,), default=None
            Rows of weight 0 are dropped. Other weights make no difference.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        criteria = Criteria(10, None, self._excludes_seen(), folds_in=True)
        return measure(self, X, y, sample_weight, None, criteria)["ndcg"]
