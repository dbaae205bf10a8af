"""/metrics, /readyz, the example alerts and the JSON log."""

import json
import re
import signal
import socket
import ssl
import subprocess
import threading

import pytest

from support.basics import PATIENCE, content, eventually, sha256
from support.download import RULES
from support.installed import program
from support.mirror import ADMIN_TOKEN, GIVE_UP_SOON, ROOT, finish
from support.upstream import Response

ALERTS = ROOT / "config" / "alerts.yml"
TOKEN = "client-token-of-the-tests"
SIZE = 400_000


@pytest.fixture(autouse=True)
def published(zoo):
    zoo.files.update({f"/{name}.bin": content(name, SIZE) for name in "abc"})


def promtool(*words, text=""):
    return subprocess.run([program("promtool"), *words], input=text, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=2 * PATIENCE)


def page_of(mirror):
    reply = mirror.ask("/metrics", token=ADMIN_TOKEN)
    assert reply.status == 200
    return reply.body.decode()


def scrape(mirror):
    lines = re.findall(r"^modelmirror_(.*) (\S+)$", page_of(mirror), re.M)
    return {series: float(value) for series, value in lines}


def assert_metrics(mirror, expected):
    """A request is counted just after its last byte."""
    def found():
        metrics = scrape(mirror)
        return {series: metrics.get(series) for series in expected}
    eventually(lambda: found() == expected)
    assert found() == expected


def send_raw(mirror, request):
    with socket.create_connection(("127.0.0.1", mirror.port), PATIENCE) as connection:
        connection.sendall(request + b"Connection: close\r\n\r\n")
        return connection.makefile("rb").read()


def test_counts_requests_bytes_fills_evictions_and_disk(mirror):
    mirror.start("--max-size", "1M", url_map=RULES)
    for name in "aaabc":
        assert mirror.fetch(f"/https/zoo.test/{name}.bin") == content(name, SIZE)
        mirror.settle()
    assert mirror.ask("/https/zoo.test/none.bin").status == 404

    assert_metrics(mirror, {
        'requests_total{outcome="hit"}': 2, 'response_bytes_total{outcome="hit"}': 2 * SIZE,
        'requests_total{outcome="miss"}': 3, 'response_bytes_total{outcome="miss"}': 3 * SIZE,
        'time_to_first_byte_seconds_count{outcome="hit"}': 2,
        'time_to_first_byte_seconds_count{outcome="miss"}': 3,
        'request_errors_total{code="404"}': 1, 'upstream_requests_total{host="zoo.test"}': 4,
        'fills_total{result="done"}': 3, 'fills_total{result="refused"}': 1,
        "upstream_received_bytes_total": 3 * SIZE, "evicted_files_total": 1,
        "evicted_bytes_total": SIZE, "stored_files": 2, "stored_bytes": 2 * SIZE,
        "max_size_bytes": 2**20, "min_free_bytes": 2**20, "fills_running": 0,
        "aborted_responses_total": 0})
    # The connection of the scrape before may still be closing.
    assert eventually(lambda: scrape(mirror)["connections"] == 1)
    metrics = scrape(mirror)
    assert 0 < metrics["disk_available_bytes"] <= metrics["disk_capacity_bytes"]
    assert not [series for series in metrics if series.startswith("upstream_errors")]


