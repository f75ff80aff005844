"""What a wheel holds."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = [path.parent.name for path in ROOT.glob("*/__init__.py")]


def test_wheel_holds_every_file_of_every_package_with_its_types_and_nothing_else(tmp_path):
    project = tmp_path / "project"  # A copy, since a build writes beside its source.
    for folder in (*FOLDERS, "benchmarks"):
        shutil.copytree(ROOT / folder, project / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    files = (path for folder in FOLDERS for path in (project / folder).rglob("*") if path.is_file())
    wanted = {f"kintail/{path.relative_to(project)}" for path in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=project, check=True)

    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == wanted
    assert held >= {f"kintail/{folder}/py.typed" for folder in FOLDERS}
