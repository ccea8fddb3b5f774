"""Functions, variables, branches and loops for traced code.

Python's own `if` and `for` run while tracing, and so specialise or unroll the shader. The ones here run on the GPU.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from gpuarray.compiler.wgsl.redo import note_redo
from gpuarray.compiler.wgsl.scalar import Operand, Value, adopt, define
from gpuarray.compiler.wgsl.shader import block, current, emit
from gpuarray.compiler.wgsl.types import U32

P = ParamSpec("P")
#: A Value, or tuples and lists of them to any depth.
Tree = TypeVar("Tree")


def leaves(tree: Any) -> list[Value]:
    if isinstance(tree, Value):
        return [tree]
    return [leaf for part in tree for leaf in leaves(part)] if isinstance(tree, tuple | list) else []


def replace_leaves(tree: Any, replacements: Iterator[Any]) -> Any:
    if isinstance(tree, Value):
        return next(replacements)
    if not isinstance(tree, tuple | list):
        return tree
    parts = [replace_leaves(part, replacements) for part in tree]
    return getattr(tree, "_make", type(tree))(parts)


@dataclass(frozen=True)
class Function:
    """A WGSL function that has been declared; calling it traces a call."""

    name: str
    result: Any
    may_redo: bool
    software_operations: int
    iterations: int

    def __call__(self, *arguments: Any) -> Any:
        if self.may_redo:
            note_redo()
        current().body.software_operations += self.software_operations
        current().body.iterations += self.iterations
        call = f"{self.name}({', '.join(value.kept for value in leaves(arguments))})"
        expected = leaves(self.result)
        if len(expected) == 1:
            results = [define(expected[0].type, call, loose=expected[0].loose)]
        else:
            name = current().body.fresh_name()
            emit(f"let {name} = {call};")
            results = [adopt(value.type, f"{name}.r{index}") for index, value in enumerate(expected)]
        for result, value in zip(results, expected, strict=True):
            result.loose, result.floor, result.grain = value.loose, value.floor, value.grain
        return replace_leaves(self.result, iter(results))


def trace(name: str, code: Callable[..., Any], arguments: Sequence[Any], *, quick: bool) -> Function:
    """Declare `code` as a WGSL function of values shaped and typed like `arguments`."""
    shader = current()
    with shader.separate_body(quick) as body:
        parameters = [adopt(value.type, body.fresh_name("x")) for value in leaves(arguments)]
        result = code(*replace_leaves(arguments, iter(parameters)))
        results = leaves(result)
        returns, returned = shader.type_name(results[0].type), ", ".join(value.code for value in results)
        if len(results) > 1:
            returns = "Tuple_" + "_".join(value.type.name for value in results)
            fields = ", ".join(f"r{index}: {shader.type_name(value.type)}" for index, value in enumerate(results))
            shader.declare(returns, f"struct {returns} {{ {fields} }}")
            returned = f"{returns}({returned})"
        emit(f"return {returned};")
    signature = ", ".join(f"{value.code}: {shader.type_name(value.type)}" for value in parameters)
    name = f"{name}_quick" if body.may_redo else name
    name = shader.declare_function(name, f"({signature}) -> {returns} {{\n{body.text()}}}")
    return Function(name, result, body.may_redo, body.software_operations, body.iterations)


def function(code: Callable[P, Tree]) -> Callable[P, Tree]:
    """Emit the decorated code once a kernel, as a WGSL function. Arguments that are not Values specialise it."""

    @functools.wraps(code)
    def call(*arguments: P.args, **keywords: P.kwargs) -> Tree:
        shader, values = current(), leaves(arguments)
        types = replace_leaves(arguments, (value.type for value in values))
        key = (code, types, tuple(keywords.items()), shader.body.quick, shader.relaxed)
        if key not in shader.traced:
            name = f"{code.__name__.strip('_')}_{values[0].type.name}"
            shader.traced[key] = trace(name, functools.partial(code, **keywords), arguments, quick=shader.body.quick)
        result: Tree = shader.traced[key](*arguments)
        return result

    return call


class Variable:
    """A mutable register."""

    def __init__(self, initial: Value) -> None:
        self._initial = initial
        self._name = current().body.fresh_name("m")
        emit(f"var {self._name} = {initial.kept};")

    def get(self) -> Value:
        return define(self._initial.type, self._name)

    def set(self, value: Operand) -> None:
        emit(f"{self._name} = {self._initial.like(value).kept};")

    def take(self, other: "Variable") -> None:
        emit(f"{self._name} = {other._name};")


@contextmanager
def when(condition: Value) -> Iterator[None]:
    with block(f"if {condition.code}"):
        yield


@contextmanager
def loop_while(condition: Callable[[], Value]) -> Iterator[None]:
    """Some drivers silently stop after 65,535 iterations an invocation, all loops counted: keep loops short."""
    with block("loop"):
        emit(f"if !{condition().code} {{ break; }}")
        yield


@contextmanager
def loop_range(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
    """A loop over a u32 counter."""
    counter = Value(U32, current().body.fresh_name("k"))
    first, last, stride = (counter.like(bound).code for bound in (start, stop, step))
    if current().traits.confuses_loops and isinstance(stop, Value):
        last = f"{last} + params.zero * {counter.code[1:]}u"  # a zero of its own, which is the same in all threads
    with block(f"for (var {counter.code} = {first}; {counter.code} < {last}; {counter.code} += {stride})"):
        yield counter


def override(condition: Value, usual: Tree, otherwise: Callable[[], Tree]) -> Tree:
    """`otherwise()`, computed only where `condition` holds; elsewhere `usual`."""
    variables = [Variable(value) for value in leaves(usual)]
    with when(condition):
        for variable, value in zip(variables, leaves(otherwise()), strict=True):
            variable.set(value)
    result: Tree = replace_leaves(usual, (variable.get() for variable in variables))
    return result


def branch(condition: Value, if_true: Callable[[], Tree], if_false: Callable[[], Tree]) -> Tree:
    """Compute one of two alternatives."""
    shader, declarations = current(), _Lines()
    shader.body.add(declarations)
    names: list[str] = []
    for header, alternative in ((f"if {condition.code}", if_true), ("else", if_false)):
        with block(header):
            result = alternative()
            values = leaves(result)
            names = names or [shader.body.fresh_name("m") for _ in values]
            for name, value in zip(names, values, strict=True):
                emit(f"{name} = {value.kept};")
    pairs = list(zip(names, values, strict=True))
    declarations += [f"var {name}: {shader.type_name(value.type)};" for name, value in pairs]
    merged: Tree = replace_leaves(result, (adopt(value.type, name) for name, value in pairs))
    return merged


class _Lines(list[str]):
    def lines(self) -> list[str]:
        return self


def is_quick() -> bool:
    return current().body.quick


def redo_if(condition: Value) -> None:
    """In a quick function: give up on this thread's elements, which are then computed carefully."""
    note_redo()
    emit(f"redo |= {condition.code};")


def rare(condition: Value, usual: Tree, otherwise: Callable[[], Tree]) -> Tree:
    """Like `override`, for a condition that ordinary data, zeros included, never meets.

    A quick function leaves `otherwise` out and asks for a redo, so the common path has no branch.
    """
    if not is_quick():
        return override(condition, usual, otherwise)
    redo_if(condition)
    return usual
