import shutil

import pytest

from arrivals import everything, rebuilt
from copilot_store import CopilotAgent
from harness import eventually
from serving import Served
from transcripts import ClaudeSession, line_of, tokens

both_releases = pytest.mark.parametrize("legacy", [False, True])


def family(home, legacy=False):
    root = CopilotAgent(home, legacy=legacy).ask()
    child = root.spawn()
    grandchild = child.spawn("Look deeper.").work().answer("the grandchild's").report()
    child.answer("the child's").report()
    root.answer("the root's").shut_down()
    return root, child, grandchild


@both_releases
def test_agents_in_one_file_each_get_their_own_parent_words_and_tokens(machine, home, legacy):
    root, child, grandchild = agents = family(home, legacy)
    sessions = machine.capture()
    assert [sessions[agent.id]["parent"] for agent in agents] == [None, root.id, child.id]
    inputs = [sum(a.spent[0] for a in agents), None, None] if legacy else [a.spent[0] for a in agents]
    assert [sessions[agent.id]["input_tokens"] for agent in agents] == inputs
    assert [sessions[agent.id]["output_tokens"] for agent in agents] == [agent.spent[1] for agent in agents]
    found = sessions[grandchild.id]
    assert (found["agent"], found["title"], found["spawn_call"]) == ("explore", "Check: app", grandchild.call)
    assert (found["provenance"], found["state"], found["cwd"]) == ("recorded", "completed", "/work/app")
    assert found["branch"] == sessions[root.id]["branch"] == "tidy"
    assert machine.said(grandchild.id) == ["Look deeper.", '{"path":"app.py"}', "ok", "the grandchild's"]
    assert [message["role"] for message in machine.messages(root.id)] == ["user", "assistant", "tool", "assistant"]


@both_releases
def test_capture_after_every_line_equals_one_at_the_end(machine, home, legacy):
    root = family(home, legacy)[0].name("A title")
    shutil.copytree(home / ".copilot", machine.folder / "whole")
    lines = root.lines()
    root.path.unlink()
    assert machine.capture() == {}
    for line in lines:
        root.append(f"{line}\n".encode())
        machine.capture()
    stepwise = everything(machine)
    shutil.copytree(machine.folder / "whole", machine.renew() / ".copilot")
    assert stepwise == everything(machine)


@pytest.mark.parametrize("afresh", [False, True])
def test_input_comes_at_each_shutdown_whether_or_not_the_totals_start_again(machine, home, afresh):
    root = CopilotAgent(home, legacy=True).turn()
    assert tokens(machine.capture()[root.id]) == [None, root.spent[1]]
    root.shut_down()
    assert tokens(machine.capture()[root.id]) == root.spent
    root.resume(afresh).turn().turn().shut_down().resume(afresh).shut_down().resume(afresh).model = "other"
    root.turn().shut_down().resume(afresh).legacy = False
    root.turn().shut_down()
    assert tokens(machine.capture()[root.id]) == root.spent


@pytest.mark.parametrize("afresh", [False, True])
def test_input_of_a_killed_process_is_unknown_unless_later_totals_hold_it(machine, home, afresh):
    root = CopilotAgent(home, legacy=True).turn().resume(afresh).turn().shut_down()
    assert tokens(machine.capture()[root.id]) == [None if afresh else root.spent[0], root.spent[1]]


@pytest.mark.parametrize("told_by", ["model", "agentMetrics"])
def test_child_gets_its_share_of_the_totals_where_that_can_be_told(machine, home, told_by):
    root = CopilotAgent(home, legacy=True).ask()
    child = root.spawn()
    child.model = "small" if told_by == "model" else root.model
    child.answer().report()
    root.answer()
    own = {child.id: {"modelMetrics": {child.model: {"usage": {"inputTokens": child.spent[0]}}}}}
    totals = {model: {"usage": usage} for model, usage in root.totals.items()}
    root.event("session.shutdown", modelMetrics=totals, agentMetrics=own if told_by == "agentMetrics" else {})
    sessions = machine.capture()
    assert (tokens(sessions[root.id]), tokens(sessions[child.id])) == (root.spent, child.spent)


def test_flat_file_of_an_old_release_is_read_with_its_children_and_adds_nothing_when_moved(machine, home):
    root, child, grandchild = agents = family(home, legacy=True)
    flat = root.path.parent.with_suffix(".jsonl")
    flat.write_bytes(b"".join(line_of({k: v for k, v in e.items() if k != "agentId"}) for e in root.records()))
    root.path.unlink()
    before = everything(machine)
    assert [before[agent.id][0]["parent"] for agent in agents] == [None, root.id, child.id]
    assert machine.said(grandchild.id)[-1] == "the grandchild's"
    flat.rename(root.path)
    assert everything(machine) == before


