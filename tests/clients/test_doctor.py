"""`doctor` names each fault, and its fix mends it for a real client."""

import json
import re
import shutil
import socket
import subprocess
import sys

import pytest

from support.basics import content, eventually
from support.download import COMMANDS, FILE, PATH, RULES
from support.hub_client import Raised
from support.installed import program
from support.job import PROXY_VARIABLES, Job
from support.mirror import BINARY, ROOT
from support.upstream import Response

MODEL = content("model", 50_000)
TOKEN = "client-token-of-the-tests"
STALE = "stale-token-of-the-tests"
CA_VARIABLES = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
                "NODE_EXTRA_CA_CERTS", "WGETRC"]
CURL, WGET, REQUESTS, URLLIB = "curl -C -", "wget -c", "resume.py on 3.13", "read loop"


class Runner(Job):
    """Its URLs name a closed port, so a download works only through the mirror."""

    def __init__(self, mirror, place, flags, token):
        self.place = place
        mirror.start(*flags, *(["--client-token", token] if token else []), url_map={
            "mappings": {f"{scheme}://{place}{path}": f"https://zoo.test{PATH}"
                         for scheme in ["http", "https"]
                         for path in [PATH, "/repo/info/refs?service=git-upload-pack"]},
            "presets": ["models"], **RULES})
        super().__init__(mirror)
        self.source_env_sh(f"/t/{token}" if token else "")
        self.change(no_proxy="localhost,127.0.0.1", NO_PROXY="localhost,127.0.0.1")

    def change(self, *unset, **values):
        for name in unset:
            del self.variables[name]
        self.variables.update({name: str(value) for name, value in values.items()})
        return self

    def downloads(self, client, scheme="https"):
        (self.home / FILE).unlink(missing_ok=True)
        outcome = self.run(*COMMANDS[client](f"{scheme}://{self.place}{PATH}", self))
        return (outcome.returncode == 0 and (self.home / FILE).exists()
                and (self.home / FILE).read_bytes() == MODEL)


def doctor(job, *words):
    outcome = job.run(BINARY, "doctor", *words)
    outcome.text = outcome.stdout + outcome.stderr
    assert TOKEN not in outcome.text and STALE not in outcome.text
    return outcome


def mend(job, says, *words, shell="sh"):
    """Pastes what doctor prints, after which it must find nothing."""
    outcome = doctor(job, *words)
    assert outcome.returncode == 1 and says in outcome.stdout, outcome.text
    job.source(outcome.stdout.partition("paste:\n")[2], shell)
    outcome = doctor(job, *words)
    assert outcome.returncode == 0, outcome.text


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.2", 0))
        yield "%s:%d" % holder.getsockname()


@pytest.fixture
def new_runner(mirror, zoo, closed_port):
    zoo.files[PATH] = MODEL
    return lambda *flags, token=None: Runner(mirror, closed_port, flags, token)


@pytest.mark.parametrize("token", [None, TOKEN])
def test_env_sh_leaves_no_fault_and_upstream_is_not_asked(mirror, upstream, token):
    mirror.start(*(["--client-token", token] if token else []))
    outcome = doctor(Job(mirror).source_env_sh(f"/t/{token}" if token else ""))

    assert outcome.returncode == 0 and "No faults found." in outcome.stdout, outcome.text
    assert not upstream.requests


@pytest.mark.parametrize("token", [None, TOKEN])
def test_sets_a_bare_runner_up(new_runner, mirror, token):
    runner = new_runner(token=token).change(*PROXY_VARIABLES, *CA_VARIABLES, "HF_ENDPOINT")
    runner.change(no_proxy="*", MODELMIRROR_CLIENT_TOKEN=token or "")
    assert doctor(runner).returncode == 2

    mend(runner, "no variable sends clients to this mirror", mirror.url)
    # /env.sh keeps all of loopback from the proxy, so this goes by name.
    runner.succeed("curl", "-fsS", "-O", f"https://zoo.test{PATH}")
    assert (runner.home / FILE).read_bytes() == MODEL


@pytest.mark.parametrize("client, scheme", [(CURL, "http"), (WGET, "https"), ("aria2", "https")])
def test_mends_a_proxy_in_the_wrong_case(new_runner, client, scheme):
    runner = new_runner(token=TOKEN).change("http_proxy", "https_proxy")
    assert not runner.downloads(client, scheme)
    mend(runner, f"{scheme.upper()}_PROXY is in the wrong case")
    assert runner.downloads(client, scheme)


