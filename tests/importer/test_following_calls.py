"""Tool calls are followed apart from the records that hold them."""

from kintail.importer.derive import shell_calls
from kintail.importer.derive.cross_vendor import CrossVendor
from kintail.model.facts import Facts, Message
from kintail.model.session import Ref
from kintail.vendors import PLUGINS
from transcripts import ClaudeSession, line_of


def test_line_is_damaged_once_however_many_of_its_calls_fail(machine, home, monkeypatch):
    def fail(command):
        raise ValueError(command)

    monkeypatch.setattr(shell_calls, "effects_of", fail)
    session = ClaudeSession(home).ask()
    calls = [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": "ls"}} for name in "ab"]
    for _ in range(2):
        session.append(b"not JSON\n")
        session.append(line_of(session.record("assistant", message={"content": calls})))
    session.append(b"not JSON\n")
    machine.capture()
    assert machine.sql("SELECT damaged, last_damaged - first_damaged FROM sources") == [(5, 4)]


def test_users_own_tool_call_is_no_prompt():
    facts, session = Facts(), Ref("one")
    facts.traits(session).verdict = "not_subagent"
    links = CrossVendor(PLUGINS["codex"], session, {}, facts)
    started = []
    for kind in ("tool_call", "text"):
        facts.messages(session, [Message(kind, "user", kind, "Summarise the review for the board.")], 1, False)
        links.hear_opening(facts.said[-1:])
        started.append(bool(facts.starts))
    assert started == [False, True]
