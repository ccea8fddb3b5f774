"""Schedules a scan, with the elementwise work before and after it.

In levels, that is: total each tile, scan the totals, and scan each tile from the total before it.
"""

from typing import NamedTuple

from gpuarray.compiler.kernels.expression import AFTER, Expression
from gpuarray.compiler.kernels.launch import EVERYTHING, Launch, Span, Step, grid
from gpuarray.compiler.kernels.scan.kernel import ScanSchedule, render
from gpuarray.compiler.kernels.scan.running_totals import Accumulation
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import Arguments, lower, spans
from gpuarray.compiler.schedule.scan import ScanLevel
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.node import ROUTINE, SCAN, Node
from gpuarray.runtime.traits import Traits


class _Side(NamedTuple):
    """What gives a kernel its entries, or takes its results. The expression is None for an array of running totals."""

    expression: Expression | None
    arguments: Arguments


def plan(group: Group, traits: Traits) -> list[Step]:
    core, feed = group.core, group.feed
    assert core is not None and feed is not None
    before, after = _Side(*lower(feed, [*core.inputs])), _Side(*lower(group, group.outputs, prefix=AFTER))
    return _steps(core.detail, before, after, group.outputs, traits)


def scan_lines(operand: Node, result: Node, length: int, traits: Traits) -> Step:
    """For a routine: the running sums of a stored vector, in which a line starts every `length` elements."""
    level = ScanLevel(Accumulation("add", result.dtype), operand.size, length, 1, is_one_launch=True)
    core, group = Node(SCAN, result.dtype, result.size), Group(0, result.size)
    group.cores, group.members = [core], {core}
    before, after = _Side(*lower(Group(0, operand.size), [operand])), _Side(*lower(group, [core], prefix=AFTER))
    (step,) = _steps(level, before, after, [result], traits)
    return step


def _totals(*nodes: Node) -> _Side:
    return _Side(None, Arguments([*nodes], [[()] for _ in nodes], {}, [], []))


def _steps(level: ScanLevel, before: _Side, after: _Side, outputs: list[Node], traits: Traits) -> list[Step]:
    accumulation, blocks, chained = level.accumulation, level.blocks, level.is_chained
    words = {"rows": level.rows, "length": level.length, "span": level.span, "inner": level.inner, "team": level.team}
    height = level.segment if chained else level.team * level.run
    tiles, tile = -(-level.rows // height), height * level.inner * (1 if before.expression else accumulation.word_count)
    words |= {"tiles": tiles, "segment": height, "blocks": blocks, **before.arguments.words, **after.arguments.words}

    def step(after: _Side | None, carries: list[tuple[Node, Span]], outputs: list[Node]) -> Step:
        """With nothing `after`, it gives the total of each tile."""
        schedule = ScanSchedule(level.run, level.inner > 1, after is None, bool(carries), chained)
        last, extras = after or _totals()
        kernel = render(traits, accumulation, before.expression, last, schedule)
        launch = Launch.of(kernel, words, grid(tiles * blocks))
        name = f"{'scan' if after else 'total'} {accumulation.primitive}"
        first_operations, last_operations = (one.operations if one else () for one in (before.expression, last))

        def reach(first: int, stop: int) -> list[Span]:
            among = first // blocks * tile, -(-stop // blocks) * tile
            read = spans(before.arguments.reads + extras.reads, *among)
            return [*read, *[span for _, span in carries], *[among if after else EVERYTHING] * len(outputs)]

        inputs = [*before.arguments.nodes, *extras.nodes, *[node for node, _ in carries]]
        return Step(kernel, inputs, outputs, [launch], (*first_operations, name, *last_operations), reach=reach)

    above = level.above
    if above is None:
        # Any buffer will do for carries that are never used, and then all lengths share a kernel.
        unused = [] if chained else [(node, (0, 1)) for node in before.arguments.nodes[:1]]
        return [step(after, unused, outputs)]
    totals, carries = (Node(ROUTINE, uint32, level.tiles * level.inner * accumulation.word_count) for _ in range(2))
    upper = _steps(above, _totals(totals), _totals(), [carries], traits)
    return [step(None, [], [totals]), *upper, step(after, [(carries, EVERYTHING)], outputs)]
