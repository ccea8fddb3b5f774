"""Finds elementwise work that reads a view across its rows, and schedules it in square tiles."""

import math

from gpuarray.compiler.kernels.expression import LOAD, Expression
from gpuarray.compiler.kernels.launch import Launch, Step, grid
from gpuarray.compiler.kernels.transposing import LANES, SIDE, TransposingSchedule, render
from gpuarray.compiler.kernels.workgroup import SHARED_BYTES
from gpuarray.compiler.math.storage import word_count
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import Arguments, spans
from gpuarray.graph.layout import Shape
from gpuarray.runtime.traits import Traits

#: Fewer elements stay in cache, however they are read.
_FEWEST_ELEMENTS = 1 << 16


def plan(group: Group, expression: Expression, arguments: Arguments, traits: Traits) -> Step | None:
    """None if no read would gain."""
    found = _transposed_loads(expression, arguments) if arguments.paths and group.size >= _FEWEST_ELEMENTS else {}
    if not found:
        return None
    (shape, axis), loads = next(iter(found.items()))
    tile_bytes = 4 * SIDE**2 * max(word_count(expression.instructions[load].dtype) for load in loads)
    schedule = TransposingSchedule(tuple(loads[: SHARED_BYTES // tile_bytes]), not shape[-1] % LANES)
    kernel = render(traits, expression, schedule)
    height, between, width = shape[axis], math.prod(shape[axis + 1 : -1]), shape[-1]
    # A band is the tiles that share their rows.
    band, bands = between * -(-width // SIDE), -(-height // SIDE)
    workgroups = math.prod(shape[:axis]) * bands * band
    words = {"workgroups": workgroups, "height": height, "between": between, "width": width, **arguments.words}
    reads = arguments.reads + [[()]] * len(group.outputs)

    def index(bands_before: int) -> int:
        return (bands_before // bands * height + bands_before % bands * SIDE) * between * width

    launches, operations = [Launch.of(kernel, words, grid(workgroups))], ("transpose", *expression.operations)
    step = Step(kernel, arguments.nodes, group.outputs, launches, operations)
    return step._replace(reach=lambda first, stop: spans(reads, index(first // band), index(-(-stop // band))))


def _transposed_loads(expression: Expression, arguments: Arguments) -> dict[tuple[Shape, int], list[int]]:
    """By their shape, and the axis along which they are contiguous."""
    found: dict[tuple[Shape, int], list[int]] = {}
    for number, load in enumerate(expression.instructions):
        if load.op == LOAD and load.path is not None and len(arguments.paths[load.path]) == 1:
            ((shape, strides, _),) = arguments.paths[load.path]
            for axis, stride in enumerate(strides[:-1]):
                if abs(stride) == 1 and min(abs(strides[-1]), shape[axis], shape[-1]) >= SIDE // 2:
                    found.setdefault((shape, axis), []).append(number)
    return found
