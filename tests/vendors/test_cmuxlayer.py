import json

import pytest

from arrivals import afresh, in_every_order, rebuilt
from cmuxlayer_store import Registry, run_cell, use
from harness import eventually
from kintail.archive import Archive
from remains import archived_bytes
from transcripts import BOTH, ClaudeSession, CodexThread, tokens

SPAWN_IN_CELL = 'text(await tools.mcp__panes__spawn_agent({repo: "shop", prompt: "Check the output."}));'


@pytest.fixture
def registry(home):
    return Registry(home)


def pick(session, *keys):
    return tuple(session[key] for key in keys)


def parents(sessions):
    return {name: session["parent"] for name, session in sessions.items()}


def test_records_merge_in_every_order_and_after_a_rebuild(machine, registry, monkeypatch):
    pane = registry.pane()
    lead = pane.start()
    worker = registry.worker(pane)
    thread, call = worker.start(), use(lead, worker.receipt())
    silent = registry.worker(worker).halt().update(parent_agent_id=pane.id)
    thread.answer()
    sessions = machine.capture()
    assert {name: pick(s, "parent", "provenance", "spawn_call", "agent", "title") for name, s in sessions.items()} == {
        lead.id: (None, "top_level", None, None, "Fix the retry."),
        thread.id: (lead.id, "recorded", call, "worker", "fix: retry"),
        silent.id: (thread.id, "recorded", None, "worker", "fix: retry"),
    }
    assert pick(sessions[thread.id], "aliases", "model") == ([worker.id], "gpt-test")
    assert (tokens(sessions[thread.id]), machine.said(pane.id)[0]) == (thread.spent, "Fix the retry.")
    paths = pane.path, [worker.path, silent.path], [registry.path, registry.index], lead.path, thread.path
    assert all(other == sessions for other in in_every_order(machine, *paths))
    assert all(rebuilt(machine, monkeypatch, vendor) == sessions for vendor in ("cmuxlayer", "claude", "codex"))


@pytest.mark.parametrize("rewritten", ["shopClaude", None])
def test_the_first_parent_survives_a_sweep_and_the_records_deletion(machine, home, monkeypatch, rewritten):
    registry = Registry(home, on_write=machine.capture)
    middle = registry.worker(registry.pane())
    worker = registry.worker(middle).update(state="ready")
    middle.remove()
    worker.update(parent_agent_id=rewritten).halt().update(state="done").remove()
    assert pick(machine.capture()[worker.id], "parent", "depth") == (middle.id, 2)
    evidence = machine.json("why", worker.id)[0]["evidence"]
    assert [link["standing"] for link in evidence] == ["agrees"] + ["overruled"] * (2 if rewritten else 0)
    assert rebuilt(machine, monkeypatch, "cmuxlayer")[worker.id]["parent"] == middle.id


@pytest.mark.parametrize("kind", ["agent_halt_escalation", "agent_cli_exit"])
def test_a_rotated_log_fills_an_erased_parent_and_a_sink_does_not(machine, registry, kind):
    pane = registry.pane()
    worker = registry.worker(pane).halt(kind).update(parent_agent_id=None)
    stray = registry.worker(halt_notified_ancestor_id=pane.id).halt(kind, sink_agent_id=pane.id)
    registry.path.rename(registry.folder / "events.jsonl.2")
    assert parents(machine.capture()) == {pane.id: None, worker.id: pane.id, stray.id: None}
    before = archived_bytes()
    (registry.folder / "events.jsonl.2").rename(registry.folder / "events.jsonl.1")
    machine.capture()
    assert archived_bytes() == before


def test_why_says_unattributed_where_nothing_is_known(machine, home, registry):
    forgotten = registry.worker()
    unrecorded = forgotten.start(recorded=False)
    forgotten.remove()
    names = [registry.pane().id, registry.worker().id, registry.worker().start(contract=False).id, unrecorded.id]
    sessions = machine.capture()
    assert sessions.keys() == set(names)
    assert sessions[unrecorded.id]["aliases"] == [forgotten.id]
    for name in names:
        assert pick(sessions[name], "verdict", "provenance") == ("indeterminate", "unattributed")
        assert "unattributed" in machine.out("why", name)


