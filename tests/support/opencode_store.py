"""Small databases in the shapes that OpenCode 1.x and 2.x write, a commit at a time and in their order."""

import itertools
import json
import sqlite3
import time
from contextlib import closing

DAY = 86_400

_SESSION = """id text PRIMARY KEY, parent_id text, slug text, directory text NOT NULL, title text, version text,
    share_url text, agent text, model text, revert text,
    time_created integer NOT NULL, time_updated integer NOT NULL"""
_ROW = "session_id text NOT NULL, time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL"
_BOTH = f"""
    CREATE TABLE IF NOT EXISTS credential (id text PRIMARY KEY, value text);
    CREATE TABLE IF NOT EXISTS event_sequence (aggregate_id text PRIMARY KEY, seq integer NOT NULL, owner_id text);
    CREATE TABLE IF NOT EXISTS session_message (id text PRIMARY KEY, type text, seq integer, {_ROW});
    CREATE UNIQUE INDEX IF NOT EXISTS by_seq ON session_message (session_id, seq);
    CREATE INDEX IF NOT EXISTS by_time ON session_message (session_id, time_created, id);"""
_SCHEMAS = {
    1: f"""CREATE TABLE session ({_SESSION});
        CREATE TABLE message (id text PRIMARY KEY, {_ROW});
        CREATE INDEX in_session ON message (session_id, time_created, id);
        CREATE TABLE part (id text PRIMARY KEY, message_id text NOT NULL, {_ROW});
        CREATE INDEX in_message ON part (message_id, id);""",
    2: f"""CREATE TABLE session_v2 ({_SESSION}, fork_session_id text, time_idle integer, idle_outcome text,
            time_suspended integer);
        CREATE TABLE session_part (message_id text, ordinal integer, type text, call_id text, {_ROW},
            PRIMARY KEY (message_id, ordinal));""",
}


class Database:
    """`age` is how many seconds ago its clock starts. Two that get the same writes and `start` come out the same."""

    def __init__(self, home, name=".local/share/opencode/opencode.db", age=0, start=None):
        self.path = home / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.clock = start or int((time.time() - age - 60) * 1000)
        self.counting = True
        """Releases before the counter leave `event_sequence` empty."""
        self.after_write = lambda: None
        self._serial = itertools.count(1)
        self._generations = set()

    def now(self):
        self.clock += 7
        return self.clock

    def name(self, prefix):
        return f"{prefix}_{next(self._serial):012x}abcdefghijklmn"

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.row_factory = sqlite3.Row
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        return closing(connection)

    def run(self, sql, *values):
        with self.connect() as connection:
            return [dict(row) for row in connection.execute(sql, values)]

    def install(self, generation):
        if generation not in self._generations:
            self._generations.add(generation)
            with self.connect() as connection:
                connection.executescript(_BOTH + _SCHEMAS[generation])

    def write(self, session, table, **row):
        """Inserts the row, or updates it, and counts an event for the session."""
        row = {"time_created": self.now(), "time_updated": self.clock} | row
        row = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in row.items()}
        updates = ", ".join(f"{name} = excluded.{name}" for name in row if name != "time_created")
        upsert = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        with self.connect() as connection:
            connection.execute("BEGIN")
            connection.execute(f"{upsert} ON CONFLICT DO UPDATE SET {updates}", list(row.values()))
            if self.counting:
                count = "INSERT INTO event_sequence VALUES (?, 0, NULL) ON CONFLICT DO UPDATE SET seq = seq + 1"
                connection.execute(count, [session])
            connection.execute("COMMIT")
        self.after_write()

    def session(self, generation, **details):
        return {1: First, 2: Second}[generation](self, **details)

    def migrate(self):
        """As 2.x does on its first start. Returns the sessions by id, to be carried on in 2.x."""
        self.install(2)
        return {row["id"]: Second.migrated(self, row) for row in self.run("SELECT * FROM session")}


