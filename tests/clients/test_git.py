"""git and git-lfs clone from real repositories."""

import json
import subprocess

import pytest

from support.basics import content, sha256, with_a_wrong_byte
from support.forge import LFS_TYPE, HubRepository
from support.front import LINKS, OUTSIDER, OUTSIDERS_PASSWORD, PASSWORD, USER
from support.installed import from_conda
from support.mirror import GIVE_UP_SOON
from support.pipeline import (LITTLE, Version, check_life_of_a_lock, mirror_rule, printed_by)

URL = "https://github.com/acme/zoo.git"
BATCH = f"{URL}/info/lfs/objects/batch"
WEIGHTS, NEWER = content("weights", 400_000), content("newer", 400_000)


@pytest.fixture
def upstream(front):
    return front


@pytest.fixture
def repository(forge):
    return forge.add("acme/zoo")


def files_of(seed):
    """One file in git itself, and one in LFS."""
    return {"plain.raw": content(f"plain {seed}", 200_000), "large.bin": content(seed, 400_000)}


def publish(repository, seed):
    files = files_of(seed)
    commit = repository.commit(files)
    return Version([commit, *map(sha256, files.values())], [commit, sha256(files["large.bin"])])


SHOW = "git -C zoo rev-parse HEAD\nsha256sum zoo/plain.raw zoo/large.bin | cut -c -64\n"
COUNT = "git -C zoo rev-list --count HEAD\n"


def clone(url=URL, flags="", git="git"):
    """Prints what `publish` promises."""
    return f"rm -rf zoo\n{git} clone -q {flags} {url} zoo\ngit -C zoo fsck >&2\n{SHOW}"


def fetch_by_id(commit):
    return (f"git init -q zoo\ngit -C zoo remote add origin {URL}\n"
            f"git -C zoo fetch -q --depth 1 origin {commit}\n"
            "git -C zoo checkout -q FETCH_HEAD\n" + SHOW)


def with_login(user=USER, password=PASSWORD):
    return URL.replace("//", f"//{user}:{password}@")


def ask_batch(mirror, objects, url=BATCH):
    body = {"operation": "download", "transfers": ["basic"],
            "objects": [{"oid": sha256(data), "size": len(data)} for data in objects]}
    return mirror.ask(url, "POST", body=json.dumps(body),
                      headers={"Content-Type": f"{LFS_TYPE}; charset=utf-8", "Accept": LFS_TYPE})


@pytest.mark.parametrize("host", ["github.com", "gitlab.com", "huggingface.co", "forge.test"])
def test_a_second_job_is_served_from_the_store(mirror, pipeline, upstream, forge, hub, host):
    version = publish(HubRepository(forge, hub, "acme/zoo"), "first")
    mirror.start(url_map=mirror_rule(host) if host == "forge.test" else None)
    assert printed_by(pipeline.by_proxy(clone(f"https://{host}/acme/zoo.git"))) == version.printed
    upstream.forget()
    # Only on the usual hosts is a name known to mean the same without its suffix.
    url = f"https://{host}/acme/zoo" + (".git" if host == "forge.test" else "")
    assert printed_by(pipeline.by_proxy(clone(url))) == version.printed
    assert upstream.sent < LITTLE


def test_every_kind_of_clone_comes_from_one_copy(mirror, pipeline, upstream, repository):
    old = publish(repository, "first")
    repository.tag("v1", old.printed[0])
    new = publish(repository, "second")
    mirror.start()
    both = clone() + COUNT + clone(flags="--branch v1")
    assert printed_by(pipeline.by_proxy(both)) == [*new.printed, "2", *old.printed]

    upstream.forget()
    kinds = {
        "shallow": (clone(flags="--depth 1") + COUNT + "git -C zoo fetch -q --unshallow\n" + COUNT,
                    [*new.printed, "1", "2"]),
        "partial": (clone(flags="--filter=blob:none")
                    + "git -C zoo rev-list --objects --missing=print HEAD | grep -c '^?'\n"
                    + "git -C zoo checkout -q v1\n" + SHOW, [*new.printed, "2", *old.printed]),
        "version 0": (clone(git="git -c protocol.version=0") + COUNT, [*new.printed, "2"]),
        "shallow in version 0": (clone(flags="--depth 1", git="git -c protocol.version=0") + COUNT,
                                 [*new.printed, "1"]),
    }
    for kind, (script, expected) in kinds.items():
        assert printed_by(pipeline.by_proxy(script)) == expected, kind
        assert upstream.sent < LITTLE, kind
    by_mirror_url = clone(f"{mirror.url}/https/github.com/acme/zoo.git")
    assert printed_by(pipeline.without_proxy(by_mirror_url)) == new.printed
    assert upstream.sent < LITTLE


