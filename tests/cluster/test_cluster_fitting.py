"""A fit on a cluster gives the model of one machine, or its error."""

import os
import signal
import sys
import time
from contextlib import contextmanager
from datetime import timedelta

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import WorkerPlugin
from dask_logs import assert_same, fit_here, hybrid, of_parts, ratings, split, wals
from recommenders import score_matrix
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from sklearn_recsys import MostPopular, distributed
from sklearn_recsys._backend.dask import tasks
from sklearn_recsys._backend.dask.als import _join, _State
from sklearn_recsys._kernels.vector import as_rows
from sklearn_recsys._solvers.objective import Side
from sklearn_recsys._solvers.shortcuts import Shortcuts


def check_fit(model, frame, rows, y="rating"):
    assert_same(distributed.fit(clone(model), frame, y=y), fit_here(clone(model), rows, y))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# The same model as on one machine.

PARTITIONINGS = {
    "one": lambda log: of_parts(log),
    "empty ones and a single row": lambda log: split(log, 0, 1, 1200, 1200, 2400, len(log)),
    "shuffled into many": lambda log: dd.from_pandas(
        log.sample(frac=1, random_state=0), 11, sort=False
    ),
    "by item": lambda log: split(log.sort_values("item")),
}


@pytest.mark.parametrize("make", [wals, ratings])
@pytest.mark.parametrize("partition", PARTITIONINGS.values(), ids=list(PARTITIONINGS))
def test_any_partitioning_gives_the_one_machine_model(client, log, make, partition):
    check_fit(make(), partition(log), log)


@pytest.mark.parametrize(
    "model",
    [
        wals(solver="cholesky", reg_scaling=0.5),
        wals(confidence=None, item_frequency_power=0.5, user_frequency_power=0.3),
        wals(half_life=timedelta(days=300), confidence="linear"),
        wals(max_iter=15, tol=0.01),
        ratings(normalization="item"),
        ratings(normalization="user", reg_lambda=2),
        ratings(normalization=None, reg_lambda="auto"),
    ],
    ids=lambda model: "".join(repr(model).split()),
)
def test_options(client, log, model):
    check_fit(model, split(log, 0, 1300), log)


def test_negative_strengths_and_pairs_that_cancel_across_partitions(client, log):
    rows = log.assign(rating=log["rating"] - 3)
    check_fit(wals(), split(rows), rows)


def test_parquet_without_y_in_more_blocks_than_threads(client, log, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "BLOCK_ROWS", 500)
    rows = log.rename(columns={"user": "who", "item": "what"})[["time", "what", "who"]]
    dd.from_pandas(rows, 3).to_parquet(tmp_path)
    check_fit(wals(user_col="who", item_col="what"), dd.read_parquet(tmp_path), rows, None)


def test_large_factors_are_read_as_int16(log, fitted, monkeypatch):
    exact = fitted[0]
    monkeypatch.setattr("sklearn_recsys._solvers.shortcuts.CACHE_BYTES", 0)
    monkeypatch.setattr("sklearn_recsys._solvers.shortcuts.MANY_PAIRS", 0)
    rounded = distributed.fit(clone(exact), split(log), y="rating")
    assert_same(rounded, fit_here(clone(exact), log))
    assert np.abs(score_matrix(rounded) - score_matrix(exact)).max() > 1e-5


def test_blocks_in_different_bases_are_joined_in_one():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(60, 16)).astype(np.float32)
    bases = np.eye(16) + 0.1 * rng.normal(size=(2, 16, 16))
    sides = [
        Side.of(as_rows(rows @ basis), dict.fromkeys(range(16), 0.0))
        for rows, basis in zip(np.split(factors, 2), bases, strict=True)
    ]
    shortcuts = Shortcuts(16, 1.0, False, 0, 0.0, 0.0, 0.0, is_mild=False, is_symmetric=False)
    joined = _join(list(map(_State.of, sides, bases)), [], sides[0], shortcuts, False)
    np.testing.assert_allclose(joined.rows @ joined.own_basis.T, factors, atol=1e-5)
    squares = np.diag(joined.shared.diagonals[0])
    np.testing.assert_allclose(joined.rows.T @ joined.rows, squares, atol=1e-3)


def test_partitions_whose_ids_differ_in_type(client, small):
    rows = small.X[["user", "item"]]
    first = rows[:1200].astype({"user": np.int64, "item": "category"})
    # Neighbours up here are one number as floats.
    second = rows[1200:].astype({"user": np.uint64})
    second["user"] += np.uint64(2**63)
    whole = pd.concat([first.astype(object), second.astype(object)])
    check_fit(wals(), of_parts(first, second), whole, None)


def test_warm_start(client, log, fitted):
    there, here = (clone(fitted[1]).set_params(warm_start=True, max_iter=1) for _ in range(2))
    for model in (there, here):
        fit_here(model, log[:1500])
    assert_same(distributed.fit(there, split(log), y="rating"), fit_here(here, log))


def test_a_fit_leaves_nothing_on_the_workers(client, log):
    before = set(client.who_has())
    distributed.fit(wals(max_iter=1), split(log))
    eventually(lambda: set(client.who_has()) <= before)


# Lost workers.


class Killer(WorkerPlugin):
    """Kills the first worker to start its nth task of a kind, and `also` with it. Notes its id."""

    name = "killer"

    def __init__(self, kind, nth, note, also):
        self.kind, self.left, self.note, self.also = kind, nth, note, also

    def transition(self, key, start, finish, **_):
        if finish == "executing" and self.kind in str(key):
            self.left -= 1
            if not self.left and not self.note.exists():
                try:
                    with self.note.open("x") as note:
                        note.write(str(os.getpid()))
                except FileExistsError:
                    return
                for pid in [*self.also - {os.getpid()}, os.getpid()]:
                    os.kill(pid, signal.SIGKILL)


