"""Stand-ins for GitHub's and GitLab's runners, which run the steps of recipes/ as written."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml

from .basics import PATIENCE, sha256
from .mirror import BINARY, ROOT

RECIPES = ROOT / "recipes"
TOKEN = "token-of-the-tests"
_GH = """#!/bin/sh
[ "$GH_TOKEN" ] || exit 4
case "$1 $2" in
  "pr list") if [ -s "$REQUESTS" ]; then echo 7; fi; exit ;;
  "pr create") echo >>"$REQUESTS" ;;
  "pr edit") [ "$3" = 7 ] || exit 1 ;;
esac
for file; do :; done
cp "$file" "$REQUESTS.md"
"""


def _pairs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


class Service:
    """A repository with the recipe in it. Each job gets a new machine and a new clone."""

    def __init__(self, folder, upstream):
        self.folder, self.remote, self.checkout = folder, folder / "project.git", folder / "mine"
        self.log = ""
        self.caches = {}  # Folders by key, the latest last.
        (folder / "release/bin").mkdir(parents=True)
        (folder / "release/bin/modelmirror").symlink_to(BINARY)
        tarball = Path(shutil.make_archive(folder / "release", "gztar", folder, "release"))
        self.settings = {"MODELS_TARBALL": tarball.as_uri(),
                         "MODELS_TARBALL_SHA256": sha256(tarball.read_bytes())}
        self.tools = folder / "tools"
        self.tools.mkdir()
        self.variables = {
            "PATH": f"{self.tools}:{os.environ['PATH']}", "HOME": str(folder),
            "GIT_CONFIG_NOSYSTEM": "1", "MODELMIRROR_MIN_FREE": "1M",
            "MODELMIRROR_RETRY_WINDOW": "300ms", "MODELMIRROR_ALLOW_UPSTREAM": "127.0.0.1",
            "MODELMIRROR_CONNECT_TO": f":443:127.0.0.1:{upstream.port}",
            "MODELMIRROR_UPSTREAM_CA": str(upstream.identity.certificate)}
        shutil.copytree(RECIPES / "modelmirror", self.checkout / "ci/modelmirror")
        self.by_hand(f"git init -q -b main --bare {self.remote}; git init -q -b main;"
                     f"git remote add origin {self.remote};"
                     "git config user.name Ada; git config user.email ada@forge.test")

    def install(self, name, script):
        (self.tools / name).write_text(script)
        (self.tools / name).chmod(0o755)

    def shell(self, script, folder, variables):
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=variables,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=2 * PATIENCE)
        self.log = done.stdout
        print(done.stdout)  # pytest shows it if the test fails.
        return done.returncode == 0

    def by_hand(self, script):
        path = f"{self.folder}/release/bin:{self.variables['PATH']}"
        assert self.shell(script, self.checkout, {**self.variables, "PATH": path})
        return self.log

    def push(self, script):
        self.by_hand(script + "\ngit add -A; git commit -qm Change; git push -q origin main")

    def new_machine(self, branch):
        home = Path(tempfile.mkdtemp(dir=self.folder))
        self.by_hand(f"git clone -q --depth 1 -b {branch} file://{self.remote} {home}/work")
        return home / "work", {**self.variables, "HOME": str(home), "TMPDIR": str(home)}

    def save(self, key, path):
        self.caches.pop(key, None)
        self.caches[key] = shutil.copytree(path, tempfile.mkdtemp(dir=self.folder) + "/cache")

    def cached_files(self):
        latest = Path(list(self.caches.values())[-1])
        return {path.name for path in latest.glob("blobs/**/*") if path.is_file()}

    def close(self):
        pass


class GitHub(Service):
    def __init__(self, folder, upstream):
        super().__init__(folder, upstream)
        self.install("gh", _GH)
        self._requests = folder / "requests"
        self._requests.touch()
        self._inputs = {}
        self.variables["REQUESTS"] = str(self._requests)

    @property
    def requests(self):
        count = len(self._requests.read_text())
        return [self._requests.with_suffix(".md").read_text()] * count if count else []

    def use_runners_folder(self, folder):
        self._inputs["data-dir"] = str(folder)

    def test_main(self):
        return self._workflow("test.yml", "push", "main")

    def test_branch(self, branch="main"):
        return self._workflow("test.yml", "pull_request", branch)

    def update(self):
        return self._workflow("update-models.yml", "schedule", "main")

    def _workflow(self, name, event, branch):
        work, variables = self.new_machine(branch)
        # The real folder has the same path on every machine.
        temporary = self.folder / "runner"
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir()
        variables.update(GITHUB_EVENT_NAME=event, GITHUB_REF_NAME=branch, RUNNER_TEMP=temporary)
        context = {"github.token": TOKEN,
                   **{f"vars.{key}": value for key, value in self.settings.items()}}
        [job] = yaml.safe_load((RECIPES / "workflows" / name).read_text())["jobs"].values()
        return all(self._step(step, work, variables, context) for step in job["steps"])

    def _step(self, step, work, variables, context):
        def value_of(expression):
            return next(filter(None, (context.get(name.strip())
                                      for name in expression.split("||"))), "")

        def filled(fields):
            return {key: re.sub(r"\$\{\{(.*?)\}\}", lambda found: value_of(found[1]), value)
                    for key, value in fields.items()}

        if "if" in step:
            name, operator, _ = step["if"].split()
            if bool(value_of(name)) == (operator == "=="):
                return True
        given, uses, outputs = filled(step.get("with", {})), step.get("uses", ""), {}
        if uses.startswith("./"):
            action = yaml.safe_load((work / uses / "action.yml").read_text())
            given.update(self._inputs)
            inputs = {f"inputs.{key}": given.get(key, about["default"])
                      for key, about in action["inputs"].items()}
            variables["GITHUB_ACTION_PATH"] = work / uses
            return all(self._step(inner, work, variables, inputs)
                       for inner in action["runs"]["steps"])
        if uses.startswith("actions/cache/restore@"):
            matches = [key for prefix in given["restore-keys"].split()
                       for key in reversed(self.caches) if key.startswith(prefix)]
            if matches:
                shutil.copytree(self.caches[matches[0]], given["path"])
                outputs["cache-matched-key"] = matches[0]
        elif uses.startswith("actions/cache/save@"):
            if given["key"] not in self.caches:
                self.save(given["key"], given["path"])
        elif "run" in step:
            files = {name: work.parent / name
                     for name in ["GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT"]}
            for path in files.values():
                path.write_text("")
            if not self.shell(step["run"], work,
                              {**variables, **files, **filled(step.get("env", {}))}):
                return False
            variables.update(_pairs(files["GITHUB_ENV"]))
            variables["PATH"] = ":".join([*files["GITHUB_PATH"].read_text().split(),
                                          variables["PATH"]])
            outputs = _pairs(files["GITHUB_OUTPUT"])
        context.update({f"steps.{step.get('id')}.outputs.{key}": value
                        for key, value in outputs.items()})
        return True


class _MergeRequests(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _answer(self):
        requests = self.server.requests
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        call = self.command + urlsplit(self.path).path.removeprefix("/projects/3/merge_requests")
        is_valid = self.headers["PRIVATE-TOKEN"] == TOKEN and call in ("GET", "POST", "PUT/7")
        if is_valid and call == "POST" and form["target_branch"] == "main":
            requests.append(form["description"])
        if is_valid and call == "PUT/7":
            requests[0] = form["description"]
        self.send_response(200 if is_valid else 400)
        self.end_headers()
        self.wfile.write(json.dumps([{"id": 99, "iid": 7}] * len(requests)).encode())

    do_GET = do_POST = do_PUT = _answer


class GitLab(Service):
    """The project's own file is the one that the manual shows. Only main is protected."""

    def __init__(self, folder, upstream):
        super().__init__(folder, upstream)
        shown = re.search(r"```yaml\n(include:.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
        own = yaml.safe_load(shown[1])
        template = yaml.safe_load((self.checkout / own["include"][0]["local"]).read_text())
        self._jobs = {**template, **own}
        self._globals = {**template["variables"], **own["variables"]}
        self._api = HTTPServer(("127.0.0.1", 0), _MergeRequests)
        self.requests = self._api.requests = []
        threading.Thread(target=self._api.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._api.shutdown()
        self._api.server_close()

    def use_runners_folder(self, folder):
        self._globals["MODELMIRROR_DATA_DIR"] = str(folder)

    def test_main(self):
        self._job("modelmirror-store")
        return self._job("test")

    def test_branch(self, branch="main"):
        return self._job("test", branch, is_protected=False)

    def update(self):
        self._job("modelmirror-store")
        return self._job("modelmirror-update")

    def _job(self, name, branch="main", is_protected=True):
        job = {**self._jobs[self._jobs[name]["extends"]], **self._jobs[name]}
        work, variables = self.new_machine(branch)
        variables.update(
            {key: value.replace("$CI_PROJECT_DIR", str(work))
             for key, value in {**self._globals, **self.settings}.items()},
            CI_COMMIT_BRANCH=branch, CI_PROJECT_ID="3", CI_PROJECT_DIR=str(work),
            CI_PROJECT_URL=f"file://{self.folder}/project", MODELS_TOKEN=TOKEN,
            CI_API_V4_URL=f"http://127.0.0.1:{self._api.server_port}")
        caches = [((cache["key"], is_protected and not cache.get("unprotect")),
                   work / cache["paths"][0], cache["policy"])
                  for cache in (job["cache"] if isinstance(job["cache"], list) else [job["cache"]])]
        for key, path, policy in caches:
            if "pull" in policy and key in self.caches:
                shutil.copytree(self.caches[key], path)
        has_passed = self.shell("\n".join(job["before_script"] + job["script"]), work, variables)
        for key, path, policy in caches:
            if "push" in policy and has_passed and path.exists():
                self.save(key, path)
        return has_passed
