"""Whole jobs against a distant HTTPS origin, with and without a mirror."""

import json
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import client
from .content import KIB, MIB, Content, format_size, noise
from .distance import Distance
from .job import Step
from .lab import Lab
from .origin import Origin
from .system import run, self_signed
from .table import Figures, Table

ROUND_TRIP = 0.04
JOB = [sys.executable, "-I", str(Path(__file__).with_name("job.py"))]

Threads = list[list[Step]]


@dataclass(frozen=True)
class File:
    url: str
    content: Content

    def head(self) -> Step:
        return Step(method="HEAD", url=self.url, headers={}, crc32=0)

    def get(self, part: range | None = None) -> Step:
        fields = {"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {}
        part, crc32 = part or range(self.content.size), 0
        for offset, length in self.content.pieces(part.start, part.stop):
            crc32 = zlib.crc32(noise()[offset:offset + length], crc32)
        return Step(method="GET", url=self.url, headers=fields, crc32=crc32)


class Site:
    """A host that redirects some files to a CDN, and the map of a mirror for it."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.certificate, key = self_signed(lab.place().folder, "127.0.0.1")
        self.origin = Origin(identity=(self.certificate, key))
        lab.push(self.origin)
        self.links = [lab.enter_context(Distance(self.origin.port, ROUND_TRIP)) for _ in range(2)]
        self.host, self.cdn = (f"https://127.0.0.1:{link.port}" for link in self.links)
        self.pins: dict[str, object] = {}
        self.rules: list[object] = [{"match": f"{self.host}/api/**", "action": "pass"},
                                    {"match": f"{self.host}/**", "action": "mirror"}]

    def add(self, size: int, on_cdn: bool = False, pinned: bool = False, folder: str = "") -> File:
        content = self.origin.offer(size, folder=folder).content
        path = content.name
        if on_cdn:
            path = "/linked" + content.name
            self.origin.redirects[path] = self.cdn + content.name
        if pinned:
            self.pins[self.host + path] = {"sha256": content.sha256(), "size": size}
        return File(self.host + path, content)

    def model_folder(self, count: int, pinned: bool = False) -> list[File]:
        return [self.add(300 * KIB, True, pinned) if number % 4 == 0
                else self.add(4 * KIB, False, pinned) for number in range(count)]

    def connections(self) -> int:
        return sum(len(link.opened) for link in self.links)


def seconds_of(*command: str | Path) -> float:
    began = time.monotonic()
    run(*command)
    return time.monotonic() - began


def served(site: Site, job: list[str]) -> Figures:
    """Through `serve`, first with an empty store."""
    lab = site.lab
    mirror = lab.mirror("--upstream-ca", str(site.certificate),
                        place=lab.place(cores=[lab.plan.server_core, lab.plan.load_core]))
    mirror.mappings, mirror.rules = site.pins, site.rules
    mirror.start()
    roots = mirror.write("ca.pem", client.read(mirror, "/ca.pem").decode())
    command = ["env", f"https_proxy={mirror.url}", f"SSL_CERT_FILE={roots}", *job]
    before = site.connections()
    figures = {"Cold, s": seconds_of(*command), "Connections": site.connections() - before}
    figures["Warm, s"] = seconds_of(*command)
    mirror.stop()
    return figures


def locked(site: Site, job: list[str]) -> Figures:
    """Under `run`, whose start and end count too."""
    folder = site.lab.place().folder
    (folder / "lock.json").write_text(json.dumps({"version": 1, "mappings": site.pins}))
    command = ["env", f"HOME={folder}", str(site.lab.plan.binary), "run", "--strict",
               "--map", f"{folder}/lock.json", "--data-dir", f"{folder}/data",
               "--allow-upstream", "127.0.0.1", "--upstream-ca", str(site.certificate), "--", *job]
    before = site.connections()
    figures = {"Cold, s": seconds_of(*command), "Connections": site.connections() - before}
    return {**figures, "Warm, s": seconds_of(*command)}


def head_then_get(files: list[File], threads: int) -> Threads:
    return [[step for file in files[first::threads] for step in (file.head(), file.get())]
            for first in range(threads)]


def scattered(file: File) -> Threads:
    """From the end, as a reader of parquet or zip starts."""
    size, piece = file.content.size, 64 * KIB
    return [[file.get(range(start, start + piece))
             for start in range(size - piece, 0, -size // 14)]]


@contextmanager
def on_both_cores(lab: Lab) -> Iterator[None]:
    os.sched_setaffinity(0, {lab.plan.server_core, lab.plan.load_core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, {lab.plan.load_core})


def jobs(lab: Lab) -> Iterator[Table]:
    """Whole jobs against a distant origin"""
    few, many, calls = (max(4, lab.scaled(count)) for count in (24, 200, 40))
    large = lab.scaled(256 * MIB)
    cases: list[tuple[str, Callable[[Site], Threads], Callable[[Site, list[str]], Figures]]] = [
        (f"{few} small files, one by one",
         lambda site: head_then_get(site.model_folder(few), 1), served),
        (f"{many} small files, 8 at once",
         lambda site: head_then_get(site.model_folder(many), 8), served),
        (f"{calls} passed API calls",
         lambda site: [[site.add(200, folder="/api").get()] * calls], served),
        (f"Scattered ranges of a {format_size(2 * large)} file",
         lambda site: scattered(site.add(2 * large, on_cdn=True)), served),
        (f"One pinned {format_size(large)} file",
         lambda site: [[site.add(large, on_cdn=True, pinned=True).get()]], served),
        (f"{many} locked files, one by one",
         lambda site: [[file.get() for file in site.model_folder(many, pinned=True)]], locked)]

    table = Table(f"A round trip takes {1000 * ROUND_TRIP:.0f} ms.")
    with on_both_cores(lab):
        for row, make_steps, through_mirror in lab.turns(cases):
            site = Site(lab)
            steps = site.certificate.with_name("steps.json")
            steps.write_text(json.dumps(make_steps(site)))
            job = [*JOB, str(steps)]
            direct = seconds_of("env", f"SSL_CERT_FILE={site.certificate}", *job)
            figures = through_mirror(site, job)
            table.add(row, {"Cold to direct": figures["Cold, s"] / direct, "Direct, s": direct,
                            **figures})
    yield table
