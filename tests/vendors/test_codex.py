import json

import pytest

from kintail.model.compression import zstd
from transcripts import CodexThread, line_of, lineage, tokens

pytestmark = pytest.mark.both_engines


@pytest.mark.parametrize("legacy", [False, True])
def test_grandchild_stands_under_its_parent_and_not_under_the_session_id(machine, home, legacy):
    root = CodexThread(home, legacy=legacy).ask()
    child = CodexThread(home, root, legacy=legacy).ask()
    grandchild = CodexThread(home, child, legacy=legacy).turn()
    found = machine.capture()[grandchild.id]
    assert (found["parent"], found["root"], found["depth"]) == (child.id, root.id, 2)
    assert (found["spawn_call"], found["agent"], found["provenance"]) == (grandchild.call, "scout", "recorded")
    assert tokens(found) == grandchild.spent


def test_thread_source_label_makes_no_subagent(machine, home):
    thread = CodexThread(home, thread_source="subagent").turn()
    assert machine.capture()[thread.id]["verdict"] == "not_subagent"


def test_review_that_names_no_parent_is_unattributed(machine, home):
    review = CodexThread(home, legacy=True, source={"subagent": "review"}).turn()
    found = machine.capture()[review.id]
    assert (found["verdict"], found["provenance"], found["parent"]) == ("subagent", "unattributed", None)


@pytest.mark.parametrize("legacy", [False, True])
def test_inherited_history_is_not_the_childs_work(machine, home, legacy):
    root = CodexThread(home, legacy=legacy).turn("the parent's answer").ask()
    sibling = CodexThread(home, root, legacy=legacy).turn()
    child = CodexThread(home, root, legacy=legacy, origin=root, subagent_history_start_ordinal=999).turn("its own")
    sessions = machine.capture()
    assert tokens(sessions[child.id]) == child.spent
    assert sessions[child.id]["forked_from"] is None
    assert sessions[sibling.id]["parent"] == root.id
    assert "the parent's answer" not in machine.said(child.id)
    assert "its own" in machine.said(child.id)
    assert any(m["inherited"] and m["text"] == "the parent's answer" for m in machine.messages(child.id))


def test_fork_is_no_child_and_its_copy_counts_for_nothing_even_without_the_origin(machine, home):
    origin = CodexThread(home, legacy=True).turn()
    fork = CodexThread(home, legacy=True, origin=origin).turn()
    origin.path.unlink()
    (found,) = machine.capture().values()
    assert (found["parent"], found["forked_from"], tokens(found)) == (None, origin.id, fork.spent)


def test_total_restated_by_a_fork_is_not_counted(machine, home):
    fork = CodexThread(home, legacy=True, forked_from_id="0-origin").ask()
    fork.total = [5000, 70]
    last, total = {"input_tokens": 900, "output_tokens": 9}, {"input_tokens": 5000, "output_tokens": 70}
    fork.event("token_count", info={"last_token_usage": last, "total_token_usage": total}).answer()
    assert tokens(machine.capture()[fork.id]) == fork.spent


def test_usage_counts_once_across_an_upgrade_and_a_kill(machine, home):
    thread = CodexThread(home, legacy=True).turn()
    thread.legacy = False
    thread.ask().work().bill(count=False)
    assert tokens(machine.capture()[thread.id]) == thread.spent


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ({"type": "task_complete", "error": {"message": "quota"}}, "failed"),
        ({"type": "task_complete", "last_agent_message": None}, "no_answer"),
        ({"type": "turn_aborted"}, "interrupted"),
        ({"type": "something_new"}, "unfinished"),
    ],
)
def test_state_follows_the_last_turn(machine, home, ending, state):
    thread = CodexThread(home).turn().ask().message("assistant", "On it.", phase="commentary").put("event_msg", ending)
    assert machine.capture()[thread.id]["state"] == state


def test_compaction_alone_does_not_take_an_answer_away(machine, home):
    thread = CodexThread(home).turn()
    thread.event("task_started", turn_id=thread.fresh_id()).put("compacted", {"message": "So far."})
    thread.event("task_complete", last_agent_message=None)
    assert machine.capture()[thread.id]["state"] == "completed"


def test_harness_text_is_system_and_display_events_are_not_repeated(machine, home):
    thread = CodexThread(home).message("developer", "Rules.").message("user", "<environment_context>x").turn()
    assert machine.capture()[thread.id]["title"] == "Tidy the app."
    assert [(m["role"], m["kind"]) for m in machine.messages(thread.id)] == [
        ("system", "text"),
        ("system", "text"),
        ("user", "text"),
        ("assistant", "tool_call"),
        ("tool", "tool_result"),
        ("assistant", "text"),
    ]


