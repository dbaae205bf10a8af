"""Content, ports and waiting."""

import hashlib
import random
import socket
import time

PATIENCE = 30  # Seconds. Only a failing test waits this long.


def content(name, size):
    """Bytes that depend on the name, and in which no block repeats."""
    return random.Random(name).randbytes(size)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def with_a_wrong_byte(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1:]


def reserve_port():
    """A socket that keeps a loopback port for a server that stops and starts again."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return value
