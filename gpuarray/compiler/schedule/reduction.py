"""How one pass of a reduction is shared out.

A team of threads reduces a part of the axis. An axis of several parts leaves a result for each, and needs another pass.
This fixes the order of a sum, and so its bits, which is why it depends on the shape alone.
"""

from typing import NamedTuple

from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE
from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.schedule.short_axes import is_short_axis
from gpuarray.graph.layout import Layout, Path, extend

#: The most terms that one accumulator takes in a row, which bounds the error of a sum.
RUN = 32
_SHORT_RUN = 8
#: The loads that a thread gets before its team grows.
_LOADS = 4
#: The threads that read neighbouring columns, so that a warp's accesses coalesce.
COLUMN_THREADS = 32
#: Enough threads to keep a GPU busy: half of what an H200 holds at once.
BUSY_THREADS = 1 << 17
#: For fewer elements than this, a second kernel costs more than scattered reads do.
_SMALL = 1 << 20


class Reduction(NamedTuple):
    """Reduces an (outer, length, inner) operand to (outer, parts, inner) with a binary primitive."""

    primitive: str
    #: The words of the element that the primitive leaves others unchanged by.
    identity: tuple[int, ...]
    outer: int
    length: int
    inner: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.outer, self.length, self.inner

    @property
    def team(self) -> int:
        """The threads that share a part. Each gets a few loads, or the tree would be most of the work."""
        if is_short_axis(self.length, self.outer * self.length * self.inner):
            return 1
        loads = self.length if self.inner > 1 else -(-self.length // LANES)
        wide = self.inner > 1 and self.outer * self.length * self.inner > _SMALL
        neighbours = min(COLUMN_THREADS, next_power_of_two(-(-self.inner // LANES))) if wide else 1
        return min(WORKGROUP_SIZE // neighbours, next_power_of_two(-(-loads // _LOADS)))

    @property
    def part_length(self) -> int:
        turn = self.team * (1 if self.inner > 1 else LANES)
        if self.length <= turn * RUN:
            return turn * RUN
        # It takes a second pass in any case. With few threads, its time would be the wait for each load in turn.
        is_busy = self.outer * self.length * self.inner >= BUSY_THREADS * RUN * LANES
        return turn * (RUN if is_busy else _SHORT_RUN)

    @property
    def parts(self) -> int:
        return -(-self.length // self.part_length)

    @property
    def row_path(self) -> Path | None:
        """If one team reduces a whole row: the path that broadcasts the results back along their rows."""
        if self.inner > 1 or self.parts > 1:
            return None
        return extend((), Layout((self.outer, self.length), (1, 0)), self.outer)


def next_power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
