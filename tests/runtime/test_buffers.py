"""The pool, batching and transfers."""

import gc

import numpy as np
import pytest
from support import assert_same, counting, new_device, random_bits

import gpuarray as xp
from gpuarray.runtime import backend, native
from gpuarray.runtime.pool import Pool


@pytest.mark.parametrize("size", [1, 7, (1 << 20) + 1, (17 << 20) + 3])
def test_transfers_of_any_size_and_offset(size):
    host = random_bits(xp.uint8, size)
    x = xp.asarray(host)
    assert np.array_equal(np.asarray(x), host)
    assert np.array_equal(np.asarray(x[1:]), host[1:])


@pytest.mark.parametrize("length", [1, 100, 2048, 2049])
def test_an_upload_does_not_overtake_a_recorded_kernel(length):
    results = []
    for value in range(40):
        results.append(xp.asarray(np.full(length, value)) + 1)  # each input's buffer is free for the next at once
        xp.evaluate(results[-1])
    assert [int(result[-1]) for result in results] == list(range(1, 41))


def test_a_loop_that_makes_small_arrays_does_not_submit_at_each_step():
    device = new_device()
    x = xp.zeros((50, 3), dtype=xp.int32, device=device)
    before = device._engine.batch._submissions
    for step in range(200):
        x = x + xp.asarray([step, 1, -1], device=device)
        xp.evaluate(x)
    assert device._engine.batch._submissions - before < 10
    assert np.array_equal(x[7].get(), [sum(range(200)), 200, -200])


def test_repeated_work_gets_the_same_buffers_however_they_were_freed():
    pool, orders = Pool(lambda size: None, lambda buffers: None, 1 << 20), []
    for freeing in ((0, 1, 2), (2, 0, 1), (1, 2, 0)):
        pool.collect()
        held = {number: pool.allocate(100) for number in range(3)}
        orders.append([storage.pages[0] for storage in held.values()])
        for number in freeing:
            del held[number]
    assert orders[0] == orders[1] == orders[2]


def test_a_loop_reuses_its_buffers():
    x = xp.asarray(np.zeros(50_000, np.int32))
    with counting() as change:
        for _ in range(3000):
            x = x + 1
            xp.evaluate(x)
    assert change.bytes_in_use + change.bytes_pooled <= 3 * 4 * x.size
    assert_same(x, np.full(50_000, 3000, np.int32))


def test_a_buffer_survives_the_collection_of_a_cycle():
    cycle = [xp.asarray(np.zeros(7777, np.int32))]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert_same(xp.asarray(np.ones(7777, np.int32)) + 1, np.full(7777, 2, np.int32))


def test_a_full_device_first_gives_up_its_pool():
    held = []

    def create(size):
        if sum(held) + size > 3000:
            raise MemoryError
        held.append(size)

    pool = Pool(create, lambda buffers: [held.remove(buffer.size) for buffer in buffers], 1 << 20)
    pool.allocate(1024)
    kept = pool.allocate(2048)
    assert (held, pool.bytes_in_use, pool.bytes_pooled) == ([kept.pages[0].size], 2048, 0)
    with pytest.raises(MemoryError, match="1024 more bytes; arrays hold 2048"):
        pool.allocate(1024)


def test_freeing_buffers_that_recorded_kernels_use():
    result = xp.asarray(np.ones(3333, np.int32)) + 1
    xp.evaluate(result)
    with result.device._engine.lock:
        result.device._engine.pool.shrink(0)
    assert_same(result, np.full(3333, 2, np.int32))


@pytest.mark.skipif(backend.name() != "wgpu", reason="only the native queue shows a ticket's state without waiting")
def test_synchronize_leaves_nothing_to_wait_for():
    x = xp.asarray(np.ones(1 << 22, np.float32))
    engine = x.device._engine
    with engine.lock:
        xp.evaluate(xp.sqrt(x) / 3)
        engine.batch.submit()
        ticket = engine._queue.request_done()
        xp.synchronize()
        assert native._statuses.pop(ticket) == native._SUCCESS
