"""Hermes's unmarked copies, its three kinds of parent, and its children's endings."""

import json
import secrets

import pytest

from remains import archived_bytes
from vendor_tables import Database, standing

START = 1_700_000_000
SUMMARY = "[CONTEXT COMPACTION] So far"


class Hermes(Database):
    def begin(self, name, at=0, **row):
        self.add("sessions", **{"id": name, "source": "cli", "started_at": START + at} | row)

    def say(self, name, at, role, content, **row):
        self.add("messages", session_id=name, timestamp=START + at, role=role, content=content, **row)

    def turn(self, name, at, prompt, answer):
        self.say(name, at, "user", prompt)
        self.say(name, at + 1, "assistant", answer, finish_reason="stop")

    def delegate(self, at, call, child, goal):
        function = {"name": "delegate_task", "arguments": json.dumps({"goal": goal})}
        self.say("main", at, "assistant", "", tool_calls=[{"id": call, "function": function}])
        self.begin(child, at + 1, source="subagent", parent_session_id="main", model_config={"_delegate_from": "main"})
        self.say(child, at + 1, "user", goal)


@pytest.fixture
def hermes(home):
    database = Hermes(home, "hermes/fork", ".hermes/state.db")
    database.begin("main", cwd="/shop")
    database.turn("main", 0, "Begin", "Begun")
    return database


@pytest.mark.parametrize("watched", [False, True])
def test_compaction_repeats_nothing_but_the_same_words_said_again_count(machine, hermes, watched):
    hermes.turn("main", 10, "yes", "Done")
    if watched:
        machine.capture()
    hermes.run("UPDATE messages SET active = 0, compacted = 1 WHERE session_id = 'main'")
    for at, role, words in ((0, "user", "Begin"), (20, "assistant", SUMMARY), (20, "user", "yes")):
        hermes.say("main", at, role, words)
    hermes.turn("main", 30, "yes", "Done")
    machine.capture()
    assert standing(machine, "main") == ["Begin", "Begun", "yes", "Done", "yes", "Done"]


def test_conversation_that_goes_on_under_a_new_id_is_one_session(machine, hermes):
    ended = "UPDATE sessions SET end_reason = 'compression', ended_at = ?, input_tokens = 5 WHERE id = 'main'"
    hermes.run(ended, START + 9)
    hermes.begin("later", 10, parent_session_id="main", input_tokens=7)
    hermes.say("later", 10, "user", SUMMARY)
    hermes.say("later", 10, "assistant", "Begun")
    hermes.turn("later", 20, "More", "Done")
    sessions = machine.capture()
    assert "later" not in sessions
    assert (sessions["main"]["aliases"], sessions["main"]["input_tokens"]) == (["later"], 12)
    assert standing(machine, "main") == ["Begin", "Begun", "More", "Done"]


@pytest.mark.parametrize("rewind", ["UPDATE messages SET active = 0", "DELETE FROM messages"])
def test_rewind_undoes_a_turn_but_not_its_repetition(machine, hermes, rewind):
    hermes.turn("main", 10, "Try", "Wrong")
    machine.capture()
    hermes.run(f"{rewind} WHERE session_id = 'main' AND timestamp >= ?", START + 10)
    hermes.run("UPDATE sessions SET rewind_count = 1")
    machine.capture()
    hermes.turn("main", 20, "Try", "Right")
    machine.capture()
    assert standing(machine, "main") == ["Begin", "Begun", "Try", "Right"]


def test_prompt_that_follows_a_branchs_copies_at_once_is_its_own(machine, hermes):
    hermes.begin("branch", 10, parent_session_id="main", model_config={"_branched_from": "main"})
    for role, words in (("user", "Begin"), ("assistant", "Begun"), ("user", "Go on")):
        hermes.say("branch", 10, role, words)
    assert machine.capture()["branch"]["forked_from"] == "main"
    assert standing(machine, "branch") == ["Go on"]


def test_goal_given_twice_gives_each_child_its_own_call_and_ending(machine, hermes):
    hermes.delegate(10, "first", "one", "Count")
    hermes.say("main", 12, "tool", json.dumps({"delegation_id": "deleg_1"}), tool_call_id="first")
    report = "--- ✓ TASK 1/1: Count  (status=completed, 1s) ---\nHTTP 400: no"
    hermes.say("main", 13, "user", f"[ASYNC DELEGATION BATCH COMPLETE — deleg_1]\n{report}")
    hermes.delegate(20, "second", "two", "Count")
    one, two = map(machine.capture().get, ("one", "two"))
    assert (one["spawn_call"], one["state"], one["reason"], one["cwd"]) == ("first", "failed", "HTTP 400: no", "/shop")
    assert (two["spawn_call"], two["reason"], two["input_tokens"]) == ("second", None, None)


def test_settings_in_a_sessions_row_are_not_archived(machine, hermes):
    key = secrets.token_hex()
    hermes.run("UPDATE sessions SET billing_base_url = ?1, model_config = json_object('api_key', ?1)", key)
    assert machine.capture()
    assert key.encode() not in archived_bytes()
