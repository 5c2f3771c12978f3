"""A factor row as one value made of LLVM vectors, so that the solvers' vectors stay in registers.

Inside a kernel, `load` gives a value that supports `+ - * /` with other vectors and with
scalars, lane by lane. LLVM lowers the type to whatever vector unit the CPU has.
"""

import operator
from collections.abc import Callable, Iterator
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
_BLOCK, _FOUR = ir.VectorType(_FLOAT, LANES), ir.VectorType(_FLOAT, 4)
_FUSED = ("contract",)
# Rows of up to this many blocks are short enough to be kept in registers.
FEW_BLOCKS = 8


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


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _read_again(context: Any, builder: Any, matrix: Any, n_blocks: int) -> None:
    """Before rows' second use. If they do not fit in registers, reading them again is cheaper than
    the copy on the stack that LLVM would make. Short ones of integers cost more to convert."""
    is_cramped = matrix.dtype == types.float32 and not _has(context, "avx512f")
    if n_blocks > (2 if is_cramped else FEW_BLOCKS):
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if _has(context, "avx"):
        # Or vectors that spill may straddle cache lines, depending on where the stack begins.
        # llvmlite writes the alignment only beside some other attribute.
        builder.function.attributes.alignstack = 64
        builder.function.attributes.add("nounwind")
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
    """`load`, for a row's second use."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _read_again(context, builder, matrix, len(width))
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


def _entries(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    """The address of entry args[1] of the flat array args[0], as that of a `kind`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


def _from_four(builder: Any, four: Any) -> Any:
    block = _shuffle(builder, four, _FOUR(None), [min(lane, 4) for lane in range(LANES)])
    return cgutils.pack_array(builder, [block])


@intrinsic
def load_four(typing: Any, array: Any, at: Any) -> Any:
    """array[at : at + 4], as the first lanes of one block."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _entries(context, builder, signature, args, _FOUR)
        return _from_four(builder, builder.load(address, align=4))

    return (Vector(1)(array, at), generate) if _is_rows(array) else None


@intrinsic
def store_four(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """array[at : at + 4] = the vector's first lanes"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        block = builder.extract_value(args[2], 0)
        address = _entries(context, builder, signature, args, _FOUR)
        builder.store(_shuffle(builder, block, block, range(4)), address, align=4)

    return (types.void(array, at, vector), generate) if _is_rows(array) else None


@intrinsic
def load_until(typing: Any, array: Any, at: Any, stop: Any) -> Any:
    """array[at:stop] as one block, cut short or filled up with zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, count = ir.VectorType(_INT, LANES), builder.sub(args[2], args[1])
        single = builder.insert_element(lanes(None), builder.trunc(count, _INT), _INT(0))
        counts = _shuffle(builder, single, single, [0] * LANES)
        mask = builder.icmp_signed("<", lanes(list(range(LANES))), counts)
        values = [_entries(context, builder, signature, args, _BLOCK), _INT(4), mask, _BLOCK(None)]
        kind = ir.FunctionType(_BLOCK, [value.type for value in values])
        masked = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.load.v16f32.p0")
        return cgutils.pack_array(builder, [builder.call(masked, values)])

    return (Vector(1)(array, at, stop), generate) if _is_rows(array) else None


def _fetch(builder: Any, address: Any, locality: int) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    builder.call(fetch, [pointer, _INT(0), _INT(locality), _INT(1)])


@intrinsic
def prefetch_entry(typing: Any, array: Any, at: Any) -> Any:
    """Start to bring array[at] into L1. It does no harm if that lies outside the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _fetch(builder, _entries(context, builder, signature, args, _INT), 3)

    return types.void(array, at), generate


def _prefetcher(locality: int) -> Any:
    """Start to bring matrix[row] into a cache. Past 2 kB the CPU follows by itself."""

    def typer(typing: Any, matrix: Any, row: Any, width: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            addresses = _addresses(context, builder, signature, args, len(width))
            for line in addresses[:: 32 // matrix.dtype.bitwidth][:32]:
                _fetch(builder, line, locality)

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


def _add_halves(builder: Any, vector: Any, n_lanes: int) -> Any:
    """Again and again, until so many lanes are left."""
    while (half := vector.type.count // 2) >= n_lanes:
        low, high = (_shuffle(builder, vector, vector, range(at, at + half)) for at in (0, half))
        vector = builder.fadd(low, high, flags=_FUSED)
    return vector


def _fold(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    """In each four lanes of both blocks, add the last two to the first two, and mix the sums.

    No lane leaves its 128 bits, so each shuffle is one cheap instruction.
    """
    lanes = np.add.outer(range(0, LANES, 4), order).ravel()
    halves = (_shuffle(builder, first, second, (lanes + at).tolist()) for at in (0, 2))
    return builder.fadd(*halves, flags=_FUSED)


@intrinsic
def total(typing: Any, block: Any) -> Any:
    """The sum of one block's lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        summed = _add_halves(builder, builder.extract_value(args[0], 0), 1)
        return builder.extract_element(summed, _INT(0))

    return (types.float32(block), generate) if block.n_blocks == 1 else None


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_add_halves(builder, _products(builder, *args), 1), _INT(0))

    return types.float32(left, right), generate


def _load_rows(context: Any, builder: Any, signature: Any, args: Any) -> Iterator[Any]:
    """Rows args[2] of the matrix args[1], as vectors like args[0]."""
    vector, matrix, rows = signature.args[:3]
    for row in cgutils.unpack_tuple(builder, args[2]):
        yield _load(context, builder, vector(matrix, rows.dtype), [args[1], row])


@intrinsic
def four_dots(typing: Any, vector: Any, matrix: Any, rows: Any) -> Any:
    """matrix[rows] @ vector, as the first lanes of a block. The rows share the adding of lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = _load_rows(context, builder, signature, args)
        sums = [_products(builder, args[0], row) for row in loaded]
        low, high = (_fold(builder, sums[n], sums[n + 1], [0, LANES, 1, LANES + 1]) for n in (0, 2))
        folded = _fold(builder, low, high, [0, 1, LANES, LANES + 1])
        return _from_four(builder, _add_halves(builder, folded, 4))

    fits = _is_rows(matrix, types.int16) and len(rows) == 4
    return (Vector(1)(vector, matrix, rows), generate) if fits else None


@intrinsic
def plus_rows(typing: Any, vector: Any, matrix: Any, rows: Any, multiples: Any) -> Any:
    """vector + multiples @ matrix[rows], for the first lanes of `multiples`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _read_again(context, builder, matrix, vector.n_blocks)
        sums, block = cgutils.unpack_tuple(builder, args[0]), builder.extract_value(args[3], 0)
        for lane, row in enumerate(_load_rows(context, builder, signature, args)):
            multiple = _shuffle(builder, block, block, [lane] * LANES)
            for n, part in enumerate(cgutils.unpack_tuple(builder, row)):
                term = builder.fmul(multiple, part, flags=_FUSED)
                sums[n] = builder.fadd(sums[n], term, flags=_FUSED)
        return cgutils.pack_array(builder, sums)

    signature = vector(vector, matrix, rows, multiples)
    return (signature, generate) if _is_rows(matrix, types.int16) else None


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