def test_turns_that_rewinds_cut_from_the_file_are_undone_and_still_counted(machine, home, monkeypatch):
    root = CopilotAgent(home)
    for number in range(2):
        kept = root.ask(f"Keep {number}.").answer("Kept.").path.read_bytes()
        root.ask(f"Drop {number}.").answer("Dropped.")
        machine.capture()
        root.path.write_bytes(kept)
    root.ask("Go on.")
    assert tokens(machine.capture()[root.id]) == root.spent
    marks = [False, False, True, True] * 2 + [False]
    assert [message["undone"] for message in machine.messages(root.id)] == marks
    rebuilt(machine, monkeypatch, "copilot")
    assert [message["undone"] for message in machine.messages(root.id)] == marks


def test_session_in_which_nobody_spoke_is_not_listed_or_owed_until_someone_does(machine, home, server):
    root = CopilotAgent(home).event("system.message", content="Be brief.").shut_down().name("")
    machine.connect(server)
    assert (machine.deliver(), machine.sessions(), server.routes(root)) == (None, {}, [])
    machine.run("status", "--check")
    root.resume().turn()
    assert machine.deliver() is None
    assert list(machine.sessions()) == [root.id]
    assert server.has_all_of(root)


def test_refusals_and_non_zero_exits_are_failed_calls_and_an_error_is_the_reason(machine, home):
    root = CopilotAgent(home).ask().work()
    root.result(root.use("create", path="app.py"), "", success=False)
    root.result(root.use("bash", command="false"), "", shellExecution={"exitCode": 1})
    for code in (0, 2):
        root.result(root.use("bash", command="make"), f"output\n<exited with exit code {code}>")
    root.event("session.error", message="400 no").shut_down()
    found = machine.capture()[root.id]
    assert (found["failed_calls"], found["state"], found["reason"]) == (3, "failed", "400 no")


@pytest.mark.parametrize("name", ["Log in with ghp_abc...", "Log in with " + "x" * 90])
def test_name_that_may_be_a_cut_prompt_is_no_title(machine, home, name):
    root = CopilotAgent(home).ask("The whole prompt.").name(name)
    assert machine.capture()[root.id]["title"] == "The whole prompt."


def test_output_in_both_a_message_and_a_usage_record_counts_once_across_resumes(machine, home):
    root = CopilotAgent(home).turn().shut_down().event("session.resume").ask().say("Done.", outputTokens=50).shut_down()
    assert tokens(machine.capture()[root.id]) == root.spent


def test_daemon_shows_a_background_child_running_after_its_call_has_returned(machine, home):
    with machine.daemon():
        root = CopilotAgent(home, age=0).ask()
        child = root.spawn(background=True).work()
        root.answer()
        eventually(lambda: machine.sessions().get(root.id, {}).get("state") == "completed")
        found = machine.sessions()[child.id]
        assert (found["state"], found["parent"], found["title"]) == ("running", root.id, "Check: app")
        child.answer().event("subagent.completed")
        eventually(lambda: machine.sessions()[child.id]["state"] == "completed")


@pytest.mark.parametrize(
    ("end", "state"),
    [
        (lambda child: child.event("session.error", message="400").report("subagent.failed"), "failed"),
        (lambda child: child.answer("").report(), "no_answer"),
        (lambda child: child.report(), "no_answer"),
        (lambda child: child.report(cancelled=True), "interrupted"),
        (lambda child: child.root.shut_down(), "interrupted"),
        (lambda child: child.root.event("session.resume"), "unfinished"),
        (lambda child: child.answer().report().ask("One more thing."), "running"),
    ],
)
def test_childs_state_follows_its_ending(machine, home, end, state):
    child = CopilotAgent(home, age=0).ask().spawn().work()
    end(child)
    assert machine.capture()[child.id]["state"] == state


def test_childs_error_does_not_fail_its_parent(machine, home):
    root = CopilotAgent(home, age=0).ask()
    root.spawn().event("session.error", message="400")
    assert machine.capture()[root.id]["state"] == "running"


def test_call_id_that_two_sessions_use_names_two_children(machine, home):
    children = [CopilotAgent(home, legacy=True).ask().spawn(call="call_0").answer() for _ in range(2)]
    found = {s["parent"]: s["output_tokens"] for s in machine.capture().values() if s["parent"]}
    assert found == {child.parent.id: child.spent[1] for child in children}


@pytest.mark.parametrize("lost", ["session.start", "subagent.started", "tool.execution_start"])
def test_damaged_line_costs_no_agent_its_place(machine, home, lost):
    root, child, grandchild = agents = family(home)
    lines = [line[:30] if f'"{lost}"' in line else line for line in root.lines()]
    root.path.write_text("\n".join(lines))
    sessions = machine.capture()
    assert [sessions[agent.id]["parent"] for agent in agents] == [None, root.id, child.id]
    assert tokens(sessions[grandchild.id]) == grandchild.spent


