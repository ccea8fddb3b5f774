"""Under the float64 default, `float32` and its like also do the work of NumPy's scalar types: `float32(0.5)`.

NumPy's dtypes cannot be called or subclassed, and its scalar types lack their attributes and hashes. So for as long as
that default is set, each of these names is bound to an object that acts as both.
"""

from typing import Any

import numpy as np

import gpuarray
from gpuarray.api.creation.basic import asarray, astype
from gpuarray.api.general.identity import isscalar
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import NamesDType, on_switch, promotes_as_numpy
from gpuarray.graph.dtypes import KIND, DType


class ScalarType(NamesDType):
    """Equals a dtype, hashes as it and has its attributes. NumPy takes it for one, since it has a `dtype`."""

    __slots__ = ("__name__",)

    # Its `dtype` makes a complex one look like a number to `numpy.testing.assert_equal`, which then compares the parts.
    real, imag = property(lambda self: self.dtype), 0

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.__name__ = dtype, dtype.name

    def __call__(self, value: Any = 0, /, *imaginary: Any) -> Any:
        """NumPy's scalar for a number on the host, and for anything else an array on the device."""
        if imaginary or np.isscalar(value) or value is None:
            return self.dtype.type(value, *imaginary)
        x = astype(value, self.dtype) if isinstance(value, GPUArray) else asarray(value, self.dtype)
        return x if x.ndim else x[()]

    def __instancecheck__(self, value: Any) -> bool:
        if isinstance(value, GPUArray):
            return isscalar(value) and value.dtype == self.dtype
        return isinstance(value, self.dtype.type)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self.dtype.type)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"{self.dtype} has no attribute {name!r}")
        return getattr(self.dtype, name)

    def __eq__(self, other: object) -> bool:
        # A dtype would also equal None, and an array that has it.
        return isinstance(other, ScalarType | np.dtype | type | str) and self.dtype == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _scalar_type, (self.dtype,)

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return str(self.dtype)


_SCALAR_TYPES = {dtype: ScalarType(dtype) for dtype in KIND}


def _scalar_type(dtype: DType) -> ScalarType:
    return _SCALAR_TYPES[dtype]


def dtype_names() -> dict[str, Any]:
    """What the names of the dtypes mean under the present default."""
    return {dtype.name: both if promotes_as_numpy() else dtype for dtype, both in _SCALAR_TYPES.items()}


on_switch.append(lambda: vars(gpuarray).update(dtype_names()))
