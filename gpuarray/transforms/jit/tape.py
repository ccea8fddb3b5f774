"""A recording, made ready to run on other data."""

import dataclasses
import weakref
from array import array
from typing import Any, NamedTuple

from gpuarray.compiler.kernels.launch import Launch, Step
from gpuarray.core import execution
from gpuarray.core.array import GPUArray
from gpuarray.core.primitives.random import Stream, seed_stream
from gpuarray.graph.node import STORED, Check, Node, merged
from gpuarray.runtime.device import Device
from gpuarray.runtime.pool import Buffer, Storage
from gpuarray.transforms.jit.recording import DrawnWord, Entry, Recording

#: A loop that reads nothing merges a flag at each replay. This many share a kernel.
_MERGED_FLAGS = 6
#: No buffer takes more of the scratch memory than leaves room for this many.
_LEAST_SCRATCH_BUFFERS = 8


class _Kernel(NamedTuple):
    step: Step
    #: The slots of its inputs, then of its outputs.
    slots: list[int]
    #: The slots that need new storage, with their sizes.
    allocations: list[tuple[int, int]]
    #: If it overwrites: its output's slot, the slot that this starts from, and whether that is needed afterwards.
    overwrite: tuple[int, int, bool] | None
    #: Parameters and grids; None if there are random words to put in, or pages to pick.
    launches: list[tuple[bytes, tuple[int, int]]] | None
    #: The slots that nothing needs afterwards.
    spent: list[int]
    #: Its buffers, if they are the same at every run.
    buffers: list[Buffer] | None = None


