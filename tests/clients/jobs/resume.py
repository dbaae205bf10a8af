"""resume.py URL FILE: a careless but common way to continue a download with requests.

It opens a GET only for the length and leaves it unread, asks for a range that ends one past the
last byte, appends whatever comes, and never looks at a status.
"""

import os
import sys

import requests

url, path = sys.argv[1:]
unread = requests.get(url, stream=True)
total = int(unread.headers.get("Content-Length", 0))
have = os.path.getsize(path) if os.path.exists(path) else 0
if have < total:
    rest = requests.get(url, stream=True, headers={"Range": f"bytes={have}-{total}"})
    with open(path, "ab") as file:
        for block in rest.iter_content(1 << 16):
            file.write(block)
