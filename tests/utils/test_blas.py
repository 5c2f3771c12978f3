"""BLAS is held to one thread while we work, and is the user's again afterwards."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController

from sklearn_recsys._utils.threads import Threads

BLAS = ThreadpoolController().select(user_api="blas")


def limits():
    return {library["num_threads"] for library in BLAS.info()}


@pytest.fixture
def on():
    """Runs a call on one of two threads that stay alive, with BLAS at three threads at first."""
    original = BLAS.limit()
    # A thread that has ended owns no limit.
    with ThreadPoolExecutor(1) as setter:
        setter.submit(BLAS.limit, limits=3).result()
    assert limits() == {3}
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield lambda n, *call: [first, second][n].submit(*call).result()
    with ThreadPoolExecutor(1) as setter:
        setter.submit(original.restore_original_limits).result()


def limit_to_two():
    return BLAS.limit(limits=2).__enter__()


def test_pools_that_overlap_restore_the_limit(on):
    early, late = on(0, Threads(1).__enter__), on(1, Threads(1).__enter__)
    on(0, early.__exit__)
    assert on(1, limits) == {1}
    on(1, late.__exit__)
    assert limits() == {3}


def test_another_thread_can_set_its_limit_after_a_fit(on):
    on(0, on(0, Threads(1).__enter__).__exit__)
    theirs = on(1, limit_to_two)
    assert on(1, limits) == {2}
    on(1, theirs.__exit__, None, None, None)


def test_a_limit_that_is_set_during_a_fit_holds_and_leaves_no_trace(on):
    ours, theirs = on(0, Threads(1).__enter__), on(1, limit_to_two)
    on(0, ours.__exit__)
    assert on(1, limits) == {2}
    on(1, theirs.__exit__, None, None, None)
    on(0, on(0, Threads(1).__enter__).__exit__)
    assert limits() == {3}


def test_a_limit_that_ends_during_a_fit_is_not_brought_back(on):
    theirs, ours = on(1, limit_to_two), on(0, Threads(1).__enter__)
    on(1, theirs.__exit__, None, None, None)
    on(0, ours.__exit__)
    assert limits() == {3}
