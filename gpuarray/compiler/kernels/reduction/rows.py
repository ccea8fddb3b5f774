"""The row kernel: elementwise work that uses reductions of its own rows, as softmax and layer norm do.

A team passes over its row once for each reduction, and once more for the results. Later passes compute again what
they share with earlier ones, from a row in registers or in cache, so nothing but the results is written.
"""

from gpuarray.compiler.kernels.evaluator import Evaluator
from gpuarray.compiler.kernels.expression import Expression
from gpuarray.compiler.kernels.launch import entry_point
from gpuarray.compiler.kernels.outputs import store_lanes
from gpuarray.compiler.kernels.reduction import teams
from gpuarray.compiler.kernels.reduction.row_walk import LANES, ReductionSchedule
from gpuarray.compiler.wgsl.interface import renders
from gpuarray.compiler.wgsl.shader import current


@renders
def render(expression: Expression, primitives: tuple[str, ...], schedule: ReductionSchedule, aligned: bool) -> None:
    """The first results are reduced, one by each primitive, and the rest stored. `aligned` rows are whole units."""
    current().expects_masks = True
    team = teams.Teams(primitives, expression.result_dtypes, False, schedule, len(primitives))
    evaluator = Evaluator(expression, LANES)
    evaluator.loader.access = schedule.access
    stored = slice(len(primitives), None)
    with entry_point(subgroups=current().traits.subgroups) as (workgroup, thread):
        team.place(workgroup, thread)
        walk = team.walk(evaluator)
        for first, lanes, is_inside in walk.units(team.reduce_rows(walk), stored):
            store_lanes(expression.result_dtypes[stored], evaluator.next_slot, aligned, first, lanes, is_inside)
