"""The elementwise kernel: each thread computes one unit of every output."""

import functools

from gpuarray.compiler.bindings import Buffer, Parameters
from gpuarray.compiler.evaluator import Evaluator, lanes_for
from gpuarray.compiler.fusion import ANYWHERE, Group
from gpuarray.compiler.kernel import Expression
from gpuarray.compiler.launch import WORKGROUP_SIZE, Launch, Step, Window, entry_point, grid
from gpuarray.compiler.lowering import Arguments, Input, lower
from gpuarray.compiler.shader import building, emit
from gpuarray.runtime.pool import ALIGNMENT
from gpuarray.runtime.traits import Traits


def plan(group: Group, traits: Traits) -> Step:
    expression, arguments = lower(group, group.outputs)
    source, lanes, operations = render(expression, traits)
    inputs = arguments.nodes
    if all(node.nbytes <= traits.max_binding_bytes for node in inputs + group.outputs):
        launches = [_launch(0, group.size, lanes, arguments.whole_words)]
    else:
        launches = _tiles(group, arguments, lanes, traits.max_binding_bytes)
    return Step(source, inputs, group.outputs, launches, operations, group.members)


def _launch(start: int, stop: int, lanes: int, words: list[int], windows: list[Window] | None = None) -> Launch:
    units = -((start - stop) // lanes)
    return Launch([0, start, units, *words], grid(-(-units // WORKGROUP_SIZE)), windows)


def _tiles(group: Group, arguments: Arguments, lanes: int, limit: int) -> list[Launch]:
    """Launches over ranges of indices, halved until what each touches fits in bindings."""
    arrays = arguments.inputs + [Input(node, []) for node in group.outputs]
    launches: list[Launch] = []
    pending = [(0, group.size)]
    while pending:
        start, stop = pending.pop()
        windows = [_window(array, start, stop) for array in arrays]
        if all(length <= limit for _, length in windows):
            origins = [
                first // node.dtype.itemsize for (node, _), (first, _) in zip(arguments.inputs, windows, strict=False)
            ]
            launches.append(_launch(start, stop, lanes, arguments.words + origins, windows))
        elif stop - start > limit >> 10:
            middle = start + (stop - start) // (2 * ALIGNMENT) * ALIGNMENT
            pending += [(middle, stop), (start, middle)]
        else:
            raise ValueError(
                f"this view or index reads neighbouring elements from places more than {limit} bytes apart, "
                "which is the most that this device binds at once: work on smaller slices"
            )
    return launches


def _window(array: Input, start: int, stop: int) -> Window:
    reaches = []
    for path in array.paths or [()]:
        reach = (0, array.node.size) if path is ANYWHERE else (start, stop)
        for layout in () if path is ANYWHERE else path:
            reach = layout.reach(*reach)
        reaches.append(reach)
    itemsize = array.node.dtype.itemsize
    first = min(low for low, _ in reaches) * itemsize // ALIGNMENT * ALIGNMENT
    return first, -(max(high for _, high in reaches) * itemsize // -ALIGNMENT) * ALIGNMENT - first


@functools.lru_cache(maxsize=2048)
def render(expression: Expression, traits: Traits) -> tuple[str, int, tuple[str, ...]]:
    """The WGSL, the elements that a thread computes, and the names of the operations."""
    lanes = lanes_for(expression, traits)
    with building(traits) as shader:
        parameters = Parameters()
        start, units = parameters.add("start"), parameters.add("units")
        evaluator = Evaluator(expression, lanes, parameters)
        outputs = [
            Buffer(f"output{number}", 1 + len(evaluator.inputs) + number, dtype, lanes, writable=True)
            for number, dtype in enumerate(expression.result_dtypes)
        ]
        with entry_point(parameters) as (workgroup, thread):
            unit = workgroup * WORKGROUP_SIZE + thread
            # Buffers are padded, so the last unit needs no special care.
            emit(f"if {unit.code} >= {units.code} {{ return; }}")
            results = evaluator.evaluate(start + unit * lanes, unit)
            for number, output in enumerate(outputs):
                output.store_unit(unit, [lane[number] for lane in results])
        return shader.text(), lanes, expression.operations
