import numpy as np
import pytest
import reference
from scenes import night, random_frame, water

from edge_enhance import Enhancer
from edge_enhance.weights import ThumbnailRule, Weights, load_weights, save_weights

torch = pytest.importorskip("torch")

from edge_enhance.models.grid import apply_grid  # noqa: E402
from edge_enhance.models.loading import network_of  # noqa: E402
from edge_enhance.models.recad import RECAD  # noqa: E402
from edge_enhance.models.u3lie import U3LIE, enlarge, shrink  # noqa: E402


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
        expected = network_of(weights)(torch.tensor(picture).permute(2, 0, 1)[None] / 255, cell)
    found = Enhancer(exact=exact, strength=1)(picture)
    assert abs(found - expected[0].permute(1, 2, 0).numpy() * 255).max() < 1


def as_tensor(picture):
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255


def as_codes(tensor):
    return tensor[0].permute(1, 2, 0).clamp(0, 1).numpy() * 255


@pytest.mark.parametrize("network", [RECAD(), network_of(load_weights("recad"))], ids=["published", "bundled"])
def test_recad_has_the_published_size(network):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.eval()(torch.zeros(1, 3, 224, 224))
    assert sum(tensor.numel() for tensor in network.parameters()) == pytest.approx(0.42e6, rel=0.003)
    assert counter.get_total_flops() / 2 == pytest.approx(19.3e9, rel=0.003)


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (333, 77), (1918, 1078)])
def test_recad_lite_is_within_one_code_of_pytorch(size):
    weights, picture = load_weights("recad-lite"), water(*size)
    cell, given = weights.thumbnail.cell(*size), as_tensor(picture)
    expected = apply_grid(given, enlarge(network_of(weights)(shrink(given, cell)), 4 * cell, given))
    assert abs(Enhancer("recad-lite", strength=1)(picture) - as_codes(expected)).max() < 0.6


@pytest.mark.parametrize("size", [(1, 1), (333, 77), (500, 290)])
def test_recad_is_pytorch_through_the_reference_fit(size):
    weights, picture = load_weights("recad"), water(*size)
    cell = weights.thumbnail.cell(*size)
    thumbnail = shrink(as_tensor(picture), cell)
    before, after = (as_codes(one).astype(float) / 255 for one in (thumbnail, network_of(weights)(thumbnail)))
    expected = reference.apply_grid(reference.fit(before, after, 2), 2 * cell, picture / 255) * 255
    assert abs(Enhancer("recad", strength=1)(picture) - expected).max() < 0.7


@pytest.mark.parametrize("without", [None, "eca", "dark_areas", "refinement", "denoising", "standardised"])
def test_recad_and_each_ablation_on_every_pixel_match_pytorch(tmp_path, without):
    bundled, picture = load_weights("recad").tensors, water(75, 47)
    network = RECAD(**{"standardised": True, **({without: False} if without else {})})
    tensors = {name: bundled[name][tuple(map(slice, tensor.shape))] for name, tensor in network.state_dict().items()}
    assert (sum(map(np.size, tensors.values())) < sum(map(np.size, bundled.values()))) == bool(without)
    save_weights(tmp_path / "w.safetensors", Weights("recad", tensors, ThumbnailRule(64)))
    expected = as_codes(network_of(load_weights(tmp_path / "w.safetensors"))(as_tensor(picture)))
    assert abs(Enhancer(tmp_path / "w.safetensors", exact=True, strength=1)(picture) - expected).max() < 0.6
