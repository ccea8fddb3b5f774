"""Blocked Cholesky factorisation.

The matrix has one spare column. Its lower triangle holds what is yet to be factored, and row `i` of the upper factor is
written from column `i + 1` on. As the two never overlap, each workgroup can factor a panel's diagonal block for itself.
"""

from gpuarray.compiler.kernels.linalg.kernels import Span, Team, Work, blocked, kernel
from gpuarray.compiler.kernels.linalg.memory import Matrix, SharedRows, Stack
from gpuarray.compiler.kernels.linalg.numbers import Register, negligible
from gpuarray.compiler.kernels.linalg.triangular import BLOCK, panel_width, subtract_tile
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.math.exponents import exponent
from gpuarray.compiler.math.floats import is_finite
from gpuarray.compiler.wgsl.control import loop_range, when
from gpuarray.compiler.wgsl.scalar import Value, builtin, multiply_add, select, smaller
from gpuarray.compiler.wgsl.shader import relaxed
from gpuarray.graph.node import Node

#: The steps of a panel wait for one another, so small workgroups on many cores finish it soonest.
_TEAM = 64
#: The side of what a team updates.
_TILE = 8 * BLOCK
#: The earlier rows that are loaded together, so that they share one wait.
_AHEAD = 8


def factor(source: Span, result: Span, batch: int, order: int) -> tuple[Node, Span]:
    """The lower factor, laid out as `result`, and a flag that is set if a pivot is not positive."""
    work = Span.dense(None, order, order + 1)
    job = Work(batch * order**2, 1, {"sources": source, "works": work, "flags": work.flag(batch), "order": order})
    work = _factor_in_place(work.on(kernel(_scale_to_unit_diagonal, job, result=batch * work.apart + 1)), batch, order)
    job = Work(batch * order**2, 1, {"sources": source, "works": work, "results": result, "order": order})
    return kernel(_unscale_factor, job, result=job.tasks), work.flag(batch)


