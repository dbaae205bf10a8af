"""What the mirror does to save time must not change what a client gets."""

import os

import pytest

from support.basics import PATIENCE, content, sha256, with_a_wrong_byte
from support.mirror import GIVE_UP_SOON, finish

SITE = "/https/zoo.test"
PATH = "/large.weights"
LARGE = content("large", 6 * 2**20 + 321)
ANNOUNCED = {"X-Checksum-Sha256": sha256(LARGE)}


class TestOnOneCore:
    """There a fill hashes bytes as they arrive, and reads back only those that came early."""

    @pytest.fixture(autouse=True)
    def one_core(self, mirror):
        mirror.launcher = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]

    @pytest.fixture(params=["in order", "end first"])
    def fill(self, request, mirror, upstream):
        def end_first():
            gate = upstream.hold_files_at(2**21)
            with mirror.begin(SITE + PATH) as whole:
                assert gate.reached.wait(PATIENCE)
                # A hash holds the range's last byte back, but not those before it.
                with mirror.begin(SITE + PATH, headers={"Range": f"bytes={5 * 2**20}-"}) as end:
                    assert end.read(2**20) == LARGE[5 * 2**20:6 * 2**20]
                gate.opened.set()
                return finish(whole)

        return end_first if request.param == "end first" else lambda: mirror.ask(SITE + PATH)

    @pytest.mark.parametrize("headers", [{}, ANNOUNCED], ids=["no hash", "announced hash"])
    def test_stores_a_file_under_its_hash(self, mirror, zoo, fill, headers):
        zoo.files[PATH] = LARGE
        zoo.headers = headers
        mirror.start()

        assert fill().body == LARGE
        mirror.settle()
        assert [item["sha256"] for item in mirror.list("artifacts")] == [sha256(LARGE)]

    def test_refuses_a_wrong_byte(self, mirror, zoo, fill):
        zoo.files[PATH] = with_a_wrong_byte(LARGE)
        zoo.headers = ANNOUNCED
        mirror.start(*GIVE_UP_SOON)

        reply = fill()
        assert reply.status == 502 or not reply.is_complete
        mirror.settle()
        assert not mirror.list("artifacts")


@pytest.mark.parametrize("size", [4000, 100_000], ids=["small", "large"])
class TestAFileWithOnlyAPackedEntry:
    """The memory cache has dropped its bytes or closed it, and has kept only a PackedEntry."""

    @pytest.fixture(autouse=True)
    def stored(self, mirror, zoo, size):
        self.data = zoo.files["/file.bin"] = content("file", size)
        digest = sha256(self.data)
        self.blob = mirror.data / "blobs" / "sha256" / digest[:2] / digest
        # With so few descriptors, one open file fills its cache shard.
        mirror.launcher = ["prlimit", "--nofile=127"]
        mirror.start()
        mirror.ask(SITE + "/file.bin")
        mirror.settle()
        self.first_hit = mirror.ask(SITE + "/file.bin")

        zoo.files["/other.bin"] = content("other", 100_000)
        others = [f"{SITE}/other.bin?{number}" for number in range(64)]
        for other in 2 * others:
            assert mirror.fetch(other)
            mirror.settle()

    def test_is_served_as_before(self, mirror, upstream):
        upstream.stop()
        hit = mirror.ask(SITE + "/file.bin")

        assert hit.body == self.data
        for name in ["Date", "Age"]:
            del hit.headers[name], self.first_hit.headers[name]
        assert hit.headers.items() == self.first_hit.headers.items()

    def test_is_fetched_again_if_it_was_damaged(self, mirror, size):
        before = self.blob.stat()
        self.blob.write_bytes(with_a_wrong_byte(self.data))
        # Only a small file is hashed each time that it is read.
        later = 0 if size < 2**16 else 3600 * 10**9
        os.utime(self.blob, ns=(before.st_atime_ns, before.st_mtime_ns + later))

        assert mirror.fetch(SITE + "/file.bin") == self.data
        assert "damaged" in [event["kind"] for event in mirror.list("events")]


def test_upstream_connections_resume_a_tls_session(mirror, upstream, zoo):
    zoo.files = {"/a.bin": b"\0a", "/b.bin": b"\0b"}
    mirror.start()
    resumed_before = upstream.identity.context.session_stats()["hits"]

    for path, data in zoo.files.items():
        assert mirror.fetch(SITE + path) == data
        mirror.settle()
        upstream.stop()  # Or the mirror would reuse its connection.
        upstream.start()
    assert upstream.identity.context.session_stats()["hits"] == resumed_before + 1


def test_a_session_does_not_vouch_for_another_host(mirror, upstream, zoo):
    zoo.files["/a.bin"] = b"\0a"
    upstream.sites["stranger.test"] = zoo
    mirror.start(*GIVE_UP_SOON)

    assert mirror.fetch(SITE + "/a.bin") == b"\0a"
    assert mirror.ask("/https/stranger.test/a.bin").status == 502
