"""`run` between real peers on loopback: FFmpeg or GStreamer as the camera, MediaMTX, and GStreamer on the ground."""

import json
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from clips import read_clip
from stations import SLOWED, GroundStation, Run, Server, camera, free_port, numbered_clip, wait_for

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("ffmpeg", "gst-launch-1.0", "mediamtx"))), reason="needs ffmpeg, GStreamer and mediamtx"
)
SMALL, LARGE = (320, 180), (480, 272)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cameras")
    sizes = {"h264": SMALL, "hevc": LARGE}
    return {codec: numbered_clip(folder / f"{codec}.ts", size, 240, codec) for codec, size in sizes.items()}


def address(scheme="rtp"):
    return f"{scheme}://127.0.0.1:{free_port()}"


def test_an_rtp_relay_outlives_its_camera_which_returns_with_another_codec_and_size(clips, tmp_path):
    port, url = free_port(), address()
    outputs = ("-o", url, "-o", tmp_path / "dive.mp4", "--report", tmp_path / "report.json")
    with socket.socket(type=socket.SOCK_DGRAM) as neighbour:
        neighbour.bind(("127.0.0.1", port + 1))
        with GroundStation(url) as ground, Run(f"rtp://:{port}", *outputs) as run:
            for codec in ("h264", "hevc"):
                ground.sees("no signal")
                with camera(clips[codec], f"rtp://127.0.0.1:{port}"):
                    ground.sees("enhanced", 10)
            assert run.stop() == 0
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["signal_losses"] >= 1
    assert 0 < report["latency_median"] <= report["latency_p99"] <= report["latency_worst"]
    assert [stage["name"] for stage in report["stages"]] == ["decode", "enhance", url, str(tmp_path / "dive.mp4")]
    frames = read_clip(tmp_path / "dive.mp4")[0]
    assert {(frame.width, frame.height) for frame in frames} == {SMALL}
    corners = [frame.to_ndarray(format="gray")[-5, 5] > 128 for frame in frames]
    assert corners[0] and not all(corners), "it starts with the picture, and holds the card where the signal was lost"


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_mpeg_ts_in_and_out_with_a_late_viewer(clips, codec):
    source, url = address("udp"), address("udp")
    with camera(clips[codec], source), Run(source, "-o", url, "-o", "preview", "--codec", codec) as run:
        wait_for(lambda: run.status()["frames"] > 5)
        with GroundStation(url, codec) as ground:
            ground.sees("enhanced")
            run.status(bypass=True)
            assert ground.sees("raw").rgb[8:30].mean() < 30


@pytest.mark.parametrize(("codec", "transport"), [("h264", "udp"), ("hevc", "tcp")])
def test_rtsp_in_survives_a_stall_and_a_restart_and_hides_its_password(clips, tmp_path, codec, transport):
    server, url = Server(tmp_path, "pilot:s3cr@t"), address()
    source = f"{server.url}/cam"
    with GroundStation(url) as ground, Run(source, "-o", url, "--transport", transport) as run:
        run.says("nothing listens there")
        with server, camera(clips[codec], source):
            ground.sees("enhanced")
            before = run.footprint()[1]
            server.process.send_signal(signal.SIGSTOP)
            ground.sees("no signal")
        with server, camera(clips["h264"], source):
            ground.sees("enhanced")
            assert run.footprint()[1] <= before
            assert run.stop(signal.SIGINT) == 0
    assert f"Reading rtsp://pilot:***@127.0.0.1:{server.port}/cam" in run.lines
    assert "s3cr" not in "".join(run.lines)


def test_publishing_waits_for_its_server_and_a_stalled_one_holds_up_no_other_output(clips, tmp_path):
    server, source, url = Server(tmp_path), address(), address()
    published = f"{server.url}/out"

    def is_published():
        with GroundStation(published) as viewer:
            wait_for(lambda: viewer.poll() is not None or len(viewer.seen) > 5)
        return any(one.kind == "enhanced" for one in viewer.seen)

    with camera(clips["h264"], source), GroundStation(url) as ground, Run(source, "-o", published, "-o", url) as run:
        run.says("out: nothing listens there")
        with server:
            wait_for(is_published)
            server.process.send_signal(signal.SIGSTOP)
            ground.sees("enhanced", 30)
        with server:
            wait_for(is_published)
            assert run.stop() == 0


