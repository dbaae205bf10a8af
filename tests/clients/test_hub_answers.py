"""What the mirror says for the Hub and asks of it, where a real client would not show it."""

import re
import secrets

import pytest

from support.basics import content
from support.hub import CDN
from support.hub_client import Raised
from support.mirror import GIVE_UP_SOON
from support.repo import Huge

CLIENTS_LIMIT = 50_000_000_000  # huggingface_hub takes nothing larger over plain HTTP.


def xet_fields(reply):
    return [name for name, value in reply.headers.items() if "xet" in (name + value).lower()]


@pytest.mark.parametrize("revision", ["main", "commit"])
def test_a_file_is_a_direct_answer_with_the_hubs_metadata_and_no_xet(mirror, model, base, revision):
    mirror.start()
    revision = model.head if revision == "commit" else revision

    for path in ["weights.bin", "config.json", "empty.txt"]:
        blob = model.blobs()[path]
        for method in ["HEAD", "GET", "HEAD", "GET"]:
            reply = mirror.ask(f"{base}/acme/tiny/resolve/{revision}/{path}", method)
            assert reply.status == 200
            assert reply.headers.get_all("X-Repo-Commit") == [model.head]
            assert reply.headers.get("X-Linked-ETag", reply.headers["ETag"]) == f'"{blob.etag}"'
            assert reply.headers["Content-Length"] == str(blob.size)
            assert reply.headers.get("X-Linked-Size", str(blob.size)) == str(blob.size)
            assert reply.body == (blob.data if method == "GET" else b"")
            assert not xet_fields(reply)
            mirror.settle()


def test_a_cold_head_does_not_wait_for_the_bytes(mirror, upstream, model, base):
    mirror.start()
    upstream.hold_files_at(0)

    reply = mirror.ask(f"{base}/acme/tiny/resolve/main/weights.bin", "HEAD")
    assert (reply.status, reply.headers["Content-Length"]) == (200, "1500000")


def test_a_link_from_the_hubs_pages_is_the_same_file(mirror, upstream, model):
    mirror.start()
    weights = model.files()["weights.bin"]
    assert mirror.fetch("/hf/acme/tiny/resolve/main/weights.bin") == weights

    mirror.settle()
    upstream.stop()
    for base in ["/https/huggingface.co", "https://huggingface.co"]:
        assert mirror.fetch(f"{base}/acme/tiny/resolve/main/weights.bin?download=true") == weights


def test_pages_of_a_listing_lead_back_to_the_mirror(mirror, hub, model):
    hub.page_size = 2
    mirror.start("--client-token", "door")
    ways = [f"{mirror.url}/t/door/hf", f"{mirror.url}/t/door/https/huggingface.co"]

    for base in ways + ways:
        url, paths = f"{base}{model.api}/tree/main?recursive=true&expand=false", []
        while url:
            assert url.startswith(f"{mirror.url}/t/door/")
            reply = mirror.ask(url)
            paths += [entry["path"] for entry in reply.json()]
            link = re.fullmatch(r'<(.*)>; rel="next"', reply.headers.get("Link", ""))
            url = link and link[1]
        assert paths == [entry["path"] for entry in model.entries(model.head)]


