"""How a scan is cut into tiles.

A team of threads scans one column of one tile. Where lines cross from tile to tile, a workgroup carries the total down
its columns, or along a few whole lines, if there are enough of those to fill the GPU or they are short. Otherwise the
tiles' totals are scanned as a level above.
This fixes the order of a sum, and so its bits, which is why it depends on the shape alone.
"""

from typing import NamedTuple

from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE
from gpuarray.compiler.kernels.scan.kernel import LANES
from gpuarray.compiler.kernels.scan.running_totals import Accumulation
from gpuarray.compiler.schedule.reduction import BUSY_THREADS, COLUMN_THREADS, RUN, next_power_of_two
from gpuarray.graph.node import SCAN, Node
from gpuarray.runtime.traits import Traits

#: Of any dtype.
_WIDEST_BYTES = 16
#: A workgroup goes along this many tiles in about the time of the launches that a level above takes.
_FEW_TILES = 8
#: It takes short lines together until they fill this many, so that little of the last is wasted.
_FULL_TILES = 4


class ScanLevel(NamedTuple):
    """Scans `rows` rows of `inner` entries. A line starts every `length` rows of the operand."""

    accumulation: Accumulation
    rows: int
    length: int
    inner: int
    #: The most entries of a chained scan.
    max_chained: int = 0
    #: The rows of the operand that an entry stands for.
    span: int = 1
    #: Its lines are chained however long and few they are.
    is_one_launch: bool = False

    @property
    def run(self) -> int:
        """The entries of a thread."""
        return 8 if self.accumulation.word_count <= 2 and not self.accumulation.is_scaled else 4

    @property
    def team(self) -> int:
        team = WORKGROUP_SIZE // min(COLUMN_THREADS, next_power_of_two(self.inner))
        return min(team, next_power_of_two(-(-self.rows // self.run))) if self.inner > 1 else team

    @property
    def segment(self) -> int:
        """The rows that one workgroup goes down, if it is chained. Along a row, they are whole lines and units."""
        if self.inner > 1 or self.rows == self.length:
            return self.rows
        lines = max(_FULL_TILES * self.team * self.run // self.length, 1)
        while lines * self.length % LANES:
            lines += 1
        return min(lines * self.length, self.rows)

    @property
    def tiles(self) -> int:
        return -(-self.rows // (self.team * self.run))

    @property
    def blocks(self) -> int:
        """The workgroups across a tile."""
        return -(-self.inner * self.team // WORKGROUP_SIZE)

    @property
    def is_chained(self) -> bool:
        """Whether a workgroup goes down all the tiles of a segment."""
        if self.inner > 1:
            is_wide = self.inner * self.team >= BUSY_THREADS
            return is_wide and 1 < self.tiles <= RUN and self.rows * self.inner <= self.max_chained
        tile = self.team * self.run
        if self.is_one_launch:
            return True
        if self.span > 1 or (self.tiles > 1 and not tile % self.length):
            return False
        is_busy = self.rows // self.segment * self.team >= BUSY_THREADS
        return self.segment <= _FEW_TILES * tile or (is_busy and self.max_chained > 0 and self.length <= RUN * tile)

    @property
    def above(self) -> "ScanLevel | None":
        """The level that scans the totals of this one's tiles, if one is needed."""
        span = self.team * self.run * self.span
        if self.tiles > 1 and span % self.length and not self.is_chained:
            return self._replace(rows=self.tiles, span=span)
        return None


def scheduled(node: Node, traits: Traits) -> Node:
    """A scan with its first level in place of its axis."""
    op, outer, length, inner = node.detail
    # A chained workgroup reaches every page of an array, and its threads compute too many elements for capped loops.
    max_chained = 0 if traits.caps_loops else traits.page_bytes // _WIDEST_BYTES
    level = ScanLevel(Accumulation(op, node.dtype), outer * length, length, inner, max_chained)
    return Node(SCAN, node.dtype, node.size, node.inputs, level)
