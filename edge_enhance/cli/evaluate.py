"""`edge-enhance evaluate`. Its table goes to standard output."""

from pathlib import Path
from typing import List, Optional

from typer import Argument, Option
from typing_extensions import Annotated

from .console import BarProgress, printable, progress_bar, say
from .values import (
    MODEL_RANGE_HELP,
    WEIGHTS_HELP,
    Device,
    Runtime,
    parse_range,
    parse_size,
    parse_strength,
    parse_weights,
)


def evaluate(
    models: Annotated[List[str], Argument(metavar="MODEL...", help="Models, ONNX files or plans; gamma; clahe.")],
    data: Annotated[Path, Argument(help="A folder of pictures or of pairs, a picture, or a video.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the reports.")] = Path("evaluation"),
    exact: Annotated[bool, Option("--exact", help="Run the networks on every pixel.")] = False,
    strength: Annotated[str, Option(help="auto, or 0 (untouched) to 1 (full).")] = "auto",
    device: Annotated[Device, Option(help="Where to compute.")] = Device.auto,
    model_range: Annotated[Optional[str], Option(metavar="LOW..HIGH", help=MODEL_RANGE_HELP)] = None,
    size: Annotated[str, Option(metavar="WxH", help="The frame that speed and memory are measured on.")] = "3840x2160",
    weights: Annotated[str, Option(metavar="T:C:R", help=WEIGHTS_HELP)] = "8:1:1",
    baseline: Annotated[Optional[Runtime], Option(help="Which calibration to use, if there are several.")] = None,
    frames: Annotated[int, Option(min=1, metavar="N", help="Stop a video after N frames.")] = 300,
    parameters: Annotated[Optional[Path], Option(metavar="FOLDER", help="NIQE's and BRISQUE's three files.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace reports that exist.")] = False,
) -> None:
    """Compare models on your pictures: quality, speed, memory and EEI, beside the untouched input."""
    settings = (
        parse_strength(strength),
        device.value,
        parse_range(model_range),
        parse_size(size),
        parse_weights(weights),
    )

    from ..evaluation.comparison import Request, compare
    from ..evaluation.page import table_rows
    from ..evaluation.reports import NAMES, check_folder, write_reports
    from ..frame import check_size

    request = Request(exact, *settings, baseline.value if baseline else None, frames, parameters)
    check_size(*request.size, "--size")
    check_folder(output, overwrite)
    with progress_bar() as bar:
        result = compare(models, data, request, BarProgress(bar))  # type: ignore[arg-type]
    rows = [["", *(printable(entry.name) for entry in result.entries)], *table_rows(result)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for title, *cells in rows:
        print(
            title.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(cells, widths[1:])), sep="  ", flush=True
        )
    for note in result.notes:
        say(f"note: {note}")
    write_reports(result, output, overwrite)
    say(f"Wrote {', '.join(NAMES)} in {output}")
