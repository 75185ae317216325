import itertools
import os
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import day, night, water

from edge_enhance import Enhancer, InputError
from edge_enhance.metrics import luma, psnr
from edge_enhance.weights import load_weights

torch = pytest.importorskip("torch")

from edge_enhance.training import apa, night_losses, water_losses  # noqa: E402
from edge_enhance.training.data import find_pairs, find_unpaired  # noqa: E402
from edge_enhance.training.loop import Trainer  # noqa: E402
from edge_enhance.training.recipe import DEFAULTS, LiteRecipe, NightRecipe, RecadRecipe, load_recipe  # noqa: E402

RECIPES = Path(__file__).parent.parent / "export"
QUICK = NightRecipe(epochs=4, batch=2, accumulate=2, patch=32, warmup_epochs=1, validate_every=2)


def pictures(folder, count=5, scene=night):
    folder.mkdir(parents=True)
    for seed in range(count):
        Image.fromarray(scene(64, 48, seed)).save(folder / f"{seed}.png")
    return folder


def trainer(folder, data, recipe=QUICK):
    return Trainer(recipe, [find_unpaired(data, recipe)], folder, device="cpu", overwrite=False)


def flat(*rgb):
    return torch.tensor(rgb).view(1, 3, 1, 1).expand(1, 3, 32, 32)


def test_the_command_trains_a_model_that_brightens(cli, tmp_path):
    pictures(tmp_path / "dark", 9)
    pictures(tmp_path / "pairs/low")
    pictures(tmp_path / "pairs/high", scene=day)
    cli("train", "u3lie", "dark", "--pairs", "pairs", "--epochs", 60, "--device", "cpu")
    assert 60 < luma(Enhancer(tmp_path / "runs/u3lie/u3lie.safetensors")(night(seed=99))).mean() < 160


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    data = pictures(tmp_path / "dark")
    unbroken = list(trainer(tmp_path / "a", data).run())
    begun = list(itertools.islice(trainer(tmp_path / "b", data).run(), 3))
    assert begun + list(trainer(tmp_path / "b", data).run()) == unbroken
    assert (tmp_path / "a/u3lie.safetensors").read_bytes() == (tmp_path / "b/u3lie.safetensors").read_bytes()
    assert list(trainer(tmp_path / "c", data, replace(QUICK, seed=1)).run()) != unbroken
    with pytest.raises(InputError, match="different seed"):
        trainer(tmp_path / "a", data, replace(QUICK, seed=1))


def test_a_stored_run_of_format_one_resumes(tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/run-v1", tmp_path / "run")
    assert [epoch.number for epoch in trainer(tmp_path / "run", tmp_path / "run/dark").run()] == [3, 4]


def test_the_best_epoch_is_kept_not_the_last(tmp_path):
    recipe = replace(QUICK, epochs=12, validate_every=1, learning_rate=0.3, halve_every=100)
    seen, kept = [], []
    for epoch in trainer(tmp_path / "a", pictures(tmp_path / "dark"), recipe).run():
        seen.append(epoch.validation_loss)
        kept.append(load_weights(tmp_path / "a/u3lie.safetensors").training["epoch"])
        assert kept[-1] == np.argmin(seen) + 1
    assert len(set(kept)) < 12


def test_the_papers_recipe_and_its_switches_each_train_differently(tmp_path):
    paper, data = replace(load_recipe(RECIPES / "u3lie-paper.toml", "u3lie"), epochs=1), pictures(tmp_path / "dark")
    variants = (paper, replace(paper, apa=False), replace(paper, interval_loss=False))
    assert len({next(trainer(tmp_path / str(index), data, one).run()).loss for index, one in enumerate(variants)}) == 3
    assert [paper.rate_at(epoch) for epoch in (1, 5, 50, 51)] == pytest.approx([2e-5, 1e-4, 1e-4, 5e-5])


@pytest.mark.parametrize("model", DEFAULTS)
def test_the_bundled_recipe_is_the_default_and_made_the_bundled_weights(model):
    recipe = load_recipe(RECIPES / f"{model}.toml", model)
    assert recipe == replace(DEFAULTS[model], **{"bfloat16": True} if model == "recad" else {})
    assert {"choose_by_eei": False, **load_weights(model).training["recipe"]} == asdict(recipe)


def water_pairs(folder, names=("input", "reference")):
    pictures(folder / names[0], 9, water)
    pictures(folder / names[1], 9, day)
    return folder


@pytest.mark.parametrize(("model", "names"), [("recad", ("raw-890", "reference-890")), ("recad-lite", ("input", "GT"))])
def test_the_command_trains_an_underwater_model(cli, tmp_path, model, names):
    water_pairs(tmp_path / "dives", names)
    (tmp_path / "small.toml").write_text("thumbnail_side = 16\nepochs = 40\nvaried_share = 0\nvalidate_every = 10")
    cli("train", model, "dives", "--recipe", "small.toml", "--device", "cpu")
    enhance = Enhancer(tmp_path / f"runs/{model}/{model}.safetensors")
    assert psnr(enhance(water(64, 48, 99)), day(64, 48, 99)) > 27 > 10 + psnr(water(64, 48, 99), day(64, 48, 99))


@pytest.mark.parametrize("kind", [RecadRecipe, LiteRecipe])
def test_a_resumed_underwater_run_equals_an_unbroken_one(tmp_path, kind):
    recipe, data = kind(epochs=3, batch=4, thumbnail_side=16, validate_every=1), water_pairs(tmp_path / "dives")

    def run(name, recipe=recipe):
        return Trainer(recipe, [find_pairs(data, recipe)], tmp_path / name, device="cpu", overwrite=False).run()

    assert [next(run("a")), *run("a")] == list(run("b"))
    with pytest.raises(InputError, match="different model"):
        run("a", QUICK)


def test_the_papers_loss_learns_a_bounded_blend_with_a_vgg_from_a_file(tmp_path):
    from safetensors.torch import save_file

    numbers = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34)
    tensors = {f"features.{number}.weight": torch.randn(3, 3, 3, 3) / 3 for number in numbers}
    save_file(
        {**tensors, **{f"features.{number}.bias": torch.ones(3) for number in numbers}}, tmp_path / "v.safetensors"
    )
    paper = load_recipe(RECIPES / "recad-paper.toml", "recad")
    loss = water_losses.WaterLoss(replace(paper, perceptual=str(tmp_path / "v.safetensors")), torch.device("cpu"))
    first, second = torch.rand(2, 1, 3, 32, 32)
    assert [one.shape[-1] for one in loss._perceptual._features(first)] == [32, 16, 8, 4, 2]
    assert loss.perceptual_share == 0.5 and loss(first, first) < 1e-6
    optimiser = torch.optim.SGD(loss.parameters(), 1e6)
    loss(first, second).backward()
    optimiser.step()
    assert abs(loss.perceptual_share.item() - 0.5) == pytest.approx(0.25, abs=1e-3)
    with pytest.raises(InputError, match="cannot be loaded"):
        water_losses.WaterLoss(replace(paper, perceptual=str(tmp_path / "none.safetensors")), torch.device("cpu"))


