"""Cross-validation splitters, which a model may hold as a parameter."""

import inspect
from typing import Any

from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit

from ..model_selection import LeaveLastOut, PerUserKFold, TimeSplit
from .tree import Kind

# The names are the file format. Each class keeps its arguments under their own names.
_SPLITTERS: dict[str, type] = {
    "LeaveLastOut": LeaveLastOut,
    "PerUserKFold": PerUserKFold,
    "TimeSplit": TimeSplit,
    "KFold": KFold,
    "PredefinedSplit": PredefinedSplit,
    "ShuffleSplit": ShuffleSplit,
    "TimeSeriesSplit": TimeSeriesSplit,
}


def _split(splitter: Any) -> dict[str, Any]:
    cls = type(splitter)
    parameters = {name: getattr(splitter, name) for name in inspect.signature(cls).parameters}
    return {"name": cls.__name__, "parameters": parameters}


def build(name: str, parameters: dict[str, Any]) -> Any:
    return _SPLITTERS[name](**parameters)


KINDS = [Kind("splitter", lambda value: type(value) in _SPLITTERS.values(), _split, build)]
