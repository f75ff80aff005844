from datetime import UTC, datetime
from uuid import uuid4

from kintail.testing.contract import check_contract
from remains import archived_bytes
from written_files import append_lines, picked, write_json

FOLDER = ".factory/sessions/-work-app"


def start(name, **fields):
    return {"type": "session_start", "id": name, "title": "New Session", "cwd": "/work/app"} | fields


def message(role, content):
    at = datetime.now(UTC).isoformat()
    return {"type": "message", "id": str(uuid4()), "timestamp": at, "message": {"role": role, "content": content}}


def test_a_child_stands_under_its_caller_with_the_role_from_the_call(machine, home):
    child = str(uuid4())
    call = {"type": "tool_use", "id": "c1", "name": "Task", "input": {"subagent_type": "worker"}}
    receipt = {"type": "tool_result", "tool_use_id": "c1", "content": f"task_id: {child}"}
    conversation = message("user", "Go."), message("assistant", [call]), message("user", [receipt])
    append_lines(home / FOLDER / "root.jsonl", start("root"), *conversation)
    header = start(child, callingSessionId="root", callingToolUseId="c1")
    append_lines(home / FOLDER / f"{child}.jsonl", header, message("user", "Check."))
    write_json(home / FOLDER / f"{child}.settings.json", {"tokenUsage": {"inputTokens": 9, "outputTokens": 1}})
    check_contract(home)
    session = machine.capture()[child]
    assert picked(session, "parent", "spawn_call", "agent", "title") == ("root", "c1", "worker", "Check.")


def test_totals_count_once_as_they_grow_and_each_part_keeps_its_model(machine, home):
    append_lines(home / FOLDER / "root.jsonl", start("root"), message("user", "Go."))
    assert machine.capture()["root"]["input_tokens"] is None
    secret = "sk-" + "made-up" * 4
    for model, taken in (("first-model", 100), ("second-model", 250)):
        tokens = {"inputTokens": taken, "cacheReadTokens": 10, "outputTokens": taken // 10}
        write_json(home / FOLDER / "root.settings.json", {"model": model, "tokenUsage": tokens, "apiKey": secret})
        session = machine.capture()["root"]
    assert picked(session, "input_tokens", "output_tokens") == (260, 25)
    by_model = machine.out("usage", "--by", "model")
    assert "first-model" in by_model
    assert "second-model" in by_model
    assert secret.encode() not in archived_bytes()


def test_settings_without_a_transcript_are_no_session(machine, home):
    write_json(home / FOLDER / "lone.settings.json", {"tokenUsage": {"inputTokens": 9}})
    assert machine.capture() == {}


def test_a_rename_rewrites_the_file_and_repeats_nothing(machine, home):
    path, asked = home / FOLDER / "root.jsonl", message("user", "Go.")
    append_lines(path, start("root"), asked)
    machine.capture()
    path.unlink()
    append_lines(path, start("root", title="Audit"), asked)
    assert (machine.capture()["root"]["title"], machine.said("root")) == ("Audit", ["Go."])


def test_a_session_is_listed_only_once_somebody_has_spoken(machine, home):
    append_lines(home / FOLDER / "root.jsonl", start("root"))
    write_json(home / FOLDER / "root.settings.json", {"model": "first-model", "tokenUsage": {"inputTokens": 0}})
    assert machine.capture() == {}
    append_lines(home / FOLDER / "root.jsonl", message("user", "Go."))
    assert picked(machine.capture()["root"], "title", "cwd") == ("Go.", "/work/app")
