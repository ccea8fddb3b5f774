"""The kernels that sort rows of uint32 keys, and select from them.

Every dtype comes down to such keys, so the code is fixed, and lives in the .wgsl files beside this one. Each has a
function that a workgroup runs on its tile. This module declares the parameters and arrays, and a `main` that calls it.
"""

from importlib import resources

from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, entry_point
from gpuarray.compiler.math.storage import decode_real
from gpuarray.compiler.math.tables import sort_key
from gpuarray.compiler.wgsl.control import trace
from gpuarray.compiler.wgsl.interface import expose, parameter, renders
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.graph.dtypes import DType

#: The keys of a thread, and of a workgroup.
RUN = 8
TILE = WORKGROUP_SIZE * RUN
#: The sorted runs that one pass of a merge joins.
MERGED = 8
#: Of the digit that one radix pass sorts by. `radix_move.wgsl` packs a thread's 16 counters into its 8 words.
DIGIT_BITS = 4
#: Of the digit that one selection pass finds. A workgroup has a thread for each such digit.
SELECTION_BITS = WORKGROUP_SIZE.bit_length() - 1
#: The words of a query's state, and which of them is the index. See `select_state.wgsl`.
STATE_WORDS, INDEX_WORD = 4, 2

_RADIX_PARAMETERS = ("row_tiles", "length", "shift")
_SELECTION_PARAMETERS = ("length", "parts", "word", "shift", "has_state")


@renders
def sort_rows(dtype: DType) -> None:
    _declare_keys(dtype)
    _trace(["sort_tile", "sort_rows"], ("size", "length", "filled", "has_order"), ("keys", "order"), ("sorted_order",))


@renders
def first_runs(dtype: DType, with_order: bool) -> None:
    _trace_moves(dtype, with_order, ["sort_tile", "first_runs"], ("row_tiles", "length"))


@renders
def merge_runs(dtype: DType, with_order: bool) -> None:
    _trace_moves(dtype, with_order, ["merge_runs"], ("size", "length", "width"))


@renders
def count_digits(dtype: DType) -> None:
    _declare_keys(dtype)
    _trace(["radix_tiles", "radix_count"], _RADIX_PARAMETERS, ("keys",), ("counts",))


@renders
def move_keys(dtype: DType, with_order: bool) -> None:
    _declare_keys(dtype)
    if with_order:
        files, parameters = ["radix_tiles", "radix_move", "radix_order"], (*_RADIX_PARAMETERS, "has_order")
        _trace(files, parameters, ("keys", "order", "ends"), ("moved_keys", "moved_order"))
    else:
        _trace(["radix_tiles", "radix_move"], _RADIX_PARAMETERS, ("keys", "ends"), ("moved_keys",))


@renders
def count_matches() -> None:
    parameters = (*_SELECTION_PARAMETERS, "queries", "span", "digit_mask", "known_high", "known_low", "known_index")
    _trace(["select_state", "select_count"], parameters, ("high", "low", "state"), ("counts",))


@renders
def pick_digit() -> None:
    _trace(["select_state", "select_digit"], _SELECTION_PARAMETERS, ("counts", "state"), ("next_state",))


def _trace_moves(dtype: DType, with_order: bool, files: list[str], parameters: tuple[str, ...]) -> None:
    _declare_keys(dtype)
    if with_order:
        _trace(
            ["move_with_order", *files], (*parameters, "has_order"), ("keys", "order"), ("moved_keys", "moved_order")
        )
    else:
        _trace(["move_key", *files], parameters, ("keys",), ("moved_keys",))


def _declare_keys(dtype: DType) -> None:
    """`key_of` gives the key of a word that holds a number. A `reversal` of all ones sorts the largest first."""
    reversal = parameter("reversal")
    trace("key_of", lambda word: sort_key(decode_real([word], dtype)) ^ reversal, [reversal], quick=False)


def _trace(files: list[str], parameters: tuple[str, ...], inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
    """The last file has a function of its own name, which takes the numbers of a tile and of a thread."""
    shader, tiles = current(), parameter("tiles")
    for name in parameters:
        parameter(name)
    for number, name in enumerate(inputs + outputs, 1):
        expose(name, number, writable=name in outputs)
    sizes = {"THREADS": WORKGROUP_SIZE, "RUN": RUN, "TILE": TILE, "MERGED": MERGED, "DIGITS": 1 << DIGIT_BITS}
    shader.declare("sizes", "\n".join(f"const {name} = {size}u;" for name, size in sizes.items()))
    for name in files:
        shader.declare(name, resources.files(__package__).joinpath(f"{name}.wgsl").read_text("utf-8").rstrip())
    with entry_point() as (workgroup, thread):
        emit(f"if {workgroup.code} >= {tiles.code} {{ return; }}")
        emit(f"{files[-1]}({workgroup.code}, {thread.code});")
