"""Amp's threads, which are rewritten whole."""

import json
import secrets
import shutil

import pytest

from kintail.model import places
from kintail.model.message import Edit
from kintail.testing.contract import check_contract
from kintail.vendors import PLUGINS
from serving import Served

THREAD, FORK = "T-0a1b2c3d-0000-4000-8000-000000000001", "T-0a1b2c3d-0000-4000-8000-000000000002"
START = 1_600_000_000_000
USAGE = {"model": "claude-sonnet-4-5", "inputTokens": 3, "cacheReadInputTokens": 90, "totalInputTokens": 100}


def asks(number, words):
    content = [{"type": "text", "text": words}]
    return {"role": "user", "messageId": number, "content": content, "meta": {"sentAt": START + 1000 * (number + 1)}}


def says(number, words, **state):
    state = state or {"type": "complete", "stopReason": "end_turn"}
    usage = USAGE | {"outputTokens": 10}
    content = [{"type": "text", "text": words}]
    return {"role": "assistant", "messageId": number, "content": content, "state": state, "usage": usage}


def calls(number, name, **arguments):
    call = {"type": "tool_use", "id": f"call{number}", "name": name, "input": arguments}
    return says(number, "", type="complete", stopReason="tool_use") | {"content": [call]}


def returns(number, **run):
    content = [{"type": "tool_result", "toolUseID": f"call{number - 1}", "run": run}]
    return {"role": "user", "messageId": number, "content": content}


def write(home, *messages, name=THREAD, **fields):
    tree = {"uri": "file:///work/my%20app", "repository": {"ref": "refs/heads/main"}}
    thread = {"id": name, "created": START, "messages": messages, "env": {"initial": {"trees": [tree]}}} | fields
    path = home / f".local/share/amp/threads/{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(thread, indent=2))


BUILD = [asks(0, "Build it"), calls(1, "Bash", cmd="make")]
FAILED = [returns(2, status="done", result={"output": "no rule", "exitCode": 2}), says(3, "It fails")]


def test_thread_is_followed_as_it_is_rewritten(machine, home):
    write(home, *BUILD, returns(2, status="in-progress", progress={"output": "no"}))
    assert machine.capture()[THREAD]["state"] == "unfinished"
    write(home, *BUILD, *FAILED, title="Building")
    session = machine.capture()[THREAD]
    assert (session["state"], session["title"], session["failed_calls"]) == ("completed", "Building", 1)
    assert (session["cwd"], session["branch"]) == ("/work/my app", "main")
    assert machine.said(THREAD) == ["Build it", '{"cmd":"make"}', "no rule", "It fails"]


def test_ledger_gives_times_but_adds_no_tokens(machine, home):
    event = {"operationType": "inference", "toMessageId": 1, "timestamp": "2020-09-13T13:00:00Z"}
    events = [event | {"tokens": {"output": 10}}, event | {"operationType": "title-generation"}]
    write(home, asks(0, "Hi"), says(1, "Hello"), usageLedger={"events": events})
    session = machine.capture()[THREAD]
    assert (session["input_tokens"], session["output_tokens"]) == (100, 10)
    assert session["updated_at"].startswith("2020-09-13T13:00:00")


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        (says(2, "Half", type="cancelled"), ("interrupted", "cancelled")),
        (says(2, "", type="error", error={"message": "Overloaded"}), ("failed", "Overloaded")),
        (says(2, "Half", type="streaming"), ("unfinished", None)),
        (says(2, "", type="complete", stopReason="max_tokens"), ("no_answer", "max_tokens")),
        (returns(2, status="rejected-by-user"), ("interrupted", "rejected-by-user")),
    ],
)
def test_last_message_says_how_the_turn_ended(machine, home, last, ending):
    write(home, *BUILD, last)
    session = machine.capture()[THREAD]
    assert (session["state"], session["reason"]) == ending


def test_edited_prompt_undoes_what_it_replaced(machine, home):
    write(home, asks(0, "One"), says(1, "A"), asks(2, "Two"), says(3, "B"))
    machine.capture()
    write(home, asks(0, "One"), says(1, "A"), asks(4, "Three"), says(5, "C"))
    assert machine.capture()[THREAD]["output_tokens"] == 30
    assert [message["text"] for message in machine.messages(THREAD) if message["undone"]] == ["Two", "B"]


def test_fork_inherits_the_turns_from_before_it_was_made(machine, home):
    messages = [asks(0, "One"), says(1, "A"), asks(8, "Two"), says(9, "B")]
    write(home, *messages, name=FORK, created=START + 5000, originThreadID=THREAD)
    session = machine.capture()[FORK]
    assert (session["forked_from"], session["parent"], session["output_tokens"]) == (THREAD, None, 10)
    assert machine.said(FORK) == ["Two", "B"]


def test_only_the_conversation_is_archived(machine, home):
    secret = secrets.token_hex(12)
    tree = {"uri": "file:///work", "repository": {"url": f"https://ann:{secret}@example.com/app"}}
    env = {"initial": {"trees": [tree], "platform": {"deviceFingerprint": secret}}}
    write(home, *BUILD, env=env, draft=secret, **{"~debug": {"lastRequest": secret}})
    machine.capture()
    assert b"Build it" in machine.raw(THREAD)
    assert secret.encode() not in machine.raw(THREAD)


def test_edit_is_described():
    row = calls(1, "edit_file", path="/work/a.py", old_str="x", new_str="y")
    (call,) = PLUGINS["amp"].messages({"key": "1", "row": row})
    assert call.action.edits == (Edit("/work/a.py", "x", "y"),)


def test_server_shows_the_same_and_the_contract_holds(machine, home, tmp_path):
    write(home, *BUILD, *FAILED)
    write(home, name=FORK)
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(close=True) is None
        assert list(machine.sessions()) == [THREAD]
        assert served.sessions(machine) == machine.sessions()
    shutil.rmtree(places.archive_file().parent)
    check_contract(home)
