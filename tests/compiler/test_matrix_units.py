"""Products on matrix units, which only Dawn offers, and with packed dot products."""

import itertools

import numpy as np
import pytest
from support import assert_same, each_dtype, new_device

import gpuarray as xp
from gpuarray.compiler.kernels.attention import matrix_kernel as attention_kernel
from gpuarray.compiler.kernels.product import matrix_kernel, probes
from gpuarray.compiler.kernels.product.fragments import Fragments
from gpuarray.compiler.schedule import matrix_product
from gpuarray.compiler.schedule import product as products
from gpuarray.compiler.schedule.cache import plan
from gpuarray.compiler.wgsl import interface
from gpuarray.core.primitives.attention import formula, primitive
from gpuarray.graph.attention import Scoring
from gpuarray.runtime import backend, matrix_units
from gpuarray.runtime.traits import MatrixUnit, Traits

NARROW = [xp.float16, xp.int8, xp.uint8]
EIGHTS = MatrixUnit("f16", "f32", 8, 8, 8, 8, 8)


@pytest.fixture(scope="module")
def shared_device():
    return new_device()


@pytest.fixture
def device(shared_device, monkeypatch):
    """It takes every product for a large one, and has planned none."""
    monkeypatch.setattr(products, "_SMALL", 0)
    monkeypatch.setattr(shared_device._engine, "traits", shared_device._engine.traits._replace())
    return shared_device


@pytest.fixture
def unrendered():
    interface._render.cache_clear()
    yield
    interface._render.cache_clear()


def unit_for(device, dtype):
    found = [unit for unit in device._engine.offered.matrix_units if dtype == unit.dtype]
    return found[0] if found else pytest.skip(f"no matrix unit for {dtype}")


def operand(dtype, *shape):
    """Sums of their products are exact in float32."""
    rng = np.random.default_rng(shape)
    return (rng.integers(-5, 6, shape) if dtype.kind == "f" else rng.integers(0, 256, shape)).astype(dtype)


def multiplied(m, a, b):
    """In 32 bits for integers, so that no bit of a sum goes unseen."""
    if a.dtype.kind == "f":
        return a @ b if m is xp else (a.astype(np.float64) @ b).astype(a.dtype)
    return a.astype(np.int32) @ b.astype(np.int32)


def assert_right(device, work, *hosts, using="subgroupMatrixMultiplyAccumulate"):
    got = work(xp, *[xp.asarray(host, device=device) for host in hosts])
    kernels = xp.explain(got).kernels
    assert using in kernels[0].source
    with np.errstate(all="ignore"):
        assert_same(got, work(np, *hosts))
    return kernels


def test_what_the_adapter_lists_passes_its_probe(device):
    engine = device._engine
    assert engine.traits.matrix_units == engine.offered.matrix_units
    assert engine.traits.packed_dots == engine.offered.packed_dots


@each_dtype(NARROW)
@pytest.mark.parametrize("flips", [(False, False), (True, True)], ids=["plain", "transposed"])
def test_aligned_operands_are_copied_whole(device, dtype, flips):
    unit_for(device, dtype)
    hosts = [operand(dtype, 80, 80), operand(dtype, *(48, 80)[:: 1 if flips[1] else -1])]
    (kernel,) = assert_right(
        device, lambda m, *own: multiplied(m, *[x.T if flip else x for x, flip in zip(own, flips, strict=True)]), *hosts
    )
    assert "runs_inward" not in kernel.source


@each_dtype([xp.float16, xp.int8])
def test_ragged_shapes_batches_and_slices_with_a_fused_result(device, dtype):
    unit_for(device, dtype)

    def work(m, a, b):
        product = multiplied(m, a[:, ::-1, 1:], b[:, :, ::2])
        return m.maximum(product + b[0, 0, ::2], 3)

    assert len(assert_right(device, work, operand(dtype, 3, 37, 76), operand(dtype, 3, 75, 69))) == 1


def test_an_inner_axis_in_parts_and_a_computed_operand(device):
    unit_for(device, xp.float16)
    a, codes = operand(xp.float16, 24, 1100), operand(xp.uint8, 1100, 20)
    kernels = assert_right(device, lambda m, a, codes: multiplied(m, a, (codes & 3).astype(np.float16) - 1), a, codes)
    assert len(kernels) == 2 and "bitwise_and" in kernels[0].operations


def test_what_lies_beyond_an_operand_stays_out_of_its_sums(device):
    unit_for(device, xp.float16)
    a, b = np.full((2, 80, 80), np.nan, np.float16)
    a[:40, :40], b[:40, :40] = operand(xp.float16, 2, 40, 40)
    a[1, 2], a[3], b[:, 5] = np.inf, a[3] * 2.0**-24, b[:, 5] * 1000
    assert_right(device, lambda m, a, b: multiplied(m, a[:40, :40], b[:40, :40]), a, b)


