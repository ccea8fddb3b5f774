"""The tiled matrix product, with the elementwise work on its result, and some on its operands, fused in.

A workgroup computes one tile of the result. It walks the inner axis a few steps at a time, with a slab of each operand
in workgroup memory and a block of sums in each thread's registers. An inner axis that is long beside the number of
tiles is cut into parts, whose results a reduction adds up. A small product needs no second kernel for that: the threads
of a workgroup form slices, each of which takes some steps of a deeper slab.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpuarray.compiler.kernels.bindings import Words
from gpuarray.compiler.kernels.evaluator import Evaluator
from gpuarray.compiler.kernels.expression import AFTER, Expression
from gpuarray.compiler.kernels.launch import entry_point
from gpuarray.compiler.kernels.product.frame import Frame, batch_lengths
from gpuarray.compiler.kernels.product.operands import QUAD, OperandForm, declare_operand
from gpuarray.compiler.kernels.product.slabs import Slab, SlabForm
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.math.registry import Complex, Element
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.wgsl.control import Variable, leaves, loop_range, replace_leaves, when
from gpuarray.compiler.wgsl.interface import renders
from gpuarray.compiler.wgsl.rolling import window
from gpuarray.compiler.wgsl.scalar import Value, bitcast, constant, define, hidden_zero, is_software, multiply_add
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import I32, U32, Type
from gpuarray.graph.dtypes import DType

_WARP = 32


class Tile(NamedTuple):
    """The results of a workgroup and of each of its threads, and the steps of the inner axis that it holds at once."""

    rows: int
    columns: int
    thread_rows: int
    thread_columns: int
    depth: int
    #: 1, or for blocks of 4 by 4 float32 sums, 4.
    slices: int = 1

    @property
    def threads(self) -> int:
        return self.slices * self.rows * self.columns // (self.thread_rows * self.thread_columns)


class ProductSchedule(NamedTuple):
    tile: Tile
    #: The copies of each slab. With two, one is filled while the other is read, which saves a barrier.
    sides: int
    #: See `SlabForm`.
    is_padded: bool
    operands: tuple[OperandForm, OperandForm]
    #: Whether the rows of the result are whole units.
    aligned: bool
    #: See `SlabForm`.
    packs: int


@renders
def render(source: DType, dtype: DType, batch_rank: int, after: Expression, schedule: ProductSchedule) -> None:
    """The operands have dtype `source`, and the sums `dtype`."""
    _Kernel(source, dtype, batch_rank, after, schedule).trace()


class _Kernel:
    def __init__(
        self, source: DType, dtype: DType, batch_rank: int, after: Expression, schedule: ProductSchedule
    ) -> None:
        tile, self.sides, is_padded, operands, self.aligned, self.packs = schedule
        self.tile, self.dtype = tile, dtype
        self.batch = batch_lengths(batch_rank)
        form = SlabForm(source, dtype, tile.depth, tile.threads, self.sides, is_padded, self.packs)
        left = declare_operand("left", 1, operands[0], self.batch)
        self.left = Slab("left", left, tile.rows, form)
        right = declare_operand("right", left.next_slot, operands[1], self.batch)
        self.right = Slab("right", right, tile.columns, form)
        self.after = Evaluator(after, QUAD, right.next_slot, AFTER)
        self.down, self.across = tile.rows // tile.thread_rows, tile.columns // tile.thread_columns

    def trace(self) -> None:
        with entry_point(self.tile.threads) as (workgroup, thread):
            frame = Frame(workgroup, self.batch, (self.left.lines, self.right.lines), self.tile[:2])
            self.left.locate(frame.coordinates, frame.top, frame.start, thread)
            self.right.locate(frame.coordinates, frame.edge, frame.start, thread)
            is_sliced, each = self.tile.slices > 1, self.down * self.across
            self.slice, member = (thread // each, thread % each) if is_sliced else (thread, thread)
            row, column = self._quads_of(member)
            sums = self._multiply(frame.count, row, column)
            top, edge = frame.top + row * QUAD, frame.edge + column * QUAD
            if is_sliced:
                frame.store(self.after, self.aligned, top + self.slice, edge, self._add_slices(sums, thread, member))
            else:
                self._store(frame, sums, top, edge)

    def _quads_of(self, thread: Value) -> tuple[Value, Value]:
        """A thread's first quads of rows and of columns.

        A warp covers 4 by 8 of them, in an order in which pairs of threads share a read of each operand.
        """
        if self.across % 8 or self.down % 4:
            return thread // self.across, thread % self.across
        warp, lane, warps_across = thread // _WARP, thread % _WARP, self.across // 8
        return warp // warps_across * 4 + lane // 16 * 2 + lane % 2, warp % warps_across * 8 + lane // 2 % 8

    def _multiply(self, count: Value, row: Value, column: Value) -> list[list[Element]]:
        tile, slabs = self.tile, (self.left, self.right)
        zero = decode([Value(U32, "zero")] * word_count(self.dtype), self.dtype)
        sums = [
            [[_Sum(part) for part in leaves(zero)] for _ in range(tile.thread_columns)] for _ in range(tile.thread_rows)
        ]
        rows = [row + quad * self.down for quad in range(tile.thread_rows // QUAD)]
        columns = [column + quad * self.across for quad in range(tile.thread_columns // QUAD)]
        side = Variable(constant(0, U32))
        for slab in slabs:
            slab.publish(slab.fetch(constant(0, U32)), constant(0, U32), count, side.get())
        barrier()
        with loop_range(0, count, tile.depth * self.packs) as done:
            following, here = done + tile.depth * self.packs, side.get()
            fetched = [slab.fetch(following) for slab in slabs]  # arrives while this slab is multiplied
            for step in self._steps():
                right = self.right.elements(here, step, columns)
                for line, a in _lines(sums, self.left.elements(here, step, rows)):
                    for total, b in zip(line, right, strict=True):
                        _add_product(total, a, b) if self.packs == 1 else total[0].add_dot(*leaves((a, b)))
            barrier() if self.sides == 1 else side.set(here ^ 1)
            for slab, elements in zip(slabs, fetched, strict=True):
                slab.publish(elements, following, count, side.get())
            barrier()
        return [[replace_leaves(zero, (part.value for part in total)) for total in line] for line in sums]

    def _steps(self) -> Iterator[Value]:
        if self.tile.slices > 1:
            count = self.tile.depth // self.tile.slices
            with loop_range(0, count) as step:
                yield self.slice * count + step
            return
        if self.tile.rows > 64 or self.tile.thread_rows > 4 or (self.dtype.itemsize == 4 and self.tile.rows != 32):
            yield from (constant(step, U32) for step in range(self.tile.depth))
            return
        with loop_range(0, self.tile.depth) as step:  # unrolled, it would take long to compile
            yield step

    def _add_slices(self, sums: list[list[Element]], thread: Value, member: Value) -> list[Words]:
        """Each slice gets the totals of one row of the block."""
        current().declare("slices", f"var<workgroup> slices: array<vec4f, {self.tile.threads}>;")
        a, b, c, d = (f"slices[{(member + number * self.down * self.across).code}]" for number in range(QUAD))
        emit("var totals = vec4f();")
        for number, line in enumerate(sums):
            emit(f"slices[{thread.code}] = vec4f({', '.join(total.code for total in leaves(line))});")
            barrier()
            with when(self.slice == number):
                emit(f"totals = ({a} + {b}) + ({c} + {d});")
            barrier()
        return [[define(U32, f"bitcast<u32>(totals.{part})")] for part in "xyzw"]

    def _store(self, frame: Frame, sums: list[list[Element]], top: Value, edge: Value) -> None:
        """Compute and store the fused work on each sum. That is a loop, so that its code appears only once."""
        quads = self.tile.thread_columns // QUAD
        units = [line[start : start + QUAD] for line in sums for start in range(0, len(line), QUAD)]
        for unit, lanes in self._each([[encode(total, self.dtype) for total in unit] for unit in units]):
            line = unit // quads
            row, column = (
                top + line // QUAD * (QUAD * self.down) + line % QUAD,
                edge + unit % quads * (QUAD * self.across),
            )
            frame.store(self.after, self.aligned, row, column, lanes)

    def _each(self, units: list[list[Words]]) -> Iterator[tuple[Value, list[Words]]]:
        words = range(word_count(self.dtype))
        vectors = [f"vec4u({', '.join(lane[word].code for lane in unit)})" for unit in units for word in words]
        emit(f"var sums = array({', '.join(vectors)});")
        with loop_range(0, len(units)) as unit:
            planes = [define(U32, f"sums[{unit.code} * {len(words)}u + {word}u]") for word in words]
            yield unit, [[Value(U32, f"{plane.code}.{part}") for plane in planes] for part in "xyzw"]


def packed_dot(a: Value, b: Value, type: Type) -> Value:
    """The sum of the products of the four bytes of two words, which have a sign if `type` has."""
    return define(type, f"dot4{'I' if type == I32 else 'U'}8Packed({bitcast(a, U32).code}, {bitcast(b, U32).code})")


class _Sum:
    """A register that products are added to. Unlike a Variable it has no barriers: a product may contract."""

    def __init__(self, initial: Value) -> None:
        self.value = Value(initial.type, current().body.fresh_name("sum"))
        emit(f"var {self.value.code} = {initial.code};")

    def add(self, a: Value, b: Value) -> None:
        emit(f"{self.value.code} = {multiply_add(a, b, self.value).code};")

    def add_dot(self, a: Value, b: Value) -> None:
        emit(f"{self.value.code} += {packed_dot(a, b, a.type).code};")


def _lines(sums: list[list[list[_Sum]]], factors: list[Element]) -> Iterator[tuple[list[list[_Sum]], Element]]:
    """Each line of sums, with its factor. For FXC, lines of emulated floats take turns in the first one's place."""
    if not (current().traits.compiles_slowly and is_software(leaves(factors)[0].type)):
        yield from zip(sums, factors, strict=True)
        return
    with loop_range(0, hidden_zero(U32) + len(sums)) as line:  # a bound in plain sight would be unrolled
        parts = zip(*map(leaves, factors), strict=True)
        yield sums[0], replace_leaves(factors[0], (window(part, line, 1)[0] for part in parts))
        places = [[part.value for total in own for part in total] for own in sums]
        first = [define(place.type, place.code) for place in places[0]]
        for own, following in zip(places, [*places[1:], first], strict=True):
            for place, value in zip(own, following, strict=True):
                emit(f"{place.code} = {value.code};")


def _add_product(total: list[_Sum], a: Element, b: Element) -> None:
    if isinstance(a, Complex) and isinstance(b, Complex):
        real, imag = total
        real.add(a.real, b.real)
        real.add(-a.imag, b.imag)
        imag.add(a.real, b.imag)
        imag.add(a.imag, b.real)
    else:
        total[0].add(leaves(a)[0], leaves(b)[0])
