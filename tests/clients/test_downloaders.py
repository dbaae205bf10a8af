"""Each client gets the file, whole or continued, whether upstream is there or not."""

import pytest

from support.basics import PATIENCE, eventually, sha256
from support.download import COMMANDS, MODEL, PATH, RULES, Download, pinned, ways_of


@pytest.fixture(autouse=True)
def published(zoo):
    zoo.files[PATH] = MODEL


@pytest.mark.parametrize("client, way", [(c, way) for c in COMMANDS for way in ways_of(c)])
def test_gets_the_file_cold_and_with_upstream_stopped(mirror, upstream, client, way):
    mirror.start(url_map=RULES)
    assert Download(mirror, client, way).result() == MODEL

    mirror.settle()
    upstream.stop()
    assert Download(mirror, client, way).result() == MODEL


@pytest.mark.parametrize("client", ["aria2", "wget -c", "curl -C -", "resume.py"])
def test_continues_a_partial_file_cold_and_with_upstream_stopped(mirror, upstream, client):
    mirror.start(url_map=pinned(MODEL))
    # Unlike the model's own, so that starting again would show.
    start = bytes(3 * 2**20)

    for _ in ["cold", "with upstream stopped"]:
        download = Download(mirror, client)
        download.file.write_bytes(start)
        outcome = download.job.run(*download.words)
        # aria2 alone may check the whole file against the mirror's digest.
        assert outcome.returncode in ([0, 32] if client == "aria2" else [0]), outcome
        assert download.file.read_bytes() == start + MODEL[len(start):]
        mirror.settle()
        upstream.stop()


@pytest.mark.parametrize("client", ["aria2", "wget -c", "resume.py"])
def test_leaves_a_complete_file_as_it_is(mirror, client):
    mirror.start(url_map=RULES)
    download = Download(mirror, client)
    download.file.write_bytes(MODEL)

    assert download.result() == MODEL


def test_aria2_reads_a_running_fill_over_eight_connections(mirror, upstream, zoo):
    zoo.headers = {"X-Checksum-Sha256": sha256(MODEL)}
    mirror.start(url_map=RULES)
    gate = upstream.hold_files_at(2**19)
    download = Download(mirror, "aria2")
    log = download.job.home / "aria2.log"
    log.touch()
    download.words += [f"--log={log}", "--log-level=info"]

    with download.start() as aria2:
        try:
            assert eventually(lambda: log.read_text().count("\nRange: bytes=") >= 7)
        finally:
            gate.opened.set()
        assert aria2.wait(PATIENCE) == 0
    assert download.file.read_bytes() == MODEL


def test_wget_timestamping_fetches_only_what_changed(mirror, upstream):
    mirror.start(url_map=RULES)
    download = Download(mirror, "wget -N")
    assert download.result() == MODEL

    mirror.settle()
    upstream.stop()
    mirror.start(url_map=RULES)
    assert "304 Not Modified" in download.job.succeed(*download.words, "-S").stderr
    assert download.file.read_bytes() == MODEL
