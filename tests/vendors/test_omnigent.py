import hashlib
import json
import os
import secrets
import sqlite3
from contextlib import closing

import pytest

from arrivals import afresh, in_every_order, rebuilt
from harness import eventually
from kintail.archive import Archive
from kintail.daemon import service_spec
from kintail.importer.capture.vendor_db import VendorDatabase
from kintail.model.compression import zstd
from omnigent_store import FAILED, IDLE, RUNNING, WAITING, OmnigentStore
from remains import archived_bytes
from transcripts import ClaudeSession, CodexThread, tokens

CLAUDE, CODEX = {"wrapper": "claude-code-native-ui"}, {"wrapper": "codex-native-ui"}


@pytest.fixture
def store(home):
    return OmnigentStore(home)


def pick(session, *keys):
    return tuple(session[key] for key in keys)


def damaged():
    with Archive() as archive:
        return sum(source.damaged for source in archive.sources.troubled())


def hosted_codex(home, conversation):
    thread = CodexThread(home).turn("From Codex.")
    folder = hashlib.sha256(conversation.id.encode()).hexdigest()[:32]
    moved = home / ".omnigent/codex-native" / folder / "codex-home" / thread.path.relative_to(home / ".codex")
    os.renames(thread.path, moved)
    thread.path = moved
    conversation.set(external_session_id=thread.id)
    return thread


def claude_subagent(row, child):
    labels = {"subagent_id": child.id, "tool_use_id": child.call, "description": "Read the cart"}
    labels = {f"claude_native.{key}": value for key, value in labels.items()}
    mirror = row.store.conversation(f"scout:{child.id}", parent=row, sub_agent_name="scout")
    return mirror.label({"wrapper": "claude-code-native-ui-subagent"} | labels).turn("Mirrored.")


@pytest.mark.parametrize("prefixed", [False, True])
def test_a_family_has_its_true_depth_and_each_childs_first_call(machine, home, prefixed):
    lead = OmnigentStore(home, prefixed=prefixed).conversation(workspace="/work/app").ask()
    child = lead.spawn().turn().spend(100, 7)
    grandchild = child.spawn(tool="mcp__omnigent__sys_session_send").turn("Deep.")
    lead.send(child)
    lead.send(grandchild)
    unasked = lead.store.conversation(parent=lead)
    sessions = machine.capture()
    assert {name: pick(s, "parent", "depth", "spawn_call", "provenance") for name, s in sessions.items()} == {
        lead.id: (None, 0, None, "top_level"),
        child.id: (lead.id, 1, child.call, "recorded"),
        grandchild.id: (child.id, 2, grandchild.call, "recorded"),
        unasked.id: (lead.id, 1, None, "recorded"),
    }
    assert (sessions[lead.id]["cwd"], tokens(sessions[child.id])) == ("/work/app", [100, 7])
    assert machine.said(grandchild.spelt) == ["Tidy the app.", "Deep."]


def test_a_migration_from_prefixed_ids_repeats_nothing(machine, home):
    old = OmnigentStore(home, prefixed=True)
    before = old.conversation().turn().spend(100, 7)
    machine.capture()
    old.path.unlink()
    OmnigentStore(home).conversation(name=before.id).turn().turn("Again.").spend(150, 9)
    (session,) = machine.capture().values()
    assert pick(session, "id", "aliases", "input_tokens") == (before.id, [f"conv_{before.id}"], 150)
    assert machine.said(before.id) == ["Tidy the app.", "Done.", "Tidy the app.", "Again."]


