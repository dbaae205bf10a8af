"""Clients wait for a pinned file's check without timing out, and get none of it before."""

import socket
import sys

import pytest

from support.basics import PATIENCE, with_a_wrong_byte
from support.download import MODEL, PATH, pinned
from support.installed import from_conda, program
from support.job import SCRIPTS, Job


def start_clients(mirror):
    url, python = f"https://zoo.test{PATH}", [SCRIPTS / "impatient.py"]
    mirror_url = f"{mirror.url}/https/zoo.test{PATH}"
    commands = [
        [program("curl"), "-fsS", url, "-o"],
        [program("wget"), "-q", "--tries=1", "--read-timeout=6", url, "-O"],
        [sys.executable, *python, "urllib.request", url],
        [sys.executable, *python, "urllib.request", mirror_url],
        [sys.executable, *python, "requests", url],
        [from_conda("current"), *python, "httpx", url],
        [program("node"), SCRIPTS / "impatient.mjs", mirror_url],
        [program("node"), SCRIPTS / "fetch.mjs", mirror_url]]
    job = Job(mirror).source_env_sh()
    return {job.home / f"file{number}": job.start(*words, f"file{number}")
            for number, words in enumerate(commands)}


def wait_until_the_status_has_gone_out(mirror):
    """By then the clients have waited for several times their timeouts."""
    with socket.create_connection(("127.0.0.1", mirror.port), timeout=PATIENCE) as client:
        client.sendall(f"GET /https/zoo.test{PATH} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        received = b""
        while not received.endswith(b"Checking: ..."):
            received += client.recv(1)
            assert b"\r\n\r\n" not in received


@pytest.mark.parametrize("is_right", [True, False], ids=["right", "wrong"])
def test_clients_outlast_a_slow_fill(mirror, upstream, zoo, is_right):
    zoo.files[PATH] = MODEL if is_right else with_a_wrong_byte(MODEL)
    mirror.start("--stall-timeout", "1h", url_map=pinned(MODEL))
    gate = upstream.hold_files_at(2**20)

    clients = start_clients(mirror)
    try:
        wait_until_the_status_has_gone_out(mirror)
    finally:
        gate.opened.set()

    for file, process in clients.items():
        assert (process.wait(PATIENCE) == 0) == is_right, process.args
        assert (file.read_bytes() if file.exists() else b"") == (MODEL if is_right else b"")
