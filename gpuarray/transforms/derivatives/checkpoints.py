"""Trades time for memory in reverse mode."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from gpuarray.core.primitive import thread
from gpuarray.transforms.derivatives.reverse import Reverse
from gpuarray.transforms.derivatives.segments import Segment
from gpuarray.transforms.tracing import check_callable

P = ParamSpec("P")
Result = TypeVar("Result")


def checkpoint(
    fun: Callable[P, Result], *, prevent_cse: bool = True, static_argnums: int | tuple[int, ...] = ()
) -> Callable[P, Result]:
    """`fun`, except that a gradient keeps only what it reads, and computes its intermediate values again.

    Its Python runs once. The keywords are JAX's and change nothing here, where any argument may be a Python value.
    """
    check_callable("checkpoint", fun)

    @functools.wraps(fun)
    def forgetful(*arguments: P.args, **keywords: P.kwargs) -> Result:
        enclosing = {trace: trace.segment for trace in thread.interpreters if isinstance(trace, Reverse)}
        try:
            for trace, outer in enclosing.items():
                trace.segment = Segment(trace.name, outer)
            return fun(*arguments, **keywords)
        finally:
            for trace, segment in enclosing.items():
                trace.segment = segment

    return forgetful
