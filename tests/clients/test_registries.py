"""skopeo, oras and Ollama pull from a real registry."""

import json

import pytest

from support.basics import content, sha256, with_a_wrong_byte
from support.front import OUTSIDER, OUTSIDERS_PASSWORD, PASSWORD, USER, user_of
from support.installed import from_conda
from support.mirror import GIVE_UP_SOON
from support.pipeline import (LITTLE, Version, check_life_of_a_lock, mirror_rule, ollama_pull,
                              printed_by, skopeo)
from support.registry import INDEX, MANIFEST, gguf

WEIGHTS, NEWER = content("weights", 1_000_000), content("newer", 1_000_000)
ACCEPT = {"Accept": f"{MANIFEST}, {INDEX}"}


@pytest.fixture
def upstream(front):
    return front


def oras():
    return from_conda("stores", "oras")


def copy(image, flags=""):
    """Prints the hashes of the layers."""
    return (f"{skopeo()} --override-arch amd64 copy -q {flags} docker://{image} dir:image\n"
            "find image -size +100k -exec sha256sum {} + | cut -c -64 | sort\nrm -r image\n")


def pull(image, flags=""):
    return f"{oras()} pull {flags} {image} >&2\nsha256sum weights | cut -c -64\nrm weights\n"


def version_of(pieces):
    return Version([pieces[-1].hash], [piece.hash for piece in pieces])


def test_a_second_job_is_served_from_the_store(pipeline, upstream, registry):
    hosts = ["ghcr.io", "docker.io", "quay.io"]
    layers = [registry.image(f"acme/{host}", "v1", content(host, 500_000))[-1] for host in hosts]
    script = "".join(copy(f"{host}/acme/{host}:v1") for host in hosts)
    assert printed_by(pipeline.run(script)) == [layer.hash for layer in layers]

    upstream.forget()
    assert printed_by(pipeline.run(script)) == [layer.hash for layer in layers]
    assert not upstream.seen("GET .*/(manifests|blobs)/") and upstream.sent < LITTLE


def test_a_rule_caches_another_host_and_its_tags_are_revalidated_by_head(
        mirror, pipeline, upstream, registry):
    url_map = mirror_rule("registry.test")
    url_map["rules"][0]["ttl"] = "0s"
    mirror.start(url_map=url_map)
    manifest, *_ = registry.image("deep/acme/tiny", "v1", WEIGHTS)
    by_tag = pull("registry.test/deep/acme/tiny:v1")
    by_digest = pull(f"registry.test/deep/acme/tiny@{manifest.digest}")
    assert printed_by(pipeline.by_proxy(by_tag)) == [sha256(WEIGHTS)]

    upstream.forget()
    assert printed_by(pipeline.by_proxy(by_tag + by_digest)) == [sha256(WEIGHTS)] * 2
    assert {200, 304} & {*upstream.seen("HEAD .*/manifests/v1")}
    assert not upstream.seen("GET .*/(manifests|blobs)/")

    registry.image("deep/acme/tiny", "v1", NEWER)
    assert printed_by(pipeline.by_proxy(by_tag + by_digest)) == [sha256(NEWER), sha256(WEIGHTS)]

    upstream.stop()
    mirror.start(*GIVE_UP_SOON, url_map=url_map)
    assert printed_by(pipeline.by_proxy(by_tag + by_digest)) == [sha256(NEWER), sha256(WEIGHTS)]


def test_the_life_of_an_images_lock(pipeline, registry):
    check_life_of_a_lock(
        pipeline, copy("ghcr.io/acme/tiny:v1"), "https://ghcr.io/v2/acme/tiny/manifests/v1",
        lambda seed: version_of(registry.image("acme/tiny", "v1", content(seed, 500_000))))


def test_commands_take_the_name_that_ls_shows(pipeline, registry):
    name = "ghcr.io/acme/tiny:v1"
    registry.image("acme/tiny", "v1", WEIGHTS)
    pipeline.record(copy(name))
    assert name in printed_by(pipeline.on_lock("ls"))
    registry.image("acme/tiny", "v1", NEWER)
    assert pipeline.on_lock("drift", name).returncode == 1
    printed_by(pipeline.on_lock("accept", name))
    assert sha256(NEWER) in pipeline.locked_text()
    printed_by(pipeline.on_lock("rm", name))
    assert pipeline.entries() == []


