import pytest
from rich.text import Text

from kintail.cli.arguments import SESSION_ID
from kintail.cli.following import fitted
from kintail.cli.main import kintail
from transcripts import CodexThread


def test_help_groups_every_command_and_cuts_nothing_short(machine):
    shown = machine.out("--help")
    assert "\nCapture:\n" in shown
    assert "..." not in shown.partition("\n")[2]
    assert [name for name in kintail.list_commands(None) if f"\n  {name} " not in shown] == []


def test_limit_shows_no_bound_and_takes_any_count(machine):
    assert "<=" not in machine.out("list", "--help")
    assert machine.json("list", "--limit", 10**30) == []
    machine.run("list", "--limit", "-1", status=2)


def test_every_id_is_completed_from_the_archive(machine, home, monkeypatch):
    commands = [kintail.get_command(None, name) for name in kintail.list_commands(None)]
    takers = [p for c in commands for p in c.params if (p.metavar or "").strip("[].") in ("ID", "CHILD", "PARENT")]
    assert len(takers) > 10
    assert [parameter.name for parameter in takers if parameter.type is not SESSION_ID] == []
    thread = CodexThread(home).turn()
    CodexThread(home, id=f"{thread.id[:4]}$(reboot)").turn()
    machine.capture()
    monkeypatch.setenv("_KINTAIL_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"kintail show {thread.id[:4]}")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert machine.out().split() == [f"plain,{thread.id}"]


@pytest.mark.parametrize(
    ("height", "last"),
    [(20, "c"), (9, "No room for 1 more family;"), (4, "No room for 1 more line and 2 more families;")],
)
def test_following_tree_says_what_does_not_fit(height, last):
    lines = fitted([Text(line) for line in ("a", "a", "a", "", "b", "b", "", "c", "c")], 0, height)
    assert len(lines) < height
    assert lines[-1].plain.startswith(last)
