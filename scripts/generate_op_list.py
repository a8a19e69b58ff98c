"""Rewrite docs/ops.md from the mapping tables."""

from pathlib import Path
from textwrap import wrap

from graphlift.api.lookup import op_entries, source_entries
from graphlift.formats.record import formats

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"


def sentence(label, parts):
    return f"*{label}:* {'; '.join(parts)}." if parts else ""


def generate():
    own, sources = list(op_entries()), list(source_entries())
    titles = {name: format.title for name, format in formats().items()}
    lines = [
        "# Ops",
        "",
        "`scripts/generate_op_list.py` writes this page from the mapping tables. `graphlift ops NAME` looks up one op.",
    ]
    for title in dict.fromkeys(entry.framework for entry in sources):
        names = [entry.name for entry in sources if entry.framework == title]
        lines += ["", f"## {len(names)} {title} ops are read", "", *wrap(", ".join(names), 120, break_on_hyphens=False)]
        if title == "ONNX":
            lines += ["", "An op that is not listed is read through the function body in its schema, where it has one."]
    lines += [
        "",
        f"## graphlift's own {len(own)} ops",
        "",
        "Most are in `graphlift.ops`; the rest arise only inside a model. *Read from* lists the ops that are read",
        "directly as this one. A format that *Written as* leaves out cannot hold the op; a native file holds them all.",
    ]
    for op in own:
        read = [f"{titles[format]} {', '.join(names)}" for format, names in op.read_from.items() if names]
        written = [f"{titles[format]} {name}" for format, name in op.written_as.items() if name]
        lines += ["", f"- `{op.signature}`"]
        for text in (op.summary, sentence("Read from", read), sentence("Written as", written)):
            lines += wrap(text, 120, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(generate(), "utf-8")
