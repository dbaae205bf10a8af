"""Mirrors that share a bucket, and HAProxy before them."""

import contextlib
import re
import subprocess

from .basics import eventually
from .installed import program
from .mirror import GIVE_UP_SOON, ROOT, Mirror
from .s3 import KEY_ID, SECRET

RULES = [{"match": "*://zoo.test/**", "action": "mirror"}]


def url(name):
    return f"https://zoo.test/{name}"


def path(name):
    return f"/https/zoo.test/{name}"


class Node(Mirror):
    def __init__(self, folder, upstream, bucket):
        folder.mkdir()
        super().__init__(folder, upstream)
        self.variables.update(AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET)
        self.bucket_flags = ["--bucket", bucket.url, "--s3-endpoint", bucket.endpoint]

    def settings(self):
        return [*super().settings(), *GIVE_UP_SOON, "--drain-timeout", "0s", *self.bucket_flags]

    def start(self, *flags, mappings=None, rules=RULES):
        super().start(*flags, url_map={"mappings": mappings or {}, "rules": rules})
        return self

    def bucket_status(self):
        return self.api("GET", "status").json()["bucket"]

    def wait_for_uploads(self):
        self.settle()
        assert eventually(lambda: self.bucket_status()["uploads_waiting"] == 0), self.log()

    def alone(self, *words):
        """Runs a command that is not told of a server."""
        return subprocess.run([self.serve_command()[0], *words], cwd=self.folder, text=True,
                              capture_output=True, env=self.variables, timeout=120)


class Fleet:
    def __init__(self, folder, upstream, bucket):
        self._folder, self._upstream, self._bucket = folder, upstream, bucket
        self._nodes = []
        self._cleanup = contextlib.ExitStack()

    def node(self):
        """One with an empty disk, not yet started."""
        folder = self._folder / f"node{len(self._nodes)}"
        self._nodes.append(Node(folder, self._upstream, self._bucket))
        self._cleanup.callback(self._nodes[-1].close)
        return self._nodes[-1]

    def start(self, count, *flags, **options):
        return [self.node().start(*flags, **options) for _ in range(count)]

    def balance(self, nodes):
        """Starts HAProxy with the configuration that ships, and gives a client of it."""
        front = self.node()
        front.ca.write_bytes(nodes[0].ca.read_bytes())
        config = (ROOT / "docker" / "fleet" / "haproxy.cfg").read_text()
        config = config.replace("bind :8080", f"bind 127.0.0.1:{front.port}")
        config = re.sub(r"node(\d):8080",
                        lambda name: f"127.0.0.1:{nodes[int(name[1]) - 1].port}", config)
        (front.folder / "haproxy.cfg").write_text(config)
        process = subprocess.Popen([program("haproxy"), "-db", "-f", front.folder / "haproxy.cfg"])
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        assert eventually(lambda: front.fetch("/healthz") is not None)
        return front

    def close(self):
        self._cleanup.close()
