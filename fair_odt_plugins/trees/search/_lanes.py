"""Sixteen numbers side by side, as a Numba type.

Numba's own vectoriser needs long loops, and ours are short. LLVM turns these explicit vectors into
the host's best instructions, popcounts included, on any processor.

Nothing here checks an index. Every array is C-contiguous, with its last axis padded to `LANES`.
"""

import hashlib
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

intrinsic: Any = extending.intrinsic

_DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]


def kernel(function: Any) -> Any:
    """For a function that Python calls."""
    # Numba's cache watches only the kernel's own file, so this file goes into the cache's name.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return njit(cache=True, nogil=True)(function)
    except RuntimeError:  # There is nowhere to write a cache.
        return njit(nogil=True)(function)


helper: Any = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]
"""For a function that only kernels call. It is cached as part of them."""


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _vector_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


def _is_less(builder: Any, one: Any, other: Any) -> Any:
    whole = isinstance(one.type.element, ir.IntType)
    return (builder.icmp_signed if whole else builder.fcmp_ordered)("<", one, other)


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The sixteen entries that start at `index`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(
            arguments[2], _vector_address(context, builder, signature, arguments), align=1
        )
        return context.get_dummy_value()

    return types.none(array, index, Lanes(array.dtype)), emit


@intrinsic
def spread(typing: Any, array: Any, index: Any) -> Any:
    """The entry at `index`, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, arguments)))

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def bits(typing: Any, array: Any, index: Any) -> Any:
    """The bits of the 16-bit entry at `index`, one in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = _repeat(builder, builder.load(_address(context, builder, signature, arguments)))
        masks = word.type([1 << lane for lane in range(LANES)])
        return builder.zext(
            builder.icmp_unsigned("==", builder.and_(word, masks), masks), word.type
        )

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def constant(typing: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the type of `array`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, context.cast(builder, arguments[1], signature.args[1], array.dtype))

    return Lanes(array.dtype)(array, value), emit


@intrinsic
def widened(typing: Any, array: Any, lanes: Any) -> Any:
    """Small counts, in the type of `array`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if lanes.dtype == array.dtype:
            return arguments[1]
        return builder.sitofp(arguments[1], context.get_value_type(signature.return_type))

    return Lanes(array.dtype)(array, lanes), emit


@intrinsic
def popcounts(typing: Any, lanes: Any) -> Any:
    """The number of set bits in each 16-bit lane."""
    name = f"llvm.ctpop.v{LANES}i16"
    return lanes(lanes), lambda context, builder, _, arguments: _call(builder, name, *arguments)


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    """The number of set bits in one 64-bit word."""
    signature = types.int64(types.uint64)
    return signature, lambda context, builder, _, arguments: builder.ctpop(*arguments)


@intrinsic
def where_less(typing: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_is_less(builder, *arguments[:2]), *arguments[2:])

    return one(one, one, one, one), emit


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    """The largest lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        for step in (8, 4, 2, 1):
            order = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
            value = _larger(builder, value, builder.shuffle_vector(value, value, order))
        return builder.extract_element(value, ir.IntType(32)(0))

    return lanes.dtype(lanes), emit


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(_is_less(builder, one, other), other, one)


def _smaller(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(_is_less(builder, other, one), other, one)


def _lane_by_lane(function: Any, whole: Callable[..., Any], real: Callable[..., Any]) -> None:
    @type_callable(function)
    def typer(context: Any) -> Any:
        return lambda one, other: one if isinstance(one, Lanes) and one == other else None

    @lower_builtin(function, Lanes, Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_real = isinstance(signature.return_type.dtype, types.Float)
        return (real if is_real else whole)(builder, *arguments)


_lane_by_lane(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lane_by_lane(operator.and_, ir.IRBuilder.and_, ir.IRBuilder.and_)
_lane_by_lane(max, _larger, _larger)
_lane_by_lane(min, _smaller, _smaller)
