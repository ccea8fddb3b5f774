"""The tiled matrix product.

A workgroup computes one square tile of the result. It walks the inner axis a few steps at a time, with a slab of each
operand in workgroup memory and a block of sums in each thread's registers. Operands are read through their strides,
so transposes, slices and broadcast batches are not copied. An inner axis that is long beside the number of tiles is
cut into parts, whose results the caller adds up.
"""

import functools
from contextlib import nullcontext
from typing import NamedTuple

from gpuarray.compiler.bindings import Buffer, Parameters, Words
from gpuarray.compiler.control import Variable, leaves, loop_range, replace_leaves, when
from gpuarray.compiler.launch import WORKGROUP_SIZE, Launch, Step, entry_point, grid
from gpuarray.compiler.math.casts import cast
from gpuarray.compiler.math.registry import Complex, Element
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.scalar import Value, constant, define, multiply_add, select, smaller
from gpuarray.compiler.shader import building, current, emit
from gpuarray.compiler.types import U32
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import Node
from gpuarray.runtime.traits import Traits

#: The threads form a square of this side.
_SIDE = 16
#: Workgroup memory is read this many lines at a time, as a vec4.
_QUAD = 4
#: The most terms that a register takes before it is added to the output, which bounds the error of a sum.
_RUN = 1024
#: The most terms of a part, which keeps an invocation well under 65,535 loop iterations.
_LONGEST_PART = 32 * _RUN
_SHORTEST_PART = 256
#: Enough workgroups to fill a large GPU.
_BUSY = 256


