from datetime import UTC, datetime
from uuid import uuid4

import pytest

from kintail.testing.contract import check_contract
from written_files import append_lines, picked, write_json


class Chat:
    def __init__(self, home, root="root", agent=None):
        self.folder, self.leaf = home / ".qwen/projects/-work-app", None
        self.path = self.folder / (f"subagents/{root}/agent-{agent}.jsonl" if agent else f"chats/{root}.jsonl")
        self.common = {"sessionId": root, "cwd": "/work/app", "gitBranch": "main", "agentId": agent}

    def put(self, kind, *parts, **fields):
        message = {"role": "model" if kind == "assistant" else "user", "parts": parts}
        record = {"uuid": str(uuid4()), "parentUuid": self.leaf, "timestamp": datetime.now(UTC).isoformat()}
        append_lines(self.path, record | self.common | {"type": kind, "message": message} | fields)
        self.leaf = record["uuid"]
        return self

    def ask(self, words="Check the app."):
        return self.put("user", {"text": words})

    def answer(self, words="Fine.", **fields):
        return self.put("assistant", {"text": words}, **fields)

    def run(self, call, output):
        self.put("assistant", {"functionCall": {"id": call, "name": "run_shell_command", "args": {"command": "make"}}})
        return self.put("tool_result", {"functionResponse": {"id": call, "response": {"output": output}}})

    def api_error(self, status, **fields):
        event = {"event.name": "qwen-code.api_error", "status_code": status, "error_message": "No."} | fields
        return self.put("system", subtype="ui_telemetry", systemPayload={"uiEvent": event})

    def empty_replies(self, count, prompt="root########0"):
        event = {"event.name": "qwen-code.api_response", "status_code": 200, "prompt_id": prompt}
        for _ in range(count):
            self.put("system", subtype="ui_telemetry", systemPayload={"uiEvent": event})
        return self


def test_a_rewind_undoes_its_turns(machine, home):
    chat = Chat(home).ask("One.").answer("First.")
    junction = chat.leaf
    chat.ask("Two.").answer("Second.").leaf = junction
    chat.put("system", subtype="rewind").ask("Three.").answer("Third.")
    check_contract(home)
    machine.capture()
    assert [message["text"] for message in machine.messages("root") if message["undone"]] == ["Two.", "Second."]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (lambda chat: chat.api_error(400), ("failed", "No.")),
        (lambda chat: chat.api_error(429), ("running", None)),
        (lambda chat: chat.api_error(400, subagent_id="child"), ("running", None)),
        (lambda chat: chat.answer("(empty content)"), ("failed", "(empty content)")),
        (lambda chat: chat.empty_replies(5), ("failed", "(empty content)")),
        (lambda chat: chat.empty_replies(4).run("a", "ok").empty_replies(4), ("running", None)),
        (lambda chat: chat.empty_replies(5, "side-query"), ("running", None)),
    ],
)
def test_a_turn_ends_only_by_its_own_refusal_or_reply(machine, home, ending, expected):
    ending(Chat(home).ask())
    assert picked(machine.capture()["root"], "state", "reason") == expected


def test_a_commands_exit_status_is_its_failure(machine, home):
    output = "Command: make\nOutput: Exit Code: 7\nExit Code: {}\nSignal: (none)\nProcess Group PGID: 5"
    Chat(home).ask().run("a", output.format(0)).run("b", output.format(2))
    assert picked(machine.capture()["root"], "failed_calls", "branch") == (1, "main")


def test_children_with_one_call_id_stay_apart_and_are_priced_by_their_sidecars_model(machine, home):
    for root in ("one", "two"):
        Chat(home, root).ask().answer()
        child = Chat(home, root, "Explore-call_0").ask()
        child.answer(usageMetadata={"promptTokenCount": 900, "candidatesTokenCount": 10, "totalTokenCount": 910})
        write_json(child.path.with_suffix(".meta.json"), {"toolUseId": "call_0", "model": "claude-sonnet-4-5"})
    children = [session for session in machine.capture().values() if session["parent"]]
    assert sorted(picked(child, "parent", "spawn_call", "output_tokens") for child in children) == [
        ("one", "call_0", 10),
        ("two", "call_0", 10),
    ]
    assert "claude-sonnet-4-5" in machine.out("usage", "--by", "model")
