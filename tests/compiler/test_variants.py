"""The kernels that only large arrays or real GPUs get, on whatever adapter there is."""

import numpy as np
import pytest
from support import assert_same, new_device, operand_pairs, tied_values

import gpuarray as xp
from gpuarray import ops
from gpuarray.compiler.schedule import lowering
from gpuarray.compiler.schedule import product as products
from gpuarray.compiler.schedule.cache import PlanCache
from gpuarray.compiler.schedule.product import product
from gpuarray.compiler.schedule.steps import elementwise, reduction
from gpuarray.core import execution
from gpuarray.graph.layout import Layout


@pytest.fixture(scope="module")
def device():
    device = new_device()
    traits = device._engine.traits
    # Without subnormals, the quick and the careful code both run.
    device._engine.traits = traits._replace(slow_memory=True, many_registers=True, keeps_subnormals=frozenset())
    return device


@pytest.mark.parametrize("size", [5, 1025, 2048, 9001])
def test_two_units_a_thread(device, size):
    a = np.resize(operand_pairs(xp.float32)[0][::7], size)
    x = xp.asarray(a, device=device)
    got = (x + 1) * x / 3 - x
    assert "* 512u" in xp.explain(got).kernels[0].source
    with np.errstate(all="ignore"):
        assert_same(got, (a + 1) * a / 3 - a)


@pytest.mark.parametrize("page_bytes", [128 << 20, 5 << 20])
def test_workgroups_take_turns_among_stretches(page_bytes):
    device = new_device()
    engine, host = device._engine, np.arange(4 * 4 * elementwise.STRETCH_UNITS + 70_001, dtype=np.int32)
    engine.traits = engine.traits._replace(slow_memory=True, page_bytes=page_bytes)
    engine.pool._page_bytes = page_bytes
    x = xp.asarray(host, device=device)
    assert "params.interleaved" in xp.explain(x + 1).kernels[0].source
    assert_same(x[::-1] + x, host[::-1] + host)
    assert_same((x + 1) * x - 3 ^ x, (host + 1) * host - 3 ^ host)


@pytest.mark.parametrize("length", [3, 100, 1001, 8192])
def test_rows_in_registers_give_the_bits_of_the_loop(device, monkeypatch, length):
    host = np.random.default_rng(0).standard_normal((21, length), np.float32)
    host[1] *= 1e-39
    host[2, -1], host[3, 0], host[4] = np.nan, -200, tied_values(xp.float32, length)
    x = xp.asarray(host, device=device)

    def results():
        monkeypatch.setattr(execution, "plan_cache", lambda engine: PlanCache(engine.traits))
        lazy = ops.softmax(x) * x[0], xp.sum(x * x[1:2], axis=1)
        return xp.explain(lazy[0]).kernels[0].source, [np.asarray(result) for result in lazy]

    looped, want = results()
    monkeypatch.setattr(lowering, "LARGE", 0)
    unrolled, got = results()
    assert unrolled != looped
    assert_same(got[0], want[0])
    assert_same(got[1], want[1])


def plain_and_large(monkeypatch, function):
    """The sources of the kernels for large work, once its bits are shown to be those of the plain ones."""
    found = []
    for large in (lowering.LARGE, 0):
        monkeypatch.setattr(lowering, "LARGE", large)
        monkeypatch.setattr(reduction, "BUSY_THREADS", 1)
        monkeypatch.setattr(execution, "plan_cache", lambda engine: PlanCache(engine.traits))
        lazy = function()
        found.append(("".join(kernel.source for kernel in xp.explain(lazy).kernels), np.asarray(lazy)))
    assert_same(found[1][1], found[0][1])
    assert found[1][0] != found[0][0]
    return found[1]


