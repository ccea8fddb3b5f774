"""What `checkpoint` keeps in place of derivatives: the inputs of a stretch of work, and the primitives to redo it.

Redoing primitives, and not the Python that made them, repeats the same branches, writes and random numbers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import Primitive, bind
from gpuarray.core.primitives import views
from gpuarray.graph.layout import Layout
from gpuarray.transforms.arrays import snapshot
from gpuarray.transforms.derivatives.linear import Deferred, Linear
from gpuarray.transforms.derivatives.trace import as_bases, linearized

#: A traced value: the serial of the entry that made it, and its number among the results.
Key: TypeAlias = tuple[int, int]


class _Reference(NamedTuple):
    key: Key
    layout: Layout


class _Step(NamedTuple):
    primitive: Primitive[Any]
    arguments: list[Any]
    #: The segment directly inside this one that has the step too. Only the innermost gives its derivative.
    inner: Segment | None


class Segment:
    """One inside another keeps nothing. It gets its inputs when that one is redone."""

    def __init__(self, name: str, outer: Segment | None) -> None:
        self._name, self._outer = name, outer
        self._inputs: dict[Key, GPUArray] = {}
        self._steps: dict[int, _Step] = {}
        self._redone: dict[int, Linear | None] = {}

    def keep_inputs(self, operands: Sequence[tuple[GPUArray, Key | None]]) -> None:
        """Before a primitive runs, since it may write to one of them."""
        if self._outer is not None:
            return self._outer.keep_inputs(operands)
        for x, key in operands:
            if key is not None and key[0] not in self._steps and key not in self._inputs:
                self._inputs[key] = views.copy(x._root)

    def defer(
        self, serial: int, primitive: Primitive[Any], arguments: Sequence[Any], keys: Sequence[Key | None]
    ) -> Callable[[], Linear]:
        """Add a step, whose array operands have these keys. Gives what stands in for its derivative."""
        remaining = iter(keys)
        kept = [_kept(x, next(remaining)) if isinstance(x, GPUArray) else x for x in arguments]
        self._add(serial, _Step(primitive, kept, None))
        return functools.partial(self._linear, serial)

    def _add(self, serial: int, step: _Step) -> None:
        self._steps[serial] = step
        if self._outer is not None:
            self._outer._add(serial, step._replace(inner=self))

    def _linear(self, serial: int) -> Linear:
        """The derivative of a step. The way back asks for each at most once, and for the later ones first."""
        if serial not in self._redone:
            self._redo(serial)
        linear = self._redone.pop(serial)
        assert linear is not None
        return linear

    def _redo(self, last: int) -> None:
        if self._outer is not None and not self._inputs:
            self._outer._redo(last)
        steps = [(serial, step) for serial, step in self._steps.items() if serial <= last]
        lasts = {x.key: serial for serial, step in steps for x in step.arguments if type(x) is _Reference}
        values = self._inputs.copy()
        self._redone.clear()
        if self._outer is not None:
            self._inputs.clear()
        for serial, (primitive, kept, inner) in steps:
            keys = [x.key for x in kept if type(x) is _Reference]
            arguments = [values[x.key]._view(x.layout) if type(x) is _Reference else x for x in kept]
            results = as_bases(bind(primitive, *arguments))
            if inner is None:
                traced = [type(x) is _Reference for x in kept if isinstance(x, GPUArray | _Reference)]
                found = linearized(self._name, primitive, arguments, traced, results)
                self._redone[serial] = found.make(*found.arrays) if isinstance(found, Deferred) else found
            else:
                inner._inputs.update({key: values[key] for key in keys if key[0] not in inner._steps})
            values.update({(serial, at): result for at, result in enumerate(results) if (serial, at) in lasts})
            for key in keys:
                if lasts[key] == serial:  # or the planner would store it, as something that may be read again
                    values.pop(key, None)


def _kept(x: GPUArray, key: Key | None) -> GPUArray | _Reference:
    return snapshot(x) if key is None else _Reference(key, x._strided)