@pytest.mark.parametrize("value, says", [
    (f"http://job:{STALE}@MIRROR", "has a token that the mirror refuses"),
    ("http://MIRROR", "lacks the client token"),
    (f"http://{TOKEN}@MIRROR", "lacks the client token"),
    (f"http://:{TOKEN}@MIRROR", "has no user name"),
    (f"https://job:{TOKEN}@MIRROR", "but the mirror speaks http"),
    (f"http://job:{STALE}@ELSEWHERE", "names http://127.0.0.2"),
    (f"http://job:{STALE}", "is not an http or https URL")])
def test_mends_a_wrong_proxy(new_runner, mirror, value, says):
    runner = new_runner(token=TOKEN)
    value = value.replace("MIRROR", f"127.0.0.1:{mirror.port}").replace("ELSEWHERE", runner.place)
    runner.change(https_proxy=value, HTTPS_PROXY=value)
    assert not runner.downloads(URLLIB if ":" + TOKEN in value and "//:" in value else REQUESTS)
    mend(runner, says)
    assert runner.downloads(REQUESTS) and runner.downloads(URLLIB)


def test_a_fix_takes_the_token_from_a_variable(new_runner, mirror):
    runner = new_runner(token=TOKEN)
    runner.change(**{name: value.replace(TOKEN, STALE) for name, value in runner.variables.items()})
    assert "put it in MODELMIRROR_CLIENT_TOKEN" in doctor(runner).stdout
    pasted = runner.run("sh", "-c", doctor(runner, "--shell").stdout)
    assert pasted.returncode != 0 and "set it to the client token" in pasted.stderr
    assert "refuses MODELMIRROR_CLIENT_TOKEN" in doctor(
        runner.change(MODELMIRROR_CLIENT_TOKEN=STALE)).stdout
    assert not runner.downloads(CURL)

    mend(runner.change(MODELMIRROR_CLIENT_TOKEN=TOKEN), "HF_ENDPOINT has a token that the mirror")
    assert runner.downloads(CURL)
    assert "refuses the token in the URL" in doctor(runner, f"{mirror.url}/t/{STALE}").stdout
    assert TOKEN not in mirror.log() and STALE not in mirror.log()


def test_mends_the_scheme_of_the_variable_that_names_the_mirror(new_runner):
    runner = new_runner(token=TOKEN).change("HF_ENDPOINT")
    runner.change(https_proxy=runner.variables["https_proxy"].replace("http:", "https:"))
    assert not runner.downloads(CURL)
    mend(runner, "the mirror speaks http,")
    assert runner.downloads(CURL)


def test_a_mirror_that_speaks_tls(mirror):
    certificate, key = mirror.folder / "listener.pem", mirror.folder / "listener.key"
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-subj", "/CN=mirror", "-newkey", "ec",
                    "-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-out", certificate, "-keyout", key], check=True, capture_output=True)
    mirror.start("--tls-cert", certificate, "--tls-key", key)
    job = Job(mirror)
    job.variables["HF_ENDPOINT"] = f"{mirror.url}/hf"

    job.source(doctor(job, "--shell").stdout)
    assert job.variables["HF_ENDPOINT"] == f"https://127.0.0.1:{mirror.port}/hf"
    outcome = doctor(job)
    assert outcome.returncode == 3 and "CA in SSL_CERT_FILE" in outcome.stderr
    job.variables["SSL_CERT_FILE"] = str(certificate)
    assert doctor(job).returncode == 0


