"""The internet as the mirror sees it: every host on one loopback port, with or without TLS."""

import contextlib
import re
import socket
import ssl
import subprocess
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from .basics import PATIENCE, reserve_port, sha256

HOSTS = ["zoo.test", "hub.test", "huggingface.co", "us.aws.cdn.hf.co"]
TLS_HANDSHAKE = b"\x16"


@dataclass
class Request:
    method: str
    scheme: str
    host: str
    path: str
    query: dict
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)
    target: str = field(repr=False)  # The path and the query, as they were sent.

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ") or None


@dataclass
class Response:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    is_file: bool = False
    is_chunked: bool = False


def file_response(request, data, headers):
    """The file, or the range of it that was asked for."""
    headers = {"Accept-Ranges": "bytes", "Content-Type": "application/octet-stream", **headers}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(304, headers)
    asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
    if not asked or request.headers.get("If-Range", headers["ETag"]) != headers["ETag"]:
        return Response(200, headers, data, is_file=True)
    first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
    if first > last:
        return Response(416, {"Content-Range": f"bytes */{len(data)}"})
    headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
    return Response(206, headers, data[first:last + 1], is_file=True)


class Zoo:
    """A plain file server."""

    def __init__(self):
        self.files = {}
        self.readers = {}  # The tokens that a path needs one of, if any.
        self.headers = {}  # Sent with every file.

    def __call__(self, request):
        if request.path in self.readers and request.token not in self.readers[request.path]:
            return Response(403 if request.token else 401)
        if request.path not in self.files:
            return Response(404)
        data = self.files[request.path]
        return file_response(request, data, {"ETag": f'"{sha256(data)[:16]}"',
                                             "Last-Modified": "Tue, 01 Mar 2022 12:00:00 GMT",
                                             **self.headers})


class Identity:
    """A self-signed certificate for HOSTS, or for other hosts."""

    def __init__(self, folder, hosts=HOSTS):
        self.certificate, self.key = folder / "upstream.pem", folder / "upstream.key"
        subprocess.run(
            ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=test upstream",
             "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts),
             "-out", self.certificate, "-keyout", self.key], check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.certificate, self.key)


class Gate:
    def __init__(self, position):
        self.position = position
        self.reached = threading.Event()
        self.opened = threading.Event()

    def wait(self):
        self.reached.set()
        self.opened.wait(2 * PATIENCE)


class Upstream:
    def __init__(self, identity):
        self.identity = identity
        self.sites = {}  # From a host's name to a function from Request to Response.
        self.requests = []
        self.file_bytes = 0
        self.strays = []  # What clients asked for past the mirror; see Job.
        self._trouble = None
        self._file_gate = None
        self._gates = []
        self._lock = threading.Lock()
        self._connections = set()
        self._holder = reserve_port()
        self.port = self._holder.getsockname()[1]
        self._listener = None
        self.start()

    def start(self):
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=128)
        self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
        self._acceptor.start()

    def stop(self):
        """Refuses new connections and cuts the open ones."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.stop()
        for gate in self._gates:
            gate.opened.set()
        self._holder.close()

    def fail(self, status, times=float("inf"), where="", spares_tokens=False):
        """Answers requests whose path contains `where` with an error page."""
        headers = {"Content-Type": "text/html"}
        if status == 429:
            headers.update({"Retry-After": "1", "RateLimit": '"api";r=0;t=1',
                            "RateLimit-Policy": '"fixed window";"api";q=500;w=300'})

        def trouble(request):
            nonlocal times
            if where not in request.path or times <= 0 or (spares_tokens and request.token):
                return None
            times -= 1
            return Response(status, headers, b"<!DOCTYPE html><html>Try again later</html>")
        self._trouble = trouble

    def fall_silent(self):
        gate = self._new_gate(0)
        self._trouble = lambda request: gate.wait()

    def recover(self):
        self._trouble = None
        if not self._listener:
            self.start()

    def hold_files_at(self, position):
        """Makes every file's body pause there until the gate that this returns is opened."""
        self._file_gate = self._new_gate(position)
        return self._file_gate

    def forget(self):
        self.requests, self.file_bytes = [], 0

    def _new_gate(self, position):
        self._gates.append(Gate(position))
        return self._gates[-1]

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                handle = connection.dup()  # TLS takes the original over.
                self._connections.add(handle)
                threading.Thread(target=self._serve, args=[connection, handle], daemon=True).start()

    def _serve(self, connection, handle):
        with contextlib.suppress(OSError):
            if connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
                connection = self.identity.context.wrap_socket(connection, server_side=True)
            _Handler(connection, None, self)
        self._connections.discard(handle)
        connection.close()
        handle.close()

    def answer(self, request):
        self.requests.append(request)
        if self._trouble and (response := self._trouble(request)):
            return response
        site = self.sites.get(request.host)
        return site(request) if site else Response(421)

    def send_file(self, data, write):
        gate = self._file_gate
        with self._lock:
            self.file_bytes += len(data)
        if gate and gate.position < len(data):
            write(data[:gate.position])
            gate.wait()
            data = data[gate.position:]
        write(data)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_CONNECT(self):
        self.server.strays.append(self.path)
        self.send_error(403)

    def do_GET(self):
        target = urlsplit(self.path)
        if target.scheme:
            self.server.strays.append(self.path)
        self._send(self.server.answer(Request(
            self.command, "https" if isinstance(self.connection, ssl.SSLSocket) else "http",
            self.headers["Host"], target.path, dict(parse_qsl(target.query)), self.headers,
            self._read_body(), self.path)))

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _send(self, response):
        is_chunked = response.is_chunked and self.command != "HEAD"
        framing = {"Content-Length": len(response.body)}
        if is_chunked:
            framing = {"Transfer-Encoding": "chunked"}
        self.send_response(response.status)
        for name, value in {**framing, **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        write = self._write_chunk if is_chunked else self.wfile.write
        if response.is_file:
            self.server.send_file(response.body, write)
        else:
            write(response.body)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _write_chunk(self, data):
        if data:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
