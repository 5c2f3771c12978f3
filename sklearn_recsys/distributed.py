"""Fit and recommend on a Dask cluster, for a log that does not fit on one machine."""

from collections.abc import Hashable
from typing import TypeVar

from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from ._base import BaseRecommender
from ._base.access import BlockLister, check_fits_on_blocks, check_params, fit_from
from ._lists.rules import Rules, item_filter
from ._utils.params import check_number
from ._utils.threads import Threads
from ._utils.typing import IdsLike

try:
    import dask.dataframe
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'sklearn_recsys.distributed needs the dask extra. From the source: pip install ".[dask]"'
    ) from error

from ._backend.dask.lists import lazy_lists
from ._backend.dask.source import DaskLog
from ._backend.dask.tasks import Cluster

__all__ = ["fit", "recommend"]

_Model = TypeVar("_Model", bound=BaseRecommender)


def fit(model: _Model, frame: dask.dataframe.DataFrame, *, y: Hashable | None = None) -> _Model:
    """Fit a model on the current Dask client, with the log spread over its workers.

    With the same `random_state`, the result is that of `model.fit` to within rounding. The model
    must fit in the memory of the client and of each worker, but the log need not.

    Parameters
    ----------
    model : HybridRecommender, ItemKNN, WALS, or CollaborativeFilter with solver="als"
        Features are not supported, and `holdout` must be "auto" or a `TimeSplit`. `n_jobs` is not
        used on the workers, where each task takes one thread.
    frame : Dask DataFrame
        One interaction a row, partitioned in any way. The columns other than `y` are read as
        `X` is in `model.fit`.
    y : str, default=None
        The name of the column of ratings or strengths. The ranking models take None as all ones.

    Returns
    -------
    model
        The same object, fitted. It does not hold the log, so take lists without the seen items
        from `recommend` in this module, or from `model.recommend_from`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from dask.distributed import Client
    >>> from sklearn_recsys import WALS, distributed
    >>> log = {"user": ["u1", "u1", "u2", "u3"], "item": ["tea", "jam", "tea", "egg"]}
    >>> with Client(processes=False, host="tcp://127.0.0.1", dashboard_address="127.0.0.1:0"):
    ...     model = distributed.fit(WALS(k=1, random_state=0), dd.from_dict(log, npartitions=2))
    >>> model.user_factors_.shape
    (3, 1)
    """
    _check_arguments(model, frame)
    check_params(model)
    check_fits_on_blocks(model)
    names = list(frame.columns)
    if y is not None and not (isinstance(y, str | int) and y in names):
        given = repr(y) if isinstance(y, str | int) else f"a {type(y).__name__}"
        raise ValueError(f"y must be the name of one of the frame's columns, {names}; got {given}.")
    if y is None and is_regressor(model):
        raise ValueError(
            f"{type(model).__name__} requires y, the name of the column of ratings among {names}."
        )
    with Threads(model.n_jobs) as threads, Cluster() as cluster:
        fit_from(model, DaskLog(frame, y, cluster, threads))
    return model


def recommend(
    model: BaseRecommender,
    frame: dask.dataframe.DataFrame,
    n: int = 10,
    *,
    items: IdsLike | None = None,
    exclude: IdsLike | None = None,
    rules: Rules | None = None,
) -> dask.dataframe.DataFrame:
    """List the best items for every user of a model, lazily, on the current Dask client.

    Parameters
    ----------
    model : fitted recommender
        Any recommender of this package, fitted on a cluster or on one machine.
    frame : Dask DataFrame
        The pairs to leave out: usually the frame given to `fit`. Rows with a user or an item
        that the model does not know are ignored. If the model has a `target` and the frame has
        event types, only pairs with a target event are left out. A `HybridRecommender` or an
        `ItemKNN` from a cluster also scores from these rows, so it needs their times, event types
        and `y`.
    n : int, default=10
        The length of each list. A list is shorter if fewer items remain.
    items, exclude : list of item ids, default=None
        The only items that may be listed, and those that must never be, as in `WALS.recommend`.
    rules : Rules, default=None
        Filters, caps, quotas and boosts. The workers warn of quotas that they cannot meet.

    Returns
    -------
    Dask DataFrame with the columns user, item, score and rank
        Sorted by user and rank. Compute or write it while the client is open.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from dask.distributed import Client
    >>> from sklearn_recsys import WALS, distributed
    >>> log = {"user": ["u1", "u1", "u2", "u3"], "item": ["tea", "jam", "tea", "egg"]}
    >>> with Client(processes=False, host="tcp://127.0.0.1", dashboard_address="127.0.0.1:0"):
    ...     frame = dd.from_dict(log, npartitions=2)
    ...     model = distributed.fit(WALS(k=1, random_state=0), frame)
    ...     lists = distributed.recommend(model, frame, n=1).compute()
    >>> lists[lists["user"] == "u2"]["item"].tolist()
    ['jam']
    """
    _check_arguments(model, frame)
    check_is_fitted(model)
    check_number("n", n, minimum=1, integer=True)
    keep = item_filter(model.item_ids_, rules, items, exclude)
    return lazy_lists(BlockLister.of(model, n, keep), frame, n)


def _check_arguments(model: object, frame: object) -> None:
    if not isinstance(model, BaseRecommender):
        raise TypeError(
            f"model must be a recommender of sklearn_recsys; got {type(model).__name__}. "
            "From a search, pass its best_estimator_."
        )
    if not isinstance(frame, dask.dataframe.DataFrame):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise TypeError(
            f"frame must be a Dask DataFrame, such as dask.dataframe.read_parquet gives; got "
            f"{kind}. For a log that is in memory, the model's own methods are faster."
        )
