"""An open device, and the process's register of them."""

import dataclasses
import functools
import os
import threading
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from gpuarray.runtime import adapters
from gpuarray.runtime.batch import Batch
from gpuarray.runtime.counters import Stats
from gpuarray.runtime.native import Copy, Queue
from gpuarray.runtime.pool import Pool, Storage, largest_class_within
from gpuarray.runtime.probes import probe
from gpuarray.runtime.traits import Traits
from gpuarray.runtime.transfers import Transfers

#: Metal has 31 buffer slots in all, and wgpu keeps some.
_MAX_BINDINGS = 28
_LIMITS = {
    "max_bindings": "max-storage-buffers-per-shader-stage",
    "max_binding_bytes": "max-storage-buffer-binding-size",
    "max_buffer_bytes": "max-buffer-size",
}


class Engine:
    """The working parts of a device. Hold it in a `with` block while using them: that takes its lock."""

    def __init__(self, adapter: Any, portable: bool) -> None:
        self._lock = threading.RLock()
        traits = Traits() if portable else _offered(adapter)
        features = ["shader-int64"] * traits.int64 + ["shader-f64"] * traits.float64
        limits = {name: getattr(traits, field) for field, name in _LIMITS.items()}
        self._device = adapter.request_device_sync(required_features=features, required_limits=limits)
        queue = Queue(self._device)
        self.counters = Stats()
        self.batch = Batch(self._device, queue, self.counters)
        self.pool = Pool(self._create_buffer, self.batch.destroy)
        self.transfers = Transfers(self._device, queue, self.batch)
        self.traits = traits if portable else probe(traits, self._run_probe)
        self.counters.dispatches = self.counters.compilations = 0

    def __enter__(self) -> "Engine":
        _refuse_if_forked()
        self._lock.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def upload(self, host: NDArray[Any]) -> Storage:
        """`host` is contiguous and not empty."""
        storage = self.pool.allocate(host.nbytes)
        self.transfers.upload(host.reshape(-1).view(np.uint8), storage.buffer)
        return storage

    def download(self, storage: Storage, offset: int, host: NDArray[Any]) -> None:
        self.transfers.download(storage.buffer, offset, host.reshape(-1).view(np.uint8))

    def duplicate(self, storage: Storage) -> Storage:
        source, copy = storage.buffer, self.pool.allocate(storage.buffer.size)
        self.batch.record(Copy(source.handle, 0, copy.buffer.handle, 0, source.size), [source, copy.buffer])
        return copy

    def shader_errors(self, source: str) -> str:
        """The compiler's report on some WGSL; empty if it is valid."""
        try:
            self._device.create_shader_module(code=source)
        except wgpu.GPUError as error:
            return str(error)
        return ""

    def _create_buffer(self, size: int) -> Any:
        try:
            return self._device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
        except wgpu.GPUError as error:
            raise MemoryError(str(error)) from error

    def _run_probe(self, source: str, operands: NDArray[Any], results: NDArray[Any]) -> None:
        given, taken = self.upload(operands), self.pool.allocate(results.nbytes)
        self.batch.dispatch(source, [given.buffer, taken.buffer], 1, [0], (len(operands), 1))
        self.download(taken, 0, results)


def _offered(adapter: Any) -> Traits:
    int64 = "shader-int64" in adapter.features
    bindings, binding_bytes, buffer_bytes = (adapter.limits[name] for name in _LIMITS.values())
    return Traits(
        int64=int64,
        float64=int64 and "shader-f64" in adapter.features,  # its bits are reachable only through u64
        max_bindings=min(bindings, _MAX_BINDINGS),
        max_binding_bytes=largest_class_within(binding_bytes),
        max_buffer_bytes=largest_class_within(buffer_bytes),
    )


class Device:
    """Where arrays live: the value of `x.device`. There is one for each adapter."""

    def __init__(self, index: int, portable: bool) -> None:
        self._index, self._portable = index, portable
        self._name = adapters.describe(adapters.adapters()[index]) + ", portable" * portable

    @functools.cached_property
    def _engine(self) -> Engine:
        """Opened at first use, so that listing the devices touches none of them."""
        _refuse_if_forked()
        with _opening:
            if self not in _engines:
                _engines[self] = Engine(adapters.adapters()[self._index], self._portable)
            return _engines[self]

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<gpuarray device {self._index}: {self._name}>"


_opening = threading.Lock()
_open: dict[int, Device] = {}
_engines: dict[Device, Engine] = {}
_default: Device | None = None
_forked = False


def open_device(index: int) -> Device:
    _refuse_if_forked()
    with _opening:
        if index not in _open:
            _open[index] = Device(index, portable=os.environ.get("GPUARRAY_PORTABLE", "0") not in ("", "0"))
        return _open[index]


def all_devices() -> tuple[Device, ...]:
    return tuple(open_device(index) for index in range(len(adapters.adapters())))


def default_device() -> Device:
    """Opened at first use, as GPUARRAY_DEVICE and GPUARRAY_PORTABLE then say."""
    global _default
    if _default is None:
        _default = open_device(adapters.choose(os.environ.get("GPUARRAY_DEVICE", "").strip()))
    return _default


def synchronize() -> None:
    """Wait for all queued work."""
    for engine in list(_engines.values()):
        with engine:
            engine.batch.finish()


def stats() -> Stats:
    """A snapshot of the counters, summed over all open devices."""
    rows = []
    for engine in list(_engines.values()):
        with engine:
            engine.pool.collect()
            engine.counters.bytes_in_use = engine.pool.bytes_in_use
            engine.counters.bytes_pooled = engine.pool.bytes_pooled
            rows.append(dataclasses.astuple(engine.counters))
    return Stats(*map(sum, zip(*rows, strict=True)))


def _refuse_if_forked() -> None:
    if _forked:
        raise RuntimeError("a GPU device does not survive fork: start processes with multiprocessing's 'spawn' method")


def _note_fork() -> None:
    global _forked
    _forked = bool(_open)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
