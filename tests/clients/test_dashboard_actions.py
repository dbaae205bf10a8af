"""The dashboard in headless Chromium: each thing that it can change."""

import json
import subprocess

from support.basics import eventually, sha256
from support.browser import about
from support.mirror import GIVE_UP_SOON
from support.models import openvino_pair, safetensors

PATH = "/a.safetensors"
URL = "https://zoo.test" + PATH
OLD, NEW = safetensors({"head": [2, 3]}), safetensors({"head": [4, 3]})


def add(mirror, url, **fields):
    reply = mirror.api("POST", "mappings?wait=true", {"url": url, **fields})
    assert reply.status == 201, reply


def test_adding_editing_and_removing_a_mapping(mirror, zoo, page):
    zoo.files["/copy"] = OLD
    mirror.start(*GIVE_UP_SOON)
    page.open("mappings")
    page.click("Add a mapping")
    page.type("URL", URL)
    page.type("SHA-256", sha256(OLD))
    page.click("Add mapping")
    page.shows("404")
    assert not mirror.list("mappings")
    page.type("Sources", "https://zoo.test/none\nhttps://zoo.test/copy")
    page.type("Path", "models/a\n")
    page.shows(sha256(OLD), "stored", within="Mapping")
    assert mirror.fetch("/files/models/a") == OLD

    [before] = mirror.list("mappings")
    page.click("Edit")
    page.type("Note", "for the nightly job\n")
    page.shows("for the nightly job", within="Mapping")
    assert mirror.list("mappings") == [{**before, "note": "for the nightly job"}]

    page.click("Remove mapping")
    page.click("Remove")
    page.click("Delete")
    assert not mirror.list("mappings") and mirror.list("artifacts")
    page.click("Delete")
    page.shows("Nothing is stored yet")


def test_one_click_maps_a_refused_url(mirror, zoo, page):
    zoo.files[PATH] = OLD
    mirror.start("--strict", url_map={})
    for url in (URL, URL, "https://zoo.test/junk", "https://zoo.test/signed?token=hush"):
        assert mirror.ask(url).status == 403
    page.open()
    page.shows("refused 2 times", "holds a secret", within="Needs attention")
    assert "hush" not in page.text()
    page.click("Dismiss", beside="junk")
    page.lacks("junk")
    page.click("Map it")
    page.lacks("a.safetensors", within="Needs attention")
    assert mirror.fetch(URL) == OLD


def test_a_revision_on_the_hub_is_mapped_and_moved_whole(mirror, model, page):
    url = "https://huggingface.co/acme/tiny/resolve/main/config.json"
    mirror.start("--strict", url_map={})
    assert mirror.ask(url).status == 403
    page.open()
    page.click("Map revision")
    page.shows("Nothing needs you")
    [mapping] = mirror.list("mappings")
    assert (mapping["url"], mapping["include"]) == ("hf://acme/tiny@main", ["config.json"])
    assert mirror.fetch(url.replace("config.json", "weights.bin"))

    model.commit({"config.json": b"{}"})
    page.open(about("artifact", mapping["url"]))
    page.click("Check upstream")
    page.shows("Review a drift", mapping["commit"], model.head)
    page.click("Accept this version")
    page.shows(model.head, within="Mapping")
    assert mirror.fetch(url) == b"{}"


def test_accepting_takes_the_bytes_that_were_reviewed(mirror, zoo, page):
    zoo.files[PATH] = OLD
    mirror.start()
    add(mirror, URL)
    zoo.files[PATH] = NEW
    page.open("mappings")
    page.click("Check all for drift")
    page.shows("1 changed or dead")
    page.click("See what needs attention")
    page.click("Review")
    page.shows("tensor changed: head", sha256(OLD), sha256(NEW))
    assert mirror.fetch(URL) == OLD

    zoo.files[PATH] = safetensors({"unseen": [1]})
    page.click("Accept this version")
    page.shows(sha256(NEW), within="File")
    assert mirror.fetch(URL) == NEW and not mirror.list("attention")


def test_the_files_of_a_set_are_accepted_together(mirror, zoo, page):
    zoo.files = openvino_pair(1000)
    mirror.start()
    for path in zoo.files:
        add(mirror, "https://zoo.test" + path)
    zoo.files = openvino_pair(2000)
    page.open(about("artifact", "https://zoo.test/net.xml"))
    page.click("Check upstream")
    page.click("Accept all 2 files")
    page.shows("Accepted.")
    assert {path: mirror.fetch("https://zoo.test" + path) for path in zoo.files} == zoo.files


