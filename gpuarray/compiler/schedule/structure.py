"""Recognises a graph that has been seen before.

A graph is its structure (operations, dtypes and edges), its numbers (sizes, strides and offsets), and its scalars and
buffers. Plans are kept by structure. One that recurs gets a generated function that checks a graph against it in
straight-line code, which is several times quicker than a walk.
"""

from __future__ import annotations

import operator
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuarray.compiler.schedule.symbols import compiled
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import COMPOSITE, CONSTANT, ROUTINE, SCATTER, TABLE, VIEW, Node

#: The nodes of a graph, roots first, and its numbers.
Graph: TypeAlias = tuple[list[Node], tuple[int, ...]]
#: For each node of a graph, whether anything but the graph refers to it.
Held: TypeAlias = tuple[bool, ...]

_NUMBER = int, np.integer
#: What `getrefcount` gives for an object that only a list refers to, and for one that only a matcher's variable does.
_ONLY_LISTED = next(map(sys.getrefcount, [object()]))
_ONLY_NAMED = compiled("", ["n0, = [object()]", "return references(n0)"], {"references": sys.getrefcount})()


def describe(roots: list[Node]) -> tuple[Hashable, Graph]:
    """A key for the structure of the graph behind distinct, unevaluated roots, and the graph."""
    nodes, places = list(roots), {node: place for place, node in enumerate(roots)}
    key: list[Hashable] = [len(roots)]
    numbers: list[int] = []
    for node in nodes:
        op, inputs, detail = node.op, node.inputs, node.detail
        if not inputs:
            key += (op, node.dtype, 0, op is CONSTANT or node.history)
            numbers.append(node.size)
            continue
        key += (op, node.dtype, len(inputs), node.history, node.fast)
        if detail is not None:
            numbers.append(node.size)
            if op is COMPOSITE:
                key.append(detail)
            elif op is not ROUTINE:
                _flatten(detail, key, numbers)
        elif (op is SCATTER or inputs[0].op is CONSTANT or inputs[0].op is TABLE) and _sized_like(node) is None:
            numbers.append(node.size)
        for source in inputs:
            key.append(place := places.get(source))
            if place is None:  # its place is the next, which the key so far implies
                if source.op is not CONSTANT:  # equal scalars may share a node by chance, so each use counts apart
                    places[source] = len(nodes)
                nodes.append(source)
    return tuple(key), (nodes, tuple(numbers))


def _sized_like(node: Node) -> int | None:
    """Which input has the size of an elementwise node."""
    if node.detail is None and node.op is not SCATTER:
        for number, source in enumerate(node.inputs):
            if source.op is not CONSTANT and source.op is not TABLE:
                return number
    return None


def _flatten(detail: Any, key: list[Hashable], numbers: list[Any]) -> None:
    if type(detail) is Layout:  # most are, and this takes a tenth of the time
        shape, strides, offset = detail
        key += (Layout, len(shape))
        numbers += (*shape, *strides, offset)
    elif isinstance(detail, _NUMBER):
        numbers.append(detail)
    elif isinstance(detail, tuple):
        key += (type(detail), len(detail))
        for part in detail:
            _flatten(part, key, numbers)
    else:
        key.append(detail)


def _refilled(detail: Any, numbers: Iterator[Any]) -> Any:
    """`detail` with other numbers."""
    if not isinstance(detail, tuple):
        return next(numbers) if isinstance(detail, _NUMBER) else detail
    return tuple.__new__(type(detail), [_refilled(part, numbers) for part in detail])


class Form(NamedTuple):
    """A node, with places for its inputs."""

    op: Any
    dtype: DType
    inputs: tuple[int, ...]
    #: That of the first graph that had this structure, but for a constant's and a routine's.
    detail: Any
    fast: bool
    history: int
    sized_like: int | None


