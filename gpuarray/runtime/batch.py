"""Records commands, so that many share one submission."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from gpuarray.runtime.counters import Stats
from gpuarray.runtime.kernel import Call, Kernel
from gpuarray.runtime.pipelines import Pipelines
from gpuarray.runtime.pool import ALIGNMENT, Buffer
from gpuarray.runtime.queue import Command, Copy, Queue, Ticket
from gpuarray.runtime.timing import Timer

#: A submission costs about as much as ten dispatches.
MAX_COMMANDS = 128
#: Work over this many bytes takes longer than submitting it, so the device should start on it.
_EAGER_BYTES = 256 << 20
#: About the most that one workgroup moves, so that a small write to a large array does not count as large work.
_WORKGROUP_BYTES = 256 << 10
#: Each submission also stalls a fast device. So while they come in quick succession, each waits for twice the work.
_PATIENT_BYTES, _QUICK_SECONDS = 2 << 30, 0.01
#: Twice this many submissions may be unfinished, which bounds the host memory behind a loop that reads nothing.
_PACE = 16
_MAX_BIND_GROUPS = 4096
_UNIFORM_BYTES = 256 << 10
#: Data up to this size may travel among the parameters.
_CARRIED_BYTES = 16 << 10

#: All that a kernel and its buffers decide of a dispatch: the raw pipeline, its owner, the bind group, the size of the
#: parameters if they travel with the dispatch, and that of the buffers.
_Prepared: TypeAlias = tuple[Any, Any, Any, int | None, int]


def _aligned(nbytes: int) -> int:
    return nbytes + -nbytes % ALIGNMENT


class Batch:
    """The commands that are waiting to be submitted. Callers hold the device's lock."""

    def __init__(self, queue: Queue, pipelines: Pipelines, counters: Stats) -> None:
        self._queue, self._pipelines, self._counters = queue, pipelines, counters
        self._uniform_buffer = queue.create_buffer(_UNIFORM_BYTES, "UNIFORM|COPY_SRC|COPY_DST")
        self._bind_groups: dict[tuple[Any, ...], Any] = {}
        self._prepared: dict[tuple[Any, ...], _Prepared] = {}
        self._compilations = 0
        self._commands: list[Command] = []
        #: The buffers that those commands use.
        self._used: set[Buffer] = set()
        self._uniforms = bytearray()
        self._bytes = self._written = 0
        self._patience, self._last_full = _EAGER_BYTES, 0.0
        self._milestone: Ticket | None = None
        self._submissions = 0
        #: The commands so far. No Ctrl-C can come between counting one and keeping it.
        self.recorded = 0
        #: While there is one, it submits the commands.
        self.timer: Timer | None = None
        #: Gives what to dispatch in place of a kernel that has rivals. See `tuning`.
        self.choose: Callable[[Call, Sequence[Buffer], int], Call] | None = None

    def dispatch(
        self, kernel: Kernel, buffers: Sequence[Buffer], writable: int, parameters: bytes, grid: tuple[int, int]
    ) -> None:
        """Record a kernel. It writes the last `writable` of its buffers."""
        if kernel.rivals is not None and self.choose is not None:
            kernel, parameters, grid = self.choose((kernel, parameters, grid), buffers, writable)
        key = (kernel.source, len(parameters), *buffers)
        raw, owner, bind_group, immediate_bytes, nbytes = self._prepared.get(key) or self._prepare(
            key, kernel, buffers, writable
        )
        passed = parameters if len(parameters) == immediate_bytes else self._passed(parameters, immediate_bytes)
        self._counters.dispatches += 1
        most = grid[0] * grid[1] * _WORKGROUP_BYTES
        self.record((raw, bind_group, passed, grid, owner), buffers, nbytes if nbytes < most else most)

    def _passed(self, parameters: bytes, immediate_bytes: int | None) -> bytes | int:
        """The parameters at the size that the pipeline takes, or their offset in the uniform buffer."""
        if immediate_bytes:
            return parameters[:immediate_bytes].ljust(immediate_bytes, b"\0")
        return self._place(parameters)

    def _place(self, data: bytes) -> int:
        """Its offset in the uniform buffer, for the next command."""
        size = _aligned(len(data))
        if len(self._uniforms) + size > _UNIFORM_BYTES:
            self.submit()
        offset = len(self._uniforms)
        self._uniforms += data.ljust(size, b"\0")
        return offset

    def _prepare(self, key: tuple[Any, ...], kernel: Kernel, buffers: Sequence[Buffer], writable: int) -> _Prepared:
        handle, layout, immediate_bytes = self._pipelines.get(kernel, len(buffers), writable)
        # After a compilation the kernels in use must ask again, or `Pipelines` would take them for the stalest.
        if self._counters.compilations != self._compilations or len(self._prepared) >= _MAX_BIND_GROUPS:
            self._compilations = self._counters.compilations
            self._prepared.clear()
        bind_group = self._bind_group(layout, buffers, 0 if immediate_bytes else _aligned(key[1]))
        nbytes = sum([buffer.size for buffer in buffers])
        prepared = self._prepared[key] = self._queue.raw(handle), handle, bind_group, immediate_bytes or None, nbytes
        return prepared

    def _bind_group(self, layout: Any, buffers: Sequence[Buffer], uniform_bytes: int) -> Any:
        key = (layout, uniform_bytes, *buffers)
        if key not in self._bind_groups:
            if len(self._bind_groups) >= _MAX_BIND_GROUPS:
                self._bind_groups.clear()
            bindings = [(slot, buffer.handle, buffer.size) for slot, buffer in enumerate(buffers, 1)]
            if uniform_bytes:
                bindings.append((0, self._uniform_buffer, uniform_bytes))
            self._bind_groups[key] = self._queue.bind_group(layout, bindings)
        return self._bind_groups[key]

    def copy(self, source: Buffer, target: Buffer) -> None:
        self.record(Copy(source.handle, 0, target.handle, 0, source.size), [source, target], 2 * source.size)

    def write(self, target: Buffer, data: bytes) -> None:
        """Whole words, to the start of a buffer. The commands that are recorded for its last owner run first."""
        if target in self._used:
            if len(data) <= _CARRIED_BYTES:  # or a loop that makes a small array at each step would submit at each
                offset = self._place(data)
                return self.record(Copy(self._uniform_buffer, offset, target.handle, 0, len(data)), [target], len(data))
            self.submit()
        self._queue.write(target.handle, 0, data)
        self._written += max(target.size, _EAGER_BYTES // MAX_COMMANDS)  # it holds host memory until a submission
        if self._written >= _EAGER_BYTES:
            self.submit()

    def record(self, command: Command, buffers: Sequence[Buffer], nbytes: int) -> None:
        """`nbytes` is how much of the buffers it may move."""
        self._used.update(buffers)
        self._bytes += nbytes
        self.recorded += 1
        self._commands.append(command)
        if len(self._commands) >= MAX_COMMANDS:
            self.submit()
        elif self._bytes >= _EAGER_BYTES:
            self._submit_if_due()

    def _submit_if_due(self) -> None:
        patience = self._patience if time.perf_counter() - self._last_full < _QUICK_SECONDS else _EAGER_BYTES
        if self._bytes >= patience:
            self.submit()
            self._patience, self._last_full = min(2 * patience, _PATIENT_BYTES), time.perf_counter()

    def submit(self) -> None:
        if self._uniforms:
            self._queue.write(self._uniform_buffer, 0, self._uniforms)
        (self.timer or self._queue).submit(self._commands)
        self._uniforms, self._bytes, self._written, self._patience = bytearray(), 0, 0, _EAGER_BYTES
        self._used.clear()
        self._submissions += 1
        if not self._submissions % _PACE:
            passed, self._milestone = self._milestone, self._queue.request_done()
            if passed is not None:
                self._queue.wait(passed)

    def finish(self) -> None:
        if self._commands or self._written:
            self.submit()
        self.wait()

    def wait(self) -> None:
        """For what has been submitted."""
        self._queue.wait(self._queue.request_done())

    def destroy(self, buffers: list[Buffer]) -> None:
        """Free buffers. Submitting a command that names a destroyed one would abort the process."""
        self.finish()
        self._bind_groups.clear()
        self._prepared.clear()
        for buffer in buffers:
            buffer.handle.destroy()
