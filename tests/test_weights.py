from pathlib import Path

import numpy as np
import pytest

from edge_enhance import Enhancer, InputError, weights
from edge_enhance.backends import plans

STORED = Path(__file__).parent / "stored/run-v1"


def test_stored_weights_of_format_one_open_whole():
    loaded = weights.load_weights(STORED / "u3lie.safetensors")
    assert (loaded.architecture, loaded.thumbnail.longest_side, loaded.training["epoch"]) == ("u3lie", 256, 2)
    assert sum(tensor.size for tensor in loaded.tensors.values()) == 1321
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert Enhancer(STORED / "u3lie.safetensors", strength=1)(ramp).mean() == pytest.approx(168.93, abs=0.05)


def test_a_stored_plan_description_of_format_one_is_read_whole():
    described = plans.read_description(STORED.parent / "v1.plan")
    assert described["contract"] == weights.load_weights("u3lie").contract
    assert (described["built_for"]["tensorrt"], described["arguments"]) == ("10.3.0", ["u3lie", "--precision", "fp16"])


def test_a_stored_graph_of_format_one_runs_as_its_model():
    enhance, ramp = Enhancer(STORED.parent / "u3lie-v1.onnx"), np.arange(256, dtype=np.uint8).reshape(16, 16) // 8
    assert enhance.contract == weights.Contract("night", "curve", weights.ThumbnailRule(256))
    assert enhance(ramp).mean() > 3 * ramp.mean()


def test_files_that_are_not_usable_weights_are_refused(tmp_path, monkeypatch):
    good, path = weights.load_weights("u3lie"), tmp_path / "w.safetensors"

    def refusal(tensors):
        weights.save_weights(path, weights.Weights("u3lie", {**good.tensors, **tensors}, good.thumbnail))
        monkeypatch.undo()
        with pytest.raises(InputError) as caught:
            Enhancer(path)
        return str(caught.value)

    assert "not finite" in refusal({"layers.0.pointwise.bias": np.full(8, np.nan, np.float32)})
    assert "does not hold U3LIE's layers" in refusal({"layers.0.pointwise.bias": np.zeros(32, np.float32)})
    monkeypatch.setattr(weights, "FORMAT_VERSION", 2)
    assert "upgrade" in refusal({})
    with pytest.raises(InputError, match="training state file, not a weights file"):
        Enhancer(STORED / "state.safetensors")
