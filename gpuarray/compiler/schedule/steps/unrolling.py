"""How many elements a thread computes in straight-line code. More make its accesses wider, and its shader longer."""

from gpuarray.compiler.kernels.expression import LOAD, Expression, has_software, weight
from gpuarray.runtime.traits import Traits

#: Of the widest array. With 4 bytes a thread, a copy reaches half of an H200's bandwidth.
_BYTES_PER_THREAD = 16
#: Past this, lanes would add more compile time than bandwidth.
_MAX_UNROLLED_WEIGHT = 512
#: Eight operations of emulated float64. They take seven times as long as their loads on an H200, so wider loads gain
#: nothing, and a loop over lanes would double FXC's time to compile them.
_LONG_SOFTWARE_WEIGHT = 32


def total_weight(expression: Expression, traits: Traits) -> int:
    return sum(weight(op, dtype, traits) for op, dtype in expression.primitives)


def can_unroll(expression: Expression, lanes: int, traits: Traits) -> bool:
    return total_weight(expression, traits) * lanes <= _MAX_UNROLLED_WEIGHT


def is_long_software(expression: Expression, traits: Traits) -> bool:
    return has_software(expression, traits) and total_weight(expression, traits) >= _LONG_SOFTWARE_WEIGHT


def _itemsizes(expression: Expression) -> list[int]:
    loaded = [load.dtype for load in expression.instructions if load.op == LOAD]
    return [dtype.itemsize for dtype in loaded + expression.result_dtypes]


def fewest_lanes(expression: Expression) -> int:
    """A unit has whole words of the narrowest array."""
    return max(1, 4 // min(_itemsizes(expression)))


def lanes_for(expression: Expression, traits: Traits) -> int:
    """The elements of a unit: enough for wide accesses."""
    if is_long_software(expression, traits) or not can_unroll(expression, 1, traits):
        return fewest_lanes(expression)
    lanes = _BYTES_PER_THREAD // max(_itemsizes(expression))
    if any(path.strides for path in expression.paths) or not can_unroll(expression, lanes, traits):
        lanes = min(lanes, 4)
    return max(lanes, fewest_lanes(expression))
