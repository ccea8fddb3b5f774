"""Direct convolution of vectors: a sum over sliding windows, which are never stored."""

from typing import Any

from gpuarray.api.creation.basic import zeros
from gpuarray.api.elementwise.arithmetic import conj
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.manipulation.views import reshape
from gpuarray.api.statistics.masks import filled
from gpuarray.api.statistics.precision import Precision, precision
from gpuarray.api.statistics.reductions import accumulator, reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.layout import Layout

#: The products of one reduction, which must stay below the limit on an array's size.
_MAX_PRODUCTS = 2**31
#: NumPy also takes a mode by its place here.
_MODES = ("valid", "same", "full")


def _vectors(name: str, a: Any, v: Any) -> tuple[GPUArray, GPUArray, Precision]:
    dtypes = precision(name, a, v)
    first, second = dtypes.load(a), dtypes.load(v)
    if max(first.ndim, second.ndim) > 1 or not first.size or not second.size:
        raise ValueError(f"{name} takes two vectors that are not empty, not shapes {first.shape} and {second.shape}")
    return reshape(first, -1), reshape(second, -1), dtypes


def _slide(name: str, long: GPUArray, taps: GPUArray, mode: Any) -> GPUArray:
    """The sum of products of `taps` with each window of `long`, in the accumulator's dtype."""
    mode = _MODES[mode] if type(mode) is int and 0 <= mode < len(_MODES) else mode
    if mode not in _MODES:
        error = ValueError if isinstance(mode, str | int) else TypeError
        raise error(f"{name} takes mode='full', 'same' or 'valid', not {mode!r}")
    width, sums = taps.size, accumulator(long.dtype)
    margins = {"full": (width - 1, width - 1), "same": (width // 2, (width - 1) // 2), "valid": (0, 0)}[mode]
    before, after = (zeros(length, dtype=long.dtype, device=long.device) for length in margins)
    padded, rows, pieces = views.copy(concat([before, long, after])), max(_MAX_PRODUCTS // width, 1), []
    count = padded.size - width + 1
    for start in range(0, count, rows):
        windows = Layout((min(rows, count - start), width), (1, 1), start)
        # The margins are masked, in case a tap is infinite. Positions before the start wrap around.
        mask = sources.positions(windows, long.device) - margins[0] < long.size if any(margins) else None
        products = cast(views.view(padded, windows), sums) * cast(taps, sums)
        pieces.append(reduce(name, "add", filled(products, mask, 0), 1, False))
    return concat(pieces)


@memoised
def convolve(a: Any, v: Any, mode: str | int = "full") -> GPUArray:
    """The convolution of two vectors: wherever they overlap, as long as the longer ("same"), or where one is inside."""
    long, short, dtypes = _vectors("convolve", a, v)
    long, short = (long, short) if long.size >= short.size else (short, long)
    return dtypes.finish(_slide("convolve", long, short[::-1], mode))


@memoised
def correlate(a: Any, v: Any, mode: str | int = "valid") -> GPUArray:
    """For each shift `k`, the sum of `a[n + k] * conj(v[n])`. The modes are those of `convolve`."""
    first, second, dtypes = _vectors("correlate", a, v)
    if first.size >= second.size:
        return dtypes.finish(_slide("correlate", first, conj(second), mode))
    return dtypes.finish(views.copy(_slide("correlate", conj(second), first, mode)[::-1]))
