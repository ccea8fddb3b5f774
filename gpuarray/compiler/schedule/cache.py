"""The compiler's entrance: finds the plan for a graph among those made before, or makes it.

A plan is looked up by the graph's structure, then by which nodes are held, then by its numbers. Once a few sets of
numbers have been seen, as in a loop over slices, the plan is made again with those that vary left free.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any

from gpuarray.compiler.kernels.launch import Step
from gpuarray.compiler.schedule import recurrence
from gpuarray.compiler.schedule.paging import check_pages
from gpuarray.compiler.schedule.planner import Arguments, Plan, make_plan
from gpuarray.compiler.schedule.structure import Graph, Held, Structure, describe
from gpuarray.graph.node import STORED, Node
from gpuarray.runtime.traits import Traits

#: Counted in nodes, as graphs differ so much in size.
_MAX_CACHED_NODES = 1 << 18
#: Generating a matcher costs as much as 50 to 100 walks, so it waits until a structure has been seen this often.
_HOT = 4
#: For a large one that is a long pause, so it waits one more walk for this many nodes, up to a limit.
_NODES_PER_WALK, _MOST_WALKS = 8, 50
#: The structures that are tried first, of those that have come after the last.
_MAX_SUCCESSORS = 3
#: With this many sets of numbers a structure gets a plan with free ones, up to this many times.
_VARIED, _MAX_GENERAL_PLANS = 3, 64


class Cached:
    """A plan, and a place for the function that runs it."""

    __slots__ = ("is_compiled", "plan", "run")

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.run: Callable[..., None] | None = None
        #: Its kernels have been handed to the driver.
        self.is_compiled = False


class Plans:
    """The plans for one structure with the same nodes held."""

    def __init__(self, structure: Structure, held: Held, numbers: tuple[int, ...]) -> None:
        self.structure, self.held = structure, bytes(held)
        self.exact: dict[tuple[int, ...], Cached] = {}
        #: Each with a function that picks the numbers that are not free, and what those are. The last used is first.
        self.general: list[tuple[Callable[[tuple[int, ...]], Any], Any, Cached]] = []
        self.attempts = 0
        self.first_numbers = numbers
        #: The positions of the numbers that have varied.
        self.free: set[int] = set()
        #: How to cut the graph, if it is read and if it is unread.
        self.cuts: dict[bool, list[recurrence.Segment]] = {}
        #: It is known to need no cuts if it is read.
        self.is_uncut = False
        #: Scalars that were equal have never turned out to differ.
        self.trusts_scalars = True


class Entry:
    """All that is known of one structure."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.plans: dict[Held, Plans] = {}
        self.match: Callable[[list[Node]], tuple[Held, Graph] | None] | None = None
        self.walks = 0
        self.successors: list[Entry] = []


