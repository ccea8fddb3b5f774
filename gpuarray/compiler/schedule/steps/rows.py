"""Schedules elementwise work that uses reductions of its own rows, as softmax does."""

from gpuarray.compiler.kernels.launch import Launch, Step, grid
from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.kernels.reduction.rows import render
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import lower, spans
from gpuarray.compiler.schedule.reduction import Reduction
from gpuarray.compiler.schedule.steps import teams
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    reductions: list[Reduction] = [node.detail for node in group.stages]
    shape, primitives = reductions[0], tuple(reduction.primitive for reduction in reductions)
    expression, arguments = lower(group, [node.inputs[0] for node in group.stages] + group.outputs, shape)
    schedule = teams.choose(shape, expression, arguments, traits)
    kernel = render(traits, expression, primitives, schedule, not shape.length % LANES or shape.outer == 1)
    words, workgroups = teams.share_out(reductions)
    launch = Launch.of(kernel, words | arguments.words, grid(workgroups))
    operations = (*(f"reduce {primitive}" for primitive in primitives), *expression.operations)
    reads = arguments.reads + [[()]] * len(group.outputs)
    step = Step(kernel, arguments.nodes, group.outputs, [launch], operations)
    return step._replace(reach=lambda first, stop: spans(reads, *teams.reach(shape, first, stop)[0]))