@pytest.mark.parametrize("writer", BOTH)
def test_a_receipt_names_the_spawner_with_no_registry_on_disk(machine, home, writer):
    lead, registry = writer(home).ask(), Registry(home)
    worker = registry.worker()
    call, thread = use(lead, worker.receipt(), server="panes"), worker.start(recorded=False)
    worker.remove().registry.path.unlink()
    assert pick(machine.capture()[thread.id], "parent", "provenance", "spawn_call") == (lead.id, "recorded", call)


def test_a_receipt_outranks_the_parent_that_the_lead_passed(machine, registry):
    lead, other = registry.pane().start(), registry.pane("billingClaude")
    worker = registry.worker(other)
    use(lead, worker.receipt())
    assert machine.capture()[worker.id]["parent"] == lead.id


@pytest.mark.parametrize("writer", BOTH)
def test_only_a_spawns_own_result_is_a_receipt(machine, home, registry, writer):
    lead = writer(home).ask()
    failed, terse, other = registry.worker(), registry.worker(), registry.worker()
    use(lead, json.dumps({"ok": False, "error": "No prompt arrived.", "agent_id": failed.id}))
    use(lead, f"✔ spawn_agent ─ agent_id: {terse.id}  parent_agent_id: null")
    lead.work(other.receipt())
    use(lead, f'{{"ok": true, "agents": [{other.receipt()}]}}', tool="list_agents")
    use(lead, other.receipt(), tool="get_agent_state")
    use(lead, other.receipt(resumed=True))
    use(lead, other.receipt(type="terminal"))
    use(lead, other.receipt(ok=False), resume_agent_id=other.id)
    use(lead, json.dumps({"ok": False, "error": f"{other.id} is already there"}))
    use(lead, json.dumps({"ok": True, "agent_id": "job-7"}), server="jobs")
    assert parents(machine.capture()) == {lead.id: None, failed.id: lead.id, terse.id: lead.id, other.id: None}
    assert "job-7" not in machine.out("tree", lead.id)


def test_receipts_are_found_in_a_cell_but_not_in_what_it_reads(machine, home, registry):
    lead = CodexThread(home).ask()
    first, second, third, other = (registry.worker() for _ in range(4))
    call = run_cell(lead, SPAWN_IN_CELL, json.dumps({"content": [{"type": "text", "text": first.receipt()}]}))
    settled = [{"status": "fulfilled", "value": {"structuredContent": json.loads(second.receipt())}}]
    sent = json.dumps({"ok": True, "retry_count": 0, "agent_id": other.id, "surface_id": "surface:4"})
    run_cell(lead, SPAWN_IN_CELL, json.dumps(settled, indent=1), f'{{"ok": true, "agents": [{other.receipt()}]}}', sent)
    cat = "await tools.exec_command({cmd: 'cat tools.spawn_agent(.json'})"
    run_cell(lead, f"text({cat}); {SPAWN_IN_CELL}", json.dumps({"output": other.receipt()}), third.receipt())
    run_cell(lead, f"text(({cat}).output);", other.receipt())
    run_cell(lead, f"text(({cat}).output); {SPAWN_IN_CELL}", other.receipt())
    sessions = machine.capture()
    assert [sessions[agent.id]["parent"] for agent in (first, second, third, other)] == [lead.id] * 3 + [None]
    assert sessions[first.id]["spawn_call"] == call


def test_an_apostrophe_in_a_cells_comment_does_not_hide_the_spawn(machine, home, registry):
    lead, worker = CodexThread(home).ask(), registry.worker()
    run_cell(lead, f"// Let's split the work.\n{SPAWN_IN_CELL}", worker.receipt())
    assert machine.capture()[worker.id]["parent"] == lead.id


@pytest.mark.parametrize("marked", [True, False])
def test_a_fork_takes_neither_a_receipt_nor_a_contract(machine, home, registry, marked):
    middle = registry.worker(cli="claude")
    session, worker = middle.start(recorded=False), registry.worker()
    use(session, worker.receipt())
    fork = session.answer().fork(marked).turn()
    sessions = machine.capture()
    assert (sessions[worker.id]["parent"], sessions[session.id]["aliases"]) == (session.id, [middle.id])
    assert pick(sessions[fork.id], "aliases", "provenance") == ([], "top_level")


