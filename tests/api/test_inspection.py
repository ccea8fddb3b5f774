"""What the namespace says of each device is true."""

import subprocess
import sys

import numpy as np
import pytest
from support import assert_same

import gpuarray as xp

info = xp.__array_namespace_info__()


@pytest.mark.parametrize("device", info.devices(), ids=str)
def test_a_device_computes_with_exactly_the_dtypes_it_lists(device):
    listed = info.dtypes(device=device)
    assert len(listed.keys() - {"float64", "complex128"}) == 11
    for name in {*listed, "float64", "complex128"}:
        if name in listed:
            assert_same(xp.asarray([0, 1], dtype=listed[name], device=device) == 1, np.array([False, True]))
        else:
            with pytest.raises(TypeError, match=name):
                xp.ones(2, dtype=np.dtype(name), device=device)


def test_defaults():
    assert xp.ones(1).device is info.default_device() and info.default_device() in info.devices()
    assert info.default_dtypes() == {
        "real floating": xp.asarray(1.0).dtype,
        "complex floating": xp.asarray(1j).dtype,
        "integral": xp.asarray(1).dtype,
        "indexing": xp.argmax(xp.ones(1)).dtype,
    }


def test_kinds():
    assert list(info.dtypes(kind=("bool", "unsigned integer"))) == ["bool", "uint8", "uint16", "uint32", "uint64"]
    with pytest.raises(ValueError, match="not a kind"):
        info.dtypes(kind="float")
    with pytest.raises(ValueError, match="not a gpuarray device"):
        info.dtypes(device="cpu")


def test_the_largest_rank():
    rank = info.capabilities()["max dimensions"]
    x = xp.ones((1,) * rank)
    assert np.asarray(x + x).ndim == rank
    with pytest.raises(ValueError, match="limit"):
        xp.expand_dims(x, 0)


def test_listing_devices_opens_none():
    program = "import gpuarray as xp; print(any('_engine' in vars(d) for d in xp.__array_namespace_info__().devices()))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
