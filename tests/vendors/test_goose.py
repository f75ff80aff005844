"""Goose's repeating ids, rewritten rows and early files."""

import json
import secrets

import pytest

from remains import archived_bytes
from serving import Served
from vendor_tables import Database, standing

FILE, ROOT = ".local/share/goose/sessions/sessions.db", "20261231_1"
COLUMNS = "message_id, session_id, role, content_json, created_timestamp, metadata_json"


@pytest.fixture
def goose(home):
    return Database(home, "goose/fork", FILE)


def test_namesakes_from_two_databases_stay_apart_on_a_server_too(machine, goose, tmp_path, monkeypatch):
    other = Database(tmp_path / "other", "goose/fork", FILE)
    other.run("UPDATE messages SET message_id = message_id || '-other'")
    other.run("UPDATE sessions SET working_dir = '/other'")
    other.path.parents[1].rename(tmp_path / "data")
    monkeypatch.setenv("GOOSE_PATH_ROOT", str(tmp_path))
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(timeout=20) is None
        for sessions in (machine.sessions(), served.sessions(machine)):
            children = [session for session in sessions.values() if session["parent"]]
            assert (len(sessions), len(children)) == (6, 2)
            assert all(sessions[child["parent"]]["cwd"] == child["cwd"] for child in children)


def test_child_is_uploaded_without_waiting_for_an_idle_hour(machine, goose, tmp_path):
    goose.run("UPDATE messages SET created_timestamp = strftime('%s', 'now')")
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver(timeout=20) is None
        assert served.sessions(machine)["20261231_2"]["parent"] == ROOT


def test_child_that_is_named_before_it_has_spoken_gets_its_call(machine, goose):
    goose.run("UPDATE messages SET session_id = 'not yet' WHERE session_id = '20261231_2'")
    machine.capture()
    goose.run("UPDATE messages SET session_id = '20261231_2' WHERE session_id = 'not yet'")
    goose.run("UPDATE sessions SET name = 'Changed' WHERE id = ?", ROOT)
    sessions = machine.capture()
    assert (sessions["20261231_2"]["spawn_call"], sessions[ROOT]["state"]) == ("call_97089c6f92b8", "completed")


def test_rows_that_compaction_inserts_again_add_nothing(machine, goose):
    before, stored = machine.capture(), archived_bytes()
    [(top,)] = goose.run("SELECT max(id) FROM messages")
    goose.run(f"INSERT INTO messages ({COLUMNS}) SELECT {COLUMNS} FROM messages ORDER BY id")
    goose.run("DELETE FROM messages WHERE id <= ?", top)
    assert (machine.capture(), archived_bytes()) == (before, stored)


def test_cleared_session_stays_one_session(machine, goose):
    before = machine.capture()
    goose.run("DELETE FROM messages WHERE session_id = ?", ROOT)
    said = {"content_json": [{"type": "text", "text": "Afresh"}], "created_timestamp": 1798747700}
    goose.add("messages", message_id="new", session_id=ROOT, role="user", **said)
    assert machine.capture().keys() == before.keys()
    assert standing(machine, ROOT)[-1] == "Afresh"


def test_early_file_and_its_import_are_one_session(machine, goose):
    name, content = "20240101_120000", [{"type": "text", "text": "Hello"}]
    about = {"working_dir": "/shop", "accumulated_input_tokens": 9}
    lines = about, {"role": "user", "created": 1704110400, "content": content}
    goose.path.with_name(f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert machine.capture()[name]["input_tokens"] == 9
    goose.add("sessions", id=name, **about)
    goose.add("messages", session_id=name, role="user", content_json=content, created_timestamp=1704110400)
    sessions = machine.capture()
    assert (len(sessions), sessions[name]["input_tokens"], standing(machine, name)) == (4, 9, ["Hello"])


def test_settings_in_a_sessions_row_are_not_archived(machine, goose):
    key = secrets.token_hex()
    settings = json.dumps({"title": "Audit", "envs": {"KEY": key}})
    goose.run("UPDATE sessions SET extension_data = ?1, recipe_json = ?1, model_config_json = ?1", settings)
    assert machine.capture()["20261231_2"]["agent"] == "Audit"
    assert key.encode() not in archived_bytes()
