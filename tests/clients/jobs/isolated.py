"""isolated.py COMMAND...: runs the command in a network that has only loopback."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.isolation import leave_the_network  # noqa: E402

if not leave_the_network():
    sys.exit("missing: a network namespace")
os.execv(sys.argv[1], sys.argv[1:])
