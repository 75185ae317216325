"""`edge-enhance export`."""

from pathlib import Path
from typing import Optional

from typer import Argument, BadParameter, Option
from typing_extensions import Annotated

from .console import say
from .values import Format, Precision, Target, parse_size, parse_strength


def export(
    model: Annotated[str, Argument(help="A bundled model, a weights file or a Zero-DCE++ checkpoint.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx|DIR")],
    form: Annotated[Format, Option("--format", help="An ONNX graph, or a folder with a C library.")] = Format.onnx,
    target: Annotated[Optional[Target], Option(help="The C library's processor; this machine's by default.")] = None,
    precision: Annotated[Precision, Option(help="Inside the graph.")] = Precision.fp16,
    whole: Annotated[bool, Option("--whole", help="Frame in, frame out, instead of the estimator alone.")] = False,
    size: Annotated[Optional[str], Option(metavar="WxH", help="A whole graph's; 3840x2160 by default.")] = None,
    strength: Annotated[Optional[str], Option(help="A whole graph's: auto (the default), or 0 to 1.")] = None,
    as_bytes: Annotated[bool, Option("--bytes", help="A whole graph takes 1xHxWx3 of uint8, not floats.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that exists.")] = False,
) -> None:
    """Write a model as an ONNX graph that TensorRT 8.5 and later read, or as a C library, and check it."""
    if form is Format.c:
        if whole or size or strength or as_bytes:
            raise BadParameter("--whole, --size, --strength and --bytes are for ONNX; the library takes any size")
        from ..deploy.library.export import export_library

        export_library(model, output, target and target.value, overwrite, say)
        say(f"Wrote {output}")
        return
    if target:
        raise BadParameter("--target is for --format c")
    if not whole and (size or strength or as_bytes):
        raise BadParameter("--size, --strength and --bytes are for --whole; an estimator takes any size")
    settings = (parse_size(size or "3840x2160"), parse_strength(strength or "auto"), as_bytes)

    from ..deploy.export import Whole, export_model

    half = precision is Precision.fp16
    for line in export_model(model, output, half=half, whole=Whole(*settings) if whole else None, overwrite=overwrite):
        say(line)
    say(f"Wrote {output}")
