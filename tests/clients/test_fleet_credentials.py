"""Each source of AWS credentials signs requests that a real S3 server accepts."""

import json
import os
import time
from urllib.parse import parse_qsl

import pytest
from support.basics import content, eventually
from support.fleet import path
from support.s3 import KEY_ID, SECRET, blob_name
from support.upstream import Response

MODEL = content("model", 100_000)


@pytest.fixture
def node(fleet, zoo):
    """One with no credentials yet."""
    zoo.files["/m.bin"] = MODEL
    made = fleet.node()
    del made.variables["AWS_ACCESS_KEY_ID"], made.variables["AWS_SECRET_ACCESS_KEY"]
    (made.folder / ".aws").mkdir()
    return made


def check_that_it_writes_and_reads(node, bucket, upstream):
    assert node.start().fetch(path("m.bin")) == MODEL
    node.wait_for_uploads()
    assert node.command("gc", "--max-size", "1").returncode == 0
    upstream.forget()
    assert node.fetch(path("m.bin")) == MODEL
    assert bucket.seen(f"GET {blob_name(MODEL)}") and not upstream.file_bytes
    assert SECRET not in node.log()


def in_seconds(count):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + count))


def use_credential_process(node, command, lifetime):
    """The command finds keys that last `lifetime` seconds in the node's keys.json."""
    (node.folder / "keys.json").write_text(json.dumps(
        {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET,
         "Expiration": in_seconds(lifetime)}))
    (node.folder / ".aws" / "config").write_text(f"[default]\ncredential_process = {command}\n")


def test_a_profile(node, bucket, upstream):
    (node.folder / ".aws" / "credentials").write_text(
        "[default]\naws_access_key_id = other\naws_secret_access_key = other\n"
        f"[ci]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n")
    node.variables["AWS_PROFILE"] = "ci"
    check_that_it_writes_and_reads(node, bucket, upstream)


def test_a_credential_process_is_run_again_before_its_keys_expire(node, bucket, upstream):
    use_credential_process(
        node, f"sh -c 'cd {node.folder}; echo >>runs; cat keys.json'", lifetime=500)
    check_that_it_writes_and_reads(node, bucket, upstream)
    assert eventually(lambda: len((node.folder / "runs").read_text()) >= 2)


def test_a_credential_process_that_stops_working_is_an_outage(node):
    keys = node.folder / "keys.json"
    use_credential_process(node, f"cat {keys}", lifetime=8)
    node.start()
    keys.unlink()
    assert eventually(lambda: node.bucket_status()["error"])

    assert node.api("POST", "mappings", {"url": "https://zoo.test/m.bin"}).status == 503


def start_and_hang_the_renewal(node, lifetime):
    command = f"cd {node.folder}; if [ -p gate ]; then touch waiting; cat gate; fi; cat keys.json"
    use_credential_process(node, command, lifetime)
    node.start()
    os.mkfifo(node.folder / "gate")
    assert eventually((node.folder / "waiting").exists)


def test_a_renewal_that_hangs_holds_up_no_write_and_no_stop(node):
    start_and_hang_the_renewal(node, lifetime=500)
    assert node.api("POST", "mappings", {"url": "https://zoo.test/m.bin"}).status == 201
    node.stop()


def test_a_renewal_that_hangs_is_an_outage_once_the_keys_expire(node):
    start_and_hang_the_renewal(node, lifetime=8)
    assert eventually(lambda: node.bucket_status()["error"])
    refusal = node.api("POST", "mappings", {"url": "https://zoo.test/m.bin"})
    assert refusal.status == 503 and b"renewal takes long" in refusal.body


def test_web_identity(node, bucket, upstream):
    setbacks = [503]

    def sts(request):
        if setbacks:
            return Response(setbacks.pop())
        form = dict(parse_qsl(request.body.decode()))
        if (form["Action"], form["RoleArn"], form["WebIdentityToken"]) != (
                "AssumeRoleWithWebIdentity", "arn:aws:iam::1:role/ci", "a+b/c=="):
            return Response(403)
        # The store's own temporary keys, which it takes only with their session token.
        issued = bucket.minio.temporary_keys()
        return Response(200, {}, issued.replace(b"AssumeRole", b"AssumeRoleWithWebIdentity"))

    upstream.sites[f"127.0.0.1:{upstream.port}"] = sts
    (node.folder / "token").write_text("a+b/c==\n")
    node.variables.update(AWS_WEB_IDENTITY_TOKEN_FILE=str(node.folder / "token"),
                          AWS_ROLE_ARN="arn:aws:iam::1:role/ci",
                          AWS_ENDPOINT_URL_STS=f"http://127.0.0.1:{upstream.port}")
    check_that_it_writes_and_reads(node, bucket, upstream)


@pytest.mark.parametrize("config, cause", [
    ("", "no AWS credentials"),
    (f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = hush", "403 SignatureDoesNotMatch"),
    ("credential_process = echo hush; exit 7", "failed with status 7"),
    ("credential_process = echo hush", "something else than credentials"),
])
def test_bad_credentials_stop_the_start_and_are_not_shown(node, config, cause):
    (node.folder / ".aws" / "config").write_text(f"[default]\n{config}\n")
    ended = node.alone(*node.serve_command()[1:])
    assert ended.returncode != 0 and cause in ended.stderr and "hush" not in ended.stderr