def test_the_life_of_an_indexs_lock_on_any_host(pipeline, registry):
    def publish(seed):
        weights = {name: content(seed + name, 300_000) for name in ["arm64", "amd64"]}
        pieces = registry.index("acme/tiny", "v1", weights)
        return version_of([pieces[0], *pieces[-3:]])

    check_life_of_a_lock(pipeline, pull("registry.test/acme/tiny:v1", "--platform linux/amd64"),
                         "https://registry.test/v2/acme/tiny/manifests/v1", publish)


def test_a_lock_allows_nothing_else_and_fails_once_its_image_is_gone(pipeline, registry):
    pieces = registry.index("acme/tiny", "v1", {"amd64": WEIGHTS, "arm64": NEWER})
    registry.image("acme/tiny", "other", content("other", 200_000))
    script = copy("docker.io/acme/tiny:v1", "--all")
    assert pipeline.record(script) == sorted([sha256(WEIGHTS), sha256(NEWER)])

    other = pipeline.locked(f"({copy('docker.io/acme/tiny:other')}) || true")
    assert other.returncode == 1 and "manifests/other" in other.stderr and not other.stdout, other

    registry.image("acme/tiny", "v1", content("moved", 200_000))
    assert registry.call("DELETE", f"/v2/acme/tiny/blobs/{pieces[-1].digest}").status == 202
    gone = pipeline.locked(script, data="fresh")
    assert gone.returncode != 0 and pieces[-1].hash in gone.stderr and not gone.stdout, gone
    assert printed_by(pipeline.locked(script)) == sorted([sha256(WEIGHTS), sha256(NEWER)])


def test_removing_a_tag_keeps_what_another_tag_needs(pipeline, registry):
    shared = registry.image("acme/tiny", "v1", WEIGHTS)
    dropped = registry.image("acme/tiny", "v2", WEIGHTS, architecture="arm64")
    pipeline.record(pull("ghcr.io/acme/tiny:v1") + copy("ghcr.io/acme/tiny:v1")
                    + copy("ghcr.io/acme/tiny:v2"))
    printed_by(pipeline.on_lock("rm", "https://ghcr.io/v2/acme/tiny/manifests/v2"))
    text = pipeline.locked_text()
    assert not any(piece.hash in text for piece in dropped[:2]), text
    kept = pipeline.locked(copy("ghcr.io/acme/tiny:v1"), data="fresh")
    assert printed_by(kept) == [shared[-1].hash]


@pytest.mark.parametrize("has_api", [True, False], ids=["by API", "by fallback tag"])
def test_referrers_and_tags_are_locked(pipeline, registry, has_api):
    registry.has_referrers_api = has_api
    subject, *_ = registry.image("acme/tiny", "v1", WEIGHTS)
    note = registry.attach("acme/tiny", subject, b"first note")
    script = (f"{oras()} discover --format json ghcr.io/acme/tiny:v1 >found\n"
              "grep '\"digest\"' found | cut -d '\"' -f 4\n"
              f"{oras()} repo tags --exclude-digest-tags ghcr.io/acme/tiny")
    assert pipeline.record(script) == [note.digest, "v1"]
    printed_by(pipeline.export())

    later = registry.attach("acme/tiny", subject, b"second note")
    registry.image("acme/tiny", "v2", NEWER)
    assert printed_by(pipeline.run(script, data="unlocked")) == [note.digest, later.digest,
                                                                 "v1", "v2"]
    assert printed_by(pipeline.locked(script, data="fresh")) == [note.digest, "v1"]
    assert printed_by(pipeline.from_bundle(script)) == [note.digest, "v1"]


