"""The primitive of running sums, products and extremes."""

import math

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, primitive
from gpuarray.graph.dtypes import DType
from gpuarray.graph.limits import check_fits
from gpuarray.graph.node import SCAN, Node, cast
from gpuarray.graph.reductions import Axis


@primitive(lambda x, op, axis, dtype: Spec(x.shape, dtype, x.device))
def _scan(x: GPUArray, op: str, axis: int, dtype: DType) -> GPUArray:
    node, shape = x._read(), x._shape
    if not node.size or shape[axis] == 1:
        return GPUArray._of(cast(node, dtype), shape, x._device)
    check_fits(dtype, node.size)
    # The kernels cast what they read, so an operand that has to be stored first takes the narrower of the two dtypes.
    if node.storage is None and dtype.itemsize < node.dtype.itemsize:
        node = cast(node, dtype)
    along = Axis(op, math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))
    return GPUArray._of(Node(SCAN, dtype, node.size, (node,), along), shape, x._device)


def scan(op: str, x: GPUArray, axis: int, dtype: DType) -> GPUArray:
    """The running "add" or "multiply" of `x`, or "minimum" or "maximum" of a real one, along an axis from the front.

    `dtype` has at least 4 bytes.
    """
    return bind(_scan, x, op, axis, dtype)
