"""Spares a gradient that has come before the Python of its rules and of its way back.

The function always runs, but at first its primitives are only lowered and logged. If the finished log is one that has
come a few times, the kernels that were recorded for it are replayed, and the function's own nodes are never evaluated.
Otherwise, or as soon as the function does what a log cannot hold, reverse mode *catches up* by redoing the log.
"""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, NamedTuple

from gpuarray.core import backlog, execution
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import broadcast_to
from gpuarray.core.dtypes import DEFAULT
from gpuarray.core.lenses import Part
from gpuarray.core.primitive import Primitive, interpreters_replaced, interpreting, is_watched, thread
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import Elementwise
from gpuarray.graph.node import CONSTANT, STORED, Node
from gpuarray.runtime.device import Device
from gpuarray.transforms.arrays import as_result, full, spec_of
from gpuarray.transforms.derivatives import rules
from gpuarray.transforms.derivatives.log import Log
from gpuarray.transforms.derivatives.reverse import Reverse
from gpuarray.transforms.derivatives.segments import Segment
from gpuarray.transforms.derivatives.trace import operands_of
from gpuarray.transforms.jit.recording import PureRecording
from gpuarray.transforms.jit.script import Refusal
from gpuarray.transforms.jit.tape import Tape
from gpuarray.transforms.tracing import Custom, escape, owner_of

#: A log is recorded when it comes for this time, if it is among the last so many.
_HOT, _MAX_LOGS = 3, 64
#: A recording needs plans of its own, which take about this many replays to repay.
_REPAID = 16
#: A shorter gradient costs little Python, and does better to stay lazy and fuse with what reads it.
_FEWEST_STEPS, _MOST_STEPS = 16, 1 << 15
#: A replay stores its inputs and results, which lazy code may not. This much traffic costs less than tracing a step.
_BYTES_PER_STEP = 1 << 20
#: Of the inputs that a replay would store, and of the uploads that a log keeps alive.
_MAX_BYTES = 256 << 20
#: Each number that varies between calls is stored by a kernel, and bound by those that read it.
_MAX_VARYING = 32

#: What becomes of a primitive while there is a log. One that has no derivative is logged only if it needs none.
_UNLOGGED, _UPLOAD, _LOGGED, _LOGGED_IF_UNTRACED = "unlogged", "upload", "logged", "logged if untraced"
_TREATMENTS = {
    # They compute nothing from elements. What they make is an input of the steps that use it.
    **dict.fromkeys(("view", "part", "reinterpret", "set_read_only", "constant", "known"), _UNLOGGED),
    **dict.fromkeys(("seed_stream", "advance_stream"), _UNLOGGED),
    "upload": _UPLOAD,
    # They have no rule, since `functional` restates them or they give integers.
    **dict.fromkeys(("element", "contract", "write", "write_at"), _LOGGED),
    **dict.fromkeys(("positions", "search", "sort_order", "find_ranks", "from_front"), _LOGGED),
}


@functools.lru_cache(maxsize=1024)
def _treatment(primitive: Primitive[Any]) -> str | None:
    """None if it ends the log."""
    if type(primitive) is Elementwise:
        return _LOGGED if rules.of_operation(primitive.op) else _LOGGED_IF_UNTRACED
    return _TREATMENTS.get(primitive.name, _LOGGED if primitive.derivative else None)


class _Replay(NamedTuple):
    key: Hashable
    tape: Tape
    #: Where the value, the gradients and the survivors are among its results.
    places: list[int]
    #: The numbers of the bases that outlive the function and get values, and of those that escape.
    survivors: list[int]
    escapees: set[int]


