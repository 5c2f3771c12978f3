"""A factor row as one LLVM vector of float32, so that the solvers' vectors stay in registers.

Inside a kernel, `load` gives a value that supports `+ - * /` with other vectors and with
scalars, lane by lane. LLVM lowers the type to whatever vector unit the CPU has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
MAX_K = 2000
Width = tuple[int, ...]

# numba's own annotations count the typing context among the arguments of a call.
intrinsic: Callable[..., Any] = extending.intrinsic

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FAST = ("contract", "reassoc")


def padded(k: int) -> int:
    """The row length that holds k numbers. There are few, since each is compiled apart."""
    step = LANES if k <= 128 else 1 << (k - 1).bit_length() - 3
    return -(-k // step) * step


def width_of(matrix: np.ndarray) -> Width:
    """A row's length in a form that numba sees at compile time: the length of a tuple."""
    return (0,) * (matrix.shape[-1] // LANES)


def zero_rows(n: int, k: int, dtype: type = np.float32) -> np.ndarray:
    """An n × padded(k) matrix that starts on a cache line."""
    size = n * padded(k)
    raw = np.zeros(size + 64, dtype)
    start = -raw.ctypes.data % 64 // raw.itemsize
    return raw[start : start + size].reshape(n, padded(k))


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """A copy of `matrix` in the layout of `zero_rows`."""
    rows = zero_rows(*matrix.shape)
    rows[:, : matrix.shape[1]] = matrix
    return rows


class Vector(types.Type):
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"Vector{size}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.size))


def _row(context: Any, builder: Any, signature: Any, args: Any, size: int) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    start = builder.gep(matrix.data, [builder.mul(row, row.type(size))])
    return builder.bitcast(start, ir.VectorType(context.get_data_type(signature.args[0].dtype), size).as_pointer())


def _is_rows(matrix: Any, *dtypes: Any) -> bool:
    return matrix.dtype in (types.float32, *dtypes) and matrix.layout == "C"


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _spread(context: Any, builder: Any, value: Any, kind: Any, size: int) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), scalar, _INT(0))
    return _pick(builder, single, [0] * size)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, width: Any) -> Any:
    """matrix[row], of float32 or int16."""
    size = LANES * len(width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_row(context, builder, signature, args, size), align=2)
        if matrix.dtype == types.int16:
            return builder.sitofp(value, ir.VectorType(_FLOAT, size))
        return value

    return (Vector(size)(matrix, row, width), generate) if _is_rows(matrix, types.int16) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """matrix[row] = vector"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature, args, vector.size), align=4)

    return (types.void(matrix, row, vector), generate) if _is_rows(matrix) else None


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, width: Any) -> Any:
    """Start to bring matrix[row] into the cache. The CPU follows a long row by itself."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        start = builder.bitcast(_row(context, builder, signature, args, LANES * len(width)), byte)
        kind = ir.FunctionType(ir.VoidType(), [byte, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(min(-(-len(width) * matrix.dtype.bitwidth // 32), 8)):
            builder.call(fetch, [builder.gep(start, [_INT(64 * line)]), _INT(0), _INT(3), _INT(1)])

    return types.void(matrix, row, width), generate


@intrinsic
def zeros(typing: Any, width: Any) -> Any:
    size = LANES * len(width)
    return Vector(size)(width), lambda *_: ir.VectorType(_FLOAT, size)(None)


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Long rows get several running sums, so that the multiply-adds do not queue up.
        sums: list[Any] = [None] * min(4, -(-left.size // 64))
        for n, start in enumerate(range(0, left.size, LANES)):
            a, b = (_pick(builder, arg, range(start, start + LANES)) for arg in args)
            term, slot = builder.fmul(a, b, flags=_FAST), n % len(sums)
            sums[slot] = term if n < len(sums) else builder.fadd(sums[slot], term, flags=_FAST)
        total = sums.pop()
        for part in sums:
            total = builder.fadd(total, part, flags=_FAST)
        for half in (8, 4, 2, 1):
            low, high = (_pick(builder, total, range(at, at + half)) for at in (0, half))
            total = builder.fadd(low, high)
        return builder.extract_element(total, _INT(0))

    return types.float32(left, right), generate


def _define(operators: list[Callable[..., Any]], instruction: str) -> None:
    def typer(context: Any) -> Callable[..., Any]:
        def result(left: Any, right: Any) -> Any:
            vectors = {kind for kind in (left, right) if not isinstance(kind, types.Number)}
            return vectors.pop() if [type(kind) for kind in vectors] == [Vector] else None

        return result

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = signature.return_type.size
        left, right = (_spread(context, builder, args[n], signature.args[n], size) for n in (0, 1))
        return getattr(builder, instruction)(left, right, flags=("contract",))

    for function in operators:
        type_callable(function)(typer)
        for kinds in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
            lower_builtin(function, *kinds)(generate)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")
_define([operator.truediv], "fdiv")
