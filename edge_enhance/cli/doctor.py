"""`edge-enhance doctor`. Its report goes to standard output."""

from typer import Exit, Option
from typing_extensions import Annotated

from .console import printable, say
from .values import parse_size


def doctor(
    self_test: Annotated[bool, Option("--self-test", help="Also build, run, compare and time every path.")] = False,
    size: Annotated[str, Option(metavar="WxH", help="The self-test's frame.")] = "3840x2160",
) -> None:
    """Say what this machine has, which path would run on it, and how to fill each gap."""
    width, height = parse_size(size)

    from ..deploy.doctor import examine
    from ..deploy.self_test import run_trials

    for topic, found, remedy in examine():
        print(printable(f"{topic:13}{found}"), flush=True)
        if remedy:
            print(f"{'':13}Remedy: {remedy}")
    if not self_test:
        return
    trials, failed = run_trials((width, height), say), False
    print(f"\n{f'{width}x{height}':25}{'Codes from CPU':>14}{'RGB call':>13}{'NV12 stream':>13}")
    for trial in trials:
        times = "".join(f"{time:10.1f} ms" for time in trial.milliseconds)
        problem = f"  FAILED: {printable(trial.problem)}" if trial.problem else ""
        print(
            f"{trial.model:12}{trial.path:13}{'' if trial.codes is None else trial.codes:>14}{times}{problem}",
            flush=True,
        )
        failed |= bool(trial.problem)
    print("\nSome paths failed. Please send this report to the project." if failed else "\nEvery path passed.")
    raise Exit(int(failed))
