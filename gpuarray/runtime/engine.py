"""The working parts of an open device."""

import os
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuarray.runtime import backend, matrix_units
from gpuarray.runtime.batch import MAX_COMMANDS, Batch
from gpuarray.runtime.choices import Choices
from gpuarray.runtime.counters import Stats
from gpuarray.runtime.kernel import Kernel
from gpuarray.runtime.pipelines import Pipelines
from gpuarray.runtime.pool import Pool, Storage, largest_class_within
from gpuarray.runtime.probes import probe
from gpuarray.runtime.queue import Queue
from gpuarray.runtime.timing import Timer
from gpuarray.runtime.traits import Traits
from gpuarray.runtime.transfers import Transfers
from gpuarray.runtime.tuning import Tuner

#: Metal has 31 buffer slots in all, and wgpu keeps some.
_MAX_BINDINGS = 28
#: Offsets within a binding are signed 32-bit numbers in some drivers.
_MAX_PAGE_BYTES = 2**31 - 1
#: An estimate, not a measurement: most GPUs that share a chip with the CPU have between 6 and 40.
_INTEGRATED_CORES = 16
_FEATURES = (
    "shader-int64",
    "shader-f64",
    "shader-float32-atomic",
    "subgroup",
    "subgroup-matrix",
    "immediates",
    "timestamp-query",
)


class Engine:
    """Hold `lock`, and within it `exclusive()`, while using any other part."""

    def __init__(self, adapter: Any, portable: bool) -> None:
        self.lock: AbstractContextManager[Any] = threading.RLock()
        self._busy = threading.Lock()
        #: The compiler's cache of plans for this device.
        self.plans: Any = None
        self.features = [] if portable else [name for name in _FEATURES if backend.offers(adapter, name)]
        traits = Traits() if portable else _offered(self.features, adapter.limits, adapter.info)
        if "subgroup-matrix" in self.features:
            traits = traits._replace(matrix_units=matrix_units.chosen(backend.matrix_units(adapter)))
        limits = {
            "max-storage-buffers-per-shader-stage": traits.max_bindings,
            "max-storage-buffer-binding-size": traits.page_bytes,
            "max-buffer-size": traits.page_bytes,
            "max-compute-workgroup-storage-size": traits.shared_bytes,
        }
        self._device = backend.request_device(adapter, self.features, limits)
        self._queue = queue = _quickest_queue(self._device)
        self.counters = Stats()
        # On macOS, Vulkan and OpenGL run on Metal too.
        self.pipelines = Pipelines(self._device, queue, self.counters, may_skip=sys.platform == "darwin")
        self.batch = Batch(queue, self.pipelines, self.counters)
        self.pool = Pool(
            lambda size: queue.create_buffer(size, "STORAGE|COPY_SRC|COPY_DST"), self.batch.destroy, traits.page_bytes
        )
        self.transfers = Transfers(queue, self.batch, self.pool)
        if os.environ.get("GPUARRAY_TUNE", "1") != "0":
            self.batch.choose = Tuner(self, Choices({**adapter.info, "through": backend.name()})).choose
        #: What the adapter's features and name suggest, before any probe.
        self.offered = traits
        self.traits = traits if portable else probe(traits, self._run_probe)
        self.counters.dispatches = self.counters.compilations = 0

    def exclusive(self) -> AbstractContextManager[Any]:
        """`lock` lets a thread in twice, but a signal handler or a finaliser must not find the parts in mid-change."""
        if self._busy.locked():
            raise RuntimeError(
                "this thread is in the middle of a call to the device, so a signal handler or `__del__` that "
                "interrupts it cannot use the device: set a flag there, and read or upload arrays afterwards"
            )
        return self._busy

    def is_busy(self) -> bool:
        """Whether `exclusive` would refuse this thread."""
        if not self._busy.locked():
            return False
        with self.lock:  # it may be another thread that is busy
            return self._busy.locked()

    def upload(self, host: NDArray[Any]) -> Storage:
        """`host` is not empty."""
        self.pool.collect()  # so that the buffer does not depend on the order in which arrays went
        storage = self.pool.allocate(host.nbytes)
        self.transfers.upload(np.ascontiguousarray(host).reshape(-1).view(np.uint8), storage)
        return storage

    def download(self, storage: Storage, offset: int, host: NDArray[Any]) -> None:
        self.transfers.download(storage, offset, host.reshape(-1).view(np.uint8))

    def duplicate(self, storage: Storage) -> Storage:
        copy = self.pool.allocate(sum([page.size for page in storage.pages]))
        for source, target in zip(storage.pages, copy.pages, strict=True):
            self.batch.copy(source, target)
        return copy

    def new_timer(self) -> Timer:
        return Timer(self._device, self._queue, 2 * MAX_COMMANDS)

    def _run_probe(self, kernel: Kernel, workgroups: int, operands: NDArray[Any], results: NDArray[Any]) -> None:
        given, taken = self.upload(operands), self.pool.allocate(results.nbytes)
        self.batch.dispatch(kernel, given.pages + taken.pages, 1, bytes(4), (workgroups, 1))
        self.download(taken, 0, results)


def _quickest_queue(device: Any) -> Queue:
    if backend.name() != "wgpu":
        return Queue(device)
    try:
        from gpuarray.runtime import native
    except Exception as error:  # cffi has its own for a type that is gone
        changes = [str(error)]
    else:
        if not (changes := native.changes()):
            return native.NativeQueue(device)
    message = f"gpuarray does not know this wgpu's C entry points, so calls will be slower: {'; '.join(changes)}"
    warnings.warn(message, RuntimeWarning, stacklevel=1)
    return Queue(device)


def _offered(features: Sequence[str], limits: dict[str, int], info: dict[str, Any]) -> Traits:
    # No probe can show what a compiler never does, so only the driver that the tests have run on is a candidate.
    is_nvidias = info["vendor"] == "NVIDIA" and info["backend_type"] == "Vulkan"
    page_bytes = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"], _MAX_PAGE_BYTES)
    # OpenGL sets immediates one uniform at a time, which is slower than a buffer.
    has_immediates = "immediates" in features and not info["backend_type"].startswith("OpenGL")
    return Traits(
        int64="shader-int64" in features,
        float64="shader-int64" in features and "shader-f64" in features,  # its bits are reachable only through u64
        subgroups="subgroup" in features,
        float_atomics="shader-float32-atomic" in features,
        keeps_fma=is_nvidias,
        one_step_rounds=is_nvidias,
        many_registers=is_nvidias,
        slow_memory=info["adapter_type"] != "CPU",
        caps_loops=info["adapter_type"] == "CPU",
        addresses_components=info["backend_type"] == "Vulkan",
        compiles_slowly=info["backend_type"].startswith("D3D"),
        confuses_loops=info["backend_type"].startswith("D3D"),
        # Vulkan has instructions for them. Metal, OpenGL and FXC would unpack the bytes again for each product.
        packed_dots=info["backend_type"] == "Vulkan",
        cores=_INTEGRATED_CORES if info["adapter_type"] == "IntegratedGPU" else Traits().cores,
        immediate_bytes=limits["max-immediate-size"] if has_immediates else 0,
        max_bindings=min(limits["max-storage-buffers-per-shader-stage"], _MAX_BINDINGS),
        page_bytes=largest_class_within(page_bytes),
        shared_bytes=limits["max-compute-workgroup-storage-size"],
    )
