"""The attention primitive, against its definition in float64."""

import numpy as np
import pytest
from support import assert_same, counting, new_device

import gpuarray as xp
from gpuarray import ops
from gpuarray.core.primitives.attention import formula
from gpuarray.core.primitives.attention.formula import Operands
from gpuarray.core.primitives.attention.primitive import attention
from gpuarray.graph.attention import Scoring
from gpuarray.testing import check_grads


def drawn(batch=2, heads=4, groups=2, queries=37, keys=75, size=20, columns=12, dtype=xp.float32, **more):
    shapes = (batch, heads, queries, size), (batch, groups, keys, size), (batch, groups, keys, columns)
    return Operands(*[normal(*shape).astype(dtype) for shape in shapes], **more)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def defined(operands, scoring):
    """One query at a time, and only with the keys that it sees."""
    queries, keys, values = (x.astype(np.float64) for x in operands[:3])
    (batch, heads, count, _), (_, groups, length, columns) = queries.shape, values.shape
    bias = np.zeros(()) if operands.bias is None else operands.bias
    bias = np.broadcast_to(np.where(bias, 0, -np.inf) if bias.dtype == bool else bias, (batch, heads, count, length))
    result = np.zeros((batch, heads, count, columns))
    for b, h, q in np.ndindex(batch, heads, count):
        position = q + scoring.shift + (0 if operands.offsets is None else operands.offsets[b])
        low = 0 if scoring.behind < 0 else max(position - scoring.behind, 0)
        high = length if scoring.ahead < 0 else min(position + scoring.ahead + 1, length)
        seen = np.arange(low, high if operands.lengths is None else min(high, operands.lengths[b]))
        seen, group = seen[bias[b, h, q, seen] != -np.inf], h * groups // heads
        scores = keys[b, group, seen] @ queries[b, h, q] * scoring.scale
        scores = (scoring.cap * np.tanh(scores / scoring.cap) if scoring.cap else scores) + bias[b, h, q, seen]
        sink = -np.inf if operands.sinks is None else operands.sinks[0, h, 0, 0]
        if seen.size:
            powers = np.exp(np.append(scores, sink) - scores.max())
            result[b, h, q] = powers[:-1] @ values[b, group, seen] / powers.sum()
    return result


def uploaded(operands, device=None):
    return Operands(*[x if x is None else xp.asarray(x, device=device) for x in operands])


def check(operands, scoring, on_device=None):
    with np.errstate(invalid="ignore"):
        want = defined(operands, scoring)
    np.testing.assert_allclose(np.asarray(attention(on_device or uploaded(operands), scoring)), want, 0, 5e-6)


def kernels(y):
    return [kernel.operations for kernel in xp.explain(y).kernels]


PLAIN, CAUSAL = Scoring(0.25), Scoring(0.25, ahead=0)
COUNTS = {"lengths": np.int32([75, 9]), "offsets": np.int32([30, -20])}
CASES = {
    "plain": (drawn(), PLAIN),
    "one key": (drawn(keys=1), PLAIN),
    "causal": (drawn(queries=75), CAUSAL),
    "behind a cache": (drawn(), CAUSAL._replace(shift=38)),
    "queries that see nothing": (drawn(), CAUSAL._replace(shift=-20)),
    "window": (drawn(queries=150, keys=150), Scoring(-0.3, behind=40, ahead=3)),
    "many workgroups": (drawn(batch=70, queries=9, keys=130), PLAIN),
    "longer than a part": (drawn(1, 17, 1, 1, 9000), PLAIN),
    "decoding": (drawn(1, 9, 3, 1, 300, 64, 64), CAUSAL._replace(shift=299)),
    "odd sizes": (drawn(size=35, columns=131, bias=normal(2, 1, 1, 75) > 0, **COUNTS), CAUSAL._replace(cap=1.5)),
    "bias": (drawn(bias=np.where(normal(1, 4, 37, 75) > 1, -np.inf, normal(2, 1, 37, 75))), PLAIN),
    "bias of a query": (drawn(bias=np.where(normal(1, 1, 37, 1) > 0, -np.inf, np.float32(0))), PLAIN),
    "float16": (drawn(dtype=xp.float16, bias=normal(1, 1, 37, 75).astype(xp.float16)), PLAIN),
    "float16, of odd sizes": (drawn(size=35, columns=131, dtype=xp.float16, **COUNTS), CAUSAL._replace(cap=1.5)),
    "float16, in parts": (drawn(1, 2, 1, 40, 700, 64, 64, xp.float16), Scoring(0.3, shift=600, behind=500)),
    "bfloat16": (drawn(dtype=xp.bfloat16, size=7, columns=5), PLAIN),
    "largest head": (drawn(1, 1, 1, 2, 70, 512, 512), Scoring(0.04)),
}
SAMPLE = {name for name in CASES if "16" not in name and name != "largest head"}


