"""With no daemon, a reading command catches up, or says that it is behind."""

import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kintail.cli import freshness
from kintail.cli.main import kintail
from kintail.model.system import locks
from kintail.vendors import PLUGINS
from transcripts import ClaudeSession, CodexThread


def run(*words):
    result = CliRunner().invoke(kintail, words, catch_exceptions=False)
    return result.stdout, result.stderr


@pytest.mark.parametrize("command", ["list", "tree", "search zebra", "show ID", "why ID", "export ID"])
def test_reader_catches_up_when_little_is_due(machine, home, command):
    CodexThread(home).turn()
    machine.capture()
    late = ClaudeSession(home).turn("zebra")
    shown, notes = run(*command.replace("ID", late.id).split(), "--json")
    assert (late.id in shown, notes) == (True, "")


def test_machine_that_was_never_captured_is_not_captured_by_a_reader(machine, home):
    CodexThread(home).turn()
    shown, notes = run("list", "--json")
    assert (shown, "1 file to capture" in notes, machine.sessions()) == ("[]\n", True, {})


def test_reader_says_so_when_much_is_due_but_counts_only_what_a_file_has_grown_by(machine, home, monkeypatch):
    thread = CodexThread(home).turn("long " * 2000)
    machine.capture()
    monkeypatch.setattr(freshness, "_MOST_BYTES", 10_000)
    thread.turn("zebra")
    assert run("search", "zebra")[1] == ""
    thread.turn("giraffe " * 2000)
    assert "out of date: 1 file to capture" in run("search", "giraffe")[1]


def test_large_rebuild_is_left_to_an_import_and_a_small_one_is_done(machine, home, monkeypatch):
    thread = CodexThread(home).turn()
    machine.capture()
    machine.sql("UPDATE sessions SET title = 'stale'")
    monkeypatch.setattr(PLUGINS["codex"], "version", PLUGINS["codex"].version + 1)
    with monkeypatch.context() as patch:
        patch.setattr(freshness, "_MOST_BYTES", 10)
        shown, notes = run("list", "--json")
        assert (thread.id in shown, "to derive again" in notes) == (True, True)
    assert "stale" not in run("list", "--json")[0]


@pytest.mark.parametrize(("lock", "note"), [(locks.DAEMON, ""), (locks.CATCH_UP, "an import is still running")])
def test_reader_leaves_capturing_to_whoever_is_at_it(machine, home, lock, note):
    CodexThread(home).turn()
    machine.capture()
    CodexThread(home).turn()
    with locks.attempt(lock):
        assert run("list", "--json")[1].strip().removeprefix("this may be out of date: ") == note
    assert len(machine.sessions()) == 1


def test_reader_does_not_even_load_the_importer_when_nothing_is_due(machine, home):
    CodexThread(home).turn()
    machine.capture()
    script = """import sys, kintail.cli.main as m; m.kintail(["list"], standalone_mode=False); print(*sys.modules)"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "kintail.cli.freshness" in loaded
    assert "kintail.importer.importer" not in loaded


@pytest.mark.parametrize("command", ["tree", "ps", "search zebra", "import"])
def test_command_with_nothing_new_loads_no_plugin_of_a_program_that_is_not_installed(machine, home, command):
    CodexThread(home).turn("zebra")
    machine.capture()
    script = "import sys, kintail.cli.main as m; m.kintail(standalone_mode=False); print(*sys.modules)"
    words = [sys.executable, "-c", script, *command.split()]
    loaded = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
    assert {vendor for vendor in PLUGINS if f"kintail.vendors.{vendor}" in loaded} == {"codex"}


def test_reader_derives_again_for_a_newer_plugin_whose_program_is_gone(machine, home, monkeypatch):
    CodexThread(home).turn()
    ClaudeSession(home).turn()
    machine.capture()
    shutil.rmtree(home / ".codex")
    machine.sql("UPDATE sessions SET title = 'stale' WHERE vendor = 'codex'")
    monkeypatch.setattr(PLUGINS["codex"], "version", PLUGINS["codex"].version + 1)
    assert "stale" not in run("list", "--json")[0]