@pytest.mark.parametrize(
    ("prompt", "merges"),
    [
        ("{contract}\n", True),
        ("As I was told:\ncmuxlayer mailbox contract for shopCodex-00000000: monitor\n\n{contract}", True),
        ("Fix it.\n\ncmuxlayer mailbox contract for {name}: monitor with tail -f inbox.jsonl; then run it", True),
        ("What does this mean?\n{contract}\nExplain.", False),
        ("Explain why {contract} is in my log", False),
        ("Explain `cmuxlayer mailbox contract for {name}: monitor`", False),
    ],
)
def test_a_contract_line_is_one_that_cmuxlayer_could_have_typed(machine, home, registry, prompt, merges):
    worker = registry.worker()
    thread = CodexThread(home).ask(prompt.format(contract=worker.contract, name=worker.id)).answer()
    CodexThread(home).turn().ask(worker.contract)
    sessions = machine.capture()
    assert (sessions[thread.id]["aliases"], worker.id in sessions) == ([worker.id] * merges, not merges)


@pytest.mark.parametrize("transcripts", [True, False])
def test_a_reused_name_means_whoever_bore_it_when_the_child_began(machine, home, transcripts):
    registry, families = Registry(home, on_write=machine.capture), {}
    for _ in range(2):
        pane = registry.pane()
        lead = pane.start().id if transcripts else f"{pane.id}@{pane.record['created_at']}" if families else pane.id
        families |= {lead: None, registry.worker(pane).id: lead}
        pane.remove()
    assert parents(machine.capture()) == families


@pytest.mark.parametrize("transcript", [True, False])
def test_a_pane_never_gets_the_children_of_an_earlier_one_that_was_missed(machine, registry, transcript):
    worker = registry.worker(registry.pane())
    lead = registry.pane().start()
    if not transcript:
        lead.path.unlink()
    assert pick(machine.capture()[worker.id], "parent", "provenance") == (None, "unattributed")
    assert "passed to another agent" in machine.out("why", worker.id)


@pytest.mark.parametrize(
    ("name", "cli"), [("shopClaude", "claude"), ("driver", "claude"), ("driver", "codex"), ("shopClaude", "codex")]
)
def test_the_index_keeps_the_names_of_removed_records(machine, registry, name, cli):
    pane = registry.pane(name, cli)
    lead, worker, gone = pane.start(), registry.worker(pane), registry.worker(cli=cli)
    session = gone.start(contract=False)
    pane.remove()
    gone.remove()
    assert {name: pick(s, "aliases", "parent", "provenance") for name, s in machine.capture().items()} == {
        lead.id: ([name], None, "top_level"),
        worker.id: ([], lead.id, "recorded"),
        session.id: ([gone.id], None, "unattributed"),
    }


@pytest.mark.parametrize("session", ["archived", "absent", "unknown"])
@pytest.mark.parametrize("same_time", [True, False])
def test_a_panes_first_record_is_no_second_agent(machine, home, session, same_time):
    registry = Registry(home, on_write=machine.capture)
    first = registry.pane(None)
    lead = ClaudeSession(home)
    known = {} if session == "unknown" else {"cli_session_id": (lead.turn() if session == "archived" else lead).id}
    worker = registry.worker(first)
    first.update(**known).remove()
    carried = {"created_at": first.record["created_at"]} if same_time else {}
    pane = registry.pane(surface=first.record["surface_uuid"], **carried, **known)
    for sessions in (machine.capture(), afresh(machine)):
        (shown,) = (s for name, s in sessions.items() if name != worker.id)
        assert {first.id, pane.id} <= {shown["id"], *shown["aliases"]}
        if same_time or session != "absent":  # Otherwise both stand for a missing transcript, and either may be shown.
            assert shown["id"] == (lead.id if session == "archived" else pane.id)
        assert sessions[worker.id]["parent"] == shown["id"]


def test_a_pane_that_is_never_renamed_is_listed(machine, registry):
    bare, known = registry.pane(None), registry.pane(None)
    lead = known.start()
    assert {name: s["aliases"] for name, s in machine.capture().items()} == {bare.id: [], lead.id: [known.id]}


