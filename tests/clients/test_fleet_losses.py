"""A bucket that loses objects or answers, and folders that come from outside its history."""

import subprocess

import pytest
from support.basics import content, eventually, sha256, with_a_wrong_byte
from support.fleet import path, url
from support.s3 import blob_name

OLD, NEW = content("old", 100_000), content("new", 100_000)
PINNED = {url("m.bin"): {"sha256": sha256(OLD)}}


@pytest.fixture
def holder(fleet, zoo):
    """A node that has uploaded a pinned file, which upstream has then dropped."""
    zoo.files["/m.bin"] = OLD
    node = fleet.node().start(mappings=PINNED)
    assert node.fetch(path("m.bin")) == OLD
    node.wait_for_uploads()
    del zoo.files["/m.bin"]
    return node


@pytest.mark.parametrize("damage", ["gone", "wrong"])
def test_a_blob_that_one_node_finds_bad_is_mended_by_another(fleet, bucket, holder, damage):
    if damage == "gone":
        bucket.remove(blob_name(OLD))
    else:
        bucket.put(blob_name(OLD), with_a_wrong_byte(OLD))

    finder = fleet.node().start(mappings=PINNED)
    assert finder.ask(path("m.bin")).status != 200
    assert eventually(lambda: finder.ask(path("m.bin")).body == OLD)


def test_a_mistyped_size_is_not_taken_for_damage(fleet, holder):
    node = fleet.node().start(mappings=PINNED)
    mistyped = {"url": url("other.bin"), "sha256": sha256(OLD), "size": len(OLD) - 1}

    assert node.api("POST", "mappings?wait=true", mistyped).status == 422
    assert node.fetch(path("m.bin")) == OLD


@pytest.mark.parametrize("folder", ["blobs/", "urls/", "claims/"])
def test_push_gives_back_what_the_bucket_has_lost(bucket, holder, folder):
    [name] = bucket.names(folder)
    bucket.remove(name)

    assert holder.command("bucket", "push").returncode == 0
    assert bucket.names(folder) == [name]


def test_a_mapped_file_is_not_called_gone_while_the_bucket_is_down(fleet, bucket, holder):
    other = fleet.node().start(mappings=PINNED)
    bucket.is_down = True
    assert eventually(lambda: other.bucket_status()["error"])

    assert other.ask(path("m.bin")).status == 503
    assert other.ask(path("unmapped.bin")).status == 404


def test_a_node_notices_that_the_bucket_was_emptied(fleet, bucket, holder):
    other = fleet.node().start(mappings=PINNED)
    assert other.ask(path("m.bin"), "HEAD").status == 200
    for name in bucket.names():
        bucket.remove(name)

    assert other.ask(path("m.bin")).status != 200 and not bucket.names("ledger/")

    refusal = holder.api("POST", "mappings", {"url": url("other.bin")})
    assert refusal.status == 503 and b"emptied" in refusal.body
    holder.start(mappings=PINNED).wait_for_uploads()
    assert bucket.get(blob_name(OLD)) == OLD


def test_a_ledger_with_a_hole_is_refused_by_name(fleet, bucket, holder):
    for name in "a", "b":
        assert holder.api("POST", "mappings", {"url": url(name)}).status == 201
    bucket.remove("ledger/000000000002.json")
    late = fleet.node()

    refusal = late.alone("ls", "--data-dir", late.data, *late.bucket_flags)
    assert refusal.returncode != 0 and "000000000002.json is missing" in refusal.stderr


def test_a_write_whose_answer_is_lost_is_not_taken_for_a_rivals(fleet, bucket):
    node = fleet.node().start()
    answer, to_lose = bucket.answer, {"ledger/", "gc.json"}

    def forgetful(method, target, headers, body):
        reply = answer(method, target, headers, body)
        lost = {name for name in to_lose if method == "PUT" and name in target}
        to_lose.difference_update(lost)
        return (500, [], b"") if lost else reply

    bucket.answer = forgetful
    assert node.api("POST", "mappings?wait=true", {"url": url("absent")}).status == 422
    assert not node.list("mappings")
    assert node.command("gc", "--bucket").returncode == 0
    assert not to_lose


def test_a_folder_keeps_a_mapping_that_the_fleet_once_removed(fleet, zoo):
    member, folder = fleet.node().start(), fleet.node()
    assert member.api("POST", "mappings?wait=true", {"url": url("m.bin")}).status == 422
    zoo.files["/m.bin"] = OLD
    flags, folder.bucket_flags = folder.bucket_flags, []
    folder.start().api("POST", "mappings?wait=true", {"url": url("m.bin"), "sha256": sha256(OLD)})
    folder.stop()
    zoo.files["/m.bin"] = NEW

    assert folder.alone("bucket", "push", "--data-dir", folder.data, *flags).returncode == 0
    assert member.list("mappings") and member.fetch(path("m.bin")) == OLD


def test_a_node_that_stopped_at_an_empty_ledger_learns_of_a_removal(fleet, zoo, tmp_path):
    subprocess.run("openssl req -x509 -nodes -days 400 -subj /CN=ca -newkey ec -pkeyopt "
                   "ec_paramgen_curve:P-256 -addext keyUsage=keyCertSign -out ca.pem -keyout ca.key"
                   .split(), cwd=tmp_path, check=True, capture_output=True)
    own_ca = "--ca-cert", tmp_path / "ca.pem", "--ca-key", tmp_path / "ca.key"
    zoo.files["/m.bin"] = OLD
    here, there = fleet.start(2, *own_ca)
    for node in here, there:
        assert node.fetch(path("m.bin")) == OLD
        node.wait_for_uploads()
    there.stop()
    zoo.files["/m.bin"] = NEW

    assert here.command("rm", url("m.bin")).returncode == 0
    assert there.start(*own_ca).fetch(path("m.bin")) == NEW


def test_a_reader_warns_of_a_prefix_that_no_mirror_has_used(fleet):
    assert "never been used" in fleet.node().start("--bucket-read-only").log()


def test_gc_spares_what_the_map_that_it_is_given_pins(fleet, bucket):
    node = fleet.node().start(mappings=PINNED)
    for data in OLD, NEW:
        bucket.put(blob_name(data), data)

    assert "without --map" in node.alone("gc", "--dry-run", *node.bucket_flags).stderr
    done = node.alone("gc", "--grace", "0s", "--map", "url_map.json", *node.bucket_flags)
    assert done.returncode == 0, done.stderr
    assert bucket.names("blobs/") == [blob_name(OLD)]