@pytest.mark.parametrize("name", CASES)
def test_the_kernel(name, request):
    operands, scoring = CASES[name]
    assert kernels(attention(uploaded(operands), scoring))[0] == ("attention",)
    if name in SAMPLE or request.config.getoption("--sweep"):
        check(operands, scoring)


@pytest.mark.parametrize("most", [1 << 23, 12000, 6000, 1000, 1])
def test_the_formula_in_blocks(most, monkeypatch):
    monkeypatch.setattr(formula, "BLOCK_SCORES", most)
    operands = drawn(bias=normal(2, 4, 37, 75), sinks=normal(1, 4, 1, 1), **COUNTS)
    scoring = Scoring(0.25, 2.0, 3, 20, 1)
    np.testing.assert_allclose(formula.attention(operands, scoring), defined(operands, scoring), 0, 5e-6)


@pytest.mark.parametrize("operands", [drawn(keys=0), drawn(queries=0), drawn(batch=0)])
def test_empty_operands(operands):
    check(operands, CAUSAL)


def test_views_are_read_in_place():
    packed = normal(2, 40, 3, 4, 20)
    host, device = (Operands(*x.transpose(2, 0, 3, 1, 4)[..., ::-1, :]) for x in (packed, xp.asarray(packed)))
    assert kernels(attention(device, PLAIN).transpose(0, 2, 1, 3)) == [("attention",)]
    check(host, PLAIN, device)


def test_a_later_write_changes_nothing():
    operands = drawn()
    device = uploaded(operands)
    y = attention(device._replace(keys=device.keys[:]), PLAIN)
    device.keys[0, 0, 0] = 100
    xp.evaluate(device.keys)
    assert_same(y, np.asarray(attention(uploaded(operands), PLAIN)))


def test_extreme_scores():
    """Exporters mask with the lowest float, so that a row of padding gets the mean of the values."""
    bias = np.zeros((2, 1, 37, 75), np.float32)
    bias[0, 0, :3] = [[np.finfo(np.float32).min], [np.nan], [np.inf]]
    bias[1, 0, :3, [0, 40, 74]] = np.diag([3e38, 1e30, 200])
    bias[1, 0, 3, :70] = -3e38
    operands = drawn(bias=bias)
    operands.queries[1, 1, 20, 3] = np.nan
    check(operands, PLAIN)


def test_what_lies_behind_the_keys_is_not_read():
    operands = drawn(lengths=np.int32([75, 9]))
    operands.keys[1, :, 9:] = operands.values[1, :, 9:] = np.nan
    check(operands, PLAIN)


def test_arrays_of_several_pages(request):
    device = new_device()
    device._engine.traits = device._engine.traits._replace(page_bytes=1 << 20, max_bindings=8)
    device._engine.pool._page_bytes = 1 << 20
    for keys, is_fused in ((5000, True), (17000, False)):
        operands = drawn(1, 1, 1, 1, keys, 64, 64)
        assert (("attention",) in kernels(attention(uploaded(operands, device), PLAIN))) == is_fused
        if is_fused or request.config.getoption("--sweep"):
            check(operands, PLAIN, uploaded(operands, device))


