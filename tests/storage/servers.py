"""Object stores and a web server on loopback, behind a proxy that can fail any request."""

import http.client
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.cluster.ports import free_port, wait_for_port

AZURE_ACCOUNT, AZURE_KEY = "testing", "dGVzdGluZw=="
# A 503, a connection that drops before or after the server has acted, and half of an answer.
BUSY, DROPPED, UNANSWERED, CUT = FAULTS = "busy", "dropped", "unanswered", "cut"


@contextmanager
def _served(command, port, environment=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as server:
        try:
            wait_for_port(port, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def moto():
    port = free_port()
    return _served([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], port)


def azurite(program, environment):
    port = free_port()
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    accounts = {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    return _served(command, port, environment | accounts)


class Proxy(ThreadingHTTPServer):
    """`fault(method, path)` returns one of FAULTS, or None to let the request pass."""

    def __init__(self, upstream, handler=None, tls=None):
        super().__init__(("127.0.0.1", 0), handler or Forwarder)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.fault = [], lambda method, path: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # a client may hang up
            super().handle_error(request, address)


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        fault = self.server.fault(self.command, self.path)
        if fault == BUSY:
            return self.answer(503, [], b"<Error><Code>SlowDown</Code></Error>")
        if fault != DROPPED:
            status, headers, content = self.ask(self.path, dict(self.headers), body)
        if fault in (None, CUT):
            self.answer(status, headers, content, len(content) // 2 if fault else None)
        if fault:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
        return None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def ask(self, path, headers, body):
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, path, body or None, headers)
        with upstream.getresponse() as response:
            return response.status, response.getheaders(), response.read()

    def answer(self, status, headers, content, n_sent=None):
        self.send_response_only(status)
        headers = {name.lower(): value for name, value in headers}
        if self.command != "HEAD":
            headers["content-length"] = str(len(content))
        for name in headers.keys() - {"connection", "transfer-encoding"}:
            self.send_header(name, headers[name])
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content[:n_sent])

    def log_message(self, *arguments):
        pass


class GoogleDialect(Forwarder):
    """Google's XML API in front of an S3 server. The GCS emulators serve only the JSON API."""

    def ask(self, path, headers, body):
        headers = {name.lower(): value for name, value in headers.items()}
        headers["authorization"] = "AWS testing:testing"
        if headers.pop("x-goog-if-generation-match", None) == "0":
            headers["if-none-match"] = "*"
        if source := headers.pop("x-goog-copy-source", None):
            headers["x-amz-copy-source"] = source.replace("%2D", "-")
        return super().ask(path.replace("%2D", "-").replace("%2F", "/"), headers, body)
