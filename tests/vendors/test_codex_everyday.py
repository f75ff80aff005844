"""What real Codex histories hold: cells and their steps, tiers, copies, rollbacks and injected text."""

import json
import shutil
import uuid

import pytest

from kintail.testing.contract import check_contract
from transcripts import ClaudeSession, CodexThread, line_of, tokens

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x = 1\n*** End Patch"


def shown(machine, thread, *keys):
    machine.capture()
    return [tuple(message[key] for key in keys) for message in machine.messages(thread.id)]


def calls(machine):
    machine.capture()
    return machine.sql("SELECT kind, named_paths, command, failed FROM calls ORDER BY message")


def cell(thread, code, *steps, output="Script completed\nOutput:\n", paginated=True):
    call = {"type": "custom_tool_call", "name": "exec", "call_id": thread.fresh_id(), "input": code}
    record = {"timestamp": thread.stamp(), "type": "response_item", "payload": call}
    thread.append(line_of(record | ({"ordinal": 1} if paginated else {})))
    for step in steps:
        thread.event("item_completed", item={"id": f"exec-{thread.fresh_id()}"} | step)
    return thread.item("custom_tool_call_output", call_id=call["call_id"], output=output)


def command(script, code):
    return {"type": "CommandExecution", "command": ["/bin/bash", "-lc", script], "exit_code": code}


def test_each_step_of_a_cell_is_a_call_and_each_failure_counts_once(machine, home):
    moved = {"/work/a": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n", "move_path": "/work/b"}}
    patch = {"type": "FileChange", "changes": moved}
    thread = CodexThread(home).ask()
    printed = 'Script completed\nOutput:\n{"wall_time_seconds":0.1,"exit_code":1}'
    cell(thread, "await run()", command("make", 0), command("false", 1), patch, output=printed)
    cell(thread, "await run()", patch | {"status": "failed"}, output="Script failed\n")
    cell(thread, "await run()", output="Script failed\nOutput:\napply_patch verification failed")
    edit = ("edit", '["/work/a","/work/b"]', None)
    assert calls(machine) == [
        ("other", None, None, 0),
        ("run", None, "make", 0),
        ("run", None, "false", 1),
        (*edit, 0),
        ("other", None, None, 0),
        (*edit, 1),
        ("other", None, None, 1),
    ]
    check_contract(shutil.copytree(home / ".codex", machine.folder / "sample/.codex").parent)


def test_cell_of_a_legacy_file_is_itself_the_command(machine, home):
    printed = 'Script completed\nOutput:\n{"wall_time_seconds":0.1,"exit_code":2}'
    cell(CodexThread(home).ask(), 'tools.exec_command({cmd: "make"})', output=printed, paginated=False)
    assert calls(machine) == [("run", None, "make", 1)]


def test_agent_launched_from_a_cell_has_that_cell_as_its_call(machine, home):
    script, lead = "codex exec 'Count the carts that hold a coupon.' &", CodexThread(home).ask()
    cell(lead, f"tools.exec_command({{cmd: {json.dumps(script)}}})", command(script, 0))
    child = CodexThread(home).ask("Count the carts that hold a coupon.")
    found = machine.capture()[child.id]
    assert (found["parent"], found["spawn_call"]) == (lead.id, lead.records()[-1]["payload"]["call_id"])


@pytest.mark.parametrize("given", [["apply_patch", PATCH], ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]])
def test_patch_through_the_shell_is_an_edit(machine, home, given):
    arguments = json.dumps({"command": given, "workdir": "sub"})
    CodexThread(home).ask().item("function_call", name="shell", call_id="c", arguments=arguments)
    assert calls(machine) == [("edit", '["/work/app/sub/a.py"]', None, 0)]


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Wall time: 1 seconds\nProcess exited with code 2\nOutput:\n", 1),
        ("Exit code: 0\nOutput:\nExit code: 1\n", 0),
        ('{"output":"","metadata":{"exit_code":1,"duration_seconds":0.1}}', 1),
        ("exec command rejected by user", 1),
    ],
)
def test_output_says_whether_a_command_failed(machine, home, output, failed):
    CodexThread(home).ask().work(output)
    assert calls(machine) == [("run", None, "make", failed)]


def test_slow_command_gets_its_late_output_and_its_failure(machine, home):
    thread = CodexThread(home).ask()
    slow = thread.shell("make")
    thread.result(slow, "Process running with session ID 7\nOutput:\n")
    thread.item("function_call", name="write_stdin", call_id="poll", arguments="{}")
    thread.event("item_completed", item=command("make", 2) | {"id": slow, "aggregated_output": "broken"})
    thread.result("poll", "Process exited with code 2\nOutput:\n")
    assert calls(machine) == [("run", None, "make", 1), ("other", None, None, 0)]
    assert (slow, "broken") in shown(machine, thread, "call", "text")


