"""Routines of several kernels are planned once for their sizes, and still work on each call's own arrays."""

import numpy as np
from support import assert_same

import gpuarray as xp
from gpuarray.compiler.kernels.linalg.kernels import Work
from gpuarray.compiler.schedule.steps import scan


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
