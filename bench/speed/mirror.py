"""modelmirror as the benchmark runs it: its defaults, and a rule for the origin."""

import json
import secrets
from pathlib import Path
from typing import Any

from . import client
from .server import Place, Server
from .system import wait_until


class Mirror(Server):
    name = "modelmirror"

    def __init__(self, place: Place, binary: Path) -> None:
        super().__init__(place)
        self.binary = binary
        self.data = self.folder / "data"
        self.flags: list[str] = []
        self.mappings: dict[str, object] = {}
        self.rules: list[object] = []
        self._token = secrets.token_hex(16)
        self.stand_in_for(place.origin)

    def stand_in_for(self, base: str) -> None:
        """Mirrors what is under `base`, from the origin."""
        self.rules.append({"match": f"{base}/**", "action": "mirror", "ttl": "forever",
                           "sources": [self.place.origin + "/{1}"]})

    def configure(self) -> list[str]:
        url_map = {"version": 1, "mappings": self.mappings, "rules": self.rules}
        return [str(self.binary), "serve", "--listen", self.endpoint, "--data-dir", str(self.data),
                "--map", str(self.write("url_map.json", json.dumps(url_map))),
                "--allow-upstream", "127.0.0.1", *self.flags]

    def variables(self) -> dict[str, str]:
        return {"MODELMIRROR_ADMIN_TOKEN": self._token}

    def api(self, path: str) -> Any:
        return json.loads(client.read(self, f"/api/v1/{path}",
                                      f"Authorization: Bearer {self._token}"))

    def wait_for_fills(self) -> None:
        """A fill is committed after its last byte has been served."""
        wait_until(lambda: not self.api("fills")["items"], "the fills to be committed", 300)
