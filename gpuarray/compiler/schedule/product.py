"""How a matrix product is shared out: the tile of the result that a workgroup takes, and the parts of the inner axis.

Each candidate tile gets an estimate of its time on the adapter's cores, and the quickest wins.
"""

from typing import NamedTuple, TypeAlias

from gpuarray.compiler.kernels.product.kernel import Tile
from gpuarray.compiler.kernels.product.matrix_kernel import MatrixTile
from gpuarray.compiler.schedule.operands import Computed
from gpuarray.graph.dtypes import DType, float32, float64, int8, uint8
from gpuarray.graph.layout import Layout
from gpuarray.runtime.traits import Traits

#: The most terms that one register adds up, which bounds the error, and the loops of an invocation.
_LONGEST_PART = 8192
_SHORTEST_PART = 256
#: A shorter inner axis is not worth a second kernel.
_SHORTEST_SPLIT = 1024
#: The workgroups that hide the memory's latency from one core.
_BUSY = 4
#: Any tile finishes this many multiplications in the time of a dispatch, so one kernel serves them all.
_SMALL = 1 << 22

# The times below were measured on an H200. They are relative, and follow mostly from the arithmetic that a thread does
# for each load, so they stand for every adapter. A poor choice costs only speed.
#: For sums of one word: each tile, with the time that it takes for a result.
_WORD_TILES = {
    Tile(128, 128, 8, 8, 8): 1.0,
    Tile(128, 64, 8, 8, 8): 1.02,
    Tile(64, 128, 8, 8, 8): 1.02,
    Tile(64, 64, 4, 4, 16): 1.1,
    Tile(32, 32, 4, 4, 16): 1.7,
    Tile(128, 16, 4, 4, 16): 1.8,
    Tile(16, 128, 4, 4, 16): 1.8,
    Tile(256, 16, 4, 8, 8): 1.85,
}
#: With registers to spare, these take the place of those with large blocks.
_ROOMY_WORD_TILES = {
    Tile(128, 256, 8, 16, 8): 0.9,
    Tile(128, 64, 8, 8, 16): 0.95,
    Tile(64, 128, 8, 8, 16): 0.95,
    Tile(128, 128, 8, 8, 16): 0.95,
}
_WIDE_TILES = {Tile(64, 64, 4, 4, 8): 1.0, Tile(32, 32, 4, 4, 8): 1.3}
#: For native float64, with registers to spare.
_DOUBLE_TILES = {Tile(128, 128, 8, 8, 16): 0.75, Tile(64, 64, 8, 4, 8): 0.82}
#: For products that take microseconds. Their time is the latency of each slab in turn, so these slabs are deep.
_SLICED = Tile(32, 32, 4, 4, 64, 4)
#: One copy of its slabs, and the room in which its slices meet.
_SLICED_BYTES = 22 << 10
#: Its most multiplications and tiles for each core, and the shortest part that saves more than a second kernel costs.
_SLICED_WORK, _SLICED_TILES, _SLICED_PART = 1 << 20, 2, 1024
#: The multiplications that take as long as writing and reading one partial result.
_PARTIAL_COST = 48
#: A core holds one large workgroup of `_DOUBLE_TILES`, so of a few rounds the last leaves much of the GPU idle.
#: Up to this many parts, of at least this length, may even that out.
_FEW_ROUNDS, _EVENING_PARTS, _EVENING_LENGTH = 4, 4, 512
#: The dtypes of packed dot products.
BYTES = (int8, uint8)

AnyTile: TypeAlias = Tile | MatrixTile

#: For each operand, how it is computed; None if it is stored.
Recipes: TypeAlias = tuple[Computed | None, Computed | None]


