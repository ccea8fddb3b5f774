"""Turns the structure and the numbers of a graph into a plan: the kernels that store its roots.

It works on a private copy of the graph, in which reductions, products and writes are expanded. The plan refers to
nodes by their places, and to scalars through a generated function, so it serves every graph that is alike.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple, TypeAlias

from gpuarray.compiler.kernels.launch import ConstantWord, Launch, Step
from gpuarray.compiler.schedule import hazards
from gpuarray.compiler.schedule.components import Stack, in_components, joined
from gpuarray.compiler.schedule.costs import is_better
from gpuarray.compiler.schedule.expansion import expanded
from gpuarray.compiler.schedule.fusion import fuse
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.joining import Join
from gpuarray.compiler.schedule.lowering import LARGE
from gpuarray.compiler.schedule.scalars import Scalar, Scalars
from gpuarray.compiler.schedule.short_axes import FEWEST_ELEMENTS
from gpuarray.compiler.schedule.steps import elementwise, product, reduction, rows, scan, scatter
from gpuarray.compiler.schedule.structure import Graph, Structure
from gpuarray.compiler.schedule.survey import Survey, survey
from gpuarray.compiler.schedule.symbols import Trace, code
from gpuarray.graph.dtypes import DType
from gpuarray.graph.limits import MAX_ELEMENTS, check_fits
from gpuarray.graph.node import CONSTANT, PRODUCT, REDUCE, ROUTINE, SCAN, SCATTER, STORED, Node, twin
from gpuarray.runtime.traits import Traits

_CORE_KERNELS = {REDUCE: reduction, PRODUCT: product, SCATTER: scatter}

#: For each template, the words and the grid of each launch; and the size of each temporary.
Arguments: TypeAlias = tuple[Sequence[Sequence[tuple[Sequence[int], tuple[int, int]]]], Sequence[int]]


class Template(NamedTuple):
    """A step with slots for its nodes."""

    #: Without nodes or launches. None for a routine of the graph, which plans its own steps each time.
    step: Step | None
    inputs: list[int]
    outputs: list[int]
    #: The slots that no later step uses.
    spent: list[int]

    def steps(self, slots: list[Any], launches: Sequence[Any], traits: Traits) -> list[Step]:
        outputs = [slots[slot] for slot in self.outputs]
        if self.step is None:
            steps: list[Step] = outputs[0].detail(outputs[0], traits)
            return steps
        inputs, own = [slots[slot] for slot in self.inputs], [Launch([*words], grid) for words, grid in launches]
        return [self.step._replace(inputs=inputs, outputs=outputs, launches=own)]


class Plan(NamedTuple):
    """Its slots hold some nodes of the graph, and then its temporaries: partial results that the graph knows not."""

    templates: list[Template]
    #: The place in the graph of each slot's node.
    places: list[int]
    temporaries: list[DType]
    #: The places of the nodes that it computes without storing them, though they may be asked for again.
    recomputable: list[int]
    #: The places of the nodes that it stores as the state of a loop.
    states: list[int]
    #: Whether an array has several pages.
    is_paged: bool
    #: A function of a graph's nodes and numbers. It gives None if the plan does not hold for them.
    arguments: Callable[[list[Node], tuple[int, ...]], Arguments | None]

    def slots(self, nodes: list[Node], sizes: Sequence[int]) -> list[Any]:
        slots = [nodes[place] for place in self.places]
        if sizes:
            slots += [Node(STORED, dtype, size) for dtype, size in zip(self.temporaries, sizes, strict=True)]
        return slots


def make_plan(
    structure: Structure,
    graph: Graph,
    held: bytes,
    traits: Traits,
    free: Collection[int] = (),
    trusts_scalars: bool = True,
) -> Plan:
    """The plan holds for other values of the numbers at the positions `free`, as far as they lead to the same choices.

    `held` is what `Structure.held` says of the graph. If it `trusts_scalars`, it may count on some to stay equal.
    """
    trace = Trace()
    copies, joins = _copy(structure, graph[0], _with_symbols(graph[1], free, trace), traits)
    serials = {node.serial for node in graph[0]}
    # A hint that is not in the plan's key, so the first graph of a structure gives it for all.
    awaited = [node.last_reader not in serials for node in graph[0]]
    roots = copies[: structure.root_count]
    surveyed = survey(roots, {*compress(copies, held)}, {*compress(copies, awaited)})
    for node in surveyed.order:
        if node.op is not CONSTANT and node.size > MAX_ELEMENTS:
            check_fits(node.dtype, node.size)
    scalars = Scalars(graph[0] if trusts_scalars else None)
    groups, equivalents = _grouped(surveyed, roots, joins, scalars, traits)
    for test in scalars.assumptions() if equivalents else ():
        trace.guard(test, True)
    places = {equivalents.get(copy, copy): place for place, copy in enumerate(copies)}
    steps = [step for group in groups for step in _steps(group, traits, structure, places)]
    used = dict.fromkeys(node for step in steps for node in _nodes_of(step))
    own, temporaries = [node for node in used if node in places], [node for node in used if node not in places]
    exposed, states = ([equivalents.get(node, node) for node in some] for some in (surveyed.exposed, surveyed.states))
    return Plan(
        _templates(steps, {node: slot for slot, node in enumerate(own + temporaries)}),
        [places[node] for node in own],
        [node.dtype for node in temporaries],
        [places[node] for node in exposed if node not in used],
        [places[node] for node in states],
        any(node.nbytes > traits.page_bytes for node in [*used, *[s for node in used for s in node.stored_inputs]]),
        _arguments(trace, steps, [node.size for node in temporaries]),
    )


def plan_of_steps(nodes: list[Node], steps: list[Step], traits: Traits) -> tuple[Plan, Arguments]:
    """For steps that are known in full. What they use beside `nodes` is temporary."""
    slots = {node: slot for slot, node in enumerate(dict.fromkeys([*nodes, *chain(*map(_nodes_of, steps))]))}
    temporaries = [*slots][len(nodes) :]
    arguments = [step.launches for step in steps], [node.size for node in temporaries]
    is_paged = any(node.nbytes > traits.page_bytes for node in slots)
    templates, dtypes = _templates(steps, slots), [node.dtype for node in temporaries]
    return Plan(templates, [*range(len(nodes))], dtypes, [], [], is_paged, lambda *_: arguments), arguments


def _grouped(
    graph: Survey, roots: list[Node], joins: dict[Node, Stack | None], scalars: Scalars, traits: Traits
) -> tuple[list[Group], dict[Node, Node]]:
    """The quickest kernels. If they are those of another graph, also its node for some of this one's."""
    groups = fuse(graph, traits)
    largest = max(node.size for node in graph.order)
    if largest >= (FEWEST_ELEMENTS if len(groups) > 1 or joins else LARGE):
        stored = {node for group in groups for node in group.stored}
        kept = {*roots, *(hazards.stored_first(graph, traits) & graph.exposed) - graph.epilogues}
        found = in_components(graph, kept, stored, joins, scalars, traits)
        if found is not None and is_better(others := fuse(found[0], traits), groups):
            return others, found[1]
    return groups, {}


