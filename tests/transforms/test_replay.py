"""A gradient that repeats is replayed, and must give what tracing gives."""

import threading

import numpy as np
import pytest

import gpuarray as xp
from gpuarray.testing import assert_allclose
from gpuarray.transforms.derivatives import replay, residuals

CALLS = 6


@pytest.fixture(autouse=True)
def replays(monkeypatch):
    """An entry for each replay. Even short functions count, to keep the kernels few."""
    seen, plain = [], replay.Gradient._replay
    monkeypatch.setattr(replay, "_FEWEST_STEPS", 1)
    monkeypatch.setattr(replay._thread, "histories", {})
    monkeypatch.setattr(replay.Gradient, "_replay", lambda *arguments: seen.append(1) or plain(*arguments))
    return seen


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def points():
    return [(host, xp.asarray(host)) for host in [normal(8, seed=seed) for seed in range(CALLS)]]


def test_new_arguments_and_captured_arrays_are_inputs(replays):
    for host, x in points():
        factor = x + 1
        value, gradient = xp.value_and_grad(lambda v, factor=factor: (v * v * factor).sum())(x)
        assert_allclose(value, (host * host * (host + 1)).sum(), 1e-5, 1e-5)
        assert_allclose(gradient, 2 * host * (host + 1), 1e-5)
    assert len(replays) == CALLS - 3


@pytest.mark.parametrize("reads", [False, True])
def test_large_arguments_are_kept_for_the_way_back(replays, reads):
    def function(v):
        y = xp.sin(v) * v
        return (y * y).sum() if not reads or y[0] < 9 else 0

    for seed in range(4):
        host = normal(residuals.LARGE, seed=seed).astype(float)
        wanted = 2 * np.sin(host) * host * (np.sin(host) + host * np.cos(host))
        np.testing.assert_allclose(xp.grad(function)(xp.asarray(host, xp.float32)).get(), wanted, 1e-4, 1e-5)
    assert len(replays) == (not reads)


def test_an_argument_that_is_also_captured_is_a_constant_there(replays):
    for host, x in points():
        assert_allclose(xp.grad(lambda v, x=x: (v * x).sum())(x), host)
    assert_allclose(xp.grad(lambda v: (v * v).sum())(x), 2 * host)
    assert_allclose(xp.grad(lambda v: (v * x).sum())(-x), host)
    assert replays


@pytest.mark.parametrize("factors", [[1, 2, 3, 4, 5, 6], [2, 2, 2, 2, 3, 2, 2, 0.0, -0.0]])
def test_numbers_may_change(replays, factors):
    for factor in factors:
        gradient = xp.grad(lambda v, factor=factor: (v * factor * v).sum())(xp.arange(8.0))
        assert_allclose(gradient, 2 * factor * np.arange(8, dtype=np.float32))
    assert len(replays) >= 3


def test_another_branch_is_traced(replays):
    for number, (host, x) in enumerate(points()):
        part = slice(1, 4) if number == CALLS - 1 else slice(0, 3)
        wanted = np.zeros_like(host)
        wanted[part] = 2 * host[part]
        assert_allclose(xp.grad(lambda v, part=part: (v[part] ** 2).sum())(x), wanted)
    assert len(replays) == CALLS - 4


def test_shapes_that_keep_changing_are_seldom_recorded():
    for length in [*range(10, 40)] * 4:
        xp.grad(lambda v: (v * v).sum())(xp.ones(length))
    assert sum(one.replay is not None for one in replay._thread.histories.values()) == 4


def test_batches_of_one_array_share_a_replay(replays):
    host = normal(4 * CALLS, 8)
    data, weights = xp.asarray(host), xp.ones(8)
    for start in range(0, len(host), 4):
        rows = data[start : start + 4]
        gradient = xp.grad(lambda w, rows=rows: (rows @ w).sum() + rows[1, 2] * (rows * w).sum())(weights)
        assert_allclose(gradient, host[start : start + 4].sum(0) * (1 + host[start + 1, 2]), 1e-5, 1e-6)
    assert len(replays) == CALLS - 3


