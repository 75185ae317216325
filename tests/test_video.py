import shutil
import subprocess

import av
import numpy as np
import pytest
from clips import packets, plane_arrays, read_clip, set_display_matrix, write_clip
from PIL import Image

from edge_enhance import EnhanceError, Enhancer, Frame, InputError
from edge_enhance.media.codec_frames import to_rgb
from edge_enhance.media.encoding import Encoding
from edge_enhance.stream.file_job import run_file
from edge_enhance.stream.settings import Progress, Settings

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
LOSSLESS = Encoding(crf=0)


def run(path, *names, strength="auto", **settings):
    outputs = [path.with_name(name) for name in names]
    summary = run_file(Enhancer(strength=strength), path, outputs, Settings(**settings), Progress())
    return summary.outputs[0], summary.notes


def ffmpeg(*arguments):
    return subprocess.check_output(["ffmpeg", "-v", "error", *map(str, arguments)])


def same_pixels(first, second):
    assert len(first) == len(second)
    return all((a == b).all() for one, two in zip(first, second) for a, b in zip(plane_arrays(one), plane_arrays(two)))


@pytest.mark.parametrize(("codec", "suffix"), [("libx264", "mp4"), ("libx265", "mov"), ("ffv1", "mkv")])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2])
@pytest.mark.parametrize("standard", [1, 6])
def test_zero_strength_and_a_lossless_codec_change_nothing(tmp_path, codec, suffix, pix_fmt, color_range, standard):
    colour = {"colorspace": standard, "color_primaries": standard, "color_trc": standard, "color_range": color_range}
    path = write_clip(tmp_path / f"a.{suffix}", codec=codec, pix_fmt=pix_fmt, count=5, **colour)
    output, notes = run(path, strength=0, encoding=LOSSLESS)
    (before, tags), (after, kept) = read_clip(path), read_clip(output)
    assert colour.items() <= tags.items()
    assert (kept, after[0].format.name, notes) == (tags, before[0].format.name, [])
    assert same_pixels(before, after)


@pytest.mark.parametrize(
    ("tags", "settings", "expected"),
    [
        ({"colorspace": 1, "color_range": 2}, {}, {"matrix": "bt709", "full_range": True}),
        ({}, {}, {"matrix": "bt601", "full_range": False}),
        ({}, {"matrix": "bt709", "full_range": True}, {"matrix": "bt709", "full_range": True}),
    ],
)
def test_the_clips_own_colour_is_used(tmp_path, enhancer, tags, settings, expected):
    path = write_clip(tmp_path / "a.mp4", count=1, **tags)
    ((after,), written), ((before,), _) = read_clip(run(path, encoding=LOSSLESS, **settings)[0]), read_clip(path)
    wanted = enhancer(Frame(plane_arrays(before), "i420", **expected))
    assert all((a == b[..., 0]).all() for a, b in zip(plane_arrays(after), wanted.planes))
    assert (written["color_range"] == 2) == expected["full_range"]


@pytest.mark.parametrize(
    ("matrix", "full_range", "codes"), [("bt709", False, (80, 112, 198)), ("bt601", True, (88, 101, 208))]
)
def test_conversion_to_rgb_follows_matrix_and_range(matrix, full_range, codes):
    planes = [np.full((size, size), code, np.uint8) for size, code in zip((32, 16, 16), codes)]
    rgb = to_rgb(Frame(planes, "i420", matrix=matrix, full_range=full_range)).planes[0]
    assert abs(rgb.astype(int) - (200, 40, 40)).max() <= 3


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "ts"])
def test_uneven_timestamps_and_sound_are_kept(tmp_path, suffix):
    times = [0, 40, 80, 200, 240, 281, 320, 360, 400, 440, 480, 520]
    path = write_clip(tmp_path / f"a: b.{suffix}", times=times, sound=True)
    output, notes = run(path)
    before, after = read_clip(path)[0], read_clip(output)[0]
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before], abs=1e-4)
    assert packets(output, "audio") == packets(path, "audio")
    assert plane_arrays(after[-1])[0].mean() > 2 * plane_arrays(before[-1])[0].mean()
    assert not notes
    with av.open(f"file:{output}") as container:
        assert suffix == "ts" or container.metadata["title"] == "Nuit n°1"


