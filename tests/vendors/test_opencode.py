import json
import secrets
import shutil

import pytest

from arrivals import everything
from harness import eventually
from kintail.archive import Archive
from kintail.importer.capture.vendor_db import VendorDatabase
from kintail.model import clock
from kintail.vendors.opencode import OpenCode
from opencode_store import DAY, Database

both = pytest.mark.parametrize("generation", [1, 2])


@pytest.fixture
def database(home):
    return Database(home)


def tokens(listed):
    return [listed["input_tokens"], listed["output_tokens"]]


def sent(server, session):
    stream = session.root.id, session.id if session.parent else None
    assert server.breaches == []
    return [json.loads(line) for line in server.held.get(stream, {}).values()]


def sent_ids(server, session):
    return [line["info"]["id"] for line in sent(server, session)]


def family(database, generation):
    root = database.session(generation).ask()
    root.begin().say("Plan it.", "reasoning")
    started = []
    root.say("Splitting up.", meanwhile=lambda: started.append(root.spawn()))
    first, second = started[0], root.spawn("Audit: part two", "Check the taxes.", "explore")
    grandchild = first.delegate("Grandchild done.")
    root.collect(second.answer("Second done.")).collect(first.answer("First done.")).finish("tool-calls")
    root.begin().carry_on(second).finish("tool-calls").answer("All done.")
    return root, first, second, grandchild


@both
def test_children_hang_under_the_call_that_first_named_them(machine, database, generation):
    root, first, second, grandchild = family(database, generation)
    listed = machine.capture()
    for child, depth in ((first, 1), (second, 1), (grandchild, 2)):
        got = listed[child.id]
        assert (got["parent"], got["spawn_call"], got["depth"]) == (child.parent.id, child.call_id, depth)
        assert (got["provenance"], got["state"], tokens(got)) == ("recorded", "completed", child.spent)
    assert (listed[second.id]["agent"], listed[second.id]["title"]) == ("explore", "Audit: part two")
    assert (listed[root.id]["provenance"], listed[root.id]["model"]) == ("top_level", "small")
    assert tokens(listed[root.id]) == root.spent
    kinds = [message["kind"] for message in machine.messages(root.id)]
    assert kinds[:7] == ["text", "thinking", "text", "tool_call", "tool_call", "tool_result", "tool_result"]
    evidence = machine.json("why", first.id)[0]["evidence"]
    assert [(link["kind"], link["table"]) for link in evidence] == [("spawn", "message"), ("header", "session")]


@both
@pytest.mark.parametrize("counting", [True, False])
def test_capturing_after_every_write_ends_like_capturing_once(machine, server, generation, counting):
    results, start = [], clock.now() - clock.MINUTE
    for watched in (False, True):
        database = Database(machine.renew(), start=start)
        database.counting = counting
        server.wipe()
        machine.connect(server)
        if watched:
            database.after_write = machine.capture
        members = family(database, generation)
        fork = members[0].fork().turn("Forked.")
        assert machine.deliver(close=True) is None
        uploads = [[(line["info"]["id"], line["parts"]) for line in sent(server, s)] for s in (*members, fork)]
        results.append((everything(machine), uploads))
    assert results[0] == results[1]
    assert all(results[0][1])


@both
@pytest.mark.parametrize(
    ("ending", "state"),
    [
        (lambda child: child.begin().say("Cut"), "running"),
        (lambda child: child.work(), "running"),
        (lambda child: child.begin().finish("stop").idle(), "no_answer"),
        (lambda child: child.begin().say("Half a sen").finish("length").idle(), "no_answer"),
        (lambda child: child.begin().finish(None, "refused").idle("failed"), "failed"),
        (lambda child: child.begin().say("Cut").finish(None, "aborted").idle("interrupted"), "interrupted"),
        (lambda child: child.answer().ask("Again."), "running"),
    ],
)
def test_a_child_ends_as_its_own_last_reply_says(machine, database, generation, ending, state):
    root = database.session(generation).ask()
    child = ending(root.begin().spawn().work())
    assert machine.capture()[child.id]["state"] == state