class _History:
    """Of the calls with one log."""

    def __init__(self, scalars: list[Any]) -> None:
        self.scalars = scalars
        #: The positions of the scalars that have changed, which a replay takes as arrays.
        self.varying: set[int] = set()
        #: Since it was first seen, or last recorded.
        self.calls = 0
        self.replay: _Replay | None = None
        self.is_refused = False

    def count(self, scalars: list[Any]) -> None:
        if scalars != self.scalars:
            changed = {at for at, pair in enumerate(zip_longest(scalars, self.scalars)) if pair[0] != pair[1]}
            if not changed <= self.varying:
                self.varying, self.replay, self.calls = self.varying | changed, None, min(self.calls, 1)
        self.calls += 1

    def is_due(self) -> bool:
        """Whether to record now. While other recordings are unrepaid, as when shapes keep changing, it waits longer."""
        if self.is_refused or len(self.varying) > _MAX_VARYING:
            return False
        unrepaid = sum(one.replay is not None and one.calls < _REPAID for one in _thread.histories.values())
        return self.calls >= _HOT * max(unrepaid // 2, 1)


class _Thread(threading.local):
    def __init__(self) -> None:
        #: By the hashes of the logs, the most recent last.
        self.histories: dict[int, _History] = {}


_thread = _Thread()


class Gradient(Reverse):
    """The trace of one call of `grad`. Under another transform, which must see all its work, it keeps no log."""

    def __init__(self, name: str, device: Device) -> None:
        super().__init__(name)
        self._log = None if is_watched() else Log()
        self._device, self._counters = device, device._engine.counters
        self._dispatches, self._uploaded_bytes = self._counters.dispatches, 0
        #: The checkpoints so far, each with its number, and the one that the last step was in.
        self._segments: dict[Segment | None, int] = {None: 0}
        self._logged_segment: Segment | None = None
        self._logged_fast: bool | None = None
        self._is_behind = False

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            backlog.thread.is_paused |= self._log is not None
            with super().running():
                yield
        finally:
            if self._log is not None:
                self._log, backlog.thread.is_paused = None, False

    def start(self, x: GPUArray) -> GPUArray:
        return super().start(x) if self._log is None else self._log.add_start(Gradient._start_late, x)

    def _start_late(self, x: GPUArray) -> GPUArray:
        with interpreters_replaced(thread.interpreters[:-1]):  # what it keeps of `x` must not be traced
            return super().start(x)

    def traces(self, x: GPUArray) -> bool:
        return super().traces(x) if (log := self._log) is None else log.may_carry_gradient(owner_of(x))

    def released(self, x: GPUArray) -> GPUArray:
        if self._log is None:
            return super().released(x)
        with interpreting(self):
            return views.detach(x)

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if (log := self._log) is None:
            return super().process(primitive, arguments)
        if (treatment := _treatment(primitive)) is _UNLOGGED:
            return primitive.lower(*arguments)
        if treatment is _UPLOAD:
            self._uploaded_bytes += arguments[0].nbytes
            if self._uploaded_bytes <= _MAX_BYTES:
                return primitive.lower(*arguments)
        # If anything has been evaluated, a replay would do that work twice.
        elif treatment is not None and self._counters.dispatches == self._dispatches and len(log.steps) < _MOST_STEPS:
            if self.segment is not self._logged_segment or thread.fast is not self._logged_fast:
                self._logged_segment, self._logged_fast = self.segment, thread.fast
                number = self._segments.setdefault(self.segment, len(self._segments))
                log.add_action(Gradient._enter, number, thread.fast)
            if (result := log.apply(primitive, arguments, treatment is _LOGGED)) is not NotImplemented:
                return result
            others = [x._root for x in operands_of(arguments) if type(x._root) is not GPUArray]
            if others and all(type(base) is Part and type(base.owner) is GPUArray for base in others):
                with interpreting(self):
                    return self._process_without_lenses(primitive, *arguments)
        self._catch_up(log)
        return super().process(primitive, arguments)

    def _enter(self, segment: int, fast: bool) -> None:
        self.segment, thread.fast = [*self._segments][segment], fast

    def process_custom(self, call: Custom, operands: list[GPUArray]) -> list[GPUArray]:
        if self._log is not None:
            self._catch_up(self._log)
        return super().process_custom(call, operands)

    def _catch_up(self, log: Log) -> None:
        """Differentiate what has been logged, and give its results to the arrays that the function holds."""
        alive, settings = log.alive(), (self.segment, thread.fast)
        self._log, self._is_behind, backlog.thread.is_paused = None, True, False
        try:
            self.segment = None
            with interpreting(self):
                redone = log.redo(self, alive)
        finally:
            self.segment, thread.fast = settings
        for number, base in alive.items():
            new = redone[number]
            with base._device._engine.lock:
                if log.number(base) is not None:
                    base._node, base._readers = new._node, new._readers
            if (record := self._records.get(id(new))) is not None:
                self.set_state(base, record.state, record.is_own)
            self._residuals.transfer(new, base)
        self._is_behind = False

    def finish(self, value: GPUArray, needs_value: bool) -> tuple[GPUArray, list[GPUArray]]:
        """Ends the trace. Gives a copy of the function's result, and its gradient for each start."""
        if self._is_behind:
            raise RuntimeError(f"a function under {self.name} went on after an error that left its gradient unknown")
        if (log := self._log) is None:
            return self._pull(value)
        alive = log.alive()
        if _is_worth_replaying(log, alive):
            settings = thread.fast, DEFAULT["f"], self._device._engine.traits
            key = tuple(log.steps), tuple(alive), log.number(value), needs_value, settings
            history = _history(key, [log.inputs[number]._node.detail for number in log.scalars])
            if history.replay is not None and history.replay.key == key:
                return self._replay(history.replay, _inputs(log, history.varying), log, value, needs_value)
            if history.is_due():
                return self._record(history, key, log, value, needs_value)
        self._catch_up(log)
        return self._pull(value)

    def _pull(self, value: GPUArray) -> tuple[GPUArray, list[GPUArray]]:
        end, result = self.read(value), as_result(value)
        self.end()
        return result, self.derivatives([end], [full(spec_of(result), 1)], [result], True)

    def _record(
        self, history: _History, key: Hashable, log: Log, value: GPUArray, needs_value: bool
    ) -> tuple[GPUArray, list[GPUArray]]:
        recording, inputs, alive = PureRecording(), _inputs(log, history.varying), log.alive()
        history.calls = 0
        try:
            for device in {x._device for x in inputs.values()}:
                execution.evaluate(device, [x._node for x in inputs.values() if x._device is device])
            for x in inputs.values():
                recording.add_input(x)
        except Refusal:  # an input brings a deferred error, which the results will raise
            self._catch_up(log)
            return self._pull(value)
        with recording.active():
            for number, x in inputs.items():
                log.inputs[number] = views.copy(broadcast_to(x, log.inputs[number]._shape))
            self._catch_up(log)
            result, gradients = self._pull(value)
        survivors = [number for number, base in alive.items() if type(base) is GPUArray and base is not value]
        made = [result] * needs_value + gradients + [alive[number] for number in survivors]
        # Kernels run in this order. If the last layer's gradient comes first, what it reads is freed early.
        order = sorted(range(len(made)), key=lambda at: made[at]._node.serial)
        try:
            tape, escapees = Tape(recording, [made[at] for at in order]), alive.keys() - survivors
        except Refusal:
            history.is_refused = True
        else:
            history.replay = _Replay(key, tape, [*map(order.index, range(len(made)))], survivors, escapees)
        return result, gradients

    def _replay(
        self, replay: _Replay, inputs: dict[int, GPUArray], log: Log, value: GPUArray, needs_value: bool
    ) -> tuple[GPUArray, list[GPUArray]]:
        alive, result = log.alive(), as_result(value)
        self._log, backlog.thread.is_paused = None, False
        for number in replay.escapees:
            escape(alive[number], self.name)
        nodes = map(replay.tape.run([*inputs.values()]).__getitem__, replay.places)
        if needs_value:
            result._node = next(nodes)
        gradients = [GPUArray._of(next(nodes), spec.shape, spec.device or self._device) for spec in log.starts]
        for number, node in zip(replay.survivors, nodes, strict=True):
            base = alive[number]
            with base._device._engine.lock:
                if log.number(base) is not None:
                    base._node, base._readers = node, None
        return result, gradients


def _is_worth_replaying(log: Log, alive: dict[int, GPUArray]) -> bool:
    lazy = sum([x._node.nbytes for x in log.inputs.values() if x._node.op is not STORED and x._node.op is not CONSTANT])
    survivors = sum([x._node.nbytes for x in alive.values()])
    gradients = sum([math.prod(spec.shape) * spec.dtype.itemsize for spec in log.starts])
    return (
        len(log.steps) - len(log.inputs) - len(log.starts) >= _FEWEST_STEPS
        and lazy + survivors + gradients <= _BYTES_PER_STEP * len(log.steps)
        and survivors <= _MAX_BYTES
        and lazy <= _MAX_BYTES + gradients
    )


def _history(key: Hashable, scalars: list[Any]) -> _History:
    histories, number = _thread.histories, hash(key)
    histories[number] = history = histories.pop(number) if number in histories else _History(scalars)
    if len(histories) > _MAX_LOGS:
        del histories[next(iter(histories))]
    history.count(scalars)
    return history


def _inputs(log: Log, varying: set[int]) -> dict[int, GPUArray]:
    """Those of a replay, by their numbers. The scalars that have never changed are part of its kernels' parameters."""
    inputs = log.inputs.copy()
    for at, number in enumerate(log.scalars):
        x = inputs.pop(number)
        if at in varying:
            inputs[number] = GPUArray._of(Node(CONSTANT, x.dtype, 1, (), x._node.detail), (), x._device)
    return inputs
