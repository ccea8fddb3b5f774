"""The elementwise primitives: one for each scalar operation of `compiler.math`."""

import functools
import math

from gpuarray.compiler.math.custom import Operation
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import Primitive, bind, contexts, primitive, thread
from gpuarray.core.results import result
from gpuarray.core.shapes import broadcast
from gpuarray.graph.dtypes import DType
from gpuarray.graph.node import Node


def _rule(*arguments: GPUArray) -> Spec:
    *operands, dtype, _ = arguments
    return Spec(broadcast("an elementwise operation", *[x.shape for x in operands]), dtype, operands[0].device)  # type: ignore[arg-type]


def _lower(op: Operation, *arguments: GPUArray) -> GPUArray:
    operands, (dtype, fast), shape = arguments[:-2], arguments[-2:], arguments[0]._shape
    for x in operands:
        if x._shape != shape and x._shape:
            shape = broadcast(str(op), shape, x._shape) if shape else x._shape
    inputs: tuple[Node, ...] = ()
    for x in operands:
        inputs += (x._node if x._layout is None and x._shape == shape else x._read(shape),)
    return result(op, dtype, math.prod(shape), inputs, None, fast, shape, operands[0]._device)  # type: ignore[arg-type]


class Elementwise(Primitive[GPUArray]):
    """The primitive of a scalar operation. Its parameters: the dtype of the result, and whether it is fast."""

    __slots__ = ("op",)

    def __init__(self, op: Operation) -> None:
        super().__init__(str(op), _rule, functools.partial(_lower, op))
        self.op = op


elementwise = functools.lru_cache(maxsize=1024)(Elementwise)


def compute(op: Operation, dtype: DType, *operands: GPUArray, exact: bool = False) -> GPUArray:
    """A scalar operation on operands that broadcast, in the dtypes that it takes. `exact` overrides `fast_math`."""
    return bind(elementwise(op), *operands, dtype, thread.fast and not exact)


@primitive(lambda x, dtype: Spec(x.shape, dtype, x.device))
def _cast(x: GPUArray, dtype: DType) -> GPUArray:
    node = x._node if x._layout is None else x._read()
    converted = result("cast", dtype, node.size, (node,), None, False, x._shape, x._device)
    if not x._shape:
        converted._flags = x._flags_of_copy
    return converted


def cast(x: GPUArray, dtype: DType) -> GPUArray:
    """`x` in a dtype: itself, if it has that one."""
    if x.dtype is dtype:
        return x
    return bind(_cast, x, dtype) if contexts else _cast.lower(x, dtype)