@contextmanager
def killing(client, kind, nth, note, everyone=False):
    if sys.platform == "win32":
        pytest.skip("needs SIGKILL")
    before = set(client.run(os.getpid).values())
    also = before if everyone else set()
    client.register_plugin(Killer(kind, nth, note, also))
    try:
        yield
    finally:
        # A worker that is still starting has no plugin to remove yet, and that is an error.
        client.wait_for_workers(2, timeout=60)
        client.unregister_worker_plugin("killer")
    # The note is written only from inside one of the fit's own tasks.
    assert before - set(client.run(os.getpid).values()) == {int(note.read_text())} | also


@pytest.mark.parametrize(
    ("kind", "nth", "everyone"),
    [("shuffle-barrier", 1, False), ("improve", 7, False), ("improve", 7, True)],
    ids=["in a shuffle", "in a half-step", "with no other left"],
)
def test_a_fit_outlives_a_killed_worker(client, log, tmp_path, kind, nth, everyone):
    with killing(client, kind, nth, tmp_path / "killed", everyone):
        check_fit(wals(), split(log), log)


def test_a_killed_worker_changes_no_bit_of_a_hybrid(client, events, tmp_path):
    def lists():
        model = distributed.fit(hybrid(event_col="event"), split(events))
        return model.recommend_from(events)

    expected = lists()
    # By then "taste" has been fitted once, and the lost blocks are needed for all that follows.
    with killing(client, "partial_sums", 2, tmp_path / "killed"):
        pd.testing.assert_frame_equal(lists(), expected, check_exact=True)


def test_blocks_are_shared_out_again_when_one_worker_holds_them_all(client):
    with tasks.Cluster() as cluster:
        first, second = client.nthreads()
        blocks = client.map(abs, range(6), workers=[first], pure=False)
        client.gather(blocks)
        assert cluster.homes(blocks) == {first: [0, 1, 2], second: [3, 4, 5]}


# Errors.


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("user", None),
        ("item", 7),
        ("item", b"tea"),
        ("rating", np.nan),
        ("rating", np.inf),
        ("rating", "good"),
        ("time", pd.NaT),
    ],
)
def test_a_bad_row_gives_the_one_machine_error(client, log, column, value):
    rows = log.astype({column: object}) if column != "time" else log.copy()
    rows.loc[1800, column] = value
    rows.loc[1801, "item"] = rows.loc[0, "item"]
    model = wals(half_life="300D")
    with pytest.raises((TypeError, ValueError), match=column) as here:
        fit_here(model, rows)
    with pytest.raises(here.type) as there:
        distributed.fit(model, split(rows, 0, 900, 1800), y="rating")
    assert str(there.value) == str(here.value)


def test_a_time_far_in_the_future_counts_as_now(client, log):
    rows = log.assign(time=log["time"].where(np.arange(len(log)) != 7, pd.Timestamp("2099-01-01")))
    found = distributed.fit(wals(half_life="300D"), split(rows, 0, 900, 1800), y="rating")
    expected = fit_here(
        wals(half_life="300D"), rows.assign(time=rows["time"].clip(upper=log["time"].max()))
    )
    np.testing.assert_allclose(found.loss_curve_, expected.loss_curve_, rtol=1e-3)


def test_strings_in_one_partition_and_numbers_in_another(client, log):
    with pytest.raises(ValueError, match="X column 'user' mixes strings and numbers"):
        distributed.fit(wals(), of_parts(log, log.assign(user=1)))


def test_a_failed_fit_leaves_the_model_as_it_was(client, log):
    model = fit_here(wals(), log)
    before = dict(vars(model))
    with pytest.raises(ValueError, match="y sums to 0 for every pair"):
        distributed.fit(model, split(log[:50].assign(rating=0), 20), y="rating")
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (ratings(solver="sgd"), "rating", "solver='sgd' is not supported on a cluster"),
        (wals(item_features=np.eye(3)), None, "item_features is not supported on a cluster"),
        (wals(item_ids="id"), None, "item_ids is not supported on a cluster"),
        (wals(half_life="1D", time_col="user"), None, "time_col='user' holds"),
        (wals(half_life=3), None, "half_life=3 has no unit"),
        (wals(k=0), None, "k must be"),
        (MostPopular(), None, "got MostPopular"),
        (ratings(), None, "CollaborativeFilter requires y"),
        (wals(), "stars", "y must be the name .* got 'stars'"),
        (wals(), np.ones(3), "y must be the name .* got a ndarray"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(client, log, model, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        distributed.fit(model, split(log), y=y)


def test_bad_arguments(client, log):
    model, frame = fit_here(wals(), log), split(log)
    with pytest.raises(ValueError, match="frame has 0 rows"):
        distributed.fit(wals(), of_parts(log[:0], log[:0]))
    for call in (distributed.fit, distributed.recommend):
        with pytest.raises(TypeError, match=r"must be a Dask DataFrame.* got pandas\.DataFrame"):
            call(model, log)
    with pytest.raises(NotFittedError):
        distributed.recommend(wals(), frame)
    with pytest.raises(TypeError, match="best_estimator_"):
        distributed.recommend(GridSearchCV(model, {}), frame)
    with pytest.raises(ValueError, match="n must be"):
        distributed.recommend(model, frame, 0)
    with pytest.raises(ValueError, match="user ids are strings"):
        distributed.recommend(model, split(log.assign(user=1))).compute()