class Session:
    def __init__(self, database, parent=None, cwd=None, title="Tidy the cart", agent=None, **columns):
        database.install(self.generation)
        self.database, self.parent, self.root = database, parent, parent.root if parent else self
        self.id = columns.pop("id", None) or database.name("ses")
        self.cwd = cwd or (parent.cwd if parent else "/work/app")
        self.spent = [0, 0]
        self.row = {"id": self.id, "parent_id": parent and parent.id, "directory": self.cwd}
        self.update(title=title, agent=agent, **columns)

    def update(self, **columns):
        self.row |= columns
        self.database.write(self.id, self.table, **self.row)

    def spend(self):
        size = self.database.clock % 90
        self.spent = [self.spent[0] + 1130 + size, self.spent[1] + 15 + size]
        return {"input": 1000 + size, "output": 10 + size, "reasoning": 5, "cache": {"read": 100, "write": 30}}

    def revert(self, prompt):
        """As `/undo` does, or with None as `/redo` does."""
        self.update(revert=prompt and {"messageID": prompt, "diff": "-old"})
        return self

    def commit_revert(self):
        """As the next prompt does."""
        table = "message" if self.generation == 1 else "session_message"
        first = self.row["revert"]["messageID"]
        self.database.run(f"DELETE FROM {table} WHERE session_id = ? AND id >= ?", self.id, first)
        self.database.after_write()
        return self.revert(None)

    def work(self, tool="read", **given):
        self.begin().result(self.call(tool, **given or {"path": "cart.py"}), "def total(): ...")
        return self.finish("tool-calls")

    def answer(self, text="Done."):
        return self.begin().say(text).finish("stop").idle()

    def turn(self, answer="Done.", prompt="Look at the cart."):
        return self.ask(prompt).work().answer(answer)

    def delegate(self, answer="Child done.", **details):
        """A whole step that runs one child."""
        child = self.begin().spawn(**details).work().answer(answer)
        self.collect(child).finish("tool-calls")
        return child


class First(Session):
    generation, table = 1, "session"

    def message(self, name, data):
        self.database.write(
            self.id, "message", id=name, session_id=self.id, time_created=data["time"]["created"], data=data
        )

    def part(self, data, name=None, message=None):
        name = name or self.database.name("prt")
        self.database.write(
            self.id, "part", id=name, message_id=message or self.reply_id, session_id=self.id, data=data
        )
        return name

    def ask(self, text="Look at the cart.", *more_parts):
        self.prompt_id = self.database.name("msg")
        self.prompt = {"role": "user", "agent": self.row["agent"] or "build", "time": {"created": self.database.now()}}
        self.message(self.prompt_id, self.prompt)
        for part in [*[{"type": "text", "text": text}] * bool(text), *more_parts]:
            self.part(part, message=self.prompt_id)
        return self

    def begin(self, step=True, **info):
        self.reply_id, self.calls = self.database.name("msg"), {}
        self.reply = {"role": "assistant", "parentID": self.prompt_id, "agent": self.row["agent"] or "build"} | info
        self.reply |= {"modelID": "small", "path": {"cwd": self.cwd}, "time": {"created": self.database.now()}}
        self.message(self.reply_id, self.reply)
        if step:
            self.part({"type": "step-start"})
        return self

    def say(self, text, kind="text", meanwhile=lambda: None):
        start = self.database.now()
        name = self.part({"type": kind, "text": "", "time": {"start": start}})
        meanwhile()
        self.part({"type": kind, "text": text, "time": {"start": start, "end": self.database.now()}}, name)
        return self

    def call(self, tool, **given):
        call = self.database.name("call")
        part = {"type": "tool", "tool": tool, "callID": call, "state": {"status": "pending", "input": {}, "raw": ""}}
        self.calls[call] = self.part(part), part
        self._state(call, status="running", input=given, time={"start": self.database.now()})
        return call

    def progress(self, call, **metadata):
        self._state(call, metadata=metadata, time={"start": self.database.now()})

    def result(self, call, output, status="completed", **metadata):
        if metadata:
            self.progress(call, **metadata)
        times = self.calls[call][1]["state"]["time"] | {"end": self.database.now()}
        self._state(call, status=status, time=times, **{"error" if status == "error" else "output": output})
        return self

    def _state(self, call, **changes):
        name, part = self.calls[call]
        part["state"] |= changes
        self.part(part, name)

    def finish(self, reason, error=None):
        if reason:
            self.reply |= {"finish": reason, "tokens": self.spend()}
            self.part({"type": "step-finish", "reason": reason, "tokens": self.reply["tokens"]})
        if error:
            name = "MessageAbortedError" if error == "aborted" else "APIError"
            self.reply["error"] = {"name": name, "data": {"message": error}}
        self.reply["time"]["completed"] = self.database.now()
        self.message(self.reply_id, self.reply)
        self.message(self.prompt_id, self.prompt | {"summary": {"diffs": [self.reply_id]}})
        return self

    def idle(self, outcome="succeeded"):
        return self

    def spawn(self, title="Audit: part one", prompt="Check the totals.", agent="general"):
        call = self.call("task", description=title, prompt=prompt, subagent_type=agent)
        child = First(self.database, self, title=f"{title} (@{agent} subagent)", agent=agent)
        child.call_id = call
        self.progress(call, sessionId=child.id)
        return child.ask(prompt)

    def carry_on(self, child):
        call = self.call("task", description="More", prompt="Go on.", task_id=child.id)
        self.progress(call, sessionId=child.id)
        child.turn("More done.", "Go on.")
        return self.result(call, "More done.")

    def collect(self, child):
        return self.result(child.call_id, "reported")

    def fork(self, cwd=None):
        fork = First(self.database, cwd=cwd or self.cwd, title=f"{self.row['title']} (fork #1)")
        for row in self.database.run("SELECT * FROM message WHERE session_id = ? ORDER BY time_created", self.id):
            name = self.database.name("msg")
            fork.message(name, json.loads(row["data"]))
            for part in self.database.run("SELECT data FROM part WHERE message_id = ? ORDER BY id", row["id"]):
                fork.part(json.loads(part["data"]), message=name)
        return fork


