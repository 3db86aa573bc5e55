"""Fixed-width vectors for kernels, so that a running sum stays in registers.

With a width that is only known at run time, LLVM adds into memory instead. These
are its portable vector operations; it splits them to suit the processor.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from skgraph._compat.numba import cgutils

_INT32 = ir.IntType(32)

# Callers leave out an intrinsic's first argument, which numba's types do not say.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """The numba type of ``width`` floats side by side."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        self.suffix = f"v{width}f{dtype.bitwidth}"
        super().__init__(f"Lanes({self.suffix})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


@intrinsic(prefer_literal=True)
def zeros(typing: Any, like: Any, width: Any) -> Any:
    """Return a literal number of zeros of the dtype of the array ``like``."""
    lanes = Lanes(like.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(lanes)(None)

    return lanes(like, width), generate


@intrinsic
def from_blank(typing: Any, blank: Any) -> Any:
    """Return a zero for each item of a tuple, whose length is part of its type."""
    lanes = Lanes(blank.dtype, blank.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(lanes)(None)

    return lanes(blank), generate


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any, count: Any, rest: Any) -> Any:
    """Return ``array[row, column : column + count]``, filled up from ``rest``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        operands = address, _INT32(1), _mask(builder, args[3], rest), args[4]
        name = f"llvm.masked.load.{rest.suffix}.p0"
        return _call(builder, name, args[4].type, operands)

    return rest(array, types.intp, types.intp, types.int32, rest), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, count: Any, new: Any) -> Any:
    """Set ``array[row, column : column + count]`` to the first lanes of ``new``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        operands = args[4], address, _INT32(1), _mask(builder, args[3], new)
        _call(builder, f"llvm.masked.store.{new.suffix}.p0", ir.VoidType(), operands)

    return types.void(array, types.intp, types.intp, types.int32, new), generate


@intrinsic
def multiply_add(typing: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """Return ``factor * lanes + total`` for a scalar factor."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _broadcast(builder, args[0], lanes.width), args[1], args[2]
        return _call(builder, f"llvm.fmuladd.{lanes.suffix}", args[1].type, operands)

    return lanes(lanes.dtype, lanes, total), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """Return the sum of the products of two sets of lanes, added in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def part(vector: Any, start: int, width: int) -> Any:
            picks = ir.VectorType(_INT32, width)(list(range(start, start + width)))
            return builder.shuffle_vector(vector, vector, picks)

        piece = Lanes(left.dtype, min(left.width, 16))
        width, name = piece.width, f"llvm.fmuladd.{piece.suffix}"
        total = builder.fmul(*(part(vector, 0, width) for vector in args))
        for start in range(width, left.width, width):
            factors = [part(vector, start, width) for vector in args]
            total = _call(builder, name, total.type, [*factors, total])
        while width := width // 2:
            total = builder.fadd(part(total, 0, width), part(total, width, width))
        return builder.extract_element(total, _INT32(0))

    return left.dtype(left, right), generate


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Ask for the memory that ``load`` will later read into such lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        for offset in range(0, lanes.width, 512 // lanes.dtype.bitwidth):
            line = builder.gep(address, [_INT32(offset)])
            line = builder.bitcast(line, cgutils.voidptr_t)
            operands = line, _INT32(0), _INT32(3), _INT32(1)  # read, keep, data
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)

    return types.void(array, types.intp, types.intp, lanes), generate


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, array, args[1:3])


def _broadcast(builder: Any, scalar: Any, width: int) -> Any:
    vector = ir.VectorType(scalar.type, width)(None)
    vector = builder.insert_element(vector, scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, width)(None))


def _mask(builder: Any, count: Any, lanes: Lanes) -> Any:
    steps = ir.VectorType(_INT32, lanes.width)(list(range(lanes.width)))
    return builder.icmp_signed("<", steps, _broadcast(builder, count, lanes.width))


def _call(builder: Any, name: str, result: Any, operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands)
