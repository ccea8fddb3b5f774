"""Hard matrices, and measures of error, for the tests of linalg. A stack of them shares one run of each kernel."""

import numpy as np


def cases(*rows):
    """Parameters (dtype, shape) from rows of a dtype and its shapes."""
    return [(dtype, shape) for dtype, *shapes in rows for shape in shapes]


def exact(x):
    host = np.asarray(x)
    return host.astype(np.complex128 if host.dtype.kind == "c" else np.float64)


def adjoint(x):
    return x.conj().mT


def gaussian(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if dtype.kind == "c" else real).astype(dtype)


def with_values(shape, dtype, values, hermitian=False):
    """A matrix with these singular values or eigenvalues."""
    left, right = (np.linalg.qr(exact(gaussian((n, min(shape)), dtype, seed)))[0] for seed, n in enumerate(shape))
    return left * values @ adjoint(left if hermitian else right)


def extreme_scales(dtype):
    info = np.finfo(dtype)
    return [float(info.max) / 2**12, float(info.smallest_normal) * 4, float(info.smallest_subnormal) * 2**20]


def hard(shape, dtype, hermitian=False):
    """Random, graded, clustered, rank-deficient, structured and badly scaled matrices, by name."""
    count, eps = min(shape), np.finfo(dtype).eps
    random, signs = exact(gaussian(shape, dtype)), (-1) ** np.arange(count)
    rows, columns = (np.geomspace(1, eps**2, length) for length in shape)
    steps = np.eye(*shape, 1) + np.eye(*shape, -1)
    spectra = {
        "graded values": np.geomspace(1, eps**2, count) * signs,
        "repeated values": 1 + np.arange(count) % 2,
        "clustered values": 1 + 8 * eps * np.arange(count),
        "half rank": np.arange(count) % 2 * np.arange(count),
    }
    found = {name: with_values(shape, dtype, values, hermitian) for name, values in spectra.items()}
    found |= {
        "random": random,
        "zeros": np.zeros(shape),
        "ones": np.ones(shape),
        "diagonal": np.eye(*shape) * columns[::-1],
        "Wilkinson": np.eye(*shape) * abs(np.arange(shape[1]) % 21 - 10) + steps,
        "graded both ways": rows[::-1, None] * random * columns[::-1],
        "zero columns": random * (np.arange(shape[1]) % 3 > 0),
    }
    found |= {f"scaled by {scale:.0e}": random * scale for scale in extreme_scales(dtype)}
    stack = np.stack(list(found.values()))
    return list(found), ((stack + adjoint(stack)) / 2 if hermitian else stack).astype(dtype)


def units(stack):
    """A power of two near the largest element of each matrix."""
    return np.ldexp(1.0, np.frexp(abs(exact(stack)).max(axis=(-2, -1), keepdims=True))[1])


def in_units(x, unit):
    """NumPy's complex division overflows on a subnormal divisor."""
    x = exact(x)
    return x.real / unit + 1j * (x.imag / unit)


def spacing(dtype, unit):
    """The precision of a matrix in these units: eps, unless it is subnormal."""
    info = np.finfo(dtype)
    return np.maximum(float(info.eps), float(info.smallest_subnormal) / unit[..., 0, 0])


def assert_small(error, allowed, names=None):
    """The spectral norm of each matrix of `error` is at most `allowed`."""
    ratios = np.linalg.matrix_norm(error, ord=2) / np.maximum(allowed, np.finfo(float).tiny)
    assert np.all(ratios <= 1), dict(zip(names, ratios.round(2), strict=True)) if names else ratios


def tolerance(shape):
    """In eps, for a backward error in the spectral norm. LAPACK's own tests allow 30 times the order."""
    return 8 + 5 * min(shape) ** 0.5


def assert_orthonormal(q, names=None):
    gram = adjoint(exact(q)) @ exact(q)
    assert_small(gram - np.eye(q.shape[-1]), tolerance(q.shape[-2:]) * np.finfo(q.dtype).eps, names)
