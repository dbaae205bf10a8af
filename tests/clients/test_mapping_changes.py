"""Saving, denying and removing mappings do what they say."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support.basics import content, eventually, sha256
from support.mirror import GIVE_UP_SOON, ROOT, Mirror

ZOO = "https://zoo.test"
A, B = content("a", 3000), content("b", 3000)
HUB = "hf://acme/tiny@main"
MIRROR_ALL = {"match": "**", "action": "mirror"}


def save(mirror, url_path, **fields):
    return mirror.api("POST", "mappings?wait=true", {"url": ZOO + url_path, **fields})


def succeed(mirror, *words):
    outcome = mirror.command(*words)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def has_blob(mirror, data):
    return (mirror.data / "blobs" / "sha256" / sha256(data)[:2] / sha256(data)).exists()


@pytest.fixture
def cached(mirror, zoo):
    """A is stored as the cached copy of /a."""
    zoo.files = {"/a": A, "/b": B, "/copy": A}
    mirror.start(*GIVE_UP_SOON, url_map={"rules": [MIRROR_ALL]})
    assert mirror.fetch(ZOO + "/a") == A
    mirror.settle()


def test_a_stored_hash_does_not_stand_in_for_a_source(mirror, cached):
    for path, fields in [("/b", {}), ("/absent", {}), ("/copy", {"sources": [ZOO + "/typo"]})]:
        assert save(mirror, path, sha256=sha256(A), **fields).status == 422
    for path in "/b", "/absent":
        assert mirror.command("add", ZOO + path, "--sha256", sha256(A)).returncode == 1
    assert not mirror.list("mappings") and not mirror.list("attention")
    assert mirror.fetch(ZOO + "/b") == B


def test_a_dead_link_is_mapped_to_its_own_copy_or_to_an_upload(mirror, zoo, cached):
    assert mirror.api("PUT", f"blobs/{sha256(B)}", B).status == 201
    assert save(mirror, "/copy", sha256=sha256(B)).status == 422
    zoo.files = {}
    assert save(mirror, "/a", sha256=sha256(A)).status == 201
    assert save(mirror, "/uploaded", sha256=sha256(B)).status == 201


def test_a_corrected_source_is_never_ignored(mirror, cached):
    route = "mappings/" + save(mirror, "/m", sources=[ZOO + "/a"]).json()["id"]
    corrected = {"url": ZOO + "/m", "sources": [ZOO + "/b"]}
    refused = mirror.api("PUT", route + "?wait=true", corrected)
    assert refused.status == 422 and sha256(B).encode() in refused.body
    assert mirror.api("PUT", route, corrected).status == 200
    assert eventually(lambda: mirror.list("attention"))[0]["kind"] == "wrong_source"

    assert mirror.api("DELETE", route).status == 204
    assert save(mirror, "/m", sources=[ZOO + "/b"]).status == 201
    assert mirror.fetch(ZOO + "/m") == B


def test_a_denied_file_is_refused_by_every_route(mirror, cached):
    assert save(mirror, "/copy", sha256=sha256(A), path="a").status == 201
    assert save(mirror, "/b").status == 201
    rules = [{"match": ZOO + "/cop*", "action": "deny"}, {"match": "**", "action": "deny"}]
    mirror.start(url_map={"rules": rules})
    for target in [ZOO + "/copy", "/https/zoo.test/copy", "/files/a", f"/sha256/{sha256(A)}"]:
        assert mirror.ask(target).status == 403, target
    assert mirror.fetch(ZOO + "/b") == mirror.fetch(f"/sha256/{sha256(B)}") == B

    (mirror.folder / "map.json").write_text(json.dumps(
        {"version": 1, "mappings": {ZOO + "/copy": {"sha256": sha256(A)}}, "rules": rules}))
    assert "denies it" in mirror.command("map", "check", "map.json").stdout


def test_a_rule_that_is_added_later_refuses_a_hash_that_was_served(mirror, cached):
    def deny(pattern):
        return {"version": 1, "rules": [{"match": pattern, "action": "deny"}]}
    mirror.start(url_map=deny("https://other.test/**"))
    assert mirror.fetch(f"/sha256/{sha256(A)}") == A
    (mirror.folder / "url_map.json").write_text(json.dumps(deny(ZOO + "/**")))
    assert eventually(lambda: mirror.ask(f"/sha256/{sha256(A)}").status == 403)


def test_a_denied_model_is_refused_under_each_of_its_urls(mirror, model):
    mirror.start()
    succeed(mirror, "add", HUB, "--include", "config.json")
    mirror.start(url_map={"rules": [
        {"match": f"https://huggingface.co/acme/tiny/resolve/{model.head}/**", "action": "deny"}]})
    for path in ["acme/tiny/resolve/main", f"models/acme/tiny/resolve/{model.head}",
                 f"api/resolve-cache/models/acme/tiny/{model.head}"]:
        assert mirror.ask(f"/hf/{path}/config.json").status == 403, path


def test_what_a_parent_denies_its_children_do_not_get(mirror, upstream, cached):
    mirror.start(url_map={"rules": [{"match": ZOO + "/a", "action": "deny"}, MIRROR_ALL]})
    with tempfile.TemporaryDirectory() as folder, closing(Mirror(Path(folder), upstream)) as child:
        child.start("--parent", mirror.url, url_map={
            "mappings": {ZOO + "/copy": {"sha256": sha256(A)}}, "rules": [MIRROR_ALL]})
        assert [child.ask(ZOO + path).status for path in ("/a", "/copy", "/b")] == [403, 403, 200]


def test_rm_keeps_bytes_that_a_mapping_pins_and_says_so(mirror, cached):
    mirror.start(*GIVE_UP_SOON, url_map={"mappings": {ZOO + "/dead": {"sha256": sha256(A)}}})
    assert ZOO + "/dead" in succeed(mirror, "rm", ZOO + "/a")
    assert mirror.fetch(ZOO + "/dead") == A

    assert "frees 2.9 KiB" in succeed(mirror, "rm", ZOO + "/dead", "--purge", "--map",
                                      "url_map.json")
    assert not has_blob(mirror, A)


def test_rm_without_the_map_keeps_what_the_map_pins(mirror, zoo):
    zoo.files = {"/a": A}
    mirror.start()
    succeed(mirror, "add", ZOO + "/a", "--map", "map.json")
    assert mirror.command("rm", ZOO + "/a").returncode == 1 and has_blob(mirror, A)
    succeed(mirror, "rm", ZOO + "/a", "--purge")
    assert not has_blob(mirror, A)


def test_purging_a_snapshot_removes_the_files_of_all_its_commits(mirror, hub, model):
    first = model.files()
    hub.add("acme/tiny-2", {"config.json": first["config.json"]})
    mirror.start()
    for name in HUB, "hf://acme/tiny-2@main":
        succeed(mirror, "add", name)
    model.commit({"weights.bin": B})
    succeed(mirror, "accept", HUB)

    report = succeed(mirror, "rm", HUB, "--purge")
    assert f"of {HUB}, which frees" in report and "/api/" not in report
    assert f"{sha256(first['config.json'])} (23 B) stays" in report and "acme/tiny-2" in report
    assert not has_blob(mirror, first["weights.bin"]) and not has_blob(mirror, B)
    assert all("tiny-2" in artifact["url"] for artifact in mirror.list("artifacts"))


def test_each_change_is_in_force_whichever_table_it_is_made_to(mirror, zoo):
    zoo.files = {f"/{number}": A for number in range(8)}
    mirror.start("--strict", url_map={})
    ids = {}
    for number in range(8):
        ids[number] = save(mirror, f"/{number}").json()["id"]
        if number % 3 == 2:
            assert mirror.api("DELETE", f"mappings/{ids.pop(number - 1)}").status == 204
        assert [each["id"] for each in mirror.list("mappings")] == list(ids.values())


def test_the_upgrade_keeps_what_the_event_log_knew(mirror, model):
    first, second = model.head, model.commit({"config.json": b"{}"})
    key = "https://huggingface.co/api/models/acme/tiny/revision/main"
    shutil.copytree(ROOT / "tests/store/fixtures/schema-2", mirror.data)
    events = [("accepted", key, f"{second} in place of {first}"),
              ("wrong_source", ZOO + "/mended", ""), ("mapping_replaced", ZOO + "/mended", ""),
              ("mismatch", ZOO + "/seen", ""), ("dismissed", ZOO + "/seen", "mismatch"),
              ("drift", ZOO + "/checked", "changed: upstream now has"),
              ("fill_failed", ZOO + "/open", "earlier"), ("drift", ZOO + "/open", "later")]
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog, catalog:
        catalog.executemany("INSERT INTO events VALUES (NULL, 1, ?, ?, ?)", events)
    mirror.start()
    mirror.stop()
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("DELETE FROM events")

    mirror.start()
    assert [(each["kind"], each["url"], each["detail"]) for each in mirror.list("attention")] == [
        ("fetch_failed", ZOO + "/open", "later")]
    succeed(mirror, "add", HUB, "--include", "config.json")
    assert first in succeed(mirror, "accept", HUB, "--undo")
