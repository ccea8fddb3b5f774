"""Bounds the work that nobody has read: its length, and the memory that it keeps alive but eager code would have freed.

Nodes know only their inputs, so the newest ones are remembered here, weakly, whenever it may come to evaluating them.
"""

import functools
import itertools
import math
import operator
import sys
import threading
import weakref
from collections.abc import Iterable

from gpuarray.compiler.schedule.recipes import smallest_form
from gpuarray.core import execution
from gpuarray.core.cadence import Cadence
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import STORED, TABLE, VIEW, Node, next_serial
from gpuarray.runtime.device import Device

#: A chain is searched for a loop at this depth, and if it has none, at each double of it. At the last it is evaluated.
_DEPTH, _LAST_DEPTH = 72, 2048
#: Under `jit` a loop compiles once however it is cut, so more steps may share a kernel.
_RECORDED_DEPTH = 256
#: From this share of such a depth on, nodes are remembered, so that all the chains of a loop are evaluated together.
_NEAR = 0.75
#: While memory grows, chains of this depth are remembered too, for this many nodes.
_SHALLOW, _WATCHED_NODES = 4, 4096
#: Fewer elements than this take too little memory to matter, if an unread result keeps them alive.
LARGE = 1 << 14
_MAX_PINNED_BYTES = 256 << 20
_FREELY_PINNED_ARRAYS = 4
#: Lists of weak references are cleared of the dead at each multiple of this length.
PRUNING = 512

#: A reader of one element in this many, or fewer, is a summary.
_TINY = 64
#: What `getrefcount` gives for an object that only a list refers to.
_UNSHARED = next(map(sys.getrefcount, [object()]))

_CHECKS, _DEPTH_OF, _SERIAL = map(operator.attrgetter, ("checks", "depth", "serial"))

#: `note_deep` is due for every new array whose node has at least this depth.
watched_depth = _USUAL_DEPTH = int(_DEPTH * _NEAR)
#: And for the one whose node has this serial, which a `Cadence` expects.
watched_serial = -1


class _Backlog:
    """Of one thread on one device."""

    def __init__(self) -> None:
        self.deep: list[weakref.ref[Node]] = []
        #: Results that are much smaller than what they read, such as the losses that a loop appends to a list.
        self.summaries: list[weakref.ref[Node]] = []
        #: The lists of the small readers of large arrays, which may hold more of those.
        self.readers: list[list[weakref.ref[Node]]] = []
        self.next_depth = _DEPTH
        self.cadence: Cadence | None = None
        self.watched_nodes = self.last_relief = 0
        #: What `jit` records must not mix with older work.
        self.recorder = id(execution.thread.recorder)


class _Thread(threading.local):
    #: The nodes that it makes are likely never to be evaluated, so nothing runs before it is asked for.
    is_paused = False

    def __init__(self) -> None:
        self.backlogs = weakref.WeakKeyDictionary[Device, _Backlog]()
        self.device: Device | None = None
        self.backlog = _Backlog()


thread = _Thread()


def _backlog(device: Device) -> _Backlog:
    if thread.device is not device:
        thread.device, thread.backlog = device, thread.backlogs.setdefault(device, _Backlog())
    return thread.backlog


def alive(references: Iterable[weakref.ref[Node]]) -> list[Node]:
    """The nodes that still exist and are not yet evaluated."""
    return [node for node in filter(None, map(operator.call, references)) if node.op is not STORED]


def prune(references: list[weakref.ref[Node]]) -> None:
    references[:] = map(weakref.ref, alive(references))


def note_summary(device: Device, reference: weakref.ref[Node]) -> None:
    summaries = (thread.backlog if thread.device is device else _backlog(device)).summaries
    summaries.append(reference)
    if not len(summaries) % PRUNING:
        prune(summaries)


def noted_summaries(device: Device) -> list[Node]:
    return alive(_backlog(device).summaries)


def note_readers(device: Device, readers: list[weakref.ref[Node]]) -> None:
    backlog = thread.backlog if thread.device is device else _backlog(device)
    backlog.readers.append(readers)
    if not len(backlog.readers) % PRUNING:
        _summaries(backlog)


