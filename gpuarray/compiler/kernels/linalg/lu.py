"""Blocked Gaussian elimination with partial pivoting.

Right-hand sides ride along as further columns, so the multipliers of a panel are dropped once they have been used.
"""

from collections.abc import Callable

from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE
from gpuarray.compiler.kernels.linalg.kernels import Span, Team, Work, blocked, kernel, team_size
from gpuarray.compiler.kernels.linalg.memory import Matrix, Stack, Strips, storage_barrier
from gpuarray.compiler.kernels.linalg.numbers import Number, Register
from gpuarray.compiler.kernels.linalg.triangular import panel_width, substitute, subtract_product
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.math.floats import magnitude_bits
from gpuarray.compiler.wgsl.control import Variable, loop_range, when
from gpuarray.compiler.wgsl.scalar import Value, convert, define, larger, select, smaller, words
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import U32

#: A lone workgroup waits as long for this many loads as for one.
_LOADS = 8
#: While threads are idle, a panel is factored again for each this many columns behind it.
_RIDERS = 4


@blocked
def eliminate(work: Span, batch: int, order: int, columns: int, idle: int) -> Span:
    """From `[A | B]`, of `columns` in all, to `[U | C]` with the same solutions. Below the diagonal lies rubbish.

    A pivot of zero sets the flag. Without right-hand sides, each swap of rows negates its pivot, so that the diagonal's
    product is the determinant. `idle` is what `idle_threads` gives.
    """
    width = panel_width(order, work.base.dtype)
    for start in range(0, order, width):
        rows, length = order - start, columns - start
        count, corner = min(width, rows), work.at(start, start)
        if rows <= WORKGROUP_SIZE and batch * -(-length // _RIDERS) * _team(rows, width) <= idle:
            return _eliminate_by_steps(work, batch, order, columns, start, width)
        # Stored by columns, as a thread takes a row. One more row holds the pivots' rows.
        panel = Span(None, count * (rows + 1), 1, rows + 1)
        sizes = {"rows": rows, "count": count}
        job = Work(batch, _team(rows, width), {"corners": corner, "panels": panel, **sizes})
        if rows <= WORKGROUP_SIZE:
            panel = panel.on(kernel(_short_lu_panel, job, width, result=batch * panel.apart))
        else:
            panel = panel.on(kernel(_tall_lu_panel, job, result=batch * panel.apart))
        sizes |= {"length": length, "is_signed": order == columns}
        job = Work(batch * length, 1, {"corners": corner, "panels": panel, "flags": work.flag(batch), **sizes})
        work = work.on(kernel(_swap_and_substitute, job, width, result=work.base, threads=64))
        if rows > count:
            target, right = work.at(start + count, start + count), work.at(start, start + count)
            work = work.on(
                subtract_product(batch, rows - count, length - count, count, target, panel.at(count, 0), right)
            )
    return work


def _team(rows: int, width: int) -> int:
    return team_size(max(rows, width), 2)


def _eliminate_by_steps(work: Span, batch: int, order: int, columns: int, first: int, width: int) -> Span:
    """The panels from row `first` on, in one launch each, and one more."""
    jobs = []
    for start in range(first, order + width, width):
        chunks = -(-(columns - min(start + width, order)) // _RIDERS) if start < order else 0
        finishes = int(start > first)
        rows = order - start + finishes * width
        sizes = {"order": order, "columns": columns, "start": start, "steps": min(rows, width), "chunks": chunks}
        if each := chunks + finishes:
            spans = {"works": work, "flags": work.flag(batch)}
            jobs.append(Work(batch * each, _team(rows, width), {**spans, "tasks_each": each, **sizes}))
    return work.on(kernel(_lu_step, jobs[0], width, result=work.base, then=[job.launch() for job in jobs[1:]]))


def _lu_step(
    team: Team,
    width: int,
    works: Stack,
    flags: Stack,
    tasks_each: Value,
    order: Value,
    columns: Value,
    start: Value,
    steps: Value,
    chunks: Value,
) -> None:
    """Each team factors the panel for itself, and takes a chunk of the columns behind it through the same steps.

    As they all read the panel, none may write it. So one more team factors the panel before, and stores its rows of U.
    """
    number, chunk, member = team.task // tasks_each, team.task % tasks_each, team.member
    finishes = chunk == chunks
    start = select(finishes, start - width, start)
    corner, rows, length = works[number].at(start, start), order - start, columns - start
    line, count = corner.at(smaller(member, rows - 1), 0), smaller(rows, width)
    chunk_columns = [count + chunk * _RIDERS + i for i in range(_RIDERS)]
    own = [Register(line[0, smaller(count - 1, i)]) for i in range(width)]
    riders = [Register(line[0, smaller(length - 1, column)]) for column in chunk_columns]
    storage_barrier()

    def store_row(j: Value, chosen: Value, pivot_rows: Strips) -> None:
        with when(finishes & (j + member < count)):
            entry = pivot_rows.element(team.seat, member)
            corner[j, j + member] = (-entry).where((order == columns) & (chosen != j), entry)
            flags[number].store((0, 0), entry.like(1), (member == 0) & entry.is_zero())

    row = _eliminate_in_registers(team, own, riders, rows, steps, store_row)
    for column, register in zip(chunk_columns, riders, strict=True):
        corner.store((row, column), register.get(), ~finishes & (row < rows) & (column < length))


def _short_lu_panel(team: Team, width: int, corners: Stack, panels: Stack, rows: Value, count: Value) -> None:
    line, panel = corners[team.task].at(smaller(team.member, rows - 1), 0), panels[team.task]
    own = [Register(line[0, smaller(count - 1, i)]) for i in range(width)]

    def store_swap(j: Value, chosen: Value, _: Strips) -> None:
        panel.store((rows, j), team.zero.like(chosen), team.member == 0)

    row = _eliminate_in_registers(team, own, [], rows, count, store_swap)
    for i, register in enumerate(own):
        column = (count + i) & (width - 1)
        panel.store((row, column), register.get(), (row < rows) & (column < count))


def _eliminate_in_registers(
    team: Team,
    own: list[Register],
    riders: list[Register],
    rows: Value,
    steps: Value,
    on_pivot: Callable[[Value, Value, Strips], None],
) -> Value:
    """A thread holds a row of a panel, whose registers rotate at each step, and of some columns that ride along.

    Rows swap only their numbers, and this gives the thread's last. `on_pivot` gets each step and the row it chose.
    """
    width, place = len(own), Variable(team.member)
    pivot_rows = Strips("pivot_rows", team.dtype, width + len(riders), WORKGROUP_SIZE // width)
    current().declare("best_keys", f"var<workgroup> best_keys: array<atomic<u32>, {WORKGROUP_SIZE}>;")
    emit(f"atomicStore(&best_keys[{team.thread.code}], 0u);")  # one for each step of each team
    barrier()
    with loop_range(0, steps) as j:
        (head, *rest), others, row = (register.get() for register in own), [one.get() for one in riders], place.get()
        chosen = _pivot_row(team, j, head, row, (row >= j) & (row < rows))
        with when(row == chosen):  # what has rotated to the end are its multipliers
            pivot_rows[team.seat] = [head, *[entry.where(j + i < width) for i, entry in enumerate(rest, 1)], *others]
        barrier()
        on_pivot(j, chosen, pivot_rows)
        pivot, *factors = pivot_rows[team.seat]
        with when(j < rows):
            place.set(select(row == chosen, j, select(row == j, chosen, row)))
        is_below = (place.get() > j) & (row < rows) & ~pivot.is_zero()
        multiplier = head.divided(pivot).where(is_below)
        updated = [entry.minus(multiplier, x) for entry, x in zip(rest + others, factors, strict=True)]
        for register, entry in zip(own, [*updated[: width - 1], multiplier.where(is_below, head)], strict=True):
            register.set(entry)
        with when(is_below):
            for register, entry in zip(riders, updated[width - 1 :], strict=True):
                register.set(entry)
    return place.get()


def _pivot_row(team: Team, step: Value, candidate: Number, row: Value, is_open: Value) -> Value:
    """The earliest open row of those whose candidates are NaN, or else the largest in the first 24 bits of their codes.

    Those and the row fit in a word, so that one atomic operation and one barrier find it.
    """
    code, shader = magnitude_bits(candidate.size()), current()
    leading = larger((code if code.type == U32 else words(code)[1]) >> 7, convert(code != 0, U32))
    key = select(is_open, leading << 8 | (WORKGROUP_SIZE - 1 - row), 0)
    best, rival = f"&best_keys[{(team.thread - team.member + step).code}]", Variable(key)
    if shader.traits.subgroups:  # the atomic operations of a subgroup would take turns
        shader.features.add("subgroup")
        with when(team.size == team.threads):
            rival.set(define(U32, f"subgroupMax({key.code})"))
    with when(is_open & (key == rival.get())):
        emit(f"atomicMax({best}, {key.code});")
    barrier()
    return WORKGROUP_SIZE - 1 - (define(U32, f"atomicLoad({best})") & (WORKGROUP_SIZE - 1))


def _tall_lu_panel(team: Team, corners: Stack, panels: Stack, rows: Value, count: Value) -> None:
    """Crout's order, in which an element is written once, just before it is needed."""
    corner, panel = corners[team.task], panels[team.task]
    with team.share(0, rows) as i, loop_range(0, count, _LOADS) as first:
        columns = [smaller(first + offset, count - 1) for offset in range(_LOADS)]
        for j, entry in zip(columns, [corner[i, j] for j in columns], strict=True):
            panel[i, j] = entry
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
    with loop_range(0, steps, _LOADS) as first:
        for k in (first + offset for offset in range(_LOADS)):
            safe = smaller(k, steps - 1)
            total.set(total.get().minus(multipliers[0, safe], factors[safe, 0]).where(k < steps, total.get()))
    return total.get()


def _better(first: list[Value], second: list[Value]) -> list[Value]:
    """Of two rows, each followed by its number's parts: NaN, else the larger, else the earlier."""
    a, b = (magnitude_bits(Number(parts).size()) for _, *parts in (first, second))
    wins = (a > b) | ((a == b) & (first[0] < second[0]))
    return [select(wins, x, y) for x, y in zip(first, second, strict=True)]


def _swap(column: Matrix, first: Value, second: Value) -> None:
    column[first, 0], column[second, 0] = column[second, 0], column[first, 0]


def _swap_and_substitute(
    team: Team,
    width: int,
    corners: Stack,
    panels: Stack,
    flags: Stack,
    rows: Value,
    count: Value,
    length: Value,
    is_signed: Value,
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
            flags[number].store((0, 0), done.like(1), (own == j) & done.is_zero())
    with when(own >= count):
        substitute(panel, column, count, width, unit=True)
