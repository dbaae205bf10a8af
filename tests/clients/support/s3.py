"""A real S3 server, and a gateway before it that records requests and can misbehave."""

import contextlib
import hashlib
import hmac
import http.client
import json
import re
import socket
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .basics import PATIENCE, eventually, reserve_port, sha256
from .upstream import Gate

KEY_ID, SECRET = "key-of-the-tests", "secret-of-the-tests"
PREFIX = "ci/mirror/"


def signed(method, target, host, body, service="s3"):
    """The fields that sign a request (AWS Signature Version 4). Its query must be canonical."""
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    fields = {"host": host, "x-amz-content-sha256": sha256(body), "x-amz-date": moment}
    path, _, query = target.partition("?")
    request = "\n".join([method, path, query, *(f"{name}:{fields[name]}" for name in fields),
                         "", ";".join(fields), sha256(body)])
    scope = f"{moment[:8]}/us-east-1/{service}/aws4_request"
    key = f"AWS4{SECRET}".encode()
    for part in [*scope.split("/"),
                 f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{sha256(request.encode())}"]:
        key = hmac.digest(key, part.encode(), hashlib.sha256)
    return {**fields, "authorization": f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, "
                                       f"SignedHeaders={';'.join(fields)}, Signature={key.hex()}"}


class Minio:
    def __init__(self, program, folder):
        with reserve_port() as holder:
            self.port = holder.getsockname()[1]
            self._process = subprocess.Popen(
                [program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}",
                 folder / "s3"],
                env={"HOME": str(folder), "MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET,
                     "MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CI_CD": "on"},
                stdin=subprocess.DEVNULL)
            if not eventually(self._is_up):
                self.close()
                raise AssertionError("MinIO did not start")

    def _is_up(self):
        with contextlib.suppress(OSError):
            return self.call("GET", "/")[0] == 200

    def send(self, method, target, headers, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            return response.status, response.getheaders(), response.read()

    def call(self, method, target, body=b"", headers=()):
        signature = signed(method, target, f"127.0.0.1:{self.port}", body)
        return self.send(method, target, {**dict(headers), **signature}, body)

    def temporary_keys(self):
        """The XML with which its STS answers AssumeRole."""
        form = b"Action=AssumeRole&Version=2011-06-15"
        headers = {"Content-Type": "application/x-www-form-urlencoded",
                   **signed("POST", "/", f"127.0.0.1:{self.port}", form, "sts")}
        return self.send("POST", "/", headers, form)[2]

    def close(self):
        self._process.kill()
        self._process.wait()


class Bucket:
    """A new bucket. Mirrors reach it through the gateway, and the test directly."""

    def __init__(self, minio):
        self.minio = minio
        self.name = f"b-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}/{PREFIX}"
        assert minio.call("PUT", f"/{self.name}")[0] == 200
        self.requests = []  # "METHOD name?query", with names as they are below the prefix.
        self.is_down = False
        self.ignored_fields = []
        self.refused = None  # A pattern for requests.
        self.slow_downs = {}  # How many requests of each pattern get 503.
        self._holds = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Gateway, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self._server.bucket = self
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.is_down = True
        for _, gate, _ in self._holds:
            gate.opened.set()
        self._server.shutdown()
        self._server.server_close()
        self.minio.call("DELETE", f"/{self.name}", headers={"x-minio-force-delete": "true"})

    def hold(self, pattern, times=float("inf")):
        """Makes matching requests wait until the gate that this returns is opened."""
        self._holds.append((pattern, Gate(0), len(self.seen(pattern)) + times))
        return self._holds[-1][1]

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def get(self, name):
        status, _, body = self.minio.call("GET", f"/{self.name}/{PREFIX}{name}")
        return body if status == 200 else None

    def put(self, name, body):
        assert self.minio.call("PUT", f"/{self.name}/{PREFIX}{name}", body)[0] == 200

    def remove(self, name):
        assert self.minio.call("DELETE", f"/{self.name}/{PREFIX}{name}")[0] == 204

    def names(self, folder=""):
        listing = self.minio.call("GET", f"/{self.name}?list-type=2")[2].decode()
        return re.findall(f"<Key>{PREFIX}({folder}.*?)</Key>", listing)

    def open_to_readers(self):
        """Gives anyone the rights that the manual gives a pull request's runner."""
        whole = f"arn:aws:s3:::{self.name}"
        policy = {"Version": "2012-10-17", "Statement": [
            {"Effect": effect, "Principal": "*", "Action": action, "Resource": resource}
            for effect, action, resource in [("Allow", "s3:ListBucket", whole),
                                             ("Allow", "s3:GetObject", f"{whole}/{PREFIX}*"),
                                             ("Deny", "s3:GetObject", f"{whole}/{PREFIX}private/*")]
        ]}
        document = json.dumps(policy).encode()
        assert self.minio.call("PUT", f"/{self.name}?policy=", document)[0] == 204

    def answer(self, method, target, headers, body):
        """None hangs up."""
        request = f"{method} {target.removeprefix(f'/{self.name}/').removeprefix(PREFIX)}"
        self.requests.append(request)
        for pattern, gate, last in self._holds:
            if re.search(pattern, request) and len(self.seen(pattern)) <= last:
                gate.wait()
        if self.is_down:
            return None
        if self.refused and re.search(self.refused, request):
            return 403, [], b"<Error><Code>AccessDenied</Code></Error>"
        for pattern, left in self.slow_downs.items():
            if left and re.search(pattern, request):
                self.slow_downs[pattern] -= 1
                return 503, [], b"<Error><Code>SlowDown</Code></Error>"
        if any(name in headers for name in self.ignored_fields):
            return self.minio.call(method, target, body)
        return self.minio.send(method, target, dict(headers), body)


def blob_name(data):
    return f"blobs/sha256/{sha256(data)[:2]}/{sha256(data)}"


def record_name(url):
    return f"urls/{sha256(url.encode())[:2]}/{sha256(url.encode())}.json"


class _Gateway(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def do_GET(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        answer = len(body) == size and self.server.bucket.answer(
            self.command, self.path, self.headers, body)
        if not answer:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        status, headers, content = answer
        headers = {name: value for name, value in headers if name != "Transfer-Encoding"}
        if self.command != "HEAD":
            headers["Content-Length"] = len(content)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET
