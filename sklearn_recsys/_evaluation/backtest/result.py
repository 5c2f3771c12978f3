"""The public face of a backtest."""

import os
import warnings
from collections.abc import Hashable, Mapping
from importlib.util import find_spec
from typing import Literal, TypeAlias, overload

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from ..._lists.rules import Rules
from ..._utils.atomic import replacing
from ..._utils.messages import Message, warn
from ..._utils.params import check_flag
from ..._utils.typing import Column, Duration, IdsLike, NumbersLike, TableLike
from ..comparison import Name, check_named
from ..evaluation import Criteria
from ..measures import USER_METRICS, UserMetric
from .baselines import tuned_baselines
from .entrants import Entrant
from .experiment import Experiment, Model, innermost
from .fold import Fold
from .replay import Replay
from .splits import Cv
from .study import Study
from .trials import Trial, distinct_warnings, run_trial

Labels: TypeAlias = Mapping[Name, object] | pd.Series


class BacktestWarning(UserWarning):
    """Points to something that the result itself records."""


class Backtest:
    """The result of `backtest`. It holds no model.

    Attributes
    ----------
    summary : DataFrame indexed by name
        The frame of `ranking_comparison`, over all the splits. Each split of 30 users or more
        weighs the same, and a user of several counts once. A model that failed on a split has NaN.
    by_split : DataFrame
        One row for each `split` and `model`: the `start` and `end` of the test rows if there
        are times, the `users` tested, the figures of `ranking_report`, `fit_seconds`,
        `list_seconds`, in a replay `update_seconds`, `few_users` (true if under 30), the `error`
        if the model failed, and the parameters that were `chosen` for it, as text.
    by_segment : DataFrame
        One row for each `segment` and `model`: the `users` and their relevant test `rows`, in
        which a pair counts once a split, and the metric's `mean`, from `low` to `high`. Users
        have "no history" or, by thirds, a "short history", a "medium history" or a "long
        history". Relevant items are "repeats", "viewed before", "popular items", the "long tail"
        or "new items".
    """

    summary: pd.DataFrame
    by_split: pd.DataFrame
    by_segment: pd.DataFrame
    _study: Study
    # For the page, if the log was read from a file.
    _log_name: str | None = None

    @classmethod
    def _of(cls, study: Study) -> "Backtest":
        result = cls()
        result._study, result.summary = study, study.summary()
        result.by_split, result.by_segment = study.by_split(), study.by_segment()
        return result

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str | None:
        return self.summary._repr_html_()

    @overload
    def to_html(
        self, path: None = None, *, labels: Labels | None = None, show_ids: bool = False
    ) -> str: ...

    @overload
    def to_html(
        self, path: str | os.PathLike[str], *, labels: Labels | None = None, show_ids: bool = False
    ) -> None: ...

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        labels: Labels | None = None,
        show_ids: bool = False,
    ) -> str | None:
        """Make a report of one self-contained page. Needs the `plot` extra.

        The page holds some rows of up to 50 users.

        Parameters
        ----------
        path : str or path, default=None
            The file to write, which replaces an earlier one only once it is complete.
        labels : Series or dict from item to title, default=None
            An item that has none is shown as its id.
        show_ids : bool, default=False
            Show the users' ids, in place of "User 1", "User 2" and so on.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        check_flag("show_ids", show_ids)
        check_can_report()
        from .page import render

        page = render(self._study, labels, show_ids, self._log_name)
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
    models: Mapping[Name, Model],
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    cv: Cv,
    n: int = 10,
    metric: UserMetric | Literal["value"] = "ndcg",
    baseline: Name | None = None,
    baselines: bool = True,
    update_every: Duration | None = None,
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
        in `ranking_report`. Each is cloned, and no fitted copy is kept. A hybrid whose `holdout`
        is "auto" gets one that matches `cv`, which `by_split["chosen"]` and the page report.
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
        The model or simple rule that `summary` tests the others against. By default the first.
    baselines : bool, default=True
        After the models, add the simple rules that suit the log, tuned on training rows: "best
        sellers", "trending", "buy again" and "recently viewed or carted".
    update_every : float, str or timedelta, default=None
        Replay each test period in steps of this length, such as "15min": make lists for the users
        of a step, judge them, and give its rows to `partial_fit`. A model that has no such method
        stays as it was fitted. It needs real times, and at most 10,000 steps.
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
    >>> from sklearn_recsys import WALS
    >>> from sklearn_recsys.datasets import make_interactions
    >>> from sklearn_recsys.metrics import backtest
    >>> from sklearn_recsys.model_selection import TimeSplit
    >>> X = make_interactions(300, 100, 6000, n_tastes=4).X
    >>> models = {"WALS": WALS(k=4, random_state=0)}
    >>> result = backtest(models, X, cv=TimeSplit(3, test_size="90D"))
    >>> (result.summary["difference_high"] < 0).to_dict()
    {'WALS': False, 'best sellers': True, 'trending': True}
    """
    check_named("models", models, None)
    check_flag("baselines", baselines)
    given: dict[Hashable, Model] = dict(models.items())
    for name, model in given.items():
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
    y = None if y is None else np.asarray(y)
    experiment = Experiment.of(given, X, y, cv, criteria, metric, update_every)

    splits = experiment.splitting.folds
    entrants = {
        name: [Entrant.of(model, experiment, split) for split in splits]
        for name, model in given.items()
    }
    if baselines:
        with tqdm(desc="Tuning the baselines", unit="fit", leave=False, disable=not verbose) as bar:
            entrants.update(tuned_baselines(experiment, given, bar.update))
    check_named("models", entrants, baseline)
    folds = [Fold.of(experiment, split) for split in splits]
    trials = _run(experiment, folds, entrants, n_jobs, verbose)
    if all(trial.error is not None for name in given for trial in trials[name]):
        errors = {trials[name][0].error: name for name in reversed(given)}
        causes = [Message(f" {name!r}: ", error or "") for error, name in reversed(errors.items())]
        raise ValueError(Message("Every model failed on every split.", *causes))
    for name in trials.keys() - given.keys():
        # They would repeat what the models' say of the split, or fault a setting that we chose.
        for trial in trials[name]:
            trial.warnings.clear()
    last = {name: own[-1] for name, own in entrants.items()}
    study = Study.of(
        experiment, folds, last, trials, next(iter(given)) if baseline is None else baseline
    )
    _mention_problems(study, given)
    return Backtest._of(study)


