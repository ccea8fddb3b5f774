"""Products against NumPy. Small whole numbers make float results exact, so most tests compare bits."""

import numpy as np
import pytest
from support import ALL_DTYPES, COMPLEXES, FLOATS, assert_same, counting, each_dtype, random_bits

import gpuarray as xp
from gpuarray.compiler.schedule.product import product
from gpuarray.runtime.traits import Traits


def whole(shape, dtype=xp.float32, seed=0):
    parts = np.random.default_rng(seed).integers(-3, 4, (2, *shape))
    return (parts[0] + 1j * parts[1] if dtype in COMPLEXES else parts[0]).astype(dtype)


def assert_equal(got, want):
    """Like `assert_same`, but a sum of zeros may have either sign."""
    np.testing.assert_array_equal(np.asarray(got), want, strict=True)


def is_tiled(x):
    return any("matmul" in kernel.operations for kernel in xp.explain(x).kernels)


@each_dtype(ALL_DTYPES)
def test_every_dtype(dtype):
    if dtype in FLOATS or dtype in COMPLEXES:
        a, b = whole((67, 21), dtype), whole((21, 35), dtype, 1)
        wide = np.promote_types(dtype, np.float32)
        want = (a.astype(wide) @ b.astype(wide)).astype(dtype)
    else:
        a, b = random_bits(dtype, 67 * 21).reshape(67, 21), random_bits(dtype, 21 * 35, 1).reshape(21, 35)
        a = a & np.eye(67, 21, dtype=bool) if dtype == xp.bool else a
        want = a @ b
    x, y = xp.asarray(a), xp.asarray(b)
    assert is_tiled(x @ y) and not is_tiled(x @ y[:, 0])
    assert_equal(x @ y, want)
    assert_equal(x @ y[:, 0], want[:, 0])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 3, 7), (7,)),
        ((100, 3, 3), (100, 3, 3)),
        ((40, 1), (1, 50)),
        ((64, 16), (16, 64)),
        ((65, 17), (17, 129)),
        ((20, 3000), (3000, 20)),
        ((5, 9, 11), (11, 30)),
        ((30, 11), (5, 11, 30)),
        ((2, 1, 30, 300), (3, 300, 20)),
        ((130, 20, 1100), (130, 1100, 20)),
        ((1500, 19), (19, 1410)),
        ((3, 0), (0, 4)),
        ((0, 2, 3), (3, 4)),
        ((0,), (0,)),
    ],
)
def test_shapes(left, right):
    a, b = whole(left), whole(right, seed=1)
    assert_equal(xp.asarray(a) @ xp.asarray(b), a @ b)


@pytest.mark.parametrize(
    "view",
    [lambda x: x[0, :40, :40].T, lambda x: x[1, 80:0:-2, 3:43], lambda x: x[::-1, 1:41, ::-1][..., :40].mT],
)
def test_views_are_read_in_place(view):
    host = whole((2, 90, 50))
    x = xp.asarray(host)
    got = view(x) @ view(x)
    assert len(xp.explain(got).kernels) == 1
    assert_equal(got, view(host) @ view(host))
    assert_equal(view(x)[..., :2, :] @ view(x), view(host)[..., :2, :] @ view(host))


def test_broadcast_lazy_and_mixed_operands():
    a, b = whole((30, 20), xp.int8), whole((1, 25), xp.float16)
    got = (xp.asarray(a) * 2)[1:] @ xp.broadcast_to(xp.asarray(b) + 1, (3, 20, 25))
    assert_equal(got, (a * 2)[1:] @ np.broadcast_to(b + 1, (3, 20, 25)))


def test_infinity_and_nan_stay_in_their_rows_and_columns():
    a, b = np.ones((33, 19), np.float32), np.ones((19, 21), np.float32)
    a[-1, -1], a[3, 0], b[-1, -1], b[0, 2] = np.inf, np.nan, np.inf, -np.inf
    with np.errstate(all="ignore"):
        assert_same(xp.asarray(a) @ xp.asarray(b), (a[:, :, None] * b).sum(axis=1))


@pytest.mark.parametrize("shape", [(1_200_000, 17), (3_000_001, 1)])
def test_long_inner_axes_are_accurate_and_repeatable(shape):
    host = np.random.default_rng(0).random(shape, np.float32)
    x = xp.asarray(host)
    got = np.asarray(x.T @ x)
    np.testing.assert_allclose(got, host.T.astype(np.float64) @ host, rtol=1e-6)
    assert_same(x.T @ x, got)


def test_narrow_floats_accumulate_in_float32():
    ones = xp.ones((20, 4096), dtype=xp.float16)
    assert_same(ones @ ones.T, np.full((20, 20), 4096, np.float16))
    assert_same(xp.vecdot(ones, ones), np.full(20, 4096, np.float16))


def test_a_new_size_compiles_nothing():
    a, b = xp.asarray(whole((30, 30))), xp.asarray(whole((70, 45)))
    np.asarray(a @ a)
    with counting() as change:
        np.asarray(b @ b.T)
    assert change.compilations == 0


