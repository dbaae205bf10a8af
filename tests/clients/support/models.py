"""Small files in real model formats."""

import json
import math
import struct

from .basics import content


def safetensors(shapes, seed="", metadata=None):
    """`shapes` gives each tensor's name its shape."""
    header, data = {"__metadata__": metadata or {"format": "pt"}}, b""
    for name, shape in shapes.items():
        values = content(name + seed, 4 * math.prod(shape))
        header[name] = {"dtype": "F32", "shape": shape,
                        "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def openvino_pair(size):
    """A graph and its weights, which fit no graph of another size."""
    graph = f"""<?xml version="1.0"?><net name="net" version="11"><layers>
        <layer id="0" name="weight" type="Const" version="opset1">
        <data element_type="u8" shape="{size}" offset="0" size="{size}"/>
        <output><port id="0" precision="U8"><dim>{size}</dim></port></output></layer>
        </layers><edges/></net>"""
    return {"/net.xml": graph.encode(), "/net.bin": content("weights", size)}
