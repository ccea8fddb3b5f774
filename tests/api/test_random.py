"""xp.random: Philox's known answers, a model of every stream in Python's integers, and the distributions."""

import collections
import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import references
from scipy import stats
from support import FLOATS, INTEGERS, assert_same, counting, each_dtype

import gpuarray as xp
from gpuarray.compiler.math import philox
from gpuarray.compiler.math.registry import IMPLEMENTATIONS, Implementation
from gpuarray.graph.node import Node
from gpuarray.random import default_rng

#: Counter, key and result, from tests/kat_vectors of Random123 (D. E. Shaw Research).
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000  00000000 00000000  6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff  ffffffff ffffffff  408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1",
]
VECTORS = np.array([[int(word, 16) for word in line.split()] for line in KNOWN_ANSWERS], np.uint32)
SIZE = 1 << 18
BASIC = xp.random.Generator.random, xp.random.Generator.standard_normal


def model(counter, key):
    a, b, c, d = counter
    for step in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        keys = key[0] + step * 0x9E3779B9, key[1] + step * 0xBB67AE85
        a, b, c, d = (word % 2**32 for word in (second >> 32 ^ b ^ keys[0], second, first >> 32 ^ d ^ keys[1], first))
    return a, b, c, d


def digits(rng, index, bits, count=1):
    """The first digits of the random fraction behind an element of the next draw, as one integer."""
    key, draw = (divmod(whole, 2**32)[::-1] for whole in rng.__getstate__().values())
    number, place = divmod(index * bits, 128)
    blocks = [model((index if attempt else number, attempt, *draw), key) for attempt in range(count)]
    wholes = [sum(word << 32 * at for at, word in enumerate(block)) for block in blocks]
    wholes[0] >>= place
    return sum(whole % 2**bits << bits * at for at, whole in enumerate(reversed(wholes)))


def traced(monkeypatch, name, code, dtype, *operands):
    monkeypatch.setitem(IMPLEMENTATIONS, (name, "u"), Implementation(code, True, False))
    arrays = [xp.asarray(operand) for operand in operands]
    node = Node(name, dtype, arrays[0].size, tuple(x._read() for x in arrays))
    return np.asarray(xp.GPUArray._of(node, arrays[0].shape, arrays[0].device))


def test_philox_gives_its_published_answers(monkeypatch):
    for word in range(4):

        def code(*given, word=word):
            return philox.philox(given[:4], given[4:])[word]

        assert_same(traced(monkeypatch, f"philox{word}", code, xp.uint32, *VECTORS.T[:6]), VECTORS[:, 6 + word])
    assert [model(row[:4], row[4:6]) for row in VECTORS.tolist()] == [tuple(row[6:]) for row in VECTORS.tolist()]


def test_a_generator_starts_at_the_first_published_answer():
    rng = default_rng(0)
    rng.__setstate__({"key": 0, "count": 0})
    assert_same(rng.integers(2**32, size=4, dtype=xp.uint32), VECTORS[0, 6:])


def test_a_seed_keeps_its_stream():
    rng = default_rng(2025)
    assert np.asarray(rng.integers(1000, size=5)).tolist() == [115, 368, 521, 648, 876]
    assert (np.asarray(rng.random(3)) * 2**24).tolist() == [6595339, 12266796, 5355221]
    assert np.asarray(rng.permutation(6)).tolist() == [0, 3, 1, 5, 2, 4]
    np.testing.assert_allclose(rng.standard_normal(3), [0.630205, -1.3559283, 1.5693808], rtol=1e-6)


@each_dtype(FLOATS)
def test_uniform_numbers_are_the_leading_bits(dtype):
    rng, bits, kept = default_rng(1), max(32, 8 * dtype.itemsize), 1 - round(math.log2(xp.finfo(dtype).eps))
    want = [(digits(rng, index, bits) >> bits - kept) / 2**kept for index in range(37)]
    assert_same(rng.random(37, dtype), np.array(want).astype(dtype))