class Second(Session):
    generation, table = 2, "session_v2"
    seq = 0

    def message(self, kind, data, name=None):
        if not name:
            name, self.seq = self.database.name("msg"), self.seq + 3
        data.setdefault("time", {"created": self.database.now()})
        seq = data.setdefault("_seq", self.seq)
        stored = {key: value for key, value in data.items() if key != "_seq"}
        row = {"id": name, "session_id": self.id, "type": kind, "seq": seq, "time_created": data["time"]["created"]}
        self.database.write(self.id, "session_message", **row, data=stored)
        return name

    def ask(self, text="Look at the cart."):
        self.update(time_suspended=self.database.now())
        self.prompt_id = self.message("user", {"text": text})
        return self

    def begin(self):
        self.reply = {"agent": self.row["agent"] or "build", "model": {"id": "small", "providerID": "p"}, "content": []}
        self.reply_id, self.calls = self.message("assistant", self.reply), {}
        return self

    def save(self):
        self.message("assistant", self.reply, self.reply_id)
        return self

    def say(self, text, kind="text", meanwhile=lambda: None):
        self.reply["content"].append(item := {"type": kind, "text": ""})
        self.save()
        meanwhile()
        item["text"] = text
        return self.save()

    def call(self, tool, **given):
        call = self.database.name("call")
        item = {"type": "tool", "id": call, "name": tool, "time": {"created": self.database.now()}}
        self.reply["content"].append(item)
        self.calls[call] = item
        for state in ({"status": "streaming", "input": '{"'}, {"status": "running", "input": given, "metadata": {}}):
            item["state"] = state
            self.save()
        return call

    def progress(self, call, **metadata):
        self.calls[call]["state"]["metadata"] = metadata
        self.save()

    def result(self, call, output, status="completed", **metadata):
        ending = (
            {"error": {"message": output}} if status == "error" else {"content": [{"type": "text", "text": output}]}
        )
        self.calls[call]["state"] |= {"status": status, "metadata": metadata} | ending
        self.calls[call]["time"]["completed"] = self.database.now()
        return self.save()

    def finish(self, reason, error=None):
        self.reply |= {"finish": reason, "tokens": self.spend()} if reason else {"finish": "error"}
        if error:
            self.reply["error"] = {"type": "aborted" if error == "aborted" else "provider.error", "message": error}
        self.reply["time"]["completed"] = self.database.now()
        return self.save()

    def idle(self, outcome="succeeded"):
        self.message("idle", {"outcome": outcome})
        self.update(time_suspended=None, time_idle=self.database.clock, idle_outcome=outcome)
        return self

    def spawn(self, title="Audit: part one", prompt="Check the totals.", agent="general"):
        call = self.call("subagent", description=title, prompt=prompt, agent=agent)
        child = Second(self.database, self, title=title, agent=agent)
        child.call_id = call
        return child.ask(f"You are a subagent spawned by another session.\n{prompt}")

    def carry_on(self, child):
        call = self.call("subagent", description="More", prompt="Go on.", sessionID=child.id)
        child.turn("More done.", "Go on.")
        return self.result(call, "More done.", sessionID=child.id)

    def collect(self, child):
        return self.result(child.call_id, "reported", sessionID=child.id)

    def fork(self, cwd=None):
        fork = Second(self.database, cwd=cwd or self.cwd, fork_session_id=self.id)
        stem, fork.seq = self.database.name("msg"), self.seq
        for row in self.database.run("SELECT * FROM session_message WHERE session_id = ? ORDER BY seq", self.id):
            self.database.write(
                fork.id, "session_message", **row | {"id": f"{stem}_{row['seq']}", "session_id": fork.id}
            )
        return fork

    @classmethod
    def migrated(cls, database, old):
        """Each session is copied in one transaction, so nobody gets to look in between."""
        watcher, database.after_write = database.after_write, lambda: None
        kept = {name: old[name] for name in ("id", "title", "agent", "parent_id", "time_created")}
        session = cls(database, cwd=old["directory"], **kept)
        for row in database.run("SELECT * FROM message WHERE session_id = ? ORDER BY time_created", old["id"]):
            stored = database.run("SELECT data FROM part WHERE message_id = ? ORDER BY id", row["id"])
            for name, kind, data in _restated(
                row["id"], json.loads(row["data"]), [json.loads(p["data"]) for p in stored]
            ):
                session.seq += 1
                copy = {"id": name, "type": kind, "seq": session.seq, "data": data}
                database.write(session.id, "session_message", **row | copy)
        database.run("UPDATE event_sequence SET seq = ? WHERE aggregate_id = ?", session.seq, session.id)
        database.after_write = watcher
        return session