def test_a_workspace_follows_upstream_and_only_what_is_new_is_fetched(
        mirror, pipeline, upstream, repository):
    repository.commit({"history.raw": content("history", 1_000_000)})
    first = publish(repository, "first")
    url_map = mirror_rule("github.com")
    url_map["rules"][0]["ttl"] = "0s"
    mirror.start(url_map=url_map)
    workspace = pipeline.job().source_env_sh()
    # With this many commits of its own, git negotiates in rounds, and compresses its requests.
    own = ("tip=HEAD\nfor n in $(seq 60); do\n"
           "tip=$(git -C zoo commit-tree -p $tip -m $n 'HEAD^{tree}')\ndone\n"
           "git -C zoo branch own $tip\n")
    assert printed_by(workspace.run("sh", "-ec", clone() + own)) == first.printed

    second = publish(repository, "second")
    upstream.forget()
    update = "git -C zoo pull -q --ff-only\n" + SHOW
    assert printed_by(workspace.run("sh", "-ec", update)) == second.printed
    assert upstream.sent < sum(map(len, files_of("second").values())) + LITTLE

    upstream.stop()
    mirror.start(*GIVE_UP_SOON, url_map=url_map)
    assert printed_by(pipeline.by_proxy(clone())) == second.printed


@pytest.mark.parametrize("url, flags", [(URL, ""), ("https://forge.test/acme/zoo", "--depth 1")])
def test_the_life_of_a_lock(pipeline, repository, url, flags):
    repository.commit({"README": b"A zoo\n"})
    check_life_of_a_lock(pipeline, clone(url, flags), url, lambda seed: publish(repository, seed))


def test_a_lock_holds_branches_tags_and_submodules(pipeline, forge, repository):
    part = forge.add("acme/part")
    inner = part.commit({"part.bin": WEIGHTS})
    part.commit({"part.bin": NEWER})
    repository.commit({".gitmodules": b'[submodule "part"]\npath = part\nurl = ../part.git\n'},
                      submodules={"part": inner})
    first = publish(repository, "first")
    repository.tag("v1", first.printed[0])
    side = repository.commit({"side": b"one"}, branch="side")
    script = (clone(flags="--recurse-submodules") + "sha256sum zoo/part/part.bin | cut -c -64\n"
              "git -C zoo rev-parse origin/side 'v1^{commit}'\ngit -C zoo tag\n")
    expected = [*first.printed, sha256(WEIGHTS), side, first.printed[0], "v1"]
    assert pipeline.record(script) == expected
    printed_by(pipeline.export())

    moved = publish(repository, "second").printed[0]
    repository.commit({"side": b"two"}, branch="side")
    repository.tag("v1", moved)
    repository.tag("v2", moved)
    assert printed_by(pipeline.locked(script, data="fresh")) == expected
    assert printed_by(pipeline.from_bundle(script)) == expected

    # An unlocked job brings the new commit into the store, where the lock must not reach it.
    assert printed_by(pipeline.run(clone(), data="shared"))[0] == moved
    assert printed_by(pipeline.locked(script, data="shared")) == expected
    outside = pipeline.locked(f"git init -q\ngit fetch -q {URL} {moved}", data="shared")
    assert outside.returncode != 0, outside


def test_a_commit_that_is_fetched_by_its_id_stays_when_its_branch_is_accepted(pipeline, repository):
    version = publish(repository, "first")
    script = fetch_by_id(version.printed[0])
    assert pipeline.record(script) == version.printed
    publish(repository, "second")
    printed_by(pipeline.on_lock("accept", URL))
    printed_by(pipeline.export())
    assert printed_by(pipeline.from_bundle(script)) == version.printed


