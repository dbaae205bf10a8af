"""The libraries that load models get the same one when recorded, when locked, and offline."""

import os
import struct
import subprocess

import pytest

from support.basics import content, sha256
from support.hub_client import files_under
from support.indexes import SITE, Indexes
from support.installed import from_conda
from support.job import SCRIPTS
from support.locking import record_and_replay

SCRIPT = SCRIPTS / "model_libraries.py"
REPOSITORIES = {"transformers": "bert", "sentence-transformers": "sentences",
                "diffusers": "images", "datasets": "rows", "streaming": "rows"}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("models") for _ in range(2)]
    for seed, folder in enumerate(folders, 1):
        subprocess.run([from_conda("heavy"), SCRIPT, "make", folder, str(seed)], check=True,
                       env={"PATH": os.defpath, "HOME": str(folder), "HF_HUB_OFFLINE": "1"},
                       timeout=300)
    return folders


@pytest.mark.parametrize("library", REPOSITORIES)
def test_a_library_keeps_its_version(mirror, hub, versions, library):
    name = REPOSITORIES[library]
    first, second = (files_under(folder / name) for folder in versions)
    repo = hub.add(f"acme/{name}", first, kind="dataset" if name == "rows" else "model")
    outputs = record_and_replay(mirror, f"{from_conda('heavy')} {SCRIPT} load {library}",
                                lambda: repo.commit(second))
    assert float(outputs[0]) != 0 and set(outputs) == {outputs[0]}


def gguf(seed):
    head = b"GGUF" + struct.pack("<IQQQ1sIQIQ", 3, 1, 0, 1, b"w", 1, 1024, 0, 0)
    return head.ljust(64, b"\0") + content(seed, 4096)


def test_llama_cpp_keeps_its_version(mirror, hub):
    repo = hub.add("acme/tiny-GGUF", {"tiny-Q4_K_M.gguf": gguf("first")})
    # The file is too small to be a model, so the program fails once it has downloaded it.
    script = (f"LLAMA_CACHE=cache {from_conda('llama', 'llama-completion')} -hf {repo.name} >&2 "
              "|| true; sha256sum <$(find cache -name '*.gguf')")
    outputs = record_and_replay(mirror, script,
                                lambda: repo.commit({"tiny-Q4_K_M.gguf": gguf("second")}))
    assert {output.split()[0] for output in outputs} == {sha256(gguf("first"))}


def test_uv_keeps_its_version(mirror, upstream):
    indexes = Indexes(upstream)
    indexes.publish("1.0.0")
    script = (f"{from_conda('heavy', 'uv')} pip install --python {from_conda('heavy')} "
              f"--index-url {SITE}/simple --target site tiny; cat site/tiny/version")
    assert record_and_replay(mirror, script, lambda: indexes.publish("2.0.0")) == ("1.0.0",) * 3
