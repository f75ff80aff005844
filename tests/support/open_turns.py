"""For each of many programs, a top-level session that has just been given a prompt and has one call open.

Each writer takes the home folder and a `Turn`, and returns the session's id.
"""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import cursor_store
from opencode_store import Database as OpenCodeDatabase
from vendor_tables import Database
from written_files import append_lines, write_json

ID, FOLDER = "0a1b2c3d-0000-4000-8000-000000000001", "/work/app"


class Turn(NamedTuple):
    prompt: str
    tool: str
    arguments: dict
    at: int

    @property
    def time(self):
        return datetime.fromtimestamp(self.at / 1000, UTC).isoformat()

    @property
    def second(self):
        return self.at // 1000

    @property
    def block(self):
        return {"type": "tool_use", "id": "call", "name": self.tool, "input": self.arguments}


def amp(home, turn):
    asked = {"role": "user", "content": turn.prompt, "meta": {"sentAt": turn.at}}
    reply = {"role": "assistant", "content": [turn.block], "usage": {"timestamp": turn.time}}
    thread = {"id": f"T-{ID}", "created": turn.at, "messages": [asked, reply]}
    write_json(home / f".local/share/amp/threads/T-{ID}.json", thread)
    return f"T-{ID}"


def antigravity(home, turn):
    common = {"created_at": turn._replace(at=turn.second * 1000).time}
    append_lines(
        home / f".gemini/antigravity-cli/brain/{ID}/.system_generated/logs/transcript_full.jsonl",
        common | {"step_index": 0, "type": "USER_INPUT", "content": f"<USER_REQUEST>{turn.prompt}</USER_REQUEST>"},
        common
        | {"step_index": 1, "type": "PLANNER_RESPONSE", "tool_calls": [{"name": turn.tool, "args": turn.arguments}]},
    )
    return ID


def cline(home, turn):
    name = "1600000000000_abcde"
    contents = {"user": f'<user_input mode="act">{turn.prompt}</user_input>', "assistant": [turn.block]}
    messages = [{"id": role, "role": role, "content": content, "ts": turn.at} for role, content in contents.items()]
    folder = home / ".cline/data/sessions" / name
    write_json(folder / f"{name}.json", {"session_id": name, "started_at": turn.time, "status": "running"})
    write_json(folder / f"{name}.messages.json", {"sessionId": name, "agent": "lead", "messages": messages})
    return name


def crush(home, turn):
    database = Database(home, "crush/child-error", "store/.crush/crush.db")
    times = {"created_at": turn.second, "updated_at": turn.second}
    database.add("sessions", id=ID, title="Work", **times)
    call = {"id": "call", "name": turn.tool, "input": json.dumps(turn.arguments), "finished": True}
    for role, kind, data in (("user", "text", {"text": turn.prompt}), ("assistant", "tool_call", call)):
        database.add("messages", id=role, session_id=ID, role=role, parts=[{"type": kind, "data": data}], **times)
    return ID


def cursor(home, turn):
    stamp = datetime.fromisoformat(turn.time).strftime("<timestamp>%A, %b %d, %Y, %I:%M %p (UTC)</timestamp>\n")
    asked = cursor_store.asks(turn.prompt, stamp)
    call = {"type": "tool-call", "toolCallId": "call", "toolName": turn.tool, "args": turn.arguments}
    stored = {"role": "user", "content": asked["message"]["content"]}, {"role": "assistant", "content": [call]}
    cursor_store.write_store(home, *stored, name=ID, createdAt=turn.at)
    cursor_store.write_transcript(home, asked, cursor_store.says("", **{turn.tool: turn.arguments}), name=ID)
    return ID


def droid(home, turn):
    said = (
        {"type": "message", "id": role, "timestamp": turn.time, "message": {"role": role, "content": content}}
        for role, content in (("user", turn.prompt), ("assistant", [turn.block]))
    )
    append_lines(home / f".factory/sessions/{ID}.jsonl", {"type": "session_start", "id": ID, "cwd": FOLDER}, *said)
    return ID


def goose(home, turn):
    """Goose stores a call only with its result, and gives both the time of the call."""
    database, name = Database(home, "goose/fork", ".local/share/goose/sessions/sessions.db"), "20200101_7"
    database.add("sessions", id=name, working_dir=FOLDER, created_at=turn.time[:19], updated_at=turn.time[:19])
    call = {
        "type": "toolRequest",
        "id": "call",
        "toolCall": {"value": {"name": turn.tool, "arguments": turn.arguments}},
    }
    result = {"type": "toolResponse", "id": "call", "toolResult": {"value": {"content": []}}}
    for role, block in (("user", {"type": "text", "text": turn.prompt}), ("assistant", call), ("user", result)):
        row = {"message_id": block["type"], "role": role, "content_json": [block], "created_timestamp": turn.second}
        database.add("messages", session_id=name, **row)
    return name


