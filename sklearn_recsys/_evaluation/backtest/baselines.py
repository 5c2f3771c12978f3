"""The simple rules that a model must beat, each tuned on training rows alone."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from ..._data.clock import are_dates, present
from ..._data.durations import length_for
from ..._models.popular import MostPopular
from ..._utils.typing import Duration
from .entrants import Entrant
from .experiment import Experiment, Model
from .fold import Fold
from .replay import Replay
from .splits import Split, last_targets, order_of, random_targets
from .steps import has_clock
from .trials import run_trial

Length: TypeAlias = float | np.timedelta64

# The half-lives that are tried, as shares of the training rows' span. The first wins a tie.
_TREND_SHARES = [1 / 16, 1 / 4, 1 / 64, 1 / 256, 1 / 1024]
# The last is so short that it orders a user's items by their latest rows.
_OWN_SHARES = [1 / 4, 1 / 2, 1 / 8, 1 / 32, 1 / 256, 1e-6]
# In a replay, trends also get half-lives of so many steps, and tuning replays so many.
_TREND_STEPS, _N_TUNING_STEPS = [0.1, 0.3, 1, 3, 10], 24
# A longer log is tuned on some of its users.
_MOST_TUNING_ROWS = 500_000
_SECONDS = {"D": 86_400, "h": 3600, "min": 60, "s": 1}


def tuned_baselines(
    experiment: Experiment,
    given: Mapping[Hashable, Model],
    tick: Callable[[], object] = lambda: None,
) -> dict[str, list[Entrant]]:
    """By name, the rule for each split. The names are not among those `given`."""
    experiment = experiment.under_usual_names()
    found: dict[str, list[Entrant]] = {}
    chosen: dict[str, Entrant] = {}
    was_read = np.zeros(len(experiment.is_target), bool)
    for split in experiment.splitting.folds:
        # A choice holds for later splits too, unless it was made on their test rows.
        if not chosen or was_read[split[1]].any():
            rules = {
                name: choices
                for name, choices in _rules(experiment, split[0]).items()
                if len(choices) > 1 or not any(_is_same(m, choices[0]) for m in given.values())
            }
            chosen = _best(rules, experiment, split, tick)
            was_read[:] = False
            was_read[split[0]] = True
        for name, entrant in chosen.items():
            while name in given:
                name += " (baseline)"
            found.setdefault(name, []).append(entrant)
    return {name: own for name, own in found.items() if len(own) == len(experiment.splitting.folds)}


def _is_same(model: Model, rule: Entrant) -> bool:
    if type(model) is not MostPopular or (
        rule.experiment.type_names(False) and not rule.on_targets
    ):
        return False
    return (model.half_life, model.per_user) == (rule.model.half_life, rule.model.per_user)


def _rules(experiment: Experiment, train: np.ndarray) -> dict[str, list[Entrant]]:
    """Those that suit the log, each with the settings to choose from."""
    log, times, has_target = experiment.log, experiment.times, bool(experiment.type_names(True))

    def rule(half_life: Duration | None, per_user: bool = False, all_rows: bool = False) -> Entrant:
        model = MostPopular(half_life=half_life, per_user=per_user)
        chosen: dict[str, object] = {} if half_life is None else {"half_life": half_life}
        return Entrant(model, experiment, has_target and not all_rows, chosen)

    rules = {"best sellers": [rule(None)]}
    has_others = not experiment.is_target.all()
    own: list[Duration | None] = [None]
    if times is not None and (span := _span(times[train])):
        own += _rounded([span * share for share in _OWN_SHARES])
        if has_clock(log.users.codes, times):
            lengths = [span * share for share in _TREND_SHARES]
            if experiment.update_every is not None:
                step = length_for(times, experiment.update_every, "update_every")
                lengths = [*lengths[:3], *(step * n for n in _TREND_STEPS)]
            rules["trending"] = [
                rule(half_life, all_rows=all_rows)
                for all_rows in [False, True][: 1 + has_others]
                for half_life in _rounded(lengths)
            ]
    # With the seen items left out, or no repeats, its lists would be those of the others or worse.
    if not experiment.criteria.exclude_seen:
        keys = (log.users.codes.astype(np.int64) << 32 | log.items.codes)[experiment.is_target]
        if not pd.Index(keys).is_unique:
            rules["buy again"] = [rule(half_life, per_user=True) for half_life in own]
    if has_others:
        rules["recently viewed or carted"] = [rule(h, per_user=True, all_rows=True) for h in own]
    return rules


def _span(times: np.ndarray) -> Length:
    """Without the earliest few rows, since a missing time is often written as 0 or 1970."""
    first, last = np.quantile(times, 0.01, method="lower"), present(times)[0]
    return last - first if are_dates(times) else float(last) - float(first)


def _rounded(lengths: list[Length]) -> list[Duration]:
    """Round figures, which a user can type."""

    def duration(seconds: float) -> str:
        unit = next((unit for unit, size in _SECONDS.items() if 2 * size <= seconds), "s")
        return f"{max(round(seconds / _SECONDS[unit]), 1)}{unit}"

    figures: list[Duration] = [
        float(f"{length:.2g}")
        if isinstance(length, float)
        else duration(length / np.timedelta64(1, "s"))
        for length in lengths
    ]
    return list(dict.fromkeys(figures))


def _best(
    rules: dict[str, list[Entrant]],
    experiment: Experiment,
    split: Split,
    tick: Callable[[], object],
) -> dict[str, Entrant]:
    chosen = {name: choices[0] for name, choices in rules.items()}
    if all(len(choices) == 1 for choices in rules.values()):
        return chosen
    if (validation := _split_again(experiment, split)) is None:
        return chosen
    fold = Fold.of(experiment, validation)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        replay = Replay.of(experiment, fold)

    def score(entrant: Entrant) -> float:
        tick()
        trial = run_trial(entrant, fold, replay, details=False)
        return trial.figures.get(experiment.metric, -np.inf)

    return chosen | {name: max(own, key=score) for name, own in rules.items() if len(own) > 1}


def _split_again(experiment: Experiment, split: Split) -> Split | None:
    """Some of the training rows, split as the log was. None if they are too few for that."""
    (train, test), users, times = split, experiment.log.users.codes, experiment.times
    order = order_of(split, users, times)
    draws = np.random.default_rng(0).random(len(experiment.log.users.distinct))
    rows = train[draws[users[train]] < _MOST_TUNING_ROWS / len(train)]
    if not len(rows):
        return None
    if order == "later" and times is not None:
        last = present(times[train])[0]
        length = min(times[test].max(), present(times)[0]) - last
        if experiment.update_every is not None:
            step = length_for(times, experiment.update_every, "update_every")
            length = min(length, _N_TUNING_STEPS * step)
        is_late = last - np.minimum(times[rows], last) < length
        is_late &= times[rows] > np.quantile(times[rows], 0.5, method="lower")
        early, late = np.flatnonzero(~is_late), np.flatnonzero(is_late)
    else:
        frame, is_target = experiment.take(rows)[0], experiment.is_target[rows]
        if not experiment.is_target[test].all():
            # Rows of every type were hidden, so the views that lead up to a purchase were too.
            is_target = np.ones(len(rows), bool)
        try:
            splitting = (last_targets if order == "last" else random_targets)(frame, is_target)
        except ValueError:
            return None
        early, late = splitting.folds[0]
    return (rows[early], rows[late]) if len(early) and len(late) else None


def rmse_of_means(
    rows: pd.DataFrame, y: np.ndarray, is_target: np.ndarray, splits: list[Split]
) -> dict[str, list[float]]:
    """The error of each simple rule for ratings, on each split. `rows` has a user and an item."""
    ratings, errors = rows.assign(rating=y), []
    for split in splits:
        known, hidden = (ratings.iloc[side[is_target[side]]] for side in split)
        mean = known["rating"].mean()
        guesses = {
            f"{side} mean": hidden[side].map(known.groupby(side)["rating"].mean()).fillna(mean)
            for side in ("item", "user")
        } | {"global mean": np.full(len(hidden), mean)}
        errors.append({k: root_mean_squared_error(hidden["rating"], v) for k, v in guesses.items()})
    return pd.DataFrame(errors).to_dict("list")
