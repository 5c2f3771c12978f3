"""The topics command."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_recsys import FuzzySKWIC, load, save, token_pattern
from sklearn_recsys._io import files_in, read_folder, read_stop_words, read_texts
from sklearn_recsys._skwic.documents import unit_rows
from sklearn_recsys._unwrap import apply, unwrap
from sklearn_recsys._utils.atomic import as_private_as
from sklearn_recsys._utils.memory import check_memory
from sklearn_recsys._utils.messages import warn
from sklearn_recsys._utils.typing import Matrix

from ._options import add_length_option, add_text_options, column, positive
from ._output import Output, add_output_options, check_target
from ._terminal import count, tell

SUMMARY = "Find the topics of texts with FuzzySKWIC, and the keywords of each."
_TOPICS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a table, a .txt file with one text a line, or a folder of texts",
    )
    parser.add_argument(
        "--topics", type=positive, metavar="K", help=f"the number of topics (default: {_TOPICS})"
    )
    add_length_option(parser, "the number of keywords of a topic")
    parser.add_argument(
        "--documents", action="store_true", help="list each text's topic, not each topic's keywords"
    )
    parser.add_argument(
        "--stop-words", metavar="FILE", help="a file of words to ignore, or none (default: english)"
    )
    parser.add_argument("--save", metavar="MODEL", help="also save the topics to this file")
    parser.add_argument(
        "--load", metavar="MODEL", help="list each text's topic among these saved ones"
    )
    add_output_options(parser)
    reading = parser.add_argument_group("reading FILE", "These are found from the file.")
    reading.add_argument(
        "--text-col", type=column, metavar="COL", help="a name, or a position from 0"
    )
    add_text_options(reading)


def run(args: argparse.Namespace) -> None:
    path = Path(args.file).expanduser()
    files = files_in(path) if path.is_dir() else [path]
    inputs = [path, *files, args.stop_words, args.load]
    output = Output(args, inputs)
    _check_request(args, path, inputs)
    if args.load is not None:
        steps, model = _load(args.load)
        output.write([_label(steps, model, _read(args, path, files))])
        return

    stop_words = read_stop_words(args.stop_words, args.encoding, tell)
    tfidf = TfidfVectorizer(token_pattern=token_pattern(), stop_words=stop_words)
    texts = _read(args, path, files)
    if not any(map(tfidf.build_analyzer(), texts)):
        raise ValueError(f"{path} has no text with a word other than stop words.")
    if isinstance(stop_words, list):
        _mention_idle(stop_words, texts)
    X = tfidf.fit_transform(texts)
    filled = _has_words(X, texts, "no words")
    model = _fit(X[filled], args.topics or _TOPICS)
    if args.save is not None:
        with as_private_as(inputs):
            save(make_pipeline(tfidf, model), args.save)
        tell(f"Saved {count(model.n_clusters, 'topic')} to {args.save}.")
    if args.documents:
        table = _by_document(model, texts.index[filled], model.labels_, model.membership_)
    else:
        table = _by_topic(model, tfidf.get_feature_names_out(), args.n)
    output.write([table])


def _check_request(args: argparse.Namespace, path: Path, inputs: list[Any]) -> None:
    """Everything that can be refused before a file is read."""
    if path.is_dir() and (args.text_col is not None or args.sep is not None):
        raise ValueError(f"--text-col and --sep describe a table, and {path} is a folder.")
    if args.load is not None and (args.topics or args.stop_words or args.save):
        raise ValueError(
            "--load uses the saved topics as they are. Leave out --topics, --stop-words and --save."
        )
    if args.save is not None:
        check_target(args.save, inputs, "--save")
        target = Path(args.save).expanduser().resolve()
        if args.output and target == Path(args.output).expanduser().resolve():
            raise ValueError("--save and -o name the same file. Give each its own.")


def _read(args: argparse.Namespace, path: Path, files: list[Path]) -> pd.Series:
    if path.is_dir():
        return read_folder(path, files, args.encoding, tell)
    return read_texts(path, args.text_col, args.sep, args.encoding, tell)


def _mention_idle(stop_words: list[str], texts: pd.Series) -> None:
    split = TfidfVectorizer(token_pattern=token_pattern()).build_analyzer()
    if all(map(set(stop_words).isdisjoint, map(split, texts))):
        warn(
            f"No text has any of the stop words, such as {stop_words[0]!r}. Check that the two "
            "files have the same language and encoding."
        )


def _has_words(X: Matrix, texts: pd.Series, lack: str) -> np.ndarray:
    """A mask of the texts to keep, with a warning about the others."""
    filled = unit_rows(X)[1]
    if not filled.all():
        first = texts.index[~filled][:1].tolist()[0]
        warn(f"Left out {count((~filled).sum(), 'text')} with {lack}, the first of them {first!r}.")
    return filled


def _fit(X: Matrix, n_topics: int) -> FuzzySKWIC:
    if X.shape[0] < n_topics:
        raise ValueError(f"--topics {n_topics} is more than the {count(X.shape[0], 'text')}.")
    check_memory(
        # The centres, weights and memberships, and their working copies.
        6 * 8 * n_topics * sum(X.shape),
        f"A fit of {n_topics:,} topics",
        "Lower --topics.",
    )
    model = FuzzySKWIC(n_topics, random_state=0, verbose=sys.stderr.isatty()).fit(X)
    return model.set_params(verbose=False)


def _load(path: str) -> tuple[list[Any], FuzzySKWIC]:
    """The steps that turn texts into a matrix, and the model that clusters it."""
    saved = load(path)
    with suppress(TypeError):
        steps, model = unwrap(saved, FuzzySKWIC)
        # Only a step that takes a table counts its columns.
        if steps and not hasattr(steps[0], "n_features_in_"):
            return steps, model
    raise ValueError(
        f"{path} holds a {type(saved).__name__} that cannot find the topics of texts. --load takes "
        "a file from --save, or a saved Pipeline that starts with a vectorizer and ends in "
        "FuzzySKWIC."
    )


def _label(steps: list[Any], model: FuzzySKWIC, texts: pd.Series) -> pd.DataFrame:
    if texts.empty:
        raise ValueError("There are no texts to label.")
    X = steps[0].transform(texts)
    filled = _has_words(X, texts, "no word that the model knows")
    if not filled.any():
        raise ValueError("No text has a word that the model knows.")
    X = apply(steps[1:], X[filled])
    return _by_document(model, texts.index[filled], model.predict(X), model.transform(X))


def _sizes(model: FuzzySKWIC) -> pd.Series:
    """The number of training texts by cluster, in the order of the topics: largest first."""
    sizes = np.bincount(model.labels_[model.labels_ >= 0], minlength=len(model.cluster_centers_))
    return pd.Series(sizes).sort_values(ascending=False, kind="stable")


def _by_document(
    model: FuzzySKWIC, names: pd.Index, labels: np.ndarray, membership: ArrayLike
) -> pd.DataFrame:
    topics = np.where(labels < 0, -1, _sizes(model).index.get_indexer(labels) + 1)
    shares = np.asarray(membership)
    largest = np.where(labels < 0, 1 - shares.sum(axis=1), shares.max(axis=1))
    return pd.DataFrame({"document": names, "topic": topics, "membership": largest})


def _by_topic(model: FuzzySKWIC, words: np.ndarray, n: int) -> pd.DataFrame:
    sizes = _sizes(model)
    joined = model.keywords(words, n).groupby("cluster")["keyword"].agg(" ".join)
    return pd.DataFrame(
        {
            "topic": np.arange(len(sizes)) + 1,
            "documents": sizes.to_numpy(),
            "keywords": [joined.get(cluster, "") for cluster in sizes.index],
        }
    )
