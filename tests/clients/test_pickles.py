"""What `inspect` finds in pickles, as Python, NumPy and joblib write them and as a forger might."""

import bz2
import collections
import fractions
import gzip
import io
import json
import lzma
import pickle
import struct
import subprocess
import zipfile
import zlib

import joblib
import numpy
import pytest

from support.basics import content
from support.mirror import BINARY
from support.pickles import (TENSORS, UNUSUAL, WITHOUT_SIGNATURE, checkpoint, legacy_checkpoint,
                             safetensors, tarred, zipped)

HALF = fractions.Fraction(1, 2)


@pytest.fixture
def inspect(tmp_path):
    def run(data, name="model", *flags):
        (tmp_path / name).write_bytes(data)
        return subprocess.run([BINARY, "inspect", tmp_path / name, *flags], capture_output=True,
                              text=True, timeout=60).stdout
    return run


@pytest.fixture
def report(inspect):
    return lambda data, name="model": json.loads(inspect(data, name, "--json"))


def saved(save, *values, **options):
    out = io.BytesIO()
    save(out, *values, **options)
    return out.getvalue()


def is_unread(found):
    return any("imports are not all known" in problem for problem in found["problems"])


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_is_read_to_its_end(report, protocol):
    shared = ["é\n", 2**70, -1.5, None, b"x" * 70_000, "y" * 300, {1, 2}, (1, 2, 3, 4)]
    value = collections.OrderedDict(a=shared, b=shared, c=numpy.eye(3), d=[*range(30_000)], e=HALF)
    found = report(pickle.dumps(value, protocol))
    assert (found["format"], found["problems"]) == ("pickle", [])
    assert found["unusual_imports"] == ["fractions.Fraction"]


HIDDEN = {
    "no signature": WITHOUT_SIGNATURE,
    "no signature and no end": WITHOUT_SIGNATURE[:-1] + b"\xff",
    "memo": b"\x80\x04\x8c\x02os\x940\x8c\x06getenv\x940\x8c\x05torch\x8c\x04Size00h\x00h\x01\x93.",
    "memo overwritten": b"\x80\x04\x8c\x05torchq\x010\x8c\x02os\x940h\x01\x8c\x06getenv\x93.",
    "under a mark": b"\x80\x04\x8c\x02os\x8c\x06getenv(\x8c\x05torch\x8c\x04Size1\x93.",
    "INST": b"(S'HOME'\nios\ngetenv\n.",
    "second pickle": pickle.dumps(1, 0) + UNUSUAL,
    "checkpoint": checkpoint(UNUSUAL),
    "legacy header": legacy_checkpoint(system=UNUSUAL),
    "legacy keys": legacy_checkpoint(keys=UNUSUAL),
    "any member": zipped({"a/data.pkl": TENSORS, "a/notes.txt": UNUSUAL}, zipfile.ZIP_DEFLATED),
    "nested": tarred({"m": zipped({"n": checkpoint(UNUSUAL, 5 << 20)}, zipfile.ZIP_DEFLATED)},
                     "gz"),
    "tar's first name": gzip.compress(tarred({WITHOUT_SIGNATURE.decode(): b"1"})),
    "gzip members": gzip.compress(UNUSUAL[:1]) + bytes(9) + gzip.compress(UNUSUAL[1:]),
    "zlib with a wrong sum": zlib.compress(UNUSUAL)[:-4] + bytes(4),
    "bzip2": bz2.compress(UNUSUAL),
    "xz": lzma.compress(UNUSUAL),
    "lzma": lzma.compress(UNUSUAL, lzma.FORMAT_ALONE),
    "npy": b"\x93NUMPY\1\0" + struct.pack("<H", 48)
           + br"{'descr':'\x4f','shape':(1,)}".ljust(47) + b"\n" + UNUSUAL,
}


@pytest.mark.parametrize("case", HIDDEN)
def test_an_import_is_found_wherever_it_is(report, case):
    assert report(HIDDEN[case])["unusual_imports"] == ["os.getenv"]


