"""The hot path, through wgpu's C entry points. They are several times quicker, but private and fatal on misuse.

Calls through `libf` turn errors into exceptions; those through `lib` defer theirs to the checked call that follows.
"""

import itertools
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wgpu.backends.wgpu_native._api import libf
from wgpu.backends.wgpu_native._ffi import ffi, lib


class Dispatch(NamedTuple):
    pipeline: Any
    bind_group: Any
    parameters_offset: int
    grid: tuple[int, int]


class Copy(NamedTuple):
    source: Any
    source_offset: int
    target: Any
    target_offset: int
    nbytes: int


_SUCCESS = 1
#: The statuses that callbacks have reported, by ticket.
_statuses: dict[int, int] = {}
_tickets = itertools.count(1)
_interruptions: list[BaseException] = []


def _report(status: int, message: Any, ticket: Any, unused: Any) -> None:
    _statuses[int(ffi.cast("size_t", ticket))] = status


# cffi would print and drop a Ctrl-C that lands inside a callback.
_CALLBACKS = {
    kind: ffi.callback(f"WGPU{kind}Callback", _report, onerror=lambda _, error, __: _interruptions.append(error))
    for kind in ("BufferMap", "QueueWorkDone")
}


def _callback(kind: str) -> tuple[int, Any]:
    ticket, info = next(_tickets), ffi.new(f"WGPU{kind}CallbackInfo *")
    info.mode, info.callback = lib.WGPUCallbackMode_AllowProcessEvents, _CALLBACKS[kind]
    info.userdata1 = ffi.cast("void *", ticket)
    return ticket, info


class Queue:
    """Encoding, submission and mapping for one wgpu device. Callers hold the device's lock."""

    def __init__(self, device: Any) -> None:
        self._owner = device
        self._device, self._queue = device._internal, device.queue._internal
        self._offset = ffi.new("uint32_t[1]")

    def bind_group(self, layout: Any, bindings: Sequence[tuple[Any, int, int]]) -> Any:
        """Binds (buffer, offset, size) to consecutive slots. No size may be 0."""
        entries = ffi.new("WGPUBindGroupEntry[]", len(bindings))
        for slot, (buffer, offset, size) in enumerate(bindings):
            entry = entries[slot]
            entry.binding, entry.buffer, entry.offset, entry.size = slot, buffer._internal, offset, size
        descriptor = ffi.new("WGPUBindGroupDescriptor *")
        descriptor.layout, descriptor.entryCount, descriptor.entries = layout._internal, len(bindings), entries
        return ffi.gc(libf.wgpuDeviceCreateBindGroup(self._device, descriptor), lib.wgpuBindGroupRelease)

    def write(self, buffer: Any, offset: int, data: Any) -> None:
        """Takes effect before the next submission. The length of `data` is a multiple of 4."""
        raw = ffi.from_buffer(data)
        libf.wgpuQueueWriteBuffer(self._queue, buffer._internal, offset, raw, len(raw))

    def submit(self, commands: Iterable[Dispatch | Copy]) -> int:
        """Returns the number of the submission."""
        encoder = ffi.gc(lib.wgpuDeviceCreateCommandEncoder(self._device, ffi.NULL), lib.wgpuCommandEncoderRelease)
        compute = None
        for command in commands:
            if isinstance(command, Dispatch):
                compute = compute or lib.wgpuCommandEncoderBeginComputePass(encoder, ffi.NULL)
                self._offset[0] = command.parameters_offset
                lib.wgpuComputePassEncoderSetPipeline(compute, command.pipeline._internal)
                lib.wgpuComputePassEncoderSetBindGroup(compute, 0, command.bind_group, 1, self._offset)
                lib.wgpuComputePassEncoderDispatchWorkgroups(compute, *command.grid, 1)
            else:
                _end(compute)
                compute = None
                source, source_offset, target, target_offset, nbytes = command
                lib.wgpuCommandEncoderCopyBufferToBuffer(
                    encoder, source._internal, source_offset, target._internal, target_offset, nbytes
                )
        _end(compute)
        finished = ffi.new("WGPUCommandBuffer[1]", [libf.wgpuCommandEncoderFinish(encoder, ffi.NULL)])
        number: int = lib.wgpuQueueSubmitForIndex(self._queue, 1, finished)
        lib.wgpuCommandBufferRelease(finished[0])
        return number

    def wait_for(self, submission: int) -> None:
        libf.wgpuDevicePoll(self._device, True, ffi.new("WGPUSubmissionIndex *", submission))

    def wait_until_idle(self) -> None:
        ticket, info = _callback("QueueWorkDone")
        libf.wgpuQueueOnSubmittedWorkDone(self._queue, info[0])
        self._await(ticket)

    def request_map(self, buffer: Any, nbytes: int, writable: bool) -> int:
        """`buffer` must be unmapped, and every command that uses it submitted. Returns a ticket for `mapped`."""
        ticket, info = _callback("BufferMap")
        mode = lib.WGPUMapMode_Write if writable else lib.WGPUMapMode_Read
        libf.wgpuBufferMapAsync(buffer._internal, mode, 0, nbytes, info[0])
        return ticket

    def mapped(self, ticket: int, buffer: Any, nbytes: int) -> Any:
        """Waits for the memory, which is valid until `unmap`."""
        self._await(ticket)
        return ffi.buffer(lib.wgpuBufferGetMappedRange(buffer._internal, 0, nbytes), nbytes)

    def _await(self, ticket: int) -> None:
        """Polls, since a blocking call defers Ctrl-C. Short waits spin; long ones oversleep by about 1%."""
        started = time.perf_counter()
        while ticket not in _statuses:
            waited = time.perf_counter() - started
            if waited > 0.003:
                time.sleep(min(waited / 100, 0.005))
            lib.wgpuDevicePoll(self._device, False, ffi.NULL)
            if _interruptions:
                raise _interruptions.pop()
        if _statuses.pop(ticket) != _SUCCESS:
            raise RuntimeError("the device did not finish its work: it is probably lost, and the process must restart")

    def unmap(self, buffer: Any) -> None:
        libf.wgpuBufferUnmap(buffer._internal)


def _end(compute: Any) -> None:
    if compute:
        lib.wgpuComputePassEncoderEnd(compute)
        lib.wgpuComputePassEncoderRelease(compute)