class Structure:
    """What all graphs with one key share."""

    def __init__(self, nodes: list[Node], root_count: int) -> None:
        self.root_count = root_count
        self.forms: list[Form] = []
        places, count = {node: place for place, node in enumerate(nodes[:root_count])}, root_count
        for node in nodes:
            inputs = []
            for source in node.inputs:
                inputs.append(places.get(source, count))
                if inputs[-1] == count:
                    if source.op is not CONSTANT:
                        places[source] = count
                    count += 1
            detail = node.detail if node.inputs and node.op is not ROUTINE else None
            self.forms.append(Form(node.op, node.dtype, (*inputs,), detail, node.fast, node.history, _sized_like(node)))
        #: The places in topological order.
        self.order = sorted(range(len(nodes)), key=lambda place: nodes[place].serial)
        edges = Counter(place for form in self.forms for place in form.inputs)
        #: Constants count as held: the operators keep them, and they cost nothing to compute again.
        self._edges = [None if form.op is CONSTANT else edges[place] for place, form in enumerate(self.forms)]
        self._unheld = [0 if count is None else count + _ONLY_LISTED for count in self._edges]

    def held(self, nodes: list[Node]) -> Held:
        """For each node, whether anything but the graph refers to it: an array, or a node that is not in the graph.

        Such a node may be asked for again. Reference counts tell at no cost to the operations that build graphs. The
        answer decides only what is worth storing, never a value.
        """
        return tuple(map(operator.gt, map(sys.getrefcount, nodes), self._unheld))

    def filled(self, numbers: Sequence[Any]) -> list[tuple[Any, Any]]:
        """The size and the detail of each node, in the graph that has these numbers."""
        rest, found = iter(numbers), []
        for form in self.forms:
            size = next(rest) if form.sized_like is None else None
            found.append((size, form.detail if form.op is COMPOSITE else _refilled(form.detail, rest)))
        for place in self.order:
            form = self.forms[place]
            if form.sized_like is not None:
                found[place] = found[form.inputs[form.sized_like]][0], None
        return found

    def matcher(self) -> Callable[[list[Node]], tuple[Held, Graph] | None]:
        """A function that gives what `held` and `describe` would if its roots have this structure, or else None."""
        names: dict[str, Any] = {"references": sys.getrefcount}
        numbers: list[str] = []
        lines = [f"{_listed(f'n{place}' for place in range(self.root_count))} = roots"]

        def name(value: Any) -> str:
            if type(value) is str:
                return repr(value)
            names[f"c{len(names)}"] = value
            return f"c{len(names) - 1}"

        def pattern(detail: Any, tests: list[str]) -> str:
            """The target of an assignment that unpacks it."""
            if isinstance(detail, tuple):
                return f"({_listed([pattern(part, tests) for part in detail])})"
            if isinstance(detail, _NUMBER):
                numbers.append(f"x{len(numbers)}")
                return numbers[-1]
            variable = f"y{len(tests)}"
            tests.append(f"{variable} != {name(detail)}")
            return variable

        seen = set(range(self.root_count))
        for place, (op, dtype, inputs, detail, fast, history, sized_like) in enumerate(self.forms):
            node = f"n{place}"
            tests = [f"{node}.op != {name(op)}"]
            tests += [f"{node}.dtype is not {name(dtype)}"] * (op is not VIEW)  # a view has the dtype of its input
            if sized_like is None:
                numbers.append(f"{node}.size")
            tests += [f"{node}.history != {history}"] * (op is not CONSTANT)
            tests += [f"{node}.fast is not {bool(fast)}"] * (bool(inputs) and op is not VIEW)
            lines.append(f"if {' or '.join(tests)}: return None")
            if not inputs:
                continue
            tests, targets = [], []
            if op is COMPOSITE:
                known = name(detail)
                tests.append(f"({node}.detail is not {known} and {node}.detail != {known})")
            elif detail is not None:
                lines.append(f"{pattern(detail, tests)} = {node}.detail")
            for number, source in enumerate(inputs):
                targets.append(f"again{number}" if source in seen else f"n{source}")
                tests += [f"again{number} is not n{source}"] * (source in seen)
                seen.add(source)
            lines.append(f"{_listed(targets)} = {node}.inputs")
            lines += [f"if {' or '.join(tests)}: return None"] * bool(tests)
        alike = [f"n{place}" for place in self._alike()]
        lines += [f"if len({{{_listed(alike)}}}) < {len(alike)}: return None"] * bool(alike)
        widest = max(len(form.inputs) for form in self.forms)
        lines += [f"again{number} = None" for number in range(widest)]
        held = [
            True if count is None else f"references(n{place}) > {count + _ONLY_NAMED}"
            for place, count in enumerate(self._edges)
        ]
        nodes = _listed(f"n{place}" for place in range(len(self.forms)))
        lines.append(f"return ({_listed(held)}), ([{nodes}], ({_listed(numbers)}))")
        # Unpacking fails where a node has more inputs or a layout has more axes.
        body = ["try:", *[f"    {line}" for line in lines], "except (ValueError, TypeError):", "    return None"]
        return compiled("roots", body, names)

    def _alike(self) -> list[int]:
        """If any two places hold one node, then so do two of these, which have one form and the same inputs."""
        groups: dict[Hashable, list[int]] = {}
        for place, form in enumerate(self.forms):
            if form.op is not CONSTANT:
                inputs = [source for source in form.inputs if self.forms[source].op is not CONSTANT]
                groups.setdefault((form.op, form.dtype, *inputs), []).append(place)
        return [place for group in groups.values() if len(group) > 1 for place in group]


def _listed(items: Any) -> str:
    return "".join(f"{item}, " for item in items)
