"""The dashboard in headless Chromium: reviews and forms that must not mislead."""

from support.basics import sha256
from support.browser import about
from support.mirror import GIVE_UP_SOON
from support.models import openvino_pair, safetensors

ZOO = "https://zoo.test"
XML, BIN, URL = ZOO + "/net.xml", ZOO + "/net.bin", ZOO + "/a.safetensors"
OLD_PAIR, NEW_PAIR = openvino_pair(1000), openvino_pair(2000)
OLD, NEW = safetensors({"head": [2, 3]}), safetensors({"head": [4, 3]})


def add(mirror, url, **fields):
    return mirror.api("POST", "mappings?wait=true", {"url": url, **fields}).json()["id"]


def review(page, url):
    page.open(about("artifact", url))
    page.click("Check upstream")
    page.shows("Review a drift")
    page.settle()


def test_the_weights_bring_their_model_in_one_request(mirror, zoo, page):
    zoo.files = OLD_PAIR
    mirror.start()
    for url in XML, BIN:
        add(mirror, url)
    zoo.files = NEW_PAIR
    review(page, BIN)
    page.offers("Accept all 2 files")
    assert "note on the new file" not in page.text() and "broken" not in page.text()
    page.run("performance.clearResourceTimings()")
    page.click("Accept all 2 files")
    page.shows("Accepted.")
    assert page.run("""return performance.getEntriesByType("resource")
                           .filter(({ name }) => name.includes("/acceptances")).length""") == 1
    assert {path: mirror.fetch(ZOO + path) for path in NEW_PAIR} == NEW_PAIR


def test_half_a_pair_is_not_offered(mirror, zoo, page):
    zoo.files = OLD_PAIR
    mirror.start()
    for url in XML, BIN:
        add(mirror, url)
    zoo.files = {**OLD_PAIR, "/net.xml": NEW_PAIR["/net.xml"]}
    review(page, XML)
    assert not page.has_control("Accept this version")
    page.shows("do not belong together")


def test_the_form_refuses_the_hash_of_another_stored_model(mirror, zoo, page):
    zoo.files = {"/a.safetensors": NEW, "/other": OLD}
    mirror.start(*GIVE_UP_SOON)
    add(mirror, ZOO + "/other")
    page.open("mapping")
    page.type("URL", URL)
    page.type("SHA-256", sha256(OLD) + "\n")
    page.shows(sha256(NEW))
    assert len(mirror.list("mappings")) == 1


def test_the_form_says_how_a_corrected_source_takes_effect(mirror, zoo, page):
    zoo.files = {"/wrong": OLD, "/right": NEW}
    mirror.start(*GIVE_UP_SOON)
    add(mirror, URL, sources=[ZOO + "/wrong"])
    page.open(about("mapping", URL))
    page.type("Sources", ZOO + "/right")
    page.click("Save")
    page.shows(sha256(NEW), "put its SHA-256 in the mapping")
    page.type("SHA-256", sha256(NEW) + "\n")
    page.shows(sha256(NEW), within="Mapping")
    assert mirror.fetch(URL) == NEW


def test_a_stale_form_does_not_undo_an_acceptance(mirror, zoo, page):
    zoo.files = {"/a.safetensors": OLD}
    mirror.start()
    mapping = add(mirror, URL, sha256=sha256(OLD))
    page.open(about("mapping", URL))
    zoo.files = {"/a.safetensors": NEW}
    assert mirror.api("POST", "acceptances", {"id": mapping}).status == 200
    page.type("Note", "written meanwhile\n")
    page.shows("has changed since it was read")
    assert mirror.fetch(URL) == NEW


def test_a_version_that_came_back_is_the_later_one(mirror, zoo, page):
    zoo.files = {"/a.safetensors": OLD}
    mirror.start()
    mapping = add(mirror, URL)
    for data in NEW, OLD:
        zoo.files = {"/a.safetensors": data}
        assert mirror.api("POST", "acceptances", {"id": mapping}).status == 200
    page.open(about("artifact", URL))
    page.click("Compare")
    page.shows(f"From {sha256(NEW)[:12]} to {sha256(OLD)[:12]}")
    assert [each["sha256"] for each in mirror.list(f"artifacts?url={URL}")] == [
        sha256(OLD), sha256(NEW)]


def test_a_revision_moves_to_the_commit_that_was_reviewed(mirror, model, page):
    mirror.start()
    add(mirror, "hf://acme/tiny@main", include=["config.json"])
    reviewed = model.commit({"config.json": b"{}"})
    review(page, "hf://acme/tiny@main")
    page.shows("config.json")
    model.commit({"config.json": b"unseen"})
    page.click("Accept this version")
    page.shows(reviewed, within="Mapping")
