"""The derivative transforms: their signatures, conventions and errors."""

import collections
import dataclasses
import math
import pickle
import threading

import numpy as np
import pytest
import scipy.special
from support import assert_same

import gpuarray as xp
from gpuarray import ops
from gpuarray.testing import assert_allclose, assert_array_equal, check_grads

HOST = np.array([0.5, -1.0, 2.0, 3.0], np.float32)
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Layer:
    weights: xp.GPUArray
    bias: float
    name: str = dataclasses.field(default="layer", metadata={"static": True})


@pytest.fixture
def x():
    return xp.asarray(HOST)


def squares(x):
    return (x * x).sum()


def test_trees_keep_their_structure(x):
    def loss(tree):
        return (tree["layer"].weights * tree["pair"].first).sum() * tree["layer"].bias + tree["list"][0] ** 2

    found = xp.grad(loss)({"layer": Layer(x, 2.0), "pair": Pair(HOST, x), "list": [3.0, None]})
    assert (type(found["pair"]), found["layer"].name, found["list"][1]) == (Pair, "layer", None)
    assert_array_equal(found["layer"].weights, 2 * HOST)
    assert_array_equal(found["pair"].second, np.zeros(4, np.float32), strict=True)
    assert (float(found["layer"].bias), float(found["list"][0])) == (14.25, 6)


def test_argnums_keywords_and_aux(x):
    def function(a, label, b, *, scale):
        return scale * squares(a * b), {"label": label, "product": a * b}

    (value, aux), (of_b, of_a) = xp.value_and_grad(function, (2, 0), has_aux=True)(x, "text", 2.0, scale=3)
    assert (float(value), aux["label"], float(of_b)) == (171, "text", 171)
    assert_array_equal(aux["product"], 2 * HOST)
    assert_array_equal(of_a, 24 * HOST)
    assert xp.grad(function, -1, has_aux=True)(x, "text", 2.0, scale=3)[1]["label"] == "text"


def test_one_array_passed_twice_has_two_gradients(x):
    of_a, of_b = xp.grad(lambda a, b: (a * 2 + b * x).sum(), (0, 1))(x, x)
    assert_array_equal(of_a, 2)
    assert_array_equal(of_b, HOST)


def test_the_function_writes_to_a_copy_of_its_argument(x):
    def doubled(u):
        u *= 2
        return squares(u)

    assert_array_equal(xp.grad(doubled)(x), 8 * HOST)
    assert_array_equal(x, HOST)


