"""The commands that answer an operator's questions."""

import json
import subprocess

import pytest

from support.basics import PATIENCE, content, eventually, sha256
from support.fleet import path, url
from support.locking import command
from support.mirror import BINARY, GIVE_UP_SOON, finish
from support.upstream import Response

A, B = content("a", 200_000), content("b", 100_000)
ZOO = "https://zoo.test"
HUB_WEIGHTS = "https://huggingface.co/acme/tiny/resolve/main/weights.bin"


def fetch(mirror, target, job=""):
    body = mirror.fetch(target.replace("https://", "/https/"), headers={"X-Modelmirror-Job": job})
    mirror.settle()
    return body


def printed(mirror, *words, status=0):
    outcome = mirror.command(*words)
    assert outcome.returncode == status, outcome
    return outcome.stdout + outcome.stderr


def report(mirror, *words, status=0):
    return json.loads(printed(mirror, *words, "--json", status=status))


def stored(mirror):
    return {file.name for file in mirror.data.glob("blobs/**/*") if file.is_file()}


def test_outage_sorts_what_depends_on_a_host(mirror, upstream, zoo):
    zoo.files = {f"/{name}": content(name, 999) for name in ["kept", "cached", "passed", "spare"]}
    upstream.sites["hub.test"] = zoo
    mirror.start(url_map={"mappings": {
        f"{ZOO}/kept": {}, f"{ZOO}/never": {},
        f"{ZOO}/spare": {"sources": [f"{ZOO}/spare", "https://hub.test/spare"]},
        "https://hub.test/moved": {"sources": [f"{ZOO}/moved"]}}})
    assert fetch(mirror, f"{ZOO}/kept", "nightly") and fetch(mirror, f"{ZOO}/cached", "pr-1")
    assert mirror.fetch(f"{ZOO}/passed")

    found = {item["url"]: (item["verdict"], item["jobs"])
             for item in report(mirror, "outage", "ZOO.test", status=1)["items"]}
    assert found == {f"{ZOO}/never": ("breaks", []), f"{ZOO}/passed": ("breaks", [""]),
                     "https://hub.test/moved": ("breaks", []),
                     f"{ZOO}/cached": ("cached", ["pr-1"]),
                     f"{ZOO}/kept": ("only_copy", ["nightly"]), f"{ZOO}/spare": ("survives", [])}
    assert "jobs: nightly" in printed(mirror, "outage", f"{ZOO}/any", status=1)
    assert printed(mirror, "outage", status=1).splitlines()[1].split() == [
        "3", "1", "1", "1", "zoo.test"]
    assert "no mapping" in printed(mirror, "outage", "unknown.test")

    other = mirror.folder / "other.json"
    other.write_text(json.dumps({"version": 1, "mappings": {"https://other.test/a": {}}}))
    assert "modelmirror sync" in printed(mirror, "outage", "other.test", "--map", other, status=1)


def test_outage_does_not_count_the_bytes_of_another_source(mirror, zoo):
    zoo.files = {"/a": A, "/b": B}
    mirror.start()
    assert fetch(mirror, f"{ZOO}/a") and fetch(mirror, f"{ZOO}/b")
    printed(mirror, "ban", f"{ZOO}/banned")
    other = mirror.folder / "other.json"
    other.write_text(json.dumps({"version": 1, "mappings": {
        f"{ZOO}/a": {}, f"{ZOO}/b": {"sources": [f"{ZOO}/moved"]}, f"{ZOO}/banned": {}}}))
    found = report(mirror, "outage", "zoo.test", "--map", other, status=1)["items"]
    assert {item["url"]: item["verdict"] for item in found} == {
        f"{ZOO}/a": "only_copy", f"{ZOO}/b": "breaks"}