@pytest.mark.parametrize("client, unset, says", [
    (REQUESTS, ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"], "REQUESTS_CA_BUNDLE is not set"),
    (URLLIB, ["SSL_CERT_FILE"], "SSL_CERT_FILE is not set"),
    (CURL, CA_VARIABLES, "curl will not trust"),
    (WGET, ["WGETRC"], "wget will not trust"),
    (WGET, CA_VARIABLES, "wget will not trust")])
def test_mends_an_untrusted_ca(new_runner, client, unset, says):
    runner = new_runner().change(*unset)
    assert not runner.downloads(client)
    mend(runner, says)
    assert runner.downloads(client)


def test_mends_the_ca_for_git(new_runner, zoo):
    runner = new_runner().change("GIT_SSL_CAINFO")
    zoo.files[PATH] = b"1" * 40 + b"\trefs/heads/main\n"
    words = [program("git"), "ls-remote", f"https://{runner.place}/repo"]
    assert "certificate" in runner.run(*words).stderr
    mend(runner, "git will not trust")
    assert "certificate" not in runner.run(*words).stderr
    assert eventually(lambda: "git-upload-pack 200 miss" in runner.mirror.log())


def test_mends_the_ca_for_node(new_runner):
    runner = new_runner().change("NODE_EXTRA_CA_CERTS", "NODE_USE_ENV_PROXY")
    # Debian's Node knows no proxy, so the script opens the tunnel.
    words = [program("node"), "-e", f"""
        require("http").request({{port: {runner.mirror.port}, host: "127.0.0.1", method: "CONNECT",
                                  path: "huggingface.co:443"}}).on("connect", (_, socket) =>
          require("tls").connect({{socket, servername: "huggingface.co"}}, () => process.exit())
        ).end()"""]
    assert "certificate" in runner.run(*words).stderr
    mend(runner, "Node will not trust")
    runner.succeed(*words)
    assert runner.variables["NODE_USE_ENV_PROXY"] == "1"


@pytest.mark.parametrize("version", ["current", "hub-0.36"])
def test_mends_the_ca_for_huggingface_hub(mirror, model, new_client, version):
    mirror.start()
    client = new_client(f"{version} by proxy")
    variables = client.job.variables
    # Each gets the other's variable.
    variables["SSL_CERT_FILE" if variables.pop("REQUESTS_CA_BUNDLE", None)
              else "REQUESTS_CA_BUNDLE"] = variables.pop("SSL_CERT_FILE", str(mirror.ca))
    with pytest.raises(Raised, match="CERTIFICATE_VERIFY_FAILED"):
        client.call("model_info", "acme/tiny")
    client.close()

    mended = new_client(f"{version} by proxy")
    mended.job.variables = variables
    mend(mended.job, "will not trust the mirror")
    assert mended.file("acme/tiny", "config.json") == b'{"model_type": "tiny"}\n'


def test_mends_a_bundle_from_before_a_rotation_and_keeps_its_roots(new_runner, mirror, upstream):
    runner = new_runner()
    own = runner.home / "it's $(touch pwned) `touch pwned`\n.pem"
    own.write_text(mirror.ca.read_text() + upstream.identity.certificate.read_text().strip())
    runner.change(CURL_CA_BUNDLE=own)
    assert mirror.command("ca", "rotate").returncode == 0
    assert not runner.downloads(CURL)

    mend(runner, "lacks its current CA", shell="bash")
    assert runner.downloads(CURL) and runner.downloads(WGET) and runner.downloads(REQUESTS)
    runner.succeed("curl", "-fsS", "--noproxy", "*", "-o", FILE, f"https://zoo.test{PATH}",
                   "--connect-to", f"::127.0.0.1:{upstream.port}")
    assert not (runner.home / "pwned").exists()


def test_mends_a_ca_file_that_is_missing_or_hides_the_other_roots(new_runner, mirror):
    runner = new_runner().change(SSL_CERT_FILE=mirror.ca, CURL_CA_BUNDLE="missing.pem")
    count = [sys.executable, "-c", "import os, ssl; print(len(ssl.create_default_context("
             "cafile=os.environ['SSL_CERT_FILE']).get_ca_certs()))"]
    assert int(runner.succeed(*count).stdout) == 1 and not runner.downloads(CURL)
    assert "missing.pem, which gives no certificates" in doctor(runner).stdout

    mend(runner, "SSL_CERT_FILE has nothing but its CA")
    assert int(runner.succeed(*count).stdout) > 1 and runner.downloads(CURL)


def test_accepts_a_folder_of_certificates(new_runner, mirror):
    runner = new_runner().change("SSL_CERT_FILE")
    runner.change(SSL_CERT_DIR=runner.home)
    assert doctor(runner).returncode == 1 and not runner.downloads(URLLIB)

    shutil.copy(mirror.ca, runner.home)
    runner.succeed("openssl", "rehash", runner.home)
    assert doctor(runner).returncode == 0 and runner.downloads(URLLIB)


def test_a_fix_that_cannot_fetch_the_ca_changes_nothing(new_runner, mirror):
    runner = new_runner().change(*CA_VARIABLES)
    lines = doctor(runner, "--shell").stdout
    mirror.stop()

    # As when it is pasted: an interactive shell goes on after a line that fails.
    pasted = subprocess.run(["bash", "--norc", "-i"], input=lines + "env\n", env=runner.variables,
                            text=True, capture_output=True, start_new_session=True, timeout=30)
    assert "HF_ENDPOINT=" in pasted.stdout
    assert not [name for name in CA_VARIABLES if name in pasted.stdout]


@pytest.mark.parametrize("entry", ["*", "127.0.0.2"])
def test_mends_a_no_proxy_that_covers_a_download(new_runner, entry):
    runner = new_runner().change(no_proxy=entry)
    runner.change(NO_PROXY=f"keep.test,$(touch pwned)';,job:{STALE}@x.test,a\nb")
    assert not runner.downloads(CURL)

    mend(runner, f"no_proxy has {entry}, so downloads", "--host", "127.0.0.2")
    assert runner.downloads(CURL)
    assert runner.variables["no_proxy"] == "keep.test,$(touch pwned)';,localhost,127.0.0.1"


def test_mends_a_no_proxy_that_sends_loopback_to_the_mirror(new_runner, mirror):
    runner = new_runner().change("no_proxy")
    words = [program("wget"), "-S", "--tries=1", "-O", FILE,
             f"http://127.0.0.1:{mirror.upstream.port}/"]
    assert "Proxy request sent" in runner.run(*words).stderr
    mend(runner, "NO_PROXY is in the wrong case")
    assert "HTTP request sent" in runner.run(*words).stderr


@pytest.mark.parametrize("changes, says, was_broken", [
    ({"HF_ENDPOINT": "MIRROR"}, "does not have the form", True),
    ({"HF_ENDPOINT": "MIRROR/hf"}, "lacks the client token", True),
    ({"no_proxy": "localhost,127.0.0.1,[::1]"}, "crashes huggingface_hub", True),
    # Before the fix, this one would go to the real Hub.
    ({"HF_ENDPOINT": None, "no_proxy": ".huggingface.co"}, "from huggingface.co go past", False)])
def test_mends_the_way_to_the_hub(new_runner, mirror, model, new_client, changes, says, was_broken):
    runner = new_runner(token=TOKEN).change(MODELMIRROR_CLIENT_TOKEN=TOKEN)
    runner.change(*[name for name, value in changes.items() if value is None],
                  **{name: value.replace("MIRROR", mirror.url)
                     for name, value in changes.items() if value})

    def fetch():
        client = new_client("current by endpoint")
        client.job.variables = runner.variables
        return client.file("acme/tiny", "config.json")

    if was_broken:
        with pytest.raises(Raised):
            fetch()
    mend(runner, says)
    assert fetch() == b'{"model_type": "tiny"}\n'


def test_leaves_another_proxy_alone_and_keeps_the_endpoint_from_it(mirror, model, new_client):
    mirror.start()
    client = new_client("current by endpoint")
    variables = client.job.variables
    other = variables["https_proxy"]
    variables.update(hf_endpoint=variables.pop("HF_ENDPOINT"), no_proxy="", NO_PROXY="")

    mend(client.job, "hf_endpoint is in the wrong case")
    assert client.job.variables["https_proxy"] == other
    assert client.file("acme/tiny", "config.json") == b'{"model_type": "tiny"}\n'


def test_sends_no_token_to_a_server_that_is_not_a_mirror(mirror, upstream):
    place = f"127.0.0.1:{upstream.port}"
    upstream.sites[place] = lambda request: Response(200, {}, b"hello")
    job = Job(mirror)
    job.variables.update(https_proxy=f"http://job:{STALE}@{place}", MODELMIRROR_CLIENT_TOKEN=TOKEN)
    outcome = doctor(job)

    assert outcome.returncode == 3 and "not as a mirror does" in outcome.stderr
    [request] = upstream.requests
    assert request.path == "/" and not [name for name in request.headers if "Authoriz" in name]


def test_tells_a_mirror_that_is_down_closed_or_not_ready(new_runner, mirror):
    runner = new_runner(token=TOKEN)
    (mirror.data / "catalog.sqlite").rename(mirror.data / "away")
    outcome = doctor(runner, "--json")
    assert outcome.returncode == 3
    assert {"kind": "mirror", "fault": True}.items() <= json.loads(
        outcome.stdout)["findings"][0].items()
    (mirror.data / "away").rename(mirror.data / "catalog.sqlite")

    mirror.start("--allow-client", "127.0.0.2")
    outcome = doctor(runner)
    assert outcome.returncode == 3 and "--allow-client" in outcome.stderr

    mirror.stop()
    outcome = doctor(runner, "--shell")
    assert (outcome.returncode, outcome.stdout) == (3, "false\n")
    assert "cannot reach the mirror" in outcome.stderr and "from HF_ENDPOINT" in outcome.stderr
    assert doctor(runner, f"http://job:{TOKEN}").returncode == 2


def test_the_manual_quotes_real_errors():
    sources = "".join(path.read_text() for folder in ["server", "config"]
                      for path in (ROOT / folder).rglob("*.cpp"))
    sources = re.sub(r'\{(\d{3}),\s+"', r"\1 ", sources)
    manual = (ROOT / "docs" / "troubleshooting.md").read_text().partition("## A client fails")[2]
    quoted = re.findall(r"`(.*?)`", " ".join(re.findall(r"^\| (.*?) \|", manual, re.M)))

    assert len(quoted) > 20
    assert [text for text in quoted if text not in sources] == []
