"""What those who read a bucket cannot get from it, and what an older fleet has left there."""

import json

import pytest
from support.basics import content, sha256
from support.fleet import path, url
from support.s3 import SECRET, blob_name, record_name

OLD, NEW = content("old", 100_000), content("new", 100_000)


def everything_in(bucket):
    return b"".join(bucket.get(name) for name in bucket.names())


def put_document(bucket, name, **fields):
    bucket.put(name, json.dumps({"version": 1, **fields}).encode())


def with_passing_keys(node, token="admin-token-of-the-tests"):
    """Its AWS keys come from a program, so they cannot stand in for the admin token."""
    keys = {"Version": 1, "AccessKeyId": node.variables.pop("AWS_ACCESS_KEY_ID"),
            "SecretAccessKey": node.variables.pop("AWS_SECRET_ACCESS_KEY")}
    (node.folder / "keys.json").write_text(json.dumps(keys))
    (node.folder / ".aws").mkdir()
    (node.folder / ".aws" / "config").write_text(
        f"[default]\ncredential_process = cat {node.folder}/keys.json\n")
    node.variables["MODELMIRROR_ADMIN_TOKEN"] = token
    if token is None:
        del node.variables["MODELMIRROR_ADMIN_TOKEN"]
    return node


def refusal_to_start(node):
    ended = node.alone(*node.serve_command()[1:])
    assert ended.returncode == 3, ended
    return ended.stderr


def test_the_bucket_holds_no_key_and_no_query_value_in_clear(fleet, bucket, zoo):
    zoo.files["/m.bin"] = OLD
    [node] = fleet.start(1)
    assert node.command("ca", "rotate").returncode == 0
    assert node.command("add", url("m.bin?voucher=mapped-hush")).returncode == 0
    assert node.fetch(path("m.bin?voucher=cached-hush")) == OLD
    node.wait_for_uploads()

    held = everything_in(bucket)
    for secret in [b"PRIVATE KEY", (node.data / "secret.key").read_bytes().strip(), b"hush",
                   SECRET.encode(), node.variables["MODELMIRROR_ADMIN_TOKEN"].encode()]:
        assert secret not in held
    del zoo.files["/m.bin"]
    assert fleet.node().start().fetch(path("m.bin?voucher=mapped-hush")) == OLD


@pytest.mark.parametrize("means", ["token", "access key"])
def test_either_the_token_or_the_access_key_lets_a_node_join(fleet, means):
    [first] = fleet.start(1)
    first.stop()
    second = fleet.node()
    if means == "token":
        with_passing_keys(second)
    else:
        del second.variables["MODELMIRROR_ADMIN_TOKEN"]
    assert second.start().ca.read_bytes() == first.ca.read_bytes()


def test_a_member_changes_the_token_and_the_old_one_opens_nothing(fleet):
    assert "MODELMIRROR_ADMIN_TOKEN" in refusal_to_start(with_passing_keys(fleet.node(), None))
    member = with_passing_keys(fleet.node(), "old").start()
    late = with_passing_keys(fleet.node(), "new")
    assert "MODELMIRROR_ADMIN_TOKEN" in refusal_to_start(late)

    member.variables["MODELMIRROR_ADMIN_TOKEN"] = "new"
    member.start()
    assert late.start().ca.read_bytes() == member.ca.read_bytes()
    assert refusal_to_start(with_passing_keys(fleet.node(), "old"))


def test_a_job_without_the_key_still_fills_the_bucket(fleet, bucket, zoo):
    zoo.files["/m.bin"] = OLD
    fleet.start(1)
    job = with_passing_keys(fleet.node(), None)
    (job.folder / "map.json").write_text(json.dumps({url("m.bin"): {}}))
    ended = job.alone("run", *job.settings(), "--map", "map.json", "--",
                      "curl", "-fsSO", url("m.bin"))
    assert ended.returncode == 0, ended.stderr
    assert bucket.get(blob_name(OLD)) == OLD


def test_a_bucket_with_its_keys_in_clear_is_sealed_and_keeps_them(fleet, bucket):
    old = fleet.node()
    old.bucket_flags = []
    old.start().stop()
    key = (old.data / "ca.key").read_text()
    put_document(bucket, "fleet.json", id="0" * 32)
    put_document(bucket, "private/secret.json", secret="the-old-secret")
    put_document(bucket, "private/ca/retired.json", key=key, roots="")
    put_document(bucket, f"private/ca/{sha256(key.encode())}.json",
                 key=key, roots=old.ca.read_text())
    put_document(bucket, "ledger/000000000001.json", position=1,
                 values={"ca": sha256(key.encode())})

    for node in fleet.start(2):
        assert node.ca.read_bytes() == old.ca.read_bytes()
        assert (node.data / "secret.key").read_text() == "the-old-secret\n"
    held = everything_in(bucket)
    assert b"PRIVATE KEY" not in held and b"the-old-secret" not in held


@pytest.mark.parametrize("flags", [[], ["--bucket-read-only"]], ids=["writer", "reader"])
def test_what_a_bucket_has_under_a_query_in_clear_is_still_served(fleet, bucket, zoo, flags):
    names = [f"{name}.bin?flavour=large" for name in ["cached", "claimed", "held"]]
    cached, claimed, held = map(url, names)
    zoo.files = {"/cached.bin": NEW, "/claimed.bin": NEW, "/held.bin": NEW}
    put_document(bucket, "fleet.json", id="0" * 32)
    bucket.put(blob_name(OLD), OLD)
    put_document(bucket, record_name(cached), url=cached, versions=[{
        "sha256": sha256(OLD), "size": len(OLD), "kept": False, "checked_at": 1, "status": 200,
        "etag": '"1"', "last_modified": 1000, "headers": "", "source": cached,
        "upstream_etag": "", "upstream_last_modified": ""}])
    put_document(bucket, record_name(claimed).replace("urls/", "claims/"), sha256=sha256(OLD))
    put_document(bucket, "ledger/000000000001.json", position=1, values={
        f"mapping:{held}": {"mapping": {"url": held}},
        f"hold:{held}": {"sha256": sha256(OLD), "earlier": []}})

    node = fleet.node().start("--offline", *flags, mappings={claimed: {}})
    assert [node.fetch(path(name)) == OLD for name in names] == [True] * 3
    if not flags:
        assert node.start(mappings={claimed: {}}).command("accept", held).returncode == 0
        assert fleet.node().start("--bucket-read-only").fetch(path(names[2])) == NEW
