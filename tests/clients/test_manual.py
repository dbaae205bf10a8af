"""Runs the commands of the README and the guides, as they stand in the Markdown.

They run in a network of their own, so their ports are free and no real host can be reached.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys

import pytest

from support import installed
from support.basics import PATIENCE, content, eventually, sha256
from support.hub import CDN, Hub
from support.isolation import leave_the_network
from support.job import SCRIPTS
from support.manual import PAGES, anchors_of, links_of, scripts_of
from support.mirror import BINARY, ROOT
from support.upstream import Identity, Upstream, Zoo

ZOOS = ["zoo.example", "example.com", "download.pytorch.org"]
RESNET = content("resnet", 100_000)
# These build the project or change the machine.
NOT_RUN = re.compile(
    r"(\w+=\S+ )*(scripts/|sudo |systemctl |cmake |docker (?!run \$)|\S+ -m pytest)")
UNPACKS_THE_TARBALL = "tar -xzf"  # test_packages.py runs that one.
STARTS_A_MIRROR = re.compile(r"modelmirror (run|serve)\b")
# Docker is not needed to see that it is given the mirror.
PRELUDE = 'docker() { [[ $* == *" -e https_proxy=http://"* ]]; }\n'
# Each has a test of its own.
STORIES = ["docs/ci.md", "docs/request-hook.md"]
HOOK = """
import urllib.request

BASE = "https://zoo.example"
URL_MAP = {
    "USED": f"{BASE}/a.onnx",
    "https://example.com/gone.onnx": f"{BASE}/b.onnx",
}

class Hook(urllib.request.Request):
    def __init__(self, url, *args, **kwargs):
        super().__init__(URL_MAP[url], *args, **kwargs)

def init():
    urllib.request.Request = Hook
"""
HOOKED_TESTS = """
import os, runpy, urllib.request
if os.path.exists("request_hook.py"):
    runpy.run_path("request_hook.py")["init"]()
