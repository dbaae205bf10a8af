"""`cmake --install`, the .deb and the tarball, made from the build that has the binary."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import installed, mirror as mirror_module
from support.basics import content
from support.manual import scripts_of
from support.mirror import BINARY, ROOT

BUILD = BINARY.parent
MODEL = content("packaged", 300_000)
URL = "https://zoo.test/model.bin"

pytestmark = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(),
                                reason="a build folder that makes packages")


def output_of(*words, **options):
    outcome = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def require_debian_libraries():
    installed.program("dpkg-shlibdeps")
    installed.program("file")
    if re.search(r"=> /(?!lib|usr/lib)", output_of("ldd", BINARY)):
        pytest.skip("a build with Debian's libraries alone")


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    yield prefix / "share"
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    require_debian_libraries()
    folder = tmp_path_factory.mktemp("deb")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    [package] = folder.glob("*.deb")
    output_of("dpkg-deb", "--raw-extract", package, folder / "root")
    yield package
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The tarball, unpacked as the manual says, into a home with an awkward name."""
    require_debian_libraries()
    folder = tmp_path_factory.mktemp("tarball")
    output_of(ROOT / "packaging/tarball/make", BUILD, folder)
    [script] = [script for script in scripts_of("docs/deploying.md") if "tar -xzf" in script]
    printed = output_of("bash", "-ec", script, cwd=folder, env={**os.environ, "HOME": str(folder)})
    assert printed == output_of(BINARY, "--version")
    yield (folder / "modelmirror").rename(folder / "moved: a b")
    shutil.rmtree(folder)


def names_in_help(*words):
    text = output_of(BINARY, *words, "--help")
    return set(re.findall(r"^  (?:-\w,)?((?:--)?[a-z][a-z0-9-]*) ", text, re.MULTILINE))


def test_the_man_page_has_every_command_and_setting(share):
    shown = subprocess.run([installed.program("man"), "--warnings", "-l",
                            share / "man/man1/modelmirror.1"], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "")
    wanted = names_in_help() | names_in_help("serve") | names_in_help("map", "check")
    assert {"serve", "--data-dir", "--fetch"} <= wanted <= set(re.findall(r"[\w-]+", shown.stdout))


COMPLETERS = {
    "bash": ["--norc", "-c", '''source "$0/bash-completion/completions/modelmirror"
        read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _modelmirror modelmirror "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s\\n' "${COMPREPLY[@]}"'''],
    "fish": ["--no-config", "-c", """source $argv[1]/fish/vendor_completions.d/modelmirror.fish
        complete -C $argv[2] | cut -f1"""],
    # zsh completes only at a terminal: type the line and a tab, and have it print the result.
    "zsh": ["-fc", '''zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "fpath+=($0/zsh/site-functions); autoload compinit; compinit -u -D"
        zpty -w shell 'modelmirror() { print "<${@[-1]}>" }'
        zpty -w shell "$1"$'\\t'
        zpty -r shell seen '*<[-a-z]*>*'; print -r -- ${${seen##*<}%%>*}'''],
}


@pytest.mark.parametrize("shell", COMPLETERS)
@pytest.mark.parametrize("typed, word", [("ser", "serve"), ("map imp", "import"),
                                         ("map check --fe", "--fetch"),
                                         ("serve --strict --allow-up", "--allow-upstream")])
def test_a_shell_completes(share, shell, typed, word):
    printed = output_of(installed.program(shell), *COMPLETERS[shell], share, f"modelmirror {typed}")
    assert printed.strip().rstrip("=") == word


def test_the_deb_serves_with_its_own_settings(deb, mirror, zoo, monkeypatch):
    root = deb.parent / "root"
    monkeypatch.setattr(mirror_module, "BINARY", root / "usr/bin/modelmirror")
    zoo.files["/model.bin"] = MODEL
    mirror.start("--config", root / "etc/modelmirror/config.json")
    assert mirror.fetch("/https/zoo.test/model.bin") == MODEL


def test_the_deb_names_its_libraries_and_keeps_edited_settings(deb):
    root = deb.parent / "root"
    assert "libcurl4" in output_of("dpkg-deb", "--field", deb, "Depends")
    settings = {f"/{path.relative_to(root)}" for path in (root / "etc/modelmirror").iterdir()}
    assert set((root / "DEBIAN/conffiles").read_text().split()) == settings


def test_the_deb_passes_lintian(deb):
    output_of(installed.program("lintian"), "--fail-on", "error,warning", deb)


def test_the_service_is_valid_and_confined(deb, tmp_path):
    analyze = installed.program("systemd-analyze")
    root = deb.parent / "root"
    unit = tmp_path / "modelmirror.service"
    text = (root / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=", f"ExecStart={root}"))
    output_of(analyze, "verify", "--man=no", "--recursive-errors=no", unit)
    output_of(analyze, "security", "--offline=yes", "--threshold=15", unit)


@pytest.fixture
def empty_root(unpacked, tmp_path):
    """Holds the tarball at /opt, and nothing else: no /proc, /dev, /etc or libraries."""
    root = tmp_path / "root"
    shutil.copytree(unpacked, root / "opt")
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("roots", ["opt/share/modelmirror/roots.pem",
                                   "etc/pki/tls/certs/ca-bundle.crt"])
def test_the_tarball_downloads_in_an_empty_root(empty_root, upstream, zoo, roots):
    unshare = ["unshare", *(["--map-root-user"] if os.geteuid() else [])]
    may = subprocess.run([*unshare, "--root=/", "true"], capture_output=True).returncode == 0
    installed.permission("the right to change the root", may)
    zoo.files["/model.bin"] = MODEL
    (empty_root / "etc").mkdir()
    (empty_root / "etc/hosts").write_text("127.0.0.1 origin.test\n")
    (empty_root / "tmp").mkdir()
    program = "/opt/bin/modelmirror"
    job = [*unshare, f"--root={empty_root}", program, "run", "--data-dir", "/data",
           "--min-free", "1M", "--allow-upstream", "127.0.0.1", "--retry-window", "300ms",
           "--connect-to", f"::origin.test:{upstream.port}", "--", program, "get", URL]
    variables = {"PATH": os.environ["PATH"], "HOME": "/"}

    distrusted = subprocess.run(job, env=variables, capture_output=True, text=True, timeout=600)
    assert "self-signed certificate" in distrusted.stderr

    (empty_root / roots).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(upstream.identity.certificate, empty_root / roots)
    output_of(*job, env=variables)
    assert (empty_root / "model.bin").read_bytes() == MODEL


def test_the_tarball_leaves_a_job_its_own_libraries(unpacked, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(unpacked / "bin/modelmirror")
    printed = output_of(link, "run", "--data-dir", tmp_path / "data", "--", "sh", "-c",
                        'echo "$LD_LIBRARY_PATH"; cat /proc/$PPID/maps',
                        env={**os.environ, "LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"})
    inherited, _, maps = printed.partition("\n")
    assert inherited == "/usr/lib/x86_64-linux-gnu"
    libraries = {Path(name) for name in re.findall(r" (/.*\.so\b.*)", maps)}
    assert {library.parent for library in libraries} == {unpacked / "lib"}


def test_the_tarball_has_the_licences_of_its_libraries(unpacked):
    notices = unpacked / "share/doc/modelmirror/third-party"
    listed = re.findall(r"^(\S+): \S+=", (notices / "README").read_text(), re.MULTILINE)
    assert {"libc6", "libcurl4", "ca-certificates"} <= set(listed)
    assert all((notices / f"{package}.copyright").stat().st_size for package in listed)
