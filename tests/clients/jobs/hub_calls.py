"""Calls huggingface_hub: one [function, arguments, options] a line in, one answer a line out."""

import json
import sys
import types

import huggingface_hub


def read_range(path, first, length):
    """As the datasets library streams a file."""
    with huggingface_hub.HfFileSystem().open(path, block_size=length, cache_type="none") as file:
        file.seek(first)
        return file.read(length).hex()


def call(name, arguments, options):
    function = read_range if name == "read_range" else getattr(huggingface_hub, name)
    value = function(*arguments, **options)
    return list(value) if isinstance(value, types.GeneratorType) else value


for line in sys.stdin:
    try:
        answer = {"value": call(*json.loads(line))}
    except Exception as error:
        answer = {"raised": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer, default=vars), flush=True)
