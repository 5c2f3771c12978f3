"""Which model to use and how sure that is, in plain sentences."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._utils.messages import printable
from ..comparison import FEW_USERS, ratio_interval, small_folds_note
from .study import Segment, Study

LEVEL = 0.05
_LENGTHS = {"short history": "short", "medium history": "medium", "long history": "long"}


@dataclass(frozen=True)
class Verdict:
    title: str
    sentence: str
    reasons: list[str]
    # None if no model is clearly the best.
    winner: Hashable | None = None


class Gain(NamedTuple):
    mean: str
    interval: str

    def __str__(self) -> str:
        return f"{self.mean} ({self.interval})"


def shown(value: object, limit: int = 120) -> str:
    """A user's text on one line, and short enough to bound the size of the page."""
    text = str(value)
    return printable(text if len(text) <= limit else text[: limit - 1] + "…")


def decimals(margin: float, default: int = 3) -> int:
    """Those that give an interval's margin one digit, or two if it starts with 1 or 2."""
    if not 1e-9 < margin < math.inf:
        return default
    return max(-math.floor(math.log10(margin / 3)), 0)


def number(value: float, digits: int, signed: bool = False) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def round_figure(value: float) -> str:
    """Two digits, or all those before the point."""
    return number(value, decimals(0.3 * abs(value), 0))


def ranked(study: Study) -> list[Hashable]:
    """The models that have a mean, best first."""
    return sorted(study.values, key=lambda name: -study.values[name].mean())


def split_noun(study: Study) -> str:
    return "period" if all(period.follows_training for period in study.periods) else "split"


def gain(study: Study, name: Hashable, other: Hashable, signed: bool = False) -> Gain:
    """With its interval: as a share of the other's mean, unless that may be 0."""
    own, theirs = study.values[name], study.values[other]
    if ends := ratio_interval(own, theirs):
        unit, figures = "%", 100 * (np.array([own.mean() / theirs.mean(), *ends]) - 1)
    else:
        row = study.compare({name: own, other: theirs}, other).iloc[0]
        unit, figures = "", row[["difference", "difference_low", "difference_high"]].to_numpy()
    margin = (figures[2] - figures[1]) / 2
    # A share is read at a glance, so it gets no second digit.
    digits = decimals(3 * margin, 0) if unit else decimals(margin)
    # An end that was rounded to 0 would hide on which side of it the interval lies.
    digits += any(0 < abs(end) <= 0.5 * 10**-digits for end in figures[1:])
    mean, low, high = (number(figure, digits, signed) for figure in figures)
    return Gain(f"{mean}{unit}", f"{low} to {high}{unit}")


def rivals_in(study: Study, segment: Segment, name: Hashable) -> tuple[list, list]:
    """The models that are clearly worse than this one in a segment, and those clearly better."""
    if segment.n_users < FEW_USERS:
        return [], []
    table = study.compare(segment.values, name)
    clear = table[table["p_value"] < LEVEL]["difference"].sort_values(ascending=False)
    return list(clear.index[clear < 0]), list(clear.index[clear > 0])


