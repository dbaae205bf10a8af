"""Runs clients as a CI job would: in an empty home, with only the variables that it is given."""

import os
import subprocess
import tempfile
from pathlib import Path

from .basics import PATIENCE

SCRIPTS = Path(__file__).resolve().parents[1] / "jobs"
PROXY_VARIABLES = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]


class Job:
    def __init__(self, mirror):
        self.mirror = mirror
        self.home = Path(tempfile.mkdtemp(prefix="job", dir=mirror.folder))
        # Whatever is not sent to the mirror ends at the test's own server, which reports it.
        self.variables = {
            **dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{mirror.upstream.port}"),
            "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1",
            "PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home),
            "LANG": "C.UTF-8", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

    def without_proxy(self):
        """For `modelmirror run`, which would use that proxy. It sets the job's own."""
        self.variables.update(no_proxy="*", NO_PROXY="*")
        return self

    def source_env_sh(self, prefix=""):
        return self.source(self.mirror.ask(prefix + "/env.sh").body.decode())

    def source(self, script, shell="sh"):
        printed = self.run(shell, "-ec", script + "\nenv -0")
        assert printed.returncode == 0, printed
        self.variables = dict(line.split("=", 1) for line in printed.stdout.split("\0") if line)
        return self

    def start(self, *words, **options):
        return subprocess.Popen(words, cwd=self.home, env=self.variables, text=True, **options)

    def run(self, *words):
        return subprocess.run(words, cwd=self.home, env=self.variables, text=True, errors="replace",
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=2 * PATIENCE)

    def succeed(self, *words):
        outcome = self.run(*words)
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr
        return outcome
