"""Loops as people write them: with no `evaluate`, reading whatever they like.

Each yields its state after every step, without reading it. It settles if it compiles nothing in its second half, ends
with NumPy's values, and compiles little more than it does with `evaluate` after every step.
"""

import itertools
from random import Random

import numpy as np
import pytest
from support import assert_same, counting, new_device

import gpuarray as xp
from gpuarray.compiler.schedule import cache, recurrence
from gpuarray.core import execution
from gpuarray.testing.loops import Loop, check_loop, random_loop

STEPS = 160
MIB = 1 << 20


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def a_total_is_printed(xp, put):
    x, v = put(normal(1000)), put(normal(1000, seed=1))
    while True:
        x += 0.01 * v
        float(x.sum())
        yield (x,)


def one_element_is_printed(xp, put):
    x, v = put(normal(30, 30)), put(normal(30, 30, seed=1))
    while True:
        x += 0.01 * v
        float(x[0, 0])
        yield (x,)


def adam_reads_only_its_loss(xp, put):
    data, target = put(normal(64, 16)), put(normal(64, 4, seed=1))
    weights = [put(normal(16, 32, seed=2)) / 4, put(normal(32, 4, seed=3)) / 6]
    means, squares = [w * 0 for w in weights], [w * 0 for w in weights]
    while True:
        hidden = xp.tanh(data @ weights[0])
        error = hidden @ weights[1] - target
        gradients = [data.T @ (error @ weights[1].T * (1 - hidden * hidden)) / 64, hidden.T @ error / 64]
        for k, g in enumerate(gradients):
            means[k] = 0.9 * means[k] + 0.1 * g
            squares[k] = 0.999 * squares[k] + 0.001 * g**2
            weights[k] = weights[k] - 1e-4 * means[k] / (xp.sqrt(squares[k]) + 1e-3)
        float((error * error).mean())
        yield (*weights, *means, *squares)


def pointers_are_followed(xp, put):
    parent = put(np.random.default_rng(0).permutation(1000))
    at = xp.arange(1000, like=parent)
    while True:
        at = parent[at]
        yield (at,)


def slices_grow(xp, put):
    lower, b = put(normal(STEPS, STEPS)) / 40, put(normal(STEPS, seed=1))
    x = xp.zeros_like(b)
    for i in range(STEPS):
        x[i] = b[i] - lower[i, :i] @ x[:i]
        yield (x,)


def convergence_is_tested_before_the_swap(xp, put):
    x = put(normal(100))
    while True:
        new = 0.5 * x + 1
        float(abs(new - x).max())
        x = new
        yield (x,)


def reads_come_at_uneven_intervals(xp, put):
    x, v, dice = put(normal(100)), put(normal(100, seed=1)), Random(0)
    while True:
        v = v - 0.01 * x
        x = x + 0.01 * v
        if dice.random() < 0.2:
            float(x.sum())
        yield x, v


def a_sum_of_the_states_is_never_read(xp, put):
    x, total = put(normal(100)), put(normal(100, seed=1))
    for step in itertools.count():
        x = x * 0.99 + 0.1
        total += x
        if step % 7 == 6:
            float(x[0])
        yield x, total


#: With the compilations that each takes with `evaluate`.
LOOPS = {
    a_total_is_printed: 2,
    one_element_is_printed: 2,
    adam_reads_only_its_loss: 11,
    pointers_are_followed: 3,
    slices_grow: 5,
    convergence_is_tested_before_the_swap: 2,
    reads_come_at_uneven_intervals: 2,
    a_sum_of_the_states_is_never_read: 2,
}


@pytest.fixture
def device(monkeypatch):
    """One that has compiled and planned nothing."""
    monkeypatch.setattr(recurrence, "_bodies", {})
    return new_device()


@pytest.mark.parametrize("loop", LOOPS, ids=lambda loop: loop.__name__)
def test_a_loop_settles(loop, device):
    counters, half = device._engine.counters, 0
    for step, state in enumerate(itertools.islice(loop(xp, lambda host: xp.asarray(host, device=device)), STEPS)):  # noqa: B007
        half = counters.compilations if step <= STEPS // 2 else half
    assert counters.compilations == half
    *_, wanted = itertools.islice(loop(np, np.array), STEPS)
    for got, want in zip(state, wanted, strict=True):
        np.testing.assert_allclose(np.asarray(got), want, rtol=2e-3, atol=2e-3)
    assert counters.compilations <= 2 * LOOPS[loop] + 4


