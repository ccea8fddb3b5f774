"""Schedules radix selection: finding the elements of a few ranks in long rows, which moves none of them.

From the top, each pass finds eight bits of an element's key, and then of its index, which breaks ties as a stable sort
does. A pass counts digits in the parts of a row, and then picks the digit that holds the rank.
"""

from dataclasses import dataclass

from gpuarray.compiler.kernels.launch import EVERYTHING, Launch, Span, Step, grid
from gpuarray.compiler.kernels.sort.kernel import SELECTION_BITS, STATE_WORDS, TILE, count_matches, pick_digit
from gpuarray.compiler.schedule.steps.templates import Remembered
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.traits import Traits

#: Rows are cut into parts until each core has this many workgroups. More parts take longer to add up.
_WORKGROUPS_PER_CORE = 4
#: The most tiles of a part, which keeps a thread under the drivers' cap on loops.
_MAX_TILES = 512
_KNOWN = ("known_high", "known_low", "known_index")


@dataclass(frozen=True)
class Selection(Remembered):
    """Plans the final states of some queries. Its inputs are the high and low words of keys, and the queries' ranks."""

    length: int
    #: Keys order as these ranges of their words' bits do. That of the low word may be empty.
    high_bits: range
    low_bits: range

    def plan(self, node: Node, traits: Traits) -> list[Step]:
        high, low, state = node.inputs
        rows, tiles = high.size // self.length, -(-self.length // TILE)
        queries = state.size // rows
        wanted_parts = -(-_WORKGROUPS_PER_CORE * traits.cores // rows)
        span = min(-(-tiles // wanted_parts), _MAX_TILES) * TILE
        parts = -(-self.length // span)

        def counted(first: int, stop: int) -> list[Span]:
            ends = [divmod(part, parts) for part in (first // queries, -(-stop // queries))]
            own = ends[0][0] * self.length + ends[0][1] * span, ends[1][0] * self.length + ends[1][1] * span
            return [own, own, EVERYTHING, EVERYTHING]

        count, pick, steps = count_matches(traits), pick_digit(traits), list[Step]()
        words = {"length": self.length, "queries": queries, "parts": parts, "span": span} | dict.fromkeys(_KNOWN, 0)
        words["known_index"] = -(1 << (self.length - 1).bit_length()) % 2**32  # every index has zeros there
        workgroups, digits = (rows * queries * parts, rows * queries), self._digits()
        for number, (word, shift, mask) in enumerate(digits, 1):
            words |= {"word": word, "shift": shift, "digit_mask": mask, "has_state": number > 1}
            counting = Launch.of(count, words | {"tiles": workgroups[0]}, grid(workgroups[0]))
            picking = Launch.of(pick, words | {"tiles": workgroups[1]}, grid(workgroups[1]))
            counts = Node(ROUTINE, uint32, workgroups[0] << SELECTION_BITS)
            following = node if number == len(digits) else Node(ROUTINE, uint32, workgroups[1] * STATE_WORDS)
            steps.append(Step(count, [high, low, state], [counts], [counting], ("count matches",), reach=counted))
            steps.append(Step(pick, [counts, state], [following], [picking], ("pick digit",)))
            state = following
            words[_KNOWN[word]] |= mask << shift
        return steps

    def _digits(self) -> list[tuple[int, int, int]]:
        """The word, shift and mask of each, from the most significant."""
        digits = []
        for word, bits in enumerate((self.high_bits, self.low_bits, range((self.length - 1).bit_length()))):
            for stop in range(bits.stop, bits.start, -SELECTION_BITS):
                shift = max(stop - SELECTION_BITS, bits.start)
                digits.append((word, shift, (1 << (stop - shift)) - 1))
        return digits
