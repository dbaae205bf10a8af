"""Who gets what: public files go to all, private ones only to callers that upstream accepts."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.basics import PATIENCE, content, eventually, sha256
from support.hub import CDN
from support.hub_client import Raised
from support.mirror import GIVE_UP_SOON

ALICE, CAROL, STRANGER = "hf_secret_of_alice", "hf_secret_of_carol", "hf_secret_of_a_stranger"
OUTSIDERS = [None, STRANGER]
WEIGHTS = content("secret weights", 300_000)
FORGET_VERDICTS = ("--credential-ttl", "1ms")


@pytest.fixture(params=["gated", "private"])
def repo(request, hub):
    return hub.add("acme/secret", {"config.json": b"secret settings", "weights.bin": WEIGHTS},
                   access=request.param, readers=[ALICE, CAROL])


@pytest.fixture(params=["the Hub", "another host"])
def secret(request, hub, zoo):
    """A private file's mirror URL, and the set of tokens that upstream accepts for it."""
    if request.param == "the Hub":
        repo = hub.add("acme/secret", {"weights.bin": WEIGHTS}, access="gated",
                       readers=[ALICE, CAROL])
        return f"/hf/acme/secret/resolve/{repo.head}/weights.bin", repo.readers
    zoo.files["/weights.bin"], zoo.readers["/weights.bin"] = WEIGHTS, {ALICE, CAROL}
    return "/https/zoo.test/weights.bin", zoo.readers["/weights.bin"]


def assert_refused(mirror, url, **options):
    digest = sha256(WEIGHTS)
    for method, headers in [("GET", {}), ("HEAD", {}), ("GET", {"Range": "bytes=0-9"}),
                            ("GET", {"If-None-Match": "*"})]:
        reply = mirror.ask(url, method, headers=headers, **options)
        assert reply.status >= 400, (url, method, headers, options)
        assert digest in url or digest not in str(reply.headers)


def guarded_paths(repo):
    paths = [f"/acme/secret/resolve/{revision}/{name}"
             for revision in ["main", repo.head] for name in repo.files()]
    if repo.access == "private":
        paths += [repo.api, *(f"{repo.api}/{call}/{revision}" for call in ["revision", "tree"]
                              for revision in ["main", repo.head])]
    return paths


def test_tokens_on_public_files_are_shared_hits(mirror, upstream, model, new_client, either_setup):
    mirror.start()
    client = new_client(either_setup)
    assert client.snapshot(model.name, token=ALICE) == model.files()

    mirror.settle()
    upstream.forget()
    assert client.snapshot(model.name, token=CAROL) == model.files()
    assert upstream.requests == []
    mirror.start("--offline")
    for token in [False, STRANGER]:
        assert client.snapshot(model.name, token=token) == model.files()


def test_a_private_snapshot_is_stored_once_for_those_who_may_read_it(
        mirror, upstream, hub, repo, new_client, either_setup):
    hub.page_size = 1
    mirror.start()
    client = new_client(either_setup)
    assert client.snapshot(repo.name, token=ALICE) == repo.files()
    assert not [request for request in upstream.requests if request.host == CDN and request.token]

    mirror.settle()
    upstream.forget()
    assert client.snapshot(repo.name, token=CAROL) == repo.files()
    assert upstream.file_bytes == 0
    for token in [False, STRANGER]:
        with pytest.raises(Raised, match="^Gated" if repo.access == "gated" else "^RepositoryNot"):
            client.file(repo.name, "weights.bin", token=token)

    upstream.stop()
    assert client.snapshot(repo.name, token=ALICE) == repo.files()
    mirror.start("--offline", *FORGET_VERDICTS)
    assert client.snapshot(repo.name, token=CAROL) == repo.files()


@pytest.mark.parametrize("state", ["up", "stopped", "offline"])
def test_outsiders_get_no_file_or_listing_by_any_route(mirror, upstream, repo, state):
    mirror.start("--retry-window", "1ms")
    for path in guarded_paths(repo):
        assert mirror.fetch("/hf" + path, token=ALICE), path
    mirror.settle()
    if state == "stopped":
        upstream.stop()
    elif state == "offline":
        mirror.start("--offline")

    # The Hub would accept Carol, but it has not been asked.
    for token in OUTSIDERS + ([] if state == "up" else [CAROL]):
        for path in guarded_paths(repo):
            assert_refused(mirror, "/hf" + path, token=token)
            for base in ["https://huggingface.co", "/https/huggingface.co"]:
                assert mirror.fetch(base + path, token=token) is None, path
        for data in repo.files().values():
            assert_refused(mirror, f"/sha256/{sha256(data)}", token=token)


