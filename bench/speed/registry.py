"""Pulls of an image: direct, through modelmirror, and through a registry that caches another."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import client
from .content import MIB, format_size
from .distance import Distance
from .distant import ROUND_TRIP, on_both_cores, seconds_of
from .fills import touch_free_memory
from .image import Image
from .lab import Lab
from .machine import version_from
from .server import Place, Server
from .system import require, self_signed, wait_until
from .table import Figures, Table

HOST = "registry.test"  # skopeo uses no proxy for loopback, and a path cannot name a port.
REPOSITORY = "acme/tiny"
TAGGED = f"{REPOSITORY}:latest"
LAYERS = (128 * MIB, 64 * MIB, 48 * MIB, 16 * MIB)
COLD, WARM = "Cold, s", "Warm, s"


class Registry(Server):
    """With an identity, it speaks TLS. With a remote, it is a pull-through cache of that."""

    name = "docker-registry"

    def __init__(self, place: Place, roots: Path, identity: tuple[Path, Path] | None,
                 remote: str = "") -> None:
        super().__init__(place)
        self.roots, self.identity, self.remote = roots, identity, remote

    def configure(self) -> list[str]:
        # skopeo speaks HTTP/1.1. On HTTP/2, a cache's layers would share one window.
        http: dict[str, object] = {"addr": self.endpoint, "http2": {"disabled": True}}
        if self.identity:
            http["tls"] = {"certificate": str(self.identity[0]), "key": str(self.identity[1])}
        settings = {"version": "0.1", "log": {"level": "error"}, "http": http,
                    "storage": {"filesystem": {"rootdirectory": str(self.folder / "data")},
                                "cache": {"blobdescriptor": "inmemory"}},
                    "proxy": {"remoteurl": self.remote}}
        return [self.name, "serve", str(self.write("config.yml", json.dumps(settings)))]

    def variables(self) -> dict[str, str]:
        return {"SSL_CERT_FILE": str(self.roots)}

    def holds(self, image: Image) -> bool:
        links = self.folder / "data/docker/registry/v2/repositories" / REPOSITORY / "_layers/sha256"
        return all((links / blob / "link").exists() for blob in image.blobs)

    def answered(self) -> list[str]:
        """The paths in its access log."""
        return re.findall(r'"(?:GET|HEAD) (\S+) HTTP/', (self.folder / "output.log").read_text())


@dataclass(frozen=True)
class Source:
    """Where skopeo finds the image."""

    prefix: str
    roots: Path | None = None  # None for plain HTTP.
    proxy: str = ""


def skopeo_copy(home: Path, roots: Path | None, *arguments: str, proxy: str = "") -> float:
    """Seconds that it takes, with none of the machine's mirrors, logins or memory of blobs."""
    (home / "registries.conf").touch()
    # Root's skopeo would keep that memory under /var/lib.
    return seconds_of(
        "env", f"HOME={home}", f"XDG_RUNTIME_DIR={home}", "_CONTAINERS_ROOTLESS_UID=1",
        f"SSL_CERT_FILE={roots or ''}", f"https_proxy={proxy}",
        "skopeo", "--insecure-policy", "--registries-conf", home / "registries.conf", "copy",
        "--quiet", *arguments)