def test_the_parts_of_complex_arrays_are_replayed(replays):
    def function(v):
        z = v * (1 + 2j)
        z.real[:4] = 0
        return (z.imag * z.real).sum()

    for host, x in points():
        assert_allclose(xp.grad(function)(x), 4 * host * (np.arange(8) >= 4))
    assert replays


def test_each_call_draws_anew(replays):
    ours, theirs = xp.random.default_rng(1), xp.random.default_rng(1)
    for _, x in points():
        assert_allclose(xp.grad(lambda v: (v * ours.random(8)).sum())(x), theirs.random(8).get())
    assert replays


def test_what_outlives_the_function_has_its_value_or_escapes(replays):
    outside, kept = xp.zeros(16), {}

    def function(v):
        outside[:8] += v
        kept.update(detached=xp.stop_gradient(2 * v), mask=v > 0, steps=xp.floor(v), traced=3 * v)
        return (outside * outside).sum(), {"twice": 2 * v}

    total = np.zeros(8, np.float32)
    for host, x in points():
        total += host
        gradient, aux = xp.grad(function, has_aux=True)(x)
        found = gradient, outside[:8], aux["twice"], kept["detached"], kept["mask"], kept["steps"]
        for ours, wanted in zip(found, (2 * total, total, 2 * host, 2 * host, host > 0, np.floor(host)), strict=True):
            np.testing.assert_array_equal(ours.get(), wanted)
        with pytest.raises(RuntimeError, match="escaped"):
            kept["traced"] + 1
    assert replays


def test_a_replay_raises_deferred_errors(replays):
    for last in [1] * CALLS + [8, 2]:
        gradient = xp.grad(lambda v, picks: v[picks].sum())(xp.ones(8), xp.asarray([0, last]))
        if last == 8:
            with pytest.raises(IndexError):
                gradient.get()
        else:
            assert gradient.tolist() == np.bincount([0, last], minlength=8).tolist()
    assert replays


def test_a_read_ends_the_log_and_cuts_nothing(replays):
    def function(v):
        u, view = v * v, v[2:]
        view *= 2
        return (u + v).sum() if u.sum() > 0 else u.sum()

    for host, x in points():
        assert_allclose(xp.grad(function)(x), 2 * host + np.float32([1, 1, 2, 2, 2, 2, 2, 2]), 1e-6, 1e-6)
    assert not replays


def test_a_write_by_another_thread_is_seen():
    def function(v):
        factors = xp.arange(8.0) + 1
        worker = threading.Thread(target=factors.__setitem__, args=(..., latest))
        worker.start()
        worker.join()
        return (v * factors).sum()

    for host, latest in points():
        assert_allclose(xp.grad(function)(latest), host)


def test_checkpoints_hold_in_a_replay(replays):
    weights, x = xp.asarray(normal(16, 16) / 4), xp.asarray(normal(4096, 16, seed=1))

    def block(h):
        for _ in range(4):
            h = xp.tanh(h @ weights)
        return h

    def peak(wrap):
        def network(h):
            for _ in range(4):
                h = wrap(block)(h)
            return h.sum()

        for _ in range(4):
            pool.collect()
            pool.peak_bytes_in_use = before = pool.bytes_in_use  # `stats` counts other devices too
            xp.evaluate(xp.grad(network)(x))
        return (pool.peak_bytes_in_use - before) / x.nbytes

    pool = x.device._engine.pool
    assert peak(xp.checkpoint) <= 10 < 15 <= peak(lambda f: f)
    assert len(replays) == 2


def test_an_error_leaves_the_thread_as_it_was():
    with pytest.raises(ZeroDivisionError):
        xp.grad(lambda v: (v * v).sum() + 1 // 0)(xp.ones(8))
    x, before = xp.ones(8), xp.stats().dispatches
    for _ in range(400):
        x = x * 0.5 + 1
    assert xp.stats().dispatches > before
