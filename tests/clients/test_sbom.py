"""`sbom` describes a recorded job, and CycloneDX's own schema accepts the result."""

import json
from pathlib import Path

import jsonschema
import pytest

from support.basics import sha256
from support.mirror import BINARY
from support.pickles import UNUSUAL, checkpoint, licensed_gguf, safetensors, tarred, zipped
from support.pipeline import skopeo

SCHEMAS = {path.name: json.loads(path.read_text())
           for path in (Path(__file__).parent / "cyclonedx").glob("*.json")}
PIN = "ab" * 32


@pytest.fixture
def upstream(front):
    return front


def modelmirror(pipeline, name, *words):
    return pipeline.job().without_proxy().succeed(BINARY, name, *pipeline.mirror.settings(), *words)


def all_in(parent):
    for component in parent.get("components", []):
        yield component
        yield from all_in(component)


def sbom(pipeline, *flags):
    """Returns the outcome, and the components by their purls."""
    outcome = modelmirror(pipeline, "sbom", "--map", pipeline.lock, *flags)
    document, schema = json.loads(outcome.stdout), SCHEMAS["bom-1.6.SNAPSHOT.schema.json"]
    local = {f"http://cyclonedx.org/schema/{name}": each for name, each in SCHEMAS.items()}
    resolver = jsonschema.RefResolver.from_schema(schema, store=local)
    jsonschema.Draft7Validator(schema, resolver=resolver).validate(document)
    names = [component["bom-ref"] for component in all_in(document)]
    assert len(names) == len(set(names))
    return outcome, {component["purl"]: component for component in all_in(document)}


def licences(component):
    return [each.get("expression") or {key: value for key, value in each["license"].items()
                                       if key != "acknowledgement"}
            for each in component.get("licenses", [])]


def hashes(components):
    return [component["hashes"][0]["content"] for component in components]


def test_a_recorded_job(pipeline, upstream, zoo, hub, registry, forge, store):
    weights, gguf, table = checkpoint(UNUSUAL), licensed_gguf("llama3"), b"a,b\n1,2\n"
    model = hub.add("acme/Tiny", {"model.bin": weights})
    model.about = {"cardData": {"license": "apache-2.0"}}
    data = hub.add("acme/rows", {"rows.csv": table}, kind="dataset")
    data.about = {"tags": ["license:cc-by-4.0", "license:odd"]}
    manifest, *blobs = registry.model("acme/llm", "v1", gguf)
    image = registry.image("acme/base", "v2", tarred({"a": b"1"}),
                           annotations={"org.opencontainers.image.licenses": "MIT"})
    commit = forge.add("acme/zoo").commit({"large.bin": safetensors(license="mit")})
    store.publish()
    store.put("rows.parquet", b"PAR1")
    zoo.files = {
        "/api/latest": b"{}",
        "/Tiny_Lib-1.0-py3-none-any.whl": zipped({
            "Tiny_Lib-1.0.dist-info/METADATA": "Name: x\nLicense-Expression: MIT OR Apache-2.0\n"}),
        "/@acme/pad/-/pad-2.0.1.tgz": tarred({"package/package.json": b'{"license": "ISC"}'}, "gz"),
        "/forge/noarch/lib-x-3.1-py_0.tar.bz2": tarred({"info/index.json": b'{"license": "BSD"}'},
                                                       "bz2")}
    urls = ["https://huggingface.co/acme/Tiny/resolve/main/model.bin", f"{store.url}/rows.parquet",
            "https://huggingface.co/datasets/acme/rows/resolve/main/rows.csv",
            f"https://ghcr.io/v2/acme/llm/manifests/v1 -H 'Accept: {manifest.media_type}'",
            f"https://ghcr.io/v2/acme/llm/blobs/{blobs[-1].digest}",
            *(f"https://zoo.test{path}" for path in zoo.files)]
    script = "".join(f"curl -fsSL -o got {url}\n" for url in urls)
    script += f"{skopeo()} copy -q docker://docker.io/acme/base:v2 dir:image\n"
    script += "git clone -q https://github.com/acme/zoo.git\n"
    modelmirror(pipeline, "run", "--lock", pipeline.lock, "--", "sh", "-ec", script)
    modelmirror(pipeline, "sync", "--map", pipeline.lock)

    outcome, found = sbom(pipeline)
    assert outcome.stderr == ""
    tiny = found[f"pkg:huggingface/acme/Tiny@{model.head}"]
    assert (tiny["type"], licences(tiny)) == ("machine-learning-model", [{"id": "Apache-2.0"}])
    assert hashes(tiny["components"]) == [sha256(weights)]
    assert {"name": "modelmirror:unusual-pickle-import", "value": "os.getenv"} in (
        tiny["components"][0]["properties"])
    rows = found[f"pkg:huggingface/acme/rows@{data.head}"
                 "?repository_url=https://huggingface.co/datasets"]
    assert (rows["type"], licences(rows)) == ("data", [{"id": "CC-BY-4.0"}, {"name": "odd"}])
    llm = found[f"pkg:oci/llm@sha256%3A{manifest.hash}?repository_url=ghcr.io/acme/llm&tag=v1"]
    assert (llm["type"], licences(llm)) == ("machine-learning-model", [{"name": "llama3"}])
    assert sorted(hashes(llm["components"])) == sorted(blob.hash for blob in blobs)
    base = found[f"pkg:oci/base@sha256%3A{image[0].hash}?repository_url=docker.io/acme/base&tag=v2"]
    assert (base["type"], licences(base)) == ("container", [{"id": "MIT"}])
    assert hashes(found[f"pkg:github/acme/zoo@{commit}"]["components"]) == [
        sha256(safetensors(license="mit"))]
    packages = {purl.replace("repository_url=https://zoo.test", "…"): licences(component)
                for purl, component in found.items()
                if purl.startswith(("pkg:py", "pkg:n", "pkg:c"))}
    assert packages == {
        "pkg:pypi/tiny-lib@1.0?file_name=Tiny_Lib-1.0-py3-none-any.whl&…": ["MIT OR Apache-2.0"],
        "pkg:npm/%40acme/pad@2.0.1?…": [{"id": "ISC"}],
        "pkg:conda/lib-x@3.1?build=py_0&channel=forge&…&subdir=noarch&type=tar.bz2": [
            {"name": "BSD"}]}
    assert found[f"pkg:generic/rows.parquet?checksum=sha256:{sha256(b'PAR1')}"
                 f"&download_url={store.url}/rows.parquet"]["type"] == "data"
    assert "https://zoo.test/api/latest" in outcome.stdout

    upstream.stop()
    assert sbom(pipeline, "--offline")[0].stdout == outcome.stdout

    pipeline.mirror.data = pipeline.mirror.folder / "empty"
    bare, bare_found = sbom(pipeline, "--offline")
    assert set(bare_found) == set(found)
    for words in ["the Hub could not be asked for its licence", "it is not stored"]:
        assert words in bare.stderr and words in bare.stdout


