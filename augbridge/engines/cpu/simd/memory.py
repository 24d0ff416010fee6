"""Moves lanes to and from arrays. With Numba's bounds checking on, every byte touched is checked.

A `layout` is an argument that only carries a type: an image's dtype, and how many channels move at once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types

from augbridge.engines.cpu.numba_internals import cgutils, value_of
from augbridge.engines.cpu.simd.lanes import (
    FLOAT_VECTOR,
    FLOATS,
    I32,
    INT_VECTOR,
    INTS,
    LANES,
    Code,
    Operand,
    instruction,
    pick,
)

MAX_GROUP = 4
CACHE_LINE = 64
RUN = 4 * LANES
_WORD_BYTES = 4
# Shuffles are cheap within 128 bits.
_QUAD = 4


def layout_type(dtype: np.dtype, channels: int) -> Any:
    return types.CPointer(types.UniTuple(from_dtype(dtype), channels if channels <= MAX_GROUP else 1))


def _struct(code: Code, array: Operand) -> Any:
    return code.context.make_array(array.type)(code.context, code.builder, array.value)


def _shift(code: Code, index: Any, by: int) -> Any:
    return code.builder.add(index, index.type(by))


def _pointer(code: Code, array: Operand, position: list[Any], count: Any, kind: Any = None) -> Any:
    """Points at `count` elements along the last axis."""
    context, builder, struct = code.context, code.builder, _struct(code, array)
    if context.enable_boundscheck:
        shape = cgutils.unpack_tuple(builder, struct.shape)
        end = builder.add(position[-1], position[-1].type(count) if isinstance(count, int) else count)
        checks = [*zip(position[:-1], shape, strict=False)]
        checks += [(index, _shift(code, shape[-1], 1)) for index in (position[-1], end)]
        for index, limit in checks:
            cgutils.do_boundscheck(context, builder, index, limit)
    pointer = cgutils.get_item_pointer(context, builder, array.type, struct, position)
    return builder.bitcast(pointer, kind.as_pointer()) if kind else pointer


def _position(code: Code, indices: Any) -> list[Any]:
    return [code.cast(index, types.intp) for index in indices]


def _read(code: Code, array: Operand, position: list[Any], count: int) -> Any:
    kind = ir.VectorType(code.context.get_data_type(array.type.dtype), count)
    return code.builder.load(_pointer(code, array, position, count, kind), align=1)


def _write(code: Code, array: Operand, position: list[Any], vector: Any) -> None:
    code.builder.store(vector, _pointer(code, array, position, vector.type.count, vector.type), align=1)


def _widen(code: Code, vector: Any) -> Any:
    if vector.type == FLOAT_VECTOR:
        return vector
    words = vector if vector.type == INT_VECTOR else code.builder.zext(vector, INT_VECTOR)
    return code.builder.sitofp(words, FLOAT_VECTOR)


def _to_integers(code: Code, vector: Any, dtype: Any) -> Any:
    """Floats, rounded with halves to even and saturated to what `dtype` holds, as int32."""
    builder, count = code.builder, vector.type.count
    words = ir.VectorType(I32, count)
    # Adding this leaves the rounded number in the low bits. What is too large only grows from there.
    magic = np.float32(1.5 * 2**23)
    vector = pick(code, ">", vector, vector.type([-1.0] * count))
    bits = builder.bitcast(builder.fadd(vector, vector.type([float(magic)] * count)), words)
    whole = builder.sub(bits, words([int(magic.view(np.int32))] * count))
    return pick(code, "<", pick(code, ">", whole, words([0] * count)), words([dtype.maxval] * count))


def _narrow(code: Code, vector: Any, dtype: Any) -> Any:
    if dtype == types.float32:
        return vector
    narrow = ir.VectorType(ir.IntType(dtype.bitwidth), vector.type.count)
    return code.builder.trunc(_to_integers(code, vector, dtype), narrow)


def _view(code: Code, data: Any, shape: list[Any]) -> Any:
    context, element = code.context, code.context.get_data_type(code.result.dtype)
    view = context.make_array(code.result)(context, code.builder)
    itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
    strides = [code.builder.mul(length, itemsize) for length in shape[1:]] + [itemsize]
    data = code.builder.bitcast(data, view.data.type)
    context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return value_of(view)


def _cast_view(code: Code, array: Operand) -> Any:
    struct = _struct(code, array)
    size = code.builder.mul(struct.nitems, struct.itemsize)
    return _view(code, struct.data, [code.builder.udiv(size, size.type(code.result.dtype.bitwidth // 8))])


@instruction(lambda array, start, *shape: types.Array(array.dtype, len(shape), "C"))
def part(code: Code, array: Operand, start: Operand, *shape: Operand) -> Any:
    """A view of one or two axes into a flat array. It compiles much faster than a slice."""
    lengths = _position(code, shape)
    count = lengths[0] if len(lengths) == 1 else code.builder.mul(*lengths)
    return _view(code, _pointer(code, array, _position(code, [start]), count), lengths)


@instruction(types.float32[::1])
def floats_at(code: Code, address: Operand, count: Operand) -> Any:
    pointer = code.builder.inttoptr(address.value, ir.FloatType().as_pointer())
    return _view(code, pointer, _position(code, [count]))


@instruction(types.uint8[::1])
def bytes_at(code: Code, address: Operand, count: Operand) -> Any:
    pointer = code.builder.inttoptr(address.value, ir.IntType(8).as_pointer())
    return _view(code, pointer, _position(code, [count]))


@instruction(lambda array, dtype: types.Array(dtype.dtype, 1, "C"))
def view_as(code: Code, array: Operand, dtype: Operand) -> Any:
    return _cast_view(code, array)


@instruction(lambda array, layout: types.Array(layout.dtype.dtype, 1, "C"))
def pixels_of(code: Code, array: Operand, layout: Operand) -> Any:
    """The bytes of an image as its values."""
    return _cast_view(code, array)


@instruction(types.intp)
def group_size(code: Code, layout: Operand) -> Any:
    return code.context.get_constant(types.intp, layout.type.dtype.count)


@instruction(lambda array, *position: INTS if array.dtype == types.int32 else FLOATS)
def load(code: Code, array: Operand, *position: Operand) -> Any:
    vector = _read(code, array, _position(code, position), LANES)
    return vector if code.result == INTS else _widen(code, vector)


@instruction(types.void)
def store(code: Code, array: Operand, *operands: Operand) -> None:
    """`store(array, *position, lanes)`."""
    lanes = operands[-1]
    vector = lanes.value if lanes.type == INTS else _narrow(code, lanes.value, array.type.dtype)
    _write(code, array, _position(code, operands[:-1]), vector)


@instruction(types.void)
def store_where(code: Code, planes: Operand, c: Operand, x: Operand, mask: Operand, new: Operand) -> None:
    """Change the lanes of `mask` alone."""
    builder, position = code.builder, _position(code, [c, x])
    # A fence keeps LLVM from making this a masked store, which some CPUs take ten times as long over.
    old = code.llvm(f"llvm.arithmetic.fence.v{LANES}f32", _read(code, planes, position, LANES))
    _write(code, planes, position, builder.select(mask.value, code.cast(new, FLOATS), old))


@instruction(lambda image, start, layout: types.UniTuple(FLOATS, layout.dtype.count))
def load_pixels(code: Code, image: Operand, start: Operand, layout: Operand) -> Any:
    """Neighbouring pixels, as lanes for each channel."""
    group, [first] = code.result.count, _position(code, [start])
    if group == 3 and image.type.dtype == types.uint8:
        # With four pixels in each half, one shuffle gives a channel its words.
        run = code.join([_read(code, image, [_shift(code, first, by)], 16) for by in (0, 8)])
        places, zero = [3 * lane + 8 * (lane >= _QUAD) for lane in range(LANES)], run.type.count
        words = (
            code.shuffle((i for at in places for i in (at + c, *[zero] * 3)), run, run.type(None))
            for c in range(3)
        )
        channels = [code.builder.bitcast(word, INT_VECTOR) for word in words]
    else:
        run = _read(code, image, [first], group * LANES)
        channels = [code.shuffle(range(c, group * LANES, group), run) for c in range(group)]
    return code.context.make_tuple(code.builder, code.result, [_widen(code, channel) for channel in channels])


@instruction(types.void)
def store_pixels(
    code: Code, image: Operand, start: Operand, planes: Operand, x: Operand, layout: Operand
) -> None:
    """Interleave the lanes at `x` of each plane into the image."""
    _write(code, image, _position(code, [start]), _interleaved(code, image, planes, x, layout))


@instruction(types.void)
def stream_pixels(
    code: Code, image: Operand, start: Operand, planes: Operand, x: Operand, layout: Operand
) -> None:
    """The same, past the caches. The address must be a multiple of a vector's size."""
    vector, size = _interleaved(code, image, planes, x, layout), LANES * image.type.dtype.bitwidth // 8
    pointer = _pointer(code, image, _position(code, [start]), vector.type.count, vector.type)
    stored = code.builder.store(vector, pointer, align=size)
    stored.set_metadata("nontemporal", code.builder.module.add_metadata([I32(1)]))


