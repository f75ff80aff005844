"""Antigravity's cut and uncut transcripts."""

import json
import os
import shutil

import pytest

from kintail.model import clock, places
from kintail.model.message import Edit
from kintail.testing.contract import check_contract
from kintail.vendors import PLUGINS
from serving import Served

ROOT, CHILD, OTHER = (f"0a1b2c3d-0000-4000-8000-00000000000{n}" for n in range(3))
SETTINGS = "<USER_SETTINGS_CHANGE>\nChanged setting `Model Selection` from None to Gemini 3.5 Flash (High). Go on.\n"


def step(number, kind, source="MODEL", **fields):
    at = f"2020-06-01T10:00:{number:02}Z"
    return {"step_index": number, "source": source, "type": kind, "status": "DONE", "created_at": at} | fields


def asks(number, words):
    return step(number, "USER_INPUT", "USER_EXPLICIT", content=f"<USER_REQUEST>\n{words}\n</USER_REQUEST>\n{SETTINGS}")


def says(number, words="", **tools):
    calls = [{"name": name, "args": arguments} for name, arguments in tools.items()]
    return step(number, "PLANNER_RESPONSE", content=words, tool_calls=calls)


def returns(number, output, kind="GENERIC"):
    return step(number, kind, content=f"Created At: then\nCompleted At: later\n{output}")


def sent(number, sender, words):
    content = f"<SYSTEM_MESSAGE>\n[Message] timestamp=then sender={sender} priority=HIGH content={words}\n"
    return step(number, "SYSTEM_MESSAGE", "SYSTEM", content=f"{content}</SYSTEM_MESSAGE>")


def cut(whole):
    calls = [c | {"args": {k: json.dumps(v) for k, v in c["args"].items()}} for c in whole.get("tool_calls", ())]
    return whole | {"tool_calls": calls}


def write(home, *steps, name=ROOT, file="transcript_full"):
    path = home / f".gemini/antigravity-cli/brain/{name}/.system_generated/logs/{file}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(one)}\n" for one in steps))


