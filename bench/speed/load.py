"""Load from wrk and curl."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from .server import Server
from .system import require, run

SCRIPT = Path(__file__).with_name("load.lua")


@dataclass(frozen=True)
class Load:
    """What a server did under load."""

    requests: int
    received: int
    seconds: float
    cpu_seconds: float
    p99_ms: float = 0


def wrk(server: Server, url: str, connections: int, seconds: int, *, files: int = 1,
        stride: int = 1, launcher: Sequence[str] = ()) -> Load:
    """Asks for `url` by proxy. A %d in it is one of `files` multiples of `stride`, at random."""
    seed = time.time_ns() % 2**31
    cpu_before = server.cpu_seconds()
    output = run(*launcher, "wrk", "--threads=1", f"--connections={connections}",
                 f"--duration={seconds}s", "--timeout=30s", f"--script={SCRIPT}", server.url,
                 "--", url, urlsplit(url).netloc, str(files), str(stride), str(seed))
    cpu_seconds = server.cpu_seconds() - cpu_before
    requests, received, microseconds, p99, errors = map(int, output.splitlines()[-1].split())
    require(received and not errors, f"{server.name} failed {errors} of {requests} requests")
    return Load(requests, received, microseconds / 1e6, cpu_seconds, p99 / 1e3)


def curl(server: Server, url: str, size: int, *options: str | Path, times: int = 1,
         connections: int = 1) -> Load:
    """Downloads a file some number of times."""
    urls = server.write("curl.conf", f'url = "{url}"\noutput = "/dev/null"\n' * times)
    parallel = ["--parallel", "--parallel-immediate", "--parallel-max", str(connections)]
    cpu_before, began = server.cpu_seconds(), time.monotonic()
    output = run("curl", "--disable", "--fail", "--no-progress-meter", "--config", urls,
                 "--write-out", r"%{size_download} %{time_total}\n",
                 *(parallel if connections > 1 else []), *options)
    seconds = time.monotonic() - began
    transfers = [line.split() for line in output.splitlines()]
    require([int(got) for got, _ in transfers] == [size] * times, f"{server.name} sent too little")
    if times == 1:  # Starting curl would be a large part of it.
        seconds = float(transfers[0][1])
    return Load(times, times * size, seconds, server.cpu_seconds() - cpu_before)
