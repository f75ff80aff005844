"""VS Code's chats, as logs and as whole documents."""

import json
import secrets
import shutil

import pytest

from harness import eventually
from kintail.archive import Archive
from kintail.model import places
from kintail.model.message import Edit
from kintail.testing.contract import check_contract
from kintail.vendors import PLUGINS
from serving import Served

CHAT = "33333333-3333-4333-8333-333333333333"
BEGAN = 1_600_000_000_000
RESPONSE = ["requests", 0, "response"]
TASK = {"kind": "subagent", "description": "Look around", "agentName": "Explore", "prompt": "Find the tests"}


def request(words, *parts, state=1, **fields):
    asked = {"requestId": f"request {words}", "timestamp": BEGAN + 1, "message": {"text": words}}
    return asked | {"modelId": "copilot/gpt-5", "response": list(parts), "modelState": {"value": state}} | fields


def called(tool, call, data=None, **fields):
    part = {"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": call, "isComplete": True}
    return part | {"toolSpecificData": data} | fields


def rounds(*calls):
    asked = [{"id": call, "name": name, "arguments": json.dumps(given)} for call, name, given, _ in calls]
    results = {call: {"content": [{"value": output}]} for call, _, _, output in calls}
    return {"metadata": {"toolCallRounds": [{"toolCalls": asked}], "toolCallResults": results}}


def write(home, *requests, suffix="jsonl", **fields):
    path = home / f".config/Code/User/workspaceStorage/abc/chatSessions/{CHAT}.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent.parent / "workspace.json").write_text('{"folder": "file:///work/my%20app"}')
    chat = {"version": 3, "sessionId": CHAT, "creationDate": BEGAN, "requests": list(requests)} | fields
    path.write_text(json.dumps({"kind": 0, "v": chat}) + "\n" if suffix == "jsonl" else json.dumps(chat, indent=2))
    return path


def change(path, kind, at, **fields):
    with path.open("a") as file:
        file.write(json.dumps({"kind": kind, "k": at} | fields) + "\n")


def standing(machine, name=CHAT):
    machine.capture()
    return [message["text"] for message in machine.messages(name) if not message["undone"]]


def check_vendor_files(home):
    shutil.rmtree(places.archive_file().parent)
    check_contract(home)


def test_only_the_replayed_state_counts(machine, home):
    path = write(home)
    assert machine.capture() == {}
    change(path, 2, ["requests"], v=[request("Go", {"value": "See "}, state=0)])
    assert [machine.capture()[CHAT][key] for key in ("state", "cwd")] == ["running", "/work/my app"]
    change(path, 1, ["requests", 0, "completionTokens"], v=5)
    change(path, 1, ["requests", 0, "modelState"], v={"value": 1})
    machine.capture()
    reference = {"kind": "inlineReference", "inlineReference": {"path": "/work/a.py"}}
    change(path, 2, RESPONSE, i=0, v=[{"value": "See "}, reference, {"value": " now"}])
    change(path, 1, ["requests", 0, "completionTokens"], v=8)
    assert standing(machine) == ["Go", "See `a.py` now"]
    session = machine.sessions()[CHAT]
    assert [session[key] for key in ("state", "input_tokens", "output_tokens")] == ["completed", None, 8]
    check_vendor_files(home)


def test_dropped_turns_and_parts_are_undone(machine, home):
    path = write(home, request("One", {"value": "Yes"}), request("Two", {"value": "No"}, state=3))
    machine.capture()
    change(path, 2, ["requests"], i=1)
    assert standing(machine) == ["One", "Yes"]
    assert machine.sessions()[CHAT]["state"] == "completed"
    change(path, 2, ["requests"], v=[request("Three", {"value": "Perhaps"}, state=0)])
    machine.capture()
    change(path, 2, ["requests", 1, "response"], i=0)
    assert standing(machine) == ["One", "Yes", "Three"]
    change(path, 2, ["requests", 1, "response"], v=[{"value": "Surely"}])
    assert standing(machine) == ["One", "Yes", "Three", "Surely"]