assert urllib.request.urlopen(%r).read() == open("old.onnx", "rb").read()
"""


def runnable_scripts(page):
    scripts = ("\n".join(line for line in script.splitlines() if not NOT_RUN.match(line))
               for script in scripts_of(page) if UNPACKS_THE_TARBALL not in script)
    return [re.sub(r"\bmirror(\.example)?:8080", "127.0.0.1:8080", script)
            for script in scripts if script.strip()]


@pytest.fixture(scope="module")
def own_network():
    installed.permission("a network namespace", leave_the_network())


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    subprocess.run([sys.executable, ROOT / "tests/formats/make_samples.py", folder], check=True)
    return lambda name: (folder / "samples" / name).read_bytes()


@pytest.fixture
def internet(own_network, samples, tmp_path):
    upstream = Upstream(Identity(tmp_path, [*ZOOS, "huggingface.co", "github.com", CDN]))
    zoo = Zoo()
    zoo.files = {"/models/resnet18-f37072fd.pth": RESNET,
                 "/a.onnx": samples("onnx/linear.onnx"), "/b.onnx": samples("onnx/joined.onnx"),
                 "/new.onnx": samples("onnx/retrained.onnx"),
                 "/a.xml": samples("openvino/loop.xml"), "/a.bin": samples("openvino/loop.bin")}
    upstream.sites.update(dict.fromkeys(ZOOS, zoo))
    Hub(upstream).add("openai-community/gpt2", {
        "config.json": b"{}", "model.safetensors": samples("safetensors/whole.safetensors")})
    yield upstream
    upstream.close()


def safetensors_with(name):
    header = json.dumps({name: {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


class Reader:
    """Someone with the files that the pages speak of, who types their commands in order."""

    def __init__(self, home, internet, samples):
        self.home = home
        tools = shutil.copytree(SCRIPTS / "manual", home / "build")
        shutil.copy(tools / "pytest", tools / "make")
        url_map = {"version": 1, "mappings": {
            "https://zoo.example/a.onnx": {"sha256": sha256(samples("onnx/linear.onnx"))}}}
        files = {"README.md": b"# Text\n", "url_map.json": json.dumps(url_map).encode(),
                 "old.onnx": samples("onnx/linear.onnx"),
                 "resnet.xml": samples("openvino/loop.xml"),
                 "resnet.bin": samples("openvino/loop.bin"),
                 "model.safetensors": safetensors_with("lm_head.weight")}
        for name, data in files.items():
            (home / name).write_bytes(data)
        self.variables = {
            "HOME": str(home), "TMPDIR": str(home), "PATH": f"{tools}:{os.environ['PATH']}",
            "PROGRAM": str(BINARY), "HF_TOKEN": "hf_token",
            "GITHUB_ENV": str(home / "github.env"), "GITHUB_JOB": "test",
            "MODELMIRROR_CONNECT_TO": f":443:127.0.0.1:{internet.port}",
            "MODELMIRROR_ALLOW_UPSTREAM": "127.0.0.1", "MODELMIRROR_MIN_FREE": "1M",
            "MODELMIRROR_UPSTREAM_CA": str(internet.identity.certificate)}
        self._server = None

    def start(self, log, *words):
        with log.open("w") as output:
            return subprocess.Popen(words, cwd=self.home, env=self.variables, stdout=output,
                                    stderr=output, stdin=subprocess.DEVNULL, start_new_session=True)

    def start_mirror(self):
        if not self._server:
            log = self.home / "mirror.log"
            self._server = self.start(log, BINARY, "serve")
            assert eventually(lambda: "listening on" in log.read_text()), log.read_text()

    def stop_mirror(self):
        server, self._server = self._server, None
        if server:
            server.terminate()
            assert server.wait(PATIENCE) == 0

    def type(self, script):
        if STARTS_A_MIRROR.search(script):
            self.stop_mirror()
        else:
            self.start_mirror()
        log = self.home / "typed.log"
        shell = self.start(log, "bash", "-euo", "pipefail", "-c", PRELUDE + script)
        try:
            shell.wait(2 * PATIENCE)
        finally:
            if shell.returncode != 0:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        output = log.read_text(errors="replace")
        assert shell.returncode == int("# exits with 1" in script), f"{script}\n{output}"
        return output


@pytest.fixture
def reader(tmp_path, internet, samples):
    home = tmp_path / "home"
    home.mkdir()
    made = Reader(home, internet, samples)
    yield made
    made.stop_mirror()


def test_the_readme_does_what_it_says(reader):
    output = "".join(reader.type(script) for script in runnable_scripts("README.md"))
    assert (reader.home / "resnet18-f37072fd.pth").read_bytes() == RESNET
    assert "Cache-Status: modelmirror; hit" in output


def test_the_ci_guide_leads_from_nothing_to_an_update(reader, internet, samples):
    lock, new = reader.home / "url_map.json", samples("onnx/retrained.onnx")
    lock.unlink()
    (reader.home / "src").mkdir()
    (reader.home / "src/modelmirror").symlink_to(ROOT)
    reader.type("git init -q; git config user.name Ada; git config user.email ada@zoo.example")
    for script in runnable_scripts("docs/ci.md"):
        if "# exits with 1" in script:
            internet.sites["zoo.example"].files["/a.onnx"] = new
        if "--accept" in script:
            (reader.home / "old.onnx").write_bytes(new)  # What the tests expect.
        output = reader.type(script)
        assert "--markdown" not in script or "| changed | file `https://zoo.example/a.on" in output
    assert sha256(new) in reader.type("git show HEAD:url_map.json")


def test_the_hook_guide_leads_to_a_lock_of_the_original_urls(reader, internet):
    """Both originals are dead, and the tests use only one."""
    url = "https://github.com/acme/gone/raw/main/a.onnx"
    (reader.home / "request_hook.py").write_text(HOOK.replace("USED", url))
    (reader.home / "build/pytest").write_text(f"#!{sys.executable}\n" + HOOKED_TESTS % url)
    internet.sites["github.com"] = Zoo()
    lock = reader.home / "url_map.json"
    for script in runnable_scripts("docs/request-hook.md"):
        output = reader.type(script)
        assert "map check" not in script or "is in order" in output
        if script.startswith("rm "):
            lock.write_text(re.sub(r".*For request_hook.py.*\n", "", lock.read_text()))
    mappings = json.loads(lock.read_text())["mappings"]
    assert list(mappings) == [url]
    assert mappings[url]["sha256"] == sha256((reader.home / "old.onnx").read_bytes())


@pytest.mark.parametrize("page", [page for page in PAGES[1:]
                                  if runnable_scripts(page) and page not in STORIES])
def test_the_commands_of_a_guide_succeed(reader, page):
    for script in runnable_scripts(page):
        reader.type(script)


@pytest.mark.parametrize("page", [*PAGES, "ARCHITECTURE.md"])
def test_links_lead_somewhere(page):
    for path, anchor in links_of(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), path


def test_the_readme_links_to_every_guide():
    assert {ROOT / page for page in PAGES[1:]} <= {path for path, _ in links_of("README.md")}
