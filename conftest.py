"""What holds for the tests and for the examples in the package's docstrings alike."""

import gc

import numpy as np
import pytest

# They start first, so that both workers of `make test` end together. Those that start processes
# follow those that compile most kernels, or each process would compile them again.
SLOWEST = [
    "test_accuracy",
    "test_recommenders",
    "test_newcomers",
    "test_pages_and_reasons",
    "test_old_formats",
    "test_cluster_fitting",
    "test_cluster_hybrid",
    "test_docs",
    "test_examples",
]

# At its usual threshold, the garbage collector runs many times in every import and test.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*SLOWEST, item.path.stem].index(item.path.stem))


def pytest_collection_finish():
    """Each full garbage collection would otherwise go through all the modules and tests again."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """`random_state=None` draws from NumPy's global state, and no test may pass or fail by luck.

    A fixture would do this too late for the models that the tests of a module share.
    """
    np.random.seed(0)  # noqa: NPY002
