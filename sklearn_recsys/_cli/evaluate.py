"""The evaluate command."""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_recsys._evaluation.backtest.baselines import rmse_of_means
from sklearn_recsys._evaluation.backtest.entrants import FixedLists
from sklearn_recsys._evaluation.backtest.experiment import Model
from sklearn_recsys._evaluation.backtest.result import (
    BacktestWarning,
    check_can_report,
    on_targets_note,
)
from sklearn_recsys._evaluation.backtest.splits import Splitting
from sklearn_recsys._evaluation.backtest.study import Study
from sklearn_recsys._evaluation.backtest.verdict import decide
from sklearn_recsys._io import read_ranked_lists
from sklearn_recsys._utils.atomic import as_private_as
from sklearn_recsys.metrics import backtest

from ._events import event_params
from ._features import add_feature_option, check_takes_features, read_features, takes_features
from ._log import Feedback, add_log_options, read_feedback
from ._models import MODELS, RATING_MODELS, check_suits, make_model, model_name
from ._options import add_length_option, positive
from ._output import Output, add_output_options, check_target
from ._split import length, split_log
from ._terminal import describe, tell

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
        "--update-every",
        type=length,
        metavar="LENGTH",
        help="replay each period in steps of this length, such as 1h, and update the models after "
        "each",
    )
    parser.add_argument(
        "--report", metavar="FILE", help="also write an HTML page with the verdict and some lists"
    )
    parser.add_argument("--show-ids", action="store_true", help="name the users on that page")
    add_length_option(parser, "the length of the lists")
    add_feature_option(parser)
    add_log_options(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    inputs = [args.file, args.item_features, *args.lists]
    output = Output(args, inputs)
    _check_flags(args, inputs)
    log = read_feedback(args, needs_time=args.split != "random")
    models = _models(args, log)
    split = split_log(log.X, args, args.periods, log.is_target)
    if log.kind == "ratings" and args.min_rating is None:
        tell("A hit is any held-out rating above 0 (to count only high ones, pass --min-rating).")
    if args.lists and args.test_size is None:
        tell(
            "Lists are judged fairly only if they were made without the test rows. To test on "
            "the time since they were made, pass --test-size."
        )
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        result = backtest(
            models,
            log.X,
            log.y,
            cv=split,
            n=args.n,
            update_every=args.update_every,
            min_rating=args.min_rating,
            exclude_seen=not args.include_seen,
            event_col="event" if "event" in log.X else None,
            target=log.target,
            verbose=sys.stderr.isatty(),
        )
    study = result._study
    has_failed = _tell_of_models(study, list(models))
    output.write([_table(study, log, split, list(args.lists))])
    verdict = decide(study)
    for line in [f"{verdict.title}. {verdict.sentence}", *verdict.reasons]:
        tell(line)
    if args.report is not None:
        result._log_name = Path(args.file).name
        with as_private_as(inputs):
            result.to_html(args.report, show_ids=args.show_ids)
        tell(f"Wrote the report to {args.report}.")
    return int(has_failed)


def _check_flags(args: argparse.Namespace, inputs: list[str | None]) -> None:
    by_periods = args.split == "time" or args.test_size is not None or args.periods
    if args.update_every is not None and not by_periods:
        raise ValueError("--update-every replays a period. Give its length with --test-size.")
    if args.report is None:
        if args.show_ids:
            raise ValueError("--show-ids is for the page. Add --report, or leave it out.")
        return
    check_target(args.report, inputs, "--report")
    if args.report == "-":
        raise ValueError("--report writes a file. Give its name, such as report.html.")
    paths = [Path(name).expanduser().resolve() for name in (args.report, args.output) if name]
    if len(set(paths)) < len(paths):
        raise ValueError(f"--report and -o are both {args.report}. Give them different names.")
    check_can_report()


def _models(args: argparse.Namespace, log: Feedback) -> dict[str, Model]:
    for_ratings = RATING_MODELS if log.kind == "ratings" else []
    names = args.model or ["HybridRecommender", "WALS", *for_ratings]
    for name in names:
        check_suits(name, log.kind)
    models = {name: make_model(name, log.kind) for name in ["MostPopular", *names]}
    for model in models.values():
        model.set_params(**event_params(model, log.X, log.target))
    if args.item_features is not None:
        check_takes_features(names)
        features = read_features(args.item_features, log.X["item"])
        described = [name for name in models if takes_features(name)]
        tell(f"The features go to {', '.join(described)}.")
        for name in described:
            models[name].set_params(**features)
    return models | {
        f"lists {path}": FixedLists(read_ranked_lists(path, log.X, log.columns, tell))
        for path in args.lists
    }


def _tell_of_models(study: Study, given: list[str]) -> bool:
    """Say what was chosen for each, and which failed. Returns whether any did."""
    if study.on_targets:
        tell(on_targets_note(study, study.on_targets))
    has_failed = False
    for name, trials in study.trials.items():
        if errors := [trial.error for trial in trials if trial.error is not None]:
            tell(f"error: {name} failed: {describe(errors[0])}")
            has_failed = True
        elif name not in given:
            tell(f"The baseline {name!r} is {study.settings[name]}.")
        elif trials[-1].chosen:
            tell(f"{name} was tested with {trials[-1].chosen}.")
    return has_failed


def _table(study: Study, log: Feedback, split: Splitting, lists: list[str]) -> pd.DataFrame:
    """The means over the splits, best first."""
    rows = {
        name: {metric: study.mean(name, metric) for metric in _METRICS}
        | {"rmse": study.pooled([trial.rmse for trial in study.complete[name]])}
        | {"seconds": np.mean([trial.fit_seconds for trial in study.complete[name]])}
        for name in study.ranked
    }
    has_rmse = log.kind == "ratings" and study.update_every is None
    if has_rmse and log.y is not None:
        folds = [split.folds[at] for at in study.pooled_splits]
        errors = rmse_of_means(log.X, log.y, log.is_target, folds)
        rows |= {name: {"rmse": study.pooled(own)} for name, own in errors.items()}
    table = pd.DataFrame(rows).T.reindex(columns=[*_METRICS, *["rmse"] * has_rmse, "seconds"])
    table.loc[table.index.isin([f"lists {path}" for path in lists]), "seconds"] = np.nan
    if study.ranked:
        tests = study.compare(study.values, study.ranked[0])
        table[["ndcg_low", "ndcg_high"]] = tests[["low", "high"]]
        table["p_value"] = tests["p_value"].drop(study.ranked[0])
    table = table.rename(columns={metric: f"{metric}@{study.criteria.n}" for metric in _METRICS})
    return table.rename_axis("model").reset_index()