def test_operands_of_several_pages(monkeypatch):
    device = new_device()
    unit_for(device, xp.float16)
    engine = device._engine
    engine.traits, engine.pool._page_bytes = engine.traits._replace(page_bytes=1 << 20), 1 << 20
    assert_right(device, multiplied, operand(xp.float16, 9000, 64), operand(xp.float16, 64, 24))


class Composed(Fragments):
    """Stands in for a unit with larger fragments, such as NVIDIA's, by a grid of real ones of 8 x 8."""

    def __init__(self, unit, *memory):
        super().__init__(unit, *memory)
        self.real = Fragments(EIGHTS, *memory)

    def in_block(self, block):
        own = super().in_block(block)
        own.real = self.real.in_block(block)
        return own

    def load(self, is_left, offset, stride, along_steps):
        apart = (8 * stride, 1) if along_steps else (1, 8 * stride)
        lines, steps = range((self.unit.rows if is_left else self.unit.columns) // 8), range(self.unit.depth // 8)
        offsets = [[offset + (line * apart[0] + step * apart[1]) for step in steps] for line in lines]
        return [[self.real.load(is_left, at, stride, along_steps) for at in line] for line in offsets]

    def zeros(self):
        places = itertools.product(range(self.unit.rows // 8), range(self.unit.columns // 8))
        return {place: self.real.zeros() for place in places}

    def add_product(self, sums, left, right):
        for (row, column), total in sums.items():
            for pair in zip(left[row], right[column], strict=True):
                self.real.add_product(total, *pair)

    def store(self, sums, offset, stride):
        for (row, column), total in sums.items():
            self.real.store(total, offset + (8 * row * stride + 2 * column), stride)


@pytest.mark.parametrize(
    ("sides", "shape"), [((16, 16, 16), (128, 128, 64, 32)), ((16, 8, 16), (64, 32, 32, 16))], ids=str
)
def test_larger_fragments_and_subgroups(request, device, monkeypatch, unrendered, sides, shape):
    if shape[0] > 64 and not request.config.getoption("sweep"):
        pytest.skip("slow to compile: needs --sweep")
    if unit_for(device, xp.float16) != EIGHTS:
        pytest.skip("it builds on lavapipe's unit")
    engine, unit = device._engine, MatrixUnit("f16", "f32", *sides, 8, 32)
    for module in (matrix_kernel, probes):
        monkeypatch.setattr(module, "Fragments", Composed)
    monkeypatch.setattr(matrix_product, "matrix_tiles", lambda *_: [matrix_kernel.MatrixTile(*shape, 32, unit)])
    engine.traits = probes.confirm(engine.traits._replace(matrix_units=(unit,)), engine._run_probe)
    assert_right(device, multiplied, operand(xp.float16, 140, 72), operand(xp.float16, 72, 131))


@pytest.mark.parametrize(
    "sizes", [(8, 8, 8, 8, 8), (16, 16, 16, 8, 32), (16, 8, 16, 8, 64), (16, 16, 32, 8, 8)], ids=str
)
def test_attention_keeps_the_precision_of_float32(request, device, monkeypatch, unrendered, sizes):
    unit = unit_for(device, xp.float16)
    if sizes != EIGHTS[2:]:
        if unit != EIGHTS or not request.config.getoption("sweep"):
            pytest.skip("it builds on lavapipe's unit, and needs --sweep")
        monkeypatch.setattr(attention_kernel, "Fragments", Composed)
        device._engine.traits = device._engine.traits._replace(matrix_units=(MatrixUnit("f16", "f32", *sizes),))
    random, scoring = np.random.default_rng(0), Scoring(0.4, shift=30, ahead=0)
    hosts = [random.normal(size=shape).astype("f2") for shape in [(2, 4, 45, 44), (2, 2, 75, 44), (2, 2, 75, 52)]]
    y = primitive.attention(formula.Operands(*[xp.asarray(host, device=device) for host in hosts]), scoring)
    assert "subgroupMatrixMultiplyAccumulate" in xp.explain(y).kernels[0].source
    wanted = formula.attention(formula.Operands(*[host.astype("f8") for host in hosts]), scoring)
    np.testing.assert_allclose(np.asarray(y), wanted, 0, 1e-5)


@pytest.mark.parametrize("fault", ["orientation", "no sum"])
def test_a_unit_that_gives_wrong_answers_is_withdrawn(device, monkeypatch, unrendered, fault):
    unit_for(device, xp.float16)
    load, add = Fragments.load, Fragments.add_product
    if fault == "orientation":
        monkeypatch.setattr(Fragments, "load", lambda *given: load(*given[:-1], True))
    else:
        monkeypatch.setattr(Fragments, "add_product", lambda own, sums, *pair: add(own, own.zeros(), *pair))
    assert not probes.confirm(device._engine.offered, device._engine._run_probe).matrix_units


def test_a_unit_that_the_driver_refuses_is_withdrawn(device):
    unit = unit_for(device, xp.float16)._replace(rows=8, columns=16, depth=64)
    assert not probes.confirm(Traits(matrix_units=(unit,)), device._engine._run_probe).matrix_units


@pytest.mark.skipif(backend.name() != "dawn", reason="needs Tint")
@pytest.mark.parametrize(
    "unit",
    [
        MatrixUnit("f16", "f32", 16, 16, 16, 32, 32),
        MatrixUnit("i8", "i32", 16, 16, 32, 32, 32),
        MatrixUnit("u8", "u32", 8, 16, 32, 8, 32),
        MatrixUnit("f16", "f32", 16, 16, 16, 32, 64),
        MatrixUnit("f32", "f32", 8, 8, 8, 32, 32),
    ],
    ids=str,
)
def test_tint_accepts_the_kernels_for_the_units_of_other_gpus(device, unit):
    unit_for(device, xp.float16)
    x = xp.asarray(np.ones((256, 256), unit.dtype), device=device)
    traits = Traits(matrix_units=(unit,), many_registers=True, shared_bytes=48 << 10, cores=1)
    (step,) = plan([(x @ x[:, 1:])._node], traits)
    rivals = step.kernel.rivals.named(dict(zip(step.kernel.parameters, step.launches[0].words, strict=True)))
    assert len(rivals) >= 2
    kernels = [step.kernel, probes._render_fragments(traits, unit), next(iter(rivals.values())).kernel()]
    if unit.dtype == "float16":
        y = primitive.attention(formula.Operands(*[x[None, None]] * 3), Scoring(1.0))
        kernels.append(plan([y._root._node], traits)[0].kernel)
    for kernel in kernels:
        assert "subgroupMatrix" in kernel.source
        assert not device._engine.pipelines.errors(backend.directives(kernel.features) + kernel.source)


def test_the_setting_picks_among_the_listed_units(monkeypatch):
    half, single = MatrixUnit("f16", "f32", 16, 16, 16, 32, 32), MatrixUnit("f32", "f32", 8, 8, 8, 32, 32)
    listed = [half, half._replace(columns=8), half._replace(sums="f16"), half._replace(rows=64), single]
    for setting, wanted in {"": (half,), "none": (), "Float32, int8": (single,)}.items():
        monkeypatch.setenv("GPUARRAY_MATRIX_UNITS", setting)
        assert matrix_units.chosen(listed) == wanted
    monkeypatch.setenv("GPUARRAY_MATRIX_UNITS", "bfloat16")
    with pytest.raises(RuntimeError, match="GPUARRAY_MATRIX_UNITS='bfloat16' must be none, or"):
        matrix_units.chosen(listed)


@each_dtype([xp.int8, xp.uint8])
def test_packed_dot_products(device, dtype):
    engine = device._engine
    if not engine.traits.packed_dots:
        pytest.skip("no packed dot products")
    engine.traits = engine.traits._replace(matrix_units=(), cores=1)
    assert_right(device, multiplied, operand(dtype, 60, 131), operand(dtype, 131, 56), using="8Packed")


def test_wrong_dot_products_are_withdrawn(device, monkeypatch, unrendered):
    monkeypatch.setattr(probes, "packed_dot", lambda a, b, type, dot=probes.packed_dot: dot(a, b, a.type))
    assert not probes.confirm(Traits(packed_dots=True), device._engine._run_probe).packed_dots


@pytest.mark.parametrize(
    "dtypes",
    [("i1", "i1", "u2", "u2"), ("u1", "u1", "u1", "i4"), ("i1", "u1", "i4", "i4"), ("i1", "i1", "u1", "i4")],
    ids=str,
)
def test_widened_bytes_keep_their_values(dtypes):
    """The dtypes of both operands, and those that they are cast to."""
    a, b = operand(np.dtype(dtypes[0]), 20, 30), operand(np.dtype(dtypes[1]), 30, 21)
    got = xp.asarray(a).astype(dtypes[2]) @ xp.asarray(b).astype(dtypes[3])
    assert_same(got, a.astype(dtypes[2]) @ b.astype(dtypes[3]))


def test_widened_bytes_behind_a_view_that_no_matrix_has_the_strides_of():
    def work(a, b):
        return a.astype(np.int32).transpose(1, 0, 2).reshape(20, 30) @ b.T.astype(np.int32)

    a, b = operand(xp.int8, 4, 5, 30), operand(xp.int8, 21, 30)
    assert_same(work(xp.asarray(a), xp.asarray(b)), work(a, b))
