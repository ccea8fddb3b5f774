"""Random indices, as the text between the brackets."""

from random import Random

import numpy as np

from gpuarray.testing.builder import Builder
from gpuarray.testing.oracle.dtypes import BOOL, INT64, Array, Shape
from gpuarray.testing.values import awkward_array, awkward_shape, one_in


def slice_of(rng: Random, length: int, count: int) -> str:
    """A slice that picks `count` of `length` elements."""
    if not count:
        return f"{rng.randint(0, length)}:0"
    step = rng.choice([step for step in (1, 1, -1, 2, -2, 3) if (count - 1) * abs(step) < length])
    low = rng.randint(0, length - 1 - (count - 1) * abs(step))
    high = low + (count - 1) * abs(step)
    return f"{low}:{high + 1}:{step}" if step > 0 else f"{high}:{low - 1 if low else ''}:{step}"


def _basic_part(rng: Random, length: int) -> str:
    if length and one_in(rng, 6):
        return str(rng.randrange(-length, length))
    counts = (length, length, max(length - 1, 1), (length + 1) // 2, rng.randint(0, length))
    return slice_of(rng, length, min(rng.choice(counts), length))


def basic_key(rng: Random, shape: Shape) -> str:
    """Integers, slices, an ellipsis and new axes."""
    parts = [_basic_part(rng, length) for length in shape]
    if not parts or one_in(rng, 4):
        start = rng.randint(0, len(parts))
        parts[start : rng.randint(start, len(parts))] = ["..."]
    if len(shape) < 4 and one_in(rng, 6):
        parts.insert(rng.randint(0, len(parts)), "None")
    return ", ".join(parts)


def _indices(b: Builder, length: int, shape: Shape) -> str:
    """In range, and perhaps repeated: a list, an input, or computed on the device."""
    source = b.rng.randrange(3)
    if source == 2 and INT64 in b.dtypes:
        return b.define(f"xp.remainder({b.input(INT64, shape)}, {length})")
    values = np.random.default_rng(b.rng.randrange(2**32)).integers(-length, length, shape)
    return b.constant(values.astype(np.int32)) if source or values.size > 8 else str(values.tolist())


def array_key(b: Builder, host: Array) -> str:
    """A basic key with a mask or index arrays on some axes."""
    rng = b.rng
    parts, axis = [_basic_part(rng, length) for length in host.shape], rng.randrange(host.ndim)
    if one_in(rng, 3):
        stop = rng.randint(axis + 1, host.ndim)
        parts[axis:stop] = [b.constant(awkward_array(rng, BOOL, host.shape[axis:stop]))]
    else:
        shape = awkward_shape(rng, max(host.shape[axis], 4))[:2]
        for picked in {axis, rng.randrange(host.ndim)}:
            parts[picked] = _indices(b, host.shape[picked], tuple(length or 1 for length in shape))
    return ", ".join(parts)


def box_key(rng: Random, shape: Shape, counts: list[int]) -> str:
    """Picks `counts` neighbouring elements along each axis."""
    starts = [rng.randint(0, length - count) for length, count in zip(shape, counts, strict=True)]
    return ", ".join(f"{start}:{start + count}" for start, count in zip(starts, counts, strict=True))
