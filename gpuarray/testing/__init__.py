"""Tools for testing numerical code: awkward arrays, random programs and their checker, and ULP assertions."""

from gpuarray.testing.checking import check_program
from gpuarray.testing.program import Program
from gpuarray.testing.strategies import awkward_arrays, programs
from gpuarray.testing.ulp import assert_within_ulp, ulp_distance

__all__ = ["Program", "assert_within_ulp", "awkward_arrays", "check_program", "programs", "ulp_distance"]
