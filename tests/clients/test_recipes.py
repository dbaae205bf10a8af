"""The pipelines of recipes/, from a project's first job to its updates."""

import shutil
import subprocess

import pytest
import yaml

from support.basics import content, sha256
from support.installed import from_conda
from support.runners import RECIPES, GitHub, GitLab
from support.s3 import KEY_ID, SECRET

OLD, NEW, NEWEST, OTHER = (content(name, 50_000) for name in ["old", "new", "newest", "other"])
A, B = "https://zoo.test/a.weights", "https://zoo.test/b.weights"


@pytest.fixture(params=[GitHub, GitLab])
def service(request, tmp_path, upstream, zoo):
    """Its lock has A and B. Its tests print the hash of the URL in the file `wanted`."""
    made = request.param(tmp_path, upstream)
    zoo.files = {"/a.weights": OLD, "/b.weights": OTHER}
    made.install("pytest", '#!/bin/sh\ncurl -fsSo "$HOME/got" "$(cat wanted)" &&'
                           'sha256sum "$HOME/got" && [ ! -e broken ]\n')
    made.push(f"echo {A} >wanted; modelmirror run --lock url_map.json -- pytest\n"
              f"modelmirror add {B} --map url_map.json")
    yield made
    made.close()


def test_jobs_get_the_stored_bytes_after_the_links_have_died(service, zoo):
    """Even of a file that the main branch's tests never fetched, and although those fail."""
    service.push("touch broken")
    assert not service.test_main()
    zoo.files.clear()
    service.push(f"rm broken; echo {B} >wanted")
    assert service.test_branch() and sha256(OTHER) in service.log
    assert not service.update() and "gone" in service.log and not service.requests

    service.push(f"modelmirror rm {A} --map url_map.json")
    assert service.test_main() and sha256(OTHER) in service.log
    assert service.cached_files() == {sha256(OTHER)}


@pytest.mark.parametrize("service", [GitHub], indirect=True)
def test_a_bucket_outlasts_the_cache(service, zoo, bucket):
    service.variables.update(MODELMIRROR_BUCKET=bucket.url, MODELMIRROR_S3_ENDPOINT=bucket.endpoint,
                             AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET,
                             AWS_EC2_METADATA_DISABLED="true")
    assert service.test_main()
    zoo.files.clear()
    service.caches.clear()
    service.push(f"echo {B} >wanted")
    assert service.test_branch() and sha256(OTHER) in service.log


def test_projects_share_the_folder_of_a_self_hosted_runner(service, zoo, tmp_path):
    folder = tmp_path / "runner's folder"
    service.use_runners_folder(folder)
    zoo.files["/c.weights"] = NEWEST
    other = f'--map {tmp_path}/other.json --data-dir "{folder}"'
    service.by_hand(f"modelmirror add https://zoo.test/c.weights {other}")
    assert service.test_main() and not service.caches

    zoo.files = {"/a.weights": NEW, "/b.weights": OTHER}
    assert service.update() and service.requests
    zoo.files.clear()
    assert service.test_branch() and sha256(OLD) in service.log
    assert service.test_branch("modelmirror-update") and sha256(NEW) in service.log
    service.by_hand(f"modelmirror sync {other}")

    service.by_hand(f"modelmirror gc --unmapped --map url_map.json {other}")
    assert {path.name for path in folder.glob("blobs/**/*") if path.is_file()} == {
        sha256(each) for each in [OLD, OTHER, NEWEST]}


def test_a_failed_restore_does_not_replace_the_cache(service, zoo):
    del zoo.files["/b.weights"]
    assert service.test_main()
    assert not service.caches


def test_an_update_is_proposed_once_and_kept_current(service, zoo):
    assert service.update() and not service.requests
    zoo.files["/a.weights"] = NEW
    assert service.update()
    [body] = service.requests
    assert f"| changed | file `{A}` | `{sha256(OLD)[:12]}` → `{sha256(NEW)[:12]}` |" in body
    assert service.test_branch("modelmirror-update") and sha256(NEW) in service.log
    assert service.test_branch() and sha256(OLD) in service.log

    zoo.files = {"/a.weights": NEWEST}
    assert not service.update()
    [body] = service.requests
    assert sha256(NEWEST)[:12] in body and "dead" in body

    service.by_hand("git fetch -q; git checkout -q modelmirror-update;"
                    "git commit -q --allow-empty -m Mine; git push -q")
    assert not service.update() and "somebody has committed" in service.log


def test_another_tarball_is_not_installed(service):
    service.settings["MODELS_TARBALL_SHA256"] = sha256(b"")
    assert not service.test_branch() and "the tarball's SHA-256 is" in service.log


def test_actionlint_finds_nothing(tmp_path):
    shutil.copytree(RECIPES / "modelmirror", tmp_path / "ci/modelmirror")
    workflows = shutil.copytree(RECIPES / "workflows", tmp_path / ".github/workflows")
    # It checks only the inputs of an action, so the action's steps become a workflow too.
    action = yaml.safe_load((RECIPES / "modelmirror/action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    (workflows / "action.yml").write_text(yaml.safe_dump({
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"action": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}}}))
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    linted = subprocess.run([from_conda("actionlint", "actionlint"), "-verbose"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert linted.returncode == 0 and "Found 0 errors in 3 files" in linted.stderr, linted