@pytest.mark.parametrize("change, check", [
    ("tag", "describe"), ("nothing", "fetch -q --deepen 1\ngit -C zoo rev-list --count HEAD")])
def test_a_shallow_clone_does_what_it_does_direct(pipeline, repository, change, check):
    for seed in ["first", "second", "third"]:
        version = publish(repository, seed)
    printed_by(pipeline.run(clone(flags="--depth 1")))
    if change == "tag":
        repository.tag("v2", version.printed[0])
    printed = printed_by(pipeline.run(f"{clone(flags='--depth 1')}git -C zoo {check}"))
    assert printed[-1] == ("v2" if change == "tag" else "2")


def test_a_repository_on_a_server_is_accepted_and_removed_by_its_url(mirror, pipeline, repository):
    first = publish(repository, "first")
    pipeline.record(clone())
    printed_by(pipeline.export())
    mirror.start()
    printed_by(mirror.command("bundle", "import", pipeline.bundle))
    second = publish(repository, "second")
    assert printed_by(pipeline.by_proxy(clone())) == first.printed
    printed_by(mirror.command("accept", URL))
    third = publish(repository, "third")
    assert printed_by(pipeline.by_proxy(clone())) == second.printed
    printed_by(mirror.command("rm", URL))
    assert printed_by(pipeline.by_proxy(clone())) == third.printed


def test_a_full_clones_bundle_replays_other_kinds(pipeline, repository):
    repository.commit({"README": b"A zoo\n"})
    version = publish(repository, "first")
    pipeline.record(clone())
    printed_by(pipeline.export())
    script = (clone(flags="--depth 1") + COUNT + "git -C zoo fetch -q --unshallow\n" + COUNT
              + clone(flags="--filter=blob:none") + clone(git="git -c protocol.version=0"))
    assert printed_by(pipeline.from_bundle(script)) == [*version.printed, "1", "2",
                                                        *version.printed * 2]


def test_a_full_clone_is_never_silently_shallow(pipeline, repository):
    repository.commit({"README": b"A zoo\n"})
    version = publish(repository, "first")
    assert pipeline.record(clone(flags="--depth 1") + COUNT) == [*version.printed, "1"]
    printed_by(pipeline.export())

    full, whole = clone() + COUNT, [*version.printed, "2"]
    for outcome in [pipeline.from_bundle(full), pipeline.locked(full, "--offline"),
                    pipeline.locked(full, data="fresh")]:
        if outcome.returncode == 0:
            assert outcome.stdout.split() == whole
        else:
            assert not outcome.stdout and "github.com/acme/zoo" in outcome.stderr, outcome
    assert printed_by(pipeline.run(full)) == whole


def test_a_locked_job_fails_once_its_commit_or_its_object_is_gone(pipeline, repository):
    version = publish(repository, "first")
    pipeline.record(clone())
    repository.objects.clear()
    gone = pipeline.locked(clone(), data="without the object")
    assert gone.returncode != 0 and not gone.stdout and version.pins[1] in gone.stderr, gone

    repository.rewrite(files_of("second"))
    gone = pipeline.locked(f"git clone -q {URL} || true\nls", data="without the commit")
    assert gone.returncode == 1 and "zoo" not in gone.stdout.split(), gone
    assert version.printed[0][:7] in gone.stderr, gone
    assert printed_by(pipeline.locked(clone())) == version.printed