def test_a_clip_goes_through_one_stream_unless_denoising_is_off(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    frames = [Frame(plane_arrays(one), "i420", timestamp=one.time) for one in read_clip(path)[0]]
    lasts = []
    for denoise in (True, False):
        output = run(path, f"{denoise}.mp4", denoise=denoise, encoding=LOSSLESS)[0]
        lasts.append(plane_arrays(read_clip(output)[0][-1])[0])
        assert (lasts[-1] == list(map(Enhancer().stream(denoise=denoise), frames))[-1].planes[0][..., 0]).all()
    assert (lasts[0] != lasts[1]).any()


def test_several_outputs_and_a_frame_limit(tmp_path):
    path = write_clip(tmp_path / "a.mp4", count=50, sound=True)
    run(path, "b.mkv", "c.mp4", "d.avi", frames=10)
    for name in ("b.mkv", "c.mp4", "d.avi"):
        assert len(read_clip(tmp_path / name)[0]) == 10
    assert 0.35 < packets(tmp_path / "c.mp4", "audio")[-1][1] < 0.4


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1)])
def test_a_rotated_clip_displays_like_its_input(tmp_path, matrix, suffix):
    path = write_clip(tmp_path / "a.mp4", count=2)
    set_display_matrix(path, *matrix)
    output = run(path, f"b.{suffix}", strength=0, encoding=LOSSLESS)[0]
    shown = [
        ffmpeg("-i", one, "-frames:v", 1, "-pix_fmt", "gray", "-c", "pgm", "-f", "rawvideo", "-")
        for one in (path, output)
    ]
    assert shown[0] == shown[1]


@needs_ffmpeg
def test_a_drone_clip_keeps_its_telemetry_and_names_what_is_lost(tmp_path):
    (tmp_path / "DJI.SRT").write_text(
        "1\n00:00:00,000 --> 00:00:00,200\nGPS 1\n\n2\n00:00:00,200 --> 00:00:00,400\nGPS 2\n"
    )
    Image.new("RGB", (320, 180)).save(tmp_path / "cover.jpg")
    inputs = ["-i", write_clip(tmp_path / "plain.mp4"), "-i", tmp_path / "DJI.SRT", "-i", tmp_path / "cover.jpg"]
    layout = ["-map", 0, "-map", 1, "-map", 2, "-c", "copy", "-c:s", "mov_text", "-disposition:2", "attached_pic"]
    ffmpeg(*inputs, *layout, "-timecode", "01:02:03:04", tmp_path / "DJI.MP4")
    output, notes = run(tmp_path / "DJI.MP4")
    assert output.name == "DJI.enhanced.MP4"
    assert [(frame.width, frame.height) for frame in read_clip(output)[0]] == [(96, 64)] * 12
    assert (tmp_path / "DJI.enhanced.SRT").read_bytes() == (tmp_path / "DJI.SRT").read_bytes()
    assert ffmpeg("-i", output, "-f", "srt", "-") == ffmpeg("-i", tmp_path / "DJI.MP4", "-f", "srt", "-")
    with av.open(str(output)) as container:
        assert container.streams.video[0].metadata["timecode"] == "01:02:03:04"
    assert len(notes) == 1
    assert "(video, 'mjpeg')" in notes[0]
    assert any("subtitle" in note for note in run(tmp_path / "DJI.MP4", "other.mkv")[1])


@needs_ffmpeg
def test_subtitles_that_start_together_stay_together(tmp_path):
    (tmp_path / "text.srt").write_text("1\n00:00:00,100 --> 00:00:00,400\nA\n\n2\n00:00:00,100 --> 00:00:00,450\nB\n")
    ffmpeg("-i", write_clip(tmp_path / "plain.mkv"), "-i", tmp_path / "text.srt", "-c", "copy", tmp_path / "a.mkv")
    assert [time for _, time in packets(run(tmp_path / "a.mkv")[0], "subtitle")] == pytest.approx([0.1, 0.1], abs=0.002)


@needs_ffmpeg
def test_gopro_telemetry_and_phone_tags_are_kept_or_named(tmp_path):
    (tmp_path / "data").write_bytes(b"DEVC" * 600)
    ffmpeg(
        "-i",
        write_clip(tmp_path / "plain.mp4"),
        "-f",
        "data",
        "-i",
        tmp_path / "data",
        "-map",
        0,
        "-map",
        1,
        "-c",
        "copy",
        tmp_path / "a.ts",
    )
    place = {"com.apple.quicktime.location.ISO6709": "-33.5+151.2/"}
    tagged = ["-metadata", "=".join(*place.items()), "-movflags", "use_metadata_tags", "-use_editlist", 0]
    as_gopro = ["-map", 0, "-c", "copy", "-tag:d", "gpmd", "-bsf:d", "setts=ts=N*9000:duration=9000"]
    ffmpeg("-i", tmp_path / "a.ts", *as_gopro, *tagged, tmp_path / "a.mp4")
    output, notes = run(tmp_path / "a.mp4")
    with av.open(str(output)) as container:
        assert place.items() <= container.metadata.items()
    if av.__version__.startswith("12."):
        assert "track 1 (data" in notes[0]
    else:
        assert b"".join(data for data, _ in packets(output, "data")) == b"DEVC" * 600
        assert b"gpmd" in output.read_bytes()


