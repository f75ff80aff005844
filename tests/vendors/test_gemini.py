import json
import shutil

import pytest

from arrivals import everything
from gemini_store import GeminiChat, response_to
from harness import eventually
from transcripts import ClaudeSession, line_of, tokens

both_forms = pytest.mark.parametrize("whole", [False, True])


def shown(machine, chat):
    return [(message["role"], message["kind"], message["text"]) for message in machine.messages(chat.id)]


def captured_afresh(machine, home):
    shutil.copytree(home / ".gemini", machine.renew() / ".gemini")
    return everything(machine)


@both_forms
def test_message_that_is_written_again_counts_once(machine, home, whole):
    chat = GeminiChat(home, whole=whole).context("/work/app").ask().work("the file")
    chat.say("Done.", thoughts=[{"subject": "Plan", "description": "Read first."}])
    found = machine.capture()[chat.id]
    assert (found["state"], found["title"], found["model"]) == ("completed", "Tidy the app.", "gemini-test")
    assert tokens(found) == chat.spent
    assert shown(machine, chat)[1:] == [
        ("user", "text", "Tidy the app."),
        ("assistant", "tool_call", '{"file_path":"app.py"}'),
        ("tool", "tool_result", "the file"),
        ("assistant", "thinking", "Plan\nRead first."),
        ("assistant", "text", "Done."),
    ]


@both_forms
def test_capture_after_every_write_equals_one_at_the_end(machine, home, monkeypatch, whole):
    monkeypatch.setattr(GeminiChat, "on_write", machine.capture)
    root = GeminiChat(home, whole=whole).ask()
    root.spawn("First.").work().answer().report()
    root.spawn("Second.").work().report("MAX_TURNS")
    root.answer()
    stepwise = everything(machine)
    assert len(stepwise) == 3
    assert stepwise == captured_afresh(machine, home)


@both_forms
@pytest.mark.parametrize("late", ["root", "child", "marker"])
def test_file_that_arrives_last_changes_nothing(machine, home, whole, late):
    root = GeminiChat(home, whole=whole).ask()
    child = root.spawn().work().report("MAX_TURNS")
    path = {"root": root.answer().path, "child": child.path, "marker": root.project / ".project_root"}[late]
    aside = path.rename(home / "aside")
    machine.capture()
    aside.rename(path)
    found = everything(machine)
    assert [session["cwd"] for session, _ in found.values()] == ["/work/app"] * 2
    assert found == captured_afresh(machine, home)


@both_forms
@pytest.mark.parametrize(
    ("reason", "state"), [("MAX_TURNS", "no_answer"), ("ERROR", "failed"), ("ABORTED", "interrupted")]
)
def test_parent_tells_how_a_child_ended_though_it_says_success(machine, home, whole, reason, state):
    root = GeminiChat(home, whole=whole).ask()
    child = root.spawn().say("Let me look.").report(reason)
    found = machine.capture()[child.id]
    assert (found["parent"], found["provenance"], found["state"]) == (root.id, "recorded", state)
    assert (found["agent"], found["spawn_call"], tokens(found)) == ("scout", child.call["id"], child.spent)
    assert whole or found["reason"] == reason


@pytest.mark.parametrize("given", [None, "Your task is to look into this:\n<objective>\nCheck the app.\n</objective>"])
def test_daemon_shows_a_running_child_with_its_agent_and_call(machine, home, given):
    with machine.daemon():
        child = GeminiChat(home, age=0).ask().spawn(given=given).work()
        found = eventually(lambda: (seen := machine.sessions().get(child.id)) and seen["agent"] and seen)
        assert (found["state"], found["agent"], found["spawn_call"]) == ("running", "scout", child.call["id"])
        assert found["provenance"] == "recorded"
        child.answer().report()
        eventually(lambda: machine.sessions()[child.id]["state"] == "completed")


@both_forms
def test_retry_with_the_same_prompt_gets_its_own_call_and_outcome(machine, home, whole):
    root = GeminiChat(home, whole=whole).ask()
    children = [root.spawn().work().report(reason) for reason in ("ERROR", "MAX_TURNS")]
    sessions = machine.capture()
    assert [sessions[child.id]["state"] for child in children] == ["failed", "no_answer"]
    assert [sessions[child.id]["spawn_call"] for child in children] == [child.call["id"] for child in children]


def test_call_in_a_message_made_after_it_ended_still_finds_its_child(machine, home):
    root = GeminiChat(home, whole=True).ask()
    child = root.spawn().work().report("MAX_TURNS")
    root.put(root.calling | {"timestamp": child.call["timestamp"]})
    assert machine.capture()[child.id]["state"] == "no_answer"


