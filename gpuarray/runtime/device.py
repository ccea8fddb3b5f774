"""Devices, and the process's register of them."""

import atexit
import contextlib
import ctypes
import dataclasses
import functools
import math
import operator
import os
import sys
import threading
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from gpuarray.runtime import adapters
from gpuarray.runtime.counters import Stats
from gpuarray.runtime.engine import Engine

FORKED = "a GPU device does not survive fork: start processes with multiprocessing's 'spawn' method"


class Device:
    """Where arrays live: the value of `x.device`. There is one for each adapter."""

    def __init__(self, index: int, portable: bool) -> None:
        self._index, self._portable = index, portable
        self._name = adapters.describe(adapters.adapters()[index]) + ", portable" * portable

    @functools.cached_property
    def _engine(self) -> Engine:
        """Opened at first use, so that listing the devices touches none of them."""
        with _opening:
            if self not in _engines:
                _engines[self] = Engine(adapters.adapters()[self._index], self._portable)
                atexit.register(_wait_at_exit, _engines[self])
            return _engines[self]

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<gpuarray device {self._index}: {self._name}>"


_opening: AbstractContextManager[Any] = threading.Lock()
_open: dict[int, Device] = {}
_engines: dict[Device, Engine] = {}
_default: Device | None = None


def open_device(index: int) -> Device:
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
        with engine.lock, engine.exclusive():
            engine.batch.finish()


def _wait_at_exit(engine: Engine) -> None:
    """A software adapter compiles and runs kernels in threads, which crash if its libraries are torn down first."""
    with contextlib.suppress(RuntimeError), engine.lock, engine.exclusive():  # the device may be lost, or a parent's
        engine.batch.wait()


def stats() -> Stats:
    """A snapshot of the counters, summed over all open devices."""
    rows = []
    for engine in list(_engines.values()):
        with engine.lock:
            if not engine.is_busy():
                with engine.exclusive():
                    engine.pool.collect()
            engine.counters.bytes_in_use = engine.pool.bytes_in_use
            engine.counters.bytes_pooled = engine.pool.bytes_pooled
            engine.counters.peak_bytes_in_use = engine.pool.peak_bytes_in_use
            rows.append(dataclasses.astuple(engine.counters))
    return Stats(*map(sum, zip(*rows, strict=True)))


def set_memory_limit(nbytes: int | None, /, *, device: Device | None = None) -> None:
    """Cap the memory that arrays and the pool take on a device, or lift the cap with None. Past it is MemoryError."""
    limit = math.inf if nbytes is None else operator.index(nbytes)
    if limit < 0:
        raise ValueError(f"a memory limit cannot be negative, and got {nbytes}")
    if not isinstance(device, Device | None):
        raise ValueError(f"{device!r} is not a gpuarray device: pass the `device` of an array")
    engine = (device or default_device())._engine
    with engine.lock, engine.exclusive():
        engine.pool.collect()
        engine.pool.limit, engine.pool.mark = limit, 0
        engine.pool.shrink(limit - engine.pool.bytes_in_use)


class _ForkedLock:
    """Stands in for every lock in a forked child, where using the device would hang."""

    def __enter__(self) -> NoReturn:
        raise RuntimeError(FORKED)

    def __exit__(self, *exception: object) -> None:
        pass


def is_forked() -> bool:
    """Whether this process was forked from one that had looked for adapters, and so can use none."""
    return isinstance(_opening, _ForkedLock)


def _note_fork() -> None:
    global _opening
    if adapters.adapters.cache_info().currsize:
        _opening = _ForkedLock()
        for engine in _engines.values():
            engine.lock = _opening
        _leave_the_driver_alone()


def _leave_the_driver_alone() -> None:
    """A child that cleans up after its parent's driver hangs (NVIDIA) or crashes (Mesa) as it exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object([adapters.adapters(), *_engines.values()]))
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc._exit, None)  # runs after Python's own exit, and before the C libraries' handlers


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
