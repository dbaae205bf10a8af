"""Workloads of files that have to be fetched."""

import mmap
import os
import signal
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from . import client
from .content import GIB, KIB, MIB, format_size
from .lab import Lab, against_peers
from .load import curl
from .mirror import Mirror
from .origin import Offer
from .peers import Nginx, NginxWithTls
from .server import Server
from .system import Failure, require
from .table import Figures, Table

SYSTEM_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")


def touch_free_memory(size: int) -> None:
    """A hypervisor takes idle pages back, and whoever draws those runs at a third of the rate."""
    mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE).close()


def race(lab: Lab, servers: Sequence[Server], size: int, rate: int, caption: str) -> Table:
    lab.stored(4 * KIB, servers)  # A server's first request pays for its start.
    table = Table(caption)
    for server in lab.turns(servers):
        offer = lab.origin.offer(size, rate)
        os.sync()
        touch_free_memory(5 * size)
        load = curl(server, offer.url, size, "--proxy", server.url)
        sent_at, upkeep = time.monotonic(), {}
        if isinstance(server, Mirror):
            server.wait_for_fills()
            upkeep = {"Hashed and synced, ms later": 1000 * (time.monotonic() - sent_at)}
        table.add(server.name, {"MiB/s": size / MIB / load.seconds,
                                "Upstream requests": len(offer.starts),
                                "Extra upstream bytes, %": offer.extra_percent, **upkeep})
    return against_peers(table, "MiB/s")


def capped(lab: Lab) -> Iterator[Table]:
    """A cold file from an origin that limits each connection"""
    size = lab.scaled(128 * MIB)
    yield race(lab, lab.everyone(), size, 16 * MIB,
               f"One file of {format_size(size)}, at 16 MiB/s a connection.")


def open_race(lab: Lab, both_cores: bool) -> Table:
    size = lab.scaled(200 * MIB)
    table = race(lab, lab.everyone(both_cores=both_cores), size, 0,
                 f"One file of {format_size(size)}. Only modelmirror hashes it.")
    table.compare("modelmirror to nginx", Mirror.name, [Nginx.name], ["MiB/s"])
    return table


def open_on_one_core(lab: Lab) -> Iterator[Table]:
    """A cold file from an origin with no limit"""
    yield open_race(lab, both_cores=False)


def open_on_two_cores(lab: Lab) -> Iterator[Table]:
    """The same, with the servers free to use the load's core too"""
    yield open_race(lab, both_cores=True)


def segments(lab: Lab) -> Iterator[Table]:
    """What parallel segments cost upstream"""
    mirror = lab.start(lab.mirror())
    table = Table("One cold file, from an origin that limits each connection.")
    for size, rate in lab.turns([(16 * MIB, 2 * MIB), (64 * MIB, 16 * MIB), (512 * MIB, 64 * MIB)]):
        offer = lab.origin.offer(lab.scaled(size), rate)
        seconds = client.fetch(mirror, offer)
        mirror.wait_for_fills()
        require(client.sha256(mirror, offer.url) == offer.content.sha256(), "wrong bytes")
        table.add(f"{format_size(offer.size)} at {format_size(rate)}/s",
                  {"Extra upstream bytes, %": offer.extra_percent,
                   "Upstream requests": len(offer.starts), "MiB/s": offer.size / MIB / seconds})
    yield table


def fetch_until_stopped(mirror: Mirror, offer: Offer) -> None:
    with suppress(Failure, ConnectionError):
        client.fetch(mirror, offer)


def small_files_beside(lab: Lab, mirror: Mirror, fills: int) -> Figures:
    offers = [lab.origin.offer(GIB, 4 * MIB) for _ in range(fills)]
    with ThreadPoolExecutor(max(1, fills)) as pool:
        try:
            readers = [pool.submit(fetch_until_stopped, mirror, offer) for offer in offers]
            time.sleep(1 if fills else 0)  # They open their segments.
            before, connections = [offer.sent for offer in offers], lab.origin.sending
            waits = []
            for _ in range(20):
                waits.append(1000 * client.fetch(mirror, lab.origin.offer(4 * KIB)))
                time.sleep(0.05 if fills else 0)
            shares = [offer.sent - sent for offer, sent in zip(offers, before)]
            require(not any(reader.done() for reader in readers), "a large fill broke off")
        finally:
            mirror.stop(signal.SIGKILL)
    figures = {"Worst wait, ms": max(waits), "Median wait, ms": statistics.median(waits)}
    if fills:
        figures["Upstream connections"] = connections
        figures["Slowest fill to fastest"] = min(shares) / max(1, *shares)
    return figures


