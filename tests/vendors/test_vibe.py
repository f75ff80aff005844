from harness import eventually
from kintail.vendors import PLUGINS
from remains import archived_bytes
from written_files import append_lines, now, picked, write_json

ROOT = ".vibe/logs/session"


def entry(name, role, words):
    return {"id": name, "type": "message", "role": role, "content": [{"text": words}], "createdAt": now()}


def state(status, taken=0):
    tokens = {"inputTokens": taken, "outputTokens": taken // 10}
    return {"session": {"createdAt": now(), "updatedAt": now(), "tokenUsage": tokens}, "latestTurn": {"status": status}}


def snapshot(home, number, entries, status, taken=0, journal=None):
    folder = home / ROOT / "unified/root"
    write_json(folder / f"chunks/{number}.json", entries)
    append_lines(folder / f"journal/{number}.jsonl")
    segment = {"path": journal or f"journal/{number}.jsonl"}
    manifest = {"projection_state": {"chunks": [str(number)]}, "recovery_journal_segment": segment}
    write_json(folder / f"generations/{number}/manifest.json", manifest)
    write_json(folder / f"generations/{number}/projection-state.json", {"snapshot": state(status, taken)})
    write_json(folder / f"generations/{number}/runtime-state.json", {"identity": {"kind": "root"}})
    current = {"generation": str(number), "session_id": "root", "store_format": "unified-session-store/v1"}
    write_json(folder / "CURRENT", current)
    return folder


def delta(added, status, taken):
    changes = [{"op": "append_entry", "entry": added}, {"op": "set_envelope", "state": state(status, taken)}]
    return {"type": "projection_delta", "payload": {"delta": changes}}


def test_the_daemon_follows_the_journal_and_the_next_snapshot_repeats_nothing(machine, home):
    asked, answered = entry("u", "user", "Go."), entry("a", "assistant", "Done.")
    folder = snapshot(home, 1, [asked], "in_progress")
    with machine.daemon():
        eventually(lambda: "root" in machine.sessions())
        append_lines(folder / "journal/1.jsonl", delta(answered, "completed", 100))
        eventually(lambda: machine.sessions()["root"]["state"] == "completed")
    snapshot(home, 2, [asked, answered], "completed", 100)
    assert picked(machine.capture()["root"], "input_tokens", "output_tokens") == (100, 10)
    assert machine.said("root") == ["Go.", "Done."]


def test_a_rewind_undoes_the_entries_that_it_dropped(machine, home):
    kept = [entry("u1", "user", "One."), entry("a1", "assistant", "First.")]
    snapshot(home, 1, [*kept, entry("u2", "user", "Two."), entry("a2", "assistant", "Second.")], "completed")
    machine.capture()
    rewind = {"id": "r", "type": "checkpoint", "kind": "rewind", "message": "Rewound", "details": {"entryId": "u2"}}
    snapshot(home, 2, [*kept, rewind, entry("u3", "user", "Three.")], "in_progress")
    machine.capture()
    assert [message["text"] for message in machine.messages("root") if message["undone"]] == ["Two.", "Second."]


def test_a_missing_chunk_holds_the_session_back_until_it_is_there(machine, home):
    chunk = snapshot(home, 1, [entry("u", "user", "Go.")], "in_progress") / "chunks/1.json"
    hidden = chunk.rename(home / "chunk")
    assert machine.capture() == {}
    hidden.rename(chunk)
    assert list(machine.capture()) == ["root"]


def test_a_manifest_cannot_lead_out_of_the_root(machine, home):
    append_lines(home / "outside.jsonl", delta(entry("a", "assistant", "Private."), "completed", 0))
    snapshot(home, 1, [entry("u", "user", "Go.")], "in_progress", journal="../../../../../outside.jsonl")
    assert machine.capture() == {}
    assert b"Private." not in archived_bytes()


def test_the_configuration_in_an_older_session_is_not_archived(machine, home):
    folder, secret = home / ROOT / "session_20260102_030405_root", "Bearer " + "made-up" * 4
    config = {"active_model": "big", "models": [{"alias": "big", "name": "devstral"}], "headers": {"auth": secret}}
    write_json(folder / "meta.json", {"session_id": "root", "config": config})
    append_lines(folder / "messages.jsonl", {"role": "user", "content": "Go."})
    assert picked(machine.capture()["root"], "model", "input_tokens") == ("devstral", None)
    assert secret.encode() not in archived_bytes()


def test_an_older_session_that_runs_on_after_compaction_does_not_count_its_origins_tokens(machine, home):
    for name, origin, steps, taken in (
        ("first", None, 9, 100),
        ("compact", "first", 10, 130),
        ("fork", "first", 1, 150),
    ):
        folder = home / ROOT / f"session_20260102_030405_{name}"
        stats = {"steps": steps, "session_prompt_tokens": taken}
        write_json(folder / "meta.json", {"session_id": name, "parent_session_id": origin, "stats": stats})
        append_lines(folder / "messages.jsonl", {"role": "user", "content": "Go."})
    spent = {name: session["input_tokens"] for name, session in machine.capture().items()}
    assert spent == {"first": 100, "compact": 30, "fork": 150}


def test_the_configured_folder_is_a_root(home):
    (home / ".vibe").mkdir()
    (home / ".vibe/config.toml").write_text('[session_logging]\nsave_dir = "~/talks"\n')
    assert PLUGINS["vibe"].roots(home, {}) == [home / ROOT, home / "talks"]
