"""From the roots of a polynomial to its coefficients, and back."""

from typing import Any

from gpuarray.api.creation.basic import zeros
from gpuarray.api.elementwise.arithmetic import conj, imag, real
from gpuarray.api.linalg.eigenvalues import eigvals
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.polynomials.algebra import coefficients, trimmed
from gpuarray.api.sorting.basic import sort
from gpuarray.api.statistics import basic as statistics
from gpuarray.api.statistics.precision import precision
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promote, promotes_as_numpy
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, NARROW_FLOATS, complex64, float32, float64, real_part


def poly(seq_of_zeros: Any) -> GPUArray:
    """The polynomial with these roots, or the characteristic one of a square matrix, which needs the host's `eigvals`.

    It is real if complex roots come in conjugate pairs, so for complex input this waits for the device.
    """
    dtypes = precision("poly", seq_of_zeros).in_floats()
    given = cast(dtypes.load(seq_of_zeros), promote(dtypes.work, float64))
    if promotes_as_numpy() and (dtypes.result in NARROW_FLOATS or not given.size):
        dtypes = dtypes.in_doubles()
    if given.ndim == 2 and given.shape[0] == given.shape[1] and given.size:
        found = eigvals(given)
    elif given.ndim < 2:
        found = views.copy(given, (given.size,))
    else:
        raise ValueError(f"poly takes a vector of roots or a square matrix that is not empty, not shape {given.shape}")
    result = cast(sources.coordinates((found.size + 1,), 0, found.device) == 0, found.dtype)
    for index in range(found.size):
        result[1 : index + 2] -= found[index] * result[: index + 1]
    result = with_errors_of(result if found.size else views.copy(result, ()), given)
    if KIND[given.dtype] != "c" or statistics.all(sort(found) == sort(conj(found))):
        return views.copy(cast(real(result), real_part(dtypes.result)))
    return dtypes.finish(result)


def roots(p: Any) -> GPUArray:
    """The roots of a polynomial, which are real if all can be.

    They are the eigenvalues of its companion matrix. `eigvals` runs on the host, so this waits for the device.
    """
    dtypes = precision("roots", p).in_floats()
    terms = coefficients("roots", p, dtypes)
    terms, dtype = cast(terms, promote(terms.dtype, float64)), promote(dtypes.result, float32)
    terms = trimmed(terms, terms != 0)
    # Each trailing zero is a root of exactly 0.
    rest = trimmed(terms[::-1], terms[::-1] != 0)[::-1]
    degree, at_zero = rest.size - 1, zeros(terms.size - rest.size, dtype=real_part(dtype), device=terms.device)
    if degree < 1:
        return with_errors_of(at_zero, terms)
    row, column = (sources.coordinates((degree, degree), axis, terms.device) for axis in range(2))
    companion = cast(row == column + 1, terms.dtype)
    companion[0] = -rest[1:] / rest[0]
    found = eigvals(companion)
    if KIND[dtype] != "c" and not statistics.any(imag(found)):
        return concat([cast(real(found), dtype), at_zero])
    return concat([cast(found, promote(dtype, complex64)), at_zero])
