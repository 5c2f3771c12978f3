"""The public face of a backtest."""

import os
import warnings
from collections.abc import Hashable, Mapping
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias, overload

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from tqdm.auto import tqdm

from ..._lists.rules import Rules
from ..._utils.atomic import replacing
from ..._utils.messages import warn
from ..._utils.typing import Column, IdsLike, NumbersLike, TableLike
from ..comparison import FEW_USERS, Name, check_named
from ..evaluation import Criteria, SplitWarning
from ..measures import USER_METRICS, UserMetric
from .experiment import Experiment, hidden_by, innermost, on_targets_note
from .study import Study
from .trials import Trial, distinct_warnings, run_trials

Labels: TypeAlias = Mapping[Any, object] | pd.Series


class Backtest:
    """The result of `backtest`. It holds no model.

    Attributes
    ----------
    summary : DataFrame indexed by name
        The frame of `ranking_comparison`, over all the splits. Each split weighs the same, and a
        user of several counts once. A model that failed on a split has NaN.
    by_split : DataFrame
        One row for each `split` and `model`: the `start` and `end` of the test rows if there
        are times, the `users` tested, the figures of `ranking_report`, `fit_seconds`,
        `list_seconds`, `few_users` (true if under 30), and the `error` if the model failed.
    by_segment : DataFrame
        One row for each `segment` and `model`: the `users` and their relevant test `rows`, in
        which a pair counts once a split, and the metric's `mean`, from `low` to `high`. Users
        have "no history" or, by thirds, a "short history", a "medium history" or a "long
        history". Relevant items are "repeats", "popular items", the "long tail" or "new items".
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        self.summary = study.summary()
        self.by_split = study.by_split()
        self.by_segment = study.by_segment()

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str | None:
        return self.summary._repr_html_()

    @overload
    def to_html(self, path: None = None, *, labels: Labels | None = None) -> str: ...

    @overload
    def to_html(self, path: str | os.PathLike[str], *, labels: Labels | None = None) -> None: ...

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, labels: Labels | None = None
    ) -> str | None:
        """Make a report of one self-contained page. Needs the `plot` extra.

        The page holds the ids and the latest rows of up to 50 users.

        Parameters
        ----------
        path : str or path, default=None
            The file to write, which replaces an earlier one only once it is complete.
        labels : Series or dict from item to title, default=None
            An item that has none is shown as its id.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        check_can_report()
        from .page import render

        page = render(self._study, labels)
        if path is None:
            return page
        with replacing(path, "t", encoding="utf-8") as file:
            file.write(page)
        return None


def check_can_report() -> None:
    if find_spec("jinja2") is None or find_spec("matplotlib") is None:
        raise ImportError(
            'A report needs Jinja2 and matplotlib. From the source: pip install ".[plot]"'
        )


