"""Small writes whose values read the same array: one kernel where that is safe, and never a copy of the array."""

import contextlib
import itertools
import math
from random import Random

import numpy as np
import pytest
from support import assert_same, counting, each_dtype, new_device

import gpuarray as xp
from gpuarray.compiler.schedule import cache, hazards
from gpuarray.core import execution
from gpuarray.graph.layout import Layout, extend
from gpuarray.graph.node import STORED, Node, indices, scatter, view
from gpuarray.runtime import batch
from gpuarray.runtime.engine import Engine

N = 40


def numbers(*shape, dtype=xp.int32, seed=0):
    return np.random.default_rng(seed).integers(1, 100, shape).astype(dtype)


@pytest.fixture
def copies(monkeypatch):
    """Grows with each array that is copied for a write."""
    made, duplicate = [], Engine.duplicate
    monkeypatch.setattr(Engine, "duplicate", lambda *arguments: made.append(None) or duplicate(*arguments))
    return made


def run(statement, steps, **arrays):
    code = compile(statement, "<step>", "exec")
    for i in steps:
        exec(code, arrays | {"i": i})


def compare(statement, steps, device=None, size=N):
    """Gives the number of dispatches."""
    hosts = {
        "A": numbers(size, size),
        "B": numbers(size, size, seed=1),
        "x": numbers(size * size),
        "b": numbers(size, seed=2),
    }
    arrays = {name: xp.asarray(host, device=device) for name, host in hosts.items()}
    with counting() as change:
        run(statement, steps, **arrays)
        xp.evaluate(*arrays.values())
    with np.errstate(over="ignore"):
        run(statement, steps, **hosts)
    for name, host in hosts.items():
        assert_same(arrays[name], host)
    return change.dispatches


KERNELS = {
    "A[:, i] = 3 * B[:, i] + 5 * A[:, i - 1] + 7 * A[:, i - 2]": 1,
    "A[i, :] -= 3 * A[1, :]": 1,
    "A[i + 1 :, i + 1 :][:9] -= A[i + 1 :, i, None][:9] * A[i, i + 1 :]": 1,
    "x[i] = x[i - 1] * 2": 1,
    "A[i] = A[i + 1]": 1,
    "x[i : i + 40] += b": 1,
    "x[i] = x[b[i]]": 2,  # with the check of the index
    "x[i] = (b[i] - B[i, :i] @ x[:i]) ^ B[i, i]": 1,
    "A[i, i + 1] -= A[i, :i] @ A[:i, i + 1]": 1,
    "A[i, i:] -= A[i, :i] @ A[:i, i:]": 1,
    "b[i] = B[i].max()": 1,
    "A[:, i] = A[:, i - 1] * 3; B[:, i] = B[:, i - 1] + A[:, i - 1]": 2,
    "x[i : i + 40] = x[i - 1 : i + 39] * 3": 2,
    "A[i] = A[i, ::-1]": 2,
    "A[i] = A[:, i]": 2,
    "A[i] -= A[i, 0] * A[1]": 2,
    "A[i] = A[i - 1 : i + 2].max(axis=0)": 2,
    "t = A[i] * 3; A[i] = t; A[0] = t; del t": 3,
}


@pytest.mark.parametrize("statement", KERNELS)
def test_kernels_of_a_step(statement, copies):
    assert compare(statement, range(2, 22)) <= 20 * KERNELS[statement]
    assert not copies


def test_one_plan_serves_a_loop(monkeypatch):
    made, make_plan = [], cache.make_plan
    monkeypatch.setattr(cache, "make_plan", lambda *arguments: made.append(None) or make_plan(*arguments))
    compare("A[i * 7 % 199 + 1] -= 3 * A[100 + i % 2 * 2 - 100 * (i % 3 == 0)]", range(200), new_device(), 200)
    assert len(made) < 12


@pytest.mark.parametrize("kept", ["row", "row * 3", "values", "row * x[:, :1]", "x.copy()", "x + 1"])
def test_what_outlives_a_write_keeps_the_old_values(kept, copies):
    results = []
    for x in (xp.asarray(numbers(N, N)), numbers(N, N)):
        row = x[3] + 1
        values = row * 3
        result = eval(kept)
        x[3] = values
        del row, values
        results.append((np.asarray(x), np.asarray(result)))
    for got, want in zip(*results, strict=True):
        assert_same(got, want)
    assert len(copies) == ("x" in kept)


def random_layout(rng, shape, frame, repeats):
    """Of slices of an array of shape `frame`, along any of its axes."""
    units, strides, offset = Layout.dense(frame).strides, [], 0
    axes = rng.sample(range(len(frame)), len(shape)) if rng.random() < 0.2 else range(len(frame))[-len(shape) :]
    for axis in set(range(len(frame))) - set(axes):
        offset += rng.randrange(frame[axis]) * units[axis]
    for axis, length in zip(axes, shape, strict=True):
        step = rng.choice([s for s in (1, 1, -1, 2, -2, *[0] * repeats) if (length - 1) * abs(s) < frame[axis]])
        span = (length - 1) * abs(step)
        offset += (rng.randrange(frame[axis] - span) + span * (step < 0)) * units[axis]
        strides.append(step * units[axis])
    return Layout(shape, tuple(strides), offset)


def positions_of(layout):
    return layout.offset + np.array(layout.strides) @ np.indices(layout.shape).reshape(len(layout.shape), -1)


