"""How a kernel is compiled: on first use, without the GIL, and cached on disk."""

import hashlib
import os
import types
import warnings
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused. NaN and infinity keep their meaning, which the solvers
# need in order to notice divergence.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_CACHE_ERRORS = (OSError, EOFError, UnpicklingError)

# A child that was forked while another thread compiled would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    Counting references to its arrays would cost more than a step on one pair.
    """
    options: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, with a cache file for each CPU and argument types.

    numba numbers the variants of a function as it writes them, so two processes that compile
    different variants at once can file one under the other's number.
    """
    variants: dict[tuple[Any, ...], Any] = {}

    @wraps(function)
    def call(*args: Any) -> Any:
        key = tuple(map(_kind, args))
        if key not in variants:
            variants[key] = _variant(function, key)
        try:
            return variants[key](*args)
        except _CACHE_ERRORS:
            # The cache's disk is full or its file is damaged, and the kernel has not yet run.
            # What was compiled before a failed write is still there to use.
            if not variants[key].signatures:
                variants[key] = _repaired(variants[key], args)
        return variants[key](*args)

    return cast(Function, call)


def _repaired(variant: Any, args: tuple[Any, ...]) -> Callable[..., Any]:
    """The variant with its damaged cache file written afresh or, failing that, with no cache."""
    try:
        # This empties the index of the variant's files, which numba would otherwise never replace.
        variant.recompile()
        variant.compile(tuple(map(numba.typeof, args)))
    except _CACHE_ERRORS as error:
        warnings.warn(
            f"numba's cache in {variant.stats.cache_path} is damaged and cannot be repaired "
            f"({error!r}), so every process compiles again. Delete it, or set NUMBA_CACHE_DIR.",
            stacklevel=1,
        )
    return variant if variant.signatures else numba.njit(**_OPTIONS)(variant.py_func)


def _kind(value: object) -> object:
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype.char, value.ndim, flags.c_contiguous, flags.writeable
    if type(value) is tuple:
        return tuple(map(_kind, value))
    if isinstance(value, tuple):
        # A named tuple's arrays are of fixed types, and are too many to look at in every call.
        return type(value).__name__, *(len(field) for field in value if type(field) is tuple)
    return type(value).__name__


def _variant(function: Any, key: object) -> Callable[..., Any]:
    twin = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    cpu = cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((key, cpu)).encode() + _sources())
    twin.__qualname__ += "_" + digest.hexdigest()[:12]
    try:
        return numba.njit(cache=True, **_OPTIONS)(twin)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder is writable.
        return numba.njit(**_OPTIONS)(twin)


@cache
def _sources() -> bytes:
    """numba notices a change in a kernel's own file only, not in the files that it builds on."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
