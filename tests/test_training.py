import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import day, night

from edge_enhance import Enhancer, InputError
from edge_enhance.metrics import luma
from edge_enhance.weights import load_weights

torch = pytest.importorskip("torch")

from edge_enhance.training import apa, losses  # noqa: E402
from edge_enhance.training.data import find_pairs, find_unpaired  # noqa: E402
from edge_enhance.training.loop import Trainer  # noqa: E402
from edge_enhance.training.recipe import Recipe, load_recipe  # noqa: E402

RECIPES = Path(__file__).parent.parent / "export"
QUICK = Recipe(epochs=4, batch=2, accumulate=2, patch=32, warmup_epochs=1, validate_every=2)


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
    paper, data = replace(load_recipe(RECIPES / "u3lie-paper.toml"), epochs=1), pictures(tmp_path / "dark")
    variants = (paper, replace(paper, apa=False), replace(paper, interval_loss=False))
    assert len({next(trainer(tmp_path / str(index), data, one).run()).loss for index, one in enumerate(variants)}) == 3
    assert [paper.rate_at(epoch) for epoch in (1, 5, 50, 51)] == pytest.approx([2e-5, 1e-4, 1e-4, 5e-5])


def test_the_bundled_recipe_is_the_default_and_made_the_bundled_weights():
    recipe = load_recipe(RECIPES / "u3lie.toml")
    assert recipe == Recipe()
    assert load_weights("u3lie").training["recipe"] == {**vars(recipe), "loss": vars(recipe.loss)}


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
        load_recipe(tmp_path / "recipe.toml")


def test_the_papers_losses_have_their_worked_values():
    assert losses.interval_loss(flat(0.55, 0.55, 0.55), 0.5, 0.6, 0.6, 0) == 0
    assert losses.interval_loss(flat(0.1, 0.3, 0.5), 0.5, 0.6, 0.6, 0.4) == pytest.approx(0.2**2 + 0.4 * 0.3**2)
    assert losses.exposure_loss(flat(0.5, 0.5, 0.5), 0.6) == pytest.approx(0.01, rel=1e-4)
    assert losses.colour_loss(flat(0.5, 0.3, 0.3)) == pytest.approx(2**0.5 * 0.2**2)
    # A uniform lift changes only the steps over the border: 32 of them, among 64 blocks.
    assert losses.spatial_loss(flat(0.3, 0.3, 0.3), flat(0.1, 0.1, 0.1)) == pytest.approx(0.2**2 / 2)
    assert losses.smoothness_loss(flat(0.1, 0.1, 0.1) * torch.arange(32)) == pytest.approx(2 * 3 * 0.1**2)


def test_the_order_loss_tells_a_reversal_from_a_lift():
    ramp = flat(0.01, 0.01, 0.01) * torch.arange(32)
    assert losses.order_loss(ramp + 0.3, ramp, 0.25) == 0 < losses.order_loss(0.6 - ramp, ramp, 0.25)


def test_apa_lifts_darker_pictures_more_and_leaves_headroom():
    assert [apa.adaptive_gamma(level) for level in (0, np.exp(-2), 1)] == pytest.approx([3.5, 3.2, 2.2], abs=1e-4)
    lifted = apa.pre_enhance(night())
    assert lifted.mean() > 2 * night().mean()
    assert lifted.max() <= 0.6 * 255 + 1
