"""Every way of accepting moves a whole set, or nothing."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.basics import content, sha256
from support.mirror import GIVE_UP_SOON
from support.models import openvino_pair

ZOO = "https://zoo.test"
XML, BIN = ZOO + "/net.xml", ZOO + "/net.bin"
OLD, NEW, NEWEST = openvino_pair(1000), openvino_pair(2000), openvino_pair(3000)
HUB = "hf://acme/tiny@main"


def add(mirror, url):
    return mirror.api("POST", "mappings?wait=true", {"url": url}).json()["id"]


def served(mirror):
    return {path: mirror.fetch(ZOO + path) for path in OLD}


def succeed(mirror, *words):
    outcome = mirror.command(*words)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def mappings_in(mirror):
    return json.loads((mirror.folder / "map.json").read_text())["mappings"]


@pytest.fixture
def pair(mirror, zoo):
    """The ids of an old pair, which upstream has replaced."""
    zoo.files = OLD
    mirror.start(*GIVE_UP_SOON)
    ids = {url: add(mirror, url) for url in (XML, BIN)}
    zoo.files = NEW
    return ids


@pytest.mark.parametrize("url", [XML, BIN])
@pytest.mark.parametrize("way", ["id", "body", "hash"])
def test_either_file_moves_the_pair_and_undoes_it(mirror, pair, url, way):
    subject = {"url": url} if way == "body" else {"id": pair[url]}
    query = f"?sha256={sha256(NEW[url.removeprefix(ZOO)])}" if way == "hash" else ""
    assert mirror.api("POST", "acceptances" + query, subject).status == 200
    assert served(mirror) == NEW
    succeed(mirror, "accept", BIN if url == XML else XML, "--undo")
    assert served(mirror) == OLD


def test_a_pair_that_the_map_file_leaves_unpinned_moves_together(mirror, zoo):
    zoo.files = OLD
    mirror.start(url_map={"mappings": {XML: {}, BIN: {}}})
    assert served(mirror) == OLD
    mirror.settle()
    zoo.files = NEW
    succeed(mirror, "accept", BIN)
    assert served(mirror) == NEW


@pytest.mark.parametrize("published", [{"/net.xml": NEW["/net.xml"], "/net.bin": OLD["/net.bin"]},
                                       {"/net.xml": NEW["/net.xml"]}], ids=["half", "gone"])
def test_a_half_published_pair_is_refused(mirror, zoo, pair, published):
    zoo.files = published
    reply = mirror.api("POST", "acceptances", {"id": pair[XML]})
    assert reply.status == 422 and BIN.encode() in reply.body
    assert served(mirror) == OLD


def test_a_failed_write_moves_neither_file(mirror, pair):
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog, catalog:
        catalog.execute(f"""CREATE TRIGGER fail BEFORE UPDATE ON mappings WHEN new.key = '{BIN}'
                            BEGIN SELECT raise(ABORT, 'no'); END""")
    assert mirror.api("POST", "acceptances", {"id": pair[XML]}).status >= 500
    mirror.start()
    assert served(mirror) == OLD


def test_a_cached_companion_moves_too_and_stays(mirror, zoo):
    zoo.files = OLD
    mirror.start(url_map={"rules": [{"match": ZOO + "/**", "action": "mirror"}]})
    add(mirror, XML)
    assert served(mirror) == OLD
    mirror.settle()
    zoo.files = NEW
    succeed(mirror, "accept", XML)
    assert served(mirror) == NEW
    succeed(mirror, "accept", XML, "--undo")
    mirror.start(url_map={"rules": [{"match": ZOO + "/**", "action": "mirror", "ttl": "1ms"}]})
    assert served(mirror) == OLD


def test_a_reviewed_file_never_takes_a_later_companion(mirror, zoo, pair):
    assert mirror.command("drift").returncode == 1
    zoo.files = NEWEST
    words = ["accept", XML, "--sha256", sha256(NEW["/net.xml"])]
    refused = mirror.command(*words)
    assert refused.returncode == 1 and "--with" in refused.stderr
    assert served(mirror) == OLD
    succeed(mirror, *words, "--with", f"{BIN}={sha256(NEW['/net.bin'])}")
    assert served(mirror) == NEW


def test_undo_leaves_a_file_that_did_not_move(mirror, zoo, pair):
    succeed(mirror, "accept", XML)
    zoo.files = {**NEW, "/net.xml": NEW["/net.xml"] + b"\n"}
    succeed(mirror, "accept", BIN)
    assert served(mirror) == zoo.files
    succeed(mirror, "accept", XML, "--undo")
    assert served(mirror) == NEW


def test_the_weights_bring_their_model_into_a_map_file_on_an_empty_store(mirror, zoo):
    pins = {ZOO + path: {"sha256": sha256(data)} for path, data in OLD.items()}
    (mirror.folder / "map.json").write_text(json.dumps({"version": 1, "mappings": pins}))
    zoo.files = NEW
    mirror.start(*GIVE_UP_SOON)
    succeed(mirror, "accept", BIN, "--map", "map.json")
    assert mappings_in(mirror) == {ZOO + path: {"sha256": sha256(data)}
                                   for path, data in NEW.items()}


def test_drift_reads_a_new_model_with_its_new_weights(mirror, pair):
    for words in ([XML], []):
        report = mirror.command("drift", *words)
        assert report.returncode == 1 and "1000" in report.stdout
        new = mirror.api("GET", f"blobs/{sha256(NEW['/net.xml'])}/inspect").json()
        assert new["verdict"] == ("unchecked" if words else "valid"), new


def test_a_fleet_moves_a_pair_in_one_entry_and_undoes_it_elsewhere(fleet, bucket, zoo):
    zoo.files = OLD
    here, there = fleet.start(2)
    ids = [add(here, url) for url in (XML, BIN)]
    here.wait_for_uploads()
    zoo.files = NEW
    bucket.requests.clear()
    assert here.api("POST", "acceptances", {"id": ids[1]}).status == 200
    assert served(here) == NEW and len(bucket.seen("PUT ledger/")) == 1
    here.wait_for_uploads()
    succeed(there, "accept", XML, "--undo")
    assert served(there) == OLD


def lock_of(model, *paths):
    files = {f"https://huggingface.co/acme/tiny/resolve/{model.head}/{path}":
             {"sha256": sha256(model.files()[path])} for path in paths}
    return {HUB: {"commit": model.head, "include": ["weights.bin", "config.json"]}, **files}


def test_a_snapshot_names_its_changed_files_and_moves_their_pins(mirror, model):
    first = lock_of(model, "weights.bin", "config.json", "empty.txt")
    (mirror.folder / "map.json").write_text(json.dumps({"version": 1, "mappings": first}, indent=1))
    weights = content("retrained", 2000)
    del model.commits[model.commit({"weights.bin": weights, "new.txt": b"new"})]["empty.txt"]
    mirror.start(*GIVE_UP_SOON)

    report = mirror.command("drift", "--map", "map.json").stdout
    for text in ["changed: weights.bin", sha256(weights), "added: new.txt", "removed: empty.txt"]:
        assert text in report
    succeed(mirror, "accept", HUB, "--map", "map.json")
    assert mappings_in(mirror) == lock_of(model, "weights.bin", "config.json")
    succeed(mirror, "rm", HUB, "--map", "map.json")
    assert mappings_in(mirror) == {}


def test_undo_and_open_problems_outlast_the_event_log(mirror, model, zoo):
    first = model.head
    mirror.start(*GIVE_UP_SOON)
    succeed(mirror, "add", HUB, "--include", "config.json")
    model.commit({"config.json": b"{}"})
    succeed(mirror, "accept", HUB)
    assert mirror.api("POST", "fetches", {"url": XML, "sha256": sha256(b"")}).status == 422
    mirror.stop()
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE sqlite_sequence SET seq = 19999 WHERE name = 'events'")
    mirror.start()
    zoo.files = OLD
    add(mirror, BIN)

    assert [event["url"] for event in mirror.list("events")] == [BIN]
    assert [(each["kind"], each["url"]) for each in mirror.list("attention")] == [
        ("fetch_failed", XML)]
    assert first in succeed(mirror, "accept", HUB, "--undo")