def test_a_pin_in_the_map_file_gets_lines_that_work(mirror, zoo, page):
    zoo.files[PATH] = OLD
    pin = {"sha256": sha256(OLD), "size": len(OLD), "note": 'the "small" one'}
    mirror.start(url_map={"mappings": {URL: pin}})
    assert mirror.fetch(URL) == OLD
    zoo.files[PATH] = NEW
    page.open(about("artifact", URL))
    page.click("Check upstream")
    page.shows("tensor changed: head", "Lines to commit")
    assert not page.has_control("Accept this version")
    assert mirror.fetch(URL) == OLD

    old, new = page.run("""return ["del code", "ins code"].map(
        (selector) => document.querySelector(selector).textContent)""")
    assert json.loads(f"{{{old}}}") == {URL: pin}
    page.driver.set_permissions("clipboard-read", "granted")
    page.click("Copy the new line")
    page.shows("Copied")
    assert page.run("return navigator.clipboard.readText()") == new
    (mirror.folder / "url_map.json").write_text(f'{{"version": 1, "mappings": {{{new}}}}}')
    assert eventually(lambda: mirror.fetch(URL) == NEW)
    page.open()
    page.shows("Nothing needs you")


def test_a_dead_source_is_acknowledged_for_as_long_as_it_is_dead(mirror, zoo, page):
    zoo.files[PATH] = OLD
    mirror.start()
    add(mirror, URL)
    del zoo.files[PATH]
    page.open(about("artifact", URL))
    page.click("Check upstream")
    page.shows("Dead source", "404", within="Needs attention")
    page.click("Acknowledge")
    page.lacks("Dead source")
    assert mirror.api("POST", "drift", {"id": mirror.list("mappings")[0]["id"]}).json()
    assert not mirror.list("attention")


def test_a_damaged_file_is_fetched_again(mirror, zoo, page):
    zoo.files[PATH] = OLD
    mirror.start(*GIVE_UP_SOON)
    add(mirror, URL)
    mirror.stop()
    blob = mirror.data / "blobs" / "sha256" / sha256(OLD)[:2] / sha256(OLD)
    blob.unlink()
    blob.write_bytes(b"rot")
    del zoo.files[PATH]
    mirror.start(*GIVE_UP_SOON)
    assert mirror.fetch(URL) is None
    page.open()
    page.shows("Damaged", "Fetch failed", within="Needs attention")
    page.click("Try again")
    assert eventually(lambda: page.count(".toast.bad"))
    zoo.files[PATH] = OLD
    page.click("Fetch again")
    page.shows("Nothing needs you")
    assert blob.read_bytes() == OLD


def test_an_expiring_ca_is_rotated(mirror, page):
    mirror.start()
    mirror.stop()
    short_lived = subprocess.run(
        ["openssl", "req", "-x509", "-days", "10", "-subj", "/CN=short-lived",
         "-key", mirror.data / "ca.key"], check=True, capture_output=True).stdout
    key = (mirror.data / "ca.key").read_bytes().split(b"-----BEGIN CERTIFICATE")[0]
    (mirror.data / "ca.key").write_bytes(key + short_lived)
    mirror.start()
    page.open()
    page.shows("Expiring CA", "in 9 days")
    page.click("Rotate")
    page.click("Rotate")
    page.shows("Nothing needs you", "The new CA lasts")
    assert mirror.fetch("/ca.pem").count(b"BEGIN CERTIFICATE") == 2


def test_a_set_that_is_partly_pinned_in_the_file_cannot_be_half_accepted(mirror, zoo, page):
    zoo.files = openvino_pair(1000)
    mirror.start(url_map={"mappings": {
        "https://zoo.test/net.xml": {},
        "https://zoo.test/net.bin": {"sha256": sha256(zoo.files["/net.bin"])}}})
    assert all(mirror.fetch("https://zoo.test" + path) for path in zoo.files)
    zoo.files = openvino_pair(2000)
    page.open(about("artifact", "https://zoo.test/net.xml"))
    page.click("Check upstream")
    page.shows("Lines to commit", "Only some of them are pinned")
    assert "Accept this version" not in page.text()


def test_editing_a_note_keeps_the_size_of_a_mapping(mirror, zoo, page):
    zoo.files[PATH] = OLD
    mirror.start()
    add(mirror, URL, size=len(OLD))
    page.open(about("artifact", URL))
    page.click("Edit")
    page.type("Note", "checked by size\n")
    page.shows("checked by size", within="Mapping")
    same = {"url": URL, "size": len(OLD), "note": "checked by size"}
    assert mirror.api("POST", "mappings", same).status == 200


def test_mapping_a_revision_fetches_only_a_refused_file_with_an_odd_name(mirror, model, page):
    model.commit({"lang=en/a [1].txt": b"text"})
    mirror.start("--strict", url_map={})
    assert mirror.ask("/hf/acme/tiny/resolve/main/lang=en/a%20%5B1%5D.txt").status == 403
    page.open()
    page.click("Map revision")
    page.shows("Nothing needs you")
    assert mirror.list("mappings")[0]["include"] == [r"lang=en/a \[1].txt"]
