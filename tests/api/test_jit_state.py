"""jit notices the Python state that a function reads and changes. Each case builds a function of the call's number."""

import argparse
import collections
import dataclasses
import functools
import queue
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, run_in_threads

import gpuarray as xp

KEPT = None


def sample(seed):
    return xp.asarray(np.random.default_rng(seed).standard_normal(5, np.float32))


def step_count_read_once(jit):
    optimiser = types.SimpleNamespace(t=0)

    @jit
    def step(x):
        optimiser.t = t = optimiser.t + 1
        return x * t

    return lambda number: step(sample(number))


def count_in_a_default(jit):
    @jit
    def step(x, count=[0]):  # noqa: B006
        count[0] += 1
        return x * count[0]

    return lambda number: step(sample(number))


def places_that_are_only_assigned(jit):
    layer = types.SimpleNamespace(cache=None)

    @jit
    def forward(x):
        global KEPT
        layer.cache, layer.mode, KEPT = (x, x * 2), 1, x * 3

    def call(number):
        forward(sample(number))
        mode, layer.mode = layer.mode, 2
        return (layer.cache[1] + KEPT) * mode

    return call


def attribute_set_after_init(jit):
    @dataclasses.dataclass
    class Layer:
        width: int

        def __post_init__(self):
            self.weights = xp.ones(self.width)

    function = jit(lambda layer: layer.weights * 2)

    def call(number):
        layer = Layer(5)
        layer.weights = sample(number)
        return function(layer)

    return call


def arrays_left_elsewhere(jit):
    results, weights = queue.SimpleQueue(), sample(0)
    doubled = functools.cache(lambda: weights * 2)
    put, cached = jit(lambda x: results.put(x * 2)), jit(lambda x: x * doubled())

    def call(number):
        weights[...] = sample(number)
        put(sample(number))
        return cached(results.get_nowait())

    return call


def host_array_written(jit):
    host = np.zeros(2, np.float32)
    captured, passed = jit(lambda: host[:1].fill(5)), jit(lambda array: array[1:].fill(6))
    return lambda number: host.fill(0) or captured() or passed(host) or host.copy()


def work_in_another_thread(jit):
    @jit
    def function(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: x * 2).result() * 2

    return lambda number: function(sample(number))


def spawned_seeds(jit):
    seeds = np.random.SeedSequence(0)
    function = jit(lambda: xp.random.default_rng(seeds.spawn(1)[0]).random(5))
    return lambda number: function()


def draw_that_is_dropped(jit):
    rng = xp.random.default_rng(0)
    function = jit(lambda: rng.random(5).shape)
    return lambda number: rng.random(function())


def containers_that_hold_themselves(jit):
    tree = {}
    tree["root"] = tree
    captured, passed = jit(lambda: tree["x"] * 2), jit(lambda node: node["root"]["x"] * 2)
    return lambda number: tree.update(x=sample(number)) or captured() * passed(tree)


def masked_host_array(jit):
    function = jit(lambda host: xp.asarray(host.filled(0)))
    return lambda number: function(np.ma.masked_array(np.ones(4, np.float32), np.arange(4) == number))


def broadcast_past_the_limit(jit):
    function = jit(lambda table: table[-1, -5:] * 2)
    return lambda number: function(xp.full((2**17, 1), 1.0 + number) * xp.ones(2**17))


def slices_that_are_written_later(jit):
    data, mode = xp.arange(20.0), types.SimpleNamespace(clears=False)

    @jit
    def function(batch):
        if mode.clears:
            batch[...] = 0

    def call(number):
        mode.clears = number > 1
        function(data[4 * number + 1 : 4 * number + 4])
        return np.asarray(data)

    return call


def transposed_slices(jit):
    data = xp.asarray(np.random.default_rng(0).standard_normal((400, 90), np.float32))
    function = jit(lambda batch, vector: batch @ vector)
    return lambda number: function(data[90 * number : 90 * number + 90].T, data[0])


def error_in_another_argument(jit):
    function = jit(lambda a, b: (a * 2, b * 2))
    return lambda number: function(sample(0)[xp.asarray([2 * number])], sample(number))[1]


