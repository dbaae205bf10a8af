"""Stocks a data folder directly, as server/store/schema.cpp lays it out. Fetching a million
files would take an hour."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from .content import KIB
from .system import page_in

SITE = "http://models.invalid"  # A rule gives it the origin as its source.
URL = SITE + "/%d.weights"
FILE_SIZE = 4 * KIB

CATALOG_ROWS = """
    INSERT INTO blobs (sha256, size, verified_at)
      SELECT sha256, :size, :now FROM stock ORDER BY sha256;
    INSERT INTO versions (key, sha256, size, visibility, status, etag, last_modified, headers,
                          source, upstream_etag, upstream_last_modified, fetched_at, used_at, kept)
      SELECT key, sha256, :size, 0, 200, '"' || sha256 || '"', :now,
             'Content-Type: application/octet-stream' || char(13, 10),
             key, '', '', :now, :used, kept
      FROM stock;
    INSERT INTO entries (key, audience, version_id, checked_at)
      SELECT key, '', id, :now FROM stock JOIN versions USING (key) ORDER BY key
"""


def body_of(number: int) -> bytes:
    return (b"\0%d" % number).ljust(FILE_SIZE, b"\1")


def sha256_of(number: int) -> str:
    return hashlib.sha256(body_of(number)).hexdigest()


class Stock:
    """The files, by number, of a data folder that a server has made and is not using."""

    def __init__(self, data: Path) -> None:
        self.data = data

    def path_of(self, sha256: str) -> str:
        return f"{self.data}/blobs/sha256/{sha256[:2]}/{sha256}"

    def has(self, number: int) -> bool:
        return os.path.exists(self.path_of(sha256_of(number)))

    def page_in(self, numbers: Iterable[int]) -> None:
        """Brings the catalog and these files into the page cache."""
        page_in([f"{self.data}/catalog.sqlite", *(self.path_of(sha256_of(n)) for n in numbers)])

    def stored_bytes(self) -> int:
        with closing(sqlite3.connect(self.data / "catalog.sqlite")) as catalog:
            return int(catalog.execute("SELECT bytes FROM totals").fetchone()[0])

    def add(self, numbers: Iterable[int], mapped: range, age: float) -> None:
        """`age` is the seconds since they were last used."""
        for prefix in range(256):
            (self.data / f"blobs/sha256/{prefix:02x}").mkdir(exist_ok=True)
        with closing(sqlite3.connect(self.data / "catalog.sqlite")) as catalog, catalog:
            catalog.execute("PRAGMA cache_size = -1000000")
            catalog.execute("CREATE TEMPORARY TABLE stock (key, sha256, kept)")
            catalog.executemany("INSERT INTO stock VALUES (?, ?, ?)",
                                ((URL % n, self._write(n), n in mapped) for n in numbers))
            # Later than every file's time, or the server would hash them again.
            now = int(1000 * time.time()) + 1
            for statement in CATALOG_ROWS.split(";"):
                catalog.execute(statement,
                                {"size": FILE_SIZE, "now": now, "used": now - int(1000 * age)})

    def _write(self, number: int) -> str:
        sha256 = sha256_of(number)
        descriptor = os.open(self.path_of(sha256), os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            os.write(descriptor, body_of(number))
        finally:
            os.close(descriptor)
        return sha256
