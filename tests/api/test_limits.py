"""What is too large is refused at once, unless it is a broadcast that is only sliced or reduced."""

import numpy as np
import pytest
from support import assert_same, counting

import gpuarray as xp
from gpuarray.api.statistics import reductions
from gpuarray.compiler.schedule import planner
from gpuarray.core import memoised
from gpuarray.core.primitives import reductions as folds
from gpuarray.graph import node


@pytest.mark.parametrize(
    "call",
    [
        lambda: xp.zeros((2**20, 2**20)),
        lambda: xp.zeros(2**31, dtype=xp.float64),
        lambda: xp.arange(2**32),
        lambda: xp.ones((1,) * 65),
        lambda: xp.asarray(np.broadcast_to(np.float32(1), (2**33,))),
        lambda: xp.broadcast_to(xp.ones(1), (2**22, 2**22)),
        lambda: xp.ones((2**22, 1)) + xp.ones(2**22),
        lambda: xp.ones((2**17, 40)) @ xp.ones((40, 2**17)),
        lambda: xp.cumulative_sum(xp.ones((2**17, 1)) + xp.ones(2**17), axis=0),
        lambda: xp.roll(xp.ones((2**17, 1)) + xp.ones(2**17), 1, axis=0),
        lambda: np.asarray(xp.ones((2**17, 1)) + xp.arange(2**17)),
        lambda: np.asarray(xp.astype(xp.ones(2**31), xp.complex64)),
        lambda: xp.sum(xp.ones((2**17, 1, 100)) + xp.ones((2**17, 1)), axis=-1),
    ],
)
def test_refusals_name_the_limit_and_allocate_nothing(call):
    with counting() as change, pytest.raises(ValueError, match=r"past the limit of \d+"):
        call()
    assert change.dispatches == 0 and change.bytes_in_use <= 0


def test_parts_of_a_huge_broadcast():
    rows, columns = np.arange(200_000), np.arange(300_000) * 3
    table = (xp.asarray(rows)[:, None] - xp.asarray(columns)) ** 2
    assert_same(table[-2:, ::100_000], (rows[-2:, None] - columns[::100_000]) ** 2)
    assert_same(xp.min(table.T[-3:], axis=1), ((rows[-1] - columns[-3:]) ** 2))


@pytest.mark.parametrize(
    "program",
    [
        lambda m, terms: m.sum(terms),
        lambda m, terms: m.max(terms, axis=(0, 2)),
        lambda m, terms: m.argmin(m.astype(m.sum(terms * terms, axis=-1), m.int32), axis=1),
        lambda m, terms: m.sum(terms * m.sum(terms, axis=-1, keepdims=True), axis=1),
        lambda m, terms: m.count_nonzero(terms > 2, axis=0),
    ],
)
def test_reductions_of_a_broadcast_past_the_limit(monkeypatch, program):
    """The limit is lowered, as a software adapter would take minutes."""
    for module in (node, reductions, folds, planner, memoised):
        monkeypatch.setattr(module, "MAX_ELEMENTS", 2000)
    monkeypatch.setattr(planner, "check_fits", lambda dtype, size: size <= 2000 or pytest.fail(f"{size} elements"))
    monkeypatch.setattr(folds, "_usual_folding", folds._usual_folding.__wrapped__)
    monkeypatch.setattr(reductions, "_PIECE", 1500)
    host = np.random.default_rng(0).integers(-9, 9, (61, 3))
    x = xp.asarray(host)
    assert_same(program(xp, x[:, None] - x[:50]), program(np, host[:, None] - host[:50]))
