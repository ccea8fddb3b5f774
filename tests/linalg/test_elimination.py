"""Cholesky, solve, inv and the determinants."""

import numpy as np
import pytest
from matrices import (
    adjoint,
    assert_small,
    cases,
    exact,
    extreme_scales,
    gaussian,
    in_units,
    spacing,
    tolerance,
    units,
    with_values,
)
from support import assert_same, counting

import gpuarray as xp
from gpuarray import linalg
from gpuarray.compiler.kernels.linalg import systems, triangular

ORDERS = cases((xp.float32, 1, 3, 16, 50, 325), (xp.complex64, 4, 33), (xp.float64, 13), (xp.complex128, 3))


def regular(order, dtype, hermitian=False):
    """Well and badly conditioned matrices, then badly scaled ones."""
    spectra = (np.geomspace(1, least, order) for least in (0.1, np.finfo(dtype).eps ** 0.6))
    easy, hard = (with_values((order, order), dtype, values, hermitian) for values in spectra)
    return np.stack([easy, hard, *[easy * scale for scale in extreme_scales(dtype) if order < 100]]).astype(dtype)


@pytest.mark.parametrize(("dtype", "order"), ORDERS, ids=str)
def test_cholesky(dtype, order):
    host = regular(order, dtype, hermitian=True)
    lower, unit = np.where(np.tri(order), host, np.nan).astype(dtype), units(host)
    factor = linalg.cholesky(xp.asarray(lower))
    root, a = in_units(factor, np.sqrt(unit)), in_units(host, unit)
    assert factor.dtype == dtype and not np.triu(root, 1).any()
    assert np.all(np.linalg.diagonal(root) == abs(np.linalg.diagonal(root)))
    assert_small(root @ adjoint(root) - a, tolerance((order,)) * spacing(dtype, unit) * np.linalg.matrix_norm(a, ord=2))
    np.testing.assert_array_equal(linalg.cholesky(xp.asarray(adjoint(lower)), upper=True), adjoint(np.asarray(factor)))


@pytest.mark.parametrize(("dtype", "order"), ORDERS, ids=str)
def test_solve_and_slogdet(dtype, order):
    host = regular(order, dtype)
    sides, unit = (exact(host) @ gaussian((order, 5), dtype)).astype(dtype), units(host)
    x, a = exact(linalg.solve(xp.asarray(host), xp.asarray(sides))), in_units(host, unit)
    allowed = tolerance((order,)) * np.finfo(dtype).eps
    norms = np.linalg.matrix_norm(a, ord=2) * np.linalg.matrix_norm(x, ord=2)
    assert_small(a @ x - in_units(sides, unit), allowed * norms)
    got, want = linalg.slogdet(xp.asarray(host)), np.linalg.slogdet(a)
    logarithm, allowed = want.logabsdet + order * np.log(unit[:, 0, 0]), allowed * np.linalg.cond(a)
    assert np.all(abs(exact(got.sign) - want.sign) <= allowed)
    assert np.all(abs(exact(got.logabsdet) - logarithm) <= allowed + 2 * np.finfo(dtype).eps * abs(logarithm))


@pytest.mark.parametrize(
    ("left", "right"),
    [((), (3,)), ((2,), (3,)), ((), (4, 3, 2)), ((2, 1), (5, 3, 1)), ((1, 2), (4, 2, 3, 2)), ((), (3, 3000))],
    ids=str,
)
def test_solve_broadcasts(left, right):
    a, b = gaussian((*left, 3, 3), xp.float32) + 4 * np.eye(3, dtype=np.float32), gaussian(right, xp.float32, seed=1)
    got, want = linalg.solve(xp.asarray(a), xp.asarray(b)), np.linalg.solve(a, b)
    np.testing.assert_allclose(np.asarray(got), want, atol=1e-6, strict=True)


def test_inverses_of_permutations_are_exact_and_leave_the_argument_alone():
    host = np.eye(50, dtype=np.float32)[np.random.default_rng(0).permutation(50)]
    x = xp.asarray(host)
    np.testing.assert_array_equal(linalg.inv(x), host.T)
    assert float(linalg.det(x)) == np.linalg.det(host)
    assert_same(x, host)


def test_views_are_read_in_place():
    host = (gaussian((3, 2, 9, 9), xp.float32) + 9 * np.eye(9)).astype(np.float32)
    x = xp.asarray(host)
    for key in (np.s_[1, 0], np.s_[::-1, 1, 7::-2, 7::-2], np.s_[1:, :, :3, :3]):
        view, copy = x[key].mT, xp.asarray(host[key].mT.copy())
        assert_same(linalg.solve(view, view[..., 1:]), linalg.solve(copy, copy[..., 1:] * 1))
        assert_same(linalg.cholesky(view), linalg.cholesky(copy))
    pending = linalg.det(x[0, 0])
    x[0, 0] = 0
    assert float(pending) == pytest.approx(np.linalg.det(host[0, 0]), rel=1e-5)


def test_rows_and_columns_of_very_different_sizes():
    base, scales = np.float32([[4, 1, 1], [1, 4, 1], [1, 1, 4]]), np.float32([1e30, 1, 1e-30])
    for host in (np.diag(scales), base * scales, base * np.sqrt(scales)[:, None]):
        np.testing.assert_allclose(linalg.inv(xp.asarray(host)), np.linalg.inv(exact(host)), rtol=2e-6)
        assert float(linalg.det(xp.asarray(host))) == pytest.approx(np.linalg.det(exact(host)), rel=2e-6)
    host = base * np.sqrt(scales) * np.sqrt(scales)[:, None]
    np.testing.assert_allclose(linalg.cholesky(xp.asarray(host)), np.linalg.cholesky(exact(host)), rtol=2e-6)


