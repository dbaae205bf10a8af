"""Upstream speaks HTTP/2."""

import hashlib
import socketserver
import ssl
import threading
from contextlib import suppress

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import pytest

from support.basics import content

FILES = {"/small.bin": content("small", 5000), "/large.bin": content("large", 6_000_000),
         "/unsized.bin": content("unsized", 200_000), "/cut.bin": content("cut", 200_000),
         "/slow.bin": content("slow", 5000), "/api/status": b"{}"}
RULES = [{"match": "https://zoo.test/api/**", "action": "pass"},
         {"match": "https://zoo.test/**", "action": "mirror"}]


class Conversation(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError, h2.exceptions.ProtocolError), \
                self.server.context.wrap_socket(self.request, server_side=True) as self.tls:
            self.server.handshakes.append(self.tls.session_reused)
            if self.tls.selected_alpn_protocol() != "h2":
                return
            self.h2 = h2.connection.H2Connection(
                h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
            self.h2.initiate_connection()
            while True:
                for event in self.receive():
                    if isinstance(event, h2.events.RequestReceived):
                        self.answer(event.stream_id, dict(event.headers)[":path"])

    def receive(self):
        self.tls.sendall(self.h2.data_to_send())
        data = self.tls.recv(65536)
        if not data:
            raise ConnectionError
        return self.h2.receive_data(data)

    def answer(self, stream, path):
        self.server.paths.append(path)
        body = FILES[path]
        fields = [(":status", "200"), ("x-served-by", "h2")]
        if path not in ("/unsized.bin", "/cut.bin"):
            fields.append(("content-length", str(len(body))))
        self.h2.send_headers(stream, fields)
        if path == "/slow.bin":
            self.h2.send_data(stream, body[:3000])
            return
        for start in range(0, len(body), 16000):
            while self.h2.local_flow_control_window(stream) < 16000:
                self.receive()
            self.h2.send_data(stream, body[start:start + 16000])
            self.tls.sendall(self.h2.data_to_send())
            if path == "/cut.bin" and start > 100_000:
                raise ConnectionError
        self.h2.end_stream(stream)


@pytest.fixture
def origin(mirror, identity):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Conversation)
    server.daemon_threads = True
    server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.context.load_cert_chain(identity.certificate, identity.key)
    server.context.set_alpn_protocols(["h2"])
    server.handshakes, server.paths = [], []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    usual = mirror.settings()
    usual[usual.index("--threads") + 1] = "1"
    usual[usual.index("--connect-to") + 1] = f"::127.0.0.1:{server.server_address[1]}"
    mirror.settings = lambda: usual
    mirror.start("--retry-window", "300ms", "--drain-timeout", "100ms", url_map={"rules": RULES})
    yield server
    server.shutdown()
    server.server_close()


def test_fills_share_a_connection_and_need_no_length(mirror, origin):
    paths = ["/small.bin", "/large.bin", "/unsized.bin"]
    for path in paths:
        assert mirror.fetch("https://zoo.test" + path) == FILES[path]

    assert origin.paths == paths
    assert len(origin.handshakes) == 1


def test_a_cut_stream_is_not_the_file(mirror, origin):
    assert mirror.fetch("https://zoo.test/cut.bin") is None

    mirror.settle()
    part = hashlib.sha256(FILES["/cut.bin"][:128_000]).hexdigest()
    assert mirror.ask(f"/sha256/{part}").status == 404


def test_a_second_fill_has_its_own_connection_and_resumes_the_tls_session(mirror, origin):
    with mirror.begin("https://zoo.test/slow.bin"):
        assert mirror.fetch("https://zoo.test/small.bin") == FILES["/small.bin"]

    assert origin.handshakes == [False, True]


def test_a_passed_response_has_the_usual_spelling_of_names(mirror, origin):
    for _ in range(3):
        reply = mirror.ask("https://zoo.test/api/status")
        assert reply.body == b"{}"
        assert "X-Served-By" in list(reply.headers)

    assert len(origin.handshakes) == 1