@pytest.mark.parametrize("first_by", ["git", "hf"])
def test_a_clone_and_a_snapshot_of_the_hub_share_one_pin(pipeline, upstream, forge, hub, first_by):
    model = HubRepository(forge, hub, "acme/zoo")
    first = publish(model, "first")
    scripts = {"git": clone("https://huggingface.co/acme/zoo"),
               "hf": f"{from_conda('current', 'hf')} download acme/zoo --local-dir m >&2\n"
                     "head -n 1 m/.cache/huggingface/download/plain.raw.metadata\n"
                     "sha256sum m/plain.raw m/large.bin | cut -c -64\n"}
    both = "".join(scripts.values())
    assert pipeline.record(scripts.pop(first_by)) == first.printed

    second = publish(model, "second")
    upstream.forget()
    assert pipeline.record(*scripts.values()) == first.printed
    assert not upstream.seen(f"GET ({LINKS}|.*cdn)")
    assert "hf://acme/zoo@main" in pipeline.entries()

    printed_by(pipeline.on_lock("accept", "hf://acme/zoo@main"))
    assert not any(pin in pipeline.locked_text() for pin in first.pins), pipeline.locked_text()
    assert printed_by(pipeline.locked(both, data="fresh")) == second.printed * 2

    printed_by(pipeline.on_lock("rm", "hf://acme/zoo@main"))
    assert pipeline.entries() == []


def test_a_private_repository_goes_only_to_those_whom_upstream_accepts(
        mirror, pipeline, upstream, forge, repository):
    repository.is_private = True
    version, secret = publish(repository, "first"), files_of("first")["large.bin"]
    forge.add("acme/open").commit({"README": b"Open\n"})
    mirror.start(*GIVE_UP_SOON)
    assert printed_by(pipeline.by_proxy(clone(with_login()))) == version.printed
    upstream.forget()
    assert printed_by(pipeline.by_proxy(clone(with_login()))) == version.printed
    assert upstream.sent < LITTLE
    private = pipeline.stored()

    for url in [URL, with_login(password="wrong"), with_login(OUTSIDER, OUTSIDERS_PASSWORD)]:
        refused = pipeline.by_proxy(f"git ls-remote {url} || git clone --bare {url}")
        assert refused.returncode == 128 and not refused.stdout, url
    request = f"0012command=fetch\n00010032want {version.printed[0]}\n0009done\n0000"
    for name in ["zoo", "open"]:
        pack = mirror.ask(f"https://github.com/acme/{name}.git/git-upload-pack", "POST",
                          body=request,
                          headers={"Git-Protocol": "version=2",
                                   "Content-Type": "application/x-git-upload-pack-request"})
        assert b"PACK" not in pack.body, name

    assert ask_batch(mirror, [secret]).status == 401
    answer, = ask_batch(mirror, [secret], BATCH.replace("zoo", "open")).json()["objects"]
    assert "error" in answer or mirror.fetch(answer["actions"]["download"]["href"]) is None
    assert sha256(secret) in private
    assert {mirror.ask(f"/sha256/{name}").status for name in private} == {404}
    assert PASSWORD not in mirror.log()


def test_a_private_repository_is_locked_without_its_secrets(pipeline, repository):
    repository.is_private = True
    version, script = publish(repository, "first"), clone(with_login())
    assert pipeline.record(script) == version.printed
    assert PASSWORD not in pipeline.locked_text()
    assert pipeline.export().returncode != 0 and not pipeline.bundle.exists()

    publish(repository, "second")
    assert printed_by(pipeline.locked(script, data="fresh")) == version.printed
    assert printed_by(pipeline.locked(script, "--offline")) == version.printed


def test_a_push_passes_through_and_the_next_clone_sees_it(mirror, pipeline, repository):
    version = publish(repository, "first")
    mirror.start()
    change = ("printf pushed >zoo/large.bin\ngit -C zoo commit -qam Push\n"
              f"git -C zoo push -q {with_login()} main >&2\n")
    printed = printed_by(pipeline.by_proxy(clone() + change))
    assert printed == version.printed and repository.objects[sha256(b"pushed")] == b"pushed"
    assert printed_by(pipeline.by_proxy(clone())) == [repository.git("rev-parse", "main"),
                                                      version.printed[1], sha256(b"pushed")]


