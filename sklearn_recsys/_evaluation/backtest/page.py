"""A backtest as one HTML page. The template escapes all but the charts."""

import base64
import hashlib
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ..._data.rules import refuse_row_numbers
from ..._utils.messages import warn
from ...plot._report import Look, means_chart, splits_chart
from ..comparison import FEW_USERS
from .breakdown import POPULAR_SHARE, TOP_SHARE
from .experiment import Period
from .sample import Sample
from .study import Segment, Study
from .trials import distinct_warnings
from .verdict import (
    Gain,
    decide,
    decimals,
    gain,
    hits_in_100,
    number,
    ranked,
    rivals_in,
    round_figure,
    shown,
    split_noun,
)

MAX_BYTES = 2_000_000
_N_RELEVANT = 20
_METRIC_NAMES = {"ndcg": "NDCG", "map": "MAP", "mrr": "MRR", "hit_rate": "hit rate"}
_SIGNAL_WORDS = {
    "popularity": "popular",
    "trend": "trending",
    "taste": "suits their taste",
    "together": "goes with their items",
    "order": "often comes next",
    "content": "like their items",
}


@dataclass(frozen=True)
class _Model:
    key: Hashable
    name: str
    look: Look


def render(study: Study, labels: Any) -> str:
    titles = _read_labels(labels)

    def title(item: Any) -> str:
        return shown(titles.get(item, item))

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "percent": _percent,
        "round_figure": round_figure,
        "shown": shown,
        "item": title,
        "reasons": lambda row: _reasons(row, title),
    }
    order = [*ranked(study), *(name for name in study.trials if name not in study.values)]
    models = [_Model(name, shown(name), Look.of(place)) for place, name in enumerate(order)]
    samples = {model: sample for model in models if (sample := study.trials[model.key][-1].sample)}
    _check_some_are_labelled(titles, list(samples.values()))
    script = environment.get_template("report.js").render()
    context = _context(study, models) | {
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "sample": next(iter(samples.values()), None),
    }
    users = _users(samples)
    while True:
        page = environment.get_template("report.html").render(context, users=_menu(users))
        # Many models with long titles leave room for fewer users.
        if len(page.encode()) < MAX_BYTES or not users:
            return page
        users = users[: len(users) * 2 // 3]


def _context(study: Study, models: list[_Model]) -> dict[str, Any]:
    metric = _METRIC_NAMES.get(study.metric, study.metric)
    axis = f"Score ({metric} of the top {study.criteria.n})"
    complete = [model for model in models if model.key in study.values]
    summary = study.summary().iloc[[list(study.trials).index(model.key) for model in complete]]
    digits = _digits(summary)
    means = [
        {"model": model, **row, "gain": _against_best(study, model, complete[0])}
        | {"hits": hits_in_100(study, model.key)}
        for model, row in zip(complete, summary.to_dict("records"), strict=True)
    ]
    names, looks = [model.name for model in complete], [model.look for model in complete]
    figures = summary[["mean", "low", "high"]].to_numpy()
    return {
        "study": study,
        "version": __version__,
        "noun": split_noun(study),
        "metric": metric,
        "few_users": FEW_USERS,
        "popular_share": POPULAR_SHARE,
        "top_share": TOP_SHARE,
        "models": models,
        "verdict": decide(study),
        "means": means,
        "digits": digits,
        "means_chart": complete and Markup(means_chart(names, looks, figures, axis)),
        **_over_time(study, models, axis),
        "segments": [_segment(study, segment, complete) for segment in study.segments],
        "exposures": [_exposure(study, model) for model in complete],
        "costs": [_cost(study, model) for model in models],
        "warnings": [text for _, text in distinct_warnings(study.trials)],
    }


def _digits(table: pd.DataFrame) -> int:
    """One number of decimals for a table, which its widest interval supports."""
    return decimals((table["high"] - table["low"]).max() / 2)


def _percent(share: float) -> str:
    return f"{number(100 * share, 1 if 0 < share < 0.0995 else 0)}%"


def _against_best(study: Study, model: _Model, best: _Model) -> Gain | None:
    return None if model is best else gain(study, model.key, best.key, signed=True)


def _over_time(study: Study, models: list[_Model], axis: str) -> dict[str, Any]:
    splits: list[dict[str, Any]] = []
    by_period = split_noun(study) == "period"
    hours = by_period and _needs_hours(study.periods)
    for at, period in enumerate(study.periods):
        trials = [study.trials[model.key][at] for model in models]
        scores = [trial.figures[study.metric] if len(trial.values) else np.nan for trial in trials]
        tick = f"Split {at + 1}"
        label = [tick]
        if by_period:
            start, end = _time(period.start, hours), _time(period.end, hours)
            label = [start] if start == end else [f"{start} to", end]
            # The day and the month go above the rest.
            tick = re.sub(r"^(\S+ \S+) ", r"\1\n", end)
        splits.append(
            {"label": label, "tick": tick, "period": period, "users": study.n_users(at)}
            | {"scores": scores, "errors": [trial.error for trial in trials]}
            | {"best": np.fmax.reduce(scores)}
        )
    lines = np.array([split["scores"] for split in splits]).T
    ticks, looks = [split["tick"] for split in splits], [model.look for model in models]
    margins = [2 * trial.values.sem() for own in study.trials.values() for trial in own]
    return {
        "splits": splits,
        "split_digits": decimals(pd.Series(margins, dtype=float).median()),
        "splits_chart": len(splits) > 1 and Markup(splits_chart(ticks, looks, lines, axis)),
    }


def _needs_hours(periods: list[Period]) -> bool:
    span = periods[-1].end - periods[0].start
    return isinstance(span, np.timedelta64) and bool(span < np.timedelta64(len(periods), "D"))


def _time(time: Any, hours: bool = False) -> str:
    if isinstance(time, np.datetime64 | pd.Timestamp):
        moment = pd.Timestamp(time)
        return f"{moment.day} {moment:%b %Y}" + (f" {moment:%H:%M}" if hours else "")
    return f"{time:.12g}" if isinstance(time, float) else str(time)


def _segment(study: Study, segment: Segment, models: list[_Model]) -> dict[str, Any]:
    best = models[0].key
    table = study.compare({model.key: segment.values[model.key] for model in models}, best)
    better = rivals_in(study, segment, best)[1]
    margins = np.maximum(table["high"] - table["mean"], table["mean"] - table["low"])
    # All the bars of the section are on one scale, which a handful of users must not set.
    trusted = [other for other in study.segments if other.n_users >= FEW_USERS] or study.segments
    longest = max(own.mean() for other in trusted for own in other.values.values())
    widths = (100 * table["mean"] / max(longest, 1e-9)).clip(0, 100)
    return {
        "about": segment,
        "rows": list(zip(models, table["mean"], margins, widths, strict=True)),
        "better": [model for model in models if model.key in better],
        "digits": _digits(table),
    }


def _exposure(study: Study, model: _Model) -> dict[str, Any]:
    parts = [part.exposure for part in study.breakdowns(model.key)]
    return {
        "model": model,
        "coverage": study.mean(model.key, "coverage"),
        "top_listed": np.mean([part.top_listed for part in parts]),
        "top_real": np.mean([part.top_real for part in parts]),
        "most_listed": parts[-1].most_listed,
    }


def _cost(study: Study, model: _Model) -> dict[str, Any]:
    trials = study.trials[model.key]
    return {
        "model": model,
        "fit": pd.Series([trial.fit_seconds for trial in trials]).mean(),
        "list": pd.Series([trial.list_seconds for trial in trials]).mean(),
        "best_params": trials[-1].best_params,
        "failed": [trial for trial in trials if trial.error is not None],
    }


def _users(samples: dict[_Model, Sample]) -> list[dict[str, Any]]:
    if not samples:
        return []
    first = next(iter(samples.values()))
    histories, relevant = _by_user(first.history), _by_user(first.relevant)
    lists = {model: _by_user(sample.lists) for model, sample in samples.items()}
    users = []
    for user in first.users:
        theirs = {model: own.get(user, []) for model, own in lists.items()}
        picks, history = relevant[user], histories.get(user, [])
        for pick in picks:
            pick["found_by"] = [
                model
                for model, own in theirs.items()
                if any(row["item"] == pick["item"] for row in own)
            ]
        picks.sort(key=lambda pick: not pick["found_by"])
        for row in history:
            row["time"] = None if row["time"] is None else _time(row["time"])
        users.append(
            {"id": user, "history": history, "n_rows": history[0]["n_rows"] if history else 0}
            | {"lists": theirs, "picks": picks[:_N_RELEVANT], "n_picks": len(picks)}
        )
    return users


def _reasons(row: dict[str, Any], title: Callable[[Any], str]) -> list[str]:
    """Why an item is in a list. A model without `explain_lists` gives no `because`."""
    because, signal = (None if pd.isna(row.get(key)) else row[key] for key in ("because", "signal"))
    reasons = []
    if row["repeat"]:
        reasons.append("picked before")
    elif because == row["item"]:
        reasons.append("already in their history")
    if signal in _SIGNAL_WORDS:
        reasons.append(_SIGNAL_WORDS[signal])
    if because not in (None, row["item"]):
        reasons.append(f"because of {title(because)}")
    return reasons


def _menu(users: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """By the length of their history. The page opens on the middle one, who is typical."""
    return sorted(users, key=lambda user: user["n_rows"])


def _by_user(frame: pd.DataFrame) -> dict[Any, list[dict[str, Any]]]:
    rows: dict[Any, list[dict[str, Any]]] = {}
    for row in frame.to_dict("records"):
        rows.setdefault(row["user"], []).append(row)
    return rows


def _read_labels(labels: Any) -> dict[Any, object]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping | pd.Series):
        raise TypeError(
            "labels must be a pandas Series or a dict from item to title; got "
            f"{type(labels).__name__}. From a table, pass frame.set_index('item')['title']."
        )
    refuse_row_numbers(labels, "labels")
    return {item: title for item, title in labels.items() if pd.isna(title) is not True}


def _check_some_are_labelled(titles: dict[Any, object], samples: list[Sample]) -> None:
    items = [item for sample in samples for item in sample.lists["item"].tolist()]
    if titles and items and not any(item in titles for item in items):
        warn(
            f"labels has none of the listed items: it has {next(iter(titles))!r:.80}, and they are "
            f"like {items[0]!r:.80}. Its index or keys must be the item ids."
        )
