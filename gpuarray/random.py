"""Random numbers, named as in `numpy.random`. A draw becomes part of the kernel that reads it."""

from gpuarray.api.generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
