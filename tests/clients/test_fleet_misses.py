"""A miss goes to the disk, then the bucket, then upstream, and nothing is taken on trust."""

import pytest
from support.basics import PATIENCE, content, eventually, sha256, with_a_wrong_byte
from support.fleet import path, url
from support.s3 import blob_name, record_name

MODEL = content("model", 300_000)
NEWER = content("newer", 300_000)
ALWAYS_STALE = [{"match": url("**"), "action": "mirror", "ttl": "0s"}]
KINDS = {"rule": {}, "unpinned": {url("m.bin"): {}},
         "pinned": {url("m.bin"): {"sha256": sha256(MODEL)}}}


@pytest.fixture
def warm(fleet, upstream, zoo):
    """Puts the model in the bucket, and gives another node, whose disk is empty."""
    def make(*flags, **options):
        zoo.files["/m.bin"] = MODEL
        first = fleet.node().start(**options)
        assert first.fetch(path("m.bin")) == MODEL
        first.wait_for_uploads()
        upstream.forget()
        return fleet.node().start(*flags, **options)
    return make


@pytest.mark.parametrize("kind", KINDS)
def test_the_bucket_spares_upstream_and_the_disk_spares_the_bucket(warm, bucket, upstream, kind):
    node = warm(mappings=KINDS[kind])
    bucket.requests.clear()

    assert node.ask(path("m.bin"), "HEAD").headers["Content-Length"] == str(len(MODEL))
    assert not bucket.seen("blobs/")
    assert node.command("verify").returncode == 0
    reply = node.ask(path("m.bin"), headers={"Range": "bytes=5-"})
    assert reply.body == MODEL[5:]
    assert reply.headers["Cache-Status"] == "modelmirror; fwd=miss; detail=bucket"
    node.wait_for_uploads()
    assert not upstream.requests and not bucket.seen("PUT")

    bucket.requests.clear()
    assert node.fetch(path("m.bin")) == MODEL
    assert not bucket.seen("urls/|blobs/|claims/")


def test_a_stale_copy_in_the_bucket_is_only_confirmed(warm, upstream):
    assert warm(rules=ALWAYS_STALE).fetch(path("m.bin")) == MODEL
    assert (len(upstream.requests), upstream.file_bytes) == (1, 0)


def test_a_newer_version_replaces_the_buckets(warm, fleet, bucket, upstream, zoo):
    node = warm(rules=ALWAYS_STALE)
    zoo.files["/m.bin"] = NEWER

    assert node.fetch(path("m.bin")) == NEWER
    node.wait_for_uploads()
    assert not bucket.seen("GET blobs/")
    upstream.stop()
    assert fleet.node().start(rules=ALWAYS_STALE).fetch(path("m.bin")) == NEWER


def test_what_was_cached_is_a_new_mappings_first_fetch_on_any_node(warm, zoo):
    node = warm()
    zoo.files["/m.bin"] = NEWER

    assert node.api("POST", "mappings?wait=true", {"url": url("m.bin")}).status == 201
    assert node.fetch(path("m.bin")) == MODEL


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", [with_a_wrong_byte(MODEL), MODEL[:-1], None],
                         ids=["flipped", "short", "missing"])
def test_a_bad_blob_is_never_served_and_is_mended(warm, bucket, kind, damage):
    node = warm(mappings=KINDS[kind])
    if damage:
        bucket.put(blob_name(MODEL), damage)
    else:
        bucket.remove(blob_name(MODEL))

    assert node.fetch(path("m.bin")) == MODEL
    node.wait_for_uploads()
    assert bucket.get(blob_name(MODEL)) == MODEL


def test_a_bad_blob_with_no_other_source_is_a_failure(warm, bucket, upstream):
    node = warm()
    bucket.put(blob_name(MODEL), with_a_wrong_byte(MODEL))
    upstream.stop()

    assert node.fetch(path("m.bin")) is None
    assert "bucket_damaged" in [event["kind"] for event in node.list("events")]


@pytest.mark.parametrize("text", [b"", b"[]", b'{"version": 1}', b'{"version": 2}'])
def test_an_unreadable_record_is_a_miss_and_is_left_alone(warm, bucket, text):
    node = warm()
    bucket.put(record_name(url("m.bin")), text)

    assert node.fetch(path("m.bin")) == MODEL
    assert record_name(url("m.bin")) in eventually(lambda: node.bucket_status()["upload_error"])
    assert bucket.get(record_name(url("m.bin"))) == text


def test_offline_still_reads_the_bucket(warm, upstream):
    pinned = {url("cold.bin"): {"sha256": sha256(NEWER)}}
    node = warm("--offline", rules=ALWAYS_STALE, mappings=pinned)

    assert node.fetch(path("m.bin")) == MODEL
    assert [node.ask(path(name)).status for name in ["cold.bin", "other.bin"]] == [504, 504]
    assert not upstream.requests


def test_a_mapped_file_leaves_the_disk_only_once_it_is_uploaded(fleet, bucket, upstream, zoo):
    zoo.files = {"/m.bin": MODEL, "/n.bin": NEWER}
    gate = bucket.hold("PUT urls/")
    [node] = fleet.start(1, "--max-size", "400K", mappings={url("m.bin"): {}, url("n.bin"): {}})

    def on_disk():
        node.settle()
        return [item["url"] for item in node.list("artifacts")]

    assert node.fetch(path("m.bin")) == MODEL
    assert gate.reached.wait(PATIENCE)
    assert node.api("POST", "fetches", {"url": url("n.bin")}).status == 507
    assert on_disk() == [url("m.bin")]

    gate.opened.set()
    node.wait_for_uploads()
    assert node.fetch(path("n.bin")) == NEWER
    assert on_disk() == [url("n.bin")]
    node.wait_for_uploads()
    upstream.stop()
    assert node.fetch(path("m.bin")) == MODEL
    assert on_disk() == [url("m.bin")]


