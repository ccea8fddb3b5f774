"""Schedules stable sorts of rows of 32-bit keys, which every dtype comes down to.

Rows that fit a tile are merged in workgroup memory. Longer ones take a radix pass for each four bits: count the digits
of each tile, scan the counts, and move the keys. Unless the keys are many, those dispatches take longer than the work,
so sorted tiles are merged instead, which takes more work in fewer passes.
"""

from dataclasses import dataclass

from gpuarray.compiler.kernels.launch import EVERYTHING, WORKGROUP_SIZE, Launch, Span, Step, grid
from gpuarray.compiler.kernels.sort import kernel as kernels
from gpuarray.compiler.kernels.sort.kernel import DIGIT_BITS, MERGED, RUN, TILE
from gpuarray.compiler.schedule.steps.scan import scan_lines
from gpuarray.compiler.schedule.steps.templates import Remembered
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.traits import Traits

#: The keys that a pass of a merge takes, for each core, in the time of the three dispatches of a radix pass.
_MERGED_KEYS = 1024


@dataclass(frozen=True)
class Sort(Remembered):
    """Plans the indices that sort each row of the first input. A second input holds indices to reorder instead."""

    length: int
    #: Keys order as this range of their bits does.
    bits: range
    #: It gives the sorted keys themselves, which may have any dtype of four bytes, and no indices.
    gives_keys: bool = False
    descending: bool = False

    def plan(self, node: Node, traits: Traits) -> list[Step]:
        if self.length <= TILE:
            return self._short(node, traits)
        widths = [TILE]
        while widths[-1] * MERGED < self.length:
            widths.append(widths[-1] * MERGED)
        merged_keys = _MERGED_KEYS * traits.cores * len(self.bits[::DIGIT_BITS])
        is_merged = len(widths) * node.size <= merged_keys and node.nbytes <= traits.page_bytes
        return self._merge(node, traits, widths) if is_merged else self._radix(node, traits)

    @property
    def _words(self) -> dict[str, int]:
        return {"length": self.length, "reversal": (2**32 - 1) * self.descending}

    def _short(self, node: Node, traits: Traits) -> list[Step]:
        filled = WORKGROUP_SIZE // -(-self.length // RUN) * self.length
        kernel, tiles = kernels.sort_rows(traits, node.dtype), -(-node.size // filled)
        words = {"tiles": tiles, "size": node.size, "filled": filled, **self._words}
        launch = Launch.of(kernel, words | {"has_order": self.gives_keys or len(node.inputs) > 1}, grid(tiles))
        step = Step(kernel, [node.inputs[0], node.inputs[-1]], [node], [launch], ("merge sort",))
        return [step._replace(reach=lambda first, stop: [(first * filled, stop * filled)] * 3)]

    def _merge(self, node: Node, traits: Traits, widths: list[int]) -> list[Step]:
        """`widths` are those of the runs that each pass joins."""
        row_tiles, arrays, steps = -(-self.length // TILE), self._moved(node), list[Step]()
        for width in [0, *widths]:
            kernel = (kernels.merge_runs if width else kernels.first_runs)(traits, node.dtype, not self.gives_keys)
            tiles = -(-node.size // WORKGROUP_SIZE) if width else node.size // self.length * row_tiles
            words = {"tiles": tiles, "row_tiles": row_tiles, "size": node.size, "width": width, **self._words}
            launch = Launch.of(kernel, words | {"has_order": width > 0 or len(node.inputs) > 1}, grid(tiles))
            results = _results(node, len(arrays), width == widths[-1])
            steps.append(Step(kernel, arrays, results, [launch], ("merge runs" if width else "merge sort",)))
            arrays = results
        return steps

    def _moved(self, node: Node) -> list[Node]:
        """The keys, and any order that travels with them."""
        return [node.inputs[0]] if self.gives_keys else [node.inputs[0], node.inputs[-1]]

    def _radix(self, node: Node, traits: Traits) -> list[Step]:
        row_tiles = -(-self.length // TILE)
        tiles = node.size // self.length * row_tiles
        arrays, shifts = self._moved(node), self.bits[::DIGIT_BITS]

        def start(tile: int) -> int:
            return tile // row_tiles * self.length + tile % row_tiles * TILE

        def counted(first: int, stop: int) -> list[Span]:
            return [(start(first), start(stop)), EVERYTHING]

        def moved_to(first: int, stop: int) -> list[Span]:
            own, rows = (start(first), start(stop)), (first // row_tiles, -(-stop // row_tiles))
            return [*[own] * moved, EVERYTHING, *[(rows[0] * self.length, rows[1] * self.length)] * moved]

        count = kernels.count_digits(traits, node.dtype)
        move = kernels.move_keys(traits, node.dtype, not self.gives_keys)
        words, moved, steps = {"tiles": tiles, "row_tiles": row_tiles, **self._words}, len(arrays), list[Step]()
        for shift in shifts:
            words |= {"shift": shift, "has_order": shift != shifts[0] or len(node.inputs) > 1}
            counting, moving = Launch.of(count, words, grid(tiles)), Launch.of(move, words, grid(tiles))
            counts, ends = _temporary(tiles << DIGIT_BITS), _temporary(tiles << DIGIT_BITS)
            results = _results(node, moved, shift == shifts[-1])
            steps.append(Step(count, arrays[:1], [counts], [counting], ("count digits",), reach=counted))
            steps.append(scan_lines(counts, ends, row_tiles, traits))
            steps.append(Step(move, [*arrays, ends], results, [moving], ("move keys",), reach=moved_to))
            arrays = results
        return steps


def _results(node: Node, count: int, is_last: bool) -> list[Node]:
    """Where a pass moves its `count` arrays."""
    return [*[_temporary(node.size) for _ in range(count - 1)], node if is_last else _temporary(node.size)]


def _temporary(size: int) -> Node:
    return Node(ROUTINE, uint32, size)
