"""A factor row as one value made of LLVM vectors, so that the solvers' vectors stay in registers.

Inside a kernel, `load` gives a value that supports `+ - * /` with other vectors and with
scalars, lane by lane. LLVM lowers the type to whatever vector unit the CPU has.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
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
_BLOCK = ir.VectorType(_FLOAT, LANES)
_FUSED = ("contract",)
_FEW_BLOCKS = 8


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
    raw: np.ndarray = np.zeros(size + 64, dtype)
    start = -raw.ctypes.data % 64 // raw.itemsize
    return raw[start : start + size].reshape(n, padded(k))


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """A copy of `matrix` in the layout of `zero_rows`."""
    rows = zero_rows(*matrix.shape)
    rows[:, : matrix.shape[1]] = matrix
    return rows


class Vector(types.Type):
    """Blocks of 16 lanes. One long LLVM vector would be split into scalars wherever its length
    is not a power of two."""

    def __init__(self, n_blocks: int) -> None:
        self.n_blocks = n_blocks
        super().__init__(f"Vector{n_blocks}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(_BLOCK, vector.n_blocks))


def _addresses(context: Any, builder: Any, signature: Any, args: Any, n_blocks: int) -> list[Any]:
    """Of the blocks of row args[1] of the matrix args[0]."""
    kind = signature.args[0]
    block = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    data = builder.bitcast(
        context.make_array(kind)(context, builder, args[0]).data, block.as_pointer()
    )
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    first = builder.gep(data, [builder.mul(row, row.type(n_blocks))])
    return [builder.gep(first, [_INT(n)]) for n in range(n_blocks)]


def _is_rows(matrix: Any, *dtypes: Any) -> bool:
    return matrix.dtype in (types.float32, *dtypes) and matrix.layout == "C"


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _blocks(context: Any, builder: Any, value: Any, kind: Any, n_blocks: int) -> list[Any]:
    """Of a vector, or of a scalar in every lane."""
    if isinstance(kind, Vector):
        return cgutils.unpack_tuple(builder, value, n_blocks)
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(_BLOCK(None), scalar, _INT(0))
    return [_shuffle(builder, single, single, [0] * LANES)] * n_blocks


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _addresses(context, builder, signature, args, signature.return_type.n_blocks)
    blocks = [builder.load(address, align=1) for address in addresses]
    if signature.args[0].dtype != types.float32:
        blocks = [builder.sitofp(block, _BLOCK) for block in blocks]
    return cgutils.pack_array(builder, blocks)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, width: Any) -> Any:
    """matrix[row], of float32, int16 or int8."""
    signature = Vector(len(width))(matrix, row, width)
    return (signature, _load) if _is_rows(matrix, types.int16, types.int8) else None


@intrinsic
def reload(typing: Any, matrix: Any, row: Any, width: Any) -> Any:
    """`load`, for a row's second use. A short row is still in registers. A long one is read
    again, which is cheaper than the copy on the stack that LLVM would otherwise make."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if len(width) > _FEW_BLOCKS:
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)
        return _load(context, builder, signature, args)

    signature = Vector(len(width))(matrix, row, width)
    return (signature, generate) if _is_rows(matrix, types.int16) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """matrix[row] = vector"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for n, address in enumerate(_addresses(context, builder, signature, args, vector.n_blocks)):
            builder.store(builder.extract_value(args[2], n), address, align=4)

    return (types.void(matrix, row, vector), generate) if _is_rows(matrix) else None


def _prefetcher(locality: int) -> Any:
    """Start to bring matrix[row] into a cache. Past 2 kB the CPU follows by itself."""

    def typer(typing: Any, matrix: Any, row: Any, width: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
            fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            addresses = _addresses(context, builder, signature, args, len(width))
            for line in addresses[:: 32 // matrix.dtype.bitwidth][:32]:
                pointer = builder.bitcast(line, cgutils.voidptr_t)
                builder.call(fetch, [pointer, _INT(0), _INT(locality), _INT(1)])

        return types.void(matrix, row, width), generate

    return intrinsic(typer)


# Into L1, and into L2 only. A CPU can wait for several times as many lines for L2 at once.
prefetch, prefetch_far = _prefetcher(3), _prefetcher(2)


@intrinsic
def zeros(typing: Any, width: Any) -> Any:
    return Vector(len(width))(width), lambda *_: ir.ArrayType(_BLOCK, len(width))(None)


def _products(builder: Any, left: Any, right: Any) -> Any:
    """One block whose lanes sum to the dot product."""
    pairs = zip(*(cgutils.unpack_tuple(builder, side) for side in (left, right)), strict=True)
    terms = [builder.fmul(a, b, flags=_FUSED) for a, b in pairs]
    # Long rows get several running sums, so that the multiply-adds do not queue up.
    add, n_sums = partial(builder.fadd, flags=_FUSED), min(4, -(-len(terms) // 4))
    return reduce(add, [reduce(add, terms[n::n_sums]) for n in range(n_sums)])


def _add_halves(builder: Any, vector: Any) -> Any:
    half = vector.type.count // 2
    halves = (_shuffle(builder, vector, vector, range(at, at + half)) for at in (0, half))
    return builder.fadd(*halves, flags=_FUSED)


def _add_neighbors(builder: Any, first: Any, second: Any) -> Any:
    """For vectors of 8 lanes, in the order of x86's horizontal add, which is one instruction."""
    even = np.array([0, 2, 8, 10, 4, 6, 12, 14])
    sides = (_shuffle(builder, first, second, lanes.tolist()) for lanes in (even, even + 1))
    return builder.fadd(*sides, flags=_FUSED)


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = _products(builder, *args)
        while total.type.count > 1:
            total = _add_halves(builder, total)
        return builder.extract_element(total, _INT(0))

    return types.float32(left, right), generate


@intrinsic
def store_dots(typing: Any, out: Any, at: Any, vector: Any, matrix: Any, rows: Any) -> Any:
    """out[at : at + 4] = matrix[rows] @ vector, for four rows, which share the adding of lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        loading, sums = vector(matrix, rows.dtype), []
        for row in cgutils.unpack_tuple(builder, args[4]):
            loaded = _load(context, builder, loading, [args[3], row])
            sums.append(_add_halves(builder, _products(builder, args[2], loaded)))
        pairs = (_add_neighbors(builder, *sums[n : n + 2]) for n in (0, 2))
        dots = _add_halves(builder, _add_neighbors(builder, *pairs))
        first = builder.gep(context.make_array(out)(context, builder, args[0]).data, [args[1]])
        builder.store(dots, builder.bitcast(first, dots.type.as_pointer()), align=4)

    fits = _is_rows(out) and _is_rows(matrix, types.int16) and len(rows) == 4
    return (types.void(out, at, vector, matrix, rows), generate) if fits else None


def _define(operators: list[Callable[..., Any]], instruction: str) -> None:
    def typer(context: Any) -> Callable[..., Any]:
        def result(left: Any, right: Any) -> Any:
            vectors = {kind for kind in (left, right) if not isinstance(kind, types.Number)}
            return vectors.pop() if [type(kind) for kind in vectors] == [Vector] else None

        return result

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n_blocks, operate = signature.return_type.n_blocks, getattr(builder, instruction)
        sides = (_blocks(context, builder, args[n], signature.args[n], n_blocks) for n in (0, 1))
        blocks = [operate(a, b, flags=_FUSED) for a, b in zip(*sides, strict=True)]
        return cgutils.pack_array(builder, blocks)

    for function in operators:
        type_callable(function)(typer)
        for kinds in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
            lower_builtin(function, *kinds)(generate)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")
_define([operator.truediv], "fdiv")
