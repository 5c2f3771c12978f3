"""Every kind of value that a file can hold. The first that matches a value writes it."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._utils.state import check_compressed
from . import arrow, encoder, estimators, frames, splitters, transformers
from .tree import RAW, Kind, Unsupported

_BIT_GENERATORS = ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"]
_SPARSE = {
    ("csr", True): sparse.csr_array,
    ("csr", False): sparse.csr_matrix,
    ("csc", True): sparse.csc_array,
    ("csc", False): sparse.csc_matrix,
}


def _collection(cls: type) -> Kind:
    return Kind(
        cls.__name__,
        lambda value: type(value) is cls,
        lambda value: {"items": list(value)},
        lambda items: cls(_listed(items)),
        holds=True,
    )


def _steps(cls: Any) -> Kind:
    fields = "start", "stop", "step"
    return Kind(
        cls.__name__,
        cls,
        lambda value: {name: getattr(value, name) for name in fields},
        lambda start, stop, step: cls(start, stop, step),
    )


def _spelled(cls: type, parse: Callable[[str], Any]) -> Kind:
    return Kind(
        cls.__name__.lower(),
        lambda value: type(value) is cls,
        lambda value: {"text": str(value)},
        lambda text: parse(text),
    )


def _listed(items: Any) -> list:
    # A range in its place would be expanded to any length.
    if not isinstance(items, list):
        raise ValueError(f"a list was expected, not a {type(items).__name__}")
    return items


def _build_objects(items: list, shape: list[int], is_text: bool) -> np.ndarray:
    array = np.fromiter(_listed(items), object).reshape(shape)
    return array.astype("T") if is_text else array


def _split_sparse(matrix: Any) -> dict[str, Any]:
    if matrix.ndim != 2:
        raise Unsupported(matrix)
    held = matrix if matrix.format == "csc" else matrix.tocsr()
    return {
        "format": matrix.format if matrix.format in ("csc", "coo", "lil", "dok") else "csr",
        "is_array": isinstance(matrix, sparse.sparray),
        "shape": [int(size) for size in matrix.shape],
        "data": held.data,
        "indices": held.indices,
        "indptr": held.indptr,
    }


def _build_sparse(
    format: str, is_array: bool, shape: list[int], data: Any, indices: Any, indptr: Any
) -> Any:
    layout = "csr" if format in ("coo", "lil", "dok") else format
    n_lines, width = shape if layout == "csr" else shape[::-1]
    check_compressed("a sparse matrix", indptr, indices, n_lines, width)
    if not isinstance(data, np.ndarray) or data.shape != indices.shape:
        raise ValueError("a sparse matrix does not have one value for each index")
    return _SPARSE[layout, is_array]((data, indices, indptr), tuple(shape)).asformat(format)


def _bit_generator(state: dict[str, Any]) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"random_state must use one of {', '.join(_BIT_GENERATORS)}")
    # NumPy reads at these positions without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("random_state has a position outside its buffer")
    generator = getattr(np.random, state["bit_generator"])(0)
    generator.state = state
    return generator


def _build_random_state(state: dict[str, Any]) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator


KINDS = [
    Kind(
        "scalar",
        lambda value: isinstance(value, np.generic) and value.dtype.kind in RAW,
        lambda value: {"dtype": value.dtype.str, "hex": value.tobytes().hex()},
        lambda dtype, hex: np.frombuffer(bytes.fromhex(hex), dtype)[0],
    ),
    _spelled(float, float),
    *map(_collection, [tuple, set, frozenset]),
    *map(_steps, [range, slice]),
    Kind(
        "dict",
        lambda value: type(value) is dict,
        lambda value: {"keys": list(value), "values": list(value.values())},
        lambda keys, values: dict(zip(_listed(keys), values, strict=True)),
        holds=True,
    ),
    Kind("bunch", Bunch, lambda value: {"values": dict(value)}, lambda values: Bunch(**values)),
    Kind("bytes", bytes, lambda value: {"hex": value.hex()}, lambda hex: bytes.fromhex(hex)),
    _spelled(Decimal, Decimal),
    _spelled(dt.date, dt.date.fromisoformat),
    _spelled(dt.time, dt.time.fromisoformat),
    _spelled(dt.datetime, dt.datetime.fromisoformat),
    Kind(
        "timedelta",
        lambda value: type(value) is dt.timedelta,
        lambda value: {"microseconds": value // dt.timedelta.resolution},
        dt.timedelta,
    ),
    Kind(
        "objects",
        lambda value: type(value) is np.ndarray and value.dtype.kind in "OT",
        lambda array: {
            "items": array.ravel().tolist(),
            "shape": list(array.shape),
            "is_text": array.dtype.kind == "T",
        },
        _build_objects,
    ),
    Kind(
        "dtype",
        lambda value: isinstance(value, np.dtype) and value.kind in RAW + "O",
        lambda dtype: {"name": dtype.str},
        lambda name: np.dtype(name),
    ),
    Kind("sparse", sparse.issparse, _split_sparse, _build_sparse),
    Kind(
        "generator",
        np.random.Generator,
        lambda generator: {"state": generator.bit_generator.state},
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
    Kind(
        "random_state",
        np.random.RandomState,
        lambda generator: {"state": generator.get_state(legacy=False)},
        _build_random_state,
    ),
    Kind("global_random", lambda value: value is np.random, lambda _: {}, lambda: np.random),
    *arrow.KINDS,
    *frames.KINDS,
    *estimators.KINDS,
    *encoder.KINDS,
    *splitters.KINDS,
    *transformers.KINDS,
]
