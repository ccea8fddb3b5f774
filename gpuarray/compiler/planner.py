"""The compiler's entrance: from the nodes that are wanted to the steps that store them.

A plan is kept as a template, under a key that describes the graph but for its scalars and its buffers, so that the
graph of a loop's next iteration is neither fused nor lowered again.
"""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from gpuarray.compiler import elementwise, reduction, rows, scatter
from gpuarray.compiler.fusion import Group, fuse, must_store, unevaluated
from gpuarray.compiler.launch import Launch, Step
from gpuarray.compiler.lowering import ConstantWord
from gpuarray.graph.node import REDUCE, ROUTINE, SCATTER, STORED, VIEW, Node
from gpuarray.runtime.traits import Traits

#: Counted in nodes, as graphs differ so much in size.
_MAX_CACHED_NODES = 1 << 16


def plan(roots: list[Node], traits: Traits, keep_held: bool = False) -> list[Step]:
    """Steps in running order. `keep_held` also stores every array on the way that the user holds."""
    roots = [root for root in roots if root.op != STORED and root.size]
    if not roots:
        return []
    order = unevaluated(roots)
    wanted = {*roots, *must_store(order, keep_held)}
    key, numbers = _describe(order, wanted, traits)
    templates = _cache.templates.get(key)
    if templates is None:
        templates = [_template(group, traits, numbers) for group in fuse(order, wanted, traits)]
        _cache.add(key, templates, len(numbers))
    nodes = list(numbers)
    steps: list[Step] = []
    for template in templates:
        if isinstance(template, int):
            steps += nodes[template].detail(nodes[template], traits)
        else:
            steps.append(template.filled(nodes))
    return steps


def _describe(order: list[Node], wanted: set[Node], traits: Traits) -> tuple[Hashable, dict[Node, int]]:
    """All that fusion and lowering depend on, and a number for each node."""
    numbers: dict[Node, int] = {}
    key: list[Hashable] = [traits]
    for node in order:
        for source in node.inputs:
            if source not in numbers:
                numbers[source] = len(numbers)
                key += (STORED, source.dtype, source.size)
        numbers[node] = len(numbers)
        key += (node.op, node.dtype, node.size, node.fast, node in wanted, *[numbers[source] for source in node.inputs])
        if node.op in (VIEW, REDUCE):
            key.append(node.detail)
    return tuple(key), numbers


class _Template(NamedTuple):
    """A step with numbers for nodes."""

    source: str
    inputs: list[int]
    outputs: list[int]
    #: Each with the places of its constants: which word, from which node, and which of that node's words.
    launches: list[tuple[Launch, list[tuple[int, int, int]]]]
    operations: tuple[str, ...]
    members: list[int]
    overwrites: bool

    def filled(self, nodes: list[Node]) -> Step:
        launches = []
        for launch, constants in self.launches:
            if constants:
                words = launch.words.copy()
                for position, number, word in constants:
                    words[position] = nodes[number].detail[word]
                launch = Launch(words, launch.grid, launch.windows)
            launches.append(launch)
        at = nodes.__getitem__
        inputs, outputs, members = [*map(at, self.inputs)], [*map(at, self.outputs)], [*map(at, self.members)]
        return Step(self.source, inputs, outputs, launches, self.operations, members, self.overwrites)


def _template(group: Group, traits: Traits, numbers: dict[Node, int]) -> _Template | int:
    """A routine plans itself each time, so its number is enough."""
    if group.core is not None and group.core.op == ROUTINE:
        return numbers[group.core]
    if group.core is None:
        kind = rows if group.stages else elementwise
    else:
        kind = scatter if group.core.op == SCATTER else reduction
    step: Step = kind.plan(group, traits)
    launches = []
    for launch in step.launches:
        found = [
            (at, numbers[word.node], word.index) for at, word in enumerate(launch.words) if type(word) is ConstantWord
        ]
        launches.append((launch._replace(words=[int(word) for word in launch.words]), found))
    inputs, outputs, members = ([numbers[node] for node in part] for part in (step.inputs, step.outputs, step.members))
    return _Template(step.source, inputs, outputs, launches, step.operations, members, step.overwrites)


class _Cache:
    def __init__(self) -> None:
        self.templates: dict[Hashable, list[_Template | int]] = {}
        self._nodes = 0
        self._lock = threading.Lock()

    def add(self, key: Hashable, templates: list[_Template | int], nodes: int) -> None:
        with self._lock:
            if self._nodes + nodes > _MAX_CACHED_NODES:
                self.templates, self._nodes = {}, 0
            self.templates[key] = templates
            self._nodes += nodes


_cache = _Cache()
