"""huggingface_hub through the mirror, with the Hub working."""

import pytest

from support.basics import content
from support.hub_client import Raised
from support.mirror import GIVE_UP_SOON


def test_every_kind_of_repository_loads_cold_and_with_the_hub_stopped(
        mirror, upstream, hub, model, new_client, every_setup):
    # One name for all three, which must not mix.
    others = [hub.add(model.name, {"config.json": kind.encode(),
                                   "data/train.parquet": content(kind, 50_000)}, kind=kind)
              for kind in ["dataset", "space"]]
    mirror.start()
    client = new_client(every_setup)

    for _ in ["cold", "with the Hub stopped"]:
        for repo in [model, *others]:
            config = client.file(repo.name, "config.json", repo_type=repo.kind)
            assert config == repo.files()["config.json"]
            assert client.snapshot(repo.name, repo_type=repo.kind) == repo.files()
        mirror.settle()
        upstream.stop()


@pytest.mark.parametrize("first, second", [("current by endpoint", "hub-0.36 by proxy"),
                                           ("hub-0.36 by endpoint", "current by proxy")])
def test_a_second_snapshot_costs_no_file_bytes_by_either_way(
        mirror, upstream, model, new_client, first, second):
    mirror.start()
    assert new_client(first).snapshot(model.name) == model.files()
    assert upstream.file_bytes == sum(map(len, model.files().values()))

    upstream.forget()
    assert new_client(second).snapshot(model.name) == model.files()
    assert upstream.file_bytes == 0
    assert not [request for request in upstream.requests if "/resolve" in request.path]


def test_hf_download_works_cold_and_with_the_hub_stopped(
        mirror, upstream, model, new_client, every_setup):
    mirror.start()
    client = new_client(every_setup)
    assert client.hf_download(model.name) == model.files()

    mirror.settle()
    upstream.stop()
    if every_setup.endswith("endpoint"):
        assert client.hf_download(model.name) == model.files()
    else:
        weights = {"weights.bin": model.files()["weights.bin"]}
        assert client.hf_download(model.name, "weights.bin") == weights


@pytest.mark.parametrize("version", ["current", "hub-0.36"])
def test_env_sh_and_the_shipped_map_cover_the_hub(
        mirror, upstream, model, new_client, version, pytestconfig):
    mirror.start("--map", pytestconfig.rootpath.parents[1] / "url_map.json")
    client = new_client(f"{version} by env.sh")
    assert client.snapshot(model.name) == model.files()

    mirror.settle()
    upstream.stop()
    assert client.snapshot(model.name) == model.files()


def test_ranged_reads_work_cold_and_with_the_hub_stopped(
        mirror, upstream, hub, new_client, either_setup):
    table = content("table", 3_000_000)
    hub.add("acme/rows", {"data/train.parquet": table}, kind="dataset")
    mirror.start()

    for _ in ["cold", "with the Hub stopped"]:
        client = new_client(either_setup)  # It would remember the listing.
        for first, length in [(len(table) - 8, 8), (1_000_000, 4096), (0, 4)]:
            read = client.call("read_range", "datasets/acme/rows/data/train.parquet", first, length)
            assert bytes.fromhex(read) == table[first:first + length]
        mirror.settle()
        upstream.stop()


def test_listings_are_followed_to_their_last_page(
        mirror, upstream, hub, new_client, every_setup):
    hub.page_size = 3
    repo = hub.add("acme/shards", {f"shards/{n}.bin": content(n, 100) for n in range(10)})
    mirror.start()
    client = new_client(every_setup)

    for _ in ["cold", "with the Hub stopped"]:
        assert client.call("list_repo_files", repo.name) == sorted(repo.files())
        assert client.snapshot(repo.name) == repo.files()
        mirror.settle()
        upstream.stop()


