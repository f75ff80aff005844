import json
import secrets
import shutil
import uuid

import pytest

from agentpool_store import BUILDS, FORK_2, FORK_4, PYPI, Pool
from arrivals import everything
from harness import eventually
from kintail.importer.capture.vendor_db import VendorDatabase
from kintail.vendors import PLUGINS
from remains import archived_bytes
from transcripts import ClaudeSession, CodexThread, tokens

PROMPT = "Review the retry fix."
TOO_DEEP = '[{"parts": [{"content": ' + "[" * 400 + "]" * 400 + "}]}]"


def fields(session, *keys):
    return tuple(session[key] for key in keys)


def tie(session):
    return fields(session, "parent", "spawn_call")


def family(pool):
    lead = pool.session("lead").ask("Ship it.")
    call = lead.task("coder", "Fix it.")
    coder = pool.session("coder", lead).ask("Fix it.")
    coder.call, tester = call, coder.delegate("tester", "Test it.")
    coder.answer("Fixed.")
    return lead.returned(call, coder.id).answer("Shipped."), coder, tester


@pytest.mark.parametrize("build", BUILDS)
def test_family_has_its_depths_calls_and_own_tokens(machine, home, build):
    lead, coder, tester = family(Pool(home, build))
    sessions, provenance = machine.capture(), "inferred" if build == PYPI else "recorded"
    assert fields(sessions[lead.id], "provenance", "agent", "title") == ("top_level", "lead", "Ship it.")
    for child, parent, depth in ((coder, lead, 1), (tester, coder, 2)):
        got = fields(sessions[child.id], "parent", "spawn_call", "depth", "provenance", "agent", "state")
        assert got == (parent.id, child.call, depth, provenance, child.agent, "completed")
    assert [tokens(sessions[s.id]) for s in (lead, coder, tester)] == [s.spent for s in (lead, coder, tester)]
    assert [message["kind"] for message in machine.messages(lead.id)] == ["text", "tool_call", "tool_result", "text"]
    assert machine.json("status", "--check")


@pytest.mark.parametrize("build", BUILDS)
def test_capture_after_every_write_or_a_rebuild_equals_one_import(machine, home, monkeypatch, build):
    pool = Pool(home, build, after_write=machine.capture)
    lead, _, _ = family(pool)
    lead.ask("More.").delegate("writer", "Write it.")
    lead.answer().update(title="Release")
    stepwise = everything(machine)
    shutil.move(pool.path.parent, home / "aside")
    with monkeypatch.context() as upgraded:
        upgraded.setattr(PLUGINS["agentpool"], "version", PLUGINS["agentpool"].version + 1)
        assert everything(machine) == stepwise
    shutil.copytree(home / "aside", machine.renew() / pool.path.parent.relative_to(home))
    assert everything(machine) == stepwise


def test_every_data_folder_is_searched(machine, home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "xdg"))
    folders = ".local/share", "xdg", "Library/Application Support"
    made = [Pool(home, build, data=data).session("solo").turn() for data in folders for build in (PYPI, FORK_4)]
    assert machine.capture().keys() == {session.id for session in made}


def test_same_prompt_outside_the_call_or_under_another_name_is_no_child(machine, home):
    pool = Pool(home, PYPI)
    before, lead = pool.session("coder").turn(PROMPT), pool.session("lead").ask()
    call = lead.task("coder", PROMPT)
    child, stranger = pool.session("coder").turn(PROMPT), pool.session("writer").turn(PROMPT)
    other_task = pool.session("coder").turn("Something else.")
    lead.returned(call, child.id)
    after = pool.session("coder").turn(PROMPT)
    lead.answer()
    sessions = machine.capture()
    assert tie(sessions[child.id]) == (lead.id, call)
    assert {sessions[s.id]["provenance"] for s in (before, stranger, other_task, after)} == {"top_level"}


@pytest.mark.parametrize("target", ["coder", "team"])
def test_two_leads_making_one_call_at_once_get_no_child(machine, home, target):
    pool = Pool(home, PYPI)
    leads = [pool.session("lead").ask() for _ in range(2)]
    calls = [lead.task(target, PROMPT) for lead in leads]
    children = [pool.session("coder").turn(PROMPT) for _ in leads]
    for lead, call in zip(leads, calls, strict=True):
        lead.returned(call, None).answer()
        sessions = machine.capture()
    assert [tie(sessions[child.id]) for child in children] == [(None, None)] * 2