class Tape:
    """Writes the inputs that the function wrote, and gives the nodes of the arrays that it `made`."""

    def __init__(self, recording: Recording, made: list[GPUArray]) -> None:
        written = recording.finish(made)
        results = [x._node for x in written + made]
        self._device = next(iter(recording.devices), None)
        self.writes = bool(written)
        numbers = {id(value): number for number, value in enumerate(recording.inputs)}
        #: For each stream: its number among the inputs, or the one that gpuarray keeps, or None if the call makes it.
        self._streams = [numbers.get(id(known()), known()) for known in recording.streams]
        self._stream_uses = recording.stream_uses
        checks = [*{check: check.failed for node in results for check in node.checks if check.failed}.items()]
        self._checks = [
            (recording.slot(failed), Check(None, check.error, check.message, check.harmless))
            for check, failed in checks
        ]
        self._results = [
            (recording.slot(node), [number for number, (check, _) in enumerate(checks) if check in node.checks])
            for node in results
        ]
        self._origins = [recording.origins(node) for node in results]
        kept = [*results, *[failed for _, failed in checks]]
        needed = {recording.slot(node) for node in kept}
        self._written, first_slots = [numbers[id(x)] for x in written], dict(recording.first_slots.values())
        lasts = {number: slot for number, (slot, _) in zip(self._written, self._results, strict=False)}
        page_bytes = self._device._engine.traits.page_bytes if self._device else 0
        self._kernels = _kernels(recording.entries, needed, page_bytes, {lasts[n]: first_slots[n] for n in lasts})
        taken = {kernel.overwrite[1] for kernel in self._kernels if kernel.overwrite and not kernel.overwrite[2]}
        #: The inputs whose storage is written where it is: their numbers, and their first and last slots.
        self._in_place = [(n, first_slots[n], lasts[n]) for n in lasts if first_slots[n] in taken]
        self._constants = {slot: node for node in recording.constants if (slot := recording.slot(node)) in needed}
        needed = needed.union(*self._origins)
        self._inputs = [(number, slot) for number, slot in first_slots.items() if slot in needed]
        older = {slot for _, slot in self._inputs} | self._constants.keys()
        self._made = {slot: (node.dtype, node.size) for node in kept if (slot := recording.slot(node)) not in older}
        #: The storage that it keeps for some temporary slots.
        self._scratch: dict[int, Storage] = {}

    def keep_scratch(self, most_bytes: int) -> None:
        """Gives small temporaries the same buffers at every run.

        The pool deals them out in ever new orders, so that a long tape would need new bind groups at each.
        """
        temporaries = {slot for kernel in self._kernels for slot in kernel.spent}
        temporaries -= {kernel.overwrite[1] for kernel in self._kernels if kernel.overwrite}
        sizes: dict[int, int] = {}
        idle: dict[int, list[Storage]] = {}
        room = most_bytes
        for kernel in self._kernels:
            for slot, nbytes in kernel.allocations:
                is_small = nbytes <= min(most_bytes // _LEAST_SCRATCH_BUFFERS, room)
                if self._device and slot in temporaries and (idle.get(nbytes) or is_small):
                    if not idle.get(nbytes):
                        with self._device._engine.lock:
                            idle[nbytes], room = [self._device._engine.pool.allocate(nbytes)], room - nbytes
                    self._scratch[slot], sizes[slot] = idle[nbytes].pop(), nbytes
            kernel.allocations[:] = [pair for pair in kernel.allocations if pair[0] not in sizes]
            for slot in sizes.keys() & kernel.spent:
                idle[sizes[slot]].append(self._scratch[slot])
        fixed = self._scratch | {slot: node.storage for slot, node in self._constants.items() if node.storage}
        for at, kernel in enumerate(self._kernels):
            kernel.spent[:] = [slot for slot in kernel.spent if slot not in fixed]
            if all(slot in fixed for slot in kernel.slots):
                self._kernels[at] = kernel._replace(buffers=[fixed[slot].pages[0] for slot in kernel.slots])

    def run(self, data: list[Any]) -> list[Node]:
        nodes = self._constants.copy()
        drawn = self._draw(data) if self._stream_uses else []
        if self._device is None:
            return [nodes[slot] for slot, _ in self._results]
        with self._device._engine.lock:  # to the end: threads that write different elements must not lose each other's
            is_ready, has_checks = True, bool(self._checks)
            for number, slot in self._inputs:
                nodes[slot] = data[number]._node
                is_ready &= nodes[slot].op is STORED
                if nodes[slot].checks:
                    has_checks = True
            if not is_ready:
                execution.evaluate(self._device, list(nodes.values()))
            with self._device._engine.exclusive():
                for number, slot, _ in self._in_place:
                    nodes[slot] = _unshared(data[number], weakref.ref(nodes.pop(slot)))
                storages = self._dispatch(self._device, {slot: node.storage for slot, node in nodes.items()}, drawn)
            for slot, (dtype, size) in self._made.items():
                nodes[slot] = Node(STORED, dtype, size).settle(storages[slot])
            for _, slot, last in self._in_place:
                nodes[last] = nodes[slot]
            if has_checks:
                self._pass_on_checks(self._device, nodes)
            results = [nodes[slot] for slot, _ in self._results]
            for number in self._written:
                data[number]._hold(results.pop(0))
        return results

    def _draw(self, data: list[Any]) -> list[int]:
        streams = [data[one] if isinstance(one, int) else one or Stream() for one in self._streams]
        words: list[int] = []
        for number, seed in self._stream_uses:
            if seed:
                seed_stream(streams[number], *seed)
            else:
                words += streams[number].next_words()
        return words

    def _dispatch(self, device: Device, storages: dict[int, Any], drawn: list[int]) -> dict[int, Any]:
        engine = device._engine
        allocate, dispatch = engine.pool.allocate, engine.batch.dispatch
        storages |= self._scratch
        for step, slots, allocations, overwrite, launches, spent, buffers in self._kernels:
            if overwrite is not None:
                slot, base, is_needed = overwrite
                storages[slot] = engine.duplicate(storages[base]) if is_needed else storages[base]
            for slot, nbytes in allocations:
                storages[slot] = allocate(nbytes)
            if launches is None or execution.observers:
                step = step._replace(launches=[_with_draws(launch, drawn) for launch in step.launches])
                execution.dispatch(device, step, [storages[slot] for slot in slots])
            else:
                buffers = buffers or [storages[slot].pages[0] for slot in slots]
                for parameters, grid in launches:
                    dispatch(step.kernel, buffers, len(step.outputs), parameters, grid)
            for slot in spent:
                del storages[slot]
        return storages

    def _pass_on_checks(self, device: Device, nodes: dict[int, Node]) -> None:
        own = [dataclasses.replace(check, failed=nodes[slot]) for slot, check in self._checks]
        brought = {slot: nodes[slot].checks for _, slot in self._inputs}
        shared: dict[tuple[Check, ...], tuple[Check, ...]] = {}  # results with the same checks get the same flags
        for (slot, numbers), origins in zip(self._results, self._origins, strict=True):
            if slot in self._made:
                inherited = [check for origin in origins for check in brought[origin]]
                parts = (*dict.fromkeys(inherited), *[own[number] for number in numbers])
                if parts not in shared:
                    shared[parts] = checks = merged((), parts)
                    flags = [check.failed for check in checks if check.failed and check.failed.depth >= _MERGED_FLAGS]
                    if flags:
                        execution.evaluate(device, flags)
                nodes[slot].checks = shared[parts]


def _unshared(array: GPUArray, old: "weakref.ref[Node]") -> Node:
    """Gives an array a node whose storage nothing else reads: the same storage, if only the array kept it alive."""
    node = Node(STORED, array.dtype, array.size).settle(array._node.storage)
    node.checks = array._node.checks
    array._hold(node)
    if (needed := old()) is not None:
        assert needed.storage is not None
        try:
            node.storage = array._device._engine.duplicate(needed.storage)
        except BaseException:
            array._hold(needed)
            raise
    return node


def _with_draws(launch: Launch, drawn: list[int]) -> Launch:
    return Launch([drawn[word.number] if type(word) is DrawnWord else word for word in launch.words], launch.grid)


def _kernels(entries: list[Entry], needed: set[int], page_bytes: int, owners: dict[int, int]) -> list[_Kernel]:
    """Works back from the slots that are `needed` in the end, and leaves out the steps that they do not depend on.

    `owners` has the first slot of each written input, under its last. Overwrites between the two need no copy.
    """
    kernels, made = [], {slot for entry in entries for slot in entry.outputs}
    for step, inputs, outputs, base in reversed(entries):
        if needed.isdisjoint(outputs):
            continue
        overwrite = None
        if base is not None:
            copies = base in needed or base in inputs or (base not in made and base != owners.get(outputs[0]))
            overwrite = outputs[0], base, copies
            if not copies and outputs[0] in owners:
                owners[base] = owners[outputs[0]]
        used = {*inputs, *outputs, *([] if base is None else [base])}
        allocations = [(slot, node.nbytes) for slot, node in zip(outputs, step.outputs, strict=True)]
        is_fixed = all(node.nbytes <= page_bytes for node in step.inputs + step.outputs) and not any(
            type(word) is DrawnWord for launch in step.launches for word in launch.words
        )
        launches = [(array("I", words).tobytes(), grid) for words, grid in step.launches] if is_fixed else None
        kernels.append(
            _Kernel(step, inputs + outputs, allocations[base is not None :], overwrite, launches, [*used - needed])
        )
        needed |= used
    return kernels[::-1]
