"""Commands, and what the kernel knows about processes and memory."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path


class Failure(Exception):
    """A measurement that cannot be trusted, such as one of errors or of wrong bytes."""


class Skipped(Exception):
    """A measurement that this machine does not allow."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def environment() -> dict[str, str]:
    """Without the user's proxies, roots and settings, which would change what is measured."""
    return {"PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin", "LC_ALL": "C"}


def run(*command: str | Path) -> str:
    """What a command prints, on either stream."""
    try:
        done = subprocess.run(command, env=environment(), text=True, timeout=300,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
    except (FileNotFoundError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from error
    require(done.returncode == 0, f"{command[0]} failed: {done.stdout.strip()[-500:]}")
    return done.stdout


def self_signed(folder: Path, address: str, *hosts: str) -> tuple[Path, Path]:
    """A certificate for the address and the hosts, and its key."""
    names = ",".join([f"IP:{address}", *(f"DNS:{host}" for host in hosts)])
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    run("openssl", "req", "-x509", "-noenc", "-subj", "/CN=bench", "-newkey", "ec",
        "-pkeyopt", "ec_paramgen_curve:prime256v1", "-addext", f"subjectAltName={names}",
        "-out", certificate, "-keyout", key)
    return certificate, key


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, f"waited {seconds:g} s for {what}")
        time.sleep(0.005)


def stat_fields(process: Path) -> list[str]:
    """The fields of /proc/PID/stat, numbered as in proc(5). The name may hold spaces."""
    return ["", "", "", *(process / "stat").read_text().rpartition(")")[2].split()]


def session_members(leader: int) -> list[Path]:
    members = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(stat_fields(process)[6]) == leader:
                members.append(process)
    return members


def cpu_seconds(process: Path) -> float:
    user, system = stat_fields(process)[14:16]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def counter(file: Path, name: str) -> int:
    """The number on the line `name:` of a file under /proc."""
    found = re.search(rf"^{name}:\s*(\d+)", file.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def drop_from_page_cache(file: Path) -> None:
    with file.open("rb") as opened:
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def page_in(files: Sequence[str | Path]) -> None:
    for file in files:  # Lets the disk work on many at once.
        with open(file, "rb", buffering=0) as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
    for file in files:
        with open(file, "rb", buffering=0) as opened:
            while opened.read(1 << 16):
                pass
