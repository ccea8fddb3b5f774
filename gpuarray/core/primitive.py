"""Primitives, and `bind`, the one way to apply them.

Every function of the namespace comes down to a few dozen primitives on shaped arrays. With no transform active, `bind`
lowers one to flat nodes at once. A transform, such as `jit`, installs an interpreter that sees each of them first.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, Protocol, TypeVar

Result = TypeVar("Result")

#: Every primitive, by name.
PRIMITIVES: dict[str, Primitive[Any]] = {}


class Primitive(Generic[Result]):
    """An operation that transforms treat as a whole. Its arguments are its array operands, then plain parameters.

    They have been checked and promoted by then. `rule` gives the shape, dtype and device of the result, or a list of
    those for several results, without computing anything. `lower` gives the result as lazy nodes.
    """

    __slots__ = ("batching", "derivative", "lower", "name", "rule", "writes")

    def __init__(self, name: str, rule: Callable[..., Any], lower: Callable[..., Result], writes: bool = False) -> None:
        self.name, self.rule, self.lower = name, rule, lower
        #: It changes its first operand, and has no result.
        self.writes = writes
        #: The rules of the transforms that need more than shapes. Each sets its own.
        self.derivative: Callable[..., Any] | None = None
        self.batching: Callable[..., Any] | None = None
        PRIMITIVES.setdefault(name, self)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def primitive(rule: Callable[..., Any], writes: bool = False) -> Callable[[Callable[..., Result]], Primitive[Result]]:
    """Makes the decorated function the lowering of a primitive of its name."""
    return lambda lower: Primitive(lower.__name__.strip("_"), rule, lower, writes)


class Interpreter(Protocol):
    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        """Apply a primitive. It is called with the enclosing interpreter active, so it may call `bind` itself."""


class _Thread(threading.local):
    #: The active interpreters, the innermost last.
    interpreters: tuple[Interpreter, ...] = ()
    #: How many of `sentries` are its own.
    sentries = 0
    #: Inside `fast_math`.
    fast = False


thread = _Thread()
#: An entry for each block of `interpreting` or `fast_math` that any thread is in. While there is none, the shortcuts
#: that skip `bind` need not look at `thread`.
contexts: list[None] = []
#: Those of `contexts` with an interpreter that must see views. One that need not has a true `ignores_views`.
view_contexts: list[None] = []
#: One for each derivative or batch that any thread is tracing. It sees the operands of the other threads' primitives,
#: and raises if it traces one of them.
sentries: list[Callable[[tuple[Any, ...]], None]] = []


def is_watched() -> bool:
    """Whether this thread's primitives must go through `bind`."""
    return bool(thread.interpreters) or len(sentries) > thread.sentries


def bind(primitive: Primitive[Result], *arguments: Any) -> Result:
    """Apply a primitive, through the innermost interpreter if there is one."""
    if not contexts:
        return primitive.lower(*arguments)
    if len(sentries) > thread.sentries:
        for sentry in sentries.copy():
            sentry(arguments)
    if not (interpreters := thread.interpreters):
        return primitive.lower(*arguments)
    try:
        thread.interpreters = interpreters[:-1]
        result: Result = interpreters[-1].process(primitive, arguments)
        return result
    finally:
        thread.interpreters = interpreters


def interpreting(interpreter: Interpreter) -> AbstractContextManager[None]:
    """Send this thread's primitives through `interpreter`."""
    return interpreters_replaced((*thread.interpreters, interpreter))


@contextmanager
def interpreters_replaced(interpreters: tuple[Interpreter, ...]) -> Iterator[None]:
    enclosing = thread.interpreters
    sees_views = not all(getattr(one, "ignores_views", False) for one in interpreters)
    joined = (contexts, view_contexts) if sees_views else (contexts,)
    for entries in joined:
        entries.append(None)
    try:
        thread.interpreters = interpreters
        yield
    finally:
        thread.interpreters = enclosing
        for entries in joined:
            entries.pop()


@contextmanager
def fast_math() -> Iterator[None]:
    """Trade exactness for speed in the operations that this thread writes inside the block, whenever they run."""
    contexts.append(None)
    previous, thread.fast = thread.fast, True
    try:
        yield
    finally:
        thread.fast = previous
        contexts.pop()


@contextmanager
def exact_math() -> Iterator[None]:
    """Suspends `fast_math`, for values whose last bit decides much more than itself."""
    previous, thread.fast = thread.fast, False
    try:
        yield
    finally:
        thread.fast = previous
