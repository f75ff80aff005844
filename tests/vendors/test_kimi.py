import shutil
from uuid import uuid4

from kintail.testing.contract import check_contract
from written_files import append_lines, now, picked, write_json

FOLDER = ".kimi-code/sessions/wd_app_1"


def turn(prompt, answer, at):
    asked = {"role": "user", "content": [{"type": "text", "text": prompt}], "origin": {"kind": "user"}}
    part = {"type": "content.part", "uuid": str(uuid4()), "part": {"type": "text", "text": answer}}
    return [
        {"type": "context.append_message", "message": asked, "time": at},
        {"type": "usage.record", "model": "k", "usage": {"inputOther": 100, "output": 5}, "time": at + 1},
        {"type": "context.append_loop_event", "event": part, "time": at + 2},
        {"type": "turn.ended", "reason": "completed", "time": at + 3},
    ]


def wire(home, session, agent="main"):
    return home / FOLDER / session / "agents" / agent / "wire.jsonl"


def legacy(at, kind, **payload):
    return {"timestamp": at / 1000, "message": {"type": kind, "payload": payload}}


def legacy_turn(prompt, answer, at):
    return [
        legacy(at, "TurnBegin", user_input=prompt),
        legacy(at + 1, "ContentPart", type="text", text=answer),
        legacy(at + 2, "StatusUpdate", token_usage={"input_other": 100, "output": 5}),
        legacy(at + 3, "TurnEnd"),
    ]


def test_sessions_alike_in_agent_ids_times_and_words_share_nothing(machine, home):
    at = now()
    for session in ("session_a", "session_b"):
        for agent in ("main", "agent-0"):
            append_lines(wire(home, session, agent), *turn("Check.", "Fine.", at))
    listed = machine.capture()
    assert {name: picked(session, "parent", "output_tokens") for name, session in listed.items()} == {
        "session_a": (None, 5),
        "session_a:agent-0": ("session_a", 5),
        "session_b": (None, 5),
        "session_b:agent-0": ("session_b", 5),
    }
    assert machine.said("session_b") == ["Check.", "Fine."]


def test_a_fork_inherits_all_before_its_mark_and_an_undo_counts_turns(machine, home):
    at, fork = now(), wire(home, "session_fork")
    append_lines(fork, *turn("One.", "First.", at), {"type": "forked", "time": at + 10})
    append_lines(fork, *turn("Two.", "Second.", at + 20), *turn("Three.", "Third.", at + 30))
    append_lines(fork, {"type": "context.undo", "count": 1, "time": at + 40})
    state = {"agents": {}, "cwd": "/work/app", "forkedFrom": "session_gone", "title": "Fork: session_gone"}
    write_json(home / FOLDER / "session_fork/state.json", state)
    check_contract(home)
    session = machine.capture()["session_fork"]
    assert picked(session, "forked_from", "title", "cwd", "output_tokens") == ("session_gone", "Two.", "/work/app", 10)
    marks = [picked(message, "inherited", "undone") for message in machine.messages("session_fork")]
    assert marks[::2] == [(True, False), (False, False), (False, True)]


def test_a_migrated_session_is_listed_and_counted_once(machine, home):
    name, at = str(uuid4()), now()
    append_lines(home / f".kimi/sessions/abc/{name}/wire.jsonl", *legacy_turn("One.", "First.", at))
    copy = {"type": "context.append_message", "message": {"role": "user", "content": "One."}}
    header = {"type": "metadata", "created_at": at + 5}
    append_lines(wire(home, f"ses_{name}"), header, copy, *turn("Two.", "Second.", at + 10))
    listed = machine.capture()
    assert [picked(session, "id", "aliases", "output_tokens") for session in listed.values()] == [
        (name, [f"ses_{name}"], 10)
    ]
    assert machine.said(name) == ["One.", "First.", "Two.", "Second."]


def test_the_older_programs_unmarked_fork_counts_only_its_own_turn(machine, home):
    project, at = home / ".kimi/sessions/abc", now()
    append_lines(project / "origin/wire.jsonl", *legacy_turn("One.", "First.", at))
    shutil.copytree(project / "origin", project / "fork")
    append_lines(project / "fork/wire.jsonl", *legacy_turn("Two.", "Second.", at + 10))
    write_json(project / "fork/state.json", {"custom_title": "Fork: One.", "title_generated": True})
    assert [session["output_tokens"] for session in machine.capture().values()] == [5, 5]
    assert (machine.said("origin"), machine.said("fork")) == (["One.", "First."], ["Two.", "Second."])


def test_session_in_which_nobody_spoke_is_not_listed(machine, home):
    append_lines(wire(home, "session_a"), {"type": "metadata", "protocol_version": "1.4", "created_at": now()})
    assert machine.capture() == {}
    append_lines(wire(home, "session_a"), *turn("Check.", "Fine.", now()))
    assert list(machine.capture()) == ["session_a"]
