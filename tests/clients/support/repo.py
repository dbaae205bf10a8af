"""What a repository on the Hub holds."""

import hashlib
from dataclasses import dataclass
from typing import Optional

from .basics import sha256

LFS_SUFFIXES = (".bin", ".parquet", ".ckpt", ".gguf")


def git_blob_id(data):
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


@dataclass(frozen=True)
class Huge:
    """A file that is only ever described."""
    size: int


@dataclass(frozen=True)
class Blob:
    data: Optional[bytes]
    size: int
    sha256: Optional[str]  # Only LFS files have one.

    @staticmethod
    def of(path, data):
        if isinstance(data, Huge):
            return Blob(None, data.size, sha256(b"%d" % data.size))
        return Blob(data, len(data), sha256(data) if path.endswith(LFS_SUFFIXES) else None)

    @property
    def pointer(self):
        return (f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.sha256}\n"
                f"size {self.size}\n").encode()

    @property
    def git_id(self):
        return git_blob_id(self.pointer if self.sha256 else self.data)

    @property
    def etag(self):
        return self.sha256 or self.git_id

    @property
    def xet_hash(self):
        """Looks like the SHA-256, and is not."""
        return sha256(b"xet " + self.sha256.encode())


class Repo:
    def __init__(self, name, kind, access, readers):
        self.name = name
        self.kind = kind  # model, dataset or space
        self.access = access  # public, gated or private
        self.readers = set(readers)
        self.commits = {}
        self.refs = {}
        self.about = {}  # More fields of its description, such as cardData.

    @property
    def prefix(self):
        """What its files' paths start with."""
        return f"/{self.name}" if self.kind == "model" else f"/{self.kind}s/{self.name}"

    @property
    def api(self):
        return f"/api/{self.kind}s/{self.name}"

    @property
    def head(self):
        return self.refs["main"]

    def commit(self, files, ref="main"):
        """Adds or replaces files, starting from main, and moves the ref there."""
        blobs = dict(self.commits.get(self.refs.get("main"), {}))
        blobs.update({path: Blob.of(path, data) for path, data in files.items()})
        commit = git_blob_id(f"{self.api} {len(self.commits)}".encode())
        self.commits[commit], self.refs[ref] = blobs, commit
        return commit

    def resolve(self, revision):
        return revision if revision in self.commits else self.refs.get(revision)

    def blobs(self, revision="main"):
        return self.commits[self.resolve(revision)]

    def files(self, revision="main"):
        return {path: blob.data for path, blob in self.blobs(revision).items()}

    def entries(self, commit):
        """The recursive tree listing: folders, then files."""
        blobs = self.commits[commit]
        folders = {path[:at] for path in blobs for at, letter in enumerate(path) if letter == "/"}
        return [{"type": "directory", "oid": git_blob_id(path.encode()), "size": 0, "path": path}
                for path in sorted(folders)] + [_entry(path, blobs[path]) for path in sorted(blobs)]


def _entry(path, blob):
    entry = {"type": "file", "oid": blob.git_id, "size": blob.size}
    if blob.sha256:
        entry["lfs"] = {"oid": blob.sha256, "size": blob.size, "pointerSize": len(blob.pointer)}
        entry["xetHash"] = blob.xet_hash
    return {**entry, "path": path}
