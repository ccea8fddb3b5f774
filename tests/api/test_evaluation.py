"""Laziness and fusion as users see them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, counting

import gpuarray as xp

HOST = np.linspace(-3, 3, 1024, dtype=np.float32)


def test_nothing_runs_until_a_read():
    x = xp.asarray(HOST)
    with counting() as building:
        y = xp.where(x > 0, x * 2 + 1, xp.ones_like(x))
        plan = xp.explain(y)
    assert not any([building.dispatches, building.compilations, building.bytes_uploaded, building.bytes_in_use > 0])
    assert len(plan.kernels) == 1
    assert "@compute" in plan.kernels[0].source
    assert "float32[1024]" in str(plan) and "multiply" in str(plan)
    with counting() as reading:
        for _ in range(2):
            assert_same(y, np.where(HOST > 0, HOST * 2 + 1, 1))
    assert (reading.dispatches, reading.bytes_downloaded) == (1, 2 * HOST.nbytes)


def test_outputs_evaluated_together_share_a_kernel():
    x = xp.asarray(HOST)
    shared = x * x
    results = shared + 1, shared < 2, xp.astype(x, xp.int8), shared
    with counting() as change:
        xp.evaluate(*results)
    assert change.dispatches == 1
    for result, want in zip(results, (HOST**2 + 1, HOST**2 < 2, HOST.astype(np.int8), HOST**2), strict=True):
        assert_same(result, want)


def test_a_chain_allocates_only_its_output():
    x = xp.asarray(np.ones(123 * 1024, np.float32))
    middle = xp.abs(x * 3 - 1)
    y = middle / 2 + x
    with counting() as change:
        xp.evaluate(y)
    assert change.bytes_in_use + change.bytes_pooled <= 1.04 * 4 * y.size
    assert change.bytes_in_use <= 1.04 * 4 * y.size


def test_new_scalars_and_lengths_compile_nothing():
    def run(rows, length, scalar):
        host = np.arange(rows * length, dtype=np.float32).reshape(rows, length)
        assert_same((xp.asarray(host) * scalar + xp.asarray(host[0]))[:, 1:], (host * scalar + host[0])[:, 1:])

    run(2, 3, 1.5)
    with counting() as change:
        for arguments in ((3, 8, 0.0), (7, 1001, -1.0), (300, 64, 1e-40)):
            run(*arguments)
    assert change.compilations == 0


@pytest.mark.parametrize("dtype", [xp.bool, xp.int8, xp.float16, xp.float32, xp.int64], ids=str)
def test_storage_is_packed_at_any_length(dtype):
    for length in (0, 1, 2, 3, 5, 17, 1023, 4097, 65536):
        host = (np.arange(length) % 3).astype(dtype)
        with counting() as change:
            x = xp.asarray(host)
        assert change.bytes_in_use <= 1.07 * host.nbytes + 255
        assert_same(x * x, host * host)


def test_views_of_lazy_results_fold_in():
    host = HOST.reshape(32, 32)
    x = xp.asarray(host)
    y = xp.reshape((x + 1).T, (8, 128))[::-1, 3:] * 2
    assert len(xp.explain(y).kernels) == 1
    assert_same(y, (host + 1).T.reshape(8, 128)[::-1, 3:] * 2)


def test_a_loop_that_peeks_does_not_redo_its_history():
    x = xp.asarray([0, 1])
    for step in range(1, 40):
        x = x + 3
        assert int((x * 2)[0]) == 6 * step
        assert sum(len(kernel.operations) for kernel in xp.explain(x).kernels) <= 2


def test_an_unread_chain_does_not_pin_its_inputs():
    piece = np.ones(1 << 22, np.float32)
    with counting() as change:
        total = xp.zeros(piece.shape)
        for _ in range(40):
            total = total + xp.asarray(piece)
    assert change.bytes_in_use <= 25 * piece.nbytes
    assert float(total[-1]) == 40


def test_more_workgroups_than_one_dimension_holds():
    host = (np.arange(2**23 + 5) % 251).astype(np.uint8)
    pairs = xp.astype(xp.broadcast_to(xp.asarray(host), (9, host.size)), xp.int8) + 1  # 4 elements a thread
    assert pairs.size > 65535 * 256 * 4
    assert np.array_equal(np.asarray(pairs), np.broadcast_to(host.astype(np.int8) + 1, pairs.shape))


def test_fast_math_finds_small_powers_by_products():
    host, exponents = np.linspace(0.3, 3, 50, dtype=np.float32), (1, 3, 4, 7, 12, -6, 1.5, -0.5, -2.5)
    with xp.fast_math():
        powers = [xp.asarray(host) ** exponent for exponent in exponents]
    assert not any("pow" in kernel.operations for kernel in xp.explain(*powers).kernels)
    xp.evaluate(*powers)
    np.testing.assert_allclose([*map(np.asarray, powers)], [host**exponent for exponent in exponents], 2e-6)


def test_fast_math_belongs_to_the_operations_written_in_the_block():
    x = xp.asarray(HOST)
    with xp.fast_math():
        fast = xp.exp(x) / 3 + x
        with ThreadPoolExecutor(1) as pool:
            other_thread = pool.submit(lambda: x / 3).result()
    exact = x / 3
    assert "quotient" not in xp.explain(fast).kernels[0].source
    with xp.fast_math():
        xp.evaluate(fast, exact, other_thread)
    np.testing.assert_allclose(np.asarray(fast), np.exp(HOST) / 3 + HOST, rtol=1e-5, atol=1e-6)
    assert_same(exact, HOST / 3)
    assert_same(other_thread, HOST / 3)


def test_threads_share_lazy_arrays():
    shared, slots, start = xp.asarray(HOST) * 2, xp.zeros(8, dtype=xp.int64), threading.Barrier(8)

    def work(number):
        start.wait()
        for step in range(20):
            assert_same(shared + (number + step), HOST * 2 + (number + step))
            slots[number] = step + number

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert_same(slots, np.arange(8) + 19)


def test_repr_downloads_only_what_it_shows():
    assert repr(xp.asarray([[1, 2], [3, 4]], dtype=xp.int8)) == "GPUArray([[1, 2],\n          [3, 4]], dtype=int8)"
    assert repr(xp.zeros((0, 2))) == "GPUArray([], shape=(0, 2), dtype=float32)"
    x = xp.asarray(np.arange(5000))
    with counting() as change:
        assert repr(x) == "GPUArray([   0,    1,    2, ..., 4997, 4998, 4999], shape=(5000,), dtype=int64)"
    assert change.bytes_downloaded <= 64