def hermes(home, turn):
    database = Database(home, "hermes/fork", ".hermes/state.db")
    database.add("sessions", id=ID, source="cli", started_at=turn.at / 1000, cwd=FOLDER)
    calls = [{"id": "call", "function": {"name": turn.tool, "arguments": json.dumps(turn.arguments)}}]
    database.add("messages", session_id=ID, timestamp=turn.at / 1000, role="user", content=turn.prompt)
    database.add("messages", session_id=ID, timestamp=turn.at / 1000, role="assistant", tool_calls=calls)
    return ID


def kilo(home, turn):
    session = OpenCodeDatabase(home, ".local/share/kilo/kilo.db", start=turn.at).session(1, id=ID)
    session.ask(turn.prompt).begin().call(turn.tool, **turn.arguments)
    return ID


def kimi_file(home):
    return home / f".kimi-code/sessions/wd_app_1/session_{ID}/agents/main/wire.jsonl"


def kimi(home, turn):
    call = {"type": "tool.call", "uuid": "u", "toolCallId": "call", "name": turn.tool, "args": turn.arguments}
    append_lines(
        kimi_file(home),
        {"type": "metadata", "created_at": turn.at},
        {"type": "context.append_message", "message": {"role": "user", "content": turn.prompt}, "time": turn.at},
        {"type": "context.append_loop_event", "event": call, "time": turn.at},
    )
    return f"session_{ID}"


def kiro(home, turn):
    asked = {"message_id": "p", "content": [{"kind": "text", "data": turn.prompt}], "meta": {"timestamp": turn.second}}
    call = {"kind": "toolUse", "data": {"toolUseId": "call", "name": turn.tool, "input": turn.arguments}}
    write_json(home / f".kiro/sessions/cli/{ID}.json", {"cwd": FOLDER, "created_at": turn.time})
    append_lines(
        home / f".kiro/sessions/cli/{ID}.jsonl",
        {"kind": "Prompt", "data": asked},
        {"kind": "AssistantMessage", "data": {"message_id": "a", "content": [call]}},
    )
    return ID


def openclaw(home, turn):
    call = {"type": "toolCall", "id": "call", "name": turn.tool, "arguments": turn.arguments}
    reply = {"role": "assistant", "content": [call], "stopReason": "toolUse"}
    entries = (
        {"type": "session", "version": 3, "id": ID, "cwd": FOLDER},
        {"type": "message", "id": "p", "parentId": None, "message": {"role": "user", "content": turn.prompt}},
        {"type": "message", "id": "a", "parentId": "p", "message": reply},
    )
    append_lines(home / f".openclaw/agents/main/sessions/{ID}.jsonl", *(e | {"timestamp": turn.time} for e in entries))
    return ID


def qwen(home, turn):
    call = {"functionCall": {"id": "call", "name": turn.tool, "args": turn.arguments}}
    common = {"sessionId": ID, "cwd": FOLDER, "timestamp": turn.time}
    append_lines(
        home / f".qwen/projects/-work-app/chats/{ID}.jsonl",
        common | {"uuid": "p", "type": "user", "message": {"role": "user", "parts": [{"text": turn.prompt}]}},
        common | {"uuid": "a", "type": "assistant", "message": {"role": "model", "parts": [call]}},
    )
    return ID


def vibe_journal(home):
    return home / f".vibe/logs/session/unified/{ID}/journal/1.jsonl"


def vibe(home, turn):
    folder, call = vibe_journal(home).parents[1], {"toolName": turn.tool, "input": turn.arguments}
    entries = [
        {"id": "p", "type": "message", "role": "user", "content": turn.prompt, "createdAt": turn.at},
        {"id": "a", "type": "effect", "detail": call, "generationStatus": "in_progress", "createdAt": turn.at},
    ]
    snapshot = {"session": {"createdAt": turn.at}, "latestTurn": {"status": "in_progress"}}
    documents = {
        "manifest": {"projection_state": {}, "recovery_journal_segment": {"path": "journal/1.jsonl"}},
        "projection-state": {"snapshot": snapshot | {"history": {"entries": entries}}},
        "runtime-state": {},
    }
    for name, document in documents.items():
        write_json(folder / f"generations/1/{name}.json", document)
    append_lines(vibe_journal(home))
    write_json(folder / "CURRENT", {"generation": "1", "session_id": ID, "store_format": "unified-session-store/v1"})
    return ID


def vscode_file(home):
    return home / f".config/Code/User/globalStorage/emptyWindowChatSessions/{ID}.jsonl"


def vscode(home, turn):
    shown = {"kind": "terminal", "commandLine": {"original": turn.arguments["command"]}}
    call = {"kind": "toolInvocationSerialized", "toolId": turn.tool, "toolCallId": "call", "toolSpecificData": shown}
    request = {"timestamp": turn.at, "message": {"text": turn.prompt}, "response": [call], "modelState": {"value": 0}}
    append_lines(vscode_file(home), {"kind": 0, "v": {"creationDate": turn.at, "requests": [request]}})
    return ID
