"""Schedules elementwise work: how much each thread computes, and in what order workgroups go over the arrays."""

import functools

from gpuarray.compiler.kernels.elementwise import ElementwiseSchedule, OutputForm, render
from gpuarray.compiler.kernels.expression import LOAD, Expression
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, Launch, Span, Step, grid
from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import Arguments, lower, spans
from gpuarray.compiler.schedule.short_axes import MAX_COMPONENTS, Split
from gpuarray.compiler.schedule.steps import transposing
from gpuarray.compiler.schedule.steps.unrolling import (
    can_unroll,
    fewest_lanes,
    is_long_software,
    lanes_for,
    total_weight,
)
from gpuarray.graph.layout import Path, plain
from gpuarray.graph.node import STACK, Node
from gpuarray.runtime.traits import Traits

#: From this weight on, a thread computes for long enough to leave the memory idle.
_BUSY_WEIGHT = 4
#: Workgroups take turns among this many stretches of an array, each of this many units: a 2 MiB page of the GPU's.
#: Once a program uses more than 8 GiB, an H100 misses its address cache at each new page, and this overlaps the misses.
_STRETCHES, STRETCH_UNITS = 4, 1 << 17


def plan(group: Group, traits: Traits) -> Step:
    stacks = {number: node for number, node in enumerate(group.outputs) if node.op == STACK}
    results = [one for node in group.outputs for one in (node.inputs if node.op == STACK else [node])]
    expression, arguments = lower(group, results)
    if not stacks and (step := transposing.plan(group, expression, arguments, traits)) is not None:
        return step
    is_spread = any(node.detail % LANES for node in stacks.values()) or _reads_components(arguments)
    schedule = _choose(expression, is_spread, traits)
    kernel = render(traits, expression, schedule, tuple([_form(node, schedule.lanes) for node in group.outputs]))
    each, block = schedule.lanes * schedule.units_per_thread * WORKGROUP_SIZE, schedule.stretches * schedule.stretch
    workgroups, interleaved = -(-group.size // each), 0
    if schedule.stretches > 1 and workgroups >= block:
        # A launch of some of the pages could not be cut inside a block.
        pages = sum(-(-node.nbytes // traits.page_bytes) for node in arguments.nodes + group.outputs)
        interleaved = workgroups - workgroups % block if pages <= traits.max_bindings else 0
    words = {"units": -(-group.size // schedule.lanes), "interleaved": interleaved, **arguments.words}
    words |= {"size": group.size, **{f"output{number}_inner": node.detail for number, node in stacks.items()}}
    reads = [*arguments.reads, *map(_written, group.outputs)]

    def reach(first: int, stop: int) -> list[Span]:
        low, high = first - first % block * (first < interleaved), stop + -stop % block * (stop < interleaved)
        return spans(reads, low * each, high * each)

    launches = [Launch.of(kernel, words, grid(workgroups))]
    return Step(kernel, arguments.nodes, group.outputs, launches, expression.operations, reach=reach)


def _form(node: Node, lanes: int) -> OutputForm:
    if node.op != STACK:
        return OutputForm()
    run = lanes
    while node.detail % run:
        run //= 2
    return OutputForm(len(node.inputs), run if node.detail > 1 else 0)


def _written(node: Node) -> list[Path]:
    if node.op != STACK:
        return [()]
    split = Split(len(node.inputs), node.detail)
    return [(split.layout(node.size, number),) for number in (0, split.length - 1)]


def _reads_components(arguments: Arguments) -> bool:
    """Whether a thread loads several neighbouring elements of an array for each index."""
    for paths in arguments.reads:
        strides = [stride for path in paths for layout in plain(path)[-1:] for stride in layout.strides[-1:]]
        if sum(1 < stride <= MAX_COMPONENTS for stride in strides) > 1:
            return True
    return False


@functools.lru_cache(maxsize=2048)
def _choose(expression: Expression, is_spread: bool, traits: Traits) -> ElementwiseSchedule:
    """If a unit's elements would be spread out in memory, neighbouring threads take neighbouring indices instead."""
    lanes = fewest_lanes(expression) if is_spread else lanes_for(expression, traits)
    loads = [load for load in expression.instructions if load.op == LOAD]
    # While a thread computes, it has no load in flight. With two units, that is half as often.
    is_busy = total_weight(expression, traits) >= _BUSY_WEIGHT and len(loads) == 1
    is_busy = is_busy and not is_long_software(expression, traits)
    units = 2 if traits.slow_memory and is_busy and can_unroll(expression, 2 * lanes, traits) else 1
    stretches = _STRETCHES if traits.slow_memory else 1
    return ElementwiseSchedule(lanes, units, stretches, STRETCH_UNITS // (units * WORKGROUP_SIZE))