@pytest.mark.parametrize(
    ("stored", "bound", "wanted"),
    [
        ("free form", None, ("free form", "helper", False)),
        ("fix: retry logic", None, ("fix: retry logic", "helper", False)),
        ("helper:notes", None, ("helper:notes", "helper", False)),
        ("fix: retry logic", "scout", ("fix: retry logic", "scout", False)),
        ("scout:scout:auth", "scout", ("scout:auth", "scout", False)),
        ("triage:closed:tickets", None, ("triage:closed:tickets", "helper", False)),
        (f"old:closed:{'0' * 32}", None, (f"old:closed:{'0' * 32}", "helper", False)),
        ("scout:auth:closed:$ID", "scout", ("auth", "scout", True)),
        ("untitled:$ID:closed:$ID", None, (None, "helper", True)),
        ("ui:helper:side work", None, ("side work", "helper", False)),
        ("ui:button:colour", None, ("ui:button:colour", "helper", False)),
    ],
)
def test_a_title_loses_only_what_omnigent_added(machine, store, stored, bound, wanted):
    child = store.conversation().spawn(stored, sub_agent_name=bound)
    assert pick(machine.capture()[child.id], "title", "agent", "closed") == wanted


def test_a_write_that_leaves_updated_at_alone_is_seen(machine, store):
    session = store.conversation().turn()
    machine.capture()
    session.label({"closed": "true"})
    assert machine.capture()[session.id]["closed"]
    session.spend(5, 6)
    assert tokens(machine.capture()[session.id]) == [5, 6]


def test_states(machine, store):
    def asked(status):
        return store.conversation(live_status=status).ask()

    error = {"source": "llm", "code": "x", "message": "Overloaded."}
    wanted = {
        asked(IDLE).answer(): "completed",
        asked(None).answer(): "completed",
        asked(FAILED).answer().ask("[System: sub-agent finished]"): "completed",
        asked(IDLE).answer().put("error", error | {"level": "info"}): "completed",
        asked(FAILED): "failed",
        asked(IDLE).put("error", error): "failed",
        asked(IDLE).result("call", "ok"): "no_answer",
        asked(IDLE).answer("Half", interrupted=True): "interrupted",
        asked(RUNNING).label({"closed": "true"}): "interrupted",
        asked(RUNNING).answer("Looking."): "unfinished",
        asked(WAITING): "unfinished",
        asked(None): "unfinished",
    }
    sessions = machine.capture()
    assert [sessions[conversation.id]["state"] for conversation in wanted] == list(wanted.values())


def test_each_kind_of_item_is_shown_in_its_role(machine, store):
    session = store.conversation().ask("[System: sub-agent scout finished]")
    session.put("message", {"role": "user", "content": [{"type": "input_image", "file_id": "f"}]})
    session.put("reasoning", {"summary": [{"type": "summary_text", "text": "Hmm."}]})
    session.result(session.use("sys_os_shell", command="make"), "ok")
    session.put("native_tool", {"item": {"type": "web_search_call"}}).put("compaction", {"summary": "So far."})
    session.put("resource_event", {"resource": {"title": "cut"}}).put("routing_decision", {"model": "m"})
    session.put("slash_command", {"name": "review", "arguments": "all"}).put("terminal_command", {"input": "ls"})
    machine.capture()
    assert [pick(message, "role", "kind", "text") for message in machine.messages(session.id)] == [
        ("system", "text", "[System: sub-agent scout finished]"),
        ("user", "text", "[image]"),
        ("assistant", "thinking", "Hmm."),
        ("assistant", "tool_call", '{"command": "make"}'),
        ("tool", "tool_result", "ok"),
        ("assistant", "tool_call", '{"type":"web_search_call"}'),
        ("tool", "tool_result", ""),
        ("system", "text", "So far."),
        ("system", "text", "/review all"),
        ("system", "text", "ls"),
    ]


def test_calls_have_kinds_and_a_failed_command_or_turn_says_so(machine, store):
    session = store.conversation().ask()
    session.result(session.use("mcp__omnigent__sys_os_edit", path="a.py", oldText="x", newText="y"), "{}")
    session.result(session.use("sys_os_shell", command="make"), '{"stdout": "", "exit_code": 2}')
    session.put("error", {"message": "The model is overloaded."})
    assert pick(machine.capture()[session.id], "failed_calls", "reason") == (1, "The model is overloaded.")
    assert [message.get("tool_kind") for message in machine.messages(session.id)[1:4]] == ["edit", None, "run"]


