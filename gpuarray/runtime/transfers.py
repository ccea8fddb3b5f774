"""Copies between host and device, through staging buffers that take turns so that both sides keep busy."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpuarray.runtime.batch import Batch
from gpuarray.runtime.pool import Buffer, Pool, Storage
from gpuarray.runtime.queue import Bytes, Copier, Copy, Queue, Ticket, whole_words

#: Two leave room in wgpu's block of 64 MiB. If it were full, each `write_buffer` would take a new one.
_CHUNK_BYTES = 24 << 20
#: `write_buffer` is quicker for little data, but it allocates, and running out of memory there loses the device.
_DIRECT_BYTES = 1 << 20
#: One core moves a third of what the bus can.
_COPYING_THREADS = min(os.cpu_count() or 1, 6)
_THREADED_BYTES = 16 << 20
_UP, _DOWN = "MAP_WRITE|COPY_SRC", "MAP_READ|COPY_DST"


def _chunks(storage: Storage, offset: int, data: Bytes) -> list[tuple[Buffer, int, Bytes]]:
    """Cuts the data that lies at `offset` into pieces, each with its page and its offset there."""
    chunks, page_bytes, done = [], storage.pages[0].size, 0
    while done < data.size:
        page, start = divmod(offset + done, page_bytes)
        chunk = data[done : done + min(_CHUNK_BYTES - start % 4, page_bytes - start)]
        chunks.append((storage.pages[page], start, chunk))
        done += chunk.size
    return chunks


@contextmanager
def _copier(nbytes: int) -> Iterator[Copier]:
    """Leaving waits for the threads, also after Ctrl-C."""
    if nbytes < _THREADED_BYTES:
        yield np.copyto
        return
    with ThreadPoolExecutor(_COPYING_THREADS) as threads:
        yield lambda *pair: list(threads.map(np.copyto, *[np.array_split(side, _COPYING_THREADS) for side in pair]))


class Transfers:
    """Callers hold the device's lock."""

    def __init__(self, queue: Queue, batch: Batch, pool: Pool) -> None:
        self._queue, self._batch, self._pool = queue, batch, pool
        # A transfer takes its buffers out, so one that is interrupted leaves none behind half-mapped.
        self._staging: dict[str, list[Any]] = {}
        self._small_staging: Any = None

    def _take(self, usage: str) -> list[Any]:
        return self._staging.pop(usage, None) or [self._create(_CHUNK_BYTES, usage) for _ in range(2)]

    def _create(self, nbytes: int, usage: str) -> Any:
        try:
            return self._queue.create_buffer(nbytes, usage)
        except MemoryError:
            self._pool.shrink(0)  # an integrated GPU has one memory for both
            return self._queue.create_buffer(nbytes, usage)

    def upload(self, data: Bytes, target: Storage) -> None:
        if data.size <= _DIRECT_BYTES:
            return self._batch.write(target.pages[0], data.tobytes() + bytes(-data.size % 4))
        pair = self._take(_UP)
        with _copier(data.size) as copy:
            for turn, (page, start, chunk) in enumerate(_chunks(target, 0, data)):
                staging, nbytes = pair[turn % 2], whole_words(chunk.size)
                self._queue.fill(staging, chunk, copy)
                self._batch.record(Copy(staging, 0, page.handle, start, nbytes), [page], nbytes)
                self._batch.submit()
        self._staging[_UP] = pair

    def download(self, source: Storage, offset: int, data: Bytes) -> None:
        """Fill `data` from byte `offset` of `source`, which need not be aligned."""
        if data.size < _DIRECT_BYTES - 4 and len(source.pages) == 1:
            staging, self._small_staging = self._small_staging, None
            staging = staging or self._create(_DIRECT_BYTES, _DOWN)
            self._receive(self._request(staging, source.pages[0], offset, data), staging, offset, data, np.copyto)
            self._small_staging = staging
            return
        pair, chunks = self._take(_DOWN), _chunks(source, offset, data)
        tickets = [self._request(pair[0], *chunks[0])]
        with _copier(data.size) as copy:
            for turn, (_, start, chunk) in enumerate(chunks):
                if turn + 1 < len(chunks):
                    tickets.append(self._request(pair[(turn + 1) % 2], *chunks[turn + 1]))
                self._receive(tickets[turn], pair[turn % 2], start, chunk, copy)
        self._staging[_DOWN] = pair

    def _request(self, staging: Any, page: Buffer, start: int, chunk: Bytes) -> Ticket:
        nbytes = whole_words(start % 4 + chunk.size)
        self._batch.record(Copy(page.handle, start - start % 4, staging, 0, nbytes), (), nbytes)
        self._batch.submit()
        return self._queue.request_map(staging, nbytes)

    def _receive(self, ticket: Ticket, staging: Any, start: int, chunk: Bytes, copy: Copier) -> None:
        memory = self._queue.mapped(ticket, staging, whole_words(start % 4 + chunk.size))
        copy(chunk, np.frombuffer(memory, np.uint8, chunk.size, start % 4))
        self._queue.unmap(staging)
