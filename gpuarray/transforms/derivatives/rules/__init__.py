"""The derivative of each primitive, in a module for each family. `linear` says what a rule is."""

from gpuarray.transforms import functional  # noqa: F401 (it has primitives of its own)
from gpuarray.transforms.derivatives.rules import attention, fourier, linalg, products, reductions, structure  # noqa: F401
from gpuarray.transforms.derivatives.rules.elementwise import of_operation

__all__ = ["of_operation"]
