"""From Python values to a JSON tree and a list of arrays, and back.

None, booleans, integers, finite floats, strings and lists are themselves. Anything else is a node
{"type": tag, field: value, ...}, as its `Kind` describes. Tags and fields are the file format.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

_PLAIN = {type(None), bool, int, str}
# Booleans, numbers, times and fixed-width text: what .npy holds without pickle.
RAW = "biufcmMSU"


class Unsupported(Exception):
    """A value that a file cannot hold."""

    def __init__(self, value: Any) -> None:
        self.what = getattr(value, "__qualname__", f"an object of type {type(value).__name__}")
        # The names under which it was found, innermost first.
        self.places: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(reversed(self.places))} holds {self.what}"


@dataclass(frozen=True)
class Kind:
    """How one sort of value is taken apart into named fields, and built from them."""

    tag: str
    matches: type | Callable[[Any], bool]
    split: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]
    # True if `build` keeps its fields without copying them. Only then may a field refer to an
    # earlier value; otherwise a small file could ask for many copies of one large array.
    holds: bool = False


class Writer:
    def __init__(self, kinds: list[Kind]) -> None:
        self.arrays: list[np.ndarray] = []
        self._kinds = kinds
        # The value is kept beside its node so that its id is not reused.
        self._seen: dict[int, tuple[int, Any, dict]] = {}
        self._open: set[int] = set()

    def write(self, value: Any, shared: bool = True) -> Any:
        if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, str):
            return str.__str__(value)
        if id(value) in self._open:
            raise Unsupported(value)
        if shared and id(value) in self._seen:
            number, _, node = self._seen[id(value)]
            node["id"] = number
            return {"type": "same", "as": number}
        self._open.add(id(value))
        if type(value) is list:
            plain = set(map(type, value)) <= _PLAIN
            written: Any = value if plain else [self.write(item, shared) for item in value]
        else:
            written = self._node(value, shared)
            if shared:
                self._seen[id(value)] = len(self._seen), value, written
        self._open.remove(id(value))
        return written

    def _node(self, value: Any, shared: bool) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and value.dtype.kind in RAW and not np.ma.isMA(value):
            self.arrays.append(np.asarray(value))
            return {"type": "array", "number": len(self.arrays) - 1}
        if type(value) is dict and set(map(type, value)) <= {str}:
            return {"type": "names", "values": self._named(value, shared, True)}
        for kind in self._kinds:
            test = kind.matches
            if isinstance(value, test) if isinstance(test, type) else test(value):
                return {"type": kind.tag, **self._named(kind.split(value), shared and kind.holds)}
        raise Unsupported(value)

    def _named(self, values: dict[str, Any], shared: bool, report: bool = False) -> dict[str, Any]:
        written = {}
        for name, value in values.items():
            try:
                written[name] = self.write(value, shared)
            except Unsupported as error:
                error.places += [name] * report
                raise
        return written


class Reader:
    def __init__(self, kinds: list[Kind], arrays: dict[int, np.ndarray]) -> None:
        self._kinds = {kind.tag: kind for kind in kinds}
        self._arrays = arrays
        self._seen: dict[int, Any] = {}

    def read(self, node: Any, shared: bool = True) -> Any:
        if isinstance(node, list):
            plain = set(map(type, node)) <= _PLAIN
            return node if plain else [self.read(item, shared) for item in node]
        if not isinstance(node, dict):
            return node
        fields = dict(node)
        tag, number = fields.pop("type"), fields.pop("id", None)
        if tag == "same" and shared:
            return self._seen[fields["as"]]
        if tag == "array":
            value: Any = self._arrays.pop(fields["number"])
        elif tag == "names":
            value = self._named(fields["values"], shared)
        elif tag in self._kinds:
            kind = self._kinds[tag]
            value = kind.build(**self._named(fields, shared and kind.holds))
        else:
            raise ValueError(f"it has a value of the unexpected type {tag!r}")
        if number is not None:
            self._seen[number] = value
        return value

    def _named(self, nodes: dict[str, Any], shared: bool) -> dict[str, Any]:
        return {name: self.read(node, shared) for name, node in nodes.items()}
