"""The same work on a small store and on large ones."""

import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import client
from .hits import rates
from .lab import Lab, against_peers
from .load import wrk
from .peers import Nginx
from .server import Server
from .stock import FILE_SIZE, SITE, URL, Stock, body_of, sha256_of
from .system import page_in, require
from .table import Figures, Table

EVICTIONS = 10
DAY = 86400


def milliseconds(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return 1000 * (time.monotonic() - began)


class Case:
    """A server with so many stored files, of which the map pins up to half."""

    def __init__(self, lab: Lab, files: int, mappings: int) -> None:
        self.lab, self.files = lab, files
        self.row = f"{files:,} files, {mappings:,} mappings"
        self.mirror = lab.mirror()
        self.mirror.data = (lab.plan.stores or lab.folder) / f"store-{files}"
        self.mirror.stand_in_for(SITE)
        self.stock = Stock(self.mirror.data)
        # The oldest files are these, which no hit asks for, so eviction costs no hit.
        self.spares = range(-2 * EVICTIONS, 0)

        self.mirror.start()  # It makes the catalog.
        self.mirror.stop()
        step = max(2, files // max(1, mappings))
        mapped = range(0, mappings * step, step)
        if self.stock.stored_bytes() == 0:
            self.stock.add(range(files), mapped, age=DAY)
        self.mirror.mappings = {
            URL % n: {"sha256": sha256_of(n), "sources": [f"{lab.origin.url}/gone/{n}"]}
            for n in mapped}

    def start_full(self) -> float:
        """Seconds from starting the server, with no room to spare, to its first hit."""
        self.mirror.stop()
        self.stock.add([n for n in self.spares if not self.stock.has(n)], range(0), age=365 * DAY)
        self.mirror.flags = ["--max-size", str(self.stock.stored_bytes())]
        os.sync()
        return self.mirror.start() + milliseconds(self.check_one_file) / 1000

    def check_one_file(self) -> None:
        require(client.read(self.mirror, URL % 0) == body_of(0), "wrong bytes")

    def spread(self, count: int) -> range:
        """Files from all over the store. The step is odd, to take in mapped ones and others."""
        step = max(1, self.files // count - 1) | 1
        return range(0, self.files, step)[:count]

    def first_hit_rate(self, count: int) -> float:
        """Asks a server that has just started for each file once."""
        self.mirror.stop(signal.SIGKILL)
        self.mirror.start()
        numbers = self.spread(count)
        self.stock.page_in(numbers)
        urls = [URL % number for number in numbers]
        began = time.monotonic()
        client.ask_for_all(self.mirror, urls, FILE_SIZE)
        return len(urls) / (time.monotonic() - began)

    def hit_rate(self, count: int) -> float:
        numbers = self.spread(count)
        load = wrk(self.mirror, URL, 64, self.lab.plan.seconds, files=len(numbers),
                   stride=numbers.step)
        return load.requests / load.seconds

    def upkeep(self) -> Figures:
        def time_of(path: str) -> float:
            return statistics.median(milliseconds(lambda: self.mirror.api(path)) for _ in range(5))

        def evicting_fill() -> float:
            seconds = client.fetch(self.mirror, self.lab.origin.offer(FILE_SIZE))
            self.mirror.wait_for_fills()
            return 1000 * seconds

        figures = {"Ready, s": self.start_full(),
                   "Resident then, MiB": self.mirror.resident_mib(),
                   "List artifacts, ms": time_of("artifacts?limit=100"),
                   "List mappings, ms": time_of("mappings?limit=100"),
                   "Fill that evicts, ms": statistics.median(
                       evicting_fill() for _ in range(EVICTIONS))}
        require(not all(map(self.stock.has, self.spares)), "the fills evicted nothing")
        return figures


def growth(lab: Lab) -> Iterator[Table]:
    """100,000 and 1,000,000 stored files, with a map of 100,000"""
    few, many = lab.scaled(1000), lab.scaled(100_000)
    cases = [Case(lab, few, 0), Case(lab, many, many), Case(lab, 10 * many, many)]

    upkeep = Table("A store that is full. A list is one page of 100.")
    for case in lab.turns(cases):
        upkeep.add(case.row, case.upkeep())
    yield upkeep

    hits = Table("Hits a second on files of 4 KiB that are in the page cache, 64 connections. "
                 "The smallest store is asked for all that it has.")
    spreads = {"One file": 1, f"Spread over {few:,}": few, f"Spread over {many:,}": many}
    for case in lab.hit_turns(cases):
        # Each has a fresh start, or it would pay for writing down the hits of the one before.
        firsts, rates = {}, {}
        for name, files in spreads.items():
            firsts[files] = case.first_hit_rate(files)
            rates[name] = case.hit_rate(files)
        hits.add(case.row, {**rates, "First since a start": firsts[many],
                            "Peak resident, MiB": case.mirror.peak_resident_mib()})
    for case in cases[1:]:
        hits.compare(f"{case.files:,} to {few:,}", case.row, [cases[0].row], list(spreads))
    yield hits


def spread(lab: Lab) -> Iterator[Table]:
    """Hits spread over 100,000 files of 4 KiB, against nginx"""
    files = lab.scaled(100_000)
    case = Case(lab, files, 0)
    urls: dict[Server, str] = {case.mirror: URL}
    folders: dict[Server, Path] = {case.mirror: case.mirror.data / "blobs/sha256"}
    if "nginx" in lab.plan.peers:
        nginx = lab.start(Nginx(lab.place()))
        urls[nginx], folders[nginx] = lab.origin.url + "/%d.weights", nginx.folder / "cache"
        offers = [lab.origin.offer(FILE_SIZE) for _ in range(files)]
        client.ask_for_all(nginx, [offer.url for offer in offers], FILE_SIZE)
    case.first_hit_rate(files)
    os.sync()

    table = Table(f"{files:,} files, asked for at random on 64 connections.")
    for server in lab.hit_turns(list(urls)):
        # Some hosts drop pages that have been idle for a minute.
        page_in([f"{parent}/{name}" for parent, _, names in os.walk(folders[server])
                 for name in names])
        figures = rates(wrk(server, urls[server], 64, 3 * lab.plan.seconds, files=files), FILE_SIZE)
        table.add(server.name, {**figures, "Resident, MiB": server.resident_mib()})
    yield against_peers(table, *figures)
