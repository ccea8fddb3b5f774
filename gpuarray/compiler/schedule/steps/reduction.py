"""Schedules one pass of a reduction, with the elementwise work before and after it."""

from typing import NamedTuple

from gpuarray.compiler.kernels.expression import AFTER
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, Launch, Span, Step, grid
from gpuarray.compiler.kernels.reduction.kernel import render
from gpuarray.compiler.kernels.reduction.row_walk import LANES, ReductionSchedule
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import Arguments, lower, spans, written
from gpuarray.compiler.schedule.reduction import BUSY_THREADS, Reduction
from gpuarray.compiler.schedule.steps import teams
from gpuarray.graph.node import Node
from gpuarray.runtime.traits import Traits

#: The elements that a thread computes in all, which its loops are sized for.
_MAX_ELEMENTS = 128
_MAX_ROWS, _FEWEST_COLUMNS = 16, 8


class _RowTiles(NamedTuple):
    """Each team reduces several rows of an outer broadcast. See `kernels.reduction.row_tiles`."""

    #: The numbers of the paths that stay the same from one of its rows to the next.
    kept: tuple[int, ...]
    words: dict[str, int]
    workgroups: int


def plan(group: Group, traits: Traits, scatter: Node | None = None) -> Step:
    """With a `scatter`, the group computes its operands, and the kernel writes them."""
    assert group.core is not None and group.feed is not None
    nodes, beside = group.feed.stages + group.cores, group.feed.outputs
    reductions: list[Reduction] = [node.detail for node in nodes]
    shape, primitives = reductions[0], tuple(reduction.primitive for reduction in reductions)
    before, operands = lower(group.feed, [node.inputs[0] for node in nodes] + beside, shape)
    outputs, scatters = group.outputs if scatter is None else [scatter], scatter is not None
    after, extras = lower(group, list(outputs[0].inputs[1:]) if scatters else outputs, prefix=AFTER)
    schedule, inputs = teams.choose(shape, before, operands, traits), operands.nodes + extras.nodes
    words, workgroups = teams.share_out(reductions)
    tiles = None
    is_plain = not (group.feed.stages or beside)
    if schedule.held and is_plain and all(one.nbytes <= traits.page_bytes for one in inputs + outputs):
        tiles = _choose_tiles(shape, schedule, operands)
    if tiles:
        words, workgroups = words | tiles.words, tiles.workgroups
    kept = tiles.kept if tiles else None
    kernel = render(
        traits, before, primitives, len(group.feed.stages), after, shape.inner > 1, schedule, kept, scatters
    )
    launch = Launch.of(kernel, words | operands.words | extras.words | {"size": outputs[0].size}, grid(workgroups))
    operations = (*before.operations, *(f"reduce {primitive}" for primitive in primitives), *after.operations)
    operations += ("scatter",) * scatters
    stores = [[written(after, extras), *extras.in_place]] if scatters else [[()]] * len(outputs)
    reads = operands.reads, extras.reads + stores

    def reach(first: int, stop: int) -> list[Span]:
        terms, results = teams.reach(shape, first, stop)
        found = spans(reads[0], *terms) + spans(reads[1], *results)
        for low, high in spans([operands.in_place], *terms) if operands.in_place else ():
            found[-1] = min(low, found[-1][0]), max(high, found[-1][1])
        return found + [terms] * len(beside)

    return Step(kernel, inputs, outputs + beside, [launch], operations, scatters, None if tiles else reach)


def _choose_tiles(shape: Reduction, schedule: ReductionSchedule, arguments: Arguments) -> _RowTiles | None:
    if shape.inner > 1 or any(len(path) > 1 for path in arguments.paths):
        return None
    layouts = [path[0] for path in arguments.paths]
    period = max((one.size // one.shape[0] for one in layouts if one.strides[:1] == (0,)), default=0)
    columns = period // shape.length
    if columns < _FEWEST_COLUMNS or period % shape.length:
        return None
    height = shape.outer // columns
    rows = min(_MAX_ROWS, _MAX_ELEMENTS // (schedule.held * LANES), height, shape.outer * shape.team // BUSY_THREADS)
    strides = [stride for one in layouts if (stride := one.step(height, period)) is not None]
    if rows < 2 or len(strides) < len(layouts) or any(one.step(shape.length, 1) is None for one in layouts):
        return None
    words = {"tile_columns": columns, "tile_rows": rows}
    words |= {f"view{number}_tile_stride": stride % 2**32 for number, stride in enumerate(strides)}
    kept = tuple(number for number, stride in enumerate(strides) if stride == 0)
    threads = -(-height // rows) * columns * shape.team
    return _RowTiles(kept, words, -(-threads // WORKGROUP_SIZE))