def test_operators():
    host = whole((20, 20))
    x = xp.asarray(host)
    assert_equal(host @ x, host @ host)
    assert_equal(x @ host[0].tolist(), host @ host[0])
    view = x[:]
    x @= x.T
    assert_equal(view, host @ host.T)
    with pytest.raises(ValueError, match="in-place matmul"):
        x @= x[:, :3]


@pytest.mark.parametrize("axes", [0, 1, ([0, 1], [2, 1]), (-1, 0), ((), ())])
def test_tensordot(axes):
    a, b = whole((3, 4, 5)), whole((5, 4, 3), seed=1)
    assert_equal(xp.tensordot(xp.asarray(a), xp.asarray(b), axes=axes), np.tensordot(a, b, axes))


@pytest.mark.parametrize(
    ("left", "right", "axis"),
    [((5,), (5,), -1), ((2, 1, 5), (3, 5), -1), ((4, 5, 3), (5, 1), -2), ((5, 3), (5,), 0), ((2, 0), (0,), -1)],
)
def test_vecdot_conjugates_its_first_operand(left, right, axis):
    a, b = whole(left, xp.complex64), whole(right, xp.complex64, 1)
    got = xp.vecdot(xp.asarray(a), xp.asarray(b), axis=axis)
    assert len(xp.explain(got).kernels) == 1
    assert_equal(got, np.vecdot(a, b, axis=axis))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x @ x, "matmul cannot multiply"),
        (lambda x: x @ 2, "matmul cannot multiply"),
        (lambda x: x @ x[:1, :1], "matmul cannot multiply"),
        (lambda x: xp.ones((4, 2, 2)) @ xp.ones((3, 2, 2)), "matmul cannot broadcast"),
        (lambda x: xp.vecdot(x, x[:, :1]), "equal lengths"),
        (lambda x: xp.vecdot(x, x[0], axis=-2), "vecdot"),
        (lambda x: xp.tensordot(x, x, axes=1), "cannot pair"),
        (lambda x: xp.tensordot(x, x, axes=3), "cannot contract"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(xp.ones((2, 3)))


@pytest.mark.parametrize(
    ("rows", "inner", "columns", "tile"),
    [
        (1407, 67, 1532, (128, 128)),
        (16_890, 67, 63, (128, 64)),
        (64, 67, 16_890, (64, 128)),
        (30_000, 17, 9, (128, 16)),
        (12, 17, 30_000, (16, 128)),
        (64, 40_000, 64, (64, 64)),
        (45, 301, 390, (32, 32)),
        (70, 4001, 48, (32, 32)),
    ],
)
def test_each_tiling(rows, inner, columns, tile):
    a, b, bias = whole((inner, rows)).T, whole((inner, columns), seed=1), whole((columns,))
    left, right = xp.asarray(a.T).T, xp.asarray(b)
    assert product(left._strided, right.T._strided, xp.float32, Traits()).tile[:2] == tile
    assert_equal(xp.maximum(left @ right + xp.asarray(bias), 0), np.maximum(a @ b + bias, 0))


def test_each_of_several_products_takes_its_own_bias():
    x, w, bias = (xp.asarray(whole(shape)) for shape in ((37, 20), (3, 20, 29), (29,)))
    assert [kernel.operations for kernel in xp.explain(*[x @ one + bias for one in w]).kernels] == [
        ("matmul", "add")
    ] * 3


def test_a_product_of_few_tiles_and_a_long_inner_axis_is_one_kernel():
    traits = xp.asarray(0).device._engine.traits
    if traits.shared_bytes < 32768 or traits.matrix_units or traits.cores < 132:
        pytest.skip("slices need more workgroup memory and many cores, and matrix units have none")
    a, b = whole((32, 1536), xp.float16), whole((1536, 384), xp.float16, 1)
    y = xp.asarray(a) @ xp.asarray(b)
    assert len(xp.explain(y).kernels) == 1
    assert_equal(y, (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16))


@pytest.mark.parametrize("dtype", [xp.float32, xp.float16], ids=str)
def test_work_on_the_result_fuses_into_the_product(dtype):
    a, b = whole((37, 20), dtype), whole((20, 29), dtype, 1)
    x, y = xp.asarray(a), xp.asarray(b)
    got = xp.maximum(x @ y + y[0], 0) * x[:, :1]
    ((kernel),) = xp.explain(got).kernels
    assert kernel.outputs == (f"{dtype}[{37 * 29}]",)
    assert_equal(got, np.maximum(a @ b + b[0], 0) * a[:, :1])


def test_a_product_runs_once_however_it_is_read():
    x = xp.asarray(whole((37, 37)))
    for make in (lambda p: (p, p + 1), lambda p: (p + 1, p + 2), lambda p: (shifted := p + 1, shifted * 2)):
        later, first = make(x @ x)
        xp.evaluate(first)
        assert not is_tiled(later)
