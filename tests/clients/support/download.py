"""Clients that fetch a plain URL, set up by /env.sh or given a mirror URL."""

import subprocess
import sys

from .basics import content, sha256
from .installed import from_conda, program
from .job import SCRIPTS, Job

MODEL = content("model", 9 * 2**20 + 17)  # aria2 gives each connection at least 1 MiB.
PATH = "/models/net.weights"
FILE = "net.weights"
RULES = {"rules": [{"match": "*://zoo.test/**", "action": "mirror"}]}

COMMANDS = {
    "aria2": lambda url, job: [
        program("aria2c"), "-c", "-x8", "-s8", "-k1M", "--max-tries=1", "--enable-dht=false",
        *[f"--ca-certificate={path}" for path in [job.variables.get("SSL_CERT_FILE")] if path],
        url],
    "wget -c": lambda url, job: [program("wget"), "-c", "-nv", "--tries=1", url],
    "wget -N": lambda url, job: [program("wget"), "-N", "-nv", "--tries=1", url],
    "curl -C -": lambda url, job: [program("curl"), "-fsS", "-C", "-", "-O", url],
    "cmake": lambda url, job: [program("cmake"), "-P", SCRIPTS / "download.cmake", url, FILE],
    "node": lambda url, job: [program("node"), SCRIPTS / "fetch.mjs", url, FILE],
    "pooch": lambda url, job: [from_conda("current"), SCRIPTS / "retrieve.py", url, FILE],
    "resume.py": lambda url, job: [sys.executable, SCRIPTS / "resume.py", url, FILE],
    "resume.py on 3.13": lambda url, job: [from_conda("current"), SCRIPTS / "resume.py", url, FILE],
    "read loop": lambda url, job: [sys.executable, SCRIPTS / "read_loop.py", url, FILE],
    "read loop on 3.13": lambda url, job: [
        from_conda("current"), SCRIPTS / "read_loop.py", url, FILE],
}


def ways_of(client):
    # Debian's Node knows no proxy.
    return ["mirror URL"] if client == "node" else ["https proxy", "http proxy", "mirror URL"]


class Download:
    def __init__(self, mirror, client, way="https proxy"):
        self.job = Job(mirror)
        scheme = "http" if way == "http proxy" else "https"
        url = self.mirror_url = f"{mirror.url}/{scheme}/zoo.test{PATH}"
        if way != "mirror URL":
            url = f"{scheme}://zoo.test{PATH}"
            self.job.source_env_sh()
        self.words = COMMANDS[client](url, self.job)
        self.file = self.job.home / FILE

    def result(self):
        self.job.succeed(*self.words)
        return self.file.read_bytes()

    def start(self):
        return self.job.start(*self.words, stdout=subprocess.DEVNULL)


def pinned(data):
    return {"mappings": {f"{scheme}://zoo.test{PATH}": {"sha256": sha256(data)}
                         for scheme in ["http", "https"]}}
