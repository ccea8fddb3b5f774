"""Schedules attention: the rows of a workgroup, and the parts that the keys are cut into. No length is compiled in."""

import struct
from dataclasses import dataclass

from gpuarray.compiler.kernels.attention import matrix_kernel
from gpuarray.compiler.kernels.attention.kernel import AXES, QUAD, TILE, AttentionSchedule, Source, merge_parts, render
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, Launch, Step, grid
from gpuarray.compiler.schedule.steps.templates import Remembered
from gpuarray.graph import limits
from gpuarray.graph.attention import Scoring
from gpuarray.graph.dtypes import float16, float32
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.kernel import Kernel
from gpuarray.runtime.traits import Traits

#: With this many features, the loops of a thread over the longest part take 45,000 turns, of the 65,535 allowed.
LARGEST_HEAD = 512
#: The longest bounds the error of a sum. The shortest is two tiles, and is a guess that has not been timed.
LONGEST_PART, _SHORTEST_PART = 8192, 2 * TILE
#: This many keys take less time than the kernel that would merge their parts.
_UNCUT = 4 * TILE
_FEW_ROWS, _MANY_ROWS = 16, 64
#: The sums of more slabs would not fit a thread's registers. Wider values take several workgroups.
_MOST_SLABS = 4
#: The workgroups that hide the memory's latency from one core.
_BUSY = 4


@dataclass(frozen=True)
class Attention(Remembered):
    """Plans a result of shape (batch, queries, heads, columns). The lengths and the offsets are the last inputs."""

    #: Of the queries, the keys, the values and perhaps the bias, in the first inputs.
    layouts: tuple[Layout, ...]
    has_lengths: bool
    has_offsets: bool
    scoring: Scoring

    def plan(self, node: Node, traits: Traits) -> list[Step]:
        (batch, heads, queries, size), (_, groups, keys, columns) = self.layouts[0].shape, self.layouts[2].shape
        rows, slabs = heads // groups * queries, min(-(-columns // TILE), _MOST_SLABS)
        sources = [
            Source(one.dtype, _has_quads(layout)) for one, layout in zip(node.inputs, self.layouts, strict=False)
        ]
        if len(sources) > 3:  # a bias grows with the keys, so its alignment would come and go
            sources[3] = sources[3]._replace(has_quads=False)
        options = self.has_lengths, self.has_offsets, bool(self.scoring.cap)
        schedule = AttentionSchedule(_FEW_ROWS if rows <= _FEW_ROWS else _MANY_ROWS, slabs, tuple(sources), *options)
        row_tiles, column_tiles = -(-rows // schedule.rows), -(-columns // (slabs * TILE))
        tiles = batch * groups * row_tiles * column_tiles
        wanted = _BUSY * traits.cores // tiles if tiles < traits.cores and keys > _UNCUT else 1
        part_length = min(-(-keys // (wanted * _SHORTEST_PART)) * _SHORTEST_PART, LONGEST_PART)
        parts = -(-keys // part_length)
        words = {"workgroups": tiles * parts, "row_tiles": row_tiles, "column_tiles": column_tiles, "groups": groups}
        words |= {"sharing": heads // groups, "query_count": queries, "key_count": keys, "size": size}
        words |= {"columns": columns, "parts": parts, "part_length": part_length, **self._operand_words()}
        limits.check_fits(float32, node.size * parts)
        partial = node if parts == 1 else Node(ROUTINE, float32, node.size * parts)
        statistics = Node(ROUTINE, float32, 2 * (partial.size // columns if parts > 1 else 1))
        kernel = _kernel(schedule, traits)
        launch = Launch.of(kernel, words, grid(tiles * parts))
        steps = [Step(kernel, list(node.inputs), [partial, statistics], [launch], ("attention",))]
        if parts > 1:
            kernel = merge_parts(traits)
            launch = Launch.of(kernel, words | {"size": node.size}, grid(-(-node.size // WORKGROUP_SIZE)))
            steps.append(Step(kernel, [partial, statistics], [node], [launch], ("merge attention",)))
        return steps

    def _operand_words(self) -> dict[str, int]:
        scale, cap, shift, behind, ahead = self.scoring
        words = dict(zip(("scale", "cap"), struct.unpack("2I", struct.pack("2f", scale, cap)), strict=True))
        words |= {"shift": shift, "behind": behind, "ahead": ahead}
        for name, (_, strides, offset) in zip(("queries", "keys", "values", "bias"), self.layouts, strict=False):
            words[f"{name}_offset"] = offset
            words |= {f"{name}_{axis}_stride": stride for axis, stride in zip(AXES, strides, strict=True)}
        return {name: word % 2**32 for name, word in words.items()}


def _kernel(schedule: AttentionSchedule, traits: Traits) -> Kernel:
    """Few rows are bound by the reading of their keys, so matrix units would not help them."""
    unit = next((unit for unit in traits.matrix_units if float16 == unit.dtype), None)
    fits = schedule.rows == matrix_kernel.ROWS and traits.shared_bytes >= matrix_kernel.SHARED_BYTES
    if unit is not None and fits and all(source.dtype == float16 for source in schedule.sources[:3]):
        return matrix_kernel.render(traits, schedule, unit)
    return render(traits, schedule)


def _has_quads(layout: Layout) -> bool:
    *outer, step = layout.strides
    moving = [stride for length, stride in zip(layout.shape, outer, strict=False) if length > 1]
    return step == 1 and not any(number % QUAD for number in (*moving, layout.offset, layout.shape[-1]))
