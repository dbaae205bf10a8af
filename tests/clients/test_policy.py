"""A map's policy refuses a model on every way in."""

import json

import pytest

from support.basics import PATIENCE, content, sha256
from support.hub_client import Raised
from support.installed import from_conda
from support.job import SCRIPTS
from support.mirror import BINARY
from support.object_store import WITH_KEYS
from support.pickles import (TENSORS, UNUSUAL, checkpoint, licensed_gguf, safetensors, tarred)
from support.pipeline import printed_by, skopeo
from support.upstream import Response

GOOD, BAD = checkpoint(), checkpoint(UNUSUAL)
USUAL_ONLY = {"pickle_imports": {"allow": ["usual"]}}
ZOO = "https://zoo.test"
HUB = "https://huggingface.co"


@pytest.fixture
def upstream(front):
    return front


def map_with(policy, **more):
    return {"version": 1, "policy": policy, "presets": ["models"],
            "rules": [{"match": f"{ZOO}/**", "action": "mirror"}], **more}


def refusal(reply):
    assert reply.status == 403, reply
    return reply.headers["Modelmirror-Policy"], reply.body.decode()


def write_map(pipeline, url_map):
    pipeline.lock.write_text(json.dumps(url_map))
    return pipeline.lock


@pytest.mark.parametrize("is_stored", [False, True], ids=["new", "stored earlier"])
def test_no_way_in_gives_a_byte(mirror, zoo, hub, is_stored):
    zoo.files = {"/bad.txt": BAD, "/good.pt": GOOD, "/pinned": BAD}
    hub.add("acme/tiny", {"bad.bin": BAD, "good.bin": GOOD})
    mappings = {f"{ZOO}/pinned": {"sha256": sha256(BAD), "path": "pinned"}}
    ways = [f"{ZOO}/bad.txt", "/https/zoo.test/bad.txt", "/files/pinned", f"/sha256/{sha256(BAD)}",
            f"{HUB}/acme/tiny/resolve/main/bad.bin", "/hf/acme/tiny/resolve/main/bad.bin"]
    if is_stored:
        mirror.start(url_map=map_with(None, mappings=mappings))
        assert [mirror.fetch(way) for way in ways] == [BAD] * len(ways)
        mirror.settle()

    mirror.start(url_map=map_with(USUAL_ONLY, mappings=mappings))
    for way in ways:
        for headers in [{"Range": "bytes=0-9"}, {}, {"Range": "bytes=-9"}]:
            rule, text = refusal(mirror.ask(way, headers=headers))
            assert rule == "pickle_imports"
            assert text == "" if headers else "os.getenv, in archive/data.pkl" in text
    assert mirror.fetch(f"{ZOO}/good.pt", headers={"Range": "bytes=5-9"}) == GOOD[5:10]
    for way in [f"{ZOO}/good.pt", "/hf/acme/tiny/resolve/main/good.bin", f"/sha256/{sha256(GOOD)}"]:
        assert mirror.fetch(way) == GOOD
    assert mirror.ask(f"{ZOO}/absent.pt").status == 404


def test_a_client_waits_for_the_whole_file(mirror, upstream, zoo):
    zoo.files["/bad.pt"] = checkpoint(UNUSUAL, 3_000_000)
    mirror.start(url_map=map_with(USUAL_ONLY))
    gate = upstream.hold_files_at(2_000_000)
    waiting = [mirror.send("/https/zoo.test/bad.pt", headers=headers)
               for headers in [{}, {"Range": "bytes=0-99"}]]
    assert gate.reached.wait(PATIENCE)
    gate.opened.set()
    assert [connection.getresponse().status for connection in waiting] == [403, 403]
    assert len(upstream.seen("GET .*/bad.pt")) == 1