def test_determinants_overflow_only_at_the_end():
    diagonals = np.float32([[1e30, 1e30, 1e-30, -1e-30], [1e30] * 4, [1e-30] * 4, [1e-20, 1e-20, 1, 1]])
    x = xp.asarray(diagonals[:, None] * np.eye(4, dtype=np.float32))
    np.testing.assert_allclose(linalg.det(x), [-1, np.inf, 0, 1e-40], rtol=1e-5)
    np.testing.assert_allclose(linalg.slogdet(x).logabsdet, np.log(abs(exact(diagonals))).sum(1), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("dtype", "order"), cases((xp.float32, 3, 50), (xp.complex64, 4)), ids=str)
def test_singular_matrices(dtype, order):
    host = gaussian((3, order, order), dtype)
    host[1, -1], host[2, :, 1] = host[1, 0], 0
    x = xp.asarray(host)
    for singular in (x[:2], x[2]):
        with pytest.raises(np.linalg.LinAlgError, match="inv got a singular"):
            linalg.inv(singular)
        with pytest.raises(linalg.LinAlgError, match="solve got a singular"):
            linalg.solve(singular, x[0, 0])
    sign, logarithm = linalg.slogdet(x[1:])
    assert_same(linalg.det(x[1:]), np.zeros(2, dtype))
    assert_same(sign, np.zeros(2, dtype))
    assert_same(logarithm, np.float32([-np.inf] * 2))


@pytest.mark.parametrize("order", [2, 70])
@pytest.mark.parametrize(
    "corner", [[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[-1, 0], [0, 1]], [[1, 0], [0, 0]], [[1, 0], [np.nan, 1]]], ids=str
)
def test_indefinite_matrices_raise_in_the_call(corner, order):
    host = np.tile(np.eye(order, dtype=np.float32), (2, 1, 1))
    host[1, -2:, -2:] = corner
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        linalg.cholesky(xp.asarray(host))


def test_a_replayed_function_raises_at_the_read():
    replayed = xp.jit(lambda a: linalg.solve(linalg.cholesky(a), a))
    for scale in (4.0, 9.0, 16.0):
        np.testing.assert_array_equal(replayed(xp.eye(3) * scale), np.eye(3) * scale**0.5)
    with pytest.raises(linalg.LinAlgError, match="not positive definite"):
        np.asarray(replayed(-xp.eye(3)))


def test_nan_stays_in_its_matrix():
    host = gaussian((2, 3, 3), xp.float32)
    host[1, 2, 0] = np.nan
    assert np.isnan(np.asarray(linalg.inv(xp.asarray(host)))).any(axis=(1, 2)).tolist() == [False, True]
    assert np.isnan(np.asarray(linalg.det(xp.asarray(host)))).tolist() == [False, True]


@pytest.mark.parametrize(("sides", "kernels"), [(1, 2), (32, 2), (33, 10)])
def test_few_sides_are_substituted_in_wide_panels(sides, kernels, monkeypatch):
    monkeypatch.setattr(systems, "idle_threads", lambda traits: 2048)
    upper = np.eye(301, dtype=np.float32) + np.triu(np.random.default_rng(0).integers(-3, 4, (301, 301)), 1)
    upper, want = upper.astype(np.float32), np.random.default_rng(1).integers(1, 9, (301, sides)).astype(np.float32)
    with xp.profile() as profile:
        assert_same(linalg.solve(xp.asarray(upper), xp.asarray(upper @ want)), want)
    assert sum("back_substitute" in str(run) for run in profile.runs) == kernels


@pytest.mark.parametrize(("dtype", "order"), [(xp.float32, 3), (xp.float32, 70), (xp.complex64, 33)], ids=str)
def test_one_launch_a_panel_gives_the_bits_of_three(dtype, order, monkeypatch):
    host = gaussian((2, order, order), dtype)
    host[1, -1] = host[1, 0]
    x = xp.asarray(host)

    monkeypatch.setattr(triangular, "_IDLE_FOR_A_SIDE", 1 << 20)  # the two substitutions add in other orders

    def results(idle):
        monkeypatch.setattr(systems, "idle_threads", lambda traits: idle)
        with xp.profile() as profile:
            found = [np.asarray(one) for one in (linalg.solve(x[0], x[1, :, :9]), *linalg.slogdet(x))]
        return found, any("lu_step" in str(run) for run in profile.runs)

    (few, is_by_steps), (many, is_still_by_steps) = results(1 << 16), results(0)
    assert is_by_steps and not is_still_by_steps and few[1][1] == 0
    for got, want in zip(few, many, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("order", [5, 65, 131, 161])
def test_cholesky_is_exact_where_no_step_rounds(order):
    rng = np.random.default_rng(order)
    factor = np.tril(rng.integers(-2, 3, (2, order, order)), -1) + np.diag(2 ** rng.integers(4, 6, order))
    np.testing.assert_array_equal(linalg.cholesky(xp.asarray(factor @ factor.mT, dtype=xp.float32)), factor)


def test_panels_work_in_place_and_only_a_flag_comes_back():
    x = xp.asarray(gaussian((128, 128), xp.float32))
    with counting() as change:
        xp.evaluate(linalg.inv(x))
    assert change.dispatches <= 21 and change.bytes_downloaded == 4


@pytest.mark.parametrize("n", [0, 1, 2, 5, -1, -3])
def test_matrix_power(n):
    host = np.array([[[1, 1], [1, 0]], [[2, 0], [1, 1]]], np.int32)
    got = np.asarray(linalg.matrix_power(xp.asarray(host), n))
    assert got.dtype == (np.float32 if n < 0 else np.int32)
    np.testing.assert_array_equal(got, np.linalg.matrix_power(host, n))