def _summaries(backlog: _Backlog) -> list[Node]:
    """Also forgets the lists of readers that no array adds to any more."""
    lists = backlog.readers
    is_open = [count > _UNSHARED for count in map(sys.getrefcount, lists)]
    backlog.readers = list(itertools.compress(lists, is_open))
    closed = alive(itertools.chain.from_iterable(itertools.compress(lists, map(operator.not_, is_open))))
    backlog.summaries += [weakref.ref(node) for node in closed if is_summary(node)]
    prune(backlog.summaries)
    return [*alive(backlog.summaries), *filter(is_summary, alive(itertools.chain.from_iterable(backlog.readers)))]


def is_summary(node: Node) -> bool:
    return any(node.size * _TINY <= source.size for source in node.inputs)


def note_deep(device: Device, node: Node) -> None:
    global watched_depth
    if thread.is_paused:
        return
    backlog = thread.backlog if thread.device is device else _backlog(device)
    depth, recorder = node.depth, execution.thread.recorder
    if backlog.cadence is not None and node.serial == backlog.cadence.due and recorder is None:
        return _keep_pace(device, backlog, backlog.cadence, node)
    first = _DEPTH if recorder is None else _RECORDED_DEPTH
    if backlog.recorder != id(recorder):
        backlog.recorder, backlog.deep, backlog.next_depth = id(recorder), [], first
    if depth < _USUAL_DEPTH:
        backlog.watched_nodes -= 1
        if backlog.watched_nodes < 0:
            watched_depth = _USUAL_DEPTH
    elif depth < first:
        backlog.next_depth = first
    elif depth < backlog.next_depth * _NEAR:
        return
    backlog.deep.append(weakref.ref(node))
    if not len(backlog.deep) % PRUNING:
        prune(backlog.deep)
    if depth >= backlog.next_depth and not device._engine.is_busy():
        with device._engine.lock:
            deepest = _shorten(device, backlog, node)
        backlog.next_depth = first
        while backlog.next_depth * _NEAR <= deepest:
            backlog.next_depth *= 2


def _keep_pace(device: Device, backlog: _Backlog, cadence: Cadence, node: Node) -> None:
    """Evaluate the steps of a known loop as they come."""
    global watched_serial
    if not cadence.take(node) or device._engine.is_busy():
        backlog.cadence = None
        return
    node.depth = min(node.depth, 1)  # all that lies behind it will be evaluated within two steps
    watched_serial = cadence.due
    if results := cadence.finished():
        execution.evaluate_step(device, results)


def _follow(backlog: _Backlog, steps: list[list[Node]], nodes: list[Node]) -> None:
    global watched_serial
    if (cadence := Cadence.of(steps, nodes)) is not None:
        backlog.cadence, watched_serial = cadence, cadence.due


def _shorten(device: Device, backlog: _Backlog, node: Node) -> int:
    """Gives the depth that is left. A node's is only a bound, since those behind it may have been evaluated since."""
    ends, long = _ends(backlog), int(backlog.next_depth * _NEAR)
    deepest = node.depth if node.depth < _LAST_DEPTH and _has_chain(node, long) else _measure(ends)
    if deepest < long:
        backlog.deep = []
        return deepest
    if not execution.evaluate_loop(device, ends, functools.partial(_follow, backlog)):
        if deepest < _LAST_DEPTH:
            return deepest
        execution.evaluate(device, _storable(ends, node.size))
    backlog.deep = []
    return _measure(ends)


def _has_chain(node: Node, length: int) -> bool:
    """Whether the deepest inputs lead back through this many unevaluated nodes."""
    for depth in range(node.depth - 1, node.depth - 1 - length, -1):
        for source in node.inputs:
            if source.depth == depth:
                node = source
                break
        else:
            return False
    return True


