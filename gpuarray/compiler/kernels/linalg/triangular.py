"""The two halves of blocked elimination: solving with a small triangle, and subtracting a thin product in place.

Both subtract one product at a time, in the order of the inner index, as LU's panels do. Equal rows therefore stay equal
bit for bit, and cancel to the exact zeros that show a matrix to be singular.
"""

from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE
from gpuarray.compiler.kernels.linalg.kernels import Span, Team, Work, blocked, kernel, strip_width, team_size
from gpuarray.compiler.kernels.linalg.memory import Matrix, SharedNumbers, Stack
from gpuarray.compiler.kernels.linalg.numbers import Register
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.wgsl.control import loop_range, when
from gpuarray.compiler.wgsl.scalar import Operand, Value, smaller
from gpuarray.graph.dtypes import DType
from gpuarray.graph.node import Node

#: A thread updates a square of this side.
BLOCK = 4
#: With this many idle threads for each right-hand side, each gets a workgroup and not a thread.
_IDLE_FOR_A_SIDE = 64
#: The steps of a workgroup's substitution whose factors are loaded together, so that they share one wait.
_AHEAD = 4


def subtract_product(batch: int, rows: int, columns: int, inner: int, target: Span, left: Span, right: Span) -> Node:
    """`target - left @ right`."""
    side = team_size(-(-max(rows, columns) // BLOCK), 2, 16)
    down, across = (-(-length // (side * BLOCK)) for length in (rows, columns))
    sizes = {"rows": rows, "columns": columns, "inner": inner, "side": side, "down": down, "across": across}
    work = Work(batch * down * across, side * side, {"targets": target, "lefts": left, "rights": right, **sizes})
    return kernel(_subtract_product, work, result=target.base)


def _subtract_product(
    team: Team,
    targets: Stack,
    lefts: Stack,
    rights: Stack,
    rows: Value,
    columns: Value,
    inner: Value,
    side: Value,
    down: Value,
    across: Value,
) -> None:
    target, left, right = (stack[team.task // (down * across)] for stack in (targets, lefts, rights))
    top, edge = team.task // across % down * side * BLOCK, team.task % across * side * BLOCK
    subtract_tile(target, left, right, (rows, columns, inner), (top, edge), team.member, side)


def subtract_tile(
    target: Matrix,
    left: Matrix,
    right: Matrix,
    sizes: tuple[Value, Value, Operand],
    corner: tuple[Value, Value],
    member: Value,
    side: Operand,
    conjugates: bool = False,
) -> None:
    """A square team's part of `target - left @ right`, whose `sizes` are its rows, columns and inner length."""
    (rows, columns, inner), (top, edge) = sizes, corner
    own_rows = [top + member // side + side * step for step in range(BLOCK)]
    own_columns = [edge + member % side + side * step for step in range(BLOCK)]
    safe_rows, safe_columns = [smaller(i, rows - 1) for i in own_rows], [smaller(j, columns - 1) for j in own_columns]
    sums = [[Register(target[i, j]) for j in safe_columns] for i in safe_rows]
    lines, uprights = [left.at(i, 0) for i in safe_rows], [right.at(0, j) for j in safe_columns]
    with loop_range(0, inner) as k:
        factors = [upright[k, 0] for upright in uprights]
        for line, totals in zip(lines, sums, strict=True):
            multiplier = -(line[0, k].conj() if conjugates else line[0, k])
            for factor, total in zip(factors, totals, strict=True):
                total.add(multiplier, factor)
    for i, totals in zip(own_rows, sums, strict=True):
        for j, total in zip(own_columns, totals, strict=True):
            target.store((i, j), total.get(), (i < rows) & (j < columns))


def substitute(triangle: Matrix, column: Matrix, count: Value, width: int, unit: bool) -> None:
    """Solve with a lower triangle, in place. The registers shift at each step, so that the loop needs no unrolling."""
    last = count - 1
    pending = [Register(column[smaller(last, i), 0]) for i in range(width)]
    with loop_range(0, count) as j:
        x = pending[0].get() if unit else pending[0].get().divided(triangle[j, j])
        column[j, 0] = x
        multipliers = triangle.at(0, j)
        for i in range(1, width):
            pending[i - 1].set(pending[i].get().minus(multipliers[smaller(j + i, last), 0], x))


def panel_width(order: int, dtype: DType) -> int:
    """Every row of a panel costs as much as its longest, so a wide one pays only if it is the whole matrix."""
    return strip_width(order, dtype, 64 if order <= 64 else 32)


@blocked
def solve_upper(work: Span, batch: int, order: int, columns: int, idle: int) -> Span:
    """From `[U | B]`, of `columns` in all, to `[U | X]` with `U X = B`. What lies below the diagonal is ignored."""
    width, sides = panel_width(order, work.base.dtype), columns - order
    by_workgroup = order > width and batch * sides * _IDLE_FOR_A_SIDE <= idle
    width = WORKGROUP_SIZE if by_workgroup else width
    for start in reversed(range(0, order, width)):
        count = min(width, order - start)
        last = start + count - 1
        spans = {
            "triangles": work.at(last, last).strided(-work.down, -1),
            "targets": work.at(last, order).strided(-work.down, 1),
        }
        job = Work(batch * sides, width if by_workgroup else 1, {**spans, "count": count, "sides": sides})
        if by_workgroup:
            work = work.on(kernel(_back_substitute_by_workgroup, job, result=work.base))
        else:
            work = work.on(kernel(_back_substitute, job, width, result=work.base, threads=64))
        if start:
            target, left, right = work.at(0, order), work.at(0, start), work.at(start, order)
            work = work.on(subtract_product(batch, start, sides, count, target, left, right))
    return work


def _back_substitute(team: Team, width: int, triangles: Stack, targets: Stack, count: Value, sides: Value) -> None:
    number = team.task // sides
    substitute(triangles[number], targets[number].at(0, team.task % sides), count, width, unit=False)


def _back_substitute_by_workgroup(team: Team, triangles: Stack, targets: Stack, count: Value, sides: Value) -> None:
    """A thread holds a row's sum, and publishes its unknown at its own step. What it computes later is unused."""
    number, row = team.task // sides, smaller(team.member, count - 1)
    line, column = triangles[number].at(row, 0), targets[number].at(0, team.task % sides)
    total, over_pivot = Register(column[row, 0]), line[0, row].divider()
    unknowns = SharedNumbers("unknowns", team.dtype, WORKGROUP_SIZE)
    with loop_range(0, count, _AHEAD) as first:
        steps = [first + offset for offset in range(_AHEAD)]
        for j, factor in zip(steps, [line[0, smaller(j, row)] for j in steps], strict=True):
            with when(team.member == j):
                unknowns[j] = over_pivot(total.get())
            barrier()
            total.set(total.get().minus(factor, unknowns[j]))
    column.store((row, 0), unknowns[row], team.member < count)
