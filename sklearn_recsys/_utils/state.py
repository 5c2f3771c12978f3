"""A saved model's values, checked as they are read: the kernels trust every shape and index."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

FLOATS = np.float32, np.float64
INTEGERS = np.int32, np.int64


class State:
    """Values by name. A value that is missing or inconsistent is a ValueError."""

    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self._values, self._path = values, path

    def __getitem__(self, name: str) -> Any:
        self.require(name in self._values, name, "is missing")
        return self._values[name]

    def get(self, name: str) -> Any:
        """None for a value that older files lack."""
        return self._values.get(name)

    def require(self, condition: Any, name: str, problem: str) -> None:
        if not condition:
            raise ValueError(f"{self._path}{name} {problem}")

    def part(self, name: str) -> "State":
        self.require(isinstance(self[name], dict), name, "is not a group of values")
        return State(self[name], f"{self._path}{name}.")

    def number(self, name: str) -> float:
        value = self[name]
        self.require(isinstance(value, Real) and math.isfinite(value), name, "is not finite")
        return value

    def array(self, name: str, *shape: int | None, dtypes: Any = FLOATS, csr: bool = False) -> Any:
        """Finite values in this shape, where None is any length."""
        value = self[name]
        is_csr = csr and isinstance(value, sparse.csr_array)
        typed = (is_csr or isinstance(value, np.ndarray)) and value.dtype in dtypes
        self.require(typed, name, f"is not an array of {np.dtype(dtypes[-1])}")
        sizes = zip(shape, value.shape, strict=False)
        fits = value.ndim == len(shape) and all(size in (None, got) for size, got in sizes)
        self.require(fits, name, f"has the shape {value.shape}, where {shape} is needed")
        finite = value.dtype.kind != "f" or np.isfinite(value.data if is_csr else value).all()
        self.require(finite, name, "holds NaN or infinity")
        return value

    def sparse(self, name: str, *shape: int | None) -> Any:
        """A float32 CSR array."""
        self.require(isinstance(self[name], sparse.csr_array), name, "is not a sparse array")
        return self.array(name, *shape, dtypes=[np.float32], csr=True)

    def ids(self, name: str) -> np.ndarray:
        ids = self[name]
        flat = isinstance(ids, np.ndarray) and ids.ndim == 1 and len(ids)
        self.require(flat, name, "is not a flat array of ids")
        self.require((ids[1:] > ids[:-1]).all(), name, "is not sorted and distinct")
        return ids


def check_compressed(name: str, indptr: Any, indices: Any, n_lines: int, width: int) -> None:
    """Check the index arrays of a CSR or CSC matrix."""
    for array in (indptr, indices):
        if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype not in INTEGERS:
            raise ValueError(f"{name} has indices that are not a flat array of integers")
    ends = len(indptr) == n_lines + 1 and indptr[0] == 0 and indptr[-1] == len(indices)
    if not ends or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"{name} has row pointers that do not fit its shape")
    if len(indices) and not 0 <= indices.min() <= indices.max() < width:
        raise ValueError(f"{name} has an index outside its shape")
