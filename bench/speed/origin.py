"""The upstream: an object store on loopback that can be slow, or drop a connection."""

import os
import re
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from .content import KIB, MIB, Content, noise, noise_descriptor


@dataclass
class Offer:
    """A file at the origin, and what has been asked of it."""

    content: Content
    url: str
    rate: int = 0  # Bytes a second on each connection, unless 0.
    cut_at: int | None = None  # The first connection to get here is dropped.
    starts: list[int] = field(default_factory=list)  # Where each GET began.
    sent: int = 0

    @property
    def size(self) -> int:
        return self.content.size

    @property
    def extra_percent(self) -> float:
        return 100 * (self.sent - self.size) / self.size


def read_fields(stream: BinaryIO) -> dict[str, str]:
    """Header fields up to the empty line, by their names in lower case."""
    fields = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        fields[name.lower()] = value.strip()
    return fields


class Origin(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, identity: tuple[Path, Path] | None = None) -> None:
        """With a certificate and its key, it speaks TLS."""
        super().__init__(("127.0.0.1", 0), Connection)
        self.port: int = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.offers: dict[str, Offer] = {}
        self.redirects: dict[str, str] = {}
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)
        self.lock = threading.Lock()
        self.requests = 0
        self.sending = 0  # Bodies under way.
        self.noise = noise_descriptor()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def offer(self, size: int, rate: int = 0, cut_at: int | None = None,
              folder: str = "") -> Offer:
        """A file that no server has seen."""
        path = f"{folder}/{len(self.offers)}.weights"
        self.offers[path] = Offer(Content(path, size), self.url + path, rate, cut_at)
        return self.offers[path]

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class Connection(socketserver.BaseRequestHandler):
    server: Origin
    request: socket.socket

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Keeps what counts as sent close to what has left, without narrowing the window.
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 128 * KIB)
        with suppress(ConnectionError, ssl.SSLError), self.request.makefile("rb") as stream:
            while line := stream.readline().decode("latin-1"):
                method, path, _ = line.split()
                self.answer(method, path, read_fields(stream))

    def answer(self, method: str, path: str, fields: dict[str, str]) -> None:
        with self.server.lock:
            self.server.requests += 1
        if location := self.server.redirects.get(path):
            self.request.sendall(
                f"HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n".encode())
            return
        offer = self.server.offers.get(path)
        if offer is None:
            self.request.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            return

        begin, end, head = 0, offer.size, "HTTP/1.1 200 OK\r\n"
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", fields.get("range", "")):
            begin, end = int(wanted[1]), min(end, int(wanted[2] or end) + 1)
            head = ("HTTP/1.1 206 Partial Content\r\n"
                    f"Content-Range: bytes {begin}-{end - 1}/{offer.size}\r\n")
        self.request.sendall(
            f'{head}Content-Length: {end - begin}\r\nETag: "{path}"\r\nAccept-Ranges: bytes\r\n'
            "Content-Type: application/octet-stream\r\nCache-Control: max-age=31536000\r\n\r\n"
            .encode())
        if method == "HEAD":
            return
        with self.server.lock:
            offer.starts.append(begin)
            self.server.sending += 1
        try:
            self.send_body(offer, begin, end)
        finally:
            with self.server.lock:
                self.server.sending -= 1

    def send_body(self, offer: Offer, begin: int, end: int) -> None:
        began, position = time.monotonic(), begin
        for offset, length in offer.content.pieces(begin, end, 64 * KIB if offer.rate else MIB):
            if offer.cut_at is not None and position <= offer.cut_at < position + length:
                offer.cut_at = None
                raise ConnectionAbortedError
            if offer.rate:
                time.sleep(max(0, began + (position - begin) / offer.rate - time.monotonic()))
            position += length
            while length:
                sent = self.send_noise(offset, length)
                offset, length = offset + sent, length - sent
                with self.server.lock:
                    offer.sent += sent

    def send_noise(self, offset: int, length: int) -> int:
        if isinstance(self.request, ssl.SSLSocket):
            return self.request.send(memoryview(noise())[offset:offset + length])
        return os.sendfile(self.request.fileno(), self.server.noise, offset, length)
