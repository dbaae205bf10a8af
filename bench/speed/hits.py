"""Workloads of files that are stored already."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import client
from .content import GIB, KIB, MIB, format_size
from .lab import Lab, against_peers
from .load import Load, curl, wrk
from .origin import Offer
from .peers import NginxWithTls
from .server import Server
from .system import drop_from_page_cache
from .table import Figures, Table
from .veth import veth_pair

# Sizes, and the connections that ask for each.
SMALL, MEDIUM, LARGE = (4 * KIB, 64), (MIB, 32), (128 * MIB, 4)


def rates(load: Load, size: int) -> Figures:
    unit, work = ("requests", load.requests) if size < MIB else ("MiB", load.received / MIB)
    # CPU time comes in ticks, and a very short run may see none.
    return {f"{unit}/s": work / load.seconds,
            f"{unit} per CPU second": work / max(load.cpu_seconds, 0.01)}


def race(lab: Lab, servers: Sequence[Server], size: int, connections: int,
         launcher: Sequence[str] = ()) -> Table:
    offer = lab.stored(size, servers)
    table = Table(f"One file of {format_size(size)}, {connections} connections.")
    for server in lab.hit_turns(servers):
        load = wrk(server, offer.url, connections, lab.plan.seconds, launcher=launcher)
        figures = rates(load, size)
        table.add(server.name, figures)
    return against_peers(table, *figures)


def small(lab: Lab) -> Iterator[Table]:
    """Hits on a 4 KiB file"""
    yield race(lab, lab.everyone(), *SMALL)


def medium(lab: Lab) -> Iterator[Table]:
    """Hits on a 1 MiB file"""
    yield race(lab, lab.everyone(), *MEDIUM)


def large(lab: Lab) -> Iterator[Table]:
    """Hits on a 128 MiB file"""
    yield race(lab, lab.everyone(), *LARGE)


def across_veth(lab: Lab) -> Iterator[Table]:
    """Large hits across a veth pair"""
    link = lab.enter_context(veth_pair())
    servers = lab.everyone("--allow-client", f"{link.near}/32", "--allow-client", f"{link.far}/32",
                           address=link.near)
    for size, connections in (MEDIUM, LARGE):
        yield race(lab, servers, size, connections, link.launcher)


def in_tunnel(lab: Lab) -> Iterator[Table]:
    """Large hits inside an intercepted tunnel, against nginx over TLS"""
    site = lab.origin.url.replace("http:", "https:")
    mirror = lab.mirror()
    mirror.stand_in_for(site)
    mirror.start()
    nginx = lab.start(NginxWithTls(lab.place()))
    authority = mirror.write("ca.pem", client.read(mirror, "/ca.pem").decode())
    ways: dict[Server, tuple[str, list[str | Path]]] = {
        mirror: (site, ["--proxy", mirror.url, "--cacert", authority]),
        nginx: (f"https://{nginx.tls_endpoint}", ["--cacert", nginx.certificate])}

    def download(server: Server, offer: Offer, times: int) -> Load:
        base, options = ways[server]
        return curl(server, base + offer.content.name, offer.size, *options, "--http1.1",
                    "--tls13-ciphers", "TLS_AES_128_GCM_SHA256", times=times, connections=4)

    for size in (MIB, 128 * MIB):
        offer = lab.origin.offer(size)
        for server in ways:
            download(server, offer, 1)
        mirror.wait_for_fills()
        table = Table(f"One file of {format_size(size)}, 4 connections.")
        for server in lab.hit_turns(list(ways)):
            times = max(4, lab.scaled(lab.plan.seconds * GIB) // size)
            figures = rates(download(server, offer, times), size)
            table.add(server.name, figures)
        yield against_peers(table, *figures)


def keep_reading(server: Server, offers: Sequence[Offer], forget: Sequence[Path],
                 enough: threading.Event) -> None:
    for offer in itertools.cycle(offers):
        for file in forget:
            drop_from_page_cache(file)
        client.fetch(server, offer)
        if enough.is_set():
            return


def beside_cold_reads(lab: Lab) -> Iterator[Table]:
    """Small hits beside large files that are not in the page cache"""
    servers = lab.everyone(among=["nginx"])  # The others do not use the page cache.
    hot = lab.stored(4 * KIB, servers)
    size = lab.scaled(128 * MIB)
    offers = [lab.stored(size, servers) for _ in range(4)]

    def p99(server: Server) -> float:
        return wrk(server, hot.url, 8, lab.plan.seconds).p99_ms

    def p99_beside_reads(server: Server, forget: Sequence[Path]) -> float:
        enough = threading.Event()
        with ThreadPoolExecutor() as pool:
            reader = pool.submit(keep_reading, server, offers, forget, enough)
            try:
                return p99(server)
            finally:
                enough.set()
                reader.result()

    table = Table("The 99th percentile of 4 KiB hits on 8 connections, while one more client "
                  f"reads files of {format_size(size)}.")
    for server in lab.hit_turns(servers):
        files = [file for file in server.folder.rglob("*")
                 if size <= file.stat().st_size < size + 4 * KIB]
        for offer in offers:
            client.fetch(server, offer)
        alone, warm = p99(server), p99_beside_reads(server, [])
        read_before, began = server.disk_read_mib(), time.monotonic()
        cold = p99_beside_reads(server, files)
        disk_rate = (server.disk_read_mib() - read_before) / (time.monotonic() - began)
        table.add(server.name, {"Beside cold reads, ms": cold, "Beside warm reads, ms": warm,
                                "Alone, ms": alone, "Cold reads from disk, MiB/s": disk_rate})
    yield table
