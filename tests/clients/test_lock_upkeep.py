"""Pruning, merging and comparing the locks of real clients."""

import json
import shlex
import struct

import pytest

from support.basics import content, sha256
from support.mirror import BINARY
from support.pipeline import mirror_rule, printed_by, skopeo
from support.upstream import Response

ONE, TWO, THREE = (content(name, 30_000) for name in ["one", "two", "three"])
A, B = "https://zoo.test/a.weights", "https://zoo.test/b.weights"
HUB_FILE = "https://huggingface.co/acme/tiny/resolve/main/"


@pytest.fixture
def upstream(front):
    return front


@pytest.fixture
def files(zoo):
    zoo.files.update({"/a.weights": ONE, "/b.weights": TWO})
    return zoo.files


def fetch(*urls):
    return "".join(f"curl -fsSLo /dev/null '{url}'\n" for url in urls)


def copy_image(image):
    return f"{skopeo()} --override-arch amd64 copy -q docker://{image} dir:$(mktemp -d)\n"


def edit(pipeline, name, *words):
    """These commands need no mirror."""
    return pipeline.job().run(BINARY, "map", name, *words, "--map", pipeline.lock)


def unused_by(pipeline, script, *flags):
    outcome = pipeline.locked(script, "--json", *flags)
    printed_by(outcome)
    return json.loads(outcome.stdout.splitlines()[-1])["unused"]


def report_of(pipeline, script, name):
    path = pipeline.mirror.folder / "usage" / name
    pipeline.locked(script, "--usage", path)
    return path


def tensors(*names):
    header = json.dumps({name: {"dtype": "U8", "shape": [4], "data_offsets": [4 * at, 4 * at + 4]}
                         for at, name in enumerate(names)}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4 * len(names))


def test_shards_keep_what_any_of_them_used_and_the_store_shrinks(pipeline, upstream, files):
    files["/c.weights"] = THREE
    upstream.sites["zoo.test"].files["/api/big"] = b"text " * 1000
    pipeline.record(fetch(A, B, "https://zoo.test/c.weights", "https://zoo.test/api/big"))
    assert f"  {B}\n" in pipeline.locked(fetch(A)).stderr
    reports = [report_of(pipeline, fetch(url), url[-9:]) for url in (A, B)]

    recorded = pipeline.locked_text()
    assert "c.weights" in edit(pipeline, "prune", *reports, "--dry-run").stdout
    assert pipeline.locked_text() == recorded
    printed_by(edit(pipeline, "prune", *reports, "--jobs", "2"))
    assert pipeline.entries() == [A, B] and "text text" not in pipeline.locked_text()

    printed_by(pipeline.on_lock("gc"))
    assert sha256(THREE) in pipeline.stored()
    printed_by(pipeline.on_lock("gc", "--unmapped"))
    assert pipeline.stored() == {sha256(ONE), sha256(TWO)}
    printed_by(pipeline.locked(fetch(A, B), "--offline"))


def test_pruning_refuses_reports_that_may_lack_something(pipeline, files):
    pipeline.record(fetch(A, B))
    recorded = pipeline.locked_text()

    def refusal(*words):
        outcome = edit(pipeline, "prune", *words)
        assert outcome.returncode == 1 and pipeline.locked_text() == recorded
        return outcome.stderr

    good = report_of(pipeline, fetch(A), "good")
    assert "but 1 reported" in refusal(good, good, "--jobs", "2")
    assert "used none" in refusal(report_of(pipeline, "true", "idle"))
    for script in ["false", "kill -9 $PPID", "curl -s https://zoo.test/unmapped || true"]:
        report_of(pipeline, fetch(A), "bad")
        assert "failed or did not finish" in refusal(good, report_of(pipeline, script, "bad"))
    assert pipeline.locked("true", "--usage", pipeline.lock).returncode == 2

    recorded = recorded.replace(sha256(TWO), sha256(THREE))
    pipeline.lock.write_text(recorded)
    assert "another version" in refusal(good)


def test_gc_keeps_the_files_of_every_map_that_it_is_given(pipeline, mirror, files, model):
    other = mirror.folder / "other.json"
    printed_by(pipeline.on_lock("add", A))
    for name in [B, "hf://acme/tiny@main"]:
        printed_by(pipeline.command("add", name, "--map", other))
    files["/a.weights"] = THREE
    printed_by(pipeline.on_lock("accept", A))
    stored = pipeline.stored()
    assert sha256(ONE) in pipeline.on_lock("gc", "--unmapped", "--map", other, "--dry-run").stdout
    assert pipeline.stored() == stored
    printed_by(pipeline.on_lock("gc", "--unmapped", "--map", other))
    assert pipeline.stored() == stored - {sha256(ONE)}

    mirror.start("--map", other)
    printed_by(mirror.command("gc", "--unmapped", "--map", pipeline.lock))
    assert pipeline.stored() == stored - {sha256(ONE)}


