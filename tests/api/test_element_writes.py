"""Loops of writes to single elements."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, counting

import gpuarray as xp


def test_an_even_run_is_one_kernel():
    host = np.zeros((40, 40), np.float32)
    x, values = xp.asarray(host), xp.asarray(np.arange(40, dtype=np.float32))
    for i in range(40):
        x[i, i], host[i, i] = values[-1 - i], 39 - i
    for i in reversed(range(40)):
        x[i, 0] = host[i, 0] = 7
    with counting() as change:
        assert_same(x, host)
    assert change.dispatches == 2


_steps = st.integers(-2, 2)
_runs = st.tuples(st.integers(0, 7), _steps, st.integers(0, 7), _steps, st.sampled_from(["other", "self", "number"]))


@given(st.lists(_runs, max_size=5), st.integers(0, 20))
def test_runs_that_repeat_turn_back_or_read_their_target(runs, copied_at):
    def write(x, other):
        copies = []
        for number, (start, step, first, stride, kind) in enumerate(runs):
            for i in range(4):
                at = (first + i * stride) % 8
                x[(start + i * step) % 8] = at if kind == "number" else (x if kind == "self" else other)[at]
                copies += [x.copy()] * (4 * number + i == copied_at)
        return [x, *copies]

    hosts = np.arange(10, 18, dtype=np.int32), np.arange(20, 28, dtype=np.int32)
    for got, want in zip(write(*map(xp.asarray, hosts)), write(*hosts), strict=True):
        assert_same(got, want)