def test_listings_lose_their_xet_hashes_and_nothing_else(mirror, model, base):
    mirror.start()
    expected = [{key: value for key, value in entry.items() if key != "xetHash"}
                for entry in model.entries(model.head)]

    for _ in ["cold", "warm"]:
        assert mirror.ask(f"{base}{model.api}/tree/main?recursive=true").json() == expected
    described = mirror.ask(f"{base}{model.api}/paths-info/main", "POST", body="paths=weights.bin",
                           headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert described.json() == [entry for entry in expected if entry["path"] == "weights.bin"]


def test_only_a_file_over_the_clients_limit_keeps_xet(mirror, upstream, hub, base):
    repo = hub.add("acme/huge", {"at.bin": Huge(CLIENTS_LIMIT),
                                 "over.bin": Huge(CLIENTS_LIMIT + 1)})
    over = repo.blobs()["over.bin"]
    mirror.start()

    for _ in ["cold", "warm"]:
        listing = mirror.ask(f"{base}{repo.api}/tree/{repo.head}").json()
        assert [entry.get("xetHash") for entry in listing] == [None, over.xet_hash]
        reply = mirror.ask(f"{base}/acme/huge/resolve/main/at.bin", "HEAD")
        assert (reply.status, xet_fields(reply)) == (200, [])
        reply = mirror.ask(f"{base}/acme/huge/resolve/main/over.bin", "HEAD")
        assert reply.headers["X-Xet-Hash"] == over.xet_hash

    assert upstream.file_bytes == 0


def test_a_client_is_sent_to_the_mirror_for_such_a_file(mirror, hub, new_client, either_setup):
    repo = hub.add("acme/huge", {"over.bin": Huge(CLIENTS_LIMIT + 1)})
    mirror.start()
    client = new_client(either_setup)

    url = client.call("hf_hub_url", repo.name, "over.bin")
    metadata = client.call("get_hf_file_metadata", url)
    assert (metadata["size"], metadata["commit_hash"]) == (CLIENTS_LIMIT + 1, repo.head)
    xet = metadata["xet_file_data"]
    grant = mirror.ask(xet["refresh_route"]).json()
    plan = mirror.ask(f"{grant['casUrl']}/v1/reconstructions/{xet['file_hash']}",
                      token=grant["accessToken"]).json()
    assert sum(term["unpacked_length"] for term in plan["terms"]) == CLIENTS_LIMIT + 1


def by_xet(client, repo, token=None):
    """The client chooses Xet only above its limit, so the test calls that path itself."""
    blob, target = repo.blobs()["w.bin"], client.job.home / secrets.token_hex(4)
    client.call("xet_download", str(target), f"{repo.api}/xet-read-token/main", blob.xet_hash,
                blob.size, token)
    return target.read_bytes()


@pytest.mark.parametrize("setup", ["current by proxy", "hub-0.36 by endpoint"])
def test_xet_gives_the_stored_file_to_those_with_access(mirror, hub, new_client, setup):
    weights = content("xet", 20_000_001)
    repo = hub.add("acme/gated", {"w.bin": weights}, access="gated", readers=["hf_member"])
    mirror.start()
    assert by_xet(new_client(setup), repo, "hf_member") == weights
    with pytest.raises(Raised):
        by_xet(new_client(setup), repo)
    mirror.settle()
    mirror.start("--offline")
    assert by_xet(new_client(setup), repo, "hf_member") == weights


def test_xet_withholds_a_piece_of_a_file_that_fails_its_hash(mirror, hub, model):
    blob = model.blobs()["weights.bin"]
    hub.damaged = {blob.data}
    mirror.start(*GIVE_UP_SOON)
    grant = mirror.ask(f"/hf{model.api}/xet-read-token/main").json()
    plan = mirror.ask(f"{grant['casUrl']}/v1/reconstructions/{blob.xet_hash}",
                      token=grant["accessToken"]).json()

    [[piece]] = plan["fetch_info"].values()
    assert mirror.ask(piece["url"]).status == 502


def test_a_gated_listing_has_its_hashes_for_members_only(mirror, hub):
    repo = hub.add("acme/gated", {"w.bin": b"weights"}, access="gated", readers=["hf_member"])
    mirror.start()
    for token, oid in [(None, "*" * 64), ("hf_member", repo.blobs()["w.bin"].sha256)] * 2:
        tree = mirror.ask(f"/hf{repo.api}/tree/main", token=token).json()
        paths = mirror.ask(f"/hf{repo.api}/paths-info/{repo.head}", "POST", token=token,
                           body=b"paths=w.bin").json()
        assert [entries[0]["lfs"]["oid"] for entries in (tree, paths)] == [oid, oid]
        mirror.settle()


def test_refs_and_commits_follow_the_pin(mirror, upstream, hub, model, new_client, either_setup):
    pinned = model.head
    model.commit({"config.json": b"moved"})
    mirror.start("--strict", *GIVE_UP_SOON,
                 url_map={"mappings": {"hf://acme/tiny@main": {"commit": pinned}}})
    client = new_client(either_setup)
    assert mirror.ask(f"/hf{model.api}/commits/main").json()[0]["id"] == pinned
    upstream.fail(503)
    assert client.call("list_repo_refs", model.name)["branches"][0]["target_commit"] == pinned


def test_an_unknown_repository_does_not_exist(mirror, hub, new_client, every_setup):
    mirror.start()
    assert new_client(every_setup).call("repo_exists", "acme/nothing") is False


def test_a_passed_call_follows_a_rename(mirror, hub, model):
    hub.renamed["acme/former"] = model.name
    mirror.start()
    moved = mirror.ask("/hf/api/models/acme/former/auth-check")
    assert moved.headers["Location"] == f"{mirror.url}/hf{model.api}/auth-check"


def test_a_spent_api_quota_does_not_fail_a_file(mirror, upstream, model):
    upstream.fail(429, where="/revision/")
    mirror.start(*GIVE_UP_SOON)
    reply = mirror.ask("/hf/acme/tiny/resolve/main/weights.bin")
    assert reply.body == model.files()["weights.bin"]


@pytest.mark.parametrize("path", ["weights.bin", "config.json"], ids=["sha256", "git blob id"])
@pytest.mark.parametrize("chunks_text", [False, True])
def test_the_hubs_hash_is_enforced(mirror, hub, model, base, path, chunks_text):
    hub.damaged, hub.chunks_text = {model.files()[path]}, chunks_text
    mirror.start(*GIVE_UP_SOON)

    for headers in [{}, {"Range": "bytes=1-"}]:
        assert mirror.fetch(f"{base}/acme/tiny/resolve/main/{path}", headers=headers) is None
    mirror.settle()
    assert not [item for item in mirror.list("artifacts") if item["url"].endswith(path)]


def test_equal_weights_elsewhere_are_not_fetched_again(mirror, upstream, hub, model, base):
    weights = model.files()["weights.bin"]
    fork = hub.add("other/fork", {"renamed.ckpt": weights}, kind="space")
    mirror.start()
    assert mirror.fetch(f"{base}/acme/tiny/resolve/main/weights.bin") == weights
    later = model.commit({"config.json": b"changed"})

    mirror.settle()
    upstream.forget()
    for commit, url in [(later, f"{base}/acme/tiny/resolve/{later}/weights.bin"),
                        (fork.head, f"{base}{fork.prefix}/resolve/main/renamed.ckpt")]:
        reply = mirror.ask(url)
        assert (reply.body, reply.headers["X-Repo-Commit"]) == (weights, commit)
    assert upstream.file_bytes == 0
    assert not [r for r in upstream.requests if r.host == CDN and r.method == "GET"]


def test_a_crowd_costs_one_download(mirror, upstream, hub):
    weights = content("crowd", 400_000)
    repo = hub.add("acme/popular", {"weights.bin": weights})
    mirror.start()
    gate = upstream.hold_files_at(100_000)

    responses = [mirror.begin(f"{base}/acme/popular/resolve/{revision}/weights.bin", token=token)
                 for base, revision, token in [("/hf", "main", "hf_alice"),
                                               ("https://huggingface.co", repo.head, None),
                                               ("/hf", repo.head, "hf_carol")]]
    gate.opened.set()
    assert [response.read() for response in responses] == [weights] * 3
    assert upstream.file_bytes == len(weights)


def test_a_repository_may_have_very_many_files(mirror, hub):
    repo = hub.add("acme/images", {f"train/{'x' * 80}/{n}.txt": b"x" for n in range(60_000)},
                   kind="dataset")
    mirror.start()

    assert len(mirror.ask(f"/hf{repo.api}/revision/main").json()["siblings"]) == 60_000
    assert mirror.fetch(f"/hf{repo.prefix}/resolve/main/train/{'x' * 80}/7.txt") == b"x"