def test_a_server_is_a_registry_mirror(mirror, pipeline, upstream, registry):
    manifest, _, layer = registry.image("acme/tiny", "v1", WEIGHTS)
    mirror.start()
    named = f"127.0.0.1:{mirror.port}/ghcr.io/acme/tiny:v1"
    assert printed_by(pipeline.without_proxy(copy(named, "--src-tls-verify=false"))) == [layer.hash]

    upstream.forget()
    assert printed_by(pipeline.without_proxy(pull(named, "--plain-http"))) == [layer.hash]
    for path, piece in [("manifests/v1", manifest), (f"manifests/{manifest.digest}", manifest),
                        (f"blobs/{layer.digest}", layer)]:
        for method, body in [("HEAD", b""), ("GET", piece.data)]:
            reply = mirror.ask(f"/v2/acme/tiny/{path}?ns=ghcr.io", method, headers=ACCEPT)
            assert (reply.status, reply.body) == (200, body), reply
            assert reply.headers["Docker-Content-Digest"] == piece.digest
            assert reply.headers["Content-Length"] == str(len(piece.data))
            assert piece is layer or reply.headers["Content-Type"] == MANIFEST
    assert not upstream.seen("GET .*/(manifests|blobs)/")

    # containerd calls Docker Hub by this name.
    assert mirror.fetch("/v2/acme/tiny/manifests/v1?ns=docker.io", headers=ACCEPT) == manifest.data
    assert 200 in upstream.seen("registry-1.docker.io/v2/acme/tiny/manifests/")
    missing = mirror.ask("/v2/acme/tiny/manifests/v9?ns=ghcr.io", headers=ACCEPT)
    assert missing.status == 404 and json.loads(missing.body)["errors"][0]["code"], missing


def test_a_cold_blob_streams_before_it_is_complete(mirror, upstream, registry):
    layer = registry.image("acme/tiny", "v1", WEIGHTS)[-1]
    mirror.start()
    gate = upstream.hold_files_at(500_000)
    with mirror.begin(f"/v2/acme/tiny/blobs/{layer.digest}?ns=ghcr.io") as response:
        assert response.read(100_000) == WEIGHTS[:100_000]
        gate.opened.set()
        assert response.read() == WEIGHTS[100_000:]


def test_a_malformed_manifest_or_a_wrong_blob_is_not_stored(mirror, pipeline, upstream, registry):
    manifest, _, layer = registry.image("acme/tiny", "v1", WEIGHTS)
    mirror.start(*GIVE_UP_SOON)

    def refuses(reference, body, digest):
        def replace_manifest(request, response):
            if "/manifests/" in request.path and response.status == 200:
                response.body = body
                response.headers.update({"Content-Length": len(body), "Etag": f'"{digest}"',
                                         "Docker-Content-Digest": digest})
        upstream.tamper = replace_manifest
        reply = mirror.ask(f"/v2/acme/tiny/manifests/{reference}?ns=ghcr.io", headers=ACCEPT)
        assert reply.status >= 400 and reply.is_complete, reply
        assert json.loads(reply.body)["errors"][0].keys() >= {"code", "message"}

    for body in [manifest.data[:-20], b"[]", manifest.data.replace(b"sha256:", b"sha256:../")]:
        refuses("v1", body, f"sha256:{sha256(body)}")
    refuses(manifest.digest, manifest.data + b"\n", manifest.digest)

    def damage_blob(request, response):
        if response.is_file:
            response.body = with_a_wrong_byte(response.body)
    upstream.tamper = damage_blob
    assert mirror.fetch(f"/v2/acme/tiny/blobs/{layer.digest}?ns=ghcr.io") is None
    mirror.settle()
    assert pipeline.stored() == set()

    upstream.tamper = None
    mirror.start()
    assert printed_by(pipeline.by_proxy(copy("ghcr.io/acme/tiny:v1"))) == [layer.hash]
    mirror.settle()
    assert layer.hash in pipeline.stored()


def test_a_private_image_goes_only_to_those_whom_upstream_accepts(
        mirror, pipeline, upstream, registry):
    manifest, _, layer = pieces = registry.image("acme/secret", "v1", WEIGHTS)
    registry.image("acme/open", "v1", NEWER)
    registry.private.add("acme/secret")
    mirror.start(*GIVE_UP_SOON)
    image, login = "ghcr.io/acme/secret:v1", f"-u {USER} -p {PASSWORD}"
    assert printed_by(pipeline.by_proxy(pull(image, login))) == [layer.hash]

    upstream.forget()
    again = pull(image, login) + copy(image, f"--src-creds {USER}:{PASSWORD}")
    assert printed_by(pipeline.by_proxy(again)) == [layer.hash] * 2
    assert upstream.sent < LITTLE

    for flags in ["", f"-u {USER} -p wrong", f"-u {OUTSIDER} -p {OUTSIDERS_PASSWORD}"]:
        for words in [f"manifest fetch {image}",
                      f"manifest fetch ghcr.io/acme/secret@{manifest.digest}",
                      f"blob fetch --output - ghcr.io/acme/secret@{layer.digest}",
                      f"blob fetch --output - ghcr.io/acme/open@{layer.digest}"]:
            refused = pipeline.by_proxy(f"{oras()} {words} {flags}")
            assert refused.returncode == 1 and not refused.stdout, (words, flags)
    assert [mirror.ask(f"/sha256/{piece.hash}").status for piece in pieces] == [404] * 3
    assert PASSWORD not in mirror.log()


