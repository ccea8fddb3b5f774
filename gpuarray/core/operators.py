"""The operators of GPUArray, and the shortcut that they and the ufuncs take to an elementwise primitive.

Python's cost for each operation rules small programs. So where there is nothing to promote and no transform is active,
the node and its array are made right here. The result is the one that the namespace and `bind` would give.
"""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

import gpuarray
from gpuarray.core import backlog, host, operations
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promotes_as_numpy
from gpuarray.core.primitive import bind, contexts, is_watched, thread
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import elementwise
from gpuarray.core.primitives.writes import check_writable, write
from gpuarray.core.results import result
from gpuarray.core.shapes import broadcast
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import DOUBLES, KIND, RANK, DType, float32
from gpuarray.graph.layout import Layout, Shape, broadcast_layout
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import CONSTANT, NEW, Node, next_serial, shared_constant, stored_words, view

_OPERAND_TYPES = (GPUArray, float, int, complex, np.generic, np.ndarray, list, tuple, range)
_MAX_CONSTANTS = 1024
_WORDS = {
    dtypes.float32: (struct.Struct("f"), struct.Struct("I")),
    dtypes.float64: (struct.Struct("d"), struct.Struct("2I")),
}
#: For each dtype, the nodes of the scalars that were used last. Nothing ever evaluates these.
_constants: dict[DType, dict[Any, Node]] = {dtype: {} for dtype in KIND}
#: For each dtype, where to look up Python's floats and its integers.
_KNOWN = {dtype: (known if KIND[dtype] in "fc" else {}, known) for dtype, known in _constants.items()}
_SINGLE = _KNOWN[float32]
_SCALAR = Layout((), ())
_new = object.__new__
_namespace = vars(gpuarray)


def _constant(number: Any, dtype: DType) -> Node | None:
    """The node of a scalar that takes the dtype of the array beside it; None for anything else."""
    kind, own = KIND[dtype], type(number)
    if own is np.float64 and (dtype in DOUBLES or not promotes_as_numpy()):
        number, own = float(number), float
    elif own is dtype.type:
        own = type(number := number.item())
    key: Any
    if own is complex and kind == "c":
        key = number, math.copysign(1, number.real), math.copysign(1, number.imag)
    elif (own is int and kind != "b") or (own is float and kind in "fc"):
        key = number if number or own is int or math.copysign(1, number) > 0 else "-0"
    else:
        return None
    known = _constants[dtype]
    if key not in known:
        try:
            as_float, as_words = _WORDS.get(dtype, (None, None))
            words = as_words.unpack(as_float.pack(number)) if as_float and as_words else None
            node = shared_constant(dtype, words or stored_words(host.scalar(number, dtype)))
        except (OverflowError, struct.error):
            return None
        if len(known) >= _MAX_CONSTANTS:
            known.clear()
        known[key] = node
        return node
    return known.get(key)


def scalar_beside(x: GPUArray, number: Any) -> GPUArray | None:
    """A Python number as a 0-d array like `x`. None if it needs more than that, or a transform may be active."""
    node = None if contexts else _constant(number, x._dtype)
    return None if node is None else GPUArray._of(view(node, _SCALAR), (), x._device)


def _results(op: str) -> dict[DType, DType]:
    """For each dtype that `op` takes, that of its result."""
    return {dtype: operations.result_dtype(op, dtype) for dtype in KIND if operations.takes(op, dtype)}


def _declined(*operands: Any) -> None:
    return None


@functools.lru_cache(maxsize=4096)
def _meeting(first: Shape, second: Shape) -> tuple[Shape, Layout | None, Layout | None] | None:
    """The shape that two broadcast to, and how dense arrays of each repeat to fill it. None if it needs an error."""
    if not (first and second) and math.prod(shape := first or second) <= MAX_ELEMENTS:
        repeated = Layout(shape, (0,) * len(shape))  # beside a slice that grows, this is asked for anew each time
        return (shape, None, repeated) if first else (shape, repeated, None)
    try:
        shape = broadcast("", first, second)
    except ValueError:
        return None
    left, right = [None if own == shape else broadcast_layout(None, own, shape) for own in (first, second)]
    return (shape, left, right) if math.prod(shape) <= MAX_ELEMENTS else None


