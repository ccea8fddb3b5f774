"""What derivatives and batching share: an interpreter that keeps a state for each array that it traces.

Traced arrays are ordinary GPUArrays. The state belongs to the base, so every view shares it and sees each write.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from gpuarray.core.array import GPUArray
from gpuarray.core.lenses import Lens, Part
from gpuarray.core.primitive import Primitive, bind, interpreters_replaced, interpreting, sentries, thread
from gpuarray.core.primitives.elementwise import compute
from gpuarray.core.primitives.writes import write
from gpuarray.graph.layout import Layout

State = TypeVar("State")

#: These touch no element.
_RELABELLING = frozenset(("view", "part", "reinterpret", "set_layout", "set_read_only"))


def check_callable(name: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{name} takes a function, not {type(function).__name__}")


def owner_of(x: GPUArray) -> GPUArray:
    """The array that holds the elements which `x` shows."""
    base = x._root
    while isinstance(base, Lens):
        base = base.owner
    return base


class Custom(NamedTuple):
    """A call of a `custom_vjp` function, over flat lists of arrays."""

    name: str
    function: Callable[[list[GPUArray]], list[GPUArray]]
    #: Gives the results and a tree of residuals.
    forward: Callable[[list[GPUArray]], tuple[list[GPUArray], Any]]
    #: From the residuals and the results' cotangents to those of the operands.
    backward: Callable[[Any, list[GPUArray]], list[GPUArray | None]]


class Interceptor:
    """An interpreter that has a say in custom calls."""

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def process_custom(self, call: Custom, operands: list[GPUArray]) -> list[GPUArray]:
        raise NotImplementedError


def bind_custom(call: Custom, operands: list[GPUArray]) -> list[GPUArray]:
    """As `bind` does. The function stays in Python, so that `jit`, which is always outermost, sees its primitives."""
    interpreters = thread.interpreters
    if not interpreters or not isinstance(innermost := interpreters[-1], Interceptor):
        return call.function(operands)
    with interpreters_replaced(interpreters[:-1]):
        return innermost.process_custom(call, operands)


class _Record(weakref.ref[GPUArray]):
    __slots__ = ("is_own", "key", "state")

    key: int
    state: Any
    #: The array has no meaning once the trace has ended.
    is_own: bool


class Trace(Interceptor, Generic[State]):
    #: How many arrays each traced one stands for.
    examples = 1
    ignores_views = True

    def __init__(self, name: str) -> None:
        #: Of the transform, for errors.
        self.name = name
        self._thread = threading.get_ident()
        records: dict[int, _Record] = {}
        self._records = records
        self._on_death: Callable[[Any], Any] = lambda record: records.pop(record.key, None)

    def state(self, base: GPUArray) -> State | None:
        record = self._records.get(id(base))
        return None if record is None else record.state

    def set_state(self, base: GPUArray, state: State | None, is_own: bool = True) -> None:
        if (record := self._records.get(key := id(base))) is None:
            if state is None:
                return
            self._records[key] = record = _Record(base, self._on_death)
            record.key, record.is_own = key, is_own
        record.state = state

    def traces(self, x: GPUArray) -> bool:
        return self.state(owner_of(x)) is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        """The life of the trace. Take copies of the results before it ends."""
        sentries.append(self._check_thread)
        thread.sentries += 1
        try:
            yield
        except BaseException:
            self._records.clear()
            raise
        finally:
            thread.sentries -= 1
            sentries.remove(self._check_thread)
        self.end()

    def end(self) -> None:
        for record in [*self._records.values()]:
            if record.is_own and record.state is not None and type(array := record()) is GPUArray:
                escape(array, self.name)
        self._records.clear()

    def _check_thread(self, arguments: tuple[Any, ...]) -> None:
        if self._thread != threading.get_ident() and self.traces_any(arguments):
            raise RuntimeError(
                f"an array that {self.name} is tracing has escaped to another thread, which it cannot see"
            )

    def traces_any(self, arguments: Sequence[Any]) -> bool:
        return any(isinstance(x, GPUArray) and self.traces(x) for x in arguments)

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.name in _RELABELLING:
            return bind(primitive, *arguments)
        is_traced = has_lens = False
        for x in arguments:
            if not isinstance(x, GPUArray):
                continue  # an operand that is left out may come before others
            base = x if x._base is None else x._base
            if isinstance(base, Lens):
                has_lens, is_traced = True, is_traced or self.traces(base)
            elif (record := self._records.get(id(base))) is not None and record.state is not None:
                is_traced = True
        if not is_traced:
            return self.process_untraced(primitive, arguments)
        if has_lens:
            with interpreting(self):
                return self._process_without_lenses(primitive, *arguments)
        return self.process_traced(primitive, arguments)

    def process_untraced(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        return bind(primitive, *arguments)

    def process_traced(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        """At least one operand is traced, and none is seen through a lens."""
        raise NotImplementedError

    def _process_without_lenses(self, primitive: Primitive[Any], first: GPUArray, *others: Any) -> Any:
        plain = [self._unlensed(x) if isinstance(x, GPUArray) else x for x in others]
        if not primitive.writes or not isinstance(lens := first._root, Lens):
            return bind(primitive, self._unlensed(first), *plain)
        if not isinstance(lens, Part):
            self._refuse_bytes()
        owner = lens.owner
        parts = {name: compute(name, lens.dtype, owner) for name in ("real", "imag")}
        bind(primitive, parts[lens.name], *plain)
        return write(owner, compute("from_parts", owner.dtype, *parts.values()), Layout.dense(owner._shape))

    def _unlensed(self, x: GPUArray) -> GPUArray:
        if not isinstance(lens := x._root, Lens):
            return x
        if isinstance(lens, Part):
            return compute(lens.name, lens.dtype, lens.owner)._view(x._strided)
        if self.traces(lens):
            self._refuse_bytes()
        return GPUArray._of(lens._node, lens._shape, lens._device)._view(x._strided)

    def _refuse_bytes(self) -> NoReturn:
        raise TypeError(f"{self.name} cannot follow an array through `view(dtype)`, which shows its bytes")


class Escaped(GPUArray):
    """An array that has outlived its trace. It can take this class only because that adds no slot."""

    __slots__ = ()

    _transform: str = vars(GPUArray)["_readers"]

    def _refuse(self, *_: object) -> NoReturn:
        raise RuntimeError(
            f"this array escaped from a function under {self._transform}, and has no meaning outside it. "
            "Return it from the function; under a derivative, use has_aux=True, or keep stop_gradient(x)"
        )

    _node = _readers = property(_refuse, _refuse)

    def __repr__(self) -> str:
        return f"<array of shape {self._shape} that escaped from {self._transform}>"


def escape(x: Any, transform: str) -> None:
    del x._node
    x._readers, x.__class__ = transform, Escaped
