"""What `evaluate` holds the models against, beyond plain popularity."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from sklearn_recsys import MostPopular
from sklearn_recsys._evaluation.evaluation import Criteria
from sklearn_recsys._evaluation.judge import judge
from sklearn_recsys._evaluation.targets import Target

from ._log import Feedback
from ._split import Split
from ._terminal import tell
from ._tuning import Splits

# The half-lives that are tried, as shares of the log's span. The first wins a tie.
_SHARES = [1 / 16, 1 / 4, 1 / 64, 1 / 256, 1 / 1024]
_SECONDS = {"D": 86_400, "h": 3600, "min": 60, "s": 1}


def list_baselines(log: Feedback, split: Split, criteria: Criteria) -> dict[str, MostPopular]:
    half_lives = _half_lives(log.X["time"]) if "time" in log.X else []
    choices = {"trending": [MostPopular(half_life=length) for length in half_lives]}
    # With the seen items left out, its lists would be those of the other baselines.
    if not criteria.exclude_seen and log.targets().X.duplicated(["user", "item"]).any():
        choices["buy again"] = [
            MostPopular(half_life=h, per_user=True) for h in [None, *half_lives]
        ]
    train = log[split.folds[0][0]]
    chosen = {
        name: _best(models, train, split, criteria) for name, models in choices.items() if models
    }
    for name, model in chosen.items():
        tell(f"The baseline {name!r} is {model!r}.")
    return chosen


def _half_lives(times: pd.Series) -> list[float | str]:
    """Round figures, which a user can type."""
    if times.dtype.kind != "M":
        span = float(times.max()) - float(times.min())
        return [float(f"{span * share:.2g}") for share in _SHARES if span]
    span, lengths = (times.max() - times.min()).total_seconds(), []
    for seconds in (span * share for share in _SHARES if span):
        unit = next((unit for unit, size in _SECONDS.items() if size <= seconds), "s")
        lengths.append(f"{max(round(seconds / _SECONDS[unit]), 1)}{unit}")
    return list(dict.fromkeys(lengths))


def _best(
    models: list[MostPopular], train: Feedback, split: Split, criteria: Criteria
) -> MostPopular:
    """Chosen on training rows alone, which are split as the whole log was."""
    if len(models) == 1:
        return models[0]
    train, criteria = train.targets(), replace(criteria, target=Target())
    try:
        *_, (early, late) = split.splitter.split(train.X)
    except ValueError:
        return models[0]
    known, hidden = train[early], train[late]
    # A half-life that is too short just loses.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fitted = {repr(model): model.fit(known.X) for model in models}
        results = judge(fitted, hidden.X, hidden.y, None, None, criteria)
    return models[int(np.argmax([result.report()["ndcg"] for result in results]))]


def mean_baselines(log: Feedback, splits: Splits) -> dict[str, pd.Series]:
    ratings, is_target = log.X.assign(rating=log.y), log.is_target
    folds = []
    for train, test in splits:
        known, hidden = (ratings.iloc[rows[is_target[rows]]] for rows in (train, test))
        mean = known["rating"].mean()
        guesses = {
            f"{side} mean": hidden[side].map(known.groupby(side)["rating"].mean()).fillna(mean)
            for side in ("item", "user")
        } | {"global mean": np.full(len(hidden), mean)}
        folds.append({k: root_mean_squared_error(hidden["rating"], v) for k, v in guesses.items()})
    return {name: pd.Series({"rmse": rmse}) for name, rmse in pd.DataFrame(folds).mean().items()}
