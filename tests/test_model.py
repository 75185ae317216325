import numpy as np
import pytest
from scenes import night, random_frame

from edge_enhance import Enhancer
from edge_enhance.weights import load_weights

torch = pytest.importorskip("torch")

from edge_enhance.models.u3lie import U3LIE  # noqa: E402


def test_size_is_the_published_one():
    model = U3LIE()
    assert sum(tensor.numel() for tensor in model.parameters()) == 1321
    per_pixel = sum(layer.weight.numel() for layer in model.modules() if isinstance(layer, torch.nn.Conv2d))
    assert round(per_pixel * 3840 * 2160 / 1e9, 2) == 9.91


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    "picture", [night(1918, 1078), night(1, 1), night(3, 700), random_frame("rgb", 333, 77).planes[0]], ids=np.shape
)
def test_kernels_are_within_one_code_of_pytorch(picture, exact):
    weights = load_weights("u3lie")
    cell = 1 if exact else weights.thumbnail.cell(picture.shape[1], picture.shape[0])
    with torch.no_grad():
        expected = U3LIE.from_weights(weights)(torch.tensor(picture).permute(2, 0, 1)[None] / 255, cell)
    found = Enhancer(exact=exact, strength=1)(picture)
    assert abs(found - expected[0].permute(1, 2, 0).numpy() * 255).max() < 1
