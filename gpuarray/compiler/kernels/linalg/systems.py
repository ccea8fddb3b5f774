"""Square systems from start to finish: their columns are scaled, eliminated, solved and scaled back.

Dividing a column by a power of two changes no pivot and no rounding, but keeps the arithmetic clear of subnormals.
Multiplying a row may change the pivots, so only a row whose multipliers could underflow is lifted.
"""

from typing import NamedTuple

from gpuarray.compiler.kernels.linalg import lu, triangular
from gpuarray.compiler.kernels.linalg.kernels import Span, Team, Work, idle_threads, kernel, team_size
from gpuarray.compiler.kernels.linalg.memory import Stack
from gpuarray.compiler.kernels.linalg.numbers import Number
from gpuarray.compiler.math.exponents import OF_NONFINITE, OF_ZERO
from gpuarray.compiler.wgsl.control import Variable
from gpuarray.compiler.wgsl.scalar import Value, constant, convert, larger, select, smaller
from gpuarray.compiler.wgsl.types import I32
from gpuarray.graph.node import Node
from gpuarray.runtime.traits import Traits

#: This many columns keep a GPU busy with a thread each.
_MANY = 1 << 14


class System(NamedTuple):
    """`[U | C]`, above a row of the exponents by which its columns were divided."""

    work: Span
    #: A column of the exponents by which the rows were multiplied.
    lifts: Span
    batch: int
    order: int
    columns: int
    #: What `idle_threads` gives.
    idle: int

    def solved(self) -> tuple[Node, Span]:
        """The solutions, and a flag that is set if a matrix is singular."""
        work, _, batch, order, columns, idle = self
        work, sides = triangular.solve_upper(work, batch, order, columns, idle), columns - order
        arguments = {"works": work, "results": Span.dense(None, order, sides)}
        job = Work(batch * order * sides, 1, {**arguments, "order": order, "sides": sides})
        return kernel(_unscale_solutions, job, result=job.tasks), work.flag(batch)


def eliminate(traits: Traits, matrices: Span, right: Span | None, batch: int, order: int, sides: int) -> System:
    """Without `right`, the right-hand sides are the first columns of the identity."""
    columns, lifts = order + sides, Span.dense(None, order, 1)
    job = Work(batch * order, _team(batch * order, order), {"matrices": matrices, "lifts": lifts, "order": order})
    lifts = lifts.on(kernel(_find_lifts, job, result=job.tasks))
    work = Span.dense(None, order + 1, columns)
    spans = {
        "matrices": matrices,
        "rights": right or matrices,
        "lifts": lifts,
        "works": work,
        "flags": work.flag(batch),
    }
    team = _team(batch * columns, order)
    job = Work(batch * columns, team, {**spans, "order": order, "columns": columns, "is_identity": right is None})
    work = work.on(kernel(_scale_columns, job, result=batch * work.apart + 1))
    idle = idle_threads(traits)
    return System(lu.eliminate(work, batch, order, columns, idle), lifts, batch, order, columns, idle)


def _team(lines: int, length: int) -> int:
    return 1 if lines >= _MANY and length <= 1024 else team_size(length // 4)


def _find_lifts(team: Team, matrices: Stack, lifts: Stack, order: Value) -> None:
    """If a row's largest element is tiny in its column, the row grows until that element is the column's size."""
    number, row = team.task // order, team.task % order
    matrix, best, place = matrices[number], Variable(constant(OF_ZERO, I32)), Variable(order - 1)
    with team.share(0, order) as column:
        own, chosen = _larger([best.get(), place.get()], [matrix[row, column].exponent(), column])
        best.set(own)
        place.set(chosen)
    own, column = team.combine([best.get(), place.get()], _larger)
    largest = Variable(own)
    with team.share(0, order) as other:
        largest.set(larger(largest.get(), matrix[other, column].exponent()))
    (top,) = team.combine([largest.get()], lambda a, b: [larger(a[0], b[0])])
    is_tiny = (top - own > team.zero.real.type.format.bias // 2) & (own != OF_ZERO) & (top != OF_NONFINITE)
    lifts[number].store((row, 0), team.zero.like(select(is_tiny, top - own, 0)), team.member == 0)


def _larger(first: list[Value], second: list[Value]) -> list[Value]:
    """Of two exponents, each followed by its column: the larger, else the earlier."""
    wins = (first[0] > second[0]) | ((first[0] == second[0]) & (first[1] < second[1]))
    return [select(wins, a, b) for a, b in zip(first, second, strict=True)]


def _scale_columns(
    team: Team,
    matrices: Stack,
    rights: Stack,
    lifts: Stack,
    works: Stack,
    flags: Stack,
    order: Value,
    columns: Value,
    is_identity: Value,
) -> None:
    """Small columns grow to 1. Only those near overflow shrink, since a row of tiny elements may matter."""
    number, column = team.task // columns, team.task % columns
    is_left, side = column < order, larger(column, order) - order
    left, right = matrices[number].at(0, smaller(column, order - 1)), rights[number].at(0, side)

    def entry(row: Value) -> Number:
        return left[row, 0].where(is_left, right[row, 0].where(is_identity == 0, row == side))

    def lift(row: Value) -> Value:
        return convert(lifts[number][row, 0].real, I32)

    largest = Variable(constant(OF_ZERO, I32))
    with team.share(0, order) as row:
        own = entry(row).exponent()
        largest.set(larger(largest.get(), select((own == OF_NONFINITE) | (own == OF_ZERO), own, own + lift(row))))
    (top,) = team.combine([largest.get()], lambda a, b: [larger(a[0], b[0])])
    shift = top - smaller(larger(top, 0), team.zero.real.type.format.bias - 27)
    shift, work = select((top == OF_NONFINITE) | (top == OF_ZERO), 0, shift), works[number].at(0, column)
    with team.share(0, order) as row:
        work[row, 0] = entry(row).scaled(lift(row) - shift)
    work.store((order, 0), team.zero.like(shift), team.member == 0)
    flags[number].store((0, 0), team.zero, (team.task == 0) & (team.member == 0))


def _unscale_solutions(team: Team, works: Stack, results: Stack, order: Value, sides: Value) -> None:
    number, row, side = team.cell(order, sides)
    work = works[number]
    shift = convert(work[order, order + side].real, I32) - convert(work[order, row].real, I32)
    results[number][row, side] = work[row, order + side].scaled(shift)
