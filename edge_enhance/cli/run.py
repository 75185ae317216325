"""`edge-enhance run`."""

import json
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List, Optional

from typer import Argument, BadParameter, Exit, Option
from typing_extensions import Annotated

from ..files import atomic_output, check_outputs, has_calibrations
from .console import BarProgress, progress_bar, say
from .values import (
    MODEL_RANGE_HELP,
    WEIGHTS_HELP,
    Device,
    Matrix,
    Range,
    parse_bitrate,
    parse_range,
    parse_rate,
    parse_size,
    parse_strength,
    parse_weights,
)

if TYPE_CHECKING:
    from ..stream.summary import Summary

REPORT_VERSION = 1


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def run(
    source: Annotated[Optional[Path], Argument(metavar="INPUT", help="A picture, a video or a folder.")] = None,
    camera: Annotated[Optional[int], _option("Input", "Read /dev/videoN.", metavar="N", min=0)] = None,
    demo: Annotated[bool, _option("Input", "A generated night street, or a reef.", "--demo")] = False,
    size: Annotated[Optional[str], _option("Input", "The camera's or the demo's size.", metavar="WxH")] = None,
    fps: Annotated[Optional[str], _option("Input", "The camera's or the demo's rate.", metavar="N")] = None,
    frames: Annotated[Optional[int], _option("Input", "Stop a video after N frames.", metavar="N", min=1)] = None,
    matrix: Annotated[Optional[Matrix], _option("Input", "A video's colour matrix, if its tag is wrong.")] = None,
    levels: Annotated[Optional[Range], _option("Input", "A video's range, if its tag is wrong.", "--range")] = None,
    model: Annotated[
        Optional[str], _option("Enhancing", "u3lie (the default), recad, recad-lite, a weights file or an ONNX file.")
    ] = None,
    engine: Annotated[Optional[Path], _option("Enhancing", "A TensorRT plan.", metavar="FILE.plan")] = None,
    model_range: Annotated[Optional[str], _option("Enhancing", MODEL_RANGE_HELP, metavar="LOW..HIGH")] = None,
    exact: Annotated[bool, _option("Enhancing", "Run the network on every pixel.", "--exact")] = False,
    strength: Annotated[str, _option("Enhancing", "auto, or 0 (untouched) to 1 (full).")] = "auto",
    no_denoise: Annotated[bool, _option("Enhancing", "Leave a video's noise as it is.", "--no-denoise")] = False,
    fixed: Annotated[bool, _option("Enhancing", "One correction for a whole folder.", "--fixed")] = False,
    device: Annotated[Device, _option("Enhancing", "Where to compute.")] = Device.auto,
    outputs: Annotated[
        Optional[List[Path]], _option("Output", "May be repeated.", "--output", "-o", metavar="OUTPUT")
    ] = None,
    compare: Annotated[bool, _option("Output", "Before and after, side by side.", "--compare")] = False,
    overwrite: Annotated[bool, _option("Output", "Replace files that exist.", "--overwrite")] = False,
    report: Annotated[Optional[Path], _option("Output", "Write the summary as JSON.", metavar="FILE.json")] = None,
    weights: Annotated[str, _option("Output", WEIGHTS_HELP, metavar="T:C:R")] = "8:1:1",
    no_eei: Annotated[bool, _option("Output", "Measure no EEI, though the device is calibrated.", "--no-eei")] = False,
    codec: Annotated[Optional[str], _option("Output", "h264, hevc, vp9, ffv1, prores or an FFmpeg encoder.")] = None,
    preset: Annotated[Optional[str], _option("Output", "The encoder's preset, such as ultrafast.")] = None,
    crf: Annotated[Optional[int], _option("Output", "Video quality; 0 is lossless.", min=0, max=51)] = None,
    bitrate: Annotated[Optional[str], _option("Output", "Bits a second, such as 8M.", metavar="RATE")] = None,
) -> None:
    """Enhance a picture, a video, a folder, a camera or the demo."""
    start, outputs = time.perf_counter(), outputs or []
    is_folder = source is not None and source.is_dir()
    if (source is not None) + (camera is not None) + demo != 1:
        raise BadParameter("give exactly one of INPUT, --camera N and --demo")
    if source is not None and (size or fps):
        raise BadParameter("--size and --fps are for --camera and --demo; a file keeps its own")
    if fixed and (exact or not is_folder):
        raise BadParameter("--fixed is for a folder, and does not go with --exact")
    if engine and (model or exact or device is Device.cpu):
        raise BadParameter("--engine goes with none of --model, --exact and --device cpu")
    if is_folder and len(outputs) > 1:
        raise BadParameter("a folder goes to one folder; give -o once")
    mode = (parse_size(size) if size else None, parse_rate(fps) if fps else None)
    chosen_strength, bits = parse_strength(strength), parse_bitrate(bitrate) if bitrate else None
    value_range, eei_weights = parse_range(model_range), parse_weights(weights)
    if report:
        check_outputs([report, *([] if is_folder else outputs)], overwrite=overwrite, source=source)

    # These take most of a second to import, which help and usage errors should not wait for.
    from ..deploy.engine_cache import cached_engine
    from ..enhancer import Enhancer
    from ..media.camera import Camera
    from ..media.demo import Demo
    from ..media.encoding import Encoding
    from ..stream.file_job import run_file
    from ..stream.folder_job import enhance_folder
    from ..stream.settings import Settings
    from ..stream.video_job import enhance_video

    colour: Dict[str, Any] = {"matrix": matrix and matrix.value, "full_range": levels and levels.value == "full"}
    settings = Settings(compare, not no_denoise, overwrite, frames, Encoding(codec, preset, crf, bits), **colour)
    enhancer = Enhancer(
        model, engine=engine, exact=exact, strength=chosen_strength, device=device.value, model_range=value_range
    )
    is_live = camera is not None or (demo and not outputs)
    with cached_engine(enhancer, say, wait=not is_live), progress_bar() as bar, ExitStack() as stack:
        sampler = None
        if not no_eei and has_calibrations():
            from ..stream.efficiency import Efficiency

            sampler = stack.enter_context(closing(Efficiency(enhancer, eei_weights)))
            settings = replace(settings, on_result=sampler.offer)
        progress: Any = BarProgress(bar)
        if source is None:
            underwater = enhancer.scene == "water"
            feed = Demo(*mode, frames, is_live, underwater) if camera is None else Camera(camera, *mode, **colour)
            if camera is not None:
                say(f"Reading {feed.name}")
            summary = enhance_video(enhancer, feed, outputs, settings, progress)
        elif is_folder:
            summary = enhance_folder(enhancer, source, outputs[0] if outputs else None, settings, progress, fixed)
        else:
            summary = run_file(enhancer, source, outputs, settings, progress)
        seconds = time.perf_counter() - start
        _print_summary(
            summary, seconds, "CPU" if enhancer.device == "cpu" else f"GPU, with {enhancer.runtime},", is_folder
        )
        index = {"eei": None, "unavailable": "it was turned off" if no_eei else "run edge-enhance calibrate first"}
        if sampler and summary.frames:
            progress.begin("Measuring EEI", None)
            _print_index(index := sampler.report())
    if report:
        facts = {"model": enhancer.model, "exact": exact, "strength": chosen_strength, "device": enhancer.device}
        facts["runtime"] = enhancer.runtime
        content = {"version": REPORT_VERSION, **facts, "seconds": seconds, **vars(summary), "eei": index}
        with atomic_output(report, overwrite=overwrite) as partial:
            partial.write_text(json.dumps(content, indent=2, default=str) + "\n")
    if summary.failures:
        raise Exit(1)


