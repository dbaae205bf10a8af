"""Runs workloads, and prints their tables as Markdown."""

import argparse
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import bucket, crowds, dashboard, distant, fills, growth, hits, machine, registry
from .lab import Lab, Plan
from .peers import PEERS
from .system import Failure, Skipped
from .table import Table

WORKLOADS: dict[str, Callable[[Lab], Iterator[Table]]] = {
    "distant": distant.jobs,
    "registry": registry.pulls,
    "hit-4k": hits.small,
    "spread": growth.spread,
    "hit-1m": hits.medium,
    "hit-128m": hits.large,
    "tunnel": hits.in_tunnel,
    "veth": hits.across_veth,
    "cold-reads": hits.beside_cold_reads,
    "cold-capped": fills.capped,
    "cold-open": fills.open_on_one_core,
    "cold-open-2": fills.open_on_two_cores,
    "segments": fills.segments,
    "small-beside-large": fills.small_beside_large,
    "small-tls": fills.small_over_tls,
    "upstream-rate": fills.upstream_rate,
    "idle": crowds.idle,
    "herd": crowds.herd,
    "huge": fills.huge,
    "growth": growth.growth,
    "dashboard": dashboard.calls,
    "fleet": bucket.fleet,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def peer_list(text: str) -> list[str]:
    names = [] if text == "none" else list(dict.fromkeys(text.split(",")))
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(PEERS)}, or none")
    return names


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures modelmirror beside other caches, and prints Markdown tables.",
        epilog="workloads:\n" + "\n".join(f"  {n:20}{w.__doc__}" for n, w in WORKLOADS.items())
        + "\n\nMODELMIRROR names a binary to measure, instead of building build/modelmirror."
        + "\nFiles go under TMPDIR, which should be on a disk with 8 GiB free.")
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="what to run (default: all)")
    add("--peers", type=peer_list, default=list(PEERS), metavar="LIST",
        help=f"some of {','.join(PEERS)}, or none (default: all)")
    add("--rounds", type=positive, metavar="N", help="rounds to take the median of (default 3)")
    add("--seconds", type=positive, metavar="N", help="length of a round of hits (default 2)")
    add("--stores", type=Path, metavar="DIR", help="keep growth's stores here for the next run")
    add("--smoke", action="store_true", help="small sizes and one round, to see that it all runs")
    return parser


def read_arguments() -> tuple[Plan, list[str]]:
    parser = argument_parser()
    given = parser.parse_intermixed_args()
    for name in given.workloads:
        if name not in WORKLOADS:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(WORKLOADS)}")
    binary = Path(os.environ.get("MODELMIRROR") or "build/modelmirror").resolve()
    if not binary.is_file() or not os.access(binary, os.X_OK):
        parser.error(f"{binary} is not a program; set MODELMIRROR to one, or unset it")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("it takes two cores, one for the server and one for the load")
    plan = Plan(binary, given.peers, rounds=given.rounds or (1 if given.smoke else 3),
                seconds=given.seconds or (1 if given.smoke else 2), shrink=64 if given.smoke else 1,
                server_core=cores[0], load_core=cores[1],
                stores=given.stores and given.stores.resolve())
    return plan, given.workloads or list(WORKLOADS)


def measure(name: str, plan: Plan) -> bool:
    """Prints a workload's section. False if it failed."""
    print(f"\n### `{name}`: {WORKLOADS[name].__doc__}", flush=True)
    began = time.monotonic()
    try:
        with Lab(plan) as lab:
            for table in WORKLOADS[name](lab):
                print(f"\n{table.markdown()}", flush=True)
    except Skipped as reason:
        print(f"\nSkipped: {reason}.")
    except (Failure, OSError) as error:
        print(f"\n**Failed:** {error}")
        return False
    print(f"==> {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return True


def main() -> int:
    plan, names = read_arguments()
    # Leaving by an exception stops the servers and removes their files.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.sched_setaffinity(0, {plan.load_core})

    try:
        print(machine.describe(plan))
    except Failure as error:
        sys.exit(f"error: {error}; install it, or leave it out with --peers")
    failed = [name for name in names if not measure(name, plan)]
    if failed:
        print(f"error: no figures from {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
