"""Which model to use and how sure that is, in plain sentences.

The page's tables take their figures from the same functions, so the two cannot disagree.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..comparison import FEW_USERS, ratio_interval
from .study import Segment, Study
from .wording import METRIC_NAMES, decimals, listing, number, percent, shown

LEVEL, SURE_LEVEL = 0.05, 0.001
# No model finds a segment's items if its best accuracy is under this share of the best overall.
_NEXT_TO_NOTHING = 0.1
# From these shares of the lists, the hits or the picks, a fact changes how the verdict is read.
_SOME, _MANY, _MOST = 0.05, 0.2, 0.5
_OWN_ITEMS = ("repeats", "viewed before")
_WORDS = {
    "no history": "new users",
    "short history": "users with a short history",
    "medium history": "users with a medium history",
    "long history": "users with a long history",
    "repeats": "items that the user had picked before",
    "viewed before": "items that the user had already viewed or carted",
    "popular items": "popular items",
    "long tail": "less popular items",
    "new items": "new items",
}


@dataclass(frozen=True)
class Verdict:
    title: str
    sentence: str
    reasons: list[str]
    # None if no model is clearly the best.
    winner: Hashable | None = None


class Lead(NamedTuple):
    mean: str
    interval: str


class Finding(NamedTuple):
    """How the first model does in a segment."""

    kind: Literal["unfound", "beaten", "best"]
    # If it is beaten, the best of the models that clearly beat it.
    by: Hashable = None


def split_noun(study: Study) -> str:
    return "period" if all(period.follows_training for period in study.periods) else "split"


def _words(study: Study, segment: Segment) -> str:
    """A user's own items may be popular too, but they are segments of their own."""
    has_own = any(other.name in _OWN_ITEMS for other in study.segments)
    needs_more = has_own and segment.name in ("popular items", "long tail")
    return _WORDS[segment.name] + " that were new to the user" * needs_more


def _named(*models: Hashable) -> str:
    """A name of several words, such as "buy again", would run into its sentence without quotes."""
    return listing([f"“{shown(model, 118)}”" if " " in str(model) else model for model in models])


def lead_over(study: Study, other: Hashable) -> Lead:
    """The first model's, with its interval: a share of the other's mean, unless that may be 0."""
    first = study.ranked[0]
    own, theirs = study.values[first], study.values[other]
    if ends := ratio_interval(own, theirs):
        unit, figures = "%", 100 * (np.array([own.mean() / theirs.mean(), *ends]) - 1)
    else:
        row = study.compare({first: own, other: theirs}, other).iloc[0]
        unit, figures = "", row[["difference", "difference_low", "difference_high"]].to_numpy()
    margin = (figures[2] - figures[1]) / 2
    # A share is read at a glance, so it gets no second digit.
    digits = decimals(3 * margin, 0) if unit else decimals(margin)
    # A figure that was rounded to 0 would hide on which side of it it lies.
    digits += any(1e-9 < abs(figure) <= 0.5 * 10**-digits for figure in figures)
    mean, low, high = (number(figure, digits) for figure in figures)
    return Lead(f"{mean}{unit}", f"{low} to {high}{unit}")


def finding_in(study: Study, segment: Segment) -> Finding | None:
    """At most one for a segment, so that none is both praised and faulted."""
    first = study.ranked[0]
    if segment.n_users < FEW_USERS or len(study.ranked) < 2:
        return None
    table = study.compare(segment.values, first)
    if table["mean"].max() < _NEXT_TO_NOTHING * study.values[first].mean():
        return Finding("unfound")
    gaps = table["difference"][table["p_value"] < LEVEL]
    if (gaps > 0).any():
        return Finding("beaten", gaps.idxmax())
    return Finding("best") if len(gaps) == len(table) - 1 else None


