"""A stand-in for the Hugging Face Hub and its CDN.

A git file is a relative 307 to /api/resolve-cache. An LFS file is a 302 to a signed URL on another
host, and only that 302 has its commit, hash and size.
"""

import json
import re
import secrets
from urllib.parse import parse_qs, quote, unquote, urlencode

from .basics import sha256, with_a_wrong_byte
from .repo import Repo
from .upstream import Response, file_response

CDN = "us.aws.cdn.hf.co"
XET_STORAGE = "https://cas-server.xethub.hf.co"

_KIND = r"(?P<kind>model|dataset|space)s"
_NAME = r"(?P<name>[^/]+(?:/[^/]+)?)"
_REST = r"(?:/(?P<revision>[^/]+)(?:/(?P<path>.*))?)?"
_ROUTES = [re.compile(route) for route in [
    rf"/api/(?P<action>resolve-cache)/{_KIND}/{_NAME}/(?P<revision>[0-9a-f]{{40}})/(?P<path>.+)",
    rf"/api/{_KIND}/{_NAME}/(?P<action>revision|tree|paths-info|refs|commits|xet-read-token"
    + r"|auth-check)" + _REST,
    rf"/api/{_KIND}/{_NAME}",
    rf"/(?:{_KIND}/)?{_NAME}/(?P<action>resolve){_REST}",
]]
# Anyone may see what a gated repository holds.
_OPEN_WHEN_GATED = {"revision", "tree", "paths-info", "refs"}
# Every response states the quota, spent or not.
_QUOTA = '"api";r=480;t=213'


def _error(status, code, message, headers=()):
    response = _json({"error": message}, {"X-Error-Code": code, "X-Error-Message": message})
    return Response(status, {**response.headers, **dict(headers)}, response.body)


def _json(value, headers=()):
    body = json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
    return Response(200, {"Content-Type": "application/json; charset=utf-8",
                          "ETag": f'W/"{sha256(body)[:27]}"', **dict(headers)}, body)


def _redirect(status, location, headers=()):
    return Response(status, {"Location": location, "Content-Type": "text/plain", **dict(headers)},
                    f"Redirecting to {location}".encode())


def _no_entry(commit):
    return _error(404, "EntryNotFound", "Entry not found", {"X-Repo-Commit": commit})


def _as_seen_by(token, repo, entries):
    """A stranger gets a gated repository's entries with asterisks for their hashes."""
    if repo.access != "gated" or token in repo.readers:
        return entries
    return [{**entry, "lfs": {**entry["lfs"], "oid": "*" * 64}, "xetHash": "*" * 64}
            if "lfs" in entry else entry for entry in entries]


def _refusal(repo, action, token):
    if not repo or (repo.access == "private" and token not in repo.readers):
        if token:
            return _error(404, "RepoNotFound", "Repository not found")
        return Response(401, {"X-Error-Message": "Invalid username or password."})
    if repo.access == "gated" and token not in repo.readers and action not in _OPEN_WHEN_GATED:
        return _error(403 if token else 401, "GatedRepo", f"Access to {repo.name} is restricted")
    return None


