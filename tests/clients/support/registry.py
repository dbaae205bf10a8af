"""A real docker-registry, and what the public ones add: tokens, and blobs on another host."""

import contextlib
import http.client
import json
import re
import secrets
import struct
import subprocess
from dataclasses import dataclass

from .basics import PATIENCE, content, eventually, reserve_port, sha256
from .front import REGISTRIES, USER, relay, user_of
from .installed import program
from .upstream import Response

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
# The others want a token even for what is public.
_WITHOUT_TOKENS = ["registry.ollama.ai", "hf.co", "huggingface.co"]
_PATH = re.compile(r"/v2/(?P<name>.+)/(?P<kind>manifests|blobs|tags|referrers)/(?P<rest>.*)")


@dataclass
class Piece:
    """A blob or a manifest."""
    media_type: str
    data: bytes

    @property
    def hash(self):
        return sha256(self.data)

    @property
    def digest(self):
        return f"sha256:{self.hash}"

    def descriptor(self, **more):
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.data), **more}


def gguf(seed, size=1 << 20):
    """One tensor of floats."""
    head = b"GGUF" + struct.pack("<IQQQ1sIQIQ", 3, 1, 0, 1, b"w", 1, size // 4, 0, 0)
    return head.ljust(64, b"\0") + content(seed, size)


def _json(status, value, headers=()):
    return Response(status, {"Content-Type": "application/json", **dict(headers)},
                    json.dumps(value).encode())


def _error(status, code, headers=()):
    return _json(status, {"errors": [{"code": code, "message": code.lower()}]}, headers)


class Registry:
    """Every host in REGISTRIES has the same repositories."""

    def __init__(self, front, folder):
        self.private = set()  # The repositories that only USER may read.
        self.ollama_keys = set()  # USER's public keys.
        self.has_referrers_api = False
        self._front = front
        self._tokens = {}
        self._referrers = {}
        front.mount([*REGISTRIES, "auth.docker.io"], "^/token$", self._token)
        front.mount(REGISTRIES, "^/v2/", self._answer)

        with reserve_port() as holder:
            self._port = holder.getsockname()[1]
            (settings := folder / "registry.yml").write_text(json.dumps({
                "version": "0.1", "log": {"level": "error", "accesslog": {"disabled": True}},
                "http": {"addr": f"127.0.0.1:{self._port}", "relativeurls": True},
                "storage": {"filesystem": {"rootdirectory": str(folder / "registry")},
                            "delete": {"enabled": True}}}))
            self._process = subprocess.Popen([program("docker-registry"), "serve", settings],
                                             env={}, stdin=subprocess.DEVNULL,
                                             stderr=subprocess.DEVNULL)
            if not eventually(self._is_up):
                self.close()
                raise AssertionError("docker-registry did not start")

    def close(self):
        self._process.kill()
        self._process.wait()

    def call(self, method, target, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, target, body, dict(headers))
            reply = connection.getresponse()
            return Response(reply.status, dict(reply.getheaders()), reply.read())

    def blob(self, name, media_type, data):
        piece = Piece(media_type, data)
        upload = self.call("POST", f"/v2/{name}/blobs/uploads/").headers["Location"]
        assert self.call("PUT", f"{upload}&digest={piece.digest}", data).status == 201
        return piece

    def manifest(self, name, tag, media_type, **fields):
        # No JSON library writes this by default, so a mirror that reformats it changes its digest.
        text = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields},
                          indent=3, separators=(" ,", " : "))
        piece = Piece(media_type, text.encode())
        stored = self.call("PUT", f"/v2/{name}/manifests/{tag or piece.digest}", piece.data,
                           {"Content-Type": media_type})
        assert stored.status == 201, stored
        return piece

    def image(self, name, tag, weights, architecture="amd64", **fields):
        """Returns its manifest, its configuration and its one layer, which oras calls "weights"."""
        config = self.blob(name, "application/vnd.oci.image.config.v1+json", json.dumps({
            "architecture": architecture, "os": "linux",
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(weights)}"]}}).encode())
        layer = self.blob(name, "application/vnd.oci.image.layer.v1.tar", weights)
        title = {"org.opencontainers.image.title": "weights"}
        return [self.manifest(name, tag, MANIFEST, config=config.descriptor(),
                              layers=[layer.descriptor(annotations=title)], **fields),
                config, layer]

    def index(self, name, tag, weights_by_architecture):
        """Returns it, and then the pieces of each image."""
        images = {architecture: self.image(name, None, weights, architecture)
                  for architecture, weights in weights_by_architecture.items()}
        index = self.manifest(name, tag, INDEX, manifests=[
            pieces[0].descriptor(platform={"architecture": architecture, "os": "linux"})
            for architecture, pieces in images.items()])
        return [index, *(piece for pieces in images.values() for piece in pieces)]

    def model(self, name, tag, weights):
        """One of Ollama's. Returns its manifest, its configuration and its layer."""
        config = self.blob(name, "application/vnd.docker.container.image.v1+json", json.dumps({
            "model_format": "gguf", "rootfs": {"diff_ids": [f"sha256:{sha256(weights)}"]}
        }).encode())
        layer = self.blob(name, "application/vnd.ollama.image.model", weights)
        return [self.manifest(name, tag, DOCKER_MANIFEST, config=config.descriptor(),
                              layers=[layer.descriptor()]), config, layer]

    def attach(self, name, subject, data):
        """Adds a referrer, which is listed under the fallback tag too. Returns its manifest."""
        kind = "application/vnd.acme.note"
        manifest = self.image(name, None, data, artifactType=kind, subject=subject.descriptor())[0]
        listed = self._referrers.setdefault(subject.digest, [])
        listed.append(manifest.descriptor(artifactType=kind))
        self.manifest(name, f"sha256-{subject.hash}", INDEX, manifests=listed)
        return manifest

    def _is_up(self):
        with contextlib.suppress(OSError):
            return self.call("GET", "/v2/").status == 200

    def _token(self, request):
        user = user_of(request)
        if request.headers.get("Authorization", "").partition(":")[0] in self.ollama_keys:
            user = USER
        if user is False:
            return _error(401, "UNAUTHORIZED")
        token = secrets.token_hex(16)
        self._tokens[token] = user
        return _json(200, {"token": token, "expires_in": 300})

    def _refusal(self, request, name):
        is_read = request.method in ("GET", "HEAD")
        if is_read and name not in self.private:
            if request.token in self._tokens or request.host in _WITHOUT_TOKENS:
                return None
        elif self._tokens.get(request.token) == USER:
            return None
        elif self._tokens.get(request.token):
            return _error(403, "DENIED")
        realm = "auth.docker.io" if request.host == "registry-1.docker.io" else request.host
        challenge = f'Bearer realm="https://{realm}/token",service="{request.host}"'
        if name:
            challenge += f',scope="repository:{name}:{"pull" if is_read else "pull,push"}"'
        return _error(401, "UNAUTHORIZED", {"WWW-Authenticate": challenge})

    def _answer(self, request):
        match = _PATH.fullmatch(request.path)
        name, kind, rest = match.groups() if match else (None, None, None)
        if refusal := self._refusal(request, name):
            return refusal
        if kind == "referrers" and self.has_referrers_api:
            index = {"schemaVersion": 2, "mediaType": INDEX,
                     "manifests": self._referrers.get(rest, [])}
            return _json(200, index, {"Content-Type": INDEX})
        if kind == "blobs" and request.method == "GET":
            blob = self.call("GET", request.path)
            if blob.status == 200:
                return Response(307, {"Location": self._front.link_to(blob.body)})
        return relay(request, self._port)
