"""NumPy's functions for GPUArrays, with NumPy's signatures. Importing a module here registers those it holds."""

from gpuarray.interop import (  # noqa: F401
    calculus,
    counting,
    creation,
    einsum,
    elementwise,
    extensions,
    identity,
    joining,
    ordering,
    products,
    quantiles,
    reductions,
    selection,
    shapes,
)
from gpuarray.interop.arguments import check_cast
from gpuarray.interop.dispatch import array_function
from gpuarray.interop.elementwise import from_parts
from gpuarray.interop.identity import token
from gpuarray.interop.shapes import reshape
from gpuarray.interop.ufuncs import array_ufunc

__all__ = ["array_function", "array_ufunc", "check_cast", "from_parts", "reshape", "token"]
