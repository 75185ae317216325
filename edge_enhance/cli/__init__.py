"""The command line. It parses and prints, and decides nothing."""

from __future__ import annotations

import atexit
import gc
import logging
import signal
import sys

import typer

from ..errors import EnhanceError, reason
from ..media.addresses import GSTREAMER_PREFIX, hide_passwords
from .build import build
from .calibrate import calibrate
from .console import LogLines, say
from .doctor import doctor
from .evaluate import evaluate
from .export import export
from .run import run
from .train import train

app = typer.Typer(
    help="Real-time 4K vision at night and under water, on board.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (run, export, build, doctor, calibrate, evaluate, train):
    app.command()(command)


def main() -> None:
    logging.getLogger("edge_enhance").addHandler(LogLines())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A usage error quotes its argument. So the parser sees no password, and `run` looks them up again.
    hidden = [hide_passwords(text) if "://" in text or GSTREAMER_PREFIX in text else text for text in sys.argv[1:]]
    atexit.register(gc.freeze)  # Searching Numba's objects for cycles would make the exit a fifth of a second longer.
    try:
        app(list(hidden), prog_name="edge-enhance", obj=dict(zip(hidden, sys.argv[1:])))
    except EnhanceError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.filename or 'the system'}: {reason(error)}; check the name and its permissions")
        sys.exit(1)
    except MemoryError:
        say("error: out of memory; close other programs, or use a smaller picture")
        sys.exit(1)
