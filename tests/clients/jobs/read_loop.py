"""read_loop.py URL FILE: reads until nothing comes and checks no length, as torch.hub does."""

import sys
import urllib.request

url, path = sys.argv[1:]
with urllib.request.urlopen(url) as response, open(path, "wb") as file:
    while block := response.read(8192):
        file.write(block)
