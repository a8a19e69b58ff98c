"""Seeded ways to damage a file: its bytes, or one field of what it holds."""

import io
import json
import math
import struct
import zipfile

import h5py
import numpy as np
from google.protobuf import text_format

from graphlift.formats.onnx.schema import ModelProto
from graphlift.formats.tensorflow import protos
from graphlift.formats.tensorflow.read.checksum import masked_crc32c
from graphlift.formats.tensorflow.read.sorted_table import MAGIC, read_table
from graphlift.formats.tflite import flatbuffer, schema
from graphlift.formats.wire import _varint

INTEGERS = [
    *range(-3, 10),
    17,
    20,
    21,
    64,
    65,
    255,
    1000,
    10**5,
    10**7,
    2**31 - 1,
    -(2**31),
    2**40,
    2**63 - 1,
    -(2**63),
]
FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 1e-30, 1e4, 1e9, -1e30, math.inf, -math.inf, math.nan]
TEXTS = [
    "",
    " ",
    ":",
    "^",
    "x:1",
    "x:-1",
    "x:²",
    "a:b:0",
    "0",
    "-1",
    "1" * 30,
    "../x",
    "/",
    "\0",
    "\x1b[2J",
    "é",
    "a" * 300,
]
MESSAGES = {"saved_model.pb": protos.SavedModel, ".meta": protos.MetaGraphDef, ".onnx": ModelProto}


def change_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, length = rng.randrange(len(data) or 1), rng.choice([1, 1, 2, 8, 64])
        match rng.choice(["flip", "flip", "flip", "set", "set", "delete", "repeat", "truncate"]):
            case "flip" if data:
                data[at] ^= 1 << rng.randrange(8)
            case "set":
                data[at : at + length] = rng.choice([rng.randbytes(length), b"\xff" * length, bytes(length)])
            case "delete":
                del data[at : at + length]
            case "repeat":
                data[at:at] = data[at : at + length]
            case "truncate":
                del data[at:]
    return bytes(data)


def change_field(name, data, rng):
    """The file stays well-formed, checksums included, so that the damage gets past the parser."""
    if name.endswith(".safetensors"):
        return _change_native(data, rng)
    if name.endswith(".tflite"):
        return _change_tflite(data, rng)
    if name.endswith((".keras", ".h5", ".json")):
        return {"keras": _change_keras, "h5": _change_hdf5, "json": _change_json}[name.rpartition(".")[2]](data, rng)
    if name.endswith(".index"):
        return _change_index(data, rng)
    if name.endswith(".pbtxt"):
        return str(_change_message(text_format.Parse(data, protos.GraphDef()), rng)).encode()
    kind = next((kind for suffix, kind in MESSAGES.items() if name.endswith(suffix)), protos.GraphDef)
    return _change_message(kind.FromString(data), rng).SerializeToString(deterministic=True)


def has_fields(name):
    return name.endswith(
        (".safetensors", ".index", ".pbtxt", ".pb", ".meta", ".onnx", ".tflite", ".keras", ".h5", ".json")
    )


def _other(value, rng, texts):
    match value:
        case bool():
            return not value
        case int():
            return rng.choice([value + 1, value - 1, -value, *rng.choices(INTEGERS, k=6)])
        case float():
            return rng.choice(FLOATS)
        case str():
            return rng.choice(texts if texts and rng.random() < 0.6 else TEXTS)
    if value.isascii() and value.decode().isprintable():
        return _other(value.decode(), rng, texts).encode()
    # One element of a tensor's raw bytes.
    number = rng.choice(INTEGERS)
    item = rng.choice([struct.pack("<q", number), struct.pack("<q", number)[:4], struct.pack("<f", rng.choice(FLOATS))])
    at = rng.randrange(0, len(value), len(item))
    return value[:at] + item + value[at + len(item) :]


def _change_list(items, rng):
    at, other = rng.randrange(len(items)), rng.randrange(len(items))
    match rng.choice(["delete", "repeat", "move", "clear"]):
        case "delete":
            del items[at]
        case "repeat":
            items.append(items[at])
        case "move":
            items.insert(other, items[at])
            del items[at + (other <= at)]
        case "clear":
            del items[:]


def _is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _fields(message):
    """Every field that is set, at any depth, and the unset numbers, which a file leaves out when they are zero."""
    filled = dict(message.ListFields())
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field in filled or (isinstance(value, int) and not field.containing_oneof and "span_" not in field.name):
            yield message, field
        if field in filled and field.message_type:
            inner = [value[key] for key in sorted(value)] if _is_map(field) else value if field.is_repeated else [value]
            yield from (found for item in inner if hasattr(item, "ListFields") for found in _fields(item))


def _change_message(root, rng):
    for _ in range(rng.choice([1, 1, 2])):
        fields = list(_fields(root))
        texts = [text for owner, field in fields if isinstance(text := getattr(owner, field.name), str)]
        # Most damage to names and structure stops in the reader. Numbers reach the ops.
        weights = [1 if field.message_type or field.type == field.TYPE_STRING else 4 for _, field in fields]
        for owner, field in rng.choices(fields, weights) if fields else ():
            try:
                _change(owner, field, rng, texts)
            except ValueError:  # the number is out of the field's range
                owner.ClearField(field.name)
    return root


def _change(owner, field, rng, texts):
    value = getattr(owner, field.name)
    if _is_map(field):
        key, other = rng.choices(sorted(value), k=2)
        if key != other and hasattr(value[key], "CopyFrom"):
            value[key].CopyFrom(value[other])
        else:
            del value[key]
    elif field.is_repeated and (field.message_type or rng.random() < 0.3):
        _change_list(value, rng)
    elif field.is_repeated:
        at = rng.randrange(len(value))
        value[at] = _other(value[at], rng, texts)
    elif field.message_type:
        owner.ClearField(field.name)
    else:
        setattr(owner, field.name, _other(value, rng, texts))


