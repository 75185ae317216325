import itertools
import json
import os
import resource
import signal
import struct
import subprocess
import sys
import time
import zlib

import pytest
from clips import plane_arrays, read_clip, write_clip
from PIL import Image
from scenes import night

SMALL_DEMO = ["run", "--demo", "--size", "320x180"]


def start(folder, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "edge_enhance", *arguments], cwd=folder, stderr=subprocess.PIPE, text=True
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_demo_is_a_moving_brightened_video_with_a_report(cli, tmp_path):
    lines = cli(*SMALL_DEMO, "-o", "demo.mp4", "--compare", "--report", "report.json")
    frames, tags = read_clip(tmp_path / "demo.mp4")
    first, last = (plane_arrays(frame)[0].astype(int) for frame in (frames[0], frames[-1]))
    assert (len(frames), first.shape, tags["color_range"]) == (120, (180, 640), 2)
    assert first[:, :320].mean() < 25 < 70 < first[:, 320:].mean()
    assert abs(first - last).mean() > 5
    assert lines[0].startswith("Enhanced 120 frames on the CPU")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["version"], report["frames"], report["dropped"], report["outputs"]) == (1, 120, 0, ["demo.mp4"])


def test_one_frame_may_be_saved_as_a_picture(cli, tmp_path):
    cli(*SMALL_DEMO, "--frames", 1, "-o", "shot.png")
    assert Image.open(tmp_path / "shot.png").size == (320, 180)


def test_a_picture_is_written_beside_its_input(cli, tmp_path):
    Image.fromarray(night()).save(tmp_path / "[red]a\n.JPG")
    assert cli("run", "[red]a\n.JPG")[-1] == "Wrote [red]a\\n.enhanced.JPG"
    assert (tmp_path / "[red]a\n.enhanced.JPG").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.jpg", "missing.jpg: no such file"),
        ("empty.mp4", "empty.mp4: the file is empty"),
        ("text.jpg", "text.jpg: not a JPEG"),
        ("text.txt", "text.txt: not a picture or a video"),
        ("a.png -o text.jpg", "text.jpg: already exists"),
        ("a.png -o a.png --overwrite", "a.png: the output is the input"),
        ("a.png -o link.png --overwrite", "link.png: the output is the input"),
        ("a.png --report a.png --overwrite", "a.png: the output is the input"),
        ("a.png -o b.png -o ./b.png", "b.png: is named as an output twice"),
        ("a.png -o nowhere/b.png", "nowhere/b.png: the folder nowhere does not exist"),
        ("a.png -o b.mp4", "b.mp4: not a name for a picture"),
        ("a.png --model text.txt", "text.txt: not a readable weights file"),
        ("a.png --device cuda", "the device cannot be 'cuda'"),
        ("--demo -o empty.mp4", "empty.mp4: already exists"),
        ("--demo -o b.gif", "b.gif: not a name for a video"),
        ("--demo -o b.mp4 --codec aac", "--codec aac: no such video encoder"),
        ("--demo -o b.mp4 --preset quick", "--preset quick: no such preset"),
        ("--camera 9999", "/dev/video9999: no such camera"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, tmp_path, arguments, message):
    Image.fromarray(night()).save(tmp_path / "a.png")
    (tmp_path / "link.png").symlink_to("a.png")
    for name, text in (("empty.mp4", ""), ("text.jpg", "words"), ("text.txt", "words\n" * 999)):
        (tmp_path / name).write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = cli("run", *arguments.split(), status=1)
    assert line.startswith(f"error: {message}")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a.png --demo",
        "--demo --strength 2",
        "--demo --size 0x9",
        "--demo --fps 0",
        "a.mp4 --fps 5",
        "--demo --fixed",
    ],
)
def test_usage_errors_exit_with_two(cli, arguments):
    assert any("Usage" in line for line in cli("run", *arguments.split(), status=2))


@pytest.mark.parametrize("side", [17_000, 60_000])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.mkv"])
def test_a_small_file_that_claims_a_huge_size_is_refused_under_a_memory_cap(cli, tmp_path, name, side):
    path = tmp_path / name
    write_clip(path, codec="ffv1", size=(1000, 1000), count=1) if name == "a.mkv" else Image.new("RGB", (8, 8)).save(
        path
    )
    data = bytearray(path.read_bytes())
    if name == "a.png":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif name == "a.jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif name == "a.bmp":
        struct.pack_into("<II", data, 18, side, side)
    else:
        struct.pack_into(">H2sH", data, data.index(b"\xb0\x82\x03\xe8") + 2, side, b"\xba\x82", side)
    path.write_bytes(data)
    (line,) = cli(
        *("run", name),
        status=1,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2),
    )
    assert ("past the limit of 250 megapixels" if name != "a.mkv" else "a.mkv") in line


@pytest.mark.parametrize("name", ["a.png", "a.mp4"])
def test_a_full_disk_leaves_no_partial_file(cli, tmp_path, name):
    write_clip(tmp_path / name, (320, 180), 30) if name == "a.mp4" else Image.fromarray(night()).save(tmp_path / name)
    (line,) = cli("run", name, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)))
    assert "cannot be written" in line
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("suffix", "ending"),
    [
        *((suffix, signal.SIGKILL) for suffix in ("mov", "webm", "avi")),
        *itertools.product(("mp4", "mkv", "ts"), (signal.SIGKILL, signal.SIGTERM)),
    ],
)
def test_a_recording_survives_its_end(tmp_path, suffix, ending):
    path = tmp_path / f"flight.{suffix}"
    with start(tmp_path, *SMALL_DEMO, "--frames", "1000000", "-o", path.name) as process:
        try:
            wait_until(lambda: path.exists() and path.stat().st_size > 2_000_000)
        finally:
            process.send_signal(ending)
        summary = process.communicate()[1]
    count = len(read_clip(path)[0])
    assert count > 30
    if ending == signal.SIGTERM:
        assert process.returncode == 0, summary
        assert f"Enhanced {count} frames" in summary


def test_an_interrupted_clip_leaves_nothing(tmp_path):
    write_clip(tmp_path / "a.mp4", (640, 360), 200)
    with start(tmp_path, "run", "a.mp4", "--preset", "veryslow") as process:
        wait_until(lambda: len(list(tmp_path.iterdir())) > 1)
        process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