def test_one_call_to_an_agent_cannot_have_two_children(machine, home):
    pool = Pool(home, PYPI)
    lead = pool.session("lead").ask()
    call = lead.task("coder", PROMPT)
    rivals = [pool.session("coder").turn(PROMPT) for _ in range(2)]
    lead.returned(call, None).answer()
    sessions = machine.capture()
    assert [sessions[rival.id]["parent"] for rival in rivals] == [None, None]


def test_reused_session_stays_under_the_lead_that_began_it(machine, home):
    pool = Pool(home, PYPI)
    first = pool.session("lead").ask()
    coder = first.delegate("coder", PROMPT)
    first.answer()
    second = pool.session("other").ask()
    call = second.task("coder", PROMPT)
    coder.turn(PROMPT)
    second.returned(call, None).answer()
    listed = machine.capture()[coder.id]
    assert (tie(listed), tokens(listed)) == ((first.id, coder.call), coder.spent)


@pytest.mark.parametrize("build", [PYPI, FORK_2])
def test_team_members_stay_apart_and_the_team_is_no_session(machine, home, build):
    pool = Pool(home, build)
    lead = pool.session("lead").ask()
    call = lead.task("reviewers", PROMPT)
    members = [pool.session("reviewer", lead).turn(PROMPT, "Looks right.") for _ in range(2)]
    sequel = pool.session("editor", lead).turn("Looks right.")
    lead.returned(call, "ses_team").answer()
    sessions = machine.capture()
    assert [tie(sessions[member.id]) for member in members] == [(lead.id, call)] * 2
    # Only a stored parent places a later member of a sequential team, whose prompt is another.
    assert tie(sessions[sequel.id]) == ((None, None) if build == PYPI else (lead.id, call))
    assert {member["id"] for member in machine.json("tree")} == {s.id for s in (lead, sequel, *members)}


def test_teams_called_at_once_are_told_apart_by_their_prompts(machine, home):
    pool = Pool(home, FORK_2)
    lead = pool.session("lead").ask()
    calls = {prompt: lead.task(team, prompt) for team, prompt in (("reviewers", "Review."), ("writers", "Write."))}
    members = {prompt: pool.session("member", lead).turn(prompt) for prompt in calls}
    stranger = pool.session("member").turn("Review.")
    for call in calls.values():
        lead.returned(call, f"ses_team_{call}")
    lead.answer()
    sessions = machine.capture()
    assert {prompt: sessions[member.id]["spawn_call"] for prompt, member in members.items()} == calls
    assert sessions[stranger.id]["provenance"] == "top_level"


def test_teams_copy_of_its_members_turns_counts_once(machine, home):
    pool = Pool(home, PYPI)
    member = pool.session("reviewer").ask(PROMPT)
    child = member.delegate("tester")
    team = pool.session("reviewers", id=str(uuid.uuid4()), row=False).ask(PROMPT)
    team.exchanges = list(member.answer().exchanges)
    team.answer(model=None)
    sessions = machine.capture()
    assert (tokens(sessions[team.id]), tokens(sessions[member.id])) == ([0, 0], member.spent)
    assert (machine.said(team.id), sessions[child.id]["parent"]) == ([], member.id)


def test_worker_background_and_failed_calls_find_their_children(machine, home):
    pool = Pool(home, PYPI)
    lead = pool.session("lead").ask()
    asked = lead.use("ask_expert", prompt="Explain.")
    expert = pool.session("expert").turn("Explain.")
    failing = lead.result(asked).task("coder", "Break.")
    coder = pool.session("coder", title="Break.")
    detached = lead.result(failing, "It failed.", "retry-prompt").task("tester", "Test.", async_mode=True)
    lead.result(detached, "Task started in background.")
    tester = pool.session("tester").turn("Test.")
    lead.answer()
    sessions = machine.capture()
    assert [tie(sessions[s.id]) for s in (expert, coder, tester)] == [(lead.id, c) for c in (asked, failing, detached)]


