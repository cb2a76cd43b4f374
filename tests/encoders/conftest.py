import json

import numpy as np
import pytest

WORDS = ["[UNK]", "query:", "passage:", "filler", "cats", "purr", "dogs", "bark", "bees", "hum", "."]


def _varint(number):
    low = bytes([number & 127 | 128 * (number > 127)])
    return low + _varint(number >> 7) if number > 127 else low


def _message(*fields):
    """Protobuf for (field number, int or bytes or str) pairs."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(value)) + value
    return encoded


def _tensor_type(name, element):
    return _message((1, name), (2, _message((1, _message((1, element))))))


def _write_model(folder, *, pooled=False):
    folder.mkdir()
    size = len(WORDS)
    (folder / "model.onnx.data").write_bytes(np.eye(size, dtype=np.float32).tobytes())
    location = _message((1, "location"), (2, "model.onnx.data"))
    table = _message((1, size), (1, size), (2, 1), (8, "table"), (13, location), (14, 1))
    nodes = [_message((1, "table"), (1, "input_ids"), (2, "states"), (4, "Gather"))]
    ends = [(11, _tensor_type("input_ids", 6)), (12, _tensor_type("states", 1))]
    if pooled:
        axes, flat = _message((1, "axes"), (8, 1), (20, 7)), _message((1, "keepdims"), (3, 0), (20, 2))
        nodes.append(_message((1, "states"), (2, "mean"), (4, "ReduceMean"), (5, axes), (5, flat)))
        nodes.append(_message((1, "mean"), (2, "sentence_embedding"), (4, "Neg")))
        ends.append((12, _tensor_type("sentence_embedding", 1)))
    graph = _message(*((1, node) for node in nodes), (2, "tiny"), (5, table), *ends)
    (folder / "model.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))
    model = {"type": "WordLevel", "vocab": {word: place for place, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


@pytest.fixture
def tiny_model(tmp_path):
    """A text model in which each word's state is its own axis. It takes int32, and has its weights in a second file."""
    return _write_model(tmp_path / "tiny")


@pytest.fixture
def pooling_model(tmp_path):
    """The same with a second output, sentence_embedding: minus the mean of the states."""
    return _write_model(tmp_path / "pooling", pooled=True)
