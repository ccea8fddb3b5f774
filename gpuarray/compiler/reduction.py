"""The reduction kernel, with the elementwise work before and after it fused in.

An axis that is too long for one team leaves partial results for another kernel.
"""

import functools

from gpuarray.compiler import teams
from gpuarray.compiler.bindings import Parameters, ScatteredBuffer
from gpuarray.compiler.control import loop_range
from gpuarray.compiler.evaluator import Evaluator
from gpuarray.compiler.fusion import Group
from gpuarray.compiler.kernel import Expression
from gpuarray.compiler.launch import Span, Step, entry_point
from gpuarray.compiler.lowering import lower, spans
from gpuarray.compiler.row_walk import Gait, choose_gait
from gpuarray.compiler.scalar import select, smaller
from gpuarray.compiler.shader import building
from gpuarray.graph.reduction import LANES, Reduction
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    assert group.core is not None and group.feed is not None
    nodes = [*group.feed.stages, group.core]
    reductions: list[Reduction] = [node.detail for node in nodes]
    shape, primitives = reductions[0], tuple(reduction.primitive for reduction in reductions)
    before, operands = lower(group.feed, [node.inputs[0] for node in nodes], shape)
    after, extras = lower(group, group.outputs)
    source = render(before, primitives, shape.inner > 1, choose_gait(shape, before, operands, traits), after, traits)
    launch = teams.launch(reductions, operands.words + extras.words)
    operations = (*before.operations, *(f"reduce {primitive}" for primitive in primitives), *after.operations)
    reads = operands.reads, extras.reads + [[()]] * len(group.outputs)

    def reach(first: int, stop: int) -> list[Span]:
        terms, results = teams.reach(shape, first, stop)
        return spans(reads[0], *terms) + spans(reads[1], *results)

    members = group.members | group.feed.members
    return Step(source, operands.nodes + extras.nodes, group.outputs, [launch], operations, members, reach=reach)


@functools.lru_cache(maxsize=1024)
def render(
    before: Expression, primitives: tuple[str, ...], columns: bool, gait: Gait, after: Expression, traits: Traits
) -> str:
    with building(traits) as shader:
        parameters = Parameters()
        team = teams.Teams(primitives, before.result_dtypes, columns, parameters)
        producer = Evaluator(before, LANES, parameters)
        consumer = Evaluator(after, 1, parameters, producer.next_slot, prefix="after_")
        outputs = [
            ScatteredBuffer(f"output{number}", consumer.next_slot + number, dtype)
            for number, dtype in enumerate(after.result_dtypes)
        ]
        with entry_point(parameters, subgroups=traits.subgroups) as (workgroup, thread):
            team.place(workgroup, thread)
            totals = team.reduce_columns(producer) if columns else team.reduce_rows(team.walk(producer, gait))[-1:]
            lanes = select(team.active, smaller(team.inner - team.column, team.width), 0)
            with loop_range(team.member, lanes, team.team) as lane:
                total, index = totals[0], team.part * team.inner + team.column + lane
                for number, other in enumerate(totals[1:], 1):
                    total = [select(lane == number, *words) for words in zip(other, total, strict=True)]
                (results,) = consumer.evaluate(index, None, [[total]])
                for output, result in zip(outputs, results, strict=True):
                    output.store(index, result)
        return shader.text()
