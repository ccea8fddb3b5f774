"""What a session uploads, compiles, replays and waits for; laziness; gradients; the `run` command."""

import importlib
import sys

import numpy as np
import onnx
import pytest

import gpuarray as xp
from gpuarray import __main__
from gpuarray.onnx import InferenceSession, NodeArg, program
from tests.onnx import architectures
from tests.onnx.parsing import assert_close, normal, parsed, reference, session_of
from tests.support import counting, run_in_threads

ENCODER = architectures.encoder(layers=1, width=16, heads=2, vocabulary=50)
LAYER = "g (float[n, 20] x) => (float[n, 10] y) { h = MatMul(x, w) y = Tanh(h) }"
W = normal(20, 10) / 4
ATTENTION = """g (float[a, b, c, d] q, float[e, f, g, h] k, float[i, j, l, m] v, float[o, p] bias)
    => (float[a, b, c, m] y) {
    products = MatMul(q, k)
    scaled = Div(products, root)
    scores = Add(bias, scaled)
    weights = Softmax<axis = -1>(scores)
    y = MatMul(weights, v)
}"""


def tokens(batch, length, seed=0):
    ids = np.random.default_rng(seed).integers(50, size=(batch, length))
    return {"input_ids": ids, "attention_mask": (np.arange(length) < length - np.arange(batch)[:, None]).astype(int)}


@pytest.fixture
def steps(monkeypatch):
    """The operators that have been interpreted."""
    seen, run = [], program._run_step
    monkeypatch.setattr(program, "_run_step", lambda frame, step: (seen.append(step.operator), run(frame, step)))
    return seen


def test_the_signature_is_onnx_runtimes():
    ours, theirs = InferenceSession(ENCODER.SerializeToString()), reference(ENCODER)
    described = [NodeArg(x.name, x.type, x.shape) for x in theirs.get_inputs() + theirs.get_outputs()]
    assert ours.get_inputs() + ours.get_outputs() == described


def test_a_repeated_shape_is_replayed_and_moves_only_inputs_and_outputs(steps):
    ours, theirs = InferenceSession(ENCODER), reference(ENCODER)
    for seed in range(4):
        steps.clear()
        feeds = tokens(2, 9, seed)
        with counting() as change:
            (y,) = ours.run(None, feeds)
        assert type(y) is np.ndarray and bool(steps) == (seed < 2)
        assert_close([y], theirs.run(None, feeds))
        if seed:
            assert (change.bytes_uploaded, change.bytes_downloaded) == (2 * feeds["input_ids"].nbytes, y.nbytes)
    with counting() as change:
        for feeds in (tokens(3, 10), tokens(2, 13), tokens(3, 11)):
            assert_close(ours.run(None, feeds), theirs.run(None, feeds))
    assert change.compilations <= 3


def test_a_replay_depends_on_the_values_that_the_host_reads():
    session = session_of("g (float[12] x, int64[2] s) => (float[a, b] y) { t = Neg(x) y = Reshape(t, s) }")
    for seed, shape in enumerate([(3, 4)] * 3 + [(4, 3)] * 3 + [(3, 4)]):
        x = normal(12, seed=seed)
        assert_close(session.run(None, {"x": x, "s": np.array(shape)}), [-x.reshape(shape)], 0)


def test_a_replay_takes_negative_indices():
    session = session_of("g (int64[2] i) => (float[2, 10] y) { y = Gather(w, i) }", w=W)
    for indices in [[0, 1], [2, 3], [19, 5], [-1, -20], [6, 7]]:
        assert_close(session.run(None, {"i": np.array(indices)}), [W[indices]], 0)


def test_random_operators_draw_afresh():
    session = session_of("g (float[50] x) => (float[50] y) { r = RandomUniformLike(x) y = Add(x, r) }")
    assert len({session.run(None, {"x": normal(50)})[0].tobytes() for _ in range(5)}) == 5