def test_id_with_messages_and_no_row_is_a_session(machine, home):
    lead = Pool(home, FORK_2).session("lead").ask()
    lead.delegate("coder")
    again = lead.delegate("coder", row=False)
    lead.answer()
    listed = machine.capture()[again.id]
    assert fields(listed, "parent", "spawn_call", "provenance", "agent") == (lead.id, again.call, "recorded", "coder")


def test_verdict_waits_for_messages_and_the_bootstrap_row_is_no_agent(machine, home):
    pool = Pool(home, FORK_4, age=0)
    pool.session("lead", id="__opencode_bootstrap__")
    session = pool.session("reviewer")
    assert {s["id"]: fields(s, "verdict", "provenance") for s in machine.capture().values()} == {
        session.id: ("indeterminate", "unattributed")
    }
    session.ask()
    assert fields(machine.capture()[session.id], "verdict", "state") == ("not_subagent", "running")
    session.update(status="closed")
    assert fields(machine.capture()[session.id], "closed", "state") == (True, "unfinished")


def test_implementation_delegation_and_team_are_details(machine, home):
    pool = Pool(home, FORK_4)
    lead = pool.session("lead").ask()
    call = lead.task("reviewers")
    team = pool.session("reviewers", lead, agent_type="team", metadata={"source_type": "team_parallel"})
    stored = {"team_id": "t1", "team_name": "red", "team_role": "member", "team_member_name": "ada"}
    member = pool.session("lead", lead, agent_type=None, metadata=stored)
    lead.returned(call, team.id).answer()
    pool.sql("UPDATE conversation SET status = 'closed'")
    sessions = machine.capture()
    assert fields(sessions[team.id], "agent", "spawn_call", "state") == ("reviewers", call, "completed")
    assert sessions[team.id]["details"] == {"implementation": "team", "delegation": "team_parallel"}
    assert sessions[member.id]["details"] == {"team": "red", "member": "ada", "team_role": "member"}
    assert fields(sessions[member.id], "parent", "state") == (lead.id, "no_answer")


@pytest.mark.parametrize("title", ["Ship it (fork)", "Renamed"])
def test_fork_is_no_child_and_its_copied_history_is_inherited(machine, home, title):
    pool = Pool(home, FORK_4)
    lead, coder, _ = family(pool)
    fork = pool.session("lead", lead, agent_type=None, metadata={"cwd": "/work/app"}, title=title)
    copied = "timestamp, role, content, messages"
    insert = f"INSERT INTO message (id, session_id, {copied}) SELECT id || '2', ?, {copied} FROM message"
    pool.sql(f"{insert} WHERE session_id = ?", fork.id, lead.id)
    fork.turn("Go on.", "New.")
    sessions = machine.capture()
    assert fields(sessions[fork.id], "verdict", "parent", "forked_from") == ("not_subagent", None, lead.id)
    assert (machine.said(fork.id), tokens(sessions[fork.id])) == (["Go on.", "New."], fork.spent)
    assert sessions[coder.id]["parent"] == lead.id


@pytest.mark.parametrize("build", [FORK_2, FORK_4])
def test_agent_that_calls_its_own_name_has_a_child_and_no_fork(machine, home, build):
    pool = Pool(home, build)
    lead = pool.session("lead").ask()
    child = pool.session("lead", lead).turn()
    assert fields(machine.capture()[child.id], "parent", "forked_from") == (lead.id, None)


@pytest.mark.parametrize(
    ("columns", "state"),
    [
        ({"text": ""}, "no_answer"),
        ({"text": "", "content": "Verdict(ok=True)"}, "completed"),
        ({"finish_reason": "error"}, "failed"),
        ({"content": "So far\n\n[Request interrupted by user]", "messages": None}, "interrupted"),
    ],
)
def test_finished_turn_gives_the_state(machine, home, columns, state):
    session = Pool(home, PYPI).session("solo").ask().answer(**columns)
    assert machine.capture()[session.id]["state"] == state


