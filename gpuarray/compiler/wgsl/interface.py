"""What a kernel shares with the host: named parameters, and arrays in storage buffers.

A function that is decorated with `renders` declares these as it traces, and its result is a Kernel that lists them.

An array that is too large for one binding is stored in pages. For such arrays the same function is traced again: each
page then takes a binding, and each access is a call that picks the page.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

from gpuarray.compiler.wgsl.scalar import Value, define
from gpuarray.compiler.wgsl.shader import Shader, building, current, emit
from gpuarray.compiler.wgsl.types import U32
from gpuarray.runtime.kernel import Binding, Kernel
from gpuarray.runtime.traits import Traits

P = ParamSpec("P")

#: The types of an array's items, by their words.
ITEM_TYPES = {1: "u32", 2: "vec2u", 4: "vec4u"}
#: The parameters that a paged kernel has besides its own: where its launch starts, and which pages are bound.
FIRST_WORKGROUP, FIRST_PAGE = "first_workgroup", "first_page{}"


def renders(trace: Callable[P, None]) -> Callable[Concatenate[Traits, P], Kernel]:
    """Turn a function that traces `main` into one that gives its Kernel, for some traits.

    The arguments are the key of a cache, so they are hashable, and hold no length or scalar.
    """

    @functools.wraps(trace)
    def render(traits: Traits, /, *description: P.args, **keywords: P.kwargs) -> Kernel:
        return _render(trace, traits, description, tuple(keywords.items()), ())

    return render


@functools.lru_cache(maxsize=4096)
def _render(
    trace: Callable[..., None],
    traits: Traits,
    description: tuple[Any, ...],
    keywords: tuple[tuple[str, Any], ...],
    pages: tuple[int, ...],
) -> Kernel:
    with building(traits, pages) as shader:
        trace(*description, **dict(keywords))
    source = f"{_declare_parameters(shader)}\n\n{shader.text()}"
    bindings = tuple(shader.bindings[slot] for slot in range(1, len(shader.bindings) + 1))
    with_pages = functools.partial(_render, trace, traits, description, keywords)
    return Kernel(source, bindings, tuple(shader.parameters), frozenset(shader.features), with_pages)


def _declare_parameters(shader: Shader) -> str:
    """As immediates they travel with the dispatch, which saves the host a buffer write."""
    variable = "@group(0) @binding(0) var<uniform>"
    if 4 * len(shader.parameters) <= shader.traits.immediate_bytes:
        shader.features.add("immediates")
        variable = "var<immediate>"
    fields = "".join(f"    {name}: u32,\n" for name in shader.parameters)
    return f"struct Params {{\n{fields}}}\n{variable} params: Params;"


def parameter(name: str) -> Value:
    """A word that each launch supplies under this name."""
    current().parameters[name] = None
    return Value(U32, f"params.{name}")


def load_word(load_vector: Callable[[str], str], width: int, index: Value) -> Value:
    """Word `index` of an array of vectors of `width` words. `load_vector` spells the load of one of them."""
    vector = load_vector(f"{index.code} / {width}u")
    if not current().traits.addresses_components:
        vector = define(U32, vector).code
    return define(U32, f"{vector}[{index.code} % {width}u]")


class StorageArray:
    """The kernel's `number`th array, counting from 1, whose items have `width` words, or are atomics of a type.

    Indices and items are WGSL.
    """

    def __init__(
        self, name: str, number: int, width: int = 1, *, writable: bool = False, atomic: str = "", note: str = ""
    ) -> None:
        shader = current()
        self._name, self._item = name, ITEM_TYPES[width]
        self._loading = "atomicLoad(&{})" if atomic else "{}"
        self._page_length = shader.traits.page_bytes // (4 * width)
        pages = shader.pages or (0,) * number
        self._pages = [f"{name}_page{page}" for page in range(pages[number - 1])]
        self._first_page = parameter(FIRST_PAGE.format(number)) if self._pages else None
        access, item = "read_write" if writable else "read", f"atomic<{atomic}>" if atomic else self._item
        if atomic == "f32":
            shader.features.add("shader-float32-atomic")
        for slot, own in enumerate(self._pages or [name], 1 + sum(max(count, 1) for count in pages[: number - 1])):
            shader.bindings[slot] = Binding(own, writable)
            text = f"@group(0) @binding({slot}) var<storage, {access}> {own}: array<{item}>;"
            shader.declare(own, f"{text} // {note}" if note else text)

    def load(self, index: str) -> str:
        """The expression for an item. Outside the array, or its bound pages, that has any value."""
        if not self._pages:
            return self._loading.format(f"{self._name}[{index}]")
        statement = f"return {self._loading.format('{}[at]')};"
        return f"{self._accessor('load', f'(index: u32) -> {self._item}', statement)}({index})"

    def place(self, index: str) -> str:
        """The reference to an item, in an array that has one page."""
        assert not self._pages
        return f"{self._name}[{index}]"

    def store(self, index: str, item: str) -> None:
        """Outside the bound pages, this writes nothing."""
        if not self._pages:
            emit(f"{self._name}[{index}] = {item};")
        else:
            emit(f"{self._accessor('store', f'(index: u32, item: {self._item})', '{}[at] = item;')}({index}, {item});")

    def update(self, function: str, index: str, operand: str) -> None:
        """Apply an atomic function, such as `atomicOr`, to an item."""
        if not self._pages:
            emit(f"{function}(&{self._name}[{index}], {operand});")
        else:
            accessor = self._accessor(function, "(index: u32, operand: u32)", function + "(&{}[at], operand);")
            emit(f"{accessor}({index}, {operand});")

    def _accessor(self, kind: str, signature: str, statement: str) -> str:
        """Declare the function that runs `statement` on the page that holds an index."""
        assert self._first_page is not None
        name, length = f"{self._name}_paged_{kind}", self._page_length
        lines = [f"let page = index / {length}u - {self._first_page.code};", f"let at = index % {length}u;"]
        lines += [f"if page == {number}u {{ {statement.format(page)} }}" for number, page in enumerate(self._pages)]
        if kind == "load":
            lines[-1] = statement.format(self._pages[-1])
        current().declare(name, f"fn {name}{signature} {{\n" + "".join(f"    {line}\n" for line in lines) + "}")
        return name


def expose(name: str, number: int, *, writable: bool = False) -> None:
    """Give fixed WGSL an array of words, as `load_<name>(index)` or, if it is writable, `store_<name>(index, word)`."""
    array, shader = StorageArray(name, number, writable=writable), current()
    with shader.separate_body() as body:
        array.store("index", "word") if writable else emit(f"return {array.load('index')};")
    signature = f"store_{name}(index: u32, word: u32)" if writable else f"load_{name}(index: u32) -> u32"
    shader.declare(signature, f"fn {signature} {{\n{body.text()}}}")
