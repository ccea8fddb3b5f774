"""Runs plans: the bridge between the compiler, which is pure, and the runtime."""

import functools
import struct
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpuarray.compiler.kernels.launch import Step
from gpuarray.compiler.schedule.cache import PlanCache, pending, steps_of
from gpuarray.compiler.schedule.paging import paged_launches
from gpuarray.compiler.schedule.planner import Arguments, Plan, plan_of_steps
from gpuarray.compiler.schedule.steps.templates import Remembered
from gpuarray.core import rehearsal
from gpuarray.core.overwriting import overwritable
from gpuarray.core.runners import runner
from gpuarray.graph.layout import Shape
from gpuarray.graph.limits import check_fits
from gpuarray.graph.node import COMPUTED, ROUTINE, STATE, STORED, Node
from gpuarray.runtime.device import Device
from gpuarray.runtime.engine import Engine
from gpuarray.runtime.kernel import Kernel
from gpuarray.runtime.pool import Buffer, Storage
from gpuarray.runtime.traits import Traits

#: Generating the code that runs a routine's steps costs about as much as this many runs.
_HOT_ROUTINE = 8


class Recorder(Protocol):
    """Sees what the thread runs while `jit` records a function."""

    def note_step(self, device: Device, step: Step) -> None: ...

    def note_read(self) -> None: ...


class _Thread(threading.local):
    recorder: Recorder | None = None


thread = _Thread()
#: Each is told of every step before it is dispatched, with its device and its number of launches.
observers: list[Callable[[Device, Step, int], None]] = []
#: Each is told when the memory in use on a device has grown past its pool's mark.
on_growth: list[Callable[[Device], None]] = []
#: The serials of the last flags that were found false, so that the same check is not made again.
passed_flags = deque[int](maxlen=64)


def upload(device: Device, host: NDArray[Any]) -> Node:
    check_fits(host.dtype, host.size)
    node, engine = Node(STORED, host.dtype, host.size), device._engine
    if rehearsal.thread.uploads is not None:
        rehearsal.thread.uploads[node] = host.copy()
    if host.size:
        with engine.lock, engine.exclusive():
            node.settle(engine.upload(host))
            engine.counters.bytes_uploaded += host.nbytes
        _note_growth(device)
    return node


def download(device: Device, node: Node, start: int, shape: Shape) -> NDArray[Any]:
    """Evaluate `node`, and copy its elements from `start` on into a new array."""
    rehearsal.refuse()
    if thread.recorder is not None:
        thread.recorder.note_read()
    engine = device._engine
    with engine.lock:
        if node.checks:
            evaluate(device, [node, *[check.failed for check in node.checks if check.failed]])
            verify(device, node)
        elif node.storage is None:
            evaluate(device, [node])
        host = np.empty(shape, node.dtype)
        if host.size:
            assert node.storage is not None
            with engine.exclusive():
                engine.download(node.storage, start * host.itemsize, host)
            engine.counters.bytes_downloaded += host.nbytes
    return host


def verify(device: Device, node: Node) -> None:
    """Raise the error of any check that the node fails. This waits for the device."""
    with device._engine.lock:
        for check in node.checks:
            if check.failed is not None:
                failed = download(device, check.failed, 0, ())
                if not failed:
                    passed_flags.extend((check.failed.serial, *(check.original or check).parts))
                if check.harmless or not failed:
                    check.failed = None
                if check.original is not None and not failed:
                    check.original.failed = None
                if failed:
                    _forget_harmless(node)
                    raise check.error(check.message)
        node.checks = ()


def _forget_harmless(node: Node) -> None:
    """One bad index may fail several checks, and a write that it undid raises only once."""
    for check in node.checks:
        if check.harmless:
            check.failed = None


def evaluate(device: Device, roots: list[Node]) -> None:
    """Queue the kernels that store `roots`."""
    engine = device._engine
    with engine.lock, engine.exclusive():
        _evaluate(device, engine, roots, False)
    if engine.pool.bytes_in_use > engine.pool.mark:
        _note_growth(device)


def evaluate_loop(
    device: Device, roots: list[Node], on_steps: Callable[[list[list[Node]], list[Node]], None] | None = None
) -> bool:
    """Queue the whole steps of a loop that `roots` wait for, and leave the rest. False if they wait for no loop.

    First `on_steps` is given the results of each step, and the nodes of the graph. It must keep none.
    """
    engine = device._engine
    with engine.lock, engine.exclusive():
        roots, cache = pending(roots), plan_cache(engine)
        if not roots:
            return False
        plans, graph = cache.recognise(roots)
        segments = _segments(graph[0], cache.cuts(plans, graph, True))
        if on_steps is not None:
            on_steps([step for step, is_whole in reversed(segments) if is_whole], graph[0])
        del graph
        return _evaluate_in_turn(device, engine, segments)


def evaluate_step(device: Device, results: list[Node]) -> None:
    """Queue one more step of such a loop."""
    engine = device._engine
    with engine.lock, engine.exclusive():
        _evaluate_segment(device, engine, results, True)
    if engine.pool.bytes_in_use > engine.pool.mark:
        _note_growth(device)


def _note_growth(device: Device) -> None:
    pool = device._engine.pool
    if pool.bytes_in_use > pool.mark and thread.recorder is None:
        for listener in on_growth:
            listener(device)


def plan_cache(engine: Engine) -> PlanCache:
    cache: PlanCache | None = engine.plans
    if cache is None or cache.traits is not engine.traits:
        cache = engine.plans = PlanCache(engine.traits)
    return cache