def test_name_in_the_index_is_the_title(machine, home):
    thread = CodexThread(home).turn()
    names = [{"id": thread.id, "thread_name": "Old"}, {"id": thread.id, "thread_name": "New"}, {"id": "gone"}]
    (home / ".codex/session_index.jsonl").write_bytes(b"".join(map(line_of, names)))
    assert [session["title"] for session in machine.capture().values()] == ["New"]


def test_revert_makes_a_second_file_of_the_same_session(machine, home):
    first = CodexThread(home).turn("before")
    whole = first.path.read_bytes()
    first.path.unlink()
    second = CodexThread(home, id=first.id).turn("after")
    rest = second.path.rename(first.path.with_stem(f"{first.path.stem}_{second.fresh_id()}")).read_bytes()
    first.path.write_bytes(whole)
    (found,) = machine.capture().values()
    assert found["output_tokens"] == first.spent[1] + second.spent[1]
    assert machine.raw(first.id) == whole + rest


def test_archiving_compressing_and_resuming_add_nothing(machine, home):
    _, child, _ = lineage(CodexThread, home)
    before, whole = machine.capture(), child.path.read_bytes()
    packed = home / ".codex/archived_sessions" / f"{child.path.name}.zst"
    packed.parent.mkdir()
    packed.write_bytes(zstd.compress(whole))
    child.path.unlink()
    assert machine.capture() == before
    child.append(whole).turn("resumed")
    assert tokens(machine.capture()[child.id]) == child.spent
    assert machine.raw(child.id) == child.path.read_bytes()


@pytest.mark.parametrize("legacy", [False, True])
def test_migration_restates_without_doubling(machine, home, legacy):
    thread = CodexThread(home, legacy=legacy).turn("once")
    machine.capture()
    old = thread.path.read_bytes()
    thread.path.write_bytes(b"".join(line_of({"ordinal": n} | r) for n, r in enumerate(thread.records())))
    assert tokens(machine.capture()[thread.id]) == thread.spent
    assert machine.said(thread.id).count("once") == 1
    assert len(machine.json("search", "once")) == 1
    assert machine.raw(thread.id) == thread.path.read_bytes()
    both = machine.run("export", thread.id, "--format", "raw", "--all-generations").stdout
    assert both == old + thread.path.read_bytes()


def test_truncation_loses_no_turn(machine, home):
    thread = CodexThread(home).turn("first")
    head = thread.path.read_bytes()
    old = thread.turn("second").path.read_bytes()
    machine.capture()
    thread.path.write_bytes(head)
    thread.turn("third")
    assert tokens(machine.capture()[thread.id]) == thread.spent
    assert machine.raw(thread.id) == old + thread.path.read_bytes()
    assert [text for text in machine.said(thread.id) if text in ("first", "second", "third")] == [
        "first",
        "second",
        "third",
    ]


def test_ancestors_header_is_not_taken_for_a_damaged_one(machine, home):
    root = CodexThread(home).turn()
    child = CodexThread(home, root, origin=root).turn("the child's words")
    child.path.write_bytes(b"{torn" + child.path.read_bytes()[30:])
    assert list(machine.capture()) == [root.id]
    assert "the child's words" not in machine.said(root.id)
    (named,) = machine.json("status")["damaged"]
    assert (named["path"], named["attention"]) == (str(child.path), True)


def test_spawn_agent_of_an_mcp_server_names_no_child(machine, home):
    root, other = CodexThread(home).ask(), CodexThread(home).turn()
    root.item("function_call", name="spawn_agent", namespace="mcp__panes", call_id="c", arguments="{}")
    root.item("function_call_output", call_id="c", output=json.dumps({"agent_id": other.id}))
    assert machine.capture()[other.id]["parent"] is None


def test_damaged_start_of_its_first_turn_costs_an_inheriting_child_only_that_line(machine, home):
    root = CodexThread(home).turn()
    child = CodexThread(home, root, origin=root).append(b'{"type":"event_msg","payload":{"type":"task_sta\n')
    child.put("turn_context", {"turn_id": child.fresh_id()}).answer()
    found = machine.capture()[child.id]
    assert (tokens(found), found["state"]) == (child.spent, "completed")