def test_a_child_out_of_steps_has_no_answer_though_it_succeeded(machine, database):
    root = database.session(2).ask()
    child = root.begin().spawn().begin().say("Reading.")
    child.result(child.call("read"), "Tools are disabled after the maximum agent steps", "error")
    root.collect(child.finish("tool-calls").idle("succeeded"))
    assert machine.capture()[child.id]["state"] == "no_answer"
    assert machine.said(child.id)[1:] == ["Reading.", "{}", "Tools are disabled after the maximum agent steps"]


@both
def test_a_session_is_not_listed_before_its_first_prompt_but_a_fork_is(machine, database, generation):
    new, fork = database.session(generation), database.session(generation).turn().fork()
    listed = machine.capture()
    assert (new.id in listed, listed[fork.id]["state"]) == (False, "completed")
    new.ask()
    assert machine.capture()[new.id]["state"] == "running"


def test_a_session_that_crashes_on_waking_is_running_again(machine, database):
    root = database.session(2).turn()
    root.update(time_suspended=database.now())
    root.message("synthetic", {"text": "The child is done."})
    assert machine.capture()[root.id]["state"] == "running"
    assert machine.messages(root.id)[-1]["role"] == "system"


def test_a_refused_permission_ends_the_turn_and_a_users_command_begins_none(machine, database):
    refused = database.session(1).ask().begin()
    refused.result(refused.call("bash"), "The user rejected permission to use this specific tool call.", "error")
    refused.finish("tool-calls")
    done = database.session(1).turn()
    database.after_write = machine.capture
    done.ask("", {"type": "text", "text": "The user ran a tool", "synthetic": True}).begin(step=False)
    done.result(done.call("bash", command="ls"), "cart.py").finish(None)
    listed = machine.capture()
    assert (listed[refused.id]["state"], listed[done.id]["state"]) == ("no_answer", "completed")


def test_a_late_update_to_an_old_message_is_shown_and_moves_no_state(machine, database):
    root = database.session(1).ask().work()
    old_reply, ((name, part),) = root.reply_id, root.calls.values()
    root.answer()
    machine.capture()
    root.part(part | {"state": part["state"] | {"output": "pruned"}}, name, old_reply)
    assert machine.capture()[root.id]["state"] == "completed"
    assert machine.said(root.id)[2:] == ["pruned", "Done."]


def test_a_running_child_gets_its_call_unless_two_fit(machine, database):
    root = database.session(2).ask().begin()
    single, twin, other_twin = root.spawn("Taxes"), root.spawn(), root.spawn()
    near_miss = root.spawn("Taxes", "Check nothing.")
    listed = machine.capture()
    calls = [listed[child.id]["spawn_call"] for child in (single, near_miss, twin, other_twin)]
    assert calls == [single.call_id, near_miss.call_id, None, None]
    assert {listed[child.id]["provenance"] for child in (single, twin)} == {"recorded"}
    root.collect(twin.answer())
    assert machine.capture()[twin.id]["spawn_call"] == twin.call_id


def test_a_background_child_runs_on_after_its_call_has_completed(machine, database):
    root = database.session(2).ask()
    child = root.begin().spawn().work()
    root.collect(child).finish("tool-calls").answer()
    listed = machine.capture()
    assert (listed[root.id]["state"], listed[child.id]["state"]) == ("completed", "running")


@both
def test_a_fork_is_no_child_and_its_copies_are_not_its_work(machine, database, generation):
    root = database.session(generation).ask()
    child = root.delegate()
    fork = root.answer("Original.").fork().turn("Forked.", "Try another way.")
    listed = machine.capture()
    assert (listed[fork.id]["parent"], listed[child.id]["parent"]) == (None, root.id)
    assert listed[fork.id]["forked_from"] == (root.id if generation == 2 else None)
    assert tokens(listed[fork.id]) == fork.spent
    assert machine.said(fork.id)[0] == "Try another way."
    assert [m["inherited"] for m in machine.messages(fork.id) if m["text"] == "Original."] == [True]


@both
def test_a_fork_leaves_only_if_all_that_it_copied_may(machine, database, server, generation):
    private, shared, deleted = (database.session(generation, cwd=cwd).turn() for cwd in ("/private", None, None))
    of_private = private.fork("/work/app").turn()
    second_hand, of_shared, orphan = of_private.fork().turn(), shared.fork().turn(), deleted.fork().turn()
    database.run(f"DELETE FROM {deleted.table} WHERE id = ?", deleted.id)
    machine.connect(server, include=["/work"])
    assert machine.deliver() is None
    leaving = [fork for fork in (of_private, second_hand, of_shared, orphan) if server.ever_saw(fork.id)]
    assert leaving == [of_shared]
    assert len(machine.sessions()) == 6


