"""Cuts a transform into passes, and picks the kernel of each."""

import functools
from typing import NamedTuple

from gpuarray.compiler.launch import Launch, Step
from gpuarray.compiler.routines.fourier import looped, tiling, unrolled
from gpuarray.compiler.routines.fourier.factors import even_factors, small_primes
from gpuarray.compiler.routines.fourier.passes import Form, Pass
from gpuarray.graph.dtypes import DType, complex64
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.traits import Traits

#: Below this many elements the looped kernel takes no longer than its launch, so no length is worth a shader.
_LARGE = 1 << 16


def has_kernel(length: int) -> bool:
    return small_primes(length, looped.LARGEST_PRIME) is not None


class Transform(NamedTuple):
    """Of the middle axis of a dense (outer, length, inner) array of complex numbers, for a length that `has_kernel`."""

    dtype: DType
    outer: int
    length: int
    inner: int
    inverse: bool
    scale: float
    #: The other forms need a transform that `unrolls`.
    source: Form = Form.COMPLEX
    target: Form = Form.COMPLEX

    @property
    def size(self) -> int:
        return self.outer * self.length * self.inner

    def unrolls(self, traits: Traits, length: int | None = None) -> bool:
        """Whether the unrolled kernel runs all passes, or that of one `length`. Emulated, it would be huge."""
        is_smooth = small_primes(length or self.length, tiling.LARGEST_PRIME) is not None
        return self.size >= _LARGE and is_smooth and (self.dtype == complex64 or traits.float64)

    def plan(self, node: Node, traits: Traits) -> list[Step]:
        kernels = _kernels(self, traits)
        stops = [node.inputs[0], *[Node(ROUTINE, self.dtype, self.size) for _ in kernels[1:]], node]
        return [
            Step(source, [given], [result], [launch], (name,))
            for (name, source, launch), given, result in zip(kernels, stops, stops[1:], strict=False)
        ]


def _lengths(transform: Transform, traits: Traits) -> list[int]:
    """A long pass leaves room for few lines in a tile, and strided lines are read well only side by side."""
    dtype, length, T = transform.dtype, transform.length, tiling.TUNE
    if transform.unrolls(traits):
        capacity = tiling.capacity(dtype)
        beside = 1 if transform.inner == 1 else T["single"] // dtype.itemsize
        if length * beside <= capacity:
            return [length]
        limit = capacity * dtype.itemsize // T["half" if transform.target is Form.HALF else "passes"]
    elif length <= looped.capacity(dtype):
        return [length]
    else:
        limit = looped.LARGEST_PRIME + 1
    primes = small_primes(length, looped.LARGEST_PRIME)
    assert primes is not None
    return even_factors(primes, limit)


@functools.lru_cache(maxsize=256)
def _kernels(transform: Transform, traits: Traits) -> list[tuple[str, str, Launch]]:
    dtype, outer, whole, inner, inverse, scale, source, target = transform
    kernels, done = [], 1
    for length in _lengths(transform, traits):
        one = Pass(dtype, outer, whole, inner, length, done, inverse, 1.0, source, Form.COMPLEX)
        done, source = done * length, Form.COMPLEX
        if done == whole:
            one = one._replace(scale=scale / 2 if target is Form.HALF else scale, target=target)
        kernel = unrolled if transform.unrolls(traits, length) else looped
        text, launch = kernel.plan(one, traits)
        kernels.append((f"fft of {length}", text, launch))
    return kernels
