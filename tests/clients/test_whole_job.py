"""Jobs that use several protocols."""

import sys

import pytest

from support.basics import content, sha256
from support.indexes import SITE, Indexes
from support.installed import from_conda
from support.job import SCRIPTS
from support.pipeline import LITTLE, ollama_pull, printed_by
from support.registry import gguf


@pytest.fixture
def upstream(front):
    return front


def test_a_job_replays_from_its_bundle_with_no_way_out(
        pipeline, upstream, forge, hub, registry, store):
    indexes, code, model = Indexes(upstream), forge.add("acme/zoo"), hub.add("acme/tiny", {})
    store.publish()

    def publish(version):
        data = {name: content(name + version, 300_000) for name in ["lfs", "hub", "s3"]}
        indexes.publish(version)
        commit = code.commit({"large.bin": data["lfs"]})
        model.commit({"weights.bin": data["hub"]})
        layer = registry.model("library/tiny", "latest", gguf(version))[-1]
        store.put("rows", data["s3"])
        return [version, commit, sha256(data["lfs"]), sha256(data["hub"]), layer.hash,
                sha256(data["s3"])]

    script = f"""
        {from_conda('current')} -m pip install -q --disable-pip-version-check \\
            --index-url {SITE}/simple --target site tiny
        cat site/tiny/version; echo
        git clone -q https://github.com/acme/zoo.git
        git -C zoo rev-parse HEAD
        {from_conda('current', 'hf')} download acme/tiny --local-dir tiny >&2
        sha256sum zoo/large.bin tiny/weights.bin | cut -c -64
        {ollama_pull('tiny')}
        {from_conda('stores')} {SCRIPTS / 's3_calls.py'} {store.name} download:rows
    """
    first = publish("1.0.0")
    assert pipeline.record(script) == first
    assert '"pass"' not in pipeline.locked_text()
    printed_by(pipeline.export())

    publish("2.0.0")
    pipeline.launcher = [sys.executable, "-B", SCRIPTS / "isolated.py"]
    # Some kernels give every namespace tunnel devices, so the routes say more than the devices.
    routes = "tail -n +2 /proc/net/route | wc -l\n"
    assert printed_by(pipeline.from_bundle(routes + script)) == ["0", *first]


@pytest.mark.parametrize("order", ["lfs oci hub", "oci lfs hub", "hub lfs oci"])
def test_a_blob_is_downloaded_by_only_one_protocol(
        mirror, pipeline, upstream, forge, hub, registry, order):
    weights = gguf("shared")
    forge.add("acme/zoo").commit({"tiny.gguf": weights})
    registry.image("acme/tiny", "v1", weights)
    hub.add("acme/tiny", {"tiny.gguf": weights})
    scripts = {"lfs": "git clone -q https://github.com/acme/zoo.git\nsha256sum zoo/tiny.gguf",
               "oci": f"{from_conda('stores', 'oras')} pull ghcr.io/acme/tiny:v1 >&2\n"
                      "sha256sum weights",
               "hub": "curl -fsSLO https://huggingface.co/acme/tiny/resolve/main/tiny.gguf\n"
                      "sha256sum tiny.gguf"}
    mirror.start()
    for name in order.split():
        assert printed_by(pipeline.by_proxy(scripts[name]))[0] == sha256(weights)
        assert len(weights) <= upstream.sent < len(weights) + LITTLE, name
        mirror.settle()