def test_provider_tier_and_searches_follow_the_settings(machine, home):
    thread = CodexThread(home, model_provider="ollama").ask().answer()
    thread.event("thread_settings_applied", thread_settings={"model_provider_id": "openai", "service_tier": "priority"})
    thread.ask().item("web_search_call", action={"type": "search", "query": "vat"}).answer()
    thread.event("thread_settings_applied", thread_settings={"model_provider_id": "openai"}).ask().answer()
    machine.capture()
    assert machine.sql("SELECT provider, service_tier, web_searches FROM responses ORDER BY first_line") == [
        ("ollama", None, 0),
        ("openai", "priority", 1),
        ("openai", None, 0),
    ]


@pytest.mark.parametrize("announced", [True, False])
def test_replayed_turn_with_a_random_id_is_inherited(machine, home, announced):
    root = CodexThread(home, legacy=True).event("task_started", turn_id=str(uuid.UUID(int=(1 << 128) - 1, version=4)))
    root.message("user", "Old work.").answer()
    header = {} if announced else {"forked_from_id": None}
    child = CodexThread(home, root, legacy=True, origin=root, **header).turn()
    found = machine.capture()[child.id]
    assert (tokens(found), found["title"]) == (child.spent, "Tidy the app.")


def test_session_imported_from_another_program_is_a_copy_until_it_is_carried_on(machine, home):
    thread = CodexThread(home).event("task_started", turn_id="external-import-turn-1").message("user", "Old work.")
    thread.message("assistant", "Old answer.").event("task_complete", turn_id="external-import-turn-1")
    found = machine.capture()[thread.id]
    assert (found["title"], found["state"], machine.said(thread.id)) == ("Old work.", "completed", [])
    thread.ask("New work.").answer()
    machine.capture()
    assert machine.said(thread.id) == ["New work.", "Done."]


def test_rollbacks_count_only_the_turns_that_are_left(machine, home):
    thread = CodexThread(home).ask("1").answer("a").ask("2").answer("b").ask("3").message("user", "steer").answer("c")
    thread.event("thread_rolled_back", num_turns=1).ask("4").answer("d")
    machine.capture()
    thread.event("thread_rolled_back", num_turns=2).ask("5").answer("e")
    assert [text for text, undone in shown(machine, thread, "text", "undone") if not undone] == ["1", "a", "5", "e"]


@pytest.mark.both_engines
def test_revert_undoes_the_rest_of_the_first_file(machine, home):
    first = CodexThread(home).ask("kept").answer("a")
    base = {"thread_id": first.id, "end_byte_offset": first.path.stat().st_size}
    hidden = first.ask("dropped").answer("b").path.rename(home / "hidden")
    second = CodexThread(home, id=first.id, history_base=base).ask("instead").answer("c")
    second.path.rename(first.path.with_stem(f"{first.path.stem}_{second.fresh_id()}"))
    hidden.rename(first.path)
    assert [text for text, undone in shown(machine, first, "text", "undone") if undone] == ["dropped", "b"]
    check_contract(shutil.copytree(home / ".codex", machine.folder / "sample/.codex").parent)


def test_event_corrects_the_guess_at_what_the_user_typed(machine, home):
    thread, request = CodexThread(home).ask("Plugins you could install: none."), "<task>Fix the VAT.</task>"
    machine.capture()
    thread.message("user", request).event("user_message", message=request).message("user", "A skill's text.").answer()
    assert [role for (role,) in shown(machine, thread, "role")] == ["system", "user", "system", "assistant"]
    assert machine.sessions()[thread.id]["title"] == "Fix the VAT."
    check_contract(shutil.copytree(home / ".codex", machine.folder / "sample/.codex").parent)


def test_marks_split_a_message_between_the_harness_and_the_user(machine, home):
    texts = ["Plain context.", "# Files mentioned by the user:\n\n## a.py\n\n## My request:\nFix the VAT."]
    marks = {"content_item_metadata": [{"provenance": {"type": author}} for author in ("harness", "user")]}
    content = [{"type": "input_text", "text": text} for text in texts]
    thread = CodexThread(home)
    thread.item("message", role="user", content=content, internal_chat_message_metadata_passthrough=marks)
    context, request = shown(machine, thread, "role", "text")
    assert (context[0], request) == ("system", ("user", "Fix the VAT."))


