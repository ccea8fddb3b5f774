"""The libraries that benchmarks time, behind one interface, and the timer. Those not installed are left out."""

import functools
import importlib.util
import os
import statistics
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpuarray as xp

Function = Callable[..., Any]


def _unchanged(value: Any) -> Any:
    return value


def _assign(x: Any, key: Any, values: Any) -> Any:
    x[key] = values
    return x


def _iterate(step: Function, state: Any, count: int) -> Any:
    for _ in range(count):
        state = step(state)
    return state


def _adding_with(add: Any) -> Function:
    def add_at(x: Any, indices: Any, values: Any) -> Any:
        add.at(x, indices, values)
        return x

    return add_at


_STANDARD_NAMES = """
    abs acos any arange argmax argmin argsort asin astype atan2 clip concat conj cos cumulative_sum diff einsum exp eye
    fft flip float32 floor hypot int32 int8 isnan linalg log log1p max maximum mean min minimum ones_like permute_dims
    roll searchsorted sign sin sinh sort sqrt stack std sum take_along_axis tan tanh where zeros zeros_like
"""


def _namespace(module: Any, erf: Function, add_at: Function, assign: Function = _assign) -> Any:
    standard = {name: getattr(module, name) for name in _STANDARD_NAMES.split()}
    return types.SimpleNamespace(**standard, erf=erf, add_at=add_at, assign=assign, iterate=_iterate)


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


@dataclass(frozen=True, eq=False)
class Library:
    name: str
    upload: Callable[[NDArray[Any]], Any]
    download: Callable[[Any], NDArray[Any]] = np.asarray
    #: Turns a generic function into one that queues its work.
    prepare: Callable[[Function], Function] = _unchanged
    #: Waits for the work behind a result.
    wait: Callable[[Any], Any] = _unchanged
    #: Gives the most device memory that a call takes beside its inputs.
    peak_bytes: Callable[[Callable[[], Any]], int] | None = None
    #: What the programs of workloads.py, fields/ and unseen/ call.
    namespace: Any = None
    #: Frees the memory that it caches, so that many processes fit on the device.
    release: Callable[[], Any] = int


def _gpuarray(name: str) -> Library:
    def prepare(function: Function) -> Function:
        def call(*arrays: xp.GPUArray) -> Any:
            result = function(*arrays)
            xp.evaluate(*as_tuple(result))
            return result

        runner = xp.jit(function) if "jit" in name else call
        return xp.fast_math()(runner) if "fast_math" in name else runner

    def peak_bytes(call: Callable[[], Any]) -> int:
        pool = xp.asarray(0).device._engine.pool
        earlier, pool.peak_bytes_in_use = pool.peak_bytes_in_use, (before := xp.stats().bytes_in_use)
        call()
        peak, pool.peak_bytes_in_use = pool.peak_bytes_in_use, max(earlier, pool.peak_bytes_in_use)
        return peak - before

    namespace = _namespace(xp, xp.special.erf, _adding_with(xp.add))
    return Library(name, xp.asarray, np.asarray, prepare, lambda _: xp.synchronize(), peak_bytes, namespace)


def _numpy(name: str) -> Library:
    from scipy.special import erf

    return Library(name, _unchanged, namespace=_namespace(np, erf, _adding_with(np.add)))


def _torch(name: str) -> Library:
    import array_api_compat.torch
    import torch
    import torch._inductor.config

    torch._inductor.config.compile_threads = 1  # many processes compile at once

    def compiled(function: Function) -> Function:
        torch._dynamo.config.cache_size_limit = 256
        return torch.compile(function, dynamic=False)

    def peak_bytes(call: Callable[[], Any]) -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before

    namespace = _namespace(
        array_api_compat.torch, torch.erf, lambda x, indices, values: x.index_add_(0, indices, values)
    )
    namespace.clip, namespace.where = torch.clip, torch.where  # the wrappers do more
    for creation in ("arange", "eye", "zeros"):
        setattr(namespace, creation, functools.partial(getattr(torch, creation), device="cuda"))
    return Library(
        name,
        lambda x: torch.from_numpy(x).cuda(),
        lambda x: x.cpu().numpy(),
        compiled if name == "torch.compile" else _unchanged,
        lambda _: torch.cuda.synchronize(),
        peak_bytes,
        namespace,
        torch.cuda.empty_cache,
    )


def _cupy(name: str) -> Library:
    import array_api_compat.cupy
    import cupy
    from cupyx.scipy.special import erf

    namespace = _namespace(array_api_compat.cupy, erf, _adding_with(cupy.add))
    namespace.clip = cupy.clip
    wait, release = cupy.cuda.Device().synchronize, cupy.get_default_memory_pool().free_all_blocks
    return Library(name, cupy.asarray, cupy.asnumpy, wait=lambda _: wait(), namespace=namespace, release=release)


