"""Each rule of fusion saves the kernels that it should, and keeps the bits of the unfused steps.

A program is a function of `s` and some arrays. It passes every step through `s`, which may store it.
"""

import numpy as np
import pytest
from support import assert_same, counting, new_device, random_bits, tied_values

import gpuarray as xp
from gpuarray.compiler.kernels.bindings import Buffer
from gpuarray.compiler.schedule import costs, lowering, short_axes
from gpuarray.compiler.schedule.cache import PlanCache
from gpuarray.core import execution


@pytest.fixture(scope="module")
def gpu():
    """The adapter, planned for as a real GPU is."""
    device = new_device()
    device._engine.traits = device._engine.traits._replace(slow_memory=True, caps_loops=False)
    return device


def stored(x):
    xp.evaluate(x)
    return x


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def fused_kernels(program, *hosts, device=None):
    """The number of kernels that a program takes, once its results are known to be those of its steps."""

    def run(step):
        results = program(step, *[xp.asarray(host, device=device) for host in hosts])
        return results if isinstance(results, tuple) else (results,)

    xp.asarray([0], device=device)  # opening the device runs probes
    with counting() as change:
        results = run(lambda x: x)
        kernels = xp.explain(*results).kernels
    xp.evaluate(*results)
    for got, want in zip(results, run(stored), strict=True):
        assert_same(got, want)
    return change.dispatches + len(kernels)


# Scans


@pytest.mark.parametrize(
    ("shape", "axis", "kernels"), [((7, 33), 1, 1), ((33, 7), 0, 1), ((3, 2500), 1, 1), ((2, 20_000), 1, 3)]
)
def test_work_fuses_into_and_out_of_a_scan(shape, axis, kernels):
    def program(s, x, y):
        totals = s(xp.cumsum(s(s(x[::-1] * y) + 1), axis=axis))
        return s(s(totals / 3) - y), s(totals > x)

    assert fused_kernels(program, normal(*shape), normal(shape[1], seed=1)) == kernels


def test_a_scan_reads_and_writes_narrow_dtypes():
    def program(s, x):
        return s(s(xp.cumsum(s(x > 0), axis=0)).astype(xp.int8))

    assert fused_kernels(program, random_bits(xp.int8, 41 * 5).reshape(41, 5)) == 1


def test_a_scan_of_no_array_is_one_kernel():
    assert fused_kernels(lambda s: xp.cumsum(s(xp.arange(99) * 3))) == 1


@pytest.mark.parametrize("shape", [(70, 16400), (2, 75, 16390)])
def test_a_scan_down_many_columns_reads_them_once(gpu, shape):
    host = random_bits(xp.int32, int(np.prod(shape))).reshape(shape)
    got = xp.cumsum(xp.asarray(host, device=gpu) + 1, axis=-2, dtype=xp.int32) * 3
    assert len(xp.explain(got).kernels) == 1
    assert_same(got, np.cumsum(host + 1, -2, np.int32) * 3)


def test_costly_work_is_not_done_twice_for_a_long_scan():
    x = xp.asarray(np.zeros(1 << 23, np.float32))
    kernels = xp.explain(xp.cumsum(xp.sin(x) ** x)).kernels
    assert sum("sin" in kernel.operations for kernel in kernels) == 1


# Reductions that share a pass


@pytest.mark.parametrize(("shape", "axis", "kernels"), [((9, 70), 1, 1), ((70, 9), 0, 1), ((40_000,), 0, 2)])
def test_reductions_of_one_shape_share_a_pass(shape, axis, kernels):
    def program(s, x):
        return s(s(x.max(axis)) - s(x.min(axis))), s(s(x * x).sum(axis)), s(s(x > 0).sum(axis))

    assert fused_kernels(program, normal(*shape)) == kernels


def test_a_pass_takes_only_a_few_reductions():
    assert fused_kernels(lambda s, x: tuple(s(s(x * n).sum(1)) for n in range(6)), normal(5, 50)) == 2


def test_a_reduction_does_not_share_the_pass_that_it_waits_for():
    def program(s, x):
        return s(s(x - s(x.max(0))).sum(0))

    assert fused_kernels(program, normal(50, 6)) == 2


