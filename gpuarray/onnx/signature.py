"""The declared inputs and outputs of a model, and the check of what is fed to it."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from gpuarray.core.array import GPUArray
from gpuarray.onnx.loading import DTYPES, type_name


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as ONNX Runtime describes it."""

    name: str
    #: Such as "tensor(float)" or "seq(tensor(int64))".
    type: str
    #: Each axis has a length, a name for one that varies, or None.
    shape: list[int | str | None]


def describe(info: onnx.ValueInfoProto) -> NodeArg:
    return NodeArg(info.name, _type_text(info.type), declared_shape(info.type) or [])


def declared_shape(declared: onnx.TypeProto) -> list[int | str | None] | None:
    """None if not even the rank is declared."""
    if not declared.tensor_type.HasField("shape"):
        return None
    return [
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param or None
        for axis in declared.tensor_type.shape.dim
    ]


def _type_text(declared: onnx.TypeProto) -> str:
    if declared.HasField("sequence_type"):
        return f"seq({_type_text(declared.sequence_type.elem_type)})"
    if declared.HasField("optional_type"):
        return f"optional({_type_text(declared.optional_type.elem_type)})"
    return f"tensor({type_name(declared.tensor_type.elem_type)})"


def unsupported_types(declared: onnx.TypeProto) -> Iterator[str]:
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        yield from unsupported_types(getattr(declared, kind).elem_type)
    elif kind not in ("tensor_type", None):
        yield kind.removesuffix("_type")
    elif (code := declared.tensor_type.elem_type) and code not in DTYPES:
        yield type_name(code)


class Parameter:
    """What one input takes."""

    def __init__(self, name: str, declared: onnx.TypeProto) -> None:
        self.name = name
        self.is_optional = declared.HasField("optional_type")
        declared = declared.optional_type.elem_type if self.is_optional else declared
        self.is_sequence = declared.HasField("sequence_type")
        self.dtype = DTYPES.get(
            (declared.sequence_type.elem_type if self.is_sequence else declared).tensor_type.elem_type
        )
        self.shape = declared_shape(declared)
        fixed = [axis for axis, length in enumerate(self.shape or ()) if isinstance(length, int)]
        #: Picks the lengths that are declared from a shape.
        self._fixed: Callable[[Any], Any] = operator.itemgetter(*fixed) if fixed else len

    def checked(self, value: Any) -> Any:
        """A NumPy array or a GPUArray, a list of those, or None."""
        if value is None and self.is_optional:
            return None
        if not self.is_sequence:
            return self._tensor(value)
        if not isinstance(value, list | tuple):
            raise TypeError(f"the input {self.name!r} is a list of arrays, not {type(value).__name__}")
        return [*map(self._tensor, value)]

    def _tensor(self, value: Any) -> Any:
        if not isinstance(value, GPUArray):
            value = self._on_host(value)
        if self.dtype is not None and value.dtype != self.dtype:
            raise TypeError(f"the input {self.name!r} must have the dtype {self.dtype}, not {value.dtype}")
        shape = value.shape
        if self.shape is not None and (len(shape) != len(self.shape) or self._fixed(shape) != self._fixed(self.shape)):
            raise ValueError(f"the input {self.name!r} must have the shape {self.shape}, not {list(shape)}")
        return value

    def _on_host(self, value: Any) -> Any:
        if isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic):
            return self._from_python(value)
        if not hasattr(value, "__array__") or isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"the input {self.name!r} is a NumPy array or a GPUArray, not {type(value).__name__}")
        return np.asarray(value)

    def _from_python(self, numbers: Any) -> Any:
        try:
            found = np.asarray(numbers)
            if self.dtype is not None and found.size and self.dtype.kind in "biu" and found.dtype.kind not in "biu":
                raise TypeError("they are not integers")
            return np.asarray(numbers, self.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"the input {self.name!r} got values that make no {self.dtype} array: {error}") from None
