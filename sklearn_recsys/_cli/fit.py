"""The fit command."""

import argparse
import sys
from contextlib import suppress
from typing import Any

from sklearn.base import is_regressor
from sklearn.metrics import get_scorer

from sklearn_recsys import save
from sklearn_recsys._base.access import check_params, note_reading
from sklearn_recsys._utils.atomic import as_private_as, taking_turns
from sklearn_recsys.metrics import ranking_scorer

from ._events import event_params, in_words, types_in
from ._features import add_feature_option, check_takes_features, read_features
from ._log import Feedback, add_log_options, read_feedback
from ._models import MODELS, check_suits, make_model, model_name
from ._output import check_target
from ._saved import notes_of_fit
from ._split import split_log
from ._terminal import tell
from ._tuning import grid_for, search, settings

SUMMARY = "Fit a model on the whole of a file, and save it."
# The command sets these itself, or they take objects that cannot be typed.
_NOT_SETTABLE = [
    "user_col", "item_col", "time_col", "item_features", "item_ids", "item_transformer",
    "user_features", "user_ids", "user_transformer", "verbose", "warm_start", "holdout",
    "event_col", "target",
]  # fmt: skip
_HYBRID = "HybridRecommender"
_WORDS = {"none": None, "true": True, "false": False}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="MODEL", required=True, help="the file to save")
    parser.add_argument(
        "--model",
        type=model_name,
        choices=list(MODELS),
        metavar="NAME",
        help=f"one of {', '.join(MODELS)} (default: HybridRecommender)",
    )
    parser.add_argument(
        "--set",
        action="append",
        type=_setting,
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the model, such as k=32; may be repeated",
    )
    parser.add_argument(
        "--tune",
        action="store_true",
        help="first search for the best parameters; --split, --test-size, --min-rating and "
        "--include-seen define the search's test",
    )
    add_feature_option(parser)
    add_log_options(parser)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError(f"must be like k=32; got {text!r}")
    if name == "signals" and value.lower() != "auto":
        return name, [signal.strip() for signal in value.lower().split(",")]
    for number in (int, float):
        with suppress(ValueError):
            return name, number(value)
    return name, _WORDS.get(value.lower(), value)


def run(args: argparse.Namespace) -> None:
    given = dict(args.set)
    args.model = args.model or _default_model(given)
    _check_request(args, given)
    fades = given.get("half_life") is not None
    by_time = args.model == _HYBRID or (args.tune and args.split != "random")
    log = read_feedback(args, needs_time=fades or by_time)
    if fades and "time" not in log.X:
        raise ValueError("half_life needs times. Name their column with --time-col.")
    check_suits(args.model, log.kind)
    notes = notes_of_fit(args, log.columns)
    if "event" in log.X:
        types = types_in(log.X).tolist()
        # After a log of nothing but purchases, a later file's views must not count.
        notes |= {"types": types, "target": types if len(types) == 1 else log.target}
    model = make_model(args.model, log.kind).set_params(**given)
    if about_events := event_params(model, log.X, log.target):
        model.set_params(**about_events)
    elif log.target is not None:
        tell(
            f"{args.model} cannot tell event types apart, so it is fitted on the "
            f"{in_words(log.target)} rows alone. --model hybrid learns from the others too."
        )
        log = log.targets()
    if args.item_features is not None:
        model.set_params(**read_features(args.item_features, log.X["item"]))
    if args.tune and args.model == _HYBRID:
        tell("The hybrid tunes its weights on held-out rows in every fit.")
        if args.split or args.test_size is not None:
            model.set_params(holdout=split_log(log.X, args).splitter)
    elif args.tune:
        model.set_params(**_tune(model, log, args))
    shows_progress = "verbose" in model.get_params() and sys.stderr.isatty()
    if shows_progress:
        model.set_params(verbose=True)
    model.fit(log.X, log.y)
    if shows_progress:
        model.set_params(verbose=False)
    note_reading(model, **notes)
    with taking_turns(args.output), as_private_as([args.file, args.item_features]):
        save(model, args.output)
    tell(f"Saved {args.model} to {args.output}.")


def _default_model(given: dict[str, Any]) -> str:
    """The hybrid, unless the parameters are those of WALS."""
    hybrid, wals = (MODELS[name]().get_params().keys() for name in (_HYBRID, "WALS"))
    return "WALS" if given.keys() <= wals and not given.keys() <= hybrid else _HYBRID


def _check_request(args: argparse.Namespace, given: dict[str, Any]) -> None:
    """Everything that can be refused before the file is read."""
    check_target(args.output, [args.file, args.item_features])
    if args.item_features is not None:
        check_takes_features([args.model])
    model = make_model(args.model, None)
    settable = [name for name in model.get_params() if name not in _NOT_SETTABLE]
    for name in given:
        if name not in settable:
            raise ValueError(
                f"--set {name!r}: {args.model} takes {', '.join(settable)}. For another model, "
                "pass --model."
            )
    check_params(model.set_params(**given))
    if args.tune and args.model != _HYBRID and not grid_for(model, given):
        raise ValueError(f"{args.model} has no parameter left to search. Leave out --tune.")
    for_ranking = args.min_rating is not None or args.include_seen
    if not args.tune and (args.split or args.test_size is not None or for_ranking):
        raise ValueError(
            "--split, --test-size, --min-rating and --include-seen only steer --tune. "
            "Add --tune, or leave them out."
        )
    if for_ranking and args.model == _HYBRID:
        raise ValueError(
            "The hybrid tunes itself. Leave out --min-rating and --include-seen, or pass "
            "--model WALS."
        )
    if for_ranking and is_regressor(model):
        raise ValueError(
            f"{args.model} is tuned on RMSE. Leave out --min-rating and --include-seen."
        )


def _tune(model: Any, log: Feedback, args: argparse.Namespace) -> dict[str, Any]:
    if is_regressor(model):
        metric, scorer = "RMSE", get_scorer("neg_root_mean_squared_error")
    else:
        metric = "NDCG@10"
        scorer = ranking_scorer(min_rating=args.min_rating, exclude_seen=not args.include_seen)
    grid = grid_for(model, dict(args.set))
    found = search(model, grid, log.X, log.y, split_log(log.X, args).folds, scorer)
    scores = found.cv_results_["mean_test_score"]
    if scores.min() == scores.max():
        tell(f"All {len(scores)} settings have the same {metric}, so the defaults are kept.")
        return {}
    tell(
        f"The best of {len(scores)} settings is {settings(found.best_params_)}, "
        f"with {metric} {abs(found.best_score_):.4f}."
    )
    return found.best_params_