def test_work_in_an_excluded_folder_stays_at_home(machine, database, server):
    plain = database.session(2).turn()
    visitor = database.session(1).ask().work("bash", command="ls", workdir="../private").answer()
    mover = database.session(2, cwd="/elsewhere").turn()
    places = {"previous": {"location": {"directory": "/elsewhere"}}, "location": {"directory": "/work/app"}}
    mover.message("location-switched", places)
    mover.update(directory="/work/app")
    machine.connect(server, include=["/work"], exclude=["/work/private"])
    assert machine.deliver() is None
    assert [server.ever_saw(session.id) for session in (plain, visitor, mover)] == [True, False, False]


def before_migration(database):
    root = database.session(1).ask("Read @cart.py", {"type": "text", "text": "Its content", "synthetic": True})
    root.answer().ask("", {"type": "subtask", "prompt": "Audit it."}).begin(step=False)
    call = root.call("task", description="Audit", prompt="Audit it.", command="audit")
    child = database.session(1, parent=root).turn()
    root.progress(call, sessionId=child.id)
    root.result(call, "audited").finish("tool-calls").answer("Summed up.")
    return root, child, call


@pytest.mark.parametrize("old_rows_dropped", [False, True])
def test_a_migration_shows_counts_and_uploads_nothing_twice(machine, database, server, old_rows_dropped):
    root, child, _ = before_migration(database)
    machine.connect(server)
    assert machine.deliver() is None
    before, uploaded = everything(machine), sent_ids(server, root)
    carried_on = database.migrate()[root.id]
    machine.capture()
    for name in ("part", "message", "session") if old_rows_dropped else ():
        database.run(f"DROP TABLE {name}")
    assert machine.deliver() is None
    assert (everything(machine), sent_ids(server, root)) == (before, uploaded)
    carried_on.message("system", {"text": "The available tools have changed."})
    carried_on.ask("And now?").answer("In 2.x.")
    assert machine.deliver() is None
    assert machine.said(root.id)[len(before[root.id][1]) + 1 :] == ["And now?", "In 2.x."]
    assert tokens(machine.sessions()[root.id]) == [a + b for a, b in zip(root.spent, carried_on.spent, strict=True)]
    assert len(set(sent_ids(server, root))) == len(sent_ids(server, root)) == len(uploaded) + 2
    assert len(sent(server, child)) == 3


def test_a_migrated_database_gives_what_the_migration_dropped_and_what_1x_added_since(machine, database):
    root, child, call = before_migration(database)
    database.migrate()[root.id].ask("In 2.x?").answer("Yes.")
    root.ask("Back in 1.x?").answer("Also.")
    later, newer = database.session(1).turn(), database.session(2).turn()
    listed = machine.capture()
    assert {name: session["state"] for name, session in listed.items()} == dict.fromkeys(
        (root.id, child.id, later.id, newer.id), "completed"
    )
    assert listed[child.id]["spawn_call"] == call
    assert machine.said(root.id).count("Its content") == 1
    assert machine.said(root.id)[-4:] == ["In 2.x?", "Yes.", "Back in 1.x?", "Also."]


def test_migrated_copies_are_read_where_the_old_rows_are_gone(machine, database):
    root = database.session(1).ask()
    child = root.delegate()
    root.answer()
    database.migrate()
    for name in ("part", "message", "session"):
        database.run(f"DELETE FROM {name}")
    listed = machine.capture()
    assert (listed[child.id]["spawn_call"], listed[child.id]["state"]) == (child.call_id, "completed")
    assert tokens(listed[root.id]) == root.spent


