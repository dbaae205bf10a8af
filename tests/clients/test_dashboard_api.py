"""The calls that the dashboard stands on, without a browser."""

import sqlite3
import time
from contextlib import closing
from urllib.parse import quote

import pytest
from support.basics import content, eventually, sha256
from support.mirror import GIVE_UP_SOON

URL = "https://zoo.test/a.bin"


def store(mirror, zoo, sizes):
    for path, size in sizes.items():
        zoo.files[path] = content(path, size)
        assert mirror.fetch("/https/zoo.test" + path) == zoo.files[path]
        mirror.settle()


def concerns(mirror):
    return [(item["kind"], item["url"]) for item in mirror.list("attention")]


def dismiss(mirror):
    [concern] = mirror.list("attention")
    return mirror.api("DELETE", f"attention/{concern['id']}").status


def test_search_takes_each_word_literally(mirror, zoo):
    mirror.start()
    store(mirror, zoo, {"/Res_net.bin": 10, "/resXnet.bin": 20, "/na%C3%AFve.bin": 30})
    digest = sha256(zoo.files["/resXnet.bin"])
    for words, sizes in {"RES": [20, 10], "s_n": [10], "net zoo x": [20], "naïve": [30], "%": [30],
                         digest[:6].upper(): [20], digest[1:9]: [], "\\": [], "' OR 1": [],
                         "res\0": []}.items():
        found = mirror.list(f"artifacts?q={quote(words)}")
        assert [item["size"] for item in found] == sizes, words
    assert mirror.api("GET", "artifacts?q=" + "+a" * 9).status == 400
    assert mirror.api("GET", "artifacts?sort=key").status == 400


@pytest.mark.parametrize("sort, order", [("newest", "edcba"), ("size", "bdcae"), ("hits", "cedba")])
def test_pages_keep_their_order_through_ties(mirror, zoo, sort, order):
    mirror.start()
    store(mirror, zoo, {"/a": 20, "/b": 30, "/c": 20, "/d": 20, "/e": 10})
    assert mirror.fetch("/https/zoo.test/c") and mirror.fetch("/https/zoo.test/c")
    seen, cursor = "", ""
    while cursor is not None:
        page = mirror.api("GET", f"artifacts?limit=2&sort={sort}&cursor={cursor}").json()
        seen += "".join(item["url"][-1] for item in page["items"])
        cursor = page["next"]
    assert seen == order


def test_history_outlasts_a_restart_and_counts_nothing_twice(mirror, zoo):
    mirror.start()
    store(mirror, zoo, {"/a.bin": 1000})
    for _ in range(2):
        assert mirror.fetch("/https/zoo.test/a.bin")
        assert mirror.list("history")
        mirror.start()
    periods = mirror.list("history?since=1h")
    assert len(periods) == 60
    assert [sum(period[field] for period in periods) for field in
            ("hits", "misses", "saved_bytes", "missed_bytes")] == [2, 1, 2000, 1000]
    assert (periods[0]["stored_bytes"], periods[-1]["stored_bytes"]) == (None, 1000)
    for since in ("91d", "0", "soon"):
        assert mirror.api("GET", f"history?since={since}").status == 400


def test_history_forgets_old_counts_but_not_what_was_stored(mirror, zoo):
    mirror.start()
    mirror.stop()
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog, catalog:
        for days in (200, 100):
            catalog.execute("INSERT INTO history VALUES (?, 1, 0, 0, 0, 0, ?)",
                            (1000 * int(time.time() - days * 86400), days))
    mirror.start()
    periods = mirror.list("history?since=90d")
    assert [periods[at]["stored_bytes"] for at in (0, -2, -1)] == [100, 100, 0]
    with closing(sqlite3.connect(mirror.data / "catalog.sqlite")) as catalog:
        assert catalog.execute("SELECT stored_bytes FROM history").fetchall() == [(100,), (0,)]


