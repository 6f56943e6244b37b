"""Sixteen float32 values that a kernel treats as one, so that it uses the vector units.

numba vectorises plain loops only, and a tree search is not one. `Lanes` is an LLVM vector with
`+ - * /`, `< >` and the functions below; a number mixes in as sixteen copies of itself.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)

Lanes = Any  # For annotations: these values exist inside kernels alone.
# Kernels call an intrinsic without its first argument.
intrinsic: Callable[[Any], Any] = extending.intrinsic


class _Vector(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_lanes, _mask = _Vector("Lanes"), _Vector("Mask")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        flags = ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, kind, _FLOATS if kind == _lanes else flags)


_OPERANDS: dict[int, list[tuple[Any, ...]]] = {
    1: [(_Vector,)],
    2: [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)],
    3: [(_Vector, types.Any, types.Any)],
}


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTEGERS, None))


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    return _repeat(builder, context.cast(builder, value, kind, types.float32))


def _define(function: Any, result: Any, emit: Callable[..., Any], arity: int = 2) -> Any:
    """Teach kernels `function` on lanes; `emit(builder, *vectors)` writes its instructions."""

    def typed(*kinds: Any) -> Any:
        vector = any(isinstance(kind, _Vector) for kind in kinds)
        return (result or kinds[0]) if vector else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    typers = lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)
    type_callable(function)(lambda _: typers[arity - 1])
    for kinds in _OPERANDS[arity]:
        lower_builtin(function, *kinds)(lower)
    return function


def _call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind, full = ir.FunctionType(_FLOATS, [_FLOATS] * len(values)), f"llvm.{name}.v{WIDTH}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, full)
        # With no NaN to handle, a minimum is one instruction.
        return builder.call(function, values, fastmath=("nnan", "nsz") if len(values) > 1 else ())

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


for _plain, _in_place, _name in (
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
):
    _define(_plain, _lanes, _arithmetic(_name))
    _define(_in_place, _lanes, _arithmetic(_name))
_define(operator.lt, _mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.gt, _mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.and_, _mask, lambda builder, a, b: builder.and_(a, b))
_define(abs, _lanes, _call("fabs"), 1)


def least(a: Lanes, b: Lanes) -> Lanes:
    """The smaller of each pair, neither of which may be NaN."""


def most(a: Lanes, b: Lanes) -> Lanes:
    """The larger of each pair, neither of which may be NaN."""


def root(a: Lanes) -> Lanes:
    """Square roots."""


def pick(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a` where the comparison `mask` holds, and `b` elsewhere."""


def bits(mask: Lanes) -> Any:
    """An integer whose bit i says whether the comparison holds in lane i."""


_define(least, _lanes, _call("minnum"))
_define(most, _lanes, _call("maxnum"))
_define(root, _lanes, _call("sqrt"), 1)
_define(pick, _lanes, lambda ir_, mask, a, b: ir_.select(mask, a, b), 3)
_define(
    bits, types.int64, lambda ir_, m: ir_.zext(ir_.bitcast(m, ir.IntType(WIDTH)), ir.IntType(64)), 1
)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Where `array[row, column]` lies, for the arguments (array, row, column, ...)."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    row, column = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    shape = cgutils.unpack_tuple(builder, array.shape)
    if context.enable_boundscheck:
        last = builder.add(column, column.type(WIDTH - 1))
        for index, size in ((row, shape[0]), (column, shape[1]), (last, shape[1])):
            cgutils.do_boundscheck(context, builder, index, size)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + WIDTH]`, of a C-ordered array of 32-bit items."""
    return _lanes(array, row, column), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.none(array, row, column, lanes), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanes(number), lambda context, ir_, _, values: _widen(context, ir_, number, values[0])


@intrinsic
def label(_: Any, index: Any) -> Any:
    """The bits of an int32 in every lane: `pick` carries it, and `store` returns it to an array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        narrow = context.cast(builder, values[0], index, types.int32)
        return builder.bitcast(_repeat(builder, narrow), _FLOATS)

    return _lanes(index), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""
    return types.int64(word), lambda _, ir_, __, values: ir_.cttz(values[0], ir.IntType(1)(0))


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(word), lambda _, ir_, __, values: ir_.ctpop(values[0])
