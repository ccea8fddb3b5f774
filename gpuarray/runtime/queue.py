"""Encoding, submission and mapping, through wgpu-py's public API. `native` has a quicker way for the wgpu we know."""

import functools
import signal
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpuarray.runtime import backend


class Copy(NamedTuple):
    source: Any
    source_offset: int
    target: Any
    target_offset: int
    nbytes: int


#: A raw pipeline, a bind group, the parameters or their offset in the uniform buffer, a grid, and the pipeline's owner.
Dispatch: TypeAlias = tuple[Any, Any, bytes | int, tuple[int, int], Any]
Command: TypeAlias = Dispatch | Copy
#: Stands for something that the device has yet to do. Only the queue that gave it can wait for it.
Ticket: TypeAlias = Any
Bytes: TypeAlias = NDArray[np.uint8]
#: Copies to its first argument.
Copier: TypeAlias = Callable[[Bytes, Bytes], Any]

P = ParamSpec("P")
Result = TypeVar("Result")

LOST = "the device is lost, and its arrays with it: restart the process"
#: Those whose handlers commonly raise.
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM") if hasattr(signal, name)]


def whole_words(nbytes: int) -> int:
    return nbytes + -nbytes % 4


def device_failure(error: Exception) -> Exception:
    """The built-in exception for an error of the back end's."""
    if "device is lost" in str(error) or "[Device] is lost" in str(error):
        return RuntimeError(LOST)
    if isinstance(error, backend.library().GPUOutOfMemoryError) or "Not enough memory" in str(error):
        return MemoryError(f"the device is out of memory: {error}")
    return RuntimeError(f"the device refused a request: {error}")


def translating(method: Callable[P, Result]) -> Callable[P, Result]:
    @functools.wraps(method)
    def call(*arguments: P.args, **keywords: P.kwargs) -> Result:
        try:
            return method(*arguments, **keywords)
        except backend.library().GPUError as error:
            raise device_failure(error) from error

    return call


def _keeping_interrupts(work: Callable[[], object], *, finish: bool) -> None:
    """Raise what a signal's handler raises during `work`, even inside a callback from C, which would drop it.

    With `finish`, it is raised only once the work is done.
    """
    is_main = threading.current_thread() is threading.main_thread()  # no other runs handlers
    handlers = {number: own for number in _SIGNALS if is_main and callable(own := signal.getsignal(number))}
    raised: list[BaseException] = []

    def handle(number: int, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised.append(error)
            if not finish:
                raise

    try:
        for number in handlers:
            signal.signal(number, handle)
        work()
    finally:
        for number, own in handlers.items():
            if signal.getsignal(number) is handle:
                signal.signal(number, own)
        if raised:
            raise raised.pop()


class Queue:
    """The queue of one device. Callers hold the device's lock."""

    def __init__(self, device: Any) -> None:
        self._owner = device
        #: Dawn ignores some calls to a lost device, but a mapping always fails.
        self._is_lost = False

    def seconds_per_tick(self) -> float | None:
        """Of timestamps; None if that is unknown. Only wgpu leaves them in the GPU's own ticks."""
        return None if backend.name() == "wgpu" else 1e-9

    @translating
    def create_buffer(self, size: int, usage: str) -> Any:
        return self._owner.create_buffer(size=size, usage=usage)

    def shader_module(self, source: str) -> Any:
        return self._owner.create_shader_module(code=source)

    def raw(self, pipeline: Any) -> Any:
        """What stands for a pipeline in a Dispatch."""
        return pipeline

    @translating
    def bind_group(self, layout: Any, bindings: Sequence[tuple[int, Any, int]]) -> Any:
        """Each binding is a slot, a buffer and a size, which may not be 0."""
        entries = [
            {"binding": slot, "resource": {"buffer": buffer, "offset": 0, "size": size}}
            for slot, buffer, size in bindings
        ]
        return self._owner.create_bind_group(layout=layout, entries=entries)

    @translating
    def write(self, buffer: Any, offset: int, data: Any) -> None:
        """Takes effect before the next submission. The length of `data` is a multiple of 4."""
        self._live_queue().write_buffer(buffer, offset, data)

    @translating
    def submit(self, commands: list[Command], stamps: Any = None) -> None:
        """Empties `commands`, which run exactly once. `stamps` is a query set for each dispatch's start and end."""

        def work() -> None:
            queue, encoder, count = self._live_queue(), self._owner.create_command_encoder(), 0
            if stamps is None:
                _encode(encoder, commands, None)
            else:
                for command in commands:
                    writes = {"beginning_of_pass_write_index": count, "end_of_pass_write_index": count + 1}
                    _encode(encoder, [command], {"query_set": stamps, **writes})
                    count += 0 if isinstance(command, Copy) else 2
            queue.submit([encoder.finish()])
            commands.clear()

        _keeping_interrupts(work, finish=True)

    @translating
    def request_done(self) -> Ticket:
        """A ticket for the end of all that has been submitted."""
        return self._live_queue().on_submitted_work_done_async()

    @translating
    def request_map(self, buffer: Any, nbytes: int) -> Ticket:
        """`buffer` must be unmapped, and every command that uses it submitted. Gives a ticket for reading it."""
        return buffer.map_async("READ", 0, nbytes)

    def mapped(self, ticket: Ticket, buffer: Any, nbytes: int) -> Any:
        """Waits for the memory, which is valid until `unmap`."""
        self.wait(ticket)
        return buffer.read_mapped(0, nbytes, copy=False)

    @translating
    def fill(self, staging: Any, data: Bytes, copy: Copier) -> None:
        """Write the start of a buffer that can be mapped, once the device has done with it."""
        self.wait(staging.map_async("WRITE", 0, whole_words(data.size)))
        staging.write_mapped(data)  # the public API lends no memory for `copy` to write to
        staging.unmap()

    @translating
    def wait(self, ticket: Ticket) -> None:
        try:
            _keeping_interrupts(ticket.sync_wait, finish=False)
        except RuntimeError as error:
            if not str(error).startswith(("Could not map", "Queue work done")):
                raise  # it is a signal handler's
            self._is_lost = True
            raise RuntimeError(LOST) from error

    @translating
    def unmap(self, buffer: Any) -> None:
        buffer.unmap()

    def _live_queue(self) -> Any:
        if self._is_lost:
            raise RuntimeError(LOST)
        return self._owner.queue


def _encode(encoder: Any, commands: Sequence[Command], timestamp_writes: dict[str, Any] | None) -> None:
    compute = None
    for command in commands:
        if isinstance(command, Copy):
            if compute is not None:
                compute.end()
            compute = None
            encoder.copy_buffer_to_buffer(*command)
            continue
        pipeline, bind_group, parameters, grid, _ = command
        compute = compute or encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        compute.set_pipeline(pipeline)
        if isinstance(parameters, bytes):
            compute.set_bind_group(0, bind_group)
            compute.set_immediates(0, parameters, data_size=len(parameters))
        else:
            compute.set_bind_group(0, bind_group, [parameters])
        compute.dispatch_workgroups(*grid)
    if compute is not None:
        compute.end()
