"""The derivative and the batching rule of every primitive, by `check_grads`.

By default a fixed sample of the cases runs, some to first order. `--sweep` runs all of them to second order.
"""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

import gpuarray as xp
from gpuarray import special
from gpuarray.compiler.math.registry import IMPLEMENTATIONS
from gpuarray.core.primitive import PRIMITIVES
from gpuarray.core.primitives.elementwise import Elementwise
from gpuarray.testing import check_grads
from gpuarray.transforms.derivatives import residuals
from gpuarray.transforms.derivatives.rules import of_operation

CASES = {}


def real(*shape, low=-2.0, high=2.0):
    """Distinct values, away from whole numbers and halves, where the kinks and jumps are."""

    def draw(random):
        size = int(np.prod(shape))
        values = low + (high - low) * (random.permutation(size) + random.uniform(0.2, 0.8, size)) / max(size, 1)
        return np.where(np.abs(2 * values - np.round(2 * values)) < 0.04, values + 0.05, values).reshape(shape)

    return draw


def positive(*shape):
    return real(*shape, low=0.2, high=3.0)


def complex_(*shape):
    return lambda random: real(*shape)(random) + 1j * real(*shape)(random)


def matrices(kind, *shape):
    """Of full rank, with values well apart."""
    return lambda random: 0.2 * kind(*shape)(random) + np.eye(*shape[-2:]) * (2 + 2 * np.arange(shape[-1]))


def with_zeros(*shape):
    return lambda random: real(*shape)(random) * (random.random(shape) < 0.6)


def case(name, function, *drawers):
    assert name not in CASES
    CASES[name] = function, drawers


_EVERYWHERE = "sin cos tan atan sinh cosh tanh asinh exp expm1 abs negative sign round square"
for name in _EVERYWHERE.split():
    case(name, getattr(xp, name), real(5, low=-1.4, high=1.4))
    case(f"{name} complex", getattr(xp, name), complex_(5))
for names, drawer in [
    ("sqrt log log1p log2 log10 reciprocal", positive(5)),
    ("asin acos atanh", real(5, low=-0.9, high=0.9)),
    ("acosh", real(5, low=1.2, high=4)),
]:
    for name in names.split():
        case(name, getattr(xp, name), drawer)
        case(f"{name} complex", getattr(xp, name), complex_(5))
for name in ["floor", "ceil", "trunc", "cbrt", "sinc", "frexp", "modf"]:
    case(name, getattr(xp, name), real(5))
for name in ["real", "imag", "conj", "angle"]:
    case(name, getattr(xp, name), complex_(5))
for name in ["erf", "erfc", "expit", "ndtr"]:
    case(name, getattr(special, name), real(5))
for name in ["add", "subtract", "multiply", "divide", "maximum", "minimum"]:
    case(name, getattr(xp, name), real(2, 3), real(3))
    case(f"{name} complex", getattr(xp, name), complex_(2, 1), real(3))
for name in ["remainder", "floor_divide", "fmod"]:
    case(name, getattr(xp, name), real(2, 3, low=-9, high=9), real(3, low=1, high=3))
for name in ["hypot", "atan2", "logaddexp", "copysign"]:
    case(name, getattr(xp, name), real(2, 3), real(3))
case("pow", xp.pow, positive(2, 3), real(3))
case("pow complex", xp.pow, complex_(3), complex_(3))
case("whole powers", lambda x: [x**0, x**1, x**2, x**3, x**5], with_zeros(5))
case("nextafter", lambda x: xp.nextafter(x, 9), real(3))
case("ldexp", lambda x: xp.ldexp(x, xp.asarray([1, -2, 3])), real(3))
case("logit", special.logit, real(5, low=0.1, high=0.9))
case("xlogy", special.xlogy, with_zeros(5), positive(5))
case("gammaln", special.gammaln, real(12, low=-5, high=12))
case("i0", lambda x: xp.log(xp.i0(x)), real(12, low=-30, high=30))
case("where", lambda x, y: xp.where(x > 0, xp.sqrt(x), y * x), real(2, 3), real(3))


def _parts(z, x):
    z.imag[1:] *= x
    z.real = z.real * z.imag
    return z


def _stencil(u):
    for _ in range(2):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] * u[:-2])
    return u


def _writes(x, y):
    row = x[1]
    before = row * x[0]
    x[:, 1] = y[0] * row[2]
    x.T[::-2] *= y
    row[0] = x.sum()
    return before, row, x


def _filled(y):
    x = xp.zeros((3, 4), y.dtype)
    for i in range(3):
        x[i, i] = y[i] * x[i - 1].sum() + y[0] ** 2
    return x


def _overwritten(x, y):
    x *= y
    kept = x * x
    x[...] = 2.0
    return kept * x * y


def _masked(x, y):
    x[x < 0] = y[0] * y[1]
    x[[0, 3, 0]] = y[2] ** 2
    x[xp.asarray([1, 2, 1])] = y * y
    return x * x