@instruction(types.void)
def finish_streaming(code: Code) -> None:
    code.builder.fence("seq_cst")


def _interleaved(code: Code, image: Operand, planes: Operand, x: Operand, layout: Operand) -> Any:
    group, [column] = layout.type.dtype.count, _position(code, [x])
    channels = [_read(code, planes, [column.type(c), column], LANES) for c in range(group)]
    # `join` takes a power of two of vectors, so a third one goes in twice.
    joined = _narrow(code, code.join([*channels, channels[2]] if group == 3 else channels), image.type.dtype)
    return code.shuffle((c * LANES + lane for lane in range(LANES) for c in range(group)), joined)


@instruction(types.void)
def store_run(code: Code, image: Operand, start: Operand, *vectors: Operand) -> None:
    """Store `RUN` values. That many narrow at the price of one vector."""
    run = code.join([vector.value for vector in vectors])
    _write(code, image, _position(code, [start]), _narrow(code, run, image.type.dtype))


@instruction(types.void)
def move_pixels(code: Code, *operands: Operand) -> None:
    """`move_pixels(target, to, source, start, layout)` copies a vector's worth of pixels."""
    _move(code, operands, range(LANES))


@instruction(types.void)
def move_pixels_backwards(code: Code, *operands: Operand) -> None:
    _move(code, operands, range(LANES)[::-1])