def _binary(op: str, fallback: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[GPUArray, Any], Any]:
    """A function of an array and another operand, which is the first of the two if `reflected`."""
    results = _results(op)
    usual = results.get(float32)

    def watched(self: GPUArray, other: Any) -> Any:
        dtype, device, operand = self._dtype, self._device, other
        if type(other) is not GPUArray:
            node = _constant(other, dtype)
            operand = node and GPUArray._of(Node(CONSTANT, dtype, 1, (), node.detail), (), device)
        if operand is None or operand._dtype is not dtype or dtype not in results or operand._device is not device:
            return fallback(self, other)
        if operand._shape and operand._shape != self._shape and not _meeting(self._shape, operand._shape):
            return fallback(self, other)
        first, second = (operand, self) if reflected else (self, operand)
        return bind(elementwise(op), first, second, results[dtype], thread.fast)

    def method(self: GPUArray, other: Any, /) -> Any:
        if contexts and (thread.interpreters or is_watched()):
            return watched(self, other)
        shape, device = self._shape, self._device
        right: Any
        if type(other) is not GPUArray:
            left = self._node if self._layout is None else self._read()
            floats, integers = _SINGLE if left.dtype is float32 else _KNOWN[left.dtype]
            # To a dict, 0.0 and -0.0 are one key.
            right = floats.get(other) if type(other) is float and other else type(other) is int and integers.get(other)
            right = right or _constant(other, left.dtype)
            if right is None:
                return fallback(self, other)
        elif other._device is not device:
            return fallback(self, other)
        elif other._shape is shape or other._shape == shape:
            left = self._node if self._layout is None else self._read()
            right = other._node if other._layout is None else other._read()
        elif meeting := _meeting(shape, other._shape):
            shape, own, others = meeting
            left = self._read(shape) if self._layout else view(self._node, own) if own else self._node
            right = other._read(shape) if other._layout else view(other._node, others) if others else other._node
        else:
            return fallback(self, other)
        dtype = usual if left.dtype is float32 else results.get(left.dtype)
        if dtype is None or right.dtype is not left.dtype:
            return fallback(self, other)
        fast = thread.fast if contexts else False
        inputs = (right, left) if reflected else (left, right)
        if left.checks or right.checks:
            return result(op, dtype, left.size, inputs, None, fast, shape, device)
        # The same, written out once more: most of what programs do comes through here, and this saves a fifth.
        node = _new(Node)
        node.op = op
        node.dtype = dtype
        node.size = left.size
        node.inputs = inputs
        node.detail = node.storage = None
        node.fast = fast
        node.history = NEW
        node.checks = ()
        node.depth = depth = (left.depth if left.depth > right.depth else right.depth) + 1
        node.serial = node.last_reader = left.last_reader = right.last_reader = serial = next_serial()
        array = _new(GPUArray)
        array._node = node
        array._dtype = dtype
        array._base = array._layout = array._readers = None
        array._flags = 0
        array._shape = shape
        array._device = device
        if depth >= backlog.watched_depth or serial == backlog.watched_serial:
            backlog.note_deep(device, node)
        return array

    return method


def _unary(op: str, fallback: Callable[[Any], Any]) -> Callable[[Any], Any]:
    results = _results(op)

    def function(x: Any, /) -> Any:
        if type(x) is GPUArray and not (contexts and is_watched()):
            node = x._node if x._layout is None else x._read()
            dtype = results.get(node.dtype)
            if dtype is not None:
                fast = thread.fast if contexts else False
                return result(op, dtype, node.size, (node,), None, fast, x._shape, x._device)
        return fallback(x)

    return function


def _where(condition: Any, first: Any, second: Any) -> Any:
    like = first if type(first) is GPUArray and first._shape else second
    if type(condition) is not GPUArray or type(like) is not GPUArray or (contexts and is_watched()):
        return None
    shape, device = condition._shape, condition._device
    if not shape or like._shape != shape or like._device is not device:
        return None
    mask = condition._node if condition._layout is None else condition._read()
    own = like._node if like._layout is None else like._read()
    other, dtype = second if like is first else first, own.dtype
    if type(other) is not GPUArray:
        node = _constant(other, dtype)
    elif other._shape == shape and other._device is device:
        node = other._node if other._layout is None else other._read()
    elif not other._shape and other._device is device:
        node = other._read(shape)
    else:
        return None
    if node is None or node.dtype is not dtype or mask.dtype is not dtypes.bool:
        return None
    inputs = (mask, own, node) if like is first else (mask, node, own)
    return result("where", dtype, mask.size, inputs, None, thread.fast if contexts else False, shape, device)


@functools.cache
def quick(op: str, is_unary: bool = False) -> Callable[..., Any]:
    """A function that applies `op` to its operands if they need no promotion, and otherwise gives None."""
    if op == "where":
        return _where
    if is_unary:
        return _unary(op, _declined)
    forward, reflected = _binary(op, _declined), _binary(op, _declined, True)

    def function(first: Any, second: Any, /) -> Any:
        if type(first) is GPUArray:
            return forward(first, second)
        return reflected(second, first) if type(second) is GPUArray else None

    return function