@pytest.mark.parametrize(("implementation", "writer"), [("claude", ClaudeSession), ("codex", CodexThread)])
@pytest.mark.parametrize("transcript_first", [True, False])
def test_hosted_agent_appears_once_with_its_parent_and_children(
    machine, home, implementation, writer, transcript_first
):
    pool = Pool(home, PYPI)
    lead, coder, tester = family(pool)
    hosted = writer(home).turn()
    own_child = writer(home, hosted).turn()
    if not transcript_first:
        hosted.path.rename(home / "aside")
    coder.update(agent_type=implementation)
    machine.capture()
    coder.update(sdk_session_id=hosted.id)
    machine.capture()
    if not transcript_first:
        (home / "aside").rename(hosted.path)
    sessions = machine.capture()
    assert sessions.keys() == {lead.id, hosted.id, tester.id, own_child.id}
    assert fields(sessions[hosted.id], "aliases", "agent", "parent") == ([coder.id], "coder", lead.id)
    assert (tokens(sessions[hosted.id]), sessions[hosted.id]["spawn_call"]) == (hosted.spent, coder.call)
    assert [fields(sessions[s.id], "parent", "depth") for s in (tester, own_child)] == [(hosted.id, 2)] * 2


def test_credentials_never_reach_the_archive(machine, home):
    secret, pool = secrets.token_hex(), Pool(home, FORK_4)
    dump, lead = f"identifier='gpt' api_key='{secret}'", pool.session("lead").turn()
    metadata = {"source_type": "agent", "model_id": dump, "team_name": {"key": secret}}
    child = pool.session("coder", lead, metadata=metadata, model=dump)
    pool.session("torn", metadata_json=json.dumps(metadata)[:-1])
    loose = {"provider_details": {"key": secret}, "metadata": {"key": secret}}
    prompt = {"part_kind": "user-prompt", "content": ["Look.", {"kind": "image-url", "vendor_metadata": {"k": secret}}]}
    response = {"parts": [{"part_kind": "text", "content": "Seen.", **loose}], "model_name": dump, **loose}
    stored = json.dumps([{"parts": [prompt]}, response | {"provider_url": f"https://me:{secret}@models.example/"}])
    for key, messages in (("whole", stored), ("torn", stored[:-1])):
        row = {"session_id": child.id, "role": "assistant", "content": "Seen.", "model": dump, "checkpoint_data": dump}
        pool.upsert("message", id=key, messages=messages, **row)
    assert len(machine.capture()) == 3
    assert machine.said(child.id) == ["Look.\n[image-url]", "Seen.", "Seen."]
    assert secret.encode() not in archived_bytes()


@pytest.mark.parametrize("damage", ['[{"parts": [', b"\xff\x00", "7", TOO_DEEP], ids=range(4))
def test_damaged_row_costs_only_itself(machine, home, damage):
    pool = Pool(home, PYPI)
    session = pool.session("solo").turn("One.", "First.")
    session.ask().answer("Second.", messages=damage)
    session.turn("Three.", "Third.")
    assert machine.capture()[session.id]["state"] == "completed"
    assert [text for text in machine.said(session.id) if text != "Second."] == ["One.", "First.", "Three.", "Third."]
    assert "damaged" in machine.out("status")


def test_unknown_schema_is_named_and_stops_no_other_vendor(machine, home):
    Pool(home, PYPI).sql("ALTER TABLE message RENAME session_id TO conversation_id")
    thread = CodexThread(home).turn()
    assert list(machine.capture()) == [thread.id]
    assert "message.session_id" in json.dumps(machine.json("status"))


def test_heartbeat_makes_no_line(machine, home):
    pool = Pool(home, FORK_4)
    session = pool.session("solo").turn()
    machine.capture()
    before = archived_bytes()
    session.update(last_active=pool.stamp(), metadata_json='{"tick": 1}')
    machine.capture()
    assert archived_bytes() == before


def test_rewrite_in_place_is_noticed_behind_many_children_and_at_the_same_length(machine, home):
    pool = Pool(home, FORK_4)
    lead = pool.session("lead").turn(answer="Yes.")
    for _ in range(20):
        pool.session("coder", lead).turn()
    machine.capture()
    change = "content = 'Nay.', messages = replace(messages, 'Yes.', 'Nay.')"
    pool.sql(f"UPDATE message SET {change} WHERE id = ?", lead.message_id)
    machine.capture()
    assert machine.said(lead.id) == ["Tidy the app.", "Nay."]