@needs_ffmpeg
def test_an_unknown_data_track_is_named(tmp_path):
    ffmpeg("-i", write_clip(tmp_path / "plain.mp4"), "-c", "copy", "-timecode", "01:00:00:00", tmp_path / "a.mp4")
    (tmp_path / "a.mp4").write_bytes((tmp_path / "a.mp4").read_bytes().replace(b"tmcd", b"djmd"))
    output, notes = run(tmp_path / "a.mp4")
    assert len(read_clip(output)[0]) == 12
    assert ["track 1 (data" in note for note in notes] == [True]


@needs_ffmpeg
@pytest.mark.parametrize(
    "arguments",
    [
        "-c:v mjpeg a.avi",
        "-c:v mpeg2video a.mpg",
        "-c:v libvpx-vp9 a.webm",
        "-c:v prores_ks -pix_fmt yuv422p10le a.mov",
        "-c:v png a.mov",
        "-c:v ffv1 -pix_fmt bgr0 a.mkv",
        "-c:v ffv1 -pix_fmt gray a.mkv",
        "-c:v rawvideo -pix_fmt bgr24 a.avi",
        "-c:v rawvideo -pix_fmt yuv411p a.avi",
        "-c:v libx264 a.h264",
    ],
)
def test_other_codecs_and_pixel_formats_keep_their_colours(tmp_path, arguments):
    *options, name = arguments.split()
    ffmpeg("-f", "lavfi", "-i", "testsrc=96x64:d=0.4", *options, tmp_path / name)
    output, notes = run(tmp_path / name, strength=0)
    as_rgb = ["-sws_flags", "accurate_rnd+full_chroma_int", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    shown = [ffmpeg("-i", one, *as_rgb) for one in (tmp_path / name, output)]
    before, after = (np.frombuffer(one, np.uint8).astype(int) for one in shown)
    assert np.median(abs(before - after)) <= 2
    assert not notes


def test_an_odd_size_is_kept_and_the_change_of_chroma_is_named(tmp_path):
    output, notes = run(write_clip(tmp_path / "a.mkv", size=(321, 241), codec="ffv1"), "b.mp4")
    assert {(frame.width, frame.height) for frame in read_clip(output)[0]} == {(321, 241)}
    assert "4:4:4" in notes[0]


def test_compare_puts_the_input_on_the_left(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    both = plane_arrays(read_clip(run(path, compare=True, encoding=LOSSLESS)[0])[0][3])[0]
    assert (both[:, :96] == plane_arrays(read_clip(path)[0][3])[0]).all()
    assert both[:, 96:].mean() > 2 * both[:, :96].mean()


@pytest.mark.parametrize(("suffix", "options"), [("mp4", {"movflags": "faststart"}), ("mkv", {})])
def test_a_clip_that_is_cut_short_gives_what_it_has(tmp_path, suffix, options):
    path = write_clip(tmp_path / f"a.{suffix}", size=(320, 180), count=150, options=options, gop_size=10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    output, notes = run(path)
    count = len(read_clip(output)[0])
    assert 40 < count < 90
    assert "cut short" in notes[0]
    assert f" {count} frames" in notes[0]


def test_joined_recordings_of_two_sizes_keep_every_frame(tmp_path):
    parts = [write_clip(tmp_path / f"{width}.ts", size=(width, 64), sound=True) for width in (96, 128)]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    output, notes = run(tmp_path / "a.ts", "b.mp4")
    assert len(read_clip(output)[0]) == 24
    assert any("scaled" in note for note in notes)


@pytest.mark.parametrize(("transfer", "name"), [(16, "PQ"), (18, "HLG")])
def test_hdr_is_refused(tmp_path, transfer, name):
    path = write_clip(tmp_path / "a.mp4", codec="libx265", pix_fmt="yuv420p10le", color_trc=transfer, colorspace=9)
    with pytest.raises(InputError, match=f"HDR video \\({name}"):
        run(path)


def test_a_clip_without_its_index_says_so(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes().split(b"moov")[0])
    with pytest.raises(InputError, match="no index"):
        run(path)


def test_a_playlist_is_not_followed(tmp_path):
    write_clip(tmp_path / "b.mp4")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile b.mp4\n")
    with pytest.raises(InputError, match="not a picture or a video"):
        run(tmp_path / "a.mp4")


def test_a_failed_encode_leaves_the_old_file(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    (tmp_path / "b.webm").write_text("old")
    with pytest.raises(EnhanceError, match=r"b\.webm: cannot be encoded"):
        run(path, "b.webm", overwrite=True, encoding=Encoding("h264"))
    assert {one.name for one in tmp_path.iterdir()} == {"a.mp4", "b.webm"}
    assert (tmp_path / "b.webm").read_text() == "old"