def backtest(
    models: Mapping[Name, Any],
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    cv: Any,
    n: int = 10,
    metric: UserMetric | Literal["value"] = "ndcg",
    baseline: Name | None = None,
    min_rating: float | None = None,
    exclude_seen: bool = True,
    items: IdsLike | None = None,
    rules: Rules | None = None,
    item_values: NumbersLike | None = None,
    event_col: Column = None,
    target: IdsLike | None = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Backtest:
    """Fit each model on each split of a log, and compare their lists over all the splits.

    If a model fails on a split, the others are still reported, and there is a warning.

    Parameters
    ----------
    models : dict of name to model
        Recommenders, searches or Pipelines. One from elsewhere needs `fit`, and `recommend` as
        in `ranking_report`. Each is cloned, and no fitted copy is kept.
    X : frame, array or list
        The whole log.
    y : array-like of shape (n_rows,), default=None
        The rating or strength of each row, for `fit` and to say which test rows are relevant.
    cv : splitter, or list of the positions of (training rows, test rows)
        Such as ``TimeSplit(4, test_size="14D")``, or without times ``PerUserKFold()``. Where it
        has no columns set, it takes those of the models.
    n, min_rating, exclude_seen, items, item_values
        As in `ranking_report`.
    metric : str, default="ndcg"
        One of "ndcg", "precision", "recall", "map", "mrr" and "hit_rate", or "value" with
        `item_values`.
    baseline : name, default=None
        The model that the others are tested against. By default the first.
    rules : Rules, default=None
        Every list is made under these. The relevant rows stay the same, so the scores show what
        the rules cost. A model from elsewhere is asked for `pool` items to choose among.
    event_col, target
        As in `ranking_report`: by default those of the models, which must then agree. A model
        that has no `event_col` is fitted on the target rows alone, and a warning says so.
    n_jobs : int, default=None
        The number of fits to run side by side, through joblib.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from sklearn_recsys import WALS, MostPopular
    >>> from sklearn_recsys.datasets import make_interactions
    >>> from sklearn_recsys.metrics import backtest
    >>> from sklearn_recsys.model_selection import TimeSplit
    >>> X = make_interactions(300, 100, 6000, n_tastes=4).X
    >>> models = {"popular": MostPopular(), "WALS": WALS(k=4, random_state=0)}
    >>> result = backtest(models, X, cv=TimeSplit(3, test_size="90D"))
    >>> (result.summary["difference_low"] > 0).to_dict()
    {'popular': False, 'WALS': True}
    """
    check_named("models", models, baseline)
    for name, model in models.items():
        _check_can_be_tested(name, model)
    criteria = Criteria.of(
        n,
        min_rating,
        exclude_seen,
        items,
        item_values=item_values,
        event_col=event_col,
        target=target,
        rules=rules,
    )
    criteria.check_metric(metric, USER_METRICS)
    experiment = Experiment.of(models, X, y, cv, criteria, metric)

    by_split = {name: [model] * len(experiment.splits) for name, model in models.items()}
    trials: dict[Any, list[Trial]] = {name: [] for name in models}
    total = len(models) * len(experiment.splits)
    # Trials on threads would restore one another's warning filters.
    with warnings.catch_warnings():
        running = run_trials(by_split, experiment, n_jobs=n_jobs)
        for trial in tqdm(running, "Backtest", total, unit="fit") if verbose else running:
            trials[trial.name].append(trial)
    baseline = next(iter(models)) if baseline is None else baseline
    study = Study.of(models, trials, experiment, baseline, hidden_by(cv))
    _mention_problems(study)
    return Backtest(study)


def _check_can_be_tested(name: Hashable, model: Any) -> None:
    inner = innermost(model)
    if isinstance(inner, type):
        raise TypeError(f"The model {name!r} is a class. Pass {inner.__name__}().")
    if isinstance(model, FrozenEstimator) or isinstance(inner, FrozenEstimator):
        raise TypeError(
            f"The model {name!r} is frozen, so it would not be fitted on each split and may know "
            "its test rows. Pass the estimator itself, or judge it with ranking_comparison."
        )
    if not (hasattr(inner, "fit") and hasattr(inner, "recommend")):
        raise TypeError(
            f"The model {name!r} must have the methods fit and recommend, or be a search or "
            f"Pipeline that ends in one that has; got a {type(model).__name__}. Lists that were "
            "made already can be judged with ranking_comparison."
        )


def _mention_problems(study: Study) -> None:
    if study.on_targets:
        warn(on_targets_note(study.on_targets, study.target))
    for category, text in distinct_warnings(study.trials):
        warn(text, category)
    for name, own in study.trials.items():
        if failed := [trial for trial in own if trial.error is not None]:
            warn(
                f"The model {name!r} failed on {len(failed)} of {len(own)} splits; see the column "
                f"'error' of by_split. On split {failed[0].split}: {failed[0].error}"
            )
    splits = range(len(study.periods))
    if few := [
        split for split in splits if study.working(split) and study.n_users(split) < FEW_USERS
    ]:
        warn(
            f"Under {FEW_USERS} users have a relevant row in the splits {few}, too few to trust "
            "their figures. Test on longer periods.",
            SplitWarning,
        )
