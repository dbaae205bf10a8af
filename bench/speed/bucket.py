"""What a node of a fleet asks of its bucket, and how fast."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path

from . import client
from .content import KIB, MIB, format_size
from .lab import Lab
from .mirror import Mirror
from .server import Place, Server
from .system import Failure, Skipped, require, wait_until
from .table import Figures, Table

KEYS = {"AWS_ACCESS_KEY_ID": "benchmark", "AWS_SECRET_ACCESS_KEY": "benchmark"}


class Minio(Server):
    name = "MinIO"

    def configure(self) -> list[str]:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        clients = Path(os.environ.get("MODELMIRROR_TEST_CLIENTS") or cache / "modelmirror-clients")
        program = shutil.which("minio", path=clients / "minio" / "bin")
        if not program:
            raise Skipped("there is no MinIO; scripts/clients installs it")
        (self.folder / "s3" / "models").mkdir(parents=True)
        return [program, "server", "--address", self.endpoint, str(self.folder / "s3")]

    def variables(self) -> dict[str, str]:
        return {"MINIO_ROOT_USER": "benchmark", "MINIO_ROOT_PASSWORD": "benchmark",
                "MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "HOME": str(self.folder)}

    def is_ready(self) -> bool:
        try:
            return client.read(self, "/minio/health/cluster") is not None
        except Failure:
            return False


class Node(Mirror):
    def __init__(self, lab: Lab, minio: Minio, *flags: str) -> None:
        super().__init__(lab.place(), lab.plan.binary)
        # By name, so that the metrics tell it from the origin.
        self.flags += ["--bucket", "s3://models",
                       "--s3-endpoint", f"http://localhost:{minio.port}", *flags]

    def variables(self) -> dict[str, str]:
        return super().variables() | KEYS

    def wait_for_uploads(self) -> None:
        self.wait_for_fills()
        wait_until(lambda: not self.api("status")["bucket"]["uploads_waiting"], "the uploads", 300)

    def requests(self) -> Figures:
        """In S3's two price classes."""
        page = client.read(self, "/metrics").decode()

        def total(pattern: str) -> int:
            return sum(map(int, re.findall(rf"^modelmirror_{pattern}.*}} (\d+)$", page, re.M)))

        return {"Reads": total('bucket_requests_total{method="(?:GET|HEAD)')
                + total('upstream_requests_total{host="localhost'),
                "Writes": total('bucket_requests_total{method="(?:PUT|POST)')}

    def add_mapping(self, url: str, path: str) -> None:
        token = self.variables()["MODELMIRROR_ADMIN_TOKEN"]
        connection = HTTPConnection(self.endpoint)
        connection.request("POST", "/api/v1/mappings", json.dumps({"url": url, "path": path}),
                           {"Authorization": f"Bearer {token}"})
        require(connection.getresponse().status == 201, "a mapping was refused")
        connection.close()

    def has_path(self, path: str) -> bool:
        try:
            return bool(client.read(self, f"/files/{path}"))
        except Failure:
            return False


def cost(node: Node, work: Callable[[], object], count: int = 1) -> Figures:
    """For each of `count` things. The reads include the node's polling meanwhile."""
    before, began = node.requests(), time.monotonic()
    work()
    took = time.monotonic() - began
    return {"ms": 1000 * took / count,
            **{name: (after - before[name]) / count for name, after in node.requests().items()}}


def through_the_bucket(lab: Lab, table: Table, nodes: tuple[Node, Node], size: int,
                       count: int) -> None:
    writer, reader = nodes
    offers = [lab.origin.offer(size) for _ in range(count)]

    def fetch_and_upload() -> None:
        for offer in offers:
            client.fetch(writer, offer)
        writer.wait_for_uploads()

    table.add(f"Fetch and upload {format_size(size)}", cost(writer, fetch_and_upload, count))
    asked = lab.origin.requests
    table.add(f"Serve {format_size(size)} from the bucket",
              cost(reader, lambda: [client.fetch(reader, offer) for offer in offers], count))
    require(lab.origin.requests == asked, "what should be in the bucket came from the origin")
    reader.wait_for_fills()


def fleet(lab: Lab) -> Iterator[Table]:
    """Two nodes on one bucket in MinIO"""
    minio = lab.start(Minio(Place(lab.place().folder, (lab.plan.load_core,), "127.0.0.1", "")))
    wait_until(minio.is_ready, "MinIO to be ready")
    writer, other = (lab.start(Node(lab, minio)) for _ in range(2))
    table = Table("For each file or change, one after another.")
    for turn in range(lab.plan.rounds):
        reader = lab.own(Node(lab, minio, "--bucket-read-only"))
        table.add("Start a read-only node", {"ms": 1000 * reader.start(), **reader.requests()})
        through_the_bucket(lab, table, (writer, reader), 64 * KIB, lab.scaled(128))
        through_the_bucket(lab, table, (writer, reader), lab.scaled(256 * MIB), 1)
        reader.stop()

        writer.add_mapping(lab.origin.offer(KIB).url, str(turn))
        began = time.monotonic()
        wait_until(lambda: other.has_path(str(turn)), "the mapping to spread")
        table.add("A new mapping is served by another node",
                  {"ms": 1000 * (time.monotonic() - began)})
        writer.wait_for_uploads()
    yield table
