"""Before and after, side by side."""

from __future__ import annotations

from ..frame import Frame


def side_by_side(before: Frame, after: Frame) -> Frame:
    """With an odd width and shared chroma, the left half gives up its last column, so that both keep their colours."""
    wide = max(plane.wide for plane in before.pixel_format.planes)
    left = before.width // wide * wide
    both = before.empty_like(left + after.width)
    for kind, target, first, second in zip(before.pixel_format.planes, both.planes, before.planes, after.planes):
        groups = left // kind.wide
        target[:, :groups] = first[:, :groups]
        target[:, groups:] = second
    return both
