"""boto3, the AWS CLI and s3fs read from a real S3 server."""

import os
import shutil

import pytest

from support.basics import content, sha256
from support.installed import from_conda, program
from support.job import SCRIPTS
from support.mirror import GIVE_UP_SOON
from support.object_store import WITH_A_WRONG_SECRET, WITH_KEYS
from support.pipeline import (LITTLE, Version, check_accepting, check_recording, mirror_rule,
                              printed_by)
from support.s3 import KEY_ID, SECRET
from support.upstream import Zoo

KEY = "zoo/weights.raw"
WEIGHTS, NEWER = content("weights", 1_000_000), content("newer", 1_000_000)


@pytest.fixture
def upstream(front):
    return front


def boto3(store, *calls, keys=""):
    return (f"{keys} {from_conda('stores')} {SCRIPTS / 's3_calls.py'} {store.name} "
            f"{' '.join(calls)}\n")


def aws():
    """The system's, and not a shim that needs its owner's home."""
    return shutil.which("aws", path=os.defpath) or program("aws")


def curl(url):
    return f"curl -fsS -o got '{url}'\nsha256sum got | cut -c -64\n"


@pytest.mark.parametrize("keys", ["", WITH_KEYS], ids=["anonymous", "signed"])
def test_a_second_job_is_served_from_the_store(pipeline, upstream, store, keys):
    store.publish()
    etag = store.put(KEY, WEIGHTS)
    store.put("zoo/a%20b%2Bc", NEWER)
    store.put("zoo/empty", b"")
    script = boto3(store, f"download:{KEY}", f"etag:{KEY}", "'fs:zoo/a b+c'", "get:zoo/empty",
                   "ls:zoo/", keys=keys)
    expected = [sha256(WEIGHTS), etag, sha256(NEWER), sha256(b""), "zoo/a", "b+c", "zoo/empty", KEY]
    assert printed_by(pipeline.run(script)) == expected
    assert upstream.sent < len(WEIGHTS + NEWER) + LITTLE

    upstream.forget()
    assert printed_by(pipeline.run(script)) == expected
    assert upstream.sent < LITTLE


def test_the_life_of_a_lock(pipeline, store):
    def publish(data):
        return Version([sha256(data), store.put(KEY, data)], [sha256(data)])

    store.publish()
    script, url = boto3(store, f"download:{KEY}", f"etag:{KEY}"), f"{store.url}/{KEY}"
    first = publish(WEIGHTS)
    check_recording(pipeline, script, first)
    printed_by(pipeline.export())

    second = publish(NEWER)
    gone = pipeline.locked(script, data="fresh")
    assert gone.returncode != 0 and not gone.stdout and KEY in gone.stderr, gone
    assert printed_by(pipeline.from_bundle(script)) == first.printed
    check_accepting(pipeline, script, url, first, second)

    printed_by(pipeline.on_lock("rm", url))
    assert pipeline.entries() == []


def test_listings_are_locked_for_s3fs_and_the_cli(pipeline, store):
    store.publish()
    large = content("large", 9_000_000)  # The CLI takes ranges of 8 MiB.
    for key, data in {KEY: WEIGHTS, "zoo/large": large, "zoo/notes": b"notes"}.items():
        store.put(key, data)
    script = (boto3(store, "ls:zoo/", f"fs:{KEY}")
              + f"{aws()} s3 sync --quiet --no-sign-request s3://{store.name}/zoo zoo\n"
              + "sha256sum zoo/* | cut -c -64\n")
    expected = ["zoo/large", "zoo/notes", KEY, *map(sha256, [WEIGHTS, large, b"notes", WEIGHTS])]
    assert pipeline.record(script) == expected
    printed_by(pipeline.export())

    store.put("zoo/added", b"added")
    assert printed_by(pipeline.locked(script, data="fresh")) == expected
    store.put(KEY, NEWER)
    assert printed_by(pipeline.from_bundle(script)) == expected
    drift = pipeline.on_lock("drift")
    assert drift.returncode == 1 and "list-type=2" in drift.stdout and KEY in drift.stdout, drift


def test_a_private_object_is_revalidated_with_the_clients_own_signature(
        mirror, pipeline, upstream, store):
    store.put(KEY, WEIGHTS)
    store.put("zoo/ranged", NEWER)
    mirror.start(*GIVE_UP_SOON)
    script = boto3(store, f"get:{KEY}", "download:zoo/ranged", keys=WITH_KEYS)
    assert printed_by(pipeline.by_proxy(script)) == [sha256(WEIGHTS), sha256(NEWER)]

    mirror.settle()
    upstream.forget()
    assert printed_by(pipeline.by_proxy(script)) == [sha256(WEIGHTS), sha256(NEWER)]
    assert 304 in upstream.seen(f"GET .*{KEY}") and upstream.sent < LITTLE

    refused = pipeline.by_proxy(boto3(store, f"get:{KEY}", keys=WITH_A_WRONG_SECRET))
    assert "SignatureDoesNotMatch" in refused.stderr and not refused.stdout, refused
    for method in ["GET", "HEAD"]:
        assert mirror.ask(f"{store.url}/{KEY}", method).status == 403
    assert [mirror.ask(f"/sha256/{sha256(data)}").status for data in [WEIGHTS, NEWER]] == [404] * 2

    store.put(KEY, b"changed")
    assert printed_by(pipeline.by_proxy(script)) == [sha256(b"changed"), sha256(NEWER)]

    # A server cannot check a signature, so without upstream it cannot tell who asks.
    mirror.start("--offline")
    refused = pipeline.by_proxy(boto3(store, f"get:{KEY}", keys=WITH_A_WRONG_SECRET))
    assert refused.returncode == 1 and not refused.stdout, refused


