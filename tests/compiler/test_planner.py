"""Plans of hand-built graphs. No device is used."""

import numpy as np
import pytest

from gpuarray.compiler.schedule.cache import plan
from gpuarray.compiler.schedule.fusion import MAX_WEIGHT
from gpuarray.compiler.schedule.reduction import Reduction
from gpuarray.graph.dtypes import float32
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import REDUCE, STORED, Node, constant, view
from gpuarray.runtime.traits import Traits

WEAKEST = Traits()


def stored(size=64):
    return Node(STORED, float32, size)


def op(name, *inputs):
    return Node(name, float32, inputs[0].size, inputs)


def test_scalars_and_lengths_stay_out_of_the_source():
    def source(size, scalar):
        (step,) = plan([op("multiply", stored(size), constant(np.float32(scalar), size))], WEAKEST)
        return str(step.kernel)

    assert source(1, 0.0) == source(12_345, np.inf) == source(2**26, 7.5)


def test_a_kernel_holds_only_the_helpers_it_calls():
    (adding,), (dividing,) = (plan([op(name, stored(), stored())], WEAKEST) for name in ("add", "divide"))
    assert "fn quotient" in str(dividing.kernel)
    assert "fn quotient" not in str(adding.kernel)
    assert "fn pair_" not in str(adding.kernel)


def test_many_inputs_split_at_the_binding_limit():
    total = stored()
    for _ in range(39):
        total = op("add", total, stored())
    steps = plan([total], WEAKEST)
    assert len(steps) == 7
    assert all(len(step.inputs) + len(step.outputs) <= WEAKEST.max_bindings for step in steps)


def test_many_terms_of_one_input_do_not_split():
    x = stored()
    total = x
    for term in [op("sqrt", x) for _ in range(30)]:
        total = op("add", term, total)
    assert len(plan([total], WEAKEST)) == 1


def test_coupled_chains_split_together():
    a, b = stored(), stored()
    for _ in range(MAX_WEIGHT):
        a, b = op("add", a, b), op("subtract", a, b)
    steps = plan([a, b], WEAKEST)
    assert len(steps) == 2
    assert sum(len(step.operations) for step in steps) == 2 * MAX_WEIGHT


def test_a_stencil_stores_each_step_once():
    u = stored(1000)
    for _ in range(20):
        u = op("add", view(u, Layout((u.size - 1,), (1,), 0)), view(u, Layout((u.size - 1,), (1,), 1)))
    assert [step.operations for step in plan([u], WEAKEST)] == [("add",)] * 20


def test_only_a_costly_broadcast_is_stored():
    def kernels(rows, name):
        row = op(name, op(name, stored(4096)))
        return len(plan([op("add", view(row, Layout((rows, 4096), (0, 1))), stored(rows * 4096))], WEAKEST))

    assert [kernels(4, "sqrt"), kernels(8192, "negative"), kernels(8192, "sqrt")] == [1, 1, 2]


def test_a_node_on_both_sides_of_a_reduction_stays_within_the_binding_limit():
    for count in range(1, 9):
        shared = op("add", stored(), stored())
        terms = view(shared, Layout((32,), (1,)))
        total = Node(REDUCE, float32, 8, (terms,), Reduction("add", (0,), 8, 4, 1))
        for _ in range(count):
            total = op("add", total, stored(8))
        total = op("add", total, view(shared, Layout((8,), (1,), 40)))
        assert all(len(step.inputs) + len(step.outputs) <= WEAKEST.max_bindings for step in plan([total], WEAKEST))


@pytest.mark.parametrize("shape", [(1, 4_000_000, 1), (1, 1800, 1400), (1, 3000, 3000), (3, 40_000, 1)])
def test_a_reduction_in_two_passes_shares_its_terms_among_more_threads_while_some_are_idle(shape):
    first = Reduction("add", (0,), *shape)
    second = first._replace(length=first.parts)
    assert first.part_length * 4 == first._replace(outer=4096).part_length and first.parts > 1 and second.parts == 1
