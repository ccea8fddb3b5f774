"""The hot path, through wgpu's C entry points. They are several times quicker, but private and fatal on misuse.

Calls through `libf` turn errors into exceptions; those through `lib` defer theirs to the checked call that follows.
"""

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


_map_statuses: dict[int, int] = {}
_interruptions: list[BaseException] = []


def _on_mapped(status: int, message: Any, buffer: Any, unused: Any) -> None:
    _map_statuses[int(ffi.cast("size_t", buffer))] = status


# cffi would print and drop a Ctrl-C that lands inside the callback.
_map_callback = ffi.callback(
    "void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)",
    _on_mapped,
    onerror=lambda kind, error, traceback: _interruptions.append(error),
)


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
        started = time.perf_counter()
        while not lib.wgpuDevicePoll(self._device, False, ffi.NULL):
            _pause(started)

    def request_map(self, buffer: Any, nbytes: int, writable: bool) -> None:
        """`buffer` must be unmapped, and every command that uses it submitted."""
        _map_statuses.pop(int(ffi.cast("size_t", buffer._internal)), None)
        info = ffi.new("WGPUBufferMapCallbackInfo *")
        info.mode, info.callback, info.userdata1 = (
            lib.WGPUCallbackMode_AllowProcessEvents,
            _map_callback,
            buffer._internal,
        )
        mode = lib.WGPUMapMode_Write if writable else lib.WGPUMapMode_Read
        libf.wgpuBufferMapAsync(buffer._internal, mode, 0, nbytes, info[0])

    def mapped(self, buffer: Any, nbytes: int) -> Any:
        """Waits for `request_map`, and gives the memory, which is valid until `unmap`."""
        key, started = int(ffi.cast("size_t", buffer._internal)), time.perf_counter()
        while True:
            lib.wgpuDevicePoll(self._device, False, ffi.NULL)
            if _interruptions:
                raise _interruptions.pop()
            if key in _map_statuses:
                break
            _pause(started)
        if _map_statuses.pop(key) != lib.WGPUMapAsyncStatus_Success:
            raise RuntimeError("a transfer failed: the device is probably lost, and the process must be restarted")
        return ffi.buffer(lib.wgpuBufferGetMappedRange(buffer._internal, 0, nbytes), nbytes)

    def unmap(self, buffer: Any) -> None:
        libf.wgpuBufferUnmap(buffer._internal)


def _end(compute: Any) -> None:
    if compute:
        lib.wgpuComputePassEncoderEnd(compute)
        lib.wgpuComputePassEncoderRelease(compute)


def _pause(started: float) -> None:
    """Waiting polls, since a blocking call defers Ctrl-C. Short waits spin; long ones oversleep by about 1%."""
    waited = time.perf_counter() - started
    if waited > 0.003:
        time.sleep(min(waited / 100, 0.005))
