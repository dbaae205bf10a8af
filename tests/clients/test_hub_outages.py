"""What was fetched from the Hub outlasts the Hub, and what was not is never called absent."""

import pytest

from support.basics import PATIENCE
from support.hub_client import Raised
from support.mirror import GIVE_UP_SOON

BELIEVE_NO_BRANCH = ("--hf-ttl", "1ms")
OUTAGES = {
    "stopped": lambda mirror, flags: mirror.upstream.stop(),
    "429": lambda mirror, flags: mirror.upstream.fail(429),
    "503": lambda mirror, flags: mirror.upstream.fail(503),
    "error page as 200": lambda mirror, flags: mirror.upstream.fail(200),
    "offline": lambda mirror, flags: mirror.start("--offline", *flags),
}


def test_a_warm_snapshot_loads_through_every_outage(
        mirror, upstream, hub, model, new_client, every_setup):
    hub.page_size = 3
    mirror.start(*BELIEVE_NO_BRANCH)
    client = new_client(every_setup)
    assert client.snapshot(model.name) == model.files()

    for name, begin_outage in OUTAGES.items():
        mirror.start(*BELIEVE_NO_BRANCH)
        upstream.forget()
        begin_outage(mirror, BELIEVE_NO_BRANCH)
        assert client.snapshot(model.name) == model.files(), name
        # Nothing is retried while the client waits.
        assert len(upstream.requests) <= (0 if name == "offline" else 1), name
        assert client.snapshot(model.name, revision=model.head) == model.files(), name
        assert client.file(model.name, "weights.bin") == model.files()["weights.bin"], name
        upstream.recover()


def test_a_silent_hub_delays_only_the_first_request(mirror, upstream, model, new_client):
    mirror.start(*BELIEVE_NO_BRANCH)
    client = new_client("hub-0.36 by endpoint")
    assert client.snapshot(model.name) == model.files()

    upstream.forget()
    upstream.fall_silent()
    assert client.snapshot(model.name) == model.files()
    for path, data in model.files().items():
        assert client.file(model.name, path) == data
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("first, second", [("current", "hub-0.36"), ("hub-0.36", "current")])
def test_a_snapshot_that_one_version_fetched_serves_the_other_offline(
        mirror, model, new_client, first, second):
    mirror.start()
    assert new_client(f"{first} by endpoint").snapshot(model.name) == model.files()

    mirror.start("--offline")
    assert new_client(f"{second} by proxy").snapshot(model.name) == model.files()


def test_no_such_file_is_remembered(mirror, upstream, model, new_client, either_setup):
    mirror.start(*BELIEVE_NO_BRANCH)
    client = new_client(either_setup)

    for begin_outage in [None, *OUTAGES.values()]:
        if begin_outage:
            begin_outage(mirror, BELIEVE_NO_BRANCH)
        for revision in ["main", model.head]:
            with pytest.raises(Raised, match="^(Remote)?EntryNotFound"):
                client.file(model.name, "tokenizer.json", revision=revision)
            # transformers looks for this folder at every load.
            with pytest.raises(Raised, match="^(Remote)?EntryNotFound"):
                client.call("list_repo_tree", model.name, "additional_chat_templates",
                            revision=revision)
        upstream.recover()


def test_what_is_under_a_commit_is_never_asked_for_again(mirror, upstream, model, base):
    statuses = {f"/acme/tiny/resolve/{model.head}/weights.bin": 200,
                f"/acme/tiny/resolve/{model.head}/config.json": 200,
                f"/acme/tiny/resolve/{model.head}/absent.json": 404,
                f"{model.api}/revision/{model.head}": 200,
                f"{model.api}/tree/{model.head}?recursive=true": 200,
                f"{model.api}/tree/{model.head}/absent": 404}
    rules = {"rules": [{"match": "https://huggingface.co/**", "action": "mirror", "ttl": "1ms"}]}

    for _ in ["cold", "after a restart"]:
        mirror.start(*BELIEVE_NO_BRANCH, url_map=rules)
        upstream.forget()
        for path, status in statuses.items():
            for method in ["GET", "HEAD"]:
                reply = mirror.ask(base + path, method)
                assert reply.status == status, path
                if status == 404:
                    assert reply.headers["X-Error-Code"] == "EntryNotFound"
                if "/resolve/" in path:
                    assert reply.headers["X-Repo-Commit"] == model.head
    assert upstream.requests == []