def test_a_private_object_replays_from_its_data_folder_and_is_not_bundled(pipeline, store):
    store.put(KEY, WEIGHTS)
    script = boto3(store, "ls:zoo/", f"download:{KEY}", f"fs:{KEY}", keys=WITH_KEYS)
    expected = [KEY, sha256(WEIGHTS), sha256(WEIGHTS)]
    assert pipeline.record(script) == expected
    text = pipeline.locked_text()
    assert sha256(WEIGHTS) in text and KEY_ID not in text and SECRET not in text, text
    assert pipeline.export().returncode != 0 and not pipeline.bundle.exists()
    assert printed_by(pipeline.locked(script, data="fresh")) == expected
    assert "cannot sign" in pipeline.on_lock("drift").stdout

    store.put(KEY, NEWER)
    assert printed_by(pipeline.locked(script, "--offline")) == expected
    gone = pipeline.locked(boto3(store, f"download:{KEY}", keys=WITH_KEYS), data="too late")
    assert gone.returncode != 0 and not gone.stdout, gone


def test_presigned_links_share_one_copy_and_each_is_checked(mirror, pipeline, upstream, store):
    store.put(KEY, WEIGHTS)
    first, second = printed_by(
        pipeline.without_proxy(boto3(store, f"presign:{KEY}", keys=WITH_KEYS)))
    mirror.start(*GIVE_UP_SOON)
    assert mirror.fetch(first) == WEIGHTS
    mirror.settle()
    upstream.forget()
    assert mirror.fetch(second) == WEIGHTS
    assert mirror.fetch(second.replace("https://", "/https/"),
                        headers={"Range": "bytes=10-19"}) == WEIGHTS[10:20]
    assert upstream.sent < LITTLE

    for link in [first.replace("X-Amz-Expires=600", "X-Amz-Expires=900"), first.partition("?")[0]]:
        assert mirror.ask(link).status == 403
    assert mirror.ask(f"/sha256/{sha256(WEIGHTS)}").status == 404

    mirror.stop()
    assert pipeline.record(curl(first)) == [sha256(WEIGHTS)]
    assert "X-Amz-" not in pipeline.locked_text()
    assert printed_by(pipeline.locked(curl(second), data="fresh")) == [sha256(WEIGHTS)]
    assert printed_by(pipeline.locked(curl(second), "--offline")) == [sha256(WEIGHTS)]


def test_a_write_passes_through_and_the_next_read_sees_it(mirror, pipeline, store):
    store.publish()
    store.put(KEY, WEIGHTS)
    mirror.start()
    large = content("large", 9_000_000)  # The CLI uploads this in parts.
    (source := mirror.folder / "large").write_bytes(large)
    script = (boto3(store, f"get:{KEY}", "ls:zoo/", f"put:{KEY}", "put:zoo/new", f"get:{KEY}",
                    "ls:zoo/", keys=WITH_KEYS)
              + curl(f"{store.url}/{KEY}")
              + f"{WITH_KEYS} {aws()} s3 cp --only-show-errors {source} s3://{store.name}/{KEY}\n"
              + curl(f"{store.url}/{KEY}"))
    assert printed_by(pipeline.by_proxy(script)) == [
        sha256(WEIGHTS), KEY, sha256(KEY.encode()), "zoo/new", KEY, sha256(KEY.encode()),
        sha256(large)]
    assert store.get(KEY) == large


def test_a_rule_caches_another_host_by_proxy_and_by_mirror_url(mirror, pipeline, upstream, store):
    store.publish()
    etag = store.put(KEY, WEIGHTS)
    mirror.start(url_map=mirror_rule("s3.test"))
    by_proxy = boto3(store, f"download:{KEY}", keys=f"AWS_ENDPOINT_URL=https://s3.test {WITH_KEYS}")
    assert printed_by(pipeline.by_proxy(by_proxy)) == [sha256(WEIGHTS)]

    upstream.forget()
    by_url = boto3(store, f"download:{KEY}", "ls:zoo/",
                   keys=f"AWS_ENDPOINT_URL={mirror.url}/https/s3.test")
    assert printed_by(pipeline.without_proxy(by_url)) == [sha256(WEIGHTS), KEY]
    url = f"https://s3.test/{store.name}/{KEY}"
    assert mirror.fetch(url, headers={"If-Match": etag, "Range": "bytes=5-9"}) == WEIGHTS[5:10]
    assert mirror.ask(url, headers={"If-Match": '"another"'}).status == 412
    assert upstream.sent < LITTLE
    missing = pipeline.by_proxy(boto3(store, "get:none", keys="AWS_ENDPOINT_URL=https://s3.test"))
    assert "NoSuchKey" in missing.stderr and not missing.stdout, missing


