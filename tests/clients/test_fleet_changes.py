"""What is changed on one node comes into force on all."""

import pytest
from support.basics import content, eventually, sha256
from support.fleet import path, url

OLD, NEW = content("old", 100_000), content("new", 100_000)


def comes_to_serve(node, target, data):
    """By the node's own polling: the admin API would make it catch up."""
    return eventually(lambda: node.fetch(target) == data)


def test_mappings_spread_without_a_listing(fleet, bucket, zoo):
    zoo.files = {"/old": OLD, "/new": NEW}
    here, there = fleet.start(2, "--strict", rules=[])
    mapping = {"url": url("m.bin"), "sources": [url("old")]}

    place = here.api("POST", "mappings", mapping).headers["Location"].removeprefix("/api/v1/")
    assert comes_to_serve(there, path("m.bin"), OLD)
    assert there.api("POST", "mappings", mapping).status == 200

    changed = {**mapping, "sources": [url("new")], "sha256": sha256(NEW)}
    assert there.api("PUT", place, changed).status == 200
    assert comes_to_serve(here, path("m.bin"), NEW)

    assert here.api("DELETE", place).status == 204
    assert eventually(lambda: there.ask(path("m.bin")).status == 403)
    assert not bucket.seen("list-type")


def test_a_mapping_shows_as_stored_on_a_node_that_never_had_it(fleet, zoo):
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2)
    place = here.api("POST", "mappings?wait=true", {"url": url("m.bin")}).headers["Location"]
    here.wait_for_uploads()

    view = there.api("GET", place.removeprefix("/api/v1/")).json()
    assert (view["state"], view["sha256"]) == ("stored", sha256(OLD))


@pytest.mark.parametrize("origin", ["file", "api"])
def test_an_acceptance_spreads(fleet, upstream, zoo, origin):
    zoo.files["/m.bin"] = OLD
    mappings = {url("m.bin"): {}} if origin == "file" else {}
    here, there = fleet.start(2, mappings=mappings)
    assert here.api("POST", "mappings?wait=true", {"url": url("m.bin")}).status in (200, 201)
    here.wait_for_uploads()
    zoo.files["/m.bin"] = NEW
    assert there.list("mappings") and there.fetch(path("m.bin")) == OLD

    assert here.command("accept", url("m.bin")).returncode == 0
    assert comes_to_serve(there, path("m.bin"), NEW)
    here.wait_for_uploads()
    upstream.stop()
    late = fleet.node().start(mappings=mappings)
    assert late.fetch(path("m.bin")) == NEW
    assert late.fetch(f"/sha256/{sha256(OLD)}") == OLD


def test_a_pin_outlives_its_place_in_the_map_file(fleet, zoo):
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2, mappings={url("m.bin"): {}})
    assert here.fetch(path("m.bin")) == there.fetch(path("m.bin")) == OLD

    zoo.files["/m.bin"] = NEW
    assert here.start(mappings={url("m.bin"): {"sha256": sha256(NEW)}}).fetch(path("m.bin")) == NEW
    assert comes_to_serve(there, path("m.bin"), NEW)


def test_an_upload_to_one_node_can_be_mapped_on_another(fleet, upstream):
    here, there = fleet.start(2)
    upstream.stop()

    assert here.api("PUT", f"blobs/{sha256(OLD)}", OLD).status == 201
    pinned = {"url": url("m.bin"), "sha256": sha256(OLD)}
    assert there.api("POST", "mappings?wait=true", pinned).status == 201
    assert there.fetch(path("m.bin")) == OLD


def test_a_removal_reaches_every_node_and_the_bucket(fleet, zoo):
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2)
    for node in here, there:
        assert node.fetch(path("m.bin")) == OLD
        node.wait_for_uploads()
    zoo.files["/m.bin"] = NEW

    assert here.command("rm", url("m.bin")).returncode == 0
    assert comes_to_serve(there, path("m.bin"), NEW)


def test_a_node_that_was_away_catches_up_by_the_snapshot(fleet, bucket):
    here, away = fleet.start(2, "--offline")
    gone = here.api("POST", "mappings", {"url": url("gone")}).headers["Location"]
    assert away.list("mappings")
    away.stop()
    assert here.api("DELETE", gone.removeprefix("/api/v1/")).status == 204
    for number in range(40):
        assert here.api("POST", "mappings", {"url": url(f"{number:02}")}).status == 201
    bucket.requests.clear()

    urls = [item["url"] for item in away.start("--offline").list("mappings")]
    assert urls == [url(f"{number:02}") for number in range(40)]
    assert not bucket.seen("GET ledger/0*20.json")


def test_a_signed_source_reaches_other_nodes_and_no_reader(fleet, bucket, upstream, zoo):
    zoo.files["/old"] = OLD
    here, there = fleet.start(2, "--offline")
    mapping = {"url": url("m.bin"), "sha256": sha256(OLD), "sources": [url("old?token=hush")]}
    assert here.api("POST", "mappings", mapping).status == 201

    assert there.start().fetch(path("m.bin")) == OLD
    there.wait_for_uploads()
    assert upstream.requests[0].query == {"token": "hush"}
    assert not [name for name in bucket.names() if b"hush" in bucket.get(name)]
    reader = fleet.node().start("--bucket-read-only", "--strict", rules=[])
    assert reader.fetch(path("m.bin")) == OLD