def test_the_first_byte_is_timed_and_not_the_last(mirror, upstream):
    mirror.start("--log-format", "json", url_map=RULES)
    gate = upstream.hold_files_at(SIZE // 2)
    response = mirror.begin("/https/zoo.test/a.bin")
    assert_metrics(mirror, {"fills_running": 1, "unfinished_bytes": SIZE})
    gate.opened.set()
    assert finish(response).is_complete

    assert eventually(lambda: '"miss"' in mirror.log())
    [line] = [json.loads(line) for line in mirror.log().splitlines() if '"miss"' in line]
    first_byte = scrape(mirror)['time_to_first_byte_seconds_sum{outcome="miss"}']
    assert 0 < first_byte * 1000 < line["duration_ms"]


def test_counts_upstream_errors_by_host_and_reason(mirror, upstream):
    pin = {"https://zoo.test/c.bin": {"sha256": sha256(b"something else")}}
    mirror.start(url_map={**RULES, "mappings": pin})
    assert mirror.fetch("/https/zoo.test/c.bin") is None
    assert mirror.ask("https://zoo.test/", "POST").status == 404
    assert mirror.ask("/https/unlisted.test/a.bin").status == 502
    for name, status in ("a", 503), ("b", 429):
        upstream.fail(status, times=1)
        assert mirror.fetch(f"/https/zoo.test/{name}.bin") == content(name, SIZE)

    assert_metrics(mirror, {
        'upstream_errors_total{host="zoo.test",reason="server_error"}': 1,
        'upstream_errors_total{host="zoo.test",reason="rate_limited"}': 1,
        'upstream_errors_total{host="zoo.test",reason="wrong_bytes"}': 1,
        'upstream_errors_total{host="unlisted.test",reason="tls"}': 1,
        'fills_total{result="failed"}': 2, 'events_total{kind="drift"}': 1})


def test_many_hosts_make_few_series_which_promtool_accepts(mirror, upstream):
    mirror.start()
    upstream.stop()
    for number in range(450):
        assert send_raw(mirror, b"GET http://host%d.test/ HTTP/1.0\r\n" % number)[9:12] == b"502"

    errors = {series: count for series, count in scrape(mirror).items()
              if series.startswith("upstream_errors_total")}
    assert (len(errors), sum(errors.values())) == (201, 450)
    assert errors['upstream_errors_total{host="other",reason="connect"}'] == 250
    checked = promtool("check", "metrics", text=page_of(mirror))
    assert (checked.returncode, checked.stdout) == (0, "")


def test_counts_a_broken_map_and_a_client_that_distrusts_the_ca(mirror):
    mirror.start(url_map=RULES)
    mirror.ca = mirror.upstream.identity.certificate
    with pytest.raises(ssl.SSLError):
        mirror.ask("https://zoo.test/a.bin")
    (mirror.folder / "url_map.json").write_text("{")
    assert_metrics(mirror, {"map_broken": 1, "intercept_failures_total": 1})

    (mirror.folder / "url_map.json").write_text("{}")
    assert_metrics(mirror, {"map_broken": 0})


def test_the_manual_and_the_alerts_name_the_real_metrics(fleet):
    [mirror] = fleet.start(1, "--max-size", "1G")
    real = set(re.findall(r"^# TYPE modelmirror_(\w+)", page_of(mirror), re.M))
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    table = manual.partition("| Metric |")[2].partition("\n\n")[0]

    assert set(re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (.*?) \|", table, re.M)))) == real
    assert set(re.findall(r"modelmirror_(\w+)", ALERTS.read_text())) <= real


def test_promtool_accepts_the_alerts_and_each_fires_when_it_should():
    cases = ROOT / "tests" / "monitor" / "alerts_test.yml"
    for words in ("check", "rules", ALERTS), ("test", "rules", cases):
        outcome = promtool(*words)
        assert outcome.returncode == 0, outcome.stdout
    assert re.findall(r"alertname: (\w+)", cases.read_text()) == re.findall(
        r"alert: (\w+)", ALERTS.read_text())


def test_metrics_are_for_clients_and_the_admin_and_readiness_for_anyone(mirror):
    mirror.start("--client-token", TOKEN, "--allow-client", "127.0.0.1")
    stranger = {"source": "127.0.0.2"}

    assert mirror.ask("/metrics").status == 401
    assert mirror.ask("/metrics", token="wrong").status == 401
    assert mirror.ask("/metrics", token=TOKEN).status == 200
    assert mirror.ask(f"/t/{TOKEN}/metrics").status == 200
    assert mirror.ask("/metrics", token=TOKEN, **stranger).status == 403
    assert mirror.ask("/metrics", token=ADMIN_TOKEN, **stranger).status == 200
    assert mirror.ask("/readyz", **stranger).status == 200
    assert mirror.ask("/metrics", "POST", token=TOKEN).status == 405


def test_is_not_ready_while_its_catalog_is_gone(mirror):
    mirror.start()
    assert mirror.ask("/readyz").body == b"ok\n"

    (mirror.data / "catalog.sqlite").rename(mirror.data / "away")
    assert eventually(lambda: mirror.ask("/readyz").status == 503)
    assert str(mirror.data).encode() not in mirror.ask("/readyz").body
    assert mirror.ask("/healthz").status == 200
    assert scrape(mirror)["ready"] == 0
    assert mirror.log().count("error: not ready: ") == 1

    (mirror.data / "away").rename(mirror.data / "catalog.sqlite")
    assert eventually(lambda: mirror.ask("/readyz").status == 200)


def test_is_not_ready_while_it_drains(mirror, upstream):
    mirror.start("--drain-timeout", "1m", url_map=RULES)
    gate = upstream.hold_files_at(SIZE // 2)
    response = mirror.begin("/https/zoo.test/a.bin")
    assert mirror.fetch("/readyz")

    mirror.signal(signal.SIGTERM)
    assert eventually(lambda: not mirror.fetch("/readyz"))
    gate.opened.set()
    assert finish(response).body == content("a", SIZE)


def test_every_line_is_a_json_object_without_secrets(mirror, upstream):
    odd = b'"\\\xff\xc2\x85\xe2\x80\xa8'
    upstream.sites["hub.test"] = lambda request: Response(
        302, {"Location": "ftp://" + odd.decode("latin-1") + "?signature=hush"})
    mirror.start("--log-format", "json", "--client-token", TOKEN, *GIVE_UP_SOON, url_map=RULES)
    prefix = f"/t/{TOKEN}"
    assert mirror.fetch(f"/j/night%22ly{prefix}/https/zoo.test/a.bin?token=hush", token="hush")
    assert mirror.ask(f"{prefix}/https/hub.test/a.bin").status == 502
    for request in [b"GET /" + odd + b" HTTP/1.1\r\nHost: x\r\nX-Modelmirror-Job: " + odd + b"\r\n",
                    b"GET " + prefix.encode() + b"/https/zoo.test/" + odd + b" HTTP/1.0\r\n",
                    b"GET http://user:hush@zoo.test/ HTTP/1.0\r\n", b"\x00\x1b" + odd + b"\r\n"]:
        assert send_raw(mirror, request).startswith(b"HTTP/1.1 4")
    (mirror.folder / "url_map.json").write_bytes(b'{"version": 1, "a\\nb\\u2028": ' + odd + b"}")
    assert eventually(lambda: "the last good map" in mirror.log())
    mirror.stop()

    assert mirror.log().isascii() and "hush" not in mirror.log() and TOKEN not in mirror.log()
    lines = [json.loads(line) for line in mirror.log().splitlines()]
    assert all({"time", "level", "message"} <= set(line) for line in lines)
    assert {line["level"] for line in lines} == {"info", "error"}
    requests = [line for line in lines if line["message"] == "request"]
    assert len(requests) == 7 and sum("cause" in line for line in requests) == 5
    [miss] = [line for line in requests if line["outcome"] == "miss"]
    assert miss["url"].startswith("https://zoo.test/a.bin?token=")
    assert miss.items() >= {"client": "127.0.0.1", "method": "GET", "status": 200, "bytes": SIZE,
                            "job": 'night"ly', "aborted": False}.items()


@pytest.mark.parametrize("mistake", [("--map", "missing.json"), ("--max-fills", "many")])
def test_a_failure_to_start_is_json_too(mirror, mistake):
    outcome = subprocess.run(mirror.serve_command("--log-format", "json", *mistake), text=True,
                             env=mirror.variables, capture_output=True, timeout=PATIENCE)

    assert outcome.returncode != 0
    line = json.loads(outcome.stderr)
    assert line["level"] == "error" and mistake[1] in line["message"]


def test_both_streams_on_one_slow_pipe_keep_their_lines_whole(mirror):
    command = mirror.serve_command("--log-format", "json", "--map", mirror.folder / "map.json")
    (mirror.folder / "map.json").write_text("{}")
    with subprocess.Popen(command, env=mirror.variables, bufsize=0, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as server:
        watchdog = threading.Timer(2 * PATIENCE, server.kill)
        watchdog.start()
        try:
            while b"listening on" not in (line := server.stdout.readline()):
                assert line
            for _ in range(40):
                mirror.ask("/" + "x" * 15_000)
            # The pipe is full, with the access log in the middle of a line.
            server.terminate()
            pieces = list(iter(lambda: server.stdout.read(64), b""))
        finally:
            watchdog.cancel()
            server.kill()

    lines = b"".join(pieces).split(b"\n")[:-1]
    assert any(json.loads(line)["message"].startswith("stopping") for line in lines)
    assert all(json.loads(line) for line in lines)