def test_gc_reads_a_map_from_a_pipe(pipeline, files):
    pipeline.record(fetch(A))
    printed_by(pipeline.command("add", B, "--map", pipeline.lock.with_name("other.json")))
    gc = shlex.join([str(BINARY), "gc", "--unmapped", "--data-dir", str(pipeline.mirror.data)])
    printed_by(pipeline.without_proxy(f"cat {pipeline.lock} | {gc} --map /dev/stdin"))
    assert pipeline.stored() == {sha256(ONE)}


def test_an_image_keeps_the_layers_that_the_client_had(pipeline, registry):
    registry.index("acme/tiny", "v1", {"amd64": ONE, "arm64": THREE})
    registry.image("acme/tiny", "v2", TWO)
    pipeline.record(copy_image("ghcr.io/acme/tiny:v1") + copy_image("ghcr.io/acme/tiny:v2"))
    only_the_tag = f"{skopeo()} inspect --raw docker://ghcr.io/acme/tiny:v1 >&2"
    assert unused_by(pipeline, only_the_tag) == ["ghcr.io/acme/tiny:v2"]
    printed_by(edit(pipeline, "prune", report_of(pipeline, only_the_tag, "usage")))
    assert sha256(ONE) in pipeline.locked_text() and sha256(TWO) not in pipeline.locked_text()
    printed_by(pipeline.locked(copy_image("ghcr.io/acme/tiny:v1"), "--offline"))


def test_a_repository_keeps_its_refs_and_the_packs_that_it_may_need(pipeline, forge):
    for name in ["zoo", "old"]:
        repository = forge.add(f"acme/{name}")
        repository.tag("v1", repository.commit({"large.bin": ONE}))
        repository.commit({"large.bin": TWO})
    clone = "git clone -q --depth 1 {} https://github.com/acme/{} $(mktemp -d)\n".format
    pipeline.record(clone("", "zoo") + clone("-b v1", "zoo") + clone("", "old"))
    old = "https://github.com/acme/old"
    assert unused_by(pipeline, "git ls-remote --heads https://github.com/acme/zoo >&2") == [old]
    printed_by(edit(pipeline, "prune", report_of(pipeline, clone("", "zoo"), "usage")))
    assert old not in pipeline.locked_text()
    assert sum("modelmirror-pack" in name for name in pipeline.entries()) == 1
    printed_by(pipeline.locked(clone("", "zoo"), "--offline"))


def test_snapshots_sets_and_hashes_keep_what_they_lead_to(pipeline, hub, model, files):
    hub.add("acme/other", {"config.json": b"{}"})
    files["/m.safetensors.index.json"] = b'{"weight_map": {"w": "shard.safetensors"}}'
    files["/shard.safetensors"] = tensors("w")
    index = "https://zoo.test/m.safetensors.index.json"
    pipeline.record(fetch(A, B, index, "https://zoo.test/shard.safetensors",
                          HUB_FILE + "config.json", HUB_FILE + "weights.bin",
                          HUB_FILE.replace("tiny", "other") + "config.json"))
    by_hash = f'curl -fsSo /dev/null "$MODELMIRROR_SERVER/sha256/{sha256(ONE)}"\n'
    by_commit = HUB_FILE.replace("main", model.head) + "config.json"
    for url in [HUB_FILE + "config.json", by_commit]:
        assert unused_by(pipeline, by_hash + fetch(index, url)) == ["hf://acme/other@main", B]


def test_queries_to_one_url_are_told_apart(pipeline, upstream):
    upstream.sites["zoo.test"] = lambda request: Response(
        200, {"Content-Type": "application/json"}, b'{"data": 1}')
    ask = ("curl -fsSo /dev/null https://zoo.test/graphql -H 'Content-Type: application/json' "
           """-d '{"query": "query { %s }"}'\n""")
    pipeline.record(ask % "a" + ask % "b")
    printed_by(edit(pipeline, "prune", report_of(pipeline, ask % "a", "usage")))
    assert len(pipeline.entries()) == 1
    printed_by(pipeline.locked(ask % "a", "--offline"))


