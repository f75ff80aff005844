"""A made-up database in the shape that omnigent writes."""

import json
import sqlite3
import time
import uuid
from contextlib import closing

from kintail.model.compression import zstd
from transcripts import DAY

IDLE, RUNNING, WAITING, FAILED = 1, 2, 3, 4
TYPES = {"message": 1, "function_call": 2, "function_call_output": 3, "reasoning": 4, "error": 5, "compaction": 6}
TYPES |= {"native_tool": 7, "resource_event": 8, "routing_decision": 9, "slash_command": 10, "terminal_command": 11}
METADATA = "kind, sub_agent_name, external_session_id, workspace, git_branch, live_status, session_usage, session_state"
CONVERSATION = "id, created_at, updated_at, title, parent_conversation_id, root_conversation_id, agent_id"
ITEM = "id, conversation_id, response_id, created_at, position INTEGER, type, data"
CURRENT = f"""
    CREATE TABLE conversations ({CONVERSATION}, session_overrides, workspace_id BIGINT, PRIMARY KEY (workspace_id, id));
    CREATE TABLE omnigent_conversation_metadata (workspace_id BIGINT, id, {METADATA}, PRIMARY KEY (workspace_id, id));
    CREATE TABLE conversation_labels (conversation_id, key, value, workspace_id BIGINT,
        PRIMARY KEY (workspace_id, conversation_id, key));
    CREATE TABLE conversation_items ({ITEM}, workspace_id BIGINT);
    CREATE INDEX by_position ON conversation_items (workspace_id, conversation_id, position);
    CREATE INDEX by_response ON conversation_items (workspace_id, conversation_id, response_id, id);
    CREATE TABLE agents (id, name, workspace_id BIGINT, PRIMARY KEY (workspace_id, id));
    CREATE TABLE account_tokens (token);
"""
PREFIXED = f"""
    CREATE TABLE conversations ({CONVERSATION}, {METADATA}, PRIMARY KEY (id));
    CREATE TABLE conversation_labels (conversation_id, key, value, PRIMARY KEY (conversation_id, key));
    CREATE TABLE conversation_items ({ITEM});
    CREATE TABLE agents (id, name, PRIMARY KEY (id));
"""


class OmnigentStore:
    def __init__(self, home, *, prefixed=False, age=DAY, path=None, on_write=lambda: None):
        """`prefixed` is the older schema: text for ids and types, no workspaces, and no table of metadata."""
        self.path, self.prefixed, self.on_write = path or home / ".omnigent/chat.db", prefixed, on_write
        self.clock = int(time.time()) - age - 300
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {PREFIXED if prefixed else CURRENT} COMMIT;")

    def tick(self):
        self.clock += 1
        return self.clock

    def run(self, sql, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(sql, values)
        self.on_write()

    def insert(self, table, **row):
        if self.prefixed:
            del row["workspace_id"]
        self.run(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())

    def conversation(self, title="Tidy up", **options):
        return Conversation(self, title, **options)


class Conversation:
    def __init__(self, store, title, *, parent=None, agent=None, name=None, workspace_id=0, labels=None, **metadata):
        self.store, self.parent, self.items = store, parent, []
        self.root = parent.root if parent else self
        self.id = name or uuid.uuid4().hex
        self.key = f"conv_{self.id}" if store.prefixed else bytes.fromhex(self.id)
        self.spelt = self.key if store.prefixed else self.id
        self.agent = agent or (parent.agent if parent else "helper")
        self.within = {"workspace_id": parent.within["workspace_id"] if parent else workspace_id}
        store.insert("agents", id=self.agent.encode(), name=self.agent, **self.within)
        row = {"id": self.key, "title": title.replace("$ID", self.spelt), "agent_id": self.agent.encode()}
        row |= {"parent_conversation_id": parent and parent.key, "root_conversation_id": self.root.key}
        store.insert("conversations", **row, created_at=store.tick(), updated_at=store.clock, **self.within)
        if not store.prefixed:
            store.insert("omnigent_conversation_metadata", id=self.key, **self.within)
        self.set(kind=2 if parent else 1, **metadata).label(labels or {})

    def set(self, **columns):
        table = "conversations" if self.store.prefixed else "omnigent_conversation_metadata"
        where = "" if self.store.prefixed else f"AND workspace_id = {self.within['workspace_id']}"
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self.store.run(f"UPDATE {table} SET {assignments} WHERE id = ? {where}", *columns.values(), self.key)
        return self

    def label(self, labels):
        for key, value in labels.items():
            row = {"conversation_id": self.key, "key": f"omnigent.{key}", "value": value}
            self.store.insert("conversation_labels", **row, **self.within)
        return self

    def put(self, kind, data, *, at=None, response="resp", position=None):
        if position is None:
            position = len(self.items)
            self.items.append((kind, data, at or self.store.tick()))
        else:
            self.store.run(
                "DELETE FROM conversation_items WHERE conversation_id = ? AND position = ?", self.key, position
            )
        row = {"id": uuid.uuid4().bytes, "conversation_id": self.key, "position": position, "response_id": response}
        row |= {"type": kind if self.store.prefixed else TYPES[kind], "created_at": self.items[position][2]}
        content = data if isinstance(data, str) else json.dumps(data)
        self.store.insert("conversation_items", **row, data=content, **self.within)
        return self

    def ask(self, prompt="Tidy the app.", **options):
        return self.put("message", {"role": "user", "content": [{"type": "input_text", "text": prompt}]}, **options)

    def answer(self, text="Done.", **fields):
        return self.put("message", {"role": "assistant", "content": [{"type": "output_text", "text": text}]} | fields)

    def turn(self, answer="Done."):
        return self.ask().answer(answer)

    def use(self, tool, **arguments):
        call = f"call-{self.id[:6]}-{len(self.items)}"
        self.put("function_call", {"name": tool, "arguments": json.dumps(arguments), "call_id": call})
        return call

    def result(self, call, output):
        return self.put("function_call_output", {"call_id": call, "output": output})

    def send(self, child, tool="sys_session_send"):
        call = self.use(tool, message="Tidy the app.")
        self.result(call, json.dumps({"conversation_id": child.spelt, "kind": "sub_agent"}))
        return call

    def spawn(self, title="Scout ahead", tool="sys_session_create", **options):
        child = Conversation(self.store, title, parent=self, **options)
        child.call = self.send(child, tool)
        return child

    def spend(self, taken, given, packing=b"\0\1", **more):
        content = json.dumps({"input_tokens": taken, "output_tokens": given} | more)
        packed = zstd.compress(content.encode()) if packing == b"\0\1" else content.encode()
        return self.set(session_usage=packing + packed if packing else content)

    def fork(self, labelled=True, **options):
        labels = {"fork.source_id": self.spelt} if labelled else {}
        copy = Conversation(self.store, "Fork", labels=labels, **options)
        for kind, data, at in self.items:
            copy.put(kind, data, at=at)
        return copy