def test_revisions_renames_and_other_calls(mirror, upstream, hub, model, new_client, either_setup):
    model.commit({"config.json": b"proposed"}, ref="refs/pr/1")
    model.commit({"config.json": b"tagged"}, ref="v1.0")
    legacy = hub.add("gpt", {"vocab.txt": b"words", "model.bin": content("gpt", 1000)})
    hub.renamed.update({"tiny": model.name, "old/tiny": model.name})
    hub.chunks_text = True
    mirror.start()
    client = new_client(either_setup)

    [entry] = client.call("get_paths_info", model.name, ["weights.bin"])
    assert entry["lfs"]["sha256"] == model.blobs()["weights.bin"].sha256
    assert len(client.call("list_repo_refs", model.name)["branches"]) == 3
    assert client.call("whoami", token="hf_alice")["name"] == "alice"
    assert client.call("whoami", token="hf_carol")["name"] == "carol"
    for _ in ["cold", "with the Hub stopped"]:
        assert client.file(model.name, "config.json", revision="refs/pr/1") == b"proposed"
        assert client.snapshot(model.name, revision="v1.0") == model.files("v1.0")
        assert client.snapshot(legacy.name) == legacy.files()
        for name in hub.renamed:
            assert client.file(name, "config.json") == model.files()["config.json"]
            assert client.snapshot(name) == model.files()
        mirror.settle()
        upstream.stop()


def test_odd_files_load_cold_and_with_the_hub_stopped(mirror, upstream, hub, model, new_client):
    page = b"<!DOCTYPE html><html><body>A demo</body></html>"
    repo = hub.add("acme/tree", {
        "index.html": page, "README.md": page + b"\n", "templates/base": page + b"\n\n",
        "pointer.txt": model.blobs()["weights.bin"].pointer, "fixture.onnx": b"not a model",
        "resolve/main/what?#&.txt": b"odd", "none.bin": b"",
    }, kind="space")
    mirror.start()
    client = new_client("current by proxy")

    for _ in ["cold", "with the Hub stopped"]:
        assert client.snapshot(repo.name, repo_type="space") == repo.files()
        mirror.settle()
        upstream.stop()


def test_twin_files_are_both_kept_though_the_client_fetches_one(mirror, hub, new_client):
    repo = hub.add("acme/twins", {"a/vocab.txt": b"words", "b/vocab.txt": b"words",
                                  "a/model.bin": b"weights", "b/model.bin": b"weights"})
    mirror.start()
    assert new_client("current by endpoint").snapshot(repo.name) == repo.files()

    mirror.settle()
    mirror.start("--offline")
    for path, data in repo.files().items():
        assert mirror.fetch(f"/hf/acme/twins/resolve/main/{path}") == data, path


def test_the_hubs_errors_reach_the_client_as_its_own_exceptions(
        mirror, hub, model, new_client, every_setup):
    hub.add("acme/gated", {"a.bin": b"a"}, access="gated")
    hub.add("acme/private", {"a.bin": b"a"}, access="private")
    mirror.start()
    client = new_client(every_setup)

    for token in [False, "hf_stranger"]:
        for error, name, revision in [("^(Remote)?EntryNotFound", model.name, "main"),
                                      ("^(Remote)?EntryNotFound", model.name, model.head),
                                      ("^RevisionNotFound", model.name, "absent"),
                                      ("^RevisionNotFound", model.name, "0" * 40),
                                      ("^GatedRepo", "acme/gated", "main"),
                                      ("^RepositoryNotFound", "acme/private", "main"),
                                      ("^RepositoryNotFound", "acme/absent", "main")]:
            with pytest.raises(Raised, match=error):
                client.file(name, "a.bin", revision=revision, token=token)


@pytest.mark.parametrize("way", ["endpoint", "proxy"])
def test_wrong_bytes_fail_the_download_and_are_not_kept(mirror, hub, model, new_client, way):
    mirror.start(*GIVE_UP_SOON)
    client = new_client(f"current by {way}")  # 0.36 retries for 23 s before it fails.

    for path in ["weights.bin", "config.json"]:
        hub.damaged = {model.files()[path]}
        with pytest.raises(Raised):
            client.file(model.name, path)
        hub.damaged = set()
        assert client.file(model.name, path) == model.files()[path]


def test_hf_upstream_names_the_hub(mirror, upstream, hub, model, new_client):
    hub.page_size = 2
    mirror.start("--hf-upstream", "http://hub.test")

    assert new_client("current by endpoint").snapshot(model.name) == model.files()
    assert "huggingface.co" not in {request.host for request in upstream.requests}
