"""How a scan holds a running sum, product or extreme, and how it joins two of them."""

import functools
from typing import NamedTuple, TypeAlias

from gpuarray.compiler import math
from gpuarray.compiler.kernels.bindings import Words
from gpuarray.compiler.math.floats import biased_exponent, decompose, is_zero, power_of_two, scale
from gpuarray.compiler.math.registry import Complex, Element
from gpuarray.compiler.math.storage import register_type, word_count
from gpuarray.compiler.wgsl.control import function, leaves
from gpuarray.compiler.wgsl.scalar import Value, bitcast, join_words, larger, select, smaller, words
from gpuarray.compiler.wgsl.types import I32, U32
from gpuarray.graph.dtypes import KIND, DType

#: The parts of a number, followed by an i32 exponent if it is scaled.
Total: TypeAlias = tuple[Value, ...]

#: Exponents saturate here, so that the sum of two cannot wrap.
_MAX_EXPONENT = 1 << 29


class Accumulation(NamedTuple):
    """The primitive "add", "multiply", "minimum" or "maximum", in a dtype of at least 4 bytes."""

    primitive: str
    dtype: DType

    @property
    def is_scaled(self) -> bool:
        """Float products keep their exponent apart. Otherwise a later stretch could overflow, and spoil a zero."""
        return self.primitive == "multiply" and KIND[self.dtype] in "fc"

    @property
    def word_count(self) -> int:
        return word_count(self.dtype) + self.is_scaled

    def start(self, element: Element) -> Total:
        parts = tuple(leaves(element))
        return _split_exponent(*parts) if self.is_scaled else parts

    def join(self, earlier: Total, later: Total) -> Total:
        if self.is_scaled:
            return _scaled_product(earlier, later)
        if self.primitive.endswith("imum"):
            return tuple(leaves(math.apply(self.primitive, [*earlier, *later], self.dtype, self.dtype)))
        pairs = zip(earlier, later, strict=True)
        return tuple(a + b if self.primitive == "add" else a * b for a, b in pairs)

    def finish(self, total: Total) -> Element:
        parts = [_apply_exponent(part, total[-1]) for part in total[:-1]] if self.is_scaled else total
        return Complex(*parts) if KIND[self.dtype] == "c" else parts[0]

    def to_words(self, total: Total) -> Words:
        return [word for part in total for word in (words(part) if part.type.bits == 64 else [bitcast(part, U32)])]

    def from_words(self, stored: Words) -> Total:
        types = [register_type(self.dtype)] * (2 if KIND[self.dtype] == "c" else 1) + [I32] * self.is_scaled
        rest = iter(stored)
        return tuple(bitcast(join_words(next(rest), next(rest)) if t.bits == 64 else next(rest), t) for t in types)


@function
def _split_exponent(*parts: Value) -> Total:
    """Parts of which the largest is between 1 and 2, and their common exponent."""
    pairs = [decompose(part) for part in parts]
    if len(pairs) == 1:
        return pairs[0]
    common = larger(*[select(is_zero(mantissa), -_MAX_EXPONENT, exponent) for mantissa, exponent in pairs])
    return (*[scale(mantissa, exponent - common) for mantissa, exponent in pairs], common)


@function
def _scaled_product(a: Total, b: Total) -> Total:
    parts = [a[0] * b[0]] if len(a) == 2 else [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]
    type = parts[0].type
    grown = functools.reduce(larger, map(biased_exponent, parts)) - type.format.bias
    grown = select(abs(grown) < type.format.bias, grown, 0)  # zero, infinity and NaN stay as they are
    exponent = smaller(larger(a[-1] + b[-1] + grown, -_MAX_EXPONENT), _MAX_EXPONENT)
    return (*[part * power_of_two(-grown, type) for part in parts], exponent)


@function
def _apply_exponent(part: Value, exponent: Value) -> Value:
    mantissa, own = decompose(part)
    return scale(mantissa, own + exponent)
