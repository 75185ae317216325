"""A page on loopback that shows the live picture."""

from __future__ import annotations

import io
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ..frame import Frame
from ..media.codec_frames import to_rgb
from ..media.stills.simple import as_image

_WIDEST = 1920
_WAIT_SECONDS = 1.0


class Preview:
    """The page asks for one frame at a time and gets the next to arrive, so no picture waits in a socket."""

    live = True

    def __init__(self) -> None:
        self._arrived = threading.Condition()
        self._frame: Frame | None = None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *request: _Handler(self, *request))
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="preview", daemon=True).start()

    def write(self, frame: Frame) -> None:
        with self._arrived:
            self._frame = frame
            self._arrived.notify_all()

    def next_jpeg(self) -> bytes | None:
        with self._arrived:
            frame = self._frame if self._arrived.wait(_WAIT_SECONDS) else None
        if frame is None:
            return None
        shrink = -(-frame.width // _WIDEST)
        view = Frame(frame.planes, frame.format, **frame.tags)  # Each viewer's thread converts its own copy.
        rgb = to_rgb(view, frame.width // shrink, max(1, frame.height // shrink))
        file = io.BytesIO()
        as_image(rgb.planes[0]).save(file, "JPEG", quality=85)
        return file.getvalue()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, preview: Preview, *request: Any) -> None:
        self._preview = preview
        with suppress(ConnectionError):  # The viewer went away.
            super().__init__(*request)

    def do_GET(self) -> None:
        # Another site's page must not see the camera by pointing a name of its own at loopback.
        if self.headers.get("Host", "").split(":")[0] not in ("127.0.0.1", "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._reply("text/html; charset=utf-8", Path(__file__).with_name("preview.html").read_bytes())
        elif self.path == "/frame.jpg":
            self._reply("image/jpeg", self._preview.next_jpeg())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _reply(self, kind: str, body: bytes | None) -> None:
        self.send_response(HTTPStatus.OK if body else HTTPStatus.SERVICE_UNAVAILABLE)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_: Any) -> None:
        """A line for each frame would bury everything else."""
