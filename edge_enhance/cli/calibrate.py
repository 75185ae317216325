"""`edge-enhance calibrate`."""

from typing import Optional

from typer import Option
from typing_extensions import Annotated

from ..errors import EnhanceError
from .console import progress_bar, say
from .values import Device, Runtime


def calibrate(
    device: Annotated[Device, Option(help="Where the baseline runs.")] = Device.auto,
    runtime: Annotated[Optional[Runtime], Option(help="The device's own by default; pytorch is the paper's.")] = None,
    parameters: Annotated[
        Optional[str], Option(metavar="FOLDER|URL", help="NIQE's and BRISQUE's three files, instead of fetching them.")
    ] = None,
    seconds: Annotated[int, Option(min=1, max=3600, help="About how long to time it for.")] = 30,
) -> None:
    """Measure MobileNetV2 at 4K on this device, once, so that `run` and `evaluate` can report EEI."""
    from ..backends.choice import choose_gpu
    from ..metrics import calibration
    from ..metrics import parameters as files
    from ..metrics.baseline import Baseline

    on_gpu = choose_gpu(device.value) is not None
    baseline = Baseline(runtime.value, on_gpu) if runtime else calibration.usual_baseline(on_gpu)
    described = baseline.describe()
    if parameters:
        files.install(parameters)
    elif not files.are_cached():
        say("Fetching NIQE's and BRISQUE's parameters from their authors.")
        try:
            files.install(None)
        except EnhanceError as error:
            say(f"note: only the efficiency factor will be reported, and not EEI, because {error}")

    here = calibration.device_key(on_gpu)
    building = " Its engine is built first, which takes minutes." * (baseline.runtime == "tensorrt")
    say(f"Timing MobileNetV2 at 3840x2160 in {described}, for about {seconds} s. Leave the device idle.{building}")
    with progress_bar() as bar:
        task = bar.add_task("Timing", total=100)
        cost, path = calibration.calibrate(
            baseline, seconds, lambda share: bar.update(task, completed=round(100 * share))
        )
    mode = f", power mode {here['power_mode']}" if here["power_mode"] else ""
    tiles = f" It needed {cost.tiles} tiles to fit in memory, so EEI will leave complexity out." * (cost.tiles > 1)
    say(
        f"{here['device']}{mode}: {1000 * cost.seconds:.1f} ms, {cost.memory / 1e6:.0f} MB, "
        f"{(cost.operations or 0) / 1e9:.1f} G operations, {(cost.parameters or 0) / 1e6:.2f} M parameters.{tiles}"
    )
    say(f"Wrote {path}")
