"""Schedules a scatter, with the work that computes its positions and values."""

from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, Launch, Step, grid
from gpuarray.compiler.kernels.scatter import render
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import lower, spans, written
from gpuarray.compiler.schedule.reduction import next_power_of_two
from gpuarray.compiler.schedule.steps import accumulate, reduction
from gpuarray.compiler.schedule.steps.unrolling import fewest_lanes, lanes_for
from gpuarray.compiler.schedule.survey import unevaluated
from gpuarray.graph.reductions import Fold
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    node, feed = group.outputs[0], group.feed
    assert feed is not None
    if isinstance(node.detail, Fold):
        return accumulate.fold_atomically(node, feed, traits)
    if feed.core is not None:
        return reduction.plan(feed, traits, node)
    base, *operands = node.inputs
    if node.detail is not None:
        positions = node.detail.positions()
        feed.members.update(unevaluated(positions))
        operands = [operand for pair in zip(positions, operands, strict=True) for operand in pair]
    expression, arguments = lower(feed, operands)
    # Several pieces keep as many loads in flight as several lanes do, and with one lane a warp's stores coalesce.
    lanes = max(lanes_for(expression, traits) // next_power_of_two(len(operands) // 2), fewest_lanes(expression))
    kernel, each = render(traits, expression, lanes), lanes * WORKGROUP_SIZE
    launch = Launch.of(kernel, {"count": feed.size, "size": node.size, **arguments.words}, grid(-(-feed.size // each)))
    reads = [*arguments.reads, [written(expression, arguments), *arguments.in_place]]
    operations = (*expression.operations, "scatter")
    step = Step(kernel, arguments.nodes, [node], [launch], operations, overwrites=base.size > 0)
    return step._replace(reach=lambda first, stop: spans(reads, first * each, stop * each))
