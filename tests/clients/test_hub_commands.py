"""add, lock and run, with snapshots of the Hub."""

import json

import pytest

from support.hub_client import files_under
from support.installed import from_conda
from support.job import Job
from support.mirror import BINARY, GIVE_UP_SOON

MOVED = {"config.json": b"moved", "weights.bin": b"retrained"}


def succeed(mirror, *words):
    outcome = mirror.command(*words)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


@pytest.mark.parametrize("kind", ["model", "dataset"])
def test_add_stores_a_whole_snapshot_for_a_strict_offline_mirror(
        mirror, hub, model, new_client, either_setup, kind):
    hub.page_size = 3
    files = {**model.files(), "twin.bin": model.files()["weights.bin"]}
    repo = hub.add("acme/added", files, kind=kind)
    mirror.start("--strict")
    succeed(mirror, "add", f"hf:/{repo.prefix}@main")
    repo.commit(MOVED)

    client = new_client(either_setup)
    for flags in [("--offline",), ("--hf-ttl", "1ms")]:
        mirror.start("--strict", *flags)
        assert client.snapshot(repo.name, repo_type=kind) == files
        assert client.file(repo.name, "config.json", repo_type=kind) == files["config.json"]


def test_add_fetches_only_what_is_included(mirror, upstream, model, new_client):
    wanted = {path: model.files()[path] for path in ["config.json", "onnx/part one+two.bin"]}
    mirror.start()
    succeed(mirror, "add", "hf://acme/tiny@main", "--include", "*.json", "--include", "onnx/*")
    assert upstream.file_bytes == sum(map(len, wanted.values()))

    mirror.start("--strict", "--offline")
    client = new_client("current by endpoint")
    assert client.snapshot(model.name, allow_patterns=["*.json", "onnx/*"]) == wanted


def test_add_writes_the_commit_into_a_map_file(mirror, model):
    commit = model.commit(MOVED, ref="refs/pr/1")
    mirror.start()
    succeed(mirror, "add", "hf://acme/tiny@refs/pr/1", "--map", "new.json")

    written = json.loads((mirror.folder / "new.json").read_text())
    assert written["mappings"]["hf://acme/tiny@refs/pr/1"]["commit"] == commit
    model.commit({"config.json": b"again"}, ref="refs/pr/1")
    mirror.start("--strict", "--offline", "--map", mirror.folder / "new.json")
    assert mirror.fetch("/hf/acme/tiny/resolve/refs%2Fpr%2F1/config.json") == b"moved"


def test_add_records_nothing_that_it_could_not_fetch(mirror, hub, model):
    hub.add("acme/gated", {"a.bin": b"a"}, access="gated")
    hub.damaged.add(model.files()["weights.bin"])
    mirror.start(*GIVE_UP_SOON)

    for name in ["acme/tiny@main", "acme/tiny@absent", "acme/absent@main", "acme/gated@main"]:
        outcome = mirror.command("add", f"hf://{name}")
        assert outcome.returncode != 0 and name.split("@")[0] in outcome.stderr
    assert mirror.list("mappings") == []


def test_lock_records_the_commit_that_a_job_got(mirror, model, new_client, either_setup):
    files, commit = model.files(), model.head
    mirror.start()
    client = new_client(either_setup)
    assert client.snapshot(model.name) == files

    locked = json.loads(succeed(mirror, "lock"))
    assert locked["mappings"]["hf://acme/tiny@main"]["commit"] == commit
    model.commit(MOVED)
    mirror.start("--strict", "--hf-ttl", "1ms", url_map=locked)
    assert client.snapshot(model.name) == files


@pytest.mark.parametrize("version", ["current", "hub-0.36"])
def test_run_locks_a_snapshot_and_then_enforces_it(mirror, upstream, model, version):
    files = model.files()

    def download_under(*flags):
        job = Job(mirror).without_proxy()
        job.succeed(BINARY, "run", *mirror.settings(), *flags, "--",
                    from_conda(version, "hf"), "download", model.name, "--local-dir", "model")
        return files_under(job.home / "model")

    lock = mirror.folder / "lock.json"
    assert download_under("--lock", lock) == files
    model.commit(MOVED)
    mirror.data = mirror.folder / "another runner"
    assert download_under("--map", lock, "--strict") == files
    upstream.stop()
    assert download_under("--map", lock, "--strict", "--offline") == files
