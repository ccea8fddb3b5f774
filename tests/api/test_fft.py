"""xp.fft against pocketfft: in extended precision for the right answer, and in ours for the error to allow."""

import importlib

import numpy as np
import pytest
import references
import scipy.fft
from support import COMPLEXES, assert_same, counting, each_dtype

import gpuarray as xp

FROM_REAL = ("rfft", "ihfft", "rfftn", "rfft2")


def signal(name, shape, dtype=xp.complex64):
    real, imag = np.random.default_rng(0).standard_normal((2, *shape))
    return real.astype(np.finfo(dtype).dtype) if name in FROM_REAL else (real + 1j * imag).astype(dtype)


def check(name, x, **keywords):
    got, peer = np.asarray(getattr(xp.fft, name)(xp.asarray(x), **keywords)), getattr(scipy.fft, name)(x, **keywords)
    assert (got.shape, got.dtype) == (peer.shape, peer.dtype)
    references.require_long_double(got.dtype)
    want = getattr(scipy.fft, name)(x.astype(np.promote_types(x.dtype, np.longdouble)), **keywords)
    error, peer_error = (np.linalg.norm(result - want) / np.linalg.norm(want) for result in (got, peer))
    assert error <= 1.5 * peer_error + np.finfo(got.dtype).eps, (name, x.shape, keywords)
    return got


@each_dtype(COMPLEXES)
def test_every_kind_of_length(dtype):
    lengths = [*range(1, 34), 127, 131, 256, 486, 512, 513, 2 * 131, 1000, 127 * 113, 10007, 3**9]
    for length in lengths:
        check("fft", signal("fft", (3, length), dtype))


def test_a_new_length_compiles_nothing_while_arrays_are_small():
    check("fft", signal("fft", (2, 8)))
    with counting() as change:
        for length in (60, 97, 4096, 30030):
            check("ifft", signal("ifft", (2, length)))
    assert change.compilations == 0


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_axis_length_and_norm(name):
    x = signal(name, (3, 10, 4))
    for n, norm in [(None, None), (7, "ortho"), (1, "forward"), (6, "forward"), (25, "backward"), (137, "ortho")]:
        check(name, x, n=n, axis=1, norm=norm)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "ifft2", "rfft2", "irfft2"])
def test_several_axes(name):
    x = signal(name, (5, 6, 4))
    check(name, x)
    check(name, x, s=(3, 9), axes=(2, -2), norm="ortho")
    check(name, x, s=(-1, 3), norm="forward")


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("fft", (17, 4096, 1), xp.complex64),
        ("ifft", (8200, 8, 1), xp.complex64),
        ("fft", (1, 5 << 14, 1), xp.complex64),
        ("ifft", (3, 7 * 11 * 17, 23), xp.complex64),
        ("fft", (1, 37 << 11, 1), xp.complex64),
        ("fft", (260, 256, 1), xp.complex128),
        ("rfft", (1100, 120, 1), xp.complex64),
        ("rfft", (2, 2 * 81 * 25, 17), xp.complex64),
        ("rfft", (9, 1 << 14, 1), xp.complex64),
        ("irfft", (1100, 61, 1), xp.complex64),
        ("irfft", (2, 2049, 17), xp.complex64),
    ],
    ids=str,
)
def test_large_arrays(name, shape, dtype):
    got = check(name, signal(name, shape, dtype), axis=1, norm="ortho")
    assert name != "rfft" or not got[:, [0, -1]].imag.any()


@pytest.mark.parametrize(
    ("name", "shape", "kernels"),
    [("fft", (4096, 4096), 1), ("rfft", (2048, 8192), 1), ("irfft", (2048, 4097), 1), ("ifft", (1 << 24,), 3)],
)
def test_trips_through_memory(name, shape, kernels):
    x = xp.zeros(shape, dtype=xp.float32 if name in FROM_REAL else xp.complex64)
    assert len(xp.explain(getattr(xp.fft, name)(x)).kernels) == 1 + kernels


def test_a_real_signal_has_no_imaginary_mean_or_last_frequency():
    assert not check("rfft", signal("rfft", (3, 2 * 131)))[:, [0, -1]].imag.any()
    for shape in [(3, 9), (1100, 61)]:
        half = signal("irfft", shape)
        spoilt = half.copy()
        spoilt.imag[:, [0, -1]] = np.nan
        assert_same(xp.fft.irfft(xp.asarray(spoilt)), xp.fft.irfft(xp.asarray(half)))


