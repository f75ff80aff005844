"""What real Claude Code histories hold: priced units, relays, queued input, rewinds, injected text and titles."""

import shutil

import pytest

from arrivals import rebuilt
from kintail.testing.contract import check_contract
from transcripts import ClaudeSession, line_of, tokens

CLEAR = "<command-name>/clear</command-name>\n<command-message>clear</command-message>\n<command-args></command-args>"


def reply(session, name, block=None, stop="end_turn", **usage):
    content = [block or {"type": "text", "text": "Done."}]
    message = {"id": name, "model": "claude-test", "content": content, "stop_reason": stop, "usage": usage}
    return session.put("assistant", message=message)


def note(session, kind, **fields):
    return session.append(line_of({"type": kind, "timestamp": session.stamp(), "sessionId": session.id} | fields))


def queue(session, operation, **fields):
    return note(session, "queue-operation", operation=operation, **fields)


def shown(machine, session, *keys):
    machine.capture()
    return [tuple(message[key] for key in keys) for message in machine.messages(session.id)]


def test_every_priced_unit_is_kept_and_an_advisor_is_billed_apart(machine, home):
    advice = {"type": "advisor_message", "model": "claude-wise", "input_tokens": 900, "output_tokens": 80}
    session = reply(
        ClaudeSession(home).ask(),
        "msg_bdrk_01AbCdEfGhIjKlMnOpQrStUv",
        input_tokens=1,
        output_tokens=2,
        cache_creation_input_tokens=30,
        cache_creation={"ephemeral_1h_input_tokens": 20},
        server_tool_use={"web_search_requests": 3},
        speed="fast",
        iterations=[{"type": "message", "input_tokens": 1}, advice],
    )
    assert machine.capture()[session.id]["model"] == "claude-test"
    assert machine.sql(
        "SELECT model, input, cache_write_1h, web_searches, speed, provider FROM responses ORDER BY 1"
    ) == [
        ("claude-test", 31, 20, 3, "fast", "amazon-bedrock"),
        ("claude-wise", 900, 0, 0, None, "amazon-bedrock"),
    ]


@pytest.mark.parametrize("name", ["relay", "msg_" + "0" * 24])
def test_relay_that_reuses_one_id_loses_no_response_and_doubles_none(machine, home, name):
    sessions = [ClaudeSession(home).ask() for _ in range(2)]
    for session in sessions:
        for call in ("left", "right"):  # One response, with a result between its two calls.
            use = {"type": "tool_use", "id": call, "name": "Read", "input": {}}
            reply(session, name, use, "tool_use", input_tokens=100, output_tokens=1).result(call, "ok")
        for _ in range(2):
            reply(session, name, input_tokens=100, output_tokens=1).ask("Again.")
    fork = sessions[0].fork(marked=False)
    found = machine.capture()
    assert [tokens(found[session.id]) for session in (*sessions, fork)] == [[300, 3], [300, 3], [0, 0]]
    assert machine.said(sessions[1].id).count("Done.") == 2


@pytest.mark.parametrize("successor", ["0" * 8, "f" * 8])
def test_session_sent_to_the_background_keeps_its_own_work(machine, home, successor):
    old = ClaudeSession(home).turn().ask()
    new = ClaudeSession(home, name=successor)
    new.append(b"".join(line_of(record | {"sessionId": new.id}) for record in old.records()))
    new.answer()
    machine.capture()
    note(old, "continued-in", continuedInSessionId=new.id)
    found = machine.capture()
    assert [tokens(found[session.id]) for session in (old, new)] == [old.spent, new.spent]
    assert (found[old.id]["state"], found[new.id]["forked_from"]) == ("interrupted", old.id)


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        ("result remove answer", 1),
        ("result remove attachment answer", 1),
        ("result answer", 1),
        ("result answer dequeue prompt answer", 1),
        ("answer dequeue prompt answer", 1),
        ("other answer", 1),
        ("popAll result answer prompt answer", 1),
        ("popAll result answer", 0),
        ("result remove answer prompt answer", 2),
    ],
)
def test_message_typed_in_mid_turn_appears_once(machine, home, steps, times):
    session, words = ClaudeSession(home).ask(), "Cover zebras too."
    call = session.shell("make")
    queue(session, "enqueue", content=words)
    actions = {
        "result": lambda: session.result(call, "ok"),
        "answer": session.answer,
        "prompt": lambda: session.ask(words),
        "other": lambda: session.ask("Start over."),
        "attachment": lambda: session.put("attachment", attachment={"type": "queued_command", "prompt": words}),
    }
    for step in steps.split():
        machine.capture()
        actions[step]() if step in actions else queue(session, step)
    assert [role for role, text in shown(machine, session, "role", "text") if text == words] == ["user"] * times
    assert len(machine.json("search", "zebras")) == times