@pytest.mark.parametrize(
    ("written", "title"), [("no", "no"), ("'fix: it'", "fix: it"), ("|-\n  one\n  two", "one two")]
)
def test_title_is_the_workspaces_newest_name(machine, home, written, title):
    root = CopilotAgent(home, age=0).turn().name("First")
    assert machine.capture()[root.id]["title"] == "First"
    root.name("'half writ")
    assert machine.capture()[root.id]["title"] == "First"
    root.name(written)
    assert machine.capture()[root.id]["title"] == title


def test_fork_repeats_neither_its_origins_children_nor_its_tokens_and_stays_home_with_it(machine, home, server):
    origin = CopilotAgent(home, cwd="/work/secret").ask()
    child = origin.spawn().answer().report()
    fork = origin.answer("Confidential.").fork().turn("its own")
    machine.connect(server, include=["/work/app"])
    assert machine.deliver() is None
    sessions = machine.sessions()
    assert {name: tokens(found) for name, found in sessions.items()} == {a.id: a.spent for a in (origin, child, fork)}
    assert (sessions[fork.id]["forked_from"], sessions[origin.id]["forked_from"]) == (origin.id, None)
    assert "Confidential." not in machine.said(fork.id)
    assert not server.ever_saw("Confidential.")


def test_shell_launches_are_inferred_both_ways(machine, home):
    child = CopilotAgent(home).ask().spawn()
    call = child.use("bash", command="claude -p 'Review the cart for bugs'")
    middle = ClaudeSession(home).ask("Review the cart for bugs")
    middle.use("Bash", command="copilot -p 'List the open questions'")
    last = CopilotAgent(home).ask("List the open questions").answer()
    child.result(call, "ok")
    sessions = machine.capture()
    assert (sessions[last.id]["parent"], sessions[middle.id]["parent"]) == (middle.id, child.id)


@both_releases
def test_child_that_asks_for_its_children_gets_its_own(machine, home, monkeypatch, legacy):
    child = CopilotAgent(home, legacy=legacy, age=0).ask().spawn()
    grandchild = child.spawn().answer().report()
    child.use("bash", command="kintail list --mine --json")
    monkeypatch.setenv("COPILOT_AGENT_SESSION_ID", child.variable)
    assert [session["id"] for session in machine.json("list", "--mine")] == [grandchild.id]


def test_only_the_two_files_are_read_also_under_copilot_home(machine, home, monkeypatch):
    root = CopilotAgent(home / "other").turn()
    monkeypatch.setenv("COPILOT_HOME", str(home / "other/.copilot"))
    (root.path.parent / "files").mkdir()
    (root.path.parent / "files/loose").symlink_to("nowhere")
    assert list(machine.capture()) == [root.id]
    assert "loose" not in machine.out("status", "--json")


def test_family_is_uploaded_as_one_stream(machine, home, server):
    root = family(home)[0].name("A title")
    machine.connect(server, include=["/work/app"])
    assert machine.deliver() is None
    assert server.has_all_of(root)
    assert {seen.stream[1] for seen in server.seen} == {None}
    bodies = {seen.route: seen.body for seen in server.seen}
    assert (bodies["session-start"]["hook_event_name"], bodies["session-start"]["cwd"]) == ("sessionStart", "/work/app")
    assert (bodies["set-title"]["title"], bodies["session-end"]["reason"]) == ("A title", "historical-import")


@pytest.mark.parametrize("moved", [{"context": {"cwd": "/work/secret"}}, {"cwd": "/work/secret"}])
def test_session_that_moves_to_an_excluded_folder_stays_home(machine, home, server, moved):
    other, root = CopilotAgent(home).turn(), CopilotAgent(home).turn()
    root.event("session.resume" if "context" in moved else "session.context_changed", **moved)
    machine.connect(server, exclude=["/work/secret"])
    assert machine.deliver() is None
    assert server.has_all_of(other)
    assert server.routes(root) == []


@pytest.mark.both_engines
def test_turn_that_was_rewound_before_the_shutdown_counts_once(machine, home, monkeypatch):
    root = CopilotAgent(home, legacy=True)
    kept = root.turn().path.read_bytes()
    root.turn("Dropped.")
    machine.capture()
    root.path.write_bytes(kept)
    root.turn().shut_down()
    assert tokens(machine.capture()[root.id]) == root.spent
    rebuilt(machine, monkeypatch, "copilot")
    assert tokens(machine.sessions()[root.id]) == root.spent


def test_rewind_is_marked_on_a_server_too(machine, home):
    root = CopilotAgent(home)
    kept = root.ask("Keep.").answer("Kept.").path.read_bytes()
    root.ask("Drop.").answer("Dropped.")
    with Served(machine.folder) as served:
        served.connect()
        assert machine.deliver() is None
        root.path.write_bytes(kept)
        root.ask("Go on.")
        assert machine.deliver() is None
        with served.inside():
            assert [m["text"] for m in machine.messages(root.id) if m["undone"]] == ["Drop.", "Dropped."]