class PlanCache:
    """The plans for one device. Callers hold its lock."""

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self._entries: dict[Hashable, Entry] = {}
        self._last: Entry | None = None
        self._nodes = 0

    def recognise(self, roots: list[Node]) -> tuple[Plans, Graph]:
        """Of distinct, unevaluated roots. A node of their graph that the caller refers to counts as held."""
        # A program repeats itself, so what followed last time is tried first.
        for entry in () if self._last is None else self._last.successors:
            found = entry.match(roots)  # type: ignore[misc]
            if found is not None:
                held, graph = found
                break
        else:
            entry, graph = self._walk(roots)
            held = entry.structure.held(graph[0])
        self._last = entry
        return entry.plans.get(held) or entry.plans.setdefault(held, Plans(entry.structure, held, graph[1])), graph

    def _walk(self, roots: list[Node]) -> tuple[Entry, Graph]:
        last = self._last
        key, graph = describe(roots)
        if key not in self._entries:
            self._count(len(graph[0]))
            self._entries[key] = Entry(Structure(graph[0], len(roots)))
        entry = self._entries[key]
        entry.walks += 1
        if entry.walks >= min(_HOT + len(graph[0]) // _NODES_PER_WALK, _MOST_WALKS) and last is not None:
            entry.match = entry.match or entry.structure.matcher()
            last.successors = [entry, *[other for other in last.successors if other is not entry]][:_MAX_SUCCESSORS]
        return entry, graph

    def _count(self, nodes: int) -> None:
        if self._nodes + nodes > _MAX_CACHED_NODES:
            self._entries, self._last, self._nodes = {}, None, 0
        self._nodes += nodes

    def cuts(self, plans: Plans, graph: Graph, is_unread: bool) -> list[recurrence.Segment]:
        if is_unread not in plans.cuts:
            root_count = plans.structure.root_count
            plans.cuts[is_unread] = recurrence.cut(graph[0], root_count, plans.held, self.traits, is_unread)
            plans.is_uncut = plans.cuts.get(False) == []
        return plans.cuts[is_unread]

    def plan(self, plans: Plans, graph: Graph, is_exact: bool) -> tuple[Cached, Arguments]:
        """Only an exact plan's steps know what their workgroups reach."""
        nodes, numbers = graph
        cached = plans.exact.get(numbers)
        if cached is None:
            for number, (pick, fixed, general) in enumerate(() if is_exact else plans.general):
                if pick(numbers) == fixed and (arguments := general.plan.arguments(nodes, numbers)) is not None:
                    if number:
                        plans.general.insert(0, plans.general.pop(number))
                    return general, arguments
            cached = self._make(plans, graph, is_exact)
        arguments = cached.plan.arguments(nodes, numbers)
        if arguments is None:
            assert plans.trusts_scalars
            plans.trusts_scalars, plans.exact, plans.general = False, {}, []
            return self.plan(plans, graph, is_exact)
        return cached, arguments

    def _make(self, plans: Plans, graph: Graph, is_exact: bool) -> Cached:
        nodes, numbers = graph
        self._count(len(nodes))
        plan = make_plan(plans.structure, graph, plans.held, self.traits, (), plans.trusts_scalars)
        cached = plans.exact[numbers] = Cached(plan)
        plans.free.update(at for at, number in enumerate(numbers) if number != plans.first_numbers[at])
        if len(plans.exact) >= _VARIED and plans.attempts < _MAX_GENERAL_PLANS and not (is_exact or plan.is_paged):
            self._generalise(plans, graph, plan)
        return cached

    def _generalise(self, plans: Plans, graph: Graph, exact: Plan) -> None:
        plans.attempts += 1
        general = make_plan(plans.structure, graph, plans.held, self.traits, plans.free, plans.trusts_scalars)
        # A Symbol never finds a plain number in a dict, so what is equal by chance may come out as another kernel.
        if _outline(general) == _outline(exact) and general.arguments(*graph) == exact.arguments(*graph):
            fixed = [at for at in range(len(graph[1])) if at not in plans.free]
            pick = operator.itemgetter(*fixed) if fixed else len
            plans.general.insert(0, (pick, pick(graph[1]), Cached(general)))


def _outline(plan: Plan) -> Any:
    return plan.places, [(step and step.kernel, inputs, outputs) for step, inputs, outputs, _ in plan.templates]


def pending(roots: list[Node]) -> list[Node]:
    """Those that have elements to compute, each once."""
    return [root for root in dict.fromkeys(roots) if root.op is not STORED and root.size]


def plan(roots: list[Node], traits: Traits) -> list[Step]:
    """The steps that would store `roots`, in running order."""
    roots = pending(roots)
    if not roots:
        return []
    _, graph = describe(roots)
    structure = Structure(graph[0], len(roots))
    made = make_plan(structure, graph, bytes(structure.held(graph[0])), traits)
    return steps_of(made, graph[0], made.arguments(*graph), traits)


def steps_of(plan: Plan, nodes: list[Node], arguments: Arguments | None, traits: Traits) -> list[Step]:
    """The steps of an exact plan. Refuses one that cannot be cut to fit the bindings, before anything is allocated."""
    assert arguments is not None
    slots = plan.slots(nodes, arguments[1])
    pairs = zip(plan.templates, arguments[0], strict=True)
    steps = [step for template, launches in pairs for step in template.steps(slots, launches, traits)]
    for step in steps if plan.is_paged else ():
        check_pages(step, traits)
    return steps
