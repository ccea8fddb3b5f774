"""The device's side of a recorded call: which arrays and generators it uses, and which kernels it runs."""

import gc
import itertools
import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

from gpuarray.compiler.kernels.launch import Step
from gpuarray.core import execution
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import Primitive, bind, interpreting
from gpuarray.core.primitives import labels
from gpuarray.core.primitives.random import Stream
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import CONSTANT, STORED, Node
from gpuarray.runtime.device import Device
from gpuarray.transforms.jit.script import Refusal
from gpuarray.transforms.tracing import owner_of


class DrawnWord(int):
    """A kernel parameter that is this one of all the words that a call draws. To the planner it is any other word."""

    number: int


class Entry(NamedTuple):
    """A step, with numbered slots for its arrays. Its own nodes are only descriptions."""

    step: Step
    inputs: list[int]
    outputs: list[int]
    #: If the step overwrites, the slot that its first output starts from.
    base: int | None


class StreamUse(NamedTuple):
    #: Which of `Recording.streams`.
    number: int
    #: A seed, in a tuple of one; or nothing, for a draw.
    seed: tuple[Any, ...]


class _Preparation:
    """The recorder while an input is evaluated, which is no part of the call."""

    def note_step(self, device: Device, step: Step) -> None:
        pass

    def note_read(self) -> None:
        pass


