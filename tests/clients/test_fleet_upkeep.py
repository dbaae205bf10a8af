"""Joining a fleet, reading its bucket from a job, and collecting its garbage."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.basics import PATIENCE, content, eventually, sha256
from support.fleet import path, url
from support.s3 import blob_name, record_name

OLD, NEW, THIRD = (content(name, 100_000) for name in ["old", "new", "third"])
ALWAYS_STALE = [{"match": url("**"), "action": "mirror", "ttl": "0s"}]


def refusal_to_start(node):
    ended = node.alone(*node.serve_command()[1:])
    assert ended.returncode in (2, 3), ended
    return ended.stderr


@pytest.mark.parametrize("field", ["If-None-Match", "If-Match"])
def test_a_store_that_ignores_a_condition_is_refused(fleet, bucket, field):
    bucket.ignored_fields = [field]
    assert f"does not honour conditional writes ({field})" in refusal_to_start(fleet.node())
    assert not bucket.names()


def test_a_first_start_names_what_is_wrong(fleet, bucket):
    node = fleet.node()
    bucket.is_down = True
    assert "cannot be reached" in refusal_to_start(node)
    bucket.is_down = False
    bucket.put("fleet.json", b'{"version": 2}')
    assert "newer modelmirror" in refusal_to_start(node)
    assert bucket.names() == ["fleet.json"]
    node.bucket_flags[1] = "s3://no-such-bucket"
    assert "create the bucket" in refusal_to_start(node)


@pytest.mark.parametrize("is_first", [True, False], ids=["founding", "joining"])
def test_a_data_folder_moves_in_with_one_command(fleet, upstream, zoo, is_first):
    zoo.files = {"/added.bin": OLD, "/cached.bin": NEW, "/signed.bin": THIRD, "/first.bin": b"1\n"}
    mappings = {url("first.bin"): {}}
    old = fleet.node()
    flags, old.bucket_flags = old.bucket_flags, []
    old.start(mappings=mappings)
    for name in ["added.bin", "signed.bin?token=hush"]:
        assert old.command("add", url(name)).returncode == 0
    zoo.files["/added.bin"] = OLD[::-1]
    assert old.command("accept", url("added.bin")).returncode == 0
    assert old.fetch(path("cached.bin")) and old.fetch(path("first.bin"))
    old.stop()
    if not is_first:
        fleet.start(1)
    upstream.stop()

    pushed = old.alone("bucket", "push", "--data-dir", old.data, *flags)
    assert pushed.returncode == 0, pushed.stderr
    new = fleet.node().start(mappings=mappings)
    for name in ["added.bin", "cached.bin", "first.bin"]:
        assert new.fetch(path(name)) == zoo.files[f"/{name}"]
    assert new.fetch(f"/sha256/{sha256(OLD)}") == OLD
    assert len(new.list("mappings")) == 3
    assert (new.ca.read_bytes() == old.ca.read_bytes()) == is_first
    old.bucket_flags = flags
    assert old.start().fetch(path("signed.bin?token=hush")) == THIRD


def test_a_folder_that_learned_another_hash_takes_the_fleets(fleet, zoo):
    mappings = {url("m.bin"): {}}
    zoo.files["/m.bin"] = OLD
    [member] = fleet.start(1, mappings=mappings)
    assert member.fetch(path("m.bin")) == OLD
    member.wait_for_uploads()
    zoo.files["/m.bin"] = NEW
    late = fleet.node()
    flags, late.bucket_flags = late.bucket_flags, []
    assert late.start(mappings=mappings).fetch(path("m.bin")) == NEW

    late.bucket_flags = flags
    late.start(mappings=mappings).wait_for_uploads()
    assert late.fetch(path("m.bin")) == member.fetch(path("m.bin")) == OLD


def test_push_reports_a_bucket_that_takes_nothing(fleet, bucket, zoo):
    zoo.files["/m.bin"] = OLD
    bucket.refused = "PUT blobs/"
    [node] = fleet.start(1)
    assert node.fetch(path("m.bin")) == OLD
    node.settle()

    pushed = node.command("bucket", "push")
    assert pushed.returncode == 3 and "403 AccessDenied" in pushed.stderr
    assert not bucket.names("urls/")


def test_a_job_fills_the_bucket_and_a_pull_requests_only_reads_it(fleet, bucket, upstream, zoo):
    zoo.files = {"/m.bin": OLD, "/new.bin": NEW}

    def run(job, *flags, name):
        (job.folder / "map.json").write_text(json.dumps(
            {"version": 1, "mappings": {url("m.bin"): {}, url("new.bin"): {}}}))
        ended = job.alone("run", *job.settings(), "--map", "map.json", *flags,
                          "--", "curl", "-fsSO", url(name))
        assert ended.returncode == 0, ended.stderr
        return (job.folder / name).read_bytes()

    assert run(fleet.node(), name="m.bin") == OLD
    assert bucket.get(blob_name(OLD)) == OLD

    bucket.open_to_readers()
    bucket.requests.clear()
    zoo.files["/m.bin"] = THIRD
    reader = fleet.node()
    del reader.variables["AWS_ACCESS_KEY_ID"], reader.variables["AWS_SECRET_ACCESS_KEY"]
    assert run(reader, "--bucket-read-only", name="m.bin") == OLD
    assert run(reader, "--bucket-read-only", name="new.bin") == NEW
    refusal = reader.start("--bucket-read-only").api("POST", "mappings", {"url": url("n.bin")})
    assert refusal.status == 403 and b"--bucket-read-only" in refusal.body
    assert not bucket.seen("^(PUT|POST|DELETE)|private/")


def test_jobs_on_one_data_folder_fill_the_bucket_together(fleet, bucket, zoo):
    zoo.files = {f"/{number}.bin": content(number, 100_000) for number in range(6)}
    job = fleet.node()
    (job.folder / "map.json").write_text(json.dumps({url(name[1:]): {} for name in zoo.files}))

    def run(number):
        return job.alone("run", *job.settings(), "--map", "map.json", "--", "curl", "-fsS",
                         "-o", f"{number}.own", url(f"{number}.bin"),
                         "-o", f"{number}.common", url("0.bin"))

    with ThreadPoolExecutor(6) as pool:
        for number, ended in enumerate(pool.map(run, range(6))):
            assert ended.returncode == 0, ended.stderr
            data = zoo.files[f"/{number}.bin"]
            assert (job.folder / f"{number}.own").read_bytes() == data
            assert (job.folder / f"{number}.common").read_bytes() == zoo.files["/0.bin"]
            assert bucket.get(blob_name(data)) == data


def test_a_reader_starts_with_the_bucket_down(fleet, bucket, zoo):
    zoo.files["/m.bin"] = OLD
    bucket.is_down = True
    assert fleet.node().start("--bucket-read-only").fetch(path("m.bin")) == OLD


@pytest.fixture
def littered(fleet, zoo):
    """A node whose bucket has one blob, OLD, that nothing names any more."""
    [node] = fleet.start(1, rules=ALWAYS_STALE, mappings={url("mapped.bin"): {}})
    for name, data in [("cached.bin", OLD), ("cached.bin", NEW), ("mapped.bin", THIRD)]:
        zoo.files[f"/{name}"] = data
        assert node.fetch(path(name)) == data
        node.wait_for_uploads()
    return node


def test_gc_removes_only_what_is_old_and_unnamed(littered, bucket):
    def collect(*flags):
        ended = littered.command("gc", "--json", *flags)
        assert ended.returncode == 0, ended.stderr
        return [item["name"] for item in json.loads(ended.stdout)["items"]]

    bucket.put("blobs/sha256/notes.txt", b"not ours")
    before = bucket.names()
    assert collect("--bucket") == []
    assert collect("--bucket", "--grace", "0s", "--dry-run") == [sha256(OLD)]
    assert bucket.names() == before
    assert collect(*littered.bucket_flags, "--grace", "0s") == [sha256(OLD)]
    assert set(before) ^ set(bucket.names()) == {blob_name(OLD)}


def test_gc_removes_nothing_if_a_record_cannot_be_read(littered, bucket):
    bucket.put(record_name(url("mapped.bin")), b"{")
    ended = littered.command("gc", "--bucket", "--grace", "0s")
    assert ended.returncode == 3 and record_name(url("mapped.bin")) in ended.stderr
    assert len(bucket.names("blobs/")) == 3 and not bucket.names("gc.json")


@pytest.mark.parametrize("moment", ["before", "during"])
def test_gc_beside_a_node_that_takes_the_blob_up_again(littered, bucket, zoo, moment):
    zoo.files["/again.bin"] = OLD
    recording = bucket.hold("PUT urls/")
    deleting = bucket.hold("DELETE blobs/")
    if moment == "before":
        assert littered.fetch(path("again.bin")) == OLD
        assert recording.reached.wait(PATIENCE)

    with ThreadPoolExecutor() as pool:
        collection = pool.submit(littered.command, "gc", "--bucket", "--grace", "0s")
        assert deleting.reached.wait(PATIENCE)
        assert littered.command("gc", "--bucket").returncode == 1
        recording.opened.set()
        assert littered.fetch(path("again.bin")) == OLD
        problem = eventually(lambda: littered.bucket_status()["upload_error"])
        assert "gc --bucket is running" in problem
        deleting.opened.set()
        assert collection.result().returncode == 0

    littered.wait_for_uploads()
    assert bucket.get(blob_name(OLD)) == OLD and bucket.get(record_name(url("again.bin")))


def test_a_reader_gives_up_its_own_hash_once_the_fleet_has_one(fleet, zoo):
    mappings = {url("m.bin"): {}}
    [writer] = fleet.start(1, mappings=mappings)
    [reader] = fleet.start(1, "--bucket-read-only", mappings=mappings)
    for node, data in [(reader, OLD), (writer, NEW)]:
        zoo.files["/m.bin"] = data
        assert node.fetch(path("m.bin")) == data
        node.wait_for_uploads()
    assert reader.start("--bucket-read-only", mappings=mappings).fetch(path("m.bin")) == NEW
