"""Workloads of many clients."""

import resource
import selectors
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from . import client
from .content import GIB, KIB, MIB, format_size
from .lab import Lab
from .mirror import Mirror
from .origin import Offer
from .system import Skipped, require
from .table import Table


def idle(lab: Lab) -> Iterator[Table]:
    """10,000 idle connections"""
    count = lab.scaled(10_000)
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < count + 1000:
        raise Skipped(f"it needs {count + 1000} open files; raise `ulimit -Hn`")
    servers = lab.everyone(among=["nginx"])
    offer = lab.stored(4 * KIB, servers)
    table = Table(f"{count:,} connections that have each had one hit, once.")
    for server in servers:
        before, message = server.resident_mib(), client.request(server, offer.url)
        with ExitStack() as stack:
            connections = []
            for _ in range(count):
                connections.append(stack.enter_context(server.connect()))
                client.exchange(connections[-1], message)
            resident = server.resident_mib()
            for connection in connections:  # None was closed to save memory.
                client.exchange(connection, message)
        table.add(server.name, {"Resident, MiB": resident,
                                "KiB a connection": (resident - before) * KIB / count})
    yield table


@dataclass
class Reader:
    connection: socket.socket
    began: float
    first_byte: float | None = None  # Seconds from connecting to the body.
    left: int = 0

    def advance(self, size: int) -> None:
        if self.first_byte is not None:
            self.left -= client.discard(self.connection, self.left)
            return
        head, _, body = self.connection.recv(4 * KIB, socket.MSG_PEEK).partition(b"\r\n\r\n")
        require(head.startswith(b"HTTP/1.1 200"), f"the answer was {head[:40]!r}")
        if body:
            self.first_byte = time.monotonic() - self.began
            self.left = size
            self.connection.recv(len(head) + 4)


def stampede(mirror: Mirror, offer: Offer, count: int) -> list[float]:
    """Each client's wait for its first byte. All read on until the origin has sent the file."""
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        readers = []
        for _ in range(count):
            began = time.monotonic()
            readers.append(Reader(stack.enter_context(mirror.connect()), began))
            readers[-1].connection.sendall(client.request(mirror, offer.url))
            selector.register(readers[-1].connection, selectors.EVENT_READ, readers[-1])

        deadline = time.monotonic() + 300
        while offer.sent < offer.size or any(reader.first_byte is None for reader in readers):
            require(time.monotonic() < deadline, "the fill took over 300 s")
            for key, _ in selector.select(0.1):
                key.data.advance(offer.size)
                if key.data.first_byte is not None and key.data.left == 0:
                    selector.unregister(key.fileobj)
    return [reader.first_byte for reader in readers if reader.first_byte is not None]


def herd(lab: Lab) -> Iterator[Table]:
    """500 clients on one cold 1 GiB file"""
    count, size = 500, lab.scaled(GIB)
    mirror = lab.start(lab.mirror())
    table = Table(f"{count} clients ask for {format_size(size)} at once, and read until the origin "
                  "has sent all of it.")
    for _ in range(lab.plan.rounds):
        offer = lab.origin.offer(size)
        began = time.monotonic()
        waits = stampede(mirror, offer, count)
        seconds = time.monotonic() - began
        mirror.wait_for_fills()
        peak = mirror.peak_resident_mib()
        require(client.sha256(mirror, offer.url) == offer.content.sha256(), "wrong bytes")
        table.add(mirror.name, {"Worst first byte, ms": 1000 * max(waits),
                                "Median, ms": 1000 * statistics.median(waits),
                                "Upstream transfers": offer.sent / size,
                                "Upstream requests": len(offer.starts),
                                "Fill, MiB/s": size / MIB / seconds, "Peak resident, MiB": peak})
    yield table