def test_nodes_share_a_ca_through_a_rotation(fleet, zoo):
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2)
    first = here.ca.read_bytes()
    assert there.ca.read_bytes() == first

    assert there.command("ca", "rotate").returncode == 0
    both = there.fetch("/ca.pem")
    assert both != first and both.endswith(first)
    assert comes_to_serve(here, "/ca.pem", both)
    here.ca.write_bytes(both.removesuffix(first))
    assert here.fetch(url("m.bin")) == OLD
    assert fleet.node().start().ca.read_bytes() == both


def test_a_mapping_that_cannot_be_fetched_is_withdrawn(fleet, zoo):
    here, there = fleet.start(2)
    assert here.api("POST", "mappings?wait=true", {"url": url("absent.bin")}).status == 422
    assert not here.list("mappings") and not there.list("mappings")


@pytest.mark.parametrize("origin", ["file", "api"])
def test_an_acceptance_that_the_bucket_refuses_changes_nothing(fleet, bucket, zoo, origin):
    zoo.files["/m.bin"] = OLD
    [node] = fleet.start(1, mappings={url("m.bin"): {}} if origin == "file" else {})
    mapping = node.api("POST", "mappings?wait=true", {"url": url("m.bin")}).json()
    node.wait_for_uploads()
    zoo.files["/m.bin"] = NEW
    bucket.refused = "PUT ledger/|claims/"

    assert node.api("POST", "acceptances", {"id": mapping["id"]}).status == 503
    assert node.fetch(path("m.bin")) == OLD


def test_an_old_pin_does_not_undo_a_newer_one(fleet, bucket, zoo):
    def pin(data):
        return {url("m.bin"): {"sha256": sha256(data)}}

    behind, ahead = fleet.node().start(mappings=pin(OLD)), fleet.node().start(mappings=pin(NEW))
    for node, data in [(behind, OLD), (ahead, NEW)]:
        zoo.files["/m.bin"] = data
        assert node.fetch(path("m.bin")) == data
        node.wait_for_uploads()
    bucket.requests.clear()

    assert behind.list("mappings") and behind.fetch(path("m.bin")) == OLD
    behind.wait_for_uploads()
    assert not bucket.seen("PUT ledger/")
    assert comes_to_serve(behind.start(mappings={url("m.bin"): {}}), path("m.bin"), NEW)


def test_a_node_that_was_away_learns_of_a_removal_from_the_snapshot(fleet, zoo):
    zoo.files["/m.bin"] = OLD
    here, away = fleet.start(2)
    place = here.api("POST", "mappings?wait=true", {"url": url("m.bin")}).headers["Location"]
    here.wait_for_uploads()
    assert away.list("mappings") and away.fetch(path("m.bin")) == OLD
    away.stop()

    zoo.files["/m.bin"] = NEW
    assert here.api("DELETE", place.removeprefix("/api/v1/")).status == 204
    assert here.command("rm", url("m.bin")).returncode == 0
    assert here.api("POST", "mappings?wait=true", {"url": url("m.bin")}).status == 201
    for number in range(32):
        assert here.api("POST", "mappings", {"url": url(f"{number}")}).status == 201
    assert away.start().fetch(path("m.bin")) == NEW


def test_a_mistyped_pin_leaves_nothing_behind(fleet, zoo):
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2)
    mapping = {"url": url("m.bin")}
    added = here.api("POST", "mappings?wait=true", mapping)
    place = added.headers["Location"].removeprefix("/api/v1/")

    assert here.api("PUT", place, {**mapping, "sha256": "ab" * 32}).status == 200
    assert here.api("PUT", place, mapping).status == 200
    assert there.list("mappings")
    assert [node.fetch(path("m.bin")) for node in (here, there)] == [OLD, OLD]


@pytest.mark.parametrize("origin", ["file", "api"])
def test_undo_goes_back_one_step_on_a_node_that_missed_it(fleet, zoo, origin):
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2, mappings={url("m.bin"): {}} if origin == "file" else {})
    here.api("POST", "mappings?wait=true", {"url": url("m.bin")})
    assert there.list("mappings") and there.fetch(path("m.bin")) == OLD
    for data in NEW, content("newest", 100_000):
        zoo.files["/m.bin"] = data
        assert here.command("accept", url("m.bin")).returncode == 0
        here.wait_for_uploads()

    assert there.command("accept", url("m.bin"), "--undo").returncode == 0
    assert comes_to_serve(here, path("m.bin"), NEW)


def test_accept_takes_the_fleet_back_to_a_reverted_pin(fleet, zoo):
    pinned = fleet.node()
    for data in OLD, NEW, OLD:
        zoo.files["/m.bin"] = data
        pinned.start(mappings={url("m.bin"): {"sha256": sha256(data)}})
        assert pinned.fetch(path("m.bin")) == data
        pinned.wait_for_uploads()
    other = fleet.node().start(mappings={url("m.bin"): {}})
    assert other.fetch(path("m.bin")) == NEW

    assert pinned.command("accept", url("m.bin"), "--map", "url_map.json").returncode == 0
    assert comes_to_serve(other, path("m.bin"), OLD)


def test_a_reader_refuses_what_it_cannot_hold_to_the_fleets_bytes(fleet, zoo):
    zoo.files = {"/m.bin": NEW, "/signed": NEW}
    writer = fleet.node().start()
    writer.api("POST", "mappings", {"url": url("m.bin"), "sources": [url("gone?token=s3cr3t")]})
    reader = fleet.node().start("--bucket-read-only", mappings={url("signed?token=s3cr3t"): {}})

    assert reader.ask(path("m.bin")).status == 404
    assert reader.ask(path("signed?token=s3cr3t")).status == 403