def test_a_private_repository_does_not_tell_which_files_it_lacks(mirror, hub):
    repo = hub.add("acme/secret", {"a.txt": b"a"}, access="private", readers=[ALICE])
    urls = [f"/hf/acme/secret/resolve/{revision}/absent.txt" for revision in ["main", repo.head]]
    mirror.start()
    for url in urls:
        assert mirror.ask(url, token=ALICE).headers["X-Error-Code"] == "EntryNotFound"

    for flags in [(), ("--offline",)]:
        mirror.start(*flags)
        for url in urls:
            assert mirror.ask(url, token=ALICE).headers["X-Error-Code"] == "EntryNotFound"
            for token in OUTSIDERS:
                reply = mirror.ask(url, token=token)
                assert reply.headers["X-Error-Code"] != "EntryNotFound"
                assert "X-Repo-Commit" not in reply.headers


def test_a_refusal_is_not_remembered(mirror, secret):
    url, readers = secret
    mirror.start()
    for token in OUTSIDERS:
        assert mirror.ask(url, token=token).status == (403 if token else 401)

    readers.add(STRANGER)
    assert mirror.fetch(url, token=STRANGER) == WEIGHTS


def test_an_accepted_caller_may_ask_by_hash(mirror, secret):
    url, _ = secret
    mirror.start()
    assert mirror.fetch(url, token=ALICE) == WEIGHTS

    mirror.settle()
    assert mirror.fetch(f"/sha256/{sha256(WEIGHTS)}", token=ALICE) == WEIGHTS


def test_only_accepted_callers_are_served_during_a_fill(mirror, upstream, secret):
    url, _ = secret
    mirror.start()
    gate = upstream.hold_files_at(100_000)

    with ThreadPoolExecutor() as pool:
        try:
            alice = pool.submit(mirror.fetch, url, token=ALICE)
            assert gate.reached.wait(PATIENCE)
            for token in OUTSIDERS:
                assert_refused(mirror, url, token=token)
                assert_refused(mirror, f"/sha256/{sha256(WEIGHTS)}", token=token)
            carol = mirror.begin(url, token=CAROL)
        finally:
            gate.opened.set()
        assert (alice.result(), carol.read()) == (WEIGHTS, WEIGHTS)
    mirror.settle()
    assert [path.name for path in mirror.data.glob("blobs/*/*/*")
            if path.stat().st_size == len(WEIGHTS)] == [sha256(WEIGHTS)]


def test_a_verdict_holds_for_its_time_and_no_longer(mirror, upstream, secret):
    url, readers = secret
    mirror.start("--credential-ttl", "1h", *GIVE_UP_SOON)
    assert mirror.fetch(url, token=ALICE) == WEIGHTS

    mirror.settle()
    readers.remove(ALICE)
    upstream.forget()
    assert mirror.fetch(url, token=ALICE) == WEIGHTS
    assert upstream.requests == []

    mirror.start(*FORGET_VERDICTS, *GIVE_UP_SOON)
    assert mirror.fetch(url, token=CAROL) == WEIGHTS
    readers.remove(CAROL)
    assert eventually(lambda: mirror.ask(url, token=CAROL).status == 403)
    # An outage does not bring back a caller who has been refused since.
    upstream.stop()
    assert mirror.fetch(url, token=CAROL) is None


@pytest.mark.parametrize("status", [429, 503])
def test_an_expired_verdict_outlasts_an_outage(mirror, upstream, secret, status):
    url, _ = secret
    mirror.start(*FORGET_VERDICTS, *GIVE_UP_SOON)
    assert mirror.fetch(url, token=ALICE) == WEIGHTS

    mirror.start(*FORGET_VERDICTS, *GIVE_UP_SOON)
    upstream.fail(status)
    assert mirror.fetch(url, token=ALICE) == WEIGHTS
    assert mirror.fetch(url, token=CAROL) is None


def test_access_to_one_repository_opens_no_other(mirror, hub, repo):
    hub.add("stranger/own", {"weights.bin": b"own"}, access="private", readers=[STRANGER])
    mirror.start()
    assert mirror.fetch("/hf/acme/secret/resolve/main/weights.bin", token=ALICE) == WEIGHTS
    assert mirror.fetch("/hf/stranger/own/resolve/main/weights.bin", token=STRANGER) == b"own"

    assert_refused(mirror, "/hf/acme/secret/resolve/main/weights.bin", token=STRANGER)


