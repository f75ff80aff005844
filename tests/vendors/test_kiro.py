"""Kiro's four stores."""

import json
import secrets
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from kintail.model import places
from kintail.model.message import Edit
from kintail.testing.contract import check_contract
from kintail.vendors import PLUGINS
from serving import Served

ROOT, CHILD, FORK, OLD = (f"0a1b2c3d-0000-4000-8000-00000000000{n}" for n in range(4))
NEWER, NEWER_CHILD = f"sess_{ROOT}", "0a1b2c3d-0000-4000-8000-00000000000f"
START = 1_591_005_600  # 2020-06-01T10:00:00Z


def line(kind, name, *parts, **data):
    content = [{"kind": "text", "data": part} if isinstance(part, str) else part for part in parts]
    return {"version": "v1", "kind": kind, "data": {"message_id": name, "content": content} | data}


def asks(name, *words, second=1):
    return line("Prompt", name, *words, meta={"timestamp": START + second})


def calls(name, tool, **arguments):
    use = {"kind": "toolUse", "data": {"toolUseId": "call", "name": tool, "input": arguments}}
    return line("AssistantMessage", name, "", use)


def turn(reason="UserTurnEnd", **result):
    result = result or {"Ok": {"content": [{"kind": "text", "data": "Done"}]}}
    ending = {"end_reason": reason, "end_timestamp": "2020-06-01T10:00:09.123456789Z", "result": result}
    return ending | {"input_token_count": 0, "output_token_count": 0, "metering_usage": [{"value": 0.25}]}


def put(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(document)}\n" for document in documents))


def write(home, *lines, name=ROOT, turns=(), **fields):
    state = {"conversation_metadata": {"user_turn_metadatas": turns}, "agent_name": "kiro_default"}
    about = {"cwd": "/work/app", "created_at": "2020-06-01T10:00:00Z", "session_created_reason": "subagent"}
    put(home / f".kiro/sessions/cli/{name}.json", about | {"session_state": state} | fields)
    put(home / f".kiro/sessions/cli/{name}.jsonl", *lines)


def write_database(home, name=OLD, secret=""):
    result = {"tool_use_id": "t", "content": [{"Text": "denied"}], "status": "Error"}
    use = {"id": "t", "name": "execute_bash", "args": {"command": "make"}}
    prompt = {"content": {"Prompt": {"prompt": "Make it"}}, "timestamp": "2020-06-01T10:00:01Z", "env_context": secret}
    results = {"content": {"ToolUseResults": {"tool_use_results": [result]}}}
    history = [
        {"user": prompt, "assistant": {"ToolUse": {"message_id": "m1", "content": "", "tool_uses": [use]}}},
        {"user": results, "assistant": {"Response": {"message_id": "m2", "content": "No"}}},
    ]
    path = home / ".local/share/kiro-cli/data.sqlite3"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE auth_kv AS SELECT ? AS value", [secret])
        database.execute("CREATE TABLE conversations_v2 (key, conversation_id, value, created_at, updated_at)")
        row = "/work/old", name, json.dumps({"history": history}), START * 1000, START * 1000
        database.execute("INSERT INTO conversations_v2 VALUES (?, ?, ?, ?, ?)", row)


def write_events(home, *payloads, file="messages"):
    folder = home / f".kiro/sessions/0123abcd/{NEWER}"
    put(folder / "session.json", {"title": "Survey", "workspacePaths": ["/work/ide"], "modelId": "auto"})
    events = (
        {"id": f"{file}{n}", "timestamp": f"2020-06-01T10:00:{n:02}Z", "payload": p} for n, p in enumerate(payloads)
    )
    put(folder / f"{file}.jsonl", *events)


def event(kind, content=None, /, **fields):
    return {"type": kind, "content": content} | fields


def write_newer_family(home):
    started = event("sub_agent_start", subSessionId=NEWER_CHILD, subAgentName="gatherer", prompt="Look around")
    ended = event("sub_agent_complete", subSessionId=NEWER_CHILD, status="failed")
    answer = [event("assistant", "Done"), event("turn_end", stopReason="end_turn")]
    write_events(home, event("user", "Go"), event("turn_start"), started, ended, *answer)
    write_events(home, event("tool_call", toolName="read_file", toolCallId="c"), file=f"sub-executions/{NEWER_CHILD}")


EXITED = {"kind": "json", "data": {"exit_status": "exit status: 2", "stdout": "", "stderr": "no rule"}}
BUILD = [
    asks("p", "The host's context", "Build it"),
    calls("a", "shell", command="make"),
    line("ToolResults", "r", {"kind": "toolResult", "data": {"toolUseId": "call", "content": [EXITED]}}),
    line("AssistantMessage", "b", "It fails"),
]


def test_transcript_and_description_make_one_session(machine, home):
    write(home, *BUILD, turns=[turn()])
    write(home, name=CHILD)
    ((name, session),) = machine.capture().items()
    expected = {"verdict": "not_subagent", "state": "completed", "title": "Build it", "cwd": "/work/app"}
    expected |= {"agent": None, "failed_calls": 1, "input_tokens": None}
    assert (name, {key: session[key] for key in expected}) == (ROOT, expected)
    assert session["updated_at"].startswith("2020-06-01T10:00:09")
    assert [m["role"] for m in machine.messages(ROOT)] == ["system", "user", "assistant", "tool", "assistant"]