def small_beside_large(lab: Lab) -> Iterator[Table]:
    """A small cold file beside large fills from the same host"""
    table = Table("20 cold files of 4 KiB in turn. The large fills get 4 MiB/s a connection.")
    cases: list[tuple[str, int, list[str]]] = [
        ("Alone", 0, []), ("Beside 4 fills", 4, []), ("Beside 16 fills", 16, []),
        ("Beside 4 fills, `--upstream-rate 8M`", 4, ["--upstream-rate", "8M"])]
    for row, fills, flags in lab.turns(cases):
        table.add(row, small_files_beside(lab, lab.start(lab.mirror(*flags)), fills))
    yield table


def small_over_tls(lab: Lab) -> Iterator[Table]:
    """Many small cold files"""
    front = lab.start(NginxWithTls(lab.place(cores=[lab.plan.load_core])))
    mirror = lab.mirror()
    roots = mirror.write("roots.pem", SYSTEM_ROOTS.read_text() + front.certificate.read_text())
    mirror.flags += ["--upstream-ca", str(roots)]
    mirror.start()
    count = max(2, lab.scaled(100))
    table = Table(f"{count} cold files of 4 KiB in turn, from nginx, with the system's roots.")
    for row, base in lab.turns([("HTTP", f"http/{front.endpoint}"),
                                ("HTTPS", f"https/{front.tls_endpoint}")]):
        cpu_before, waits = mirror.cpu_seconds(), []
        for _ in range(count):
            target = f"/{base}{lab.origin.offer(4 * KIB).content.name}"
            began = time.monotonic()
            require(len(client.read(mirror, target)) == 4 * KIB, "a file was cut short")
            waits.append(1000 * (time.monotonic() - began))
        mirror.wait_for_fills()
        table.add(row, {"Median wait, ms": statistics.median(waits),
                        "CPU for a file, ms": 1000 * (mirror.cpu_seconds() - cpu_before) / count})
    yield table


def upstream_rate(lab: Lab) -> Iterator[Table]:
    """How closely --upstream-rate holds"""
    limit = 32 * MIB
    mirror = lab.start(lab.mirror("--upstream-rate", str(limit)))
    total = lab.scaled(96 * MIB)
    table = Table(f"{format_size(total)} in all, under a limit of {format_size(limit)}/s.")
    for fills in lab.turns([1, 4]):
        offers = [lab.origin.offer(total // fills) for _ in range(fills)]
        began = time.monotonic()
        with ThreadPoolExecutor(fills) as pool:
            list(pool.map(lambda offer: client.fetch(mirror, offer), offers))
        seconds = time.monotonic() - began
        table.add("One fill" if fills == 1 else f"{fills} fills",
                  {"To clients, MiB/s": total / MIB / seconds,
                   "From the origin, MiB/s": sum(offer.sent for offer in offers) / MIB / seconds})
    yield table


def huge(lab: Lab) -> Iterator[Table]:
    """A 5 GiB file whose transfer is cut past 4 GiB"""
    size, cut = lab.scaled(5 * GIB), lab.scaled(4 * GIB + 512 * MIB)
    mirror = lab.start(lab.mirror())
    offer = lab.origin.offer(size, cut_at=cut)
    expected = offer.content.sha256()

    def checked_rate(what: str) -> float:
        began = time.monotonic()
        require(client.sha256(mirror, offer.url) == expected, f"{what} had the wrong hash")
        return size / MIB / (time.monotonic() - began)

    cold = checked_rate("the fill")
    require(offer.cut_at is None, "the transfer was never cut")
    require(offer.starts.count(0) == 1, "the fill started again instead of resuming")
    mirror.wait_for_fills()
    asked = lab.origin.requests
    warm = checked_rate("the hit")
    require(client.sha256(mirror, offer.url, f"Range: bytes={cut}-") == offer.content.sha256(cut),
            "the range after the cut had the wrong hash")
    require(lab.origin.requests == asked, "the file was not stored")

    table = Table(f"{format_size(size)}, cut at {format_size(cut)}, once. The client checks the "
                  "SHA-256 of the fill, of a hit, and of the range after the cut.")
    table.add(mirror.name, {"Peak resident, MiB": mirror.peak_resident_mib(), "Fill, MiB/s": cold,
                            "Hit, MiB/s": warm, "Upstream requests": len(offer.starts),
                            "Extra upstream bytes, %": offer.extra_percent})
    yield table
