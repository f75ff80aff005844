import itertools
import json
import shutil
from pathlib import Path

import pytest

from harness import eventually
from kintail.vendors import PLUGINS
from pi_store import PiSession
from transcripts import ClaudeSession, line_of, tokens


def fields(session, *keys):
    return tuple(session[key] for key in keys)


def test_conversation_is_shown_with_its_title_model_and_tokens(machine, home):
    session = PiSession(home).put("session_info", name="Audit").put("model_change", modelId="chosen")
    session.message("system", "", sections={"preamble": "Be brief.", "gone": None}).ask("Check the app.")
    call = {"type": "toolCall", "id": "c1", "name": "bash", "arguments": {"command": "make"}}
    session.respond("toolUse", {"type": "thinking", "thinking": "Look."}, call).result("c1", "built").answer("Fine.")
    session.message("bashExecution", None, command="ls", output="app")
    listed = machine.capture()[session.id]
    assert fields(listed, "title", "model", "cwd", "state") == ("Audit", "pi-test", "/work/app", "completed")
    assert tokens(listed) == session.spent
    assert [fields(message, "role", "kind", "text") for message in machine.messages(session.id)] == [
        ("system", "text", "Be brief."),
        ("user", "text", "Check the app."),
        ("assistant", "thinking", "Look."),
        ("assistant", "tool_call", '{"command":"make"}'),
        ("tool", "tool_result", "built"),
        ("assistant", "text", "Fine."),
        ("system", "text", "$ ls\napp"),
    ]


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        (lambda session: session.respond("error", errorMessage="400 no"), "failed"),
        (lambda session: session.respond("error", errorMessage="529 busy").answer(), "completed"),
        (lambda session: session.respond("aborted"), "interrupted"),
        (lambda session: session.respond("length", {"type": "thinking", "thinking": "Hm"}), "no_answer"),
        (lambda session: session.work(), "unfinished"),
        (lambda session: session.answer().ask(), "unfinished"),
        (lambda session: session.answer().put("compaction", summary="Short."), "completed"),
    ],
)
def test_last_stop_reason_gives_the_state(machine, home, ending, state):
    session = PiSession(home).ask()
    ending(session)
    assert machine.capture()[session.id]["state"] == state


def test_every_branch_is_kept_and_every_billed_entry_counted(machine, home):
    session = PiSession(home).ask("Try one way.")
    junction = session.leaf
    session.answer("First way.").leaf = junction
    session.put("branch_summary", summary="One way failed.", usage=session.usage()).answer("Second way.")
    session.put("compaction", summary="Two ways.", tokensBefore=50_000, usage=session.usage())
    session.put("usage", kind="cache_warm", usage=session.usage()).put("label", targetId=junction, label="here")
    session.put("context_edit", targetId=junction, replacement=None).put("custom", data={"usage": {"input": 5}})
    session.put("custom_message", content="Injected.")
    assert tokens(machine.capture()[session.id]) == session.spent
    said = ["Try one way.", "First way.", "One way failed.", "Second way.", "Two ways.", "Injected."]
    assert machine.said(session.id) == said


def undone(machine, session):
    machine.capture()
    return [message["text"] for message in machine.messages(session.id) if message["undone"]]


def test_abandoned_branch_is_undone_until_the_user_returns_to_it(machine, home):
    session = PiSession(home).ask("Begin.").answer("Begun.")
    junction = session.leaf
    first = session.ask("One way.").answer("First.").leaf
    assert undone(machine, session) == []
    session.leaf = junction
    session.put("model_change", modelId="other").ask("Another way.").answer("Second.")
    assert undone(machine, session) == ["One way.", "First."]
    session.leaf = first
    session.ask("Back again.")
    assert undone(machine, session) == ["Another way.", "Second."]
    session.leaf = None
    session.ask("From the top.")
    assert len(undone(machine, session)) == len(machine.messages(session.id)) - 1


def test_return_to_a_turn_far_back_undoes_all_that_followed(machine, home):
    session = PiSession(home).turn("Kept.")
    junction, kept = session.leaf, len(session.lines()) - 1
    for _ in range(150):
        session.turn()
    session.leaf = junction
    session.ask("Again.")
    assert len(undone(machine, session)) == 150 * kept


def test_entry_whose_parent_is_lost_undoes_nothing(machine, home):
    session = PiSession(home).turn()
    session.leaf = "damaged"
    assert undone(machine, session.turn()) == []


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ('<skill name="audit" location="/s/SKILL.md">\nRules.\n</skill>\n\nthe cart', "/skill:audit the cart"),
        ('<file name="/work/a.py">\nRules.\n</file>\n<file name="/work/b.png"></file>\nFix it.', "Fix it."),
    ],
)
def test_skills_and_files_in_a_prompt_are_not_the_users_words(machine, home, prompt, title):
    session = PiSession(home).ask(prompt)
    assert machine.capture()[session.id]["title"] == title
    assert [(m["role"], "Rules." in m["text"]) for m in machine.messages(session.id)] == [
        ("system", True),
        ("user", False),
    ]


