"""Functions that rearrange an array. They give views, which fold into the kernel that reads them."""

import math
from collections.abc import Sequence

from gpuarray.api.arguments import as_integers, as_shape, check_array, check_broadcasts_to
from gpuarray.array import GPUArray


def reshape(x: GPUArray, /, shape: int | Sequence[int], *, copy: bool | None = None) -> GPUArray:
    """The same elements in another shape, one length of which may be -1. A view, if strides can express it."""
    check_array("reshape", x)
    wanted = as_integers(shape)
    known = math.prod(length for length in wanted if length != -1)
    inferred = x.size // known if wanted.count(-1) == 1 and known > 0 else -1
    shape = tuple(inferred if length == -1 else length for length in wanted)
    if math.prod(shape) != x.size or any(length < 0 for length in shape):
        raise ValueError(f"reshape cannot give an array of shape {x.shape} the shape {wanted}")
    layout = None if copy else x._strided.reshaped(as_shape(shape))
    if layout is not None:
        return x._view(layout)
    if copy is False:
        raise ValueError(f"reshape needs a copy to give this view the shape {shape}, but got copy=False")
    return GPUArray._of(x._read(), shape, x.device)


def broadcast_to(x: GPUArray, /, shape: int | Sequence[int]) -> GPUArray:
    """A view that repeats `x` to fill `shape`. It cannot be written where it repeats."""
    check_array("broadcast_to", x)
    shape = as_shape(shape)
    check_broadcasts_to("broadcast_to", x.shape, shape)
    return x._view(x._strided.broadcast(shape))