class Hub:
    def __init__(self, upstream):
        self.page_size = 1000
        self.renamed = {}  # From an old name to the new one.
        self.damaged = set()  # Contents that are served with one wrong byte.
        self.chunks_text = False
        self._repos = {}
        self._signed = {}
        upstream.sites.update({"huggingface.co": self, "hub.test": self, CDN: self._cdn})

    def add(self, name, files, kind="model", access="public", readers=()):
        repo = self._repos[kind, name] = Repo(name, kind, access, readers)
        repo.commit(files)
        return repo

    def remove(self, repo):
        del self._repos[repo.kind, repo.name]

    def expire_signatures(self):
        self._signed.clear()

    def __call__(self, request):
        response = self._answer(request)
        response.headers.setdefault("RateLimit", _QUOTA)
        return response

    def _answer(self, request):
        if request.path == "/api/whoami-v2":
            return _json({"name": request.token[-5:]}) if request.token else Response(401)
        match = next(filter(None, (route.fullmatch(request.path) for route in _ROUTES)), None)
        if not match:
            return Response(404)
        parts = {key: unquote(value) for key, value in match.groupdict().items() if value}
        if parts["name"] in self.renamed:
            path = request.path.replace(match["name"], self.renamed[parts["name"]], 1)
            return _redirect(307, f"{path}?{urlencode(request.query)}".rstrip("?"))

        repo = self._repos.get((parts.get("kind", "model"), parts["name"]))
        action = parts.get("action", "revision")
        if refusal := _refusal(repo, action, request.token):
            return refusal
        commit = repo.resolve(parts.get("revision", "main"))
        if not commit:
            return _error(404, "RevisionNotFound", "Invalid rev id")
        answer = getattr(self, "_" + action.replace("-", "_"))
        return answer(request, repo, commit, parts.get("path", ""))

    def _revision(self, request, repo, commit, path):
        return _json({"id": repo.name, "sha": commit, "private": repo.access == "private",
                      "gated": "manual" if repo.access == "gated" else False,
                      "siblings": [{"rfilename": name} for name in sorted(repo.blobs(commit))],
                      **repo.about})

    def _tree(self, request, repo, commit, path):
        folder = path.rstrip("/") + "/" if path else ""
        entries = [entry for entry in repo.entries(commit) if entry["path"].startswith(folder)]
        if not entries:
            return _no_entry(commit)
        if request.query.get("recursive", "").lower() not in ("true", "1"):
            entries = [entry for entry in entries if "/" not in entry["path"][len(folder):]]
        # Real cursors are base64, so these too have characters that must stay escaped.
        first = int(request.query.get("cursor", "0").strip("+/="))
        end, headers = first + self.page_size, {}
        if end < len(entries):
            query = urlencode({**request.query, "limit": self.page_size, "cursor": f"+/{end}=="})
            url = f"{request.scheme}://{request.host}{request.path}?{query}"
            headers["Link"] = f'<{url}>; rel="next"'
        return _json(_as_seen_by(request.token, repo, entries[first:end]), headers)

    def _paths_info(self, request, repo, commit, path):
        paths = parse_qs(request.body.decode()).get("paths", [])
        entries = [entry for entry in repo.entries(commit) if entry["path"] in paths]
        return _json(_as_seen_by(request.token, repo, entries))

    def _commits(self, request, repo, commit, path):
        return _json([{"id": commit, "title": "Update", "message": "", "authors": [],
                       "date": "2026-01-01T00:00:00.000Z"}])

    def _refs(self, request, repo, commit, path):
        return _json({"tags": [], "converts": [], "branches": [
            {"name": name, "ref": f"refs/heads/{name}", "targetCommit": target}
            for name, target in repo.refs.items()]})

    def _auth_check(self, request, repo, commit, path):
        return Response(200, body=b"OK")

    def _xet_read_token(self, request, repo, commit, path):
        token, expiry = secrets.token_hex(8), 4_000_000_000
        return _json({"casUrl": XET_STORAGE, "accessToken": token, "exp": expiry},
                     {"X-Xet-Cas-Url": XET_STORAGE, "X-Xet-Access-Token": token,
                      "X-Xet-Token-Expiration": expiry})

    def _resolve(self, request, repo, commit, path):
        blob = repo.blobs(commit).get(path)
        if not blob:
            return _no_entry(commit)
        headers = {"X-Repo-Commit": commit, "X-Linked-ETag": f'"{blob.etag}"'}
        if not blob.sha256:
            target = f"/api/resolve-cache/{repo.kind}s/{repo.name}/{commit}/{quote(path)}"
            query = urlencode({request.path: "", "etag": f'"{blob.etag}"'})
            return _redirect(307, f"{target}?{query}", headers)

        signature = secrets.token_hex(16)
        self._signed[signature] = blob
        token_url = f"{request.scheme}://{request.host}{repo.api}/xet-read-token/{commit}"
        return _redirect(
            302, f"{request.scheme}://{CDN}/xet-bridge-us/{blob.xet_hash}?Signature={signature}",
            {**headers, "X-Linked-Size": blob.size, "Cache-Control": "no-store",
             "X-Xet-Hash": blob.xet_hash, "X-Xet-Refresh-Route": token_url,
             "Link": f'<{token_url}>; rel="xet-auth", <{XET_STORAGE}/v1/reconstructions/'
                     f'{blob.xet_hash}>; rel="xet-reconstruction-info"'})

    def _resolve_cache(self, request, repo, commit, path):
        blob = repo.blobs(commit).get(path)
        if not blob:
            return _no_entry(commit)
        response = self._file(request, blob, {"ETag": f'"{blob.etag}"', "X-Repo-Commit": commit,
                                              "Content-Type": "text/plain; charset=utf-8"})
        response.is_chunked = self.chunks_text and response.status == 200
        return response

    def _cdn(self, request):
        blob = self._signed.get(request.query.get("Signature"))
        if not blob:
            return Response(403)
        headers = {"ETag": f'"{blob.xet_hash}"'}
        if blob.data is not None:
            return self._file(request, blob, headers)
        if request.method == "HEAD":
            return Response(200, {**headers, "Content-Length": blob.size})
        return Response(400, body=b"too large")

    def _file(self, request, blob, headers):
        data = with_a_wrong_byte(blob.data) if blob.data in self.damaged else blob.data
        return file_response(request, data, headers)
