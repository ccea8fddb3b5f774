"""What a Kernel says of itself, and the forms of WGSL that some compilers get wrong."""

import re

import numpy as np
import pytest
from support import assert_same, new_device

import gpuarray as xp
from gpuarray.compiler.kernels.bindings import Buffer
from gpuarray.compiler.kernels.launch import Launch, entry_point
from gpuarray.compiler.schedule.cache import plan
from gpuarray.compiler.schedule.product import product
from gpuarray.compiler.wgsl.interface import parameter, renders
from gpuarray.compiler.wgsl.scalar import convert, words
from gpuarray.compiler.wgsl.types import U64
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import STORED, Node, constant
from gpuarray.runtime.traits import Traits


@renders
def shift():
    source, target = Buffer("source", 1, xp.uint32, 1), Buffer("result", 2, xp.uint32, 1, writable=True)
    with entry_point() as (_, thread):
        total = convert(source.load(thread + parameter("offset"))[0], U64) * convert(parameter("factor"), U64)
        target.store_unit(thread, [[words(total)[1]]])


def test_a_kernel_lists_its_interface():
    kernel = shift(Traits())
    assert kernel.bindings == (("source", False), ("result", True))
    assert kernel.parameters == ("zero", "offset", "factor")
    assert not kernel.features and "var<uniform> params" in str(kernel)
    capable = shift(Traits(int64=True, immediate_bytes=12))
    assert capable.features == {"shader-int64", "immediates"} and "var<immediate> params" in str(capable)
    assert not shift(Traits(immediate_bytes=8)).features


def test_kernels_are_equal_if_their_sources_are():
    assert len({shift(Traits()), shift(Traits(cores=1)), shift(Traits(int64=True))}) == 2


def test_a_launch_is_in_the_order_of_its_kernel():
    assert Launch.of(shift(Traits()), {"factor": 7, "unused": 1, "offset": 5}, (1, 1)).words == [0, 5, 7]
    with pytest.raises(KeyError, match="factor"):
        Launch.of(shift(Traits()), {"offset": 5}, (1, 1))


def test_each_page_takes_a_binding():
    kernel = shift(Traits()).with_pages((2, 0))
    assert [binding.name for binding in kernel.bindings] == ["source_page0", "source_page1", "result"]
    assert set(kernel.parameters) == {"zero", "offset", "factor", "first_page1", "first_workgroup"}


def test_the_wrong_buffers_for_a_kernel_are_refused():
    engine = new_device()._engine
    with pytest.raises(RuntimeError, match="got 3 buffers"):
        engine.pipelines.get(shift(engine.traits), 3, 1)


def test_a_product_is_split_for_the_cores_that_there_are():
    operand = Layout.dense((512, 4096))
    assert product(operand, operand, xp.float32, Traits(cores=132)).parts > 1
    assert product(operand, operand, xp.float32, Traits(cores=8)).parts == 1


@pytest.mark.parametrize(("op", "most"), [("multiply", 48), ("remainder", 8)])
def test_a_chain_of_emulated_int64_is_cut_into_short_kernels_that_recur(op, most):
    x = Node(STORED, xp.int64, 64)
    for _ in range(150):
        x = Node(op, xp.int64, 64, (x, constant(np.int64(7), 64)))
    steps = plan([x], Traits())
    assert max(len(step.operations) for step in steps) <= most
    assert len({step.kernel for step in steps}) <= 3 < len(steps)


@pytest.fixture(scope="module")
def direct3d():
    """A device that gets the code that Direct3D does."""
    device = new_device()
    lacking = dict.fromkeys(("addresses_components", "int64", "float64"), False)
    device._engine.traits = device._engine.traits._replace(confuses_loops=True, **lacking)
    return device


def assert_no_word_is_addressed_in_a_vector(*arrays):
    """FXC miscompiles `array[i / 4][i % 4]`."""
    source = "".join(kernel.source for kernel in xp.explain(*arrays).kernels)
    assert re.search(r"\w\[\w+ % \du\]", source)
    assert not re.search(r"\]\[\w+ % \du\]", source)


@pytest.mark.parametrize("shape", [(2, 3), (3, 4), (5, 6)])
def test_int64_views_whose_units_cross_rows(direct3d, shape):
    """Both words of every element differ from those of its neighbours."""
    a, b = np.arange(np.prod(shape)).reshape(shape) * (2**33 + 1), np.arange(shape[1]) * (2**33 + 1)
    x, y = xp.asarray(a, device=direct3d), xp.asarray(b, device=direct3d)
    for got, want in ((x[:, 1:] + y[1:], a[:, 1:] + b[1:]), (x == y, a == b)):
        assert_no_word_is_addressed_in_a_vector(got)
        assert_same(got, want)


def test_no_two_loops_share_a_bound(direct3d):
    """FXC refused the barriers of a tall panel's elimination, and of the looped FFT."""
    host = np.eye(260, dtype=np.float32) + np.random.default_rng(0).standard_normal((260, 260), np.float32) / 99
    result = xp.linalg.slogdet(xp.asarray(host, device=direct3d)).logabsdet
    bounds = [re.findall(r"; k\d+ < (\D.*?);", kernel.source) for kernel in xp.explain(result).kernels]
    assert max(map(len, bounds)) > 4 and all(len(set(own)) == len(own) for own in bounds)
    np.testing.assert_allclose(float(result), np.linalg.slogdet(host).logabsdet, atol=1e-4)


def test_workgroup_memory_is_read_in_whole_vectors_too(direct3d):
    assert_no_word_is_addressed_in_a_vector(*xp.linalg.qr(xp.asarray(np.eye(40, dtype=np.complex64), device=direct3d)))
