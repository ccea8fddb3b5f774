"""Applies an elementwise primitive to arrays and scalars: promotion, broadcasting and the check of dtypes."""

import functools
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpuarray import execution
from gpuarray.api import host
from gpuarray.api.arguments import broadcast, common_device
from gpuarray.api.creation import beside, cast
from gpuarray.array import GPUArray, Operand
from gpuarray.compiler.math.registry import IMPLEMENTATIONS
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.graph.layout import Shape
from gpuarray.graph.node import CONSTANT, Node, stored_words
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


def _words(value: Any, dtype: DType) -> tuple[int, ...]:
    return stored_words(host.scalar(value, dtype))


_cached_words = functools.lru_cache(maxsize=1024, typed=True)(_words)


class Operands:
    """The arguments of an elementwise function, with their common dtype, shape and device."""

    __slots__ = ("device", "dtype", "shape", "size", "values")

    def __init__(self, name: str, values: Sequence[Operand], *, also: GPUArray | None = None) -> None:
        """`also` takes part in broadcasting, but not in promotion."""
        for first in (also, *values):
            if isinstance(first, GPUArray):
                break
        else:
            found = " and ".join(type(value).__name__ for value in values)
            raise TypeError(f"{name} needs a GPUArray, and got {found}: convert with asarray")
        device, shape = first._device, first._shape
        self.values: list[Any] = []
        types: list[Any] = []
        for value in values:
            if not isinstance(value, GPUArray) and not (kind := host.scalar_kind(value)):
                value = beside(value, values, device)
            self.values.append(value)
            types.append(value.dtype if isinstance(value, GPUArray) else kind)
            if isinstance(value, GPUArray) and (value._shape != shape or value._device is not device):
                common_device(name, [first, value])
                shape = broadcast(name, shape, value._shape)
        self.device: Device = device
        self.shape: Shape = shape
        self.size = math.prod(shape)
        self.dtype: DType = dtypes.promote_all(*types)
        execution.check_fits(device, self.dtype, self.size)

    def nodes(self, dtype: DType) -> tuple[Node, ...]:
        nodes = []
        for value in self.values:
            if isinstance(value, GPUArray):
                nodes.append(cast(value._read(self.shape), dtype))
            else:
                # Zeros are equal whatever their signs, so they, and complex numbers, make bad keys.
                convert = _cached_words if value and type(value) in (int, float) else _words
                nodes.append(Node(CONSTANT, dtype, self.size, (), convert(value, dtype)))
        return tuple(nodes)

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
