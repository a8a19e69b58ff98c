"""Write which dtypes the installed ONNX Runtime has CPU kernels for, so that writing ONNX need not import it.

Run it once with the newest release installed, and once with the oldest that graphlift supports.
"""

import json
from collections import defaultdict

import onnx
import onnxruntime
from onnxruntime.capi import _pybind_state

from graphlift.formats.onnx.runtime_kernels import NEWEST_RUNTIME, OLDEST, OLDEST_RELEASE, OLDEST_RUNTIME

DOMAINS = ("", "ai.onnx.ml")


def newest_opset():
    for opset in range(onnx.defs.onnx_opset_version(), OLDEST, -1):
        text = f'<ir_version: 10, opset_import: ["": {opset}]> g (float x) => (float y) {{ y = Identity(x) }}'
        try:
            onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
        except _pybind_state.Fail:
            continue
        return opset
    return OLDEST


def supported(schema, kernels):
    """Each kernel's types by type variable, limited to those that the schema allows."""
    allowed = {c.type_param_str: set(c.allowed_type_strs) for c in schema.type_constraints}
    found = [k.type_constraints for k in kernels if k.version_range[0] <= schema.since_version <= k.version_range[1]]
    # ONNX Runtime looks a kernel up by the version that it starts at, unless its range is closed.
    if not any(
        k.version_range[0] == schema.since_version or schema.since_version <= k.version_range[1] < 1000 for k in kernels
    ):
        found = []
    if not found and (schema.has_function or schema.has_context_dependent_function):
        exotic = {
            f"tensor({name})" for name in ("double", "bfloat16", "int8", "int16", "uint8", "uint16", "uint32", "uint64")
        }
        found = [{var: types - exotic if "tensor(float)" in types else types for var, types in allowed.items()}]
    for kernel in found:
        # It runs float16 on its float kernels by itself.
        types = {var: set(kernel.get(var, allowed[var])) for var in allowed}
        types = {
            var: names | {"tensor(float16)"} if "tensor(float)" in names else names for var, names in types.items()
        }
        yield {
            var: sorted(n.replace("tensor(", "").replace(")", "", 1) for n in types[var] & allowed[var])
            for var in allowed
        }


def generate():
    kernels, versions, newest = defaultdict(list), defaultdict(list), newest_opset()
    for kernel in _pybind_state.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels[kernel.domain.removesuffix("ai.onnx"), kernel.op_name].append(kernel)
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain in DOMAINS and s.since_version <= newest]
    for schema in sorted(schemas, key=lambda schema: schema.since_version):
        found = sorted(supported(schema, kernels[schema.domain, schema.name]), key=str)
        variables = [[parameter.type_str for parameter in side] for side in (schema.inputs, schema.outputs)]
        if not schema.domain and schema.since_version <= OLDEST:
            versions[schema.name].clear()
        versions[schema.name].append([schema.since_version, *variables, [] if schema.deprecated else found])
    lines = {"newest": newest, **dict(sorted(versions.items()))}
    return "".join(f"{name}\t{json.dumps(value, separators=(',', ':'))}\n" for name, value in lines.items())


if __name__ == "__main__":
    is_oldest = onnxruntime.__version__.startswith(f"{OLDEST_RELEASE}.")
    (OLDEST_RUNTIME if is_oldest else NEWEST_RUNTIME).write_text(generate(), "utf-8")