@pytest.mark.parametrize("packing", [b"\0\1", b"\0\0", None])
def test_running_totals_count_once_and_include_the_cache(machine, store, packing):
    session = store.conversation().turn().spend(10, 1, packing)
    machine.capture()
    # The shares overlap, and the first reading had none.
    shares = {"a": {"input_tokens": 30, "output_tokens": 3}, "b": {"input_tokens": 25, "output_tokens": 2}}
    session.spend(30, 3, packing, cache_read_input_tokens=200, cache_creation_input_tokens=1000, by_model=shares)
    assert tokens(machine.capture()[session.id]) == tokens(afresh(machine)[session.id]) == [1230, 3]


@pytest.mark.parametrize(
    "usage",
    [b"\0\1torn", b"\0\1" + zstd.compress(b'{"a":"' + b"x" * (8 << 20) + b'"}'), 7],
    ids=["torn", "huge", "number"],
)
def test_a_damaged_row_costs_only_itself(machine, store, usage):
    session = store.conversation().ask().put("message", '{"role": "ass').answer().set(session_usage=usage)
    store.run("INSERT INTO conversations (id, created_at, workspace_id) VALUES (NULL, 'soon', 0)")
    session.label({"wrapper": b"\xff"})
    assert pick(machine.capture()[session.id], "state", "input_tokens") == ("completed", None)
    assert (machine.said(session.id), damaged()) == (["Tidy the app.", "Done."], 2)
    assert len(archived_bytes()) < 100_000


@pytest.mark.parametrize("labelled", [True, False])
def test_a_fork_inherits_its_copies_and_takes_no_child(machine, store, labelled):
    origin = store.conversation().ask()
    child = origin.spawn()
    origin.answer("Old.").spend(100, 7)
    store.clock -= 1  # It is forked within the second of its last answer.
    fork = origin.fork(labelled).ask("Another way.", at=store.clock).answer("New.")
    fork.send(child)
    sessions = machine.capture()
    assert pick(sessions[fork.id], "provenance", "input_tokens") == ("top_level", None)
    assert sessions[fork.id]["forked_from"] == (origin.id if labelled else None)
    assert [message["inherited"] for message in machine.messages(fork.id)] == [True] * 4 + [False] * 4
    assert pick(sessions[child.id], "parent", "spawn_call") == (origin.id, child.call)
    assert {link["parent"] for link in machine.json("why", child.id)[0]["evidence"]} == {origin.id}


def test_one_id_in_two_workspaces_is_two_sessions(machine, store):
    first = store.conversation().turn("Zero.")
    second = store.conversation(name=first.id, workspace_id=7).turn("Seven.")
    child = second.spawn().turn()
    sessions = machine.capture()
    assert pick(sessions[child.id], "parent", "spawn_call") == (f"{first.id}@7", child.call)
    assert machine.said(first.id) == ["Tidy the app.", "Zero."]
    assert machine.said(f"{first.id}@7")[:2] == ["Tidy the app.", "Seven."]


def test_a_queued_input_is_replaced_in_its_place_and_uploaded_once(machine, home, server):
    server.vendors = ["omnigent"]
    machine.connect(server)
    session = OmnigentStore(home, age=0).conversation().ask("Queued.", response="pending_input").ask("Next.").answer()
    assert machine.deliver() is None
    session.ask("As typed.", position=0)
    assert machine.deliver() is None
    assert machine.said(session.id) == ["As typed.", "Next.", "Done."]
    assert pick(machine.sessions()[session.id], "state", "title") == ("completed", "Tidy up")
    assert (server.ever_saw("Queued."), server.ever_saw("As typed.")) == (False, True)


