"""The description of a fused computation. It holds no scalar and no length, so it is the key of a compiled kernel."""

from typing import NamedTuple

from gpuarray.compiler.math.registry import WEIGHTS
from gpuarray.graph.dtypes import DOUBLES, KIND, DType
from gpuarray.runtime.traits import Traits

LOAD = "load"
_SOFTWARE_FACTOR = 4
_ARITHMETIC = {"add", "subtract", "multiply"} | {op for (op, kind), size in WEIGHTS.items() if kind == "f" and size > 2}


class Instruction(NamedTuple):
    """A load, table, constant or index, the result of a reduction, or a primitive of earlier ones."""

    op: str
    dtype: DType
    operands: tuple[int, ...] = ()
    fast: bool = False
    #: For a load or an index, the number of its path; None if it is dense.
    path: int | None = None
    #: For a load or a table, which input it reads. For a reduction, its number among the kernel's.
    binding: int = 0


class Expression(NamedTuple):
    """What is computed for each index."""

    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]
    #: For each index path, the ranks of its layouts.
    paths: tuple[tuple[int, ...], ...]

    @property
    def result_dtypes(self) -> list[DType]:
        return [self.instructions[result].dtype for result in self.results]

    def needed_by(self, results: slice) -> list[int]:
        """The numbers of the instructions that some of the results depend on, in order."""
        needed = set(self.results[results])
        for number in reversed(range(len(self.instructions))):
            if number in needed:
                needed.update(self.instructions[number].operands)
        return sorted(needed)

    @property
    def primitives(self) -> list[tuple[str, DType]]:
        """Each operation, with the dtype of its last operand."""
        return [(op, self.instructions[operands[-1]].dtype) for op, _, operands, *_ in self.instructions if operands]

    @property
    def operations(self) -> tuple[str, ...]:
        return tuple([instruction.op for instruction in self.instructions if instruction.operands])


def weight(op: str, operand_dtype: DType, traits: Traits) -> int:
    """The rough size of a primitive's code, in additions."""
    native = WEIGHTS.get((op, KIND[operand_dtype]), 1)
    return native * _SOFTWARE_FACTOR if is_software(op, operand_dtype, traits) else native


def is_software(op: str, operand_dtype: DType, traits: Traits) -> bool:
    """Whether a primitive does emulated float64 arithmetic."""
    return not traits.float64 and operand_dtype in DOUBLES and op in _ARITHMETIC
