"""Compiles kernels, and keeps those that were used last."""

import re
from typing import Any, NamedTuple

import wgpu

from gpuarray.runtime.counters import Stats
from gpuarray.runtime.native import Queue, device_failure

_MAX_PIPELINES = 1024
#: How kernels declare their parameters, which are all words.
PARAMETERS = re.compile(r"(struct Params \{[^}]*)\}\s*@group\(0\) @binding\(0\) var<uniform> params: Params;")


class Pipeline(NamedTuple):
    handle: Any
    #: Shared by all the pipelines that can use the same bind groups.
    layout: Any
    #: The size of its parameters if they travel with the dispatch, which saves a buffer write; otherwise 0.
    immediate_bytes: int


def parameter_count(declaration: re.Match[str]) -> int:
    return len(re.findall(r"\w+: u32\b", declaration[1]))


class Pipelines:
    """Callers hold the device's lock."""

    def __init__(self, device: Any, queue: Queue, counters: Stats, max_immediate_bytes: int) -> None:
        self._device, self._queue, self._counters = device, queue, counters
        self._max_immediate_bytes = max_immediate_bytes
        self._compiled: dict[str, Pipeline] = {}
        self._layouts: dict[tuple[int, int, bool], Any] = {}

    def get(self, source: str, buffers: int, writable: int) -> Pipeline:
        """Slot 0 is for the parameters, and the next for `buffers`, the last `writable` of them to write."""
        known = self._compiled.pop(source, None)
        pipeline = self._compiled[source] = known or self._compile(source, buffers, writable)
        return pipeline

    def errors(self, source: str) -> str:
        """The compiler's report on some WGSL; empty if it is valid."""
        try:
            self._device.create_shader_module(code=source)
        except wgpu.GPUError as error:
            return str(error)
        return ""

    def _compile(self, source: str, buffers: int, writable: int) -> Pipeline:
        declaration, immediate_bytes = PARAMETERS.search(source), 0
        if declaration and 4 * parameter_count(declaration) <= self._max_immediate_bytes:
            immediate_bytes = 4 * parameter_count(declaration)
            source = PARAMETERS.sub(r"\1}\nvar<immediate> params: Params;", source)
        try:
            layout = self._layout(buffers, writable, not immediate_bytes)
            handle = self._device.create_compute_pipeline(
                layout=self._device.create_pipeline_layout(bind_group_layouts=[layout], immediate_size=immediate_bytes),
                compute={"module": self._queue.shader_module(source), "entry_point": "main"},
            )
        except wgpu.GPUError as error:
            raise device_failure(error) from error
        if len(self._compiled) >= _MAX_PIPELINES:
            del self._compiled[next(iter(self._compiled))]
        self._counters.compilations += 1
        return Pipeline(handle, layout, immediate_bytes)

    def _layout(self, buffers: int, writable: int, has_uniform: bool) -> Any:
        key = buffers, writable, has_uniform
        if key not in self._layouts:
            kinds: list[dict[str, Any]] = [{"type": "uniform", "has_dynamic_offset": True}]
            kinds += [{"type": "read-only-storage"}] * (buffers - writable) + [{"type": "storage"}] * writable
            entries = [{"binding": slot, "visibility": "COMPUTE", "buffer": kind} for slot, kind in enumerate(kinds)]
            self._layouts[key] = self._device.create_bind_group_layout(entries=entries[not has_uniform :])
        return self._layouts[key]
