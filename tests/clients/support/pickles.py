"""Model files with pickles in them. No test loads one."""

import io
import json
import pickle
import struct
import tarfile
import zipfile

from .basics import content

# As torch.save writes a tensor.
TENSORS = (b"\x80\x02ccollections\nOrderedDict\nq\x00)RX\x01\0\0\0wctorch._utils\n"
           b"_rebuild_tensor_v2\n((X\x07\0\0\0storagectorch\nFloatStorage\n"
           b"X\x01\0\0\x000K\x01tQtRs.")
WITHOUT_SIGNATURE = b"cos\ngetenv\n(S'HOME'\ntR."
UNUSUAL = b"\x80\x02" + WITHOUT_SIGNATURE


def zipped(members, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def tarred(members, packing=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{packing}") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def checkpoint(data=TENSORS, size=300_000):
    return zipped({"archive/data.pkl": data, "archive/data/0": content("storage", size)})


def legacy_checkpoint(system=pickle.dumps({}, 2), keys=pickle.dumps(["0"], 2)):
    start = pickle.dumps(0x1950a86a20f9469cfc6c, 2) + pickle.dumps(1001, 2)
    return start + system + TENSORS + keys + struct.pack("<Qf", 1, 0.5)


def safetensors(**metadata):
    header = json.dumps({"__metadata__": metadata,
                         "w": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + b"1234"


def licensed_gguf(licence):
    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    head = b"GGUF" + struct.pack("<IQQ", 3, 0, 1) + text("general.license")
    return (head + struct.pack("<I", 8) + text(licence)).ljust(128, b"\0")
