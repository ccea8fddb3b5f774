"""The scatter kernel: computes positions and values, and writes them over a copy of an array, or the array itself."""

import functools

from gpuarray.compiler.bindings import Parameters, ScatteredBuffer
from gpuarray.compiler.control import when
from gpuarray.compiler.evaluator import Evaluator, lanes_for
from gpuarray.compiler.fusion import Group
from gpuarray.compiler.kernel import Expression
from gpuarray.compiler.launch import WORKGROUP_SIZE, Launch, Step, entry_point, grid
from gpuarray.compiler.lowering import lower
from gpuarray.compiler.shader import building, emit
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    node, feed = group.outputs[0], group.feed
    assert feed is not None
    expression, arguments = lower(feed, list(node.inputs[1:]))
    source, lanes = render(expression, traits)
    words = [0, feed.size, node.size, *arguments.whole_words]
    launch = Launch(words, grid(-(-feed.size // (lanes * WORKGROUP_SIZE))))
    operations = (*expression.operations, "scatter")
    return Step(source, arguments.nodes, [node], [launch], operations, feed.members, overwrites=True)


@functools.lru_cache(maxsize=1024)
def render(expression: Expression, traits: Traits) -> tuple[str, int]:
    lanes = lanes_for(expression, traits)
    with building(traits) as shader:
        parameters = Parameters()
        count, size = parameters.add("count"), parameters.add("size")
        evaluator = Evaluator(expression, lanes, parameters)
        output = ScatteredBuffer("output", 1 + len(evaluator.inputs), expression.result_dtypes[1])
        with entry_point(parameters) as (workgroup, thread):
            unit = workgroup * WORKGROUP_SIZE + thread
            first = unit * lanes
            emit(f"if {first.code} >= {count.code} {{ return; }}")
            for lane, ((position,), value) in enumerate(evaluator.evaluate(first, unit)):
                with when((first + lane < count) & (position < size)):
                    output.store(position, value)
        return shader.text(), lanes