def test_a_small_model_fuses_with_the_code_around_it():
    session, x = session_of("g (float[n] x) => (float[n] y) { t = Neg(x) y = Relu(t) }"), xp.asarray(normal(100))
    with counting() as change:
        y = session.run(None, {"x": x * 2})[0] + 1
    assert not change.dispatches and len(xp.explain(y).kernels) == 1
    assert_close([y], [np.maximum(-2 * normal(100), 0) + 1])


@pytest.mark.parametrize("convert", [np.array, xp.asarray])
def test_outputs_share_nothing_with_inputs_or_weights(convert):
    session = session_of(
        "g (float[3] x) => (float[3] a, float[n, m] b, float[2] c) { a = Identity(x) b = Identity(w) c = Identity(v) }",
        w=W,
        v=normal(2),
    )
    x = convert(normal(3))
    for _ in range(4):
        outputs = session.run(None, {"x": x})
        assert_close(outputs, [normal(3), W, normal(2)], 0)
        for y in outputs:
            y[...] = 0


def test_threads_share_a_session():
    session = session_of(LAYER, w=W)

    def work(number):
        for seed in range(6):
            x = normal(2 + number % 2, 20, seed=10 * number + seed)
            assert_close(session.run(None, {"x": x}), [np.tanh(x @ W)])

    run_in_threads(work, 4)


@pytest.mark.parametrize(
    ("shapes", "is_one_kernel"),
    [
        ([(2, 3, 5, 8), (2, 3, 8, 7), (2, 3, 7, 4), (5, 7)], True),
        ([(2, 3, 5, 8), (1, 3, 8, 7), (2, 1, 7, 4), (1, 7)], False),
        ([(2, 3, 1, 8), (2, 3, 8, 7), (2, 3, 7, 4), (5, 7)], False),
    ],
)
def test_spelt_out_attention_stores_no_scores(shapes, is_one_kernel):
    model = parsed(ATTENTION, root=np.array(3, np.float32))
    feeds = {name: normal(*shapes[at], seed=at) for at, name in enumerate(["q", "k", "v", "bias"])}
    (y,) = InferenceSession(model).run(None, {name: xp.asarray(x) for name, x in feeds.items()})
    operations = [operation for kernel in xp.explain(y).kernels for operation in kernel.operations]
    assert (operations == ["attention"]) == is_one_kernel
    assert_close([y], reference(model).run(None, feeds))


@pytest.mark.parametrize("fill", [0, 1])
def test_attention_as_pytorch_exports_it(fill):
    text = ATTENTION.replace("y = MatMul(weights", "n = IsNaN(weights) w = Where(n, fill, weights) y = MatMul(w")
    text = text.replace("Div(products, root)", "Mul(root, products)").replace("<axis = -1>", "")
    model, bias = parsed(text, root=np.array(3, np.float32), fill=np.array(fill, np.float32)), normal(5, 7)
    bias[4] = np.finfo(np.float32).min
    bias[2] = bias[:, 3] = -np.inf
    feeds = {"q": normal(2, 3, 5, 8), "k": normal(2, 3, 8, 7, seed=1), "v": normal(2, 3, 7, 4, seed=2), "bias": bias}
    (y,) = InferenceSession(model).run(None, {name: xp.asarray(x) for name, x in feeds.items()})
    assert ("attention" in xp.explain(y).kernels[0].operations) == (fill == 0)
    assert_close([y], reference(model).run(None, feeds))


@pytest.mark.filterwarnings("error")  # jit warns if it cannot replay
def test_transforms_see_through_a_model():
    session, x = session_of(LAYER, w=W), normal(3, 20)

    def loss(x):
        return xp.sum(session.run(None, {"x": x})[0])

    for _ in range(3):
        session.run(None, {"x": x})  # a recording must not get in their way
    want, compiled = (1 - np.tanh(x @ W) ** 2) @ W.T, xp.jit(xp.grad(loss))
    assert_close([xp.grad(loss)(xp.asarray(x)), *[compiled(xp.asarray(x)) for _ in range(4)]], [want] * 5)
    assert_close([compiled(xp.asarray(x / 2))], [(1 - np.tanh(x / 2 @ W) ** 2) @ W.T])
    assert_close([xp.vmap(loss)(xp.asarray(x[:, None]))], [np.tanh(x @ W).sum(1)])


