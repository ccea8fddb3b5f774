"""The reduction kernel, with the elementwise work before and after it fused in.

An axis that is too long for one team leaves partial results for another kernel.
"""

import functools
from collections.abc import Callable
from typing import TypeAlias

from gpuarray.compiler.kernels.bindings import ScatteredBuffer, Words
from gpuarray.compiler.kernels.evaluator import Evaluator
from gpuarray.compiler.kernels.expression import AFTER, Expression
from gpuarray.compiler.kernels.launch import entry_point
from gpuarray.compiler.kernels.outputs import store_lanes
from gpuarray.compiler.kernels.reduction import teams
from gpuarray.compiler.kernels.reduction.row_tiles import Tiles
from gpuarray.compiler.kernels.reduction.row_walk import LANES, ReductionSchedule
from gpuarray.compiler.wgsl.control import loop_range, when
from gpuarray.compiler.wgsl.interface import parameter, renders
from gpuarray.compiler.wgsl.scalar import Value, select, smaller
from gpuarray.compiler.wgsl.shader import current

#: Computes and stores the results at an index, from the total of each reduction there.
_Store: TypeAlias = Callable[[Value, list[Words]], None]


@renders
def render(
    before: Expression,
    primitives: tuple[str, ...],
    stages: int,
    after: Expression,
    columns: bool,
    schedule: ReductionSchedule,
    kept: tuple[int, ...] | None,
    scatters: bool,
) -> None:
    """Reduces the results of `before` along rows or down `columns`. Unless `kept` is None, teams take `Tiles`.

    The first `stages` of them are reduced in turn, for the use of later ones. The rest share a pass. All go to `after`.
    Results of `before` that have no primitive are stored as they are, in whole units.
    If it `scatters`, the results of `after` are a position and a value, as in the scatter kernel.
    """
    team = teams.Teams(primitives, before.result_dtypes, columns, schedule, stages)
    producer = Evaluator(before, LANES)
    producer.loader.access = schedule.access
    consumer = Evaluator(after, 1, producer.next_slot, AFTER)
    tiles = None if kept is None else Tiles(kept, producer)
    outputs = [
        ScatteredBuffer(f"output{consumer.next_slot + number}", consumer.next_slot + number, dtype)
        for number, dtype in enumerate(after.result_dtypes[scatters:])
    ]
    if scatters:
        producer.loader.read_in_place(outputs[0])
        consumer.loader.read_in_place(outputs[0])

    def store(index: Value, totals: list[Words]) -> None:
        (results,) = consumer.evaluate(index, None, [[total] for total in totals])
        if scatters:
            (position,), value = results
            with when(position < parameter("size")):
                outputs[0].store(position, value)
            return
        for output, result in zip(outputs, results, strict=True):
            output.store(index, result)

    dtypes, slot = before.result_dtypes[len(primitives) :], consumer.next_slot + len(outputs)
    keep = functools.partial(store_lanes, dtypes, slot, True) if dtypes else None
    with entry_point(subgroups=current().traits.subgroups) as (workgroup, thread):
        team.place(workgroup, thread)
        if tiles is not None:
            for totals in tiles.reduce(team):
                _finish_row(team, totals, store)
        elif columns:
            _finish_columns(team, team.reduce_columns(producer, keep), store)
        else:
            _finish_row(team, team.reduce_rows(team.walk(producer), keep), store)


def _finish_row(team: teams.Teams, totals: list[Words], store: _Store) -> None:
    with when(team.active & (team.member == 0)):
        store(team.part, totals)


def _finish_columns(team: teams.Teams, totals: list[list[Words]], store: _Store) -> None:
    """The members share out the team's columns, and compute and store what follows from each."""
    with loop_range(team.member, select(team.active, smaller(team.inner - team.column, LANES), 0), team.team) as lane:
        own = []
        for total, *others in totals:
            for number, other in enumerate(others, 1):
                total = [select(lane == number, *words) for words in zip(other, total, strict=True)]
            own.append(total)
        store(team.part * team.inner + team.column + lane, own)