def _run(
    experiment: Experiment,
    folds: list[Fold],
    entrants: dict[Hashable, list[Entrant]],
    n_jobs: int | None,
    verbose: bool | int,
) -> dict[Hashable, list[Trial]]:
    replays = [Replay.of(experiment, fold) if experiment.update_every else None for fold in folds]
    trials: dict[Hashable, list[Trial]] = {name: [] for name in entrants}
    tasks = [(name, split) for name in entrants for split in range(len(folds))]
    total, unit = sum(folds[split].n_steps for _, split in tasks), "step" if replays[0] else "fit"
    # Trials on threads would restore one another's warning filters.
    with (
        warnings.catch_warnings(),
        tqdm(None, "Backtest", total, unit=unit, disable=not verbose) as bar,
    ):
        # A worker cannot move the bar.
        tick = bar.update if effective_n_jobs(n_jobs) == 1 else None
        done = Parallel(n_jobs, return_as="generator")(
            delayed(run_trial)(
                entrants[name][at], folds[at], replays[at], sample=at == len(folds) - 1, tick=tick
            )
            for name, at in tasks
        )
        n_done = 0
        for trial, (name, split) in zip(done, tasks, strict=True):
            trials[name].append(trial)
            n_done += folds[split].n_steps
            bar.update(n_done - bar.n)
    return trials


def _check_can_be_tested(name: Hashable, model: Model) -> None:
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


def on_targets_note(study: Study, names: list[Hashable]) -> str:
    return (
        f"Models that cannot tell event types apart are fitted on the "
        f"{' and '.join(map(repr, study.target))} rows alone: {', '.join(map(str, names))}."
    )


def _mention_problems(study: Study, given: Mapping[Hashable, Model]) -> None:
    if on_targets := [name for name in study.on_targets if name in given]:
        warn(on_targets_note(study, on_targets), BacktestWarning)
    for category, text in distinct_warnings({name: study.trials[name] for name in given}):
        warn(text, category)
    for name, own in study.trials.items():
        if failed := [split for split, trial in enumerate(own) if trial.error is not None]:
            warn(
                f"The model {name!r} failed on {len(failed)} of {len(own)} splits; see the column "
                f"'error' of by_split. On split {failed[0]}: {own[failed[0]].error}",
                BacktestWarning,
            )
