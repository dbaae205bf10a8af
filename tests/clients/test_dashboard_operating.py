"""The dashboard in headless Chromium: finding every byte and every failure, and what mends them."""

import signal

from support.basics import content, eventually, sha256
from support.browser import about
from support.mirror import GIVE_UP_SOON, finish
from support.models import safetensors

A, B = content("a", 200 << 10), content("b", 100 << 10)
ZOO = "https://zoo.test"


def fetch(mirror, path, job="nightly"):
    body = mirror.fetch("/https/zoo.test" + path, headers={"X-Modelmirror-Job": job})
    mirror.settle()
    return body


def add(mirror, name, **fields):
    return mirror.api("POST", "mappings?wait=true", {"url": ZOO + name, **fields}).json()


def test_from_a_host_to_its_jobs_to_a_ban_and_back(mirror, zoo, page):
    zoo.files = {"/a.bin": A}
    mirror.start()
    assert fetch(mirror, "/a.bin")
    page.open()
    page.click("Operate")
    page.click("Outages")
    page.click("zoo.test")
    page.shows("Cached", "can be evicted", "Jobs: nightly")
    page.click(f"{ZOO}/a.bin")
    page.click("See who has had this hash")
    page.shows("nightly", sha256(A)[:12], within="Jobs")
    page.click("Ban it…")
    page.shows("refused under any URL", "a.bin", "This frees 200 KiB")
    page.type("Reason", "<b>bad</b>")
    page.click("Remove and ban")
    page.click("Ban")
    page.shows(sha256(A), "<b>bad</b>", within="In force")
    assert not fetch(mirror, "/a.bin")
    page.click("Lift the ban")
    page.click("Lift")
    page.shows("Nothing is banned")
    assert fetch(mirror, "/a.bin") == A


def test_every_byte_is_found_and_freed_from_the_overview(mirror, upstream, zoo, page):
    zoo.files = {"/a.bin": A, "/big.bin": content("big", 4 << 20)}
    mirror.start()
    assert fetch(mirror, "/a.bin")
    assert mirror.api("PUT", f"blobs/{sha256(B)}", B).status == 201
    gate = upstream.hold_files_at(2 << 20)
    download = mirror.begin("/https/zoo.test/big.bin")
    assert eventually(lambda: mirror.list("fills")[0]["durable"] > 1 << 20)
    mirror.kill()
    gate.opened.set()
    finish(download)
    mirror.start("--max-size", "4500K")

    page.open()
    page.shows("4 MiB unfinished", within="Disk use")
    page.click("Free some room")
    page.click("Discard the abandoned files")
    page.click("Discard")
    page.shows("freed 4 MiB")
    page.lacks("Failed downloads")
    page.click("By host")
    page.shows("zoo.test\t200 KiB", "No URL\t100 KiB")
    page.click("No URL")
    page.shows(sha256(B)[:12], "Only the files with no host")
    page.click("Delete")
    page.click("Delete")
    page.shows("200 KiB in 1 file")


def test_only_an_old_version_is_deleted(mirror, zoo, page):
    mirror.start(url_map={"rules": [{"match": f"{ZOO}/**", "action": "mirror", "ttl": "0s"}]})
    for version in (A, B):
        zoo.files["/a.bin"] = version
        assert fetch(mirror, "/a.bin") == version
    assert mirror.api("DELETE", f"artifacts?url={ZOO}/a.bin&sha256={sha256(B)}").status == 409
    page.open(about("artifact", f"{ZOO}/a.bin"))
    page.click("Delete this version")
    page.click("Delete")
    page.shows("freed 200 KiB")
    assert [item["sha256"] for item in mirror.list("artifacts")] == [sha256(B)]


def test_a_failed_request_is_found_with_its_cause(mirror, zoo, page):
    mirror.start()
    assert not fetch(mirror, "/missing.bin?token=hush")
    page.open()
    page.click("See the 1 failed request")
    page.shows("missing.bin", "404", "nightly")
    assert "hush" not in page.text()
    assert not fetch(mirror, "/later.bin")
    page.click(f"{ZOO}/later.bin")
    page.shows("404", within="Failed requests")


def test_a_refusal_is_found_from_the_overview_of_an_empty_store(mirror, page):
    mirror.start()
    assert mirror.command("ban", f"{ZOO}/a.bin").returncode == 0
    assert not fetch(mirror, "/a.bin") and mirror.ask("/files/typo.onnx").status == 404
    page.open()
    page.click("See the failed requests")
    page.shows("has banned", "typo.onnx")


def test_the_version_of_an_earlier_pin_is_not_current(mirror, zoo):
    zoo.files["/a.bin"] = A
    mirror.start(url_map={"mappings": {f"{ZOO}/a.bin": {"sha256": sha256(A)}}})
    assert fetch(mirror, "/a.bin") == A
    mirror.start(url_map={"mappings": {f"{ZOO}/a.bin": {"sha256": sha256(B)}}})
    assert [item["current"] for item in mirror.list("artifacts")] == [False]


