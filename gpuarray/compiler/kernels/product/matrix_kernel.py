"""The matrix product on matrix units, with the same fused work as the product in `kernel`.

A workgroup computes one tile of the result, and each of its subgroups a block of that, as fragments of sums. Both
operands pass through workgroup memory, where their ragged ends are padded, so any shape will do. The sums leave through
the same memory, as no thread can tell which elements of a fragment it holds.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from gpuarray.compiler.kernels.evaluator import Evaluator, Lanes
from gpuarray.compiler.kernels.expression import AFTER, Expression
from gpuarray.compiler.kernels.launch import entry_point
from gpuarray.compiler.kernels.product.fragments import Fragments, item_words
from gpuarray.compiler.kernels.product.frame import Frame, batch_lengths
from gpuarray.compiler.kernels.product.operands import QUAD
from gpuarray.compiler.kernels.product.packed_slabs import PackedForm, PackedSlab, SlabShape
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.wgsl.control import loop_range, when
from gpuarray.compiler.wgsl.interface import renders
from gpuarray.compiler.wgsl.scalar import Value, constant
from gpuarray.compiler.wgsl.types import U32
from gpuarray.runtime.traits import MatrixUnit

#: Up to this many products of a subgroup's fragments for each slab, its steps are unrolled.
_UNROLLED = 64


class MatrixTile(NamedTuple):
    """The results of a workgroup and of each of its subgroups, and the steps of the inner axis that it holds."""

    rows: int
    columns: int
    team_rows: int
    team_columns: int
    depth: int
    unit: MatrixUnit

    @property
    def teams(self) -> int:
        return self.rows * self.columns // (self.team_rows * self.team_columns)

    @property
    def threads(self) -> int:
        return self.teams * self.unit.most_threads


class MatrixSchedule(NamedTuple):
    tile: MatrixTile
    operands: tuple[PackedForm, PackedForm]
    #: Whether the rows of the result are whole quads.
    aligned: bool

    @property
    def slabs(self) -> list[SlabShape]:
        tile = self.tile
        return [
            SlabShape.of(form, side, min(tile.team_rows, tile.team_columns), tile.depth, tile.unit)
            for form, side in zip(self.operands, tile[:2], strict=True)
        ]

    @property
    def sums_stride(self) -> int:
        """The sums leave a band at a time: each subgroup puts a row of its fragments into a block of its own."""
        return (self.tile.team_columns + QUAD) // item_words(self.tile.unit)

    @property
    def memory(self) -> tuple[int, int]:
        """The items of a block, and the blocks."""
        items = max(self.tile.unit.rows * self.sums_stride, *[slab.block_items for slab in self.slabs])
        return items, max(self.tile.teams, sum(slab.blocks for slab in self.slabs))

    @property
    def shared_bytes(self) -> int:
        return 4 * item_words(self.tile.unit) * self.memory[0] * self.memory[1]


@renders
def render(batch_rank: int, after: Expression, schedule: MatrixSchedule) -> None:
    """The operands and the sums have the dtypes of the tile's matrix unit."""
    _Kernel(batch_rank, after, schedule).trace()