def _rows(x, y):
    x[xp.asarray([2, 0, 2])] = y * y
    return x * x


def _at(ufunc):
    def apply(x, y):
        ufunc.at(x, xp.asarray([2, 0, 2, 2, 0]), y)
        return x * x

    return apply


PICKS = np.array([[2, 0], [2, 3]])
case("views", lambda x: x.T[::-1, 1:] * x.reshape(4, 3)[:, ::2] * x[1, 2], real(3, 4))
case("copies", lambda x: x.T.ravel() * xp.broadcast_to(x[0], (3, 4)).reshape(-1), real(3, 4))
case("diagonal", lambda x: xp.diagonal(x, 1) * xp.trace(x), real(3, 4))
case("windows", lambda x: xp.lib.stride_tricks.sliding_window_view(x, (2, 3)) ** 2, real(4, 5))
case("wide windows", lambda x: xp.lib.stride_tricks.sliding_window_view(x, 130).sum(0) ** 2, real(262))
case("parts", _parts, complex_(4), real(3))
case("stencil", _stencil, real(7))
case("writes", _writes, real(3, 4), real(3))
case("writes to zeros", _filled, real(3))
case("overwriting", _overwritten, real(3), real(3))
case("masks and repeated indices", _masked, real(5), real(3))
case("repeated rows", _rows, real(4, 3), real(3))
case("roll", lambda x: xp.roll(xp.roll(x, 1, 0), (-1, 2), (0, 1)) * xp.roll(x, 5), real(3, 4))
case("concat", lambda x, y: xp.concat([x, xp.ones((2, 1)), y, x], axis=1) ** 2, real(2, 3), real(2, 2))
case("long stack", lambda x, y: xp.stack([x, y, x * y, y, x, -y]) ** 2, real(3), real(3))
case("rows", lambda x: x[xp.asarray(PICKS)] ** 2, real(4, 2, 3))
case("parts of rows", lambda x: x[PICKS, 2:4] ** 2 + xp.take(x[:, 4:], PICKS, axis=0), real(4, 6))
case("columns", lambda x: x[:, PICKS] ** 2, real(3, 4))
case("picked by values", lambda x, y: x[xp.argmax(y)] * xp.take_along_axis(x, xp.argsort(x, 1), 1), real(3, 4), real(3))
case("sort", lambda x: [xp.sort(x) ** 2, xp.median(x, 0), xp.top_k(x, 2)[0]], real(3, 5))
case("interp", lambda x, k, v: xp.interp(x, xp.cumsum(k) - 3, v), real(6), positive(4), real(4))
case("empty", lambda x, y: xp.concat([x * 2, y]).sum() * x.prod() * y, real(0), real(2))
for name in ["sum", "prod", "max", "min", "mean", "std"]:
    case(name, lambda x, name=name: [getattr(x, name)((0, 2)), getattr(x, name)(1, keepdims=True)], real(2, 3, 2))
case("prod of zeros", lambda x: x.prod(1), with_zeros(6, 4))
case("complex folds", lambda x: [x.sum(0) ** 2, x.prod()], complex_(2, 3))
case("cumsum", lambda x: x.cumsum(0) * x.cumsum(1), real(3, 4))
case("running extremes", lambda x: xp.maximum.accumulate(x, 1) * xp.minimum.accumulate(x), real(3, 5))
case("cumprod", lambda x: x.cumprod(1), with_zeros(4, 5))
case("bincount", lambda w: xp.histogram(w, 3, (-2.0, 1.0), weights=w * w)[0], real(7))
for name in ["add", "multiply", "maximum", "minimum"]:
    case(f"{name}.at", _at(getattr(xp, name)), real(4, 2), with_zeros(5, 2) if name == "multiply" else real(5, 2))
case("divide.at", lambda x, y: _at(xp.add)(x, 1 / y), real(30), positive(5))
for left, right in [((3, 4), (4, 2)), ((4,), (4,)), ((3, 4), (4,)), ((2, 3, 4), (4, 2)), ((2, 1, 3, 4), (2, 4, 2))]:
    case(f"product {left} {right}", xp.matmul, real(*left), real(*right))
case("product with one left", xp.matmul, real(5, 6), real(3, 6, 1))
case("product of transposes", lambda a, b: a.T @ b[:, ::-1].T, complex_(4, 3), real(2, 4))
case("einsum", lambda a, b: xp.einsum("bij,bkj,ii->kb", a, a, b), real(2, 3, 4), real(3, 3))
case("fft", lambda z: xp.fft.fft(z, axis=0) * xp.fft.ifft(z, norm="ortho"), complex_(3, 4))
for length in (4, 5):
    case(f"rfft {length}", lambda x: xp.fft.rfft(x, axis=0) ** 2, real(length, 2))
    case(f"irfft {length}", lambda z, n=length: xp.fft.irfft(z, n) ** 2, complex_(2, 3))