def test_a_batch_is_answered_per_object_with_links_that_last(mirror, upstream, repository):
    repository.commit({"a.bin": WEIGHTS, "b.bin": NEWER})
    mirror.start()

    def links(*objects):
        answers = {item["oid"]: item for item in ask_batch(mirror, objects).json()["objects"]}
        return [answers[sha256(data)] for data in objects]

    def follow(answer):
        link = answer["actions"]["download"]
        assert not link.keys() & {"expires_in", "expires_at"} and LINKS not in link["href"]
        return mirror.fetch(link["href"], headers=link.get("header", {}))

    first, missing = links(WEIGHTS, b"missing")
    upstream.expire_links()
    assert follow(first) == WEIGHTS
    assert "error" in missing or follow(missing) is None

    mirror.settle()
    upstream.forget()
    assert [*map(follow, links(NEWER, WEIGHTS))] == [NEWER, WEIGHTS]
    assert upstream.seen(sha256(NEWER)) and not upstream.seen(sha256(WEIGHTS))

    upstream.forget()
    wrong = {"operation": "download", "objects": [{"oid": "../../ca.key", "size": -1}]}
    for body in ['{"operation": "download", "objects": [', '{"operation": "download"}',
                 json.dumps(wrong)]:
        reply = mirror.ask(BATCH, "POST", body=body, headers={"Content-Type": LFS_TYPE})
        assert reply.headers.get_content_type() == LFS_TYPE, reply
        answer = json.loads(reply.body)
        assert (answer["objects"][0]["error"] if reply.status == 200 else answer)["message"]
    assert not upstream.exchanges


@pytest.mark.parametrize("flags", [GIVE_UP_SOON, ["--offline"]])
def test_an_object_that_cannot_be_had_gets_no_link(mirror, upstream, repository, flags):
    """`git lfs prune --verify-remote` would delete its own copy."""
    repository.commit({"a.bin": WEIGHTS})
    mirror.start()
    stored, = ask_batch(mirror, [WEIGHTS]).json()["objects"]
    assert mirror.fetch(stored["actions"]["download"]["href"]) == WEIGHTS
    mirror.settle()
    upstream.stop()
    mirror.start(*flags)
    answers = ask_batch(mirror, [NEWER, WEIGHTS, b"other"]).json()["objects"]
    assert ["actions" in answer for answer in answers] == [False, True, False]


def test_an_upstream_that_speaks_only_version_0_is_passed(mirror, pipeline, forge, repository):
    forge.speaks_version_2 = False
    mirror.start()
    for seed in ["first", "second"]:
        version = publish(repository, seed)
        assert printed_by(pipeline.by_proxy(clone())) == version.printed


