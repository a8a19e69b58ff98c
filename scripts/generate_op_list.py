"""Rewrite docs/ops.md from the mapping tables."""

from pathlib import Path

from graphlift.api.lookup import op_entries, source_entries

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"


def cell(*texts):
    return ", ".join(filter(None, texts)).replace("|", r"\|") or "–"


def generate():
    own, sources = list(op_entries()), list(source_entries())
    lines = [
        "# Ops",
        "",
        "`scripts/generate_op_list.py` writes this page from the mapping tables. `graphlift ops NAME` looks up one op.",
    ]
    for framework in ("TensorFlow", "ONNX"):
        names = [entry.name for entry in sources if entry.framework == framework]
        lines += ["", f"## {len(names)} {framework} ops are read", "", ", ".join(names)]
    lines += [
        "",
        "An ONNX op that is not listed is read through the function body in its schema, where it has one.",
        "",
        f"## The {len(own)} ops of `graphlift.ops`",
        "",
        "For each framework: the ops that are read directly as this one, then what it is written as. A dash means",
        "that it has no name there, or cannot be written.",
        "",
        "| Op | Meaning | From TensorFlow | To TensorFlow | From ONNX | To ONNX |",
        "|---|---|---|---|---|---|",
    ]
    for op in own:
        names = cell(*op.tensorflow), cell(op.to_tensorflow), cell(*op.onnx), cell(op.to_onnx)
        lines.append(f"| `{op.signature}` | {' | '.join([cell(op.summary), *names])} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(generate(), "utf-8")
