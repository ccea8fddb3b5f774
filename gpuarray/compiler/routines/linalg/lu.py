"""Blocked Gaussian elimination with partial pivoting.

Right-hand sides ride along as further columns, so the multipliers of a panel are dropped once they have been used.
"""

from gpuarray.compiler.control import Variable, loop_range, when
from gpuarray.compiler.math.floats import magnitude_bits
from gpuarray.compiler.routines.linalg.kernels import Span, Team, Work, kernel, strip_width, team_size
from gpuarray.compiler.routines.linalg.memory import Matrix, Stack, storage_barrier
from gpuarray.compiler.routines.linalg.numbers import Number, Register
from gpuarray.compiler.routines.linalg.triangular import PANEL, substitute, subtract_product
from gpuarray.compiler.scalar import Value, select
from gpuarray.graph.node import Node


def eliminate(work: Node, batch: int, order: int, columns: int) -> Node:
    """From `[A | B]`, of `columns` in all, to `[U | C]` with the same solutions. Below the diagonal lies rubbish.

    Without right-hand sides, each swap of rows negates its pivot, so that the diagonal's product is the determinant.
    """
    width = strip_width(order, work.dtype, PANEL)
    for start in range(0, order, width):
        rows, length = order - start, columns - start
        count, corner = min(width, rows), Span.dense(work, order, columns).at(start, start)
        # Stored by columns, as a thread takes a row. One more row holds the pivots' rows.
        panel = Span(None, count * (rows + 1), 1, rows + 1)
        sizes = {"rows": rows, "count": count}
        job = Work(batch, team_size(rows), {"corners": corner, "panels": panel, **sizes})
        panel = panel._replace(node=kernel(_lu_panel, [job], result=batch * panel.apart))
        sizes |= {"length": length, "is_signed": order == columns}
        job = Work(batch * length, 1, {"corners": corner, "panels": panel, **sizes})
        work = kernel(_swap_and_substitute, [job], width, result=work, threads=64)
        if rows > count:
            corner = corner._replace(node=work)
            target, right = corner.at(count, count), corner.at(0, count)
            work = subtract_product(batch, rows - count, length - count, count, target, panel.at(count, 0), right)
    return work


def _lu_panel(team: Team, corners: Stack, panels: Stack, rows: Value, count: Value) -> None:
    """Crout's order, in which an element is written once, just before it is needed."""
    corner, panel = corners[team.task], panels[team.task]
    with team.share(0, rows) as i, loop_range(0, count) as j:
        panel[i, j] = corner[i, j]
    with loop_range(0, count) as j:
        storage_barrier()
        best_row, best = Variable(rows), Register(team.zero)
        with team.share(j, rows) as i:
            panel[i, j] = candidate = _reduced(panel, i, j, j)
            row, *parts = _better([best_row.get(), *best.get().parts], [i, *candidate.parts])
            best_row.set(row)
            best.set(Number(parts))
        storage_barrier()
        row, *parts = team.combine([best_row.get(), *best.get().parts], _better)
        pivot = Number(parts)
        with when(team.member < count):
            _swap(panel.at(0, team.member), j, row)
        panel.store((rows, j), pivot.like(row), team.member == 0)
        storage_barrier()
        with when(~pivot.is_zero()), team.share(j + 1, rows) as i:
            panel[i, j] = panel[i, j].divided(pivot)
        with team.share(j + 1, count) as column:
            panel[j, column] = _reduced(panel, j, column, j)


def _reduced(panel: Matrix, row: Value, column: Value, steps: Value) -> Number:
    """An element after some steps of elimination."""
    total, multipliers, factors = Register(panel[row, column]), panel.at(row, 0), panel.at(0, column)
    with loop_range(0, steps) as k:
        total.add(-multipliers[0, k], factors[k, 0])
    return total.get()


def _better(first: list[Value], second: list[Value]) -> list[Value]:
    """Of two rows, each followed by its number's parts: NaN, else the larger, else the earlier."""
    a, b = (magnitude_bits(Number(parts).size()) for _, *parts in (first, second))
    wins = (a > b) | ((a == b) & (first[0] < second[0]))
    return [select(wins, x, y) for x, y in zip(first, second, strict=True)]


def _swap(column: Matrix, first: Value, second: Value) -> None:
    column[first, 0], column[second, 0] = column[second, 0], column[first, 0]


def _swap_and_substitute(
    team: Team, width: int, corners: Stack, panels: Stack, rows: Value, count: Value, length: Value, is_signed: Value
) -> None:
    """A thread finishes a column's rows of U. Those in the panel need only be copied."""
    number, own = team.task // length, team.task % length
    column, panel = corners[number].at(0, own), panels[number]
    with loop_range(0, count) as j:
        row = panel[rows, j].index()
        with when((own >= count) & (row != j)):
            _swap(column, j, row)
        with when(own < count):
            done = panel[j, own]
            column[j, 0] = (-done).where((is_signed != 0) & (row != j), done)
    with when(own >= count):
        substitute(panel, column, count, width, unit=True)
