"""Composite functions whose nodes are remembered give what they gave at their first call."""

import numpy as np
import pytest
from support import assert_same, new_device

import gpuarray as xp
from gpuarray.compiler.schedule.structure import describe
from gpuarray.core import memoised

OFTEN = memoised._HOT + 2

CALLS = {
    "argmin": lambda x, i: xp.argmin(x, axis=1),
    "std of a view": lambda x, i: xp.std(x[::2, 1:], axis=0, ddof=1),
    "norm": lambda x, i: xp.linalg.norm(x.T, axis=-1, keepdims=True),
    "einsum": lambda x, i: xp.einsum("ij,kj->ki", x, x, order="F"),
    "histogram": lambda x, i: xp.histogram(x, 7, weights=x),
    "quantile": lambda x, i: xp.quantile(x, 0.3, axis=0),
    "percentiles": lambda x, i: xp.percentile(x, [5, 50.5], axis=1),
    "histogram in a range": lambda x, i: xp.histogram(x, 5, (-1, 1.5)),
    "arrays in a list": lambda x, i: xp.polyval([x[0, 0], 2, x[1, 1]], x),
    "gather": lambda x, i: x[1:, i],
    "gather by two": lambda x, i: x[i[:, None], i],
    "take_along_axis": lambda x, i: xp.take_along_axis(x, i[None, :], 1),
    "pad": lambda x, i: xp.pad(x, 2),
    "fft": lambda x, i: xp.fft.rfft2(x),
    "scalar type": lambda x, i: xp.trace(x, dtype=xp.float16),
    "checked operand": lambda x, i: xp.histogram(x[i], 4, (0, 1)),
    "constant": lambda x, i: xp.diff(xp.full((4, 5), -0.0) * x[0, 0], prepend=xp.full((4, 1), 3.0)),
    "no array": lambda x, i: xp.linspace(-1.0, 2, 9),
}


def operands(seed):
    random = np.random.default_rng(seed)
    return xp.asarray(random.standard_normal((10, 12), np.float32)), xp.asarray(random.integers(-10, 10, 5))


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def outline(results):
    """All that a plan and the user can see of them, but for the values."""
    key, (_, numbers) = describe([x._root._node for x in results])
    messages = [sorted(check.message for check in x._root._node.checks) for x in results]
    return key, numbers, messages, [(x.shape, x.strides, x.dtype, x._flags) for x in results]


