import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import write_mixer
from PIL import Image
from scenes import night, water

from edge_enhance import Enhancer
from edge_enhance.backends.plans import open_plan
from edge_enhance.deploy.checks import enhancer_of
from edge_enhance.deploy.engine import Profile, build_engine
from edge_enhance.deploy.export import Whole, export_model


@pytest.fixture(autouse=True)
def tensorrt(gpu):
    return pytest.importorskip("tensorrt")


def codes_apart(ours, theirs):
    return abs(np.asarray(ours).astype(int) - theirs).max()


@pytest.mark.parametrize("model", ["u3lie", "recad", "recad-lite"])
def test_a_built_engine_matches_the_cpu_at_any_size(cli, tmp_path, tensorrt, sizes, model):
    scene = night if model == "u3lie" else water
    cli("build", model, "-o", "m.plan")
    assert json.loads((tmp_path / "m.plan.json").read_text())["built_for"]["tensorrt"] == tensorrt.__version__
    if model == "u3lie":
        pytest.importorskip("av")
        Image.fromarray(scene(*sizes[-1])).save(tmp_path / "a.png")
        assert f"GPU, with TensorRT {tensorrt.__version__}" in cli("run", "--engine", "m.plan", "a.png")[0]
        assert codes_apart(Image.open(tmp_path / "a.enhanced.png"), Enhancer(device="cpu")(scene(*sizes[-1]))) <= 2
    engine, picture = Enhancer(engine=tmp_path / "m.plan"), scene(*sizes[:3][-1])
    assert codes_apart(engine(picture), Enhancer(model, device="cpu")(picture)) <= 2

    # Large frames, with the passes on the CPU so that the simulator keeps up, and from two threads.
    pictures = [scene(*size) for size in ((3840, 2160), (1, 1), (1024, 1024), (333, 1501))]
    with ThreadPoolExecutor(2) as pool:
        for picture, result in zip(pictures, pool.map(enhancer_of(open_plan(tmp_path / "m.plan")), pictures)):
            assert codes_apart(result, Enhancer(model, device="cpu", strength=1)(picture)) <= 2


def test_a_whole_graph_and_a_users_model_build_and_run(tmp_path, sizes):
    export_model("u3lie", tmp_path / "whole.onnx", whole=Whole((322, 181), as_bytes=True))
    write_mixer(tmp_path / "theirs.onnx", ("n", 96, 128, 3), black=-1)
    for name, value_range, picture in (("whole", None, night(322, 181)), ("theirs", (-1, 1), water(*sizes[-1]))):
        graph, plan = tmp_path / f"{name}.onnx", tmp_path / f"{name}.plan"
        build_engine(str(graph), plan, Profile(), print, value_range=value_range)
        expected = Enhancer("u3lie" if name == "whole" else graph, device="cpu", model_range=value_range)(picture)
        assert codes_apart(Enhancer(engine=plan)(picture), expected) <= 2
    # As trtexec leaves it.
    (tmp_path / "theirs.plan.json").unlink()
    assert codes_apart(Enhancer(engine=plan, model_range=value_range)(picture), expected) <= 2