def _evaluate(device: Device, engine: Engine, roots: list[Node], is_whole: bool) -> None:
    # No variable here may outlive its use of a node: a reference would keep a buffer from reuse, or force a copy.
    if len(roots) != 1 or roots[0].op is STORED or not roots[0].size:
        roots = pending(roots)
        if not roots:
            return
    cache = plan_cache(engine)
    plans, graph = cache.recognise(roots)
    if not (is_whole or plans.is_uncut) and (cuts := cache.cuts(plans, graph, False)):
        segments = _segments(graph[0], cuts)
        del graph
        _evaluate_in_turn(device, engine, segments)
        _evaluate(device, engine, roots, False)
        return
    is_watched = thread.recorder is not None or len(observers) > 0
    cached, arguments = cache.plan(plans, graph, is_watched)
    if not is_watched and cached.run is not None:
        cached.run(device, engine, graph[0], arguments)
        return
    plan = cached.plan
    if not cached.is_compiled:
        engine.pipelines.compile_ahead(_kernels(plan, graph[0], arguments, engine.traits))
        cached.is_compiled = True
    if not (is_watched or plan.is_paged):
        cached.run = runner(plan, arguments, run_routine=_run_routine)
        cached.run(device, engine, graph[0], arguments)
        return
    for place in plan.recomputable:
        graph[0][place].history = COMPUTED
    states = [*map(graph[0].__getitem__, plan.states)]
    steps = steps_of(plan, graph[0], arguments, engine.traits)
    del graph
    _run_steps(device, engine, steps)
    for state in states:
        state.history = STATE


def _kernels(plan: Plan, nodes: list[Node], arguments: Arguments, traits: Traits) -> list[Kernel]:
    """Those that the plan launches as they are: arrays of several pages need variants."""
    steps = steps_of(plan, nodes, arguments, traits)
    return [step.kernel for step in steps if step.launches and not _is_paged(step, traits)]


def _segments(nodes: list[Node], cuts: list[Any]) -> list[tuple[list[Node], bool]]:
    return [([nodes[place] for place in places], is_whole) for places, is_whole in reversed(cuts)]


def _evaluate_in_turn(device: Device, engine: Engine, segments: list[tuple[list[Node], bool]]) -> bool:
    """The last comes first. Gives whether there were any."""
    count = len(segments)
    while segments:
        _evaluate_segment(device, engine, *segments.pop())
    return count > 0


def _evaluate_segment(device: Device, engine: Engine, roots: list[Node], is_whole: bool) -> None:
    _evaluate(device, engine, roots, is_whole)
    for root in roots if is_whole else ():
        root.history = STATE


@functools.cache
def _packer(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{count}I").pack


def _run_routine(device: Device, engine: Engine, node: Node) -> None:
    if isinstance(node.detail, Remembered):
        template = node.detail.template(node, engine.traits)
        template.uses += 1
        if template.uses == _HOT_ROUTINE:
            plan, arguments = plan_of_steps(template.stand_ins, template.steps, engine.traits)
            template.run, template.arguments = None if plan.is_paged else runner(plan, arguments), arguments
        if template.run is not None:
            return template.run(device, engine, [node, *node.inputs], template.arguments)
    _run_steps(device, engine, node.detail(node, engine.traits))


def _run_steps(device: Device, engine: Engine, steps: list[Step]) -> None:
    steps.reverse()
    while steps:
        _run(device, engine, steps.pop())  # a finished step lets go of its inputs, so later ones reuse them


def _run(device: Device, engine: Engine, step: Step) -> None:
    storages: list[Any] = [node.storage for node in step.inputs]
    if thread.recorder is not None:
        thread.recorder.note_step(device, step)
    is_one_launch = step.overwrites and _is_one_launch(step, engine.traits)
    results = [overwritable(engine, step.outputs[0], is_one_launch)] if step.overwrites else []
    for node in step.outputs[len(results) :]:
        results.append(engine.pool.allocate(node.nbytes))
    recorded = engine.batch.recorded
    try:
        dispatch(device, step, storages + results)
        for number, node in enumerate(step.outputs):
            node.settle(results[number]).history = COMPUTED
    except BaseException:
        node = step.outputs[0]
        if node.op is ROUTINE and step.overwrites and node.inputs[0].storage is results[0]:
            node.detail = functools.partial(_resumed, node.detail, engine.batch.recorded - recorded)
        elif is_one_launch and engine.batch.recorded > recorded:
            node.settle(results[0])
        raise


def _is_one_launch(step: Step, traits: Traits) -> bool:
    return len(step.outputs) == len(step.launches) == 1 and not _is_paged(step, traits)


def _is_paged(step: Step, traits: Traits) -> bool:
    return any(node.nbytes > traits.page_bytes for node in step.inputs + step.outputs)


def _resumed(routine: Callable[[Node, Traits], list[Step]], done: int, node: Node, traits: Traits) -> list[Step]:
    """The rest of a step that was interrupted while it worked in place, and so cannot start again."""
    (step,) = routine(node, traits)
    return [step._replace(launches=step.launches[done:])]


def dispatch(device: Device, step: Step, arrays: list[Storage]) -> None:
    """Record the launches of a step, given the storage of its inputs and outputs."""
    engine, writable = device._engine, len(step.outputs)
    buffers: list[Buffer] = []
    for storage in arrays:
        buffers += storage.pages
    paged = None if len(buffers) == len(arrays) else paged_launches(step, engine.traits)
    for observer in observers:
        observer(device, step, len(paged or step.launches))
    if paged is None:
        for words, grid in step.launches:
            engine.batch.dispatch(step.kernel, buffers, writable, _packer(len(words))(*words), grid)
        return
    for kernel, (words, grid), pages in paged:
        buffers = [storage.pages[page] for storage, own in zip(arrays, pages, strict=True) for page in own]
        engine.batch.dispatch(kernel, buffers, sum(map(len, pages[-writable:])), _packer(len(words))(*words), grid)