def test_failed_call_and_failed_turn_say_so(machine, home):
    session = PiSession(home).ask().work()
    session.result(session.use("bash", command="false"), isError=True).respond("error", errorMessage="400 no")
    assert fields(machine.capture()[session.id], "failed_calls", "reason") == (1, "400 no")


def test_usage_has_the_provider_the_hours_cache_and_pis_own_dollars(machine, home):
    usage = {"input": 5, "output": 1, "cacheWrite": 30, "cacheWrite1h": 20, "cost": {"total": 0.25}}
    PiSession(home).ask().message("assistant", "Done.", model="m", provider="house", usage=usage)
    machine.capture()
    assert machine.sql("SELECT provider, input, cache_write_1h, dollars FROM responses") == [("house", 35, 20, 0.25)]


@pytest.mark.parametrize("late", range(3))
@pytest.mark.parametrize("place", ["1a2b3c4d/run-0/session", "forks/2026-01-02T03-04-05-006Z_0123456789abcdef"])
def test_extensions_run_folders_are_no_ancestors(machine, home, place, late):
    root = PiSession(home).ask()
    call = root.use("subagent", agent="scout", task="Look.")
    child = root.child(place).turn()
    grandchild = child.child("5e6f7a8b/run-1/session").turn()
    root.result(call, tool="subagent", details={"results": [{"agent": "scout", "sessionFile": str(child.path)}]})
    path = (root, child, grandchild)[late].path
    aside = path.rename(home / "aside")
    machine.capture()
    aside.rename(path)
    sessions = machine.capture()
    assert fields(sessions[child.id], "parent", "spawn_call", "agent") == (root.id, call, "scout")
    assert [member["id"] for member in machine.json("tree")] == [root.id, child.id, grandchild.id]


def test_extensions_child_in_a_result_is_neither_listed_nor_counted(machine, home):
    session, spent = PiSession(home).ask(), {"input": 99, "output": 99}
    child = {"id": "one", "usage": spent, "messages": [{"role": "assistant", "content": "Inner.", "usage": spent}]}
    session.result(session.use("task"), tool="task", details={"results": [child]}, usage=spent).answer()
    assert tokens(machine.capture()[session.id]) == session.spent
    assert [member["id"] for member in machine.json("tree")] == [session.id]


@pytest.mark.parametrize("key", ["parentSession", "branchedFrom"])
@pytest.mark.parametrize("name", [None, "my_own.id"])
@pytest.mark.parametrize("origin_kept", [True, False])
def test_fork_with_a_stale_path_is_no_child_and_inherits(machine, home, key, name, origin_kept):
    origin = PiSession(home, name=name).turn("Old.")
    fork = PiSession(home, origin=origin, **{key: f"/old/home/{origin.path.name}"}).ask("Go on.").answer("New.")
    if not origin_kept:
        origin.path.unlink()
    sessions = machine.capture()
    assert fields(sessions[fork.id], "verdict", "parent", "forked_from") == ("not_subagent", None, origin.id)
    assert tokens(sessions[fork.id]) == fork.spent
    assert machine.said(fork.id) == ["Go on.", "New."]
    assert "Old." in [message["text"] for message in machine.messages(fork.id)]
    assert len(sessions) == 1 + origin_kept


def test_migrated_file_adds_nothing(machine, home):
    session = PiSession(home, version=1).turn("Old.").message("hookMessage", "Hooked.")
    session.put("compaction", summary="Short.", usage=session.usage())
    machine.capture()
    before = machine.said(session.id)
    session.migrate().ask("Again.").answer("New.")
    assert tokens(machine.capture()[session.id]) == session.spent
    assert machine.said(session.id) == [*before, "Again.", "New."]
    assert machine.raw(session.id) == session.path.read_bytes()


def test_chosen_id_in_two_projects_is_two_sessions_and_two_streams(machine, home, server):
    first, second = (PiSession(home, name="nightly", cwd=f"/work/{name}").turn(name) for name in ("one", "two"))
    PiSession(home, name="nightly", cwd="/private").turn("Stays home.")
    machine.connect(server, include=["/work"])
    assert machine.deliver() is None
    sessions = machine.sessions()
    assert (len(sessions), sessions["nightly"]["cwd"]) == (3, "/work/one")
    assert sorted(list(held.values()) for held in server.held.values() if held) == [first.lines(), second.lines()]
    assert server.breaches == []