@blocked
def _factor_in_place(work: Span, batch: int, order: int) -> Span:
    width, flags = panel_width(order, work.base.dtype), work.flag(batch)
    if order <= width:
        job = Work(batch, width, {"works": work, "flags": flags, "order": order})
        return work.on(kernel(_cholesky_panel, job, width, result=work.base, threads=_TEAM))
    jobs = []
    for start in range(0, order, width):
        rest = max(order - start - width, 0)
        chunks, side = max(-(-rest // (_TEAM - width)), 1), -(-rest // _TILE) if start else 0
        spans = {"corners": work.at(start, start), "earlier": work.at(start - width, start + 1), "flags": flags}
        sizes = {"length": order - start, "is_first": not start, "batch": batch, "chunks": chunks, "side": side}
        jobs.append(Work(batch * (chunks + (side + 1) // 2 * (side + 1)), _TEAM, {**spans, **sizes}))
    then = [job.launch(_TEAM) for job in jobs[1:]]
    return work.on(kernel(_cholesky_step, jobs[0], width, result=work.base, threads=_TEAM, then=then))


def _half_exponent(source: Matrix, row: Value) -> Value:
    return exponent(source[row, row].real) >> 1


def _scale_to_unit_diagonal(team: Team, sources: Stack, works: Stack, flags: Stack, order: Value) -> None:
    number, row, column = team.cell(order, order)
    source = sources[number]
    works[number][row, column] = source[row, column].scaled(
        -_half_exponent(source, row) - _half_exponent(source, column)
    )
    flags[number].store((0, 0), team.zero, team.task == 0)


def _unscale_factor(team: Team, sources: Stack, works: Stack, results: Stack, order: Value) -> None:
    number, row, column = team.cell(order, order)
    entry = works[number][column, row + 1].scaled(_half_exponent(sources[number], row))
    results[number][row, column] = entry.conj().where(column < row, select(column == row, entry.real, 0))


def _cholesky_panel(team: Team, width: int, works: Stack, flags: Stack, order: Value) -> None:
    """Of matrices that are one panel."""
    work = works[team.task]
    _factor_panel(team, work, flags[team.task], _columns(work, width, order, team.member), order, team.member)


def _cholesky_step(
    team: Team,
    width: int,
    corners: Stack,
    earlier: Stack,
    flags: Stack,
    length: Value,
    is_first: Value,
    batch: Value,
    chunks: Value,
    side: Value,
) -> None:
    """Subtract what the `earlier` rows of the factor give. Meanwhile the first teams factor the next panel.

    The others take a tile each of the lower triangle behind that panel, which has `side` tiles along an edge.
    """
    task, panel_tasks = team.workgroup, batch * chunks
    with when(task < panel_tasks):
        number, member = task // chunks, team.member
        column = select(member < width, member, member + task % chunks * (_TEAM - width))
        pending = _columns(corners[number], width, length, column)
        _subtract_earlier(team, pending, earlier[number].at(0, smaller(column, length - 1)), is_first)
        _factor_panel(team, corners[number], flags[number], pending, length, column, task % chunks == 0)
    with when(task >= panel_tasks):
        # A triangle folds into a rectangle: each row of that is a short row of tiles, and a long one.
        tiles, task = (side + 1) // 2 * (side + 1), team.task - panel_tasks
        number, short, place = task // tiles, task % tiles // (side + 1), task % (side + 1)
        is_short, long = place <= short, side - 1 - short
        corner = select(is_short, short, long) * _TILE, select(is_short, place, place - short - 1) * _TILE
        rows, rest = earlier[number].at(0, width), length - width
        with when(team.active & (is_short | (long != short))):
            target, sizes = corners[number].at(width, width), (rest, rest, width)
            subtract_tile(target, rows.transposed(), rows, sizes, corner, team.member, _TILE // BLOCK, conjugates=True)


def _columns(corner: Matrix, width: int, length: Value, column: Value) -> list[Register]:
    """A thread holds a column of the panel. The first members hold the diagonal block, and any others a chunk."""
    own = smaller(column, length - 1)
    return [Register(corner[own, smaller(own, i)].conj()) for i in range(width)]


def _subtract_earlier(team: Team, pending: list[Register], column: Matrix, is_first: Value) -> None:
    rows = SharedRows("earlier_rows", team.dtype, _AHEAD, _TEAM)
    with loop_range(0, select(is_first != 0, is_first.like(0), len(pending)), _AHEAD) as first:
        for k, entry in enumerate([column[first + k, 0] for k in range(_AHEAD)]):
            rows[k, team.member] = entry
        barrier()
        with loop_range(0, _AHEAD) as step:
            own = rows[step, team.member]
            for i, register in enumerate(pending):
                register.set(register.get().minus(rows[step, i].conj(), own))
        barrier()


def _factor_panel(
    team: Team,
    corner: Matrix,
    flag: Matrix,
    pending: list[Register],
    length: Value,
    column: Value,
    has_diagonal: Value | None = None,
) -> None:
    """The registers shift at each step, and so does the row that the diagonal block's members publish."""
    width, member = len(pending), team.member
    writes = column < length if has_diagonal is None else (column < length) & ((member >= width) | has_diagonal)
    rows = SharedRows("pivot_rows", team.dtype, 2 * _TEAM // width, width)
    with loop_range(0, smaller(length, width)) as j:
        turn, head = 2 * team.seat + (j & 1), pending[0].get()  # taking turns saves a barrier
        with when(member < width):
            rows[turn, (member - j) & (width - 1)] = head
        barrier()
        pivot = rows[turn, 0].real
        inverse = 1.0 / pivot
        ratio = head.over_known(pivot, inverse)
        for i in range(1, width):
            pending[i - 1].set(pending[i].get().minus(rows[turn, i].conj(), ratio))
        root = _root(pivot, inverse)
        entry = head.over_known(root, root * inverse).where(column != j, root)
        corner.store((j, column + 1), entry, writes & (column >= j))
        flag.store((0, 0), head.like(1), ~(is_finite(pivot) & (pivot > negligible(pivot))) & (member == 0))


def _root(x: Value, inverse: Value) -> Value:
    """The hardware's, corrected with the help of roughly `1 / x`."""
    with relaxed():
        close = builtin("sqrt", x)
        return multiply_add(multiply_add(-close, close, x), 0.5 * close * inverse, close)
