"""SIMD vectors for kernels, so that a running sum stays in registers.

With a width that is only known at run time, LLVM adds into memory instead. These
are its portable vector operations; it splits them to suit the processor.

The tail of a row fills only part of a vector. x86 with AVX has masked loads and stores
for that. Elsewhere, as on Apple silicon, LLVM would emulate them with a branch for each
lane, so we use unmasked ones.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from skgraph._compat.numba import cgutils

_INT32 = ir.IntType(32)

# Callers leave out an intrinsic's first argument, which numba's types do not say.
intrinsic: Any = extending.intrinsic


class Vector(types.Type):
    """The numba type of ``width`` floats side by side."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        self.suffix = f"v{width}f{dtype.bitwidth}"
        super().__init__(f"Vector({self.suffix})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


@intrinsic(prefer_literal=True)
def zeros(typing: Any, like: Any, width: Any) -> Any:
    """Return a literal number of zeros of the dtype of the array ``like``."""
    kind = Vector(like.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(kind)(None)

    return kind(like, width), generate


@intrinsic
def from_blank(typing: Any, blank: Any) -> Any:
    """Return a zero for each item of a tuple, whose length is part of its type."""
    kind = Vector(blank.dtype, blank.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(kind)(None)

    return kind(blank), generate


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any, count: Any, rest: Any) -> Any:
    """Return ``array[row, column : column + count]``, filled up from ``rest``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        if not _has_masked_moves(context):
            return _unmasked_load(context, builder, signature, args, address)
        operands = address, _INT32(1), _mask(builder, args[3], rest), args[4]
        name = f"llvm.masked.load.{rest.suffix}.p0"
        return _call(builder, name, args[4].type, operands)

    return rest(array, types.intp, types.intp, types.int32, rest), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, count: Any, new: Any) -> Any:
    """Set ``array[row, column : column + count]`` to the first items of ``new``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        if not _has_masked_moves(context):
            _unmasked_store(builder, args[4], address, args[3])
            return
        operands = args[4], address, _INT32(1), _mask(builder, args[3], new)
        _call(builder, f"llvm.masked.store.{new.suffix}.p0", ir.VoidType(), operands)

    return types.void(array, types.intp, types.intp, types.int32, new), generate


@intrinsic
def multiply_add(typing: Any, factor: Any, vector: Any, total: Any) -> Any:
    """Return ``factor * vector + total`` for a scalar factor."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _broadcast(builder, args[0], vector.width), args[1], args[2]
        return _call(builder, f"llvm.fmuladd.{vector.suffix}", args[1].type, operands)

    return vector(vector.dtype, vector, total), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """Return the sum of the products of two vectors, added in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def part(vector: Any, start: int, width: int) -> Any:
            picks = ir.VectorType(_INT32, width)(list(range(start, start + width)))
            return builder.shuffle_vector(vector, vector, picks)

        piece = Vector(left.dtype, min(left.width, 16))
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
def prefetch(typing: Any, array: Any, row: Any, column: Any, kind: Any) -> Any:
    """Ask for the memory that ``load`` will later read into such a vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        # A vector that does not start on a cache line reaches into one more.
        starts = range(0, kind.width, 512 // kind.dtype.bitwidth)
        for offset in sorted({*starts, kind.width - 1}):
            _prefetch_line(builder, builder.gep(address, [_INT32(offset)]))

    return types.void(array, types.intp, types.intp, kind), generate


@intrinsic
def prefetch_item(typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line where ``array[index]`` starts; any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        made = context.make_array(array)(context, builder, args[0])
        place = [args[1], *[args[1].type(0)] * (array.ndim - 1)]
        item = cgutils.get_item_pointer(context, builder, array, made, place)
        _prefetch_line(builder, item)

    return types.void(array, types.intp), generate


def _prefetch_line(builder: Any, address: Any) -> None:
    line = builder.bitcast(address, cgutils.voidptr_t)
    operands = line, _INT32(0), _INT32(3), _INT32(1)  # read, keep, data
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)


def _has_masked_moves(context: Any) -> bool:
    _, _, features = context.codegen().magic_tuple()  # also the key of numba's cache
    return "+avx" in features.split(",")


def _unmasked_load(
    context: Any, builder: Any, signature: Any, args: Any, address: Any
) -> Any:
    """Read a whole vector and drop the excess, unless that would leave the array."""
    kind, count, rest = signature.args[0], args[3], args[4]
    width = rest.type.count
    is_inside = builder.icmp_signed(">=", count, _INT32(width))
    if kind.layout == "C":
        array = context.make_array(kind)(context, builder, args[0])
        end = builder.gep(array.data, [array.nitems])
        fits = builder.icmp_unsigned("<=", builder.gep(address, [_INT32(width)]), end)
        is_inside = builder.or_(is_inside, fits)
    result, scratch = (cgutils.alloca_once(builder, rest.type) for _ in range(2))
    with builder.if_else(is_inside, likely=True) as (inside, at_the_end):
        with inside:
            whole = builder.load(_as_vector(builder, address, width), align=1)
            mask = _mask(builder, count, signature.return_type)
            builder.store(builder.select(mask, whole, rest), result)
        with at_the_end:
            builder.store(rest, scratch)
            _copy(
                builder, address, builder.bitcast(scratch, address.type), count, width
            )
            builder.store(builder.load(scratch), result)
    return builder.load(result)


def _unmasked_store(builder: Any, vector: Any, address: Any, count: Any) -> None:
    """Write no more than ``count`` items: what follows may be another thread's."""
    width, scratch = vector.type.count, cgutils.alloca_once(builder, vector.type)
    is_whole = builder.icmp_signed(">=", count, _INT32(width))
    with builder.if_else(is_whole) as (whole, tail):
        with whole:
            builder.store(vector, _as_vector(builder, address, width), align=1)
        with tail:
            builder.store(vector, scratch)
            _copy(
                builder, builder.bitcast(scratch, address.type), address, count, width
            )


def _copy(builder: Any, source: Any, target: Any, count: Any, width: int) -> None:
    """Copy ``count < width`` items, by one move for each bit that is set in it."""
    count = builder.select(builder.icmp_signed(">", count, _INT32(0)), count, _INT32(0))
    for size in (1 << bit for bit in range((width - 1).bit_length())):
        with builder.if_then(
            cgutils.is_true(builder, builder.and_(count, _INT32(size)))
        ):
            start = [builder.and_(count, _INT32(-2 * size))]
            old, new = (
                _as_vector(builder, builder.gep(address, start), size)
                for address in (source, target)
            )
            builder.store(builder.load(old, align=1), new, align=1)


def _as_vector(builder: Any, address: Any, width: int) -> Any:
    vector = ir.VectorType(address.type.pointee, width)
    return builder.bitcast(address, vector.as_pointer())


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, array, args[1:3])


def _broadcast(builder: Any, scalar: Any, width: int) -> Any:
    vector = ir.VectorType(scalar.type, width)(None)
    vector = builder.insert_element(vector, scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, width)(None))


def _mask(builder: Any, count: Any, kind: Vector) -> Any:
    steps = ir.VectorType(_INT32, kind.width)(list(range(kind.width)))
    return builder.icmp_signed("<", steps, _broadcast(builder, count, kind.width))


def _call(builder: Any, name: str, result: Any, operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands)
