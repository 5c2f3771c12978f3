"""The hybrid's own view of a frame whose ids are positions."""

from dataclasses import replace

import numpy as np

from sklearn_recsys._backend.local import LocalBackend
from sklearn_recsys._data.clock import Clock, Moments, Pace
from sklearn_recsys._data.events import Events, Rows
from sklearn_recsys._models.hybrid.fit.survey import find_facts
from sklearn_recsys._models.hybrid.history import History
from sklearn_recsys._models.hybrid.training import Training
from sklearn_recsys._utils.threads import Threads


def events_of(log, shape):
    users, items = (log[name].to_numpy(np.int32) for name in ("user", "item"))
    types = log["event"].to_numpy(np.int8) if "event" in log else None
    y, times = (log[name].to_numpy(float) for name in ("y", "time"))
    return Events.of(Rows(users, items, y, None, times, types), shape)


def history_of(log, shape, is_target=(True,), **facts):
    events = events_of(log, shape)
    clock = Clock("time", np.zeros(1), Pace.ending(Moments.of(events.times)))
    found = find_facts(events, np.array(is_target), clock)
    return History(events, replace(found, **facts))


def training_of(history, features=None):
    return Training(history, history.facts, features, LocalBackend(Threads(1)))
