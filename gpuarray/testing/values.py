"""Awkward shapes and values, drawn with a `random.Random`. In every choice the first option is the simplest."""

import functools
import math
from collections.abc import Callable
from random import Random

import numpy as np

from gpuarray.testing.oracle.dtypes import KIND, Array, DType, Shape, limits, part_dtype

#: Around the widths of a packed word, a thread's unit, a subgroup and a workgroup.
_LENGTHS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 255, 257, 1023, 1025, 4099, 16385, 33001)


def one_in(rng: Random, count: int) -> bool:
    return rng.randrange(count) == count - 1


def awkward_shape(rng: Random, max_size: int) -> Shape:
    shape: list[int] = []
    for _ in range(rng.choice((1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 0))):
        room = max_size // max(math.prod(shape), 1)
        length = 0 if one_in(rng, 30) else rng.choice([length for length in _LENGTHS if length <= room])
        shape.insert(rng.randint(0, len(shape)), length)
    return tuple(shape)


@functools.cache
def edge_values(dtype: DType) -> Array:
    """The values of a real dtype at which implementations go wrong."""
    if KIND[dtype] == "b":
        return np.array([False, True])
    # Ties and near ties of the casts to narrower floats, and the ends of the integers.
    whole = [2**bits + step for bits in (0, 3, 4, 5, 6, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63) for step in (-1, 0, 1)]
    whole += [2**top + 2 ** (top - bits) + step for top in (30, 60) for bits in (8, 11, 24) for step in (0, 1)]
    if KIND[dtype] in "iu":
        info = np.iinfo(dtype)
        numbers = [*whole, *[-number for number in whole], info.min, info.max - 1, info.max]
        return np.array([number for number in dict.fromkeys(numbers) if info.min <= number <= info.max], dtype)
    eps, least, normal, most = limits(dtype)
    ends = [0.0, 1.0, math.inf, math.nan, least, normal - least, normal, most]
    sizes = [*ends * 4, 3 * least, normal + least, normal / eps, normal**0.5, most**0.5, most / 2, eps, 0.1, 0.5, 1.5]
    sizes += [2.5, 0.5 - eps / 4, 1 - eps / 2, 1 + eps, 1 / eps - 0.5, 1 / eps + 1, math.pi / 2, math.pi]
    sizes += [math.log(most), -math.log(normal), -math.log(least), 65520.0, *[n for n in whole[::2] if n < most]]
    with np.errstate(all="ignore"):
        return np.array([sign * float(size) for size in sizes for sign in (1, -1)]).astype(dtype)


def _any_bits(generator: np.random.Generator, dtype: DType, count: int) -> Array:
    return np.frombuffer(generator.bytes(count * dtype.itemsize), dtype)


def _extreme(generator: np.random.Generator, dtype: DType, count: int) -> Array:
    """Floats whose sums, products or roots lie near an end of the range."""
    _, _, normal, most = limits(dtype)
    return generator.standard_normal(count) * float(generator.choice([normal, normal**0.5, most**0.5, most / 4]))


_Filler = Callable[[np.random.Generator, DType, int], Array]
_SHARED: list[_Filler] = [
    lambda generator, dtype, count: generator.integers(-3 * (KIND[dtype] != "u"), 5, count),
    lambda generator, dtype, count: generator.choice(edge_values(dtype), count),
    _any_bits,
]
_INTEGER_FILLERS: list[_Filler] = [
    *_SHARED,
    lambda generator, dtype, count: generator.integers(0, 70, count),
    lambda generator, dtype, count: (
        _any_bits(generator, dtype, count) >> generator.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    ),
]
#: Most are ordinary: one rare value sends a whole thread down the careful path, and the quick one needs testing too.
_FLOAT_FILLERS: list[_Filler] = [
    *_SHARED,
    _extreme,
    lambda generator, dtype, count: generator.integers(-20, 21, count) / 4,
    lambda generator, dtype, count: generator.random(count),
    lambda generator, dtype, count: generator.standard_normal(count),
    lambda generator, dtype, count: generator.standard_normal(count) * 10,
    lambda generator, dtype, count: np.maximum(generator.standard_normal(count), 0),
    lambda generator, dtype, count: generator.standard_normal(count) * 2.0 ** generator.integers(-12, 8, count),
]


@np.errstate(all="ignore")
def awkward_array(rng: Random, dtype: DType, shape: Shape) -> Array:
    count = math.prod(shape)
    if KIND[dtype] == "c":
        parts = [awkward_array(rng, part_dtype(dtype), (count,)) for _ in range(2)]
        return np.stack(parts, axis=1).view(dtype).reshape(shape)
    generator = np.random.default_rng(rng.randrange(2**32))
    if KIND[dtype] == "b":
        return (generator.random(count) < rng.choice((0.5, 0.05, 0.95))).reshape(shape)
    values = rng.choice(_FLOAT_FILLERS if KIND[dtype] == "f" else _INTEGER_FILLERS)(generator, dtype, count)
    values, edges = values.astype(dtype), edge_values(dtype)
    for _ in range(min(rng.choice((0, 0, 1, 2, 5)), count)):
        values[rng.randrange(count)] = edges[rng.randrange(len(edges))]
    return values.reshape(shape)
