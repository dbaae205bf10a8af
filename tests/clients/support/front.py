"""An Upstream for the public hosts of registries, git and S3, with real servers behind it."""

import contextlib
import http.client
import re
import secrets
import time
from base64 import b64decode

from . import upstream
from .basics import PATIENCE, sha256
from .upstream import Response, file_response

REGISTRIES = ["ghcr.io", "registry-1.docker.io", "quay.io", "registry.ollama.ai", "hf.co",
              "huggingface.co", "registry.test"]
FORGES = ["github.com", "gitlab.com", "huggingface.co", "forge.test"]
S3_DOMAINS = ["s3.amazonaws.com", "s3.us-east-1.amazonaws.com", "s3.test"]
LINKS = "links.test"
HOSTS = [*upstream.HOSTS, *REGISTRIES, *FORGES, *S3_DOMAINS, *(f"*.{name}" for name in S3_DOMAINS),
         LINKS, "auth.docker.io", "storage.googleapis.com", "acme.blob.core.windows.net"]
USER, PASSWORD = "ada", "password-of-the-tests"
# A login that is valid, and that may not read what is private.
OUTSIDER, OUTSIDERS_PASSWORD = "bob", "password-of-an-outsider"


def user_of(request):
    """Whom its Basic credentials prove. None without any, and False for wrong ones."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme != "Basic":
        return None
    name, _, password = b64decode(value).decode().partition(":")
    return {USER: PASSWORD, OUTSIDER: OUTSIDERS_PASSWORD}.get(name) == password and name


def relay(request, port):
    """Has a server on loopback answer. The request stays as it is, since it may be signed."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    with contextlib.closing(connection):
        connection.putrequest(request.method, request.target, skip_host=True,
                              skip_accept_encoding=True)
        for name, value in request.headers.items():
            connection.putheader(name, value)
        connection.endheaders(request.body, encode_chunked="Transfer-Encoding" in request.headers)
        reply = connection.getresponse()
        headers = {name: value for name, value in reply.getheaders()
                   if name not in ("Connection", "Date", "Server", "Transfer-Encoding")}
        return Response(reply.status, headers, reply.read())


class Front(upstream.Upstream):
    def __init__(self, identity):
        self.exchanges = []  # Each request, with its response.
        self.tamper = None  # A function that may change a response, given the request and it.
        self._mounts = []
        self._links = {}
        super().__init__(identity)
        self.sites[LINKS] = self._follow_link

    def mount(self, hosts, pattern, site):
        """Has `site` answer for the paths in which the pattern is found."""
        self._mounts.append((hosts, pattern, site))

    def link_to(self, data):
        """A signed link on another host."""
        signature = secrets.token_hex(16)
        self._links[signature] = data
        return (f"https://{LINKS}/{sha256(data)}?Expires={int(time.time()) + 600}"
                f"&Signature={signature}")

    def expire_links(self):
        self._links.clear()

    def seen(self, pattern):
        """The statuses of the requests whose "METHOD host/path?query" has the pattern."""
        return [response.status for request, response in self.exchanges
                if re.search(pattern, f"{request.method} {request.host}{request.target}")]

    @property
    def sent(self):
        """The bytes of all bodies."""
        return sum(len(response.body) for request, response in self.exchanges
                   if request.method != "HEAD")

    def forget(self):
        super().forget()
        self.exchanges = []

    def answer(self, request):
        site = next((site for hosts, pattern, site in self._mounts
                     if request.host in hosts and re.search(pattern, request.path)), None)
        response = (site or super().answer)(request)
        if self.tamper:
            self.tamper(request, response)
        self.exchanges.append((request, response))
        return response

    def _follow_link(self, request):
        data = self._links.get(request.query.get("Signature"))
        # Object stores refuse a request that is authorised in two ways.
        if data is None or "Authorization" in request.headers:
            return Response(403)
        return file_response(request, data, {"ETag": f'"{sha256(data)[:32]}"'})
