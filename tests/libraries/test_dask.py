"""What Dask needs of a chunk. test_examples.py runs a cluster, and test_sweep.py its functions."""

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.sizeof import sizeof
from support import assert_same, counting

import gpuarray as xp


def test_tokens_follow_the_elements_without_reading_them():
    x = xp.asarray(np.arange(6))
    with counting() as change:
        before = tokenize(x)
        assert before == tokenize(x) == tokenize(x[:])
        assert len({before, tokenize(x[::-1]), tokenize(x[:3]), tokenize(x[3:]), tokenize(x + 1)}) == 5
        x[1:][0] = 9
        assert tokenize(x) != before
    assert change.bytes_downloaded == 0


def test_the_size_of_a_chunk_counts_its_elements():
    assert 4000 <= sizeof(xp.zeros(1000)) < 5000


def test_registered_chunks_mix_with_dask_arrays():
    da.register_chunk_type(xp.GPUArray)
    x = xp.asarray([1.0, 2.0, 3.0])
    chunked = da.from_array(x, chunks=2)
    result = (x + chunked * x).compute()
    assert isinstance(result, xp.GPUArray)
    assert_same(result, np.float32([2, 6, 12]))