def test_private_files_stay_on_their_node(fleet, bucket, zoo):
    zoo.files = {"/m.bin": MODEL, "/signed.bin": NEWER}
    zoo.readers["/m.bin"] = ["token-of-a-reader"]
    first, second = fleet.start(2, mappings={url("m.bin"): {}})

    assert first.fetch(path("m.bin"), token="token-of-a-reader") == MODEL
    assert first.fetch(path("signed.bin?token=in-a-link")) == NEWER
    first.wait_for_uploads()

    assert not bucket.names("blobs/") and not bucket.names("urls/")
    assert second.ask(path("m.bin")).status == 401
    assert [second.ask(f"/sha256/{sha256(data)}").status for data in [MODEL, NEWER]] == [404, 404]
    zoo.files["/m.bin"] = NEWER
    assert second.fetch(path("m.bin"), token="token-of-a-reader") is None
    zoo.files["/m.bin"] = MODEL
    assert second.fetch(path("m.bin"), token="token-of-a-reader") == MODEL


def test_a_snapshot_of_the_hub_needs_no_hub_on_another_node(fleet, upstream, model):
    targets = ["/hf/api/models/acme/tiny/revision/main", "/hf/acme/tiny/resolve/main/weights.bin",
               "/hf/acme/tiny/resolve/main/config.json", "/hf/acme/tiny/resolve/main/absent.json"]

    def answers(node):
        replies = [node.ask(target) for target in targets]
        return [(reply.status, reply.headers["X-Repo-Commit"], reply.headers["X-Error-Code"],
                 reply.status == 200 and sha256(reply.body)) for reply in replies]

    first, second = fleet.start(2)
    before = answers(first)
    first.wait_for_uploads()
    upstream.stop()
    assert [answer[0] for answer in before] == [200, 200, 200, 404]
    assert answers(second) == before


@pytest.mark.parametrize("outage", ["refusing", "silent"])
def test_with_the_bucket_down(warm, fleet, bucket, upstream, zoo, outage):
    zoo.files.update({"/cold.bin": NEWER, "/first.bin": b"first\n"})
    mappings = {url("first.bin"): {}}
    node = warm(mappings=mappings)
    assert node.fetch(path("m.bin")) == MODEL
    node.settle()
    gate = bucket.hold("." if outage == "silent" else "nothing")
    bucket.is_down = outage == "refusing"

    assert node.ask(path("m.bin")).headers["Cache-Status"] == "modelmirror; hit"
    assert node.fetch(path("cold.bin")) == NEWER
    for reply in [node.ask(path("first.bin")), node.api("POST", "mappings", {"url": url("n.bin")})]:
        assert reply.status == 503 and b"cannot be reached" in reply.body
    assert len(node.list("mappings")) == 1
    assert "cannot be reached" in node.bucket_status()["error"]
    node.start(mappings=mappings)
    assert node.fetch(path("m.bin")) == MODEL
    assert node.bucket_status()["uploads_waiting"] == 1

    bucket.is_down = False
    gate.opened.set()
    node.wait_for_uploads()
    assert bucket.get(blob_name(NEWER)) == NEWER
    assert node.fetch(path("first.bin")) == b"first\n"


def test_the_last_copy_is_asked_for_again_after_a_hiccup(warm, bucket, upstream):
    node = warm(mappings=KINDS["pinned"])
    upstream.stop()
    bucket.slow_downs = {"GET blobs/": 2}
    assert node.fetch(path("m.bin")) == MODEL


def test_a_job_is_on_record_with_what_came_from_the_bucket(warm):
    node = warm()
    assert node.fetch(path("m.bin"), headers={"X-Modelmirror-Job": "nightly"}) == MODEL
    traffic = eventually(lambda: node.list("traffic?job=nightly"))
    assert [item["sha256"] for item in traffic] == [sha256(MODEL)]


def test_a_first_fetch_that_cannot_be_stored_is_claimed_too(fleet, zoo):
    first, second = fleet.start(2, "--max-size", "100K", mappings=KINDS["unpinned"])
    zoo.files["/m.bin"] = MODEL
    assert first.fetch(path("m.bin")) == MODEL
    zoo.files["/m.bin"] = NEWER
    assert second.fetch(path("m.bin")) is None


def test_a_private_mapping_keeps_its_file_though_the_bucket_has_those_bytes(fleet, upstream, zoo):
    zoo.files = {"/m.bin": MODEL, "/signed.bin": MODEL, "/n.bin": NEWER}
    signed = "signed.bin?token=hush"
    [node] = fleet.start(1, "--max-size", "700K", mappings={url(signed): {}})
    zoo.files["/o.bin"] = content("other", len(MODEL))
    for name in [signed, "m.bin", "n.bin", "o.bin"]:
        assert node.fetch(path(name))
        node.wait_for_uploads()
    upstream.stop()
    assert node.fetch(path(signed)) == MODEL
