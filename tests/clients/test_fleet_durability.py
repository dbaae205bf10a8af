"""A mapped file is in the bucket before it is acknowledged, and before it is evicted."""

import pytest
from support.basics import content, sha256
from support.fleet import path, url
from support.s3 import blob_name

OLD, NEW = content("old", 100_000), content("new", 100_000)


@pytest.mark.parametrize("pin", [{}, {"sha256": sha256(OLD)}], ids=["unpinned", "pinned"])
def test_a_mapping_is_acknowledged_only_with_its_file_in_the_bucket(fleet, bucket, zoo, pin):
    zoo.files["/m.bin"] = OLD
    [node] = fleet.start(1)
    mapping = {"url": url("m.bin"), **pin}
    bucket.refused = "PUT blobs/"
    assert node.api("POST", "mappings?wait=true", mapping).status == 503
    assert not node.list("mappings")

    bucket.refused = None
    assert node.api("POST", "mappings?wait=true", mapping).status == 201
    node.kill()
    zoo.files["/m.bin"] = NEW
    assert fleet.node().start().fetch(path("m.bin")) == OLD


def test_an_old_upload_is_not_taken_on_trust_for_a_new_mapping(fleet, bucket, zoo):
    zoo.files["/m.bin"] = OLD
    [node] = fleet.start(1)
    assert node.command("add", url("m.bin")).returncode == 0
    node.wait_for_uploads()
    bucket.remove(blob_name(OLD))

    pinned = {"url": url("m.bin"), "sha256": sha256(OLD), "size": len(OLD)}
    assert node.api("POST", "mappings?wait=true", pinned).status == 200
    assert bucket.get(blob_name(OLD)) == OLD


def test_new_bytes_are_accepted_only_once_they_are_in_the_bucket(fleet, bucket, zoo):
    zoo.files["/m.bin"] = OLD
    [node] = fleet.start(1)
    assert node.command("add", url("m.bin")).returncode == 0
    node.wait_for_uploads()
    zoo.files["/m.bin"] = NEW
    bucket.refused = "PUT blobs/"

    assert node.command("accept", url("m.bin")).returncode == 3
    assert node.fetch(path("m.bin")) == fleet.node().start().fetch(path("m.bin")) == OLD


@pytest.mark.parametrize("trouble", ["lost", "silent"])
def test_a_mapped_file_is_evicted_only_if_the_bucket_still_has_it(fleet, bucket, zoo, trouble):
    zoo.files = {"/m.bin": OLD, "/n.bin": NEW}
    [node] = fleet.start(1, "--max-size", "150K", mappings={url("m.bin"): {}})
    assert node.fetch(path("m.bin")) == OLD
    node.wait_for_uploads()
    del zoo.files["/m.bin"]
    bucket.remove(blob_name(OLD))
    bucket.refused = "PUT blobs/" if trouble == "lost" else "blobs/"

    assert node.fetch(path("n.bin")) == NEW
    assert node.fetch(path("m.bin")) == OLD
