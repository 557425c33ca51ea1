"""Sixteen numbers side by side, as a Numba type.

Numba's own vectoriser needs long loops, and ours are short. LLVM turns these explicit vectors into
the host's best instructions, popcounts included, on any processor.

Nothing here checks an index. Every array is C-contiguous, with its last axis padded to `LANES`.

Each `@intrinsic` below is called by Numba with the *types* of its arguments. It returns a
signature, and a function that emits the LLVM code. Kernels call it without the first argument.
"""

import hashlib
import operator
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils, event
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

# Type checkers cannot follow how this decorator changes a function's arguments and result.
intrinsic: Any = extending.intrinsic

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Arguments: TypeAlias = Sequence[ir.Value]
Emitter: TypeAlias = Callable[[BaseContext, ir.IRBuilder, Signature, Arguments], ir.Value]
Definition: TypeAlias = tuple[Signature, Emitter]
Operation: TypeAlias = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL."""
    # Numba's cache does not watch this file, and it fails on an old entry whose types are gone. So
    # both files go into the cache's name.
    source = Path(__file__).read_bytes() + Path(function.__code__.co_filename).read_bytes()
    function.__qualname__ += f"_{hashlib.sha256(source).hexdigest()[:12]}"
    try:
        return njit(cache=True, nogil=True)(function)
    except RuntimeError:  # There is nowhere to write a cache.
        return njit(nogil=True)(function)


class _CompilingNotice(event.Listener):
    """Tells a person at a terminal, once, why nothing seems to happen."""

    is_due = True

    def on_start(self, started: event.Event) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith(
            __name__.partition(".")[0]
        )
        if self.is_due and is_ours and sys.stderr is not None and sys.stderr.isatty():
            self.is_due = False
            print(
                "Compiling the tree search for this machine. That takes some seconds, once.",
                file=sys.stderr,
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilingNotice())

helper: Any = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]
"""Compile a function that only kernels call. It is cached as part of them."""


class Lanes(types.Type):
    """The Numba type of a vector of `LANES` numbers of one `dtype`."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
) -> ir.Value:
    """A pointer to `array[index]`, where those are the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _vector_address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
) -> ir.Value:
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())


def _repeat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """A vector with `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


def _is_less(builder: ir.IRBuilder, one: ir.Value, other: ir.Value) -> ir.Value:
    if isinstance(one.type.element, ir.IntType):
        return builder.icmp_signed("<", one, other)
    return builder.fcmp_ordered("<", one, other)


def _call(builder: ir.IRBuilder, name: str, value: ir.Value) -> ir.Value:
    """Call the LLVM intrinsic `name`, whose result has the type of its one argument."""
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


@intrinsic
def load(typing: Context, array: types.Array, index: types.BaseTuple) -> Definition:
    """The sixteen entries that start at `index`."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return builder.load(_vector_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def store(typing: Context, array: types.Array, index: types.BaseTuple, lanes: Lanes) -> Definition:
    """Write the lanes to the sixteen entries that start at `index`."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        builder.store(
            arguments[2], _vector_address(context, builder, signature, arguments), align=1
        )
        return context.get_dummy_value()

    return types.none(array, index, Lanes(array.dtype)), emit


@intrinsic
def broadcast(typing: Context, array: types.Array, index: types.BaseTuple) -> Definition:
    """The entry at `index`, in every lane."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return _repeat(builder, builder.load(_address(context, builder, signature, arguments)))

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def bits(typing: Context, array: types.Array, index: types.BaseTuple) -> Definition:
    """The bits of the 16-bit entry at `index`, one in each lane."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        word = _repeat(builder, builder.load(_address(context, builder, signature, arguments)))
        masks = word.type([1 << lane for lane in range(LANES)])
        return builder.zext(
            builder.icmp_unsigned("==", builder.and_(word, masks), masks), word.type
        )

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def constant(typing: Context, array: types.Array, value: types.Number) -> Definition:
    """`value` in every lane, in the type of `array`."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return _repeat(builder, context.cast(builder, arguments[1], signature.args[1], array.dtype))

    return Lanes(array.dtype)(array, value), emit


@intrinsic
def widened(typing: Context, array: types.Array, lanes: Lanes) -> Definition:
    """Small counts, in the type of `array`."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        if lanes.dtype == array.dtype:
            return arguments[1]
        return builder.sitofp(arguments[1], context.get_value_type(signature.return_type))

    return Lanes(array.dtype)(array, lanes), emit


@intrinsic
def popcounts(typing: Context, lanes: Lanes) -> Definition:
    """The number of set bits in each 16-bit lane."""
    name = f"llvm.ctpop.v{LANES}i16"
    return lanes(lanes), lambda context, builder, _, arguments: _call(builder, name, *arguments)


@intrinsic
def popcount(typing: Context, word: types.Integer) -> Definition:
    """The number of set bits in one 64-bit word."""
    signature = types.int64(types.uint64)
    return signature, lambda context, builder, _, arguments: builder.ctpop(*arguments)


@intrinsic
def where_less(
    typing: Context, one: Lanes, other: Lanes, then: Lanes, otherwise: Lanes
) -> Definition:
    """In each lane, `then` if `one < other`, and else `otherwise`."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return builder.select(_is_less(builder, *arguments[:2]), *arguments[2:])

    return one(one, one, one, one), emit


@intrinsic
def largest(typing: Context, lanes: Lanes) -> Definition:
    """The largest lane."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        (value,) = arguments
        # Each step compares every lane with a partner, so four steps reach all sixteen.
        for step in (8, 4, 2, 1):
            order = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
            value = _larger(builder, value, builder.shuffle_vector(value, value, order))
        return builder.extract_element(value, ir.IntType(32)(0))

    return lanes.dtype(lanes), emit


def _larger(builder: ir.IRBuilder, one: ir.Value, other: ir.Value) -> ir.Value:
    return builder.select(_is_less(builder, one, other), other, one)


def _smaller(builder: ir.IRBuilder, one: ir.Value, other: ir.Value) -> ir.Value:
    return builder.select(_is_less(builder, other, one), other, one)


def _lane_by_lane(
    function: Callable[..., object], on_integers: Operation, on_floats: Operation
) -> None:
    """Make a Python operator or built-in work on two vectors of the same type."""

    @type_callable(function)
    def typer(context: Context) -> Callable[[types.Type, types.Type], Lanes | None]:
        return lambda one, other: one if isinstance(one, Lanes) and one == other else None

    @lower_builtin(function, Lanes, Lanes)
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Arguments
    ) -> ir.Value:
        is_float = isinstance(signature.return_type.dtype, types.Float)
        operation = on_floats if is_float else on_integers
        return operation(builder, *arguments)


_lane_by_lane(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lane_by_lane(operator.and_, ir.IRBuilder.and_, ir.IRBuilder.and_)
_lane_by_lane(max, _larger, _larger)
_lane_by_lane(min, _smaller, _smaller)
