"""Records a job, and replays it on a machine that has only the bundle."""

from .job import Job
from .mirror import BINARY


def command(mirror, name, *words):
    """Runs a modelmirror command in a new home, and returns what it printed."""
    job = Job(mirror).without_proxy()
    return job.succeed(BINARY, *name.split(), *mirror.settings(), *words).stdout


def record_and_replay(mirror, script, move_upstream, replay_script=None):
    """Returns the outputs of the recording, of a locked run, and of an offline run."""
    lock, bundle, imported = (mirror.folder / name for name in ["lock.json", "all.tar", "new.json"])
    shell, later = ["--", "sh", "-ec", script], ["--", "sh", "-ec", replay_script or script]
    recorded = command(mirror, "run", "--lock", lock, *shell)
    command(mirror, "bundle export", bundle, "--map", lock)

    move_upstream()
    mirror.data = mirror.folder / "clean"
    locked = command(mirror, "run", "--map", lock, "--strict", *later)

    mirror.upstream.stop()
    mirror.data = mirror.folder / "island"
    command(mirror, "bundle import", bundle, "--map", imported)
    return recorded, locked, command(mirror, "run", "--map", imported, "--strict", "--offline",
                                     *later)
