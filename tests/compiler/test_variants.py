"""The kernels that only large arrays or real GPUs get, on whatever adapter there is."""

import numpy as np
import pytest
from support import assert_same, new_device, operand_pairs, tied_values

import gpuarray as xp
from gpuarray import ops
from gpuarray.compiler import planner, row_walk


@pytest.fixture(scope="module")
def device():
    device = new_device()
    traits = device._engine.traits
    # Without subnormals, the quick and the careful code both run.
    device._engine.traits = traits._replace(slow_memory=True, many_registers=True, keeps_subnormals=frozenset())
    return device


@pytest.mark.parametrize("size", [5, 1025, 2048, 9001])
def test_two_units_a_thread(device, size):
    a = np.resize(operand_pairs(xp.float32)[0][::7], size)
    x = xp.asarray(a, device=device)
    got = (x + 1) * x / 3 - x
    assert "* 512u" in xp.explain(got).kernels[0].source
    with np.errstate(all="ignore"):
        assert_same(got, (a + 1) * a / 3 - a)


@pytest.mark.parametrize("length", [3, 100, 1001, 8192])
def test_rows_in_registers_give_the_bits_of_the_loop(device, monkeypatch, length):
    host = np.random.default_rng(0).standard_normal((21, length), np.float32)
    host[1] *= 1e-39
    host[2, -1], host[3, 0], host[4] = np.nan, -200, tied_values(xp.float32, length)
    x = xp.asarray(host, device=device)

    def results():
        monkeypatch.setattr(planner, "_cache", planner._Cache())
        lazy = ops.softmax(x) * x[0], xp.sum(x * x[1:2], axis=1)
        return xp.explain(lazy[0]).kernels[0].source, [np.asarray(result) for result in lazy]

    looped, want = results()
    monkeypatch.setattr(row_walk, "LARGE", 0)
    unrolled, got = results()
    assert unrolled != looped
    assert_same(got[0], want[0])
    assert_same(got[1], want[1])


def test_the_largest_blocks_of_a_product(device):
    a, b = (np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32) for shape in ((1400, 130), (130, 3070)))
    got = xp.asarray(a, device=device) @ xp.asarray(b, device=device)
    assert got._node.detail.tiling[:2] == (128, 256)
    np.testing.assert_array_equal(np.asarray(got), a @ b)