def decide(study: Study) -> Verdict:
    noun = split_noun(study)
    if not study.values:
        return Verdict("No verdict", f"No model could be tested on every {noun}.", [])
    best, *others = ranked(study)
    if not others:
        sentence = f"Only {shown(best)} was tested on every {noun}, so it has nothing to beat."
        return Verdict("No verdict", sentence, [])
    if (n_users := len(study.values[best])) < FEW_USERS:
        users = f"{n_users} user{'s' * (n_users > 1)}"
        return Verdict("No verdict", f"Only {users} could be tested: too few to name a winner.", [])

    p_values = dict(zip(study.values, study.compare(study.values, best)["p_value"], strict=True))
    tied = [name for name in others if p_values[name] >= LEVEL]
    beaten = [name for name in others if p_values[name] < LEVEL]
    reasons = small_folds_note([*map(study.n_users, study.pooled_splits)], noun)
    if not tied:
        reasons.append(_in_practice(study, best, others[0]))
        reasons += _by_segment(study, best, others[0], "It")
        if others[0] in study.on_targets and best not in study.on_targets:
            target = _listing([shown(name) for name in study.target])
            reasons.append(
                f"It learned from events of every type, while {shown(others[0])} had only the "
                f"{target} events."
            )
        if study.baseline in others[1:]:
            lead = gain(study, best, study.baseline)
            reasons.append(f"It beats the baseline, {shown(study.baseline)}, by {lead}.")
        return Verdict(f"Use {shown(best)}", _beats(study, best, others[0]), reasons, best)
    sentence = (
        f"{shown(best)} and {shown(tied[0])} cannot be told apart: the first differs from the "
        f"second by {gain(study, best, tied[0], signed=True)}."
    )
    choice = _listing([shown(name) for name in (best, *tied)])
    reasons.append(f"Choose between {choice} by their cost or their lists, or test on more users.")
    if beaten:
        reasons.append(_beats(study, best, beaten[0]))
    return Verdict(
        "No clear winner", sentence, [*reasons, *_by_segment(study, best, tied[0], shown(best))]
    )


def _beats(study: Study, name: Hashable, other: Hashable) -> str:
    sentence = f"{shown(name)} beats {shown(other)} by {gain(study, name, other)}"
    pairs = zip(study.complete[name], study.complete[other], strict=True)
    leads = [own.figures[study.metric] > theirs.figures[study.metric] for own, theirs in pairs]
    if len(leads) == 1:
        return f"{sentence}."
    joint = "and led in" if sum(leads) > len(leads) / 2 else "but led in only"
    return f"{sentence}, {joint} {sum(leads)} of {len(leads)} {split_noun(study)}s."


def _in_practice(study: Study, name: Hashable, other: Hashable) -> str:
    if study.metric == "value":
        own, theirs = (round_figure(100 * study.mean(model, "value")) for model in (name, other))
        found = f"held items worth {own}"
    else:
        own, theirs = (round_figure(hits_in_100(study, model)) for model in (name, other))
        found = f"held {own} items"
    return (
        f"For every 100 users, its lists {found} that they went on to pick, against {theirs} "
        f"for {shown(other)}."
    )


def hits_in_100(study: Study, name: Hashable) -> float:
    return 100 * study.criteria.n * study.mean(name, "precision")


def _by_segment(study: Study, name: Hashable, other: Hashable, subject: str) -> list[str]:
    """Where it is better than its closest rival, and where any model is better than it."""
    strong: list[str] = []
    weak: dict[Hashable, list[str]] = {}
    for segment in study.segments:
        worse, better = rivals_in(study, segment, name)
        if other in worse:
            strong.append(segment.name)
        if better:
            weak.setdefault(better[0], []).append(segment.name)
    findings = [("better", other, strong), *(("worse", rival, at) for rival, at in weak.items())]
    return [
        f"{subject} does {how} than {shown(rival)} {_in_words(study, segments)}."
        for how, rival, segments in findings
        if segments
    ]


def _in_words(study: Study, segments: list[str]) -> str:
    words = ["for new users"] if "no history" in segments else []
    if lengths := [_LENGTHS[name] for name in segments if name in _LENGTHS]:
        some = f"users with a {_listing(lengths, 'or')} history"
        n_lengths = sum(segment.name in _LENGTHS for segment in study.segments)
        words.append(f"for {some if len(lengths) < n_lengths else 'returning users'}")
    first = "" if study.criteria.exclude_seen else " that are new to a user"
    items = {
        "repeats": "on items that users pick again",
        "popular items": f"on popular items{first}",
        "long tail": f"on less popular items{first}",
        "new items": "on new items",
    }
    picks = [items[name] for name in segments if name in items]
    if "popular items" in segments and "long tail" in segments:
        picks.remove(items["long tail"])
        picks[picks.index(items["popular items"])] = f"on popular and less popular items{first}"
    return _listing(words + picks)


def _listing(words: list[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
