"""Runs shell scripts as jobs, and takes a lock through its life."""

import json
import shlex
import sys
from dataclasses import dataclass

from .installed import from_conda, program
from .job import SCRIPTS, Job
from .mirror import BINARY, GIVE_UP_SOON

# More than the documents that a job with a warm store needs, and less than any of the weights.
LITTLE = 50_000

# The clients use no setting of this machine's, and look for no account or metadata service.
_VARIABLES = {
    "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "PIP_CONFIG_FILE": "/dev/null",
    "AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_MAX_ATTEMPTS": "1", "OLLAMA_NO_CLOUD": "1",
    "_CONTAINERS_ROOTLESS_UID": "1000",  # Or root's skopeo keeps a cache in /var/lib.
}
_GIT_SETTINGS = """
[user]
name = Ada
email = ada@forge.test
[filter "lfs"]
process = git-lfs filter-process
required = true
[lfs "transfer"]
maxretries = 1
"""


def skopeo():
    return f"REGISTRY_AUTH_FILE=auth.json {program('skopeo')} --insecure-policy"


def ollama_pull(*words):
    """Prints the hash of each model's weights."""
    return shlex.join([sys.executable, str(SCRIPTS / "ollama_pull.py"),
                       str(from_conda("stores", "ollama")), *map(str, words)])


def mirror_rule(host):
    return {"rules": [{"match": f"https://{host}/**", "action": "mirror"}]}


@dataclass
class Version:
    """What is published under a mutable name."""
    printed: list  # The words that the job prints.
    pins: list  # What only this version's lock may hold, starting with the name's own pin.


def printed_by(outcome):
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout.split()


class Pipeline:
    """Each job has a new home. Data folders go by name."""

    def __init__(self, mirror):
        self.mirror = mirror
        self.lock = mirror.folder / "lock.json"
        self.bundle = mirror.folder / "bundle.tar"
        self.launcher = []  # A command that runs modelmirror.

    def job(self):
        job = Job(self.mirror)
        job.variables.update(_VARIABLES)
        (job.home / ".gitconfig").write_text(_GIT_SETTINGS)
        return job

    def by_proxy(self, script):
        """Runs it against the server, which the test has started."""
        return self.job().source_env_sh().run("sh", "-ec", script)

    def without_proxy(self, script):
        return self.job().run("sh", "-ec", script)

    def command(self, name, *words, data="data"):
        self.mirror.data = self.mirror.folder / data
        return self.job().without_proxy().run(*self.launcher, BINARY, *name.split(),
                                              *self.mirror.settings(), *GIVE_UP_SOON, *words)

    def run(self, script, *flags, data="data"):
        return self.command("run", *flags, "--", "sh", "-ec", script, data=data)

    def record(self, script, data="data"):
        return printed_by(self.run(script, "--lock", self.lock, data=data))

    def locked(self, script, *flags, data="data"):
        return self.run(script, "--map", self.lock, "--strict", *flags, data=data)

    def on_lock(self, name, *words, data="data"):
        return self.command(name, *words, "--map", self.lock, data=data)

    def export(self):
        return self.on_lock("bundle export", self.bundle)

    def from_bundle(self, script, data="island"):
        """Runs it offline, on a data folder that has only the bundle."""
        imported = self.mirror.folder / data / "imported.json"
        self.mirror.upstream.forget()
        if not imported.exists():
            imported.parent.mkdir()
            printed_by(self.command("bundle import", self.bundle, "--map", imported, data=data))
        outcome = self.run(script, "--map", imported, "--strict", "--offline", data=data)
        assert not self.mirror.upstream.exchanges
        return outcome

    def locked_text(self):
        """The lock, and the bodies of its replies under their names."""
        replies = sorted(self.lock.with_name(self.lock.name + ".replies").glob("*"))
        return self.lock.read_text() + "".join(
            f"\n{path.name}\n{path.read_text(errors='replace')}" for path in replies)

    def entries(self):
        """The names of the lock's mappings, replies and rules."""
        lock = json.loads(self.lock.read_text())
        return [*lock.get("mappings", ()), *lock.get("replies", ()),
                *(rule["match"] for rule in lock.get("rules", ()))]

    def stored(self):
        """The hashes of the blobs in the data folder."""
        return {path.name for path in self.mirror.data.glob("blobs/**/*") if path.is_file()}


def check_recording(pipeline, script, version):
    """It pins the version, and a second recording changes nothing and downloads nothing."""
    upstream = pipeline.mirror.upstream
    assert pipeline.record(script) == version.printed
    recorded = pipeline.locked_text()
    assert all(pin in recorded for pin in version.pins), recorded
    assert '"pass"' not in recorded and "Signature=" not in recorded, recorded
    assert upstream.sent > LITTLE

    upstream.forget()
    assert pipeline.record(script) == version.printed
    assert pipeline.locked_text() == recorded
    assert upstream.sent < LITTLE
    printed_by(pipeline.on_lock("drift"))


def check_accepting(pipeline, script, url, old, new):
    """`drift` shows that upstream has moved, and `accept` follows it."""
    drift = pipeline.on_lock("drift")
    assert drift.returncode == 1 and url.removesuffix(".git") in drift.stdout, drift

    printed_by(pipeline.on_lock("accept", url))
    accepted = pipeline.locked_text()
    assert new.pins[0] in accepted and not any(pin in accepted for pin in old.pins), accepted
    assert printed_by(pipeline.locked(script, data="after accept")) == new.printed
    printed_by(pipeline.on_lock("drift"))


def check_life_of_a_lock(pipeline, script, url, publish):
    """For an upstream that keeps old versions. `publish` takes a seed, and returns a Version."""
    first = publish("first")
    check_recording(pipeline, script, first)
    printed_by(pipeline.export())

    second = publish("second")
    pipeline.mirror.upstream.expire_links()
    assert printed_by(pipeline.locked(script, data="fresh")) == first.printed
    assert printed_by(pipeline.from_bundle(script)) == first.printed
    check_accepting(pipeline, script, url, first, second)

    printed_by(pipeline.on_lock("rm", url))
    assert pipeline.entries() == []
