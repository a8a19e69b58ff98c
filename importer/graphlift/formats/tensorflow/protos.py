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
SOURCE_NAME = "_source_name"  # the attribute in which a written node keeps a name that TensorFlow cannot spell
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
# The rest of a GraphDef. Nothing reads it, but with every field known, a misspelt one in a text graph can be refused.
_UNREAD = {
    "GraphDef": "version=3:int32 debug_info=5:GraphDebugInfo",
    "NodeDef": "experimental_debug_info=6:ExperimentalDebugInfo experimental_type=7:FullTypeDef",
    "TensorProto": "version_number=3:int32 resource_handle_val=14:ResourceHandle* variant_val=15:VariantTensorData*",
    "VersionDef": "bad_consumers=3:int32*",
    "FunctionDefLibrary": "gradient=2:GradientDef* registered_gradients=3:RegisteredGradient*",
    "FunctionDef": "arg_attr=7:{uint32,ArgAttrs} resource_arg_unique_id=8:{uint32,uint32}",
    "OpDef": """attr=4:AttrDef* summary=5:string description=6:string deprecation=8:OpDeprecation is_aggregate=16:bool
        is_commutative=18:bool allows_uninitialized_input=19:bool is_distributed_communication=21:bool""",
    "ArgDef": """description=2:string type_attr=4:string number_attr=5:string type_list_attr=6:string
        handle_data=7:DtypeAndShape* is_ref=16:bool experimental_full_type=17:FullTypeDef""",
    "AttrDef": """name=1:string type=2:string default_value=3:AttrValue description=4:string has_minimum=5:bool
        minimum=6:int64 allowed_values=7:AttrValue""",
    "ArgAttrs": "attr=1:{string,AttrValue}",
    "DtypeAndShape": "dtype=1:DataType shape=2:TensorShapeProto",
    "ExperimentalDebugInfo": "original_node_names=1:string* original_func_names=2:string*",
    "FileLineCol": "file_index=1:int32 line=2:int32 col=3:int32 func=4:string code=5:string",
    "FullTypeDef": "type_id=1:FullTypeId args=2:FullTypeDef* s=3:string i=4:int64",
    "GradientDef": "function_name=1:string gradient_func=2:string",
    "GraphDebugInfo": """files=1:string* traces=2:{string,StackTrace} frames_by_id=4:{fixed64,FileLineCol}
        name_to_trace_id=5:{string,fixed64} traces_by_id=6:{fixed64,StackTrace}""",
    "OpDeprecation": "version=1:int32 explanation=2:string",
    "RegisteredGradient": "gradient_func=1:string registered_op_type=2:string",
    "ResourceHandle": """device=1:string container=2:string name=3:string hash_code=4:uint64 maybe_type_name=5:string
        dtypes_and_shapes=6:DtypeAndShape*""",
    "StackTrace": "file_line_cols=1:FileLineCol* frame_id=2:fixed64*",
    "VariantTensorData": "type_name=1:string metadata=2:bytes tensors=3:TensorProto*",
}
_FULL_TYPES = {
    0: "UNSET VAR ANY PRODUCT NAMED",
    20: "FOR_EACH",
    100: "CALLABLE",
    200: "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT DOUBLE COMPLEX64 COMPLEX128 STRING",
    215: "BFLOAT16",
    1000: "TENSOR ARRAY OPTIONAL LITERAL ENCODED SHAPE_TENSOR",
    10102: "DATASET RAGGED ITERATOR",
    10202: "MUTEX_LOCK LEGACY_VARIANT",
}
_CLASSES = message_classes(
    "tensorflow",
    {name: f"{_MESSAGES.get(name, '')} {_UNREAD.get(name, '')}" for name in _MESSAGES | _UNREAD},
    {
        "DataType": DATA_TYPES,
        "FullTypeId": {f"TFT_{x}": n for start, run in _FULL_TYPES.items() for n, x in enumerate(run.split(), start)},
    },
)

AssetFileDef = _CLASSES["AssetFileDef"]
AttrValue = _CLASSES["AttrValue"]
BundleEntryProto = _CLASSES["BundleEntryProto"]
BundleHeaderProto = _CLASSES["BundleHeaderProto"]
GraphDef = _CLASSES["GraphDef"]
MetaGraphDef = _CLASSES["MetaGraphDef"]
SavedModel = _CLASSES["SavedModel"]
