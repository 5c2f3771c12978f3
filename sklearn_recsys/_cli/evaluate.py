"""The evaluate command."""

import argparse
import time
from typing import Any

import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.metrics import root_mean_squared_error

from sklearn_recsys._evaluation.comparison import pool_folds
from sklearn_recsys._evaluation.evaluation import Criteria
from sklearn_recsys._evaluation.judge import judge
from sklearn_recsys._utils.messages import printable

from ._baselines import list_baselines, mean_baselines
from ._features import add_feature_option, check_takes_features, read_features, takes_features
from ._lists import read_ranked_lists
from ._log import Feedback, add_log_options, read_feedback
from ._models import MODELS, RATING_MODELS, check_suits, make_model, model_name
from ._options import add_length_option
from ._output import Output, add_output_options
from ._split import split_log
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
    add_length_option(parser, "the length of the lists")
    add_feature_option(parser)
    add_log_options(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    output = Output(args, [args.file, args.item_features, *args.lists])
    log = read_feedback(args, needs_time=args.split != "random")
    for_ratings = RATING_MODELS if log.kind == "ratings" else []
    names = args.model or ["HybridRecommender", "WALS", *for_ratings]
    for name in names:
        check_suits(name, log.kind)
    lists = {f"lists {path}": read_ranked_lists(path, log) for path in args.lists}
    split = split_log(log.X, args)
    if log.kind == "ratings" and args.min_rating is None:
        tell("A hit is any held-out rating above 0 (to count only high ones, pass --min-rating).")
    if lists and args.test_size is None:
        tell(
            "Lists are judged fairly only if they were made without the test rows. To test on "
            "the time since they were made, pass --test-size."
        )
    criteria = Criteria.of(args.n, args.min_rating, not args.include_seen)
    sources = {name: make_model(name, log.kind) for name in ["MostPopular", *names]}
    if args.item_features is not None:
        check_takes_features(names)
        features = read_features(args.item_features, log.X["item"])
        described = [name for name in sources if takes_features(name)]
        tell(f"The features go to {', '.join(described)}.")
        for name in described:
            sources[name].set_params(**features)
    sources |= list_baselines(log, split, criteria) | lists

    rows, by_user = {}, {}
    # A warning about the split comes with the first model, and is not repeated for the others.
    told: set[str] = set()
    with progress("Evaluating", len(sources) * len(split.folds), "fit") as bar:
        for name, source in sources.items():
            bar.set_description(printable(name))
            try:
                with one_line_warnings("" if name == "MostPopular" else f"{name}: ", told):
                    folds = []
                    for train, test in split.folds:
                        if name == "HybridRecommender":
                            source.set_params(holdout=split.holdout_for(log[train].X))
                        folds.append(_measure(source, log[train], log[test], criteria))
                        bar.update()
                rows[name] = pd.DataFrame([scores for scores, _ in folds]).mean()
                by_user[name] = pool_folds([ndcg for _, ndcg in folds])
            except Exception as error:
                tell(f"error: {name} failed: {describe(error)}")
    if rows:
        ranked = sorted(rows, key=lambda name: -rows[name]["ndcg"])
        intervals, notes = weigh({name: by_user[name] for name in ranked}, f"NDCG@{args.n}")
        rows = {name: rows[name] for name in ranked}
        if log.kind == "ratings":
            rows |= mean_baselines(log, split.folds)
        columns = [*_METRICS, *["rmse"] * (log.kind == "ratings"), "seconds"]
        table = pd.DataFrame(rows).T.reindex(columns=columns).join(intervals)
        table = table.rename(columns={metric: f"{metric}@{args.n}" for metric in _METRICS})
        output.write([table.rename_axis("model").reset_index()])
        for note in notes:
            tell(note)
    return int(len(by_user) < len(sources))


def _measure(
    source: Any, train: Feedback, test: Feedback, criteria: Criteria
) -> tuple[dict[str, float], pd.Series]:
    """The figures of one fold, and each user's NDCG."""
    scores, is_model = {}, not isinstance(source, pd.DataFrame)
    if is_model:
        start = time.perf_counter()
        source = clone(source).fit(train.X, train.y)
        scores["seconds"] = time.perf_counter() - start
        if is_regressor(source):
            scores["rmse"] = root_mean_squared_error(test.y, source.predict(test.X))
    seen = None if is_model else train.X
    [result] = judge({"the file": source}, test.X, test.y, None, seen, criteria)
    return scores | result.report(), result.by_user["ndcg"]
