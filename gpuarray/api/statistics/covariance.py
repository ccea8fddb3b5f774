"""Matrices of covariances and of correlations."""

from typing import Any

from gpuarray.api.conventions import numpy_dtype
from gpuarray.api.elementwise.arithmetic import clip, conj, imag, maximum, real, sqrt
from gpuarray.api.linalg.contraction import matmul
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.manipulation.views import reshape, squeeze
from gpuarray.api.statistics import basic
from gpuarray.api.statistics.means import average, mean
from gpuarray.api.statistics.precision import Precision, precision
from gpuarray.api.statistics.weights import unless
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promote, promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import compute
from gpuarray.graph.dtypes import KIND


def _variables(name: str, m: Any, y: Any, rowvar: bool, dtype: Any) -> tuple[GPUArray, Precision]:
    """A matrix with a row for each variable, in the working dtype."""
    given = (m,) if y is None else (m, y)
    dtypes = precision(name, *given).in_floats()
    if dtype is not None:
        dtype = numpy_dtype(dtype)
        if KIND[dtype] not in ("c" if KIND[dtypes.work] == "c" else "fc"):
            raise TypeError(f"{name} of {dtypes.result} cannot give {dtype}")
        dtypes = dtypes._replace(work=promote(dtypes.work, dtype), result=dtype)
    elif promotes_as_numpy():
        dtypes = dtypes.in_doubles()
    arrays = [dtypes.load(one) for one in given]
    if any(x.ndim > 2 for x in arrays):
        raise ValueError(f"{name} takes vectors and matrices, not shapes {[x.shape for x in arrays]}")
    rows = [reshape(x, (1, x.size)) if x.ndim < 2 else x if rowvar else x.T for x in arrays]
    if y is not None and not rowvar and arrays[1].shape[:-1] == (1,) and rows[1].shape[1] != rows[0].shape[1]:
        rows[1] = arrays[1]  # NumPy takes a single row as one variable either way
    return concat(rows), dtypes._replace(device=arrays[0].device)


def _weights(kind: str, given: Any, count: int, dtypes: Precision) -> GPUArray:
    if given is None:
        return dtypes.load_real(1)
    if kind == "fweights" and KIND[precision("cov", given).work] == "f":
        given = unless(given, lambda w: w % 1 != 0, TypeError, "cov takes whole numbers as fweights")
    weights = dtypes.load_real(unless(given, lambda w: w < 0, ValueError, f"cov takes no negative {kind}"))
    if weights.shape != (count,):  # the kind of error is NumPy's
        raise RuntimeError(f"cov needs a vector of {count} {kind}, one for each observation, not shape {weights.shape}")
    return weights


def _covariances(data: GPUArray, ddof: float) -> GPUArray:
    centred = data - mean(data, 1, keepdims=True)
    return matmul(centred, conj(centred).T) / max(data.shape[1] - ddof, 0)


@memoised
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> GPUArray:
    """The covariance of each pair of the rows, or else columns, of `m` and `y`.

    `fweights` count how often each observation was made, and `aweights` say how far it is trusted.
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov takes a whole number as ddof, not {ddof}")
    data, dtypes = _variables("cov", m, y, rowvar, dtype)
    ddof = int(not bias if ddof is None else ddof)
    if fweights is None and aweights is None:
        return squeeze(dtypes.finish(_covariances(data, ddof)))
    trust = _weights("aweights", aweights, data.shape[1], dtypes)
    weights = _weights("fweights", fweights, data.shape[1], dtypes) * trust
    centred, total = data - average(data, 1, weights, keepdims=True), basic.sum(weights)
    freedom = maximum(total - ddof * basic.sum(weights * trust) / total, 0)
    return squeeze(dtypes.finish(matmul(centred, conj(centred * weights).T) / freedom))


@memoised
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> GPUArray:
    """Pearson's correlation of each pair of the rows, or else columns, of `x` and `y`."""
    data, dtypes = _variables("corrcoef", x, y, rowvar, dtype)
    covariance = _covariances(data, 1)
    if covariance.size == 1:
        return dtypes.finish(views.copy(covariance / covariance, ()))
    spread = sqrt(real(reshape(covariance, -1)[:: len(data) + 1]))
    result = covariance / spread[:, None] / spread
    if KIND[result.dtype] == "c":
        return dtypes.finish(compute("from_parts", result.dtype, *[clip(part(result), -1, 1) for part in (real, imag)]))
    return dtypes.finish(clip(result, -1, 1))
