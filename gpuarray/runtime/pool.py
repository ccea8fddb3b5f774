"""Device buffers, and the pool that recycles them."""

import bisect
import functools
import gc
import itertools
import math
import operator
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

#: Sizes are multiples of this. A kernel may read and write an array's padding.
ALIGNMENT = 256
#: Idle buffers may total this much, or a multiple of the most ever in use, as a loop may need several sizes.
_SMALLEST_POOL, _POOL_FACTOR = 256 << 20, 3

_next_rank, _RANK = itertools.count(0, -1).__next__, operator.attrgetter("rank")


class Buffer:
    __slots__ = ("handle", "lease", "rank", "size")

    def __init__(self, handle: Any, size: int) -> None:
        self.handle = handle
        self.size = size
        #: Older ones are reused first. So work that is repeated gets the same buffers, whose bind groups exist.
        self.rank = _next_rank()
        #: Only a weak reference that is alive calls back.
        self.lease: _Lease | None = None


class Storage:
    """An array's buffers, which return to the pool with the last reference to this. Most arrays have one."""

    __slots__ = ("__weakref__", "pages")

    pages: list[Buffer]


class _Lease(weakref.ref[Storage]):
    """Its callback is no Python code, unlike a `__del__`, so it cannot swallow a Ctrl-C, and it needs no lock."""

    __slots__ = ("buffer",)

    buffer: Buffer


def _class_step(nbytes: int) -> int:
    """Buffers come in 16 sizes between powers of two."""
    return max(ALIGNMENT, 1 << nbytes.bit_length() >> 5)


@functools.lru_cache(maxsize=1024)
def _size_class(nbytes: int) -> int:
    return nbytes + -nbytes % _class_step(nbytes)


def largest_class_within(limit: int) -> int:
    """A limit that padding cannot take an array past."""
    return limit - limit % _class_step(limit)


class Pool:
    """Reuse is safe at once, since the queue runs in order. Callers hold the device's lock."""

    def __init__(self, create: Callable[[int], Any], destroy: Callable[[list[Buffer]], None], page_bytes: int) -> None:
        self._create, self._destroy, self._page_bytes = create, destroy, page_bytes
        self._returned: deque[Any] = deque()
        self._give_back = self._returned.append
        #: Idle buffers by size, the size that was returned longest ago first. Each list is in the order of rank.
        self._idle: dict[int, list[Buffer]] = {}
        #: Without this, collecting an array in a reference cycle would finalise its handle along with it.
        self._all: set[Buffer] = set()
        #: The most that all buffers may total.
        self.limit: float = math.inf
        self.bytes_in_use = 0
        self.bytes_pooled = 0
        self.peak_bytes_in_use = 0
        #: Set by whoever wants to know if use has grown since. It sinks when the use falls far below it.
        self.mark: float = _SMALLEST_POOL // 4

    def allocate(self, nbytes: int) -> Storage:
        size, returned = _size_class(nbytes) if nbytes <= self._page_bytes else 0, self._returned
        storage = Storage()
        if returned and returned[0].buffer.size == size:  # the step of a loop: it passes from array to array
            buffer = returned.popleft().buffer
        else:
            if returned:
                self.collect()
            idle = self._idle.get(size)
            if not idle:
                return self._allocate_anew(nbytes)
            buffer = self._take(idle)
        buffer.lease = lease = _Lease(storage, self._give_back)
        lease.buffer, storage.pages = buffer, [buffer]
        return storage

    def _allocate_anew(self, nbytes: int) -> Storage:
        try:
            return self._allocate_pages(nbytes)
        except MemoryError:
            pass
        gc.collect()  # arrays in reference cycles may be all that is in the way
        self.shrink(0)
        try:
            return self._allocate_pages(nbytes)
        except MemoryError:
            pass
        self.shrink(0)
        bound = "" if self.limit == math.inf else f" under the memory limit of {self.limit}"
        raise MemoryError(f"the device has no room for {nbytes} more bytes{bound}; arrays hold {self.bytes_in_use}")

    def _allocate_pages(self, nbytes: int) -> Storage:
        if self.bytes_in_use + nbytes > self.limit:
            raise MemoryError
        storage = Storage()
        storage.pages = []
        for start in range(0, nbytes, self._page_bytes):
            size = _size_class(min(nbytes - start, self._page_bytes))
            if not self._idle.get(size):
                if self.bytes_in_use + self.bytes_pooled + size > self.limit:
                    raise MemoryError
                buffer = Buffer(self._create(size), size)
                self._all.add(buffer)
                self._idle[size] = [buffer]
                self.bytes_pooled += size
            buffer = self._take(self._idle[size])
            buffer.lease = lease = _Lease(storage, self._give_back)
            lease.buffer = buffer
            storage.pages.append(buffer)
        return storage

    def _take(self, idle: list[Buffer]) -> Buffer:
        buffer = idle.pop()
        self.bytes_pooled -= buffer.size
        self.bytes_in_use += buffer.size
        if self.bytes_in_use > self.peak_bytes_in_use:
            self.peak_bytes_in_use = self.bytes_in_use
        return buffer

    def collect(self) -> None:
        """Take in the buffers whose arrays have gone."""
        self._take_returned()
        if self.bytes_pooled > _SMALLEST_POOL and self.bytes_pooled > _POOL_FACTOR * self.peak_bytes_in_use:
            self.shrink(max(self.peak_bytes_in_use, _SMALLEST_POOL))

    def _take_returned(self) -> None:
        returned, by_size = self._returned, self._idle
        while returned:
            buffer = returned.popleft().buffer
            size, buffer.lease = buffer.size, None
            self.bytes_in_use -= size
            self.bytes_pooled += size
            by_size[size] = idle = by_size.pop(size, None) or []
            bisect.insort(idle, buffer, key=_RANK)
        if self.mark > _SMALLEST_POOL and math.inf > self.mark > 2 * self.bytes_in_use + _SMALLEST_POOL:
            self.mark = self.bytes_in_use + _SMALLEST_POOL // 4

    def shrink(self, limit: float) -> None:
        """Free idle buffers until they total at most `limit`."""
        self._take_returned()
        doomed = []
        for idle in self._idle.values():
            while idle and self.bytes_pooled > limit:
                doomed.append(idle.pop())
                self.bytes_pooled -= doomed[-1].size
        self._all.difference_update(doomed)
        self._destroy(doomed)
