"""The manual's commands run, its links resolve, and the code is laid out as it says."""

import ast
import re
import shlex

import pytest
import typer

from carclust.cli.app import app
from tests.support import ROOT, invoke

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [f"docs/{n}.md" for n in ("commands", "cron", "rivals", "update")])
def test_a_pages_commands_run_in_order(here, page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("carclust ")]
    assert commands
    for command in commands:
        invoke(*command[1:])


def test_the_python_examples_run(here):
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert len(names["labels"]) == 205


def test_every_command_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    for name, command in typer.main.get_command(app).commands.items():
        assert f"carclust {name}" in manual
        options = [p.opts for p in command.params if p.opts[0].startswith("-")]
        assert [o for o in options if not any(re.search(rf"{n}\b", manual) for n in o)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_imports_point_only_down_the_architecture_table():
    layers = re.findall(
        r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    packages = {path.parent.name for path in (ROOT / "carclust").glob("*/__init__.py")}
    assert set(layers) == packages
    for depth, layer in enumerate(layers):
        banned = tuple(f"carclust.{above}" for above in layers[:depth])
        banned += ("mindspore",) * (layer != "nn")
        for path in (ROOT / "carclust" / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    module = getattr(node, "module", None) or node.names[0].name
                    assert not module.startswith(banned), path