@each_dtype([xp.bool, *INTEGERS])
def test_integers_are_the_whole_part_of_a_scaled_fraction(dtype):
    least, most = (0, 1) if dtype == xp.bool else (xp.iinfo(dtype).min, xp.iinfo(dtype).max)
    rng, bits = default_rng(2), max(32, 8 * dtype.itemsize)
    for low, high in [(least, most), (least + 1, most), (least, most // 3 * 2), (0, min(most, 5)), (most, most)]:
        for endpoint in (False, True):
            want = [low + (digits(rng, index, bits, 3) * (high - low + 1) >> 3 * bits) for index in range(41)]
            assert_same(rng.integers(low, high + (not endpoint), 41, dtype, endpoint), np.array(want, dtype))


@each_dtype([xp.uint32, xp.uint64])
def test_a_wide_range_of_integers_has_no_bias(dtype):
    """Scaling one word to three quarters of its range would give every third integer twice as often."""
    drawn = np.asarray(default_rng(3).integers(3 << 8 * dtype.itemsize - 2, size=SIZE, dtype=dtype))
    for classes in (drawn % 3, drawn >> 8 * dtype.itemsize - 2):
        assert stats.chisquare(np.bincount(classes.astype(int))).pvalue > 1e-3


def test_bounds_broadcast_from_the_host_and_the_device():
    low, high = np.array([[-128], [100]], np.int16), np.array([101, 110, 128], np.uint8)
    want = np.asarray(default_rng(4).integers(low, high, (9000, 2, 3), xp.int8))
    assert_same(want.min(0), np.broadcast_to(low, (2, 3)).astype(np.int8))
    assert_same(want.max(0), np.broadcast_to(high - 1, (2, 3)).astype(np.int8))
    assert_same(default_rng(4).integers(xp.asarray(low), xp.asarray(high), (9000, 2, 3), xp.int8), want)
    assert_same(default_rng(4).integers(low.tolist(), xp.asarray(high), (9000, 2, 3), xp.int8), want)
    assert default_rng().integers(low, high).shape == (2, 3)
    assert default_rng().integers([2**63, 1], 2**64, dtype=xp.uint64).shape == (2,)
    assert_same(default_rng(4).integers(1e6, size=3), default_rng(4).integers(10**6, size=3))


@each_dtype([xp.float32, xp.float64])
def test_normal_numbers_follow_their_distribution(dtype):
    drawn = np.asarray(default_rng(5).standard_normal(1 << 21, dtype))
    assert drawn.dtype == dtype
    edges = np.array([-np.inf, *np.linspace(-4.25, 4.25, 69), np.inf])
    assert stats.chisquare(np.histogram(drawn, edges)[0], np.diff(stats.norm.cdf(edges)) * drawn.size).pvalue > 1e-3
    for lag in (1, 2, 3, 4):
        for power in (1, 2):
            assert abs(np.corrcoef(drawn[lag:] ** power, drawn[:-lag] ** power)[0, 1]) < 4 / drawn.size**0.5


@each_dtype([xp.float32, xp.float64])
def test_normal_numbers_are_accurate_to_the_ends_of_the_tails(dtype, monkeypatch):
    references.require_long_double(dtype)
    size = 2.0 ** -np.linspace(0, 41 if dtype == xp.float32 else 65, 200).astype(dtype)
    angle, index = np.linspace(-0.499, 0.499, 200, dtype=dtype), np.arange(200, dtype=np.uint32)
    got = traced(monkeypatch, "box_muller", philox.box_muller, dtype, size, angle, index // 2, index)
    radius = np.sqrt(-2 * np.log(np.minimum(size, np.nextafter(dtype.type(1), 0)).astype(np.longdouble)))
    turn = (angle.astype(np.longdouble) + index // 2 % 4) * np.arccos(np.longdouble(0))
    assert np.all(
        abs(got - radius * np.where(index % 2, np.sin(turn), np.cos(turn))) < 4 * np.finfo(dtype).eps * radius
    )
    assert radius.max() > 7.5 and np.all(got != 0)


@each_dtype([xp.float16, xp.float32, xp.float64])
def test_location_and_scale(dtype):
    first, second = np.array([[-3], [5]], dtype), np.array([6, 7, 9], dtype)
    wide = np.promote_types(dtype, np.float32)
    fractions, normals = (np.asarray(draw(default_rng(6), (50, 2, 3), wide)) for draw in BASIC)
    uniform = (fractions * (second - first) + first).astype(dtype)
    for place in (np.asarray, xp.asarray):
        assert_same(default_rng(6).normal(place(first), second, (50, 2, 3)), (normals * second + first).astype(dtype))
        assert_same(
            default_rng(6).uniform(first, place(second), (50, 2, 3)), np.where(uniform < second, uniform, first)
        )


def test_uniform_never_reaches_its_upper_end():
    drawn = np.asarray(default_rng(7).uniform(2**23, 2**23 + 4, SIZE)) - 2**23
    counts = np.bincount(drawn.astype(int))
    assert counts.size == 4 and stats.chisquare(counts).pvalue > 1e-3
    assert float(default_rng().uniform(2, 2)) == 2


def test_draws_and_neighbouring_seeds_are_independent():
    rng = default_rng(8)
    rows = np.array([np.asarray(one.random(SIZE)) for one in (rng, rng, default_rng(9), default_rng([8, 1]))])
    assert np.all(abs(np.corrcoef(rows) - np.eye(4)) < 4 / SIZE**0.5)
    assert stats.kstest(rows[0], "uniform").pvalue > 1e-3
    assert float(default_rng().random()) != float(default_rng().random())


def test_permutations():
    rng, x = default_rng(10), np.arange(60).reshape(3, 5, 4)
    assert_same(np.sort(rng.permutation(5000)), np.arange(5000))
    for axis in (0, 1, -1):
        order = np.asarray(copy.copy(rng).permutation(x.shape[axis]))
        assert_same(rng.permutation(xp.asarray(x), axis), np.take(x, order, axis))
    assert [rng.permutation(x).shape for x in (0, 1, [4, 5], np.zeros((0, 3), int))] == [(0,), (1,), (2,), (0, 3)]
    orders = collections.Counter(np.asarray(rng.permutation(3)).tobytes() for _ in range(240))
    assert len(orders) == 6 and stats.chisquare(list(orders.values())).pvalue > 1e-3


def test_shapes_dtypes_and_out():
    rng = default_rng(11)
    draws = [rng.random(), rng.normal(), rng.uniform(size=(2, 0)), rng.normal([1, 2], np.float64(2)), rng.integers(5)]
    assert [np.asarray(x).shape for x in draws] == [(), (), (2, 0), (2,), ()]
    assert [x.dtype for x in draws] == [xp.float32] * 4 + [xp.int64]
    assert rng.integers(0, 0, 0).shape == (0,)
    assert rng.normal(size=2, dtype=xp.bfloat16).dtype == xp.bfloat16
    for draw in BASIC:
        out = xp.zeros((2, 3), dtype=xp.float16)
        want = draw(copy.copy(rng), 3, xp.float16)
        draw(rng, out=out[1])
        assert_same(out, np.stack([np.zeros(3, np.float16), want]))


def test_a_draw_fuses_and_needs_no_upload_or_new_shader():
    def estimate(seed, size):
        rng = default_rng(seed)
        return float(xp.mean(rng.uniform(0, seed, size) * rng.normal(1, seed, size) + rng.integers(seed, size=size)))

    estimate(1, 900)
    with counting() as change:
        estimate(77, 1000)
    assert (change.compilations, change.bytes_uploaded) == (0, 0)
    assert len(xp.explain(xp.exp(default_rng().standard_normal(SIZE)) + 1).kernels) == 1


def test_fusion_does_not_change_a_draw():
    for draw in BASIC:
        whole = np.asarray(draw(default_rng(12), (9, 11)))
        assert_same(draw(default_rng(12), (9, 11)).T[1::2], whole.T[1::2])
        assert_same(xp.max(draw(default_rng(12), (9, 11)), axis=1), whole.max(1))


def test_copies_and_pickles_continue_the_stream():
    rng = default_rng(np.random.SeedSequence(13))
    assert_same(rng.random(4), default_rng(13).random(4))
    twins = [copy.copy(rng), copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    want = rng.random(4)
    for twin in twins:
        assert_same(twin.random(4), want)
    assert default_rng(rng) is rng


def test_threads_share_a_stream_without_repeats():
    shared, alone = default_rng(14), default_rng(14)
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda _: int(shared.integers(2**62)), range(200)))
    assert sorted(drawn) == sorted(int(alone.integers(2**62)) for _ in range(200))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "negative", lambda rng: default_rng(-1)),
        (TypeError, "int", lambda rng: default_rng(0.5)),
        (ValueError, "negative length", lambda rng: rng.random(-1)),
        (TypeError, "floating", lambda rng: rng.random(2, xp.int32)),
        (ValueError, "out of shape", lambda rng: rng.random(2, out=xp.zeros(3))),
        (TypeError, "out of float32", lambda rng: rng.random(dtype=xp.float16, out=xp.zeros(3))),
        (ValueError, "scale >= 0", lambda rng: rng.normal(0, [1, -1])),
        (TypeError, "complex", lambda rng: rng.normal(1j)),
        (ValueError, "broadcast", lambda rng: rng.normal([1, 2], 1, 3)),
        (ValueError, "low <= high", lambda rng: rng.uniform(1, 0)),
        (OverflowError, "finite", lambda rng: rng.uniform(0, math.inf)),
        (ValueError, "low < high", lambda rng: rng.integers(0)),
        (ValueError, "low < high", lambda rng: rng.integers(3, -3)),
        (ValueError, "low <= high", lambda rng: rng.integers(3, 2, endpoint=True)),
        (ValueError, "range of uint8", lambda rng: rng.integers(257, dtype=xp.uint8)),
        (ValueError, "range of uint64", lambda rng: rng.integers(-1, 5, dtype=xp.uint64)),
        (ValueError, "range of int64", lambda rng: rng.integers(2**70)),
        (TypeError, "whole numbers", lambda rng: rng.integers(2.5)),
        (TypeError, "integer dtypes", lambda rng: rng.integers(2, dtype=xp.float32)),
        (IndexError, "axis", lambda rng: rng.permutation([1, 2], 1)),
    ],
)
def test_bad_arguments_are_refused_and_draw_nothing(error, message, call):
    rng = default_rng(15)
    with pytest.raises(error, match=message):
        call(rng)
    assert rng.__getstate__() == default_rng(15).__getstate__()


def test_bad_parameters_on_the_device_are_refused_at_the_read():
    rng, values = default_rng(16), xp.asarray([3, -1])
    for drawn in (
        rng.normal(0, values),
        rng.uniform(0, values),
        rng.integers(values),
        rng.integers(values, 9, None, xp.uint8),
    ):
        with pytest.raises(ValueError, match="needs"):
            np.asarray(drawn)