@pytest.mark.parametrize(("whole", "length"), [(False, 300), (True, 200)])
def test_childs_answer_is_its_last_words_and_the_summary_does_not_cut_it(machine, home, whole, length):
    child = GeminiChat(home, whole=whole).ask().spawn().answer("x" * 300)
    found = machine.capture()[child.id]
    assert (found["state"], found["title"]) == ("completed", "Check the app.")
    assert shown(machine, child)[-1] == ("assistant", "text", "x" * length)


def test_generated_messages_are_nobodys_words_and_replace_no_result(machine, home):
    child = GeminiChat(home).ask().spawn().work("the file")
    child.message("user", [response_to(child.calling["toolCalls"][0], error="Response was lost or interrupted.")])
    child.message("gemini", [{"text": "[The previous response was interrupted.]"}], tokens=None)
    child.ask("You have exceeded the maximum number of turns. You have one final chance to complete the task.")
    assert tokens(machine.capture()[child.id]) == child.spent
    assert [role for role, _, _ in shown(machine, child)] == ["user", "assistant", "tool", *["system"] * 3]
    assert "the file" in machine.said(child.id)


def test_refused_call_gets_its_error_from_the_next_message(machine, home):
    chat = GeminiChat(home).ask().say("")
    chat.message("user", [response_to(chat.use("invoke_agent"), error="Unauthorized")])
    machine.capture()
    assert shown(machine, chat)[-1] == ("tool", "tool_result", "Unauthorized")


def test_short_id_under_two_parents_is_two_agents(machine, home):
    children = [GeminiChat(home, whole=True).ask().spawn(name="abc123").turn().report() for _ in range(2)]
    found = {s["parent"]: (s["spawn_call"], tokens(s)) for s in machine.capture().values() if s["parent"]}
    assert found == {child.parent.id: (child.call["id"], child.spent) for child in children}


def test_child_that_bears_its_parents_id_stays_apart(machine, home):
    root = GeminiChat(home, whole=True).ask()
    stem = f"session-2026-01-05T10-02-{root.id[:8]}"
    child = root.spawn(name=root.id, stem=stem).say("the child's").report()
    root.answer("the parent's")
    sessions = machine.capture()
    assert {name: tokens(session) for name, session in sessions.items()} == {root.id: root.spent, stem: child.spent}
    found = sessions[stem]
    assert (found["parent"], found["agent"], found["state"]) == (root.id, "scout", "completed")
    assert "the child's" not in machine.said(root.id)


def test_child_moved_out_of_its_folder_is_unattributed_until_a_call_names_it(machine, home):
    child = GeminiChat(home).ask().spawn(stem="moved").answer()
    assert machine.capture()[child.id]["provenance"] == "unattributed"
    child.report()
    assert machine.capture()[child.id]["parent"] == child.parent.id


def test_folder_decides_where_the_header_has_no_kind_or_is_damaged(machine, home):
    root = GeminiChat(home, kind=None).ask()
    plain, damaged = root.spawn(kind=None), root.spawn()
    damaged.path.write_bytes(damaged.path.read_bytes()[20:])
    parents = {name: session["parent"] for name, session in machine.capture().items()}
    assert parents == {root.id: None, plain.id: root.id, damaged.id: root.id}


def test_patch_changes_text_in_place_and_repeats_no_call(machine, home):
    chat = GeminiChat(home).ask().work("the whole file").answer("First wording.")
    prompt, calling, _, answer = chat.messages.values()
    (call,) = calling["toolCalls"]
    masked = {"id": call["id"], "result": [response_to(call, output="<tool_output_masked>")]}
    updates = [
        {"id": prompt["id"], "content": prompt["content"]},
        {"id": calling["id"], "content": [{"functionCall": call}], "toolCalls": [masked]},
        {"id": answer["id"], "content": [{"text": "Hm.", "thought": True}, {"text": "Second wording."}]},
    ]
    chat.put({"$patch": {"updates": updates, "removeIds": [prompt["id"]]}})
    assert tokens(machine.capture()[chat.id]) == chat.spent
    assert shown(machine, chat) == [
        ("user", "text", "Tidy the app."),
        ("assistant", "tool_call", '{"file_path":"app.py"}'),
        ("tool", "tool_result", "the whole file"),
        ("assistant", "text", "Second wording."),
    ]


def test_rewound_turn_is_undone_and_still_counted(machine, home):
    chat = GeminiChat(home).turn("First try.")
    chat.put({"$rewindTo": next(iter(chat.messages))}).turn("Second try.")
    assert tokens(machine.capture()[chat.id]) == chat.spent
    assert [message["undone"] for message in machine.messages(chat.id)] == [True] * 4 + [False] * 4


def test_session_in_which_nothing_was_asked_is_no_blank_row(machine, home):
    chat = GeminiChat(home).context("/work/app").message("info", "An update is available.")
    assert machine.capture() == {}
    chat.ask("/clear")
    assert machine.capture() == {}


