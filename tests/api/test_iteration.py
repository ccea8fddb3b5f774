"""Loops that read an array piece by piece wait for the device once a block, and never see a stale value."""

import gc

import numpy as np
import pytest
from support import counting

import gpuarray as xp

HOST = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
LOOPS = {
    "elements": lambda x: [float(v) for v in x.ravel()],
    "flat": lambda x: [v.item() for v in x.flat],
    "a column, backwards": lambda x: [float(x[i, 1]) for i in reversed(range(len(x)))],
    "a list": lambda x: np.array(list(x[:, 2])).tolist(),
    "rows": lambda x: [np.asarray(row).tolist() for row in x],
    "strided rows": lambda x: [np.asarray(row).tolist() for row in x.reshape(3, -1).T],
    "an unevaluated array": lambda x: [float(v) for v in x[:, 0] + x[:, 1]],
    "imaginary parts": lambda x: [float(v) for v in x.ravel().astype("c8").imag],
    "comparisons": lambda x: [bool(a > b) for a, b in zip(x[:, 0], x[:, 1], strict=True)],
    "max": lambda x: float(max(x.ravel())),
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_loop_waits_once_a_block(loop, monkeypatch):
    x, waits = xp.asarray(HOST), []
    download = x.device._engine.download
    monkeypatch.setitem(vars(x.device._engine), "download", lambda *args: waits.append(1) or download(*args))
    with xp.transfer_guard() if loop is LOOPS["elements"] else counting():
        assert loop(x) == loop(HOST)
    assert len(waits) <= (80 if loop is LOOPS["max"] else 30)


def test_matplotlib_takes_an_array_in_one_piece(monkeypatch):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    monkeypatch.delattr(xp.GPUArray, "__getitem__")
    counts, _, _ = figure.subplots().hist(xp.asarray(HOST[:, 0]))
    assert counts.tolist() == np.histogram(HOST[:, 0])[0].tolist()


def test_a_write_during_the_loop_is_seen():
    def loop(x):
        seen = []
        for number, value in enumerate(x):
            seen.append(float(value))
            if number % 20 == 15:
                x[number + 1] = -1
        return seen

    assert loop(xp.asarray(HOST[:100, 0])) == loop(HOST[:100, 0].copy())


def test_what_is_read_belongs_to_the_reader():
    x = xp.asarray(HOST)
    for row in x:
        np.asarray(row)[:] = 0
    assert np.array_equal(x[-1], HOST[-1])


def test_only_a_reading_loop_downloads():
    x = xp.asarray(HOST)
    with counting() as change:
        a, b, _ = x[0]
        rows = list(x)
    assert (change.bytes_downloaded, change.dispatches) == (0, 0)
    with counting() as change:
        assert [float(a), float(b)] == HOST[0, :2].tolist()
    assert change.bytes_downloaded == 8
    rows[1][0] = 5
    assert float(x[1, 0]) == 5


def test_a_block_keeps_no_array_alive():
    gc.collect()
    with counting() as change:
        assert sum(float(v) for v in xp.asarray(np.ones(300, np.float32))) == 300
    assert change.bytes_in_use == 0


def test_a_deferred_error_is_raised_at_every_element():
    for value in xp.asarray(HOST[:, 0])[xp.asarray([*range(19), 999])]:
        with pytest.raises(IndexError):
            float(value)