def _ends(backlog: _Backlog) -> list[Node]:
    """The remembered nodes that no other of them reads, and the flags of their checks, oldest first."""
    nodes = alive(backlog.deep)
    if (backlog.summaries or backlog.readers) and execution.thread.recorder is None:
        nodes += [node for node in _summaries(backlog) if node.depth > 1]
    for node in [*filter(_CHECKS, nodes)]:
        nodes += [check.failed for check in node.checks if check.failed is not None]
    # No remembered node lies behind one that is older than them all. Depths cannot tell: a cadence lowers them.
    oldest, seen, read = min(map(_SERIAL, nodes), default=0), set(nodes), set[Node]()
    ends = seen.copy()
    for node in nodes:
        read.update(node.inputs)
        for source in node.inputs:
            if source.serial >= oldest and source.inputs and source not in seen:
                seen.add(source)
                nodes.append(source)
    return sorted([node for node in ends - read if node.op is not STORED], key=_SERIAL)


def _measure(ends: list[Node]) -> int:
    """Corrects the depths, and gives the greatest."""
    nodes, seen = list(ends), set(ends)
    for node in nodes:
        for source in node.inputs:
            if source.depth and source not in seen:
                seen.add(source)
                nodes.append(source)
    for node in sorted(nodes, key=_SERIAL):
        depth = 0
        for source in node.inputs:
            if source.depth >= depth:
                depth = source.depth + 1
        node.depth = depth
    return max(map(_DEPTH_OF, ends), default=0)


def _storable(ends: list[Node], size: int) -> list[Node]:
    """What to store for these ends. Of a view or a broadcast larger than `size`, that is what it reads."""
    found, pending, seen = [], ends[::-1], set(ends)
    while pending:
        node = pending.pop()
        is_view = node.op is TABLE or (node.op is VIEW and node.size > node.inputs[0].size)
        if is_view or node.size > min(max(size, _MAX_PINNED_BYTES // node.dtype.itemsize), MAX_ELEMENTS):
            pending += [source for source in dict.fromkeys(node.inputs) if source not in seen]
            seen.update(node.inputs)
        elif node.inputs:
            found.append(node)
    return found


def _relieve(device: Device) -> None:
    """Memory in use has grown. Evaluate what has been waiting since the last time, if that frees any."""
    global watched_depth
    if thread.is_paused:
        return
    engine, backlog = device._engine, _backlog(device)
    allowed = min(_MAX_PINNED_BYTES, engine.pool.limit / 4)
    with engine.lock:
        level, engine.pool.mark = engine.pool.bytes_in_use, math.inf  # so that these evaluations do not come back here
        try:
            waiting = [node for node in _summaries(backlog) if node.serial < backlog.last_relief]
            waiting.sort(key=_SERIAL, reverse=True)
            frees = bool(waiting)
            while waiting:
                execution.evaluate(device, [waiting.pop()])
            ends = _worth_storing(device, _ends(backlog))
            pinned = _pinned(device, ends)
            is_much = len(pinned) > _FREELY_PINNED_ARRAYS and sum(pinned) > allowed
            if is_much and not execution.evaluate_loop(device, ends):
                execution.evaluate(device, _storable(ends, max(pinned)))
            backlog.deep = [*map(weakref.ref, ends)] * (not is_much)
            if frees or is_much:
                with engine.exclusive():
                    engine.pool.collect()
                level = engine.pool.bytes_in_use
        finally:
            engine.pool.mark = level + allowed / 4
    backlog.last_relief, backlog.watched_nodes, watched_depth = next_serial(), _WATCHED_NODES, _SHALLOW


def _worth_storing(device: Device, ends: list[Node]) -> list[Node]:
    """To store a widened value, such as dequantised weights, would take more memory than it frees."""
    forms = [smallest_form(end, device._engine.traits) for end in ends]
    return [node for node in dict.fromkeys(itertools.chain.from_iterable(forms)) if node.inputs]


def _pinned(device: Device, ends: list[Node]) -> list[int]:
    """The sizes of the stored arrays that only the graph behind `ends` keeps alive."""
    if not ends:
        return []
    plans, (nodes, _) = execution.plan_cache(device._engine).recognise(ends)
    return [node.nbytes for node, is_held in zip(nodes, plans.held, strict=True) if node.op is STORED and not is_held]


execution.on_growth.append(_relieve)