def _print_summary(summary: "Summary", seconds: float, device: str, is_folder: bool) -> None:
    for kind, lines in (("note", summary.notes), ("error", summary.failures)):
        for line in lines:
            say(f"{kind}: {line}")
    parts = [f"Enhanced {summary.frames} frame{'s' * (summary.frames != 1)} on the {device} in {seconds:.1f} s"]
    if summary.frames > 1:
        # A folder's first pictures also pay for loading the kernels, so their mean would mislead.
        each = "" if is_folder else f", {1000 * summary.enhance_seconds / summary.frames:.1f} ms each in the enhancer"
        parts[0] += f" ({summary.frames / seconds:.1f} a second in all{each})"
    if summary.estimates and not is_folder:
        parts.append(f"{summary.estimates} estimates, {summary.estimates / seconds:.1f} a second")
    if summary.latency_median:
        parts.append(f"latency {1000 * summary.latency_median:.0f} ms, at worst {1000 * summary.latency_worst:.0f}")
    counts = {
        "dropped": summary.dropped,
        "copied unchanged": summary.unchanged,
        "already done": summary.already_done,
        "failed": len(summary.failures),
    }
    say("; ".join([*parts, *(f"{count} {what}" for what, count in counts.items() if count)]) + ".")
    if summary.outputs:
        more = len(summary.outputs) - 3
        say(f"Wrote {', '.join(map(str, summary.outputs[:3]))}" + (f" and {more} more" if more > 0 else ""))


def _print_index(index: Dict[str, Any]) -> None:
    if "efficiency" in index:
        figures = ", ".join(
            f"{name.upper()} {index[name]:.3g}" for name in ("eei", "pi", "tf", "cf", "rf") if index[name]
        )
        sides = f"{index['model']['runtime']}, against MobileNetV2 in {index['baseline']['runtime']}"
        say(f"{figures}; efficiency factor {index['efficiency']:.3g} ({sides}).")
    if index["unavailable"]:
        say(f"note: EEI is unavailable: {index['unavailable']}")
