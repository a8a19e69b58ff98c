"""TensorFlow graphs written by hand, in text format."""

from google.protobuf import text_format

from graphlift.formats.tensorflow.protos import GraphDef

FLOAT = "type: DT_FLOAT"


def node(name, op, *inputs, field="node", **attrs):
    edges = " ".join(f'input: "{tensor}"' for tensor in inputs)
    values = " ".join(f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items())
    return f'{field} {{ name: "{name}" op: "{op}" {edges} {values} }}\n'


def shape(*dims):
    return " ".join(f"dim {{ size: {dim} }}" for dim in dims)


def placeholder(name, dtype="DT_FLOAT", **attrs):
    return node(name, "Placeholder", dtype=f"type: {dtype}", **attrs)


def constant(name, elements, *dims, dtype="DT_FLOAT"):
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {shape(*dims)} }} {elements} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=tensor)


def inner(*arguments, **attrs):
    """A node of a function."""
    return node(*arguments, field="node_def", **attrs)


def function(name, result, *nodes):
    """From the float `a` to `result`."""
    signature = f'name: "{name}" input_arg {{ name: "a" {FLOAT} }} output_arg {{ name: "b" {FLOAT} }}'
    return f'function {{ signature {{ {signature} }} {"".join(nodes)} ret {{ key: "b" value: "{result}" }} }}\n'


def library(*functions):
    return f"library {{ {''.join(functions)} }}\n"


def text(*parts):
    return "".join(parts).encode()


def binary(*parts):
    return text_format.Parse("".join(parts), GraphDef()).SerializeToString()
