"""An unmodified huggingface_hub, called from the tests."""

import json
import select
import subprocess
import tempfile
from pathlib import Path

from .basics import PATIENCE
from .installed import from_conda
from .job import SCRIPTS, Job

# Each obeys only its own.
_CA_VARIABLE = {"current": "SSL_CERT_FILE", "hub-0.36": "REQUESTS_CA_BUNDLE"}


class Raised(Exception):
    """The client's exception. Its text starts with the name of the class."""


def files_under(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*")
            if path.is_file() and ".cache" not in path.relative_to(folder).parts}


class HubClient:
    """Every download starts with an empty cache, as on a new runner."""

    def __init__(self, mirror, version, way):
        self.version = version
        self.job = Job(mirror)
        self._python = from_conda(version)
        self._process = None
        if way == "env.sh":
            self.job.source_env_sh()
        elif way == "endpoint":
            self.job.variables["HF_ENDPOINT"] = f"{mirror.url}/hf"
        elif way == "proxy":
            self.job.variables.update({"https_proxy": mirror.url, "HTTPS_PROXY": mirror.url,
                                       _CA_VARIABLE[version]: str(mirror.ca)})

    def call(self, function, *arguments, **options):
        # One process makes all of a test's calls, since importing costs more than they do.
        if not self._process:
            self._process = self.job.start(self._python, SCRIPTS / "hub_calls.py",
                                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        print(json.dumps([function, arguments, options]), file=self._process.stdin, flush=True)
        assert select.select([self._process.stdout], [], [], 2 * PATIENCE)[0], "the client hangs"
        answer = json.loads(self._process.stdout.readline())
        if "raised" in answer:
            raise Raised(answer["raised"])
        return answer["value"]

    def file(self, name, path, **options):
        stored = self.call("hf_hub_download", name, path, cache_dir=self._new_folder(), **options)
        return Path(stored).read_bytes()

    def snapshot(self, name, **options):
        stored = self.call("snapshot_download", name, cache_dir=self._new_folder(), **options)
        return files_under(stored)

    def hf_download(self, *words):
        folder = self._new_folder()
        self.job.succeed(from_conda(self.version, "hf"), "download", *words, "--local-dir", folder)
        return files_under(folder)

    def close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()

    def _new_folder(self):
        return tempfile.mkdtemp(dir=self.job.home)
