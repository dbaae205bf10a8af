"""ollama_pull.py OLLAMA MODEL...: pulls with its own server, and prints the weights' hashes."""

import hashlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

ollama, *models = sys.argv[1:]
blobs = Path.cwd() / "models" / "blobs"


def wait_for(address, server):
    deadline = time.monotonic() + 30
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(address) == 0:
                return
        time.sleep(0.01)
    sys.exit("Ollama did not start:\n" + Path("ollama.log").read_text())


with socket.socket() as holder, open("ollama.log", "w") as log:
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    os.environ.update(OLLAMA_HOST="%s:%d" % holder.getsockname(), OLLAMA_MODELS=str(blobs.parent))
    server = subprocess.Popen([ollama, "serve"], stdout=log, stderr=log)
    try:
        wait_for(holder.getsockname(), server)
        for model in models:
            earlier = set(blobs.glob("*"))
            subprocess.run([ollama, "pull", model], check=True, stdout=sys.stderr, timeout=25)
            weights = max(set(blobs.glob("*")) - earlier, key=lambda path: path.stat().st_size)
            print(hashlib.sha256(weights.read_bytes()).hexdigest())
    finally:
        server.kill()
        server.wait()
