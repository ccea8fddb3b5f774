"""Copies between host and device, through staging buffers that take turns so that both sides keep busy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuarray.runtime.batch import Batch
from gpuarray.runtime.native import Copy, Queue
from gpuarray.runtime.pool import Buffer

_CHUNK_BYTES = 8 << 20
#: `write_buffer` is quicker for little data, but it allocates, and running out of memory there loses the device.
_DIRECT_BYTES = 1 << 20


def _whole_words(nbytes: int) -> int:
    return nbytes + -nbytes % 4


class Transfers:
    """Callers hold the device's lock."""

    def __init__(self, device: Any, queue: Queue, batch: Batch) -> None:
        self._device, self._queue, self._batch = device, queue, batch
        # A transfer takes its pair out, so one that is interrupted leaves no half-mapped buffer behind.
        self._staging: dict[str, list[Any]] = {}

    def _take(self, usage: str) -> list[Any]:
        pair = self._staging.pop(usage, None)
        return pair or [self._device.create_buffer(size=_CHUNK_BYTES, usage=usage) for _ in range(2)]

    def upload(self, data: NDArray[np.uint8], target: Buffer) -> None:
        if data.size <= _DIRECT_BYTES:
            if target.batch == self._batch.number:
                self._batch.submit()  # or the commands recorded for its last owner would run after this write
            self._queue.write(target.handle, 0, data.tobytes() + bytes(-data.size % 4))
            return
        usage = "MAP_WRITE|COPY_SRC"
        pair = self._take(usage)
        for turn, start in enumerate(range(0, data.size, _CHUNK_BYTES)):
            chunk, staging = data[start : start + _CHUNK_BYTES], pair[turn % 2]
            nbytes = _whole_words(chunk.size)
            ticket = self._queue.request_map(staging, nbytes, writable=True)
            np.frombuffer(self._queue.mapped(ticket, staging, nbytes), np.uint8, chunk.size)[:] = chunk
            self._queue.unmap(staging)
            self._batch.record(Copy(staging, 0, target.handle, start, nbytes), [target])
            self._batch.submit()
        self._staging[usage] = pair

    def download(self, source: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        """Fill `data` from byte `offset` of `source`, which need not be aligned."""
        usage = "MAP_READ|COPY_DST"
        pair = self._take(usage)
        skipped, step = offset % 4, _CHUNK_BYTES - 4
        chunks = [data[start : start + step] for start in range(0, data.size, step)]

        def request(turn: int) -> int:
            nbytes, staging = _whole_words(skipped + chunks[turn].size), pair[turn % 2]
            self._batch.record(Copy(source.handle, offset - skipped + turn * step, staging, 0, nbytes), [])
            self._batch.submit()
            return self._queue.request_map(staging, nbytes, writable=False)

        tickets = [request(0)]
        for turn, chunk in enumerate(chunks):
            if turn + 1 < len(chunks):
                tickets.append(request(turn + 1))
            memory = self._queue.mapped(tickets[turn], pair[turn % 2], _whole_words(skipped + chunk.size))
            chunk[:] = np.frombuffer(memory, np.uint8, chunk.size, skipped)
            self._queue.unmap(pair[turn % 2])
        self._staging[usage] = pair