@pytest.fixture
def plainly(monkeypatch):
    def call(function, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(memoised, "_describe", lambda *_: False)
            return as_tuple(function(*arguments))

    return call


@pytest.mark.parametrize("name", CALLS)
def test_a_replay_makes_the_same_graph_from_new_arrays(name, plainly, monkeypatch):
    for _ in range(OFTEN):
        CALLS[name](*operands(0))
    replays, replayed = [], memoised._replayed
    monkeypatch.setattr(memoised, "_replayed", lambda *arguments: replays.append(None) or replayed(*arguments))
    got, want = as_tuple(CALLS[name](*operands(1))), plainly(CALLS[name], *operands(1))
    assert replays and outline(got) == outline(want)
    for own, wanted in zip(got, want, strict=True):
        assert_same(own, np.asarray(wanted))


def test_equal_arguments_of_another_type_or_sign_are_told_apart():
    x = operands(0)[0]
    for _ in range(OFTEN):
        xp.arange(3), xp.pad(x, 1, constant_values=0.0), xp.diff(xp.full(3, 0.0), prepend=0.0), xp.std(x, (1,))
        xp.pad(x, 1, constant_values=np.nan)
    assert xp.arange(3.0).dtype == xp.float32
    assert np.signbit(float(xp.pad(x, 1, constant_values=-0.0)[0, 0]))
    assert np.signbit(xp.pad(x, 1, constant_values=-np.nan).get()[0, 0])
    assert_same(xp.diff(xp.full(3, 2.0), prepend=0.0), np.float32([2, 0, 0]))
    with pytest.raises(TypeError):
        xp.std(x, (1.0,))


def test_the_modes_and_the_device_count(monkeypatch):
    x, other = operands(0)[0], new_device()
    for _ in range(OFTEN):
        xp.linspace(0, 1, 5), xp.std(x)
    with xp.fast_math():
        assert xp.std(x)._node.fast
    assert xp.std(x.to_device(other)).device is other
    monkeypatch.setattr("gpuarray.runtime.device._default", other)
    assert xp.linspace(0, 1, 5).device is other
    try:
        xp.set_default_dtype(xp.float64)
        assert xp.linspace(0, 1, 5).dtype == xp.float64
    finally:
        xp.set_default_dtype(xp.float32)


def test_what_writes_reads_or_gives_a_view_runs_each_time():
    for seed in range(OFTEN):
        x, out = operands(seed)[0], xp.zeros(12) + 1
        host = np.asarray(x)
        assert xp.std(x, axis=0, out=out) is out
        np.testing.assert_allclose(out.get(), host.std(0), rtol=1e-6)
        assert_same(xp.histogram(x, "fd")[0], np.histogram(host, "fd")[0])
        xp.einsum("ii->i", x[:, :10])[...] = 0
        assert not xp.diagonal(x).any()


def test_deferred_errors_are_raised_by_the_results_that_they_concern():
    x, bad = operands(0)[0], xp.asarray([0, 1, 2, 3, 10])
    for _ in range(OFTEN):
        xp.histogram(x * 2, 7), xp.std(x[operands(0)[1]], axis=0)
    good, infinite = xp.histogram(x * 2, 7), xp.histogram(x / 0, 7)
    for result in infinite:
        with pytest.raises(ValueError, match="finite"):
            np.asarray(result)
    assert int(good[0].sum()) == x.size
    with pytest.raises(IndexError):
        np.asarray(xp.std(x[bad], axis=0))
    x[0] = xp.std(x[bad], axis=0)
    with pytest.raises(IndexError):
        np.asarray(x)
    assert_same(x, np.asarray(operands(0)[0]))


def test_a_small_result_does_not_make_a_later_write_copy_the_array():
    x, norms = xp.asarray(np.ones((64, 4096), np.float32)), []
    buffer = x._node.storage.pages[0]
    for step in range(3 * OFTEN):
        norms.append(xp.linalg.norm(x[0]))
        x[0] = step + 2
        xp.evaluate(x)
        assert x._node.storage.pages[0] is buffer
    assert_same(xp.stack(norms), 64 * np.arange(1, 3 * OFTEN + 1, dtype=np.float32))


def test_a_result_raises_only_the_errors_of_what_it_reads():
    for _ in range(OFTEN):
        counts, edges = xp.histogram(xp.ones(3)[xp.asarray([0, 9])], 2, (0, 1))
        assert_same(edges, np.float32([0, 0.5, 1]))
        with pytest.raises(IndexError):
            np.asarray(counts)


def test_a_warning_comes_at_each_call():
    try:
        xp.set_default_dtype(xp.float64)
        for _ in range(OFTEN):
            with pytest.warns(np.exceptions.ComplexWarning):
                xp.trace(xp.eye(2) * 1j, dtype=np.float64)
    finally:
        xp.set_default_dtype(xp.float32)


@pytest.mark.parametrize("summary", [xp.vdot, xp.inner, xp.matmul, lambda x, y: xp.linalg.norm(x, np.inf)])
def test_a_list_of_unread_summaries_does_not_keep_what_they_read(summary):
    device, host = new_device(), np.ones(1 << 18, np.float32)
    device._engine.pool.limit, y = 48 * host.nbytes, xp.asarray(host, device=device)
    device._engine.pool.mark = 0
    kept = [summary(xp.asarray(host, device=device), y) for _ in range(100)]
    assert float(kept[0]) == float(kept[-1]) in (1, host.size)