@both
def test_each_message_is_uploaded_once_and_only_when_whole(machine, database, server, generation):
    machine.connect(server)
    database.after_write = machine.deliver
    root = database.session(generation).ask("Look.")
    child = root.delegate()
    root.answer("Seen.")
    assert machine.deliver(close=True) is None
    prompt, step, answer = sent(server, root)
    assert [part["text"] for part in prompt["parts"]] == ["Look."]
    (call,) = (part for part in step["parts"] if part["type"] == "tool")
    assert (call["callID"], call["state"]["status"], call["state"]["output"]) == (
        child.call_id,
        "completed",
        "reported",
    )
    assert (answer["info"]["role"], answer["info"]["modelID"], answer["info"]["finish"]) == (
        "assistant",
        "small",
        "stop",
    )
    parts = [(part, line["info"]) for line in (prompt, step, answer) for part in line["parts"]]
    assert all((part["messageID"], part["sessionID"]) == (info["id"], root.id) for part, info in parts)
    assert len({part["id"] for part, _ in parts}) == len(parts)
    assert len(sent(server, child)) == 3
    bodies = {seen.route: seen.body for seen in server.seen}
    assert (bodies["session-start"]["hook_event_name"], bodies["session-end"]["reason"]) == (
        "sessionStart",
        "opencode-import",
    )
    assert (bodies["subagent-start"]["agent_type"], bodies["transcript"]["vendor"]) == ("general", "opencode")


@both
def test_a_killed_reply_is_uploaded_after_an_hour_and_not_again_on_resuming(machine, home, server, generation):
    database = Database(home, age=DAY)
    root = database.session(generation).ask().begin().say("Cut off")
    machine.connect(server)
    assert machine.deliver() is None
    assert (machine.sessions()[root.id]["state"], len(sent(server, root))) == ("unfinished", 2)
    database.clock = clock.now() - clock.MINUTE
    root.ask("Go on.").answer()
    assert machine.deliver() is None
    assert len(set(sent_ids(server, root))) == len(sent(server, root)) == 4


@both
def test_a_reply_that_was_killed_and_resumed_at_once_keeps_its_place(machine, database, server, generation):
    root = database.session(generation).ask().begin().say("Cut off")
    machine.connect(server)
    assert machine.deliver() is None
    assert len(sent(server, root)) == 1
    root.ask("Go on.").answer()
    assert machine.deliver() is None
    assert [line["info"]["role"] for line in sent(server, root)] == ["user", "assistant"] * 2


@both
def test_streaming_output_makes_no_lines_and_the_call_shows_as_open(machine, database, generation):
    root = database.session(generation).ask().begin()
    call = root.call("bash", command="make test")
    machine.capture()
    archived = machine.raw(root.id)
    for count in range(3):
        root.progress(call, output="." * count)
        root.update()
        machine.capture()
    assert machine.raw(root.id) == archived
    with Archive() as archive:
        running = archive.calls.open(archive.listing.starting_with(root.id)[0].id)
    assert [call.command for call in running] == ["make test"]


@both
def test_a_session_started_from_a_shell_call_is_inferred(machine, database, generation):
    root = database.session(generation).ask().begin()
    call = root.call("bash", command='opencode run "review the tax tables"')
    started = database.session(generation).turn(prompt='"review the tax tables"')
    root.progress(call, output="reviewed")
    root.result(call, "reviewed").finish("tool-calls")
    too_late = database.session(generation).turn(prompt="review the tax tables")
    listed = machine.capture()
    assert [listed[started.id][key] for key in ("parent", "spawn_call", "provenance")] == [root.id, call, "inferred"]
    assert listed[too_late.id]["parent"] is None


def undone(machine, session):
    machine.capture()
    return [message["text"] for message in machine.messages(session.id) if message["undone"]]


@both
@pytest.mark.parametrize("watched", [True, False])
def test_a_reverted_turn_is_undone_and_still_counted(machine, database, generation, watched):
    root = database.session(generation).ask("Begin.").answer("Begun.")
    first = root.prompt_id
    root.ask("Drop it.").answer("Dropped.")
    machine.capture()
    if watched:
        database.after_write = machine.capture
    root.revert(root.prompt_id).commit_revert().ask("Keep it.").answer("Kept.")
    assert undone(machine, root) == ["Drop it.", "Dropped."]
    assert len(undone(machine, root.revert(first))) == 6
    assert undone(machine, root.revert(None)) == ["Drop it.", "Dropped."]
    assert tokens(machine.sessions()[root.id]) == root.spent


