"""Raw video on standard input and output, GStreamer pipelines and the window."""

import io
import os
import shutil
import signal
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from clips import read_clip, write_clip
from PIL import Image
from scenes import night, random_frame
from stations import Run, wait_for

from edge_enhance.media.gstreamer.process import Process
from edge_enhance.media.gstreamer.video import to_buffer, to_frame

needs_gstreamer = pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="needs GStreamer")


def piped(*arguments, data=b"", status=0):
    command = [sys.executable, "-m", "edge_enhance", "run", *map(str, arguments)]
    result = subprocess.run(command, input=data, capture_output=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result.stdout, result.stderr.decode()


def test_raw_video_goes_through_whole_and_as_the_python_stream_gives_it(enhancer):
    frames = [night(200, 37)[:, index : index + 65] for index in range(50)]
    data = b"".join(frame.tobytes() for frame in frames)
    found, said = piped("-", "--size", "65x37", "--pixel-format", "rgb", "-o", "-", data=data + b"torn")
    assert found == b"".join(frame.tobytes() for frame in map(enhancer.stream(), frames))
    assert "Standard output is raw rgb24 at 65x37" in said
    assert "note: standard input: ends 4 bytes into a frame" in said


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        ("-o -", b"", "give --size and --pixel-format"),
        ("-o - --size 8x8 --pixel-format i420", b"YUV4MPEG2 W8" * 99, "send raw video"),
        ("-o - --size 8x8 --pixel-format i420", b"short", "check --size and --pixel-format"),
        ("-o - --size 8x8 --pixel-format i420", b"", "is empty"),
    ],
)
def test_what_is_not_raw_video_gets_one_line(arguments, data, message):
    found, said = piped("-", *arguments.split(), data=data, status=1)
    assert not found
    assert message in said.splitlines()[-1]


def test_a_silent_input_and_a_reader_that_leaves_end_well():
    arguments = ("-", "--size", "8x8", "--pixel-format", "gray", "-o", "-")
    for ending in ("signal", "reader"):
        with Run(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
            run.stdin.write(bytes(64))
            assert len(run.stdout.read(64)) == 64
            if ending == "reader":
                run.stdout.close()
                run.stdin.write(bytes(64))
            assert (run.result() if ending == "reader" else run.stop()) == 0


def test_a_job_on_a_file_exits_with_one_when_the_enhancer_fails(tmp_path):
    prelude = "import edge_enhance as e\ndef fail(*_): raise e.EnhanceError('no')\ne.Enhancer._call = fail\n"
    with Run(write_clip(tmp_path / "a.mp4"), prelude=prelude) as run:
        assert (run.result(), run.lines[-1]) == (1, "error: no")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


@needs_gstreamer
@pytest.mark.parametrize("name", ["nv12", "yuv420p", "yuv422p", "yuyv422", "bgr24", "gray", "yuv420p10le"])
def test_gstreamer_reads_our_buffers_as_we_do(name):
    frame = random_frame(name, 34 if name == "yuyv422" else 33, 19)
    frame.matrix, frame.timestamp, frame.full_range = "bt709", 1.5, True
    process = Process("test", ["videocrop", "left=2", "top=2"], takes=True, gives=True)
    process.write(to_buffer(frame, Fraction(30)))
    process.finish()
    (found,) = (to_frame(buffer, "test") for buffer in process.read())
    assert (found.timestamp, found.full_range) == (1.5, True)
    assert found.matrix == "bt709" or not frame.pixel_format.is_yuv
    for kind, plane, cropped in zip(frame.pixel_format.planes, frame.planes, found.planes):
        assert (plane[2 // kind.tall :, 2 // kind.wide :] == cropped).all()


@needs_gstreamer
def test_a_pipeline_that_is_not_live_loses_no_frame_either_way(cli, tmp_path):
    source = "gst:videotestsrc num-buffers=90 ! video/x-raw,width=64,height=48,framerate=25/1 ! appsink drop=1"
    cli("run", source, "-o", "gst:appsrc ! x264enc ! mp4mux ! filesink location='a b!.mp4'", "-o", "c.mkv")
    for name in ("a b!.mp4", "c.mkv"):
        assert np.allclose([frame.time for frame in read_clip(tmp_path / name)[0]], np.arange(90) / 25, atol=0.1)


@needs_gstreamer
def test_a_live_pipeline_is_started_again_when_it_hangs():
    source = "gst:videotestsrc is-live=true ! video/x-raw,width=64,height=48"
    with Run(source, "-o", "preview") as run:
        wait_for(lambda: run.status()["frames"])
        os.kill(int(subprocess.check_output(["pgrep", "-P", str(run.pid), "gst-launch"])), signal.SIGSTOP)
        run.says("(?s)it gives no frames.*working again")
        assert run.status()["signal_losses"] >= 1
        assert run.stop() == 0


@needs_gstreamer
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gst:nosuch user-pw=hidden"], 'no element "nosuch"; install'),
        (["gst:filesrc location=/no/such/file"], "filesrc0: Resource not found; try it"),
        (["gst:videotestsrc 'open"], "no closing quotation"),
        (["--demo", "-o", "gst:audioconvert ! fakesink"], "could not link"),
        (["csi://0"], "has no nvarguscamerasrc"),
    ],
)
def test_a_wrong_pipeline_gets_one_line(cli, arguments, message):
    (line,) = cli("run", *arguments, status=1)
    assert message in line


@needs_gstreamer
@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("ffmpeg")), reason="needs Xvfb and ffmpeg")
def test_with_a_display_the_picture_opens_in_a_window():
    def brightness():
        grab = ["ffmpeg", "-f", "x11grab", "-i", display, "-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"]
        return np.mean(Image.open(io.BytesIO(subprocess.run(grab, capture_output=True).stdout)).convert("L"))

    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "320x180x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            display = f":{screen.stdout.readline().strip()}"
            with Run("--demo", "--size", "320x180", env={**os.environ, "DISPLAY": display}) as run:
                wait_for(lambda: brightness() > 60)
                run.status(strength=0)
                wait_for(lambda: 5 < brightness() < 30)
                assert run.stop() == 0
        finally:
            screen.terminate()
