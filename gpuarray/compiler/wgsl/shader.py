"""A WGSL module under construction.

Each thread has a current Shader, and tracing appends to it: statements to the body of the function being traced, and
declarations to the module. Fixed functions come from the .wgsl files beside this one, as they are first called.
"""

import functools
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import resources
from typing import Any, NamedTuple, Protocol

from gpuarray.compiler.wgsl.types import Type
from gpuarray.runtime.kernel import Binding
from gpuarray.runtime.traits import Traits


class Deferred(Protocol):
    """A statement whose text is known only when its function is complete."""

    def lines(self) -> list[str]: ...


class RedoTrigger(NamedTuple):
    """A private variable through which quick code asks for a redo. See `redo`."""

    type: str
    initial: str
    #: The WGSL condition under which it asks.
    test: str
    #: The comment on its declaration.
    meaning: str


class Body:
    """The statements of one function."""

    def __init__(self, quick: bool) -> None:
        #: A quick function handles only ordinary operands, and asks for a redo when it meets others.
        self.quick = quick
        self.may_redo = False
        #: With its calls inlined: the places that do emulated float arithmetic, and the iterations of rolled loops.
        self.software_operations = self.iterations = 0
        self.depth = 1
        self._statements: list[tuple[int, str | Deferred]] = []
        self._names = 0

    def fresh_name(self, prefix: str = "v") -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def add(self, statement: str | Deferred) -> None:
        self._statements.append((self.depth, statement))

    def text(self) -> str:
        return "".join(
            f"{'    ' * depth}{line}\n"
            for depth, statement in self._statements
            for line in ([statement] if isinstance(statement, str) else statement.lines())
        )


def is_emulated(type: Type, traits: Traits) -> bool:
    return type.bits == 64 and not (traits.float64 if type.kind == "f" else traits.int64)


class Shader:
    """Declarations in order of first use, so that a kernel holds only the helpers it calls."""

    def __init__(self, traits: Traits, pages: tuple[int, ...]) -> None:
        self.traits = traits
        #: For each array, how many of its pages are bound, or 0 if it is whole. Empty if all are whole.
        self.pages = pages
        #: What the Kernel will list: the names of its parameters in order, its bindings by slot, and its features.
        self.parameters: dict[str, None] = {}
        self.bindings: dict[int, Binding] = {}
        self.features: set[str] = set()
        self.body = Body(quick=False)
        #: Float operations have no barriers: see `relaxed`.
        self.relaxed = False
        #: Hugely negative numbers are likely to be ordinary data, as the masked scores of a softmax are.
        self.expects_masks = False
        self.traced: dict[Hashable, Any] = {}
        self.redo_triggers: dict[str, RedoTrigger] = {}
        self._declarations: dict[str, str] = {}

    @contextmanager
    def separate_body(self, quick: bool = False) -> Iterator[Body]:
        """Collect the statements traced inside as the body of another function."""
        outer, self.body = self.body, Body(quick)
        yield self.body
        self.body = outer

    def declare(self, name: str, text: str) -> None:
        self._declarations.setdefault(name, text)

    def redeclare(self, name: str, text: str) -> None:
        self._declarations.pop(name, None)
        self._declarations[name] = text

    def declare_function(self, name: str, signature_and_body: str) -> str:
        """Add a function and return its name, which is numbered if another function has taken `name`."""
        unique, count = name, 1
        while self._declarations.setdefault(unique, text := f"fn {unique}{signature_and_body}") != text:
            count += 1
            unique = f"{name}_{count}"
        return unique

    def include(self, name: str) -> str:
        """Declare a function of the fixed WGSL files, with those it calls, and return its name."""
        library = _library()
        if name not in self._declarations:
            for called in re.findall(r"(\w+)\(", library[name]):
                if called != name and called in library:
                    self.include(called)
            self.declare(name, library[name])
        return name

    def is_pair(self, type: Type) -> bool:
        """Whether values of `type` are held as two words on this device."""
        return is_emulated(type, self.traits)

    def note_type(self, type: Type) -> None:
        """Record the feature that values of `type` need, if any."""
        if type.bits == 64 and not self.is_pair(type):
            self.features.add("shader-f64" if type.kind == "f" else "shader-int64")

    def type_name(self, type: Type) -> str:
        return "vec2u" if self.is_pair(type) else type.name

    def text(self) -> str:
        return "\n\n".join(self._declarations.values()) + "\n"


_current: ContextVar[Shader] = ContextVar("shader")
current = _current.get


@contextmanager
def building(traits: Traits, pages: tuple[int, ...] = ()) -> Iterator[Shader]:
    """Make a new shader the target of tracing."""
    shader = Shader(traits, pages)
    shader.declare("zero", "// Always 0, but the shader compiler cannot know.\nvar<private> zero: u32;")
    token = _current.set(shader)
    try:
        yield shader
    finally:
        _current.reset(token)


def emit(statement: str) -> None:
    current().body.add(statement)


@contextmanager
def block(header: str) -> Iterator[None]:
    """Put the statements traced inside between braces."""
    body = current().body
    body.add(f"{header} {{")
    body.depth += 1
    yield
    body.depth -= 1
    body.add("}")


@contextmanager
def relaxed() -> Iterator[None]:
    """Let the driver reorder and contract the float operations traced inside, as sums and products may.

    It may also assume that they meet no NaN or infinity, so test for those by their bits.
    """
    shader = current()
    previous, shader.relaxed = shader.relaxed, True
    yield
    shader.relaxed = previous


@functools.cache
def _library() -> dict[str, str]:
    files = ("library.wgsl", "doubles.wgsl", "double_casts.wgsl")
    source = "".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in files)
    return {found[1]: found[0] for found in re.finditer(r"^(?://[^\n]*\n)*fn (\w+).*?^}", source, re.M | re.S)}