def _restated(name, info, parts):
    time = info["time"]
    if info["role"] == "user":
        for kind, flag, under in (("user", None, name), ("synthetic", True, f"{name[:16]}splitoffprompt")):
            if texts := [part["text"] for part in parts if part["type"] == "text" and part.get("synthetic") is flag]:
                yield under, kind, {"text": "\n\n".join(texts), "time": time}
    elif not any("command" in part["state"]["input"] for part in parts if part.get("tool") == "task"):
        content = [_restated_part(part) for part in parts if part["type"] in ("text", "reasoning", "tool")]
        kept = {key: info[key] for key in ("agent", "finish", "tokens") if key in info}
        yield name, "assistant", kept | {"model": {"id": info["modelID"]}, "content": content, "time": time}


def _restated_part(part):
    if part["type"] != "tool":
        return {"type": part["type"], "text": part["text"]}
    old = part["state"]
    state = {"status": "error", "input": old["input"], "metadata": old.get("metadata"), "error": {"message": "cut off"}}
    if old["status"] == "completed":
        state |= {"status": "completed", "error": None, "content": [{"type": "text", "text": old["output"]}]}
    times = {"created": old["time"]["start"], "completed": old["time"].get("end")}
    return {"type": "tool", "id": part["callID"], "name": part["tool"], "state": state, "time": times}
