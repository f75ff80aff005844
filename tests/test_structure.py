import ast
import re
import tomllib
from pathlib import Path

from kintail.vendors import PLUGINS

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"model"},
    {"vendors", "archive", "redaction", "systemd", "launchd"},
    {"discovery"},
    {"importer"},
    {"uploader"},
    {"views"},
    {"daemon", "server"},
    {"cli"},
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
MODULES = [path.relative_to(ROOT) for folder in RANK for path in (ROOT / folder).rglob("*.py")]


def folders_imported(module):
    for node in ast.walk(ast.parse((ROOT / module).read_text())):
        if isinstance(node, ast.ImportFrom) and node.level == len(module.parts):
            yield from [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]


def test_imports_run_one_way():
    edges = {(module.parts[0], folder) for module in MODULES for folder in folders_imported(module)}
    assert ("importer", "archive") in edges
    assert {(user, used) for user, used in edges if RANK[used] >= RANK[user]} == set()


def test_no_code_outside_vendors_names_a_vendor():
    vendor = re.compile(rf"(?<![a-z])(?:{'|'.join(PLUGINS)})(?![a-z])", re.IGNORECASE)
    assert [m for m in MODULES if m.parts[0] != "vendors" and vendor.search((ROOT / m).read_text())] == []


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {".".join(["kintail", *module.parent.parts]) for module in MODULES}