def test_layers_and_lfs_objects(mirror, registry, forge):
    layer = registry.image("acme/tiny", "v1", tarred({"models/m": BAD}, "gz"))[-1]
    forge.add("acme/zoo").commit({"large.bin": BAD})
    mirror.start(url_map=map_with(USUAL_ONLY))
    for way in [f"https://ghcr.io/v2/acme/tiny/blobs/{layer.digest}",
                f"/v2/ghcr.io/acme/tiny/blobs/{layer.digest}",
                f"https://github.com/acme/zoo.git/info/lfs/objects/sha256:{sha256(BAD)}"
                f"?size={len(BAD)}"]:
        assert "os.getenv" in refusal(mirror.ask(way))[1]


def test_real_clients_get_what_passes(pipeline, registry, forge):
    layer = registry.image("acme/tiny", "v1", tarred({"m": GOOD}, "gz"))[-1]
    forge.add("acme/zoo").commit({"large.bin": GOOD})
    write_map(pipeline, {"version": 1, "policy": USUAL_ONLY})
    script = (f"{skopeo()} copy -q docker://ghcr.io/acme/tiny:v1 dir:image\n"
              "git clone -q https://github.com/acme/zoo.git\n"
              f"sha256sum zoo/large.bin image/{layer.hash} | cut -c -64")
    assert pipeline.record(script) == [sha256(GOOD), layer.hash]
    assert printed_by(pipeline.locked(script, data="other")) == [sha256(GOOD), layer.hash]


def test_the_hubs_client_shows_the_refusal(mirror, hub, new_client):
    hub.add("acme/tiny", {"bad.bin": BAD, "good.bin": GOOD}).about = {"tags": ["license:mit"]}
    mirror.start(url_map=map_with({**USUAL_ONLY, "licences": ["mit"]}))
    client = new_client("current by endpoint")
    assert client.file("acme/tiny", "good.bin") == GOOD
    with pytest.raises(Raised, match="os.getenv"):
        client.file("acme/tiny", "bad.bin")


def test_private_objects(pipeline, store):
    store.put("bad", BAD)
    store.put("good", GOOD)
    url_map = write_map(pipeline, map_with(USUAL_ONLY))
    read = f"{WITH_KEYS} {from_conda('stores')} {SCRIPTS / 's3_calls.py'} {store.name}"
    outcome = pipeline.command("run", "--map", url_map, "--", "sh", "-c",
                               f"{read} get:good get:bad; {read} get:bad")
    assert outcome.stdout.split()[0] == sha256(GOOD) and sha256(BAD) not in outcome.stdout
    assert outcome.returncode == 1 and "os.getenv" in outcome.stderr


def test_a_private_file_is_checked_and_stays_private(mirror, zoo):
    zoo.files = {"/good.pt": GOOD, "/bad.pt": BAD}
    zoo.readers = dict.fromkeys(zoo.files, {"key"})
    mirror.start(url_map=map_with(USUAL_ONLY))
    assert mirror.fetch(f"{ZOO}/good.pt", token="key") == GOOD
    refusal(mirror.ask(f"{ZOO}/bad.pt", token="key"))
    assert [mirror.ask(ZOO + path).status for path in zoo.files] == [401, 401]


def test_a_file_without_room_is_not_relayed(mirror, zoo):
    zoo.files["/large.pt"] = checkpoint(size=3_000_000)
    mirror.start("--max-size", "1M", url_map=map_with(USUAL_ONLY))
    assert "no room" in refusal(mirror.ask(f"{ZOO}/large.pt"))[1]