def test_torn_line_waits_and_a_damaged_one_costs_only_itself(machine, home):
    path = write(home, request("Go"))
    with path.open("a") as file:
        file.write('{"kind": 1, "k": ["customT')
    assert machine.capture()[CHAT]["details"] == {}
    with path.open("a") as file:
        file.write("\n")
    change(path, 2, RESPONSE, v=[{"value": "Done"}])
    assert standing(machine) == ["Go", "Done"]
    assert machine.sessions()[CHAT]["details"] == {"damaged lines": "1"}


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_unsent_drafts_never_reach_the_archive(machine, home, suffix):
    draft = secrets.token_hex(16)
    parts = [{"value": "Done"}, {"kind": "questionCarousel", "draftAnswers": draft}, {"kind": "new", "typed": draft}]
    unsent = {"inputState": {"inputText": draft}, "pendingRequests": [request(draft)], "newKey": draft}
    path = write(home, request("Go", *parts), suffix=suffix, **unsent)
    machine.capture()
    raw = machine.raw(CHAT)
    if suffix == "jsonl":
        change(path, 1, ["inputState", "inputText"], v=f"{draft} and more")
    machine.capture()
    assert machine.raw(CHAT) == raw
    with Archive() as archive:
        sources = list(map(archive.sources.get, archive.sources.ids()))
        stored = b"".join(piece for source in sources for piece in archive.chunks.read(source.id, 0, source.size))
    stored += b"".join(file.read_bytes() for file in places.archive_file().parent.rglob("*") if file.is_file())
    assert b"Done" in stored
    assert draft.encode() not in stored
    assert "part new" in machine.out("status")


def test_chat_with_both_files_is_shown_from_its_log(machine, home):
    parts = [called("runSubagent", "child", TASK | {"result": "Here"}), {"value": "Yes"}]
    write(home, request("One", *parts), request("Dropped"), suffix="json", customTitle="Old")
    write(home, request("One", *parts), customTitle="New")
    assert [machine.capture()[CHAT][key] for key in ("title", "state")] == ["New", "completed"]
    assert [text for text in machine.said(CHAT) if not text.startswith("{")] == ["One", "Here", "Yes"]
    assert machine.said("child") == ["Find the tests", "Here"]
    check_vendor_files(home)


@pytest.mark.parametrize(
    ("result", "output", "turn", "state"),
    [
        (None, None, 0, "running"),
        (None, None, 2, "interrupted"),
        ("Here", None, 0, "completed"),
        ("Agent completed with no output", None, 1, "no_answer"),
        (None, "Agent error: quota", 1, "failed"),
    ],
)
def test_child_ends_by_its_result_and_not_by_is_complete(machine, home, result, output, turn, state):
    ending = {"result": rounds(("other", "runSubagent", TASK, output))} if output else {}
    write(home, request("Go", called("runSubagent", "child", TASK | {"result": result}), state=turn, **ending))
    child = machine.capture()["child"]
    assert [child[key] for key in ("state", "parent", "spawn_call", "agent")] == [state, CHAT, "child", "Explore"]


def test_nested_child_and_its_calls_reach_a_server(machine, home, tmp_path):
    shell = {"kind": "terminal", "commandLine": {"original": "make"}, "terminalCommandState": {"exitCode": 2}}
    parts = [
        called("runSubagent", "child", TASK | {"result": "Here"}),
        called("runSubagent", "grandchild", TASK | {"result": "There"}, subAgentInvocationId="child"),
        called("run_in_terminal", "shell", shell, subAgentInvocationId="grandchild"),
    ]
    write(home, request("Go", *parts, {"value": "Done"}, completionTokens=7))
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(close=True) is None
        sessions = machine.sessions()
        assert [sessions["grandchild"][key] for key in ("parent", "depth", "failed_calls")] == ["child", 2, 1]
        assert [message["kind"] for message in machine.messages("grandchild")] == [
            "text",
            "tool_call",
            "tool_result",
            "text",
        ]
        assert served.sessions(machine) == sessions
        expected = {name: machine.messages(name) for name in sessions}
        with served.inside():
            assert {name: machine.messages(name, "ann") for name in sessions} == expected