def test_a_malformed_pack_is_not_stored(mirror, pipeline, upstream, repository):
    version = publish(repository, "first")
    mirror.start(*GIVE_UP_SOON)
    for damage in [with_a_wrong_byte, lambda body: body[:len(body) // 2],
                   lambda body: body.replace(b"packfile\n", b"packfile\nzzzz")]:
        def tamper(request, response, damage=damage):
            if b"packfile\n" in response.body:
                response.body = damage(response.body)
        upstream.tamper = tamper
        refused = pipeline.by_proxy(clone())
        assert refused.returncode == 128 and not refused.stdout, refused
        mirror.settle()
        assert not [path for path in mirror.data.rglob("*")
                    if path.is_file() and b"PACK\0\0\0\2" in path.read_bytes()]

    upstream.tamper = None
    assert printed_by(pipeline.by_proxy(clone())) == version.printed
    for body in ["zzzz", "0012command=fetch\n0001000ewant nothing\n0000", "0fffcommand"]:
        reply = mirror.ask(f"{URL}/git-upload-pack", "POST", body=body,
                           headers={"Git-Protocol": "version=2",
                                    "Content-Type": "application/x-git-upload-pack-request"})
        assert reply.is_complete and (reply.status == 400 or reply.body[4:8] == b"ERR "), reply


def test_repositories_count_against_the_quota(mirror, pipeline, forge):
    mirror.start("--max-size", "5M")
    for number in range(8):
        commit = forge.add(f"acme/{number}").commit({"plain.raw": content(number, 1_000_000)})
        script = f"git clone -q --bare https://github.com/acme/{number} r\ngit -C r rev-parse HEAD"
        assert printed_by(pipeline.by_proxy(script)) == [commit]
    mirror.stop()
    used = subprocess.check_output(["du", "--bytes", "--summarize", mirror.data]).split()[0]
    assert 1_000_000 < int(used) < 6_500_000


def test_a_mirror_without_git_says_so(mirror, pipeline, repository):
    version = publish(repository, "first")
    pipeline.record(clone())
    mirror.variables["PATH"] = str(mirror.folder / "nothing")
    mirror.start("--map", pipeline.lock, "--strict", "--offline")
    # A clone that differs from the recorded one needs a new pack.
    refused = pipeline.by_proxy(clone(flags="--depth 1"))
    assert refused.returncode == 128 and "install" in refused.stderr.lower(), refused
    assert version.printed[0] not in refused.stdout


@pytest.mark.parametrize("flags", ["--single-branch", "--depth 50"])
@pytest.mark.parametrize("is_gone", [False, True], ids=["moved", "gone"])
def test_a_locked_clone_has_its_tags_or_fails(pipeline, forge, flags, is_gone):
    repository = forge.add("acme/zoo")
    for name in ["v1", "v2"]:
        repository.tag(name, repository.commit({"a": name.encode()}))
    repository.commit({"a": b"later"})
    script = f"git clone -q {flags} {URL} zoo\ngit -C zoo describe"
    recorded = pipeline.record(script)
    assert printed_by(pipeline.locked(script, "--offline")) == recorded

    repository.tag("v2", repository.commit({"a": b"latest"}))
    if is_gone:
        repository.git("gc", "--quiet", "--prune=now")
    printed_by(pipeline.on_lock("sync", data="fresh"))
    locked = pipeline.locked(script, data="fresh")
    if is_gone:
        assert locked.returncode != 0 and "refs/tags/v2" in locked.stderr, locked
    else:
        assert printed_by(locked) == recorded


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_private_clone_outlasts_an_outage(pipeline, front, forge, is_locked):
    forge.add("acme/zoo", is_private=True).commit({"a": b"secret"})
    script = f"git clone -q https://{USER}:{PASSWORD}@github.com/acme/zoo.git\ncat zoo/a"
    assert printed_by(pipeline.run(script, *["--lock", pipeline.lock] * is_locked)) == ["secret"]
    front.stop()
    flags = ["--map", pipeline.lock, "--strict"] * is_locked
    assert printed_by(pipeline.run(script, *flags)) == ["secret"]
    assert pipeline.run(script.replace(PASSWORD, "other"), *flags).returncode != 0


@pytest.mark.parametrize("flags", ["--filter=tree:0 --single-branch", "--filter=tree:0 --depth 3",
                                   "--filter=blob:limit=1k --single-branch"])
def test_a_locked_partial_clone_of_a_tagged_branch(pipeline, forge, flags):
    repository = forge.add("acme/zoo")
    repository.tag("v1", repository.commit({"a": b"1", "large": content("1", 5000)}))
    repository.commit({"a": b"2", "large": content("2", 5000)})
    script = f"git clone -q {flags} {URL} zoo\ncat zoo/a"
    assert pipeline.record(script) == ["2"]
    assert printed_by(pipeline.locked(script, "--offline")) == ["2"]


def test_a_shallow_clone_of_a_tag_has_the_other_tags_of_its_commit(pipeline, forge):
    repository = forge.add("acme/zoo")
    commit = repository.commit({"a": b"1"})
    for name in ["v2", "stable"]:
        repository.tag(name, commit)
    script = f"git clone -q --depth 1 -b v2 {URL} zoo\ngit -C zoo tag"
    assert pipeline.record(script) == ["stable", "v2"]
    repository.tag("stable", repository.commit({"a": b"2"}))
    assert printed_by(pipeline.locked(script, data="fresh")) == ["stable", "v2"]


def test_a_clone_has_what_the_job_pushed_despite_a_ttl(mirror, pipeline, forge):
    forge.add("acme/zoo").commit({"a": b"old"})
    mirror.start(url_map={
        "rules": [{"match": "https://github.com/**", "action": "mirror", "ttl": "1h"}]})
    assert printed_by(pipeline.by_proxy(
        f"git clone -q https://{USER}:{PASSWORD}@github.com/acme/zoo.git one\n"
        "printf new >one/a; git -C one commit -qam New; git -C one push -q\n"
        f"git clone -q {URL} two; cat two/a")) == ["new"]
