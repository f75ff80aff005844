import pytest

from gemini_store import GeminiChat
from transcripts import ClaudeSession, CodexThread


@pytest.fixture
def family(home, monkeypatch):
    """A live Claude Code session with two subagents, as any of them sees it from a shell."""
    root = ClaudeSession(home, age=0).ask()
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", root.id)
    return root, ClaudeSession(home, root).ask(), ClaudeSession(home, root).ask()


def test_subagent_is_told_from_its_root_by_its_open_call_with_no_import_first(machine, family):
    root, child, sibling = family
    sibling.result(sibling.shell("kintail why --json"), "earlier")
    sibling.shell("echo kintail why --json; kintail search why")
    child.shell("cd /work && ~/.local/bin/kintail why --json | jq .")
    assert [hop["id"] for hop in machine.json("why")] == [child.id, root.id]


def test_mine_lists_the_callers_direct_children(machine, home, family):
    root, child, sibling = family
    grandchild = ClaudeSession(home, child).turn()
    call = child.shell("kintail list --mine --json")
    assert [session["id"] for session in machine.json("list", "--mine")] == [grandchild.id]
    child.result(call, "[]")
    root.shell("kintail list --mine --json")
    assert {session["id"] for session in machine.json("list", "--mine")} == {child.id, sibling.id}


def test_two_agents_running_the_same_command_are_listed_and_not_guessed_between(machine, family):
    root, *children = family
    for child in children:
        child.shell("kintail why")
    error = machine.error("why")
    assert "not certain" in error
    assert [member.id in error for member in (root, *children)] == [False, True, True]


def test_script_that_hides_the_command_leaves_a_family_uncertain(machine, family):
    family[1].shell("./ask.sh")
    error = machine.error("why")
    assert all(member.id in error for member in family)


def test_variable_that_names_the_agent_itself_needs_no_open_call(machine, home, monkeypatch):
    child = CodexThread(home, CodexThread(home).ask()).ask()
    CodexThread(home, child).turn()
    monkeypatch.setenv("CODEX_THREAD_ID", child.id)
    assert machine.json("why")[0]["id"] == child.id


def test_variable_inherited_from_the_launching_agent_does_not_mislead(machine, home, family, monkeypatch):
    family[0].shell("codex exec 'Run kintail why --json and report.'")
    worker = CodexThread(home, age=0).ask("Run kintail why --json and report.")
    worker.shell("kintail why --json")
    monkeypatch.setenv("CODEX_THREAD_ID", worker.id)
    assert [hop["id"] for hop in machine.json("why")] == [worker.id, family[0].id]


def test_unlinked_worker_that_sets_no_variable_is_not_taken_for_its_launcher(machine, home, monkeypatch):
    lead = CodexThread(home, age=0).ask()
    lead.shell("./start-worker.sh")
    worker = GeminiChat(home, age=0).ask()
    worker.say("").use("run_shell_command", command="kintail why")
    monkeypatch.setenv("CODEX_THREAD_ID", lead.id)
    error = machine.error("why")
    assert all(part in error for part in ("not certain", lead.id, worker.id))


def test_outside_an_agent_the_error_says_so(machine, monkeypatch):
    assert "no agent is running this command" in machine.error("list", "--mine")
    monkeypatch.setenv("CODEX_THREAD_ID", "gone")
    assert "has no transcript" in machine.error("why")
