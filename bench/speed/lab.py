"""What a workload works with: an origin, servers, and a folder. All end when it does."""

import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from . import client
from .mirror import Mirror
from .origin import Offer, Origin
from .peers import PEERS
from .server import Place, Server
from .system import require, wait_until
from .table import Table

T = TypeVar("T")
S = TypeVar("S", bound=Server)


@dataclass(frozen=True)
class Plan:
    binary: Path
    peers: Sequence[str]
    rounds: int
    seconds: int
    shrink: int  # Large sizes and counts are divided by this.
    server_core: int
    load_core: int
    stores: Path | None


class Lab(ExitStack):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="mm-bench-")))
        self.origin = Origin()
        self.push(self.origin)

    def scaled(self, amount: int) -> int:
        return amount // self.plan.shrink

    def place(self, address: str = "127.0.0.1", cores: Sequence[int] = ()) -> Place:
        """On the server's core, unless others are given."""
        return Place(Path(tempfile.mkdtemp(dir=self.folder)),
                     tuple(cores) or (self.plan.server_core,), address, self.origin.url)

    def own(self, server: S) -> S:
        self.callback(server.stop, signal.SIGKILL)
        return server

    def start(self, server: S) -> S:
        self.own(server).start()
        return server

    def mirror(self, *flags: str, place: Place | None = None) -> Mirror:
        """Not started yet."""
        mirror = self.own(Mirror(place or self.place(), self.plan.binary))
        mirror.flags += flags
        return mirror

    def everyone(self, *flags: str, among: Sequence[str] = tuple(PEERS),
                 address: str = "127.0.0.1", both_cores: bool = False) -> list[Server]:
        """modelmirror with these flags, and then the peers, all started."""
        cores = [self.plan.server_core, self.plan.load_core] if both_cores else []
        servers: list[Server] = [self.mirror(*flags, place=self.place(address, cores))]
        servers += [PEERS[name](self.place(address, cores))
                    for name in self.plan.peers if name in among]
        return [self.start(server) for server in servers]

    def stored(self, size: int, servers: Sequence[Server]) -> Offer:
        """A file that each of the servers has been seen to serve rightly by itself."""
        offer = self.origin.offer(size)
        expected = offer.content.sha256()

        def is_hit(server: Server) -> bool:
            asked = self.origin.requests
            require(client.sha256(server, offer.url) == expected, f"{server.name} sent wrong bytes")
            return self.origin.requests == asked

        for server in servers:
            wait_until(lambda: is_hit(server), f"{server.name} to store a file")
            if isinstance(server, Mirror):
                server.wait_for_fills()
        os.sync()
        return offer

    def turns(self, contestants: Sequence[T]) -> Iterator[T]:
        """Each of them once in every round, so that a slow spell of the machine hits all alike."""
        for _ in range(self.plan.rounds):
            yield from contestants

    def hit_turns(self, contestants: Sequence[T]) -> Iterator[T]:
        """The same, failing if the origin is asked for anything."""
        for contestant in self.turns(contestants):
            asked = self.origin.requests
            yield contestant
            require(self.origin.requests == asked, "what should be a hit went to the origin")


def against_peers(table: Table, *columns: str) -> Table:
    table.compare("modelmirror to the best peer", Mirror.name,
                  [peer.name for peer in PEERS.values()], columns)
    return table