def _change_index(data, rng):
    entries = read_table(memoryview(data))
    key = rng.choice(sorted(entries))
    kind = protos.BundleEntryProto if key else protos.BundleHeaderProto
    entries[key] = _change_message(kind.FromString(entries[key]), rng).SerializeToString()
    file = bytearray()

    def add_block(pairs):
        block = b"".join(b"\0" + _varint(len(key)) + _varint(len(value)) + key + value for key, value in pairs)
        block += struct.pack("<II", 0, 1)
        handle = _varint(len(file)) + _varint(len(block))
        file.extend(block + b"\0" + struct.pack("<I", masked_crc32c(block, b"\0")))
        return handle

    footer = add_block([]) + add_block([(b"\xff", add_block(entries.items()))])
    return bytes(file) + footer.ljust(40, b"\0") + MAGIC


def split_native(data):
    """A native file's safetensors header, the document in it, and the tensors' bytes."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    return header, json.loads(header["__metadata__"]["graphlift"]), data[end:]


def join_native(header, document, tensors):
    text = json.dumps(header | {"__metadata__": {"graphlift": json.dumps(document)}}).encode()
    return len(text).to_bytes(8, "little") + text + tensors


def _places(holder, weight=1):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key, weight
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key], 6 if key == "attrs" else 1 if key == "graph" else weight)


def _change_native(data, rng):
    header, document, tensors = split_native(data)
    del header["__metadata__"]
    _change_place([*_places(document), *_places(dict(sorted(header.items())))], rng)
    return join_native(header, document, tensors)


def _change_place(places, rng):
    texts = [holder[key] for holder, key, _ in places if isinstance(holder[key], str)]
    ((holder, key, _),) = rng.choices(places, [weight for *_, weight in places])
    value, chance = holder[key], rng.random()
    if chance < 0.05:
        del holder[key]
    elif chance < 0.25 or not isinstance(value, int | float | str | list) or value == []:
        donor, donated, _ = rng.choice(places)
        holder[key] = rng.choice([None, True, -1, 0.5, "", [], {}, [[]], json.loads(json.dumps(donor[donated]))])
    elif isinstance(value, list):
        _change_list(value, rng)
    else:
        holder[key] = _other(value, rng, texts)


def _change_json(data, rng):
    document = json.loads(data)
    # Initializers and the like make up most of a Keras config, and nothing reads them.
    unread = [holder[key] for holder, key, _ in _places(document) if str(key).endswith("_initializer")]
    skipped = {id(holder) for part in unread if isinstance(part, dict) for holder, _, _ in _places(part)}
    _change_place([place for place in _places(document) if id(place[0]) not in skipped], rng)
    return json.dumps(document).encode()


def _change_hdf5(data, rng):
    with h5py.File(buffer := io.BytesIO(data), "r+") as file:
        if "model_config" in file.attrs and rng.random() < 0.8:
            file.attrs["model_config"] = _change_json(file.attrs["model_config"], rng).decode()
        else:
            file.visit((paths := []).append)
            member = file.pop(path := rng.choice(paths))
            if isinstance(member, h5py.Dataset):
                array = member[()]
                file[path] = rng.choice([array.T, array.ravel(), array[None], array.astype("i1"), "text", np.zeros(0)])
    return buffer.getvalue()


def _change_keras(data, rng):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "config.json" if rng.random() < 0.7 else rng.choice(sorted(members))
    is_bytes = not has_fields(name) or (name != "config.json" and rng.random() < 0.5)
    members[name] = change_bytes(members[name], rng) if is_bytes else change_field(name, members[name], rng)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _lite_fields(table, kind):
    for name, field in schema.fields(kind).items():
        inner = table[f"{name}_type"] if field.type == "union" else field.type.strip("[]")
        if table[name] is not None and not (name.endswith("_type") and name[:-5] in table):
            yield table, name, field
            if schema.is_table(inner):
                for item in table[name] if isinstance(table[name], list) else [table[name]]:
                    yield from _lite_fields(item, inner)


def _change_tflite(data, rng):
    model = flatbuffer.decode(memoryview(data))
    places = list(_lite_fields(model, "Model"))
    texts = [table[name] for table, name, field in places if field.type == "string"]
    # Most fields are a tensor's, and left at their defaults.
    weights = [1 if table[name] is field.default or field.default == 0 else 4 for table, name, field in places]
    ((table, name, field),) = rng.choices(places, weights)
    value = table[name]
    if field.type in schema.ENUMS:
        table[name] = rng.choice(schema.ENUMS[field.type])
    elif field.stored:
        with np.errstate(all="ignore"):
            table[name] = np.array(_other(value, rng, texts)).astype(field.stored).item()
    elif isinstance(value, dict) or not len(value) or rng.random() < 0.1:
        table[name] = None
    elif isinstance(value, str):
        table[name] = _other(value, rng, texts)
    elif name in ("data", "custom_options"):
        table[name] = _other(value.tobytes(), rng, texts)
    elif isinstance(value, list) or rng.random() < 0.3:
        table[name] = list(value)
        _change_list(table[name], rng)
    else:
        table[name], at = value.copy(), rng.randrange(len(value))
        with np.errstate(all="ignore"):
            table[name][at] = np.array(_other(value[at].item(), rng, texts)).astype(value.dtype)
    return b"".join(flatbuffer.encode(model))
