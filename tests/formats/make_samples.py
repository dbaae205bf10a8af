"""Writes small files of every format into FOLDER/samples, for the tests and the fuzzers.

Usage: /usr/bin/python3 make_samples.py FOLDER
"""
import gzip
import io
import json
import pickle
import shutil
import sqlite3
import struct
import sys
import tarfile
import types
import zipfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)


def write(name, content):
    path = FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def value(name, shape=("batch", 3), kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def model_of(graph, opset=13):
    return helper.make_model(graph, producer_name="samples",
                             opset_imports=[helper.make_opsetid("", opset)])


def linear(source="input", weight=WEIGHT, opset=13, batch="batch"):
    return model_of(helper.make_graph(
        [helper.make_node("MatMul", [source, "w"], ["output"])], "linear",
        [value(source, (batch, 2)), value("w", weight.shape)], [value("output", (batch, 3))],
        [numpy_helper.from_array(weight, "w")]), opset)


def branch(name, operator, weight):
    return helper.make_graph([helper.make_node(operator, ["input", "w"], [name])], name, [],
                             [value(name)], [numpy_helper.from_array(weight, "w")])


def external(location):
    model = linear()
    weight = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weight, location, offset=8, length=24)
    weight.ClearField("raw_data")
    return model.SerializeToString()


def write_onnx():
    joined = model_of(helper.make_graph(
        [helper.make_node("If", ["is_16k"], ["output"], "choose",
                          then_branch=branch("wide", "MatMul", WEIGHT),
                          else_branch=branch("narrow", "MatMul", -WEIGHT))],
        "joined", [value("input", ("batch", 2)), value("is_16k", (), TensorProto.BOOL)],
        [value("output")]))
    onnx.checker.check_model(joined)
    typed = model_of(helper.make_graph(
        [helper.make_node("Constant", [], ["/block/Constant"],
                          value=helper.make_tensor("", TensorProto.INT64, [2], [-1, 2**40]))],
        "typed", [], [value("/block/Constant", (2,), TensorProto.INT64)],
        [helper.make_tensor("w", TensorProto.FLOAT, [2, 3], WEIGHT.flatten()),
         helper.make_tensor("half", TensorProto.FLOAT16, [2], np.float16([1.5, -2])),
         helper.make_tensor("small", TensorProto.INT8, [3], [-128, 0, 127]),
         helper.make_tensor("../flag", TensorProto.BOOL, [], [True]),
         helper.make_tensor("empty", TensorProto.DOUBLE, [0, 4], []),
         helper.make_tensor("words", TensorProto.STRING, [1], [b"hello"]),
         TensorProto(name="nibbles", data_type=22, dims=[3], raw_data=b"\x8f\x07")]))
    future = linear()
    future.ir_version = 99
    novel = linear()
    novel.graph.initializer[0].data_type = 77
    models = {"linear": linear(), "joined": joined, "typed": typed, "future": future,
              "novel": novel, "renamed": linear("data", 2 * WEIGHT, 17),
              "retrained": linear(weight=2 * WEIGHT, batch="n"), "fixed": linear(batch=1)}
    for name, model in models.items():
        write(f"onnx/{name}.onnx", model.SerializeToString())
    write("onnx/external.onnx", external("./data/onnx::w"))
    write("onnx/data/onnx::w", bytes(8) + WEIGHT.tobytes())
    write("onnx/escaping.onnx", external("../secret"))


def port(number, names=""):
    return (f'<output><port id="{number}" precision="FP32" names="{names}">'
            '<dim>-1</dim><dim>3</dim></port></output>')


def constant(number, name, kind, shape, offset, size):
    return (f'<layer id="{number}" name="{name}" type="Const" version="opset1"><data '
            f'element_type="{kind}" shape="{shape}" offset="{offset}" size="{size}"/></layer>')


def write_openvino():
    write("openvino/loop.xml", f"""<?xml version="1.0"?>
<net name="loop" version="11"><layers>
<layer id="7" name="Result_9" type="Result" version="opset1"/>
<layer id="0" name="input" type="Parameter" version="opset1">
<data element_type="f32" shape="?, 1..8"/>{port(0, "input:0")}</layer>
{constant(1, "w", "f32", "2,3", 0, 24)}{constant(3, "mask", "u1", "4", 32, 1)}
<layer id="2" name="repeat" type="Loop" version="opset5">{port(3, "scores")}
<port_map><output external_port_id="3" internal_layer_id="2"/></port_map>
<body><layers><layer id="0" name="step" type="Parameter" version="opset1"/>
{constant(1, "count", "i64", "", 24, 8)}<layer id="2" name="out" type="Result" version="opset1"/>
</layers><edges><edge from-layer="9" from-port="0" to-layer="2" to-port="0"/></edges></body>
</layer></layers><edges><edge from-layer="2" from-port="3" to-layer="7" to-port="0"/></edges>
<rt_info><Runtime_version value="2025.1"/></rt_info></net>""")
    write("openvino/loop.bin", WEIGHT.tobytes() + struct.pack("<qB", 5, 0b1011_0000))
    write("openvino/old.xml", f"""<net name="old" version="5"><layers>
<layer id="0" name="data" type="Input" precision="FP32">{port(0)}</layer>
<layer id="1" name="fc" type="FullyConnected" precision="FP32">{port(2)}
<blobs><weights offset="0" size="24"/></blobs></layer></layers>
<edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>""")
    write("openvino/old.bin", WEIGHT.tobytes())