def test_rewrite_of_an_old_row_is_noticed_on_closing_and_leaves_the_state(machine, home):
    pool = Pool(home, FORK_4)
    session = pool.session("solo").turn()
    for _ in range(4):
        session.turn()
    machine.capture()
    pool.sql("UPDATE message SET messages = replace(messages, 'Tidy', 'Ship') WHERE rowid = 1")
    session.update(status="closed")
    assert machine.capture()[session.id]["state"] == "completed"
    assert machine.said(session.id)[0] == "Ship the app."


def test_rows_that_reuse_the_numbers_of_deleted_ones_are_read(machine, home):
    pool = Pool(home, PYPI)
    session = pool.session("solo")
    for batch in ("old", "new"):
        pool.sql("DELETE FROM message")
        for number in range(8):
            session.turn(answer=f"{batch} {number}")
        machine.capture()
    assert len(machine.said(session.id)) == 2 * 16


def test_change_opens_as_many_messages_whatever_the_history(machine, monkeypatch):
    opened, query = [], VendorDatabase.query

    def counting(store, sql, *values):
        rows = query(store, sql, *values)
        opened.extend(row for row in rows if "messages" in row)
        return rows

    monkeypatch.setattr(VendorDatabase, "query", counting)
    monkeypatch.setattr("kintail.discovery.files._RACY", 0)
    costs = []
    for size in (20, 60):
        pool = Pool(machine.renew(), FORK_2)
        for _ in range(size):
            pool.session("solo").turn()
        long = pool.session("lead")
        for _ in range(size):
            long.turn()
        machine.capture()
        opened.clear()
        long.turn(answer="Newest.")
        machine.capture()
        assert machine.said(long.id)[-1] == "Newest."
        costs.append(len(opened))
    assert 0 < costs[0] == costs[1] < 30


def test_daemon_shows_a_child_and_an_open_call_in_mid_turn(machine, home):
    with machine.daemon():
        pool = Pool(home, FORK_4, age=0)
        lead = pool.session("lead").ask()
        call = lead.task("coder")
        child = pool.session("coder", lead).ask()
        eventually(lambda: machine.sessions().get(child.id, {}).get("parent") == lead.id)
        eventually(lambda: machine.messages(lead.id)[-1]["call"] == call)
        assert machine.sessions()[lead.id]["state"] == "running"
        lead.returned(call, child.answer().id).answer()
        eventually(lambda: machine.sessions()[lead.id]["state"] == "completed")
    assert machine.sessions()[child.id]["spawn_call"] == call


@pytest.mark.parametrize("build", BUILDS)
def test_upload_goes_only_to_a_server_that_takes_agentpool(machine, home, server, build):
    lead, coder, tester = family(Pool(home, build))
    machine.connect(server)
    machine.deliver()
    assert server.seen == []
    server.vendors = ["agentpool"]
    assert machine.deliver() is None
    for session in (lead, coder, tester):
        stream = (session.id, None) if build == PYPI or session is lead else (lead.id, session.id)
        assert list(server.held[stream].values()) == machine.raw(session.id).decode().splitlines()
    assert (server.breaches, server.open) == ([], set())


def test_forks_and_visitors_of_an_excluded_folder_stay_home(machine, home, server):
    pool, server.vendors = Pool(home, FORK_4), ["agentpool"]
    private, public = pool.session("lead", cwd="/private").turn(), pool.session("lead").turn()
    pool.session("lead", private, agent_type=None, metadata={}).turn()
    pool.session("visitor").ask().use("bash", command="ls", cwd="/private/notes")
    machine.connect(server, exclude=["/private"])
    assert machine.deliver() is None
    assert {seen.stream[0] for seen in server.seen} == {public.id}


def test_calls_have_kinds_and_one_that_must_be_retried_has_failed(machine, home):
    session = Pool(home, PYPI).session("lead").ask()
    session.result(session.use("edit", path="a.py", old_string="x", new_string="y"), "no match", "retry-prompt")
    session.result(session.use("ask_coder", prompt="Fix it."))
    session.answer()
    assert machine.capture()[session.id]["failed_calls"] == 1
    assert [m["tool_kind"] for m in machine.messages(session.id) if m["kind"] == "tool_call"] == ["edit", "spawn"]
