"""Replays the kernels of a run whose inputs have come before, without the model's Python.

`jit` must prove that a Python function would do the same again. For a model that is simpler: it depends only on the
shapes and dtypes of its inputs, and on the values that the host has read.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuarray.core import masked
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.dtypes import DEFAULT
from gpuarray.core.primitive import thread
from gpuarray.onnx.program import Feeds
from gpuarray.transforms.jit.recording import PureRecording
from gpuarray.transforms.jit.script import Refusal
from gpuarray.transforms.jit.tape import Tape

#: Takes the inputs, and gives the outputs, each of which owns its elements.
Run: TypeAlias = Callable[[list[Any]], list[Any]]

#: Of one model: the kinds of inputs that are remembered, and for each the values of those that the host reads.
_MAX_KINDS, _MAX_RECORDINGS = 64, 8
#: What each recording may keep for its temporaries. Kernels on larger ones outlast the making of their bind groups.
_SCRATCH_BYTES = 2 << 20


class _Replay(NamedTuple):
    tape: Tape
    #: For each output: its shape if it is on the device, or else its value.
    outputs: list[Any]
    #: The positions of the inputs that its kernels trust to be indices, each with the length that they must be below.
    bounds: list[tuple[int, int]]

    def run(self, arrays: list[GPUArray]) -> list[Any]:
        nodes, device = iter(self.tape.run(arrays)), arrays[0].device
        return [as_ndarray(GPUArray._of(next(nodes), y, device)) if type(y) is tuple else y for y in self.outputs]


class _Kind:
    """What is known of the runs on inputs of certain shapes and dtypes."""

    def __init__(self) -> None:
        #: The positions of the inputs whose values the host has read, in any of them.
        self.read: tuple[int, ...] = ()
        #: By those values. None stands for a run that has come once.
        self.replays: dict[Hashable, _Replay | None] = {}
        self.is_refused = False


class Replays:
    """Of one block. Threads may share it: at worst, two of them record the same run."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, _Kind] = {}

    def run(self, function: Run, inputs: list[Any], feeds: Feeds) -> list[Any]:
        """`function(inputs)`. Each input is None, a small NumPy array, or a GPUArray that owns its elements."""
        key = (thread.fast, DEFAULT["f"], *[_describe(x, feeds) for x in inputs])
        kind: _Kind = _recent(self._kinds, key, _Kind(), _MAX_KINDS)
        arrays = [x for x in inputs if isinstance(x, GPUArray)]
        if kind.is_refused or not arrays:
            return function(inputs)
        values = _values(kind.read, arrays, feeds)
        if (replay := kind.replays.get(values)) is not None:
            is_valid = all(feeds.is_within(arrays[at], length) for at, length in replay.bounds)
            return replay.run(arrays) if is_valid else function(inputs)
        if values in kind.replays:
            outputs, replay = _record(function, inputs, feeds, kind)
        else:
            outputs = function(inputs)
        kind.read = tuple(sorted({*kind.read, *[at for at, x in enumerate(arrays) if id(x) in feeds.read]}))
        if (values := _values(kind.read, arrays, feeds)) is not None:
            _recent(kind.replays, values, None, _MAX_RECORDINGS)
            kind.replays[values] = replay
        return outputs


def _describe(x: Any, feeds: Feeds) -> Hashable:
    if isinstance(x, np.ndarray):
        return x.shape, x.dtype, x.tobytes()
    return x if x is None else (x._shape, x._node.dtype, x._device, id(x) in feeds.originals)


def _is_plain(y: Any) -> bool:
    return y is None or isinstance(y, GPUArray | np.ndarray)


def _values(read: tuple[int, ...], arrays: list[GPUArray], feeds: Feeds) -> Hashable:
    """None if the host does not have them all."""
    if not all(id(arrays[at]) in feeds.originals for at in read):
        return None
    return tuple([(at, feeds.originals[id(arrays[at])][1].tobytes()) for at in read])


def _recent(table: dict[Hashable, Any], key: Hashable, default: Any, most: int) -> Any:
    """The entry for a key, in a table that forgets the least recently used."""
    found = table[key] = table.pop(key, default)
    for old in list(table)[:-most] if len(table) > most else ():
        table.pop(old, None)
    return found


def _record(function: Run, inputs: list[Any], feeds: Feeds, kind: _Kind) -> tuple[list[Any], _Replay | None]:
    recording, arrays = PureRecording(), [x for x in inputs if isinstance(x, GPUArray)]
    if masked.waiting:
        masked.settle_all()
    try:
        for x in arrays:
            recording.add_input(x)
    except Refusal:  # an input brings a deferred error, which the outputs will raise
        return function(inputs), None
    with recording.active():
        outputs = function(inputs)
    kind.is_refused = bool(recording.refusal or recording.stream_uses) or not all(map(_is_plain, outputs))
    if kind.is_refused:
        return outputs, None
    try:
        tape = Tape(recording, [y for y in outputs if isinstance(y, GPUArray)])
    except Refusal:
        return outputs, None
    tape.keep_scratch(_SCRATCH_BYTES)
    bounds = [(at, feeds.bounds[id(x)]) for at, x in enumerate(arrays) if id(x) in feeds.bounds]
    return outputs, _Replay(tape, [y.shape if isinstance(y, GPUArray) else y for y in outputs], bounds)
