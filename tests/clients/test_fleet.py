"""Three nodes behind HAProxy, on one bucket of a real S3 server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.basics import PATIENCE, content, eventually, sha256
from support.fleet import path, url
from support.mirror import finish
from support.s3 import blob_name, record_name

MODEL = content("model", 3_000_000)
LARGE = content("large", 25 * 2**20 + 17)  # Four parts.
KINDS = {"rule": {}, "unpinned": {url("m.bin"): {}},
         "pinned": {url("m.bin"): {"sha256": sha256(MODEL)}}}


def herd(front, upstream, target, kind):
    """What 60 clients get, all of whom ask before upstream goes on."""
    gate = upstream.hold_files_at(100_000)
    with ThreadPoolExecutor(60) as pool:
        connections = list(pool.map(front.send, [target] * 60))
        if kind == "pinned":  # Its head waits for the whole file.
            assert gate.reached.wait(PATIENCE)
            gate.opened.set()
        responses = [connection.getresponse() for connection in connections]
        gate.opened.set()
        return [reply.body for reply in pool.map(finish, responses)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_herd_by_mirror_url_costs_one_transfer(fleet, upstream, zoo, kind):
    zoo.files["/m.bin"] = MODEL
    front = fleet.balance(fleet.start(3, "--upstream-connections", "1", mappings=KINDS[kind]))

    assert herd(front, upstream, path("m.bin"), kind).count(MODEL) == 60
    assert (len(upstream.requests), upstream.file_bytes) == (1, len(MODEL))


@pytest.mark.parametrize("kind", KINDS)
def test_a_herd_by_proxy_costs_at_most_one_transfer_a_node(fleet, upstream, zoo, kind):
    zoo.files["/m.bin"] = MODEL
    nodes = fleet.start(3, "--upstream-connections", "1", mappings=KINDS[kind])

    assert herd(fleet.balance(nodes), upstream, url("m.bin"), kind).count(MODEL) == 60
    assert all(url("m.bin") in node.log() for node in nodes)
    assert len(upstream.requests) <= 3 and upstream.file_bytes <= 3 * len(MODEL)


def test_a_new_node_serves_everything_with_upstream_down(fleet, upstream, zoo):
    zoo.files = {f"/{name}.bin": content(name, 200_000)
                 for name in ["cached", "stale", "unpinned", "pinned", "added"]}
    zoo.files.update({"/large.bin": LARGE, "/empty.bin": b""})
    options = {"mappings": {url("unpinned.bin"): {"path": "u.bin"},
                            url("pinned.bin"): {"sha256": sha256(zoo.files["/pinned.bin"])}},
               "rules": [{"match": url("stale.bin"), "action": "mirror", "ttl": "0s"},
                         {"match": url("**"), "action": "mirror"}]}
    nodes = fleet.start(3, **options)
    front = fleet.balance(nodes)
    added = {"url": url("added.bin"), "path": "a.bin"}
    assert front.api("POST", "mappings?wait=true", added).status == 201
    before = {name: front.ask(path(name[1:])) for name in zoo.files}
    for node in nodes:
        node.wait_for_uploads()
        node.kill()
    upstream.stop()

    by_url, by_proxy, by_name = fleet.start(3, **options)
    for name, data in zoo.files.items():
        reply = by_url.ask(path(name[1:]))
        assert (reply.body, reply.headers["ETag"]) == (data, before[name].headers["ETag"])
        assert by_proxy.fetch(url(name[1:])) == data
    assert by_name.fetch("/files/u.bin") == zoo.files["/unpinned.bin"]
    assert by_name.fetch("/files/a.bin") == zoo.files["/added.bin"]
    assert by_name.fetch(f"/sha256/{sha256(LARGE)}") == LARGE
    assert by_name.ask(f"/sha256/{sha256(b'never stored')}").status == 404


def test_a_node_killed_in_mid_fill_loses_nothing(fleet, upstream, zoo):
    zoo.files["/m.bin"] = MODEL
    mappings = KINDS["unpinned"]
    nodes = fleet.start(3, mappings=mappings)
    front = fleet.balance(nodes)
    gate = upstream.hold_files_at(2_000_000)
    response = front.begin(path("m.bin"))
    [victim] = [node for node in nodes if node.list("fills")]

    victim.kill()
    assert not finish(response).is_complete
    gate.opened.set()
    assert front.fetch(path("m.bin")) == MODEL

    for node in nodes:
        if node is not victim:
            node.wait_for_uploads()
    upstream.stop()
    assert victim.start(mappings=mappings).fetch(path("m.bin")) == MODEL


def test_a_node_killed_in_mid_upload_goes_on_from_its_parts(fleet, bucket, upstream, zoo):
    zoo.files["/large.bin"] = LARGE
    gate = bucket.hold("partNumber=3")
    [node] = fleet.start(1)

    assert node.fetch(path("large.bin")) == LARGE
    assert gate.reached.wait(PATIENCE)
    node.kill()
    assert not bucket.names("blobs/") and not bucket.names("urls/")
    gate.opened.set()
    upstream.stop()

    node.start().wait_for_uploads()
    assert bucket.get(blob_name(LARGE)) == LARGE
    assert len(bucket.seen(r"PUT .*partNumber=[12]&")) == 2 and len(bucket.seen("uploads=")) == 1
    record = json.loads(bucket.get(record_name(url("large.bin"))))
    assert record["versions"][0]["sha256"] == sha256(LARGE)
    assert fleet.node().start().fetch(path("large.bin")) == LARGE


@pytest.mark.parametrize("query", ["", "?wait=true"])
def test_of_two_nodes_that_add_different_hashes_one_wins(fleet, bucket, zoo, query):
    zoo.files = {f"/{name}": content(name, 1000) for name in "ab"}
    nodes = fleet.start(3)
    gate = bucket.hold("PUT ledger/")
    earlier = len(bucket.seen("PUT ledger/"))

    def add(node, name):
        return node.api("POST", f"mappings{query}", {
            "url": url("m.bin"), "sha256": sha256(zoo.files[f"/{name}"]), "sources": [url(name)]})

    with ThreadPoolExecutor() as pool:
        replies = pool.map(add, nodes, "ab")
        assert eventually(lambda: len(bucket.seen("PUT ledger/")) == earlier + 2)
        gate.opened.set()
        statuses = [reply.status for reply in replies]

    assert sorted(statuses) == [201, 409]
    winner = zoo.files["/" + "ab"[statuses.index(201)]]
    for node in nodes:
        assert [item["sha256"] for item in node.list("mappings")] == [sha256(winner)]
        assert node.fetch(path("m.bin")) == winner


def test_a_first_fetch_waits_for_its_claim_and_yields_to_an_earlier_one(fleet, bucket, zoo):
    other = content("other", len(MODEL))
    slow, quick = fleet.start(2, mappings=KINDS["unpinned"])
    zoo.files["/m.bin"] = other
    gate = bucket.hold("PUT claims/", times=1)
    response = slow.begin(path("m.bin"))
    assert response.read(len(other) - 1) == other[:-1]
    assert gate.reached.wait(PATIENCE)

    zoo.files["/m.bin"] = MODEL
    assert quick.fetch(path("m.bin")) == MODEL
    gate.opened.set()

    with pytest.raises(ConnectionError):
        response.read(1)
    quick.wait_for_uploads()
    zoo.files["/m.bin"] = other
    assert slow.fetch(path("m.bin")) == MODEL
    assert bucket.names("blobs/") == [blob_name(MODEL)]


def test_an_unpinned_mapping_that_loses_its_race_has_no_say(fleet, bucket, zoo):
    zoo.files = {f"/{name}": content(name, 1000) for name in "ab"}
    loser, winner = fleet.start(2)
    gate = bucket.hold("PUT ledger/", times=1)

    def add(node, name):
        return node.api("POST", "mappings?wait=true", {"url": url("m.bin"), "sources": [url(name)]})

    with ThreadPoolExecutor() as pool:
        lost = pool.submit(add, loser, "a")
        assert gate.reached.wait(PATIENCE)
        assert add(winner, "b").status == 201
        gate.opened.set()
        assert lost.result().status == 409
    assert loser.fetch(path("m.bin")) == winner.fetch(path("m.bin")) == zoo.files["/b"]
