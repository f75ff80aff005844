import shlex
from functools import partial

from kintail.archive import Archive
from kintail.archive.viewing.viewers import Role
from kintail.cli.waiting import Wait
from kintail.model import settings
from kintail.vendors import PLUGINS
from transcripts import ClaudeSession, CodexThread


def test_reopen_prints_the_programs_own_command_and_restores_what_is_gone(machine, home):
    folder = home / "it's $(here)"
    folder.mkdir()
    lead = ClaudeSession(home, cwd=str(folder)).turn()
    child, thread = ClaudeSession(home, lead).turn(), CodexThread(home, cwd=str(folder)).turn()
    machine.capture()
    content = lead.path.read_bytes()
    lead.path.unlink()
    done = machine.run("reopen", child.id)
    assert shlex.split(done.stdout.decode()) == ["cd", str(folder), "&&", "claude", "--resume", lead.id]
    assert (lead.path.read_bytes(), b"is a subagent" in done.stderr) == (content, True)
    reopened = machine.json("reopen", thread.id)
    assert (reopened["argv"], reopened["restored"]) == (["codex", "resume", thread.id], [])


def test_no_program_is_reopened_with_the_command_of_another():
    commands = [plugin.resumes_with[0] for plugin in PLUGINS.values() if plugin.resumes_with]
    assert sorted(commands) == sorted(set(commands))


def test_reopen_prints_no_command_that_a_terminal_would_show_otherwise(machine, home):
    session = CodexThread(home, cwd="/work/a\nrm -rf b").turn()
    machine.capture()
    assert "control characters" in machine.error("reopen", session.id)


def test_last_is_the_newest_top_level_session_of_this_folder_or_repository(machine, home, monkeypatch):
    shop = home / "shop"
    for folder in (shop / ".git", shop / "src"):
        folder.mkdir(parents=True)
    ClaudeSession(home, cwd=str(shop), age=9000).turn()
    newest = CodexThread(home, cwd=str(shop), age=8000).turn()
    CodexThread(home, newest, age=7000).turn()
    ClaudeSession(home, cwd=str(home / "other"), age=6000).turn()
    machine.capture()
    for folder in (shop, shop / "src"):
        monkeypatch.chdir(folder)
        assert machine.json("show", "last")["session"]["id"] == newest.id
    assert len(machine.json("list", "--parent", "last")) == 1
    monkeypatch.chdir(home)
    (home / ".git").mkdir()
    assert "none began in" in machine.error("why", "last")


def test_wait_for_last_keeps_to_its_session_when_a_newer_one_ends(machine, home, monkeypatch):
    monkeypatch.chdir(home)
    first, wait = CodexThread(home, cwd=str(home), age=60).ask(), Wait("last", tree=False, timeout=600)
    with Archive(Role.OPERATOR) as archive:
        look = partial(wait.look, archive, settings.load(PLUGINS.names))
        assert look() is None
        CodexThread(home, cwd=str(home), age=0).turn()
        machine.capture()
        assert look() is None
        first.answer()
        machine.capture()
        assert look().session.label == first.id