def test_no_scores_are_stored():
    q = xp.asarray(np.zeros((1, 12, 4096, 64), np.float32))
    (kernel,) = xp.explain(ops.from_onnx("Attention")(q, q, q, is_causal=1)[0].transpose(0, 2, 1, 3)).kernels
    assert kernel.outputs[0] == f"float32[{q.size}]"


def test_new_lengths_compile_nothing():
    check(drawn(keys=260), PLAIN)  # enough keys for the kernel that merges parts
    with counting() as change:
        check(drawn(3, 6, 1, 50, 200, 8, 16), Scoring(0.1, 0, 5, 7, 9))
    assert not change.compilations


def test_derivatives_and_batches(request):
    operands = drawn(2, 4, 2, 3, 5, 2, 3, np.float32, bias=normal(1, 4, 3, 5), sinks=normal(1, 4, 1, 1))
    counts = xp.asarray([5, 2], xp.int32), xp.asarray([1, -2], xp.int32)

    def function(queries, keys, values, bias, sinks):
        return attention(Operands(queries, keys, values, bias, *counts, sinks), Scoring(0.7, 2.0, 1, 2, 0))

    check_grads(function, (*operands[:4], operands.sinks), order=2 if request.config.getoption("--sweep") else 1)


def test_an_operand_behind_one_that_is_left_out_has_its_gradient():
    operands = drawn(2, 4, 2, 3, 5, 2, 3, np.float32, sinks=normal(1, 4, 1, 1))
    given = Operands(*[xp.asarray(x, xp.float64) for x in operands[:3]])
    function = xp.checkpoint(lambda sinks: attention(given._replace(sinks=sinks), Scoring(0.7)))
    check_grads(function, (operands.sinks,), order=1, batches=False)


@pytest.mark.parametrize("batch", [1, 2])
def test_the_gradient_keeps_one_block_of_weights(batch, monkeypatch, request):
    if batch > 1 and not request.config.getoption("--sweep"):
        pytest.skip("only with --sweep")
    operands, device = drawn(batch, 4, 2, 256, 256, 4, 4, bias=normal(1, 1, 1, 256)), new_device()
    given = uploaded(operands, device)[:4]
    monkeypatch.setattr(formula, "BLOCK_SCORES", 1 << 14)
    found = xp.grad(lambda *own: xp.sum(attention(Operands(*own), CAUSAL) ** 2) / 2, (0, 1, 2, 3))(*given)
    found = [np.asarray(g, np.float64) for g in found]
    assert device._engine.pool.peak_bytes_in_use < 4 * 4 * 256 * 256
    wide = Operands(*[x.astype(np.float64) for x in operands[:4]])
    for name, g in zip(Operands._fields, found, strict=False):
        x, step = getattr(wide, name), 1e-6 * normal(*g.shape).astype(np.float64)
        ends = [np.sum(formula.attention(wide._replace(**{name: x + d}), CAUSAL) ** 2) / 4 for d in (step, -step)]
        assert abs(np.sum(g * step) - (ends[0] - ends[1])) < 1e-5 * np.abs(g * step).sum()


def test_a_batch_is_one_kernel():
    queries, (_, keys, values, *_) = xp.asarray(normal(3, 1, 4, 37, 20)), uploaded(drawn(1))
    y = xp.vmap(lambda own: attention(Operands(own, keys, values), PLAIN))(queries)
    assert [kernel.operations for kernel in xp.explain(y).kernels].count(("attention",)) == 1
    assert_same(y[2], np.asarray(attention(Operands(queries[2], keys, values), PLAIN)))


def test_replay():
    function = xp.jit(lambda *given: attention(Operands(*given), CAUSAL))
    for scale in (1, 2, -1, 0.5):
        operands = Operands(*[x * np.float32(scale) for x in drawn()[:3]])
        np.testing.assert_allclose(np.asarray(function(*uploaded(operands)[:3])), defined(operands, CAUSAL), 0, 1e-5)
