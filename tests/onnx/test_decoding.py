"""Decoders with a key-value cache, against ONNX Runtime."""

import functools

import numpy as np
import pytest

import gpuarray as xp
from gpuarray.compiler.schedule import cache
from gpuarray.onnx import InferenceSession, caches, program
from tests.onnx.architectures import decode, decoder
from tests.onnx.parsing import assert_close, normal, parsed, reference
from tests.support import counting

pytestmark = pytest.mark.slow

IDS = np.random.default_rng(0).integers(40, size=(2, 60))


@functools.cache
def sessions(layers=2, **options):
    model = decoder(layers, heads=4, groups=2, head=16, hidden=32, vocabulary=40, longest=48, **options)
    return InferenceSession(model), reference(model)


def step(session, past, ids, mask=None):
    mask = np.ones((len(ids), past[0].shape[2] + ids.shape[1]), np.int64) if mask is None else mask
    names = [x.name for x in session.get_inputs()]
    return session.run(None, dict(zip(names, [ids, mask, *past], strict=True)))


def after(session, count):
    """The caches after a prompt of 3 tokens and some more."""
    return [*decode(session, IDS[:, :3], IDS[:, 3 : 3 + count], xp.asarray)][-1][1:]


@pytest.fixture
def seen(monkeypatch):
    """The operators that are interpreted."""
    operators, run = [], program._run_step
    monkeypatch.setattr(program, "_run_step", lambda frame, step: (operators.append(step.operator), run(frame, step)))
    return operators


@pytest.mark.parametrize("options", [{"bits": 4}, {"fused": False, "layers": 1}], ids=["GroupQueryAttention", "Concat"])
def test_steps_are_replayed_while_the_buffers_grow(options, monkeypatch, seen):
    monkeypatch.setattr(caches, "_LEAST_ENTRIES", 1)
    (ours, theirs), interpreted = sessions.__wrapped__(**options), []
    arguments = IDS[:, :3], IDS[:, 3:20]
    for got, want in zip(decode(ours, *arguments, xp.asarray), decode(theirs, *arguments), strict=True):
        assert_close(got, want)
        interpreted += [got[1].shape[2]] * ("Sigmoid" in seen)
        seen.clear()
    assert interpreted == [
        3,
        4,
        5,
        6,
        9,
        10,
        17,
        18,
    ]  # the prompt, a token that is observed, and twice for each size of buffer


@pytest.mark.parametrize("options", [{"bits": 4}, {"fused": False, "layers": 1}], ids=["GroupQueryAttention", "Concat"])
def test_a_token_copies_no_cache_and_plans_nothing(options, monkeypatch):
    (ours, theirs), plans, make = sessions(**options), [], cache.make_plan
    past = after(ours, 37)
    storages = [x._root._node.storage for x in past]
    monkeypatch.setattr(cache, "make_plan", lambda *arguments: plans.append(0) or make(*arguments))
    with counting() as change:
        for at in range(40, 47):
            logits, *past = step(ours, past, IDS[:, at : at + 1])
    assert not (plans or change.compilations or change.bytes_downloaded)
    assert all(x._root._node.storage is storage for x, storage in zip(past, storages, strict=True))
    assert_close([logits, *past], [*decode(theirs, IDS[:, :3], IDS[:, 3:47])][-1])


@pytest.mark.parametrize("options", [{"bits": 4}, {"fused": False, "layers": 1}], ids=["GroupQueryAttention", "Concat"])
def test_an_earlier_cache_may_be_continued_again(options):
    ours, theirs = sessions(**options)
    past = after(ours, 4)
    branches = [step(ours, past, IDS[:, at : at + 1]) for at in (7, 8, 9)]
    for at, got in zip((7, 8, 9), branches, strict=True):
        assert_close(got, step(theirs, [*map(np.asarray, past)], IDS[:, at : at + 1]))
    with pytest.raises(ValueError, match="read-only"):
        past[0][...] = 0


def test_steps_that_are_not_one_token_for_each():
    ours, theirs = sessions(bits=4)
    past = after(ours, 4)
    host, uneven = [*map(np.asarray, past)], np.array([[1] * 8, [1] * 5 + [0] * 3])
    assert_close(step(ours, past, IDS[:, 7:8], uneven)[:1], step(theirs, host, IDS[:, 7:8], uneven)[:1])
    assert_close(past, host, 0)
    past = [*decode(ours, IDS[:1, :3], IDS[:1, 3:4], xp.asarray)][-1][1:]
    assert_close(step(ours, past, IDS[:1, 4:7]), step(theirs, [*map(np.asarray, past)], IDS[:1, 4:7]))


def test_tokens_that_are_chosen_on_the_device_need_no_wait():
    ours, theirs = sessions(bits=4)
    got = step(ours, after(ours, 1), IDS[:, 4:5])
    want, costs = [*map(np.asarray, got)], []
    for _ in range(14):
        with counting() as change:
            got = step(ours, got[1:], xp.argmax(got[0], axis=-1))
        want = step(theirs, want[1:], want[0].argmax(-1))
        costs.append((change.bytes_downloaded, change.dispatches))
    assert_close(got, want)
    assert not any(waits for waits, _ in costs[2:]) and max(costs[2:])[1] <= min(costs[2:])[1] + 3