def test_large_reductions_share_a_pass_only_over_the_same_memory():
    x, y = (xp.asarray(np.zeros((1 << 11, 1 << 11), np.float32)) for _ in range(2))
    assert len(xp.explain(x.min(1), (x + y).max(1)).kernels) == 1
    assert len(xp.explain(x.min(1), y.max(1)).kernels) == 2


@pytest.mark.parametrize(
    ("shape", "axis", "kernels"),
    [((70_001,), None, 2), ((300, 220), 1, 1), ((300, 220), 0, 1), ((4, 40_000), 1, 2), ((300, 221), 1, 2)],
)
def test_a_reduction_stores_the_large_value_that_it_reduces(shape, axis, kernels):
    def program(s, x, v):
        moved = s(x + s(v / 8))
        return moved, s(moved > 0), s(moved * moved).sum(axis)

    assert fused_kernels(lambda *given: program(*given)[::2], normal(*shape), normal(*shape, seed=1)) == kernels
    assert fused_kernels(program, normal(*shape), normal(*shape, seed=1)) <= kernels + 1


# A reduction over a short one


def test_nearest_neighbours_store_no_pairs():
    def program(s, p, q):
        return s(xp.linalg.norm(s(p[:, None] - q), axis=-1)).argmin(1)

    assert fused_kernels(program, normal(70, 3), normal(90, 3, seed=1)) == 1