def test_nan_stays_in_its_line():
    for shape in [(5, 12), (8200, 8)]:
        x = signal("fft", shape)
        x[2, 3] = np.nan
        assert np.unique(np.nonzero(np.isnan(np.asarray(xp.fft.fft(xp.asarray(x)))))[0]).tolist() == [2]


def test_a_plan_serves_any_constant_signal():
    for value in (1, 3):
        got = np.asarray(xp.fft.rfft(xp.full(131, value, dtype=xp.float32)))
        np.testing.assert_allclose(got, np.eye(66)[0] * 131 * value, atol=1e-3)


def test_simple_signals_are_exact():
    assert_same(xp.fft.fft(xp.ones(8)), np.array([8, 0, 0, 0, 0, 0, 0, 0], np.complex64))
    assert_same(xp.fft.ifft(xp.asarray([4, 0, 0, 0])), np.ones(4, np.complex64))


@pytest.mark.parametrize("dtype", [xp.bool, xp.int16, xp.float16, xp.float32, xp.float64], ids=str)
def test_real_inputs_are_widened(dtype):
    x, want = np.arange(6).astype(dtype), xp.complex128 if dtype == xp.float64 else xp.complex64
    assert_same(xp.fft.fft(xp.asarray(x)), xp.fft.fft(xp.asarray(x.astype(want))))
    assert (xp.fft.rfft(xp.asarray(x)).dtype, xp.fft.irfft(xp.asarray(x)).dtype) == (want, np.finfo(want).dtype)


def test_views_are_read_and_results_are_copies():
    host = signal("fft", (6, 8))
    x = xp.asarray(host)
    results = [xp.fft.fft(x.T[::-2]), xp.fft.fft(x, n=1), xp.fft.fftn(x, axes=())]
    x[...] = 0
    assert_same(results[0], xp.fft.fft(xp.asarray(host.T[::-2])))
    assert_same(results[1], host[:, :1])
    assert_same(results[2], host)


def test_empty_arrays():
    for name in ("fft", "rfft", "irfft"):
        for shape, n in [((0, 4), None), ((2, 0), 4)]:
            got = np.asarray(getattr(xp.fft, name)(xp.zeros(shape), n=n))
            assert got.shape == getattr(np.fft, name)(np.zeros(shape), n).shape and not got.any()


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name):
    for n in (1, 8, 9):
        want = getattr(np.fft, name)(n, 0.3)
        assert_same(getattr(xp.fft, name)(n, d=0.3, dtype=xp.float64), want)
        got = np.asarray(getattr(xp.fft, name)(n, d=0.3))
        assert got.dtype == np.float32
        np.testing.assert_allclose(got, want, rtol=2**-23)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_shifts(name):
    x = np.arange(20).reshape(4, 5)
    for axes in (None, -1, (0,)):
        assert_same(getattr(xp.fft, name)(xp.asarray(x), axes=axes), getattr(np.fft, name)(x, axes))
    assert int(getattr(xp.fft, name)(xp.asarray(3))) == 3


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "real numbers", lambda x: xp.fft.rfft(x * 1j)),
        (TypeError, "integer", lambda x: xp.fft.fft(x, n=2.0)),
        (TypeError, "floating", lambda x: xp.fft.fftfreq(4, dtype=xp.int32)),
        (ValueError, "norm", lambda x: xp.fft.fft(x, norm="unit")),
        (ValueError, "at least 1 point", lambda x: xp.fft.fft(x, n=-1)),
        (ValueError, "at least 1 point", lambda x: xp.fft.irfft(x[:, :1])),
        (ValueError, "at least 1 point", lambda x: xp.fft.fftn(x[:0])),
        (ValueError, "at least 1 sample", lambda x: xp.fft.rfftfreq(0)),
        (ValueError, "a length for each axis", lambda x: xp.fft.fftn(x, s=(2,), axes=(0, 1))),
        (ValueError, "at least one axis", lambda x: xp.fft.rfftn(x, axes=())),
        (ValueError, "limit", lambda x: xp.fft.fft(x, n=2**40)),
        (IndexError, "axis", lambda x: xp.fft.fft(x, axis=2)),
        (IndexError, "axis", lambda x: xp.fft.fft2(x[0])),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call(xp.ones((2, 3)))


def test_it_is_a_module():
    assert importlib.import_module("gpuarray.fft") is xp.fft
