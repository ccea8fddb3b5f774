"""The description of a fused computation: a list of instructions, each of which uses the results of earlier ones.

It holds no scalar and no length, so it is the key of a compiled kernel. A load reads its array through a path: the
layouts of the views between the kernel's index and the array. `schedule.lowering` makes these from the graph.
"""

import functools
import inspect
from collections.abc import Container, Iterable
from typing import NamedTuple

from gpuarray.compiler import math
from gpuarray.compiler.math.custom import Custom, Operation
from gpuarray.compiler.math.registry import IMPLEMENTATIONS, WEIGHTS
from gpuarray.compiler.math.storage import decode, word_count
from gpuarray.compiler.wgsl.scalar import Value
from gpuarray.compiler.wgsl.shader import building
from gpuarray.compiler.wgsl.types import I32, U32
from gpuarray.graph.dtypes import DOUBLES, KIND, DType
from gpuarray.runtime.traits import Traits

LOAD = "load"
#: Stands for a stride that is a parameter. 0 and 1 stand for themselves.
ANY_STRIDE = 2
#: Of the widest load.
VECTOR_BYTES = 16
#: The weight of one operation of emulated float64.
_SOFTWARE_WEIGHT = 4
#: Of the long operations on emulated 64-bit integers. lavapipe's time to compile grows with the square of their number
#: in a kernel: 100 multiplications took 9 s, and 25 divisions 5 s.
_PAIR_WEIGHTS = {"multiply": 8, "chain": 8, "pow": 16, "remainder": 48, "floor_divide": 48}
_LONG_DIVISIONS = ("remainder", "floor_divide")
#: Starts the parameters and inputs of the work that follows a reduction or a product in the same kernel.
AFTER = "after_"
#: The binding of a read of the array that a scatter writes. No buffer can be bound twice, so it is no input.
IN_PLACE = -1


class Instruction(NamedTuple):
    """A load, table, constant or index, the result of a reduction or product, or a primitive of earlier ones."""

    op: Operation
    dtype: DType
    operands: tuple[int, ...] = ()
    fast: bool = False
    #: For a load or an index, the number of its path; None if it is dense.
    path: int | None = None
    #: For a load or a table, which input it reads. For a reduction, its number among the kernel's.
    binding: int = 0
    #: For a load whose path leads to aligned vectors, which of their elements it takes.
    component: int | None = None


class PathForm(NamedTuple):
    """What is compiled in of an index path."""

    #: Paths whose first layouts have the same inner lengths share a frame, and so the coordinates of an index.
    frame: int
    strides: tuple[int, ...]
    #: The ranks of the layouts behind the first.
    deeper: tuple[int, ...]
    #: In a reduction, the stride along the reduced axis, if there is just one.
    step: int | None
    #: In large work, if no unit crosses the end of a row: where every unit starts, modulo the most lanes.
    phase: int | None
    #: In large work, if it is one of a stencil's taps along a row: the first tap's path, and its distance from that.
    window: tuple[int, int] | None = None


class Expression(NamedTuple):
    """What is computed for each index."""

    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]
    paths: tuple[PathForm, ...]
    #: The rank of each frame.
    frames: tuple[int, ...]

    @property
    def result_dtypes(self) -> list[DType]:
        return [self.instructions[result].dtype for result in self.results]

    def needed_by(self, targets: Iterable[int], known: Container[int] = ()) -> list[int]:
        """The numbers of the instructions that some depend on, in order, back to those that are `known`."""
        needed = set(targets)
        for number in reversed(range(len(self.instructions))):
            if number in needed and number not in known:
                needed.update(self.instructions[number].operands)
        return sorted(needed)

    @property
    def primitives(self) -> list[tuple[Operation, DType]]:
        """Each operation, with the dtype of its last operand."""
        return [(op, self.instructions[operands[-1]].dtype) for op, _, operands, *_ in self.instructions if operands]

    @property
    def operations(self) -> tuple[str, ...]:
        return tuple([str(instruction.op) for instruction in self.instructions if instruction.operands])


def has_software(expression: Expression, traits: Traits) -> bool:
    """Whether it does any emulated float64 arithmetic."""
    return any(is_software(op, dtype, traits) for op, dtype in expression.primitives)


def weight(op: Operation, operand_dtype: DType, traits: Traits) -> int:
    """The rough size of a primitive's code, in additions."""
    if isinstance(op, Custom):
        return 1
    if not traits.int64 and op in _PAIR_WEIGHTS and KIND[operand_dtype] in "iu" and operand_dtype.itemsize == 8:
        return _PAIR_WEIGHTS[op]
    native = WEIGHTS.get((op, KIND[operand_dtype]), 1)
    return native if traits.float64 else max(native, _software_weight(op, operand_dtype, traits))


def iterations(op: Operation, operand_dtype: DType) -> int:
    """The most turns of a primitive's loop, where its weight does not bound them."""
    kind, is_wide = KIND[operand_dtype], operand_dtype.itemsize == 8
    if op == "pow" and kind in "iu":
        return 65 if is_wide else 33
    if op in ("gcd", "lcm"):  # neighbouring Fibonacci numbers take the most
        return 94 if is_wide else 48
    if op in _LONG_DIVISIONS and kind == "f":
        return 192 if is_wide else 36
    return 0


def is_software(op: Operation, operand_dtype: DType, traits: Traits) -> bool:
    """Whether a primitive does emulated float64 arithmetic."""
    return not traits.float64 and _software_weight(op, operand_dtype, traits) > 0


@functools.lru_cache(maxsize=1024)
def _software_weight(op: Operation, dtype: DType, traits: Traits) -> int:
    """Found by tracing. It is at least the iterations of its loops, which keeps a kernel's under the drivers' cap."""
    if isinstance(op, Custom) or dtype not in DOUBLES or (op, KIND[dtype]) not in IMPLEMENTATIONS:
        return 0
    parameters = inspect.signature(IMPLEMENTATIONS[op, KIND[dtype]].code).parameters
    if "table" in parameters:
        return 0
    with building(traits) as shader:
        operand = decode([Value(U32, "zero")] * word_count(dtype), dtype)
        operands = [Value(I32, "0i") if name == "count" else operand for name in parameters if name != "dtype"]
        math.apply(op, operands, dtype, dtype)
        return max(shader.body.software_operations * _SOFTWARE_WEIGHT, shader.body.iterations)
