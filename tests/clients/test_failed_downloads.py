"""A download that went wrong must not look like a success to any client."""

import pytest

from support.basics import PATIENCE, eventually, sha256, with_a_wrong_byte
from support.download import MODEL, PATH, RULES, Download, pinned, ways_of
from support.mirror import GIVE_UP_SOON

READ_LOOPS = ["read loop", "read loop on 3.13"]


@pytest.fixture(autouse=True)
def damaged(zoo):
    zoo.files[PATH] = with_a_wrong_byte(MODEL)
    zoo.headers = {"X-Checksum-Sha256": sha256(MODEL)}


def status_of_a_slow_download(mirror, upstream, download):
    """The client gets its first bytes before the announced hash can be checked."""
    gate = upstream.hold_files_at(2**20)
    with download.start() as process:
        try:
            assert gate.reached.wait(PATIENCE)
            with mirror.begin(download.mirror_url) as later_client:
                assert later_client.status == 200 and later_client.read(1)
        finally:
            gate.opened.set()
        return process.wait(PATIENCE)


@pytest.mark.parametrize("client, way", [
    *[(c, way) for c in READ_LOOPS for way in ["https proxy", "http proxy"]],
    *[(c, ways_of(c)[0]) for c in ["aria2", "wget -c", "curl -C -", "cmake", "node", "pooch"]]])
def test_fails_when_a_hash_fails_after_bytes_were_sent(mirror, upstream, client, way):
    mirror.start(*GIVE_UP_SOON, url_map=RULES)

    assert status_of_a_slow_download(mirror, upstream, Download(mirror, client, way)) != 0


def test_resuming_script_never_completes_a_file_whose_hash_fails(mirror, upstream):
    mirror.start(*GIVE_UP_SOON, url_map=RULES)
    download = Download(mirror, "resume.py")

    assert status_of_a_slow_download(mirror, upstream, download) != 0
    assert download.file.stat().st_size < len(MODEL)


@pytest.mark.parametrize("client", READ_LOOPS)
def test_read_loop_fails_when_a_pin_fails_at_once(mirror, client):
    mirror.start(*GIVE_UP_SOON, url_map=pinned(MODEL))
    download = Download(mirror, client)

    assert "HTTP Error 502" in download.job.run(*download.words).stderr
    assert not download.file.exists()


def test_resuming_script_never_saves_an_error_as_the_model(mirror, upstream, zoo):
    zoo.files[PATH] = MODEL
    mirror.start(*GIVE_UP_SOON, url_map=RULES)
    download = Download(mirror, "resume.py")
    download.file.write_bytes(MODEL[:10])

    upstream.stop()
    download.job.run(*download.words)
    assert download.file.read_bytes() == MODEL[:10]
    upstream.recover()
    assert download.result() == MODEL


def test_read_loop_fails_when_the_mirror_is_killed_inside_tls(mirror, upstream, zoo):
    zoo.files[PATH] = MODEL
    mirror.start(url_map=RULES)
    download = Download(mirror, "read loop")
    gate = upstream.hold_files_at(2**20)

    with download.start() as process:
        assert gate.reached.wait(PATIENCE)
        assert eventually(lambda: download.file.exists() and download.file.stat().st_size > 0)
        mirror.kill()
        assert process.wait(PATIENCE) != 0
