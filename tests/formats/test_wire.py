import pytest

from graphlift.errors import ModelError
from graphlift.formats import protos, wire

CLASSES = protos.message_classes(
    "test",
    {
        "Box": "items=1:{string,Item} kind=2:Kind weight=3:double count=4:int32? a=5:float|choice b=6:string|choice",
        "Item": f"name=1:string notes=2:string* content=4:bytes {wire.SPAN_FIELDS}",
    },
    {"Kind": {"PLAIN": 0, "FANCY": 3}},
)
Box = CLASSES["Box"]
CONTENT = [(1, 2, 4)]
LARGE = bytes(range(256)) * 100


def serialized():
    items = {"large": {"name": "n", "content": LARGE}, "small": {"content": b"xy"}, "none": {}}
    return Box(items=items, kind="FANCY", weight=0.5, a=2.0).SerializeToString()


def test_large_fields_stay_in_the_buffer():
    data = memoryview(serialized())
    box = wire.parse(Box, data, CONTENT)
    assert box.ByteSize() < 100
    assert (box.kind, box.weight, box.WhichOneof("choice"), box.items["large"].name) == (3, 0.5, "a", "n")
    contents = {key: wire.payload(item, "content", data) for key, item in box.items.items()}
    assert contents == {"large": LARGE, "small": b"xy", "none": b""}
    assert contents["large"].obj is data.obj


def test_presence_tells_unset_from_zero():
    assert Box.FromString(Box(count=0).SerializeToString()).HasField("count")
    assert not Box().HasField("count")


@pytest.mark.parametrize("missing", [1, 3, 1000, 25_000])
def test_a_truncated_message_is_refused(missing):
    with pytest.raises(ModelError, match="truncated"):
        wire.parse(Box, memoryview(serialized()[:-missing]), CONTENT)


def test_a_long_list_is_left_to_protobuf(monkeypatch):
    data = memoryview(Box(items={"a": {"notes": ["n"] * 9999, "content": LARGE}}).SerializeToString())
    reads, read = [], wire._read_varint
    monkeypatch.setattr(wire, "_read_varint", lambda *where: reads.append(where) or read(*where))
    item = wire.parse(Box, data, CONTENT).items["a"]
    assert (len(item.notes), wire.payload(item, "content", data)) == (9999, LARGE) and len(reads) < 1000