def test_the_gradient_of_an_encoder():
    """With respect to a weight, which becomes an input for that. ONNX Runtime gives the slope in one direction."""
    model, feeds = onnx.ModelProto.FromString(ENCODER.SerializeToString()), tokens(2, 9)
    (tensor,) = [tensor for tensor in model.graph.initializer if tensor.name == "0.k"]
    w = onnx.numpy_helper.to_array(tensor)
    model.graph.initializer.remove(tensor)
    model.graph.input.append(onnx.helper.make_tensor_value_info("0.k", onnx.TensorProto.FLOAT, w.shape))
    ours, theirs, direction = InferenceSession(model), reference(model), normal(*w.shape, seed=1)

    def loss(session, w):
        return (session.run(None, feeds | {"0.k": w})[0] * normal(2, 9, 16)).sum()

    slope = (loss(theirs, w + 0.003 * direction) - loss(theirs, w - 0.003 * direction)) / 0.006
    gradient = xp.grad(lambda w: loss(ours, w))(xp.asarray(w))
    assert abs(slope) > 1 and float((gradient * direction).sum()) == pytest.approx(slope, rel=3e-3)


def test_the_run_command(tmp_path, capsys, monkeypatch):
    def main(arguments):
        monkeypatch.setattr(sys, "argv", ["gpuarray", *arguments])
        return __main__.main()

    path, x = str(tmp_path / "model.onnx"), normal(3, 20)
    onnx.save(parsed(LAYER, w=W), path)
    assert main(["run", path, "--axis", "n=2"]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("x (random)", "(2, 20)", "(2, 10)", "tanh", "1 kernels a run", "later runs"))
    np.savez(tmp_path / "in.npz", x=x)
    assert main(["run", path, str(tmp_path / "in.npz"), "--outputs", str(tmp_path / "out.npz")]) == 0
    assert_close([np.load(tmp_path / "out.npz")["y"]], [np.tanh(x @ W)])
    np.savez(tmp_path / "wrong.npz", x=x.T)
    for arguments, cause in [
        ([path, "--axis", "m=2"], "no input has an axis 'm'"),
        ([path, "--axis", f"n={10**12}"], "past the limit"),
        ([path, path], "not an .npz file"),
        ([path, str(tmp_path / "wrong.npz")], "must have the shape"),
        ([str(tmp_path / "in.npz")], "not an ONNX model"),
    ]:
        assert main(["run", *arguments]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match="pip install onnx"):
        importlib.reload(xp.onnx)


@pytest.mark.parametrize("last", ["z = Add(r, b2)", "z = Mul(r, b2)", "s = Add(r, b2) z = Sub(s, r)"])
def test_products_of_one_value_are_joined(last):
    widths = 80, 66, 72
    weights = {f"w{at}": normal(6, width, seed=at) for at, width in enumerate(widths)}
    weights |= {f"b{at}": normal(width, seed=at) for at, width in enumerate(widths)}
    model = parsed(
        f"""g (float[5, 6] a) => (float[5, 80] x, float[5, 66] y, float[5, 72] z) {{
            p = MatMul(a, w0)  x = Add(b0, p)  q = MatMul(a, w1)  y = Add(q, b1)  r = MatMul(a, w2)  {last} }}""",
        **weights,
    )
    got = InferenceSession(model).run(None, {"a": xp.asarray(normal(5, 6))})
    assert sum("matmul" in kernel.operations for kernel in xp.explain(*got).kernels) == 1
    assert_close(got, reference(model).run(None, {"a": normal(5, 6)}))


@pytest.mark.slow
def test_a_deep_encoder_is_cut_between_its_kernels():
    session = InferenceSession(architectures.encoder(layers=8, width=72, heads=2, vocabulary=50))
    for _ in range(3):
        with counting() as change:
            session.run(None, tokens(2, 12))
    assert change.dispatches <= 7 * 8 + 2