def test_du_counts_a_shared_file_once_in_each_group(mirror, zoo, model):
    zoo.files = {"/a": A, "/copy": A, "/b": B}
    mirror.start()
    for target, job in [("/a", "one"), ("/copy", "two"), ("/b", "two")]:
        assert fetch(mirror, ZOO + target, job)
    weights = fetch(mirror, HUB_WEIGHTS, "one")
    assert mirror.api("PUT", f"blobs/{sha256(b'upload')}", b"upload").status == 201

    def groups(*flags):
        return {item["name"]: (item["bytes"], item["own_bytes"])
                for item in report(mirror, "du", *flags)["items"]}

    by_host = groups("--by", "host")
    assert list(by_host) == ["huggingface.co", "zoo.test", ""]
    assert by_host["zoo.test"] == (300_000, 300_000) and by_host[""] == (6, 6)
    assert sum(size for size, _ in by_host.values()) == report(mirror, "du")["store"]["bytes"]
    assert groups()[f"{ZOO}/copy"] == (200_000, 0)
    assert groups()["hf://acme/tiny"][0] >= len(weights)
    assert groups("--by", "job")["two"] == (300_000, 100_000)
    assert sha256(weights) in groups("--model", "hf://acme/tiny")
    assert "hf://acme/tiny" not in printed(mirror, "du", "--job", "two")
    assert "host, model, job or file" in printed(mirror, "du", "--by", "colour", status=2)


def test_who_follows_a_hash_under_every_url(mirror, zoo):
    zoo.files = {"/a": A, "/copy": A, "/b": B}
    mirror.start()
    for target, job in [(f"{ZOO}/a", "one"), (f"{ZOO}/copy", "two"), (f"{ZOO}/b", "other"),
                        (f"/sha256/{sha256(A)}", "three")]:
        assert fetch(mirror, target, job)
    for name in [sha256(A), sha256(A)[:12].upper(), f"{ZOO}/a"]:
        found = report(mirror, "who", name)
        assert sorted(use["job"] for use in found["items"]) == ["one", "three", "two"]
        assert [item["url"] for item in found["urls"]] == [f"{ZOO}/a", f"{ZOO}/copy"]
    assert "no job is on record" in printed(mirror, "who", "0" * 64, status=1)
    assert "names no file or model" in printed(mirror, "who", "tiny", status=2)
    assert len(printed(mirror, "ls", sha256(A)[:12]).splitlines()) == 2


def test_a_ban_holds_by_url_and_by_hash_until_it_is_lifted(mirror, zoo, hub, model):
    hub.add("acme/good", {"config.json": b'{"model_type": "tiny"}\n'})
    good = "https://huggingface.co/acme/good/resolve/main/config.json"
    mirror.start(*GIVE_UP_SOON)
    printed(mirror, "add", "hf://acme/tiny@main")
    weights = fetch(mirror, HUB_WEIGHTS, "nightly")
    zoo.files = {"/copy": weights, "/unseen": weights}
    assert fetch(mirror, f"{ZOO}/copy") and fetch(mirror, good)

    assert "ban hf://acme/tiny," in printed(mirror, "ban", "hf://acme/tiny@main", status=2)
    assert f"also the file of {ZOO}/copy" in printed(mirror, "ban", "hf://acme/tiny", "--dry-run")
    assert fetch(mirror, HUB_WEIGHTS) == weights
    printed(mirror, "ban", "hf://acme/tiny", "--reason", "licence withdrawn")
    assert not mirror.list("mappings") and not mirror.list("artifacts?q=acme/tiny")

    for _ in ["at once", "after a restart"]:
        for target in [HUB_WEIGHTS, "/hf/acme/tiny/resolve/main/config.json",
                       f"/sha256/{sha256(weights)}"]:
            reply = mirror.ask(target)
            assert reply.status == 403 and b"licence withdrawn" in reply.body, reply
        assert not fetch(mirror, f"{ZOO}/copy") and not fetch(mirror, f"{ZOO}/unseen")
        assert sha256(weights) not in stored(mirror) and not list(mirror.data.glob("fills/*"))
        assert fetch(mirror, good)
        mirror.start(*GIVE_UP_SOON)
    assert "banned" in printed(mirror, "add", "hf://acme/tiny@main", status=1)
    assert "refused: the mirror's operator has banned" in printed(mirror, "explain", HUB_WEIGHTS)
    assert "nightly" in printed(mirror, "who", "hf://acme/tiny")
    assert sha256(weights) in printed(mirror, "ban") and not mirror.list("attention")

    printed(mirror, "unban", sha256(weights))
    assert fetch(mirror, f"{ZOO}/copy") and not fetch(mirror, HUB_WEIGHTS)
    printed(mirror, "unban", "hf://acme/tiny")
    assert fetch(mirror, HUB_WEIGHTS) == weights
    assert "is not banned" in printed(mirror, "unban", "hf://acme/tiny", status=1)


