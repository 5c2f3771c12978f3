"""How a kernel is compiled: on first use, without the GIL, and cached on disk."""

import gc
import hashlib
import os
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target

from .helpers import OPTIONS, Function

_OPTIONS = OPTIONS | {"nogil": True}
_CACHE_ERRORS = (OSError, EOFError, UnpicklingError, ValueError)

# A child that was forked while another thread compiled would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and that makes no arrays."""
    return cast(Function, _Kernel(function, targetoptions=_OPTIONS))


def allocating_kernel(function: Function) -> Function:
    """A kernel that may make arrays. It takes longer to compile and to call."""
    return cast(Function, _Kernel(function, targetoptions=_OPTIONS | {"_nrt": True}))


class _Kernel(CPUDispatcher):
    """A function that has a cache file of its own for each CPU and each set of argument types.

    numba numbers the variants of a function as it writes them, so two processes that compile
    different variants at once can file one under the other's number.
    """

    overloads: Any

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, _no_collection():
            if signature not in self.overloads:
                variant = _variant(self.py_func, signature, self.targetoptions)
                self.add_overload(_compiled(variant, signature).overloads[signature])
        return self.overloads[signature].entry_point

    def __reduce__(self) -> Any:
        return self.py_func.__name__


@contextmanager
def _no_collection() -> Iterator[None]:
    """Compiling makes so many objects that looking for garbage would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compiled(variant: Any, signature: tuple[Any, ...]) -> Any:
    """Ready to run, even if the cache's disk is full or its file is damaged."""
    with suppress(*_CACHE_ERRORS):
        variant.compile(signature)
    # What was compiled before a failed write is still there to use.
    if variant.signatures:
        return variant
    try:
        # This empties the index of the variant's files, which numba would otherwise never replace.
        variant.recompile()
        variant.compile(signature)
    except _CACHE_ERRORS as error:
        warnings.warn(
            f"numba's cache in {variant.stats.cache_path} is damaged and cannot be repaired "
            f"({error!r}), so every process compiles again. Delete it, or set NUMBA_CACHE_DIR.",
            stacklevel=1,
        )
    if variant.signatures:
        return variant
    return numba.jit([signature], **variant.targetoptions)(variant.py_func)


def _variant(function: Any, key: object, options: dict[str, Any]) -> Any:
    twin = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    cpu = cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((key, cpu)).encode() + _sources())
    twin.__qualname__ += "_" + digest.hexdigest()[:12]
    try:
        return numba.jit(cache=True, **options)(twin)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder is writable.
        return numba.jit(**options)(twin)


@cache
def _sources() -> bytes:
    """numba notices a change in a kernel's own file only, not in the files that it builds on."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