@pytest.mark.parametrize(
    ("fields", "state", "reason"),
    [
        (
            {"state": 3, "result": {"errorDetails": {"code": "quotaExceeded", "message": "No more"}}},
            "failed",
            "No more",
        ),
        ({"result": {"errorDetails": {"code": "canceled"}}}, "interrupted", "canceled"),
        ({"modelState": None, "isCanceled": True}, "interrupted", None),
        ({}, "no_answer", None),
    ],
)
def test_ending_of_the_last_request_is_the_state(machine, home, fields, state, reason):
    write(home, request("Go", **fields))
    assert [machine.capture()[CHAT][key] for key in ("state", "reason")] == [state, reason]


def test_calls_get_their_arguments_and_results_though_no_ids_match(machine, home):
    fence, tree = {"value": "\n```\n"}, {"node": {"children": [{"text": "a"}, {"text": "b", "lineBreakBefore": True}]}}
    replacement = {"filePath": "/a", "oldString": "x", "newString": "y"}
    written = {"kind": "textEditGroup", "uri": {"path": "/b"}, "edits": [[{"text": "new"}]]}
    parts = [
        called("copilot_readFile", "1"),
        called("copilot_multiReplaceString", "2"),
        called("copilot_createFile", "3"),
    ]
    result = rounds(
        ("x", "read_file", {"filePath": "/a"}, tree),
        ("y", "multi_replace_string_in_file", {"replacements": [replacement]}, "String replacement failed"),
    )
    write(home, request("Go", *parts, fence, written, fence, {"value": "Done"}, result=result), suffix="json")
    assert machine.capture()[CHAT]["failed_calls"] == 1
    said = [message["text"] for message in machine.messages(CHAT) if message["kind"] != "tool_call"]
    assert said == ["Go", "a\nb", "String replacement failed", "", "Done"]
    messages = (m for line in machine.raw(CHAT).splitlines() for m in PLUGINS["vscode"].messages(json.loads(line)))
    assert [edit for m in messages if m.action for edit in m.action.edits] == [
        Edit("/a", "x", "y"),
        Edit("/b", None, "new"),
    ]


def test_calls_that_share_an_id_are_both_kept(machine, home):
    result = rounds(*((f"0__vscode-{n}", "read_file", {"filePath": f"/{n}"}, f"file {n}") for n in (1, 2)))
    write(home, request("Go", called("copilot_readFile", "0"), called("copilot_readFile", "0"), result=result))
    assert standing(machine) == ["Go", '{"filePath": "/1"}', "file 1", '{"filePath": "/2"}', "file 2"]


def test_totals_by_model_replace_a_turns_output(machine, home):
    path = write(home, request("Go", {"value": "Done"}, completionTokens=4))
    machine.capture()
    totals = [{"model": name, "inputTokens": 10, "cachedTokens": 3, "outputTokens": 5} for name in ("a", "b")]
    change(path, 1, ["requests", 0, "modelTotals"], v=totals)
    assert [machine.capture()[CHAT][key] for key in ("input_tokens", "output_tokens")] == [20, 10]


def test_only_installed_editions_are_searched(home):
    (home / ".config/VSCodium").mkdir(parents=True)
    assert {root.parent.name for root in PLUGINS["vscode"].roots(home, {})} == {"Code", "VSCodium"}


def test_daemon_follows_a_child_while_it_runs(machine, home):
    path = write(home, request("Go", state=0))
    with machine.daemon():
        change(path, 2, RESPONSE, v=[called("runSubagent", "child", TASK)])
        assert eventually(lambda: machine.sessions().get("child"))["state"] == "running"
        change(path, 2, RESPONSE, i=0, v=[called("runSubagent", "child", TASK | {"result": "Here"})])
        eventually(lambda: machine.sessions()["child"]["state"] == "completed")
