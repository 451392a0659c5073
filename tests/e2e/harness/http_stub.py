"""A loopback HTTP server whose answers a test writes."""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    time: float
    client_port: int

    @property
    def action(self):
        return self.headers.get("X-Amz-Target", "").partition(".")[2]

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is bytes, text, or anything else as JSON."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # Closes the connection afterwards, without saying so.
    hang_up: bool = False


SILENCE = object()  # Neither answer nor close.
RESET = object()  # Close without an answer.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        stub = self.server
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        request = Request(
            self.command, self.path, self.headers, body, time.time(), self.client_address[1]
        )
        reply = RESET
        if len(body) == length:
            stub.requests.append(request)
            reply = stub.answer(request)
        if reply is SILENCE:
            stub.closed.wait()
        self.close_connection = not isinstance(reply, Reply) or reply.hang_up
        if isinstance(reply, Reply):
            self.write(reply)

    def write(self, reply):
        body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response_only(reply.status)
        usual = {"Date": self.date_time_string(), "Content-Length": len(body)}
        for name, value in {**usual, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = serve  # noqa: N815


class HttpStub(ThreadingHTTPServer):
    """`answer(request)` gives a Reply, SILENCE or RESET. `tls` is an ssl.SSLContext."""

    request_queue_size = 1024

    def __init__(self, answer, tls=None, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.answer = answer
        self.requests = []
        self.closed = threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients that vanish are part of the tests. Any other error is the test's own."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def __exit__(self, *error):
        self.closed.set()
        self.shutdown()
        self.server_close()
