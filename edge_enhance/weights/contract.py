"""What an estimator takes and gives. Weights, exported graphs and engines all come with one."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


def cell_size(longest_side: int, width: int, height: int) -> int:
    return 4 * -(-max(width, height) // (4 * longest_side))


@dataclass(frozen=True)
class ThumbnailRule:
    """How a frame shrinks for the estimator: the plain mean of square cells, from the top left corner.

    A cell is the smallest multiple of 4 pixels that leaves at most `longest_side` cells each way, so a scene gets the
    same look at any resolution, and a cell never splits a 4:2:0 chroma sample.
    """

    longest_side: int = 256

    def cell(self, width: int, height: int) -> int:
        return cell_size(self.longest_side, width, height)


@dataclass(frozen=True)
class Contract:
    scene: str = "any"
    """"night", "water" or "any": what the automatic strength measures."""
    output: str = "picture"
    """A thumbnail becomes a "curve" map, a "grid" or a "picture". A whole graph gives the "frame" itself."""
    thumbnail: ThumbnailRule = ThumbnailRule()
    multiple: int = 1
    """The graph's input is padded to a multiple of this many rows and columns."""
    value_range: tuple[float, float] = (0, 1)
    """Black and white, to the graph."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> Contract:
        """Raises KeyError, TypeError or ValueError if `stored` is damaged."""
        black, white = map(float, stored["value_range"])
        rule, multiple = ThumbnailRule(int(stored["thumbnail"]["longest_side"])), int(stored["multiple"])
        known = stored["scene"] in ("night", "water", "any") and stored["output"] in (
            "curve",
            "grid",
            "picture",
            "frame",
        )
        if not (known and black < white and 0 < rule.longest_side <= 4096 and 0 < multiple <= 4096):
            raise ValueError("a value is out of range")
        return cls(stored["scene"], stored["output"], rule, multiple, (black, white))
