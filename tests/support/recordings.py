"""Home folders that the real programs wrote: each tests/fixtures/<vendor>/<case>/ that has a home/ in it."""

import glob
import json
import os
import shutil
from pathlib import Path

import pytest


class Recording:
    def __init__(self, home):
        self.home = home
        self.vendor, case = home.parts[-3:-1]
        self.name = f"{self.vendor}/{case}"

    def expected(self):
        return json.loads(self.home.with_name("expected.json").read_text())

    def paths(self):
        """Its files, relative to its home."""
        return sorted(path.relative_to(self.home) for path in self.home.rglob("*") if path.is_file())

    def copy_to(self, home, paths=None):
        for path in self.paths() if paths is None else paths:
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.home / path, home / path)


def _parameters(recordings, marks=()):
    return {recording.name: pytest.param(recording, id=recording.name, marks=marks) for recording in recordings}


FIXTURES = [Recording(home) for home in sorted((Path(__file__).parents[1] / "fixtures").glob("*/*/home"))]
_OTHERS = [Recording(Path(home)) for home in sorted(glob.glob(os.environ.get("KINTAIL_TEST_HOMES", "")))]

each_fixture = pytest.mark.parametrize("recording", _parameters(FIXTURES).values())
each_recording = pytest.mark.parametrize(
    "recording", (_parameters(_OTHERS, pytest.mark.slow) | _parameters(FIXTURES)).values()
)
"""The fixtures, and as slow tests any further homes that match the pattern in KINTAIL_TEST_HOMES."""
