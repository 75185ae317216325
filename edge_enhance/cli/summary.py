"""What `run` prints when it ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .console import say

if TYPE_CHECKING:
    from ..stream.summary import Summary


def print_summary(summary: Summary, seconds: float, device: str, is_folder: bool) -> None:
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
        ages = (1000 * age for age in (summary.latency_median, summary.latency_p99, summary.latency_worst))
        parts.append("frame age {:.0f} ms, 99% within {:.0f}, at worst {:.0f}".format(*ages))
    counts = {
        "dropped": summary.dropped,
        "shown raw": summary.raw_frames,
        f"loss{'es' * (summary.signal_losses > 1)} of signal": summary.signal_losses,
        "copied unchanged": summary.unchanged,
        "already done": summary.already_done,
        "failed": len(summary.failures),
    }
    say("; ".join([*parts, *(f"{count} {what}" for what, count in counts.items() if count)]) + ".")
    if summary.latency_median:
        say(f"Each frame took: {'; '.join(map(_stage_text, summary.stages))}.")
    if summary.outputs:
        more = len(summary.outputs) - 3
        say(f"Wrote {', '.join(map(str, summary.outputs[:3]))}" + (f" and {more} more" if more > 0 else ""))


def _stage_text(stage: dict[str, Any]) -> str:
    return f"{stage['name']} {1000 * stage['median']:.1f} ms" + f" ({stage['dropped']} dropped)" * bool(
        stage["dropped"]
    )


def print_index(index: dict[str, Any]) -> None:
    if "efficiency" in index:
        figures = ", ".join(
            f"{name.upper()} {index[name]:.3g}" for name in ("eei", "pi", "tf", "cf", "rf") if index[name]
        )
        sides = f"{index['model']['runtime']}, against MobileNetV2 in {index['baseline']['runtime']}"
        say(f"{figures}; efficiency factor {index['efficiency']:.3g} ({sides}).")
    if index["unavailable"]:
        say(f"note: EEI is unavailable: {index['unavailable']}")
