"""How reverse mode keeps the values that derivatives need: as they are, or as cheap work on those it keeps anyway.

Work that is done again on the way back makes new nodes, which fuse with the backward kernel. So the forward kernel
stores nothing for it.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from gpuarray.core.array import GPUArray
from gpuarray.core.operations import weight
from gpuarray.core.primitive import Primitive, bind
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import Elementwise
from gpuarray.graph.layout import Layout
from gpuarray.transforms.arrays import is_small_part, snapshot
from gpuarray.transforms.tracing import owner_of

#: Fewer elements than this are just kept: Python's time for doing the work again would outweigh their memory.
LARGE = 1 << 14
#: Of the longest path of a residual. With its derivative, that much still fits one kernel.
_MAX_WEIGHT = 64
#: The large arrays that a residual may read.
_MAX_SOURCES = 2
#: A reduction of this many rows, of at most this length, is a stage of the kernel that reads it, and costs no pass.
_FEWEST_ROWS, _LONGEST_ROW = 64, 4096


class _Residual:
    """The value of a base: an array that is kept, or a primitive and its arguments."""

    __slots__ = ("__weakref__", "arguments", "primitive", "sources", "weight")

    def __init__(self, primitive: Primitive[Any] | None, arguments: list[Any], weight: int, sources: set[int]) -> None:
        self.primitive, self.arguments, self.weight, self.sources = primitive, arguments, weight, sources


class _Use(NamedTuple):
    residual: _Residual
    layout: Layout


Kept: TypeAlias = GPUArray | _Use


class Residuals:
    def __init__(self, examples: int) -> None:
        """Under `vmap`, each array stands for this many."""
        self._large = LARGE / examples
        #: By the identity of a base, for as long as it lives and is not written.
        self.known: dict[int, tuple[weakref.ref[GPUArray], _Residual]] = {}
        #: What this way back has computed again.
        self.redone = weakref.WeakKeyDictionary[_Residual, GPUArray]()

    def _remember(self, base: GPUArray, residual: _Residual) -> None:
        known, key = self.known, id(base)
        known[key] = weakref.ref(base, lambda _: known.pop(key, None)), residual

    def transfer(self, base: GPUArray, heir: GPUArray) -> None:
        """`heir` has taken the elements of `base`."""
        if id(base) in self.known:
            self._remember(heir, self.known[id(base)][1])

    def forget(self, written: GPUArray) -> None:
        self.known.pop(id(owner_of(written)), None)

    def keep(self, x: GPUArray) -> Kept:
        """Something that gives the present elements of `x` later."""
        base = x._root
        if id(base) not in self.known:
            if x.size < self._large or is_small_part(x):
                return snapshot(x)
            residual = _Residual(None, [views.copy(base)], 0, set())
            residual.sources.add(id(residual))
            self._remember(base, residual)
        return _Use(self.known[id(base)][1], x._strided)

    def note(self, primitive: Primitive[Any], arguments: Sequence[Any], traced: list[bool], result: GPUArray) -> None:
        """Give a result a residual, if it is cheap and makes no traced array stay that would not otherwise."""
        if (own := _weight(primitive, arguments, result)) is None:
            return
        operands = arguments[: len(traced)]
        has_residual = [id(x._root) in self.known for x in operands]
        if not any(has_residual):
            return
        for x, is_traced, is_known in zip(operands, traced, has_residual, strict=True):
            if is_traced and not is_known and x._root.size >= self._large and x._root.size * 8 > result.size:
                return
        kept = [*map(self.keep, operands)]
        residuals = [one.residual for one in kept if type(one) is _Use]
        total = own + max([residual.weight for residual in residuals])
        sources = set[int]().union(*[residual.sources for residual in residuals])
        if total <= _MAX_WEIGHT and len(sources) <= _MAX_SOURCES:
            self._remember(result, _Residual(primitive, [*kept, *arguments[len(kept) :]], total, sources))

    def value(self, kept: Any) -> Any:
        if type(kept) is not _Use:
            return kept
        residual, layout = kept
        if residual.primitive is None:
            base = residual.arguments[0]
        elif (base := self.redone.get(residual)) is None:
            self.redone[residual] = base = bind(residual.primitive, *map(self.value, residual.arguments))
        return base if layout == base._strided else base._view(layout)


def _weight(primitive: Primitive[Any], arguments: Sequence[Any], result: GPUArray) -> int | None:
    """None for work that is not worth doing twice."""
    if type(primitive) is Elementwise:
        return weight(primitive.op, arguments[-3].dtype)
    if primitive.name == "fold":
        x, _, axes, _ = arguments
        is_of_rows = axes == tuple(range(x.ndim - len(axes), x.ndim)) and x.size <= _LONGEST_ROW * result.size
        return _MAX_WEIGHT // 4 if is_of_rows and result.size >= _FEWEST_ROWS else None
    return 1 if primitive.name in ("cast", "copy") else None
