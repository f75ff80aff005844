"""Made-up chats in each of Cursor's stores."""

import hashlib
import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

ROOT, CHILD = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
FOLDER = "/work/my_app"
STAMP = "<timestamp>Monday, Jul 27, 2020, 8:56 AM (UTC+2)</timestamp>\n"
BEGAN = 1_595_832_970_000
ENDED = {"type": "turn_ended", "status": "success"}


def asks(words, before=STAMP):
    return {
        "role": "user",
        "message": {"content": [{"type": "text", "text": f"{before}<user_query>\n{words}\n</user_query>"}]},
    }


def says(words, **calls):
    used = [{"type": "tool_use", "name": name, "input": given} for name, given in calls.items()]
    return {"role": "assistant", "message": {"content": [{"type": "text", "text": words}, *used]}}


def write_transcript(home, *lines, name=ROOT, under=None):
    below = f"{under}/subagents" if under else name
    path = home / f".cursor/projects/work-my-app/agent-transcripts/{below}/{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, lines)) + "\n" * ("type" in lines[-1]))
    return path


def write_store(home, *messages, name=ROOT, **meta):
    path = home / f".cursor/chats/{'0' * 32}/{name}/store.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    blobs = [json.dumps(message).encode() for message in messages]
    blobs.append(
        b"".join(b"\x0a\x20" + hashlib.sha256(blob).digest() for blob in blobs) + b"\x2a\x02\x08\x01\x50\x81\x01"
    )
    meta = {"agentId": name, "createdAt": BEGAN, "latestRootBlobId": hashlib.sha256(blobs[-1]).hexdigest()} | meta
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS blobs (id TEXT PRIMARY KEY, data BLOB)")
        database.execute("CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT)")
        database.executemany("REPLACE INTO blobs VALUES (?, ?)", [(hashlib.sha256(b).hexdigest(), b) for b in blobs])
        database.execute("REPLACE INTO meta VALUES ('0', ?)", [json.dumps(meta).encode().hex()])


def prompt(words):
    return {"type": 1, "text": words}


def answer(words, **fields):
    return {"type": 2, "text": words, **fields}


def tool(name, given, result=None, status="completed", **fields):
    call = {"toolCallId": f"call-{name}", "name": name, "status": status, "rawArgs": "", "params": json.dumps(given)}
    return {"type": 2, "toolFormerData": call | {"result": result and json.dumps(result)} | fields}


class Ide:
    def __init__(self, home, *, without_rowid=False, live=False):
        self.path = home / ".config/Cursor/User/globalStorage/state.vscdb"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.at = int(time.time() * 1000) if live else BEGAN
        key, options = ("PRIMARY KEY", "WITHOUT ROWID") if without_rowid else ("UNIQUE", "")
        for table in ("ItemTable", "cursorDiskKV"):
            self.run(f"CREATE TABLE {table} (key TEXT {key} ON CONFLICT REPLACE, value BLOB) {options}")

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(statement, values)

    def put(self, key, value, table="cursorDiskKV"):
        self.run(f"INSERT INTO {table} VALUES (?, ?)", key, json.dumps(value))

    def chat(self, bubbles, name=ROOT, status="completed", **fields):
        """`bubbles` is by id, and is stored backwards."""
        for key, bubble in reversed(bubbles.items()):
            at = datetime.fromtimestamp(self.at / 1000, UTC).isoformat()
            self.put(f"bubbleId:{name}:{key}", {"createdAt": at, "tokenCount": {"inputTokens": 0}} | bubble)
        composer = {
            "createdAt": self.at,
            "status": status,
            "workspaceIdentifier": {"uri": {"fsPath": FOLDER}},
            "fullConversationHeadersOnly": [
                {"bubbleId": key, "type": bubble["type"]} for key, bubble in bubbles.items()
            ],
        }
        self.put(f"composerData:{name}", composer | fields)
