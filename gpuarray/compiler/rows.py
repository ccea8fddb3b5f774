"""The row kernel: elementwise work that uses reductions of its own rows, as softmax and layer norm do.

A team passes over its row once for each reduction, and once more for the results. Later passes compute again what
they share with earlier ones, from a row that is still in cache, so nothing but the results is written.
"""

import functools

from gpuarray.compiler import teams
from gpuarray.compiler.bindings import Buffer, Parameters, ScatteredBuffer
from gpuarray.compiler.control import when
from gpuarray.compiler.evaluator import Evaluator
from gpuarray.compiler.fusion import Group
from gpuarray.compiler.kernel import Expression
from gpuarray.compiler.launch import Step, entry_point
from gpuarray.compiler.lowering import lower
from gpuarray.compiler.shader import building
from gpuarray.graph.reduction import LANES, Reduction
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    reductions: list[Reduction] = [node.detail for node in group.stages]
    expression, arguments = lower(group, [node.inputs[0] for node in group.stages] + group.outputs)
    rows_share_units = reductions[0].length % LANES > 0 and reductions[0].outer > 1
    source = render(expression, tuple(reduction.primitive for reduction in reductions), rows_share_units, traits)
    launch = teams.launch(reductions, arguments.whole_words)
    operations = (*(f"reduce {reduction.primitive}" for reduction in reductions), *expression.operations)
    return Step(source, arguments.nodes, group.outputs, [launch], operations, group.members)


@functools.lru_cache(maxsize=1024)
def render(expression: Expression, primitives: tuple[str, ...], rows_share_units: bool, traits: Traits) -> str:
    with building(traits) as shader:
        parameters = Parameters()
        team = teams.Teams(primitives, expression.result_dtypes, False, parameters)
        evaluator = Evaluator(expression, LANES, parameters)
        stored = slice(len(primitives), None)
        with entry_point(parameters) as (workgroup, thread):
            team.place(workgroup, thread)
            reduced = team.reduce(evaluator)
            with team.each_unit() as (unit, is_inside):
                lanes = evaluator.evaluate(unit * LANES, unit, reduced, stored)
                for number, dtype in enumerate(expression.result_dtypes[stored]):
                    name, slot = f"output{number}", 1 + len(evaluator.inputs) + number
                    if not rows_share_units:
                        Buffer(name, slot, dtype, LANES, writable=True).store_unit(
                            unit, [lane[number] for lane in lanes]
                        )
                        continue
                    for lane, results in enumerate(lanes):
                        with when(is_inside(lane)):
                            ScatteredBuffer(name, slot, dtype).store(unit * LANES + lane, results[number])
        return shader.text()