def test_a_dismissed_refusal_returns_when_it_happens_again(mirror, zoo):
    mirror.start("--strict", url_map={})
    assert mirror.ask(URL).status == 403
    assert concerns(mirror) == [("refused", URL)]
    assert dismiss(mirror) == 204
    assert concerns(mirror) == []
    assert eventually(lambda: mirror.ask(URL) and concerns(mirror))

    mirror.start("--strict", url_map={"rules": [{"match": URL, "action": "pass"}]})
    assert concerns(mirror) == []
    assert mirror.api("DELETE", "attention/0").status == 404


def test_each_kind_is_counted_whole_and_listed_in_part(mirror, zoo):
    mirror.start("--strict", *GIVE_UP_SOON, url_map={"mappings": {URL: {}}})
    for name in "abcd":
        mirror.ask(f"https://zoo.test/{name}.bin")
    answer = mirror.api("GET", "attention?limit=2").json()
    assert answer["counts"] == {"fetch_failed": 1, "refused": 3}
    assert [item["kind"] for item in answer["items"]] == ["fetch_failed", "refused", "refused"]


def test_a_failed_fetch_is_forgotten_once_one_works(mirror, zoo):
    mirror.start(*GIVE_UP_SOON, url_map={"mappings": {URL: {}}})
    assert mirror.ask(URL).status == 404
    assert concerns(mirror) == [("fetch_failed", URL)]
    store(mirror, zoo, {"/a.bin": 10})
    assert concerns(mirror) == []


def test_a_broken_map_stays_until_it_is_mended(mirror):
    mirror.start(url_map={})
    (mirror.folder / "url_map.json").write_text("{")
    assert eventually(lambda: concerns(mirror)) == [("map_broken", "")]
    assert dismiss(mirror) == 409
    (mirror.folder / "url_map.json").write_text("{}")
    assert eventually(lambda: not concerns(mirror))


def test_a_url_with_a_secret_goes_by_its_redacted_form(mirror, zoo):
    zoo.files["/a.bin"] = b"old"
    mirror.start(url_map={"mappings": {URL + "?token=hush": {"sha256": sha256(b"old")}}})
    assert mirror.fetch(URL + "?token=hush") == b"old"
    mirror.settle()
    shown = quote(mirror.list("artifacts")[0]["url"], safe="")
    assert len(mirror.list(f"artifacts?url={shown}")) == 1
    [mapping] = mirror.list(f"mappings?url={shown}")

    zoo.files["/a.bin"] = b"new"
    preview = mirror.api("POST", "acceptances?dry_run=true", {"id": mapping["id"]})
    assert sha256(b"new") in preview.json()["new_line"] and b"hush" not in preview.body
    assert mirror.fetch(URL + "?token=hush") == b"old"


def test_a_source_that_is_back_leaves_no_open_problem(mirror, zoo):
    zoo.files["/a.bin"] = b"old"
    mirror.start(*GIVE_UP_SOON)
    mapping = {"id": mirror.api("POST", "mappings?wait=true", {"url": URL}).json()["id"]}
    for files, expected in [({}, [("dead_source", URL)]), ({"/a.bin": b"new"}, [("drift", URL)]),
                            ({"/a.bin": b"old"}, [])]:
        zoo.files = files
        assert mirror.api("POST", "drift", mapping).status == 200
        assert concerns(mirror) == expected


def test_damage_to_an_upload_is_reported_for_each_url_that_maps_it(mirror):
    data, urls = content("upload", 1000), [URL, URL + "?v=2"]
    digest = sha256(data)
    mirror.start(*GIVE_UP_SOON)
    assert mirror.api("PUT", f"blobs/{digest}", data).status == 201
    for url in urls:
        mapping = {"url": url, "sha256": digest}
        assert mirror.api("POST", "mappings?wait=true", mapping).status == 201

    (mirror.data / "blobs" / "sha256" / digest[:2] / digest).unlink()
    mirror.start("--offline")
    assert mirror.fetch(URL) is None
    assert sorted(concerns(mirror)) == [("damaged", url) for url in urls]
