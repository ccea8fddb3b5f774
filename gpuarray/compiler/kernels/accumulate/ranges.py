"""Folds ranges of rows, taken in a given order, with an associative operation.

One kernel builds a pyramid: level 1 has the fold of each block of 16 rows, level 2 that of each 16 of those, and so on.
In the other, a thread takes a unit of one range. It walks from the start, each time by the largest block that fits.
So a range of any length takes some dozens of steps, the rounding errors grow as those of pairwise summation do, and
the order of operations depends only on where the range lies. Blocks that straddle two ranges are left out.
"""

from gpuarray.compiler import math
from gpuarray.compiler.kernels.bindings import Buffer, Words
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, entry_point
from gpuarray.compiler.math.storage import decode, encode
from gpuarray.compiler.wgsl.control import Variable, branch, loop_range, loop_while, when
from gpuarray.compiler.wgsl.interface import parameter, renders
from gpuarray.compiler.wgsl.scalar import Value, define, leading_zeros, smaller
from gpuarray.compiler.wgsl.shader import emit
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.dtypes import DType, uint32

BLOCK_BITS = 4
BLOCK = 1 << BLOCK_BITS


class _Levels:
    """The rows in their order as level 0, and the pyramid above them. A column is a unit of `lanes` elements."""

    def __init__(self, dtype: DType, lanes: int, slot: int, *, writable: bool = False) -> None:
        self._rows, self.columns = parameter("rows"), parameter("columns")
        self._values, self._order = Buffer("values", slot, dtype, lanes), Buffer("order", slot + 1, uint32, 1)
        self.pyramid = Buffer("pyramid", slot + 2, dtype, lanes, writable=writable)

    def position(self, level: Value, block: Value, column: Value) -> Value:
        """In the pyramid. The levels before this one are a geometric series, so all fit in `rows / 15` rows."""
        before = (self._rows - (self._rows >> ((level - 1) * BLOCK_BITS))) // (BLOCK - 1)
        return (before + block) * self.columns + column

    def load(self, level: Value, block: Value, column: Value) -> list[Words]:
        return branch(
            level == 0,
            lambda: self._values.load_unit(self._order.load(block)[0] * self.columns + column),
            lambda: self.pyramid.load_unit(self.position(level, block, column)),
        )

    def place(self, workgroup: Value, thread: Value) -> tuple[Value, Value, Value]:
        """The index, row and column of the result that a thread computes. Threads with none return."""
        index = workgroup * WORKGROUP_SIZE + thread
        emit(f"if {index.code} >= {parameter('results').code} {{ return; }}")
        return index, index // self.columns, index % self.columns


class _Totals:
    """A running total for each lane."""

    def __init__(self, op: str, dtype: DType, first: list[Words]) -> None:
        self._op, self._dtype = op, dtype
        self._registers = [[Variable(word) for word in lane] for lane in first]

    def read(self) -> list[Words]:
        return [[register.get() for register in lane] for lane in self._registers]

    def join(self, terms: list[Words]) -> None:
        dtype = self._dtype
        for registers, total, term in zip(self._registers, self.read(), terms, strict=True):
            joined = math.apply(self._op, [decode(total, dtype), decode(term, dtype)], dtype, dtype)
            for register, word in zip(registers, encode(joined, dtype), strict=True):
                register.set(word)


@renders
def build_level(op: str, dtype: DType, lanes: int) -> None:
    """Each launch folds the whole blocks of the level `below` into the next. The keys are in order."""
    keys, levels, below = Buffer("keys", 1, uint32, 1), _Levels(dtype, lanes, 2, writable=True), parameter("below")
    with entry_point() as (workgroup, thread):
        _, block, column = levels.place(workgroup, thread)
        bits = (below + 1) * BLOCK_BITS
        with when(keys.load(block << bits)[0] == keys.load(((block + 1) << bits) - 1)[0]):
            totals = _Totals(op, dtype, levels.load(below, block * BLOCK, column))
            with loop_range(1, BLOCK) as member:
                totals.join(levels.load(below, block * BLOCK + member, column))
            levels.pyramid.store_unit(levels.position(below + 1, block, column), totals.read())


@renders
def fold_ranges(op: str, dtype: DType, lanes: int) -> None:
    """Row `r` of the result is that of `initial`, joined with the rows from `bounds[r]` up to `bounds[r + 1]`.

    If `initial` has one row, that serves for all.
    """
    initial, bounds = Buffer("initial", 1, dtype, lanes), Buffer("bounds", 2, uint32, 1)
    levels, folds = _Levels(dtype, lanes, 3), Buffer("folds", 6, dtype, lanes, writable=True)
    with entry_point() as (workgroup, thread):
        index, row, column = levels.place(workgroup, thread)
        totals = _Totals(op, dtype, initial.load_unit(row * parameter("initial_stride") + column))
        cursor, stop = Variable(bounds.load(row)[0]), bounds.load(row + 1)[0]
        with loop_while(lambda: cursor.get() < stop):
            at = cursor.get()
            aligned, fitting = define(U32, f"countTrailingZeros({at.code})"), 31 - leading_zeros(stop - at)
            level = smaller(aligned, fitting) // BLOCK_BITS
            totals.join(levels.load(level, at >> (level * BLOCK_BITS), column))
            cursor.set(at + (at.like(1) << (level * BLOCK_BITS)))
        folds.store_unit(index, totals.read())
