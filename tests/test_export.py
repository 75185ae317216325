import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import write_model, write_overflowing
from scenes import day, night, water

from edge_enhance import EnhanceError, Enhancer
from edge_enhance.backends.onnx_files import open_graph
from edge_enhance.backends.onnx_runtime import Session
from edge_enhance.deploy import checks
from edge_enhance.deploy.builder import build_plan
from edge_enhance.deploy.engine import input_shapes
from edge_enhance.deploy.export import Whole, export_model
from edge_enhance.graphs.half import tensor_types, to_half
from edge_enhance.weights import BUNDLED, Weights, load_weights, save_weights

ROOT = Path(__file__).parent.parent
SIZE = (643, 361)
KINDS = {"estimator": None, "whole": Whole(SIZE), "bytes": Whole(SIZE, as_bytes=True)}
# Each is in the operator table of TensorRT 8.5's parser.
OLDEST_OPERATORS = """Abs Add AveragePool Cast Clip Concat Conv ConvTranspose Div LeakyRelu Log
Max MaxPool Min Mul Pad ReduceMax ReduceMean ReduceSum Relu Reshape Resize Sigmoid Slice Sqrt Sub Tanh Transpose"""


@pytest.fixture(scope="module", params=BUNDLED)
def exported(request, tmp_path_factory):
    paths = {kind: tmp_path_factory.mktemp("graph") / f"{kind}.onnx" for kind in KINDS}
    for kind, whole in KINDS.items():
        export_model(request.param, paths[kind], whole=whole)
    return request.param, paths


def frames(width, height):
    lens = np.random.default_rng(0).normal(4, 2, (height, width, 3)).round().clip(0).astype(np.uint8)
    dusk = day(width, height) // 2
    return [lens, dusk, *(scene(width, height) for scene in (night, day, water))]


def test_graphs_are_fp16_within_the_oldest_tensorrt_and_sum_in_fp32(exported):
    for path in exported[1].values():
        model = onnx.load(str(path))
        types, nodes = tensor_types(model), model.graph.node
        assert (model.ir_version, [(entry.domain, entry.version) for entry in model.opset_import]) == (8, [("", 17)])
        assert {node.op_type for node in nodes} <= set(OLDEST_OPERATORS.split())
        convolutions = [types[node.output[0]] for node in nodes if node.op_type == "Conv"]
        assert convolutions.count(onnx.TensorProto.FLOAT16) >= 0.75 * len(convolutions)
        sums = [node for node in nodes if node.op_type in ("ReduceMean", "ReduceSum", "AveragePool")]
        assert all(types[node.input[0]] == onnx.TensorProto.FLOAT and node.name.startswith("fp32/") for node in sums)


def test_a_whole_graph_matches_the_enhancer(exported):
    model, paths = exported
    floats, codes = (Session(paths[kind].read_bytes(), kind) for kind in ("whole", "bytes"))
    for frame in frames(*SIZE):
        expected = Enhancer(model)(frame).astype(int)
        planar = frame.transpose(2, 0, 1)[None] / np.float32(255)
        assert abs(floats(planar)[0][0].transpose(1, 2, 0) * 255 - expected).max() <= 2
        assert abs(codes(frame[None])[0][0] - expected).max() <= 2
    with pytest.raises(EnhanceError, match="exported whole for 643x361, not 320x180"):
        Enhancer(paths["whole"])(night())


@pytest.mark.parametrize("size", [(1, 1), (90, 1301), (1918, 1078)])
def test_an_estimator_graph_runs_as_its_model_does_at_any_size(exported, size):
    graph, model = Enhancer(exported[1]["estimator"]), Enhancer(exported[0])
    assert max(abs(graph(frame).astype(int) - model(frame)).max() for frame in frames(*size)) <= 2


def test_tensorrt_rtx_builds_every_graph_through_our_builder(exported, tmp_path):
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    for kind, path in exported[1].items():
        graph = onnx.load(str(path))
        assert (
            len(build_plan(trt, graph, input_shapes(open_graph(graph, kind)), 256, tmp_path / "timings", kind)) > 5000
        )


def test_tensorrt_rtx_builds_a_users_graph_in_fp16_and_names_what_it_cannot_read(tmp_path):
    trt, shapes = pytest.importorskip("tensorrt_rtx_bindings"), [(1, 3, side, side) for side in (32, 64, 256)]
    nodes = [("Conv", ["w"], {}), ("Resize", ["", "s"], {}), ("Erf", [], {}), ("Clip", ["", "top"], {})]
    constants = {"w": np.ones((3, 3, 1, 1), "f4"), "s": np.float32([1, 1, 2, 2]), "top": np.float32(1e30)}
    good = to_half(onnx.load(str(write_model(tmp_path / "a.onnx", nodes, constants=constants))))
    assert build_plan(trt, good, shapes, 256, tmp_path / "timings", "good")
    bad = onnx.load(str(write_model(tmp_path / "b.onnx", [("Det", [], {})])))
    with pytest.raises(EnhanceError, match=r"bad: TensorRT .* cannot read it \(.+\); export"):
        build_plan(trt, bad, shapes, 256, tmp_path / "timings", "bad")


