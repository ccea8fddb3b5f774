"""Schedules a matrix product whose tile is chosen, with the elementwise work on its result."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from gpuarray.compiler.kernels.expression import AFTER, Expression
from gpuarray.compiler.kernels.launch import Launch, Span, Step, grid
from gpuarray.compiler.kernels.product import kernel as plain_kernel
from gpuarray.compiler.kernels.product import matrix_kernel
from gpuarray.compiler.kernels.product.fragments import item_words
from gpuarray.compiler.kernels.product.kernel import ProductSchedule, Tile
from gpuarray.compiler.kernels.product.matrix_kernel import MatrixSchedule, MatrixTile
from gpuarray.compiler.kernels.product.operands import QUAD, OperandForm, StoredForm
from gpuarray.compiler.kernels.product.packed_slabs import PackedForm, RunsForm
from gpuarray.compiler.schedule.groups import Group
from gpuarray.compiler.schedule.lowering import lower, spans
from gpuarray.compiler.schedule.matrix_product import matrix_tiles
from gpuarray.compiler.schedule.operands import Address, Computed
from gpuarray.compiler.schedule.product import BYTES, Product, is_small, tile_times
from gpuarray.compiler.schedule.rivals import ProductRivals
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout, Path
from gpuarray.runtime.kernel import Kernel
from gpuarray.runtime.traits import MatrixUnit, Traits

#: A shorter inner axis would be mostly padding in a slab of packed dot products.
_SHORTEST_PACKED = 64
#: A second copy of larger slabs would leave a core too few workgroups. Under Vulkan, NVIDIA's have 64 KiB for them all.
_SLAB_BYTES_PER_THREAD = 50


def plan(group: Group, traits: Traits) -> Step:
    node = group.core
    assert node is not None
    product: Product = node.detail
    *batch, _, inner = product.left.shape
    after, extras = lower(group, group.outputs, prefix=AFTER)
    left, right = product.computed
    source = node.inputs[0].dtype if left is None else left.expression.result_dtypes[0]
    kernel = _kernel(product, source, node.dtype, after, traits)
    workgroups = product.workgroups
    words = {"workgroups": workgroups, "inner": inner, "parts": product.parts, "part_length": product.part_length}
    words |= {f"batch_length{axis}": length for axis, length in enumerate(batch)}
    words |= _operand_words("left", product.left, left) | _operand_words("right", product.right, right) | extras.words
    launches = [Launch.of(kernel, words, grid(workgroups))]
    reach = functools.partial(_reach, product, extras.reads + [[()]] * len(group.outputs))
    before = [operation for one in product.computed if one for operation in one.expression.operations]
    inputs, operations = [*node.inputs, *extras.nodes], (*before, "matmul", *after.operations)
    return Step(kernel, inputs, group.outputs, launches, operations, reach=reach)


def _kernel(product: Product, source: DType, dtype: DType, after: Expression, traits: Traits) -> Kernel:
    """With its rivals, which hold no size, as a plan may serve many."""
    tile, rank, sides = product.tile, len(product.left.shape) - 2, list(zip(product[:2], product.computed, strict=True))
    # The small kernel has no variants, so that small products of every shape share it.
    is_sliced = isinstance(tile, Tile) and tile.slices > 1
    is_tuned = isinstance(tile, MatrixTile) or is_sliced or tile[:2] != (32, 32)
    aligned, is_stored = is_tuned and not product.right.shape[-2] % QUAD, product.computed == (None, None)
    packs = traits.packed_dots and source in BYTES and is_stored and is_tuned
    packs = packs and product.left.shape[-1] >= _SHORTEST_PACKED
    room = traits._replace(many_registers=traits.many_registers and is_stored)
    times: dict[Any, float]
    render: Callable[[Any], Kernel]
    if isinstance(tile, MatrixTile):
        left, right = (_runs(*side, tile.unit) or _form(*side, source, True) for side in sides)
        render = functools.partial(_on_matrix_units, traits, rank, after, (left, right), aligned)
        times = dict.fromkeys(matrix_tiles(tile.unit, room), 1.0)
    else:
        forms = _form(*sides[0], source, is_tuned), _form(*sides[1], source, is_tuned)
        render = functools.partial(_plain, traits, source, dtype, rank, after, forms, aligned, 4 if packs else 1)
        times = tile_times(dtype, room)
    if is_sliced or is_small(product.left, product.right):  # slices add in an order of their own
        return render(tile)
    return dataclasses.replace(render(tile), rivals=ProductRivals(tile, times, render))


def _plain(
    traits: Traits,
    source: DType,
    dtype: DType,
    rank: int,
    after: Expression,
    forms: tuple[OperandForm, OperandForm],
    aligned: bool,
    packs: int,
    tile: Tile,
) -> Kernel:
    padded_bytes = (tile.rows + tile.columns + 2 * QUAD) * tile.depth * dtype.itemsize
    meeting_bytes = tile.threads * QUAD * dtype.itemsize * (tile.slices > 1)
    is_light = tile.slices > 1 or padded_bytes <= _SLAB_BYTES_PER_THREAD * tile.threads
    sides = 2 if is_light and 2 * padded_bytes + meeting_bytes <= traits.shared_bytes else 1
    schedule = ProductSchedule(tile, sides, padded_bytes <= traits.shared_bytes, forms, aligned, packs)
    return plain_kernel.render(traits, source, dtype, rank, after, schedule)


def _on_matrix_units(
    traits: Traits, rank: int, after: Expression, forms: tuple[PackedForm, PackedForm], aligned: bool, tile: MatrixTile
) -> Kernel:
    return matrix_kernel.render(traits, rank, after, MatrixSchedule(tile, forms, aligned))


def _runs(operand: Layout, computed: Computed | None, unit: MatrixUnit) -> RunsForm | None:
    """The axis along which a slab's items can be copied whole. Along the steps, none may straddle their end."""
    *outer, line_stride, inner_stride = operand.strides
    if computed is not None or (inner_stride != 1 and line_stride != 1):
        return None
    along_steps, lanes = bool(inner_stride == 1), 4 * item_words(unit) // unit.itemsize
    numbers = (line_stride, operand.shape[-1]) if along_steps else (inner_stride,)
    return None if any(number % lanes for number in (*outer, *numbers, operand.offset)) else RunsForm(along_steps)


