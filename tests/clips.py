"""Writing and reading test clips with PyAV alone."""

import struct
from fractions import Fraction

import av
import numpy as np
from scenes import night

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")


def plane_arrays(frame):
    kind = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    return [np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def write_clip(
    path, size=(96, 64), count=12, codec="libx264", pix_fmt="yuv420p", times=None, sound=False, options=None, **tags
):
    """A dark pan. `times` are in milliseconds."""
    scene = night(size[0] + count, size[1])[..., 1].astype(int) + 16
    with av.open(f"file:{path}", "w", options=options or {}) as output:
        output.metadata["title"] = "Nuit n°1"
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        video = output.add_stream(codec, 25, options=quiet)
        encoder = video.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *size, pix_fmt
        encoder.time_base = Fraction(1, 1000)
        for name, value in tags.items():
            setattr(encoder, name, value)
        audio = output.add_stream("aac", 48000) if sound else None
        for index in range(count):
            frame = av.VideoFrame(*size, pix_fmt)
            luma, *chroma = plane_arrays(frame)
            unit = 2 ** (frame.format.components[0].bits - 8)
            luma[:] = scene[:, index : index + size[0]] * unit + index % unit
            for offset, plane in zip((-3, 4), chroma):
                plane[:] = (128 + offset) * unit
            frame.pts, frame.time_base = times[index] if times else 40 * index, Fraction(1, 1000)
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
        if sound:
            tone = np.sin(np.arange(1920 * count, dtype=np.float32) / 20)[None].repeat(2, 0)
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "stereo")
            samples.sample_rate, samples.pts = 48000, 0
            output.mux([*audio.encode(samples), *audio.encode(None)])
    return path


def set_display_matrix(path, a, b, c, d):
    """Patch an MP4's track header, since PyAV 12 cannot write one."""
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)


def read_clip(path):
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(video=0))
        decoder = container.streams.video[0].codec_context
        return frames, {name: getattr(decoder, name) for name in ("name", *COLOUR_TAGS)}


def packets(path, kind):
    with av.open(f"file:{path}") as container:
        tracks = [track for track in container.streams if track.type == kind]
        assert tracks
        return [(bytes(one), round(float(one.pts * one.time_base), 3)) for one in container.demux(tracks) if one.size]