def test_a_graph_from_pytorchs_exporter_gets_fp16_weights_and_fp32_sums(tmp_path):
    torch = pytest.importorskip("torch")
    from torch import nn

    class Theirs(nn.Sequential):
        def forward(self, picture):
            return picture + 0.1 * super().forward(picture / picture.mean().clamp(min=0.1))

    network = Theirs(nn.Conv2d(3, 3, 3, 2, 1), nn.ReLU6(), nn.Upsample(scale_factor=2), nn.Conv2d(3, 3, 3, 1, 1))
    for layer in (network[0], network[3]):  # Equal tensors are exported once, and reached through Identity nodes.
        nn.init.zeros_(layer.bias)
    free = {"input_names": ["x"], "dynamic_axes": {"x": {2: "h", 3: "w"}}, "opset_version": 17, "dynamo": False}
    with pytest.warns(DeprecationWarning):
        torch.onnx.export(network, (torch.zeros(1, 3, 64, 64),), tmp_path / "m.onnx", **free)
    half = to_half(onnx.load(str(tmp_path / "m.onnx")))
    onnx.checker.check_model(half, full_check=True)
    stored, types = {"", *(one.name for one in half.graph.initializer)}, tensor_types(half)
    assert all(set(node.input[1:]) <= stored for node in half.graph.node if node.op_type in ("Conv", "Clip"))
    assert [types[node.input[0]] for node in half.graph.node if node.op_type in ("ReduceMean", "Conv")] == [1, 10, 10]
    assert (
        abs(checks.enhancer_of(open_graph(half, "m"))(day()).astype(int) - Enhancer(tmp_path / "m.onnx")(day())).max()
        <= 1
    )


def test_an_overflow_that_onnx_runtime_hides_is_found(tmp_path):
    graph = onnx.load(str(write_overflowing(tmp_path / "m.onnx")))
    with pytest.raises(EnhanceError, match=r"'t1' reaches 2.5e\+05 on a white frame"):
        checks.check_half_range(graph, open_graph(graph, "m"), "m")
    weights = load_weights("u3lie")
    loud = {
        name: tensor * (30 if name.startswith(("layers.0", "layers.1")) else 1)
        for name, tensor in weights.tensors.items()
    }
    save_weights(tmp_path / "w.safetensors", Weights("u3lie", loud, weights.thumbnail))
    with pytest.raises(EnhanceError):
        export_model(str(tmp_path / "w.safetensors"), tmp_path / "w.onnx")
    assert not (tmp_path / "w.onnx").exists()


def test_a_graph_past_tensorrt_8_5_or_its_tensor_size_is_refused(tmp_path):
    with pytest.raises(EnhanceError, match="uses opset 18"):
        checks.check_for_oldest(onnx.load(str(write_model(tmp_path / "a.onnx", [("Relu", [], {})], opset=18))), "a")
    wide = write_model(tmp_path / "b.onnx", [("Relu", [], {})] * 2, (1, 320, 2160, 3840))
    with pytest.raises(EnhanceError, match=r"2\^31"):
        checks.check_sizes(onnx.load(str(wide)), "b")


@pytest.mark.parametrize(("width", "wrap"), [(32, lambda one: one), (5, lambda one: {"epoch": 3, "state_dict": one})])
def test_a_zero_dce_checkpoint_of_any_width_is_imported(cli, tmp_path, width, wrap):
    torch = pytest.importorskip("torch")
    from edge_enhance.models.u3lie import U3LIE

    torch.manual_seed(0)
    network, picture = U3LIE(width).requires_grad_(False), night(97, 64)
    theirs = {
        f"module.e_conv{int(name[7]) + 1}.{name[9:].replace('wise', '_conv')}": tensor
        for name, tensor in network.state_dict().items()
    }
    torch.save(wrap(theirs), tmp_path / "z.pth")
    assert "of PyTorch" in cli("export", "z.pth", "-o", "z.onnx")[0]
    for exact in (False, True):
        expected = network(torch.tensor(picture).permute(2, 0, 1)[None] / 255, 1 if exact else 4)[0].permute(1, 2, 0)
        assert abs(Enhancer(tmp_path / "z.onnx", strength=1, exact=exact)(picture) - expected.numpy() * 255).max() < 1


def test_a_checkpoint_never_runs_code(tmp_path):
    torch = pytest.importorskip("torch")

    class Hostile:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content, message in ((Hostile(), "plain tensors"), ({"fc.weight": torch.zeros(2)}, "Zero-DCE")):
        torch.save(content, tmp_path / "z.pth")
        with pytest.raises(EnhanceError, match=message):
            export_model(str(tmp_path / "z.pth"), tmp_path / "z.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["z.pth"]


def test_the_dockerfile_passes_its_linter():
    linter = Path(sys.executable).with_name("hadolint")
    if not linter.exists():
        pytest.skip("needs hadolint, of the dev extra")
    result = subprocess.run([linter, ROOT / "Dockerfile.jetson"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
