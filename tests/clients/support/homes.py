"""Imitations of Kaggle, ModelScope, Google Drive and Zenodo, each with one model.

As on the real hosts, replies carry request ids, cookies, tickets and signatures that never repeat.
"""

import base64
import hashlib
import json
import secrets
import time
import uuid
from email.utils import formatdate
from urllib.parse import quote, unquote, urlencode

from .basics import sha256
from .upstream import Response, file_response


def json_response(value, status=200, headers=()):
    return Response(status, {"Content-Type": "application/json", **dict(headers)},
                    json.dumps(value).encode())


def page(body, headers=()):
    text = (f'<!DOCTYPE html><html><head><style nonce="{secrets.token_urlsafe(16)}"></style></head>'
            f"<body>{body}</body></html>")
    return Response(200, {"Content-Type": "text/html; charset=utf-8", **dict(headers)},
                    text.encode())


def cookie(name, scope=""):
    return {"Set-Cookie": f"{name}={secrets.token_hex(24)}; Path=/; HttpOnly{scope}"}


class Home:
    HOSTS = []

    def __init__(self, upstream):
        self.versions = []  # Each is from a file's name to its bytes.
        self.tickets = set()  # The signatures and confirmations that still hold.
        upstream.sites.update(dict.fromkeys(self.HOSTS, self))

    def publish(self, files):
        """Adds a version. Every link that was given out before it expires."""
        self.versions.append(files)
        self.tickets.clear()

    def issue(self, ticket):
        self.tickets.add(ticket)
        return ticket

    def published_at(self, number):
        return 1_700_000_000 + 86_400 * number

    def send(self, request, number, name, headers=()):
        """A file of a version. Versions count from 1."""
        data = self.versions[number - 1][name]
        return file_response(request, data, {
            "ETag": f'"{hashlib.md5(data).hexdigest()}"',
            "Last-Modified": formatdate(self.published_at(number), usegmt=True), **dict(headers)})


class Kaggle(Home):
    """Every call is a POST, and a download is a redirect to a signed link."""

    HOSTS = ["api.kaggle.com", "storage.googleapis.com"]
    MODEL = {"ownerSlug": "acme", "modelSlug": "tiny", "framework": "MODEL_FRAMEWORK_PY_TORCH",
             "instanceSlug": "base"}
    FOLDER = "/kagglesdsdata/models/1/"

    def __call__(self, request):
        if request.host == "storage.googleapis.com":
            return self._storage(request)
        if request.method != "POST":
            return Response(405)
        asked = json.loads(request.body)
        method = request.path.removeprefix("/v1/models.ModelApiService/")
        number = asked.get("versionNumber", len(self.versions))
        if self.MODEL.items() <= asked.items() and number <= len(self.versions):
            files, session = self.versions[number - 1], cookie("ka_sessionid")
            if method == "GetModelInstance":
                return json_response({"id": 1, "slug": "base", "versionNumber": number},
                                     headers=session)
            if method == "ListModelInstanceVersionFiles":
                listed = [{"name": name, "size": len(data)} for name, data in files.items()]
                return json_response({"files": listed}, headers=session)
            if method == "DownloadModelInstanceVersion" and asked.get("path") in files:
                return Response(302, {"Location": self._link(number, asked["path"]), **session})
        return json_response({"code": 404, "message": "Not found"}, 404)

    def _link(self, number, name):
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        query = {"X-Goog-Algorithm": "GOOG4-RSA-SHA256",
                 "X-Goog-Credential": f"signer@kaggle.test/{now[:8]}/auto/storage/goog4_request",
                 "X-Goog-Date": now, "X-Goog-Expires": 259200, "X-Goog-SignedHeaders": "host",
                 "X-Goog-Signature": self.issue(secrets.token_hex(256))}
        return (f"https://storage.googleapis.com{self.FOLDER}{number}/{quote(name)}"
                f"?{urlencode(query)}")

    def _storage(self, request):
        if request.query.get("X-Goog-Signature") not in self.tickets:
            return Response(403, {"Content-Type": "application/xml"},
                            b"<Error><Code>AccessDenied</Code></Error>")
        number, _, name = unquote(request.path).removeprefix(self.FOLDER).partition("/")
        md5 = hashlib.md5(self.versions[int(number) - 1][name]).digest()
        return self.send(request, int(number), name,
                         {"x-goog-hash": f"md5={base64.b64encode(md5).decode()}"})