def test_a_snapshot_has_its_stored_files(pipeline, hub):
    model = hub.add("acme/tiny", {"config.json": b"{}", "left.out": b"1"})
    modelmirror(pipeline, "add", "hf://acme/tiny@main", "--include", "*.json",
                "--map", pipeline.lock)
    found = sbom(pipeline)[1]
    assert hashes(found[f"pkg:huggingface/acme/tiny@{model.head}"]["components"]) == [sha256(b"{}")]


def test_urls_become_purls_and_keep_no_secret(pipeline):
    purls = {
        "https://github.com/Acme/Zoo/releases/download/v1.2/m.onnx":
            "pkg:github/acme/zoo@v1.2?file_name=m.onnx",
        "https://raw.githubusercontent.com/acme/zoo/main/a%20b/m.onnx":
            "pkg:github/acme/zoo@main#a%20b/m.onnx",
        "https://github.com/acme/zoo/archive/refs/tags/v3.tar.gz": "pkg:github/acme/zoo@v3",
        "https://zoo.test/packages/ab/my.lib-1.0%2Bcpu.tar.gz":
            "pkg:pypi/my-lib@1.0%2Bcpu?file_name=my.lib-1.0%2Bcpu.tar.gz"
            "&repository_url=https://zoo.test",
        "https://zoo.test/m.pt?token=hunter2": f"pkg:generic/m.pt?checksum=sha256:{PIN}"
                                               "&download_url=https://zoo.test/m.pt"}
    entry = {"sha256": PIN, "sources": ["https://copy.test/m?sig=hunter2"], "note": "hunter2"}
    mappings = dict.fromkeys([*purls, "https://zoo.test/m.pt?token=hunter22"], entry)
    pipeline.lock.write_text(json.dumps({
        "version": 2, "mappings": mappings,
        "replies": {"GET https://zoo.test/api?key=hunter2": {"text": "hunter2"}}}))
    outcome, found = sbom(pipeline, "--offline")
    assert set(found) == set(purls.values())
    assert "hunter2" not in outcome.stdout + outcome.stderr