def test_arrays_of_objects(report):
    objects = numpy.array([HALF], dtype=object)
    for data in [saved(numpy.save, objects), saved(numpy.savez, numpy.eye(2), objects),
                 saved(numpy.savez_compressed, objects)]:
        found = report(data)
        assert found["unusual_imports"] == ["fractions.Fraction"] and not is_unread(found)


@pytest.mark.parametrize("protocol, compress", [(2, 0), (4, 0), (5, 3), (4, ("xz", 3))])
def test_joblib_is_followed_past_its_arrays(report, protocol, compress):
    arrays = [numpy.float64(1), numpy.arange(50_000.0).reshape(5, -1), numpy.array(["ab", "c"]),
              numpy.zeros(3, dtype=[("a", "i8"), ("b", "f4")]), numpy.array([{}, 1], dtype=object),
              numpy.array(1.0), numpy.zeros(2, "M8[ns]"), numpy.ones(4, bool)]
    out = io.BytesIO()
    joblib.dump([*arrays, HALF], out, compress=compress, protocol=protocol)
    found = report(out.getvalue())
    assert found["unusual_imports"] == ["fractions.Fraction",
                                        "joblib.numpy_pickle.NumpyArrayWrapper"]
    assert not is_unread(found)


UNREAD = {
    "cut": TENSORS[:-1],
    "unknown opcode": TENSORS[:-1] + b"\xff.",
    "EXT": b"\x80\x02\x82\x07)R.",
    "computed name": b"\x80\x04c_codecs\nencode\n\x8c\x02bf\x8c\x05rot13\x86R\x8c\x06getenv\x93.",
    "escaped name": b"Vo\\u0073\nVgetenv\n\x93.",
    "overrun frame": b"\x80\x04\x95" + struct.pack("<Q", 3) + b"\x8c\x04abcd.",
    "other data behind it": TENSORS + b"\x01\x02" + UNUSUAL,
    "cut in a checkpoint": checkpoint(TENSORS[:-1]),
    "cut legacy": legacy_checkpoint()[:22],
}


@pytest.mark.parametrize("case", UNREAD)
def test_a_pickle_that_cannot_be_followed_says_so(report, case):
    assert is_unread(report(UNREAD[case]))


def test_a_name_with_a_dot_is_not_taken_for_a_module(report):
    data = b"\x80\x04ctorch\nserialization.os.getenv\n."
    assert report(data)["unusual_imports"] == ["torch:serialization.os.getenv"]


def test_plain_checkpoints_have_nothing_unusual(report):
    for data in [checkpoint(), legacy_checkpoint()]:
        found = report(data)
        assert (found["unusual_imports"], found["problems"]) == ([], [])


def test_other_files_are_no_pickles(report):
    members = {f"noise{seed}": content(f"noise {seed}", 200) for seed in range(1000)}
    members.update(labels=b"cat\ndog\ncow\nbird\nbear\n", licence=b"MIT License\n\nCopyright (c)\n",
                   source=b"class A:\n    pass\n", array=saved(numpy.save, numpy.full(9, 0x4b0280)),
                   weights=safetensors(pad="x" * 562), empty=gzip.compress(b""))
    found = report(zipped(members))
    assert "unusual_imports" not in found and "not_searched_for_pickles" not in found


def test_a_search_has_its_limits(report):
    nested = UNUSUAL
    for _ in range(12):
        nested = zipped({"a": nested})
    assert "nested too deeply" in report(nested)["not_searched_for_pickles"][0]
    closed = zipped({"a": UNUSUAL}, zipfile.ZIP_BZIP2)
    assert "unusual way" in report(closed)["not_searched_for_pickles"][0]


def test_the_text_names_each_import_and_promises_nothing(inspect):
    text = inspect(checkpoint(UNUSUAL), "model.pt")
    assert "unusual pickle import: os.getenv\n" in text and "safe" not in text
