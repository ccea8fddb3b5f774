"""The elementwise kernel.

A unit is a few neighbouring elements, which move in one wide load or store. Each thread computes a unit or two of
every output. For an output that is a stack, that is a unit of each of its components.
"""

import itertools
import math
from typing import NamedTuple

from gpuarray.compiler.kernels.bindings import Buffer, Words
from gpuarray.compiler.kernels.evaluator import Evaluator
from gpuarray.compiler.kernels.expression import Expression
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, entry_point
from gpuarray.compiler.wgsl.control import when
from gpuarray.compiler.wgsl.interface import parameter, renders
from gpuarray.compiler.wgsl.scalar import Value, select
from gpuarray.compiler.wgsl.shader import emit
from gpuarray.graph.dtypes import DType


class ElementwiseSchedule(NamedTuple):
    #: The elements of a unit.
    lanes: int
    units_per_thread: int
    #: Successive workgroups take turns among this many stretches of the arrays; 1 if they go straight through.
    stretches: int
    #: The workgroups of a stretch.
    stretch: int


class OutputForm(NamedTuple):
    #: The results that go to it. Several take turns.
    components: int = 1
    #: How many lanes of one component lie side by side; 0 if the components of one lane do.
    run: int = 0


class _Output:
    def __init__(self, number: int, slot: int, dtype: DType, lanes: int, form: OutputForm) -> None:
        self._name, self._lanes, self._form = f"output{number}", lanes, form
        widest = max(lanes, 16 // dtype.itemsize)
        self._width = form.run or math.gcd(lanes * form.components, widest)
        self._buffer = Buffer(self._name, slot, dtype, self._width, writable=True)

    def store(self, unit: Value, lanes: list[list[Words]]) -> None:
        """Each lane has its components."""
        (count, run), width = self._form, self._width
        if count == 1:
            self._buffer.store_unit(unit, [words for (words,) in lanes])
        elif run:
            runs, own = parameter(f"{self._name}_inner") // run, self._lanes // run
            for part in range(own):
                index, together = unit * own + part, lanes[part * run :][:run]
                with when(index * run < parameter("size")):
                    first = index + index // runs * runs * (count - 1)
                    for number in range(count):
                        self._buffer.store_unit(first + runs * number, [lane[number] for lane in together])
        else:
            elements = [words for lane in lanes for words in lane]
            for start in range(0, len(elements), width):
                with when(unit * self._lanes + start // count < parameter("size")):
                    self._buffer.store_unit(unit * (len(elements) // width) + start // width, elements[start:][:width])


@renders
def render(expression: Expression, schedule: ElementwiseSchedule, forms: tuple[OutputForm, ...]) -> None:
    lanes, count = schedule.lanes, schedule.units_per_thread
    units = parameter("units")
    interleaved = parameter("interleaved") if schedule.stretches > 1 else None
    evaluator = Evaluator(expression, lanes)
    starts = [0, *itertools.accumulate(form.components for form in forms)]
    outputs = [
        _Output(number, evaluator.next_slot + number, expression.result_dtypes[starts[number]], lanes, form)
        for number, form in enumerate(forms)
    ]
    with entry_point() as (workgroup, thread):
        if interleaved is not None:
            workgroup = _in_turns(workgroup, interleaved, schedule.stretches, schedule.stretch)
        own = [workgroup * (count * WORKGROUP_SIZE) + thread]
        own += [own[0] + later * WORKGROUP_SIZE for later in range(1, count)]
        # Buffers are padded, so the last unit needs no special care.
        emit(f"if {own[0].code} >= {units.code} {{ return; }}")
        results = evaluator.compute([lane for unit in own for lane in evaluator.operands(unit * lanes, unit)])
        for at, unit in enumerate(own):
            if at:
                emit(f"if {unit.code} >= {units.code} {{ return; }}")
            for output, (first, stop) in zip(outputs, itertools.pairwise(starts), strict=True):
                output.store(unit, [lane[first:stop] for lane in results[at * lanes :][:lanes]])


def _in_turns(workgroup: Value, interleaved: Value, stretches: int, stretch: int) -> Value:
    """The place of a workgroup. The first `interleaved` are whole blocks of stretches."""
    turn = workgroup & (stretches * stretch - 1)
    place = workgroup - turn + (turn & (stretches - 1)) * stretch + turn // stretches
    return select(workgroup < interleaved, place, workgroup)
