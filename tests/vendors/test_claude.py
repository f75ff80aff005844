import shutil

import pytest

from transcripts import ClaudeSession, line_of, lineage, tokens

pytestmark = pytest.mark.both_engines


@pytest.mark.parametrize("sidecar", [("toolUseId", "parentAgentId"), ("toolUseId",)])
def test_grandchild_stands_under_whoever_made_the_call(machine, home, sidecar):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root, sidecar=sidecar).ask()
    grandchild = ClaudeSession(home, child, sidecar=sidecar).turn()
    found = machine.capture()[grandchild.id]
    assert (found["parent"], found["root"], found["depth"]) == (child.id, root.id, 2)
    assert (found["spawn_call"], found["agent"], found["title"]) == (grandchild.call, "scout", "Scout ahead")
    assert tokens(found) == grandchild.spent


def test_flat_child_without_a_sidecar_is_described_by_its_call(machine, home):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root, sidecar=None).turn().report()
    child.path.rename(root.path.with_name(child.path.name))
    found = machine.capture()[child.id]
    assert (found["parent"], found["spawn_call"], found["agent"]) == (root.id, child.call, "scout")


def test_inline_children_are_told_apart_by_their_chains(machine, home):
    root = ClaudeSession(home).ask()
    calls = {prompt: root.use("Task", prompt=prompt, description=prompt) for prompt in ("left", "right")}
    firsts = {}
    for prompt in calls:
        firsts[prompt] = root.ask(prompt, isSidechain=True, parentUuid=None).last
    own = list(root.spent)
    for prompt, first in firsts.items():
        answer = root.response({"type": "text", "text": f"{prompt} done"}, "end_turn")
        root.append(line_of(answer | {"isSidechain": True, "parentUuid": first}))
    sessions = machine.capture()
    assert tokens(sessions[root.id]) == own
    for prompt, first in firsts.items():
        assert (sessions[first]["parent"], sessions[first]["spawn_call"]) == (root.id, calls[prompt])
        assert machine.said(first) == [prompt, f"{prompt} done"]


def test_workflow_child_gets_its_call_from_the_run_and_its_end_from_the_journal(machine, home):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root, sidecar=None).ask().work()
    call = root.use("Workflow")
    root.result(call, "Launched.", runId="wf_1")
    run = child.path.parent / "workflows/wf_1"
    run.mkdir(parents=True)
    child.path.rename(run / child.path.name)
    (run / "journal.jsonl").write_bytes(line_of({"type": "result", "agentId": child.id}))
    sessions = machine.capture()
    assert sessions.keys() == {root.id, child.id}
    assert (sessions[child.id]["spawn_call"], sessions[child.id]["state"]) == (call, "completed")


@pytest.mark.parametrize("marked", [False, True])
def test_fork_owns_neither_its_origins_tokens_nor_its_children(machine, home, marked):
    origin = ClaudeSession(home).ask()
    child = ClaudeSession(home, origin).turn().report()
    fork = origin.answer("original").fork(marked).turn("forked")
    sessions = machine.capture()
    assert [tokens(sessions[s.id]) for s in (origin, fork)] == [origin.spent, fork.spent]
    assert (sessions[child.id]["parent"], sessions[fork.id]["parent"]) == (origin.id, None)
    assert "original" not in machine.said(fork.id)
    assert [hit["session"] for hit in machine.json("search", "original")] == [origin.id]
    assert "missing" not in machine.out("tree")


def test_unmarked_copy_is_handed_back_when_its_origin_arrives(machine, home):
    origin = ClaudeSession(home).turn()
    fork = origin.fork(marked=False).turn()
    hidden = origin.path.rename(home / "hidden")
    assert machine.capture()[fork.id]["output_tokens"] == origin.spent[1] + fork.spent[1]
    hidden.rename(origin.path)
    assert tokens(machine.capture()[fork.id]) == fork.spent


