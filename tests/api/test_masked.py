"""`x[mask]` puts off counting the mask. That must save the waits, and change nothing else."""

import copy
import pickle

import numpy as np
import pytest
from support import assert_same, counting

import gpuarray as xp
from gpuarray.core import masked
from gpuarray.runtime.engine import Engine

X = (np.arange(24, dtype=np.float32).reshape(4, 6) * 7 % 11 - 5).astype(np.float32)


@pytest.fixture
def waits(monkeypatch):
    xp.asarray([0])  # opening the device waits too
    made, download = [], Engine.download
    monkeypatch.setattr(Engine, "download", lambda *arguments: made.append(None) or download(*arguments))
    return made


def run(program, library):
    x, y = library.asarray(X.copy()), library.asarray(X[::-1] ** 2)
    names = {"np": library, "numpy": np, "x": x, "y": y, "m": x > 0, "copy": copy, "pickle": pickle}
    exec(program, names)
    return names["x"]


@pytest.mark.parametrize(
    "program",
    [
        "x[m] *= -1",
        "x[x > 0] = 1 - x[x > 0] ** 2",
        "x[m] = np.sqrt(y[m]) + y[0, 1] * abs(x[m])",
        "x[m] = numpy.float32(2) * numpy.sqrt(y[m])",
        "x.T[m.T] -= y.T[m.T]",
        "x[m] = y[m] > 4",
        "x[m[:, 1]] *= -1",
        "with getattr(np, 'fast_math', numpy.errstate)(): x[m] *= -1",
        "r = y[:, 0] > 4; x[r] = x[r] * 2 + y[r]",
        "r = m[:, 1]; x[r, 2] *= -1",
        "r = m[1]; x[0, r] += y[3, r]",
        "v = x[m]; x[:] = 0; v += v; x[m] = v",
    ],
)
def test_an_update_through_one_mask_is_one_kernel_and_no_wait(program, waits):
    with counting() as counts:
        x = run(program, xp)
        xp.evaluate(x)
    assert not waits and counts.dispatches == 1
    assert_same(x, run(program, np))


@pytest.mark.parametrize(
    "program",
    [
        "x = x[m] * y[1, 1] + y[m]",
        "x = x[x > 99] + 1",
        "x = x[x > 4.5][:1] + x[m]",
        "x[np.abs(x - 1) < 1] = x[np.abs(x - 3) < 1]",
        "v = x[m]; m[:] = m[::-1].copy(); x[m] = v",
        "v = x[m]; w = v[1:]; v *= 2; x = w",
        "v = x[m]; w = v + 1; v[0] = 9; x[m] = v + w",
        "v = x[m]; v.shape = (-1, 1); x = v",
        "v = x[m]\nfor _ in range(70): v += 1\nx = v",
        "x = np.asarray([x[m], y[m]])",
        "x = np.concatenate([(x + i)[m] for i in range(9)])",
        "x = x[m][y[m] > 4]",
        "x = pickle.loads(pickle.dumps(x[m])) + copy.copy(y[m])",
        "x = x[m] @ y[m]",
        "r = m[:, 1]; x = x[r] * 2 + y[r]",
        "r = m[:, 1]; x = x[::-1][r, 3] - y[r, 1]",
        "r = m[:, 1]; x = x[r, :1] + y[r, 0]",
        "r = m[:, 1]; x[r] = y[r, :1]",
        "r = m[:, 1]; x = x[r].sum() + x[r, 1:3].mean() * x[r].sum(0)",
        "r = x[:, 0] > 99; x = x[r] + 1",
        "x = x.reshape(2, 2, 6)[m[:2, :2]] - 1",
        "x = x.reshape(2, 2, 6)[1, :, m[0]]",
        "x = x.reshape(1, 4, 6)[0, None, m[:, 1]]",
    ],
)
def test_any_other_use_gives_numpys_result(program):
    assert_same(run(program, xp), run(program, np))
    assert len(masked.waiting) <= 6


def test_arrays_that_share_a_mask_wait_once(waits):
    x = run("x = x[m].sum() + y[m].sum() + np.nonzero(m)[0].size", xp)
    assert len(waits) == 1
    assert float(x) == X[X > 0].sum() + (X[::-1] ** 2)[X > 0].sum() + (X > 0).sum()


def test_work_on_a_selection_that_is_read_is_done_on_its_elements_alone():
    x = xp.asarray(X)
    (kernel,) = xp.explain(xp.exp(x[x > 0]) + 1).kernels
    assert kernel.operations[0] == "gather" and "exp" in kernel.operations


def test_errors_are_those_of_a_plain_array():
    x, n = xp.asarray(X), xp.asarray(X.astype(np.int32))
    with pytest.raises(ValueError, match="shape"):
        x[x > 0] = x[x > 1]
    with pytest.raises(TypeError, match="in-place"):
        n[n > 0] *= 0.5
    selection = x[x > 0]
    selection.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        selection += 1


def test_jit_takes_a_selection_as_an_argument_or_from_outside():
    x = xp.asarray(X)
    outside, function = x[x > 0], xp.jit(lambda v: v + outside)
    for _ in range(2):
        assert_same(function(x[x > 0]), 2 * X[X > 0])


def test_a_loop_over_sparse_selections_of_a_large_array_takes_few_kernels():
    x, totals = xp.arange(1 << 14, dtype=xp.int32) % 128, xp.zeros(80, dtype=xp.int64)
    xp.evaluate(x, totals)
    with counting() as counts:
        for i in range(80):
            totals[i] = x[x == i].sum()
        assert_same(totals, np.arange(80) * 128)
    assert counts.dispatches <= 80 * 7


def test_an_index_that_was_found_good_through_a_write_is_not_read_again(waits):
    x, total = xp.asarray(X[0])[xp.asarray([1, 2])], xp.zeros(2, dtype=xp.float32)
    for _ in range(3):
        total += x
        total.tolist()
    assert len(waits) == 4


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
@pytest.mark.parametrize("bound", [0, 99])
def test_a_statistic_of_a_selection_does_not_wait(name, bound, waits):
    host = np.where(X > 0, X, np.float32(np.nan))  # what is not selected must not count
    x = xp.asarray(host)
    result = getattr(x[x > bound] * 2, name)()
    xp.evaluate(result)
    assert not waits
    empty = 0 if name == "sum" else np.nan
    np.testing.assert_allclose(result, getattr(X[X > 0] * 2, name)() if bound == 0 else empty, rtol=1e-6)
    assert (result.shape, result.dtype) == ((), xp.float32)


def test_a_statistic_of_a_selection_along_its_axis_has_numpys_shape():
    x = xp.asarray(X)
    for options in ({"axis": 0}, {"keepdims": True}, {"axis": -1, "keepdims": True}, {"axis": ()}):
        assert_same(xp.sum(x[x > 0], **options), np.sum(X[X > 0], **options))


@pytest.mark.parametrize("limit", [-1, 0, 3, 9, 10])
def test_the_places_of_an_opposite_follow_from_those_of_its_mask(limit):
    host = np.random.default_rng(0).integers(0, 10, (7, 9)).astype(np.int32)
    mask = xp.asarray(host) < limit
    assert_same(xp.flatnonzero(mask), np.flatnonzero(host < limit))
    assert_same(xp.flatnonzero(~mask), np.flatnonzero(host >= limit))


def test_a_mask_and_its_opposite_wait_once(waits):
    x = run("a = x[m][::-1]; x = np.concatenate([a, y[~m]])", xp)
    assert len(waits) == 1
    assert_same(x, run("x = np.concatenate([x[m][::-1], y[~m]])", np))
