import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from kintail.testing.contract import check_contract
from kintail.vendors import PLUGINS
from kintail.vendors.cline.messages import TOOLS
from remains import archived_bytes
from written_files import now, picked, write_json

COLUMNS = "session_id parent_session_id parent_agent_id agent_id prompt started_at status updated_at metadata_json"


class Family:
    def __init__(self, home):
        self.data, self.root, self.rows = home / ".cline/data", f"{now()}_abcde", []

    def write(self, *contents, agent=None):
        """The contents are those of a prompt, a reply, a result and so on."""
        messages = [
            {"id": f"{agent}-{index}", "role": ("user", "assistant")[index % 2], "content": content, "ts": now()}
            for index, content in enumerate(contents)
        ]
        name, origin = (f"{self.root}__{agent}", {"parentThreadId": self.root}) if agent else (self.root, {})
        document = {"sessionId": name, "agent": "subagent" if agent else "lead", "origin": origin, "messages": messages}
        write_json(self.data / f"sessions/{self.root}/{agent or self.root}.messages.json", document)

    def start(self, agent, task, spawner="agent_of_the_root", **metadata):
        at = datetime.now(UTC).isoformat()
        self.rows.append(
            (f"{self.root}__{agent}", self.root, spawner, agent, task, at, "running", at, json.dumps(metadata))
        )
        self.write(agent=agent)
        return f"{self.root}__{agent}"

    def save_database(self):
        (self.data / "db").mkdir()
        with closing(sqlite3.connect(self.data / "db/sessions.db")) as database, database:
            database.execute(f"CREATE TABLE sessions ({COLUMNS.replace(' ', ', ')})")
            database.executemany("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self.rows)

    def save_index(self):
        keys = COLUMNS.title().replace("_", "").split()
        keys = [key[0].lower() + key[1:] for key in keys]
        entries = {row[0]: dict(zip(keys, row, strict=True)) for row in self.rows}
        write_json(self.data / "sessions/sessions.index.json", {"version": 1, "sessions": entries})


def spawn(call, task):
    return {"type": "tool_use", "id": call, "name": "spawn_agent", "input": {"task": task}}


@pytest.mark.parametrize("save", [Family.save_database, Family.save_index])
def test_running_children_with_one_task_get_their_own_parents_and_calls(machine, home, save):
    family, secret = Family(home), "sk-" + "made-up" * 4
    family.write("Go.", [spawn("first", "Check."), spawn("second", "Check.")])
    one, two = family.start("agent_z", "Check.", token=secret), family.start("agent_a", "Check.")
    below = family.start("agent_m", "Check.", spawner="agent_a")
    save(family)
    listed = machine.capture()
    assert [picked(listed[name], "parent", "spawn_call", "state", "input_tokens") for name in (one, two, below)] == [
        (family.root, "first", "running", None),
        (family.root, "second", "running", None),
        (two, None, "running", None),
    ]
    family.write("Check.", [spawn("third", "Check.")], agent="agent_a")
    assert machine.capture()[below]["spawn_call"] == "third"
    assert secret.encode() not in archived_bytes()


def test_a_session_is_running_before_its_first_reply_is_written(machine, home):
    family = Family(home)
    family.write()
    manifest = {"session_id": family.root, "status": "running", "prompt": "Go."}
    manifest["started_at"] = datetime.now(UTC).isoformat()
    write_json(family.data / f"sessions/{family.root}/{family.root}.json", manifest)
    assert picked(machine.capture()[family.root], "state", "title") == ("running", "Go.")


def test_an_excluded_folder_keeps_out_messages_that_do_not_name_it(machine, home):
    machine.configure('[capture]\nexclude_folders = ["/work/private"]')
    family = Family(home)
    family.write("Private words.")
    family.write("Private task.", agent="agent_a")
    manifest = {"session_id": family.root, "cwd": "/work/private"}
    write_json(family.data / f"sessions/{family.root}/{family.root}.json", manifest)
    assert machine.capture() == {}
    assert b"Private" not in archived_bytes()


def test_a_file_caught_half_written_loses_and_repeats_nothing(machine, home):
    family = Family(home)
    family.write('<user_input mode="act">Go.</user_input>')
    path = next(family.data.glob("sessions/*/*.json"))
    whole = path.read_bytes()
    for content in (whole, b"", whole[:40], whole):
        path.write_bytes(content)
        assert machine.capture()[family.root]["title"] == "Go."
    assert machine.said(family.root) == ["Go."]


def test_one_failed_command_fails_its_call_and_a_submission_is_the_answer(machine, home):
    family = Family(home)
    run = {"type": "tool_use", "id": "a", "name": "run_commands", "input": {"commands": ["ls", "make"]}}
    outcomes = [{"result": "app", "success": True}, {"result": "", "error": "Exit 2", "success": False}]
    submit = {"type": "tool_use", "id": "b", "name": "submit_and_exit", "input": {"summary": "It is broken."}}
    results = [{"type": "tool_result", "tool_use_id": call, "content": c} for call, c in (("a", outcomes), ("b", "OK"))]
    family.write("Go.", [run], results[:1], [submit], results[1:])
    check_contract(home)
    assert picked(machine.capture()[family.root], "state", "failed_calls") == ("completed", 1)
    assert {"app\nExit 2", "It is broken."} <= set(machine.said(family.root))


def test_calls_give_their_commands_paths_and_edits():
    commands = {"commands": ["ls", {"command": "git", "args": ["commit", "-m", "A b"]}]}
    assert TOOLS.action("run_commands", commands).command == "ls\ngit commit -m 'A b'"
    assert TOOLS.action("read_files", {"files": [{"path": "a"}, {"path": "b"}]}).paths == ("a", "b")
    assert TOOLS.action("editor", {"path": "a", "new_text": "x"}).edits[0][:3] == ("a", None, "x")
    assert TOOLS.action("editor", {"path": "a", "new_text": "x", "insert_line": 2}).edits[0][:3] == ("a", "", "x")


def test_each_variable_adds_its_roots(home):
    roots = PLUGINS["cline"].roots(home, {"CLINE_DIR": "/c", "CLINE_DB_DATA_DIR": "/db"})
    places = {str(getattr(root, "path", root)) for root in roots}
    assert {"/c/data/sessions", "/db/sessions.db", f"{home}/.cline/data/sessions"} <= places