def test_a_pullback_is_safe_from_later_writes_and_can_be_reused(x):
    scale, picks = xp.asarray(HOST), xp.asarray([1, 1, 3])
    value, pull = xp.vjp(lambda u: xp.exp(u * scale)[picks], x)
    for array in (x, scale, picks, value):
        array[...] = 0
    for factor in (1, 2):
        assert_allclose(pull(xp.full(3, factor))[0], factor * np.exp(HOST**2) * HOST * [0, 2, 0, 1], 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_gradient_has_its_argument_s_dtype(dtype):
    x = xp.asarray(HOST).astype(getattr(xp, dtype))
    gradient = xp.grad(lambda u: (u.astype(xp.float32) @ u) + u.max() + u[[0, 0]].sum())(x)
    assert gradient.dtype == x.dtype
    assert_array_equal(gradient.astype(xp.float32), 2 * HOST + [2, 0, 0, 1])


def test_complex_conventions_are_jax_s():
    assert complex(xp.grad(lambda z: z.real**2 + z.imag**2)(3 + 4j)) == 6 - 8j
    assert_allclose(xp.grad(xp.sin, holomorphic=True)(1 + 2j), np.cos(1 + 2j), 1e-6)
    assert complex(xp.vjp(lambda z: z * z, 1 + 2j)[1](1j)[0]) == -4 + 2j
    assert complex(xp.hessian(lambda z: z * z * z, holomorphic=True)(1j)) == 6j


def test_jacobians_and_hessians_of_trees(x):
    matrix = xp.reshape(x, (2, 2))
    found = xp.jacobian(lambda a, s: {"rows": a.sum(1) * s, "first": a[0, 0]}, (0, 1))(matrix, 3.0)
    assert_array_equal(found["rows"][0], 3 * np.eye(2)[:, :, None] * np.ones(2))
    assert_array_equal(found["rows"][1], [-0.5, 5])
    assert_array_equal(found["first"][0], [[1, 0], [0, 0]])
    second, aux = xp.hessian(lambda p: (squares(p["a"]) * p["v"][1], p["v"] + 1), has_aux=True)(
        {"a": matrix, "v": x[:3]}
    )
    assert_array_equal(second["a"]["a"], -2 * np.eye(4).reshape(2, 2, 2, 2))
    assert_array_equal(second["a"]["v"], 2 * HOST.reshape(2, 2, 1) * [0, 1, 0])
    assert_array_equal(second["v"]["a"], np.moveaxis(second["a"]["v"].get(), 2, 0))
    assert_array_equal(aux, HOST[:3] + 1)


def test_nested_derivatives_do_not_mix_their_perturbations():
    assert float(xp.grad(lambda a: a * xp.grad(lambda b: a + b)(1.0))(1.0)) == 1
    assert float(xp.grad(lambda a: a * xp.jvp(lambda b: a * b, (2.0,), (1.0,))[1])(3.0)) == 6
    assert float(xp.grad(xp.grad(xp.grad(lambda a: a**4)))(2.0)) == 48


def test_branches_reads_and_evaluation_do_not_cut_a_gradient(x, capsys):
    def function(u):
        while float(abs(u).max()) < 20:
            u = u * 2
            xp.evaluate(u)
        print(u, f"{u[0]:.1f}")
        return u[u > 0].sum() + sum(one for one in u if one < 0) * 3

    assert_array_equal(xp.grad(function)(x), [8, 24, 8, 8])
    assert capsys.readouterr().out == "[ 4. -8. 16. 24.] 4.0\n"


def test_constant_arguments_are_not_folded_away():
    assert_array_equal(xp.grad(lambda u: (xp.exp(u) + u * 0 + u.T).sum())(xp.zeros((2, 2))), np.full((2, 2), 2))


@pytest.mark.parametrize("keeps_fma", [False, True])
def test_zero_times_anything_is_zero_in_the_chain_rule(monkeypatch, keeps_fma):
    values = np.float32([0, -0.0, 1e-40, -1e-30, 1.5, -3, 1e30, np.inf, np.nan])
    slopes, cotangents = (one.repeat(64) for one in np.meshgrid(values, values))  # each fills whole threads
    x, factors = xp.asarray(slopes), xp.asarray(slopes)
    engine = x.device._engine
    if keeps_fma:  # the quick form for such adapters adds only zero, so it is right on any
        monkeypatch.setattr(engine, "traits", engine.traits._replace(keeps_fma=True, fused_fma=frozenset({32})))
    (found,) = xp.vjp(lambda u: u * factors, x)[1](xp.asarray(cotangents))
    with np.errstate(all="ignore"):
        assert_same(found, np.where((slopes == 0) | (cotangents == 0), np.float32(0), slopes * cotangents))


def _into_numpy(value):
    host = np.zeros(1)
    host[0] = value
    return host[0]


@pytest.mark.parametrize("convert", [lambda v: math.exp(v), _into_numpy, lambda v: xp.var(xp.arange(9.0), ddof=v)])
def test_a_read_that_nobody_asked_for_warns(x, convert):
    with pytest.warns(RuntimeWarning, match="grad loses a gradient"):
        xp.grad(lambda u: (convert(u[2] * 1) * u).sum())(x)


@pytest.mark.filterwarnings("error")
def test_a_read_that_is_meant_does_not_warn(x):
    def function(u):
        assert not math.isnan(u[0])
        assert "%.1f" % u[2] == "2.0"  # noqa: UP031
        factor = math.exp(xp.stop_gradient(u[0]) * 0) * u[2].item()
        return (math.sqrt(float(u[2]) * factor) * u).sum()

    assert_array_equal(xp.grad(function)(x), 2)


def test_a_range_follows_its_start_and_step():
    value, found = xp.value_and_grad(lambda a, b, c: xp.arange(a, b, c).sum(), (0, 1, 2))(1.0, 2.9, 0.5)
    assert [*map(float, (value, *found))] == [7, 4, 0, 6]


def test_a_number_that_was_read_is_a_constant(x):
    assert_array_equal(xp.grad(lambda u: float(u[2]) * u.sum())(x), 2)
    assert_array_equal(xp.grad(lambda u: (xp.asarray(np.asarray(xp.stop_gradient(u))) * u).sum())(x), HOST)


def test_kinks_and_ties():
    assert float(xp.grad(xp.abs)(0.0)) == 0
    assert float(xp.grad(lambda a: xp.maximum(a, 0))(0.0)) == 0.5
    assert_array_equal(xp.grad(xp.max)(xp.asarray([1.0, 3.0, 3.0])), [0, 0.5, 0.5])
    assert_array_equal(xp.grad(xp.max)(xp.asarray([1.0, xp.nan, 3.0])), [0, 1, 0])
    assert_array_equal(xp.grad(xp.linalg.norm)(xp.zeros(2)), 0)
    assert_array_equal(xp.grad(lambda u: xp.where(u > 0, xp.log(u), 0).sum())(xp.asarray([0.0, -1, 2])), [0, 0, 0.5])


def test_determinants_of_singular_matrices():
    singular = xp.asarray([[1.0, 2.0], [2.0, 4.0]])
    assert_allclose(xp.grad(xp.linalg.det)(singular), [[4, -2], [-2, 1]], 1e-4)
    assert not np.isfinite(xp.grad(lambda a: xp.linalg.slogdet(a)[1])(singular).get()).any()


def test_least_squares_with_equal_singular_values():
    orthogonal = np.linalg.qr(np.arange(12.0).reshape(4, 3) ** 2)[0]
    check_grads(lambda a, b: xp.linalg.lstsq(a, b)[0], (orthogonal, HOST), order=1, batches=False)


_FAR = np.array([-3e38, -1e30, -1e4, -100, -20, -3, 0, 3, 9, 20, 100, 1e4, 1e30, 3e38], np.float32)
_WIDE = _FAR.astype(float)
_SIGMOID, _TANH = scipy.special.expit(_WIDE), np.tanh(np.logaddexp(0, _WIDE))
_STABLE = {
    "softplus": (ops.softplus, _SIGMOID),
    "logaddexp": (lambda x: xp.logaddexp(x, 0), _SIGMOID),
    "sigmoid": (ops.sigmoid, _SIGMOID * (1 - _SIGMOID)),
    "mish": (ops.mish, _TANH + _WIDE * _SIGMOID * (1 - _TANH**2)),
    "swish": (ops.swish, _SIGMOID + _WIDE * _SIGMOID * (1 - _SIGMOID)),
    "gelu": (ops.gelu, scipy.special.ndtr(_WIDE) + _WIDE * np.exp(-(_WIDE**2) / 2) / np.sqrt(2 * np.pi)),
    "elu": (ops.elu, np.exp(np.minimum(_WIDE, 0))),
    "softsign": (ops.softsign, 1 / (1 + abs(_WIDE)) ** 2),
}


@pytest.mark.parametrize("name", _STABLE)
def test_stable_forms_at_zero_and_far_out(name):
    function, slopes = _STABLE[name]
    assert_allclose(xp.vjp(function, _FAR)[1](xp.ones(_FAR.size))[0], slopes, 2e-6, 1e-7)
    assert_allclose(xp.jvp(function, [_FAR], [xp.ones(_FAR.size)])[1], slopes, 2e-6, 1e-7)


def test_numpy_s_and_scipy_s_functions(x):
    softmax = scipy.special.softmax(HOST)
    assert_allclose(xp.grad(scipy.special.logsumexp)(x), softmax, 1e-5)
    assert_allclose(xp.grad(lambda u: np.log(np.sum(np.exp(u))))(x), softmax, 1e-5)
    assert_allclose(xp.jacobian(scipy.special.softmax)(x), np.diag(softmax) - np.outer(softmax, softmax), 1e-5)


def test_jit_inside_and_outside(x):
    inner = xp.jit(lambda u: xp.sin(u) * 2)
    inner(x)
    step = xp.jit(xp.value_and_grad(lambda layer: (inner(layer.weights) * layer.bias).sum()))
    for scale in (1, 2, 3):
        before = xp.stats().compilations
        value, gradient = step(Layer(x * 1.0 * scale, xp.asarray(0.5)))
        assert_allclose(gradient.weights, np.cos(HOST * scale), 1e-6)
        assert_allclose(value, np.sin(HOST * scale).sum(), 1e-5)
    assert xp.stats().compilations == before


@pytest.mark.parametrize("leave", [np.asarray, xp.asnumpy, xp.GPUArray.tolist, pickle.dumps, np.from_dlpack])
def test_a_traced_array_cannot_leave_the_device(x, leave):
    with pytest.raises(TypeError, match="grad cannot follow an array to the host"):
        xp.grad(lambda u: leave(u * 2))(x)


def test_what_has_no_derivative_is_named(x):
    kernel = xp.elementwise_kernel("a * a", ["a"])
    for function, message in [
        (lambda u: xp.linalg.eigvals(u.reshape(2, 2)).real, "eigvals"),
        (kernel, "kernel"),
        (lambda u: u.view(xp.int32).view(xp.float32) * 1, "bytes"),
        (lambda u: xp.random.default_rng(0).gamma(abs(u)), "gamma"),
    ]:
        with pytest.raises(TypeError, match=message):
            xp.vjp(function, x)


def test_an_array_that_escapes_raises_when_it_is_used(x):
    kept = []
    xp.grad(lambda u: kept.extend([u * 2, u[1:], xp.stop_gradient(u)]) or u.sum())(x)
    for array in kept[:2]:
        with pytest.raises(RuntimeError, match="escaped from a function under grad"):
            array + 1
    assert_array_equal(kept[2], HOST)


def test_a_buffer_from_outside_carries_gradients_and_keeps_its_values(x):
    buffer = xp.zeros(4)

    def function(u):
        buffer[1:] = u[:-1] * 3
        return squares(buffer)

    for _ in range(2):
        assert_array_equal(xp.grad(function)(x), 18 * HOST * [1, 1, 1, 0])
    assert_array_equal(buffer[1:], 3 * HOST[:-1])


def test_other_threads_may_work_but_not_on_traced_arrays(x):
    outcomes = []

    def work(array):
        try:
            outcomes.append(float(xp.grad(squares)(array * 1)[0]))
        except RuntimeError as error:
            outcomes.append(str(error))

    def function(u):
        for array in (x, u):
            (worker := threading.Thread(target=work, args=[array])).start()
            worker.join()
        return u.sum()

    xp.grad(function)(x)
    assert outcomes[0] == 1 and "another thread" in outcomes[1]


def test_a_gradient_raises_the_deferred_errors_of_its_function(x):
    with pytest.raises(IndexError):
        xp.grad(lambda u: u[xp.asarray([9])].sum())(x).get()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.grad(3), TypeError, "takes a function"),
        (lambda x: xp.grad(xp.sin)(x), TypeError, r"scalar result, not shape \(4,\)"),
        (lambda x: xp.grad(xp.sum)(xp.arange(3)), TypeError, "int64"),
        (lambda x: xp.grad(xp.argmax)(x), TypeError, "floating-point result"),
        (lambda x: xp.grad(xp.sin)(1j), TypeError, "holomorphic=True"),
        (lambda x: xp.grad(xp.sin, holomorphic=True)(1.0), TypeError, "complex arguments"),
        (lambda x: xp.grad(xp.sum, 1)(x), TypeError, "argnums=1"),
        (lambda x: xp.grad(xp.sum)(["text"]), TypeError, "'text'"),
        (lambda x: xp.grad(xp.sum, has_aux=True)(x), TypeError, "pair"),
        (lambda x: xp.grad(lambda u: float(u.sum()))(x), TypeError, "Python"),
        (lambda x: xp.jvp(xp.sin, x, x), TypeError, "tuple"),
        (lambda x: xp.jvp(xp.sin, (x,), (x[:2],)), ValueError, r"shape \(4,\), not \(2,\)"),
        (lambda x: xp.jvp(xp.add, (x, x), (x,)), TypeError, "structure"),
        (lambda x: xp.vjp(xp.sin, x)[1](x * 1j), TypeError, "must be real"),
    ],
)
def test_bad_calls(x, call, error, message):
    with pytest.raises(error, match=message):
        call(x)
    assert_array_equal(xp.grad(squares)(x), 2 * HOST)