def test_random_loops_settle(request):
    for seed in range(300 if request.config.getoption("--sweep") else 5):
        check_loop(random_loop(Random(seed)))


def test_a_state_that_is_never_read_is_cut_alike_once_it_has_been_followed():
    body = ["c[0] = i; c[:, -1] = k[i % 8]", "a[c[:, 0] > 0] += 3", "c = c * 3 - k", "b[a > 0] = i"]
    check_loop(Loop(body, "int(a[2, 3])", [1], 2))


def test_a_function_with_a_loop_is_cut_alike_at_each_call(device):
    x, counters, counts = xp.asarray(normal(8), device=device), device._engine.counters, set()
    for call in range(8):
        total, before = x * 2, counters.dispatches
        for step in range(60):
            total = total + x * (step + call // 3 * 0.5) + x * 0.25
        xp.evaluate(total * 3)
        counts.add(counters.dispatches - before if call else None)
    assert len(counts) == 2


@pytest.fixture
def plans(monkeypatch):
    """Grows with each plan that is made."""
    made, make_plan = [], cache.make_plan
    monkeypatch.setattr(cache, "make_plan", lambda *arguments: made.append(None) or make_plan(*arguments))
    return made


def test_new_offsets_are_not_planned(plans):
    host = normal(24, 200)
    x, y, want = xp.asarray(host), xp.asarray(host), host.copy()
    for j in range(2, 200):
        if j == 20:
            plans.clear()
        for target, source in ((y, x), (want, host)):
            target[:, j] = 0.5 * source[:, j] + 0.25 * target[:, j - 1] - 0.125 * target[:, j - 2]
    assert not plans
    assert_same(y, want)


def test_new_lengths_are_seldom_planned(plans):
    host = np.arange(3000, dtype=np.int32)
    x = xp.asarray(host)
    for length in range(2, 1500, 3):
        assert int((x[:length] * x[length : 2 * length]).sum(dtype=xp.int32)) == (
            host[:length] * host[length : 2 * length]
        ).sum(dtype=np.int32)
    assert len(plans) < 40  # two for each size of a team of threads


@pytest.mark.parametrize("changes_at", [None, 101, 102])
def test_the_steps_of_a_known_loop_need_no_search(changes_at, monkeypatch):
    searches, evaluate_loop = [], execution.evaluate_loop
    monkeypatch.setattr(execution, "evaluate_loop", lambda *given: searches.append(None) or evaluate_loop(*given))

    def run(u, v):
        for step in range(200):
            u[1:-1] = 0.5 * (u[2:] + u[:-2]) + v[1:-1]
            v = 0.25 * (v - u) if changes_at is None or step < changes_at else 0.25 * (v - u) + 1
        return u, v

    for _ in range(2):  # the first makes the plans
        searches.clear()
        got = run(xp.asarray(normal(50)), xp.asarray(normal(50, seed=1)))
    assert len(searches) == 1 if changes_at is None else 2 <= len(searches) <= 4
    for own, wanted in zip(got, run(normal(50), normal(50, seed=1)), strict=True):
        assert_same(own, wanted)


def test_unread_summaries_do_not_pin_old_states(device):
    xp.set_memory_limit(16 * MIB, device=device)
    x, peaks = xp.asarray(np.zeros(MIB // 4, np.int32), device=device), []
    for _ in range(60):
        x += 1
        peaks.append(x.max())
        xp.evaluate(x)
    assert [int(peak) for peak in peaks] == list(range(1, 61))


def test_terms_that_repeat_outside_a_loop_still_fuse():
    x = xp.asarray(normal(50))
    for degree in (3, 9, 5, 12):
        polynomial = xp.zeros_like(x)
        for _ in range(degree):
            polynomial = polynomial * x + 0.5
        with counting() as change:
            xp.evaluate(polynomial)
        assert change.dispatches == 1


def test_few_loops_of_euclids_algorithm_share_a_kernel():
    """A software adapter takes minutes to compile dozens."""
    x = xp.asarray(np.arange(11, dtype=np.int32))
    for number in range(2, 7):
        x = xp.gcd(xp.lcm(x, number), 5040)
    assert all(sum(op in ("gcd", "lcm") for op in kernel.operations) <= 4 for kernel in xp.explain(x).kernels)
