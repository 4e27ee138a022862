"""Serves the page's files, and carries its requests over a WebSocket."""

import errno
import ipaddress
import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pydantic
from websockets import http11
from websockets.datastructures import Headers, MultipleValuesError
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.sync.server import ServerConnection, serve

from bfm_ros.errors import ConfigError, explain
from bfm_ros.viewer.requests import MAX_CLIP_BYTES, Request, parse_request

_PAGE = Path(__file__).with_name("page")
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".mjs": "text/javascript", ".svg": "image/svg+xml"}
_CONTENT_POLICY = "default-src 'self'; frame-ancestors 'none'"  # nothing loads from elsewhere, and no site can frame it
_PORTS_TRIED = 100
_CLOSE_REASON_BYTES = 120  # about all that a WebSocket's closing frame holds

View = dict[str, Any]


class PageServer:
    """Serves from threads of its own, on `port` or the next free one.

    Each page first gets the `catalog`. `answer` is called with each request in turn, on that page's thread, so a slow
    browser holds up no other. If it returns a view, the page gets the entries that have changed.
    """

    def __init__(self, host: str, port: int, catalog: dict[str, Any], answer: Callable[[Request], View | None]) -> None:
        self._greeting = json.dumps({"catalog": catalog})
        self._answer = answer
        self._files = {f"/{path.name}": path for path in _PAGE.iterdir() if path.suffix in _CONTENT_TYPES}
        self._files["/"] = _PAGE / "index.html"
        listener = _listen(host, port)
        address, port = listener.getsockname()[:2]
        self._host = host
        self._on_loopback = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._server = serve(
            self._converse, sock=listener, process_request=self._route, compression=None, max_size=2 * MAX_CLIP_BYTES
        )
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        """Stops serving. It does not wait for the pages' threads, which may be waiting for the caller's `answer`."""
        threading.Thread(target=self._server.shutdown, daemon=True).start()

    def _route(self, connection: ServerConnection, request: http11.Request) -> http11.Response | None:
        """A file, a refusal, or None to open the WebSocket."""
        try:
            return self._respond(connection, request)
        except (ValueError, MultipleValuesError):
            return connection.respond(HTTPStatus.BAD_REQUEST, "The path, the Host or the Origin is malformed.\n")

    def _respond(self, connection: ServerConnection, request: http11.Request) -> http11.Response | None:
        host = request.headers.get("Host", "")
        if not self._is_own_name(host):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open this page as 127.0.0.1 or localhost.\n")
        path = urlsplit(request.path).path
        if path == "/socket":
            # A browser lets any site open a WebSocket to loopback, and says in this header which site that is.
            origin = request.headers.get("Origin")
            if origin and urlsplit(origin).netloc != host:
                return connection.respond(HTTPStatus.FORBIDDEN, "Another site's page may not command the robot.\n")
            return None
        if path not in self._files:
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such file.\n")
        return _file_response(self._files[path])

    def _is_own_name(self, host: str) -> bool:
        """On loopback, any other name is some site's, which has pointed it here to pass for this page."""
        name = urlsplit(f"//{host}").hostname or ""
        with suppress(ValueError):
            ipaddress.ip_address(name)
            return True
        return not self._on_loopback or name in ("localhost", self._host)

    def _converse(self, connection: ServerConnection) -> None:
        shown: View = {}
        with suppress(ConnectionClosed):
            connection.send(self._greeting)
            for text in connection:
                try:
                    request = parse_request(text)
                except pydantic.ValidationError as error:
                    reason = explain(error).encode()[:_CLOSE_REASON_BYTES].decode(errors="ignore")
                    connection.close(CloseCode.INVALID_DATA, reason)
                    return
                if (view := self._answer(request)) is not None:
                    changes = {key: value for key, value in view.items() if key not in shown or value != shown[key]}
                    connection.send(json.dumps({"changes": changes}))
                    shown = view


def _listen(host: str, first_port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in range(first_port, min(first_port + _PORTS_TRIED, 2**16)):
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise ConfigError(f"cannot serve the page at viewer_host '{host}', port {port}: {error}") from error
    raise ConfigError(f"cannot serve the page: port {first_port} and those after it are in use; set viewer_port")


def _file_response(path: Path) -> http11.Response:
    body = path.read_bytes()
    headers = {
        "Content-Type": f"{_CONTENT_TYPES[path.suffix]}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Content-Security-Policy": _CONTENT_POLICY,
        "Cache-Control": "no-cache",
        "Connection": "close",
    }
    return http11.Response(HTTPStatus.OK, HTTPStatus.OK.phrase, Headers(headers), body)