def _with_symbols(numbers: tuple[int, ...], free: Collection[int], trace: Trace) -> list[Any]:
    """Free numbers that are equal now are taken to be one length, and a guard holds them to it."""
    result: list[Any] = list(numbers)
    symbols: dict[int, Any] = {}
    for position in sorted(free):
        own = trace.define(f"numbers[{position}]", numbers[position])
        result[position] = symbols.setdefault(numbers[position], own)
        if result[position] is not own:
            trace.guard(f"{code(own)} == {code(result[position])}", True, own, result[position])
    return result


def _copy(
    structure: Structure, nodes: list[Node], numbers: list[Any], traits: Traits
) -> tuple[list[Node], dict[Node, Stack | None]]:
    """For each place, an equivalent of its node that maps to kernels; and the blocks of those that are joins."""
    copies: dict[int, Node] = {}
    joins: dict[Node, Stack | None] = {}
    known: set[Node] = set()
    filled = structure.filled(numbers)
    for place in structure.order:
        form, (size, detail) = structure.forms[place], filled[place]
        if form.op is CONSTANT:
            detail = tuple([Scalar(place, word) for word in range(len(nodes[place].detail))])
        copy = Node(form.op, form.dtype, size, tuple([copies[source] for source in form.inputs]), detail, form.fast)
        inputs, copy = copy.inputs, expanded(copy, traits)
        if isinstance(detail, Join):
            joins[copy] = joined(inputs[:-1], inputs[-1].size)
        copies[place] = copy = twin(copy) if copy in known else copy
        copy.history = form.history
        known.add(copy)
    return [copies[place] for place in range(len(copies))], joins


def _steps(group: Group, traits: Traits, structure: Structure, places: dict[Node, int]) -> Sequence[Step | Node]:
    """A routine of the graph stands for itself."""
    for node in group.stored:
        check_fits(node.dtype, node.size)
    core = group.core
    if core is not None and core.op == ROUTINE:
        return [core] if core in places and structure.forms[places[core]].op is ROUTINE else core.detail(core, traits)
    if core is not None and core.op == SCAN:
        return scan.plan(group, traits)
    kind = _CORE_KERNELS[core.op] if core is not None else rows if group.stages else elementwise
    return [kind.plan(group, traits)]


def _nodes_of(step: Step | Node) -> list[Node]:
    return [step] if isinstance(step, Node) else step.inputs + step.outputs


def _templates(steps: Sequence[Step | Node], slots: dict[Node, int]) -> list[Template]:
    templates, needed = [], set[Node]()
    for step in reversed(steps):
        spent = [slots[node] for node in dict.fromkeys(_nodes_of(step)) if node not in needed]
        needed.update(_nodes_of(step))
        if isinstance(step, Node):
            templates.append(Template(None, [], [slots[step]], spent))
            continue
        inputs, outputs = ([slots[node] for node in nodes] for nodes in (step.inputs, step.outputs))
        templates.append(Template(step._replace(inputs=[], outputs=[], launches=[]), inputs, outputs, spent))
    return templates[::-1]


def _arguments(trace: Trace, steps: list[Step | Node], sizes: list[int]) -> Callable[..., Arguments | None]:
    used: list[Any] = []

    def listed(words: Sequence[Any]) -> str:
        words = [word.node.detail[word.index] if type(word) is ConstantWord else word for word in words]
        used.extend(words)
        spelled = [str(w) if type(w) is Scalar else code(w) for w in words]
        return f"({''.join(f'{word}, ' for word in spelled)})"

    each = [
        "".join(f"({listed(words)}, {listed(grid)}), " for words, grid in step.launches) if type(step) is Step else ""
        for step in steps
    ]
    result = f"({''.join(f'({launches}), ' for launches in each)}), {listed(sizes)}"
    return trace.function("nodes, numbers", result, used)
