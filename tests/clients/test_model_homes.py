"""The clients of Kaggle, ModelScope, Drive and Zenodo get the same model whenever it is locked."""

import json

import pytest

from support.basics import content, sha256
from support.homes import Drive, Kaggle, ModelScope, Zenodo
from support.installed import from_conda
from support.job import SCRIPTS, Job
from support.locking import command, record_and_replay
from support.mirror import BINARY
from support.upstream import Identity

SIZES = {"model.bin": 1_500_000, "config.json": 300, "onnx/encoder.onnx": 200_000}
# A client's home, its name for the model, and how many of the files that home has.
CLIENTS = {"kagglesdk": (Kaggle, "acme/tiny/PY_TORCH/base", 3),
           "modelscope": (ModelScope, "acme/tiny", 3),
           "gdown": (Drive, Drive.ID, 1),
           "pooch": (Zenodo, Zenodo.DOI, 2)}


class Model:
    def __init__(self, upstream, client):
        kind, name, count = CLIENTS[client]
        self.home = kind(upstream)
        self.names = list(SIZES)[:count]
        self.script = f"{from_conda('heavy')} {SCRIPTS / 'model_homes.py'} {client} {name}"
        self.shell = ["--", "sh", "-ec", self.script]

    def publish(self):
        """Changes every file, and returns what the script prints for them."""
        files = {name: content(f"{name} {len(self.home.versions)}", SIZES[name])
                 for name in self.names}
        self.home.publish(files)
        return {name: sha256(data) for name, data in files.items()}

    def download(self, mirror, *flags):
        """Runs the script in a new home, under `modelmirror run` with these flags."""
        return json.loads(command(mirror, "run", *flags, *self.shell))


def pinned_hashes(lock):
    return {entry["sha256"] for entry in json.loads(lock.read_text()).get("mappings", {}).values()}


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("identity"),
                    [host for home, _, _ in CLIENTS.values() for host in home.HOSTS])


@pytest.fixture(params=CLIENTS)
def model(request, upstream):
    return Model(upstream, request.param)


@pytest.mark.parametrize("model", ["kagglesdk", "pooch"], indirect=True)
def test_a_client_keeps_its_version(mirror, model):
    first = model.publish()
    outputs = record_and_replay(mirror, model.script, model.publish)
    assert [json.loads(output) for output in outputs] == [first] * 3


@pytest.mark.parametrize("model", ["modelscope", "gdown"], indirect=True)
def test_a_version_that_upstream_replaced_comes_from_the_store_or_a_bundle(mirror, model):
    lock, bundle, imported = (mirror.folder / name for name in ["lock.json", "all.tar", "new.json"])
    first = model.publish()
    assert model.download(mirror, "--lock", lock) == first
    command(mirror, "bundle export", bundle, "--map", lock)

    model.publish()
    assert model.download(mirror, "--map", lock, "--strict") == first

    mirror.upstream.stop()
    mirror.data = mirror.folder / "island"
    command(mirror, "bundle import", bundle, "--map", imported)
    assert model.download(mirror, "--map", imported, "--strict", "--offline") == first


@pytest.mark.parametrize("model", ["gdown"], indirect=True)
def test_an_empty_store_refuses_a_file_that_upstream_replaced(mirror, model):
    lock = mirror.folder / "lock.json"
    [pin] = model.publish().values()
    model.download(mirror, "--lock", lock)

    model.publish()
    mirror.data = mirror.folder / "clean"
    outcome = Job(mirror).without_proxy().run(
        BINARY, "run", *mirror.settings(), "--map", lock, "--strict", *model.shell)
    assert outcome.returncode != 0 and not outcome.stdout
    assert f"the pin is {pin}" in outcome.stderr


def test_an_empty_store_is_filled_after_the_recorded_links_expire(mirror, model):
    lock = mirror.folder / "lock.json"
    first = model.publish()
    model.download(mirror, "--lock", lock)
    assert not any(ticket in lock.read_text() for ticket in model.home.tickets)

    model.home.tickets.clear()
    mirror.data = mirror.folder / "clean"
    assert model.download(mirror, "--map", lock, "--strict") == first


def test_a_new_lock_has_the_new_version(mirror, model):
    for lock in ["first.json", "second.json"]:
        newest = model.publish()
        assert model.download(mirror, "--lock", mirror.folder / lock) == newest


def test_a_second_recording_leaves_the_lock_as_it_is(mirror, model):
    lock = mirror.folder / "lock.json"
    model.publish()
    model.download(mirror, "--lock", lock)
    before = lock.read_text()
    model.download(mirror, "--lock", lock)
    assert lock.read_text() == before


@pytest.mark.parametrize("model", ["modelscope", "pooch"], indirect=True)
def test_a_lock_has_the_files_that_the_client_had_cached(mirror, model):
    lock = mirror.folder / "lock.json"
    first = model.publish()
    developer = Job(mirror).without_proxy()
    # Without a lock, some hosts are tunnelled, so the client meets upstream's own certificate.
    developer.succeed(BINARY, "run", *mirror.settings(), "--", "sh", "-ec",
                      f'cat "$REQUESTS_CA_BUNDLE" {mirror.upstream.identity.certificate} >roots; '
                      f"REQUESTS_CA_BUNDLE=roots {model.script}")
    developer.succeed(BINARY, "run", *mirror.settings(), "--lock", lock, *model.shell)
    assert [name for name, digest in first.items() if digest not in pinned_hashes(lock)] == []
    assert model.download(mirror, "--map", lock, "--strict") == first