def test_a_branch_is_believed_for_a_while(mirror, upstream, model, base):
    config, added = (f"{base}/acme/tiny/resolve/main/{name}" for name in ["config.json", "new.txt"])
    first = model.head
    mirror.start("--hf-ttl", "1h")
    assert mirror.fetch(config) == model.files()["config.json"]
    assert mirror.ask(added).status == 404

    model.commit({"config.json": b"second", "new.txt": b"new", "weights.bin": b"retrained"})
    assert mirror.fetch(config) == model.files(first)["config.json"]
    # Also a file that was not asked for yet, or a job would mix two commits.
    weights = mirror.fetch(f"{base}/acme/tiny/resolve/main/weights.bin")
    assert weights == model.files(first)["weights.bin"]
    assert mirror.ask(f"{base}{model.api}/revision/main").json()["sha"] == first

    mirror.start(*BELIEVE_NO_BRANCH)
    assert (mirror.fetch(config), mirror.fetch(added)) == (b"second", b"new")
    assert mirror.ask(f"{base}{model.api}/revision/main").json()["sha"] == model.head


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_never_reads_as_not_found(mirror, upstream, model, outage):
    mirror.start(*GIVE_UP_SOON)
    assert mirror.fetch("/hf/acme/tiny/resolve/main/config.json")
    OUTAGES[outage](mirror, GIVE_UP_SOON)

    for method, path in [("HEAD", "/acme/tiny/resolve/main/weights.bin"),
                         ("GET", f"/acme/tiny/resolve/{model.head}/weights.bin"),
                         ("HEAD", "/acme/tiny/resolve/other-branch/config.json"),
                         ("HEAD", "/acme/unseen/resolve/main/config.json"),
                         ("GET", f"{model.api}/tree/main/onnx"),
                         ("GET", f"{model.api}/revision/{model.head}?blobs=true"),
                         ("GET", "/api/models/acme/unseen/revision/main")]:
        for token in [None, "hf_alice"]:
            reply = mirror.ask("/hf" + path, method, token=token)
            assert reply.status in (429, 502, 503, 504), path
            assert "X-Error-Code" not in reply.headers, path

    upstream.recover()
    mirror.start()
    assert mirror.fetch("/hf/acme/tiny/resolve/main/weights.bin") == model.files()["weights.bin"]
    assert len(mirror.ask(f"/hf{model.api}/tree/main/onnx").json()) == 1


def test_a_warm_snapshot_outlasts_its_repository(mirror, hub, model, new_client):
    mirror.start(*BELIEVE_NO_BRANCH)
    client = new_client("current by endpoint")
    assert client.snapshot(model.name) == model.files()

    hub.remove(model)
    for token in [False, "hf_alice"]:
        assert client.snapshot(model.name, token=token) == model.files()


def test_a_callers_token_is_used_when_the_anonymous_quota_is_spent(mirror, upstream, model):
    mirror.start(*GIVE_UP_SOON)
    upstream.fail(429, spares_tokens=True, where="/acme/")

    weights = mirror.fetch("/hf/acme/tiny/resolve/main/weights.bin", token="hf_alice")
    assert weights == model.files()["weights.bin"]


def test_a_broken_transfer_resumes_with_a_new_signature(mirror, upstream, hub, model):
    mirror.start()
    gate = upstream.hold_files_at(1_000_000)
    response = mirror.begin("/hf/acme/tiny/resolve/main/weights.bin")
    start = response.read(900_000)

    assert gate.reached.wait(PATIENCE)
    hub.expire_signatures()
    upstream.stop()
    upstream.forget()
    upstream.recover()
    assert start + response.read() == model.files()["weights.bin"]
    assert upstream.file_bytes <= 600_000


def test_a_cdn_that_has_lost_a_file_does_not_make_it_absent(mirror, upstream, model):
    url = f"/hf/acme/tiny/resolve/{model.head}/weights.bin"
    mirror.start(*GIVE_UP_SOON)

    upstream.fail(404, where="/xet-bridge")
    reply = mirror.ask(url)
    assert reply.status >= 400 and "X-Error-Code" not in reply.headers
    upstream.recover()
    assert mirror.fetch(url) == model.files()["weights.bin"]


@pytest.mark.parametrize("status, where", [(503, "/revision/"), (429, "/revision/"),
                                           (502, "/tree/"), (429, "/resolve/"),
                                           (503, "/xet-bridge"), (403, "/xet-bridge")])
def test_one_bad_answer_is_hidden_from_a_cold_client(mirror, upstream, model, status, where):
    mirror.start()
    upstream.fail(status, times=1, where=where)

    assert mirror.ask(f"/hf{model.api}/revision/main").json()["sha"] == model.head
    assert mirror.ask(f"/hf{model.api}/tree/{model.head}").json()
    weights = mirror.fetch(f"/hf/acme/tiny/resolve/{model.head}/weights.bin")
    assert weights == model.files()["weights.bin"]
