"""Find the peers' executables, installing the pinned versions if none is given. Nothing here runs them."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

from . import REPOSITORY, progress

AGENTSVIEW, KCAP = "0.46.1", "1.2.0"
CACHE = REPOSITORY / ".peers"


def agentsview(given: str | None) -> Path:
    """The native program, so that the start of its Python launcher is not counted against it."""
    native = "agentsview/bin/agentsview"
    if given:
        path = _executable(given)
        return next(path.parents[1].glob(f"lib/*/site-packages/{native}"), path)
    folder = CACHE / f"agentsview-{AGENTSVIEW}"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    return _installed(folder / native, [*pip, "--target", str(folder), f"agentsview=={AGENTSVIEW}"])


def kcap(given: str | None) -> Path:
    if given:
        return _executable(given)
    folder = CACHE / f"kcap-{KCAP}"
    package = f"@kurrent/kcap-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    return _installed(folder / f"node_modules/{package}/bin/kcap", [*npm, "--prefix", str(folder), f"{package}@{KCAP}"])


def _executable(given: str) -> Path:
    return Path(shutil.which(given) or sys.exit(f"{given} is not an executable")).resolve()


def _installed(path: Path, command: list[str]) -> Path:
    if not path.exists():
        progress(f"Installing {command[-1]} into {CACHE}")
        if not shutil.which(command[0]) or subprocess.call(command, stdout=sys.stderr) or not path.exists():
            sys.exit(f"{command[0]} could not install {command[-1]}; name a copy with --{path.name}")
        path.chmod(0o755)
    return path
