"""A backtest as one HTML page. The template escapes all but the charts."""

import base64
import hashlib
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ..._data.ids import is_text
from ..._data.rules import refuse_row_numbers
from ..._models.hybrid.signals import SIGNALS
from ...plot._report import Look, means_chart, splits_chart
from ..comparison import FEW_USERS
from ..evaluation import SplitWarning
from .breakdown import TOP_SHARE
from .fold import POPULAR_SHARE
from .sample import N_HISTORY_ROWS, ShownUsers
from .study import Ends, Segment, Study
from .trials import distinct_warnings
from .verdict import decide, finding_in, lead_over, split_noun
from .wording import METRIC_NAMES, decimals, listing, moment, number, percent, round_figure, shown

# What a template reads by name.
_Fields: TypeAlias = dict[str, Any]

MAX_BYTES = 2_000_000
_N_RELEVANT = 20
# How a message may hold an id: in quotes, or as a word with a digit or an @.
_MAYBE_ID = re.compile(r"""(?<=')[^']+(?=')|(?<=")[^"]+(?=")|[\w.+-]*[\d@][\w.+@-]*(?<!\.)""")


@dataclass(frozen=True)
class _Model:
    key: Hashable
    name: str
    look: Look


def render(study: Study, labels: object, show_ids: bool, log_name: str | None) -> str:
    titles = _read_labels(labels, study.item_ids)

    def title(item: Hashable) -> str:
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
        "percent": percent,
        "round_figure": round_figure,
        "shown": shown,
        "listing": listing,
        "item": title,
        "reasons": lambda row: _reasons(row, title),
        "masked": lambda text: text if show_ids else _without_ids(text, study.user_ids),
    }
    order = [*study.ranked, *(name for name in study.trials if name not in study.values)]
    models = [_Model(name, shown(name), Look.of(place)) for place, name in enumerate(order)]
    samples = {model: sample for model in models if (sample := study.trials[model.key][-1].sample)}
    script = environment.get_template("report.js").render()
    context = _context(study, models) | {
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "show_ids": show_ids,
        "log_name": log_name,
    }
    users = _users(samples)
    while True:
        page = environment.get_template("report.html").render(context, users=_menu(users))
        # Many models with long titles leave room for fewer users.
        if len(page.encode()) < MAX_BYTES or not users:
            return page
        users = users[: len(users) * 2 // 3]


def _without_ids(text: str, user_ids: np.ndarray) -> str:
    """An error, a warning or a parameter may quote a user. A number there may be anything."""
    if not is_text(user_ids):
        return text

    def masked(found: re.Match[str]) -> str:
        at = min(int(user_ids.searchsorted(found[0])), len(user_ids) - 1)
        return "a user" if user_ids[at] == found[0] and not is_number(found) else found[0]

    def is_number(found: re.Match[str]) -> bool:
        return found[0].isdecimal() and text[found.end() : found.end() + 1] not in ("'", '"')

    return _MAYBE_ID.sub(masked, text)


def _context(study: Study, models: list[_Model]) -> _Fields:
    metric = METRIC_NAMES.get(study.metric, study.metric)
    axis = f"Accuracy ({metric} of the top {study.criteria.n})"
    complete = [model for model in models if model.key in study.values]
    summary = study.summary().iloc[[list(study.trials).index(model.key) for model in complete]]
    means = [
        {"model": model, **row, "lead": model is not complete[0] and lead_over(study, model.key)}
        | {"hits": 100 * study.criteria.n * study.mean(model.key, "precision")}
        for model, row in zip(complete, summary.to_dict("records"), strict=True)
    ]
    names, looks = [model.name for model in complete], [model.look for model in complete]
    figures = summary[["mean", "low", "high"]].to_numpy()
    # What those of the split say is among the verdict's caveats.
    warnings = [text for kind, text in distinct_warnings(study.trials) if kind is not SplitWarning]
    return {
        "study": study,
        "version": __version__,
        "today": moment(pd.Timestamp.now()),
        "span": study.ends and [moment(end) for end in study.ends],
        "noun": split_noun(study),
        "metric": metric,
        "few_users": FEW_USERS,
        "n_latest": N_HISTORY_ROWS,
        "popular_share": POPULAR_SHARE,
        "top_share": TOP_SHARE,
        "models": models,
        "verdict": decide(study),
        "means": means,
        "digits": _digits(summary),
        "means_chart": complete and Markup(means_chart(names, looks, figures, axis)),
        **_over_time(study, models, axis),
        "segments": [_segment(study, segment, complete) for segment in study.segments],
        "exposures": [_exposure(study, model) for model in complete],
        "costs": [_cost(study, model) for model in models],
        "warnings": warnings,
    }


def _digits(table: pd.DataFrame) -> int:
    """One number of decimals for a table, which its widest interval supports."""
    return decimals((table["high"] - table["low"]).max() / 2)


def _over_time(study: Study, models: list[_Model], axis: str) -> _Fields:
    splits: list[_Fields] = []
    ends = [
        period.ends for period in study.periods if period.ends and split_noun(study) == "period"
    ]
    for at, period in enumerate(study.periods):
        tick = f"Split {at + 1}"
        label = [tick]
        if ends:
            start, end = (moment(time, _needs_hours(ends)) for time in ends[at])
            label = [start] if start == end else [f"{start} to", end]
            # The day and the month go above the rest.
            tick = re.sub(r"^(\S+ \S+) ", r"\1\n", end)
        scores = study.scores(at)
        splits.append(
            {"label": label, "tick": tick, "period": period, "users": study.n_users(at)}
            | {"scores": [scores.get(model.key, np.nan) for model in models]}
            | {"working": study.working(at), "leaders": study.leaders(at)}
        )
    lines = np.array([split["scores"] for split in splits]).T
    ticks, looks = [split["tick"] for split in splits], [model.look for model in models]
    margins = [2 * trial.values.sem() for own in study.trials.values() for trial in own]
    return {
        "splits": splits,
        "split_digits": decimals(pd.Series(margins, dtype=float).dropna().median()),
        "splits_chart": len(splits) > 1 and Markup(splits_chart(ticks, looks, lines, axis)),
    }


def _needs_hours(ends: list[Ends]) -> bool:
    first, last = ends[0][0], ends[-1][1]
    if not (isinstance(first, np.datetime64) and isinstance(last, np.datetime64)):
        return False
    return bool(last - first < np.timedelta64(len(ends), "D"))


def _segment(study: Study, segment: Segment, models: list[_Model]) -> _Fields:
    table = study.compare({model.key: segment.values[model.key] for model in models}, models[0].key)
    margins = np.maximum(table["high"] - table["mean"], table["mean"] - table["low"])
    # All the bars of the section are on one scale. A handful of users get none.
    trusted = [other for other in study.segments if other.n_users >= FEW_USERS]
    longest = max((own.mean() for other in trusted for own in other.values.values()), default=0)
    widths = (100 * table["mean"] / max(longest, 1e-9)).clip(0, 100)
    return {
        "about": segment,
        "rows": list(zip(models, table["mean"], margins, widths, strict=True)),
        "finding": finding_in(study, segment),
        "digits": _digits(table),
    }


def _exposure(study: Study, model: _Model) -> _Fields:
    parts = [part.exposure for part in study.breakdowns(model.key)]
    return {
        "model": model,
        "coverage": study.mean(model.key, "coverage"),
        "top_listed": study.pooled([part.top_listed for part in parts]),
        "top_real": study.pooled([part.top_real for part in parts]),
        "most_listed": parts[-1].most_listed,
    }


def _cost(study: Study, model: _Model) -> _Fields:
    trials = study.trials[model.key]
    return {
        "model": model,
        "fit": pd.Series([trial.fit_seconds for trial in trials]).mean(),
        "list": pd.Series([trial.list_seconds for trial in trials]).mean(),
        "updating": pd.Series([trial.update_seconds for trial in trials]).mean(),
        "chosen": trials[-1].chosen,
        "failed": [trial for trial in trials if trial.error is not None],
    }


def _users(samples: dict[_Model, ShownUsers]) -> list[_Fields]:
    if not samples:
        return []
    first = next(iter(samples.values()))
    rows = pd.concat([sample.history for sample in samples.values()])
    histories = _by_user(rows.drop_duplicates(["user", "age"]).sort_values("age"))
    relevant = _by_user(first.relevant)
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
            row["time"] = None if row["time"] is None else moment(row["time"])
        users.append(
            {"id": user, "history": history, "n_rows": history[0]["n_rows"] if history else 0}
            | {"lists": theirs, "picks": picks[:_N_RELEVANT], "n_picks": len(picks)}
        )
    return users


def _reasons(row: _Fields, title: Callable[[Hashable], str]) -> list[str]:
    """Why an item is in a list. A model without `explain_lists` gives no `because`."""
    because, signal = (None if pd.isna(row.get(key)) else row[key] for key in ("because", "signal"))
    reasons = []
    if row["repeat"]:
        reasons.append("picked before")
    elif row["met"]:
        reasons.append("already in their history")
    if signal in SIGNALS and (words := SIGNALS[signal].words):
        reasons.append(words)
    if because not in (None, row["item"]):
        reasons.append(f"because of {title(because)}")
    return reasons


def _menu(users: list[_Fields]) -> list[_Fields]:
    """By the length of their history. The page opens on the middle one, who is typical."""
    return sorted(users, key=lambda user: user["n_rows"])


def _by_user(frame: pd.DataFrame) -> dict[Hashable, list[_Fields]]:
    rows: dict[Hashable, list[_Fields]] = {}
    for row in frame.to_dict("records"):
        rows.setdefault(row["user"], []).append(row)
    return rows


def _read_labels(labels: object, item_ids: np.ndarray) -> dict[Hashable, object]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping | pd.Series):
        raise TypeError(
            "labels must be a pandas Series or a dict from item to title; got "
            f"{type(labels).__name__}. From a table, pass frame.set_index('item')['title']."
        )
    refuse_row_numbers(labels, "labels")
    titles = {item: title for item, title in labels.items() if pd.isna(title) is not True}
    if titles and titles.keys().isdisjoint(items := item_ids.tolist()):
        raise ValueError(
            f"labels has none of the log's items: it has {next(iter(titles))!r:.80}, and they are "
            f"like {items[0]!r:.80}. Its index or keys must be the item ids."
        )
    return titles
