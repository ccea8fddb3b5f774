"""Tint, Dawn's compiler, follows WGSL's specification strictly. Here it checks kernels that need not run."""

import itertools
import random

import numpy as np
import pytest
from support import ALL_DTYPES, each_dtype

import gpuarray as xp
from gpuarray import ops
from gpuarray.compiler.schedule import lowering
from gpuarray.compiler.schedule.cache import plan
from gpuarray.runtime import backend
from gpuarray.runtime.traits import Traits

pytestmark = pytest.mark.skipif(backend.name() != "dawn", reason="needs GPUARRAY_BACKEND=dawn")

WEAKEST = Traits()
NVIDIA = Traits(
    fused_fma=frozenset({32}),
    exact_float16=True,
    subgroups=True,
    keeps_fma=True,
    one_step_rounds=True,
    many_registers=True,
    slow_memory=True,
    caps_loops=False,
    addresses_components=True,
    immediate_bytes=64,
    max_bindings=16,
    shared_bytes=48 << 10,
)
#: Each takes a square matrix.
PROGRAMS = {
    "transpose": lambda x: x.T + x,
    "slices": lambda x: x[1:, ::2] * x[:-1, ::-2],
    "write": lambda x: xp.concat([x[1:], x[:1] * x[1:2]]),
    "gather": lambda x: x[xp.arange(7) % 3],
    "sum": lambda x: xp.sum(x),
    "columns": lambda x: xp.max(x, axis=0),
    "argmax": lambda x: xp.argmax(x, axis=1),
    "rows": lambda x: x * xp.sum(x, axis=1, keepdims=True),
    "scan": lambda x: xp.cumsum(x, axis=1),
    "sort": lambda x: xp.sort(x),
    "long sort": lambda x: xp.argsort(x.reshape(-1)),
    "median": lambda x: xp.partition(x.reshape(-1), 40),
    "product": lambda x: x @ x.T + x[0],
    "fft": lambda x: xp.fft.fft(x),
    "rfft": lambda x: xp.fft.rfft(x[:, 1:]),
    "attention": lambda x: ops.from_onnx("Attention")(*[x.real.reshape(1, 3, -1, 3)] * 3, is_causal=1)[0],
    "det": xp.linalg.det,
    "solve": lambda x: xp.linalg.solve(x[:9, :9], x[:9]),  # it waits for the device
    "cholesky": lambda x: xp.linalg.cholesky(x[:40, :40]),
    "qr": lambda x: xp.linalg.qr(x).Q,
    "eigh": lambda x: xp.linalg.eigh(x).eigenvectors,
    "svd": lambda x: xp.linalg.svd(x).U,
}
UFUNCS = {one.__name__: one for one in vars(xp).values() if isinstance(one, type(xp.add)) and not one.signature}


def chosen(request, cases, count):
    cases = list(cases)
    return cases if request.config.getoption("sweep") else random.Random(request.node.name).sample(cases, count)


def assert_valid(results, traits, paged=False):
    arrays = [one if one._base is None else one._base for one in (results if type(results) is tuple else [results])]
    kernels = {step.kernel for step in plan([one._node for one in arrays], traits)}
    if paged:
        kernels |= {kernel.with_pages((2,) * len(kernel.bindings)) for kernel in kernels}
    for kernel in kernels:
        source = backend.directives(kernel.features) + kernel.source
        assert "diagnostic" not in source
        assert not (errors := arrays[0].device._engine.pipelines.errors(source)), errors


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_kind_of_kernel(request, monkeypatch, name):
    dtypes = [xp.float32, xp.float64, xp.complex64]
    dtypes += [xp.int8, xp.int64, xp.float16] * (list(PROGRAMS).index(name) < list(PROGRAMS).index("fft"))
    monkeypatch.setattr(lowering, "LARGE", 1 << 12)
    for dtype, length, traits in chosen(request, itertools.product(dtypes, (9, 264), (WEAKEST, NVIDIA)), 1):
        x = xp.asarray(np.eye(length), dtype=dtype)
        assert_valid(PROGRAMS[name](x.real if name == "rfft" else x), traits, paged=dtype == xp.float32)


@pytest.mark.parametrize("shape", [(9,), (9000,), (9000, 2)], ids=str)
def test_accumulating_scatters(request, shape):
    cases = itertools.product((xp.add, xp.minimum), (xp.int64, xp.float32, xp.float64), (WEAKEST, NVIDIA))
    for function, dtype, traits in chosen(request, cases, 1):
        x = xp.asarray(np.ones(shape, dtype))
        function.at(x, xp.arange(shape[0]) // 2, x * 2)
        assert_valid(x, traits)


@each_dtype(ALL_DTYPES)
def test_each_ufunc_and_cast(request, dtype):
    x, y = (xp.asarray(np.ones(9, dtype)) for _ in range(2))
    for name, traits in chosen(request, itertools.product(UFUNCS, (WEAKEST, NVIDIA)), 3):
        try:
            results = UFUNCS[name](*(x, y)[: UFUNCS[name].nin])
        except TypeError:
            continue
        assert_valid(results, traits)
    targets = [target for target in ALL_DTYPES if target.kind == "c" or dtype.kind != "c"]
    for target, traits in chosen(request, itertools.product(targets, (WEAKEST, NVIDIA)), 1):
        assert_valid(x.astype(target), traits)


def test_tint_refuses_a_barrier_that_some_threads_may_miss():
    source = "var<private> flag: bool; @compute @workgroup_size(2) fn main() { if flag { workgroupBarrier(); } }"
    assert "uniform control flow" in xp.asarray(0).device._engine.pipelines.errors(source)
