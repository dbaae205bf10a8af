"""Real git repositories behind `git http-backend`, with logins and an LFS API."""

import json
import os
import re
import subprocess

from .basics import PATIENCE, sha256
from .front import FORGES, USER, user_of
from .installed import program
from .repo import LFS_SUFFIXES, Blob
from .upstream import Response

LFS_TYPE = "application/vnd.git-lfs+json"
ATTRIBUTES = "".join(f"*{suffix} filter=lfs diff=lfs merge=lfs -text\n" for suffix in LFS_SUFFIXES)
_PATH = (r"^/(?P<name>.+?)(?:\.git)?/"
         r"(?P<route>info/refs|git-upload-pack|git-receive-pack|info/lfs/.+)$")


def _git(*words, given=b"", **variables):
    return subprocess.run(
        [program("git"), *words], input=given, stdout=subprocess.PIPE, timeout=PATIENCE,
        check="http-backend" not in words,
        env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **variables}).stdout


def _data(value):
    return b"data %d\n%s\n" % (len(value), value)


class Repository:
    """Files with one of LFS_SUFFIXES go to LFS."""

    def __init__(self, folder, name, is_private):
        self.name = name
        self.is_private = is_private
        self.objects = {}  # LFS's, by hash.
        self._folder = folder / f"{name}.git"
        self._branches = set()
        _git("init", "--quiet", "--bare", "--template=", "--initial-branch=main", self._folder)

    def git(self, *words, given=b""):
        return _git("-C", self._folder, *words, given=given).decode().strip()

    def commit(self, files, branch="main", submodules=()):
        """Adds or replaces files, and returns the commit. A new branch starts from main."""
        script = (f"commit refs/heads/{branch}\nmark :1\n"
                  "committer Ada <ada@forge.test> 1700000000 +0000\n").encode() + _data(b"Update")
        if self._branches:
            parent = branch if branch in self._branches else "main"
            script += f"from refs/heads/{parent}^0\n".encode()
        for path, data in {".gitattributes": ATTRIBUTES.encode(), **files}.items():
            blob = Blob.of(path, data)
            if blob.sha256:
                self.objects[blob.sha256], data = data, blob.pointer
            script += f"M 100644 inline {path}\n".encode() + _data(data)
        for path, commit in dict(submodules).items():
            script += f"M 160000 {commit} {path}\n".encode()
        self._branches.add(branch)
        return self.git("fast-import", "--quiet", given=script + b"\nget-mark :1\n")

    def tag(self, name, commit):
        self.git("-c", "user.name=Ada", "-c", "user.email=ada@forge.test",
                 "tag", "--force", "--message", name, name, commit)

    def rewrite(self, files):
        """Replaces the whole history with one commit, and forgets the old objects."""
        for ref in self.git("for-each-ref", "--format=%(refname)").split():
            self.git("update-ref", "-d", ref)
        self._branches.clear()
        self.objects.clear()
        commit = self.commit(files)
        self.git("gc", "--quiet", "--prune=now")
        return commit


class HubRepository:
    """A model that the Hub's API and git agree about."""

    def __init__(self, forge, hub, name):
        self._by_git = forge.add(name)
        self._by_api = hub.add(name, {".gitattributes": ATTRIBUTES.encode()})

    def commit(self, files):
        commit, model = self._by_git.commit(files), self._by_api
        model.commits[commit] = model.commits.pop(model.commit(files))
        model.refs["main"] = commit
        return commit


class Forge:
    """Every host in FORGES has the same repositories. Only USER may write."""

    def __init__(self, front, folder):
        self.speaks_version_2 = True
        self._front = front
        self._folder = folder / "forge"
        self._repositories = {}
        front.mount(FORGES, _PATH, self._answer)

    def add(self, name, is_private=False):
        self._repositories[name] = Repository(self._folder, name, is_private)
        return self._repositories[name]

    def _answer(self, request):
        name, route = re.search(_PATH, request.path).groups()
        batch = json.loads(request.body) if route == "info/lfs/objects/batch" else {}
        is_write = ("git-receive-pack" in request.target or request.method == "PUT"
                    or batch.get("operation") == "upload")
        repository = self._repositories.get(name)
        if not repository or ((is_write or repository.is_private) and user_of(request) != USER):
            challenge = {"WWW-Authenticate": 'Basic realm="forge"'}
            return Response(404) if user_of(request) else Response(401, challenge)
        if batch:
            objects = [{**asked, **self._actions(request, repository, asked["oid"], is_write)}
                       for asked in batch["objects"]]
            return Response(200, {"Content-Type": LFS_TYPE},
                            json.dumps({"transfer": "basic", "objects": objects}).encode())
        if request.method == "PUT":
            repository.objects[sha256(request.body)] = request.body
            return Response(200)
        return Response(404) if "lfs" in route else self._backend(request, name, route)

    def _actions(self, request, repository, oid, is_write):
        if is_write:
            upload = {"href": f"https://{request.host}/{repository.name}.git/info/lfs/put/{oid}",
                      "header": {"Authorization": request.headers["Authorization"]}}
            return {} if oid in repository.objects else {"actions": {"upload": upload}}
        if oid not in repository.objects:
            return {"error": {"code": 404, "message": "Object does not exist"}}
        link = {"href": self._front.link_to(repository.objects[oid]), "expires_in": 600}
        return {"authenticated": True, "actions": {"download": link}}

    def _backend(self, request, name, route):
        field = request.headers.get
        printed = _git(
            "-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true",
            "http-backend", given=request.body,
            GIT_PROJECT_ROOT=str(self._folder), GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=field("Git-Protocol", "") if self.speaks_version_2 else "",
            REQUEST_METHOD=request.method, PATH_INFO=f"/{name}.git/{route}",
            QUERY_STRING=request.target.partition("?")[2], REMOTE_USER=user_of(request) or "",
            CONTENT_TYPE=field("Content-Type", ""),
            HTTP_CONTENT_ENCODING=field("Content-Encoding", ""))
        head, _, body = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return Response(int(headers.pop("Status", "200").split()[0]), headers, body,
                        is_chunked=True)
