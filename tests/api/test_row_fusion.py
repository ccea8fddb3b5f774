"""Reductions of rows that are broadcast back along them share the kernel that reads them."""

import numpy as np
import pytest
from support import assert_same

import gpuarray as xp


def softmax(m, x, keep=lambda value: value):
    e = keep(m.exp(x - keep(m.max(x, axis=-1, keepdims=True))))
    return e / keep(m.sum(e, axis=-1, keepdims=True))


def layer_norm(m, x, keep=lambda value: value):
    centred = x - keep(m.mean(x, axis=-1, keepdims=True))
    return centred / m.sqrt(keep(m.mean(centred * centred, axis=-1, keepdims=True)) + 1e-5) * x[0] + 1


def standardised(m, x, keep=lambda value: value):
    return (x - keep(m.mean(x, axis=-1, keepdims=True))) / keep(m.std(x, axis=-1, keepdims=True))


def spread(m, x, keep=lambda value: value):
    return m.max(x - keep(m.min(x, axis=-1, keepdims=True)), axis=-1)


def is_largest(m, x, keep=lambda value: value):
    return x == keep(m.max(x, axis=-1, keepdims=True))


def stored(x):
    xp.evaluate(x)
    return x


@pytest.mark.parametrize("shape", [(9,), (1001, 3), (7, 8), (3, 5, 130), (70, 4096), (2, 32767)], ids=str)
@pytest.mark.parametrize("program", [softmax, layer_norm, standardised, spread, is_largest])
def test_one_kernel_gives_the_bits_of_many(program, shape):
    host = np.random.default_rng(0).standard_normal(shape, np.float32) * 30
    x = xp.asarray(host)
    fused = program(xp, x)
    assert len(xp.explain(fused).kernels) == 1
    assert_same(fused, program(xp, x, stored))
    np.testing.assert_allclose(np.asarray(fused), program(np, host), rtol=1e-4, atol=1e-4)


def test_masked_scores_give_the_bits_of_many():
    host = np.random.default_rng(0).standard_normal((7, 8), np.float32)
    host[:, 0], host[:, 1] = 5, [-np.inf, -1e9, -100, -99.5, -98.9, -90, -np.nan]
    x = xp.asarray(host)
    assert_same(softmax(xp, x), softmax(xp, x, stored).get())


def test_a_large_layer_norm_is_still_one_kernel():
    assert len(xp.explain(layer_norm(xp, xp.ones((8192, 4096)))).kernels) == 1


def test_other_broadcasts_of_a_reduction_read_it_from_memory():
    host = np.random.default_rng(0).integers(0, 9, (12, 12))
    for program in (
        lambda m, x: x - m.sum(x, axis=1),
        lambda m, x: x - m.sum(x, axis=0, keepdims=True),
        lambda m, x: x[:, :6] - m.sum(x, axis=1, keepdims=True),
        lambda m, x: x - m.sum(x, axis=1, keepdims=True)[::-1],
        lambda m, x: x - m.sum(x, axis=1, keepdims=True) - m.sum(x),
        lambda m, x: m.sum(x - m.max(x, axis=1, keepdims=True), axis=0),
    ):
        result = program(xp, xp.asarray(host))
        assert len(xp.explain(result).kernels) == 2
        assert_same(result, program(np, host))


def test_many_reductions_in_a_row_split():
    host = np.random.default_rng(0).integers(0, 9, (5, 6))
    x = xp.asarray(host)
    for _ in range(9):
        x, host = x + xp.max(x, axis=1, keepdims=True), host + host.max(axis=1, keepdims=True)
    assert len(xp.explain(x).kernels) == 3
    assert_same(x, host)
