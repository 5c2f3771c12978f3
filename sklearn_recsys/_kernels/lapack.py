"""SciPy's BLAS and LAPACK inside kernels, on C-ordered float64 matrices.

numba's own `np.linalg` takes seconds to compile and allocates on every call.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from .helpers import helper

_INT = ir.IntType(32)


def _routine(library: str, name: str) -> Any:
    """Bind a Fortran routine by symbol, since a kernel that holds an address cannot be cached."""
    symbol = f"sklearn_recsys_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    @intrinsic
    def call(typing: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[0])
            pointers = []
            for kind, value in zip(arguments, values, strict=True):
                if isinstance(kind, types.Array):
                    pointer = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    pointer = cgutils.alloca_once_value(builder, builder.trunc(value, _INT))
                else:
                    pointer = cgutils.alloca_once_value(builder, value)
                pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)
            # LAPACK reports through its last argument.
            return builder.load(builder.bitcast(pointers[-1], _INT.as_pointer()))

        return types.int32(arguments), generate

    return call


_dgemm, _dposv = _routine("blas", "dgemm"), _routine("lapack", "dposv")
# A one-letter option is the first byte of an integer, whichever the machine's byte order.
_N, _T, _L = (ord(letter) * 0x01010101 for letter in "NTL")


@helper
def add_product(left: np.ndarray, right: np.ndarray, rows: int, out: np.ndarray) -> None:
    """out += left[:rows].T @ right[:rows]"""
    d = len(out)
    _dgemm((_N, _T, d, d, rows, 1.0, right, d, left, d, 1.0, out, d))


@helper
def solve(matrix: np.ndarray, vectors: np.ndarray) -> bool:
    """Overwrite each row v of `vectors` with matrix⁻¹ v, for a positive semi-definite `matrix`.

    A ridge far below any real penalty gives a singular system a finite solution.
    """
    d = len(matrix)
    trace = 0.0
    for a in range(d):
        trace += matrix[a, a]
    for a in range(d):
        matrix[a, a] += 1e-12 * matrix[a, a] + 1e-15 * trace + 1e-300
    return d == 0 or _dposv((_L, d, len(vectors), matrix, d, vectors, d, 0)) == 0