def test_a_private_image_is_locked_without_its_secrets(pipeline, registry):
    registry.image("acme/secret", "v1", WEIGHTS)
    registry.private.add("acme/secret")
    script = copy("ghcr.io/acme/secret:v1", f"--src-creds {USER}:{PASSWORD}")
    assert pipeline.record(script) == [sha256(WEIGHTS)]
    assert PASSWORD not in pipeline.locked_text() and "token" not in pipeline.locked_text()
    assert pipeline.export().returncode != 0 and not pipeline.bundle.exists()

    registry.image("acme/secret", "v1", NEWER)
    assert printed_by(pipeline.locked(script, data="fresh")) == [sha256(WEIGHTS)]
    assert printed_by(pipeline.locked(script, "--offline")) == [sha256(WEIGHTS)]


def test_a_push_passes_through_and_the_next_pull_sees_it(mirror, pipeline, registry):
    registry.image("acme/tiny", "v1", WEIGHTS)
    registry.image("acme/source", "v1", NEWER)
    mirror.start()
    image = "ghcr.io/acme/tiny:v1"
    push = f"printf pushed >weights\n{oras()} push {image} weights >&2"
    assert pipeline.by_proxy(push).returncode == 1

    script = (f"{pull(image)}{push} -u {USER} -p {PASSWORD}\nrm weights\n{pull(image)}"
              f"{skopeo()} copy -q --preserve-digests --dest-creds {USER}:{PASSWORD} "
              f"docker://quay.io/acme/source:v1 docker://{image}\n{pull(image)}")
    assert printed_by(pipeline.by_proxy(script)) == [*map(sha256, [WEIGHTS, b"pushed", NEWER])]
    assert registry.call("GET", f"/v2/acme/tiny/blobs/sha256:{sha256(NEWER)}").body == NEWER


@pytest.mark.parametrize("model, name, tag", [
    ("hf.co/acme/tiny-gguf:Q4_K_M", "acme/tiny-gguf", "Q4_K_M"),
    pytest.param("huggingface.co/acme/tiny", "acme/tiny", "latest", marks=pytest.mark.slow),
    pytest.param("tiny", "library/tiny", "latest", marks=pytest.mark.slow)])
def test_ollama_is_served_from_the_store(pipeline, upstream, registry, model, name, tag):
    layer = registry.model(name, tag, gguf(name))[-1]
    assert printed_by(pipeline.run(ollama_pull(model))) == [layer.hash]
    assert upstream.sent < len(layer.data) + LITTLE

    upstream.forget()
    assert printed_by(pipeline.run(ollama_pull(model))) == [layer.hash]
    assert upstream.sent < LITTLE


@pytest.mark.slow
@pytest.mark.parametrize("model, host, name", [
    ("tiny:q4", "registry.ollama.ai", "library/tiny"),
    ("hf.co/acme/tiny:q4", "hf.co", "acme/tiny")])
def test_the_life_of_an_ollama_models_lock(pipeline, registry, model, host, name):
    check_life_of_a_lock(pipeline, ollama_pull(model), f"https://{host}/v2/{name}/manifests/q4",
                         lambda seed: version_of(registry.model(name, "q4", gguf(seed))))


@pytest.mark.slow
def test_ollamas_parallel_ranges_share_one_download(pipeline, upstream, registry):
    weights = gguf("large", 210_000_000)  # Ollama's parts have at least 100 MB.
    registry.model("library/large", "latest", weights)
    assert printed_by(pipeline.run(ollama_pull("large"))) == [sha256(weights)]
    assert len(upstream.seen("GET .*/blobs/")) == 2  # The configuration and the weights.
    upstream.forget()
    assert printed_by(pipeline.run(ollama_pull("large"), "--offline")) == [sha256(weights)]
    assert not upstream.exchanges