@pytest.mark.parametrize("policy, refused", [
    ({"formats": ["safetensors"]}, {"good", "bad", "cut", "gguf", "layer"}),
    ({"formats": {"deny": ["pickle"]}}, {"good", "bad", "cut", "layer"}),
    ({"formats": {"allow": ["pytorch", "GGUF"]}}, {"cut", "tensors"}),
    (USUAL_ONLY, {"bad", "cut"}),
    ({"pickle_imports": ["usual", "os.*"]}, {"cut"}),
    ({"pickle_imports": ["os.getenv"]}, {"good", "cut", "layer"}),
    ({**USUAL_ONLY, "except": [sha256(BAD), f"{ZOO}/cu*"]}, set()),
    ({"licenses": {"deny": ["CC-BY-NC*"]}}, {"gguf"}),
    ({"licences": ["mit"]}, {"good", "bad", "cut", "gguf", "layer"}),
    ({"licences": ["mit", "unknown"]}, {"gguf"}),
])
def test_each_rule(mirror, zoo, policy, refused):
    files = {"good": GOOD, "bad": BAD, "cut": TENSORS[:-1], "gguf": licensed_gguf("cc-by-nc-4.0"),
             "tensors": safetensors(license="MIT"), "layer": tarred({"m": GOOD}), "config": b"{}",
             "noise": content("noise", 100_000), "empty": b""}
    zoo.files = {f"/{name}": data for name, data in files.items()}
    mirror.start(url_map=map_with(policy))
    got = {name: mirror.fetch(f"/https/zoo.test/{name}") for name in files}
    assert got == {name: None if name in refused else data for name, data in files.items()}


def test_the_hubs_licence_is_known_before_the_download(mirror, upstream, hub):
    hub.add("acme/free", {"m.bin": GOOD}).about = {"tags": ["license:mit"]}
    hub.add("acme/silent", {"m.bin": GOOD})
    for name in ["closed", "excepted"]:
        hub.add(f"acme/{name}", {"m.bin": BAD}).about = {
            "cardData": {"license": "other", "license_name": "acme-eula"}}
    mirror.start(url_map=map_with({"licences": ["MIT"], "except": ["hf://acme/excepted"]}))
    rule, text = refusal(mirror.ask("/hf/acme/closed/resolve/main/m.bin"))
    assert rule == "licences" and '"acme-eula"' in text and "hf://acme/closed" in text
    assert not upstream.seen("GET .*m.bin")
    assert mirror.fetch("/hf/acme/free/resolve/main/m.bin") == GOOD
    assert "no licence" in refusal(mirror.ask("/hf/acme/silent/resolve/main/m.bin"))[1]
    assert mirror.fetch("/hf/acme/excepted/resolve/main/m.bin") == BAD
    refusal(mirror.ask(f"/sha256/{sha256(BAD)}"))


@pytest.fixture
def short_links(upstream, hub):
    """From a path at ZOO to the name of a repository."""
    links = {"/free": "free", "/closed": "closed"}
    hub.add("acme/free", {"m.bin": GOOD}).about = {"tags": ["license:mit"]}
    hub.add("acme/closed", {"m.bin": BAD}).about = {"tags": ["license:cc-by-nc-4.0"]}
    upstream.sites["zoo.test"] = lambda request: Response(
        302, {"Location": f"{HUB}/acme/{links[request.path.removesuffix('.pt')]}"
                          "/resolve/main/m.bin"})
    return links


@pytest.mark.parametrize("is_recorded", [False, True], ids=["added", "recorded"])
def test_a_pin_keeps_the_licence_behind_its_link(pipeline, short_links, is_recorded):
    free, closed = (f"curl -fsSLo got {ZOO}/{name}.pt" for name in ["free", "closed"])
    if is_recorded:
        pipeline.record(f"{free}; {closed}")
    else:
        for name in ["free", "closed"]:
            printed_by(pipeline.on_lock("add", f"{ZOO}/{name}.pt"))
    write_map(pipeline, {**json.loads(pipeline.lock.read_text()), "policy": {"licences": ["mit"]}})
    assert '"MIT"' in pipeline.on_lock("sbom").stdout

    # The files are then found by their hashes.
    printed_by(pipeline.run(f"curl -fsSL {HUB}/acme/free/resolve/main/m.bin -o one "
                            f"{HUB}/acme/closed/resolve/main/m.bin -o two", data="other"))
    assert "cc-by-nc" in pipeline.on_lock("sync", data="other").stderr
    printed_by(pipeline.locked(free, "--offline", data="other"))
    assert "cc-by-nc" in pipeline.locked(closed, "--offline", data="other").stderr

    printed_by(pipeline.on_lock("rm", f"{ZOO}/closed.pt"))
    exported = pipeline.export()
    assert "the policy needs its licence" in exported.stdout + exported.stderr
    printed_by(pipeline.on_lock("add", "hf://acme/free@main", "--include", "m.bin"))
    printed_by(pipeline.export())
    printed_by(pipeline.from_bundle(free))
    printed_by(pipeline.command("ban", "hf://acme/free", data="island"))
    assert "banned" in pipeline.from_bundle(free).stderr