def test_input_that_the_model_never_got_is_among_the_details(machine, home):
    session = ClaudeSession(home).ask()
    call = session.shell("make")
    queue(session, "enqueue", content="Cover zebras too.")
    assert machine.capture()[session.id]["details"] == {"queued_input": "Cover zebras too."}
    assert machine.out("show", session.id).endswith("Typed, and still queued: Cover zebras too.\n")
    hits = machine.json("search", "zebras", "--kind", "user")
    assert [(hit["matched"], hit["role"], hit["snippet"]) for hit in hits] == [("queued", "user", "Cover zebras too.")]
    assert machine.json("search", "zebras", "--kind", "session") == []
    queue(session.result(call, "ok"), "remove").answer()
    assert machine.capture()[session.id]["details"] == {}
    assert [hit["matched"] for hit in machine.json("search", "zebras")] == ["message"]


def test_rewind_undoes_its_turns_and_parallel_calls_undo_nothing(machine, home):
    session = ClaudeSession(home).ask("kept")
    left = session.shell("ls")
    branch = session.last
    session.result(session.shell("pwd"), "ok").last = branch
    fork_point = session.result(left, "ok").answer("kept too").last
    session.put("system", subtype="turn_duration").ask("first try").answer("gone").ask("more").answer("gone too")
    machine.capture()
    session.last = fork_point
    session.put("attachment", attachment={"type": "date"}).ask("second try").answer("stays")
    undone = [text for text, undone in shown(machine, session, "text", "undone") if undone]
    assert undone == ["first try", "gone", "more", "gone too"]
    assert tokens(machine.sessions()[session.id]) == session.spent
    check_contract(shutil.copytree(home / ".claude", machine.folder / "sample/.claude").parent)


@pytest.mark.parametrize(
    ("content", "marks", "roles", "title"),
    [
        ("<ide_selection>x</ide_selection>\nFix it.", {}, ["system", "user"], "Fix it."),
        ("<brand-new-notice>x</brand-new-notice>", {}, ["system"], "Later."),
        ("Hello from next door.", {"origin": {"kind": "peer"}}, ["system"], "Later."),
        ("<task>Fix it.</task>", {}, ["user"], "Fix it."),
        ("<my_task>Fix it.</my_task>", {"origin": {"kind": "human"}}, ["user"], "Fix it."),
        ("<command-message>audit</command-message><command-name>/audit</command-name>", {}, ["user"], "/audit"),
        (CLEAR, {}, ["system"], "Later."),
    ],
)
def test_only_what_the_user_typed_is_theirs_and_gives_the_title(machine, home, content, marks, roles, title):
    session = ClaudeSession(home).ask(content, **marks).ask("Later.")
    assert [role for (role,) in shown(machine, session, "role")] == [*roles, "user"]
    assert machine.sessions()[session.id]["title"] == title


def test_session_with_nothing_but_clear_is_not_listed_until_something_is_done_in_it(machine, home):
    session = ClaudeSession(home).ask("Caveat.", isMeta=True).ask(CLEAR)
    assert machine.capture() == {}
    session.ask("<bash-input>make</bash-input>")
    found = machine.capture()[session.id]
    assert (found["title"], found["state"]) == ("!make", "completed")
    assert CLEAR in machine.said(session.id)


@pytest.mark.both_engines
def test_rewind_undoes_nothing_that_a_later_generation_of_the_file_adds(machine, home, monkeypatch):
    session = ClaudeSession(home).turn()
    anchor = session.last
    session.ask("Drop it.").answer("Dropped.").last = anchor
    session.ask("Keep it.").answer("Kept.")
    machine.capture()
    session.path.unlink()
    session.ask("Go on.").answer("Went on.")
    before = shown(machine, session, "text", "undone")
    assert [text for text, undone in before if undone] == ["Drop it.", "Dropped."]
    rebuilt(machine, monkeypatch, "claude")
    assert shown(machine, session, "text", "undone") == before


def test_summary_titles_only_the_session_that_it_sums_up(machine, home):
    session = note(ClaudeSession(home), "summary", summary="Another's", leafUuid="elsewhere").turn()
    assert machine.capture()[session.id]["title"] == "Tidy the app."
    note(session, "summary", summary="Its own", leafUuid=session.last)
    assert machine.capture()[session.id]["title"] == "Its own"


def test_failure_has_its_reason_and_the_session_its_branch(machine, home):
    session = ClaudeSession(home).ask(gitBranch="fix/vat")
    refused = {"type": "tool_result", "tool_use_id": session.shell("false"), "content": "Exit code 1", "is_error": True}
    session.put("user", message={"content": [refused]}, gitBranch="main")
    session.put("assistant", isApiErrorMessage=True, message={"content": "API Error: 529"})
    machine.capture()
    found = machine.json("show", session.id)["session"]
    assert (found["branch"], found["failed_calls"], found["reason"]) == ("fix/vat", 1, "API Error: 529")
