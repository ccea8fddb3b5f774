"""The elementwise kernel: each thread computes one unit of every output."""

import functools

from gpuarray.compiler import transposing
from gpuarray.compiler.bindings import Buffer, Parameters
from gpuarray.compiler.evaluator import Evaluator, lanes_for
from gpuarray.compiler.fusion import Group
from gpuarray.compiler.kernel import Expression
from gpuarray.compiler.launch import WORKGROUP_SIZE, Launch, Step, entry_point, grid
from gpuarray.compiler.lowering import lower, spans
from gpuarray.compiler.shader import building, emit
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    expression, arguments = lower(group, group.outputs)
    if (step := transposing.plan(group, expression, arguments, traits)) is not None:
        return step
    source, lanes = render(expression, traits)
    units, each, reads = -(-group.size // lanes), lanes * WORKGROUP_SIZE, arguments.reads + [[()]] * len(group.outputs)
    launch = Launch([0, units, *arguments.words], grid(-(-units // WORKGROUP_SIZE)))
    step = Step(source, arguments.nodes, group.outputs, [launch], expression.operations, group.members)
    return step._replace(reach=lambda first, stop: spans(reads, first * each, stop * each))


@functools.lru_cache(maxsize=2048)
def render(expression: Expression, traits: Traits) -> tuple[str, int]:
    """The WGSL, and the elements that a thread computes."""
    lanes = lanes_for(expression, traits)
    with building(traits) as shader:
        parameters = Parameters()
        units = parameters.add("units")
        evaluator = Evaluator(expression, lanes, parameters)
        outputs = [
            Buffer(f"output{number}", evaluator.next_slot + number, dtype, lanes, writable=True)
            for number, dtype in enumerate(expression.result_dtypes)
        ]
        with entry_point(parameters) as (workgroup, thread):
            unit = workgroup * WORKGROUP_SIZE + thread
            # Buffers are padded, so the last unit needs no special care.
            emit(f"if {unit.code} >= {units.code} {{ return; }}")
            results = evaluator.evaluate(unit * lanes, unit)
            for number, output in enumerate(outputs):
                output.store_unit(unit, [lane[number] for lane in results])
        return shader.text(), lanes