def test_mirrors_merge_in_every_order_and_after_a_rebuild(machine, home, store, monkeypatch):
    claude = ClaudeSession(home).ask()
    inner = ClaudeSession(home, claude).turn("From inside.").report()
    lead = store.conversation("Ship it", agent="claude-native-ui", labels=CLAUDE, external_session_id=claude.id)
    lead.turn("Mirrored.").spend(9999, 99)
    inner_row = claude_subagent(lead, inner)
    worker = lead.spawn("fix: retry", agent="codex-native-ui", labels=CODEX).turn("Mirrored.")
    codex = hosted_codex(home, worker)
    claude.answer("From Claude.")
    sessions = machine.capture()
    assert {name: pick(s, "aliases", "parent", "spawn_call", "agent", "title") for name, s in sessions.items()} == {
        claude.id: ([lead.id], None, None, "claude-native-ui", "Ship it"),
        inner.id: ([inner_row.id], claude.id, inner.call, "scout", "Read the cart"),
        codex.id: ([worker.id], claude.id, worker.call, "codex-native-ui", "fix: retry"),
    }
    assert [tokens(sessions[writer.id]) for writer in (claude, inner, codex)] == [
        claude.spent,
        inner.spent,
        codex.spent,
    ]
    assert machine.said(lead.id)[-1] == "From Claude."
    assert machine.json("search", "Mirrored") == []
    paths = store.path, claude.path, [inner.path, inner.path.with_suffix(".meta.json")], codex.path
    assert all(other == sessions for other in in_every_order(machine, *paths))
    assert all(rebuilt(machine, monkeypatch, vendor) == sessions for vendor in ("omnigent", "claude", "codex"))


def test_a_claude_subagent_merges_once_its_hosts_session_id_is_written(machine, home, store):
    claude = ClaudeSession(home).ask()
    child = ClaudeSession(home, claude).ask()
    grandchild = ClaudeSession(home, child).turn()
    lead = store.conversation(labels=CLAUDE)
    deepest = claude_subagent(claude_subagent(lead, child), grandchild)
    assert len(machine.capture()) == 6
    lead.set(external_session_id=claude.id)
    sessions = machine.capture()
    assert sessions.keys() == {claude.id, child.id, grandchild.id}
    assert pick(sessions[grandchild.id], "aliases", "parent") == ([deepest.id], child.id)


def test_a_mirror_without_its_transcript_is_shown_from_its_items(machine, store):
    lead = store.conversation(labels=CODEX, external_session_id="thread-1")
    labels = {
        "subagent_thread_id": "thread-2",
        "collab_tool_call_id": "c1",
        "agent_role": "explorer",
        "prompt": "Look.",
    }
    labels = {f"codex_native.{key}": value for key, value in labels.items()} | {"wrapper": "codex-native-ui-subagent"}
    child = store.conversation("codex-native-ui-subagent:thread-2", parent=lead, sub_agent_name="Codex", labels=labels)
    child.answer("Only here.")
    found = pick(machine.capture()[child.id], "aliases", "parent", "spawn_call", "agent", "title")
    assert found == (["thread-2"], lead.id, "c1", "explorer", "Look.")
    assert machine.said("thread-2") == ["Only here."]


def test_an_imported_session_is_its_original_and_its_fork_is_not(machine, home, store):
    codex = CodexThread(home).turn()
    row = store.conversation(labels={"import.source": "codex", "import.external_session_id": codex.id}).turn()
    fork = row.fork()
    assert {name: s["aliases"] for name, s in machine.capture().items()} == {codex.id: [row.id], fork.id: []}


def test_capturing_after_every_write_gives_the_same(machine, home):
    claude = ClaudeSession(home).ask()
    inner = ClaudeSession(home, claude).turn().report()
    store = OmnigentStore(home, on_write=machine.capture)
    lead = store.conversation(workspace="/work/app").ask("Queued.", response="pending_input").ask(position=0)
    lead.spawn("scout:auth", sub_agent_name="scout").turn().spend(5, 1).spend(9, 2).label({"closed": "true"})
    claude_subagent(lead.spawn(labels=CLAUDE).turn().set(external_session_id=claude.id), inner)
    fork = lead.answer().set(live_status=IDLE).fork().turn("New.")
    stepwise, messages = machine.sessions(), machine.messages(fork.id)
    assert (len(stepwise), damaged()) == (5, 0)
    assert (afresh(machine), machine.messages(fork.id)) == (stepwise, messages)


