"""The derivatives of Fourier transforms, which are linear. The complex one is its own transpose."""

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import conjugate
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.fourier import half_spectrum, real_signal, spectrum, with_length
from gpuarray.core.primitives.linalg.stacks import where
from gpuarray.transforms.derivatives.linear import Linear, derivative, termwise


@derivative("fft")
def _fft(traced: list[bool], y: GPUArray, x: GPUArray, axis: int, inverse: bool, scale: float) -> Linear:
    return termwise([lambda t: spectrum(t, axis, inverse, scale)])


def _with_pairs_times(factor: float, half: GPUArray, axis: int, length: int) -> GPUArray:
    """The conjugate, with a factor on each frequency that also stands for its negative."""
    frequency = sources.coordinates(with_length((1,) * half.ndim, axis, half._shape[axis]), axis, half._device)
    turned = conjugate(half)
    return where((frequency == 0) | (2 * frequency == length), turned, factor * turned)


@derivative("rfft")
def _rfft(traced: list[bool], y: GPUArray, x: GPUArray, axis: int, scale: float) -> Linear:
    length = x._shape[axis]
    return termwise(
        [lambda t: half_spectrum(t, axis, scale)],
        [lambda g: real_signal(_with_pairs_times(0.5, g, axis, length), axis, length, scale)],
    )


@derivative("irfft")
def _irfft(traced: list[bool], y: GPUArray, half: GPUArray, axis: int, length: int, scale: float) -> Linear:
    return termwise(
        [lambda t: real_signal(t, axis, length, scale)],
        [lambda g: _with_pairs_times(2, half_spectrum(g, axis, scale), axis, length)],
    )
