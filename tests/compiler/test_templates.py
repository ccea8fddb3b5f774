"""Routines of several kernels are planned once for their sizes, and still work on each call's own arrays."""

import numpy as np
from support import assert_same

import gpuarray as xp
from gpuarray.compiler.kernels.linalg.kernels import Work
from gpuarray.compiler.schedule.steps import scan
from gpuarray.core import execution


def calls_of(monkeypatch, owner, name):
    made, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: made.append(None) or original(*arguments))
    return made


def test_a_scan_is_planned_once(monkeypatch):
    planned = calls_of(monkeypatch, scan, "_steps")
    monkeypatch.setattr(xp.asarray(0).device._engine, "plans", None)  # after other lengths, it makes a general plan too
    hosts = [np.arange(5003, dtype=np.int32) % period for period in (3, 5, 7)]
    for host, got in [(host, xp.cumsum(xp.asarray(host), dtype=xp.int32)) for host in hosts]:
        assert_same(got, np.cumsum(host, dtype=np.int32))
    assert len(planned) == 1


def test_the_panels_of_a_factorisation_are_planned_once(monkeypatch):
    host = np.random.default_rng(0).standard_normal((2, 100, 100), np.float32)
    host = host @ host.mT + 100 * np.eye(100, dtype=np.float32)
    first = xp.linalg.cholesky(xp.asarray(host[0]))
    planned = calls_of(monkeypatch, Work, "launch")
    second = xp.linalg.cholesky(xp.asarray(host[1]))
    assert len(planned) == 2  # scaling, and scaling back
    np.testing.assert_allclose([np.asarray(first), np.asarray(second)], np.linalg.cholesky(host), atol=1e-4)


def test_a_routine_that_has_run_often_runs_as_generated_code(monkeypatch):
    random, general = np.random.default_rng(0), calls_of(monkeypatch, execution, "_run_steps")
    for _ in range(execution._HOT_ROUTINE + 2):
        general.clear()
        keys, values = random.integers(0, 40, 5003), random.integers(-9, 9, 5003).astype(np.complex64)
        got, want = xp.zeros(40, dtype=xp.complex64), np.zeros(40, np.complex64)
        xp.add.at(got, xp.asarray(keys), xp.asarray(values))
        np.add.at(want, keys, values)
        assert_same(got, want)
        assert_same(xp.argsort(xp.asarray(keys)), np.argsort(keys, stable=True))
    assert not general
