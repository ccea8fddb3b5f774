"""Stable sorts, by merging and by radix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ALL_DTYPES, assert_same, counting, each_dtype, random_bits, sortable, tied_values

import gpuarray as xp
from gpuarray.compiler.kernels.sort.kernel import MERGED, TILE
from gpuarray.compiler.schedule.steps import sort


@pytest.fixture(params=["merging", "radix"])
def method(request, monkeypatch):
    """How long rows are sorted. Steps are remembered by the traits, so each method has its own."""
    engine = xp.asarray(0).device._engine
    changes = {"cores": 1 << 12} if request.param == "merging" else {"cores": 1}
    monkeypatch.setattr(engine, "traits", engine.traits._replace(**changes))
    monkeypatch.setattr(sort, "_MERGED_KEYS", sort._MERGED_KEYS * (request.param == "merging"))
    return request.param


def stable_order(host, axis, descending):
    if not descending:
        return np.argsort(sortable(host), axis, stable=True)
    return host.shape[axis] - 1 - np.flip(np.argsort(np.flip(sortable(host), axis), axis, stable=True), axis)


def check(host, axis=-1, descending=False):
    x, order = xp.asarray(host), stable_order(host, axis, descending)
    assert_same(xp.argsort(x, axis=axis, descending=descending), order)
    values = np.asarray(xp.sort(x, axis=axis, descending=descending))
    assert (values.shape, values.dtype) == (host.shape, host.dtype)
    assert values.tobytes() == np.take_along_axis(host, order, axis).tobytes()


@each_dtype(ALL_DTYPES)
@pytest.mark.parametrize("descending", [False, True])
def test_every_dtype_is_stable_and_keeps_its_bits(dtype, descending, method):
    for length in (501, 2 * TILE + 77):
        check(tied_values(dtype, length), descending=descending)


@pytest.mark.parametrize("length", [0, 1, 2, 3, 255, 257, TILE - 1, TILE, TILE + 1, 2 * TILE, 300_001])
def test_lengths(length):
    check(random_bits(xp.uint32, length))


@pytest.mark.parametrize("shape", [(MERGED * TILE,), (3, MERGED * TILE + 1), (300_001,)], ids=str)
def test_rows_of_many_tiles(shape, method):
    check(random_bits(xp.uint32, int(np.prod(shape))).reshape(shape) >> 18)


@pytest.mark.parametrize("shape", [(3000, 3), (5, 700), (3, TILE + 5, 2), (4, 1, 6), (0, 3), (2, 0)], ids=str)
@each_dtype([xp.int16, xp.int64])
def test_every_axis(shape, dtype, method):
    host = tied_values(dtype, int(np.prod(shape))).reshape(shape)
    for axis in range(len(shape)):
        check(host, axis)


@given(st.integers(1, 9), st.integers(1, 3 * TILE), st.integers(0, 32), st.booleans())
def test_any_rows_with_any_number_of_ties(method, rows, length, dropped, descending):
    keys = random_bits(xp.uint32, rows * length).astype(np.uint64) >> dropped
    check(~keys.astype(np.uint32).reshape(rows, length), descending=descending)


def test_views_and_lazy_operands():
    host = tied_values(xp.int32, 600).reshape(20, 30)
    assert_same(xp.sort(~xp.asarray(host)[::-2, 1:], axis=0), np.sort(~host[::-2, 1:], 0))
    assert_same(xp.sort(xp.asarray(host), axis=None), np.sort(host, None))
    assert_same(xp.argsort(xp.zeros(5), descending=True), np.arange(5))


def test_the_result_is_a_copy():
    x = xp.asarray([5])
    result = xp.sort(x)
    x[0] = 1
    assert int(result[0]) == 5


@pytest.mark.parametrize(("dtype", "passes"), [(xp.bool, 1), (xp.int8, 2), (xp.bfloat16, 4), (xp.float32, 8)], ids=str)
def test_narrow_dtypes_take_fewer_passes(dtype, passes):
    kernels = xp.explain(xp.sort(xp.zeros(1 << 22, dtype=dtype))).kernels
    assert sum(kernel.operations == ("move keys",) for kernel in kernels) == passes


def test_words_are_sorted_without_their_indices(method):
    short, long = (xp.sort(xp.asarray(random_bits(xp.float32, length))) for length in (TILE, MERGED * TILE))
    assert len(xp.explain(short).kernels) == 1
    assert len(xp.explain(long).kernels) == (2 if method == "merging" else 8 * 3)


@pytest.mark.parametrize("descending", [False, True])
def test_their_derivatives_follow_the_stable_order(descending):
    host, weights = np.random.default_rng(0).integers(0, 4, (2, 5, 9)).astype(np.float32)
    order, want = stable_order(host, 0, descending), np.empty_like(host)
    np.put_along_axis(want, order, weights, 0)
    function, x = lambda x: xp.sort(x, axis=0, descending=descending), xp.asarray(host)
    assert_same(xp.vjp(function, x)[1](xp.asarray(weights))[0], want)
    assert_same(xp.jvp(function, (x,), (xp.asarray(weights),))[1], np.take_along_axis(weights, order, 0))
    assert_same(xp.vmap(function, in_axes=1, out_axes=1)(x), np.take_along_axis(host, order, 0))


def test_sorting_neither_waits_nor_compiles_for_a_new_length():
    xp.evaluate(xp.sort(xp.asarray(random_bits(xp.float32, 3000))))
    with counting() as change:
        xp.evaluate(xp.sort(xp.asarray(random_bits(xp.float32, 7001))))
    assert (change.compilations, change.bytes_downloaded) == (0, 0)


def test_errors():
    with pytest.raises(IndexError, match="argsort"):
        xp.argsort(xp.ones(3), axis=1)
    with pytest.raises(ValueError, match="sort"):
        xp.sort(xp.ones(()))
