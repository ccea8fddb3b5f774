"""Warns when a traced value becomes a Python number, and so a constant, without the user having asked for that.

`math.exp(x)`, `host[i] = x` and SciPy's compiled routines call `__float__` just as `float(x)` does. Only the code of
the calling expression tells them apart.
"""

import dis
import functools
import sys
import warnings
from types import CodeType

from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import thread
from gpuarray.transforms.derivatives.trace import Differentiation

#: An expression with one of these names asks for a number, or for an answer that has no derivative. `%` formats.
_HARMLESS = frozenset(("float", "complex", "isnan", "isinf", "isfinite", "isclose", "floor", "ceil", "trunc", "%"))


def note_conversion(x: GPUArray) -> None:
    """Called by `__float__` and `__complex__`."""
    traces = [one for one in thread.interpreters if isinstance(one, Differentiation) and one.traces(x)]
    if traces:
        caller = sys._getframe(2)
        is_ours = str(caller.f_globals.get("__name__")).startswith("gpuarray.")
        if is_ours or _HARMLESS.isdisjoint(_names(caller.f_code, caller.f_lasti)):
            warnings.warn(
                f"{traces[-1].name} loses a gradient here, where an array becomes a Python number, as it does in "
                "math's functions or in a NumPy array. Use gpuarray's, or write float(x) if a constant is meant",
                RuntimeWarning,
                stacklevel=3,
            )


@functools.lru_cache(maxsize=256)
def _names(code: CodeType, offset: int) -> frozenset[str]:
    """The names and operators on the lines of the expression that the instruction at `offset` completes."""
    instructions = [(one, one.positions) for one in dis.get_instructions(code) if one.positions]
    span = [place for one, place in instructions if one.offset <= offset][-1]
    lines = range(span.lineno or 0, (span.end_lineno or 0) + 1)
    own = [one for one, place in instructions if place.lineno in lines]
    return frozenset(one.argval if isinstance(one.argval, str) else one.argrepr for one in own)