def test_marked_copy_is_inherited_without_its_origin_and_can_still_be_found(machine, home):
    origin = ClaudeSession(home).ask("heirloom").work().answer()
    fork = origin.fork(marked=True).ask("fresh").answer()
    origin.path.unlink()
    found = machine.capture()[fork.id]
    assert (tokens(found), found["forked_from"], found["title"]) == (fork.spent, origin.id, "fresh")
    assert machine.said(fork.id) == ["fresh", "Done."]
    assert [hit["inherited"] for hit in machine.json("search", "heirloom")] == [True]


def test_fork_child_repeats_the_spawning_response_without_owning_it(machine, home):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root)
    child.put("assistant", message=root.records()[-1]["message"])
    child.put("user", message={"content": [{"type": "text", "text": "<fork-boilerplate>Go."}]}).answer()
    root.path.unlink()
    found = machine.capture()[child.id]
    assert (tokens(found), found["parent"]) == (child.spent, root.id)


def test_child_copied_by_branch_is_one_agent(machine, home):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root).turn().report()
    branch = root.fork(marked=True)
    shutil.copytree(root.path.with_suffix(""), branch.path.with_suffix(""))
    sessions = machine.capture()
    assert sessions.keys() == {root.id, branch.id, child.id}
    assert (sessions[child.id]["parent"], tokens(sessions[child.id])) == (root.id, child.spent)
    assert machine.raw(child.id) == child.path.read_bytes()


@pytest.mark.parametrize("late", [0, 1])
def test_child_that_goes_on_after_clear_stays_with_its_spawner(machine, home, late):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root).ask().work()
    parts = [child.path]
    child.root = ClaudeSession(home).turn()
    child.path = child.root.path.with_suffix("") / "subagents" / child.path.name
    grandchild = ClaudeSession(home, child).turn()
    parts.append(child.answer().path)
    whole = b"".join(part.read_bytes() for part in parts)
    hidden = parts[late].rename(home / "hidden")
    machine.capture()
    hidden.rename(parts[late])
    sessions = machine.capture()
    assert len(sessions) == 4
    assert (sessions[child.id]["parent"], tokens(sessions[child.id])) == (root.id, child.spent)
    assert (sessions[grandchild.id]["parent"], sessions[grandchild.id]["root"]) == (child.id, root.id)
    assert machine.raw(child.id) == whole


def test_short_id_reused_under_another_root_is_another_agent(machine, home):
    first, second = (ClaudeSession(home, ClaudeSession(home).ask(), name="a1b2c3d").turn() for _ in range(2))
    sessions = machine.capture()
    assert (sessions["a1b2c3d"]["parent"], tokens(sessions["a1b2c3d"])) == (first.root.id, first.spent)
    assert tokens(sessions[f"a1b2c3d@{second.root.id}"]) == second.spent


def test_usage_repeated_on_each_block_counts_once_at_its_largest(machine, home):
    session = ClaudeSession(home).ask()
    message = session.response({}, None)["message"]
    for text, count in (("a", 1), ("b", 70), ("c", 1)):
        usage = {"input_tokens": 1, "cache_creation_input_tokens": 20, "output_tokens": count}
        session.put("assistant", message=message | {"usage": usage, "content": [{"type": "text", "text": text}]})
        found = machine.capture()[session.id]
    assert tokens(found) == [21, 70]


def test_spilled_output_is_shown_and_searched_whole_even_if_it_comes_late(machine, home):
    session = ClaudeSession(home).ask()
    spill = session.path.with_suffix("") / "tool-results/x1.txt"
    session.work(f"<persisted-output>\nSaved to: /elsewhere/{session.id}/tool-results/x1.txt\n\nPreview: top")
    machine.capture()
    spill.parent.mkdir(parents=True)
    spill.write_text("top to bottom")
    machine.capture()
    spill.unlink()
    assert machine.said(session.id)[-1] == "top to bottom"
    assert [hit["snippet"] for hit in machine.json("search", "bottom")] == ["top to bottom"]


