"""A child that is forked while another thread works does not wait for that thread."""

import multiprocessing
import threading
import time

import pytest
from numba.core.compiler_lock import global_compiler_lock

from sklearn_recsys import WALS
from sklearn_recsys._base.turns import taking_turns
from sklearn_recsys._utils import blas

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


@pytest.mark.parametrize("lock", ["blas", "compiler", "update"])
def test_a_child_works_whatever_another_thread_held(small, lock):
    model, is_held = WALS(k=2).fit(small.X).partial_fit(small.X[:9]), threading.Event()
    locks = {"blas": blas._lock, "compiler": global_compiler_lock, "update": taking_turns(model)}

    def hold():
        with locks[lock]:
            is_held.set()
            time.sleep(0.2)

    def work():
        with global_compiler_lock:
            model.partial_fit(small.X[:9]).recommend()

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    (thread := threading.Thread(target=hold)).start()
    is_held.wait()
    child.start()
    child.join(60)
    thread.join()
    assert child.exitcode == 0
