"""A list of the primitives that a function applied, which can be compared with another and applied again."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import PRIMITIVES, Primitive, bind
from gpuarray.core.primitives import views
from gpuarray.graph.dtypes import KIND
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import CONSTANT
from gpuarray.transforms.arrays import is_small_part, spec_of
from gpuarray.transforms.derivatives.trace import as_bases
from gpuarray.transforms.functional import functional

#: Stands for the primitive in a step that only numbers an input.
_INPUT = "input"
_COPY, _DETACH, _ELEMENT = (PRIMITIVES[name] for name in ("copy", "detach", "element"))
_new = tuple.__new__


class _Operand(tuple[int, Layout | None]):
    """The number of a base, and a layout into it or None. Not a NamedTuple, which is slower to make."""

    __slots__ = ()


#: Of a base that the log can compute: a reference to it; the serial of its node, which differs if another thread has
#: written to it since; the operand that is all of it; and whether it may carry a gradient.
_Name: TypeAlias = tuple[weakref.ref[GPUArray], int, _Operand, bool]


class Log:
    """It keeps only the arrays that came from outside. Bases are numbered as they appear, and steps write to them."""

    def __init__(self) -> None:
        #: Each is a primitive and its arguments. Equal lists compute the same from their inputs.
        self.steps: list[tuple[Any, ...]] = []
        #: Copies, by their numbers.
        self.inputs: dict[int, GPUArray] = {}
        #: The inputs that hold one number, as the operand of `2 * x` does.
        self.scalars: list[int] = []
        self.starts: list[Spec] = []
        self._count = 0
        self._input_numbers: dict[Any, int] = {}
        #: By identity. That of a dead array stays until another takes its place.
        self._names: dict[int, _Name] = {}

    def _name(self, base: GPUArray) -> _Name | None:
        name = self._names.get(id(base))
        return name if name and name[0]() is base and type(base) is GPUArray and name[1] == base._node.serial else None

    def number(self, base: GPUArray) -> int | None:
        """None unless the log can compute it."""
        name = self._name(base)
        return name and name[2][0]

    def may_carry_gradient(self, base: GPUArray) -> bool:
        name = self._name(base)
        return name is not None and name[3]

    def alive(self) -> dict[int, GPUArray]:
        """The bases that it can compute and that still exist, by their numbers, in order."""
        bases = [base for name in [*self._names.values()] if (base := name[0]()) is not None]
        found = {number: base for base in bases if (number := self.number(base)) is not None}
        return {number: found[number] for number in sorted(found)}

    def _add_name(self, base: GPUArray, is_traced: bool) -> None:
        self._names[id(base)] = weakref.ref(base), base._node.serial, _new(_Operand, (self._count, None)), is_traced
        self._count += 1

    def _input(self, base: GPUArray) -> int:
        node, shape, number = base._node, base._shape, self._count
        is_scalar = node.op is CONSTANT and not node.checks
        if is_scalar:  # equal ones may share a node by chance, so each use counts apart
            self.scalars.append(number)
        elif (known := self._input_numbers.setdefault((node.serial, shape), number)) != number:
            return known
        self.inputs[number] = GPUArray._of(node, shape, base._device)
        self.steps.append((_INPUT, node.dtype, shape, base._device, is_scalar))
        self._count += 1
        return number

    def apply(self, primitive: Primitive[Any], arguments: tuple[Any, ...], has_rule: bool) -> Any:
        """Lower a primitive and log it. If it cannot be logged, do neither, and give NotImplemented."""
        step: list[Any] = [primitive]
        is_traced = False
        for x in arguments:
            if isinstance(x, GPUArray):
                base = x if x._base is None else x._base
                if type(base) is not GPUArray:
                    return NotImplemented
                name = self._names.get(id(base))
                if name is not None and name[0]() is base and name[1] == base._node.serial:
                    is_traced |= name[3]
                    x = name[2] if base is x else _new(_Operand, (name[2][0], x._layout))
                elif primitive.writes and len(step) == 1:
                    self.steps.append((_COPY, _Operand((self._input(base), None)), base._shape))
                    self._add_name(base, False)
                    return self.apply(primitive, arguments, has_rule)
                elif base is not x and is_small_part(x):
                    return self._apply_to_copies(primitive, arguments, has_rule)
                else:
                    x = _new(_Operand, (self._input(base), x._layout))
            step.append(x)
        result = primitive.lower(*arguments)
        if primitive.writes:
            reference, _, whole, _ = self._names[id(base := arguments[0]._root)]
            self._names[id(base)] = reference, base._node.serial, whole, is_traced
        elif type(result) is GPUArray and result._base is None and has_rule:  # the usual case
            self._add_name(result, is_traced and KIND[result._dtype] in "fc" and primitive is not _DETACH)
        else:
            results = as_bases(result)
            if is_traced and not has_rule and KIND[results[0]._dtype] in "fc":
                return NotImplemented
            for base in results:
                self._add_name(base, is_traced and KIND[base._dtype] in "fc")
            result = tuple(results) if isinstance(result, tuple) else results[0]
        self.steps.append(tuple(step))
        return result

    def _apply_to_copies(self, primitive: Primitive[Any], arguments: tuple[Any, ...], has_rule: bool) -> Any:
        """A small part of an input becomes an input itself, so that each batch of a data set gives the same steps."""
        if primitive is _ELEMENT:
            return primitive.lower(*arguments)
        if not primitive.writes:
            primitive, arguments = functional(primitive, arguments)
        given = [
            views.copy(x) if isinstance(x, GPUArray) and is_small_part(x) and self._name(x._root) is None else x
            for x in arguments
        ]
        return self.apply(primitive, tuple(given), has_rule)

    def add_action(self, action: Callable[..., None], *parameters: Any) -> None:
        """A step that `redo` takes by calling `action(owner, *parameters)`."""
        self.steps.append((action, *parameters))

    def add_start(self, action: Callable[[Any, GPUArray], GPUArray], x: GPUArray) -> GPUArray:
        """A traced copy of an array from outside, which `redo` makes as `action(owner, x)`."""
        copy = views.copy(x)
        self.steps.append((action, _Operand((self._input(copy), None))))
        self._add_name(copy, True)
        self.starts.append(spec_of(copy))
        return copy

    def redo(self, owner: Any, wanted: Collection[int]) -> dict[int, GPUArray]:
        """Bind the steps, which uses up the inputs. Gives the wanted bases, and frees the others as it goes."""
        lasts = {x[0]: at for at, step in enumerate(self.steps) for x in step if type(x) is _Operand}
        bases: dict[int, GPUArray] = {}
        count = 0
        for at, (action, *kept) in enumerate(self.steps):
            results = [self.inputs.pop(count)] if action is _INPUT else _taken(action, owner, kept, bases)
            bases.update(enumerate(results, count))
            for number in (*[x[0] for x in kept if type(x) is _Operand], *range(count, count + len(results))):
                if lasts.get(number, at) == at and number not in wanted:
                    bases.pop(number, None)
            count += len(results)
        return bases


def _taken(action: Any, owner: Any, kept: list[Any], bases: dict[int, GPUArray]) -> list[GPUArray]:
    """The results of one step."""
    arguments = [x if type(x) is not _Operand else bases[x[0]]._view(x[1]) if x[1] else bases[x[0]] for x in kept]
    result = bind(action, *arguments) if isinstance(action, Primitive) else action(owner, *arguments)
    return [] if result is None else as_bases(result)
