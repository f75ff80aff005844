"""The shape of the repository: its layers, and where tests and their helpers go."""

import ast
import re
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

from kintail.vendors import PLUGINS

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"model"},
    {"vendors", "archive", "redaction", "systemd", "launchd"},
    {"discovery"},
    {"importer"},
    {"uploader"},
    {"views"},
    {"daemon", "server", "testing"},
    {"cli"},
]
ORDINARY_WORDS = {"cursor", "amp"}
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
MODULES = [path.relative_to(ROOT) for folder in RANK for path in (ROOT / folder).rglob("*.py")]
TESTS = sorted((ROOT / "tests").rglob("test_*.py"))


def names_imported(source, package):
    """The full name of all that the source imports, by statement or by `import_module` with a literal."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = resolve_name("." * level + (module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in names)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield resolve_name(name, package)


def folders_imported(source, module):
    names = names_imported(source, ".".join(["kintail", *module.parent.parts]))
    return {name.split(".")[1] for name in names if name.startswith("kintail.")} - {module.parts[0]}


@pytest.mark.parametrize(
    "source",
    [
        "from ...cli.main import main",
        "from ... import cli",
        "from kintail.cli.main import main",
        "from kintail import archive, cli",
        "import os, kintail.cli.main as main",
        "def late():\n    import kintail.cli",
        "importlib.import_module('kintail.cli.main')",
        "import_module('...cli', __package__)",
    ],
)
def test_import_of_another_layer_is_seen_however_it_is_spelt(source):
    assert folders_imported(source, Path("archive/engines/sqlite.py")) == {"cli"}


def test_every_folder_of_code_has_a_layer():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(RANK)


def test_imports_run_one_way():
    edges = {(module, used) for module in MODULES for used in folders_imported((ROOT / module).read_text(), module)}
    assert ("importer", "archive") in {(module.parts[0], used) for module, used in edges}
    assert {(module, used) for module, used in edges if RANK[used] >= RANK[module.parts[0]]} == set()


def vendors_named(source):
    """A name that is also an ordinary word counts only as a whole string, a dot-folder or an imported module."""
    plain = "|".join(name for name in PLUGINS if name not in ORDINARY_WORDS)
    found = {name.lower() for name in re.findall(rf"(?<![a-z])(?:{plain})(?![a-z])", source, re.IGNORECASE)}
    strings = [node.value for node in ast.walk(ast.parse(source)) if isinstance(getattr(node, "value", None), str)]
    parts = {part.lower().removeprefix(".") for string in strings for part in string.split("/")}
    return found | (parts | set(re.findall(r"\bvendors(?:\.| import )(\w+)", source))) & set(PLUGINS)


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("# As Codex does.", {"codex"}),
        ("if vendor == 'cursor': pass", {"cursor"}),
        ("home / '.cursor/projects'", {"cursor"}),
        ("from ..vendors.cursor import ide", {"cursor"}),
        ("cursor = Cursor('Move the cursor.')", set()),
    ],
)
def test_a_vendors_name_is_told_from_an_ordinary_word(source, named):
    assert vendors_named(source) == named


def test_no_code_outside_vendors_names_a_vendor():
    assert [m for m in MODULES if m.parts[0] != "vendors" and vendors_named((ROOT / m).read_text())] == []


def test_tests_mirror_the_source_under_names_of_their_own():
    assert [path for path in TESTS if not (ROOT / path.parent.relative_to(ROOT / "tests")).is_dir()] == []
    assert [name for name, count in Counter(path.name for path in TESTS).items() if count > 1] == []


def test_no_test_file_imports_another():
    imports = ((path.name, name) for path in TESTS for name in names_imported(path.read_text(), None))
    assert [(user, used) for user, used in imports if used.startswith("test_")] == []


def test_list_of_slow_tests_names_only_tests_that_exist():
    names = {path.name for path in TESTS}
    names |= {f"{path.name}::{name}" for path in TESTS for name in re.findall(r"def (test_\w+)", path.read_text())}
    assert set(re.findall(r"^[^#\n].*", (ROOT / "tests/slow.txt").read_text(), re.MULTILINE)) - names == set()
