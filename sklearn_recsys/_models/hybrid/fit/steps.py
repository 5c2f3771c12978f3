"""The steps of a fit: survey the log, hold rows out, learn the weights, and fit again."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from tqdm.auto import tqdm

from ...._backend import Interactions
from ...._data.blocks import Blocks
from ...._data.events import Events
from ...._data.interactions import TrainingLog
from ...._data.pairs import check_some_likes
from ...._utils.messages import warn
from ...._utils.typing import Matrix, Splitter
from ..facts import Facts
from ..history import History, likes
from ..mixture import Mixture
from ..score.plan import Plan
from ..signals import SIGNALS, Signal, linked
from ..training import Survey, Training
from .candidates import gather
from .holdout import MIN_LISTS, Holdout, nothing
from .learning import Learned, learn
from .newcomers import learn_newcomers, with_newcomers
from .sampling import events_of, hold_out
from .stocks import stocks_of
from .survey import find_facts, sample_users


@dataclass(frozen=True)
class Options:
    """The estimator's parameters, with None for "auto"."""

    signals: Collection[str] | None
    splitter: Splitter | None
    k: int | None
    n_neighbors: int
    verbose: bool


@dataclass(frozen=True)
class Fitted:
    mixture: Mixture
    learned: Learned
    # The log, with its stray rows moved to now.
    events: Blocks[Events]
    n_events: int
    # Whether the weights were learned on what users did next.
    predicts_next: bool


def fit_hybrid(
    data: Interactions,
    training: TrainingLog,
    features: Matrix | None,
    options: Options,
    rng: np.random.Generator,
) -> Fitted:
    events, whole, survey = _survey(data, training, features, options, rng)
    names = _choose_signals(options.signals, survey)
    uses_order = any(SIGNALS[name].brings_order for name in names)
    n_events = events.total(lambda block: len(block.times))
    whole = replace(whole, facts=replace(whole.facts, uses_order=uses_order))
    holdout, rest = hold_out(whole, survey.sample, options.splitter, data.split, rng)
    can_learn = _is_enough(holdout, options.splitter, whole.facts)
    if not can_learn:
        holdout, rest = nothing(survey.sample, rng), whole
    if holdout.moments is None:
        survey = replace(survey, horizon=whole.facts.now - rest.facts.now)
    params = {name: SIGNALS[name].choose_params(survey) for name in names}
    # In a log with repeats and no times, a random hold-out takes items out of baskets.
    splits_baskets = survey.has_repeats and not whole.facts.has_times
    del survey

    n_steps = len(names) * (1 + can_learn) + 1
    with tqdm(total=n_steps, desc="HybridRecommender", disable=not options.verbose) as bar:

        def fit_signals(log: Training, starts: dict[str, Signal | None]) -> dict[str, Signal]:
            signals = {}
            for name in names:
                signals[name] = SIGNALS[name].fit(log, params[name], starts.pop(name, None))
                bar.update()
            return linked(signals)

        signals = fit_signals(rest, {})
        del rest
        learned = _learn(signals, whole, holdout, splits_baskets, rng)
        bar.update()
        if can_learn:
            starts = {name: signal.warm_start() for name, signal in signals.items()}
            del signals
            signals = fit_signals(whole, starts)
    signals, weights = with_newcomers(signals, learned.weights, data.threads)
    return Fitted(
        Mixture(signals, weights, learned.fallback),
        learned,
        events,
        n_events,
        holdout.predicts_next,
    )


def _survey(
    data: Interactions,
    training: TrainingLog,
    features: Matrix | None,
    options: Options,
    rng: np.random.Generator,
) -> tuple[Blocks[Events], Training, Survey]:
    events: Blocks[Events] = data.history
    sizes = events.by_row(lambda block: likes(block).pattern.row_counts())
    check_some_likes(sizes)
    sample = events_of(events, sample_users(sizes))
    is_target = np.ones(1, bool) if training.types is None else training.types.is_target
    facts = find_facts(sample, is_target, training.clock)
    if facts.has_clock:
        # Stray rows move to now. Without a clock, late times are just long histories.
        events = events.map(lambda block, _: block.until(facts.now))
    whole = Training.of(events, facts, features, data.backend)
    n_repeats = whole.total(lambda history: {"repeats": (history.counts >= 2).sum()})["repeats"]
    survey = Survey(
        History.to_learn_from(sample, facts),
        len(data.user_ids),
        training.popularity,
        bool(n_repeats),
        features is not None,
        options.k,
        options.n_neighbors,
        seed=int(rng.integers(2**31)),
    )
    return events, whole, survey


def _choose_signals(wanted: Collection[str] | None, survey: Survey) -> list[str]:
    possible = [name for name, signal in SIGNALS.items() if signal.is_possible(survey)]
    for name in () if wanted is None else wanted:
        if name not in possible:
            raise ValueError(f"signals has {name!r}, which needs {SIGNALS[name].needs}.")
    return [name for name in possible if wanted is None or name in wanted]


def _is_enough(holdout: Holdout, splitter: Splitter | None, facts: Facts) -> bool:
    """Whether weights can be learned. If not, warn if `holdout` or `target` was set."""
    n_users = holdout.test.n_rows
    if n_users < MIN_LISTS and splitter is not None:
        warn(
            f"holdout={splitter!r} leaves {n_users} user(s) with rows on both sides, and learning "
            f"the weights takes {MIN_LISTS}. The signals get fixed weights. Hold out more."
        )
    elif n_users < MIN_LISTS and facts.has_other_types:
        warn(
            f"Learning the weights takes {MIN_LISTS} users with a target event that can be held "
            f"out, and this log has {n_users}. The signals get fixed weights. Fit on more rows, or "
            "add a more frequent type to target."
        )
    return n_users >= MIN_LISTS


def _learn(
    signals: dict[str, Signal],
    whole: Training,
    holdout: Holdout,
    splits_baskets: bool,
    rng: np.random.Generator,
) -> Learned:
    plan = Plan(signals)
    lists = gather(plan, stocks_of(signals, plan, whole, holdout), holdout, rng, whole.threads)
    learned = learn(plan.features, signals, lists, splits_baskets and bool(plan.own))
    of_new = [learned.weights.get(f.name, (0, 0))[0] for f in plan.features[: plan.at_own.start]]
    scores = lists.new.scores(np.array(of_new))
    of_newcomers = learn_newcomers(signals, holdout, lists, scores, rng, whole.threads)
    return replace(learned, weights=learned.weights | of_newcomers)
