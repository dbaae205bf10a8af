"""The dashboard in headless Chromium: signing in, and what it shows."""

import re

from support.basics import content, eventually, sha256
from support.browser import about
from support.mirror import ADMIN_TOKEN, finish
from support.models import safetensors
from support.upstream import Response

URL = "https://zoo.test/a.safetensors"
HOSTILE = """<img src=x onerror="document.title='hit'"></code><script>alert(1)</script>"""


def fetch(mirror, url, job="nightly"):
    body = mirror.fetch(url.replace("https://", "/https/"), headers={"X-Modelmirror-Job": job})
    mirror.settle()
    return body


def test_signing_in_and_out(mirror, page):
    mirror.start()
    page.visit("mappings")
    page.shows("admin.token")
    for wrong in ("wrong", "naïve ☃"):
        page.type("Admin token", wrong + "\n")
        page.shows("not this mirror's admin token")
    page.type("Admin token", ADMIN_TOKEN + "\n")
    page.shows("There are no mappings yet")
    page.driver.refresh()
    page.shows("There are no mappings yet")
    assert page.run("return [localStorage.length, document.cookie]") == [0, ""]

    page.click("Sign out")
    page.click("Stay signed in on this browser")
    assert page.run("return sessionStorage.length") == 0
    page.type("Admin token", ADMIN_TOKEN + "\n")
    page.shows("There are no mappings yet")
    assert page.run("return localStorage.length") == 1
    page.click("Sign out")
    assert page.run("return localStorage.length") == 0
    assert ADMIN_TOKEN not in mirror.log() + page.driver.current_url


def test_an_outage_and_a_changed_token_are_told(mirror, page):
    mirror.start()
    page.open()
    mirror.stop()
    page.shows("The mirror does not answer")
    mirror.variables["MODELMIRROR_ADMIN_TOKEN"] = "another-token-than-before"
    mirror.start()
    page.offers("Sign in")
    page.shows("no longer takes the token")
    page.lacks("does not answer")


def test_an_empty_mirror_shows_an_entry_point_that_works(mirror, zoo, page):
    zoo.files["/a.bin"] = b"bytes"
    mirror.start("--client-token", "the-secret-of-the-runners")
    page.open()
    page.shows(f"curl -fsS '{mirror.url}/t/TOKEN/env.sh?job=my-job'", within="Connect a runner")
    assert "the-secret" not in page.text() and "Hit rate" not in page.text()

    base = re.search(r"curl -fO (\S+)/https/", page.text())[1]
    assert mirror.fetch(base.replace("TOKEN", "the-secret-of-the-runners")
                        + "/https/zoo.test/a.bin") == b"bytes"
    page.shows("Hit rate")
    page.lacks("Connect a runner")


def test_the_first_screen_has_the_figures_and_live_fills(mirror, upstream, zoo, page):
    zoo.files.update({"/a.bin": content("a", 1024), "/b.bin": content("b", 4 << 20)})
    mirror.start()
    for _ in range(4):
        fetch(mirror, "https://zoo.test/a.bin")
    page.open()
    page.shows("75%", "3 of 4 requests", within="Hit rate")
    page.shows("3 KiB", "of 4 KiB served", within="Bytes saved")
    page.shows("1 KiB", "1 file", within="Disk use")
    assert eventually(lambda: page.run("""
        return [...document.querySelectorAll("canvas")].filter((canvas) => {
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            return data.some((red, at) => at % 4 === 0 && data[at + 2] - red > 60);
        }).length""") == 3), "each chart has its series, in a blue that no axis has"

    gate = upstream.hold_files_at(1 << 20)
    download = mirror.begin("/https/zoo.test/b.bin")
    page.shows("b.bin", " of 4 MiB", within="Running fills")
    position = "return document.querySelector('progress').position"
    assert eventually(lambda: 0 < page.run(position) < 1)
    gate.opened.set()
    assert finish(download).body == zoo.files["/b.bin"]
    page.shows("Nothing is being fetched")
    page.shows("2 files", within="Disk use")


def test_searching_sorting_and_paging(mirror, zoo, page):
    mirror.start()
    for number in range(60):
        zoo.files[f"/file-{number}.bin"] = content(str(number), 200 - number)
        assert mirror.fetch(f"/https/zoo.test/file-{number}.bin")
    mirror.settle()
    page.open("artifacts")
    assert page.count("tbody tr") == 50
    page.click("Show more")
    assert eventually(lambda: page.count("tbody tr") == 60)
    assert not page.has_control("Show more")

    page.type("Search artifacts", "ZOO file-5")
    assert eventually(lambda: page.count("tbody tr") == 11)
    page.choose("Sort by", "Largest")
    assert eventually(lambda: re.search(r"file-\d+\.", page.text())[0] == "file-5.")
    page.driver.refresh()
    assert eventually(lambda: page.count("tbody tr") == 11)
    page.type("Search artifacts", "nowhere")
    page.shows("No stored file matches")


def test_an_artifact_has_its_versions_jobs_and_contents(mirror, zoo, page):
    old = safetensors({"head.weight": [2, 3]})
    new = safetensors({"head.weight": [4, 3], **{f"layer.{n}": [1] for n in range(20)}})
    mirror.start(url_map={"rules": [{"match": URL, "action": "mirror", "ttl": "0s"}]})
    for job, version in (("monday", old), ("tuesday", new)):
        zoo.files["/a.safetensors"] = version
        assert fetch(mirror, URL, job) == version
    page.open("artifacts")
    page.click(URL)
    page.shows(sha256(new), within="File")
    page.shows(f"monday\t{sha256(old)[:12]}", f"tuesday\t{sha256(new)[:12]}", within="Jobs")
    page.shows("safetensors", "valid", "head.weight", "[4, 3]", within="Contents")
    page.type("Filter tensors", "r.19")
    page.shows("layer.19", within="Contents")
    page.lacks("head.weight", within="Contents")

    page.click("Compare")
    page.shows("[2, 3] ->", within="Versions")
    page.click(sha256(old)[:12])
    page.shows("Jobs do not get this version", sha256(old), "[2, 3]")


