"""Serves readings on a port, for a worker that has no Node Exporter."""

import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cachetools import TTLCache, cached

from condorscope.model.address import parse_address
from condorscope.model.errors import UsageError, UserError
from condorscope.node.gpu.metrics import exposition
from condorscope.node.gpu.reading import GpuReader

# Scrapes that come closer together share one reading.
_REUSE_SECONDS = 1

log = logging.getLogger(__name__)


class _SharedReading:
    """Gives each scrape the metrics' text, and remembers the cards, to report one that vanishes."""

    def __init__(self, reader: GpuReader) -> None:
        self._reader = reader
        self._seen: dict[str, str] = {}
        self._last_error = ""
        # With a condition, scrapes that come during a reading wait for it.
        self.get = cached(TTLCache(1, _REUSE_SECONDS), condition=threading.Condition())(self._read)

    def _read(self) -> bytes:
        try:
            reading = self._reader.read(self._seen)
        except UserError as error:
            if str(error) != self._last_error:
                log.warning("%s", error)
            self._last_error = str(error)
            return exposition(self._reader.machine, None)
        self._seen, self._last_error = {card.uuid: card.name for card in reading.cards}, ""
        return exposition(self._reader.machine, reading)


def listen(reader: GpuReader, written: str) -> None:
    """Serves /metrics at `HOST:PORT` until the process is ended."""
    address, latest = parse_address(written, -1), _SharedReading(reader)
    if address is None or address.port < 0:
        raise UsageError(f"{written!r} is not HOST:PORT, such as 127.0.0.1:9889.")
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            is_scrape = self.path.partition("?")[0] == "/metrics"
            body = latest.get() if is_scrape else b"Condorscope's GPU metrics are at /metrics\n"
            self.send_response(200 if is_scrape or self.path == "/" else 404)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = family

        def handle_error(self, request: object, client_address: object) -> None:
            log.debug("A scrape was broken off", exc_info=True)

    try:
        server = Server((address.host, address.port), Handler)
    except OSError as error:
        raise UserError(f"Cannot listen on {written}: {error.strerror}. Choose another.") from None
    host = f"[{address.host}]" if family == socket.AF_INET6 else address.host
    log.info("Open http://%s:%s/metrics", host, server.server_port)
    with server:
        server.serve_forever()
