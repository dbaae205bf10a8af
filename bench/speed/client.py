"""A small HTTP client, for what wrk and curl cannot time or would make slow."""

import hashlib
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO
from urllib.parse import urlsplit

from .content import MIB
from .origin import Offer, read_fields
from .server import Server
from .system import require

_scratch = bytearray(4 * MIB)


def request(server: Server, target: str, *fields: str) -> bytes:
    host = urlsplit(target).netloc or server.endpoint
    return "\r\n".join([f"GET {target} HTTP/1.1", f"Host: {host}", *fields, "", ""]).encode()


def read_head(stream: BinaryIO) -> int:
    """The length of a successful response's body."""
    status = stream.readline().decode("latin-1").strip()
    require(status.startswith(("HTTP/1.1 200", "HTTP/1.1 206")), f"the answer was {status!r}")
    fields = read_fields(stream)
    require("content-length" in fields, "the answer had no Content-Length")
    return int(fields["content-length"])


def discard(connection: socket.socket, most: int) -> int:
    """Drops bytes inside the kernel, so that the client costs next to nothing."""
    count = connection.recv_into(_scratch, min(most, len(_scratch)), socket.MSG_TRUNC)
    require(count, "a response ended early")
    return count


def exchange(connection: socket.socket, message: bytes) -> int:
    """Sends a request, and gives the size of the body, which it drops."""
    connection.sendall(message)
    with connection.makefile("rb") as stream:
        size = read_head(stream)
        left = size - len(stream.read1(min(size, MIB)))
    while left:
        left -= discard(connection, left)
    return size


def ask_for_all(server: Server, targets: Sequence[str], size: int) -> None:
    """Small files of one size, 64 at a time on one connection."""
    with server.connect() as connection, connection.makefile("rb") as stream:
        for start in range(0, len(targets), 64):
            batch = targets[start:start + 64]
            connection.sendall(b"".join(request(server, target) for target in batch))
            for _ in batch:
                require(len(stream.read(read_head(stream))) == size, "a file was cut short")


def fetch(server: Server, offer: Offer) -> float:
    """Seconds for a whole file, on a new connection."""
    began = time.monotonic()
    with server.connect() as connection:
        size = exchange(connection, request(server, offer.url))
    require(size == offer.size, f"{server.name} sent {size} bytes of {offer.size}")
    return time.monotonic() - began


@contextmanager
def _get(server: Server, target: str, *fields: str) -> Iterator[tuple[BinaryIO, int]]:
    with server.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(request(server, target, *fields))
        yield stream, read_head(stream)


def read(server: Server, target: str, *fields: str) -> bytes:
    with _get(server, target, *fields) as (stream, size):
        return stream.read(size)


def sha256(server: Server, target: str, *fields: str) -> str:
    hasher = hashlib.sha256()
    with _get(server, target, *fields) as (stream, left):
        while left and (block := stream.read(min(left, MIB))):
            hasher.update(block)
            left -= len(block)
    return hasher.hexdigest()