def _is_count(x: GPUArray) -> bool:
    return promotes_as_numpy() and not (x._shape or x._flags) and KIND[x.dtype] in "iu"


def _general(name: str, reflected: bool = False) -> Callable[[GPUArray, Any], Any]:
    """The operator as the namespace's ufunc computes it when there is no keyword, and no shortcut."""

    def method(self: GPUArray, other: Any, /) -> Any:
        if not isinstance(other, _OPERAND_TYPES):
            if name in ("equal", "not_equal") and (other is None or isinstance(other, str)) and promotes_as_numpy():
                return sources.known(self, np.bool_(name != "equal"), self._shape)
            return NotImplemented
        if name == "multiply" and isinstance(other, list | tuple) and _is_count(self):
            return NotImplemented  # Python then repeats the sequence, as it does for NumPy's integer scalars
        function = _namespace[name]._function
        return function(other, self) if reflected else function(self, other)

    return method


def _in_place(name: str, forward: Callable[[GPUArray, Any], Any]) -> Callable[[GPUArray, Any], Any]:
    def method(self: GPUArray, other: Any, /) -> Any:
        new = forward(self, other)
        if new is NotImplemented or not (self._shape or self._flags):  # a scalar is rebound, not changed
            return new
        if new._shape != self._shape:
            raise ValueError(
                f"in-place {name} cannot put a result of shape {new.shape} in an array of shape {self.shape}"
            )
        own, given = self._dtype, new._dtype
        if given is not own:
            if RANK[KIND[given]] > RANK[KIND[own]] or (KIND[given], KIND[own]) == ("i", "u"):
                raise TypeError(f"in-place {name} cannot put a {given} result in an array of {own}")
            self[...] = new
        elif self._layout is None and not (contexts or self._flags or new._read().checks):
            self._hold(new._read())
        else:
            check_writable(self)
            write(self, new, self._layout or Layout.dense(self._shape))
        return self

    return method


def _operators(name: str, forward: Any = None) -> tuple[Any, Any, Any]:
    """The forward, reflected and in-place operators for a function of the namespace."""
    forward = forward or _binary(name, _general(name))
    return forward, _binary(name, _general(name, True), True), _in_place(name, forward)


_multiply, _general_power = _binary("multiply", _general("multiply")), _general("pow")
_matmul = _general("matmul")


def _power(self: GPUArray, other: Any, /) -> Any:
    if type(other) is int and other == 2 and KIND[self.dtype] == "f":
        return _multiply(self, self)
    return _general_power(self, other)


_A: Any = GPUArray
_A.__add__, _A.__radd__, _A.__iadd__ = _operators("add")
_A.__sub__, _A.__rsub__, _A.__isub__ = _operators("subtract")
_A.__mul__, _A.__rmul__, _A.__imul__ = _operators("multiply")
_A.__truediv__, _A.__rtruediv__, _A.__itruediv__ = _operators("divide")
_A.__floordiv__, _A.__rfloordiv__, _A.__ifloordiv__ = _operators("floor_divide")
_A.__mod__, _A.__rmod__, _A.__imod__ = _operators("remainder")
_A.__pow__, _A.__rpow__, _A.__ipow__ = _power, _general("pow", True), _in_place("pow", _power)
_A.__matmul__, _A.__rmatmul__, _A.__imatmul__ = _matmul, _general("matmul", True), _in_place("matmul", _matmul)
_A.__and__, _A.__rand__, _A.__iand__ = _operators("bitwise_and")
_A.__or__, _A.__ror__, _A.__ior__ = _operators("bitwise_or")
_A.__xor__, _A.__rxor__, _A.__ixor__ = _operators("bitwise_xor")
_A.__lshift__, _A.__rlshift__, _A.__ilshift__ = _operators("bitwise_left_shift")
_A.__rshift__, _A.__rrshift__, _A.__irshift__ = _operators("bitwise_right_shift")
_A.__lt__, _A.__le__ = _binary("less", _general("less")), _binary("less_equal", _general("less_equal"))
_A.__gt__, _A.__ge__ = (
    _binary("less", _general("greater"), True),
    _binary("less_equal", _general("greater_equal"), True),
)
_A.__eq__, _A.__ne__ = _binary("equal", _general("equal")), _general("not_equal")
_A.__neg__ = _unary("negative", lambda x: _namespace["negative"](x))
_A.__invert__ = _unary("bitwise_invert", lambda x: _namespace["bitwise_invert"](x))