class Recording:
    """An interpreter of primitives. It refers to new arrays and nodes only weakly, or the planner would store them."""

    def __init__(self) -> None:
        self.refusal: Refusal | None = None
        self.devices: set[Device] = set()
        self.entries: list[Entry] = []
        #: The arrays that own their elements, and the streams, that a replay is given.
        self.inputs: list[Any] = []
        #: For each of those arrays, by identity: its number there, and the slot of its first node.
        self.first_slots: dict[int, tuple[int, int]] = {}
        #: The stored nodes that no input or step accounts for, such as uploads.
        self.constants: list[Node] = []
        self.streams: list[weakref.ref[Stream]] = []
        self.stream_uses: list[StreamUse] = []
        self.uploaded_bytes = 0
        #: It writes to a copy of a view with gaps. Had there been none, that might have been a view, as `ravel` gives.
        self.writes_a_copy = False
        self._copies = weakref.WeakValueDictionary[int, GPUArray]()
        self._origins = weakref.WeakKeyDictionary[Node, frozenset[int]]()
        self._slots = weakref.WeakKeyDictionary[Node, int]()
        self._slot_numbers, self._word_numbers = itertools.count(), itertools.count()
        #: The node that each input array should have, unless another thread has written to it.
        self._expected: dict[int, weakref.ref[Node]] = {}
        self._others = weakref.WeakValueDictionary[int, GPUArray]()

    @contextmanager
    def active(self) -> Iterator[None]:
        with _noting_steps(self), interpreting(self):
            yield

    def add_input(self, value: GPUArray | Stream) -> None:
        """It must come before its first use."""
        if isinstance(value, GPUArray):
            if value.size > MAX_ELEMENTS:
                raise Refusal(f"uses an array of shape {value.shape}, which is too large to store")
            if id(value) in self._others:
                raise Refusal("reaches an array in a way that jit cannot follow", may_pass=True)
            with _noting_steps(_Preparation()):
                # An input needs a node of its own, or the tape could not tell which of two arrays a kernel reads.
                if value._node in self._slots:
                    value._hold(Node("cast", value.dtype, value.size, (value._node,)))
                execution.evaluate(value._device, [value._node])
                _settle_checks(value)
            slot = self._new_slot(value._node)
            self.first_slots[id(value)] = len(self.inputs), slot
            self._origins[value._node], self._expected[id(value)] = frozenset([slot]), weakref.ref(value._node)
        self.inputs.append(value)

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if arguments and type(arguments[0]) is Stream:
            return self._use_stream(primitive, *arguments)
        if primitive.name == "download":  # even one that an earlier read has fetched ahead
            self.note_read()
        operands = _owners(arguments)
        self._check_expected(operands)
        result = bind(primitive, *arguments)
        if not primitive.writes:
            self._check_expected(operands)
        elif primitive in labels.PRIMITIVES and id(operands[0]) in self._expected:
            self.refusal = Refusal("sets the shape or the flags of an array that it was given, or of a view of one")
        elif id(operands[0]) in self._expected:
            self._expected[id(operands[0])] = weakref.ref(operands[0]._node)
        self._others.update({id(x): x for x in operands + _owners([result]) if id(x) not in self._expected})
        self.writes_a_copy |= primitive.writes and id(operands[0]) in self._copies
        if primitive.name == "copy" and id(operands[0]) in self._expected and not arguments[0]._strided.is_contiguous():
            self._copies[id(result)] = result
        if primitive.name == "upload":
            self.uploaded_bytes += arguments[0].nbytes
        elif operands and type(result) is GPUArray and result._base is None and result._node.op is CONSTANT:
            self._origins[result._node] = frozenset[int]().union(*[self.origins(x._node) for x in operands])
        return result

    def _use_stream(self, primitive: Primitive[Any], stream: Stream, *parameters: Any) -> Any:
        if not primitive.writes:
            raise TypeError("a function under jit cannot copy a generator: a replay would not see its new state")
        number = next((number for number, known in enumerate(self.streams) if known() is stream), len(self.streams))
        self.streams[number : number + 1] = [weakref.ref(stream)]
        if primitive.name == "seed_stream":
            self.stream_uses.append(StreamUse(number, parameters))
            return bind(primitive, stream, *parameters)
        self.stream_uses.append(StreamUse(number, ()))
        (shape, device), words = parameters, [*map(DrawnWord, stream.next_words())]
        for word in words:
            word.number = next(self._word_numbers)
        return [GPUArray._of(Node(CONSTANT, uint32, math.prod(shape), (), (word,)), shape, device) for word in words]

    def _check_expected(self, arrays: list[GPUArray]) -> None:
        for x in arrays:
            if id(x) in self._expected and self._expected[id(x)]() is not x._node:
                self.refusal = Refusal("shares an array with a thread that writes to it", may_pass=True)

    def slot(self, node: Node) -> int:
        if node not in self._slots:
            self.constants.append(node)
            self._new_slot(node)
        return self._slots[node]

    def _new_slot(self, node: Node) -> int:
        self._slots[node] = next(self._slot_numbers)
        return self._slots[node]

    def origins(self, node: Node) -> frozenset[int]:
        """The slots of the inputs that a node is computed from, and so whose deferred errors it raises."""
        found: set[int] = set()
        seen, pending = {node}, [node]
        while pending:
            source = pending.pop()
            found.update(self._origins.get(source, ()))
            pending += set(source.inputs) - seen
            seen.update(source.inputs)
        return frozenset(found)

    def finish(self, made: list[GPUArray]) -> list[GPUArray]:
        """Evaluate what the call leaves behind, of which `made` has the new arrays. Gives the inputs that it wrote."""
        arrays = [value for value in self.inputs if isinstance(value, GPUArray)]
        self._check_expected(arrays)
        if not {*map(id, made)}.issuperset(self._others):
            gc.collect()
            if not {*map(id, made)}.issuperset(self._others):
                raise Refusal("keeps or finds an array where jit cannot see it", may_pass=True)
        if any(x.size > MAX_ELEMENTS for x in made):
            raise Refusal("gives an array that is too large to store")
        written = [x for x in arrays if self._slots.get(x._node) != self.first_slots[id(x)][1]]
        self.devices.update(x._device for x in written + made)
        if len(self.devices) > 1:
            raise Refusal("uses several devices")
        for device in [*self.devices]:
            results = [x._node for x in written + made]
            with _noting_steps(self):
                execution.evaluate(
                    device, results + [check.failed for node in results for check in node.checks if check.failed]
                )
        if self.refusal is not None:
            raise self.refusal
        return written

    def note_step(self, device: Device, step: Step) -> None:
        self.devices.add(device)
        self._origins.update({node: self.origins(node) for node in step.outputs})
        inputs, base = [*map(self.slot, step.inputs)], self.slot(step.outputs[0].inputs[0]) if step.overwrites else None
        described = [[Node(STORED, node.dtype, node.size) for node in nodes] for nodes in (step.inputs, step.outputs)]
        blank = step._replace(inputs=described[0], outputs=described[1])
        self.entries.append(Entry(blank, inputs, [*map(self._new_slot, step.outputs)], base))

    def note_read(self) -> NoReturn:
        raise TypeError(
            "a function under jit cannot read values from the device, since a replay would not see new ones. "
            "This one has data-dependent control flow (`if x > 0`, float(x), print) or a data-dependent shape "
            "(x[mask], nonzero, unique): use xp.where, or move that part out of the function"
        )


class PureRecording(Recording):
    """Of gpuarray's own code, which is known to use only its inputs, and arrays that never change."""

    def note_read(self) -> Any:
        self.refusal = Refusal("reads from the device")

    def finish(self, made: list[GPUArray]) -> list[GPUArray]:
        self._others.clear()
        return super().finish(made)


def _settle_checks(x: GPUArray) -> None:
    """Wait for the checks that an input brings, so that all those of the results are the function's own."""
    for check in x._node.checks:
        if check.failed is not None and execution.download(x._device, check.failed, 0, ()):
            raise Refusal("gets an array whose error has not been raised yet", may_pass=True)
        check.failed = None


def _owners(values: Any) -> list[GPUArray]:
    """The arrays that hold the elements of those among the values."""
    found = []
    for value in values:
        if isinstance(value, GPUArray):
            found.append(owner_of(value))
        elif type(value) in (list, tuple):
            found += _owners(value)
    return found


@contextmanager
def _noting_steps(recording: Any) -> Iterator[None]:
    previous, execution.thread.recorder = execution.thread.recorder, recording
    try:
        yield
    finally:
        execution.thread.recorder = previous
