"""One model, fitted and judged on one split."""

import re
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.metrics import root_mean_squared_error

from ..._data.ids import locate
from ..._unwrap import apply, peel
from ..._utils.messages import Message, error_message
from ..._utils.typing import TableLike
from ..judge import prepare
from ..sources import Listed
from .breakdown import Breakdown
from .entrants import Entrant
from .experiment import Model
from .fold import Cases, Fold
from .replay import Replay, joined
from .sample import Sampler, ShownUsers


@dataclass
class Trial:
    """It holds neither the model nor all of its lists."""

    # What follows is empty if there is an error.
    error: Message | None = None
    warnings: list[tuple[type[Warning], Message]] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    fit_seconds: float = np.nan
    list_seconds: float = np.nan
    # NaN unless the model is updated in a replay.
    update_seconds: float = np.nan
    # NaN unless it predicts ratings, and in a replay.
    rmse: float = np.nan
    # The metric for each list, by user. In a replay, a user may have several.
    values: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    # The parameters that the backtest or a search chose, as text.
    chosen: str | None = None
    breakdown: Breakdown | None = None
    sample: ShownUsers | None = None


def run_trial(
    entrant: Entrant,
    fold: Fold,
    replay: Replay | None,
    *,
    details: bool = True,
    sample: bool = False,
    tick: Callable[[], object] | None = None,
) -> Trial:
    """`details` and `sample` ask for what the segments and the page need. Each step has a tick."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            trial = _run(entrant, fold, replay, details, sample, tick)
        except Exception as error:  # The model is the user's own, and may raise anything.
            trial = Trial(error_message(error))
    distinct = {_kind(str(warning.message)): warning for warning in reversed(caught)}
    trial.warnings = [(one.category, Message(one.message)) for one in reversed(distinct.values())]
    return trial


def distinct_warnings(
    trials: Mapping[Hashable, list[Trial]],
) -> list[tuple[type[Warning], Message]]:
    """Each once, though the splits repeat it with other figures, and with whose it is."""
    found: dict[str, tuple[type[Warning], Message, dict[Hashable, None]]] = {}
    for name, own in trials.items():
        for category, text in (warning for trial in own for warning in trial.warnings):
            found.setdefault(_kind(text), (category, text, {}))[2][name] = None
    n_working = sum(any(trial.error is None for trial in own) for own in trials.values())

    def whose(names: dict[Hashable, None]) -> str:
        return "" if len(names) >= n_working > 1 else f"{', '.join(map(str, names))}: "

    return [(category, Message(whose(names), text)) for category, text, names in found.values()]


def _kind(text: str) -> str:
    return re.sub(r"[\d.,]+", "", text)


def _run(
    entrant: Entrant,
    fold: Fold,
    replay: Replay | None,
    details: bool,
    sample: bool,
    tick: Callable[[], object] | None,
) -> Trial:
    experiment, trial = entrant.experiment, Trial()
    model = clone(entrant.model, safe=False)
    trial.fit_seconds = _learn(model.fit, *experiment.take(entrant.rows(fold.train)))
    chosen = entrant.chosen | getattr(model, "best_params_", {})
    trial.chosen = ", ".join(f"{name}={value!r}" for name, value in chosen.items()) or None

    if replay is None:
        # With the training rows, every model is judged on the same users and relevant pairs.
        test, seen = experiment.take(fold.test), experiment.take(fold.train)[0]
        [source], answers = prepare({"the model": model}, *test, None, seen, experiment.criteria)
        users = locate(answers.request.user_ids, experiment.log.users.distinct, "user")
        cases, start = Cases(users, np.zeros(len(users), int)), perf_counter()
        listed = answers.lists(source)
        trial.list_seconds, trial.rmse = perf_counter() - start, _rmse(model, entrant, fold)
        result, sampler = answers.result(source, listed), Sampler(cases, answers, sample)
        sampler.add(model, listed)
    else:
        replay.check_reads_alike(model, experiment.take(fold.test)[0])
        answers, cases = replay.answers, replay.cases
        sampler = Sampler(cases, answers, sample)
        listed = _replayed(trial, model, entrant, replay, sampler, tick)
        result = answers.result(None, listed)

    trial.figures, trial.values = result.report(), result.by_user[experiment.metric].copy()
    if details and len(trial.values):
        trial.breakdown = Breakdown.of(experiment, fold, cases, answers, listed)
        trial.sample = sampler.finish(experiment, fold)
    return trial


def _replayed(
    trial: Trial,
    model: Model,
    entrant: Entrant,
    replay: Replay,
    sampler: Sampler,
    tick: Callable[[], object] | None,
) -> Listed:
    steps, inner = peel(model, lambda part: hasattr(part, "recommend"), "a recommender")
    parts, updating, start = [], 0.0, perf_counter()
    for step, (listed, rows) in enumerate(replay.steps(model), 1):
        if listed is not None:
            parts.append(listed)
            sampler.add(model, listed)
        rows = entrant.rows(rows)
        if hasattr(inner, "partial_fit") and len(rows) and step < replay.fold.n_steps:
            X, y = entrant.experiment.take(rows)
            updating += _learn(inner.partial_fit, apply(steps, X), y)
        if tick:
            tick()
    trial.list_seconds = perf_counter() - start - updating
    trial.update_seconds = updating if hasattr(inner, "partial_fit") else np.nan
    return joined(parts, replay.answers.item_ids)


def _learn(method: Callable[..., object], X: TableLike, y: np.ndarray | None) -> float:
    """Call `fit` or `partial_fit`, which need not take a `y`. Returns the seconds."""
    start = perf_counter()
    method(*([X] if y is None else [X, y]))
    return perf_counter() - start


def _rmse(model: Model, entrant: Entrant, fold: Fold) -> float:
    X, y = entrant.experiment.take(entrant.experiment.targets(fold.test))
    if y is None or not len(y) or not (isinstance(model, BaseEstimator) and is_regressor(model)):
        return np.nan
    return root_mean_squared_error(y, model.predict(X))
