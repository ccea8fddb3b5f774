"""The operators of neural networks against ONNX Runtime, on what ONNX's own node cases leave out.

Every case runs on NumPy and array-api-strict. gpuarray gets all with `--sweep`, and otherwise the first of each
family that has no node cases.
"""

import importlib
import itertools
from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import helper

import gpuarray
from gpuarray.ops.carried import moved
from gpuarray.ops.registry import find_operator, from_onnx

MICROSOFT = "com.microsoft"
RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    op: str
    inputs: list
    attributes: dict
    outputs: int = 1
    opset: int = 21
    domain: str = ""


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def whole(high, *shape, dtype=np.int32, low=0):
    return RANDOM.integers(low, high, shape).astype(dtype)


def choices(**options):
    """Every combination, without the attributes that are None."""
    for values in itertools.product(*options.values()):
        yield {key: value for key, value in zip(options, values, strict=True) if value is not None}


def microsoft(op, inputs, outputs=1, **attributes):
    return Case(op, inputs, attributes, outputs, 1, MICROSOFT)


def convolutions():
    x = normal(2, 4, 7, 6)
    for more in choices(strides=[[2, 1], [3, 2]], dilations=[[1, 2], None], pads=[[1, 0, 2, 1], None]):
        yield Case("Conv", [x, normal(6, 2, 3, 2), normal(6)], {"group": 2, **more})
    for more in choices(auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID"], strides=[None, [2, 4]]):
        yield Case("Conv", [x, normal(4, 1, 2, 3)], {"group": 4, **more}, opset=11)
    yield Case("Conv", [normal(1, 3, 20), normal(2, 3, 5)], {"dilations": [3], "pads": [6, 6]}, opset=7)
    yield Case("Conv", [normal(1, 2, 4, 5, 3), normal(3, 2, 2, 3, 1)], {"pads": [0, 1, 0, 1, 1, 0]})


def transposed_convolutions():
    x, w = normal(2, 4, 5, 3), normal(4, 3, 4, 3)
    for more in choices(strides=[[2, 3]], dilations=[None, [2, 1]], pads=[[1, 0, 2, 1], None], group=[2, 1]):
        yield Case("ConvTranspose", [x, w, normal(3 * more["group"])], {"output_padding": [1, 2], **more})
    for more in choices(auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID"], strides=[None, [3, 2]]):
        yield Case("ConvTranspose", [x, w], more)
    for shape in ([11, 6], [12, 7], [13, 8]):
        yield Case("ConvTranspose", [x, w], {"strides": [2, 2], "output_shape": shape})
    yield Case("ConvTranspose", [normal(1, 4, 9), normal(4, 2, 16)], {"strides": [8], "pads": [4, 4]})


def integer_convolutions():
    x, w, pads = whole(256, 1, 4, 5, 5, dtype="u1"), whole(256, 6, 2, 3, 3, dtype="u1"), {"pads": [1] * 4, "group": 2}
    zero, scale = np.array(120, "u1"), np.array(0.25, "f4")
    yield Case("ConvInteger", [x, w, zero, zero], pads)
    yield Case(
        "QLinearConv", [x, scale, zero, w, normal(6) ** 2, np.full(6, zero), scale * 999, zero, whole(99, 6)], pads
    )


def pools():
    x = normal(2, 3, 9, 8)
    steps = {"strides": [[2, 3], None], "pads": [[1, 0, 1, 2], None], "ceil_mode": [1, 0], "dilations": [None, [2, 1]]}
    for more in choices(kernel_shape=[[2, 3]], **steps):
        yield from (Case("MaxPool", [x.round()], {"storage_order": order, **more}, 2) for order in (0, 1))
        yield from (Case("AveragePool", [x], {"count_include_pad": counts, **more}) for counts in (0, 1))
        yield Case("LpPool", [x], {"p": 3, **more})
    for op, more in itertools.product(["MaxPool", "AveragePool"], choices(auto_pad=["SAME_UPPER", "SAME_LOWER"])):
        yield Case(op, [x], {"kernel_shape": [4, 3], "strides": [2, 2], **more})
    yield Case("GlobalLpPool", [x], {"p": 1})
    yield Case("MaxUnpool", [normal(1, 2, 2), np.array([[[1, 2], [5, 7]]])], {"kernel_shape": [2], "strides": [2]})


def resizes():
    x, sizes = normal(1, 2, 5, 8), np.array([1, 2, 12, 3])
    transformations = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]
    for more in choices(mode=["linear", "cubic", "nearest"], coordinate_transformation_mode=transformations):
        yield Case("Resize", [x, None, None, sizes], more)
        yield Case("Resize", [x, None, np.float32([1, 1, 2, 0.75])], more)
    for more in choices(mode=["linear", "cubic"], antialias=[1], exclude_outside=[1]):
        yield Case("Resize", [x, None, None, sizes], more)
    for mode in ("nearest", "linear"):
        yield Case("Resize", [x, np.float32([1, 1, 1.5, 0.6])], {"mode": mode}, opset=10)
        yield Case("Upsample", [x, np.float32([1, 1, 2, 3])], {"mode": mode}, opset=9)
        yield Case("Upsample", [x], {"mode": mode, "scales": [1.0, 1.0, 1.5, 2.0]}, opset=7)


def samples():
    x, modes = normal(2, 2, 5, 4), ["linear", "nearest", "cubic"]
    for more in choices(mode=modes, padding_mode=["reflection", "zeros", "border"], align_corners=[0, 1]):
        yield Case("GridSample", [x, normal(2, 3, 6, 2)], more)
    yield Case("GridSample", [x, normal(2, 3, 6, 2)], {"mode": "bilinear"}, opset=16)


def regions():
    x, corners = normal(2, 3, 9, 8), np.float32([[0, 1, 6.5, 7], [2.2, 3, 2.4, 3.1], [-3, -2, 15, 20]])
    for more in choices(mode=["avg", "max"], sampling_ratio=[0, 2], output_height=[2], output_width=[3]):
        yield Case("RoiAlign", [x, corners, np.array([1, 0, 1])], more, opset=16)
    yield Case("MaxRoiPool", [x, np.column_stack([np.float32([1, 0, 1]), corners])], {"pooled_shape": [2, 3]})


def normalizations():
    x, vectors = normal(2, 4, 3, 5), [normal(4), normal(4), normal(4), normal(4) ** 2]
    yield from (Case("BatchNormalization", [x, *vectors], {}, opset=opset) for opset in (15, 9, 7))
    yield Case("BatchNormalization", [x, *[normal(4, 3, 5) ** 2 for _ in range(4)]], {"spatial": 0}, opset=7)
    yield Case("InstanceNormalization", [x, *vectors[:2]], {})
    yield Case("GroupNormalization", [x, *vectors[:2]], {"num_groups": 2})
    yield Case("LRN", [x], {"size": 3, "alpha": 0.5})
    yield from (Case("LpNormalization", [x], {"axis": 1, "p": p}) for p in (1, 2))
    yield Case("SimplifiedLayerNormalization", [x, normal(3, 5)], {"axis": 2})


def skip_normalizations():
    x, vectors = normal(2, 3, 8), [normal(8) for _ in range(3)]
    for skip, count in itertools.product([normal(2, 3, 8), normal(3, 8)], (3, 2, 1)):
        yield microsoft("SkipLayerNormalization", [x, skip, *vectors[:count]], 4, epsilon=1e-5)
        yield microsoft("SkipSimplifiedLayerNormalization", [x, skip, *vectors[1 : count + 1]], 4)


def gelus():
    x, bias = normal(2, 3, 8), normal(8)
    yield from (microsoft(op, [x, bias]) for op in ("BiasGelu", "FastGelu"))
    yield from (microsoft(op, [x]) for op in ("Gelu", "FastGelu", "QuickGelu"))


def products():
    for more in choices(transA=[1, 0], transB=[0, 1], transBatchA=[1, 0], transBatchB=[0, 1]):
        yield microsoft("FusedMatMul", [normal(3, 3, 3, 3), normal(3, 3, 3, 3)], alpha=0.5, **more)
    yield microsoft("FusedMatMul", [normal(4), normal(2, 5, 4)], transA=1, transB=1)
    yield Case("Gemm", [normal(3, 2), normal(4, 3), normal(4)], {"transA": 1, "transB": 1, "beta": 0.5}, opset=7)


def quantised_products():
    for bits, inner in itertools.product((4, 8, 2), (96, 40)):
        blocks, sizes = -(-inner // 32), {"K": inner, "N": 5, "bits": bits, "block_size": 32}
        given = [normal(2, 3, inner), whole(256, 5, blocks, 4 * bits, dtype="u1"), normal(5 * blocks)]
        zeros = whole(256, 5, -(-blocks * bits // 8), dtype="u1")
        yield microsoft("MatMulNBits", [*given, zeros], **sizes)
        yield microsoft("MatMulNBits", [normal(2, 1, inner), *given[1:], zeros, None, normal(5)], **sizes)
        yield microsoft("MatMulNBits", [*given, None, None, normal(5)], **sizes)
        if bits == 4:
            yield microsoft("MatMulNBits", [*given, normal(5 * blocks)], **sizes)
            yield microsoft("MatMulNBits", [*given, None, whole(blocks, inner)], **sizes)


def embeddings():
    for bits, has_zeros in itertools.product((4, 8, 2), (True, False)):
        zeros = whole(256, 7, -(-3 * bits // 8), dtype="u1") if has_zeros else None
        given = [whole(256, 7, 6 * bits, dtype="u1"), np.array([[6, -7, 2], [7, -1, 0]]), normal(7, 3), zeros]
        yield microsoft("GatherBlockQuantized", given, bits=bits, block_size=16)
    ids, mask, tables = whole(7, 2, 3), np.int32([[1, 1, 0], [1, 0, 0]]), [normal(7, 8), normal(5, 8)]
    norm = [normal(8), normal(8)]
    yield microsoft("EmbedLayerNormalization", [ids, ids % 2, *tables, normal(2, 8), *norm, mask], 3)
    yield microsoft("EmbedLayerNormalization", [ids, None, *tables, None, *norm, None, whole(5, 1, 3)], 2)


def rotations():
    x, tables = normal(2, 3, 32), [normal(9, 4), normal(9, 4)]
    for more, positions in itertools.product(choices(interleaved=[0, 1]), [whole(9, 2, 3, dtype="i8"), np.array([4])]):
        yield microsoft("RotaryEmbedding", [x, positions, *tables], **more)
        yield microsoft("RotaryEmbedding", [x, positions, *tables], num_heads=2, rotary_embedding_dim=8, **more)
        yield microsoft("RotaryEmbedding", [normal(2, 4, 3, 8), positions, *tables], **more)


def grouped_attention():
    def case(tokens, cached, lengths, *rest, is_packed=False, **more):
        batch = len(lengths)
        new = [normal(batch, tokens, heads * 16) for heads in (4, 2, 2)]
        new = [np.concatenate(new, axis=2), None, None] if is_packed else new
        is_used = np.arange(cached)[:, None] < np.reshape(lengths, (-1, 1, 1, 1))  # the rest is undefined afterwards
        pasts = [normal(batch, 2, cached, 16) * is_used for _ in range(2)]
        inputs = [*new, *pasts, np.int32(lengths) - 1, np.array(max(lengths), "i4"), *rest]
        return microsoft("GroupQueryAttention", inputs, 3, num_heads=4, kv_num_heads=2, **more)

    tables = normal(12, 8), normal(12, 8)
    for tokens, cached in ((1, 5), (5, 0), (3, 4)):
        lengths = [tokens + cached] * (1 if tokens > 1 and cached else 2)
        yield case(tokens, cached, lengths, *tables, do_rotary=1)
        yield case(tokens, cached, lengths, *tables, is_packed=True, do_rotary=1, rotary_interleaved=1)
        yield case(tokens, cached, lengths, *tables, whole(12, len(lengths), tokens, dtype="i8"), do_rotary=1)
        yield case(tokens, cached, lengths, local_window_size=3, softcap=1.5, scale=0.4)
        yield case(tokens, cached, lengths, None, None, None, normal(1, 4, tokens, tokens + cached))
        yield case(tokens, cached, lengths, None, None, None, None, normal(4))
        yield case(tokens, cached, lengths, smooth_softmax=1)
    yield case(1, 5, [6, 3], *tables, do_rotary=1)
    yield case(1, 9, [6, 3], *tables, do_rotary=1, local_window_size=2)
    yield case(5, 0, [5, 3], *tables, do_rotary=1)


def multi_head_attention():
    q, k, v, bias = normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 8), normal(24)
    pasts, keep = [normal(2, 2, 4, 4), normal(2, 2, 4, 4)], np.int32([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]])
    for mask in (keep, np.int32([5, 2]), whole(2, 2, 3, 5) | keep[:, None], None):
        yield microsoft("MultiHeadAttention", [q, k, v, bias, mask, normal(1, 2, 3, 5)], num_heads=2, scale=0.3)
    yield microsoft("MultiHeadAttention", [q, k, normal(2, 5, 12)], num_heads=2)
    yield microsoft("MultiHeadAttention", [q, *pasts], num_heads=2)
    for more in choices(unidirectional=[1, 0], num_heads=[2]):
        yield microsoft("MultiHeadAttention", [k, k, v, bias, None, None, *pasts], 3, **more)
        yield microsoft("Attention", [k, normal(8, 24), bias, None, np.stack(pasts)], 2, **more)
        for mask in (keep | np.int32([1, 0, 0, 0, 0]), np.int32([5, 2]), np.int32([5, 3, 0, 0])):
            yield microsoft("Attention", [k, normal(8, 24), bias, mask], **more)
    yield microsoft("Attention", [k, normal(8, 20), normal(20)], num_heads=2, qkv_hidden_sizes=[8, 8, 4])


def recurrences():
    for op, gates, extras in (("LSTM", 4, {"input_forget": [0, 1]}), ("GRU", 3, {"linear_before_reset": [0, 1]}),
                              ("RNN", 1, {})):  # fmt: skip
        for more in choices(direction=["bidirectional", "reverse"], clip=[None, 0.7], hidden_size=[3], **extras):
            count = 1 + (more["direction"] == "bidirectional")
            weights = [normal(count, gates * 3, 2), normal(count, gates * 3, 3), normal(count, gates * 6)]
            states = [normal(count, 2, 3), *([normal(count, 2, 3), normal(count, 9)] if op == "LSTM" else [])]
            yield Case(op, [normal(3, 2, 2), *weights, np.int32([3, 2]), *states], more, 2 + (op == "LSTM"))
    more = {"activations": ["HardSigmoid", "LeakyRelu"], "activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    yield Case("GRU", [normal(3, 2, 2), normal(1, 9, 2), normal(1, 9, 3)], {"hidden_size": 3, **more}, 2)


def signals():
    number = np.array
    yield Case("STFT", [normal(2, 30, 1), number(4), normal(8)], {})
    yield Case("STFT", [normal(2, 30), number(4), normal(8)], {})
    yield Case("STFT", [normal(2, 30, 2), number(7), None, number(8)], {"onesided": 0})
    for parts, length, inverse in itertools.product((1, 2), (4, 9), (0, 1)):
        yield Case("DFT", [normal(2, 3, 6, parts), number(length), number(-2)], {"inverse": inverse})
    yield Case("DFT", [normal(2, 6, 3, 1)], {"onesided": 1}, opset=17)
    for op, periodic in itertools.product(["HannWindow", "HammingWindow", "BlackmanWindow"], (0, 1)):
        yield Case(op, [number(11)], {"periodic": periodic})
    yield Case("MelWeightMatrix", [number(80), number(400), number(16000), number(20, "f4"), number(8000, "f4")], {})


def losses():
    scores, labels = normal(4, 3, 2), whole(3, 4, 2, dtype="i8")
    for more in choices(reduction=["mean", "sum", "none"], ignore_index=[1, None]):
        yield Case("SoftmaxCrossEntropyLoss", [scores, labels, normal(3) ** 2], more, 2)
        yield Case("NegativeLogLikelihoodLoss", [scores, labels], more)


FAMILIES = {
    family.__name__: list(family())
    for family in (
        *(convolutions, transposed_convolutions, integer_convolutions, pools, resizes, samples, regions),
        *(normalizations, skip_normalizations, gelus, products, quantised_products, rotations, grouped_attention),
        *(embeddings, multi_head_attention, recurrences, signals, losses),
    )
}


def by_runtime(case):
    names = ["" if x is None else f"x{at}" for at, x in enumerate(case.inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, case.inputs, strict=True) if name}
    node = helper.make_node(
        case.op, names, [f"y{at}" for at in range(case.outputs)], domain=case.domain, **case.attributes
    )
    inputs = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in feeds.items()
    ]
    graph = helper.make_graph([node], "case", inputs, [*map(helper.make_empty_tensor_value_info, node.output)])
    opsets = [helper.make_opsetid(*pair) for pair in {"": 21, case.domain: case.opset}.items()]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def by_operator(case, xp):
    function = find_operator(case.op, case.opset, case.domain).bind(case.attributes, case.outputs, xp)
    results = function(*[x if x is None else xp.asarray(x) for x in case.inputs])
    return [np.asarray(y) for y in (results if isinstance(results, tuple) else [results])[: case.outputs]]


@pytest.mark.parametrize("namespace", ["numpy", "array_api_strict", "gpuarray"])
@pytest.mark.parametrize("family", FAMILIES)
def test_operators_agree_with_onnx_runtime(family, namespace, request):
    is_sampled = namespace == "gpuarray" and not request.config.getoption("--sweep")
    if is_sampled and not FAMILIES[family][0].domain:
        pytest.skip("only with --sweep")
    for number, case in enumerate(FAMILIES[family][: 1 if is_sampled else None]):
        results = by_operator(case, importlib.import_module(namespace))
        for ours, theirs in zip(results, by_runtime(case), strict=True):
            where = f"case {number}: {case.op} {case.attributes}"
            np.testing.assert_allclose(ours, theirs, 0, 1e-5 * np.abs(theirs).max(), err_msg=where, strict=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_input_of_another_rank_is_taken_or_clearly_refused(family):
    for case in {case.op: case for case in reversed(FAMILIES[family])}.values():
        for at, x in enumerate(case.inputs):
            for wrong in () if x is None else (x.min(), x[None]):
                try:
                    by_operator(case._replace(inputs=[*case.inputs[:at], wrong, *case.inputs[at + 1 :]]), np)
                except ValueError as error:
                    assert "unpack" not in str(error), (case.op, at)


def test_gathering_from_int4():
    codes, scales, rows = whole(8, 3, 32, 4, low=-8), normal(3, 2, 4), np.array([[3, 0, -2]])
    given = [moved(gpuarray, x) for x in (codes.astype(ml_dtypes.int4), rows, scales)]
    y = from_onnx("GatherBlockQuantized", domain=MICROSOFT)(*given, block_size=16, gather_axis=2)
    np.testing.assert_array_equal(np.asarray(y), (codes.astype("f4") * scales.repeat(16, 1))[:, :, rows], strict=True)


def test_a_longer_sequence_compiles_nothing():
    weights = [gpuarray.asarray(normal(1, 32, size)) for size in (4, 8)]
    for steps in (40, 50, 60):
        before = gpuarray.stats()
        np.asarray(from_onnx("LSTM")(gpuarray.asarray(normal(steps, 2, 4)), *weights)[0])
    assert gpuarray.stats().compilations == before.compilations
    assert gpuarray.stats().dispatches - before.dispatches < 4 * steps


def test_short_frames_keep_the_bins_that_cancel():
    signal, window = np.sin(np.arange(4000, dtype="f4")[None] / 300), np.hanning(21)[:20].astype("f4")
    y = np.asarray(from_onnx("STFT")(gpuarray.asarray(signal), 5, window))
    frames = np.lib.stride_tricks.sliding_window_view(signal.astype("f8"), 20, axis=1)[:, ::5]
    np.testing.assert_allclose(y[..., 0] + 1j * y[..., 1], np.fft.rfft(frames * window), 1e-6, 1e-14)
