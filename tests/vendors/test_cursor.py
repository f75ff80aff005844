"""Cursor's three stores, alone and together."""

import json
import secrets
import shutil

import pytest

from cursor_store import (
    CHILD,
    ENDED,
    FOLDER,
    ROOT,
    Ide,
    answer,
    asks,
    prompt,
    says,
    tool,
    write_store,
    write_transcript,
)
from kintail.archive import Archive
from kintail.model import places
from kintail.model.message import Edit
from kintail.testing.contract import check_contract
from kintail.vendors import PLUGINS
from serving import Client, Served

TASK = {"description": "Look around", "subagent_type": "explore", "prompt": "Find the tests"}
SHELL = tool("run_terminal_command_v2", {"command": "make"}, {"output": "no rule", "exitCodeV2": 2})
BUBBLES = {"a": prompt("Build it"), "b": SHELL, "c": answer("It fails")}
LINES = [asks("Build it"), says("[REDACTED]", Shell={"command": "make"}), says("It fails\n\n[REDACTED]")]
STORED = [
    {"role": "user", "content": f"<user_info>\nWorkspace Path: {FOLDER}\n</user_info>"},
    {"role": "user", "content": asks("Build it")["message"]["content"]},
    {
        "role": "assistant",
        "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "Shell", "args": {"command": "make"}}],
    },
    {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "result": "Exit code: 2"}]},
    {"role": "assistant", "id": "1", "content": [{"type": "text", "text": "It fails"}]},
]
WRITERS = {"ide": lambda home: Ide(home).chat(BUBBLES), "cli": lambda home: write_store(home, *STORED)}


def check_vendor_files(home):
    shutil.rmtree(places.archive_file().parent)
    check_contract(home)


def standing(machine):
    return [message["text"] for message in machine.messages(ROOT) if not message["undone"]]


def test_answer_without_a_final_newline_is_shown_and_uploaded(machine, home, server):
    write_transcript(home, *LINES)
    machine.connect(server)
    assert machine.deliver() is None
    session = machine.sessions()[ROOT]
    assert (session["state"], session["title"], session["output_tokens"]) == ("completed", "Build it", None)
    assert session["started_at"].startswith("2020-07-27T06:56:00")
    assert machine.said(ROOT) == ["Build it", '{"command":"make"}', "It fails"]
    assert list(map(json.loads, server.held[ROOT.replace("-", ""), None].values())) == LINES


def test_child_gets_its_parent_from_its_folder_and_its_type_from_the_call(machine, home):
    write_transcript(home, asks("Go"), says("On it", Task=TASK))
    write_transcript(home, asks("Find the tests"), says("Here"), ENDED, name=CHILD, under=ROOT)
    sessions = machine.capture()
    shown = [sessions[CHILD][key] for key in ("parent", "provenance", "agent", "title", "spawn_call")]
    assert shown == [ROOT, "recorded", "explore", "Look around", None]
    assert sessions[ROOT]["state"] == "running"  # Its prompt is old, but its file is not.
    check_vendor_files(home)


def test_child_beside_its_parent_is_inferred(machine, home):
    write_transcript(home, asks("Go"), says("On it", Task=TASK))
    write_transcript(home, asks("Find the tests"), says("Here"), name=CHILD)
    assert [machine.capture()[CHILD][key] for key in ("parent", "provenance")] == [ROOT, "inferred"]


@pytest.mark.parametrize("store", WRITERS)
def test_child_in_a_database_names_its_parent_and_call(machine, home, store):
    if store == "ide":
        Ide(home).chat(
            BUBBLES, CHILD, subagentInfo={"parentComposerId": ROOT, "toolCallId": "t", "subagentTypeName": "x"}
        )
    else:
        write_store(home, *STORED, name=CHILD, subagentInfo={"parentAgentId": ROOT, "toolCallId": "t", "typeName": "x"})
    assert [machine.capture()[CHILD][key] for key in ("parent", "spawn_call", "agent")] == [ROOT, "t", "x"]


@pytest.mark.parametrize(
    ("ending", "state"),
    [({"error": "User aborted request"}, "interrupted"), ({"error": "Rate limit reached"}, "failed")],
)
def test_turn_that_ends_in_an_error_gives_its_reason(machine, home, ending, state):
    write_transcript(home, *LINES[:2], {"type": "turn_ended", "status": "error"} | ending)
    write_store(home, *STORED[:3])
    assert [machine.capture()[ROOT][key] for key in ("state", "reason")] == [state, ending["error"]]


