"""Small databases in the shapes that agentpool's three builds write."""

import itertools
import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

from transcripts import DAY

PYPI, FORK_2, FORK_4 = BUILDS = ("pypi", "fork-2", "fork-4")

_serial = itertools.count(1)
_SCHEMA = """
CREATE TABLE conversation (id VARCHAR NOT NULL PRIMARY KEY, agent_name VARCHAR NOT NULL, parent_id VARCHAR,
    title VARCHAR, start_time DATETIME, model VARCHAR, cwd TEXT, agent_type VARCHAR, sdk_session_id VARCHAR,
    last_active DATETIME, metadata_json JSON {});
CREATE TABLE message (id VARCHAR NOT NULL PRIMARY KEY, session_id VARCHAR NOT NULL, timestamp DATETIME,
    role VARCHAR NOT NULL, name VARCHAR, content VARCHAR NOT NULL, model VARCHAR, input_tokens INTEGER,
    output_tokens INTEGER, messages VARCHAR, finish_reason VARCHAR, checkpoint_data JSON);
CREATE INDEX by_session ON message (session_id);
CREATE INDEX by_agent ON conversation (agent_name);
"""


class Pool:
    """`after_write` is called after each commit."""

    def __init__(self, home, build, *, data=".local/share", age=DAY, after_write=lambda: None):
        self.build, self.age, self.after_write, self._latest = build, age, after_write, 0
        self.path = home / data / ("wolfharness" if build == FORK_4 else "agentpool") / "history.db"
        self.path.parent.mkdir(parents=True)
        with closing(sqlite3.connect(self.path)) as database:
            database.execute(f"PRAGMA journal_mode = {'wal' if build == FORK_4 else 'delete'}")
            database.executescript(_SCHEMA.format(", status VARCHAR" * (build == FORK_4)))

    def stamp(self):
        self._latest = max(self._latest + 0.002, time.time())
        return f"{datetime.fromtimestamp(self._latest - self.age, UTC):%Y-%m-%d %H:%M:%S.%f}"

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("PRAGMA synchronous = off")
            database.execute(statement, values)
        self.after_write()

    def upsert(self, table, **row):
        changes = ", ".join(f"{column} = excluded.{column}" for column in row)
        insert = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self.sql(f"{insert} ON CONFLICT (id) DO UPDATE SET {changes}", *row.values())

    def session(self, agent, parent=None, *, row=True, metadata=None, **columns):
        """PyPI forgets the parent."""
        session = PoolSession(self, columns.pop("id", None) or f"ses_{next(_serial):06}", agent)
        usual = {"id": session.id, "agent_name": agent, "start_time": self.stamp()}
        if self.build == PYPI:
            usual |= {"agent_type": "native", "metadata_json": "{}"}
        else:
            usual["parent_id"] = parent and parent.id
        if self.build == FORK_4:
            delegated = {"source_name": agent, "source_type": "agent", "depth": 1} if parent else {}
            usual |= {"status": "active", "cwd": "/work/app", "agent_type": "native" if parent else None}
            usual["metadata_json"] = json.dumps(delegated if metadata is None else metadata)
        if row:
            self.upsert("conversation", **usual | columns)
        return session


class PoolSession:
    """PyPI and fork 2 write a turn when it ends. Fork 4 rewrites it at each step."""

    def __init__(self, pool, name, agent):
        self.pool, self.id, self.agent, self.spent = pool, name, agent, [0, 0]
        self._streams = pool.build == FORK_4

    def update(self, **columns):
        changes = ", ".join(f"{column} = ?" for column in columns)
        self.pool.sql(f"UPDATE conversation SET {changes} WHERE id = ?", *columns.values(), self.id)
        return self

    def ask(self, prompt="Tidy the app."):
        self.message_id, self._began = f"msg_{next(_serial)}", self.pool.stamp()
        part = {"part_kind": "user-prompt", "content": [prompt], "timestamp": self._began}
        self.exchanges = [{"kind": "request", "parts": [part]}]
        if self._streams:
            self._write(f"msg_{next(_serial)}", "user", prompt, self.exchanges, timestamp=self._began)
            self.exchanges = []
        return self

    def use(self, tool, call=None, **arguments):
        call, given = call or f"call_{next(_serial)}", arguments if self._streams else json.dumps(arguments)
        self._respond({"part_kind": "tool-call", "tool_name": tool, "args": given, "tool_call_id": call})
        self._stream()
        return call

    def result(self, call, content="ok", kind="tool-return"):
        part = {"part_kind": kind, "tool_name": "task", "tool_call_id": call, "content": content}
        self.exchanges.append({"kind": "request", "parts": [part | {"timestamp": self.pool.stamp()}]})
        return self._stream()

    def task(self, target, prompt="Tidy the app.", **more):
        call = self.use("task", agent_or_team=target, prompt=prompt, description="help", **more)
        if self._streams:
            self.result(self.use("task", f"prt_{next(_serial)}", subagent_type=target, prompt=""), "Shown.")
        return call

    def returned(self, call, child):
        named = {"output": "Done.", "metadata": {"sessionId": child}}
        return self.result(call, {PYPI: "Done.", FORK_2: named, FORK_4: json.dumps(named)}[self.pool.build])

    def answer(self, text="Done.", **columns):
        self._respond({"part_kind": "text", "content": text})
        costs = [exchange["usage"] for exchange in self.exchanges if "usage" in exchange]
        totals = {key: sum(cost[key] for cost in costs[-1 if self._streams else 0 :]) for key in costs[0]}
        self.spent = [self.spent[0] + totals["input_tokens"], self.spent[1] + totals["output_tokens"]]
        if self._streams:
            return self._stream(text)
        usual = {"name": self.agent, "timestamp": self.pool.stamp(), "finish_reason": "stop", "model": "pool-test"}
        self._write(self.message_id, "assistant", text, self.exchanges, **usual | totals | columns)
        return self

    def turn(self, prompt="Tidy the app.", answer="Done."):
        return self.ask(prompt).answer(answer)

    def delegate(self, agent, prompt="Tidy the app.", **options):
        """A whole call. Returns the child, which knows the call as `call`."""
        call = self.task(agent, prompt)
        child = self.pool.session(agent, self, **options).turn(prompt)
        child.call = call
        self.returned(call, child.id)
        return child

    def _respond(self, part):
        usage = {"input_tokens": 1000 + 50 * len(self.exchanges), "output_tokens": 10 + len(self.exchanges)}
        self.exchanges.append({"kind": "response", "parts": [part], "usage": usage, "timestamp": self.pool.stamp()})

    def _stream(self, content=""):
        """One response with the turn's start and its last usage, and then all the results."""
        if self._streams:
            calls, results = ([e for e in self.exchanges if e["kind"] == kind] for kind in ("response", "request"))
            merged = [
                calls[-1] | {"parts": [e["parts"][0] for e in calls], "timestamp": self._began},
                {"kind": "request", "parts": [e["parts"][0] for e in results]},
            ]
            self._write(self.message_id, "assistant", content, merged, timestamp=self._began, model="pool-test")
        return self

    def _write(self, key, role, content, exchanges, /, **columns):
        row = {"id": key, "session_id": self.id, "role": role, "content": content, "messages": json.dumps(exchanges)}
        self.pool.upsert("message", **row | columns)
