"""Compiles pipelines, and records commands so that many share one submission."""

from array import array
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import wgpu

from gpuarray.runtime.counters import Stats
from gpuarray.runtime.native import Copy, Dispatch, Queue
from gpuarray.runtime.pool import ALIGNMENT, Buffer

#: A submission costs about as much as ten dispatches.
_MAX_COMMANDS = 64
#: Work over this many bytes takes longer than submitting it, so the device should start on it.
_MAX_BYTES = 64 << 20
#: Bounds the host memory behind a loop that never reads a result.
_MAX_IN_FLIGHT = 32
_MAX_PIPELINES = 1024
_MAX_BIND_GROUPS = 4096
_PARAMETER_BYTES = 256 << 10


class _Pipeline(NamedTuple):
    handle: Any
    layout: Any


class Batch:
    """The commands that are waiting to be submitted. Callers hold the device's lock."""

    def __init__(self, device: Any, queue: Queue, counters: Stats) -> None:
        self._device, self._queue, self._counters = device, queue, counters
        self._parameter_buffer = device.create_buffer(size=_PARAMETER_BYTES, usage="UNIFORM|COPY_DST")
        self._pipelines: dict[str, _Pipeline] = {}
        self._bind_groups: dict[tuple[Any, ...], Any] = {}
        self._in_flight: deque[int] = deque()
        self._commands: list[Dispatch | Copy] = []
        self._parameters = bytearray()
        self._bytes = 0
        self.number = 0

    def dispatch(
        self,
        source: str,
        buffers: Sequence[Buffer],
        writable: int,
        words: list[int],
        grid: tuple[int, int],
        windows: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        """Record a kernel. Slot 0 gets `words`, and the next slots `buffers`, the last `writable` of them to write."""
        pipeline = self._pipelines.pop(source, None) or self._compile(source, len(buffers), writable)
        self._pipelines[source] = pipeline
        parameters = array("I", words).tobytes()
        parameters += bytes(-len(parameters) % ALIGNMENT)
        if len(self._parameters) + len(parameters) > _PARAMETER_BYTES:
            self.submit()
        key = (pipeline.layout, windows and tuple(windows), *[buffer.serial for buffer in buffers])
        bind_group = self._bind_groups.get(key)
        if bind_group is None:
            if len(self._bind_groups) >= _MAX_BIND_GROUPS:
                self._bind_groups.clear()
            ranges = windows or [(0, buffer.size) for buffer in buffers]
            bindings = [(buffer.handle, *window) for buffer, window in zip(buffers, ranges, strict=True)]
            bindings.insert(0, (self._parameter_buffer, 0, len(parameters)))
            bind_group = self._bind_groups[key] = self._queue.bind_group(pipeline.layout, bindings)
        offset = len(self._parameters)
        self._parameters += parameters
        self._counters.dispatches += 1
        self.record(Dispatch(pipeline.handle, bind_group, offset, grid), buffers)

    def record(self, command: Dispatch | Copy, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            buffer.batch = self.number
            self._bytes += buffer.size
        self._commands.append(command)
        if len(self._commands) >= _MAX_COMMANDS or self._bytes >= _MAX_BYTES:
            self.submit()

    def submit(self) -> None:
        if self._parameters:
            self._queue.write(self._parameter_buffer, 0, self._parameters)
        self._in_flight.append(self._queue.submit(self._commands))
        self._commands, self._parameters, self._bytes = [], bytearray(), 0
        self.number += 1
        if len(self._in_flight) > _MAX_IN_FLIGHT:
            self._queue.wait_for(self._in_flight.popleft())

    def finish(self) -> None:
        self.submit()
        self._queue.wait_until_idle()
        self._in_flight.clear()

    def destroy(self, buffers: list[Buffer]) -> None:
        """Free buffers. Submitting a command that names a destroyed one would abort the process."""
        self.finish()
        self._bind_groups.clear()
        for buffer in buffers:
            buffer.handle.destroy()

    def _compile(self, source: str, buffers: int, writable: int) -> _Pipeline:
        kinds: list[dict[str, Any]] = [{"type": "uniform", "has_dynamic_offset": True}]
        kinds += [{"type": "read-only-storage"}] * (buffers - writable) + [{"type": "storage"}] * writable
        entries = [{"binding": slot, "visibility": "COMPUTE", "buffer": kind} for slot, kind in enumerate(kinds)]
        try:
            layout = self._device.create_bind_group_layout(entries=entries)
            handle = self._device.create_compute_pipeline(
                layout=self._device.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={"module": self._device.create_shader_module(code=source), "entry_point": "main"},
            )
        except wgpu.GPUError as error:
            raise RuntimeError(f"the device refused a kernel: {error}") from error
        if len(self._pipelines) >= _MAX_PIPELINES:
            del self._pipelines[next(iter(self._pipelines))]
        self._counters.compilations += 1
        return _Pipeline(handle, layout)