def test_rewritten_transcript_and_repeated_prompt_count_once(machine, home):
    write_transcript(home, asks("One"), says("Yes"), ENDED)
    machine.capture()
    write_transcript(home, asks("One"), says("Yes"), asks("Two"), asks("Two"))
    assert machine.capture()[ROOT]["state"] == "running"
    write_transcript(home, asks("One"), says("Yes"), asks("Three"), says("Yes"), ENDED)
    assert machine.capture()[ROOT]["state"] == "completed"
    assert machine.said(ROOT) == ["One", "Yes", "Two", "Three", "Yes"]
    assert standing(machine) == ["One", "Yes", "Three", "Yes"]


def test_chat_waits_under_an_exclusion_until_a_path_shows_its_folder(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    write_transcript(home, asks("Go"))
    assert machine.capture() == {}
    write_transcript(home, asks("Go"), says("Reading", Read={"path": f"{FOLDER}/src/a.py"}))
    assert machine.capture()[ROOT]["cwd"] == FOLDER


def test_trust_file_names_the_folder(machine, home):
    write_transcript(home, asks("Go"))
    (home / ".cursor/projects/work-my-app/.workspace-trusted").write_text(json.dumps({"workspacePath": FOLDER}))
    assert machine.capture()[ROOT]["cwd"] == FOLDER
    check_vendor_files(home)


@pytest.mark.parametrize("store", WRITERS)
def test_chat_in_two_stores_is_shown_once_with_its_results(machine, home, store):
    write_transcript(home, *LINES)
    machine.capture()
    WRITERS[store](home)
    [session] = machine.capture().values()
    assert (session["cwd"], session["failed_calls"], session["state"]) == (FOLDER, 1, "completed")
    kinds = [message["kind"] for message in machine.messages(ROOT) if message["role"] != "system"]
    assert kinds == ["text", "tool_call", "tool_result", "text"]
    assert len(machine.json("search", "fails")) == 1
    machine.run("verify")
    check_vendor_files(home)


def test_store_that_was_compacted_leaves_the_transcript_shown(machine, home):
    write_transcript(home, *LINES)
    write_store(
        home, {"role": "user", "content": "So far", "providerOptions": {"cursor": {"isSummary": True}}}, STORED[-1]
    )
    machine.capture()
    assert machine.said(ROOT) == ["Build it", '{"command":"make"}', "It fails"]


def test_secrets_and_unsent_text_never_reach_the_archive(machine, home):
    secret, ide = secrets.token_hex(16), Ide(home)
    ide.put("cursorAuth/accessToken", secret, "ItemTable")
    ide.put("agentKv:blob:1", secret)
    hidden = dict.fromkeys(("blobEncryptionKey", "speculativeSummarizationEncryptionKey", "text", "newKey"), secret)
    ide.chat(BUBBLES | {"d": answer("Sorry", newKey=secret)}, **hidden, modelConfig={"apiKey": secret})
    ide.chat({}, "draft", text=secret)
    write_store(home, *STORED, name=CHILD, blobEncryptionKey=secret)
    assert machine.capture().keys() == {ROOT, CHILD}
    with Archive() as archive:
        sources = list(map(archive.sources.get, archive.sources.ids()))
        stored = b"".join(piece for source in sources for piece in archive.chunks.read(source.id, 0, source.size))
    stored += b"".join(path.read_bytes() for path in places.archive_file().parent.rglob("*") if path.is_file())
    assert b"It fails" in stored
    assert secret.encode() not in stored


@pytest.mark.parametrize("without_rowid", [False, True])
def test_ide_chat_is_followed_while_it_grows_and_is_rewound(machine, home, without_rowid):
    ide = Ide(home, without_rowid=without_rowid, live=True)
    ide.chat({"a": prompt("One"), "b": answer("Ye")}, status="aborted")
    assert machine.capture()[ROOT]["state"] == "running"
    ide.put(f"bubbleId:{ROOT}:b", answer("Yes"))
    machine.capture()
    assert machine.said(ROOT) == ["One", "Yes"]
    first = {"a": prompt("One"), "b": answer("Yes", tokenCount={"inputTokens": 9, "outputTokens": 2})}
    ide.chat(first | {"c": prompt("Two"), "d": answer("No")})
    assert [machine.capture()[ROOT][key] for key in ("state", "input_tokens")] == ["completed", 9]
    ide.chat(first | {"e": prompt("Three")}, status="aborted")
    assert machine.capture()[ROOT]["state"] == "running"
    assert standing(machine) == ["One", "Yes", "Three"]
    raw = machine.raw(ROOT)
    ide.put("workbench.state", "moved", "ItemTable")
    machine.capture()
    assert machine.raw(ROOT) == raw


def test_ide_chat_that_was_left_aborted_is_interrupted(machine, home):
    Ide(home).chat({"a": prompt("One"), "b": answer("Ye")}, status="aborted")
    assert machine.capture()[ROOT]["state"] == "interrupted"


def test_edits_are_read_from_every_form():
    def edits(record):
        return [
            edit for message in PLUGINS["cursor"].messages(record) if message.action for edit in message.action.edits
        ]

    patch = "*** Begin Patch\n*** Add File: /b\n+new\n*** End Patch\n"
    line = says(
        "", StrReplace={"path": "/a", "old_string": "x", "new_string": "y"}, ApplyPatch=patch, Delete={"path": "/c"}
    )
    assert edits(line) == [Edit("/a", "x", "y"), Edit("/b", None, "new\n"), Edit("/c", None, None)]
    diff = {"lines": [{"type": "deleted", "content": "x"}, {"type": "added", "content": "y", "modifiedLineNumber": 1}]}
    bubble = tool("edit_file_v2", {"relativeWorkspacePath": "/a"}, additionalData={"precomputedDiff": diff})
    record = {"table": "bubble", "key": "b", "stage": "final", "row": bubble | {"position": 1}}
    assert edits(record) == [Edit("/a", "x\n", "y\n")]


def test_text_transcript_keeps_values_that_look_like_arguments(machine, home):
    path = home / f".cursor/projects/work-my-app/agent-transcripts/{ROOT}.txt"
    path.parent.mkdir(parents=True)
    path.write_text(
        "user:\n<user_query>\nGo\n</user_query>\n\nassistant:\n<think>\nHm\n</think>\n\n[Tool call] Write\n"
        "  path: /a.yml\n  contents: top:\n\nuser:\n  name: x\n\n[Tool result] Write\n\nassistant:\n[Thinking] Ah\nDone"
    )
    assert machine.capture()[ROOT]["state"] == "completed"
    go, thought, call, *rest = machine.said(ROOT)
    assert [go, thought, *rest] == ["Go", "Hm", "Ah", "Done"]
    assert json.loads(call) == {"path": "/a.yml", "contents": "top:\n\nuser:\n  name: x"}
    check_vendor_files(home)


def test_other_servers_get_kcaps_form_and_each_chat_once(machine, home, server):
    write_transcript(home, *LINES)
    write_transcript(home, asks("Unasked"), name=CHILD, under=ROOT)
    machine.capture()
    Ide(home).chat(BUBBLES)
    machine.connect(server)
    assert machine.deliver(close=True) is None
    bodies = {seen.route: seen.body for seen in server.seen}
    assert (bodies["session-start"]["hook_event_name"], bodies["session-start"]["workspace_roots"]) == (
        "sessionStart",
        [FOLDER],
    )
    assert (bodies["subagent-start"]["agent_type"], bodies["session-end"]["reason"]) == ("task", "historical-import")
    lines = map(json.loads, server.held[ROOT.replace("-", ""), None].values())
    assert [line for line in lines if "role" in line] == LINES


def test_kintail_server_shows_the_same_sessions(machine, home, tmp_path):
    write_transcript(home, *LINES)
    write_transcript(home, asks("Unasked"), says("Here"), name=CHILD, under=ROOT)
    Ide(home).chat(BUBBLES)
    write_store(home, *STORED, name="cli-only")
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(close=True) is None
        sessions = machine.sessions()
        assert served.sessions(machine) == sessions
        expected = {name: machine.messages(name) for name in sessions}
        with served.inside():
            assert {name: machine.messages(name, "ann") for name in sessions} == expected


def test_kintail_server_reads_what_kcaps_client_sends(machine, tmp_path):
    root, child = ROOT.replace("-", ""), CHILD.replace("-", "")
    with Served(tmp_path) as served:
        client = Client(served, "ann")
        client.call("POST", "/hooks/session-start/cursor", {"session_id": root, "workspace_roots": [FOLDER]})
        client.call("POST", "/hooks/subagent-start", {"session_id": root, "agent_id": child})
        for agent, lines in ((None, [asks("Go"), says("On it", Task=TASK)]), (child, [asks("Find the tests"), ENDED])):
            batch = {"lines": list(map(json.dumps, lines)), "line_numbers": [0, 1], "vendor": "cursor"}
            client.call("POST", "/hooks/transcript", {"session_id": root, "agent_id": agent} | batch)
        sessions = served.sessions(machine)
    assert (sessions[ROOT]["cwd"], sessions[CHILD]["parent"], sessions[CHILD]["agent"]) == (FOLDER, ROOT, "explore")
