"""Rewrite each import table's index.json, which says what module declares each row."""

import json
import sys
from pathlib import Path

from graphlift._lazy import import_all
from graphlift.mapping.table import Table

TABLES = Path(__file__).parents[1] / "mappings" / "graphlift_mappings"


def generate():
    """The text of each index, by its path. Rows are seen as they are declared, so this needs a new process."""
    declared, add = {}, Table.add

    def note_and_add(table, row):
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>":
            frame = frame.f_back
        declared.setdefault(table.name, {}).setdefault(row.full_name, set()).add(frame.f_globals["__name__"])
        add(table, row)

    Table.add = note_and_add
    texts = {}
    for path in sorted(TABLES.glob("*/index.json")):
        package = f"graphlift_mappings.{path.parent.name}"
        import_all(package)
        index = {}
        for name, modules in sorted(declared[path.parent.name].items()):
            if len(modules) > 1:
                sys.exit(f"the rows for {name} must be in one module, not in {sorted(modules)}")
            index.setdefault(modules.pop().removeprefix(f"{package}."), []).append(name)
        texts[path] = json.dumps({module: " ".join(index[module]) for module in sorted(index)}, indent=1) + "\n"
    return texts


if __name__ == "__main__":
    stale = {path: text for path, text in generate().items() if path.read_text("utf-8") != text}
    if "--check" in sys.argv and stale:
        sys.exit(f"run scripts/generate_indexes.py: {', '.join(map(str, stale))} is out of date")
    for path, text in stale.items():
        path.write_text(text, "utf-8")