class _Kernel:
    def __init__(self, batch_rank: int, after: Expression, schedule: MatrixSchedule) -> None:
        self.schedule, self.tile, self.unit = schedule, schedule.tile, schedule.tile.unit
        self.batch, self.fragments = batch_lengths(batch_rank), Fragments(self.unit, *schedule.memory)
        forms, shapes = schedule.operands, schedule.slabs
        self.left = PackedSlab("left", 1, forms[0], shapes[0], self.batch, self.fragments)
        self.right = PackedSlab("right", self.left.next_slot, forms[1], shapes[1], self.batch, self.fragments)
        self.after = Evaluator(after, QUAD, self.right.next_slot, AFTER)

    def trace(self) -> None:
        tile = self.tile
        with entry_point(tile.threads) as (workgroup, thread):
            frame = Frame(workgroup, self.batch, (self.left.lines, self.right.lines), tile[:2])
            self.left.locate(frame.coordinates, frame.top, frame.start, thread, tile.threads)
            self.right.locate(frame.coordinates, frame.edge, frame.start, thread, tile.threads)
            self._store(frame, self._multiply(frame.count), thread)

    def _if_it_has_a_block(self) -> AbstractContextManager[None]:
        """A driver that picks narrower subgroups makes more of them, and the extra ones only help to move data."""
        is_fixed = self.unit.fewest_threads == self.unit.most_threads
        return nullcontext() if is_fixed else when(self.fragments.team < self.tile.teams)

    def _multiply(self, count: Value) -> list[list[str]]:
        tile, unit, slabs, start = self.tile, self.unit, (self.left, self.right), constant(0, U32)
        rows, columns = range(0, tile.team_rows, unit.rows), range(0, tile.team_columns, unit.columns)
        sums = [[self.fragments.zeros() for _ in columns] for _ in rows]
        team, across, width = self.fragments.team, tile.columns // tile.team_columns, self.left.shape.width
        top = team // across * (tile.team_rows // width)
        edge = team % across * (tile.team_columns // width) + self.left.shape.blocks
        self._publish([slab.fetch(start) for slab in slabs], start, count)
        with loop_range(0, count, tile.depth) as done:
            following = done + tile.depth
            fetched = [slab.fetch(following) for slab in slabs]  # arrives while this slab is multiplied
            with self._if_it_has_a_block():
                for step in self._steps(len(rows) * len(columns)):
                    rights = [self._load(self.right, edge, column, step) for column in columns]
                    for row, line in zip(rows, sums, strict=True):
                        left = self._load(self.left, top, row, step)
                        for total, right in zip(line, rights, strict=True):
                            self.fragments.add_product(total, left, right)
            barrier()  # a second copy of each slab would save it, but on an H100 that took nearly twice as long
            self._publish(fetched, following, count)
        return sums

    def _steps(self, products: int) -> Iterator[Value]:
        """The first step of each fragment in a slab."""
        steps = range(0, self.tile.depth, self.unit.depth)
        if len(steps) * products <= _UNROLLED:
            yield from (constant(step, U32) for step in steps)
        else:
            with loop_range(0, steps.stop, steps.step) as step:
                yield step

    def _publish(self, fetched: list[list[Lanes]], first: Value, count: Value) -> None:
        self.left.publish(fetched[0], first, count, 0)
        self.right.publish(fetched[1], first, count, self.left.shape.blocks)
        barrier()

    def _load(self, slab: PackedSlab, base: Value, line: int, step: Value) -> str:
        shape, (block, offset) = slab.shape, slab.shape.place(line, step)
        return self.fragments.in_block(base + block).load(slab is self.left, offset, shape.stride, shape.along_steps)

    def _store(self, frame: Frame, sums: list[list[str]], thread: Value) -> None:
        """A band at a time, in loops, so that the code of the fused work appears only once."""
        tile, unit, words, stride = self.tile, self.unit, self.fragments.words, self.schedule.sums_stride
        own, quads = self.fragments.in_block(self.fragments.team), tile.team_columns // QUAD
        across = tile.columns // tile.team_columns
        with loop_range(0, len(sums)) as turn:
            with self._if_it_has_a_block():
                for number, line in enumerate(sums):
                    with when(turn == number):
                        for place, total in enumerate(line):
                            own.store(total, constant(place * unit.columns // words, U32), stride)
            barrier()
            with loop_range(thread, tile.teams * unit.rows * quads, tile.threads) as slot:
                team, row, column = slot // (unit.rows * quads), slot // quads % unit.rows, slot % quads * QUAD
                block, first = self.fragments.in_block(team), row * stride + column // words
                quad = [[word] for item in range(QUAD // words) for word in block.read(first + item)]
                top = frame.top + team // across * tile.team_rows + turn * unit.rows
                edge = frame.edge + team % across * tile.team_columns
                frame.store(self.after, self.schedule.aligned, top + row, edge + column, quad)
            barrier()