@instruction(types.void)
def move_pixel(code: Code, *operands: Operand) -> None:
    _move(code, operands, range(1))


@instruction(types.void)
def move_line(code: Code, target: Operand, to: Operand, source: Operand, start: Operand) -> None:
    """Copy `CACHE_LINE` bytes."""
    _write(code, target, _position(code, [to]), _read(code, source, _position(code, [start]), CACHE_LINE))


def _move(code: Code, operands: tuple[Operand, ...], order: range) -> None:
    target, to, source, start, layout = operands
    group = layout.type.dtype.count
    run = _read(code, source, _position(code, [start]), group * len(order))
    run = code.shuffle((lane * group + c for lane in order for c in range(group)), run)
    _write(code, target, _position(code, [to]), run)


@instruction(types.void)
def prefetch(code: Code, array: Operand, index: Operand) -> None:
    """A hint that reads nothing, so the index may lie anywhere."""
    builder, byte_pointer = code.builder, ir.IntType(8).as_pointer()
    pointer = builder.bitcast(builder.gep(_struct(code, array).data, _position(code, [index])), byte_pointer)
    kind = ir.FunctionType(ir.VoidType(), [byte_pointer, I32, I32, I32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading, in_every_cache, of_data = I32(0), I32(3), I32(1)
    builder.call(hint, [pointer, for_reading, in_every_cache, of_data])


@instruction(types.uintp)
def unsigned(code: Code, index: Operand) -> Any:
    """Spares an index Numba's test for counting from the end."""
    return code.cast(index, types.intp)


@instruction(types.void)
def scatter(code: Code, image: Operand, start: Operand, step: Operand, count: Operand, x: Operand) -> None:
    """Store the first `count` lanes, `step` elements apart."""
    builder, vector = code.builder, _narrow(code, x.value, image.type.dtype)
    first, stride, lanes = _position(code, [start, step, count])
    with cgutils.for_range(builder, lanes) as loop:
        pointer = _pointer(code, image, [builder.add(first, builder.mul(loop.index, stride))], 1)
        builder.store(builder.extract_element(vector, loop.index), pointer, align=1)


def _offsets(code: Code, offsets: Operand, x: Operand) -> list[Any]:
    [first] = _position(code, [x])
    pointers = (_pointer(code, offsets, [_shift(code, first, lane)], 1) for lane in range(LANES))
    words = [Operand(code.builder.load(pointer), types.int32) for pointer in pointers]
    return _position(code, words)


@instruction(FLOATS)
def gather(code: Code, image: Operand, offsets: Operand, x: Operand, shift: Operand) -> Any:
    """`image[offsets[x + lane] + shift]`."""
    builder, by = code.builder, code.cast(shift, types.intp)
    vector = ir.VectorType(code.context.get_data_type(image.type.dtype), LANES)(None)
    for lane, offset in enumerate(_offsets(code, offsets, x)):
        value = builder.load(_pointer(code, image, [builder.add(offset, by)], 1), align=1)
        vector = builder.insert_element(vector, value, I32(lane))
    return _widen(code, vector)


def _pair_type(*operands: Any) -> Any:
    return types.UniTuple(FLOATS, 2 * operands[-1].dtype.count)


@instruction(_pair_type)
def gather_pairs(code: Code, *operands: Operand) -> Any:
    """Like `gather`, given a layout too: lanes for each channel of a pixel, then of the one to its right.

    Loads are rounded up to a power of two, so this touches up to two elements after the pair.
    """
    return _gather_pairs(code, *operands[:-1], surplus_first=False)


@instruction(_pair_type)
def gather_pairs_back(code: Code, *operands: Operand) -> Any:
    """The same, touching elements before the pair instead. It is safe in any row but the first."""
    return _gather_pairs(code, *operands[:-1], surplus_first=True)


def _gather_pairs(code: Code, *operands: Operand, surplus_first: bool) -> Any:
    (image, offsets, x, shift), pair = operands, code.result.count
    loaded = max(1 << (pair - 1).bit_length(), _WORD_BYTES * 8 // image.type.dtype.bitwidth)
    skipped = loaded - pair if surplus_first else 0
    by = _shift(code, code.cast(shift, types.intp), -skipped)
    starts = [code.builder.add(start, by) for start in _offsets(code, offsets, x)]
    columns = _gather_runs(code, image, starts, loaded)
    return code.context.make_tuple(code.builder, code.result, columns[skipped : skipped + pair])


def _gather_runs(code: Code, image: Operand, starts: list[Any], length: int) -> list[Any]:
    """Load `length` elements at each start, and give lanes of the first of each, the second, and so on."""
    builder, bits = code.builder, image.type.dtype.bitwidth
    words = length * bits // 32
    if words > _QUAD:
        later = [_shift(code, start, length // 2) for start in starts]
        return _gather_runs(code, image, starts, length // 2) + _gather_runs(code, image, later, length // 2)
    # One integer a run keeps LLVM from loading it piece by piece.
    whole = ir.IntType(32 * words) if words < _QUAD else ir.VectorType(I32, _QUAD)
    runs = [builder.load(_pointer(code, image, [start], length, whole), align=1) for start in starts]
    each, registers = _QUAD // words, []
    for first in range(0, _QUAD, each):
        members = runs[first : first + each] + runs[_QUAD + first : _QUAD + first + each]
        registers.append(builder.bitcast(_pack(code, members), FLOAT_VECTOR))
    columns = _transpose(code, registers)
    if image.type.dtype == types.float32:
        return columns
    mask = INT_VECTOR([2**bits - 1] * LANES)
    return [
        _widen(
            code,
            builder.and_(builder.lshr(builder.bitcast(column, INT_VECTOR), INT_VECTOR([by] * LANES)), mask),
        )
        for column in columns
        for by in range(0, 32, bits)
    ]


def _pack(code: Code, members: list[Any]) -> Any:
    if isinstance(members[0].type, ir.VectorType):
        return code.join(members)
    vector = ir.VectorType(members[0].type, len(members))(None)
    for lane, member in enumerate(members):
        vector = code.builder.insert_element(vector, member, I32(lane))
    return vector


def _transpose(code: Code, registers: list[Any]) -> list[Any]:
    """Sort words by their place in a run, by parting even from odd until one place is left."""
    if len(registers) == 1:
        return registers
    pairs = list(zip(registers[::2], registers[1::2], strict=True))
    even, odd = (
        _transpose(code, [code.shuffle((i + parity for i in (0, 2, 8, 10, 4, 6, 12, 14)), *p) for p in pairs])
        for parity in (0, 1)
    )
    return [column for both in zip(even, odd, strict=True) for column in both]


@instruction(types.intp)
def take_ticket(code: Code, counter: Operand) -> Any:
    """Count up atomically, and give the number from before."""
    one = code.context.get_constant(types.intp, 1)
    return code.builder.atomic_rmw("add", _struct(code, counter).data, one, "monotonic")
