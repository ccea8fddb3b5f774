"""The libraries that benchmarks time, behind one interface, and the timer. Those not installed are left out."""

import contextlib
import importlib.util
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpuarray as xp

Function = Callable[..., Any]


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Library:
    name: str
    upload: Callable[[NDArray[Any]], Any]
    download: Callable[[Any], NDArray[Any]] = np.asarray
    #: Turns a generic function into one that queues its work.
    prepare: Callable[[Function], Function] = _unchanged
    #: Waits for the work behind a result.
    wait: Callable[[Any], Any] = _unchanged


def _gpuarray(name: str, mode: Callable[[], contextlib.AbstractContextManager[None]]) -> Library:
    def prepare(function: Function) -> Function:
        def call(*arrays: xp.GPUArray) -> Any:
            with mode():
                result = function(*arrays)
            xp.evaluate(result)
            return result

        return call

    return Library(name, xp.asarray, prepare=prepare, wait=lambda _: xp.synchronize())


def _torch() -> list[Library]:
    import torch

    def compiled(function: Function) -> Function:
        torch.compiler.reset()
        return torch.compile(function)

    def library(name: str, prepare: Callable[[Function], Function]) -> Library:
        wait = torch.cuda.synchronize
        return Library(name, lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy(), prepare, lambda _: wait())

    return [library("PyTorch", _unchanged), library("torch.compile", compiled)] if torch.cuda.is_available() else []


def _cupy() -> list[Library]:
    import cupy

    return [Library("CuPy", cupy.asarray, cupy.asnumpy, wait=lambda _: cupy.cuda.Device().synchronize())]


def _jax() -> list[Library]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    return [Library("jax.jit", jax.numpy.asarray, prepare=jax.jit, wait=jax.block_until_ready)]


def libraries(peers: bool) -> list[Library]:
    found = [_gpuarray("gpuarray", contextlib.nullcontext), _gpuarray("fast_math", xp.fast_math)]
    if peers:
        found.append(Library("NumPy", _unchanged))
        for module, load in (("torch", _torch), ("cupy", _cupy), ("jax", _jax)):
            found += load() if importlib.util.find_spec(module) else []
    return found


def seconds(call: Callable[[], Any], wait: Callable[[Any], Any], budget: float = 0.025) -> tuple[float, Any]:
    """The time of one call, and its result: the median of 5 rounds of `budget` seconds each, after a warm-up.

    A call that gives a NumPy array and takes longer than all of that is timed once.
    """

    def one_round(calls: int) -> tuple[float, Any]:
        started = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - started) / calls, result

    each, result = one_round(1)
    if isinstance(result, np.ndarray) and each > 5 * budget:
        return each, result
    each = one_round(2)[0]
    for _ in range(2):
        each = one_round(max(1, round(budget / each)))[0]
    return statistics.median(one_round(max(1, round(budget / each)))[0] for _ in range(5)), result
