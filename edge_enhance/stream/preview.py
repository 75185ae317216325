"""A page that shows the live picture, with its controls and statistics."""

from __future__ import annotations

import io
import ipaddress
import json
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from ..errors import InputError
from ..frame import Frame
from ..media.addresses import Address
from ..media.codec_frames import to_rgb
from ..media.sockets import listening_errors, resolve
from ..media.stills.simple import as_image
from .live_pipeline import patience
from .pipeline import Pipeline, Shot

_WIDEST = 1920
_LONGEST_BODY = 1000
_POLICY = "default-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
"""Inside another site's frame, a click meant for that site could land on a control."""


class Preview:
    """The page asks for one frame at a time and gets the next to arrive, so no picture waits in a socket."""

    pipeline: Pipeline

    def __init__(self, address: Address) -> None:
        self._arrived = threading.Condition()
        self._shot: Shot | None = None
        with listening_errors(address):
            family, place = resolve(address)
            traits = {"address_family": family, "allow_reuse_address": True, "daemon_threads": True}
            self._server = type("Server", (ThreadingTCPServer,), traits)(place, lambda *asked: _Handler(self, *asked))
        self._is_serving = False
        machine = socket.gethostname().lower()
        self.names = {"localhost", address.host, *([] if _is_loopback(place[0]) else [machine, f"{machine}.local"])}
        self.url = f"http://{address._replace(port=self._server.server_address[1]).place}/"

    def serve(self, pipeline: Pipeline) -> None:
        self.pipeline, self._is_serving = pipeline, True
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="preview", daemon=True).start()

    def show(self, shot: Shot) -> None:
        if shot.before is not None:  # The page says NO SIGNAL by itself, which also covers its own link.
            with self._arrived:
                self._shot = shot
                self._arrived.notify_all()

    def next_jpeg(self, split: float) -> bytes | None:
        """The `split` share on the left is raw."""
        with self._arrived:
            shot = self._shot if self._arrived.wait(2 * patience(self.pipeline.source)) else None
        if shot is None:
            return None
        pixels = _small_rgb(shot.frame)
        is_split = split > 0 and not self.pipeline.treatment.is_raw  # It would cover the mark.
        if is_split and shot.before is not None and shot.before.width == shot.frame.width:
            edge = round(split * pixels.shape[1])
            pixels[:, :edge], pixels[:, edge : edge + 2] = _small_rgb(shot.before)[:, :edge], 255
        file = io.BytesIO()
        as_image(pixels).save(file, "JPEG", quality=85)
        return file.getvalue()

    def status(self) -> dict[str, Any]:
        treatment, summary = self.pipeline.treatment, self.pipeline.statistics()
        names = ("frames", "dropped", "raw_frames", "signal_losses", "latency_median", "latency_p99", "stages")
        return {
            **{name: getattr(treatment, name) for name in ("strength", "bypass", "failure")},
            **{name: getattr(summary, name) for name in names},
            "source": self.pipeline.source.name,
            "patience": patience(self.pipeline.source),
            "failures": self.pipeline.summary.failures,
        }

    def control(self, asked: Any) -> bool:
        """False, with nothing changed, unless all of it makes sense."""
        treatment = self.pipeline.treatment
        if not isinstance(asked, dict) or asked.keys() - {"strength", "bypass"}:
            return False
        bypass = asked.get("bypass", treatment.bypass)
        if not isinstance(bypass, bool):
            return False
        try:
            treatment.strength = asked.get("strength", treatment.strength)
        except InputError:
            return False
        treatment.bypass = bypass
        return True

    def close(self) -> None:
        if self._is_serving:
            self._server.shutdown()
        self._server.server_close()


def _small_rgb(frame: Frame) -> Any:
    shrink = -(-frame.width // _WIDEST)
    # Of a view, because each viewer's thread needs its own copy.
    return to_rgb(frame.view(), frame.width // shrink, max(1, frame.height // shrink)).planes[0]


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host.split("%")[0]).is_loopback


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 10

    def __init__(self, preview: Preview, *request: Any) -> None:
        self._preview = preview
        with suppress(OSError):  # The viewer went away.
            super().__init__(*request)

    def _is_ours(self) -> bool:
        """Another site's page can send requests here, and can point a name of its own at this address."""
        host = self.headers.get("Host", "")
        if self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return False
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._preview.names or ipaddress.ip_address(name) is not None
        except ValueError:
            return False

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if not self._is_ours():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif path == "/":
            self._reply("text/html; charset=utf-8", Path(__file__).with_name("preview.html").read_bytes())
        elif path == "/frame.jpg":
            percent = parse_qs(query).get("split", ["0"])[0][:3]
            self._reply("image/jpeg", self._preview.next_jpeg(int(percent) / 100 if percent.isdecimal() else 0))
        elif path == "/status":
            self._reply_status()
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        # A browser sends JSON to another site only after asking, and that question is never answered.
        if not self._is_ours() or self.headers.get_content_type() != "application/json":
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != "/controls":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif self._preview.control(self._json()):
            self._reply_status()
        else:
            self.send_error(HTTPStatus.BAD_REQUEST, explain='Give "strength" as "auto" or 0 to 1, or "bypass".')

    def _json(self) -> Any:
        with suppress(ValueError, RecursionError):
            length = int(self.headers.get("Content-Length", ""))
            return json.loads(self.rfile.read(length)) if 0 < length <= _LONGEST_BODY else None
        return None

    def _reply_status(self) -> None:
        self._reply("application/json", json.dumps(self._preview.status()).encode())

    def _reply(self, kind: str, body: bytes | None) -> None:
        self.send_response(HTTPStatus.OK if body else HTTPStatus.SERVICE_UNAVAILABLE)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("Content-Security-Policy", _POLICY)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_: Any) -> None:
        """A line for each frame would bury everything else."""