@pytest.mark.filterwarnings("ignore:jit runs")
@pytest.mark.parametrize(
    "make",
    [
        step_count_read_once,
        count_in_a_default,
        places_that_are_only_assigned,
        attribute_set_after_init,
        arrays_left_elsewhere,
        host_array_written,
        work_in_another_thread,
        spawned_seeds,
        containers_that_hold_themselves,
        masked_host_array,
        broadcast_past_the_limit,
        draw_that_is_dropped,
        slices_that_are_written_later,
        transposed_slices,
        error_in_another_argument,
    ],
)
def test_effects(make):
    plain, jitted = ([*map(make(decorate), range(4))] for decorate in (lambda function: function, xp.jit))
    for got, want in zip(jitted, plain, strict=True):
        assert_same(got, want)


def test_changed_values_are_seen_wherever_they_are(monkeypatch):
    class Scaler:
        def __mul__(self, x):
            return self.factor * x

    def imports(x):
        from jit_settings import rate

        return x * rate

    module, name = types.ModuleType("jit_settings"), "dynamic"
    monkeypatch.setitem(sys.modules, "jit_settings", module)
    scaler, options, members, recent = Scaler(), argparse.Namespace(), set(), collections.deque([0], maxlen=1)
    bodies = [
        imports,
        lambda x: scaler * x,
        lambda x: x * options.rate,
        lambda x: x * getattr(options, name),
        lambda x: x * imports.scale,
        lambda x: x * len(members),
        lambda x: x * recent[0],
    ]
    functions, x = [*map(xp.jit, bodies)], sample(0)
    for value in (1, 2, 3):
        module.rate = scaler.factor = options.rate = options.dynamic = imports.scale = value
        members.add(value), recent.append(value)
        for function in functions:
            assert_same(function(x), x * value)


def test_counters_do_not_stop_replays_and_memory_stays_flat():
    calls, counts, weights, rng = [], {"step": 0}, xp.zeros(5), xp.random.default_rng(0)

    @xp.jit
    def step(indices):
        calls.append(indices.shape)
        counts["step"] += 1
        weights[indices] += rng.random(2)
        return weights * 2

    def in_use():
        for _ in range(50):
            result = step(xp.asarray([0, 3]))
        np.asarray(result), np.asarray(weights)
        return xp.stats().bytes_in_use

    assert in_use() >= in_use()
    assert (len(calls), counts) == (1, {"step": 1})


def test_a_replayed_write_copies_only_what_others_still_read(monkeypatch):
    @xp.jit
    def store(cache, place, value):
        cache[place] = value
        cache[0] = -value

    cache, engine, copies = xp.zeros(20_000), xp.zeros(1).device._engine, []
    duplicate = engine.duplicate
    store(cache, xp.asarray(1), xp.asarray(1.0))
    monkeypatch.setitem(vars(engine), "duplicate", lambda *arguments: copies.append(1) or duplicate(*arguments))
    store(cache, xp.asarray(2), xp.asarray(2.0))
    assert not copies
    earlier, twin = cache + 0, xp.asarray(cache, copy=True)
    store(cache, xp.asarray(3), xp.asarray(3.0))
    store(twin, xp.asarray(1), xp.asarray(9.0))
    store(cache, xp.asarray(20_000), xp.asarray(4.0))
    with pytest.raises(IndexError):
        np.asarray(cache)
    for got, want in [(earlier, [-2, 1, 2, 0]), (twin, [-9, 9, 2, 0]), (cache, [-4, 1, 2, 3])]:
        assert_same(got[:4], np.float32(want))


@pytest.mark.parametrize("is_replayed", [False, True])
def test_threads_keep_each_others_masked_writes(is_replayed):
    def write(x, mask, value):
        x[mask] = value

    x, masks = xp.zeros(4), xp.asarray(np.eye(4, dtype=bool))
    write = xp.jit(write) if is_replayed else write
    write(x, masks[0] & True, x[0] + 0)

    def count(own):
        for _ in range(25):
            write(x, masks[own] & True, x[own] + 1)
            xp.evaluate(x)

    run_in_threads(count, 4)
    assert_same(x, np.full(4, 25, np.float32))
