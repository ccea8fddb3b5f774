"""What gradients cost in kernels and memory, and random programs."""

import random

import numpy as np
import pytest

import gpuarray as xp
from gpuarray import ops
from gpuarray.testing import assert_allclose
from gpuarray.testing.differentiable import check_differentiable, random_differentiable

SIDE = 256


def normal(*shape, seed=0):
    return xp.asarray(np.random.default_rng(seed).standard_normal(shape, np.float32))


def kept_arrays(function, x):
    """How many arrays like `x` the forward pass leaves stored, beside its result."""
    before = xp.stats().bytes_in_use
    value, _pull = xp.vjp(function, x)
    xp.evaluate(value)
    return round((xp.stats().bytes_in_use - before - value.nbytes) / x.nbytes)


@pytest.mark.parametrize("operator", [ops.leaky_relu, ops.mish, ops.exp, ops.sign, ops.swiglu])
def test_an_operator_takes_one_kernel_each_way_and_keeps_nothing(operator):
    cotangent, *inputs = [normal(SIDE, SIDE, seed=seed) for seed in range(3 if operator is ops.swiglu else 2)]
    value, pull = xp.vjp(operator, *inputs)
    (forward,) = xp.explain(value).kernels
    assert forward.source.count("read_write") == 1
    assert len(xp.explain(*pull(cotangent)).kernels) == len(xp.explain(value, *pull(cotangent)).kernels) == 1


def test_a_kernel_for_both_ways_does_the_forward_work_once():
    x = xp.asarray(np.zeros(1 << 22, np.float32))
    value, pull = xp.vjp(ops.mish, x)
    (kernel,) = xp.explain(value, *pull(x)).kernels
    assert kernel.operations.count("exp") == 1


def test_cheap_values_are_computed_again():
    def function(x):
        for _ in range(4):
            x = xp.tanh(1.1 * x + 0.2) * x
        x = xp.exp(x - x.max(-1, keepdims=True))
        return x / x.sum(-1, keepdims=True)

    assert kept_arrays(function, normal(SIDE, SIDE)) <= 1


def test_a_linear_stencil_keeps_no_step():
    def diffuse(u):
        for _ in range(40):
            u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
        return u

    assert kept_arrays(diffuse, normal(SIDE * SIDE)) == 0


def test_checkpoints_bound_the_memory():
    weights, x = normal(16, 16) / 4, normal(4096, 16, seed=1)

    def block(h):
        for _ in range(6):
            h = xp.tanh(h @ weights)
        return h

    def network(wrap):
        return lambda h: wrap(block)(wrap(block)(wrap(block)(h))).sum()

    assert kept_arrays(network(lambda f: f), x) >= 17
    assert kept_arrays(network(xp.checkpoint), x) <= 3
    assert_allclose(xp.grad(network(xp.checkpoint))(x), xp.grad(network(lambda f: f))(x), 1e-4, 1e-6)


def test_a_checkpoint_inside_another_keeps_nothing():
    weights, x = normal(16, 16) / 4, normal(4096, 16, seed=1)

    def network(h, depth, wrap):
        if not depth:
            return xp.tanh(h @ weights)
        inner = wrap(lambda h: network(h, depth - 1, wrap))
        return inner(inner(h) * 1.5) + h

    assert kept_arrays(xp.checkpoint(lambda h: network(h, 3, xp.checkpoint)), x) == 0
    (_, nested), (_, plain) = [xp.vjp(lambda h, w=w: network(h, 3, w), x) for w in (xp.checkpoint, lambda f: f)]
    for cotangent in (x, 2 * x):
        assert_allclose(nested(cotangent)[0], plain(cotangent)[0], 1e-4, 1e-5)


def test_the_gradient_of_an_embedding_sorts_rows_and_not_elements(monkeypatch):
    monkeypatch.setattr("gpuarray.core.atomics.folded", lambda *_: None)  # as for a large one
    table, tokens = normal(50, 64), xp.asarray(np.arange(300) % 7)
    for lookup in (lambda t: t[tokens], lambda t: xp.take(t, tokens, axis=0)):
        gradient = xp.grad(lambda t, lookup=lookup: (lookup(t) ** 2).sum())(table)
        assert f"uint32[{300 * 64}], uint32[{300 * 64}]" not in str(xp.explain(gradient))
        assert_allclose(gradient, 2 * np.bincount(tokens.get(), minlength=50)[:, None] * table.get(), 1e-5)


@pytest.mark.parametrize("period", [1, 7, 1000])
def test_a_training_loop_settles(period):
    x, target = normal(32, 8), normal(32, 2, seed=1)
    weights = [normal(8, 16, seed=2) / 3, normal(16, 2, seed=3) / 4]
    means, losses = [w * 0 for w in weights], []
    for step in range(120):
        loss, gradients = xp.value_and_grad(lambda w: ((xp.tanh(x @ w[0]) @ w[1] - target) ** 2).mean())(weights)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
        weights = [w - 0.2 * m for w, m in zip(weights, means, strict=True)]
        if step % period == 0:
            losses.append(float(loss))
        if step == 70:
            before = xp.stats().compilations
    assert xp.stats().compilations == before
    assert float(loss) < losses[0] / 2


def test_random_programs(request):
    for seed in range(40 if request.config.getoption("--sweep") else 1):
        check_differentiable(random_differentiable(random.Random(seed)))


@pytest.mark.parametrize("key", [int, lambda i: xp.asarray([i])], ids=["integer", "array"])
def test_the_way_back_through_small_writes_copies_nothing(monkeypatch, key):
    def recurrence(u):
        for i in range(1, len(u)):
            u[key(i)] += 0.5 * u[i - 1]
        return u[-1].sum()

    x, copies = normal(24, 1024), []
    engine = x.device._engine
    monkeypatch.setitem(vars(engine), "duplicate", lambda x, plain=engine.duplicate: copies.append(1) or plain(x))
    assert_allclose(xp.grad(recurrence)(x)[:, 0], 0.5 ** np.arange(24)[::-1], 1e-6)
    assert len(copies) <= 2
