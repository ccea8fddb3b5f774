"""Bad models and bad inputs each get one error that names the cause."""

import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import gpuarray as xp
from gpuarray.onnx import InferenceSession, UnsupportedModelError, backend
from tests.onnx.parsing import assert_close, normal, parsed, session_of
from tests.support import counting

LINEAR = "g (float[n, 20] x) => (float[n, 10] y) { y = MatMul(x, w) }"
W = normal(20, 10)


def test_all_that_is_unsupported_is_listed_before_anything_is_uploaded():
    model = parsed(
        """g (string[2] s, bool c, float[200] x) => (string[2] t, float[200] y) {
            t = StringConcat(s, s)
            f = Cast<to = 18>(w)
            y = If(c) <then_branch = a () => (float[200] u) { u = com.microsoft.Nonesuch(x) },
                       else_branch = b () => (float[200] v) { v = Relu<slope = 1>(x) }>
        }""",
        w=W,
    )
    with counting() as change, pytest.raises(UnsupportedModelError) as raised:
        InferenceSession(model)
    for name in ("StringConcat", "com.microsoft.Nonesuch", "'slope'", "string", "float8e4m3fnuz"):
        assert name in str(raised.value)
    assert not change.bytes_uploaded and not backend.is_compatible(model)


def test_values_of_attributes_and_inputs_that_are_not_supported_fail_at_load():
    model = parsed("""g (float[1, 1, 4] x, int32[1] n) => (float[1, 1, 4] y) {
        a = Resize<mode = "area", nearest_mode = "even">(x, , x)
        b = MaxPool<auto_pad = "SAME">(a)
        c = RNN<activations = ["tanh", "Gelu"]>(b, x, x)
        d = Relu(c, c)
        y = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1, k_quant_type = "PER_TENSOR">
            (d, d, d, , , n, n, , , , , , x)
    }""")
    with pytest.raises(UnsupportedModelError) as raised:
        InferenceSession(model)
    for part in ("'area'", "'even'", "'SAME'", "'kernel_shape'", "'Gelu'", "2 inputs", "'PER_TENSOR'", "k_scale"):
        assert part in str(raised.value)
    assert "'tanh'" not in str(raised.value)


@pytest.mark.parametrize("opset", [6, 1000])
def test_an_opset_that_is_too_old_or_too_new(opset):
    with pytest.raises(UnsupportedModelError, match=f"Add of opset {opset}"):
        session_of("g (float[2] x) => (float[2] y) { y = Add(x, x) }", opset)


def test_a_file_that_is_cut_anywhere():
    data = parsed("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(2)).SerializeToString()
    for length in range(data.index(b"local") - 4):  # up to the opsets that it does not use
        with pytest.raises(ValueError, match="truncated"):
            InferenceSession(data[:length])


def test_what_is_no_model(tmp_path):
    with pytest.raises(FileNotFoundError):
        InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(TypeError, match="a path, bytes or a ModelProto"):
        InferenceSession(3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(z) }", "the value 'z', which nothing"),
        ("y = Relu(z) z = Relu(y) }", "a cycle"),
        ("y = other.Relu(x) }", "imports no opset"),
        ("y = If(x) }", "lacks"),
        ('y = local.F(x) } <domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }', "itself"),
    ],
)
def test_a_malformed_graph(body, message):
    with pytest.raises(ValueError, match=message):
        session_of("g (float[2] x) => (float[2] y) { " + body)


@pytest.mark.parametrize(
    ("dims", "message"), [([2**40, 2**40], "past the limit"), ([-20, -10], "negative"), ([20, 11], "does not hold")]
)
def test_a_weight_with_a_wrong_shape(dims, message):
    model = parsed(LINEAR, w=W)
    model.graph.initializer[0].dims[:] = dims
    with pytest.raises(ValueError, match=f"'w'.*{message}"):
        InferenceSession(model)


@pytest.mark.parametrize("node", ["ConstantOfShape(s)", "Expand(x, s)", "Tile(x, s)", "Reshape(x, s)"])
@pytest.mark.parametrize("length", [2**20, 2**40, -5])
def test_an_absurd_shape_at_run_time(node, length):
    session = session_of(f"g (float[1, 1] x, int64[2] s) => (float[a, b] y) {{ y = {node} }}")
    with pytest.raises(ValueError, match=r"past the limit|node 'y'"):
        session.run(None, {"x": normal(1, 1), "s": np.array([length, length])})