def test_mail_and_tool_searches_are_shown(machine, home):
    thread = CodexThread(home).put("inter_agent_communication", {"content": "Found it.", "trigger_turn": False})
    thread.item("tool_search_call", call_id="c", arguments={"query": "agents"})
    thread.item("tool_search_output", call_id="c", tools=[{"name": "team", "tools": [{"name": "spawn"}]}])
    assert shown(machine, thread, "tool", "text") == [
        (None, "Found it."),
        ("tool_search", '{"query":"agents"}'),
        ("tool_search", "team.spawn"),
    ]


def test_rollout_without_envelopes_or_turns_is_read_and_ends(machine, home):
    thread = CodexThread(home)
    thread.path.write_bytes(line_of({"id": thread.id, "timestamp": thread.stamp(), "instructions": None}))
    for role, text in [("user", "Go on."), ("assistant", "Done.")] * 2:
        thread.append(line_of({"type": "message", "role": role, "content": [{"text": text}]}))
        thread.append(line_of({"record_type": "state"}))
    assert machine.capture()[thread.id]["state"] == "completed"
    assert machine.said(thread.id) == ["Go on.", "Done."] * 2


def test_failed_turn_gives_the_apis_own_message(machine, home):
    error = {"message": json.dumps({"error": {"message": "Over quota."}})}
    thread = CodexThread(home, git={"branch": "fix/vat"}).ask().event("task_complete", error=error)
    found = machine.capture()[thread.id]
    assert (found["state"], found["reason"], found["branch"]) == ("failed", "Over quota.", "fix/vat")


@pytest.mark.parametrize("migrated", [False, True])
def test_what_a_cell_writes_and_commits_counts_once_with_or_without_its_steps(machine, home, migrated):
    script, printed = "cat > a.py <<'END'\nx = 1\nEND\ngit commit -am Tidy", "[main 1a2b3c4] Tidy\n"
    steps = [] if migrated else [command(script, 0) | {"aggregated_output": printed}]
    code = f"await tools.exec_command({json.dumps({'cmd': script})})"
    cell(CodexThread(home).ask(), code, *steps, output=f"Script completed\nOutput:\n{printed}")
    machine.capture()
    changed = machine.sql("SELECT written, commits FROM calls WHERE coalesce(written, commits) IS NOT NULL")
    assert changed == [('{"a.py":"/work/app/a.py"}', '[["1a2b3c4","main","Tidy"]]')]


def test_untagged_text_before_the_prompt_hides_neither_the_launch_nor_the_title(machine, home):
    prompt = "Count the zebras in the stock list."
    parent = ClaudeSession(home).ask()
    call = parent.shell(f"codex exec '{prompt}'")
    thread = CodexThread(home).ask("These plugins are at hand: Calendar.").message("user", prompt)
    thread.event("user_message", message=prompt).answer()
    parent.result(call, "Done.")
    joined = CodexThread(home).event("task_started", turn_id="turn")
    joined.item("message", role="user", content=[{"text": "Plugins at hand: Calendar."}, {"text": "Fix it."}])
    joined.event("user_message", message="Fix it.")
    found = machine.capture()
    assert (found[thread.id]["parent"], found[thread.id]["title"]) == (parent.id, prompt)
    assert found[joined.id]["title"] == "Fix it."


@pytest.mark.parametrize(
    ("parts", "roles"),
    [
        (["Plugins at hand: Calendar.", "Fix it."], ["system", "user"]),
        (["Fix it.", "A skill's text."], ["user", "system"]),
        (["Plugins at hand: Calendar.", "Fix it.", "A skill's text."], ["system", "user", "system"]),
        (["<plugin_list>Calendar</plugin_list>\n\nFix it."], ["system", "user"]),
        (["<environment_context>bash</environment_context>\nFix it."], ["system", "user"]),
    ],
)
def test_injected_text_in_the_prompts_own_message_is_not_the_users(machine, home, parts, roles):
    thread = CodexThread(home).event("task_started", turn_id="turn")
    thread.item("message", role="user", content=[{"type": "input_text", "text": part} for part in parts])
    machine.capture()
    *said, _ = shown(machine, thread.event("user_message", message="Fix it.").answer(), "role", "text")
    assert ([role for role, _ in said], said[roles.index("user")][1]) == (roles, "Fix it.")
    assert machine.sessions()[thread.id]["title"] == "Fix it."
    check_contract(shutil.copytree(home / ".codex", machine.folder / "sample/.codex").parent)


def test_fork_with_no_turn_of_its_own_owes_no_answer(machine, home):
    fork = CodexThread(home, origin=CodexThread(home).turn())
    assert machine.capture()[fork.id]["state"] == "completed"
    fork.ask().event("task_complete")
    assert machine.capture()[fork.id]["state"] == "no_answer"
