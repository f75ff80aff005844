"""Crush's registry, its replies that grow in place, and its costs."""

import json

import pytest

from vendor_tables import Database, standing

ROOT = "0cfb94e8-1445-4b76-99be-4a4040ddf3f4"
TIMES = {"created_at": 1798747730, "updated_at": 1798747730}


def parts(**kinds):
    return [{"type": kind, "data": data} for kind, data in kinds.items()]


@pytest.fixture
def crush(home):
    return Database(home, "crush/child-error", "store/.crush/crush.db")


def test_database_outside_its_project_gets_the_registrys_folder(machine, home, crush, tmp_path):
    crush.path.parent.rename(tmp_path / "data")
    project = {"path": "/shop", "data_dir": str(tmp_path / "data")}
    (home / ".local/share/crush/projects.json").write_text(json.dumps({"projects": [project]}))
    assert [session["cwd"] for session in machine.capture().values()] == ["/shop", "/shop"]


def test_reply_that_grows_in_place_is_shown_once(machine, crush):
    crush.add("messages", id="new", session_id=ROOT, role="assistant", parts=parts(text={"text": "Al"}), **TIMES)
    assert machine.capture()[ROOT]["state"] in ("running", "unfinished")
    whole = parts(text={"text": "All done"}, finish={"reason": "end_turn"})
    crush.run("UPDATE messages SET parts = ? WHERE id = 'new'", json.dumps(whole))
    assert machine.capture()[ROOT]["state"] == "completed"
    assert [text for text in standing(machine, ROOT) if text.startswith("Al")] == ["All done"]


def test_exit_code_in_a_commands_output_is_a_failure(machine, crush):
    outcome = {"tool_call_id": "make", "name": "bash", "content": "no rule\nExit code 2\n\n<cwd>/shop</cwd>"}
    crush.add("messages", id="new", session_id=ROOT, role="tool", parts=parts(tool_result=outcome), **TIMES)
    machine.capture()
    assert machine.messages(ROOT)[-1]["failed"]


@pytest.mark.parametrize(("ending", "total"), [("end_turn", 3), ("error", 4)])
def test_childs_cost_counts_once_and_tokens_are_unknown(machine, crush, ending, total):
    crush.run("UPDATE sessions SET cost = CASE id WHEN ? THEN 3 ELSE 1 END", ROOT)
    crush.run("""UPDATE messages SET parts = replace(parts, '"error"', json_quote(?))""", ending)
    assert machine.capture()[ROOT]["input_tokens"] is None
    assert machine.json("usage")["total"]["cost_usd"] == total
