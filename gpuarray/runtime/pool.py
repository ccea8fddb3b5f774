"""Device buffers, and the pool that recycles them."""

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

#: Sizes and binding offsets are multiples of this. A kernel may read and write an array's padding.
ALIGNMENT = 256
#: Idle buffers may total as much as was ever in use at once, within these bounds.
_POOL_BOUNDS = (256 << 20, 8 << 30)

_serials = itertools.count()


class Buffer:
    __slots__ = ("batch", "handle", "serial", "size")

    def __init__(self, handle: Any, size: int) -> None:
        self.handle = handle
        self.size = size
        self.serial = next(_serials)
        #: The number of the last batch of commands that uses it.
        self.batch = -1


class Storage:
    """The lease of a buffer, which returns to the pool with the last reference."""

    __slots__ = ("__weakref__", "_returned", "buffer")

    def __init__(self, buffer: Buffer, returned: deque[Buffer]) -> None:
        self.buffer = buffer
        self._returned = returned

    def __del__(self) -> None:
        # This can run at any point of any thread, so it takes no lock and only leaves a note.
        self._returned.append(self.buffer)


def _class_step(nbytes: int) -> int:
    """Buffers come in 16 sizes between powers of two."""
    return max(ALIGNMENT, 1 << nbytes.bit_length() >> 5)


def largest_class_within(limit: int) -> int:
    """A limit that padding cannot take an array past."""
    return limit - limit % _class_step(limit)


class Pool:
    """Reuse is safe at once, since the queue runs in order. Callers hold the device's lock."""

    def __init__(self, create: Callable[[int], Any], destroy: Callable[[list[Buffer]], None]) -> None:
        self._create, self._destroy = create, destroy
        self._returned: deque[Buffer] = deque()
        #: Idle buffers by size, the size that was returned longest ago first.
        self._idle: dict[int, list[Buffer]] = {}
        #: Without this, collecting an array in a reference cycle would finalise its handle along with it.
        self._all: set[Buffer] = set()
        self._cap = _POOL_BOUNDS[0]
        self.bytes_in_use = 0
        self.bytes_pooled = 0

    def allocate(self, nbytes: int) -> Storage:
        self.collect()
        size = nbytes + -nbytes % _class_step(nbytes)
        idle = self._idle.get(size)
        if idle:
            buffer = idle.pop()
            self.bytes_pooled -= size
        else:
            buffer = Buffer(self._create_or_make_room(size), size)
            self._all.add(buffer)
        self.bytes_in_use += size
        if self.bytes_in_use > self._cap:
            self._cap = min(self.bytes_in_use, _POOL_BOUNDS[1])
        return Storage(buffer, self._returned)

    def collect(self) -> None:
        """Take in the buffers whose arrays have gone."""
        while self._returned:
            buffer = self._returned.popleft()
            self.bytes_in_use -= buffer.size
            self.bytes_pooled += buffer.size
            self._idle[buffer.size] = idle = self._idle.pop(buffer.size, [])
            idle.append(buffer)
        if self.bytes_pooled > self._cap:
            self._shrink(self._cap)

    def _create_or_make_room(self, size: int) -> Any:
        try:
            return self._create(size)
        except MemoryError:
            self._shrink(0)
        try:
            return self._create(size)
        except MemoryError:
            raise MemoryError(
                f"the device has no room for {size} more bytes; arrays hold {self.bytes_in_use}"
            ) from None

    def _shrink(self, limit: int) -> None:
        doomed = []
        for idle in self._idle.values():
            while idle and self.bytes_pooled > limit:
                doomed.append(idle.pop())
                self.bytes_pooled -= doomed[-1].size
        self._destroy(doomed)
        self._all.difference_update(doomed)
