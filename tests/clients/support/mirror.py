"""The real binary, with every upstream host connected to the test's own server."""

import http.client
import json
import os
import ssl
import subprocess
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path

from .basics import PATIENCE, eventually, reserve_port

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("MODELMIRROR") or ROOT / "build" / "modelmirror").resolve()
ADMIN_TOKEN = "admin-token-of-the-tests"
# Without it, a request that cannot succeed is retried for 30 s.
GIVE_UP_SOON = ("--retry-window", "300ms")


@dataclass
class Reply:
    status: int
    headers: Message = field(repr=False)
    body: bytes
    is_complete: bool

    def json(self):
        assert self.status in (200, 201), self
        return json.loads(self.body)

    def __repr__(self):
        cut = "" if self.is_complete else " (cut short)"
        return f"<{self.status} {dict(self.headers)} {len(self.body)} B{cut} {self.body[:300]}>"


def finish(response):
    try:
        return Reply(response.status, response.headers, response.read(), True)
    except (OSError, http.client.IncompleteRead) as error:
        return Reply(response.status, response.headers, getattr(error, "partial", b""), False)
    finally:
        response.close()


class Mirror:
    def __init__(self, folder, upstream):
        self.folder = folder
        self.data = folder / "data"
        self.ca = folder / "ca.pem"
        self.upstream = upstream
        self.launcher = []  # A command that runs the server, such as taskset.
        self.variables = {"HOME": str(folder), "MODELMIRROR_ADMIN_TOKEN": ADMIN_TOKEN,
                          **{name: value for name, value in os.environ.items()
                             if name == "PATH" or name.endswith("SAN_OPTIONS")}}
        self._holder = reserve_port()
        self.port = self._holder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = folder / "mirror.log"
        self._log.touch()
        self._process = None

    def settings(self):
        return ["--data-dir", self.data, "--threads", "2", "--min-free", "1M",
                "--allow-upstream", "127.0.0.1/32",
                "--connect-to", f"::127.0.0.1:{self.upstream.port}",
                "--upstream-ca", self.upstream.identity.certificate]

    def serve_command(self, *flags):
        return [*self.launcher, BINARY, "serve", "--listen", f"127.0.0.1:{self.port}",
                *self.settings(), *flags]

    def start(self, *flags, url_map=None):
        """Starts it, or starts it again on the same port and data."""
        self.stop()
        if url_map is not None:
            path = self.folder / "url_map.json"
            path.write_text(json.dumps({"version": 1, **url_map}))
            flags += ("--map", path)
        earlier = len(self.log())
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self.serve_command(*flags), env=self.variables,
                                             stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        eventually(lambda: "listening on" in self.log()[earlier:] or self._process.poll())
        assert self._process.poll() is None, self.log()
        self.ca.write_bytes(self.ask("/ca.pem").body)

    def signal(self, number):
        self._process.send_signal(number)

    def stop(self):
        process, self._process = self._process, None
        if process:
            process.terminate()
            try:
                assert process.wait(PATIENCE) == 0, "modelmirror did not exit cleanly"
            finally:
                process.kill()

    def kill(self):
        process, self._process = self._process, None
        process.kill()
        process.wait()

    def close(self):
        try:
            self.stop()
        finally:
            self._holder.close()
            print(self.log())  # pytest shows it if the test fails.
        assert "Sanitizer" not in self.log() and "runtime error:" not in self.log()

    def log(self):
        return self._log.read_text(errors="replace")

    def send(self, target, method="GET", token=None, headers=(), body=None, source="127.0.0.1"):
        """Sends a request to a path of the mirror's, or by proxy to an https URL."""
        options = {"timeout": PATIENCE, "source_address": (source, 0)}
        target = target.removeprefix(self.url)
        if target.startswith("https://"):
            host, _, path = target.removeprefix("https://").partition("/")
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, context=ssl.create_default_context(cafile=self.ca),
                **options)
            connection.set_tunnel(host, 443)
            target = "/" + path
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, **options)
        login = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request(method, target, body, {"Connection": "close", **login, **dict(headers)})
        return connection

    def begin(self, target, method="GET", **options):
        return self.send(target, method, **options).getresponse()

    def ask(self, target, method="GET", **options):
        return finish(self.begin(target, method, **options))

    def fetch(self, target, **options):
        """The body if it is a complete success, else None."""
        try:
            reply = self.ask(target, **options)
        except (ConnectionError, ssl.SSLError):
            return None
        return reply.body if reply.status in (200, 206) and reply.is_complete else None

    def api(self, method, route, body=None):
        return self.ask(f"/api/v1/{route}", method, token=ADMIN_TOKEN,
                        body=json.dumps(body) if isinstance(body, dict) else body)

    def list(self, route):
        return self.ask(f"/api/v1/{route}", token=ADMIN_TOKEN).json()["items"]

    def settle(self):
        """Waits for fills to be recorded, which may follow their last byte."""
        assert eventually(lambda: not self.list("fills"))

    def command(self, *words):
        return subprocess.run([BINARY, *words], cwd=self.folder, capture_output=True, text=True,
                              env={**self.variables, "MODELMIRROR_SERVER": self.url},
                              timeout=PATIENCE)