class Product(NamedTuple):
    """Multiplies (..., rows, inner) by the transpose of (..., columns, inner), giving (..., parts, rows, columns)."""

    left: Layout
    right: Layout
    tile: AnyTile
    part_length: int
    #: The layout of a computed operand gives only its shape.
    computed: Recipes = (None, None)

    @property
    def parts(self) -> int:
        return -(-self.left.shape[-1] // self.part_length)

    @property
    def workgroups(self) -> int:
        return _tiles(self.left, self.right, self.tile) * self.parts


def product(left: Layout, right: Layout, dtype: DType, traits: Traits, computed: Recipes = (None, None)) -> Product:
    """`dtype` is that of the sums, which has at least 4 bytes."""
    if (sliced := _sliced(left, right, dtype, traits)) is not None:
        return sliced._replace(computed=computed)
    best = _quickest(left, right, dtype, traits)
    if not any(computed):
        return best
    # Computing takes registers. The parts stay, so that the sums have the bits that stored operands would give.
    lighter = _quickest(left, right, dtype, traits._replace(many_registers=False))
    return best._replace(tile=lighter.tile, computed=computed)


def tile_times(dtype: DType, traits: Traits) -> dict[Tile, float]:
    """The tiles that the device has the room for, each with the time that it takes for a result."""
    times = _WORD_TILES if dtype.itemsize == 4 else _WIDE_TILES
    if traits.many_registers and dtype.itemsize == 4:
        times = _ROOMY_WORD_TILES | {tile: time for tile, time in times.items() if tile.thread_rows == 4}
    elif traits.many_registers and dtype == float64 and traits.float64:
        times = times | _DOUBLE_TILES
    room = traits.shared_bytes // dtype.itemsize
    return {tile: time for tile, time in times.items() if (tile.rows + tile.columns) * tile.depth <= room}


def is_small(left: Layout, right: Layout) -> bool:
    return left.size * right.shape[-2] <= _SMALL


def shared_out(left: Layout, right: Layout, tile: AnyTile, traits: Traits) -> Product:
    """The inner axis is cut into parts if there are too few tiles to keep the cores busy."""
    inner, tiles = left.shape[-1], _tiles(left, right, tile)
    full = 1 << (traits.cores.bit_length() - 1)  # about a workgroup for each core
    parts = _BUSY * full // tiles if tiles < full and inner >= _SHORTEST_SPLIT else 1
    return Product(left, right, tile, min(-(-inner // (parts * _SHORTEST_PART)) * _SHORTEST_PART, _LONGEST_PART))


def _sliced(left: Layout, right: Layout, dtype: DType, traits: Traits) -> Product | None:
    """If other tiles would leave most of the GPU idle."""
    if dtype != float32 or traits.shared_bytes < _SLICED_BYTES or is_small(left, right):
        return None
    inner, tiles, depth = left.shape[-1], _tiles(left, right, _SLICED), _SLICED.depth
    is_slight = left.size * right.shape[-2] <= _SLICED_WORK * traits.cores and tiles <= _SLICED_TILES * traits.cores
    if not is_slight or inner < 2 * depth:
        return None
    parts = max(min(traits.cores // tiles, inner // _SLICED_PART), 1)
    return Product(left, right, _SLICED, min(-(-inner // (parts * depth)) * depth, _LONGEST_PART))


def _quickest(left: Layout, right: Layout, dtype: DType, traits: Traits) -> Product:
    inner, times = left.shape[-1], tile_times(dtype, traits)

    def cost(candidate: Product, evens: bool = False) -> float:
        """Each of the GPU's cores takes whole workgroups, and at least four warps."""
        tile, terms = candidate.tile, min(inner, candidate.part_length)
        assert isinstance(tile, Tile)
        threads = max(-(-candidate.workgroups // traits.cores) * tile.threads, 128)
        # Large blocks leave too few threads to hide the loads of a product that is short, or cut into parts.
        is_starved = tile.thread_rows > 4 and (candidate.parts > 1 or terms < 8 * tile.thread_columns) and not evens
        each = max(terms, tile.depth) * times[tile] * (1.5 if is_starved else 1) + _PARTIAL_COST * (candidate.parts > 1)
        return threads * tile.thread_rows * tile.thread_columns * each

    if is_small(left, right):
        return shared_out(left, right, next(tile for tile in times if tile.rows == 32), traits)
    doubles = [tile for tile in _DOUBLE_TILES if dtype == float64 and tile in times]
    best = min((shared_out(left, right, tile, traits) for tile in times if tile not in doubles), key=cost)
    # They keep the parts, and so the order of the sums.
    best = min([best, *[best._replace(tile=tile) for tile in doubles]], key=cost)
    for evened in [one for tile in doubles for one in _in_even_rounds(left, right, tile, traits)]:
        best = evened if cost(evened, evens=True) < cost(best, evens=best.parts > 1) else best
    return best


def _in_even_rounds(left: Layout, right: Layout, tile: Tile, traits: Traits) -> list[Product]:
    inner = left.shape[-1]
    if not traits.cores < _tiles(left, right, tile) <= _FEW_ROUNDS * traits.cores or inner > _LONGEST_PART:
        return []
    lengths = [-(-inner // (parts * 64)) * 64 for parts in range(2, _EVENING_PARTS + 1)]
    return [Product(left, right, tile, length) for length in lengths if length >= _EVENING_LENGTH]


def _tiles(left: Layout, right: Layout, tile: AnyTile) -> int:
    *_, rows, inner = left.shape
    return left.size // (rows * inner) * -(-rows // tile.rows) * -(-right.shape[-2] // tile.columns)
