"""The evaluate command."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone

from sklearn_recsys._evaluation.backtest.experiment import Experiment, on_targets_note
from sklearn_recsys._evaluation.backtest.result import Backtest, check_can_report
from sklearn_recsys._evaluation.backtest.study import Study
from sklearn_recsys._evaluation.backtest.trials import Trial, run_trials
from sklearn_recsys._evaluation.comparison import FEW_USERS, pool_folds, small_folds_note
from sklearn_recsys._evaluation.evaluation import Criteria
from sklearn_recsys._io import read_ranked_lists
from sklearn_recsys._utils.atomic import as_private_as
from sklearn_recsys._utils.messages import printable

from ._baselines import list_baselines, mean_baselines
from ._events import event_params
from ._features import add_feature_option, check_takes_features, read_features, takes_features
from ._log import Feedback, add_log_options, read_feedback
from ._models import MODELS, RATING_MODELS, check_suits, make_model, model_name
from ._options import add_length_option, positive
from ._output import Output, add_output_options, check_target
from ._split import Split, split_log
from ._terminal import describe, one_line_warnings, progress, tell
from ._verdict import weigh

SUMMARY = "Compare the models that suit a file with simple baselines, on held-out rows."
_METRICS = ["ndcg", "precision", "recall", "hit_rate", "coverage"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        type=model_name,
        choices=list(MODELS),
        metavar="NAME",
        help=f"compare only this with the baselines; may be repeated. One of {', '.join(MODELS)}",
    )
    parser.add_argument(
        "--lists",
        action="append",
        default=[],
        metavar="FILE",
        help="also judge these lists, with a user, an item and perhaps a rank in each row; may be "
        "repeated",
    )
    parser.add_argument(
        "--periods",
        type=positive,
        metavar="N",
        help="test on each of the last N periods, of --test-size or else of equal numbers of rows",
    )
    parser.add_argument(
        "--report", metavar="FILE", help="also write an HTML page with the verdict and some lists"
    )
    add_length_option(parser, "the length of the lists")
    add_feature_option(parser)
    add_log_options(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    inputs = [args.file, args.item_features, *args.lists]
    output = Output(args, inputs)
    if args.report is not None:
        _check_report(args, inputs)
    log = read_feedback(args, needs_time=args.split != "random")
    for_ratings = RATING_MODELS if log.kind == "ratings" else []
    names = args.model or ["HybridRecommender", "WALS", *for_ratings]
    for name in names:
        check_suits(name, log.kind)
    lists = {
        f"lists {path}": read_ranked_lists(path, log.X, log.columns, tell) for path in args.lists
    }
    split = split_log(log.X, args, args.periods, log.is_target)
    if log.kind == "ratings" and args.min_rating is None:
        tell("A hit is any held-out rating above 0 (to count only high ones, pass --min-rating).")
    if lists and args.test_size is None:
        tell(
            "Lists are judged fairly only if they were made without the test rows. To test on "
            "the time since they were made, pass --test-size."
        )
    event_col = "event" if "event" in log.X else None
    criteria = Criteria.of(
        args.n, args.min_rating, not args.include_seen, event_col=event_col, target=log.target
    )
    sources = {name: make_model(name, log.kind) for name in ["MostPopular", *names]}
    for model in sources.values():
        model.set_params(**event_params(model, log.X, log.target))
    if args.item_features is not None:
        check_takes_features(names)
        features = read_features(args.item_features, log.X["item"])
        described = [name for name in sources if takes_features(name)]
        tell(f"The features go to {', '.join(described)}.")
        for name in described:
            sources[name].set_params(**features)
    sources |= list_baselines(log, split, criteria) | lists
    plan = Experiment.of(sources, log.X, log.y, split.folds, criteria, "ndcg")
    if on_targets := [name for name, model in sources.items() if plan.sees_only_targets(model)]:
        tell(on_targets_note(list(on_targets), plan.target_names()))

    by_fold = {name: _for_each_fold(name, source, log, split) for name, source in sources.items()}
    trials = _run(by_fold, plan, details=args.report is not None)
    working = {k: own for k, own in trials.items() if all(trial.error is None for trial in own)}
    if working:
        table, notes = _table(working, log, split, args.n)
        output.write([table])
        for note in notes:
            tell(note)
    if working and args.report is not None:
        last = {name: own[-1] for name, own in by_fold.items()}
        with as_private_as(inputs):
            Backtest(Study.of(last, trials, plan, "MostPopular", split.hidden)).to_html(args.report)
        tell(f"Wrote the report to {args.report}.")
    return int(len(working) < len(sources))


def _check_report(args: argparse.Namespace, inputs: list[str | None]) -> None:
    check_target(args.report, inputs, "--report")
    if args.report == "-":
        raise ValueError("--report writes a file. Give its name, such as report.html.")
    paths = [Path(name).expanduser().resolve() for name in (args.report, args.output) if name]
    if len(set(paths)) < len(paths):
        raise ValueError(f"--report and -o are both {args.report}. Give them different names.")
    check_can_report()


def _for_each_fold(name: str, source: Any, log: Feedback, split: Split) -> list[Any]:
    if name != "HybridRecommender":
        return [source] * len(split.folds)
    holdouts = [split.holdout_for(log[train].X, log.is_target[train]) for train, _ in split.folds]
    return [clone(source).set_params(holdout=holdout) for holdout in holdouts]


def _run(sources: dict[str, list[Any]], plan: Experiment, details: bool) -> dict[str, list[Trial]]:
    """Tell each warning and each failure as it comes."""
    trials: dict[str, list[Trial]] = {name: [] for name in sources}
    # A warning about the split comes with the first model, and is not repeated for the others.
    told: set[str] = set()
    with progress("Evaluating", len(sources) * len(plan.splits), "fit") as bar:
        for name, by_fold in sources.items():
            bar.set_description(printable(name))
            for trial in run_trials({name: by_fold}, plan, details=details, rmse=True):
                with one_line_warnings("" if name == "MostPopular" else f"{name}: ", told):
                    for category, text in trial.warnings:
                        warnings.warn(text, category, stacklevel=1)
                trials[name].append(trial)
                bar.update()
            if errors := [trial.error for trial in trials[name] if trial.error is not None]:
                tell(f"error: {name} failed: {describe(errors[0])}")
    return trials


def _table(
    trials: dict[str, list[Trial]], log: Feedback, split: Split, n: int
) -> tuple[pd.DataFrame, list[str]]:
    """The means over the folds, best first, and what to say of them."""
    rows = {}
    for name, own in trials.items():
        # A fold in which no user could be tested would count as a score of 0.
        tested = [trial for trial in own if len(trial.values)] or own
        folds = [t.figures | {"seconds": t.fit_seconds, "rmse": t.rmse} for t in tested]
        rows[name] = pd.DataFrame(folds).mean()
    ranked = sorted(rows, key=lambda name: -rows[name]["ndcg"])
    values = {name: pool_folds([trial.values for trial in trials[name]]) for name in ranked}
    intervals, notes = weigh(values, f"NDCG@{n}")
    if len(values[ranked[0]]) >= FEW_USERS:
        notes += small_folds_note([len(trial.values) for trial in trials[ranked[0]]], "split")
    rows = {name: rows[name] for name in ranked}
    if log.kind == "ratings":
        rows |= mean_baselines(log, split.folds)
    columns = [*_METRICS, *["rmse"] * (log.kind == "ratings"), "seconds"]
    table = pd.DataFrame(rows).T.reindex(columns=columns).join(intervals)
    table = table.rename(columns={metric: f"{metric}@{n}" for metric in _METRICS})
    return table.rename_axis("model").reset_index(), notes