def _form(operand: Layout, computed: Computed | None, dtype: DType, is_tuned: bool) -> OperandForm:
    if computed is not None:
        return computed.form(is_tuned and not operand.shape[-2] % QUAD)
    *outer, line_stride, inner_stride = operand.strides
    numbers = (*outer, inner_stride, operand.offset)
    return StoredForm(dtype, is_tuned and line_stride == 1 and not any(number % QUAD for number in numbers))


def _operand_words(name: str, operand: Layout, computed: Computed | None) -> dict[str, int]:
    if computed is not None:
        return computed.words(name) | {f"{name}_lines": operand.shape[-2]}
    *batch, line_stride, inner_stride = operand.strides
    words = {"lines": operand.shape[-2], "offset": operand.offset, "runs_inward": abs(inner_stride) < abs(line_stride)}
    words |= {"line_stride": line_stride % 2**32, "inner_stride": inner_stride % 2**32}
    words |= {f"batch_stride{axis}": stride % 2**32 for axis, stride in enumerate(batch)}
    return {f"{name}_{field}": word for field, word in words.items()}


def _reach(product: Product, reads: list[list[Path]], first: int, stop: int) -> list[Span]:
    (rows, inner), columns, tile = product.left.shape[-2:], product.right.shape[-2], product.tile
    down, across = -(-rows // tile.rows), -(-columns // tile.columns)
    top, bottom = (band // down * rows + band % down * tile.rows for band in (first // across, -(-stop // across)))
    results = spans(reads, top * columns, bottom * columns)
    low, high = top // rows, -(-bottom // rows)  # among the parts of all matrices
    matrices = low // product.parts, -(-high // product.parts)
    steps = 0, inner
    if matrices[1] - matrices[0] == 1:
        steps = (
            low % product.parts * product.part_length,
            min(((high - 1) % product.parts + 1) * product.part_length, inner),
        )
    left = (top, bottom) if product.parts == 1 else (matrices[0] * rows, matrices[1] * rows)
    right = matrices[0] * columns, matrices[1] * columns
    sides = zip(product[:2], product.computed, (left, right), strict=True)
    return [span for side in sides for span in _operand_reach(*side, steps)] + results


def _operand_reach(operand: Layout, computed: Computed | None, lines: Span, steps: Span) -> list[Span]:
    (*outer, inner), (*strides, stride), offset = operand
    lines = lines[0], min(lines[1], operand.size // inner)
    if computed is not None:
        return computed.reach(lines, steps)
    return [Address(Layout((*outer,), (*strides,), offset), Layout((inner,), (stride,))).reach(lines, steps)]
