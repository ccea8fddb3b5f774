"""Programs that the fuzzer has caught gpuarray out with."""

import numpy as np
import pytest
from support import COMPLEXES, FLOATS, each_dtype

import gpuarray as xp
from gpuarray.testing import Program, check_program


def check(*steps, **inputs):
    check_program(Program(inputs, steps, ["y"]))


@each_dtype(FLOATS)
def test_a_boolean_factor_keeps_signs_and_nan(dtype):
    x = np.array([-2, -0.0, np.inf, np.nan]).astype(dtype)
    check("y = xp.multiply(mask, x)", mask=np.array([[False], [True]]), x=x)


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("step", ["y = xp.subtract(z, x)", "y = xp.round(z)"])
def test_the_imaginary_zero_of_a_cast_is_not_folded(step, dtype):
    check(f"z = xp.astype(x, xp.{dtype})", step, x=np.array([1], xp.int8))


def test_an_empty_array_can_be_written():
    check("y[1:] = 1", y=np.empty((3, 0), xp.float32))