def test_what_the_program_adds_to_a_prompt_is_not_the_users(machine, home):
    parts = "Fix @a.py", "\n--- Content from referenced files ---", "x = 1", "<hook_context>Be brief.</hook_context>"
    chat = GeminiChat(home).ask("/model").ask("Here is the user's editor context as a JSON object.")
    call = chat.message("user", [{"text": part} for part in parts]).say("").use("read_file", file_path="a.py")
    hint = {"text": "User steering update:\n<user_input>\nAlso b.py\n</user_input>\nInternal instruction: go on."}
    chat.message("user", [hint, response_to(call, output="ok")])
    assert machine.capture()[chat.id]["title"] == "Fix @a.py"
    assert [text for role, _, text in shown(machine, chat) if role == "user"] == ["/model", "Fix @a.py", "Also b.py"]


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("<untrusted_context>\nOutput: no\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>", True),
        ("Output: no\nError: (none)\nExit Code: 1\nSignal: (none)\nBackground PIDs: (none)", True),
        ("Output: yes\nError: (none)\nExit Code: 0\nSignal: (none)", False),
        ("Output: a log\nExit Code: 1\nand more of it\nProcess Group PGID: 7", False),
        ("Command was automatically cancelled because it exceeded the timeout", True),
    ],
)
def test_command_that_exits_badly_has_failed_though_it_says_success(machine, home, output, failed):
    chat = GeminiChat(home).ask().say("")
    chat.result(chat.use("run_shell_command", command="make"), output)
    assert machine.capture()[chat.id]["failed_calls"] == failed


@pytest.mark.parametrize("turns", [1, 300])
def test_snapshot_and_stub_of_a_resume_replace_nothing(machine, home, turns):
    chat = GeminiChat(home)
    for number in range(turns):
        chat.turn(f"Answer {number}.")
    before = everything(machine)[chat.id][1]
    stripped = [
        {"id": m["id"], "timestamp": chat.stamp(), "type": m["type"], "content": [{"text": "Changed."}]}
        for m in chat.messages.values()
        if m["content"] and isinstance(m["content"], str)
    ]
    repeated = {"id": "1_response", "type": "user", "content": chat.calling["toolCalls"][0]["result"]}
    chat.put(chat.header | {"startTime": chat.stamp()}).put({"$set": {"messages": [*stripped, repeated]}})
    GeminiChat(home, name=chat.id, stem=f"session-2026-01-05T10-07-{chat.id[:8]}")
    ((found, messages),) = everything(machine).values()
    assert (found["state"], tokens(found), messages) == ("completed", chat.spent, before)


def test_message_found_only_in_a_snapshot_is_shown(machine, home):
    chat = GeminiChat(home).ask().answer()
    kept = {"id": chat.last["id"], "type": "gemini", "content": [{"text": "Done."}]}
    chat.put({"$set": {"messages": [{"id": "new", "type": "user", "content": "<state_snapshot>"}, kept]}})
    machine.capture()
    assert shown(machine, chat)[1:] == [("assistant", "text", "Done."), ("system", "text", "<state_snapshot>")]


@pytest.mark.parametrize("late", [".json", ".jsonl"])
def test_stale_json_beside_its_jsonl_adds_nothing(machine, home, late):
    chat = GeminiChat(home, whole=True).turn("Old answer.").upgrade().ask("Go on.").work()
    path = chat.path.with_suffix(late)
    aside = path.rename(home / "aside")
    machine.capture()
    aside.rename(path)
    both = everything(machine)
    assert (tokens(both[chat.id][0]), both[chat.id][0]["state"]) == (chat.spent, "unfinished")
    chat.path.with_suffix(".json").unlink()
    assert both == captured_afresh(machine, home)


def test_half_written_json_waits_and_a_heartbeat_makes_no_line(machine, home):
    chat = GeminiChat(home, whole=True, age=0).turn()
    before = machine.capture(), machine.raw(chat.id)
    chat.path.write_bytes(chat.path.read_bytes()[:200])
    assert machine.capture() == before[0]
    chat.put({})
    assert (machine.capture(), machine.raw(chat.id)) == before


def test_unreadable_file_that_was_set_aside_still_counts_and_a_temporary_one_does_not(machine, home):
    chat = GeminiChat(home).turn("Only in the old file.").turn("In both.")
    chat.append(b'{"torn\n').path.rename(f"{chat.path}.unreadable-1767600000000")
    chat.put(chat.header).put(chat.last).turn("Only in the new file.")
    chat.path.with_suffix(".jsonl.tmp-42").write_bytes(line_of(chat.header | {"sessionId": "other"}))
    (found,) = machine.capture().values()
    assert tokens(found) == chat.spent
    answers = [text for role, kind, text in shown(machine, chat) if (role, kind) == ("assistant", "text")]
    assert answers == ["Only in the old file.", "In both.", "Only in the new file."]


