#!/usr/bin/python3
"""Remakes docs/dashboard.png. Given a folder, it puts every page there instead, in light, dark and
narrow. The mirror, its files and its troubles are real; the day of traffic behind them is made up.
"""

import base64
import math
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from support.basics import content, sha256
from support.browser import Page, about, start_browser
from support.mirror import ROOT, Mirror
from support.models import safetensors
from support.upstream import Identity, Upstream, Zoo

MIB = 1 << 20
SITE = "https://zoo.test"
DRIFTED, DEAD = "/text/minilm-l6/model.safetensors", "/vision/2022/squeezenet1.1.bin"
LOOKS = {"light": (1280, "light"), "dark": (1280, "dark"), "narrow": (390, "light")}


def encoder(vocabulary):
    layers = {f"encoder.layer.{n}.{part}.weight": [384, 384]
              for n in range(6) for part in ("query", "key", "value")}
    return safetensors({"embeddings.weight": [vocabulary, 384], **layers})


def make_up_a_day(mirror, stored):
    chance, now = random.Random(1), int(time.time()) // 60 * 60
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog, catalog:
        for step in range(1, 290):
            hits = int(chance.uniform(0.5, 1.5) * (14 + 10 * math.cos(step / 38)))
            misses = chance.choice([0, 0, 0, 1, 2]) + (4 if step % 97 < 5 else 0)
            catalog.execute("INSERT INTO history VALUES (?, ?, ?, 0, ?, ?, ?)",
                            (1000 * (now - 300 * step), hits, misses, hits * 30 * MIB,
                             misses * 9 * MIB, int(stored * (1 - 0.13 * (step // 60)))))


def stage(mirror, zoo):
    """Gives the downloads that it leaves running."""
    zoo.files = {DRIFTED: encoder(30522), DEAD: content("dead", 5 * MIB)}
    pins = {SITE + path: {"sha256": sha256(data), "note": "For the nightly accuracy tests"}
            for path, data in zoo.files.items()}
    for number, name in enumerate(["resnet50", "mobilenet-v3", "yolov8n", "unet", "vit-small"]):
        zoo.files[f"/cache/{name}/weights.bin"] = content(name, (9 + 11 * number) * MIB)
    url_map = {"mappings": pins, "rules": [{"match": SITE + "/cache/**", "action": "mirror"}]}
    mirror.start("--strict", url_map=url_map)
    for job in ("nightly", "pull-4711", "release"):
        for path in zoo.files:
            mirror.fetch(f"/j/{job}/https/zoo.test{path}")
    mirror.settle()
    mirror.stop()
    make_up_a_day(mirror, sum(map(len, zoo.files.values())))
    mirror.start("--strict", "--max-size", "500G", url_map=url_map)

    zoo.files[DRIFTED] = encoder(30528)
    del zoo.files[DEAD]
    for mapping in mirror.list("mappings"):
        mirror.api("POST", "drift", {"id": mapping["id"]})
    for path in ["/audio/whisper-tiny/encoder.onnx"] * 3 + ["/vision/depth-small.gguf"]:
        mirror.ask(SITE + path)
    mirror.upstream.hold_files_at(14 * MIB)
    slow = {"/cache/bert-base/weights.bin": 20, "/cache/clip/weights.bin": 48}
    zoo.files.update({path: content(path, size * MIB) for path, size in slow.items()})
    return [mirror.begin(SITE + path, headers={"Range": "bytes=0-"}) for path in slow]


def shoot(page, file, width, scheme, height=None):
    page.look(width, height or 700, scheme)
    time.sleep(1.5)  # For a fill's second reading.
    page.look(width, height or page.run("return document.documentElement.scrollHeight"), scheme)
    shot = page.driver.execute_cdp_cmd("Page.captureScreenshot", {})
    file.write_bytes(base64.b64decode(shot["data"]))


def shoot_all(page, folder):
    routes = {name: name for name in ("artifacts", "mappings", "mapping", "events", "connect")}
    routes.update(overview="", artifact=about("artifact", SITE + DRIFTED),
                  drift=about("drift", SITE + DRIFTED))
    for name, route in routes.items():
        page.open(route)
        for look, (width, scheme) in LOOKS.items():
            shoot(page, folder / f"{name}-{look}.png", width, scheme)


def main():
    with tempfile.TemporaryDirectory() as folder, start_browser() as driver, \
            closing(Upstream(Identity(Path(folder)))) as upstream:
        zoo = upstream.sites["zoo.test"] = Zoo()
        mirror = Mirror(Path(folder), upstream)
        downloads = []
        try:
            downloads = stage(mirror, zoo)
            page = Page(driver, mirror)
            page.open()
            if len(sys.argv) > 1:
                shoot_all(page, Path(sys.argv[1]))
            else:
                shoot(page, ROOT / "docs" / "dashboard.png", 1200, "light", 720)
        finally:
            for download in downloads:
                download.close()
            mirror.stop()


if __name__ == "__main__":
    main()