def test_sync_stores_the_licence_of_a_branch(pipeline, short_links):
    write_map(pipeline, {"version": 1, "policy": {"licences": ["mit"]},
                         "mappings": {f"{ZOO}/free": {"sha256": sha256(GOOD)}}})
    printed_by(pipeline.on_lock("sync"))
    printed_by(pipeline.locked(f"curl -fsSo got {ZOO}/free", "--offline"))


def test_a_link_that_moves_has_the_new_repositorys_licence(mirror, hub, short_links):
    hub.add("acme/copy", {"m.bin": GOOD}).about = {"tags": ["license:cc-by-nc-4.0"]}
    mirror.start(url_map={"policy": {"licences": ["mit"]},
                          "rules": [{"match": f"{ZOO}/**", "action": "mirror", "ttl": "0s"}]})
    assert mirror.fetch(f"{ZOO}/free") == GOOD
    mirror.settle()
    short_links["/free"] = "copy"
    assert "hf://acme/copy" in refusal(mirror.ask(f"{ZOO}/free"))[1]


def test_a_url_that_redirects_to_the_hub_has_the_repositorys_licence(mirror, short_links):
    for licences in [{"deny": ["cc-by-nc*"]}, ["mit"]]:
        mirror.start(url_map=map_with({"licences": licences}))
        assert mirror.fetch(f"{ZOO}/free") == GOOD
        for way in [f"{ZOO}/closed", f"/sha256/{sha256(BAD)}"]:
            assert "hf://acme/closed" in refusal(mirror.ask(way))[1]


def test_a_refusal_fails_only_its_own_job(pipeline, zoo):
    zoo.files["/bad.pt"] = BAD
    url_map = write_map(pipeline, map_with(USUAL_ONLY))
    other = pipeline.mirror.folder / "other.json"
    by_url = ["--", "sh", "-c", f"curl -fs {ZOO}/bad.pt | wc -c"]
    by_hash = ["--", "sh", "-c", f"curl -fs $MODELMIRROR_SERVER/sha256/{sha256(BAD)} | wc -c"]
    for flag, script in [("--map", by_url), ("--lock", by_url), ("--map", by_hash)]:
        outcome = pipeline.command("run", flag, url_map, *script)
        assert (outcome.returncode, outcome.stdout) == (1, "0\n"), outcome.stderr
        assert 'rule "pickle_imports"' in outcome.stderr and "os.getenv" in outcome.stderr

    outcome = pipeline.command("run", "--lock", other, *by_url)
    assert (outcome.returncode, outcome.stdout) == (0, f"{len(BAD)}\n")
    assert f"{ZOO}/bad.pt has a pickle with unusual imports: os.getenv" in outcome.stderr


def test_the_dashboard_shows_unusual_imports(mirror, zoo, page):
    zoo.files["/bad.pt"] = BAD
    mirror.start()
    assert mirror.fetch("/https/zoo.test/bad.pt") == BAD
    mirror.settle()
    page.open("artifacts")
    page.click(f"{ZOO}/bad.pt")
    page.shows("unusual imports: os.getenv", within="Contents")


