"""Functions that only kernels call. Each is optimised once, as a part of its kernel.

numba's own `jit` would optimise a helper and make machine code of it, and then do so again for each
function above it.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused. NaN and infinity keep their meaning, which the solvers
# need in order to notice divergence.
OPTIONS: dict[str, Any] = {
    "nopython": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Counting references to arrays would cost more than a step on one pair.
    "_nrt": False,
}


class _Part(JITCodeLibrary):
    """Code that is only linked into other code. If numba renames a step, it is merely slower."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def helper(function: Function) -> Function:
    """Let kernels call a function that allocates nothing. It is inlined."""
    return _register(function, inline=True)


def routine(function: Function) -> Function:
    """A helper that is not inlined, since one long function is slow to optimise.

    An array that is both an argument and written to must not be reached in any other way.
    """
    return _register(function, inline=False)


def _register(function: Function, inline: bool) -> Function:
    @cache
    def compiled(args: tuple[Any, ...]) -> Any:
        options = OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        # Without `noalias`, a routine would read its references again after every write.
        flags.no_compile, flags.noalias = True, not inline
        typing, target = cpu_target.typing_context, cpu_target.target_context
        part = _Part(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, args, None, flags, {}, part)

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: tuple[Any, ...], kws: Any) -> Any:
            # Otherwise each constant argument would bring a variant of its own.
            return compiled(tuple(map(types.unliteral, args))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    infer_global(function, types.Function(Template))
    return function
