"""A named tuple of many arrays, passed to helpers as one pointer.

numba passes a tuple as all of its numbers, seven or more an array, which is slow to compile.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

from .vector import intrinsic


class Reference(types.Type):
    """It is read as the tuple is: by name or, if its fields are all of one type, by position."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        pointer = manager.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@intrinsic
def by_reference(typing: Any, value: Any) -> Any:
    """It holds until the kernel returns."""
    return Reference(value)(value), lambda _, builder, __, args: cgutils.alloca_once_value(
        builder, args[0]
    )


def _field_type(reference: Reference, name: str) -> Any:
    field = reference.target[reference.target.fields.index(name)]
    return Reference(field) if isinstance(field, types.UniTuple) else field


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, value: Any, attr: str) -> Any:  # type: ignore[override]
        return _field_type(value, attr)


@lower_getattr_generic(Reference)
def _get_field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    address = cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name))
    if isinstance(field := _field_type(reference, name), Reference):
        return address
    return impl_ret_borrowed(context, builder, field, builder.load(address))


@type_callable(operator.getitem)
def _type_entry(context: Any) -> Any:
    return lambda reference, at: (
        reference.target.dtype if isinstance(reference, Reference) else None
    )


@lower_builtin(operator.getitem, Reference, types.Integer)
def _get_entry(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    entry = builder.load(cgutils.gep_inbounds(builder, args[0], 0, args[1]))
    return impl_ret_borrowed(context, builder, signature.return_type, entry)


@type_callable(len)
def _type_len(context: Any) -> Any:
    return lambda reference: types.intp if isinstance(reference, Reference) else None


@lower_builtin(len, Reference)
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_constant(types.intp, len(signature.args[0].target))