@pytest.mark.parametrize("style", ["merge", "diff3", "zdiff3"])
def test_two_branches_that_record_are_merged(pipeline, mirror, files, style):
    mirror.folder.joinpath("project").mkdir()
    pipeline.lock = mirror.folder / "project/lock.json"
    files["/0.weights"] = THREE

    def git(script):
        pipeline.job().succeed("sh", "-ec", f"cd {pipeline.lock.parent}; {script}")

    pipeline.record(fetch("https://zoo.test/0.weights"))
    git("git init -qb main; git add .; git commit -qm 0; git branch other")
    pipeline.record(fetch(B))
    git("git commit -qam B; git checkout -q other")
    pipeline.record(fetch(A))
    git("git commit -qam A; git checkout -q main")
    git(f"! git -c merge.conflictStyle={style} merge other")

    refused = pipeline.locked("true")
    assert refused.returncode == 2 and "has the conflict marker <<<<<<<" in refused.stderr
    printed_by(edit(pipeline, "merge"))
    assert pipeline.entries() == ["https://zoo.test/0.weights", A, B]


def test_drift_and_diff_describe_each_kind_by_its_name(pipeline, upstream, hub, zoo, registry,
                                                       forge):
    def with_licence(request):
        response = hub(request)
        if "/revision/" in request.path and response.status == 200:
            about = json.loads(response.body)
            about["cardData"] = {"license": "mit" if about["sha"] == first else "a|b`<i>"}
            response.body = json.dumps(about).encode()
        return response

    model = hub.add("acme/tiny", {"model.safetensors": tensors("w"), "README.md": b"Old"})
    first = model.head
    upstream.sites["huggingface.co"] = with_licence
    zoo.files = {"/m.safetensors": tensors("w"), "/api/latest": b'{"version": 1}',
                 "/a.weights": ONE}
    zoo.headers = {"Content-Type": "application/json"}
    registry.index("acme/image", "v1", {"amd64": ONE, "arm64": THREE})
    repository = forge.add("acme/zoo")
    old_commit = repository.commit({"a.txt": b"1"})
    job = (fetch(HUB_FILE + "model.safetensors", "https://zoo.test/m.safetensors",
                 "https://zoo.test/api/latest", A) + copy_image("ghcr.io/acme/image:v1")
           + "git clone -q https://github.com/acme/zoo\n")
    pipeline.record(job)
    old = pipeline.lock.with_name("old.json")
    old.write_text(pipeline.lock.read_text())
    assert pipeline.on_lock("drift", "--markdown").stdout == "Nothing has changed.\n"

    model.commit({"model.safetensors": tensors("w", "```\n# bias"), "README.md": b"Newer"})
    zoo.files = {"/m.safetensors": tensors("w", "head"), "/api/latest": b'{"version": 2}'}
    registry.index("acme/image", "v1", {"amd64": TWO + TWO, "arm64": THREE})
    new_commit = repository.commit({"a.txt": b"2"})
    drift = pipeline.on_lock("drift", "--markdown")
    assert drift.returncode == 1 and f"| gone | file `{A}` |" in drift.stdout
    assert pipeline.on_lock("drift", "--accept").returncode == 1
    diff = pipeline.command("map diff", old, pipeline.lock, "--markdown")
    assert diff.returncode == 0 and diff.stdout.startswith("5 changed.")

    for text in [drift.stdout, diff.stdout]:
        print(text)
        assert (f"| changed | snapshot `hf://acme/tiny@main` | `{first[:12]}` → `{model.head[:12]}`"
                in text)
        assert "| 72 B → 146 B | `mit` → `` a\\x7cb`<i> `` |" in text
        assert "````text\nchanged: model.safetensors" in text and "\n# bias" not in text
        assert "changed: README.md (5 B)" in text and "head" in text
        assert "image `ghcr.io/acme/image:v1`" in text and "29.5 KiB → 58.7 KiB" in text
        assert f"refs/heads/main: {old_commit[:12]} → {new_commit[:12]}" in text
        assert "reply `GET https://zoo.test/api/latest`" in text and "version: 1 → 2" in text


def test_a_snapshot_without_pins_is_described_from_its_stored_files(pipeline, hub):
    model = hub.add("acme/tiny", {"model.safetensors": tensors("w"), "other.bin": ONE})
    printed_by(pipeline.on_lock("add", "hf://acme/tiny@main", "--include", "*.safetensors"))
    old = pipeline.lock.with_name("old.json")
    old.write_text(pipeline.lock.read_text())
    model.commit({"model.safetensors": tensors("w", "head"), "other.bin": TWO})
    assert "| 72 B → 139 B |" in pipeline.on_lock("drift", "--markdown").stdout
    printed_by(pipeline.on_lock("drift", "--accept"))
    diff = pipeline.command("map diff", old, pipeline.lock).stdout
    assert "size: 72 B → 139 B" in diff and "tensor added: head" in diff


def test_a_reply_that_has_become_an_error_is_not_accepted(pipeline, zoo):
    zoo.files["/api/latest"] = b"1"
    pipeline.record(fetch("https://zoo.test/api/latest"))
    recorded = pipeline.locked_text()
    zoo.files.clear()
    assert pipeline.on_lock("drift", "--accept").returncode == 1
    assert pipeline.locked_text() == recorded


