"""Operators that give the same elements another shape or order. Where the library has views, these are views."""

import math
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import numpy as np

from ..arguments import checked_axes, checked_axis, integers, lengths
from ..carried import rearranged
from ..definition import onnx_operator
from ..dtypes import ALL_AND_CARRIED, ALL_DTYPES, Array, namespace_of

BlockOrder: TypeAlias = Annotated[str, ("DCR", "CRD")]


def reshaped(x: Array, shape: Sequence[int]) -> Array:
    return rearranged(x, lambda xp, values: xp.reshape(values, tuple(shape)))


@onnx_operator("Identity", since=1, dtypes=ALL_AND_CARRIED, widen=False)
def identity(input: Array) -> Array:
    """`input` itself."""
    return input


@onnx_operator("Reshape", since=5, dtypes=ALL_AND_CARRIED, widen=False, host=("shape",))
def reshape(data: Array, shape: Array, allowzero: int = 0) -> Array:
    """One length may be -1, for what is left. Without `allowzero`, a 0 stands for the length that `data` has there."""
    given, size = integers("Reshape", "shape", shape), math.prod(data.shape)
    kept = [] if allowzero else data.shape
    found = [kept[axis] if length == 0 and axis < len(kept) else length for axis, length in enumerate(given)]
    if found.count(-1) == 1 and (known := -math.prod(found)) > 0:
        found[found.index(-1)] = size // known
    if math.prod(found) != size or min(found, default=0) < 0:
        raise ValueError(f"Reshape cannot give a tensor of shape {tuple(data.shape)} the shape {given}")
    return reshaped(data, found)


@onnx_operator("Flatten", since=1, dtypes=ALL_AND_CARRIED, widen=False)
def flatten(input: Array, axis: int = 1) -> Array:
    """A matrix, whose rows are the axes before `axis`."""
    axis = axis if axis == input.ndim else checked_axis("Flatten", axis, input.ndim)
    return reshaped(input, (math.prod(input.shape[:axis]), math.prod(input.shape[axis:])))


@onnx_operator("Squeeze", since=13, dtypes=ALL_AND_CARRIED, widen=False, host=("axes",))
def squeeze(data: Array, axes: Array | None = None) -> Array:
    """Without these axes of length 1, by default all that there are."""
    if axes is None:
        return reshaped(data, [length for length in data.shape if length != 1])
    dropped = checked_axes("Squeeze", axes, data.ndim)
    if any(data.shape[axis] != 1 for axis in dropped):
        raise ValueError(f"Squeeze: the axes {list(dropped)} of the shape {tuple(data.shape)} must have length 1")
    return reshaped(data, [length for axis, length in enumerate(data.shape) if axis not in dropped])


@onnx_operator("Squeeze", since=1, dtypes=ALL_DTYPES, widen=False)
def squeeze_by_attribute(data: Array, *, axes: Sequence[int] | None = None) -> Array:
    return squeeze(data, axes or None)


@onnx_operator("Unsqueeze", since=13, dtypes=ALL_AND_CARRIED, widen=False, host=("axes",))
def unsqueeze(data: Array, axes: Array) -> Array:
    """With axes of length 1 at these places of the result."""
    shape = list(data.shape)
    for axis in sorted(checked_axes("Unsqueeze", axes, data.ndim + axes.size)):
        shape.insert(axis, 1)
    return reshaped(data, shape)


@onnx_operator("Unsqueeze", since=1, dtypes=ALL_DTYPES, widen=False)
def unsqueeze_by_attribute(data: Array, *, axes: Sequence[int]) -> Array:
    return unsqueeze(data, axes)


@onnx_operator("Transpose", since=1, dtypes=ALL_AND_CARRIED, widen=False)
def transpose(data: Array, *, perm: Sequence[int] | None = None) -> Array:
    """The axes in the order `perm`, by default reversed."""
    order = tuple(range(data.ndim))[::-1] if perm is None else checked_axes("Transpose", perm, data.ndim)
    if len(order) != data.ndim:
        raise ValueError(f"Transpose: perm={list(order)} does not name all axes of the shape {tuple(data.shape)}")
    return rearranged(data, lambda xp, values: xp.permute_dims(values, order))


@onnx_operator("Expand", since=8, dtypes=ALL_DTYPES, widen=False, host=("shape",))
def expand(input: Array, shape: Array) -> Array:
    """`input * ones(shape)`, without the product."""
    wanted = lengths("Expand", "shape", shape)
    try:
        common = np.broadcast_shapes(tuple(input.shape), wanted)
    except ValueError:
        raise ValueError(f"Expand cannot broadcast the shape {tuple(input.shape)} with {wanted}") from None
    return namespace_of(input).broadcast_to(input, common)


@onnx_operator("Tile", since=6, dtypes=ALL_DTYPES, widen=False, host=("repeats",))
def tile(input: Array, repeats: Array) -> Array:
    """So many copies along each axis."""
    counts = lengths("Tile", "repeats", repeats)
    if len(counts) != input.ndim:
        raise ValueError(f"Tile needs a count for each axis of the shape {tuple(input.shape)}, got {list(counts)}")
    return namespace_of(input).tile(input, counts)


@onnx_operator("Concat", since=4, dtypes=ALL_DTYPES, widen=False)
def concat(*inputs: Array, axis: int) -> Array:
    """The inputs, joined along an axis."""
    return namespace_of(inputs[0]).concat(inputs, axis=checked_axis("Concat", axis, inputs[0].ndim))


@onnx_operator("DepthToSpace", since=1, dtypes=ALL_DTYPES, widen=False)
def depth_to_space(input: Array, *, blocksize: int, mode: BlockOrder = "DCR") -> Array:
    """Spreads groups of channels over square blocks of an image."""
    xp, size = namespace_of(input), blocksize
    batch, channels, height, width = _image_shape("DepthToSpace", input, size, {1: size * size})
    depth = channels // size**2
    parts, order = ((size, size, depth), (3, 4, 1, 5, 2)) if mode == "DCR" else ((depth, size, size), (1, 4, 2, 5, 3))
    blocks = xp.permute_dims(xp.reshape(input, (batch, *parts, height, width)), (0, *order))
    return xp.reshape(blocks, (batch, depth, height * size, width * size))


@onnx_operator("SpaceToDepth", since=1, dtypes=ALL_DTYPES, widen=False)
def space_to_depth(input: Array, *, blocksize: int, mode: BlockOrder = "DCR") -> Array:
    """The inverse of DepthToSpace."""
    xp, size = namespace_of(input), blocksize
    batch, channels, height, width = _image_shape("SpaceToDepth", input, size, {2: size, 3: size})
    blocks = xp.reshape(input, (batch, channels, height // size, size, width // size, size))
    blocks = xp.permute_dims(blocks, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return xp.reshape(blocks, (batch, channels * size**2, height // size, width // size))


def _image_shape(name: str, x: Array, size: int, divisors: dict[int, int]) -> tuple[int, ...]:
    if x.ndim != 4 or size < 1 or any(x.shape[axis] % divisor for axis, divisor in divisors.items()):
        raise ValueError(f"{name}: the shape {tuple(x.shape)} is not that of images that divide into blocks of {size}")
    return tuple(x.shape)
