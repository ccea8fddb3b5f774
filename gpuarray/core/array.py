"""GPUArray: a mutable handle on an immutable node, or a view of another array."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import gpuarray
from gpuarray.core import backlog
from gpuarray.core.methods import Methods
from gpuarray.core.primitive import contexts
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.graph.layout import Layout, Shape, broadcast_layout
from gpuarray.graph.node import NEW, WRITTEN, Node, view
from gpuarray.runtime.device import Device

Scalar: TypeAlias = bool | int | float | complex | np.generic

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

#: A result is small beside an array that has this many times its elements.
_FEW = 8
_new = object.__new__

#: A 0-d array acts as NumPy's scalars do, unless it has this flag: in-place operators then write to it.
NDARRAY = 1
READ_ONLY = 2


class Spec(NamedTuple):
    """All that is known of an array before it is computed. The device of a result on the host is None."""

    shape: Shape
    dtype: DType
    device: Device | None


def as_ndarray(x: GPUArray) -> GPUArray:
    """Marks a new result as one that NumPy would give as an array even if it is 0-d, and not as a scalar."""
    x._flags |= NDARRAY
    return x


def _operator(self: GPUArray, other: Operand, /) -> GPUArray:
    raise NotImplementedError


def _unary_operator(self: GPUArray, /) -> GPUArray:
    raise NotImplementedError


def _get_item(self: GPUArray, key: Any, /) -> GPUArray:
    raise NotImplementedError


def _set_item(self: GPUArray, key: Any, value: Operand, /) -> None:
    raise NotImplementedError


class GPUArray(Methods):
    """An array on a GPU. Operations on it are recorded, and run when a value is read.

    Make one with `asarray` or another creation function; `numpy.asarray` copies it to the host.
    """

    __slots__ = ("__weakref__", "_base", "_device", "_dtype", "_flags", "_layout", "_node", "_readers", "_shape")

    _node: Node
    #: A view has no node of its own: it shows the node of `_base` through `_layout`.
    _base: GPUArray | None
    _layout: Layout | None
    #: Small lazy results that read `_node`. A write evaluates them first, so that they do not force a copy.
    _readers: list[weakref.ref[Node]] | None
    _flags: int
    _dtype: DType
    _shape: Shape
    _device: Device

    def __init__(self, shape: Any, dtype: Any = None) -> None:
        """An array whose values are unspecified, as `numpy.ndarray` gives."""
        made = gpuarray.empty(shape, dtype=dtype)
        self._base = self._layout = self._readers = None
        self._flags, self._shape, self._device, self._node = NDARRAY, made._shape, made._device, made._node
        self._dtype = made._dtype

    @staticmethod
    def _of(node: Node, shape: Shape, device: Device) -> GPUArray:
        self = _new(GPUArray)
        self._base = self._layout = self._readers = None
        self._flags = 0
        self._shape = shape
        self._device = device
        self._node = node
        self._dtype = node.dtype
        if node.depth >= backlog.watched_depth or node.serial == backlog.watched_serial:
            backlog.note_deep(device, node)
        return self

    def _hold(self, node: Node) -> None:
        """Change the elements of an array that is not a view."""
        if self._node.history == WRITTEN:
            self._node.history = NEW
        if node.history == NEW:
            node.history = WRITTEN
        self._node, self._readers = node, None
        if node.depth >= backlog.watched_depth or node.serial == backlog.watched_serial:
            backlog.note_deep(self._device, node)

    def _view(self, layout: Layout, base: GPUArray | None = None) -> GPUArray:
        """An array that shares this one's base, through a layout derived from `_strided`."""
        result = _new(GPUArray)
        if base is None:
            base = self if self._base is None else self._base
        result._base = base
        result._dtype = base._dtype
        result._flags = self._flags | NDARRAY
        result._layout = layout
        result._shape = layout.shape
        result._device = self._device
        return result

    @property
    def _flags_of_copy(self) -> int:
        return 0 if self._shape else self._flags & NDARRAY

    @property
    def _root(self) -> GPUArray:
        return self if self._base is None else self._base

    @property
    def _strided(self) -> Layout:
        return self._layout or Layout.dense(self._shape)

    def _read(self, shape: Shape | None = None) -> Node:
        """The present elements in row-major order, broadcast to `shape`."""
        layout = self._layout
        if shape is not None and shape != self._shape:
            layout = broadcast_layout(layout, self._shape, shape)
        elif layout is None:
            return self._node
        root = self if self._base is None else self._base
        source = root._node
        node = view(source, layout)
        return node if node.size * _FEW > source.size else root._track(node)

    def _track(self, reader: Node) -> Node:
        size = self._node.size
        if reader.size * _FEW <= size and reader.inputs:
            readers = self._readers
            if readers is None:
                self._readers = readers = []
                if size >= backlog.LARGE:
                    backlog.note_readers(self._device, readers)
            readers.append(weakref.ref(reader))
            if not len(readers) % backlog.PRUNING:
                backlog.prune(readers)
        return reader

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def device(self) -> Device:
        return self._device

    @property
    def T(self) -> GPUArray:
        """A view with the axes in reverse order: the transpose of a matrix."""
        layout = self._strided.reversed()
        return gpuarray._protocols.view(self, layout) if contexts else self._view(layout)

    @property
    def mT(self) -> GPUArray:
        """A view with the last two axes swapped."""
        return gpuarray.matrix_transpose(self)

    def to_device(self, device: Device, /, *, stream: None = None) -> GPUArray:
        """This array on `device`: itself if it is there, and otherwise a copy that travels through the host."""
        if stream is not None:
            raise ValueError(f"WebGPU has no streams, so to_device takes only stream=None, not {stream!r}")
        return gpuarray.asarray(self, device=device)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(
                f"gpuarray implements versions {', '.join(API_VERSIONS)} of the standard, not {api_version!r}"
            )
        return gpuarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a GPUArray cannot reach the host without a copy")
        host = gpuarray._protocols.download(self)
        return host if dtype is None else host.astype(dtype, copy=False)

    def _item(self, wanted: str) -> Any:
        if self.size != 1:
            raise TypeError(f"only an array of one element converts to {wanted}, not one of shape {self._shape}")
        return gpuarray._protocols.inspect(self).item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth of an array of shape {self._shape} is ambiguous: use all or any")
        return bool(self._item("bool"))

    def __int__(self) -> int:
        return int(self._item("int"))

    def __float__(self) -> float:
        number = float(self._item("float"))
        if contexts:
            gpuarray._protocols.note_conversion(self)
        return number

    def __complex__(self) -> complex:
        number = complex(self._item("complex"))
        if contexts:
            gpuarray._protocols.note_conversion(self)
        return number

    def __index__(self) -> int:
        if KIND[self.dtype] not in "iu" or self._shape:
            raise TypeError(f"only a 0-d integer array is an index, not a {self.dtype} one of shape {self._shape}")
        return operator.index(self._item("an index"))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a 0-d array has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[GPUArray]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return gpuarray._protocols.represent(self)

    def __format__(self, spec: str) -> str:
        return format(self._item("a formatted number"), spec) if spec else str(self)

    def __copy__(self) -> GPUArray:
        return gpuarray._protocols.copy(self)

    def __deepcopy__(self, memo: object) -> GPUArray:
        return gpuarray._protocols.copy(self)

    def __reduce__(self) -> tuple[Callable[..., GPUArray], tuple[Any, ...]]:
        return gpuarray._protocols.pickled(self)

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule of a copy on the host: WebGPU's buffers have no address to share."""
        return gpuarray._protocols.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return gpuarray._protocols.DeviceType.WEBGPU, self._device._index

    def __abs__(self) -> GPUArray:
        return gpuarray.abs(self)

    def __pos__(self) -> GPUArray:
        return gpuarray.positive(self)

    # `api.indexing.subscripts` fills these in.
    __getitem__ = _get_item
    __setitem__ = _set_item
    # `core.operators` fills these in.
    __neg__ = __invert__ = _unary_operator
    __add__ = __radd__ = __iadd__ = __sub__ = __rsub__ = __isub__ = __mul__ = __rmul__ = __imul__ = _operator
    __truediv__ = __rtruediv__ = __itruediv__ = __floordiv__ = __rfloordiv__ = __ifloordiv__ = _operator
    __mod__ = __rmod__ = __imod__ = __pow__ = __rpow__ = __ipow__ = __matmul__ = __rmatmul__ = __imatmul__ = _operator
    __and__ = __rand__ = __iand__ = __or__ = __ror__ = __ior__ = __xor__ = __rxor__ = __ixor__ = _operator
    __lshift__ = __rlshift__ = __ilshift__ = __rshift__ = __rrshift__ = __irshift__ = _operator
    __lt__ = __le__ = __gt__ = __ge__ = _operator
    __eq__ = __ne__ = _operator  # type: ignore[assignment]
    __hash__ = Methods.__hash__  # a class that defines `==` inherits none


GPUArray.dtype = property(operator.attrgetter("_dtype"))  # type: ignore[method-assign, assignment]  # a third of the time

Operand: TypeAlias = GPUArray | Scalar | NDArray[Any]