class ModelScope(Home):
    """A file is named in a query, at a branch. A large one is a redirect to a signed link."""

    HOSTS = ["www.modelscope.cn", "cdn-lfs-cn-1.modelscope.cn"]
    MODEL = "/api/v1/models/acme/tiny"
    LARGE = 100_000

    def __call__(self, request):
        number, files = len(self.versions), self.versions[-1]
        if request.host != "www.modelscope.cn":
            if request.query.get("auth_key") not in self.tickets:
                return Response(403)
            return self.send(request, number, request.query["filename"])
        if request.path == "/api/v1/repos/internalAccelerationInfo":
            # The client would probe an address that this named.
            return self._reply({"InternalRegionQueryAddress": ""})
        if request.path == self.MODEL:
            return self._reply({"Name": "tiny", "Path": "acme", "Revision": "master"})
        if request.path == f"{self.MODEL}/revisions":
            branch = {"Revision": "master", "CreatedAt": self.published_at(number)}
            return self._reply({"RevisionMap": {"Branches": [branch], "Tags": []}})
        if request.query.get("Revision") == "master":
            if request.path == f"{self.MODEL}/repo/files":
                return self._reply({"Files": [self._entry(name) for name in files]})
            if request.path == f"{self.MODEL}/repo" and request.query.get("FilePath") in files:
                return self._file(request, request.query["FilePath"])
        return json_response({"Code": 10010205001, "Message": "not found", "Success": False}, 404)

    def _reply(self, data):
        return json_response({"Code": 200, "Data": data, "Message": "success", "Success": True,
                              "RequestId": str(uuid.uuid4())}, headers=cookie("acw_tc"))

    def _entry(self, name):
        data = self.versions[-1][name]
        return {"Name": name.rpartition("/")[2], "Path": name, "Type": "blob", "Size": len(data),
                "Sha256": sha256(data), "IsLFS": len(data) >= self.LARGE,
                "Revision": hashlib.sha1(b"%d" % len(self.versions)).hexdigest()}

    def _file(self, request, name):
        entry = self._entry(name)
        if not entry["IsLFS"]:
            return self.send(request, len(self.versions), name, {
                "Content-Disposition": f"attachment; filename={quote(entry['Name'])}",
                **cookie("acw_tc")})
        key = self.issue(f"{int(time.time())}-{uuid.uuid4().hex}-0-{secrets.token_hex(16)}")
        query = urlencode({"filename": name, "namespace": "acme", "repository": "tiny",
                           "revision": "master", "tag": "model", "auth_key": key})
        link = f"https://{self.HOSTS[1]}/prod/lfs-objects/{entry['Sha256']}?{query}"
        return Response(302, {"Location": link, **cookie("acw_tc")})


class Drive(Home):
    """One file, which is too large to scan for viruses. A new version replaces it."""

    HOSTS = ["drive.google.com", "drive.usercontent.google.com"]
    ID = "1Zq7xT0bKf3mVw9RcYh2LpN8uAe5GdJ4s"
    DOWNLOAD = "https://drive.usercontent.google.com/download"

    def __call__(self, request):
        if request.query.get("id") != self.ID:
            return Response(404)
        session = cookie("NID", "; Domain=.google.com; Secure")
        if request.host == "drive.google.com":
            return Response(303, {"Content-Type": "application/binary", **session,
                                  "Location": f"{self.DOWNLOAD}?{urlencode(request.query)}"})
        # The ticket is optional, as it is on Drive, where `confirm=t` alone gives the file.
        if request.query.get("confirm") != "t":
            return page(self._form(), {"Cache-Control": "no-cache, no-store", **session})
        [name] = self.versions[-1]
        response = self.send(request, len(self.versions), name, {
            "Content-Disposition": f'attachment; filename="{name}"',
            "Cache-Control": "private, max-age=0"})
        response.headers.pop("ETag", None)
        return response

    def _form(self):
        hidden = {"id": self.ID, "confirm": "t", "uuid": uuid.uuid4()}
        return ('<p class="uc-warning-caption">This file is too large to scan for viruses.</p>'
                f'<form id="download-form" action="{self.DOWNLOAD}" method="get">'
                '<input type="submit" value="Download anyway"/>'
                + "".join(f'<input type="hidden" name="{name}" value="{value}">'
                          for name, value in hidden.items()) + "</form>")


class Zenodo(Home):
    """The DOI of all versions leads to the newest record. Version N is record CONCEPT + N."""

    HOSTS = ["doi.org", "zenodo.org"]
    CONCEPT = 4200
    DOI = f"10.5281/zenodo.{CONCEPT}"

    def __init__(self, upstream):
        super().__init__(upstream)
        self.views = 0

    def __call__(self, request):
        if (request.host, request.path) == ("doi.org", f"/{self.DOI}"):
            return Response(302, {"Location": f"https://zenodo.org/doi/{self.DOI}"})
        if request.path == f"/doi/{self.DOI}":
            return Response(302, {"Location": f"/records/{self.CONCEPT + len(self.versions)}",
                                  **cookie("session")})
        for number, files in enumerate(self.versions, 1):
            record = f"/records/{self.CONCEPT + number}"
            if request.path == record:
                self.views += 1
                return page(f"<h1>Tiny</h1><p>{self.views} views</p>" + "<p>A model.</p>" * 500,
                            cookie("session"))
            if request.path == f"/api{record}":
                return json_response(self._record(number), headers=cookie("session"))
            for name in files:
                if unquote(request.path) == f"/api{record}/files/{name}/content":
                    return self.send(request, number, name, {
                        "Content-Disposition": f"attachment; filename={name}", **cookie("session")})
        return Response(404)

    def _record(self, number):
        api = f"https://zenodo.org/api/records/{self.CONCEPT + number}"
        files = [{"key": name, "size": len(data),
                  "checksum": f"md5:{hashlib.md5(data).hexdigest()}",
                  "links": {"self": f"{api}/files/{quote(name)}/content"}}
                 for name, data in self.versions[number - 1].items()]
        return {"id": self.CONCEPT + number, "conceptdoi": self.DOI, "files": files,
                "stats": {"views": self.views}}
