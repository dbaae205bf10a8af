"""Makes a server on loopback as slow as a distant one.

A connection costs a round trip to open, and each byte half of one to cross. The sender's window
starts at ten segments and grows by every acknowledged byte, as in TCP's slow start. Nothing is
lost, and connections do not compete for bandwidth.
"""

import queue
import socket
import socketserver
import struct
import threading
import time
from collections import deque
from contextlib import suppress

from .content import KIB, MIB

INITIAL_WINDOW = 10 * 1460
LARGEST_WINDOW = 2 * MIB

Packets = queue.SimpleQueue[tuple[float, bytes]]


def pause_until(moment: float) -> None:
    time.sleep(max(0.0, moment - time.monotonic()))


def transmit(source: socket.socket, line: Packets, round_trip: float) -> None:
    """Puts what the source sends on the line, with the time at which it is to come off."""
    window = room = INITIAL_WINDOW
    acknowledgements: deque[tuple[float, int]] = deque()
    with suppress(OSError):
        while True:
            while acknowledgements and (not room or acknowledgements[0][0] <= time.monotonic()):
                due, size = acknowledgements.popleft()
                pause_until(due)
                growth = min(size, LARGEST_WINDOW - window)
                window, room = window + growth, room + size + growth
            data = source.recv(min(room, 256 * KIB))
            if not data:
                break
            room -= len(data)
            line.put((time.monotonic() + round_trip / 2, data))
            acknowledgements.append((time.monotonic() + round_trip, len(data)))
    line.put((time.monotonic() + round_trip / 2, b""))


def carry(source: socket.socket, sink: socket.socket, round_trip: float) -> None:
    line: Packets = queue.SimpleQueue()
    threading.Thread(target=transmit, args=(source, line, round_trip), daemon=True).start()
    with suppress(OSError):
        while True:
            due, data = line.get()
            pause_until(due)
            if not data:
                break
            sink.sendall(data)
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Distance(socketserver.ThreadingTCPServer):
    """Listens on `port`, and leads to `far_port`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, far_port: int, round_trip: float) -> None:
        super().__init__(("127.0.0.1", 0), Link)
        self.port: int = self.server_address[1]
        self.far_port, self.round_trip = far_port, round_trip
        self.opened: list[float] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class Link(socketserver.BaseRequestHandler):
    server: Distance
    request: socket.socket

    def handle(self) -> None:
        round_trip = self.server.round_trip
        self.server.opened.append(time.monotonic())
        time.sleep(round_trip)
        with socket.create_connection(("127.0.0.1", self.server.far_port)) as far:
            for end in (self.request, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Close with a reset. Otherwise a server whose client has left waits minutes for room to
            # send, and then logs the request in another server's turn.
            far.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            outward = threading.Thread(target=carry, args=(self.request, far, round_trip))
            outward.start()
            carry(far, self.request, round_trip)
            outward.join()
