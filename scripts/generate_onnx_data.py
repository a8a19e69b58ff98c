"""Write the signatures of ONNX's ops from the installed onnx package, so that reading a model need not import it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from onnx import defs, helper

TARGET = Path(__file__).parents[1] / "importer/graphlift/formats/onnx/signatures.json"


def plain(value: Any) -> Any:
    return [*map(plain, value)] if isinstance(value, list) else value.decode() if isinstance(value, bytes) else value


def signature(schema: defs.OpSchema) -> list[Any]:
    """The fields of `graphlift.formats.onnx.signatures.Signature`."""
    attributes = sorted(schema.attributes.items())
    return [
        schema.since_version,
        "".join(parameter.option.name[0] for parameter in schema.inputs),
        "".join(parameter.option.name[0] for parameter in schema.outputs),
        {name: int(attribute.type) for name, attribute in attributes},
        {name: plain(helper.get_attribute_value(a.default_value)) for name, a in attributes if a.default_value.type},
        schema.has_function or schema.has_context_dependent_function,
    ]


def generate() -> str:
    """JSON with one line for each op: its versions, oldest first."""
    versions: dict[str, list[Any]] = {}
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda s: (s.domain, s.name, s.since_version)):
        versions.setdefault(f"{schema.domain}:{schema.name}", []).append(signature(schema))
    opsets = {domain: newest for domain, (_, newest) in sorted(defs.C.schema_version_map().items())}
    irs = {f"{domain}:{opset}": ir for (domain, opset), ir in sorted(helper.OP_SET_ID_VERSION_MAP.items())}
    lines = ",\n".join(f'"{op}":{json.dumps(found, separators=(",", ":"))}' for op, found in versions.items())
    return f'{{"opsets":{json.dumps(opsets)},\n"ir_versions":{json.dumps(irs)},\n"ops":{{\n{lines}\n}}}}\n'


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8")