def test_what_is_proved_has_no_race():
    """A software adapter runs threads almost in order, so values alone might not show one."""
    rng, safe, proved = Random(0), 0, 0
    for _ in range(4000):
        frame = tuple(rng.randint(4, 7) for _ in range(rng.randint(1, 3)))
        shape, size = tuple(rng.randint(1, 4) for _ in range(rng.randint(1, len(frame)))), math.prod(frame)
        written = random_layout(rng, shape, frame, rng.random() < 0.1)
        read = written if rng.random() < 0.1 else random_layout(rng, shape, frame, True)
        node = scatter(Node(STORED, xp.int32, size), view(indices(size), written), Node(STORED, xp.int32, read.size))
        meets = positions_of(read)[:, None] == positions_of(written)
        is_safe = not (meets & ~np.eye(read.size, dtype=bool)).any()
        is_proved = hazards.is_race_free(node, [extend((), read, size)], [])
        assert is_safe or not is_proved, (read, written)
        if read.size > 1 and hazards.is_race_free(node, [], [extend((), read, size)]):
            assert not meets.any(), (read, written)
        safe, proved = safe + is_safe, proved + is_proved
    assert proved > 0.8 * safe > 1000


def moving_key(rng, counts, frame):
    """A function of the step. Its slices wander over the array, so that a general plan meets every kind of overlap."""
    steps = [rng.choice([s for s in (1, 1, 1, -1, 2) if count * abs(s) <= n]) for count, n in zip(counts, frame)]  # noqa: B905
    motions = [(rng.randrange(50), rng.choice((0, 1, 1, -1, 3))) for _ in frame]

    def key(i):
        parts = []
        for count, length, step, (start, speed) in zip(counts, frame, steps, motions, strict=True):
            span = (count - 1) * abs(step)
            low = (start + speed * i) % (length - span)
            stop = low - 1 if low else None
            parts.append(slice(low, low + span + 1, step) if step > 0 else slice(low + span, stop, step))
        return tuple(parts)

    return key


def random_step(rng, frame):
    counts = [rng.choice((1, 2, 3, length)) for length in frame]
    counts[rng.randrange(len(frame))] = rng.choice((1, 2))
    target, first = moving_key(rng, counts, frame), moving_key(rng, counts, frame)
    second = moving_key(rng, [rng.choice((1, count, count)) for count in counts], frame)
    terms = moving_key(rng, [4, *counts[1:]], frame)

    def copied(x, i):
        x[target(i)] = x[first(i)].copy()

    def updated(x, i):
        x[target(i)] = x[target(i)] - x[second(i)]

    def reduced(x, i):
        x[target(i)] = x[first(i)] - x[terms(i)].real.max(axis=0)

    return rng.choice((copied, updated, updated, reduced))


@each_dtype([xp.int8, xp.int16, xp.int32, xp.int64, xp.complex128])
def test_random_writes(dtype, request, copies):
    for seed in range(60 if request.config.getoption("--sweep") else 2):
        rng = Random(100 * seed + dtype.itemsize)
        frame = rng.choice([(61,), (25, 27), (24, 300), (24, 25, 26)])
        step, host = random_step(rng, frame), numbers(*frame, dtype=dtype, seed=seed)
        x = xp.asarray(host)
        for i in range(30):
            step(x, i)
            step(host, i)
        assert_same(x, host)
    assert not copies


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("moment", ["record", "submit"])
def test_ctrl_c_does_not_repeat_a_write(monkeypatch, moment, is_watched):
    host = numbers(N * N)
    x, method, interruptions = xp.asarray(host), getattr(batch.Batch, moment), itertools.cycle([True, False])
    for array in (x, host):
        array[3:43] += array[100:140]

    def interrupted(*arguments):
        if next(interruptions):
            raise KeyboardInterrupt
        method(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(execution, "observers", [lambda *_: None] * is_watched)
        patch.setattr(batch, "MAX_COMMANDS", 1)
        patch.setattr(batch.Batch, moment, interrupted)
        for _ in range(4):
            with contextlib.suppress(KeyboardInterrupt):
                xp.evaluate(x)
    assert_same(x, host)


def test_jit_replays_writes_in_place(copies):
    def sweep(x):
        for i in range(1, 4):
            x[i, :] -= 3 * x[i - 1, :]

    host, jitted = numbers(N, N), xp.jit(sweep)
    x = xp.asarray(host)
    for call in range(5):
        kept, old = (x.copy(), host.copy()) if call == 2 else (None, None)
        copies.clear()
        with counting() as change:
            jitted(x)
        sweep(host)
        assert_same(x, host)
        if kept is not None:
            assert_same(kept, old)
    assert (change.dispatches, copies) == (3, [])


@pytest.mark.parametrize("statement", ["A[i, :] -= 3 * A[599, :]", "x[i] = x[-i] + B[i, :i] @ x[:i]"])
def test_an_array_of_several_pages_is_not_copied(statement, copies):
    device = new_device()
    device._engine.traits = device._engine.traits._replace(page_bytes=1 << 20)
    device._engine.pool._page_bytes = 1 << 20
    compare(statement, range(2, 6), device, 600)
    assert not copies


def test_one_value_is_written_to_two_places_by_one_kernel():
    host, data = numbers(N, N), numbers(8, N, seed=1)
    x, given = xp.asarray(host), xp.asarray(data)
    for i in (3, 0, N - 2):
        x[i:, i] = x[i, i:] = given[:, i] @ given[:, i:]
        host[i:, i] = host[i, i:] = data[:, i] @ data[:, i:]
        with counting() as change:
            xp.evaluate(x)
        assert change.dispatches <= 2
    assert_same(x, host)