@pytest.mark.parametrize("is_stored", [False, True], ids=["new", "stored earlier"])
def test_a_ban_holds_under_a_repositorys_former_name(mirror, upstream, hub, model, is_stored):
    hub.renamed["acme/former"] = "acme/tiny"
    upstream.sites["zoo.test"] = lambda _: Response(302, {"Location": HUB_WEIGHTS})
    ways = [f"{ZOO}/short", *(f"https://huggingface.co/acme/former/resolve/main/{name}"
                              for name in ["weights.bin", "config.json"])]
    mirror.start(*GIVE_UP_SOON)
    if is_stored:
        assert all(fetch(mirror, way) for way in ways)
        printed(mirror, "add", ways[0])
        printed(mirror, "add", "hf://acme/former@main")

    printed(mirror, "ban", "hf://acme/tiny", "--reason", "licence withdrawn")
    assert not stored(mirror)
    for way in [way.replace("https://", "/https/") for way in ways]:
        reply = mirror.ask(way)
        assert reply.status == 403 and b"licence withdrawn" in reply.body, (way, reply)
        assert mirror.ask(way, method="HEAD").status == 403
    printed(mirror, "unban", "hf://acme/tiny")
    assert all(fetch(mirror, way) for way in ways)


def test_a_redirect_to_a_banned_url_is_no_reason_to_serve_a_stale_copy(mirror, upstream, zoo):
    zoo.files["/a"] = A
    upstream.sites["hub.test"] = lambda _: Response(302, {"Location": f"{ZOO}/a"})
    mirror.start(*GIVE_UP_SOON, url_map={
        "rules": [{"match": "https://hub.test/**", "action": "mirror", "ttl": "0s"}]})
    assert fetch(mirror, "https://hub.test/a") == A
    printed(mirror, "ban", f"{ZOO}/a")
    upstream.forget()
    assert mirror.ask("/https/hub.test/a").status == 403
    assert {request.host for request in upstream.requests} == {"hub.test"}