def with_length(payload):
    return struct.pack("<Q", len(payload)) + payload


def write_shard(name, shards, labels, blob=b"image"):
    raws = [with_length(b"\x81\xa5label" + bytes([label])) for label in labels]
    blobs = [with_length(blob) for _ in labels]
    pages = [{"page_id": number, "page_type": kind, "page_size": len(b"".join(records)),
              "start_row_id": 0, "end_row_id": len(labels) if number == 0 else 0}
             for number, kind, records in [(0, "BLOB_DATA", blobs), (1, "RAW_DATA", raws)]]
    header = {"header_size": 1024, "index_fields": [{"index_field": "label", "schema_id": 0}],
              "page": pages, "page_size": 256, "shard_addresses": shards, "version": "3.0",
              "shard_id": shards.index(Path(name).name),
              "schema": [{"blob_fields": ["image"],
                          "schema": {"image": {"type": "bytes"}, "label": {"type": "int32"}}}]}
    path = write(name, with_length(json.dumps(header, separators=(",", ":")).encode()).ljust(1024)
                 + b"".join(blobs).ljust(256) + b"".join(raws))
    with sqlite3.connect(f"{path}.db") as index:
        index.executescript("""
            PRAGMA page_size = 512; PRAGMA synchronous = OFF; CREATE TABLE SHARD_NAME(NAME TEXT);
            CREATE TABLE INDEXES(ROW_ID, PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END,
            ROW_GROUP_ID, PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END, INC_0, label_0)""")
        index.execute("INSERT INTO SHARD_NAME VALUES (?)", [path.name])
        raw, size = len(raws[0]), len(blobs[0])
        index.executemany("INSERT INTO INDEXES VALUES (?, 1, ?, ?, 0, 0, ?, ?, 0, ?)",
                          [(row, row * raw, (row + 1) * raw, row * size, (row + 1) * size, label)
                           for row, label in enumerate(labels)])


def write_mindrecord():
    shards = ["set.mindrecord0", "set.mindrecord1"]
    write_shard("mindrecord/set.mindrecord0", shards, [1, 2, 3])
    write_shard("mindrecord/set.mindrecord1", shards, [4, 5])
    write_shard("relabelled/set.mindrecord0", shards, [1, 9, 3])
    write_shard("resized/set.mindrecord0", shards, [1, 2, 3], b"larger image")
    with sqlite3.connect(write("other/notes.db", b"")) as notes:
        notes.executescript("PRAGMA page_size = 512; CREATE TABLE notes(text)")