def test_chosen_id_begun_at_one_instant_in_two_projects_is_two_sessions(machine, home):
    for folder in ("/work/one", "/work/two"):
        PiSession(home, name="nightly", cwd=folder, timestamp="2026-01-02T03:04:05.006Z").turn()
    assert sorted(session["cwd"] for session in machine.capture().values()) == ["/work/one", "/work/two"]


@pytest.mark.parametrize("fork_first", [True, False])
def test_fork_of_a_chosen_id_leaves_with_its_origin_whichever_came_first(machine, home, server, fork_first):
    origin = PiSession(home, name="nightly").turn()
    fork = PiSession(home, origin=origin).turn()
    late = (origin if fork_first else fork).path
    late.rename(home / "aside")
    machine.capture()
    (home / "aside").rename(late)
    machine.connect(server, include=["/work"])
    assert machine.deliver() is None
    assert server.has_all_of(origin, fork)


def test_moved_and_renamed_files_add_nothing(machine, home):
    session = PiSession(home, name="nightly").turn()
    before = machine.capture()
    shutil.copy(session.path, session.path.with_name(f"{session.path.stem} copy.jsonl"))
    shutil.copytree(session.path.parent, session.path.parent.with_name("--moved--"))
    assert machine.capture() == before


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_omp_children_stand_under_the_file_their_folder_is_named_after(machine, home, order):
    root = PiSession(home, folder=home / ".omp/agent/sessions/-app").ask()
    call = root.use("task")
    child = root.child("Anna", parentSession=str(root.path)).put("session_init", agent="scout").ask()
    inner = child.use("task")
    grandchild = child.child("Anna.Bob").turn()
    child.result(inner, tool="task", details={"progress": [{"id": "Anna.Bob"}]}).result(
        child.use("yield"), tool="yield"
    )
    root.result(call, tool="task", details={"results": [{"id": "Anna"}]}).answer()
    files = [(writer.path, writer.path.read_bytes()) for writer in (root, child, grandchild)]
    for path, _ in files:
        path.unlink()
    for path, content in (files[index] for index in order):
        path.write_bytes(content)
        sessions = machine.capture()
    keys = "parent", "depth", "provenance", "spawn_call", "forked_from", "state"
    assert fields(sessions[child.id], *keys, "agent") == (root.id, 1, "recorded", call, None, "completed", "scout")
    assert fields(sessions[grandchild.id], *keys) == (child.id, 2, "recorded", inner, None, "completed")
    assert [member["id"] for member in machine.json("tree")] == [root.id, child.id, grandchild.id]


def test_omp_fork_does_not_take_the_children_it_copied(machine, home):
    root = PiSession(home).turn()
    child = root.child("Anna").turn()
    grandchild = child.child("Anna.Bob").turn()
    fork = PiSession(home, origin=root, parentSession=root.id).turn()
    shutil.copytree(root.path.with_suffix(""), fork.path.with_suffix(""))
    sessions = machine.capture()
    assert [sessions[s.id]["parent"] for s in (child, grandchild, fork)] == [root.id, child.id, None]
    assert (tokens(sessions[child.id]), sessions[fork.id]["forked_from"]) == (child.spent, root.id)


def test_omp_title_line_above_the_header_is_rewritten_in_place(machine, home):
    session = PiSession(home).turn()
    body = session.path.read_bytes()
    for title in ("First", "Later"):
        session.path.write_bytes(line_of({"type": "title", "title": title}) + body)
        listed = machine.capture()[session.id]
        assert (listed["title"], tokens(listed)) == (title, session.spent)


def test_every_root_override_is_searched(machine, home, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / "agent"))
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", "~/flat")
    folders = None, home / "agent/sessions/--work-app--", home / "flat", home / "set", home / "also"
    sessions = [PiSession(home, folder=folder).turn() for folder in folders]
    (home / ".pi/agent/settings.json").write_text('{"sessionDir": "~/set"}')
    (home / "agent/settings.json").write_text(json.dumps({"sessionDir": str(home / "also")}))
    (home / "flat/notes.jsonl").write_text("{}\n")
    assert machine.capture().keys() == {session.id for session in sessions}
    assert "notes.jsonl" not in machine.out("status")


def test_settings_are_opened_only_when_they_change(home, monkeypatch):
    settings, opened, read = home / ".pi/agent/settings.json", [], Path.read_bytes
    settings.parent.mkdir(parents=True)
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path) or read(path))
    usual = PLUGINS["pi"].roots(home, {})
    for content, more in (("{", []), ('{"sessionDir": "near"}', []), ('{"sessionDir": "/far"}', [Path("/far")])):
        settings.write_text(content)
        assert PLUGINS["pi"].roots(home, {}) == PLUGINS["pi"].roots(home, {}) == usual + more
    assert opened == [settings] * 3


