"""What is at work now: `kintail ps`, and the same in the other commands."""

import json

import pytest

from harness import eventually
from transcripts import ClaudeSession, CodexThread


@pytest.fixture
def crowd(machine, home):
    """A finished root whose child asks a question, a later agent in a loop, and a family that has ended."""
    root = ClaudeSession(home, age=0).ask()
    done, asking = ClaudeSession(home, root).turn().report(), ClaudeSession(home, root).ask()
    asking.use("AskUserQuestion")
    root.answer()
    looping = ClaudeSession(home, age=0).ask()
    for _ in range(3):
        failure = {"type": "tool_result", "tool_use_id": looping.shell("make test"), "content": "No.", "is_error": True}
        looping.put("user", message={"content": [failure]})
    looping.shell("make \x1b[2J\n  test")
    CodexThread(home, age=0).turn()
    machine.capture()
    return root, done, asking, looping


@pytest.mark.both_engines
def test_only_families_at_work_are_listed_and_those_that_wait_come_first(machine, crowd):
    keys = ("id", "state", "waiting_for", "doing", "repeated_failures")
    root, done, asking, looping = crowd
    assert [tuple(map(session.get, keys)) for session in machine.json("ps")] == [
        (root.id, "completed", None, None, None),
        (done.id, "completed", None, None, None),
        (asking.id, "running", "input needed", "AskUserQuestion", 0),
        (looping.id, "running", None, "Bash: make test", 3),
    ]
    assert [session["id"] for session in machine.json("list", "--state", "waiting")] == [asking.id]


def test_people_see_who_waits_and_no_family_at_work_looks_finished(machine, crowd):
    text = machine.out("ps")
    assert "\x1b" not in text
    assert [words for words in ("[input needed]", "(1 ended,", "same call failed 3 times") if words not in text] == []
    for command in ("tree", "list"):
        assert "completed, child waiting" in machine.out(command, "--roots")


def test_follow_keeps_up_with_no_daemon(machine, crowd, tmp_path):
    *_, asking, looping = crowd
    output = tmp_path / "followed"
    with machine.running("ps", "--follow", "--json", output=output):
        eventually(lambda: output.read_text().endswith("\n"))
        asking.answer()
        looping.answer()
        eventually(lambda: output.read_text().endswith("[]\n"))
    assert len(json.loads(output.read_text().splitlines()[0])) == 4