def safetensors(tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (kind, shape, raw) in tensors.items():
        header[name] = {"dtype": kind, "shape": shape,
                        "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    return with_length(json.dumps(header).encode()) + data


def write_safetensors():
    first = {"w": ("F32", [2, 3], WEIGHT.tobytes())}
    second = {"brain": ("BF16", [2], b"\xc0\x3f\x00\xc0"), "step": ("I64", [], bytes(8)),
              "eighth": ("F8_E4M3", [4], b"\x38\xfe\x01\x7f")}
    write("safetensors/whole.safetensors", safetensors({**first, **second}))
    places = {}
    for number, tensors in enumerate([first, second], 1):
        path = write(f"safetensors/m-0000{number}-of-00002.safetensors", safetensors(tensors))
        places.update(dict.fromkeys(tensors, path.name))
    write("safetensors/m.safetensors.index.json", json.dumps({"weight_map": places}))


def gguf(names, split=None):
    keys = [with_length(b"general.architecture") + struct.pack("<I", 8) + with_length(b"llama"),
            with_length(b"tokens") + struct.pack("<IIQ", 9, 8, 2) + 2 * with_length(b"token")]
    if split is not None:
        keys += [with_length(b"split.no") + struct.pack("<IH", 2, split),
                 with_length(b"split.count") + struct.pack("<IH", 2, 2),
                 with_length(b"split.tensors.count") + struct.pack("<Ii", 5, 2)]
    # Sixteen blocks of Q8_0 need no padding.
    entries = [with_length(name) + struct.pack("<IQQIQ", 2, 32, 16, 8, 544 * place)
               for place, name in enumerate(names)]
    head = b"GGUF" + struct.pack("<IQQ", 3, len(names), len(keys)) + b"".join(keys + entries)
    return head + bytes(-len(head) % 32 + 544 * len(names))


def write_gguf():
    write("gguf/whole.gguf", gguf([b"a", b"b"]))
    write("gguf/m-00001-of-00002.gguf", gguf([b"a"], 0))
    write("gguf/m-00002-of-00002.gguf", gguf([b"b"], 1))


def flatbuffer(root):
    """A dict is a table by slot, a list a vector, and an int a scalar of four bytes."""
    out = bytearray(b"\0\0\0\0TFL3")

    def place(item, reference):
        if isinstance(item, dict):
            slots = [4 + 4 * slot if slot in item else 0 for slot in range(8)]
            out.extend(struct.pack("<10H", 20, 36, *slots))
        struct.pack_into("<I", out, reference, len(out) - reference)
        start = len(out) + 4
        if isinstance(item, bytes):
            out.extend(struct.pack("<I", len(item)) + item + bytes(-len(item) % 4))
            return
        is_table = isinstance(item, dict)
        out.extend(struct.pack("<I", 20 if is_table else len(item)))
        out.extend(bytes(32 if is_table else 4 * len(item)))
        for slot, child in item.items() if is_table else enumerate(item):
            if isinstance(child, int):
                struct.pack_into("<i", out, start + 4 * slot, child)
            else:
                place(child, start + 4 * slot)

    place(root, 0)
    return bytes(out)


def write_tflite():
    tensors = [{0: [1, 2], 3: b"input", 7: [-1, 2]}, {0: [2, 3], 2: 1, 3: b"w"},
               {0: [1, 3], 1: 9, 3: b"output"}]
    write("other/linear.tflite", flatbuffer({
        0: 3, 4: [{}, {0: WEIGHT.tobytes()}], 2: [{0: tensors, 1: [0], 2: [2], 3: [{}]}], 1: [{}]}))


def checkpoint(protocol):
    torch = sys.modules["torch"] = types.ModuleType("torch")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    out = io.BytesIO()
    pickler = pickle.Pickler(out, protocol)
    pickler.persistent_id = lambda item: (
        ("storage", torch.FloatStorage, item.decode(), "cpu", 6) if type(item) is bytes else None)
    pickler.dump({"w": b"0", "b": b"1"})
    return out.getvalue()


def write_zip(name, entries):
    with zipfile.ZipFile(write(name, b""), "w") as archive:
        for path, content in entries.items():
            archive.writestr(path, content)


def write_others():
    start = b"".join(pickle.dumps(item, 2) for item in [0x1950a86a20f9469cfc6c, 1001, {}])
    write("other/legacy.pt", start + checkpoint(2) + pickle.dumps(["0", "1"], 2)
          + 2 * (struct.pack("<q", 6) + WEIGHT.tobytes()))
    write_zip("other/modern.pt", {"m/data.pkl": checkpoint(4), "m/data/0": WEIGHT.tobytes()})
    write_zip("other/plain.zip", {"labels.txt": "cat\ndog\n"})
    np.save(FOLDER / "other/w.npy", WEIGHT)
    np.savez(FOLDER / "other/stored.npz", w=WEIGHT)
    np.savez_compressed(FOLDER / "other/packed.npz", w=WEIGHT)
    write("other/empty.h5", (b"\x89HDF\r\n\x1a\n\x02\x08\x08\x00"
                             + struct.pack("<QqQQ", 0, -1, 96, 48)).ljust(96, b"\0"))
    write("other/labels.gz", gzip.compress(b"cat\ndog\n" * 50))
    with tarfile.open(FOLDER / "other/bundle.tar", "w", format=tarfile.PAX_FORMAT) as archive:
        entry = tarfile.TarInfo("long/" * 30 + "weights")
        entry.size = 700
        archive.addfile(entry, io.BytesIO(bytes(700)))
    write("other/pointer.onnx",
          f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n")
    write("other/page.onnx", "<!DOCTYPE html><html><body>Quota exceeded</body></html>")


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1]) / "samples"
    shutil.rmtree(FOLDER, ignore_errors=True)
    for writer in [write_onnx, write_openvino, write_mindrecord, write_safetensors, write_gguf,
                   write_tflite, write_others]:
        writer()
