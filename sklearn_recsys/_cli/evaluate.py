"""The evaluate command."""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.metrics import root_mean_squared_error

from sklearn_recsys.metrics import ranking_report

from ._log import Feedback, add_log_options, read_feedback, split_log
from ._models import MODELS, RATING_MODELS, check_suits, make_model, model_name
from ._options import add_length_option
from ._output import Output, add_output_options
from ._terminal import describe, one_line_warnings, progress, tell
from ._tuning import Splits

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
    add_length_option(parser, "the length of the lists")
    add_log_options(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    output = Output(args, [args.file])
    log = read_feedback(args, needs_time=args.split != "random")
    names = args.model or ["WALS", *(RATING_MODELS if log.kind == "ratings" else [])]
    names = list(dict.fromkeys(["MostPopular", *names]))
    for name in names:
        check_suits(name, log.kind)
    splits = split_log(log, args.split)
    if log.kind == "ratings" and args.min_rating is None:
        tell("A hit is any held-out rating above 0 (to count only high ones, pass --min-rating).")

    rows = {}
    # A warning about the split comes with the first model, and is not repeated for the others.
    told: set[str] = set()
    with progress("Evaluating", len(names) * len(splits), "fit") as bar:
        for name in names:
            bar.set_description(name)
            try:
                with one_line_warnings("" if name == "MostPopular" else f"{name}: ", told):
                    folds = []
                    for train, test in splits:
                        folds.append(_measure(name, log, train, test, args))
                        bar.update()
                rows[name] = pd.DataFrame(folds).mean()
            except Exception as error:
                tell(f"error: {name} failed: {describe(error)}")
    failed = len(rows) < len(names)
    if rows:
        if log.kind == "ratings":
            rows |= _mean_baselines(log, splits)
        columns = [*_METRICS, *["rmse"] * (log.kind == "ratings"), "seconds"]
        table = pd.DataFrame(rows).T.reindex(columns=columns)
        table = table.sort_values("ndcg", ascending=False, kind="stable")
        table = table.rename(columns={metric: f"{metric}@{args.n}" for metric in _METRICS})
        output.write([table.rename_axis("model").reset_index()])
    return int(failed)


def _measure(
    name: str, log: Feedback, train: np.ndarray, test: np.ndarray, args: argparse.Namespace
) -> dict[str, float]:
    X_train, X_test = log.X.iloc[train], log.X.iloc[test]
    y_train, y_test = (None, None) if log.y is None else (log.y[train], log.y[test])
    model = make_model(name, log.kind)
    start = time.perf_counter()
    model.fit(X_train, y_train)
    scores = {"seconds": time.perf_counter() - start}
    if is_regressor(model):
        scores["rmse"] = root_mean_squared_error(y_test, model.predict(X_test))
    report = ranking_report(
        model,
        X_test,
        y_test,
        args.n,
        min_rating=args.min_rating,
        exclude_seen=not args.include_seen,
    )
    return scores | report.to_dict()


def _mean_baselines(log: Feedback, splits: Splits) -> dict[str, pd.Series]:
    ratings = log.X.assign(rating=log.y)
    folds = []
    for train, test in splits:
        known, hidden = ratings.iloc[train], ratings.iloc[test]
        mean = known["rating"].mean()
        guesses = {
            f"{side} mean": hidden[side].map(known.groupby(side)["rating"].mean()).fillna(mean)
            for side in ("item", "user")
        } | {"global mean": np.full(len(test), mean)}
        folds.append({k: root_mean_squared_error(hidden["rating"], v) for k, v in guesses.items()})
    return {name: pd.Series({"rmse": rmse}) for name, rmse in pd.DataFrame(folds).mean().items()}