def test_a_library_sees_the_bucket_as_it_is_now(mirror, pipeline, store):
    store.publish()
    like_an_image = "v2/zoo/manifests/train.csv"
    for key in [KEY, like_an_image]:
        store.put(key, WEIGHTS)
    mirror.start()
    script = boto3(store, f"get:{KEY}", f"get:{like_an_image}")
    assert printed_by(pipeline.by_proxy(script)) == [sha256(WEIGHTS)] * 2

    store.put(KEY, NEWER)
    assert printed_by(pipeline.by_proxy(boto3(store, f"seek:{KEY}"))) == [sha256(NEWER[500:])]
    printed_by(pipeline.by_proxy(boto3(store, f"delete:{KEY}", keys=WITH_KEYS)))
    for call, cause in {f"get:{KEY}": "NoSuchKey", f"seek:{KEY}": "NoSuchKey",
                        f"get:zoo/../{like_an_image}": "between slashes"}.items():
        refused = pipeline.by_proxy(boto3(store, call))
        assert cause in refused.stderr and not refused.stdout, refused


@pytest.mark.parametrize("host, field, kept", [
    ("storage.googleapis.com", "Range", {"x-goog-generation": "1700000000000000"}),
    ("acme.blob.core.windows.net", "x-ms-range", {"x-ms-blob-type": "BlockBlob"})])
def test_a_public_object_of_another_cloud_is_a_plain_file(mirror, upstream, host, field, kept):
    zoo = upstream.sites[host] = Zoo()
    zoo.files[f"/{KEY}"], zoo.headers = WEIGHTS, kept
    mirror.start(url_map=mirror_rule(host))
    for first in [500_000, 100]:
        reply = mirror.ask(f"https://{host}/{KEY}",
                           headers={"Range": "bytes=0-0", field: f"bytes={first}-{first + 99}"})
        assert (reply.status, reply.body) == (206, WEIGHTS[first:first + 100])
        assert {name: reply.headers[name] for name in kept} == kept
        mirror.settle()
    upstream.forget()
    assert mirror.fetch(f"https://{host}/{KEY}") == WEIGHTS and upstream.sent == 0


def test_what_is_asked_about_a_bucket_is_locked(pipeline, store):
    script = s3api(store, "get-bucket-location")
    recorded = pipeline.record(script)
    assert printed_by(pipeline.locked(script, "--offline")) == recorded


def test_a_read_by_part_number_works_and_is_a_gap(pipeline, store):
    store.publish()
    store.put(KEY, WEIGHTS)
    outcome = pipeline.run(f"{aws()} s3api get-object --no-sign-request --bucket {store.name} "
                           f"--key {KEY} --part-number 1 got >&2\nsha256sum got",
                           "--lock", pipeline.lock)
    assert sha256(WEIGHTS) in outcome.stdout
    assert outcome.returncode == 1 and "by part number" in outcome.stderr


def s3api(store, call, *words):
    return f"{WITH_KEYS} {aws()} s3api {call} --bucket {store.name} {' '.join(words)}"


def test_an_object_is_gone_after_a_batch_delete_until_it_is_written_again(pipeline, store):
    store.publish()
    store.put("model.bin", b"old\n")
    read = f"{s3api(store, 'get-object', '--key model.bin got')} >&2 && cat got || echo gone\n"
    delete = s3api(store, "delete-objects", "--delete 'Objects=[{Key=model.bin}]'")
    write = "echo new >new\n" + s3api(store, "put-object", "--key model.bin --body new")
    assert printed_by(pipeline.run(f"{read}{delete} >&2\n{read}{read}{write} >&2\n{read}")) == [
        "old", "gone", "gone", "new"]


@pytest.mark.parametrize("is_public", [True, False])
def test_a_job_reads_the_metadata_that_it_has_written(pipeline, store, is_public):
    if is_public:
        store.publish()
    assert printed_by(pipeline.run(f"""{WITH_KEYS} {from_conda('stores')} - <<'END'
import boto3
s3, name = boto3.client("s3"), dict(Bucket="{store.name}", Key="model")
for stage in ["test", "prod"]:
    s3.put_object(Body=b"same", Metadata=dict(stage=stage), **name)
    print(s3.head_object(**name)["Metadata"]["stage"], s3.get_object(**name)["Metadata"]["stage"])
END""")) == ["test", "test", "prod", "prod"]
