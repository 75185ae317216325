"""`edge-enhance run`."""

import gc
import json
import os
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, List, Optional, Union

from typer import Argument, BadParameter, Context, Exit, Option
from typing_extensions import Annotated

from ..files import atomic_output, check_outputs, has_calibrations, is_bag
from ..media.addresses import kind_of
from .console import BarProgress, progress_bar, say
from .summary import print_index, print_summary
from .values import (
    MODEL_RANGE_HELP,
    WEIGHTS_HELP,
    Device,
    Matrix,
    Range,
    Transport,
    parse_bitrate,
    parse_range,
    parse_rate,
    parse_size,
    parse_strength,
    parse_weights,
)

REPORT_VERSION = 1
_INPUT_HELP = (
    "A picture, a video, a folder or a ROS 2 bag; rtsp://, rtp://, udp:// or csi://; gst:PIPELINE; or - for raw video."
)
_OUTPUT_HELP = "A file; rtp://, udp:// or rtsp://; preview or http://HOST:PORT; window; gst:PIPELINE; or -. Repeatable."


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def run(
    context: Context,
    given: Annotated[Optional[str], Argument(metavar="INPUT", help=_INPUT_HELP)] = None,
    camera: Annotated[Optional[int], _option("Input", "Read /dev/videoN.", metavar="N", min=0)] = None,
    demo: Annotated[bool, _option("Input", "A generated night street, or a reef.", "--demo")] = False,
    size: Annotated[Optional[str], _option("Input", "A camera's, raw video's or the demo's.", metavar="WxH")] = None,
    fps: Annotated[Optional[str], _option("Input", "Their frame rate.", metavar="N")] = None,
    pixel_format: Annotated[Optional[str], _option("Input", "Of raw video, such as nv12.", metavar="NAME")] = None,
    live: Annotated[bool, _option("Input", "Drop late frames from - or gst:, as from a camera.", "--live")] = False,
    transport: Annotated[Optional[Transport], _option("Input", "For RTSP, in and out.")] = None,
    topics: Annotated[Optional[List[str]], _option("Input", "A bag's topic to enhance.", "--topic")] = None,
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
    named: Annotated[Optional[List[str]], _option("Output", _OUTPUT_HELP, "--output", "-o", metavar="OUTPUT")] = None,
    compare: Annotated[bool, _option("Output", "Before and after, side by side.", "--compare")] = False,
    overwrite: Annotated[bool, _option("Output", "Replace files that exist.", "--overwrite")] = False,
    report: Annotated[Optional[Path], _option("Output", "Write the summary as JSON.", metavar="FILE.json")] = None,
    weights: Annotated[str, _option("Output", WEIGHTS_HELP, metavar="T:C:R")] = "8:1:1",
    no_eei: Annotated[bool, _option("Output", "Measure no EEI, though the device is calibrated.", "--no-eei")] = False,
    codec: Annotated[Optional[str], _option("Output", "h264, hevc, vp9, ffv1, prores or an FFmpeg encoder.")] = None,
    preset: Annotated[Optional[str], _option("Output", "The encoder's preset, such as ultrafast.")] = None,
    crf: Annotated[Optional[int], _option("Output", "Video quality; 0 is lossless.", min=0, max=51)] = None,
    bitrate: Annotated[Optional[str], _option("Output", "Bits a second, such as 8M.", metavar="RATE")] = None,
    software_codecs: Annotated[bool, _option("Output", "Use no hardware codec.", "--software-codecs")] = False,
) -> None:
    """Enhance a picture, a video, a folder, a camera, a stream or the demo."""
    start = time.perf_counter()
    if (given is not None) + (camera is not None) + demo != 1:
        raise BadParameter("give exactly one of INPUT, --camera N and --demo")
    given = f"/dev/video{camera}" if camera is not None else given and _with_password(context, given)
    kind = "demo" if given is None else kind_of(given)
    is_path = kind in ("file", "window", "preview") or (kind == "gst" and os.path.lexists(given or ""))
    source = Path(given) if given is not None and is_path else None
    bag = source is not None and is_bag(source)
    is_folder = source is not None and source.is_dir() and not bag
    outputs = [_target(_with_password(context, text), is_folder or bag) for text in named or []]
    if (size or fps) and kind not in ("demo", "camera", "csi", "pipe"):
        raise BadParameter("--size and --fps are for cameras, raw video and the demo; other inputs keep their own")
    if pixel_format and kind != "pipe" and "-" not in outputs:
        raise BadParameter("--pixel-format is for raw video on standard input or output")
    if live and (source or demo):
        raise BadParameter("--live is for standard input and GStreamer pipelines")
    if len({text for text in outputs if isinstance(text, str)}) < sum(isinstance(text, str) for text in outputs):
        raise BadParameter("an output is named twice; give each once")
    if (topics and not bag) or (bag and (compare or frames)):
        raise BadParameter("--topic is only for a bag, and --compare and --frames are not")
    if fixed and (exact or not is_folder):
        raise BadParameter("--fixed is for a folder, and does not go with --exact")
    if engine and (model or exact or device is Device.cpu):
        raise BadParameter("--engine goes with none of --model, --exact and --device cpu")
    if (is_folder or bag) and len(outputs) > 1:
        raise BadParameter("a folder or a bag goes to one place; give -o once")
    mode = (parse_size(size) if size else None, parse_rate(fps) if fps else None)
    chosen_strength, bits = parse_strength(strength), parse_bitrate(bitrate) if bitrate else None
    value_range, eei_weights = parse_range(model_range), parse_weights(weights)
    files = [output for output in outputs if isinstance(output, Path)]
    if report:
        check_outputs([report, *([] if is_folder or bag else files)], overwrite=overwrite, source=source)

    # These take most of a second to import, which help and usage errors should not wait for. What they make lasts,
    # so the collector is kept from searching it, now and in flight.
    gc.disable()
    from ..deploy.engine_cache import cached_engine
    from ..enhancer import Enhancer
    from ..media.encoding import Encoding
    from ..stream.file_job import run_file
    from ..stream.folder_job import enhance_folder
    from ..stream.settings import Settings
    from ..stream.video_job import enhance_video

    gc.freeze()
    gc.enable()
    shared: Dict[str, Any] = {"matrix": matrix and matrix.value, "full_range": levels and levels.value == "full"}
    shared.update(pixel_format=pixel_format, transport=transport and transport.value)
    encoding = Encoding(codec, preset, crf, bits, hardware=not software_codecs)
    settings = Settings(compare, not no_denoise, overwrite, frames, encoding, **shared)
    enhancer = Enhancer(
        model, engine=engine, exact=exact, strength=chosen_strength, device=device.value, model_range=value_range
    )
    with ExitStack() as stack:
        feed: Any = None
        if demo:
            from ..media.demo import Demo
            from ..stream.outputs import has_viewer

            feed = Demo(*mode, frames, has_viewer(outputs), underwater=enhancer.scene == "water")
        elif source is None:
            from ..media.live.feed import Wanted
            from ..stream.sources import open_source

            wanted = Wanted(*mode, hardware=not software_codecs, **shared)
            feed = stack.enter_context(closing(open_source(given or "", wanted, outputs, live)))
            say(f"Reading {feed.name}" + (f" ({feed.mode})" if feed.mode else ""))
        stack.enter_context(cached_engine(enhancer, say, wait=not (feed and feed.live)))
        progress: Any = BarProgress(stack.enter_context(progress_bar()))
        sampler = None
        if not (no_eei or bag) and has_calibrations():
            from ..stream.efficiency import Efficiency

            sampler = stack.enter_context(closing(Efficiency(enhancer, eei_weights)))
            settings = replace(settings, on_result=sampler.offer)
        if source is None:
            summary = enhance_video(enhancer, feed, outputs, settings, progress)
        elif bag:
            from ..stream.bag_job import enhance_bag

            summary = enhance_bag(enhancer, source, files[0] if files else None, topics or [], settings, progress)
        elif is_folder:
            summary = enhance_folder(enhancer, source, files[0] if files else None, settings, progress, fixed)
        else:
            summary = run_file(enhancer, source, outputs, settings, progress)
        seconds = time.perf_counter() - start
        print_summary(
            summary, seconds, "CPU" if enhancer.device == "cpu" else f"GPU, with {enhancer.runtime},", is_folder
        )
        index = {
            "eei": None,
            "unavailable": "it was turned off" if no_eei or bag else "run edge-enhance calibrate first",
        }
        if sampler and summary.frames:
            progress.begin("Measuring EEI", None)
            print_index(index := sampler.report())
    if report:
        facts = {"model": enhancer.model, "exact": exact, "strength": chosen_strength, "device": enhancer.device}
        facts["runtime"] = enhancer.runtime
        content = {"version": REPORT_VERSION, **facts, "seconds": seconds, **vars(summary), "eei": index}
        with atomic_output(report, overwrite=overwrite) as partial:
            partial.write_text(json.dumps(content, indent=2, default=str) + "\n")
    if summary.failures:
        raise Exit(1)


def _with_password(context: Context, text: str) -> str:
    """`text` may have been only the end of its argument, as in --output=TEXT."""
    for hidden, whole in (context.obj or {}).items():
        if hidden != whole and hidden.endswith(text):
            return whole[len(hidden) - len(text) :]
    return text


def _target(text: str, for_folder: bool) -> Union[Path, str]:
    kind = kind_of(text)
    if kind in ("file", "camera") or (for_folder and kind in ("window", "preview")):
        return Path(text)
    if for_folder:
        raise BadParameter("a folder or a bag goes only to disk; give -o its name")
    return text