def test_the_daemon_follows_a_database_that_is_held_open(machine, home):
    store = OmnigentStore(home, age=0)
    lead = store.conversation().ask()
    with machine.daemon(), closing(sqlite3.connect(store.path)) as server:
        server.execute("SELECT count(*) FROM conversations").fetchall()
        child = lead.spawn(labels=CODEX, live_status=RUNNING).ask()
        eventually(lambda: machine.sessions().get(child.id, {}).get("spawn_call") == child.call)
        assert machine.sessions()[child.id]["state"] == "running"
        codex = hosted_codex(home, child)
        eventually(lambda: machine.sessions().get(codex.id, {}).get("parent") == lead.id)
    assert machine.sessions().keys() == {lead.id, codex.id}


def test_a_new_item_costs_only_its_own_rows(machine, store, monkeypatch):
    conversations = [store.conversation() for _ in range(5)]
    for conversation in conversations:
        for _ in range(10):
            conversation.turn()
    machine.capture()
    before, read, query = archived_bytes(), [], VendorDatabase.query
    monkeypatch.setattr(VendorDatabase, "query", lambda *given: (read.extend(rows := query(*given)), rows)[1])
    conversations[0].label({"last_context_tokens": "1050"})
    machine.capture()
    assert (archived_bytes(), [row for row in read if "data" in row]) == (before, [])
    conversations[0].answer("More.")
    machine.capture()
    assert {row["position"] for row in read if "data" in row} == {18, 20}  # The latest prompt, and the new item.
    assert archived_bytes().count(b"\n") == before.count(b"\n") + 1


def test_no_credential_is_archived_and_nothing_else_is_walked(machine, home, store, monkeypatch):
    secret = secrets.token_hex(20)
    session = store.conversation(session_state=secret, labels=CODEX | {"sandbox.token": secret}).turn()
    store.run("INSERT INTO account_tokens VALUES (?)", secret)
    store.run("UPDATE conversations SET session_overrides = ?", json.dumps({"reported_model": "m1", "key": secret}))
    codex_home = hosted_codex(home, session).path.parents[4]
    (codex_home / "plugins").mkdir()
    for path in (codex_home / "auth.json", codex_home / "plugins/x.json", home / ".omnigent/auth_tokens.json"):
        path.write_text(json.dumps({"token": secret}))
    (codex_home / "config.toml").symlink_to(home / "gone")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: (listed.append(str(path)), scandir(path))[1])
    assert len(machine.capture()) == 1
    assert (secret.encode() in archived_bytes(), b'"model":"m1"' in archived_bytes()) == (False, True)
    assert {path for path in listed if "codex-home/" in path and "/sessions" not in path} == set()
    assert "config.toml" not in machine.out("status")


def test_the_variables_name_other_databases(machine, home, monkeypatch):
    moved = OmnigentStore(home, path=home / "data/chat.db").conversation()
    named = OmnigentStore(home, path=home / "other/team.sqlite").conversation()
    OmnigentStore(home, path=home / "other/chat.db").conversation()
    monkeypatch.setenv("OMNIGENT_DATA_DIR", str(home / "data"))
    monkeypatch.setenv("OMNIGENT_DATABASE_URI", f"sqlite:///{named.store.path}?timeout=5")
    assert machine.capture().keys() == {moved.id, named.id}


