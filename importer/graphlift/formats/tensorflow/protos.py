"""The part of TensorFlow's protobuf schema that graphlift reads and writes."""

from __future__ import annotations

from graphlift.formats.protos import message_classes
from graphlift.formats.wire import SPAN_FIELDS

_DATA_TYPES = (
    "INVALID", "FLOAT", "DOUBLE", "INT32", "UINT8", "INT16", "INT8", "STRING", "COMPLEX64", "INT64", "BOOL", "QINT8",
    "QUINT8", "QINT32", "BFLOAT16", "QINT16", "QUINT16", "UINT16", "COMPLEX128", "HALF", "RESOURCE", "VARIANT",
    "UINT32", "UINT64", "FLOAT8_E5M2", "FLOAT8_E4M3FN", "FLOAT8_E4M3FNUZ", "FLOAT8_E4M3B11FNUZ", "FLOAT8_E5M2FNUZ",
    "INT4", "UINT4", "INT2", "UINT2", "FLOAT4_E2M1FN",
)  # fmt: skip
REF_OFFSET = 100
DATA_TYPES = {f"DT_{name}": number for number, name in enumerate(_DATA_TYPES)}
DATA_TYPES |= {f"{name}_REF": number + REF_OFFSET for name, number in DATA_TYPES.items() if number}

_MESSAGES = {
    "TensorShapeProto": "dim=2:Dim* unknown_rank=3:bool",
    "Dim": "size=1:int64 name=2:string",
    "TensorProto": f"""dtype=1:DataType tensor_shape=2:TensorShapeProto tensor_content=4:bytes float_val=5:float*
        double_val=6:double* int_val=7:int32* string_val=8:bytes* scomplex_val=9:float* int64_val=10:int64*
        bool_val=11:bool* dcomplex_val=12:double* half_val=13:int32* uint32_val=16:uint32* uint64_val=17:uint64*
        float8_val=18:bytes {SPAN_FIELDS}""",
    "AttrValue": """list=1:ListValue|value s=2:bytes|value i=3:int64|value f=4:float|value b=5:bool|value
        type=6:DataType|value shape=7:TensorShapeProto|value tensor=8:TensorProto|value placeholder=9:string|value
        func=10:NameAttrList|value""",
    "ListValue": """s=2:bytes* i=3:int64* f=4:float* b=5:bool* type=6:DataType* shape=7:TensorShapeProto*
        tensor=8:TensorProto* func=9:NameAttrList*""",
    "NameAttrList": "name=1:string attr=2:{string,AttrValue}",
    "NodeDef": "name=1:string op=2:string input=3:string* device=4:string attr=5:{string,AttrValue}",
    "GraphDef": "node=1:NodeDef* library=2:FunctionDefLibrary versions=4:VersionDef",
    "VersionDef": "producer=1:int32 min_consumer=2:int32",
    "FunctionDefLibrary": "function=1:FunctionDef*",
    "FunctionDef": """signature=1:OpDef node_def=3:NodeDef* ret=4:{string,string} attr=5:{string,AttrValue}
        control_ret=6:{string,string}""",
    "OpDef": "name=1:string input_arg=2:ArgDef* output_arg=3:ArgDef* is_stateful=17:bool control_output=20:string*",
    "ArgDef": "name=1:string type=3:DataType",
    "SavedModel": "saved_model_schema_version=1:int64 meta_graphs=2:MetaGraphDef*",
    "MetaGraphDef": """meta_info_def=1:MetaInfoDef graph_def=2:GraphDef saver_def=3:SaverDef
        collection_def=4:{string,CollectionDef} signature_def=5:{string,SignatureDef} asset_file_def=6:AssetFileDef*""",
    "MetaInfoDef": "tags=4:string* tensorflow_version=5:string",
    "SaverDef": "filename_tensor_name=1:string save_tensor_name=2:string restore_op_name=3:string",
    "CollectionDef": "node_list=1:NodeList any_list=5:AnyList",
    "NodeList": "value=1:string*",
    "AnyList": "value=1:Any*",
    "Any": "type_url=1:string value=2:bytes",
    "SignatureDef": "inputs=1:{string,TensorInfo} outputs=2:{string,TensorInfo} method_name=3:string",
    "TensorInfo": """name=1:string dtype=2:DataType tensor_shape=3:TensorShapeProto coo_sparse=4:CooSparse
        composite_tensor=5:CompositeTensor""",
    "CooSparse": "values_tensor_name=1:string indices_tensor_name=2:string dense_shape_tensor_name=3:string",
    "CompositeTensor": "components=2:TensorInfo*",
    "AssetFileDef": "tensor_info=1:TensorInfo filename=2:string",
    "BundleHeaderProto": "num_shards=1:int32 endianness=2:int32 version=3:VersionDef",
    "BundleEntryProto": """dtype=1:DataType shape=2:TensorShapeProto shard_id=3:int32 offset=4:int64 size=5:int64
        crc32c=6:fixed32 slices=7:TensorSliceProto*""",
    "TensorSliceProto": "extent=1:Extent*",
    "Extent": "start=1:int64 length=2:int64?",
}
_CLASSES = message_classes("tensorflow", _MESSAGES, {"DataType": DATA_TYPES})

AssetFileDef = _CLASSES["AssetFileDef"]
AttrValue = _CLASSES["AttrValue"]
BundleEntryProto = _CLASSES["BundleEntryProto"]
BundleHeaderProto = _CLASSES["BundleHeaderProto"]
GraphDef = _CLASSES["GraphDef"]
MetaGraphDef = _CLASSES["MetaGraphDef"]
SavedModel = _CLASSES["SavedModel"]
