"""Serves /metrics, summed over all processes, and the health checks."""

import logging
import sys
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from nbmilter.bayes.index import Index, index_path
from nbmilter.bayes.model import model_for
from nbmilter.daemon.child import ProcessContext

log = logging.getLogger(__name__)


def run_monitor(context: ProcessContext) -> None:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    index_file = index_path(context.settings.state_dir, model_for(context.settings).fingerprint)

    def faults(*, of_readiness: bool) -> Iterable[str]:
        if not registry.get_sample_value("nbmilter_workers"):
            yield "no worker is running"
        if of_readiness and not Index.open(index_file, writable=False):
            yield "the index has not been built from the ledger yet"

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, generate_latest(registry), CONTENT_TYPE_PLAIN_0_0_4)
            elif path in ("/healthz", "/readyz"):
                found = "; ".join(faults(of_readiness=path == "/readyz"))
                self._answer(503 if found else 200, f"{found or 'ok'}\n".encode())
            else:
                self._answer(404, b"Try /metrics, /healthz or /readyz.\n")

        def log_message(self, format: str, *args: object) -> None:
            """A scrape is not an event."""

        def _answer(self, status: int, body: bytes, kind: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(ThreadingTCPServer):
        daemon_threads = True

        def handle_error(self, request: object, client_address: object) -> None:
            log.warning("a request for metrics failed: %r", sys.exception())

    server = Server(("", 0), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = context.sockets["metrics"]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    context.report_alive()
    context.stop.wait()