def test_a_service_keeps_a_sqlite_uri_and_no_other(machine, monkeypatch):
    monkeypatch.setattr("sys.argv", [machine.run("--help").args[0]])
    monkeypatch.setenv("OMNIGENT_DATABASE_URI", "sqlite:////data/team.db")
    assert service_spec.record().environment["OMNIGENT_DATABASE_URI"] == "sqlite:////data/team.db"
    monkeypatch.setenv("OMNIGENT_DATABASE_URI", f"postgresql://me:{secrets.token_hex(8)}@db.invalid/chat")
    assert "OMNIGENT_DATABASE_URI" not in service_spec.record().environment


def test_an_unknown_schema_is_named_and_stops_no_other_vendor(machine, home, store):
    store.run("ALTER TABLE conversation_items RENAME COLUMN data TO payload")
    codex = CodexThread(home).turn()
    assert machine.capture().keys() == {codex.id}
    assert "conversation_items.data" in machine.out("status")


def test_a_database_of_conversations_alone_is_read(machine, store):
    child = store.conversation().spawn().turn()
    store.run("DROP TABLE omnigent_conversation_metadata")
    store.run("DROP TABLE agents")
    assert pick(machine.capture()[child.id], "parent", "state") == (child.parent.id, "completed")


def test_an_agent_started_from_its_shell_is_inferred(machine, home):
    store = OmnigentStore(home)
    lead = store.conversation().ask()
    call = lead.use("sys_os_shell", command="codex exec 'Tidy the whole cart module'")
    codex = CodexThread(home).ask("Tidy the whole cart module").answer()
    assert pick(machine.capture()[codex.id], "parent", "provenance", "spawn_call") == (lead.id, "inferred", call)


def test_a_family_goes_only_to_a_server_that_takes_the_vendor(machine, store, server):
    lead = store.conversation().ask()
    grandchild = lead.spawn().turn().spawn().turn("Deep.")
    machine.connect(server)
    machine.deliver()
    assert server.seen == []
    server.vendors = ["omnigent"]
    assert machine.deliver() is None
    for member in (lead, grandchild.parent, grandchild):
        assert server.lines(member) == machine.raw(member.id).decode().splitlines()
    assert (server.routes(grandchild)[-1], server.breaches, server.open) == ("subagent-stop", [], set())


def test_a_mirror_is_never_uploaded_beside_its_transcript(machine, home, server):
    server.vendors = ["omnigent"]
    machine.connect(server)
    store = OmnigentStore(home, age=0, on_write=machine.deliver)
    lead = store.conversation("Ship it", labels=CLAUDE).turn("Mirrored.")
    own = lead.spawn(agent="helper").turn("Its own.")
    claude = ClaudeSession(home).turn()
    lead.set(external_session_id=claude.id)
    assert machine.deliver(close=True) is None
    assert server.has_all_of(claude)
    assert set(server.held) == {(claude.id.replace("-", ""), None), (own.id, None)}
    assert (server.ever_saw("Mirrored."), server.ever_saw("Its own.")) == (False, True)


def test_what_touched_an_excluded_folder_stays_home_with_its_forks(machine, store, server):
    server.vendors = ["omnigent"]
    private = store.conversation(workspace="/work/private").turn("Private.")
    for labelled in (True, False):
        private.fork(labelled, workspace="/work/app").turn()
    store.conversation(workspace="/work/app").ask().use("sys_os_shell", command="ls", cwd="../private")
    public = store.conversation(workspace="/work/app").turn()
    machine.connect(server, include=["/work"], exclude=["/work/private"])
    assert machine.deliver() is None
    assert set(server.held) == {(public.id, None)}


@pytest.mark.parametrize("leaves", [True, False])
def test_a_fork_into_another_program_leaves_only_if_its_origin_may(machine, home, store, server, leaves):
    claude = ClaudeSession(home, cwd="/work/app" if leaves else "/work/private").turn()
    origin = store.conversation(labels=CLAUDE, external_session_id=claude.id).turn()
    codex = hosted_codex(home, origin.fork().label(CODEX))
    machine.connect(server, include=["/work/app"])
    assert machine.deliver() is None
    assert (server.has_all_of(claude, codex), len(server.held)) == (leaves, 2 * leaves)