def test_dead_sources_are_told_until_a_live_one_is_added(mirror, zoo, page):
    zoo.files = {"/a.bin": A, "/copy": A, "/spare": A}
    mirror.start(*GIVE_UP_SOON)
    add(mirror, "/a.bin", sources=[f"{ZOO}/copy"])
    del zoo.files["/copy"]
    page.open("mappings")
    page.click("Check all for drift")
    page.shows("1 changed or dead", "dead source")
    page.click("See what needs attention")
    page.shows("none of the mapping's sources answers")
    page.click("Edit the sources")
    page.type("Sources", f"{ZOO}/spare")
    page.click("Save")
    page.shows("/spare", within="Mapping")
    assert not mirror.list("attention")


def test_a_rejected_edit_leaves_no_concern(mirror, zoo):
    zoo.files = {"/a.bin": A, "/other": B}
    mirror.start(*GIVE_UP_SOON)
    mapping = add(mirror, "/a.bin")
    edit = {"url": mapping["url"], "sha256": "0" * 64, "sources": [f"{ZOO}/other", f"{ZOO}/none"]}
    assert mirror.api("PUT", f"mappings/{mapping['id']}?wait=true", edit).status == 422
    assert not mirror.list("attention") and fetch(mirror, "/a.bin") == A


def test_the_form_shows_its_fetch_and_cancel_cancels(mirror, upstream, zoo, page):
    zoo.files = {"/a.bin": A}
    mirror.start()
    gate = upstream.hold_files_at(1000)
    page.open("mapping")
    page.type("URL", f"{ZOO}/a.bin\n")
    page.shows("a.bin", within="Running fills")
    page.click("Cancel")
    page.shows("Cancelled")
    gate.opened.set()
    assert eventually(lambda: page.run("""
        return performance.getEntriesByType("resource").some((e) => e.responseStatus === 422)"""))
    assert not mirror.list("mappings")


def test_a_damaged_file_of_a_revision_is_fetched_again(mirror, model, page):
    mirror.start()
    assert mirror.command("add", "hf://acme/tiny@main").returncode == 0
    [weights] = mirror.list("artifacts?q=weights.bin")
    blob = next(mirror.data.glob(f"blobs/*/*/{weights['sha256']}"))
    blob.unlink()
    blob.write_bytes(bytes(weights["size"]))
    assert mirror.command("verify").returncode == 1
    page.open(about("artifact", "hf://acme/tiny@main"))
    page.shows("not stored", within="Mapping")
    page.click("Fetch again")
    page.lacks("not stored")
    assert sha256(blob.read_bytes()) == weights["sha256"] and not mirror.list("attention")


def test_a_hung_mirror_shows_on_a_page_that_does_not_poll(mirror, page):
    mirror.start()
    page.open("connect")
    mirror.signal(signal.SIGSTOP)
    try:
        page.shows("has not answered for 5 s")
    finally:
        mirror.signal(signal.SIGCONT)
    page.lacks("has not answered")


def test_a_list_keeps_its_place_on_back_reload_and_delete(mirror, zoo, page):
    mirror.start()
    for number in range(60):
        zoo.files[f"/file-{number}.bin"] = content(str(number), 200 - number)
        assert mirror.fetch(f"/https/zoo.test/file-{number}.bin")
    mirror.settle()
    page.open("artifacts?q=file&sort=size")
    page.click("Show more")
    page.run("scrollTo(0, document.body.scrollHeight)")
    page.click(f"{ZOO}/file-59.bin")
    page.shows("Versions")
    for come_back in (page.driver.back, page.driver.refresh):
        come_back()
        assert eventually(lambda: page.count("tbody tr") == 60 and page.run("return scrollY") > 999)
    page.click(f"{ZOO}/file-59.bin")
    page.click("Delete")
    page.click("Delete")
    assert (page.value("Search artifacts"), page.value("Sort by")) == ("file", "size")


def test_mappings_and_events_are_searched_and_filtered(mirror, zoo, page):
    zoo.files = {"/a.bin": A, "/b.bin": B}
    mirror.start()
    page.open("events")
    drifting = add(mirror, "/a.bin")
    add(mirror, "/b.bin", path="models/second")
    zoo.files["/a.bin"] = b"new"
    mirror.api("POST", "drift", {"id": drifting["id"]}).json()
    page.shows("upstream now has", "b.bin")
    page.choose("Kind", "drift")
    page.lacks("b.bin")

    page.open("mappings")
    page.choose("State", "Drifted")
    page.lacks("b.bin")
    page.shows("a.bin", "drifted")
    for pasted in ["/t/TOKEN/https/zoo.test/b.bin", "/files/models/second", f"/sha256/{sha256(B)}"]:
        for route in ("artifacts", "mappings"):
            found = mirror.list(f"{route}?limit=1&q={mirror.url}{pasted}")
            assert [item["url"] for item in found] == [f"{ZOO}/b.bin"], (route, pasted)


def test_a_phone_shows_the_titles_of_a_models_tables(mirror, zoo, page):
    zoo.files["/a.safetensors"] = safetensors({"head": [2, 3]})
    mirror.start()
    assert fetch(mirror, "/a.safetensors")
    page.look(width=360)
    page.open(about("artifact", f"{ZOO}/a.safetensors"))
    assert page.run("""const title = document.querySelector("[aria-label=Contents] th");
                       return [title.innerText, title.closest("thead").offsetWidth > 50]"""
                    ) == ["Tensor (1)", True]
