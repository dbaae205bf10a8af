"""Files of any size that take no room: one block of noise, repeated."""

import functools
import hashlib
import os
import random
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# Odd, so that an offset that is wrong by a power of two gives other bytes.
PERIOD = 4 * MIB + 1


def format_size(size: int) -> str:
    unit, name = next(u for u in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"), (1, "B"))
                      if size >= u[0])
    return f"{size / unit:g} {name}"


@functools.cache
def noise() -> bytes:
    return random.Random(0).randbytes(PERIOD)


@functools.cache
def noise_descriptor() -> int:
    """The same block as a file, for sendfile."""
    descriptor = os.memfd_create("noise")
    os.write(descriptor, noise())
    return descriptor


@dataclass(frozen=True)
class Content:
    name: str
    size: int

    def pieces(self, begin: int, end: int, longest: int = PERIOD) -> Iterator[tuple[int, int]]:
        """The offsets and lengths within the block that make up a range of this file."""
        shift = zlib.crc32(self.name.encode())
        while begin < end:
            offset = (shift + begin) % PERIOD
            length = min(end - begin, PERIOD - offset, longest)
            yield offset, length
            begin += length

    def sha256(self, begin: int = 0) -> str:
        hasher, block = hashlib.sha256(), memoryview(noise())
        for offset, length in self.pieces(begin, self.size):
            hasher.update(block[offset:offset + length])
        return hasher.hexdigest()
