"""The steps of a fit: choose the signals, hold rows out, learn the weights, and fit again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..._backend.protocol import Split
from ..._data.blocks import Blocks
from ..._data.events import Events
from ..._utils.messages import warn
from ..._utils.threads import Threads
from .candidates import gather
from .history import History
from .holdout import MAX_USERS, MIN_USERS, Holdout, has_last_steps
from .learning import Learned, learn
from .mixture import Mixture
from .plan import Plan
from .settings import Settings
from .signals import SIGNALS, Signal
from .survey import sample_users
from .training import Training

_NEEDS = {
    "order": "a time column (time_col) in which some user has more than one time",
    "trend": "a time column (time_col) that is a clock, and not each user's positions",
    "repeats": "a user who has the same item more than once",
    "content": "item_features",
}


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def has_repeats(log: Training) -> bool:
    return bool(log.total(lambda history: {"repeats": (history.counts >= 2).sum()})["repeats"])


def choose_signals(
    wanted: Any, settings: Settings, has_repeats: bool, has_features: bool
) -> list[str]:
    allowed = dict.fromkeys(SIGNALS, True) | {
        "order": settings.has_times,
        "trend": settings.has_clock,
        "repeats": has_repeats or settings.has_other_types,
        "content": has_features,
    }
    if is_auto(wanted):
        return [name for name in SIGNALS if allowed[name]]
    for name in wanted:
        if not allowed[name]:
            raise ValueError(f"signals has {name!r}, which needs {_NEEDS[name]}.")
    return [name for name in SIGNALS if name in wanted]


def automatic_holdout(history: History, rng: np.random.Generator) -> Holdout:
    return (Holdout.last_steps if has_last_steps(history) else Holdout.random)(history, rng)


def events_of(events: Blocks[Events], users: np.ndarray) -> Events:
    return Events.stack(events.of_users(users, Events.take))


def hold_out(
    whole: Training, splitter: Any, split: Callable[[Any], Split | None], rng: np.random.Generator
) -> tuple[Holdout, Callable[[], Training]]:
    """The hold-out of a sample of the users, and what gives the whole log without it."""
    settings, sides = whole.settings, None
    try:
        sides = None if is_auto(splitter) else split(splitter)
    except ValueError as error:
        raise ValueError(f"The splitter holdout={splitter!r} failed. {error}") from None
    sizes = whole.blocks.by_row(lambda history: history.events.pattern.row_counts())
    # An even sample alone may have few users to learn from, as when targets are rare.
    if sides is None:
        usable = whole.blocks.by_row(lambda history: _has_target(settings, history.events))
    else:
        usable = sides[1].by_row(partial(_has_target, settings))
    usable = np.flatnonzero(usable & (sizes > 1))
    users = sample_users(sizes)
    if len(usable):
        users = np.union1d(users, usable[sample_users(sizes[usable], MAX_USERS)])
    if sides is None:
        sample = Events.stack(whole.blocks.of_users(users, lambda h, rows: h.events.take(rows)))
        holdout = automatic_holdout(History(sample, settings), rng)
        changed = users[holdout.users], holdout.train.take(holdout.users)
        return holdout, lambda: _until_its_end(whole.with_events(*changed))
    train, test = (History.to_learn_from(events_of(side, users), settings) for side in sides)
    rest = partial(Training.of, sides[0], settings, whole.features, whole.backend)
    return Holdout.of(train, test, rng), lambda: _until_its_end(rest())


def _has_target(settings: Settings, events: Events) -> np.ndarray:
    return events.pattern.row_sums(settings.is_target[events.types]) > 0


def _until_its_end(log: Training) -> Training:
    last = log.blocks.total(lambda history: history.events.times.max(initial=-np.inf), max)
    return replace(log, settings=replace(log.settings, now=min(float(last), log.settings.now)))


def is_enough(holdout: Holdout, splitter: Any, settings: Settings) -> bool:
    """Whether weights can be learned. If not, warn if `holdout` or `target` was set."""
    n_users = len(holdout.users)
    if n_users < MIN_USERS and not is_auto(splitter):
        warn(
            f"holdout={splitter!r} leaves {n_users} user(s) with rows on both sides, and learning "
            f"the weights takes {MIN_USERS}. The signals get fixed weights. Hold out more."
        )
    elif n_users < MIN_USERS and settings.has_other_types:
        warn(
            f"Learning the weights takes {MIN_USERS} users with a target event that can be held "
            f"out, and this log has {n_users}. The signals get fixed weights. Fit on more rows, or "
            "add a more frequent type to target."
        )
    return n_users >= MIN_USERS


def fit_mixture(
    names: list[str],
    whole: Training,
    holdout: Holdout,
    without_holdout: Callable[[], Training] | None,
    rng: np.random.Generator,
    verbose: bool,
) -> tuple[Mixture, Learned]:
    """`without_holdout` is None if nothing is held out."""
    n_steps = len(names) * (1 if without_holdout is None else 2) + 1
    with tqdm(total=n_steps, desc="HybridRecommender", disable=not verbose) as bar:

        def fit_signals(log: Training, warm_start: dict[str, Any]) -> dict[str, Signal]:
            signals = {}
            for name in names:
                signals[name] = SIGNALS[name].fit(log, warm_start.pop(name, None))
                bar.update()
            return signals

        signals = fit_signals(whole if without_holdout is None else without_holdout(), {})
        learned = _learn(signals, holdout, rng, whole.threads)
        bar.update()
        if without_holdout is not None:
            # Only the taste starts warm, so the rest need not be in memory twice.
            warm_start = {"taste": signals.get("taste")}
            del signals
            signals = fit_signals(whole, warm_start)
    return Mixture(signals, learned.weights), learned


def _learn(
    signals: dict[str, Signal], holdout: Holdout, rng: np.random.Generator, threads: Threads
) -> Learned:
    plan, settings = Plan(signals), next(iter(signals.values())).settings
    lists = gather(plan, settings, holdout, "repeats" in signals, rng, threads)
    # In a log with repeats and no times, a random hold-out takes items out of baskets.
    repeats = signals.get("repeats")
    splits_baskets = not settings.has_times and bool(repeats and repeats.sums["returning"].any())
    return learn(plan.features, list(signals), lists, splits_baskets)
