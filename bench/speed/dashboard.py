"""What the dashboard asks of the admin API, on a large store."""

import statistics
from collections.abc import Iterator

from .growth import DAY, milliseconds
from .lab import Lab
from .stock import URL, Stock, sha256_of
from .system import require
from .table import Table


def calls(lab: Lab) -> Iterator[Table]:
    """The dashboard's calls at 100,000 artifacts"""
    files = lab.scaled(100_000)
    mirror = lab.mirror()
    mirror.start()  # It makes the catalog.
    mirror.stop()
    Stock(mirror.data).add(range(files), range(0), age=DAY)
    mirror.start()

    # Each with how many it must find. The oldest file is the last that a search comes to.
    pages = {"First page": ("", 50),
             "A page near the end": ("cursor=100", 50),
             "A word that all have": ("q=weights", 50),
             "Two words that one has": ("q=models+/0.weights", 1),
             "The start of a hash": (f"q={sha256_of(0)[:12]}", 1),
             "Largest first": ("sort=size", 50),
             "A word that all have, most hits first": ("q=weights&sort=hits", 50),
             "The versions of one URL": (f"url={URL % 0}", 1)}
    table = Table("One page of 50 artifacts, each round the median of 5 calls.")
    for row, (query, count) in lab.turns(list(pages.items())):
        def ask() -> None:
            found = mirror.api(f"artifacts?limit=50&{query}")["items"]
            require(len(found) == count, f"{query} found {len(found)} and not {count}")
        table.add(row, {"ms": statistics.median(milliseconds(ask) for _ in range(5))})
    yield table