@both
def test_errors_and_non_zero_exits_are_failed_calls_and_an_error_is_the_reason(machine, database, generation):
    root = database.session(generation).ask().begin()
    root.result(root.call("bash", command="true"), "", exit=0).result(root.call("bash", command="false"), "", exit=1)
    root.result(root.call("edit", filePath="a.py"), "not found", "error").finish(None, "400 no").idle("failed")
    listed = machine.capture()[root.id]
    assert (listed["failed_calls"], listed["state"], listed["reason"]) == (2, "failed", "400 no")


def test_a_call_that_was_aborted_ends_the_turn_though_its_reply_is_left_open(machine, database):
    root = database.session(1).ask().begin()
    root.result(root.call("bash", command="sleep 9"), "Tool execution aborted", "error")
    assert machine.capture()[root.id]["state"] == "interrupted"


@pytest.mark.parametrize(("total", "output"), [(130, 30), (140, 40)])
def test_usage_has_provider_and_cost_and_counts_reasoning_once(machine, database, total, output):
    counts = {"input": 100, "output": 30, "reasoning": 10, "total": total}
    database.session(1).ask().begin(providerID="house", cost=0.25, tokens=counts)
    machine.capture()
    assert machine.sql("SELECT provider, dollars, output FROM responses") == [("house", 0.25, output)]


def test_the_other_messages_of_2x(machine, database, server):
    root = database.session(2, title=None).turn()
    root.message("user", {"text": "See this.", "files": [{"mime": "image/png", "name": "cart.png", "data": "AAAA"}]})
    root.begin().finish("stop")
    for ordinal, text in ((1, "Second."), (0, "First.")):
        row = {"message_id": root.reply_id, "session_id": root.id, "ordinal": ordinal, "type": "text"}
        database.write(root.id, "session_part", **row, data={"text": text})
    root.idle().message("skill", {"name": "tax", "text": "How to tax."})
    root.message("model-switched", {"model": {"id": "large"}})
    root.message("shell", {"shellID": "sh_1", "command": "ls", "status": "exited", "output": {"output": "cart.py"}})
    root.message("compaction", {"status": "completed", "summary": "So far.", "tokens": root.spend()})
    machine.connect(server)
    assert machine.deliver() is None
    listed = machine.sessions()[root.id]
    assert (listed["state"], listed["title"], tokens(listed)) == ("completed", "Look at the cart.", root.spent)
    expected = ["See this.", "[cart.png]", "First.", "Second.", "How to tax.", '{"command":"ls"}', "cart.py", "So far."]
    assert machine.said(root.id)[4:] == expected
    assert [line["info"]["role"] for line in sent(server, root)[3:]] == [
        "user",
        "assistant",
        "user",
        *["assistant"] * 2,
    ]
    assert sent(server, root)[3]["parts"][1]["url"] == "data:image/png;base64,AAAA"


@pytest.mark.parametrize(("generation", "table"), [(1, "message"), (1, "part"), (2, "session_message")])
@pytest.mark.parametrize("damage", ['{"type":"te', "[]", b"\xff\x00"])
def test_a_damaged_row_costs_only_itself(machine, database, server, generation, table, damage):
    root = database.session(generation).ask().answer("Early.")
    victim = root.reply_id
    root.turn("Late.")
    where = "message_id = ? AND data LIKE '%step-start%'" if table == "part" else "id = ?"
    database.run(f"UPDATE {table} SET data = ? WHERE {where}", damage, victim)
    machine.connect(server)
    assert machine.deliver() is None
    assert machine.sessions()[root.id]["state"] == "completed"
    assert ("Early." in machine.said(root.id), machine.said(root.id)[-1]) == (generation == 1, "Late.")
    assert len(sent(server, root)) == 5
    assert "damaged" in machine.out("status")


@both
@pytest.mark.parametrize("counting", [True, False])
def test_a_change_reads_rows_in_proportion_to_it(machine, database, monkeypatch, generation, counting):
    database.counting = counting
    busy, fetched, query = database.session(generation), [], VendorDatabase.query

    def counted(store, sql, *values):
        rows = query(store, sql, *values)
        fetched.extend(row for row in rows if "version" not in row or "title" in row)  # Not the list of versions.
        return rows

    def cost_of_a_turn():
        machine.capture()
        busy.turn()
        fetched.clear()
        machine.capture()
        return len(fetched)

    monkeypatch.setattr(VendorDatabase, "query", counted)
    busy.turn()
    small = cost_of_a_turn()
    for _ in range(8):
        database.session(generation).turn()
        busy.turn()
    assert cost_of_a_turn() <= small * 1.5
    assert machine.said(busy.id).count("Done.") == 11