@pytest.mark.parametrize("arguments", [("URL", "-o", "preview"), ("--demo", "--size", "64x36", "--output=URL")])
def test_a_wrong_password_gets_one_line(tmp_path, arguments):
    with Server(tmp_path, "pilot:right") as server:
        url = f"rtsp://pilot:wrong@127.0.0.1:{server.port}/cam"
        with Run(*(text.replace("URL", url) for text in arguments)) as run:
            assert run.result() == 1
    assert run.lines[-1].startswith(f"error: {url.replace('wrong', '***')}: the server refused the login; check")


FAILING = """import os, time, edge_enhance.enhancer as module
call = module.Stream.__call__
def failing(*arguments, **options):
    while os.path.exists("hang"):
        time.sleep(0.01)
    return 1 / 0 if os.path.exists("fail") else call(*arguments, **options)
module.Stream.__call__ = failing
"""


def test_the_raw_picture_goes_through_while_the_enhancer_fails_or_hangs(clips, tmp_path):
    source, url = address(), address()
    with camera(clips["h264"], source), GroundStation(url) as ground:
        with Run(source, "-o", url, prelude=FAILING, cwd=tmp_path) as run:
            for name in ("fail", "hang"):
                ground.sees("enhanced")
                (tmp_path / name).touch()
                ground.sees("raw", 10)
                assert ground.seen[-1].number != ground.seen[-4].number
                (tmp_path / "fail").unlink(missing_ok=True)
            assert run.stop() == 0
        assert "note: the enhancer failed: division by zero" in run.lines


def test_an_enhancer_that_is_always_too_slow_never_shows_its_old_frames(clips):
    source, url = address(), address()
    with camera(clips["h264"], source), GroundStation(url) as ground:
        with Run(source, "-o", url, prelude=SLOWED.format(0.7)) as run:
            run.says("the raw picture goes through")
            ground.sees("raw", 40)
        assert "enhanced" not in {one.kind for one in ground.seen}


def test_a_full_disk_and_an_unread_pipe_do_not_stop_the_view(clips, tmp_path):
    source, url = address(), address()
    with camera(clips["h264"], source), GroundStation(url) as ground:
        with Run(source, "-o", url, "-o", "-", "-o", tmp_path / "a.mkv", stdout=subprocess.PIPE) as run:
            wait_for(lambda: (tmp_path / "a.mkv").exists() and (tmp_path / "a.mkv").stat().st_size > 20_000)
            resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (1, 1))
            run.says("a.mkv: cannot be written.*The other outputs go on")
            ground.sees("enhanced", 10)
            assert run.stop() == 1
        assert len(read_clip(tmp_path / "a.mkv")[0]) > 5


STAND_INS = """from edge_enhance.media import hardware
hardware.is_jetson = lambda: True
hardware.JETSON_DECODERS["h264"] = "h264parse ! {} ! videoconvert"
hardware.JETSON_ENCODERS["h264"] = "videoconvert ! {} tune=zerolatency speed-preset=1 key-int-max={{keys}} ! h264parse"
"""


@pytest.mark.parametrize("elements", [("avdec_h264 max-threads=1", "x264enc"), ("missing", "missing")])
def test_the_route_to_a_jetsons_codecs_with_others_in_their_place(clips, tmp_path, elements):
    source, url = address(), address()
    with camera(clips["h264"], source), GroundStation(url) as ground:
        with Run(source, "-o", url, "-o", tmp_path / "a.mp4", prelude=STAND_INS.format(*elements)) as run:
            ground.sees("enhanced", 20)
            children = subprocess.run(["pgrep", "-P", str(run.pid), "gst-launch"], capture_output=True).stdout.split()
            assert run.stop() == 0
        assert len(read_clip(tmp_path / "a.mp4")[0]) >= 20
    works = "missing" not in elements
    assert len(children) == 3 * works
    for part in ("the h264 decoder", "the libx264 encoder"):
        assert any(f"Going on with {part}" in line for line in run.lines) != works


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="here they may work")
def test_nvidias_codecs_without_a_driver_give_way_aloud(clips):
    prelude = "import av, edge_enhance.media.hardware as module; module.has_desktop_codec = lambda name: True\n"
    source, url = address(), address()
    with camera(clips["h264"], source), GroundStation(url) as ground, Run(source, "-o", url, prelude=prelude) as run:
        ground.sees("enhanced")
        run.says("h264_cuvid decoder failed")
        run.says("h264_nvenc encoder failed")


def test_a_clip_plays_to_a_viewer_in_real_time(clips):
    url = address()
    with GroundStation(url) as ground, Run(clips["h264"], "-o", url) as run:
        ground.sees("enhanced", 20)
        assert run.poll() is None