@pytest.mark.parametrize("convert", [np.asarray, xp.asarray])
def test_a_bad_token_raises_also_if_only_a_later_step_is_read(convert):
    ours, _ = sessions(bits=4)
    past = after(ours, 1)
    for token in (1, 2, 3, 40, 5):
        logits, *past = step(ours, past, convert(np.full((2, 1), token)))
    with pytest.raises(IndexError):
        np.asarray(logits)


def test_a_position_past_the_rotary_tables():
    ours, _ = sessions(bits=4)
    with pytest.raises(IndexError, match="48"):
        after(ours, 46)


def test_most_kernels_of_a_step_keep_their_bind_groups():
    ours, _ = sessions(bits=4)
    past = after(ours, 4)
    groups = past[0].device._engine.batch._bind_groups
    before = set(groups)
    with counting() as change:
        kept = step(ours, past, IDS[:, 7:8])
    assert kept and len(groups.keys() - before) <= change.dispatches // 4


LAYER = """g (float[b, n, 16] x, float[b, 1, n, t] bias, float[b, 2, p, 4] k0, float[b, 2, p, 4] v0)
    => (float[b, n, 16] y, float[b, 2, t, 4] k1, float[b, 2, t, 4] v1)
    <int64[4] split = {0, 0, -1, 4}, int64[3] merge = {0, 0, 16}, int64[1] one = {1}, int64[1] two = {2},
     int64[1] three = {3}, int64[1] four = {4}, int64[1] first = {0}, float root = {0.7}> {
    q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
    %s
    y = Sigmoid(mixed) }"""
#: As PyTorch exports it, with shapes that are read from the caches. %s is where each head is repeated.
SPELT_OUT = """qs = Reshape(q, split)  qh = Transpose<perm = [0, 2, 1, 3]>(qs)
    ks = Reshape(k, split)  kh = Transpose<perm = [0, 2, 1, 3]>(ks)  k1 = Concat<axis = -2>(k0, kh)
    vs = Reshape(v, split)  vh = Transpose<perm = [0, 2, 1, 3]>(vs)  v1 = Concat<axis = 2>(v0, vh)
    batch = Shape<end = 1>(qh)  matrix = Shape<start = 2>(k1)  total = Shape<start = 2, end = 3>(v1)
    wide = Concat<axis = 0>(batch, two, two, matrix)  flat = Concat<axis = 0>(batch, four, matrix)
    ku = Unsqueeze(k1, %s)  ke = Expand(ku, wide)  kr = Reshape(ke, flat)  kt = Transpose<perm = [0, 1, 3, 2]>(kr)
    vu = Unsqueeze(v1, two)  ve = Expand(vu, wide)  vr = Reshape(ve, flat)
    qm = Mul(qh, root)  km = Mul(kt, root)  products = MatMul(qm, km)
    part = Slice(bias, first, total, three)  scores = Add(products, part)  weights = Softmax<axis = -1>(scores)
    same = Cast<to = 1>(weights)  heads = MatMul(same, vr)
    tokens = Transpose<perm = [0, 2, 1, 3]>(heads)  mixed = Reshape(tokens, merge)"""
LAYERS = {
    "Attention": "mixed, k1, v1 = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, v, bias, k0, v0)",
    "MultiHeadAttention": """half, k1, v1 = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>
        (v, k, v, , , bias, k0, v0)  mixed = Concat<axis = 2>(half, half)""",
    "GroupQueryAttention": """length = Shape<start = 3>(bias)  total = Cast<to = 6>(length)  batch = Shape<end = 1>(x)
        before = Sub(length, one)  each = Expand(before, batch)  last = Cast<to = 6>(each)
        mixed, k1, v1 = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>
        (q, k, v, k0, v0, last, total, , , , bias)""",
    "spelt out": SPELT_OUT % "two",
    "heads in turns": SPELT_OUT % "one",
}


@pytest.mark.parametrize(("name", "biases"), [*[(name, 1) for name in LAYERS], ("spelt out", 2)])
def test_layers_with_a_bias(name, biases, seen):
    weights = {f"w{name}": normal(16, 16 if name == "q" else 8, seed=at) / 4 for at, name in enumerate("qkv")}
    session = InferenceSession(parsed(LAYER % LAYERS[name], 23, **weights))
    past, interpreted = [xp.asarray(normal(1, 2, 3, 4, seed=seed)) for seed in (3, 4)], []
    for at, new in enumerate([2] * 6 + [1]):
        feeds = {"x": normal(1, new, 16, seed=at), "bias": normal(biases, 1, new, past[0].shape[2] + new, seed=at)}
        want = session.run(None, feeds | {"k0": np.asarray(past[0]), "v0": np.asarray(past[1])})
        seen.clear()
        got = _, *past = session.run(None, feeds | {"k0": past[0], "v0": past[1]})
        interpreted.append("Sigmoid" in seen)
        assert_close(got, want)
    assert interpreted == [True] * 4 + [name == "heads in turns" or biases > 1] * 2 + [True]
