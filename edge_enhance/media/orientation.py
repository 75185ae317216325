"""Turning a frame's pixels as a display matrix says, for outputs that cannot carry the matrix itself."""

from __future__ import annotations

from ..frame import Frame
from .codec_frames import converted


def upright(frame: Frame, matrix: list[int] | None) -> Frame:
    """To the nearest quarter turn, with any mirroring."""
    if matrix is None:
        return frame
    x_to_x, x_to_y, _, y_to_x, y_to_y = matrix[:5]
    sideways = abs(x_to_y) > abs(x_to_x)
    layout = frame.pixel_format
    if any(plane.wide != plane.tall for plane in layout.planes):
        frame = converted(frame, "yuv444p" if layout.bits == 8 else f"yuv444p{layout.bits}le")
    across, down = (y_to_x, x_to_y) if sideways else (x_to_x, y_to_y)
    planes = [plane.swapaxes(0, 1) if sideways else plane for plane in frame.planes]
    planes = [plane[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1] for plane in planes]
    return Frame(planes, frame.format, **frame.tags)
