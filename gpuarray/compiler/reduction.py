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
from gpuarray.compiler.launch import Step, entry_point
from gpuarray.compiler.lowering import lower
from gpuarray.compiler.scalar import select, smaller
from gpuarray.compiler.shader import building
from gpuarray.graph.reduction import LANES, Reduction
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    assert group.core is not None and group.feed is not None
    nodes = [*group.feed.stages, group.core]
    reductions: list[Reduction] = [node.detail for node in nodes]
    before, operands = lower(group.feed, [node.inputs[0] for node in nodes])
    after, extras = lower(group, group.outputs)
    primitives = tuple(reduction.primitive for reduction in reductions)
    source = render(before, primitives, reductions[0].inner > 1, after, traits)
    launch = teams.launch(reductions, operands.whole_words + extras.whole_words)
    operations = (*before.operations, *(f"reduce {primitive}" for primitive in primitives), *after.operations)
    members = group.members | group.feed.members
    return Step(source, operands.nodes + extras.nodes, group.outputs, [launch], operations, members)


@functools.lru_cache(maxsize=1024)
def render(before: Expression, primitives: tuple[str, ...], columns: bool, after: Expression, traits: Traits) -> str:
    with building(traits) as shader:
        parameters = Parameters()
        team = teams.Teams(primitives, before.result_dtypes, columns, parameters)
        producer = Evaluator(before, LANES, parameters)
        slot = 1 + len(producer.inputs)
        consumer = Evaluator(after, 1, parameters, slot, prefix="after_")
        slot += len(consumer.inputs)
        outputs = [ScatteredBuffer(f"output{n}", slot + n, dtype) for n, dtype in enumerate(after.result_dtypes)]
        with entry_point(parameters) as (workgroup, thread):
            team.place(workgroup, thread)
            team.reduce(producer)
            lanes = select(team.active, smaller(team.inner - team.column, team.width), 0)
            with loop_range(team.member, lanes, team.team) as lane:
                index = team.part * team.inner + team.column + lane
                (results,) = consumer.evaluate(index, None, [team.result(lane)])
                for output, result in zip(outputs, results, strict=True):
                    output.store(index, result)
        return shader.text()
