"""Key-value caches: outputs that are fed back, and come out a little longer each time.

A model joins the old part to the new, which would copy it all for each token. Here a cache lies at the start of a
larger buffer, and only the new part is written. Its earlier, shorter versions are views of the same buffer, so they
are all read-only.
"""

import functools
import math
import weakref
from typing import Any

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import Primitive, bind
from gpuarray.core.primitives import views
from gpuarray.graph.layout import Layout, Shape

#: A buffer has room for at least this many entries, if they take no more bytes than this.
_LEAST_ENTRIES, _SPARE_BYTES = 128, 4 << 20


class Caches:
    """Of one session. As an interpreter of primitives, it turns the joins of caches into writes."""

    def __init__(self) -> None:
        #: What the session has returned, by identity, but for the views of buffers.
        self._returned = weakref.WeakValueDictionary[int, GPUArray]()
        #: By the identity of each buffer, the layout of its longest version. Only that one may grow where it is.
        self._newest: dict[int, Layout] = {}

    def note_returned(self, outputs: list[Any]) -> None:
        self._returned.update({id(y): y for y in outputs if type(y) is GPUArray and y._base is None})

    def was_returned(self, x: Any) -> bool:
        return id(x) in self._returned or (type(x) is GPUArray and id(x._base) in self._newest)

    def is_newest(self, x: Any) -> bool:
        return type(x) is GPUArray and self._newest.get(id(x._base), False) is x._layout

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.name != "concatenate" or len(arguments) != 3 or not self.was_returned(arguments[0]):
            return bind(primitive, *arguments)
        past, new, axis = arguments
        start, stop = past.shape[axis], past.shape[axis] + new.shape[axis]
        buffer = self.take_buffer(past, axis, stop)
        buffer[(slice(None),) * axis + (slice(start, stop),)] = new
        return self.front(buffer, axis, stop)

    def take_buffer(self, past: GPUArray, axis: int, length: int) -> GPUArray:
        """One that starts with `past`, has room for `length` entries, and may be written behind `past`."""
        buffer, own = past._root, past._layout
        # Of threads that continue the same version, only one finds it.
        may_grow = self.is_newest(past) and self._newest.pop(id(buffer), None) is own
        if may_grow and length <= buffer._shape[axis] and own == _front(buffer._shape, axis, past._shape[axis]):
            return buffer
        before, after = past.shape[:axis], past.shape[axis + 1 :]
        entry_bytes = max(math.prod(before + after) * past.dtype.itemsize, 1)
        capacity = max(1 << length.bit_length(), min(_LEAST_ENTRIES, _SPARE_BYTES // entry_bytes))
        buffer = xp.zeros((*before, capacity, *after), dtype=past.dtype, device=past.device)
        buffer[(slice(None),) * axis + (slice(past.shape[axis]),)] = past
        xp.evaluate(buffer)  # alone, so that the step's own plan is the same as if there had been room
        weakref.finalize(buffer, self._newest.pop, id(buffer), None)
        return buffer

    def front(self, buffer: GPUArray, axis: int, length: int) -> GPUArray:
        """The newest version of the cache in a buffer."""
        layout = self._newest[id(buffer)] = _front(buffer._shape, axis, length)
        return views.view(buffer, layout, read_only=True)


@functools.lru_cache(maxsize=16)
def _front(shape: Shape, axis: int, length: int) -> Layout:
    return Layout((*shape[:axis], length, *shape[axis + 1 :]), Layout.dense(shape).strides)
