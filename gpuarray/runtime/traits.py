"""What the compiler may assume of a device. It knows nothing else of one, so plans can be made and tested without any.

`engine` reads these from the adapter's features, limits and name, and `probes` measures the rest.
"""

from typing import NamedTuple

#: The elements that products can give to a matrix unit, by WGSL's names.
MATRIX_DTYPES = {"f16": "float16", "f32": "float32", "i8": "int8", "u8": "uint8"}


class MatrixUnit(NamedTuple):
    """A product of small matrices that a subgroup does in one instruction: (rows, depth) by (depth, columns)."""

    #: WGSL's names for the elements of the operands and of the sums, such as "f16" and "f32".
    component: str
    sums: str
    rows: int
    columns: int
    depth: int
    #: The driver picks a subgroup's threads from this range.
    fewest_threads: int
    most_threads: int

    @property
    def dtype(self) -> str:
        return MATRIX_DTYPES[self.component]

    @property
    def itemsize(self) -> int:
        return int(self.component[1:]) // 8


class Traits(NamedTuple):
    """Features, limits and probed behaviour. The defaults describe the weakest conforming GPU."""

    int64: bool = False
    float64: bool = False
    #: Widths, in bits, of the float types whose arithmetic honours subnormals.
    keeps_subnormals: frozenset[int] = frozenset()
    #: Widths of the float types whose `fma` rounds once.
    fused_fma: frozenset[int] = frozenset()
    #: Whether `pack2x16float` and `unpack2x16float` are IEEE conversions.
    exact_float16: bool = False
    #: Whether there are subgroup operations, and each subgroup is a run of neighbouring threads.
    subgroups: bool = False
    #: Whether `atomicAdd` takes a float32 in storage.
    float_atomics: bool = False
    #: Whether the driver leaves every float32 `fma` as it is written, so that one can stand for a sum and its barrier.
    keeps_fma: bool = False
    #: Whether one `fma` step rounds a float32 quotient or root correctly, from the hardware's estimate of the inverse.
    one_step_rounds: bool = False
    #: Whether a thread has registers for 128 sums.
    many_registers: bool = False
    #: Whether memory is far away, as on any real GPU, so that more loads in flight are worth longer code.
    slow_memory: bool = False
    #: Whether a thread may stop after 65,535 turns of its loops, as Mesa's software adapters do.
    caps_loops: bool = True
    #: Whether `array[i / 4][i % 4]` compiles correctly. Direct3D's FXC takes `i % 4` for 1 where `i` is `2 * p + 1`.
    addresses_components: bool = False
    #: Whether the time to compile grows so steeply with the code that a loop is worth its cost, as FXC's does.
    compiles_slowly: bool = False
    #: Whether it refuses a loop's barriers if a loop that differs between threads shares a value with it, as FXC does.
    confuses_loops: bool = False
    #: The GPU's multiprocessors, by which matrix products are tiled and split. WebGPU does not report them, so this is
    #: the count of an H100 or H200, where the tiles were timed, for all but integrated GPUs.
    cores: int = 132
    #: The most bytes of parameters that can travel with a dispatch, and so need no uniform buffer.
    immediate_bytes: int = 0
    max_bindings: int = 8
    #: The most that one binding shows. A larger array is stored in several pages of this size.
    page_bytes: int = 128 << 20
    shared_bytes: int = 16 << 10
    #: Whether `dot4I8Packed` and `dot4U8Packed` are worth using.
    packed_dots: bool = False
    #: At most one for each dtype.
    matrix_units: tuple[MatrixUnit, ...] = ()
