"""A revision that the map pins to a commit."""

import pytest

from support.basics import content


def pin(repo, revision="main"):
    return {"mappings": {f"hf:/{repo.prefix}@{revision}": {"commit": repo.resolve(revision)}}}


def move_on(repo):
    repo.commit({"config.json": b"moved", "weights.bin": content("moved", 1000), "new.txt": b"new"})


def test_main_stays_at_the_pinned_commit_under_strict(
        mirror, upstream, hub, model, new_client, every_setup):
    hub.page_size = 3
    url_map, files = pin(model), model.files()
    move_on(model)
    mirror.start("--strict", url_map=url_map)
    client = new_client(every_setup)

    for _ in ["cold", "with the Hub stopped"]:
        assert client.file(model.name, "config.json") == files["config.json"]
        assert client.snapshot(model.name) == files
        mirror.settle()
        upstream.stop()


@pytest.mark.parametrize("kind", ["model", "dataset", "space"])
def test_strict_serves_the_pinned_commit_and_no_other(mirror, upstream, hub, model, base, kind):
    repo = hub.add("acme/pinned", {"config.json": b"pinned"}, kind=kind)
    url_map, commit = pin(repo), repo.head
    move_on(repo)
    mirror.start("--strict", url_map=url_map)

    for path in [f"{repo.prefix}/resolve/{repo.head}/config.json",
                 f"{repo.prefix}/resolve/dev/config.json", f"{repo.api}/revision/{repo.head}",
                 f"{model.prefix}/resolve/main/config.json", f"{model.api}/tree/main"]:
        assert mirror.ask(base + path).status == 403, path
    assert upstream.requests == []

    for revision in ["main", commit]:
        assert mirror.fetch(f"{base}{repo.prefix}/resolve/{revision}/config.json") == b"pinned"
        assert mirror.ask(f"{base}{repo.api}/revision/{revision}").json()["sha"] == commit
        absent = mirror.ask(f"{base}{repo.prefix}/resolve/{revision}/new.txt")
        assert (absent.status, absent.headers["X-Error-Code"]) == (404, "EntryNotFound")
    assert mirror.ask(base + repo.api).json()["sha"] == commit


def test_a_pin_overrides_what_was_cached_and_leaves_other_revisions_alone(mirror, model):
    url_map, pinned = pin(model), model.files()["config.json"]
    move_on(model)
    model.commit({"config.json": b"dev"}, ref="dev")
    mirror.start()
    assert mirror.fetch("/hf/acme/tiny/resolve/main/config.json") == b"moved"

    mirror.start(url_map=url_map)
    assert mirror.fetch("/hf/acme/tiny/resolve/main/config.json") == pinned
    assert mirror.fetch("/hf/acme/tiny/resolve/dev/config.json") == b"dev"


def test_a_pinned_snapshot_is_not_evicted(mirror, upstream, hub, model):
    filler = hub.add("acme/filler", {f"{n}.bin": content(n, 1_000_000) for n in range(5)})
    mirror.start("--max-size", "4M", url_map=pin(model))
    weights = model.files()["weights.bin"]
    assert mirror.fetch("/hf/acme/tiny/resolve/main/weights.bin") == weights
    for path, data in filler.files().items():
        assert mirror.fetch(f"/hf/acme/filler/resolve/main/{path}") == data
        mirror.settle()

    mirror.start("--offline", "--max-size", "4M", url_map=pin(model))
    assert mirror.fetch("/hf/acme/filler/resolve/main/0.bin") is None
    assert mirror.fetch("/hf/acme/tiny/resolve/main/weights.bin") == weights