@pytest.mark.parametrize(
    ("names", "feeds", "kind", "message"),
    [
        (None, {}, ValueError, "missing: x"),
        (None, {"x": normal(1, 20), "z": 1}, ValueError, "no input 'z'; its inputs are x"),
        (["z"], {"x": normal(1, 20)}, ValueError, "no output 'z'; its outputs are y"),
        ("y", {"x": normal(1, 20)}, TypeError, "a list of output names"),
        (None, [normal(1, 20)], TypeError, "a dict by name"),
        (None, {"x": normal(20)}, ValueError, r"'x' must have the shape \['n', 20\], not \[20\]"),
        (None, {"x": normal(2, 21)}, ValueError, r"not \[2, 21\]"),
        (None, {"x": np.ones((1, 20))}, TypeError, "'x' must have the dtype float32, not float64"),
        (None, {"x": None}, TypeError, "not NoneType"),
        (None, {"x": [[1], [1, 2]]}, TypeError, "make no float32 array"),
    ],
)
def test_a_bad_call(names, feeds, kind, message):
    with pytest.raises(kind, match=message):
        session_of(LINEAR, w=W).run(names, feeds)


def test_an_error_names_its_node():
    session = session_of("g (float[n] a, float[m] b) => (float[n] y) { sum = Add(a, b) y = Relu(sum) }")
    with pytest.raises(ValueError, match=r"^Add node 'sum': .*\(2,\).*\(3,\)"):
        session.run(None, {"a": normal(2), "b": normal(3)})


@pytest.mark.parametrize("convert", [np.asarray, xp.asarray])
def test_an_index_out_of_range_raises_also_in_a_replay(convert):
    session = session_of("g (int64[2] i) => (float[2, 10] y) { y = Gather(w, i) }", w=W)
    for indices in [[0, 20], [0, 1], [0, 20], [3, 4], [-21, 0], [5, 6]]:
        feeds = {"i": convert(np.array(indices))}
        if min(indices) >= 0 and max(indices) < 20:
            assert_close(session.run(None, feeds), [W[indices]], 0)
        else:
            with pytest.raises(IndexError):
                np.asarray(session.run(None, feeds)[0])


def saved_with_data(folder, location, **fields):
    """The path of a model whose weight is said to be at `location`."""
    model = parsed(LINEAR)
    tensor = model.graph.initializer.add(name="w", dims=W.shape, data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **fields}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data(tmp_path):
    onnx.save(parsed(LINEAR, v=W + 1, w=W), tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    x = normal(3, 20)
    assert_close(InferenceSession(tmp_path / "model.onnx").run(None, {"x": x}), [x @ W])
    with pytest.raises(ValueError, match="loaded by its path"):
        InferenceSession((tmp_path / "model.onnx").read_bytes())


def test_external_data_outside_the_folder_is_refused(tmp_path):
    W.tofile(tmp_path / "w.bin")
    for location in ("../w.bin", "data/../../w.bin", tmp_path / "w.bin"):
        with pytest.raises(ValueError, match="outside the model's folder"):
            InferenceSession(saved_with_data(tmp_path / "model", location))


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_may_lead_only_to_where_the_model_really_is(tmp_path):
    real = saved_with_data(tmp_path / "blobs", "w.bin")
    (folder := tmp_path / "snapshot").mkdir()
    (folder / "model.onnx").symlink_to(real)
    for target in (tmp_path / "elsewhere", tmp_path / "blobs" / "data"):
        W.tofile(target)
    (folder / "w.bin").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ValueError, match="outside the model's folder"):
        InferenceSession(folder / "model.onnx")
    (folder / "w.bin").unlink()
    (folder / "w.bin").symlink_to(tmp_path / "blobs" / "data")
    assert_close(InferenceSession(folder / "model.onnx").run(None, {"x": normal(3, 20)}), [normal(3, 20) @ W])


@pytest.mark.parametrize(
    ("location", "fields", "kind", "message"),
    [
        ("absent.bin", {}, FileNotFoundError, "is not in"),
        ("w.bin", {"offset": 4}, ValueError, "truncated"),
        ("w.bin", {"offset": -4}, ValueError, "offset -4"),
        ("w.bin", {"length": 2**60}, ValueError, "takes 800 bytes"),
    ],
)
def test_bad_external_data(tmp_path, location, fields, kind, message):
    W.tofile(tmp_path / "w.bin")
    with pytest.raises(kind, match=message):
        InferenceSession(saved_with_data(tmp_path, location, **fields))


def test_too_many_inputs_for_the_backend():
    with pytest.raises(ValueError, match="1 inputs, but got 2"):
        backend.run_model(parsed(LINEAR, w=W), [W, W])
    assert_close(backend.run_node(helper.make_node("Relu", ["x"], ["y"]), [W]), [np.maximum(W, 0)])