@pytest.mark.parametrize("level", range(6))
def test_a_copy_can_be_imported_from_any_level(machine, home, level):
    session = PiSession(home).turn()
    machine.renew()
    machine.run("import", [session.path, *session.path.parents][level])
    assert list(machine.sessions()) == [session.id]


def test_file_without_a_header_is_named_and_not_listed(machine, home):
    session = PiSession(home).turn()
    session.path.write_text("\n".join(session.lines()[1:]) + "\n")
    assert machine.capture() == {}
    assert session.path.name in json.dumps(machine.json("status"))


@pytest.mark.parametrize(("options", "linked"), [("-p", True), ("--continue -p", False), ("--no-session -p", False)])
def test_shell_launch_is_inferred_unless_it_starts_no_session(machine, home, options, linked):
    lead = ClaudeSession(home).ask()
    call = lead.use("Bash", command=f"pi {options} 'Audit the payment retries.'")
    inner = PiSession(home).ask("Audit the payment retries.").answer()
    lead.result(call, "Done.")
    assert fields(machine.capture()[inner.id], "parent", "spawn_call") == ((lead.id, call) if linked else (None, None))


@pytest.mark.parametrize("name", [None, "nightly"])
def test_agent_can_ask_about_itself(machine, home, monkeypatch, name):
    PiSession(home, name=name, cwd="/work/other").turn()
    session = PiSession(home, age=0, name=name).ask("Which one am I?")
    session.use("bash", command="kintail why")
    monkeypatch.setenv("PI_SESSION_ID", session.id)
    assert "Which one am I?" in machine.out("why")


def test_daemon_follows_a_session_to_what_one_import_gives(machine, home):
    with machine.daemon():
        session = PiSession(home, age=0).ask()
        eventually(lambda: machine.sessions().get(session.id, {}).get("state") == "running")
        session.work().answer()
        eventually(lambda: machine.sessions()[session.id]["state"] == "completed")
    live = machine.sessions(), machine.messages(session.id)
    shutil.copytree(home / ".pi", machine.renew() / ".pi")
    assert (machine.capture(), machine.messages(session.id)) == live


def test_upload_has_kcaps_form_and_no_child_streams(machine, home, server):
    root = PiSession(home).turn()
    child = root.child("Anna").turn()
    machine.connect(server)
    assert machine.deliver() is None
    assert server.has_all_of(root, child)
    assert {seen.stream[1] for seen in server.seen} == {None}
    bodies = {seen.route: seen.body for seen in server.seen if seen.stream[0] == child.id.replace("-", "")}
    start = bodies["session-start"]
    assert fields(start, "hook_event_name", "source", "cwd") == ("sessionStart", "startup", "/work/app")
    assert not {"model", "transcript_path"} & start.keys()
    assert start["kintail"]["parent"] == root.id.replace("-", "")
    assert fields(bodies["session-end"], "hook_event_name", "reason") == ("sessionEnd", "pi-import")
    assert bodies["transcript"]["vendor"] == "pi"


def test_forks_children_and_visitors_of_an_excluded_folder_stay_home(machine, home, server):
    private = PiSession(home, cwd="/private").turn()
    PiSession(home, origin=private).turn()
    private.child("Anna", cwd="/work/copy").turn()
    PiSession(home).ask().use("bash", command="ls", cwd="../../private")
    PiSession(home, additionalDirectories=["/private"]).turn()
    public = PiSession(home, name="nightly").turn()
    fork = PiSession(home, origin=public).turn()
    machine.connect(server, exclude=["/private"])
    assert machine.deliver() is None
    assert {seen.stream[0] for seen in server.seen} == {"nightly", fork.id.replace("-", "")}


def test_session_in_which_nobody_spoke_is_not_listed_unless_it_is_a_child(machine, home):
    session = PiSession(home).put("model_change", modelId="pi-test")
    assert machine.capture() == {}
    child = session.ask().child("scout")
    assert machine.capture().keys() == {session.id, child.id}


def test_service_tier_holds_for_its_family_of_providers_until_it_is_cleared(machine, home):
    session = PiSession(home).ask()
    by_family = {"openai": "priority"}
    for tier, provider in [("flex", "openai"), (by_family, "openai-codex"), (by_family, "xai"), (None, "openai")]:
        session.put("service_tier_change", serviceTier=tier).respond("stop", provider=provider)
    machine.capture()
    tiers = machine.sql("SELECT service_tier FROM responses ORDER BY first_line")
    assert tiers == [("flex",), ("priority",), (None,), (None,)]


def test_title_is_the_request_without_its_markup_or_images(machine, home):
    request = [{"type": "image"}, {"type": "text", "text": "<task>Fix the cart.</task>"}]
    session = PiSession(home).message("user", request).answer().ask("yes")
    assert machine.capture()[session.id]["title"] == "Fix the cart."
