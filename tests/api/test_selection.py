"""Medians, quantiles, partitions and `top_k` of rows that are long enough to be selected from, and not sorted."""

import numpy as np
import pytest
from support import assert_same, counting, each_dtype, sortable, tied_values

import gpuarray as xp
from gpuarray.api.sorting import ranks

LONG = 5001


@pytest.fixture(autouse=True)
def selecting_from_small_arrays(monkeypatch):
    monkeypatch.setattr(ranks, "_FEW", 0)


def operations(*results):
    return [name for kernel in xp.explain(*results).kernels for name in kernel.operations]


def sorts(*results):
    """Counts the passes that sort long rows."""
    return sum(name in ("move keys", "merge runs") for name in operations(*results))


def stable_order(host, axis=-1):
    return np.argsort(sortable(host), axis, stable=True)


@each_dtype([xp.int8, xp.uint32, xp.int64, xp.float8_e4m3fn, xp.float16, xp.float32, xp.float64])
def test_the_selected_elements_are_those_of_a_stable_sort(dtype):
    host, places = tied_values(dtype, 3 * LONG).reshape(3, LONG), [0, 1, 777, LONG // 2, -900, -2, -1]
    got = xp.argpartition(xp.asarray(host), places)
    assert sorts(got) == 1
    got, want = np.asarray(got), stable_order(host)
    assert_same(got[:, places], want[:, places])
    for got_part, wanted_part in zip(np.split(got, places, 1), np.split(want, places, 1), strict=True):
        assert_same(np.sort(got_part), np.sort(wanted_part))


@pytest.mark.parametrize("shape", [(2049,), (65536,), (65537,), (1_200_003,), (600, 2100)], ids=str)
def test_rows_of_any_length_and_number(shape):
    host = np.random.default_rng(0).integers(-40, 40, shape).astype(np.float32)
    assert_same(xp.argpartition(xp.asarray(host), 1500)[..., 1500], stable_order(host)[..., 1500])


def test_kth_may_repeat_be_unordered_or_be_on_the_device():
    host = np.random.default_rng(0).standard_normal((LONG, 2), np.float32)
    x, kth = xp.asarray(host), [9, -LONG, 9, 4]
    assert_same(xp.partition(x, xp.asarray(kth, dtype=xp.int16), axis=0)[kth], np.sort(host, 0)[kth])
    for function in (xp.partition, xp.argpartition):
        with pytest.raises(ValueError, match="kth out of bounds"):
            np.asarray(function(x, xp.asarray([LONG]), axis=0))


@each_dtype([xp.int64, xp.float32])
@pytest.mark.parametrize("mode", ["largest", "smallest"])
def test_top_k_sorts_only_what_it_gives(dtype, mode):
    host = tied_values(dtype, 3 * LONG).reshape(LONG, 3)
    order = stable_order(host if mode == "smallest" else -host if dtype == xp.float32 else ~host, 0)
    for k in (1, 1000):
        values, indices = xp.top_k(xp.asarray(host), k, axis=0, mode=mode)
        assert not sorts(values, indices)
        assert_same(indices, order[:k])
        assert_same(values, np.take_along_axis(host, order[:k], 0))


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("length", [LONG, LONG + 1])
def test_medians_and_quantiles_need_no_sort(length):
    host = np.random.default_rng(0).integers(-9000, 9000, (4, length)).astype(np.float32)
    host[1, 7], host[2, ::3], host[3] = np.nan, np.nan, np.nan
    x, q = xp.asarray(host), np.float32([0.25, 0.5, 1])
    for call in (
        lambda on, x: on.median(x, 1),
        lambda on, x: on.nanmedian(x, 1),
        lambda on, x: on.quantile(x, q, 1),
        lambda on, x: on.nanquantile(x, q, 1, method="higher"),
    ):
        got = call(xp, x)
        assert not sorts(got)
        assert_same(got, call(np, host))


def test_a_median_keeps_the_sign_of_zero_and_takes_fewer_launches_than_a_sort():
    x = xp.asarray(np.full(2_000_001, -0.0, np.float32))
    with counting() as selecting:
        assert_same(xp.median(x), np.float32(-0.0))
    assert selecting.dispatches < len(xp.explain(xp.sort(x)).kernels)


def test_small_arrays_are_sorted_as_that_takes_fewer_launches(monkeypatch):
    host = np.random.default_rng(0).standard_normal(100_001, np.float32)
    selected = operations(xp.median(xp.asarray(host)))
    monkeypatch.undo()
    got = xp.median(xp.asarray(host))
    assert "pick digit" in selected and "pick digit" not in operations(got)
    assert len(xp.explain(got).kernels) <= 8
    assert_same(got, np.median(host))


def test_selection_can_be_batched_and_differentiated():
    host = np.random.default_rng(0).standard_normal((3, LONG), np.float32)
    x, order = xp.asarray(host), stable_order(host)
    assert_same(xp.vmap(lambda row: xp.top_k(row, 5, mode="smallest").indices)(x), order[:, :5])
    assert_same(xp.vmap(xp.grad(xp.median))(x), (np.arange(LONG) == order[:, [LONG // 2]]).astype(np.float32))
