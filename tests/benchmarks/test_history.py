"""The benchmarks' generated history."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks/history.py"


def test_import_finds_what_the_generator_says_it_wrote(machine):
    folder = machine.folder / "history"
    subprocess.run([sys.executable, SCRIPT, folder, "--sessions=12", "--steps=4"], check=True)
    (folder / "home").replace(machine.home)
    known = json.loads((folder / "expected.json").read_text())["sessions"]
    sessions = machine.capture()

    keys = ("parent", "verdict", "input_tokens", "output_tokens")
    found = {name: [session[key] for key in keys] for name, session in sessions.items()}
    assert found == {session["id"]: [session[key] for key in keys] for session in known}
    assert {session["vendor"] for session in sessions.values()} == {"claude", "codex"}
    assert any(not message["text"].isascii() for name in sessions for message in machine.messages(name))