def _eigh(a, triangle):
    values, vectors = xp.linalg.eigh(a, triangle)
    return values, vectors[..., :2] @ vectors[..., :2].conj().mT


def _svd(a, full):
    u, s, vh = xp.linalg.svd(a, full_matrices=full)
    return s, u[:, :2] @ vh[:2], u[:, 2:] @ u[:, 2:].conj().mT, vh[1:].conj().mT @ vh[1:]


def _complete_qr(a):
    q, r = xp.linalg.qr(a, "complete")
    return q[:, :2], q[:, 2:] @ q[:, 2:].conj().mT, r


for label, kind in [("", real), (" complex", complex_)]:
    square = matrices(kind, 2, 3, 3)
    case(f"solve{label}", xp.linalg.solve, square, kind(2, 3, 2))
    for name in ["inv", "det", "slogdet", "cholesky", "svdvals"]:
        case(f"{name}{label}", getattr(xp.linalg, name), square)
    case(f"upper cholesky{label}", lambda a: xp.linalg.cholesky(a, upper=True), square)
    case(f"eigh{label}", lambda a, triangle="U" if label else "L": _eigh(a, triangle), square)
    case(f"complete qr{label}", _complete_qr, matrices(kind, 4, 2))
    for shape in [(4, 3), (3, 5)]:
        case(f"qr {shape}{label}", xp.linalg.qr, matrices(kind, *shape))
        case(f"svd {shape}{label}", lambda a, full=shape[0] == 3: _svd(a, full), matrices(kind, *shape))
case("solve with one matrix", lambda b: xp.linalg.solve(xp.eye(3) + 0.25, b) ** 2, real(3, 2))
case("pinv", xp.linalg.pinv, matrices(real, 4, 3))
case("truncated pinv", lambda a: xp.linalg.pinv(a, 0.5), matrices(complex_, 3, 4))
case("polyfit", lambda x, y: xp.polyfit(x, y, 2), real(5), real(5))
case("lstsq", lambda a, b: xp.linalg.lstsq(a, b)[0], matrices(real, 3, 5), real(3))

#: With the order of each. Compiling their float64 kernels is what takes the time.
_SAMPLE = {
    **dict.fromkeys(["divide", "stencil"], 2),
    **dict.fromkeys(["parts", "writes", "repeated rows", "rows", "concat", "max", "cumprod", "maximum.at"], 1),
    **dict.fromkeys(["product with one left", "rfft 4", "solve", "eigh"], 1),
}


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", CASES if metafunc.config.getoption("--sweep") else _SAMPLE)


def test_case(request, name, monkeypatch):
    monkeypatch.setattr(residuals, "LARGE", 0)  # or arrays this small would be kept, and never computed again
    function, drawers = CASES[name]
    order, examples = (2, 2) if request.config.getoption("--sweep") else (_SAMPLE[name], 1)
    generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
    arguments = generators.map(lambda random: tuple(draw(random) for draw in drawers))
    check_grads(function, arguments, order=order, examples=examples if settings().derandomize else 20)


#: They take no array, or are restated in other primitives before a rule is asked for.
_RULELESS = {
    *("constant", "positions", "upload", "download", "seed_stream", "read_stream", "advance_stream"),
    *("view", "part", "reinterpret", "set_layout", "set_read_only", "element", "contract", "write", "write_at"),
}
#: Their results are integers, or they are documented to have no derivative.
_NO_DERIVATIVE = {"search", "sort_order", "find_ranks", "from_front", "eig", "eigvals"}
_INTEGRAL_OPERATIONS = """isnan isinf isfinite signbit less less_equal equal to_bits exponent sort_key largest_first
smallest_first search_left search_right"""


def test_every_primitive_has_its_rules():
    shaped = {name: one for name, one in PRIMITIVES.items() if type(one) is not Elementwise and name not in _RULELESS}
    assert {name for name, one in shaped.items() if one.derivative is None} == _NO_DERIVATIVE
    assert not [name for name, one in shaped.items() if one.batching is None]
    missing = {op for op, kind in IMPLEMENTATIONS if kind in "fc" and of_operation(op) is None}
    only_in_plans = {op for op in missing if op.startswith("fold ") or op in ("fixed scale", "ordinal")}
    assert missing - only_in_plans == set(_INTEGRAL_OPERATIONS.split())


def test_the_checker_finds_a_wrong_rule():
    for wrong, message in [
        (lambda x, g: (3 * x * g,), "differences"),
        (lambda x, g: (2 * xp.stop_gradient(x) * g,), "vjp"),
    ]:
        square = xp.custom_vjp(lambda x: x * x)
        square.defvjp(lambda x: (x * x, x), wrong)
        with pytest.raises(AssertionError, match=message):
            check_grads(square, (np.array([0.5, 1.5]),))
    with pytest.raises(TypeError, match="floating"):
        check_grads(xp.sum, (np.arange(3),))