@pytest.mark.skipif(
    not os.environ.get("EDGE_ENHANCE_TEST_HUB"), reason="set EDGE_ENHANCE_TEST_HUB to let it download a model"
)
def test_a_perceptual_network_loads_from_the_hub_and_tells_structure_from_brightness():
    from edge_enhance.training.perceptual import PerceptualLoss

    loss = PerceptualLoss("timm/resnet18.a1_in1k", torch.device("cpu"))
    first, second = (torch.tensor(day(96, 96, seed)).permute(2, 0, 1)[None] / 255 for seed in (0, 1))
    assert loss(first, first) == 0 < 2 * loss(first + 0.05, first) < loss(first, second)


def test_lab_has_its_published_values():
    assert water_losses.to_lab(flat(1.0, 0.0, 0.0))[0, :, 0, 0].tolist() == pytest.approx(
        [0.5324, 0.8009, 0.672], abs=1e-3
    )
    assert water_losses.to_lab(flat(1.0, 1.0, 1.0))[0, :, 0, 0].tolist() == pytest.approx([1, 0, 0], abs=1e-3)


def test_the_u3d_layout_never_gives_test_pictures(tmp_path):
    for part in ("train", "val", "test"):
        pictures(tmp_path / "lowlight" / part, 2)
    split = find_unpaired(tmp_path, QUICK)
    assert [{one.picture.parent.name for one in part} for part in split] == [{"train"}, {"val"}]


def test_a_picture_without_a_partner_is_named(tmp_path):
    pictures(tmp_path / "input", 3)
    pictures(tmp_path / "reference", 2)
    with pytest.raises(InputError, match=r"2\.png: has no partner"):
        find_pairs(tmp_path, QUICK)


@pytest.mark.parametrize(
    "text", ["epocs = 3", "epochs = 'ten'", "epochs = 0", "learning_rate = inf", "[loss]\ntint = -1", "= 3", ""]
)
def test_a_bad_recipe_is_refused(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match="recipe"):
        load_recipe(tmp_path / "recipe.toml", "u3lie")


def test_the_papers_losses_have_their_worked_values():
    assert night_losses.interval_loss(flat(0.55, 0.55, 0.55), 0.5, 0.6, 0.6, 0) == 0
    assert night_losses.interval_loss(flat(0.1, 0.3, 0.5), 0.5, 0.6, 0.6, 0.4) == pytest.approx(0.2**2 + 0.4 * 0.3**2)
    assert night_losses.exposure_loss(flat(0.5, 0.5, 0.5), 0.6) == pytest.approx(0.01, rel=1e-4)
    assert night_losses.colour_loss(flat(0.5, 0.3, 0.3)) == pytest.approx(2**0.5 * 0.2**2)
    # A uniform lift changes only the steps over the border: 32 of them, among 64 blocks.
    assert night_losses.spatial_loss(flat(0.3, 0.3, 0.3), flat(0.1, 0.1, 0.1)) == pytest.approx(0.2**2 / 2)
    assert night_losses.smoothness_loss(flat(0.1, 0.1, 0.1) * torch.arange(32)) == pytest.approx(2 * 3 * 0.1**2)


def test_the_order_loss_tells_a_reversal_from_a_lift():
    ramp = flat(0.01, 0.01, 0.01) * torch.arange(32)
    assert night_losses.order_loss(ramp + 0.3, ramp, 0.25) == 0 < night_losses.order_loss(0.6 - ramp, ramp, 0.25)


def test_apa_lifts_darker_pictures_more_and_leaves_headroom():
    assert [apa.adaptive_gamma(level) for level in (0, np.exp(-2), 1)] == pytest.approx([3.5, 3.2, 2.2], abs=1e-4)
    lifted = apa.pre_enhance(night())
    assert lifted.mean() > 2 * night().mean()
    assert lifted.max() <= 0.6 * 255 + 1