@pytest.mark.parametrize(
    ("dtype", "name", "length", "axis"),
    [
        *[(xp.float32, "sum", length, 2) for length in (2, 3, 4, 7)],
        (xp.float32, "sum", 3, 0),
        (xp.float32, "prod", 6, 2),
        (xp.float32, "max", 5, 2),
        (xp.float64, "min", 2, 1),
        (xp.complex64, "sum", 3, 2),
        (xp.int16, "max", 8, 2),
    ],
    ids=str,
)
def test_a_short_reduction_fuses_with_the_bits_of_its_kernel(dtype, name, length, axis):
    shape = [64, 65]
    shape.insert(axis, length)
    host = tied_values(dtype, 64 * 65 * length)
    host[::2] = normal(host.size // 2) * 9

    def program(s, x):
        return s(getattr(x, name)(axis))[::-1].copy()  # a reduction's own kernel cannot store this

    assert fused_kernels(program, host.reshape(shape)) == 1


@pytest.mark.parametrize("terms", [(-0.0, -0.0, -0.0), (-1.5e-38, 0, 1.25e-38)])
def test_a_sum_that_is_zero_or_flushed_has_one_sign_when_it_is_written_out(terms):
    assert fused_kernels(lambda s, x: s(x.sum(1))[::-1].copy(), np.full((5000, 3), terms, "f4")) == 1


# Components


@pytest.mark.parametrize(
    ("dtype", "count", "points", "axis"),
    [
        (xp.float32, 3, 4099, 1),
        (xp.float32, 4, 1 << 16, 1),
        (xp.float64, 2, 1 << 16, 1),
        (xp.uint8, 3, 4099, 1),
        (xp.float32, 9, 4100, 0),
        (xp.complex64, 3, 4099, 0),
        (xp.int16, 2, 4100, 0),
    ],
    ids=str,
)
def test_the_components_of_a_point_stay_in_one_thread(dtype, count, points, axis):
    def program(s, x):
        for _ in range(2):
            parts = xp.unstack(x, axis=axis)
            rates = s(xp.stack([s(parts[n] * parts[n - 1]) for n in range(count)], axis))
            x = s(x + s(rates * s(x.sum(axis, keepdims=True, dtype=dtype))))
        return x

    host = np.moveaxis(normal(count, points) * 3, 0, axis).astype(np.int8).astype(dtype, order="C")
    assert fused_kernels(program, host) == 1


def test_stacks_of_small_matrices_are_multiplied_in_one_kernel():
    def program(s, m, p):
        return s(s(m @ p) @ m.T) / p[:, :1, :1]

    assert fused_kernels(program, normal(2, 2), normal(5000, 2, 2)) == 1


def test_blocks_of_several_components_are_joined_in_their_kernel():
    def program(s, x):
        q = s(xp.concat([s(x.sum(1, keepdims=True)), s(x[:, ::-1] * x)], axis=1))
        return q / s(q.max(1, keepdims=True))

    assert fused_kernels(program, normal(5000, 3)) == 1


def test_a_constant_can_be_a_component():
    def program(s, x):
        return xp.stack([s(x[:, 0] * x[:, 1]), xp.zeros(len(x)), s(x.sum(1))], axis=1)

    assert fused_kernels(program, normal(5000, 3)) == 1


def test_points_that_are_broadcast_many_times_are_first_copied_into_planes(monkeypatch):
    monkeypatch.setattr(short_axes, "_WORTH_A_COPY", 0)
    monkeypatch.setattr(costs, "LAUNCH", 0)
    monkeypatch.setattr(costs, "_CODE", 0)

    def program(s, p, q):
        return s(s(s(p[:, None] - q[1:]) ** 2).sum(-1)).min(1)

    assert fused_kernels(program, normal(70, 3), normal(91, 3, seed=1)) == 2
    p, q = xp.asarray(normal(70, 3)), xp.asarray(normal(91, 3))
    assert xp.explain(program(lambda x: x, p, q)).kernels[0].outputs == ("float32[273]",)


def test_two_stacks_and_a_plain_result_share_a_kernel():
    def program(s, x):
        length = s(xp.linalg.norm(x, axis=1, keepdims=True))
        return x / length, x[:, ::-1] * length, length + 1

    assert fused_kernels(program, normal(5000, 3)) == 1


# Work that is done once, or again


def test_the_same_work_on_the_same_arrays_is_done_once():
    def program(s, x):
        return s(xp.cumsum(x, 1))[:, 1:] - s(xp.cumsum(x, 1))[:, :-1]

    assert fused_kernels(program, normal(100, 50)) == 2


def test_work_with_equal_scalars_is_done_once_until_they_differ():
    host = np.arange(5000, dtype=np.int32).reshape(100, 50)
    x = xp.asarray(host)

    def program(x, first, second):
        return (x * first).cumsum(1)[:, 1:] - (x * second).cumsum(1)[:, :-1]

    for scalars, kernels in [((2, 2), 2), *[((3, 3), 2)] * 9, ((3, 4), 3), ((5, 5), 3)]:
        with counting() as change:
            assert_same(program(x, *scalars), program(host, *scalars))
        assert change.dispatches == kernels


@pytest.mark.parametrize("is_planned", [False, True])
def test_generators_that_are_equal_when_jit_records_are_still_two(is_planned):
    def program(first, second):
        return first.random(5000 + is_planned).cumsum()[1:] - second.random(5000 + is_planned).cumsum()[:-1]

    function = xp.jit(program)
    if is_planned:
        xp.evaluate(program(*map(xp.random.default_rng, (0, 0))))
    for seeds in [(0, 0), (1, 2)]:
        assert_same(*[run(*map(xp.random.default_rng, seeds)) for run in (function, program)])


def test_a_large_cheap_value_is_computed_by_each_kernel_that_reads_it():
    def program(s, a, b):
        table = s(s(s(a[:, None] - b) ** 2) / 3)
        return s(table - s(table.max(0))).min(0)

    assert fused_kernels(program, normal(128), normal(130, seed=1)) == 2


def test_a_large_costly_value_is_stored_for_its_readers():
    a = xp.asarray(normal(4096))
    table = xp.sin(a[:, None] * a) ** a
    result = (table - table.max(0)).min(0)
    del table
    assert sum("sin" in kernel.operations for kernel in xp.explain(result).kernels) == 1


def test_a_statistic_of_rows_is_used_in_a_second_one_and_after_it():
    def log_sum_exp(s, x):
        top = s(x.max(1, keepdims=True))
        return top + s(xp.log(s(s(xp.exp(s(x - top))).sum(1, keepdims=True))))

    def moments(s, x):
        mean = s(s(x.sum(1, keepdims=True)) / 70)
        return mean, s(s(x - mean) ** 2).sum(1)

    assert [fused_kernels(program, normal(9, 70)) for program in (log_sum_exp, moments)] == [1, 1]


# Several writes in one kernel


def written(statements, *hosts):
    """The number of kernels of some assignments to `a`, once they are known to give NumPy's array."""
    arrays, copies = (dict(zip("ab", map(make, hosts), strict=False)) for make in (xp.asarray, np.copy))
    with counting() as change:
        exec(statements, {"np": xp}, arrays)
        xp.evaluate(arrays["a"])
    exec(statements, {"np": np}, copies)
    for name, array in arrays.items():
        assert_same(array, copies[name])
    return change.dispatches


@pytest.mark.parametrize("dtype", [xp.float32, xp.int8, xp.complex128], ids=str)
def test_the_edges_of_a_grid_are_written_by_one_kernel_in_their_order(dtype):
    a, b = random_bits(dtype, 37 * 41).reshape(37, 41), random_bits(dtype, 41, 1)
    assert written("a[0] = 1; a[:, 0] = 2; a[::-1, -1] = b[:37]; a[-1, ::-1] = b", a, b) == 1


@pytest.mark.parametrize(
    ("statements", "kernels"),
    [
        ("a[0] = 1; a[:, 0] = 2; a[..., 0] = 3; a[-1] = 4; a[:, -1] = 5; a[..., -1] = 6", 1),
        ("a[1::3, ::-2, 2:5] = 1; a[2:6, 1::4, ::-3] = 2; a[4, 1, 2] = 3; a[4, :, 2] = b[:8]", 1),
        ("a[0] = 1; a[0] = 2", 1),
        ("for i in range(7): a[i, i] = i", 2),
        ("a[0] = 1; c = a[0] + 1; a[1] = 2; a[2] = c", 3),
        ("a[0] = a[1]; a[1] = 2; a[2] = 3", 2),
        ("a[0] = 1; c = a.copy(); a[1] = 2", 2),
        ("for i in range(3): a[i, 0] = b * i", 3),
    ],
)
def test_writes_share_a_kernel_unless_something_reads_between_them(statements, kernels):
    assert written(statements, normal(7, 8, 9), normal(9)) == kernels


@pytest.mark.parametrize("width", [2, 3])
def test_columns_that_fill_an_array_are_one_kernel(width):
    statements = f"a = np.empty((99, {width}), 'f4')\nfor i in range({width}): a[:, -i] = b * b + i"
    assert written(statements, normal(1), normal(99)) == 1


def test_an_array_that_is_partly_filled_keeps_the_rest():
    assert written("a = np.ones((99, 3), 'f4'); a[:, 0] = b; a[:, 2] = -b; a[:, 0] = b + 1", normal(1), normal(99)) == 2


# Joins


@pytest.mark.parametrize(("count", "length", "axis"), [(6, 50, 0), (7, 50, 1), (3, 100_000, 1)])
def test_the_pieces_of_a_stack_are_computed_into_their_places(count, length, axis):
    def program(s, x):
        shared = s(xp.exp(x))
        return xp.stack([s(shared * n) for n in range(count)], axis)

    assert fused_kernels(program, normal(length)) == 1
    x = normal(length)
    assert_same(
        xp.stack([xp.asarray(x) * n for n in range(count)], axis), np.stack([x * n for n in range(count)], axis)
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_pieces_of_several_lengths_are_joined_in_batches(axis):
    hosts = [normal(*[(n % 4 + 1, 5), (5, n % 4 + 1)][axis], seed=n) for n in range(13)]
    for count, kernels in ((5, 1), (13, 4)):
        joined = xp.concat([*map(xp.asarray, hosts[:count])], axis=axis)
        assert len(xp.explain(joined).kernels) == kernels
        assert_same(joined, np.concat(hosts[:count], axis=axis))


@pytest.mark.parametrize("shape", [(40, 41), (64, 64)])
def test_a_small_stencil_reads_through_its_padding(shape):
    def program(s, x):
        p = s(xp.pad(x, 1, constant_values=7))
        return p[2:, 1:-1] - p[:-2, 1:-1] + p[1:-1, 2:] * p[1:-1, :-2] + p[1:-1, 1:-1]

    assert fused_kernels(program, normal(*shape)) == 1


def test_a_border_is_added_to_a_large_block_in_its_kernel():
    def program(s, x):
        return xp.concat([x[:, :1], s(x[:, 1:] * x[:, :-1]), x[:, -1:]], axis=1)

    assert fused_kernels(program, normal(512, 600)) == 1


# Rolls


def test_rolls_of_rolls_read_their_source():
    def program(s, x):
        return sum(s(xp.roll(s(xp.roll(x, i, 0)), j, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))

    assert fused_kernels(program, normal(9, 11)) == 1


@pytest.mark.parametrize("key", [np.s_[1], np.s_[::-1, 2, ::-2], np.s_[:, :, 3], np.s_[1:, :2, 0]], ids=str)
def test_a_roll_reads_a_view_in_its_base(key):
    host = normal(4, 5, 6)
    rolled = xp.roll(xp.asarray(host)[key], (7, -1), (0, 1))
    assert len(xp.explain(rolled).kernels) == 1
    assert_same(xp.roll(rolled, 3), np.roll(np.roll(host[key], (7, -1), (0, 1)), 3))


def test_a_plan_is_not_reused_for_a_roll_of_other_axes():
    host = normal(4, 4, 4)
    x = xp.asarray(host)
    for axes in [(0, 1)] * 9 + [(1, 2), (0, 2), (0,), (0, 1, 2)]:
        assert_same(xp.roll(x, 1, axes), np.roll(host, 1, axes))


def test_a_lattice_boltzmann_step_is_three_kernels():
    velocities = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1)]

    def program(s, f, c):
        density = s(f.sum(0))
        speed = s(s(s(f * c).sum(0)) / density)
        f = s(f + s(s(density * s(1 + s(c * speed))) - f) / 2)
        return xp.stack([s(xp.roll(f[n], shift, (0, 1))) for n, shift in enumerate(velocities)])

    assert fused_kernels(program, normal(7, 10, 12), normal(7, 1, 1)) == 3


# Assignment through indices that may repeat


@pytest.mark.parametrize(("size", "is_sorted"), [(3000, False), ((1 << 20) + 1, True)])
def test_the_last_of_repeated_indices_wins_with_no_sort_unless_they_are_sparse(size, is_sorted):
    indices, values, want = np.random.default_rng(0).integers(-999, 999, 5000), normal(5000), np.zeros(size, "f4")
    x = xp.zeros(size)
    x[::-1][xp.asarray(indices)], want[::-1][indices] = xp.asarray(values), values
    assert (len(xp.explain(x).kernels) > 5) == is_sorted
    assert_same(x, want)


@pytest.mark.parametrize("name", ["add", "minimum", "maximum"])
def test_unsigned_words_are_accumulated_by_atomics(name):
    want, values, indices = random_bits(xp.uint32, 99), random_bits(xp.uint32, 500, 1), np.arange(500) ** 2 % 99
    x = xp.asarray(want)
    getattr(xp, name).at(x, indices, values)
    getattr(np, name).at(want, indices, values)
    assert (
        sum(kernel.operations[-1:] in (("scatter add",), ("scatter maximum",)) for kernel in xp.explain(x).kernels) == 1
    )
    assert_same(x, want)


# Stencils


@pytest.mark.parametrize(
    ("dtype", "shape", "step", "loads"),
    [(xp.float32, (5, 100), 1, 3), (xp.float32, (5, 101), 3, 7), (xp.int8, (999,), 2, 5), (xp.int64, (3, 64), 4, 14)],
    ids=str,
)
def test_the_taps_of_a_large_stencil_share_their_loads(monkeypatch, dtype, shape, step, loads):
    monkeypatch.setattr(lowering, "LARGE", 0)
    monkeypatch.setattr(execution, "plan_cache", lambda engine: PlanCache(engine.traits))
    made, load_unit = [], Buffer.load_unit
    monkeypatch.setattr(Buffer, "load_unit", lambda *arguments: made.append(None) or load_unit(*arguments))

    def blurred(x):
        return sum(x[..., 1 + step * n :][..., : shape[-1] - 28] * n for n in (3, 1, 2, 0, 4, 6, 5))

    host = (normal(*shape) * 99).astype(np.int32).astype(dtype)
    got = blurred(xp.asarray(host))
    assert len(xp.explain(got).kernels) == 1 and len(made) == loads
    assert_same(got, blurred(host))
