"""The manual's examples run, and its references are complete.

Each page runs from top to bottom in a scratch folder: its `python` blocks, and the `graphlift` lines of `sh` blocks.
A block whose first line is a comment with a file's name is written to that file. A line may end in `# exit 1`.
"""

import re
from pathlib import Path

import pytest

import graphlift
from scripts import generate_op_list
from tests.test_public_api import flags

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [(kind, code) for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind != "text"]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, command, own_rows):
    namespace = {}
    for kind, code in examples(page):
        if file := re.match(r"# ([\w/]+\.\w+)\n", code):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(code, "utf-8")
        elif kind == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for line in re.findall(r"(?:^|\.venv/bin/)graphlift (.*)", code, re.MULTILINE) if kind == "sh" else ():
            arguments, _, comment = line.partition("#")
            outcome = command(arguments)
            assert outcome.code == int((re.findall(r"exit (\d)", comment) or [0])[0]), (line, outcome)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_the_references_are_complete():
    commands, api = ((ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("cli", "api"))
    assert [flag for _, flag in flags() if not re.search(f"{flag}[` ]", commands)] == []
    assert [name for name in graphlift.__all__ if f"`{name}" not in api] == []


def test_the_op_list_is_current():
    assert generate_op_list.PAGE.read_text("utf-8") == generate_op_list.generate(), "run scripts/generate_op_list.py"