@pytest.mark.parametrize("session", ["recorded", "by contract", "none"])
def test_a_renamed_agent_keeps_its_parent_its_children_and_its_transcript(machine, home, session):
    registry, lead = Registry(home, on_write=machine.capture), ClaudeSession(home).ask()
    worker = registry.worker(name="shopCodex-pending-1798709881-k3x9")
    former, call = worker.id, use(lead, worker.receipt())
    thread = None if session == "none" else worker.start(recorded=False)
    early = registry.worker(worker)
    worker.rename("shopCodex-01a2cb76", cli_session_id=thread.id if session == "recorded" else None)
    late, shown = registry.worker(worker), (thread or worker).id
    for sessions in (machine.capture(), afresh(machine)):
        assert parents(sessions) == {lead.id: None, shown: lead.id, early.id: shown, late.id: shown}
        assert (sessions[shown]["spawn_call"], {shown, *sessions[shown]["aliases"]}) == (
            call,
            {shown, former, worker.id},
        )


def test_heartbeats_make_no_line_and_touch_no_session(machine, registry):
    worker = registry.worker(registry.pane())
    worker.start()
    machine.capture()
    with Archive() as archive:
        lines, revision = archived_bytes().count(b"\n"), archive.sessions.revision()
        for beat in range(3):
            worker.update(halt_last_progress_at_ms=beat)
            machine.capture()
        assert (archived_bytes().count(b"\n"), archive.sessions.revision()) == (
            lines + 3,
            revision,
        )  # The log's own lines.


def test_states(machine, registry):
    wanted = {
        registry.worker(state="done").id: ("completed", False),
        registry.worker(state="error", error="Surface disappeared").id: ("failed", False),
        registry.worker(state="done", user_killed=True).id: ("interrupted", True),
        registry.worker(state="booting").id: ("unfinished", False),
    }
    killed, finished = registry.worker(), registry.worker()
    wanted |= {killed.start().id: ("interrupted", True), finished.start().answer().id: ("completed", True)}
    for agent in (killed, finished):
        agent.update(state="done", user_killed=True)
    assert {name: pick(s, "state", "closed") for name, s in machine.capture().items()} == wanted


def test_the_field_names_the_agent_and_other_files_are_left_alone(machine, home, registry, monkeypatch):
    worker, broken = registry.worker(), registry.worker()
    worker.path.with_name("state.json.tmp").write_text(json.dumps(worker.record | {"agent_id": "draft"}))
    worker.path.parent.rename(registry.folder / "another-name")
    broken.path.write_text('{"agent_id": "shop')
    monkeypatch.setenv("CMUXLAYER_STATE_DIR", str(registry.folder.rename(home / "moved")))
    assert machine.capture().keys() == {worker.id}
    assert f"{broken.id}/state.json" in machine.out("status")


def test_the_daemon_keeps_a_parent_that_is_erased_while_it_runs(machine, home):
    registry = Registry(home, age=0)
    pane = registry.pane()
    with machine.daemon():
        lead, worker = pane.start(), registry.worker(pane)
        eventually(lambda: machine.sessions().get(worker.id, {}).get("parent") == lead.id)
        thread = worker.update(parent_agent_id=None).start(recorded=False)
        worker.remove()
        eventually(lambda: parents(machine.sessions()) == {lead.id: None, thread.id: lead.id})


def test_a_worker_is_uploaded_as_its_programs_session_and_its_record_waits(machine, home, server):
    server.vendors = ["cmuxlayer"]
    machine.connect(server)
    registry = Registry(home, age=0, on_write=machine.deliver)
    pane = registry.pane()
    lead, worker = pane.start(), registry.worker(pane)
    call, thread = use(lead, worker.receipt()), worker.start()
    assert machine.deliver(close=True) is None
    assert (server.has_all_of(lead, thread), len(server.held)) == (True, 2)
    lineage = {"parent": lead.id.replace("-", ""), "spawn_call": call, "depth": 1}
    assert lineage in [seen.body.get("kintail") for seen in server.seen]


def test_records_that_never_get_a_transcript_are_uploaded_apart(machine, registry, server):
    server.vendors = ["cmuxlayer"]
    machine.connect(server)
    for _ in range(2):
        registry.worker(registry.pane())
        assert machine.deliver() is None
    assert (len(server.held), server.breaches, server.open) == (4, [], set())
    assert [len(lines) for lines in server.held.values()] == [1] * 4
