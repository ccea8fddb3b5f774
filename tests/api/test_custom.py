"""`elementwise_kernel`."""

import numpy as np
import pytest
from support import assert_same

import gpuarray as xp


def test_it_broadcasts_and_fuses():
    limit = xp.elementwise_kernel("clamp(x, low, high) // a comment; (with noise", "x, low, high")
    twice = xp.elementwise_kernel("x + x")
    result = twice(limit(xp.asarray([[-1.0], [9.0]]) * 2, xp.asarray([0, 1]), 5)) + 1
    assert len(xp.explain(result).kernels) == 1
    assert_same(result, np.float32([[1, 3], [11, 11]]))


def test_results_are_rounded_or_wrapped_to_their_dtype():
    ones = xp.elementwise_kernel("countOneBits(word)", ["word"], dtype=xp.uint8)
    assert_same(ones(xp.asarray([7, -1], dtype=xp.int32)), np.uint8([3, 32]))
    plus_one = xp.elementwise_kernel("x + 1")
    assert_same(plus_one(xp.asarray([127], dtype=xp.int8)) < 0, [True])
    assert_same(plus_one(xp.asarray([2048], dtype=xp.float16)) - 2048, np.float16([0]))
    assert_same(xp.elementwise_kernel("x > 1", dtype=xp.bool)(xp.asarray([1.0, 2.0])), [False, True])


@pytest.mark.parametrize(
    ("expression", "pointed"),
    [
        ("x + sine(x)", "    x + sine(x)\n        ^"),
        ("x +\n  2 * y", "      2 * y\n          ^"),
        ("x; return x", "    x; return x\n     ^"),
        ("abs(x", "    abs(x\n         ^"),
        ("params.zero", "    params.zero\n    ^"),
    ],
)
def test_a_mistake_is_pointed_at(expression, pointed):
    with pytest.raises(ValueError) as raised:
        xp.elementwise_kernel(expression)(xp.ones(2))
    assert str(raised.value).endswith(pointed)


@pytest.mark.parametrize(
    "expression", ["x << 1u", "", "vec2f(x)", "(" * 99 + "x" + ")" * 99, "x+" * 9999 + "x"], ids=range(5)
)
def test_other_bad_expressions(expression):
    with pytest.raises(ValueError, match="kernel"):
        xp.elementwise_kernel(expression)(xp.ones(2))


def test_bad_arguments():
    with pytest.raises(ValueError, match="distinct input names"):
        xp.elementwise_kernel("x", "x, x")
    with pytest.raises(TypeError, match="takes 1 arguments"):
        xp.elementwise_kernel("x")(xp.ones(1), 2)
    with pytest.raises(TypeError, match="complex64"):
        xp.elementwise_kernel("x")(xp.ones(1, dtype=xp.complex64))


@pytest.mark.parametrize(
    "expression",
    [
        "x /* /* */ // */ )); return f32((x",
        "x // \r)); return f32((x",
        "x // \u2028)); return f32((x",
        "dpdx(x)",
        "subgroupAdd(x)",
        "- " * 999 + "x",
    ],
    ids=range(6),
)
def test_the_call_refuses_what_a_kernel_could_not_run(expression):
    with pytest.raises(ValueError, match="kernel"):
        xp.elementwise_kernel(expression)(xp.ones(2))