def test_naming_a_private_files_hash_elsewhere_does_not_draw_it_out(mirror, hub, repo):
    # Its pointer has the right hash, but what it can serve does not.
    hub.add("stranger/claim", {"weights.bin": WEIGHTS})
    mirror.start(*GIVE_UP_SOON)
    assert mirror.fetch("/hf/acme/secret/resolve/main/weights.bin", token=ALICE) == WEIGHTS

    mirror.settle()
    hub.damaged.add(WEIGHTS)
    assert mirror.fetch("/hf/stranger/claim/resolve/main/weights.bin") is None
    # Nor does an accepted caller's request make it public.
    mirror.fetch("/hf/stranger/claim/resolve/main/weights.bin", token=ALICE)
    mirror.settle()
    assert mirror.fetch("/hf/stranger/claim/resolve/main/weights.bin") is None


def test_tokens_are_written_nowhere(mirror, repo):
    mirror.start()
    for token in [ALICE, STRANGER]:
        for path in guarded_paths(repo):
            mirror.ask("/hf" + path, token=token)

    mirror.stop()
    written = b"".join(path.read_bytes() for path in mirror.folder.rglob("*") if path.is_file())
    assert WEIGHTS in written
    for token in [ALICE, STRANGER]:
        assert token.encode() not in written and sha256(token.encode()).encode() not in written
    assert b"hf_secret" not in written


class TestTheMirrorsOwnToken:
    INSIDE, OUTSIDE = "127.0.0.2", "127.0.0.3"

    def flags(self, mirror, url, source):
        host = "huggingface.co" if url.startswith("/hf") else "zoo.test"
        if source == "variable":
            mirror.variables["THE_TOKEN"] = ALICE
            return "--upstream-token", f"{host}=env:THE_TOKEN"
        (mirror.folder / "token").write_text(ALICE + "\n")
        return "--upstream-token", f"{host}={mirror.folder / 'token'}"

    @pytest.mark.parametrize("source", ["file", "variable"])
    def test_serves_only_the_named_clients(self, mirror, upstream, secret, source):
        url, _ = secret
        flags = (*self.flags(mirror, url, source), "--share-with", f"{self.INSIDE}/32")
        mirror.start(*flags)
        assert_refused(mirror, url, source=self.OUTSIDE)
        assert not [request for request in upstream.requests if request.token]

        for more in [(), ("--offline",)]:
            mirror.start(*flags, *more)
            assert mirror.fetch(url, source=self.INSIDE) == WEIGHTS
            mirror.settle()
            for target in [url, f"/sha256/{sha256(WEIGHTS)}"]:
                assert_refused(mirror, target, source=self.OUTSIDE)
        assert ALICE not in mirror.log()

    def test_goes_only_to_its_host_and_only_for_downloads(self, mirror, upstream, repo, zoo):
        zoo.files["/open.bin"] = b"open"
        mirror.start(*self.flags(mirror, "/hf", "variable"), "--share-with", "127.0.0.0/8")
        assert mirror.fetch("/hf/acme/secret/resolve/main/weights.bin") == WEIGHTS
        assert mirror.fetch("/https/zoo.test/open.bin") == b"open"
        assert {r.host for r in upstream.requests if r.token} == {"huggingface.co"}

        upstream.forget()
        mirror.ask(f"/hf{repo.api}/commit/main", "POST", body="{}")
        mirror.ask("/hf/api/whoami-v2")
        mirror.ask("/http/huggingface.co/acme/secret/resolve/main/config.json")
        assert not [request for request in upstream.requests if request.token]

    def test_loads_a_snapshot_for_a_job_that_has_none(self, mirror, repo, new_client):
        mirror.start(*self.flags(mirror, "/hf", "file"), "--share-with", "127.0.0.1")

        assert new_client("current by endpoint").snapshot(repo.name) == repo.files()

    def test_needs_to_be_told_who_shares_it(self, mirror):
        command = mirror.serve_command(*self.flags(mirror, "/hf", "file"))

        outcome = subprocess.run(command, env=mirror.variables, capture_output=True, text=True,
                                 timeout=PATIENCE)
        assert outcome.returncode != 0 and "--share-with" in outcome.stderr