def decide(study: Study) -> Verdict:
    noun = split_noun(study)
    if not study.ranked:
        return Verdict("No verdict", f"No model could be tested on every {noun}.", [])
    (first, *others), caveats = study.ranked, _caveats(study)
    if (n_users := len(study.values[first])) < FEW_USERS:
        users = f"{n_users} user{'s' * (n_users > 1)}"
        sentence = f"Only {users} could be tested: too few to name a winner."
        return Verdict("No verdict", sentence, caveats)
    if not others:
        name = _named(first)
        sentence = f"Only {name} was tested on every {noun}, so it has nothing to beat."
        return Verdict("No verdict", sentence, caveats)

    rival = others[0]
    p_values = dict(zip(study.values, study.compare(study.values, first)["p_value"], strict=True))
    tied = [name for name in others if p_values[name] >= LEVEL]
    metric = f"{METRIC_NAMES.get(study.metric, study.metric)} of the top {study.criteria.n}"
    sentence = (
        f"{_named(first)} is {lead_over(study, rival).mean} more accurate than the next best, "
        f"{_named(rival)}, in {metric}. "
    )
    reasons = [*_context(study, first, rival), *_by_segment(study), *caveats]
    if tied:
        sentence += f"Its lead over {_named(*tied)} could well be chance."
        advice = f"Choose between {_named(first, *tied)} by their cost or their lists."
        return Verdict("No clear winner", sentence, [*reasons, advice])
    if max(p_values[name] for name in others) < SURE_LEVEL:
        sentence += "That lead is almost certainly not chance."
    else:
        sentence += "That lead is probably not chance."
    return Verdict(f"Use {_named(first)}", sentence, reasons, first)


def _context(study: Study, first: Hashable, rival: Hashable) -> list[str]:
    reasons = []
    if (n_splits := len(study.periods)) > 1:
        n_led = sum(first in study.leaders(split) for split in range(n_splits))
        only = "only " * (n_led <= n_splits / 2)
        reasons.append(
            f"It was the most accurate in {only}{n_led} of {n_splits} {split_noun(study)}s."
        )
    simple = next((model for model in study.ranked if model in study.baselines), first)
    if simple not in (first, rival):
        lead = lead_over(study, simple).mean
        rule = _named(simple)
        reasons.append(f"It is {lead} more accurate than the best baseline, {rule}.")
    for segment in study.segments:
        if segment.name in _OWN_ITEMS and segment.share_of_hits[first] > _MOST:
            reasons.append(
                f"It owes its accuracy mostly to listing {_WORDS[segment.name]}, which are "
                f"{percent(segment.share_of_hits[first])} of its hits."
            )
    return reasons


def _by_segment(study: Study) -> list[str]:
    found: dict[Finding, list[Segment]] = {}
    for segment in study.segments:
        if finding := finding_in(study, segment):
            found.setdefault(finding, []).append(segment)
    reasons = []
    for finding, segments in sorted(found.items(), key=lambda pair: pair[0].kind != "best"):
        if finding.kind == "unfound":
            reasons += _unfound(study, segments)
        else:
            how = "better than all the others"
            how = how if finding.kind == "best" else f"worse than {_named(finding.by)}"
            reasons.append(f"It does {how} {_where(study, segments)}.")
    return reasons


def _unfound(study: Study, segments: list[Segment]) -> list[str]:
    parts = [
        f"{'the items of ' * bool(one.lengths)}{_words(study, one)}, which are {percent(share)} "
        "of the picks"
        for one in segments
        if (share := study.share_of_picks(one)) >= _SOME
    ]
    return [f"No model finds {', or '.join(parts)}."] if parts else []


def _where(study: Study, segments: list[Segment]) -> str:
    users = [_WORDS[one.name] for one in segments if one.lengths]
    returning = [_WORDS[one.name] for one in study.segments if one.lengths and one.lengths[0]]
    if len(returning) > 1 and set(returning) <= set(users):
        users = [*(words for words in users if words not in returning), "returning users"]
    items = [f"on {_words(study, one)}" for one in segments if not one.lengths]
    return listing([*(f"for {words}" for words in users), *items])


def _caveats(study: Study) -> list[str]:
    caveats = []
    for segment in study.segments:
        if segment.name == "no history" and (share := segment.share_of_lists or 0) >= _MANY:
            caveats.append(f"{percent(share)} of the users were new, with no history to go by.")
    if study.criteria.exclude_seen and study.share_of_repeats > _MOST:
        caveats.append(
            f"{percent(study.share_of_repeats)} of the hidden picks were repeats, which this test "
            "neither lists nor counts."
        )
    if types := study.types_counted_alike:
        caveats.append(f"No target was set, so any event counts as a pick: {listing(types, 'or')}.")
    if stale := study.not_updated:
        caveats.append(f"{_named(*stale)} could not be updated, and stayed as fitted.")
    return caveats
