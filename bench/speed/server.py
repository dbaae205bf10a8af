"""A caching proxy in a process group of its own, pinned to some cores."""

import os
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import system
from .content import KIB, MIB


@dataclass(frozen=True)
class Place:
    """Where a server runs, and where it fetches from."""

    folder: Path
    cores: tuple[int, ...]
    address: str
    origin: str


def free_port(address: str) -> int:
    with socket.create_server((address, 0)) as probe:
        return int(probe.getsockname()[1])


class Server(ABC):
    name: str

    def __init__(self, place: Place) -> None:
        self.place = place
        self.folder = place.folder
        self.port = free_port(place.address)
        self.endpoint = f"{place.address}:{self.port}"
        self.url = f"http://{self.endpoint}"
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def configure(self) -> list[str]:
        """Writes the configuration, and gives the command that uses it."""

    def variables(self) -> dict[str, str]:
        return {}

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def start(self) -> float:
        """Seconds until the port is open."""
        command = ["taskset", "-c", ",".join(map(str, self.place.cores)), *self.configure()]
        began = time.monotonic()
        with (self.folder / "output.log").open("wb") as output:
            self._process = subprocess.Popen(
                command, cwd=self.folder, env=system.environment() | self.variables(),
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        system.wait_until(self._is_listening, f"{self.name} to listen")
        return time.monotonic() - began

    def _is_listening(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            output = (self.folder / "output.log").read_text(errors="replace")
            raise system.Failure(f"{self.name} did not start: {output.strip()[-500:]}")
        with suppress(ConnectionRefusedError), self.connect():
            return True
        return False

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self._process is None:
            return
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(self._process.pid, how)
            self._process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process = None

    def connect(self) -> socket.socket:
        return socket.create_connection((self.place.address, self.port), timeout=60)

    def _processes(self) -> list[Path]:
        return system.session_members(self._process.pid) if self._process else []

    def _total(self, file: str, name: str) -> int:
        return sum(system.counter(process / file, name) for process in self._processes())

    def cpu_seconds(self) -> float:
        return sum(map(system.cpu_seconds, self._processes()))

    def resident_mib(self) -> float:
        return self._total("status", "VmRSS") / KIB

    def peak_resident_mib(self) -> float:
        return self._total("status", "VmHWM") / KIB

    def disk_read_mib(self) -> float:
        return self._total("io", "read_bytes") / MIB