def test_hostile_text_stays_text(mirror, zoo, page):
    path = "/'$(id)';&lt;b&gt;%3Cimg%20src=x%3E.safetensors"
    url = "https://zoo.test" + path
    zoo.files[path] = safetensors({HOSTILE: [1]}, metadata={HOSTILE: HOSTILE})
    mirror.start("--strict", url_map={"mappings": {url: {"note": HOSTILE}}})
    assert fetch(mirror, url, job=HOSTILE)
    assert mirror.ask("https://zoo.test/refused" + path).status == 403
    zoo.files[path] = safetensors({HOSTILE: [2]})
    assert mirror.api("POST", "drift", {"id": mirror.list("mappings")[0]["id"]}).json()

    for route, times in {"": 0, "artifacts": 0, "events": 0, "mappings": 1,
                         about("artifact", url): 5, about("drift", url): 2}.items():
        page.open(route)
        assert path[1:] in page.text() and page.text().count(HOSTILE) >= times, route
        assert page.count("main img, main script, main a:not([href^='#/'])") == 0
    page.shows("""accept 'https://zoo.test/'\\''$(id)'\\'';""")
    page.open(about("mapping", url))
    assert page.value("Note") == HOSTILE
    for route in (about("artifact", "javascript:" + HOSTILE), "constructor", "drift", "%"):
        page.open(route)
        assert re.search("No such page|could not be shown", page.text()), route


def test_mirrored_content_cannot_reach_the_token(mirror, upstream, page):
    script = b"try { document.title = sessionStorage.getItem('modelmirror.token') } catch {}"
    files = {"/a.js": ("text/javascript", script),
             "/a.html": ("text/html", b"<title>calm</title><script>%s</script>" % script)}
    upstream.sites["zoo.test"] = lambda request: Response(
        200, {"Content-Type": files[request.path][0]}, files[request.path][1])
    mirror.start()
    page.open()
    assert page.run("""try { document.body.innerHTML = "<p>" } catch (error) { return error.name }
                    """) == "TypeError"
    assert page.driver.execute_async_script("""
        const [done] = arguments;
        import("/https/zoo.test/a.js").then(() => done("ran"), () => done("refused"));
        """) == "refused"
    assert any("a.js" in text and "Content Security Policy" in text for text in page.complaints())

    page.driver.get(f"{mirror.url}/https/zoo.test/a.html")
    assert page.driver.title == "calm"
    assert any("sandboxed" in text for text in page.complaints())


def test_all_works_by_keyboard(mirror, zoo, page):
    zoo.files["/a.safetensors"] = safetensors({"bias": [2]})
    mirror.start("--strict", url_map={})
    assert mirror.ask(URL).status == 403
    page.visit()
    page.offers("Sign in")
    page.press(ADMIN_TOKEN, "ENTER")
    page.offers("Map it")
    page.tab_to("Map it")
    page.press("ENTER")
    page.shows("Nothing needs you", "Hit rate")
    page.focuses("Needs attention")

    page.tab_to("Disk use over time")
    page.press("END")
    page.shows(f": {len(zoo.files['/a.safetensors'])} B", within="Disk use")
    page.press("LEFT", "LEFT")
    page.shows(": 0 B", within="Disk use")

    page.press("/")
    page.focuses("Search artifacts")
    page.tab_to("a.safetensors")
    page.press("ENTER")
    page.shows("bias")
    page.tab_to("Remove mapping")
    page.press("ENTER")
    page.focuses("Cancel")
    page.press("ESCAPE")
    page.offers("Remove mapping")
    page.focuses("Remove mapping")
    assert mirror.list("mappings")
    page.press("ENTER", "TAB", "ENTER")
    assert eventually(lambda: not mirror.list("mappings"))


def test_every_page_fits_a_narrow_window_in_the_dark(mirror, zoo, page):
    path = f"/{'long' * 40}/{'name' * 30}.safetensors"
    url = "https://zoo.test" + path
    zoo.files[path] = safetensors({"tensor" * 30: [1]})
    mirror.start("--strict", url_map={"mappings": {url: {"sha256": sha256(zoo.files[path])}}})
    assert fetch(mirror, url, job="job" * 40) and mirror.ask(url + "2").status == 403
    zoo.files[path] = safetensors({"tensor" * 30: [2]})
    assert mirror.api("POST", "drift", {"id": mirror.list("mappings")[0]["id"]}).json()

    page.look(width=340, scheme="dark")
    for route in ("", "artifacts", "mappings", "mapping", "events", "connect", "attention",
                  about("artifact", url), about("drift", url)):
        page.open(route)
        assert page.run("""return [...document.querySelectorAll("html, .card, .table")]
            .filter((each) => each.scrollWidth > each.clientWidth).length""") == 0, route
    background = "return getComputedStyle(document.documentElement).backgroundColor"
    assert int(re.search(r"\d+", page.run(background))[0]) < 50
    page.look(scheme="light")
    assert int(re.search(r"\d+", page.run(background))[0]) > 200
