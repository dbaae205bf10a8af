"""A network namespace for the load, at the far end of a veth pair."""

import ipaddress
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from .system import Failure, Skipped, run

BENCHMARKING = ipaddress.IPv4Network("198.18.0.0/15")  # RFC 2544


@dataclass(frozen=True)
class Link:
    near: str
    far: str
    launcher: tuple[str, ...]  # Runs a command at the far end.


def unused_subnet() -> ipaddress.IPv4Network:
    routes = json.loads(run("ip", "-json", "-4", "route", "show", "table", "all"))
    taken = [ipaddress.IPv4Network(route["dst"]) for route in routes if route["dst"] != "default"]
    for subnet in BENCHMARKING.subnets(new_prefix=30):
        if not any(map(subnet.overlaps, taken)):
            return subnet
    raise Failure(f"all of {BENCHMARKING} is routed already")


@contextmanager
def veth_pair() -> Iterator[Link]:
    name = f"mmbench{os.getpid()}"
    with ExitStack() as undo:
        try:
            near, far = map(str, unused_subnet().hosts())
            run("ip", "netns", "add", name)
            undo.callback(run, "ip", "netns", "delete", name)
            run("ip", "link", "add", name, "type", "veth", "peer", "name", "far", "netns", name)
            undo.callback(run, "ip", "link", "delete", name)
            run("ip", "address", "add", f"{near}/30", "dev", name)
            run("ip", "link", "set", name, "up")
            run("ip", "-netns", name, "address", "add", f"{far}/30", "dev", "far")
            run("ip", "-netns", name, "link", "set", "far", "up")
        except Failure as error:
            raise Skipped(f"no veth pair could be made, which takes root ({error})") from error
        yield Link(near, far, ("ip", "netns", "exec", name))
