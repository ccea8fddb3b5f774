"""Applies an elementwise primitive to arrays and scalars: promotion, broadcasting and the check of dtypes."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpuarray import execution
from gpuarray.api import host
from gpuarray.api.arguments import broadcast, common_device
from gpuarray.api.creation import asarray, cast
from gpuarray.array import GPUArray, Operand
from gpuarray.compiler.math.registry import IMPLEMENTATIONS
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.graph.layout import Shape
from gpuarray.graph.node import Node, constant
from gpuarray.runtime.device import Device


class _Mode(threading.local):
    fast = False


_mode = _Mode()


@contextmanager
def fast_math() -> Iterator[None]:
    """Trade exactness for speed in the operations that this thread writes inside the block, whenever they run."""
    previous, _mode.fast = _mode.fast, True
    try:
        yield
    finally:
        _mode.fast = previous


class Operands:
    """The arguments of an elementwise function, with their common dtype, shape and device."""

    __slots__ = ("device", "dtype", "shape", "size", "values")

    def __init__(self, name: str, values: Sequence[Operand], *, also: GPUArray | None = None) -> None:
        """`also` takes part in broadcasting, but not in promotion."""
        arrays = [value for value in values if isinstance(value, GPUArray)]
        located = arrays if also is None else [also, *arrays]
        if not located:
            found = " and ".join(type(value).__name__ for value in values)
            raise TypeError(f"{name} needs a GPUArray, and got {found}: convert with asarray")
        self.device: Device = common_device(name, located)
        self.values: list[Any] = list(values)
        kinds = []
        if len(arrays) < len(values):
            for position, value in enumerate(values):
                if kind := host.scalar_kind(value):
                    kinds.append(kind)
                elif not isinstance(value, GPUArray):
                    self.values[position] = array = asarray(value, device=self.device)
                    arrays.append(array)
        dtype = arrays[0].dtype if arrays else dtypes.bool
        for array in arrays[1:]:
            dtype = dtypes.promote(dtype, array.dtype)
        for kind in kinds:
            dtype = dtypes.promote_weak(dtype, kind)
        self.dtype: DType = dtype
        self.shape: Shape = broadcast(name, *[array._shape for array in (arrays if also is None else [also, *arrays])])
        self.size = math.prod(self.shape)
        execution.check_fits(self.device, dtype, self.size)

    def nodes(self, dtype: DType) -> tuple[Node, ...]:
        return tuple(
            [
                cast(value._read(self.shape), dtype)
                if isinstance(value, GPUArray)
                else constant(host.scalar(value, dtype), self.size)
                for value in self.values
            ]
        )

    def result(self, op: str, dtype: DType, inputs: tuple[Node, ...]) -> GPUArray:
        return GPUArray._of(Node(op, dtype, self.size, inputs, None, _mode.fast), self.shape, self.device)


_PREDICATES = frozenset(("less", "less_equal", "equal", "isnan", "isinf", "isfinite", "signbit"))
_REAL_VALUED = frozenset(("abs", "real", "imag"))


def apply(op: str, *values: Operand, name: str = "", floating: bool = False) -> GPUArray:
    """`name` is what errors call the function. If it is `floating`, it takes integers and booleans as float32."""
    operands = Operands(name or op, values)
    dtype = operands.dtype
    if floating and KIND[dtype] in "biu":
        dtype = dtypes.float32
    if (op, KIND[dtype]) not in IMPLEMENTATIONS:
        raise TypeError(f"{name or op} does not take {dtype}")
    result = dtypes.bool if op in _PREDICATES else dtypes.real_part(dtype) if op in _REAL_VALUED else dtype
    return operands.result(op, result, operands.nodes(dtype))