def test_get_gives_the_refusal_as_one_sentence(pipeline, zoo):
    zoo.files["/bad.pt"] = BAD
    write_map(pipeline, map_with(USUAL_ONLY))
    outcome = pipeline.on_lock("get", f"{ZOO}/bad.pt")
    assert outcome.returncode == 1 and "os.getenv" in outcome.stderr, outcome
    assert '"except"' in outcome.stderr and "Cause:" not in outcome.stderr


def test_a_reply_is_checked_too(pipeline):
    reply = {f"GET {ZOO}/api/model": {"text": UNUSUAL[2:].decode()}}
    url_map = write_map(pipeline, map_with(USUAL_ONLY, version=2, replies=reply))
    outcome = pipeline.command("run", "--map", url_map, "--", "curl", "-f", f"{ZOO}/api/model")
    assert outcome.stdout == "" and "os.getenv" in outcome.stderr


def test_a_job_is_told_what_its_policy_has_not_seen(pipeline, zoo):
    zoo.files["/bad.pt"] = BAD
    url_map = write_map(pipeline, {"version": 1, "policy": USUAL_ONLY})
    outcome = pipeline.command("run", "--map", url_map, "--", "curl", "-fO", f"{ZOO}/bad.pt")
    assert "the policy has not seen it" in outcome.stderr


def test_add_and_sync_apply_it(pipeline, zoo, hub):
    zoo.files = {"/bad.pt": BAD, "/good.pt": GOOD}
    hub.add("acme/tiny", {"bad.bin": BAD})
    url_map = write_map(pipeline, map_with(USUAL_ONLY))
    for name in [f"{ZOO}/bad.pt", "hf://acme/tiny@main"]:
        outcome = pipeline.command("add", name, "--map", url_map)
        assert outcome.returncode == 1 and "os.getenv" in outcome.stderr
    assert "mappings" not in url_map.read_text()
    assert pipeline.command("add", f"{ZOO}/good.pt", "--map", url_map).returncode == 0

    write_map(pipeline, map_with(USUAL_ONLY, mappings={f"{ZOO}/bad.pt": {"sha256": sha256(BAD)}}))
    outcome = pipeline.command("sync", "--map", url_map)
    assert outcome.returncode == 1 and "os.getenv" in outcome.stderr


def test_a_bundle_carries_the_policy_and_the_licence(pipeline, upstream, hub):
    hub.add("acme/free", {"m.bin": GOOD}).about = {"cardData": {"license": "mit"}}
    policy = {"licences": ["mit"]}
    lock = write_map(pipeline, {"version": 1, "policy": policy})
    job = ["--", "curl", "-fsSO", f"{HUB}/acme/free/resolve/main/m.bin"]
    assert pipeline.command("run", "--lock", lock, *job).returncode == 0
    assert pipeline.command("bundle export", pipeline.bundle, "--map", lock).returncode == 0

    upstream.stop()
    write_map(pipeline, {"version": 1})
    assert pipeline.on_lock("bundle import", pipeline.bundle, data="island").returncode == 0
    assert json.loads(lock.read_text())["policy"] == policy
    outcome = pipeline.command("run", "--map", lock, "--strict", "--offline", *job, data="island")
    assert outcome.returncode == 0, outcome.stderr


@pytest.mark.parametrize("policy, words", [
    ({"format": []}, '"formats"'), ({"formats": {"deny": ["pickel"]}}, '"pickle"'),
    ({"pickle_imports": {"deny": ["os.*"]}}, '"allow"'), ({"licences": ["*gpl*"]}, "not a name"),
    ({"except": ["hf://acme/tiny@main"]}, "can move"), ([], "an object"),
    ({"pickle_imports": ["Usual"]}, '"usual"'), ({"pickle_imports": ["numpy"]}, "numpy.*")])
def test_a_mistake_in_a_policy_is_named(pipeline, policy, words):
    outcome = pipeline.job().run(BINARY, "map", "check", write_map(pipeline, map_with(policy)))
    assert outcome.returncode != 0 and words in outcome.stdout + outcome.stderr