@pytest.mark.parametrize(
    ("kind", "fields", "state"),
    [
        ("assistant", {"isApiErrorMessage": True, "message": {"content": "API Error"}}, "failed"),
        ("user", {"message": {"content": "[Request interrupted by user]"}}, "interrupted"),
        ("assistant", {"message": {"content": [], "stop_reason": "end_turn"}}, "no_answer"),
        ("attachment", {}, "unfinished"),
    ],
)
def test_state_follows_the_last_record(machine, home, kind, fields, state):
    session = ClaudeSession(home).turn().ask().work().put(kind, **fields)
    assert machine.capture()[session.id]["state"] == state


def test_local_command_starts_no_turn_and_is_system_text(machine, home):
    session = ClaudeSession(home).turn().ask("<command-name>/cost</command-name>")
    assert machine.capture()[session.id]["state"] == "completed"
    assert machine.messages(session.id)[-1]["role"] == "system"


def test_notice_in_the_parent_ends_a_killed_child_until_it_is_woken(machine, home):
    root = ClaudeSession(home, age=0).ask()
    child = ClaudeSession(home, root).ask().work()
    root.ask(f"<task-notification>\n<task-id>{child.id}</task-id>\n<status>killed</status>")
    assert machine.capture()[child.id]["state"] == "interrupted"
    child.ask()
    assert machine.capture()[child.id]["state"] == "running"


def test_bookkeeping_alone_is_indeterminate_and_kept_for_later(machine, home):
    session = ClaudeSession(home)
    for title in ({"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Its"}):
        session.append(line_of(title))
    assert machine.capture() == {}
    assert [entry["path"] for entry in machine.json("status")["waiting"]] == [str(session.path)]
    session.turn()
    assert machine.capture()[session.id]["title"] == "Mine"


def test_credentials_and_notes_beside_the_transcripts_are_not_archived(machine, home):
    session = ClaudeSession(home).turn()
    for other in (".claude/sessions/1.key", ".claude/.credentials.json", ".claude/projects/-work-app/memory/a.md"):
        (home / other).parent.mkdir(exist_ok=True)
        (home / other).write_text("private")
    machine.capture()
    assert machine.json("status")["source_bytes"] == session.path.stat().st_size


@pytest.mark.parametrize("origin_kept", [False, True])
def test_family_copied_by_branch_keeps_its_shape_and_is_drawn_once(machine, home, origin_kept):
    root, child, grandchild = lineage(ClaudeSession, home)
    branch = root.fork(marked=True)
    shutil.copytree(root.path.with_suffix(""), branch.path.with_suffix(""))
    if not origin_kept:
        shutil.rmtree(root.path.with_suffix(""))
        root.path.unlink()
    child.root, child.path = branch, branch.path.with_suffix("") / "subagents" / child.path.name
    later = ClaudeSession(home, child.ask()).turn()
    sessions = machine.capture()
    for member in (child, grandchild, later):
        found = sessions[member.id]
        assert (found["parent"], found["root"], found["spawn_call"]) == (member.parent.id, root.id, member.call)
    drawn = [member["id"] for member in machine.json("tree")]
    assert sorted(drawn) == sorted(session.id for session in (root, child, grandchild, branch, later))


def test_torn_first_line_does_not_merge_agents_that_share_a_short_id(machine, home):
    _, second = (ClaudeSession(home, ClaudeSession(home).ask(), name="a1b2c3d").turn() for _ in range(2))
    second.path.write_bytes(second.path.read_bytes()[20:])
    assert tokens(machine.capture()[f"a1b2c3d@{second.root.id}"]) == second.spent


def test_child_reported_complete_with_nothing_to_say_has_no_answer(machine, home):
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root).ask().work()
    root.result(child.call, "", agentId=child.id, status="completed", content=[])
    assert machine.capture()[child.id]["state"] == "no_answer"