def awkward(*shape, dtype=np.float32):
    host = np.random.default_rng(shape).standard_normal(shape) * 4
    if dtype == np.float32:
        host.flat[::37] *= 1e-39
    return host.astype(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("width", [24, 25])
def test_views_whose_alignment_is_compiled_in(device, monkeypatch, dtype, width):
    def work(x):
        rows = x[1:, 1:17] + x[:-1, 2:18] * x[0, 3:19] - x[:-1, 4:20] * x[1:, :1] + x[1:, 15::-1]
        return rows + x.reshape(-1)[5:133].reshape(8, 16)

    host = awkward(9, width, dtype=dtype)
    x = xp.asarray(host, device=device)
    assert_same(plain_and_large(monkeypatch, lambda: work(x))[1], work(host))


def test_a_stencil_and_a_product_with_their_alignment_compiled_in(device, monkeypatch):
    def work(x):
        y = (x @ x.T[:, 1:29] + x[0, 3:31]) * x[:, 2:30]
        y[1:-1, 1:-1] = y[2:, 1:-1] - y[1:-1, 2:] + y[1:-1, :-2]
        return y

    host = awkward(40, 32, dtype=np.int32)
    x = xp.asarray(host, device=device)
    assert_same(plain_and_large(monkeypatch, lambda: work(x))[1], work(host))


def test_flat_views_have_one_kernel_at_every_size():
    x = xp.asarray(np.ones(lowering.LARGE + 9, np.float32))
    lazies = [x[start:stop] * x[0] for start, stop in ((1, 10), (2, None), (3, -1))]
    assert len({xp.explain(lazy).kernels[0].source for lazy in lazies}) == 1


@pytest.mark.parametrize("shape", [(3, 301, 2), (2, 1030, 3), (5, 77, 8), (1, 9001, 7), (4, 6, 36)])
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_columns_read_several_rows_at_once(device, monkeypatch, shape, dtype):
    def work(m, x, y):
        return m.sum((x[:1] - x[:, :1]) * y[:, :, 1:2] + x * y[:, ::-1, 1:], axis=1)

    hosts = awkward(*shape, dtype=dtype), awkward(*shape[:2], shape[2] + 1, dtype=dtype)
    arrays = [xp.asarray(host, device=device) for host in hosts]
    got = plain_and_large(monkeypatch, lambda: work(xp, *arrays))[1]
    np.testing.assert_allclose(got, work(np, *hosts), rtol=1e-4, atol=0.05)


@pytest.mark.parametrize("shape", [(37, 9, 2), (21, 50, 3), (19, 33, 5), (40, 300, 16), (11, 8, 130), (3, 8, 3000)])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_tiles_of_an_outer_broadcast(device, monkeypatch, shape, dtype):
    def work(m, a, b, weights, dense):
        terms = (a[::-1, None, :] - b[None, :, :]) * weights + dense
        return m.max(terms, axis=-1) * a[:, :1] - b[:, 0]

    hosts = [awkward(*own, dtype=dtype) for own in (shape[::2], shape[1:], shape[2:], shape)]
    a, b, *others = [xp.asarray(host, device=device) for host in hosts]
    source, got = plain_and_large(monkeypatch, lambda: work(xp, a, b, *others))
    assert "tile_rows" in source
    assert_same(got, work(np, *hosts))
    monkeypatch.undo()
    assert "tile_rows" in plain_and_large(monkeypatch, lambda: xp.sum((a[:, None] - b) ** 2, axis=-1))[0]


def test_the_largest_blocks_of_a_product(device):
    a, b = (np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32) for shape in ((1400, 130), (130, 3070)))
    got = xp.asarray(a, device=device) @ xp.asarray(b, device=device)
    assert product(*got._node.detail, xp.float32, device._engine.traits).tile[:2] == (128, 256)
    np.testing.assert_array_equal(np.asarray(got), a @ b)


@pytest.mark.parametrize("tile", products._DOUBLE_TILES, ids=lambda tile: f"{tile.rows}x{tile.columns}")
def test_the_large_tiles_of_float64_give_the_bits_of_the_small(device, monkeypatch, tile):
    if not device._engine.traits.float64:
        pytest.skip("emulated float64 has no large tiles")
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((133, 21)), rng.standard_normal((21, 140))
    x, y = (xp.asarray(host, dtype=xp.float64, device=device) for host in (a, b))
    monkeypatch.setattr(execution, "plan_cache", lambda engine: PlanCache(engine.traits))
    want = np.asarray(x @ y)
    monkeypatch.setattr(products, "_SMALL", 0)
    monkeypatch.setattr(products, "_DOUBLE_TILES", {tile: 1e-3})
    assert product(x._strided, y.T._strided, xp.float64, device._engine.traits).tile == tile
    assert_same(x @ y, want)
    np.testing.assert_allclose(want, a @ b, atol=1e-13)


@pytest.mark.parametrize(("rows", "inner", "columns", "parts"), [(2500, 3000, 2750, 3), (4096,) * 3 + (1,)])
def test_a_float64_product_of_a_few_rounds_is_cut_to_fill_the_last(device, rows, inner, columns, parts):
    traits = device._engine.traits._replace(float64=True, cores=132, shared_bytes=48 << 10)
    chosen = product(Layout.dense((rows, inner)), Layout.dense((columns, inner)), xp.float64, traits)
    assert chosen.parts == parts and chosen.tile in products._DOUBLE_TILES


def test_a_product_that_fills_its_rounds_has_the_right_sums(device, monkeypatch):
    if not device._engine.traits.float64:
        pytest.skip("emulated float64 has no large tiles")
    monkeypatch.setattr(device._engine, "traits", device._engine.traits._replace(cores=3))
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (250, 1530)).astype(float), rng.integers(-9, 9, (1530, 252)).astype(float)
    x, y = (xp.asarray(host, device=device) for host in (a, b))
    assert product(x._strided, y.T._strided, xp.float64, device._engine.traits).parts == 3
    assert_same(x @ y + 1, a @ b + 1)
