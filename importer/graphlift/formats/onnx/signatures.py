"""What ONNX defines for each version of each op, from the data that scripts/generate_onnx_data.py writes."""

from __future__ import annotations

import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple


class Signature(NamedTuple):
    since: int
    inputs: str  # a letter for each: Single, Optional or Variadic
    outputs: str
    kinds: dict[str, int]  # each attribute's `AttributeProto.type`
    defaults: dict[str, Any]
    has_body: bool  # whether ONNX defines it as a function of other ops


@cache
def _data() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


def newest_opset(domain: str) -> int | None:
    """None for a domain that is not ONNX's own."""
    newest: int | None = _data()["opsets"].get(domain)
    return newest


def first_ir_version(domain: str, opset: int) -> int:
    """The oldest version of the file format that may hold this opset."""
    return int(_data()["ir_versions"][f"{domain or 'ai.onnx'}:{opset}"])


@lru_cache(maxsize=4096)
def find_signature(domain: str, op: str, opset: int) -> Signature | None:
    """The version in force. For an op used before ONNX adopted it, as ONNX Runtime's are, that is its first."""
    if not (versions := _data()["ops"].get(f"{domain}:{op}")):
        return None
    found = Signature(*next((version for version in reversed(versions) if version[0] <= opset), versions[0]))
    defaults = {name: tuple(value) if isinstance(value, list) else value for name, value in found.defaults.items()}
    return found._replace(defaults=defaults, has_body=found.has_body and found.since <= opset)