class Pulls:
    """An origin that has the image, and the ways to pull it from there."""

    def __init__(self, lab: Lab, image: Image, cores: Sequence[int], round_trip: float) -> None:
        """With `cores`, the origin and the caches all run on those."""
        self.lab, self.image, self.cores = lab, image, cores
        self.identity = self_signed(lab.place().folder, "127.0.0.1", HOST)
        self.roots = self.identity[0]
        self.origin = lab.start(Registry(lab.place(cores=cores or [lab.plan.load_core]),
                                         self.roots, self.identity))
        skopeo_copy(lab.place().folder, self.roots, f"dir:{image.folder}",
                    f"docker://{self.origin.endpoint}/{TAGGED}")
        self.endpoint = self.origin.endpoint
        if round_trip:
            link = lab.enter_context(Distance(self.origin.port, round_trip))
            self.endpoint = f"127.0.0.1:{link.port}"

    def pull(self, source: Source) -> float:
        home = self.lab.place().folder
        os.sync()
        touch_free_memory(self.lab.scaled(4 * sum(LAYERS)))
        seconds = skopeo_copy(home, source.roots, f"--src-tls-verify={source.roots is not None}",
                              f"docker://{source.prefix}/{TAGGED}", f"dir:{home}/image",
                              proxy=source.proxy)
        require(self.image.is_in(home / "image"), f"{source.prefix} gave another image")
        shutil.rmtree(home)
        return seconds

    def direct(self) -> float:
        return self.pull(Source(self.endpoint, self.roots))

    def cold_and_warm(self, cache: Server, source: Source, settle: Callable[[], None]) -> Figures:
        cold = self.pull(source)
        settle()
        before = len(self.origin.answered())
        warm = self.pull(source)
        asked = self.origin.answered()[before:]
        require(not any("/blobs/" in path for path in asked),
                f"{cache.name} asked the origin for a layer that it should have had: {asked}")
        cache.stop()
        shutil.rmtree(cache.folder)
        return {COLD: cold, WARM: warm, "Upstream requests when warm": len(asked)}

    def through_modelmirror(self, with_tls: bool) -> Figures:
        mirror = self.lab.mirror("--upstream-ca", str(self.roots),
                                 "--connect-to", f"{HOST}:443:{self.endpoint}",
                                 place=self.lab.place(cores=self.cores))
        mirror.rules = [{"match": f"https://{HOST}/**", "action": "mirror"}]
        mirror.start()
        source = Source(f"{mirror.endpoint}/{HOST}")
        if with_tls:
            roots = mirror.write("ca.pem", client.read(mirror, "/ca.pem").decode())
            source = Source(HOST, roots, mirror.url)
        return self.cold_and_warm(mirror, source, mirror.wait_for_fills)

    def through_registry(self, with_tls: bool) -> Figures:
        cache = self.lab.start(Registry(self.lab.place(cores=self.cores), self.roots,
                                        self.identity if with_tls else None,
                                        f"https://{self.endpoint}"))
        return self.cold_and_warm(
            cache, Source(cache.endpoint, self.roots if with_tls else None),
            lambda: wait_until(lambda: cache.holds(self.image), f"{cache.name} to store the image"))

    def table(self, caption: str) -> Table:
        pairs = {"HTTP": ("modelmirror as a registry, HTTP", "Pull-through cache, HTTP"),
                 "TLS": ("modelmirror as a proxy, TLS", "Pull-through cache, TLS")}
        ways = {row: partial(way, leg == "TLS") for leg, rows in pairs.items()
                for row, way in zip(rows, (self.through_modelmirror, self.through_registry))}
        table = Table(caption)
        self.direct()  # The first pull pays for loading skopeo.
        for row in self.lab.turns(["Direct", *ways]):
            table.add(row, ways[row]() if row in ways else {COLD: self.direct()})
        for leg, (ours, theirs) in pairs.items():
            table.compare(f"modelmirror to direct, {leg}", ours, ["Direct"], [COLD])
            table.compare(f"modelmirror to the cache, {leg}", ours, [theirs], [COLD, WARM])
        return table


def pulls(lab: Lab) -> Iterator[Table]:
    """Pulls of a container image, against a pull-through cache"""
    skopeo, registry = (f"{name} {version_from(name, '--version')}"
                        for name in ("skopeo", Registry.name))
    sizes = [lab.scaled(size) for size in LAYERS]
    image = Image(lab.place().folder, sizes)
    yield Pulls(lab, image, [], 0).table(
        f"{skopeo} copies {len(sizes)} layers, {format_size(sum(sizes))} in all, from {registry} "
        "over TLS. A row names what skopeo speaks to the cache. Ratios are of times.")
    with on_both_cores(lab):
        yield Pulls(lab, image, [lab.plan.server_core, lab.plan.load_core], ROUND_TRIP).table(
            f"The same, with a round trip of {1000 * ROUND_TRIP:.0f} ms to the origin, and "
            "everything on both cores.")