@pytest.mark.parametrize("deleted", [False, True])
def test_a_newer_plugin_derives_the_same_and_uploads_nothing_again(machine, database, server, monkeypatch, deleted):
    machine.connect(server)
    roots = [family(database, generation)[0] for generation in (1, 2)]
    roots[0].fork().turn()
    assert machine.deliver() is None
    before = everything(machine), [sent(server, root) for root in roots]
    if deleted:
        database.path.unlink()
    monkeypatch.setattr(OpenCode, "version", OpenCode.version + 1)
    assert machine.deliver() is None
    assert (everything(machine), [sent(server, root) for root in roots]) == before


def test_credentials_never_reach_the_archive(machine, database):
    secret = secrets.token_hex(12)
    sessions = [database.session(generation, share_url=f"https://x/{secret}").turn() for generation in (1, 2)]
    database.run("INSERT INTO credential VALUES ('key', ?)", secret)
    (database.path.parent / "auth.json").write_text(secret)
    machine.capture()
    assert all(b"Done." in machine.raw(s.id) and secret.encode() not in machine.raw(s.id) for s in sessions)
    assert "auth.json" not in machine.out("status")


@pytest.mark.parametrize(
    ("change", "named"),
    [("ALTER TABLE part RENAME data TO body", "part.data"), ("ALTER TABLE session RENAME TO s3", "no table session")],
)
def test_an_unknown_schema_is_named_and_stops_no_other_file(machine, home, database, change, named):
    database.session(1).turn()
    database.run(change)
    other = Database(home, ".local/share/opencode/opencode-nightly.db").session(2).turn()
    assert list(machine.capture()) == [other.id]
    assert named in " ".join(machine.out("status").split())


def test_a_release_without_the_counter_or_the_agent_column_is_read(machine, database):
    root = database.session(1).ask()
    child = root.delegate(agent="explore")
    database.run("DROP TABLE event_sequence")
    database.run("ALTER TABLE session DROP COLUMN agent")
    assert machine.capture()[child.id]["agent"] == "explore"


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"XDG_DATA_HOME": "{home}/data"}, "data/opencode/opencode.db"),
        ({"OPENCODE_DB": "{home}/elsewhere/mine.sqlite"}, "elsewhere/mine.sqlite"),
        ({"OPENCODE_DB": "mine"}, ".local/share/opencode/mine"),
        ({"OPENCODE_DB": ":memory:"}, ".local/share/opencode/opencode-local.db"),
    ],
)
def test_where_the_database_can_be(machine, home, monkeypatch, variables, name):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value.format(home=home))
    root = Database(home, name).session(2).turn()
    assert list(machine.capture()) == [root.id]


@both
@pytest.mark.parametrize("copy_first", [True, False])
def test_an_old_copy_of_the_database_turns_nothing_back(machine, database, tmp_path, generation, copy_first):
    root = database.session(generation).ask().begin()
    shutil.copy(database.path, tmp_path / "old.db")
    root.say("Done.").finish("stop").idle().update(title="Renamed")
    database.path.rename(tmp_path / "new.db")
    for name in sorted(["old.db", "new.db"], reverse=copy_first):
        (tmp_path / name).rename(database.path.with_name(f"opencode-{name}"))
        listed = machine.capture()[root.id]
    assert (listed["state"], listed["title"], tokens(listed)) == ("completed", "Renamed", root.spent)
    assert machine.said(root.id) == ["Look at the cart.", "Done."]


@both
def test_the_daemon_shows_a_child_while_it_runs(machine, database, generation):
    def seen(child):
        listed = machine.sessions().get(child.id, {})
        return listed.get("state"), listed.get("spawn_call")

    root = database.session(generation)
    with database.connect() as held_open, machine.daemon():
        held_open.execute("SELECT * FROM event_sequence").fetchall()
        child = root.ask().begin().spawn().work()
        eventually(lambda: seen(child) == ("running", child.call_id))
        child.answer("Live.")
        eventually(lambda: seen(child) == ("completed", child.call_id))
    assert machine.said(child.id)[-1] == "Live."