@pytest.mark.slow
def test_a_private_ollama_model_needs_its_owners_key(mirror, pipeline, upstream, registry):
    layer = registry.model("ada/secret", "latest", gguf("secret"))[-1]
    registry.private.add("ada/secret")
    mirror.start()
    owner = pipeline.job().source_env_sh()
    script = ["sh", "-ec", "rm -rf models\n" + ollama_pull("ada/secret")]
    assert owner.run(*script).returncode == 1  # This makes the key.
    registry.ollama_keys.add((owner.home / ".ollama/id_ed25519.pub").read_text().split()[1])
    assert printed_by(owner.run(*script)) == [layer.hash]

    upstream.forget()
    assert printed_by(owner.run(*script)) == [layer.hash]
    assert upstream.sent < LITTLE
    assert pipeline.by_proxy(ollama_pull("ada/secret")).returncode == 1
    assert mirror.fetch(f"https://registry.ollama.ai/v2/ada/secret/blobs/{layer.digest}") is None


@pytest.mark.parametrize("client", ["oras", "skopeo"])
def test_the_next_page_and_the_login_stay_with_the_registry(mirror, pipeline, front, registry,
                                                            client):
    def in_pages(request, response):
        if request.path.endswith("/tags/list") and response.status == 200:
            is_first = "last" not in request.query
            response.body = json.dumps({"tags": ["v1" if is_first else "v2"]}).encode()
            response.headers["Content-Length"] = len(response.body)
            if is_first:
                response.headers["Link"] = '</v2/acme/tiny/tags/list?last=v1&n=1>; rel="next"'

    registry.image("acme/tiny", "v1", b"weights")
    registry.private.add("acme/tiny")
    front.tamper = in_pages
    mirror.start()
    name = f"127.0.0.1:{mirror.port}/ghcr.io/acme/tiny"
    listed = printed_by(pipeline.without_proxy({
        "oras": f"{oras()} repo tags --plain-http -u {USER} -p {PASSWORD} {name}",
        "skopeo": f"{skopeo()} list-tags --tls-verify=false --creds {USER}:{PASSWORD} "
                  f"docker://{name}"}[client]))
    assert "v2" in "".join(listed)
    assert {request.host for request, _ in front.exchanges if user_of(request)} == {"ghcr.io"}


def test_oras_gets_a_private_artifact_without_the_registry(pipeline, front, registry):
    registry.image("acme/secret", "v1", b"weights")
    registry.private.add("acme/secret")
    script = f"{oras()} pull -u {USER} -p {PASSWORD} ghcr.io/acme/secret:v1 >&2\ncat weights"
    assert pipeline.record(script) == ["weights"]
    front.stop()
    for flags in [[], ["--offline"]]:
        assert printed_by(pipeline.locked(script, *flags)) == ["weights"]
    assert pipeline.locked(script.replace(PASSWORD, "other"), "--offline").returncode != 0


def test_oras_pushes_to_a_host_with_a_mirror_rule(mirror, pipeline, registry):
    mirror.start(url_map=mirror_rule("quay.io"))
    printed_by(pipeline.by_proxy(
        f"echo a >file\n{oras()} push -u {USER} -p {PASSWORD} quay.io/acme/new:v1 file"))


def test_only_the_tag_that_a_job_has_deleted_is_gone(pipeline, front, registry):
    registry.image("acme/tiny", "v1", b"weights")
    registry.image("acme/tiny", "v2", b"others")
    pull_other = f"{oras()} pull ghcr.io/acme/tiny:v2 >&2\ncat weights"
    assert printed_by(pipeline.run(pull_other)) == ["others"]
    look = (f"if {skopeo()} inspect --raw docker://ghcr.io/acme/tiny:v1 >/dev/null\n"
            "then echo present; else echo absent; fi\n")
    delete = f"{oras()} manifest delete -f -u {USER} -p {PASSWORD} ghcr.io/acme/tiny:v1 >&2\n"
    assert printed_by(pipeline.run(look + delete + look)) == ["present", "absent"]
    front.stop()
    assert printed_by(pipeline.run(pull_other)) == ["others"]
