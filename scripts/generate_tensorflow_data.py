"""Rewrite graphlift's table of TensorFlow op definitions from the installed TensorFlow."""

import json

from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

from graphlift.formats.tensorflow.op_defs import DATA, ArgDef

# Ops that saved graphs still hold, though TensorFlow has dropped them.
RETIRED = """
op {
  name: "CompareAndBitpack"
  input_arg { name: "input" type_attr: "T" }
  input_arg { name: "threshold" type_attr: "T" }
  output_arg { name: "output" type: DT_UINT8 }
  attr { name: "T" type: "type" }
}
"""


def describe_args(args):
    return {arg.name: {key: getattr(arg, key) for key in ArgDef._fields[1:] if getattr(arg, key)} for arg in args}


def describe_attr(attr):
    fields = {"type": attr.type}
    if attr.HasField("default_value"):
        fields["default"] = attr.default_value.SerializeToString(deterministic=True).hex()
    if attr.allowed_values.list.s:
        fields["choices"] = [choice.decode() for choice in attr.allowed_values.list.s]
    if attr.has_minimum:
        fields["minimum"] = attr.minimum
    return fields


def lines():
    installed = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for op in sorted(text_format.Merge(RETIRED, installed).op, key=lambda op: op.name):
        if not op.name.startswith("_") or op.name == "_SwitchN":  # the one private op that frozen graphs hold
            attrs = {attr.name: describe_attr(attr) for attr in op.attr}
            described = [describe_args(op.input_arg), describe_args(op.output_arg), attrs, op.is_stateful]
            yield f"{op.name}\t{json.dumps(described, separators=(',', ':'))}\n"


if __name__ == "__main__":
    DATA.write_text("".join(lines()), "utf-8")
