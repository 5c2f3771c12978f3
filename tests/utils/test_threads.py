"""The thread pool."""

import threading

import pytest

from sklearn_recsys._utils.threads import Threads


def test_an_interrupt_stops_the_other_threads():
    started, before = [], threading.active_count()

    def task(n):
        started.append(n)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt), Threads(2) as threads:
        threads.map(task, range(1000))
    assert len(started) < 1000
    assert threading.active_count() <= before