def test_a_ban_stops_a_download_that_is_running(mirror, upstream, zoo):
    zoo.files["/a"] = A
    mirror.start(*GIVE_UP_SOON)
    gate = upstream.hold_files_at(len(A) // 2)
    response = mirror.begin("/https/zoo.test/a")
    assert gate.reached.wait(PATIENCE)
    printed(mirror, "ban", sha256(A))
    gate.opened.set()
    assert len(finish(response).body) < len(A)
    mirror.settle()
    assert not stored(mirror)


def test_a_ban_outranks_a_pass_rule_and_a_lack_of_room(mirror, zoo):
    zoo.files = {"/a": A, "/b": B}
    mirror.start("--max-size", "50K", url_map={"rules": [{"match": f"{ZOO}/**", "action": "pass"}]})
    assert "check its spelling" in printed(mirror, "ban", f"{ZOO}/a")
    assert mirror.ask(f"{ZOO}/a?again").status == 403
    mirror.start("--max-size", "50K")
    assert fetch(mirror, f"{ZOO}/b") == B
    assert eventually(lambda: not mirror.list("attention")), "it was relayed whole"
    printed(mirror, "ban", sha256(B))
    assert not fetch(mirror, f"{ZOO}/b")


def test_a_ban_holds_for_a_run_whatever_its_map_says(mirror, zoo):
    zoo.files = {"/a": A, "/b": A}
    lock = mirror.folder / "lock.json"
    command(mirror, "run", "--lock", lock, "--", "curl", "-fsSo", "a", f"{ZOO}/a")
    command(mirror, "ban", f"{ZOO}/a")
    assert sha256(A) not in stored(mirror)
    for entry in [{f"{ZOO}/a": {"sha256": sha256(A)}}, {f"{ZOO}/b": {"sha256": sha256(A)}},
                  {f"{ZOO}/alias": {"sources": [f"{ZOO}/a"]}}]:
        lock.write_text(json.dumps({"version": 1, "mappings": entry}))
        outcome = subprocess.run(
            [BINARY, "run", *mirror.settings(), "--map", lock, "--", "curl", "-sS", *entry],
            env=mirror.variables, capture_output=True, timeout=PATIENCE)
        assert b"has banned" in outcome.stdout and sha256(A) not in stored(mirror), outcome


def test_a_child_does_not_get_round_the_ban_of_its_parent(mirror, zoo):
    zoo.files = {"/a": A}
    mirror.start()
    printed(mirror, "ban", f"{ZOO}/a")
    lock = mirror.folder / "lock.json"
    lock.write_text(json.dumps({"version": 1, "mappings": {f"{ZOO}/a": {"sha256": sha256(A)}}}))
    mirror.data = mirror.folder / "child"
    outcome = subprocess.run(
        [BINARY, "run", *mirror.settings(), "--parent", mirror.url, "--map", lock, "--",
         "curl", "-sS", f"{ZOO}/a"], env=mirror.variables, capture_output=True, timeout=PATIENCE)
    assert b"the parent mirror denies it" in outcome.stdout and outcome.returncode == 1, outcome
    outcome = subprocess.run(
        [BINARY, "add", *mirror.settings(), "--parent", mirror.url, "--map", "new.json",
         f"{ZOO}/a"], env=mirror.variables, cwd=mirror.folder, capture_output=True,
        timeout=PATIENCE)
    assert b"the parent mirror denies it" in outcome.stderr, outcome


def test_a_parent_does_not_get_a_file_round_its_childs_ban(pipeline, mirror, hub, model):
    hub.renamed["acme/former"] = "acme/tiny"
    script = "curl -fsSo got https://huggingface.co/acme/former/resolve/main/weights.bin"
    mirror.start()
    assert pipeline.run("true", data="child").returncode == 0
    assert pipeline.command("ban", "hf://acme/tiny", data="child").returncode == 0
    outcome = pipeline.run(script, "--parent", mirror.url, data="child")
    assert outcome.returncode != 0 and "has banned" in outcome.stderr, outcome


def test_a_ban_reaches_every_node_of_a_fleet(fleet, zoo):
    zoo.files = {"/m.bin": A}
    here, there = fleet.start(2)
    for node in (here, there):
        assert node.fetch(path("m.bin")) == A
        node.wait_for_uploads()
    printed(here, "ban", url("m.bin"))
    assert eventually(lambda: there.ask(path("m.bin")).status == 403)
    assert eventually(lambda: not stored(there))
    [late] = fleet.start(1)
    assert late.ask(f"/sha256/{sha256(A)}").status == 403

    printed(there, "unban", url("m.bin"))
    assert eventually(lambda: here.fetch(path("m.bin")) == A)


def test_a_bundle_carries_what_jobs_used_and_names_the_rest(mirror, zoo):
    zoo.files = {"/mapped": b"mapped", "/a": A, "/b": B, "/private": b"private"}
    zoo.readers["/private"] = ["token"]
    bundle, imported = mirror.folder / "all.tar", mirror.folder / "imported.json"
    mirror.start(*GIVE_UP_SOON)
    assert fetch(mirror, f"{ZOO}/a", "one") and fetch(mirror, f"{ZOO}/b", "two")
    assert mirror.fetch("/https/zoo.test/private", token="token")
    assert "--used" in printed(mirror, "bundle", "export", bundle, status=1)
    printed(mirror, "add", f"{ZOO}/mapped")

    text = printed(mirror, "bundle", "export", bundle)
    assert "leaves out 3 URLs" in text and f"{ZOO}/a: it is not mapped; --used" in text
    left_out = report(mirror, "bundle", "export", bundle, "--job", "one")["left_out"]
    assert [item["url"] for item in left_out] == [f"{ZOO}/b", f"{ZOO}/private"]
    [private] = report(mirror, "bundle", "export", bundle, "--used")["left_out"]
    assert private["url"] == f"{ZOO}/private" and "private" in private["reason"]

    mirror.stop()
    mirror.data = mirror.folder / "island"
    command(mirror, "bundle import", bundle, "--map", imported)
    mirror.start("--offline", "--strict", "--map", imported)
    assert [fetch(mirror, ZOO + name) for name in ["/mapped", "/a", "/b"]] == [b"mapped", A, B]
