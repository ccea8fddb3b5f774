"""Indices on the device are checked once, and only if they might be out of range."""

import contextlib

import numpy as np
import pytest
from support import assert_same, edge_values

import gpuarray as xp
from gpuarray.graph.intervals import interval

INTEGERS = np.random.default_rng(0).integers(-(2**31), 2**31, (50, 10)).astype(np.int32)
FLOATS = np.float32([np.nan, -np.inf, np.inf, -3.5, 0.5, 8.99, 1e30])
TABLE = np.arange(10, dtype=np.float32) ** 2


def checks(x):
    return [check for check in x._node.checks if check.failed]


@pytest.mark.parametrize(
    "index",
    [
        "n.clip(i, 0, 8) + 1",
        "i % 10",
        "i % 20 - 10",
        "(i % 2) * 5 + (i >> 3 & 3)",
        "i.astype('u1') // 26",
        "n.where(i > 0, 3, n.arange(10)[::-1])",
        "n.argmin(i, axis=1)",
        "n.argmax(i.astype('i8'), axis=1)",
        "n.argsort(i)[:, :3]",
        "n.searchsorted(t[1:], f)",
        "n.floor(n.clip(n.where(f == f, f, 0), 0, 9)).astype('i4')",
    ],
)
def test_an_index_that_must_be_in_range_has_no_check(index):
    hosts = {"i": INTEGERS, "f": FLOATS, "t": TABLE}
    got = eval(f"t[{index}]", {"n": xp, **{name: xp.asarray(host) for name, host in hosts.items()}})
    assert not checks(got)
    assert_same(got, eval(f"t[{index}]", {"n": np, **hosts}))


@pytest.mark.parametrize(
    "index",
    [
        "i % 11",
        "i % 10 - 11",
        "xp.clip(i, 0, 9) + 1",
        "xp.minimum(i, 9)",
        "xp.minimum(abs(i * 0 | -(2**31)), 9)",
        "(i % 10).astype('u1') - 1",
        "(i % 10 + 120).astype('i1') - 120 - (i % 10 + 120).astype('i1').astype('i4')",
        "xp.searchsorted(t, f)",
        "xp.clip(f, 20, 25).astype('i4') - 20",
        "xp.ceil(xp.clip(f, 0, 9.5)).astype('i4')",
        "xp.arange(11)",
    ],
)
def test_one_that_is_just_outside_raises(index):
    names = {"xp": xp, "i": xp.asarray(INTEGERS), "f": xp.asarray(FLOATS), "t": xp.asarray(TABLE)}
    with pytest.raises(IndexError):
        np.asarray(eval(f"t[{index}]", names))


def test_intervals_hold_every_value():
    generator, edges = np.random.default_rng(1), edge_values(xp.int64)
    steps = [
        "add",
        "subtract",
        "multiply",
        "minimum",
        "maximum",
        "remainder",
        "floor_divide",
        "bitwise_and",
        "right_shift",
    ]
    narrowed = 0
    for _ in range(600):
        host = generator.choice(edges, 64).astype(generator.choice(["i1", "u1", "i4"]))
        pool = [(xp.asarray(host), host), (xp.arange(64), np.arange(64))]
        for _ in range(5):
            dtype = generator.choice(["i1", "u1", "i2", "i4", "u4", "i8"])
            left, right = ([one.astype(dtype) for one in pool[at]] for at in generator.integers(len(pool), size=2))
            if generator.random() < 0.6:
                right = [generator.integers(-3, 40).astype(dtype)] * 2
            name, last = generator.choice(steps), generator.choice(["positive", "positive", "negative", "abs"])
            with np.errstate(all="ignore"):
                pool.append(
                    [getattr(n, last)(getattr(n, name)(a, b)) for n, a, b in zip((xp, np), left, right, strict=True)]
                )
        (low, high), want = interval(pool[-1][0]._node, {}), pool[-1][1]
        assert low <= want.min() and want.max() <= high
        narrowed += high < np.iinfo(want.dtype).max
    assert narrowed > 200


def test_what_is_picked_from_a_grid_again_and_again_keeps_its_bounds():
    table, places = xp.asarray(TABLE), xp.mgrid[:10, :3][0].ravel()
    turn = xp.arange(30)[::-1]
    for _ in range(9):
        places = places[turn]
        assert not checks(table[places])
    xp.evaluate(places)
    assert not checks(table[places[turn]])
    with pytest.raises(IndexError):
        np.asarray(table[:9][places[turn]])


def test_uses_of_one_index_share_a_check_until_it_changes():
    table, index = xp.asarray(TABLE), xp.asarray([1, -2, 9])
    first, second = table[index], xp.take(table * 2, index)
    assert checks(first)[0].failed is checks(second)[0].failed
    shorter = table[:9][index]
    index[0] = 10
    for bad in (shorter, table[index], table[index]):
        with pytest.raises(IndexError):
            np.asarray(bad)
    assert_same(first + second, 3 * TABLE[[1, -2, 9]])


def test_a_check_that_has_passed_is_not_made_again():
    table, rows, columns = xp.asarray(TABLE), xp.asarray([1, -2, 9]), xp.asarray([0, 3, 4])
    assert_same(table[rows] + table[columns], TABLE[[1, -2, 9]] + TABLE[[0, 3, 4]])
    assert not checks(table[rows] + table[columns])
    for _ in range(2):
        with pytest.raises(IndexError):
            np.asarray(table[:9][rows])


def test_a_replay_checks_the_indices_that_it_is_given():
    table, pick = (
        xp.asarray(TABLE),
        xp.jit(lambda table, index, last: table[index] + table[xp.minimum(index & 31, last)]),
    )
    index, last = xp.arange(5), xp.asarray(9)
    earlier = table[index], table[xp.asarray([1, 2])]
    assert_same(pick(table, index, last), 2 * earlier[0])
    for arguments in [(index + 6, last), (index - 5, last + 1)]:
        with pytest.raises(IndexError):
            np.asarray(pick(table, *arguments))


def test_a_batch_is_checked_as_a_whole():
    pick = xp.vmap(lambda index: xp.asarray(TABLE)[index])
    assert_same(pick(xp.asarray([[0, 1], [-1, 2]])), TABLE[[[0, 1], [-1, 2]]])
    with pytest.raises(IndexError):
        np.asarray(pick(xp.asarray([[0, 1], [10, 2]])))


def test_a_replay_that_passes_does_not_vouch_for_the_call_that_was_recorded():
    table, good = xp.asarray(TABLE), xp.asarray([1, 2])
    pick = xp.jit(lambda first, second: (table[first], table[first] + table[second]))
    bad, _ = pick(good + 9, good.copy())
    with pytest.raises(IndexError):
        np.asarray(bad + pick(good + 1, good.copy())[1])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: xp.pad(x, 1),
        lambda x: xp.packbits(x > 0),
        xp.poly,
        lambda x: xp.polydiv(xp.ones(4), x)[0],
        lambda x: xp.piecewise(xp.ones(2), [x > 0], [3, 4]),
        lambda x: xp.linalg.qr(x[:, None], "raw")[1],
    ],
)
def test_a_result_that_was_filled_by_writes_raises_at_every_read(function):
    def read_twice():
        result = function(xp.asarray(TABLE)[xp.asarray([1, 10])])
        with contextlib.suppress(IndexError):
            np.asarray(result)
        np.asarray(result)

    with pytest.raises(IndexError):
        read_twice()
