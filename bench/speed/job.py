"""A job as a program of its own: it makes the requests in a file, and checks what comes back.

Like most HTTP libraries, it keeps its connections open, and reads the proxy and CA variables.
"""

import base64
import json
import os
import ssl
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from pathlib import Path
from typing import TypedDict
from urllib.parse import unquote, urlsplit


class Step(TypedDict):
    method: str
    url: str
    headers: dict[str, str]
    crc32: int  # Of the body that must come back.


def connect(authority: str, trust: ssl.SSLContext) -> HTTPSConnection:
    proxy = urlsplit(os.environ.get("https_proxy", ""))
    if not proxy.hostname:
        return HTTPSConnection(authority, timeout=120, context=trust)
    connection = HTTPSConnection(proxy.hostname, proxy.port, timeout=120, context=trust)
    login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password}").encode()).decode()
    fields = {"Proxy-Authorization": f"Basic {login}"} if proxy.password else {}
    connection.set_tunnel(authority, headers=fields)
    return connection


def work(steps: list[Step], trust: ssl.SSLContext) -> None:
    connections: dict[str, HTTPSConnection] = {}
    for step in steps:
        location: str | None = step["url"]
        while location:
            url = urlsplit(location)
            if url.netloc not in connections:
                connections[url.netloc] = connect(url.netloc, trust)
            connections[url.netloc].request(step["method"], url.path, headers=step["headers"])
            response = connections[url.netloc].getresponse()
            crc32 = 0
            while block := response.read(1 << 20):
                crc32 = zlib.crc32(block, crc32)
            location = response.headers["Location"] if step["method"] == "GET" else None
        if response.status >= 400 or crc32 != step["crc32"]:
            sys.exit(f"{step['url']} gave {response.status}, or wrong bytes")


def main() -> None:
    threads: list[list[Step]] = json.loads(Path(sys.argv[1]).read_text())
    trust = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])
    with ThreadPoolExecutor(len(threads)) as pool:
        list(pool.map(lambda steps: work(steps, trust), threads))


if __name__ == "__main__":
    main()
