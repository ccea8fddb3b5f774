"""How a product is shared out on matrix units. Drivers differ much in which tile suits them: see `rivals`."""

import functools
import itertools

from gpuarray.compiler.kernels.product.matrix_kernel import MatrixSchedule, MatrixTile
from gpuarray.compiler.kernels.product.packed_slabs import RunsForm
from gpuarray.compiler.schedule.product import Product, Recipes, is_small, shared_out
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout
from gpuarray.runtime.traits import MatrixUnit, Traits

#: The rows and columns of a workgroup's results, and of a subgroup's. Of two that seem as quick, the first is taken.
_SHAPES = (
    (128, 256, 64, 64),
    (128, 128, 64, 64),
    (128, 128, 64, 32),
    (128, 64, 64, 32),
    (64, 64, 32, 32),
    (64, 64, 32, 16),
    (32, 32, 16, 16),
)
#: Of each line in a slab: two of the 32-byte sectors in which GPUs read memory.
_DEPTH_BYTES = 64
#: The sums that a thread of any GPU has registers for.
_SUMS = 64
_MAX_THREADS = 256


def matrix_product(left: Layout, right: Layout, dtype: DType, traits: Traits, computed: Recipes) -> Product | None:
    """Of operands of this dtype; None if matrix units would not help."""
    unit = next((unit for unit in traits.matrix_units if dtype == unit.dtype), None)
    if unit is None or is_small(left, right) or left.shape[-1] < unit.depth:
        return None

    def cost(candidate: Product) -> int:
        """Filling the slabs takes longer than multiplying them, and each core takes whole workgroups."""
        terms = min(left.shape[-1], candidate.part_length)
        return -(-candidate.workgroups // traits.cores) * (candidate.tile.rows + candidate.tile.columns) * terms

    tiles = matrix_tiles(unit, traits._replace(many_registers=traits.many_registers and not any(computed)))
    best = min((shared_out(left, right, tile, traits) for tile in tiles), key=cost, default=None)
    return best and best._replace(computed=computed)


@functools.lru_cache(maxsize=64)
def matrix_tiles(unit: MatrixUnit, traits: Traits) -> list[MatrixTile]:
    """Those that the device has the threads, registers and memory for, however the operands lie."""
    tiles = [MatrixTile(*shape, max(_DEPTH_BYTES // unit.itemsize, unit.depth), unit) for shape in _SHAPES]
    forms = list(itertools.product((RunsForm(False), RunsForm(True)), (RunsForm(False), RunsForm(True))))
    return [
        tile
        for tile in tiles
        if tile.threads <= _MAX_THREADS
        and tile.rows * tile.columns <= tile.threads * _SUMS * (1 + traits.many_registers)
        and all(MatrixSchedule(tile, pair, True).shared_bytes <= traits.shared_bytes for pair in forms)
    ]