class Product(NamedTuple):
    """Multiplies (..., rows, inner) by the transpose of (..., columns, inner), giving (..., parts, rows, columns)."""

    left: Layout
    right: Layout
    #: The dtype of the sums and of the result, which has at least 4 bytes.
    dtype: DType

    def tiles(self, side: int) -> int:
        *_, rows, inner = self.left.shape
        return self.left.size // (rows * inner) * -(-rows // side) * -(-self.right.shape[-2] // side)

    @property
    def side(self) -> int:
        """A large tile does twice the arithmetic for each load, if registers hold it and little of it is padding."""
        suits = self.dtype.itemsize == 4 and _BUSY // 2 <= self.tiles(128) <= self.tiles(64) // 3
        return 128 if suits else 64

    @property
    def part_length(self) -> int:
        wanted = -(-self.left.shape[-1] // max(_BUSY // self.tiles(self.side), 1))
        return min(-(-wanted // _SHORTEST_PART) * _SHORTEST_PART, _LONGEST_PART)

    @property
    def parts(self) -> int:
        return -(-self.left.shape[-1] // self.part_length)

    def plan(self, node: Node, traits: Traits) -> list[Step]:
        *batch, _, inner = self.left.shape
        workgroups = self.tiles(self.side) * self.parts
        words = [0, workgroups, inner, self.parts, self.part_length, *batch]
        for shape, strides, offset in (self.left, self.right):
            words += [shape[-2], offset, abs(strides[-1]) < abs(strides[-2]), *[step % 2**32 for step in strides]]
        source = render(node.inputs[0].dtype, self.dtype, self.side, len(batch), traits)
        return [Step(source, list(node.inputs), [node], [Launch(words, grid(workgroups))], ("matmul",))]


@functools.lru_cache(maxsize=256)
def render(source: DType, dtype: DType, side: int, batch_rank: int, traits: Traits) -> str:
    with building(traits) as shader:
        _Kernel(source, dtype, side, batch_rank).trace()
        return shader.text()


class _Operand:
    """One factor, as lines along the inner axis, and its slab in workgroup memory.

    A quad of the slab holds lines that are a quarter of the tile apart, so that neighbouring threads have neighbouring
    lines, both when they load and when they store their results.
    """

    def __init__(self, name: str, slot: int, source: DType, kernel: "_Kernel") -> None:
        add, self._kernel, self._slab = kernel.parameters.add, kernel, f"{name}_slab"
        self.lines, self._offset, self._runs_inward = (add(f"{name}_{n}") for n in ("lines", "offset", "runs_inward"))
        self._batch_strides = [add(f"{name}_batch_stride{axis}") for axis in range(len(kernel.batch))]
        self._line_stride, self._inner_stride = add(f"{name}_line_stride"), add(f"{name}_inner_stride")
        self._buffer = Buffer(name, slot, source, 1)
        self._quads, self._words = kernel.side // _QUAD, word_count(kernel.dtype)
        # A spare quad spreads writes over the memory's banks. The widest dtype leaves no room for it.
        self._pitch = self._quads + (self._words < 4)
        self._plane = self._pitch * kernel.depth
        current().declare(self._slab, f"var<workgroup> {self._slab}: array<vec4u, {self._plane * self._words}>;")

    def locate(self, batch: list[Value], first_line: Value, thread: Value) -> None:
        """Share out the slab so that neighbouring threads load neighbouring addresses."""
        depth, inward = self._kernel.depth, self._runs_inward != 0
        self._loads = thread < self._quads * depth
        self._step = select(inward, thread % depth, thread // self._quads)
        quad = select(inward, thread // depth, thread % self._quads)
        self._place = self._step * self._pitch + quad
        origin = self._offset
        for coordinate, stride in zip(batch, self._batch_strides, strict=True):
            origin += coordinate * stride
        # A line past the edge repeats the last one. Its sums are never stored.
        lines = [smaller(first_line + quad + lane * self._quads, self.lines - 1) for lane in range(_QUAD)]
        self._origins = [origin + line * self._line_stride for line in lines]
        words = range(word_count(self._buffer.dtype))
        self._fetched = [[Variable(constant(0, U32)) for _ in words] for _ in lines]

    def fetch(self, first: Value, stop: Value) -> None:
        """Load this thread's share of a slab into registers."""
        along = smaller(first + self._step, stop - 1) * self._inner_stride
        for origin, registers in zip(self._origins, self._fetched, strict=True):
            for register, word in zip(registers, self._buffer.load(origin + along), strict=True):
                register.set(word)

    def publish(self, first: Value, stop: Value) -> None:
        """Move what was fetched to the slab. Steps past the end are zero in both operands, so they add nothing."""
        source, dtype, inside = self._buffer.dtype, self._kernel.dtype, first + self._step < stop
        stored = [[select(inside, word.get(), 0) for word in registers] for registers in self._fetched]
        lanes = [encode(cast(decode(words, source), source, dtype), dtype) for words in stored]
        with when(self._loads) if self._quads * self._kernel.depth < WORKGROUP_SIZE else nullcontext():
            for word in range(self._words):
                quad = ", ".join(lane[word].code for lane in lanes)
                emit(f"{self._slab}[{self._place.code} + {word * self._plane}u] = vec4u({quad});")

    def elements(self, step: Value | int, member: Value) -> list[Element]:
        """At one step of the slab, the lines `member + offsets()`."""
        first, lanes = member + step * self._pitch, list[Words]()
        for quad in range(0, self._quads, _SIDE):
            planes = [
                define(U32, f"{self._slab}[{first.code} + {quad + word * self._plane}u]") for word in range(self._words)
            ]
            lanes += [[Value(U32, f"{plane.code}.{part}") for plane in planes] for part in "xyzw"]
        return [decode(words, self._kernel.dtype) for words in lanes]

    def offsets(self) -> list[int]:
        return [quad + lane * self._quads for quad in range(0, self._quads, _SIDE) for lane in range(_QUAD)]


class _Kernel:
    def __init__(self, source: DType, dtype: DType, side: int, batch_rank: int) -> None:
        self.dtype, self.side = dtype, side
        #: The steps of the inner axis in a slab.
        self.depth = _QUAD * WORKGROUP_SIZE // side if dtype.itemsize == 4 else 8
        self.parameters = Parameters()
        names = ("workgroups", "inner", "parts", "part_length")
        self.workgroups, self.inner, self.parts, self.part_length = map(self.parameters.add, names)
        self.batch = [self.parameters.add(f"batch_length{axis}") for axis in range(batch_rank)]
        self.left, self.right = _Operand("left", 1, source, self), _Operand("right", 2, source, self)
        self.output = Buffer("output", 3, dtype, 1, writable=True)

    def trace(self) -> None:
        left, right = operands = self.left, self.right
        with entry_point(self.parameters) as (workgroup, thread):
            emit(f"if {workgroup.code} >= {self.workgroups.code} {{ return; }}")
            down, across = ((operand.lines + (self.side - 1)) // self.side for operand in operands)
            top, edge = workgroup // across % down * self.side, workgroup % across * self.side
            matrix = workgroup // (across * down)
            rest, batch = matrix // self.parts, list[Value]()
            for length in reversed(self.batch):
                rest, batch = rest // length, [rest % length, *batch]
            left.locate(batch, top, thread)
            right.locate(batch, edge, thread)
            start = matrix % self.parts * self.part_length
            stop = start + smaller(self.part_length, self.inner - start)
            for operand in operands:
                operand.fetch(start, stop)
            row, column = thread // _SIDE, thread % _SIDE
            with loop_range(start, stop, _RUN) as run:
                sums = self._run(run, stop, row, column)
                self._store(sums, matrix, top + row, edge + column, run != start)

    def _run(self, start: Value, stop: Value, row: Value, column: Value) -> list[list[Element]]:
        zero = decode([Value(U32, "zero")] * word_count(self.dtype), self.dtype)
        block = range(self.side // _SIDE)
        sums = [[[_Sum(part) for part in leaves(zero)] for _ in block] for _ in block]

        def multiply(step: Value | int) -> None:
            columns = self.right.elements(step, column)
            for line, a in zip(sums, self.left.elements(step, row), strict=True):
                for total, b in zip(line, columns, strict=True):
                    _add_product(total, a, b)

        with loop_range(start, smaller(start + _RUN, stop), self.depth) as first:
            for operand in (self.left, self.right):
                operand.publish(first, stop)
            emit("workgroupBarrier();")
            for operand in (self.left, self.right):
                operand.fetch(first + self.depth, stop)  # arrives while this slab is multiplied
            if self.dtype.itemsize == 4:
                for step in range(self.depth):
                    multiply(step)
            else:  # unrolled, wide arithmetic takes long to compile
                with loop_range(0, self.depth) as counter:
                    multiply(counter)
            emit("workgroupBarrier();")
        return [[replace_leaves(zero, (part.value for part in total)) for total in line] for line in sums]

    def _store(self, sums: list[list[Element]], matrix: Value, row: Value, column: Value, adds: Value) -> None:
        rows, columns = self.left.lines, self.right.lines
        for line, down in zip(sums, self.left.offsets(), strict=True):
            with when(row + down < rows):
                first = (matrix * rows + row + down) * columns + column
                for total, across in zip(line, self.right.offsets(), strict=True):
                    with when(column + across < columns):
                        position = first + across
                        with when(adds):
                            earlier = leaves(self.output.element(position))
                            for part, addend in zip(leaves(total), earlier, strict=True):
                                emit(f"{part.code} = {(part + addend).code};")
                        self.output.store_unit(position, [encode(total, self.dtype)])


class _Sum:
    """A register that products are added to. Unlike a Variable it has no barriers: a product may contract."""

    def __init__(self, initial: Value) -> None:
        self.value = Value(initial.type, current().body.fresh_name("sum"))
        emit(f"var {self.value.code} = {initial.code};")

    def add(self, a: Value, b: Value) -> None:
        emit(f"{self.value.code} = {multiply_add(a, b, self.value).code};")


def _add_product(total: list[_Sum], a: Element, b: Element) -> None:
    if isinstance(a, Complex) and isinstance(b, Complex):
        real, imag = total
        real.add(a.real, b.real)
        real.add(-a.imag, b.imag)
        imag.add(a.real, b.imag)
        imag.add(a.imag, b.real)
    else:
        total[0].add(leaves(a)[0], leaves(b)[0])