def write_history(home, folder):
    entries = [{"display": "/model", "workspace": "/"}, {"display": "Hi", "workspace": folder, "conversationId": ROOT}]
    (home / ".gemini/antigravity-cli/history.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in entries))


def write_family(home):
    roles = [{"Prompt": "Look", "Role": f"Scout {n}", "TypeName": "research"} for n in (1, 2)]
    made = (json.dumps({"conversationId": name, "workspaceUris": ["file:///work/app"]}) for name in (OTHER, CHILD))
    steps = [asks(0, "Go"), says(1, invoke_subagent={"Subagents": roles}), returns(2, "\n".join(made)), says(3, "Wait")]
    write(home, *steps)
    write(home, *map(cut, steps), file="transcript")
    write(home, sent(0, ROOT, "Look"), says(1, "Seen"), name=CHILD)


BUILD = [
    asks(0, "Build it"),
    says(1, run_command={"CommandLine": "make", "Cwd": "/work/app/src"}, list_dir={"DirectoryPath": "/work"}),
    returns(2, "\n\t\tThe command failed with exit code: 2", "RUN_COMMAND"),
    returns(3, "app"),
    says(4, "It fails"),
]


def test_uncut_file_takes_the_place_of_the_cut_one(machine, home):
    write(home, *map(cut, BUILD[:-1]), says(4, "It <truncated 5 bytes>"), file="transcript")
    machine.capture()
    write(home, *BUILD)
    session = machine.capture()[ROOT]
    assert (session["state"], session["title"], session["failed_calls"]) == ("completed", "Build it", 1)
    assert (session["model"], session["output_tokens"]) == ("Gemini 3.5 Flash (High)", None)
    messages = machine.messages(ROOT)
    assert [m["text"] for m in messages if m["kind"] == "text" and m["role"] != "system"] == ["Build it", "It fails"]
    assert [m["tool"] for m in messages if m["kind"] == "tool_result"] == ["run_command", "list_dir"]


def test_arguments_are_decoded_in_the_cut_file_only():
    whole = says(1, write_to_file={"TargetFile": "/work/a.json", "CodeContent": '"quoted"'})
    for form in (whole, cut(whole)):
        (call,) = PLUGINS["antigravity"].messages(form)
        assert call.action.edits == (Edit("/work/a.json", None, '"quoted"'),)


def test_parent_names_each_child_with_its_role_and_folder(machine, home):
    write_family(home)
    sessions = machine.capture()
    assert sessions.keys() == {ROOT, CHILD}
    expected = {"parent": ROOT, "provenance": "recorded", "agent": "research", "title": "Scout 2", "cwd": "/work/app"}
    assert {key: sessions[CHILD][key] for key in expected} == expected
    assert machine.said(CHILD) == ["Look", "Seen"]


def test_message_or_quoted_id_makes_no_child(machine, home):
    quoted = returns(2, json.dumps({"conversationId": CHILD}))
    write(home, asks(0, "Go"), says(1, view_file={"AbsolutePath": "/log"}), quoted, sent(3, CHILD, "Hello"))
    write(home, asks(0, "Alone"), name=CHILD)
    assert machine.capture()[CHILD]["provenance"] == "top_level"


def test_step_written_late_does_not_reopen_the_turn(machine, home):
    write(home, *BUILD[:3], BUILD[4], BUILD[3])
    assert machine.capture()[ROOT]["state"] == "completed"


def test_error_ends_the_turn(machine, home):
    write(home, asks(0, "Go"), step(1, "ERROR_MESSAGE", "SYSTEM", error="Out of quota"))
    session = machine.capture()[ROOT]
    assert (session["state"], session["reason"]) == ("failed", "Out of quota")


def test_tokens_in_both_files_count_once(machine, home):
    steps = [asks(0, "Go"), says(1, "Done") | {"input_tokens": 10, "cache_read_tokens": 90, "output_tokens": 5}]
    write(home, *steps)
    write(home, *steps, file="transcript")
    session = machine.capture()[ROOT]
    assert (session["input_tokens"], session["output_tokens"], session["model"]) == (100, 5, "gemini-3.5-flash")


def test_history_corrects_the_folder_that_a_command_suggests(machine, home):
    write(home, *BUILD)
    assert machine.capture()[ROOT]["cwd"] == "/work/app/src"
    write_history(home, "/work/app")
    assert machine.capture()[ROOT]["cwd"] == "/work/app"


def test_excluded_workspace_keeps_out_a_session_whose_command_ran_elsewhere(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    write(home, BUILD[0])
    write_history(home, "/private/app")
    assert machine.capture() == {}
    write(home, *BUILD)
    assert machine.capture() == {}


def test_session_with_no_history_and_no_command_takes_the_folder_that_it_edits(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    plan = says(1, write_to_file={"TargetFile": f"{home}/.gemini/antigravity/brain/{ROOT}/task.md", "CodeContent": ""})
    write(home, asks(0, "Go"), plan, says(3, write_to_file={"TargetFile": "/work/app/a.py", "CodeContent": ""}))
    assert machine.capture()[ROOT]["cwd"] == "/work/app"


def test_history_that_is_newer_than_the_transcript_keeps_it_out_of_a_first_import(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    write(home, *BUILD)
    os.utime(next(home.rglob("transcript_full.jsonl")), (1, 1))
    write_history(home, "/private/app")
    assert machine.capture() == {}


def test_while_its_folder_is_a_guess_any_excluded_one_keeps_it_waiting(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    talk = (says(number, "More") for number in range(5, 59))
    write(home, *BUILD, *talk, says(59, view_file={"AbsolutePath": "/private/app/a.py"}))
    assert machine.capture() == {}
    write_history(home, "/work/app")
    assert ROOT in machine.capture()


@pytest.mark.parametrize("then", ["answers", "is killed", "reads an excluded file"])
def test_while_its_folder_is_a_guess_it_waits_for_the_end_of_its_turn(machine, home, monkeypatch, then):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    steps = [one | {"created_at": clock.rfc3339(clock.now())} for one in BUILD]
    write(home, *steps[:-1])
    assert machine.capture() == {}
    if then == "is killed":
        monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + clock.HOUR)
    else:
        reading = [says(4, view_file={"AbsolutePath": "/private/a.py"})] * (then != "answers")
        write(home, *steps[:-1], *reading, says(6, "Done"))
    assert (ROOT in machine.capture()) == (then != "reads an excluded file")


def test_excluded_file_that_it_read_long_before_its_first_command_keeps_it_waiting(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/private"]\n')
    talk = (says(number, "More") for number in range(2, 58))
    reading, running = {"AbsolutePath": "/private/a.py"}, {"CommandLine": "make", "Cwd": "/work/app"}
    write(home, BUILD[0], says(1, view_file=reading), *talk, says(58, run_command=running), says(59, "Done"))
    assert machine.capture() == {}


def test_upload_has_the_wires_own_form(machine, home, server):
    write(home, *BUILD)
    machine.connect(server)
    assert machine.deliver(close=True) is None
    assert {seen.route: seen.body for seen in server.seen}["session-end"]["reason"] == "antigravity-import"
    assert list(map(json.loads, server.held[ROOT.replace("-", ""), None].values())) == BUILD


def test_server_shows_the_same_and_the_contract_holds(machine, home, tmp_path):
    write_family(home)
    write_history(home, "/work")
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(close=True) is None
        assert served.sessions(machine) == machine.sessions()
        expected = machine.messages(ROOT)
        with served.inside():
            assert machine.messages(ROOT, "ann") == expected
    shutil.rmtree(places.archive_file().parent)
    check_contract(home)