@pytest.mark.parametrize(
    ("kind", "notice", "state"), [("error", "[API Error]", "failed"), ("info", "Request cancelled.", "interrupted")]
)
def test_notice_ends_a_turn(machine, home, kind, notice, state):
    chat = GeminiChat(home).ask().work().message(kind, notice)
    found = machine.capture()[chat.id]
    assert (found["state"], found["reason"]) == (state, notice)


def test_imported_session_inherits_its_copy_and_stays_home(machine, home, server):
    origin = GeminiChat(home, cwd="/work/secret").turn("Confidential.")
    fork = GeminiChat(home).message("info", "Imported session from /tmp/export.json")
    for message in origin.messages.values():
        fork.put(message)
    fork.turn()
    other = GeminiChat(home).turn()
    machine.connect(server, include=["/work/app"])
    assert machine.deliver() is None
    assert tokens(machine.sessions()[fork.id]) == fork.spent
    assert "Confidential." not in machine.said(fork.id)
    assert server.has_all_of(other)
    assert not server.ever_saw("Confidential.")


def test_nothing_else_under_tmp_is_read_or_walked(machine, home):
    chat = GeminiChat(home).turn()
    (chat.project / "logs.json").write_text("[]")
    (chat.project / "tool-outputs").mkdir()
    (chat.project / "tool-outputs/loose").symlink_to("nowhere")
    assert list(machine.capture()) == [chat.id]
    status = machine.out("status", "--json")
    assert "logs.json" not in status
    assert "loose" not in status


@pytest.mark.parametrize("root", ["elsewhere/.gemini", ".cache/.gemini"])
def test_other_roots_are_searched(machine, home, monkeypatch, root):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "elsewhere"))
    chat = GeminiChat((home / root).parent).turn()
    assert list(machine.capture()) == [chat.id]


def test_shell_launches_are_inferred_both_ways(machine, home):
    lead = GeminiChat(home).ask().say("")
    call = lead.use("run_shell_command", command="claude -p 'Review the cart for bugs'")
    middle = ClaudeSession(home).ask("Review the cart for bugs")
    middle.use("Bash", command="gemini -p 'List the open questions'")
    last = GeminiChat(home).context("/work/app").ask("List the open questions").answer()
    lead.result(call, "ok")
    sessions = machine.capture()
    assert (sessions[last.id]["parent"], sessions[middle.id]["parent"]) == (middle.id, lead.id)


def test_shell_launch_is_inferred_from_a_message_made_only_when_its_call_had_ended(machine, home):
    lead = GeminiChat(home, whole=True).ask()
    child = ClaudeSession(home).ask("Review the cart for bugs")
    call = {"id": "call_1", "name": "run_shell_command", "args": {"command": "claude -p 'Review the cart for bugs'"}}
    lead.say("", toolCalls=[call | {"status": "success", "timestamp": lead.stamp(), "result": "ok"}])
    assert machine.capture()[child.id]["parent"] == lead.id


def test_family_is_uploaded_line_for_line(machine, home, server):
    root = GeminiChat(home).ask()
    child = root.spawn().turn().report()
    root.answer()
    machine.connect(server, include=["/work/app"])
    assert machine.deliver() is None
    assert server.has_all_of(root, child)
    bodies = {seen.route: seen.body for seen in server.seen}
    assert (bodies["session-start"]["hook_event_name"], bodies["session-end"]["reason"]) == (
        "SessionStart",
        "gemini-import",
    )
    assert (bodies["subagent-stop"]["agent_type"], bodies["transcript"]["vendor"]) == ("scout", "gemini")


def test_whole_file_is_uploaded_as_appended_lines(machine, home, server):
    child = GeminiChat(home, whole=True).ask().spawn().work().answer().report()
    machine.connect(server)
    assert machine.deliver() is None
    header, *lines = map(json.loads, server.lines(child))
    assert header | {"summary": "Done."} == child.header
    assert lines == [*child.messages.values(), {"$set": {"summary": "Done."}}]
    assert server.breaches == []


@pytest.mark.parametrize("way", ["context", "directories", "shell", "unknown"])
def test_session_that_may_have_worked_in_an_excluded_folder_stays_home(machine, home, server, way):
    other, chat = GeminiChat(home, cwd="/work/other").turn(), GeminiChat(home).context("/work/app").turn()
    if way == "context":
        chat.context("/work/app", "/work/secret")
    elif way == "directories":
        chat.put({"$set": {"directories": ["/work/secret"]}})
    elif way == "shell":
        chat.use("run_shell_command", command="ls", dir_path="../secret")
    else:
        chat.path.unlink()
        chat = GeminiChat(home, projectHash="0" * 64).turn()
    machine.connect(server, exclude=["/work/secret"])
    assert machine.deliver() is None
    assert server.has_all_of(other)
    assert server.routes(chat) == []
