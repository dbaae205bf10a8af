"""Calls huggingface_hub: one [function, arguments, options] a line in, one answer a line out."""

import json
import sys
import types
from pathlib import Path

import huggingface_hub


def read_range(path, first, length):
    """As the datasets library streams a file."""
    with huggingface_hub.HfFileSystem().open(path, block_size=length, cache_type="none") as file:
        file.seek(first)
        return file.read(length).hex()


def xet_download(target, route, file_hash, size, token):
    from huggingface_hub.file_download import XetFileData, xet_get
    data = XetFileData(file_hash, huggingface_hub.constants.ENDPOINT + route)
    xet_get(incomplete_path=Path(target), xet_file_data=data, expected_size=size,
            headers={"authorization": f"Bearer {token}"} if token else {})


def call(name, arguments, options):
    own = {"read_range": read_range, "xet_download": xet_download}
    function = own.get(name) or getattr(huggingface_hub, name)
    value = function(*arguments, **options)
    return list(value) if isinstance(value, types.GeneratorType) else value


for line in sys.stdin:
    try:
        answer = {"value": call(*json.loads(line))}
    except Exception as error:
        answer = {"raised": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer, default=vars), flush=True)
