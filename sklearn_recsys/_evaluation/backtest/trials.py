"""The loop of `backtest` and of the evaluate command: each model, fitted on each split."""

import re
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.parallel import Parallel, delayed

from ..._utils.messages import Message, error_message
from ..judge import prepare
from .breakdown import Breakdown
from .experiment import Experiment
from .sample import Sample


@dataclass
class Trial:
    """One model on one split. It holds neither the model nor all of its lists."""

    name: Hashable
    split: int
    # What follows is empty if there is an error.
    error: Message | None = None
    warnings: list[tuple[type[Warning], Message]] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    fit_seconds: float = np.nan
    list_seconds: float = np.nan
    rmse: float = np.nan
    # The experiment's metric, by user.
    values: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    # What a search chose.
    best_params: str | None = None
    breakdown: Breakdown | None = None
    sample: Sample | None = None


def run_trials(
    models: Mapping[Any, Sequence[Any]],
    experiment: Experiment,
    *,
    details: bool = True,
    rmse: bool = False,
    n_jobs: int | None = None,
) -> Iterator[Trial]:
    """Model by model, and split by split. Each name has a model or a frame for each split.

    `details` asks for what only the segments and the page need.
    """
    yield from Parallel(n_jobs, return_as="generator")(
        delayed(_try)(Trial(name, split), model, experiment, details, rmse)
        for name, by_split in models.items()
        for split, model in enumerate(by_split)
    )


def distinct_warnings(trials: Mapping[Any, list[Trial]]) -> list[tuple[type[Warning], str]]:
    """Each once, though the splits repeat it with other figures, and with whose it is."""
    found: dict[str, tuple[type[Warning], str, dict[Hashable, None]]] = {}
    for name, own in trials.items():
        for category, text in (warning for trial in own for warning in trial.warnings):
            found.setdefault(re.sub(r"[\d.,]+", "", text), (category, text, {}))[2][name] = None
    n_working = sum(any(trial.error is None for trial in own) for own in trials.values())
    return [
        (category, text if len(names) >= n_working > 1 else f"{', '.join(map(str, names))}: {text}")
        for category, text, names in found.values()
    ]


def _try(trial: Trial, model: Any, experiment: Experiment, details: bool, rmse: bool) -> Trial:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            _run(trial, model, experiment, details, rmse)
        except Exception as error:  # The model is the user's own, and may raise anything.
            trial = Trial(trial.name, trial.split, error_message(error))
    trial.warnings = [(warning.category, Message(warning.message)) for warning in caught]
    return trial


def _run(trial: Trial, model: Any, experiment: Experiment, details: bool, rmse: bool) -> None:
    train, test = experiment.splits[trial.split]
    label = "the file"
    if not isinstance(model, pd.DataFrame):
        X, y = experiment.take(
            experiment.targets(train) if experiment.sees_only_targets(model) else train
        )
        label, model, start = "the model", clone(model, safe=False), perf_counter()
        if y is None:
            model.fit(X)
        else:
            model.fit(X, y)
        trial.fit_seconds = perf_counter() - start
        del X, y
        if hasattr(model, "best_params_"):
            trial.best_params = repr(model.best_params_)
        if rmse and isinstance(model, BaseEstimator) and is_regressor(model):
            X, y = experiment.take(experiment.targets(test))
            trial.rmse = root_mean_squared_error(y, model.predict(X))

    # With the training rows, every model is judged on the same users and relevant pairs.
    seen = experiment.take(train)[0]
    [source], answers = prepare(
        {label: model}, *experiment.take(test), None, seen, experiment.criteria
    )
    start = perf_counter()
    listed = answers.lists(source)
    trial.list_seconds = perf_counter() - start
    result = answers.result(source, listed)
    trial.figures, trial.values = result.report(), result.by_user[experiment.metric].copy()
    if details and len(trial.values):
        trial.breakdown = Breakdown.of(answers, listed, experiment.metric)
        if trial.split == len(experiment.splits) - 1:
            trial.sample = Sample.of(model, answers, listed, experiment)
