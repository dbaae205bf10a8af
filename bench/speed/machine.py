"""What the figures were measured on."""

import os
import platform
import re
from pathlib import Path

from .content import MIB
from .lab import Plan
from .system import counter, run

VERSION_COMMANDS = {"nginx": ("nginx", "-v"), "varnish": ("varnishd", "-V"),
                    "trafficserver": ("traffic_server", "--version")}


def version_from(*command: str | Path) -> str:
    found = re.search(r"\d+\.\d+\.\d+", run(*command))
    return found[0] if found else "of unknown version"


def describe(plan: Plan) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = counter(Path("/proc/meminfo"), "MemTotal") / MIB
    congestion = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    versions = [f"modelmirror {version_from(plan.binary, '--version')}"]
    versions += [f"{peer} {version_from(*VERSION_COMMANDS[peer])}" for peer in plan.peers]
    return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
            f"{memory:.0f} GiB, Linux {platform.release()}, {congestion} congestion control.\n"
            f"{', '.join(versions)}.\n"
            f"Rounds: {plan.rounds}. Seconds of load in each: {plan.seconds}.")
