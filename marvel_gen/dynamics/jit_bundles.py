"""Compiled code takes a large named tuple by its address, as a *bundle*.

numba would spell out every field of every array at each call and each use, some hundreds of values,
which takes longer to compile than the code itself. A bundle is read by field name, never unpacked.
"""

from typing import Any

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

_MOST_FIELDS_BY_VALUE = 3


class Bundle(types.Type):  # type: ignore[misc]
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"Bundle({contents.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.contents

    @property
    def mangling_args(self) -> Any:
        return self.contents.mangling_args


def _is_bundle(kind: Any) -> bool:
    is_named = isinstance(kind, types.BaseNamedTuple)
    return is_named and (len(kind) > _MOST_FIELDS_BY_VALUE or any(map(_is_bundle, kind)))


def bundled(kind: Any) -> Any:
    """The type under which compiled code sees a value of this numba type."""
    return Bundle(kind) if _is_bundle(kind) else kind


register_model(Bundle)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Bundle

    def generic_resolve(self, bundle: Bundle, name: str) -> Any:
        kinds = dict(zip(bundle.contents.fields, bundle.contents.types, strict=True))
        return bundled(kinds.get(name))


@unbox(Bundle)  # type: ignore[untyped-decorator]
def _unbox(bundle: Bundle, value: Any, call: Any) -> Any:
    """The tuple lies on the stack of the entry point's wrapper, which outlasts every use."""
    native = call.unbox(bundle.contents, value)
    address = cgutils.alloca_once_value(call.builder, native.value)
    address = call.builder.bitcast(address, cgutils.voidptr_t)
    return NativeValue(address, native.is_error, native.cleanup)


@lower_getattr_generic(Bundle)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, bundle: Bundle, address: Any, name: str) -> Any:
    index = bundle.contents.fields.index(name)
    whole = builder.bitcast(address, context.get_value_type(bundle.contents).as_pointer())
    field = cgutils.gep_inbounds(builder, whole, 0, index)
    if _is_bundle(bundle.contents[index]):
        return builder.bitcast(field, cgutils.voidptr_t)
    value = builder.load(field)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets it leave a loop
    return value
