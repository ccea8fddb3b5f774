"""Rearranging and joining arrays: NumPy's values, and views exactly where NumPy gives them."""

import numpy as np
import pytest
from support import ALL_DTYPES, assert_same, counting, each_dtype, random_bits

import gpuarray as xp

CALLS = {
    "T": lambda ns, x: x[0].T,
    "mT": lambda ns, x: x.mT,
    "matrix_transpose": lambda ns, x: ns.matrix_transpose(x),
    "permute_dims": lambda ns, x: ns.permute_dims(x, [2, 0, -2]),
    "moveaxis": lambda ns, x: ns.moveaxis(x, [0, -1], (1, 0)),
    "expand_dims": lambda ns, x: ns.expand_dims(x, (-1, 1)),
    "squeeze": lambda ns, x: ns.squeeze(x[:1, :, None], (0, 2)),
    "squeeze all": lambda ns, x: ns.squeeze(x[:, :1]),
    "flip": lambda ns, x: ns.flip(x),
    "flip some": lambda ns, x: ns.flip(x, axis=[0, -1]),
    "unstack": lambda ns, x: ns.unstack(x, axis=-2)[2],
    "reshape": lambda ns, x: ns.reshape(x, [4, -1]),
    "reshape a transpose": lambda ns, x: ns.reshape(x.mT, -1),
    "broadcast_arrays": lambda ns, x: ns.broadcast_arrays(x, x[0])[0],
    "concat one": lambda ns, x: ns.concat([x]),
    "concat": lambda ns, x: ns.concat([x[:, ::-2], x[:, :0], ns.ones_like(x), x], axis=1),
    "concat flat": lambda ns, x: ns.concat((x.mT, x[0, 0, 0]), axis=None),
    "concat many": lambda ns, x: ns.concat([x[..., :stop] for stop in range(7)], axis=-1),
    "concat rows": lambda ns, x: ns.concat(x),
    "concat a list": lambda ns, x: ns.concat([x[0, 0], [1, 2]]),
    "concat nothing": lambda ns, x: ns.concat([x[:0], x[:0]], axis=1),
    "stack": lambda ns, x: ns.stack([x, -x], axis=-1),
    "stack scalars": lambda ns, x: ns.stack([x[0, 0, 1], x[1, 1, 1]]),
    "tile": lambda ns, x: ns.tile(x[:, ::-1], [2, 1, 3, 2]),
    "tile once": lambda ns, x: ns.tile(x, (1,)),
    "tile never": lambda ns, x: ns.tile(x, (0, 2)),
    "roll flat": lambda ns, x: ns.roll(x.mT, -7),
    "roll by nothing": lambda ns, x: ns.roll(x, 0, axis=0),
    "roll axes": lambda ns, x: ns.roll(x, (1, 2**40 + 1, -3), axis=(0, 2, -1)),
    "roll by one shift": lambda ns, x: ns.roll(x, 1, axis=[1, 2]),
    "roll empty": lambda ns, x: ns.roll(x[:0], 1, axis=0),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_values_and_aliasing_are_numpys(call):
    host = np.arange(60, dtype=np.int32).reshape(3, 4, 5).copy()
    x = xp.asarray(host)
    got, want = call(xp, x), call(np, host)
    assert_same(got, want)
    got[...] = want[...] = -1
    assert_same(x, host)


@each_dtype(ALL_DTYPES)
def test_joining_keeps_every_bit(dtype):
    host = random_bits(dtype, 3 * 37).reshape(3, 37)
    x = xp.asarray(host)
    for count in (2, 7):
        assert_same(xp.concat([x] * count, axis=1), np.concat([host] * count, axis=1))


def test_concat_promotes():
    pieces = [np.uint8([200]), np.int8([-3, 4]), np.array([True])]
    assert_same(xp.concat([xp.asarray(piece) for piece in pieces]), np.concat(pieces))


def test_a_few_pieces_fuse_with_what_follows():
    x = xp.asarray(np.ones((4, 4), np.float32))
    assert len(xp.explain(xp.concat([x, xp.zeros((4, 1)), x], axis=1) * 2).kernels) == 1
    assert len(xp.explain(xp.roll(x, 1, axis=0) + xp.roll(x, -1, axis=1) - xp.tile(x[0], (4, 1))).kernels) == 1


JOINS = {
    "rotated": lambda ns, x: ns.concat([x[:, 3:], x[:, :3]], axis=1),
    "computed": lambda ns, x: ns.concat([x[:1], x[:-2] - x[2:], -x[::-1]]) * 3,
    "interleaved": lambda ns, x: ns.stack([x.T + 1, x.T * x.T], axis=-1)[::-1, 1:],
    "scalars": lambda ns, x: ns.stack([x[0, 1] * x[2, 2], x[1, 1] - 1, x[3, 0]]),
    "reduced": lambda ns, x: ns.max(ns.concat([x[:, :1] * 2, x[:, 2::2] + 1], axis=1), axis=0),
}


@pytest.mark.parametrize("name", JOINS)
def test_lazy_pieces_fuse(name):
    host = random_bits(xp.int32, 6 * 7).reshape(6, 7) >> 18
    joined = JOINS[name](xp, xp.asarray(host))
    assert len(xp.explain(joined).kernels) == 1
    assert_same(joined, JOINS[name](np, host))


def test_lazy_pieces_of_changing_lengths():
    host = random_bits(xp.int16, 3 * 40).reshape(3, 40)
    x = xp.asarray(host)
    for cut in range(1, 40):
        assert_same(*[ns.concat([a[:, cut:] * 3, a[:, :cut]], axis=1) for ns, a in ((xp, x), (np, host))])


def test_thousands_of_pieces_share_one_buffer(monkeypatch):
    host = random_bits(xp.int32, 3000 * 5).reshape(3000, 5)
    x, copies = xp.asarray(host), []
    duplicate = x.device._engine.duplicate
    monkeypatch.setitem(vars(x.device._engine), "duplicate", lambda old: copies.append(old) or duplicate(old))
    with counting() as change:
        assert_same(xp.stack([row + 1 for row in x], axis=1), host.T + 1)
    assert change.dispatches <= 3001 and change.compilations <= 3 and not copies


def test_broadcast_shapes():
    assert xp.broadcast_shapes() == xp.broadcast_arrays() == ()
    assert xp.broadcast_shapes((2, 1, 0), [3, 1], 1) == (2, 3, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: xp.concat([]), "at least one"),
        (lambda x: xp.concat([x, x.T]), "cannot join"),
        (lambda x: xp.concat([x, x[:, 0]], axis=1), "cannot join"),
        (lambda x: xp.concat([x[0, 0], x[0, 0]]), "axis"),
        (lambda x: xp.stack([x, x[:1]]), "one shape"),
        (lambda x: xp.stack([x], axis=3), "stack"),
        (lambda x: xp.squeeze(x, 0), "length 1"),
        (lambda x: xp.expand_dims(x, (0, 0)), "twice"),
        (lambda x: xp.permute_dims(x, (0,)), "each of the 2"),
        (lambda x: xp.moveaxis(x, (0, 1), 0), "destination"),
        (lambda x: x[0].mT, "two axes"),
        (lambda x: xp.tile(x, (-1,)), "tile"),
        (lambda x: xp.roll(x, (1, 2, 3), axis=(0, 1)), "each axis"),
        (lambda x: xp.broadcast_shapes((2,), (3,)), "cannot broadcast"),
        (lambda x: xp.broadcast_shapes((-1,)), "negative"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(xp.ones((2, 3)))