def test_cancelled_turn_is_interrupted_until_the_next_prompt(machine, home):
    cancelled = [turn("Cancelled", Err={"kind": "interrupted"})]
    write(home, *BUILD, turns=cancelled)
    assert machine.capture()[ROOT]["state"] == "interrupted"
    write(home, *BUILD, asks("q", "Again", second=int(time.time()) - START), turns=cancelled)
    assert machine.capture()[ROOT]["state"] == "running"


def test_parent_is_a_spawner_unless_the_session_is_a_rewind(machine, home):
    write(home, *BUILD, turns=[turn()])
    write(home, asks("c", "Look"), name=CHILD, parent_session_id=ROOT)
    rewind = {"parent_session_id": ROOT, "session_created_reason": "rewind", "created_at": "2020-06-01T10:00:15Z"}
    write(home, *BUILD, asks("f", "Otherwise", second=20), name=FORK, turns=[turn()], **rewind)
    sessions = machine.capture()
    assert (sessions[CHILD]["parent"], sessions[FORK]["parent"], sessions[FORK]["forked_from"]) == (ROOT, None, ROOT)
    assert machine.said(FORK) == ["Otherwise"]
    assert "Build it" in machine.said(ROOT)


@pytest.mark.parametrize(
    ("tool", "arguments", "change"),
    [
        ("write", {"command": "create", "content": "y"}, (None, "y")),
        ("write", {"command": "strReplace", "oldStr": "x", "newStr": "y"}, ("x", "y")),
        ("fs_write", {"command": "append", "new_str": "y"}, ("", "y")),
        ("fs_write", {"text": "y"}, (None, "y")),
        ("delete_file", {}, (None, None)),
    ],
)
def test_edit_is_no_shell_command(tool, arguments, change):
    (call,) = PLUGINS["kiro"].messages(calls("a", tool, path="a.py", **arguments))
    assert (call.action.command, call.action.edits) == (None, (Edit("a.py", *change),))


def test_database_gives_its_conversations_and_nothing_else(machine, home):
    write_database(home, secret=(secret := secrets.token_hex(12)))
    session = machine.capture()[OLD]
    assert (session["state"], session["cwd"], session["failed_calls"]) == ("completed", "/work/old", 1)
    assert machine.said(OLD) == ["Make it", '{"command":"make"}', "denied", "No"]
    assert secret.encode() not in machine.raw(OLD)


def test_session_in_two_stores_is_shown_once(machine, home):
    write_database(home, ROOT)
    write(home, asks("p", "Make it"), line("AssistantMessage", "m2", "No"))
    assert list(machine.capture()) == [ROOT]
    assert machine.said(ROOT) == ["Make it", "No"]


def test_newer_store_has_children_in_the_parents_folder(machine, home):
    write_newer_family(home)
    sessions = machine.capture()
    assert (sessions[NEWER]["title"], sessions[NEWER]["state"]) == ("Survey", "completed")
    expected = {"parent": NEWER, "agent": "gatherer", "title": "Look around", "state": "failed", "cwd": "/work/ide"}
    assert {key: sessions[NEWER_CHILD][key] for key in expected} == expected


def test_reverted_checkpoint_is_undone(machine, home):
    revert = event("tombstone", kind="checkpoint_revert", effectiveFromMessageId="messages1")
    write_events(home, event("user", "One"), event("user", "Two"), event("assistant", "B"), revert, event("user", "3"))
    machine.capture()
    assert [message["text"] for message in machine.messages(NEWER) if message["undone"]] == ["Two", "B"]


def test_excluded_folder_is_known_from_the_description(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    write(home, *BUILD, turns=[turn()], cwd="/private/app")
    write(home, asks("c", "Look"), name=CHILD)
    assert list(machine.capture()) == [CHILD]


def test_upload_has_the_wires_own_form(machine, home, server):
    write(home, *BUILD, turns=[turn()])
    machine.connect(server)
    assert machine.deliver(close=True) is None
    start = {seen.route: seen.body for seen in server.seen}["session-start"]
    assert (start["hook_event_name"], start["cwd"]) == ("agentSpawn", "/work/app")
    assert list(map(json.loads, server.held[ROOT.replace("-", ""), None].values())) == BUILD


def test_server_shows_the_same_and_the_contract_holds(machine, home, tmp_path):
    write(home, *BUILD, turns=[turn()])
    write(home, asks("c", "Look"), line("AssistantMessage", "d", "Seen"), name=CHILD, parent_session_id=ROOT)
    write_database(home)
    write_newer_family(home)
    history = [
        {"message": {"role": "user", "content": "Plan"}},
        {"message": {"role": "assistant", "content": "On it."}},
    ]
    ide = home / ".config/Kiro/User/globalStorage/kiro.kiroagent/workspace-sessions/L3dvcms_"
    put(ide / f"{FORK}.json", {"workspaceDirectory": "/work", "history": history})
    put(ide / "sessions.json", [])
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(close=True) is None
        assert machine.sessions().keys() == {ROOT, CHILD, OLD, NEWER, NEWER_CHILD, FORK}
        assert served.sessions(machine) == machine.sessions()
    shutil.rmtree(places.archive_file().parent)
    check_contract(home)
