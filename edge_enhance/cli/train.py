"""`edge-enhance train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, Optional

from typer import Argument, BadParameter, Option
from typing_extensions import Annotated

from ..errors import EnhanceError
from .console import progress_bar, say
from .values import Device, Model


def train(
    model: Annotated[Model, Argument(help="The model to train.")],
    data: Annotated[Path, Argument(help="Dark pictures for u3lie; paired folders for the others.")],
    output: Annotated[Optional[Path], Option("--output", "-o", help="The run's folder; runs/MODEL by default.")] = None,
    recipe: Annotated[Optional[Path], Option(help="A TOML file of settings, such as those in export/.")] = None,
    pairs: Annotated[Optional[Path], Option(help="Further pictures, with corrected partners.")] = None,
    epochs: Annotated[Optional[int], Option(min=1, help="Instead of the recipe's.")] = None,
    seed: Annotated[Optional[int], Option(min=0, help="Instead of the recipe's.")] = None,
    apa: Annotated[Optional[bool], Option("--apa/--no-apa", help="Train on pre-enhanced pictures.")] = None,
    interval_loss: Annotated[
        Optional[bool], Option("--interval-loss/--no-interval-loss", help="Or a single exposure target.")
    ] = None,
    choose_by_eei: Annotated[
        Optional[bool], Option("--choose-by-eei/--choose-by-loss", help="Which epoch is kept.")
    ] = None,
    device: Annotated[Device, Option(help="Where to compute.")] = Device.auto,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again instead of resuming.")] = False,
) -> None:
    """Train a model on your own pictures. The same command resumes an interrupted run."""
    try:
        from ..training.data import find_pairs, find_unpaired
        from ..training.loop import Trainer
        from ..training.recipe import DEFAULTS, load_recipe
    except ModuleNotFoundError as error:
        raise EnhanceError(f"training needs {error.name}; in the checkout, run pip install '.[train]'") from error

    chosen = load_recipe(recipe, model.value) if recipe else DEFAULTS[model.value]
    at_night = model is Model.u3lie
    if not at_night and (apa is not None or interval_loss is not None):
        raise BadParameter("--apa and --interval-loss are for u3lie")
    given: Dict[str, Any] = {"epochs": epochs, "seed": seed, "apa": apa, "interval_loss": interval_loss}
    given["choose_by_eei"] = choose_by_eei
    chosen = replace(chosen, **{name: value for name, value in given.items() if value is not None})
    sets = [(find_unpaired if at_night else find_pairs)(data, chosen), *([find_pairs(pairs, chosen)] if pairs else [])]
    trainer = Trainer(chosen, sets, output or Path("runs", model.value), device=device.value, overwrite=overwrite)
    counts = [sum(len(part) for part in parts) for parts in zip(*sets)]
    resumed = f", from epoch {trainer.epoch}" if trainer.epoch else ""
    say(f"Training on the {trainer.device.upper()} with {counts[0]} pictures and {counts[1]} for validation{resumed}.")
    with progress_bar() as bar:
        task = bar.add_task("Epochs", total=chosen.epochs, completed=trainer.epoch)
        for epoch in trainer.run():
            bar.advance(task)
            if epoch.validation_loss is not None:
                say(f"epoch {epoch.number}: loss {epoch.loss:.4f}, validation {epoch.validation_loss:.4f}")
    say(f"The best epoch was {trainer.best_epoch}. Use it with: edge-enhance run --model {trainer.weights_path} INPUT")
