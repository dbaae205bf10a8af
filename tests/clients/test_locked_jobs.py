"""Real clients get the same result when recorded, when locked, and offline."""

import pytest

from support.indexes import SITE, Indexes
from support.installed import conda_program, from_conda, program
from support.locking import record_and_replay

INSTALLS = {
    "pip": lambda: f"{from_conda('current')} -m pip install -q --disable-pip-version-check "
                   f"--index-url {SITE}/simple --target site tiny; cat site/tiny/version",
    "conda": lambda: f"{conda_program()} create -y -p ./env --override-channels -c {SITE}/conda "
                     "tiny >&2; cat env/version",
    "npm": lambda: f"{program('npm')} install --prefix . --no-update-notifier "
                   f"--registry {SITE}/npm/ tiny.js >&2; cat node_modules/tiny.js/version",
}


@pytest.mark.parametrize("install", INSTALLS.values(), ids=INSTALLS)
def test_a_package_manager_keeps_its_version(mirror, upstream, install):
    indexes = Indexes(upstream)
    indexes.publish("1.0.0")
    assert record_and_replay(mirror, install(), lambda: indexes.publish("2.0.0")) == ("1.0.0",) * 3


@pytest.mark.parametrize("versions", [("hub-0.36", "current"), ("current", "hub-0.36")])
def test_one_version_of_the_hubs_client_replays_what_another_recorded(mirror, model, versions):
    scripts = [f"{from_conda(version, 'hf')} download {model.name} --local-dir m >&2; "
               "cat m/config.json" for version in versions]
    before = model.files()["config.json"].decode()
    outputs = record_and_replay(mirror, scripts[0], lambda: model.commit({"config.json": b"moved"}),
                                scripts[1])
    assert outputs == (before,) * 3
