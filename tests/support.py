"""Inputs and assertions that many tests share."""

import contextlib
import dataclasses
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import gpuarray as xp
from gpuarray.runtime.device import Device

INTEGERS = [xp.int8, xp.int16, xp.int32, xp.int64, xp.uint8, xp.uint16, xp.uint32, xp.uint64]
FLOATS = [xp.float8_e4m3fn, xp.float8_e5m2, xp.bfloat16, xp.float16, xp.float32, xp.float64]
COMPLEXES = [xp.complex64, xp.complex128]
ALL_DTYPES = [xp.bool, *INTEGERS, *FLOATS, *COMPLEXES]


def each_dtype(dtypes, name="dtype"):
    return pytest.mark.parametrize(name, dtypes, ids=str)


def edge_values(dtype):
    """The values of a real dtype at which implementations go wrong."""
    if dtype == xp.bool:
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        near = [base + step for base in (0, 8, 16, 32, 64, 2**24, 2**31, 2**32, 2**53) for step in (-1, 0, 1)]
        values = {limits.min, limits.min + 1, limits.max - 1, limits.max, 2, 3, -3, *near, *(-n for n in near)}
        return np.array(sorted(n for n in values if limits.min <= n <= limits.max), dtype)
    info = ml_dtypes.finfo(dtype)
    least, normal, eps, most = map(float, (info.smallest_subnormal, info.smallest_normal, info.eps, info.max))
    sizes = [0, least, 3 * least, normal - least, normal, normal + least, normal / eps, normal**0.5, eps, 0.1, 0.5]
    sizes += [0.5 - eps / 4, 1 - eps / 2, 1, 1 + eps, 1.5, 2 - eps, 2, 2.5, 3, 1 / eps - 0.5, 1 / eps + 1, most**0.5]
    sizes += [most / 2, most, np.inf, np.nan]
    with np.errstate(all="ignore"):
        return np.array(sizes + [-float(size) for size in sizes]).astype(dtype)


def random_bits(dtype, count, seed=0):
    """Every bit pattern is as likely as any other."""
    generator = np.random.default_rng(seed)
    if dtype == xp.bool:
        return generator.random(count) < 0.5
    return np.frombuffer(generator.bytes(count * dtype.itemsize), dtype).copy()


def tied_values(dtype, count, seed=0):
    """Edge values and random bits in any order, most of them more than once."""
    if dtype in COMPLEXES:
        return tied_values(np.finfo(dtype).dtype, 2 * count, seed).view(dtype)
    generator, edges = np.random.default_rng(seed), edge_values(dtype)
    pool = np.concatenate([np.tile(edges, 1 + count // (4 * edges.size)), random_bits(dtype, count // 4, seed)])
    return generator.choice(pool, count)


def sortable(host):
    """The same numbers in a dtype that NumPy orders, which those of ml_dtypes are not once they hold NaN."""
    with np.errstate(invalid="ignore"):
        return host.astype(np.float32) if host.dtype in FLOATS and host.itemsize < 4 else host


def operand_pairs(dtype, count=8192):
    """All pairs of edge values, then random bits, neighbours, and numbers of every size down to the subnormal."""
    edges = edge_values(dtype)
    left, right = [np.repeat(edges, edges.size)], [np.tile(edges, edges.size)]
    left.append(random_bits(dtype, count, 1))
    right.append(random_bits(dtype, count, 2))
    generator = np.random.default_rng(3)
    if dtype in INTEGERS:
        for side in (left, right):
            side.append(side[1] >> generator.integers(0, 8 * dtype.itemsize, count).astype(dtype))
    elif dtype in FLOATS:
        info, code = ml_dtypes.finfo(dtype), f"u{dtype.itemsize}"
        left.append(left[1])
        right.append((left[1].view(code) ^ generator.integers(0, 8, count).astype(code)).view(dtype))
        normal = float(info.smallest_normal)
        for scales in ((1, 1), (normal, normal), (normal, 1), (normal**0.5, normal**0.5), (float(info.max) / 4, 1)):
            for side, scale in zip((left, right), scales, strict=True):
                with np.errstate(all="ignore"):
                    side.append((generator.standard_normal(count) * scale).astype(dtype))
    return np.concatenate(left), np.concatenate(right)


def assert_same(got, want, *inputs):
    """The same shape, dtype and bits, NaN payloads aside. A failure shows the `inputs` behind it."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype in COMPLEXES:
        assert_same(got.real, want.real, *inputs)
        assert_same(got.imag, want.imag, *inputs)
        return
    code = f"u{want.dtype.itemsize}"
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero((got.view(code) != want.view(code)) & ~((got != got) & (want != want)))
    examples = [([x.flat[at] for x in inputs], got.flat[at], want.flat[at]) for at in wrong[:5]]
    assert not wrong.size, f"{wrong.size} of {want.size} differ; (inputs, got, wanted): {examples}"


@contextlib.contextmanager
def counting():
    """Gives an object that holds, after the block, how far each of `xp.stats()` moved."""
    change, before = types.SimpleNamespace(), dataclasses.asdict(xp.stats())
    yield change
    vars(change).update({name: value - before[name] for name, value in dataclasses.asdict(xp.stats()).items()})


def new_device():
    """The default adapter, opened again, so that a test may change or break it."""
    default = xp.asarray(0).device
    return Device(default._index, default._portable)


def run_in_threads(work, count):
    """Calls `work` with each number below `count`, all at once. The threads switch often, so that races show."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(work, range(count)))
    finally:
        sys.setswitchinterval(interval)
