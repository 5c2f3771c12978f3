"""The topics command."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from sklearn_recsys import FuzzySKWIC
from sklearn_recsys._utils.messages import warn
from sklearn_recsys._utils.params import check_memory

from ._options import add_length_option, add_text_options, column, positive
from ._output import Output, add_output_options
from ._terminal import count
from ._texts import files_in, read_file, read_folder

SUMMARY = "Find the topics of texts with FuzzySKWIC, and the keywords of each."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a table, a .txt file with one text a line, or a folder of texts",
    )
    parser.add_argument(
        "--topics", type=positive, default=8, metavar="K", help="the number of topics (default: 8)"
    )
    add_length_option(parser, "the number of keywords of a topic")
    parser.add_argument(
        "--documents", action="store_true", help="list each text's topic, not each topic's keywords"
    )
    add_output_options(parser)
    reading = parser.add_argument_group("reading FILE", "These are found from the file.")
    reading.add_argument(
        "--text-col", type=column, metavar="COL", help="a name, or a position from 0"
    )
    add_text_options(reading)


def run(args: argparse.Namespace) -> None:
    path = Path(args.file).expanduser()
    if path.is_dir():
        if args.text_col is not None or args.sep is not None:
            raise ValueError(f"--text-col and --sep describe a table, and {path} is a folder.")
        files = files_in(path)
        output = Output(args, files)
        texts = read_folder(path, files, args.encoding)
    else:
        output = Output(args, [path])
        texts = read_file(path, args.text_col, args.sep, args.encoding)

    tfidf = TfidfVectorizer(stop_words="english")
    if not any(map(tfidf.build_analyzer(), texts)):
        raise ValueError(f"{path} has no text with a word other than English stop words.")
    X = tfidf.fit_transform(texts)
    filled = np.diff(X.indptr) > 0
    if not filled.all():
        first = texts.index[~filled][:1].tolist()[0]
        warn(
            f"Left out {count((~filled).sum(), 'text')} with no words, the first of them {first!r}."
        )
        X, texts = X[filled], texts[filled]
    if len(texts) < args.topics:
        raise ValueError(f"--topics {args.topics} is more than the {count(len(texts), 'text')}.")
    check_memory(
        # The centres, weights and memberships, and their working copies.
        6 * 8 * args.topics * sum(X.shape),
        f"A fit of {args.topics:,} topics",
        "Lower --topics.",
    )
    model = FuzzySKWIC(args.topics, random_state=0, verbose=sys.stderr.isatty()).fit(X)

    # Topics are numbered from 1, largest first.
    sizes = np.bincount(model.labels_, minlength=args.topics)
    order = np.argsort(-sizes, kind="stable")
    numbers = np.argsort(order) + 1
    if args.documents:
        table = {
            "document": texts.index,
            "topic": numbers[model.labels_],
            "membership": model.membership_.max(axis=1),
        }
    else:
        keywords = model.keywords(tfidf.get_feature_names_out(), args.n)
        joined = keywords.groupby("cluster")["keyword"].agg(" ".join)
        table = {
            "topic": numbers[order],
            "documents": sizes[order],
            "keywords": [joined.get(cluster, "") for cluster in order],
        }
    output.write([pd.DataFrame(table)])
