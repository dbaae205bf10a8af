"""A site with one package, "tiny", for pip, conda and npm. Its file "version" has its version."""

import hashlib
import io
import json
import tarfile
import zipfile

from .basics import sha256
from .upstream import Response, file_response

SITE = "https://zoo.test"


def _tar(files, compression):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def _wheel(version):
    packed, info = io.BytesIO(), f"tiny-{version}.dist-info"
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("tiny/version", version)
        archive.writestr(f"{info}/RECORD", "")
        archive.writestr(f"{info}/METADATA",
                         f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL",
                         "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    return packed.getvalue()


class Indexes:
    def __init__(self, upstream):
        self._files = {}
        self._links = []
        self._repodata = {"info": {"subdir": "noarch"}, "packages": {}}
        self._packument = {"name": "tiny.js", "versions": {}}
        upstream.sites["zoo.test"] = self

    def publish(self, version):
        wheel = f"/files/tiny-{version}-py3-none-any.whl"
        self._files[wheel] = _wheel(version)
        self._links.append(f'<a href="{wheel}#sha256={sha256(self._files[wheel])}">{wheel[7:]}</a>')

        name = f"tiny-{version}-0.tar.bz2"
        about = {"name": "tiny", "version": version, "build": "0", "build_number": 0,
                 "depends": [], "noarch": "generic", "subdir": "noarch"}
        data = self._files[f"/conda/noarch/{name}"] = _tar(
            {"info/index.json": json.dumps(about), "info/files": "version\n", "version": version},
            "bz2")
        self._repodata["packages"][name] = {**about, "size": len(data), "sha256": sha256(data)}

        path, about = f"/npm/tiny.js/-/tiny-{version}.tgz", {"name": "tiny.js", "version": version}
        data = self._files[path] = _tar(
            {"package/package.json": json.dumps(about), "package/version": version}, "gz")
        dist = {"tarball": SITE + path, "shasum": hashlib.sha1(data).hexdigest()}
        self._packument["versions"][version] = {**about, "dist": dist}
        self._packument["dist-tags"] = {"latest": version}

    def __call__(self, request):
        if data := self._files.get(request.path):
            return file_response(request, data, {"ETag": f'"{sha256(data)}"'})
        if request.path == "/simple/tiny/":
            page = "<!DOCTYPE html>" + "".join(self._links)
            return Response(200, {"Content-Type": "text/html"}, page.encode())
        document = {"/conda/noarch/repodata.json": self._repodata,
                    "/npm/tiny.js": self._packument}.get(request.path)
        if not document:
            return Response(404)
        return Response(200, {"Content-Type": "application/json"}, json.dumps(document).encode())