def _jax(name: str) -> Library:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")  # no TF32
    namespace = _namespace(
        jax.numpy,
        jax.scipy.special.erf,
        lambda x, indices, values: x.at[indices].add(values),
        lambda x, key, values: x.at[key].set(values),
    )
    # For the gradient of 100 stencil steps, this beats unrolling by 1, 2 or 4. In full, it compiles for minutes.
    namespace.iterate = lambda step, state, count: jax.lax.fori_loop(0, count, lambda _, x: step(x), state, unroll=10)
    return Library(name, jax.numpy.asarray, prepare=jax.jit, wait=jax.block_until_ready, namespace=namespace)


def _tinygrad(name: str) -> Library:
    import pydawn

    os.environ.setdefault("WEBGPU_PATH", os.path.join(pydawn.__path__[0], "lib", "libwebgpu_dawn_x86_64.so"))
    os.environ["DEV"] = "WEBGPU"
    from tinygrad import Device, Tensor, TinyJit

    def reduction(method: str) -> Function:
        return lambda x, axis, keepdims=False: getattr(x, method)(axis, keepdim=keepdims)

    def assign(x: Any, key: tuple[slice, ...], values: Any) -> Any:
        margins = tuple((part.start, -part.stop) for part in key)
        return (values.ones_like().pad(margins) > 0).where(values.pad(margins), x).contiguous()

    def prepare(function: Function) -> Function:
        def realised(*arrays: Any) -> Any:
            result = function(*arrays)
            Tensor.realize(*as_tuple(result))
            return result

        return TinyJit(realised)

    namespace = types.SimpleNamespace(
        **{method: getattr(Tensor, method) for method in ("clip", "erf", "exp", "log", "sqrt", "tanh")},
        **{method: reduction(method) for method in ("argmin", "max", "mean", "sum")},
        astype=Tensor.cast,
        assign=assign,
    )
    wait = Device["WEBGPU"].synchronize
    return Library(name, lambda x: Tensor(x).realize(), Tensor.numpy, prepare, lambda _: wait(), namespace=namespace)


def webgpu_options() -> Any:
    """The options of an ONNX Runtime session on its WebGPU provider. A process may ask for them once."""
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    options = onnxruntime.SessionOptions()
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider.get_ep_name()]
    options.add_provider_for_devices(devices[:1], {})
    return options


OURS = ("gpuarray", "fast_math", "xp.jit", "fast_math+jit")
#: Each with the modules that it needs.
_LOADERS: dict[str, tuple[Callable[[str], Library], tuple[str, ...]]] = {
    **dict.fromkeys(OURS, (_gpuarray, ())),
    "NumPy": (_numpy, ("scipy",)),
    "PyTorch": (_torch, ("torch",)),
    "torch.compile": (_torch, ("torch", "triton")),
    "CuPy": (_cupy, ("cupy",)),
    "jax.jit": (_jax, ("jax",)),
    "tinygrad": (_tinygrad, ("tinygrad", "pydawn")),
}


def installed() -> list[str]:
    """PyTorch counts only if it has CUDA."""
    found = [name for name, (_, modules) in _LOADERS.items() if all(map(importlib.util.find_spec, modules))]
    has_cuda = "PyTorch" in found and importlib.import_module("torch").cuda.is_available()
    return [name for name in found if has_cuda or _LOADERS[name][0] is not _torch]


@functools.cache
def load(name: str) -> Library:
    return _LOADERS[name][0](name)


#: After a pause, a GPU ran up to four times slower for some tenths of a second.
_LONGEST_PAUSE, _WARM_UP = 0.1, 0.6
_last_timed = 0.0


def seconds(call: Callable[[], Any], wait: Callable[[Any], Any], budget: float = 0.015) -> tuple[float, Any]:
    """The time of one call, and its result: the median of 5 rounds of `budget` seconds each, after a warm-up.

    A call that gives a NumPy array and takes longer than all of that is timed once, and any other slow one twice.
    """
    global _last_timed

    def one_round(calls: int) -> tuple[float, Any]:
        started = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - started) / calls, result

    each, result = one_round(1)
    if each > 5 * budget and isinstance(as_tuple(result)[0], np.ndarray):
        return each, result
    if not isinstance(as_tuple(result)[0], np.ndarray):
        warm_at = time.perf_counter() + _WARM_UP * (time.perf_counter() - _last_timed > _LONGEST_PAUSE)
        while time.perf_counter() < warm_at:
            each = one_round(max(1, round(budget / each)))[0]
    if (each := one_round(1)[0]) > 5 * budget and (each := one_round(1)[0]) > 5 * budget:
        return each, result
    for _ in range(2):
        each = one_round(max(2, round(budget / each)))[0]
    median = statistics.median(one_round(max(2, round(budget / each)))[0] for _ in range(5))
    _last_timed = _last_timed if isinstance(as_tuple(result)[0], np.ndarray) else time.perf_counter()
    return median, result
