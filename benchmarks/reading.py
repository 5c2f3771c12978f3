"""`read_interactions` beside a plain `pandas.read_csv` of the same file."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import table, take_turns
from sklearn_recsys.datasets import make_interactions, read_interactions


def _spelled(ids, pattern):
    return pa.array([pattern.format(number) for number in range(ids.max() + 1)]).take(ids)


def _files(data):
    """Each kind of file: its name, its users, items and times, and what `read_csv` must be told."""
    user, item, time = (data.X[column].to_numpy() for column in data.X)
    seconds = time.astype(np.int64)
    yield "integer ids, Unix times", user, item, seconds, {}
    yield "integer ids, ISO dates", user, item, time, {"parse_dates": ["timestamp"]}
    yield "text ids, Unix times", _spelled(user, "u{:x}"), _spelled(item, "B{:05}X"), seconds, {}
    yield (
        "zero-padded item ids, Unix times",
        user,
        _spelled(item, "{:07}"),
        seconds,
        {"dtype": {"item": str}},
    )
    padded = _spelled(user, "{:07}"), _spelled(item, "{:07}")
    told = {"dtype": {"user": str, "item": str}}
    yield "zero-padded user and item ids, Unix times", *padded, seconds, told


def run(quick):
    size, repeats = ((1400, 500, 100_000), 1) if quick else ((137_000, 20_000, 10_000_000), 3)
    data = make_interactions(*size, n_tastes=64)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        for kind, user, item, time, told in _files(data):
            columns = {"user": user, "item": item, "rating": data.y - 0.5, "timestamp": time}
            options = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), path, options)
            sides = {"ours": partial(read_interactions, path), "pandas": partial(pd.read_csv, path)}
            if told:
                sides["told"] = partial(pd.read_csv, path, **told)
            seconds, results = take_turns(sides, repeats)
            X, y = results["ours"]
            assert np.array_equal(y, data.y - 0.5)
            assert np.array_equal(X["time"], data.X["time"])
            same = seconds.get("told", seconds["pandas"])
            rows.append(
                {
                    "File": kind,
                    "MB": round(path.stat().st_size / 1e6),
                    "`read_interactions` (s)": f"{seconds['ours']:.2f}",
                    "plain `read_csv` (s)": f"{seconds['pandas']:.2f}",
                    "Ratio": f"{seconds['ours'] / seconds['pandas']:.2f}",
                    "Ratio for the same result": f"{seconds['ours'] / same:.2f}",
                }
            )
            del results, X, y
    return (
        f"Each file is a CSV of {size[2]:,} generated rows (user, item, rating, time) for "
        f"{size[0]:,} users and {size[1]:,} items. `pandas.read_csv(path)` and "
        f"`read_interactions(path)` take turns, and the median of {repeats} is shown. "
        "A plain `read_csv` leaves dates as text and turns the id `0000042` into 42, so the last "
        "column compares with one that is given `parse_dates` or `dtype` for those files.\n\n"
        + table(rows)
    )
