"""impatient.py LIBRARY URL FILE: downloads with a read timeout of 6 seconds."""

import importlib
import sys

library, url, path = sys.argv[1:]
client = importlib.import_module(library)
if library == "urllib.request":
    body = client.urlopen(url, timeout=6).read()
else:
    response = client.get(url, timeout=6)
    response.raise_for_status()
    body = response.content
with open(path, "wb") as file:
    file.write(body)
