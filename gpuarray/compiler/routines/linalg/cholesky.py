"""Blocked Cholesky factorisation.

The matrix has one spare column. Its lower triangle holds what is yet to be factored, and row `i` of the upper factor is
written from column `i + 1` on. As the two never overlap, each workgroup can factor a panel's diagonal block for itself.
"""

import math

from gpuarray.compiler.control import loop_range
from gpuarray.compiler.launch import WORKGROUP_SIZE
from gpuarray.compiler.math import ieee
from gpuarray.compiler.math.floats import is_finite
from gpuarray.compiler.routines.linalg.kernels import Span, Team, Work, kernel, strip_width, team_size
from gpuarray.compiler.routines.linalg.memory import Board, Stack
from gpuarray.compiler.routines.linalg.numbers import Register, negligible
from gpuarray.compiler.routines.linalg.triangular import subtract_product
from gpuarray.compiler.scalar import Value, select, smaller
from gpuarray.compiler.workgroup import barrier
from gpuarray.graph.node import Node


def factor(work: Node, batch: int, order: int) -> Node:
    """A pivot that is not positive leaves NaN on the factor's diagonal."""
    width = strip_width(order, work.dtype)
    for start in range(0, order, width):
        corner, length = Span.dense(work, order, order + 1).at(start, start), order - start
        team, rest = team_size(max(length, width), 2), length - width
        chunks = -(-rest // (team - width)) if rest > 0 else 1
        job = Work(batch * chunks, team, {"corners": corner, "length": length, "chunks": chunks})
        work = kernel(_cholesky_panel, [job], width, result=work)
        if rest > 0:
            corner = corner._replace(node=work)
            rows = corner.at(0, width + 1)
            transposed = rows.strided(rows.across, rows.down)
            work = subtract_product(batch, rest, rest, width, corner.at(width, width), transposed, rows, hermitian=True)
    return work


def _cholesky_panel(team: Team, width: int, corners: Stack, length: Value, chunks: Value) -> None:
    """A thread holds a column of the panel. The first members hold the diagonal block, and the others a chunk."""
    corner, chunk, member = corners[team.task // chunks], team.task % chunks, team.member
    column = select(member < width, member, member + chunk * (team.size - width))
    writes = (column < length) & ((member >= width) | (chunk == 0))
    own = smaller(column, length - 1)
    pending = [Register(corner[own, smaller(own, i)].conj()) for i in range(width)]
    rows = Board("pivot_rows", team.dtype, 2 * WORKGROUP_SIZE + width)
    with loop_range(0, smaller(length, width)) as j:
        half = (j & 1) * WORKGROUP_SIZE  # taking turns saves a barrier
        rows[half + team.thread] = head = pending[0].get()
        barrier()
        diagonal = half + team.thread - member + j
        pivot = rows[diagonal].real
        root = select(is_finite(pivot) & (pivot > negligible(pivot)), ieee.root(pivot), math.nan)
        corner.store((j, column + 1), head.over(root).where(column != j, root), writes & (column >= j))
        ratio = head.over(pivot)
        for i in range(1, width):
            pending[i - 1].set(pending[i].get().minus(rows[diagonal + i].conj(), ratio))
