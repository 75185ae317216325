"""`edge-enhance build`."""

import signal
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, Optional

from typer import Argument, Option
from typing_extensions import Annotated

from .console import say, spinner
from .values import MODEL_RANGE_HELP, Precision, parse_range


def build(
    model: Annotated[str, Argument(help="A bundled model, a weights file, a Zero-DCE++ checkpoint or an ONNX file.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.plan")],
    profile: Annotated[Optional[Path], Option(help="A board's settings, such as those in engines/.")] = None,
    precision: Annotated[Optional[Precision], Option(help="Instead of the profile's, or fp16.")] = None,
    workspace: Annotated[Optional[int], Option(min=1, max=2**20, metavar="MB", help="For TensorRT's scratch.")] = None,
    model_range: Annotated[Optional[str], Option(metavar="LOW..HIGH", help=MODEL_RANGE_HELP)] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Build a TensorRT engine for this machine's GPU, and check its pictures."""
    value_range = parse_range(model_range)

    from ..deploy.engine import Profile, build_engine
    from ..settings_files import read_settings

    given: Dict[str, Any] = {"precision": precision and precision.value, "workspace_mb": workspace}
    chosen = read_settings(profile, Profile(), "profile") if profile else Profile()
    chosen = replace(chosen, **{name: value for name, value in given.items() if value})
    # Python would hear a signal only when TensorRT returns, minutes later.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    with spinner("Building"):
        difference = build_engine(model, output, chosen, say, value_range=value_range, overwrite=overwrite)
    say(f"Its pictures are within {difference} of 255 codes of the FP32 model's. Wrote {output} and {output.name}.json")
