"""A container image of noise, as a folder that skopeo reads as `dir:`."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Sequence
from pathlib import Path

from .content import Content, noise

MEDIA = "application/vnd.oci.image"


def archive_of(content: Content) -> bytes:
    data = b"".join(noise()[offset:offset + length]
                    for offset, length in content.pieces(0, content.size))
    member = tarfile.TarInfo(content.name)
    member.size = content.size
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


class Image:
    def __init__(self, folder: Path, layer_sizes: Sequence[int]) -> None:
        self.folder = folder
        self.blobs: list[str] = []  # Their SHA-256, which is also their name in the folder.
        layers, contents = [], []
        for number, size in enumerate(layer_sizes):
            archive = archive_of(Content(f"{number}.weights", size))
            contents.append(f"sha256:{hashlib.sha256(archive).hexdigest()}")
            # Noise does not shrink, but skopeo would compress a bare archive as it pushed it.
            layers.append(self._add("layer.v1.tar+gzip", gzip.compress(archive, 0, mtime=0)))
        config = {"architecture": "amd64", "os": "linux",
                  "rootfs": {"type": "layers", "diff_ids": contents}}
        self.manifest = json.dumps({
            "schemaVersion": 2, "mediaType": f"{MEDIA}.manifest.v1+json", "layers": layers,
            "config": self._add("config.v1+json", json.dumps(config).encode())})
        (folder / "manifest.json").write_text(self.manifest)

    def _add(self, kind: str, data: bytes) -> dict[str, object]:
        digest = hashlib.sha256(data).hexdigest()
        (self.folder / digest).write_bytes(data)
        self.blobs.append(digest)
        return {"mediaType": f"{MEDIA}.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    def is_in(self, folder: Path) -> bool:
        """Whether skopeo, which checks each blob against the manifest, has copied it there."""
        return ((folder / "manifest.json").read_text() == self.manifest
                and all((folder / blob).is_file() for blob in self.blobs))
