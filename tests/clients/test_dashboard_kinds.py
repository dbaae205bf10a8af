"""The dashboard in headless Chromium: images, repositories, objects and replies."""

import pytest

from support.basics import content, sha256
from support.browser import about
from support.pipeline import printed_by, skopeo
from support.upstream import Zoo

WEIGHTS = content("weights", 1_200_000)
CLONE_URL = "https://github.com/acme/zoo.git"
PULL = "{} copy -q docker://ghcr.io/acme/tiny:v1 dir:image"


@pytest.fixture
def upstream(front):
    return front


def serve_lock_of(mirror, pipeline, script):
    """Starts a mirror that has the job's lock as mappings of the admin API."""
    pipeline.record(script)
    printed_by(pipeline.export())
    mirror.start()
    assert mirror.command("bundle", "import", pipeline.bundle).returncode == 0


def test_an_image_is_found_reviewed_and_banned_by_its_name(mirror, pipeline, registry, page):
    *_, layer = registry.image("acme/tiny", "v1", WEIGHTS)
    serve_lock_of(mirror, pipeline, PULL.format(skopeo()))
    assert "ghcr.io/acme/tiny:v1" in mirror.command("ls").stdout
    page.open("mappings")
    page.shows(f"blob {layer.hash[:12]}")
    assert "/v2/" not in page.text()
    page.type("Search mappings", "ghcr.io/acme/tiny:v1")
    page.lacks("blob")
    page.click("ghcr.io/acme/tiny:v1")

    *_, newer = registry.image("acme/tiny", "v1", content("newer", 1000))
    page.click("Check upstream")
    page.shows("added", newer.hash[:12], "removed", layer.hash[:12], within="Mappings that follow")
    page.click("Accept this version")
    page.click("Ban…")
    page.click("Remove and ban")
    page.click("Ban")
    page.shows("ghcr.io/acme/tiny", within="In force")
    assert "has banned" in pipeline.by_proxy(PULL.format(skopeo())).stderr
    assert not mirror.list("mappings") and layer.hash not in pipeline.stored()


def test_a_repository_is_shown_under_its_clone_url(mirror, pipeline, forge, page):
    commit = forge.add("acme/zoo").commit({"plain.raw": b"plain", "large.bin": WEIGHTS})
    clone = f"git clone -q {CLONE_URL} zoo"
    mirror.start()
    printed_by(pipeline.by_proxy(clone))
    mirror.settle()
    page.open("artifacts")
    page.shows("zoo.git", "refs", f"pack {commit[:12]}", f"LFS object {sha256(WEIGHTS)[:12]}")
    assert "modelmirror-" not in page.text()
    page.open("disk")
    page.shows(f"{CLONE_URL}\t1.1 MiB")

    assert mirror.command("bundle", "export", pipeline.bundle, "--used").returncode == 0
    assert mirror.command("ban", CLONE_URL).returncode == 0
    assert pipeline.by_proxy(clone).returncode != 0 and not pipeline.stored()
    mirror.stop()
    printed_by(pipeline.from_bundle(clone))


def test_an_object_keeps_its_headers_when_its_note_is_edited(mirror, store, page):
    store.publish()
    etag = store.put("zoo/model.bin", WEIGHTS)
    mirror.start()
    before = mirror.api("POST", "mappings?wait=true", {
        "url": f"{store.url}/zoo/model.bin", "sha256": sha256(WEIGHTS),
        "accept": "application/octet-stream", "headers": {"ETag": etag}}).json()
    name = f"s3://{store.name}/zoo/model.bin"
    page.open(f"artifacts?q={name}")
    page.click(name)
    page.shows(f"ETag: {etag}", within="Mapping")
    page.click("Edit")
    page.type("Note", "mine\n")
    page.shows("mine", within="Mapping")
    assert mirror.list("mappings") == [{**before, "note": "mine"}]


def test_a_reply_is_named_by_its_request_and_survives_an_edit(mirror, upstream, pipeline, page):
    url = "https://forge.test/api/models?page=2"
    api = Zoo()
    api.files, api.headers = {"/api/models": b'["old"]'}, {"Content-Type": "application/json"}
    upstream.sites["forge.test"] = api
    serve_lock_of(mirror, pipeline, f"curl -fsS '{url}'")
    [before] = mirror.list("mappings")
    page.open("mappings")
    page.shows("models?page=2", "reply to GET")
    assert "modelmirror-reply" not in page.text()

    page.open(about("artifact", before["url"]))
    page.click("Edit")
    page.type("Note", "mine\n")
    page.shows("mine", f"GET {url}", within="Mapping")
    assert mirror.list("mappings") == [{**before, "note": "mine"}]

    api.files["/api/models"] = b'["new"]'
    assert mirror.fetch(url) == b'["old"]'
    page.click("Check upstream")
    page.click("Accept this version")
    page.shows("Accepted.")
    assert mirror.fetch(url) == b'["new"]'