def test_a_diff_shows_new_rules_and_sources_without_their_secrets(pipeline, mirror):
    old = mirror.folder / "old.json"
    old.write_text(json.dumps({A: {"sha256": sha256(ONE)}, B: {"sha256": sha256(TWO)}}))
    pipeline.lock.write_text(json.dumps({
        "version": 1, "rules": [{"match": "https://zoo.test/**", "action": "pass"}],
        "mappings": {A: {"sha256": sha256(ONE), "sources": ["https://cdn.test/a?token=hush"]}}}))
    diff = pipeline.command("map diff", old, pipeline.lock, "--exit-code")
    assert diff.returncode == 1 and "hush" not in diff.stdout
    for line in ['+ {"match": "https://zoo.test/**"', "+ source: https://cdn.test/a",
                 f"removed  file {B}"]:
        assert line in diff.stdout


@pytest.mark.parametrize("is_checkout_gone", [False, True])
def test_one_project_does_not_lose_the_last_copy_of_another(pipeline, files, is_checkout_gone):
    other = pipeline.lock.with_name("other.json")
    printed_by(pipeline.command("add", A, "--map", other))
    printed_by(pipeline.command("sync", "--map", other))
    if is_checkout_gone:
        other.unlink()
    files["/a.weights"] = THREE
    pipeline.record(fetch(A, B))
    printed_by(pipeline.on_lock("sync"))

    assert "stay," in printed_by(pipeline.on_lock("rm", "--purge", A))
    printed_by(pipeline.on_lock("rm", "--purge", B))
    assert sha256(TWO) not in pipeline.stored()
    printed_by(pipeline.on_lock("gc", "--max-size", "1"))
    assert sha256(ONE) in pipeline.stored()
    printed_by(pipeline.on_lock("gc", "--unmapped"))
    assert sha256(ONE) not in pipeline.stored()


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_recording_keeps_its_files_at_once(pipeline, files, is_cached):
    other = pipeline.lock.with_name("other.json")
    other.write_text(json.dumps({"version": 1, **mirror_rule("zoo.test")}))
    if is_cached:
        printed_by(pipeline.run(fetch(A), "--map", other))
    pipeline.record(fetch(A))
    printed_by(pipeline.command("gc", "--max-size", "1", "--map", other))
    assert sha256(ONE) in pipeline.stored()
    assert printed_by(pipeline.command("ls"))[0] == "kept"


@pytest.mark.parametrize("flag", ["--map", "--lock"])
def test_gc_spares_the_files_of_a_job_that_is_running(pipeline, files, flag):
    pipeline.record(fetch(A))
    printed_by(pipeline.on_lock("sync"))
    other = pipeline.lock.with_name("other.json")
    other.write_text('{"version": 1}')
    gc = shlex.join(["env", "-i", str(BINARY), "gc", "--unmapped", "--map", str(other),
                     "--data-dir", str(pipeline.mirror.data)])
    printed_by(pipeline.run(gc, flag, pipeline.lock))
    assert sha256(ONE) in pipeline.stored()
    printed_by(pipeline.command("gc", "--unmapped", "--map", other))
    assert sha256(ONE) not in pipeline.stored()


def test_a_branch_at_the_same_path_does_not_free_the_files_of_main(pipeline, files):
    for url in [A, B]:
        pipeline.lock.unlink(missing_ok=True)
        pipeline.record(fetch(url))
    other = pipeline.lock.with_name("other.json")
    other.write_text('{"version": 1}')
    printed_by(pipeline.command("gc", "--max-size", "1", "--map", other))
    assert pipeline.stored() == {sha256(ONE), sha256(TWO)}


def test_a_recording_names_the_file_that_it_had_no_room_for(pipeline, files):
    outcome = pipeline.run(fetch(A, B), "--lock", pipeline.lock, "--max-size", "50K")
    assert outcome.returncode == 0 and pipeline.stored() == {sha256(TWO)}
    assert f"{A} is pinned, but not stored" in outcome.stderr


def test_a_banned_pin_fails_a_job_that_swallows_the_error(pipeline, files):
    pipeline.record(fetch(A))
    printed_by(pipeline.command("ban", A))
    outcome = pipeline.locked(f"curl -fsS {A} || true")
    assert outcome.returncode == 1 and "has banned" in outcome.stderr, outcome


def test_an_outage_report_knows_a_locks_replies(pipeline, upstream):
    reply = Response(200, {"Content-Type": "application/json"}, b"{}")
    upstream.sites["zoo.test"] = lambda _: reply
    pipeline.record(fetch("https://zoo.test/api/models"))
    assert "survives" in printed_by(pipeline.on_lock("outage", "zoo.test"))
