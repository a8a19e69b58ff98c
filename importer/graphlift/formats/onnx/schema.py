"""The part of ONNX's protos that reading and writing need."""

from __future__ import annotations

from typing import Any, TypeAlias

from graphlift.formats import wire
from graphlift.formats.protos import message_classes
from graphlift.formats.wire import SPAN_FIELDS

Proto: TypeAlias = Any

_MESSAGES = {
    "ModelProto": """ir_version=1:int64 producer_name=2:bytes producer_version=3:bytes graph=7:GraphProto
            opset_import=8:OperatorSetId* functions=25:FunctionProto*
            domain=4:bytes model_version=5:int64 doc_string=6:bytes metadata_props=14:bytes*""",
    "OperatorSetId": "domain=1:string version=2:int64",
    "GraphProto": """node=1:NodeProto* name=2:bytes initializer=5:TensorProto* input=11:ValueInfo*
            output=12:ValueInfo* value_info=13:ValueInfo* sparse_initializer=15:SparseTensor*""",
    "FunctionProto": """name=1:string input=4:string* output=5:string* attribute=6:string* node=7:NodeProto*
            opset_import=9:OperatorSetId* domain=10:string attribute_proto=11:Attribute* overload=13:string""",
    "NodeProto": """input=1:string* output=2:string* name=3:string op_type=4:string attribute=5:Attribute*
            domain=7:string overload=8:string""",
    "Attribute": """name=1:string f=2:float? i=3:int64? s=4:bytes? t=5:TensorProto g=6:GraphProto floats=7:float*
            ints=8:int64* strings=9:bytes* tensors=10:TensorProto* graphs=11:GraphProto* tp=14:Type type_protos=15:Type*
            type=20:int32 ref_attr_name=21:string sparse_tensor=22:SparseTensor sparse_tensors=23:SparseTensor*""",
    "TensorProto": f"""dims=1:int64* data_type=2:int32 segment=3:bytes? float_data=4:float* int32_data=5:int32*
            string_data=6:bytes* int64_data=7:int64* name=8:string raw_data=9:bytes double_data=10:double*
            uint64_data=11:uint64* external_data=13:Entry* data_location=14:int32 {SPAN_FIELDS}""",
    "Entry": "key=1:string value=2:string",
    "SparseTensor": "values=1:TensorProto indices=2:TensorProto dims=3:int64*",
    "ValueInfo": "name=1:string type=2:Type",
    "Type": """tensor=1:TensorType|kind list=4:Container|kind map=5:MapType|kind opaque=7:bytes|kind
            sparse=8:TensorType|kind optional=9:Container|kind""",
    "TensorType": "elem_type=1:int32 shape=2:Shape",
    "Container": "item=1:Type",
    "MapType": "key_type=1:int32 item=2:Type",
    "Shape": "dim=1:Dimension*",
    "Dimension": "dim_value=1:int64? dim_param=2:string",
}
_CLASSES = message_classes("graphlift_onnx", _MESSAGES)
ModelProto, FunctionProto, NodeProto, TypeProto = (
    _CLASSES[name] for name in ("ModelProto", "FunctionProto", "NodeProto", "Type")
)
GraphProto, TensorProto = _CLASSES["GraphProto"], _CLASSES["TensorProto"]

# From a model to the `raw_data` of its graph's initializers and of its nodes' tensor attributes.
WEIGHT_PATHS = ((7, 5, 9), (7, 1, 5, 5, 9))


def with_names_escaped(model: memoryview) -> bytes:
    """The model, with `\\xe9` and so on for the bytes of a name that are not UTF-8. ONNX Runtime allows any."""
    as_bytes = {name: fields.replace(":string", ":bytes") for name, fields in _MESSAGES.items()}

    def escape(message: Proto) -> None:
        for field, value in message.ListFields():
            items = value if field.is_repeated else [value]
            if field.message_type:
                for item in items:
                    escape(item)
            elif _CLASSES[message.DESCRIPTOR.name].DESCRIPTOR.fields_by_name[field.name].type == field.TYPE_STRING:
                items[:] = [item.decode(errors="backslashreplace").encode() for item in items]
                if not field.is_repeated:
                    setattr(message, field.name, items[0])

    escape(parsed := wire.parse(message_classes("graphlift_onnx", as_bytes)["ModelProto"], model, ()))
    return bytes(parsed.SerializeToString())
