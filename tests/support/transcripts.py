"""Small transcripts in the shapes that Codex and Claude Code write."""

import itertools
import json
import os
import time
import uuid
from datetime import UTC, datetime

_serial = itertools.count(1)
DAY = 86_400


def line_of(record):
    return json.dumps(record, ensure_ascii=False).encode() + b"\n"


class Writer:
    """`age` is how many seconds ago the session began. Its file has the time of its last record."""

    latest = 0

    def __init__(self, home, parent, cwd, age):
        self.home, self.parent = home, parent
        self.root = parent.root if parent else self
        self.cwd = cwd or (parent.cwd if parent else "/work/app")
        self.age = parent.age if parent and age is None else DAY if age is None else age
        self.spent = [0, 0]

    def now(self):
        """Strictly rising across all writers, so that ids and records sort in the order they were made."""
        Writer.latest = max(Writer.latest + 1, int(time.time() * 1000))
        return Writer.latest - self.age * 1000

    def stamp(self):
        return datetime.fromtimestamp(self.now() / 1000, UTC).isoformat(timespec="milliseconds")

    def append(self, data):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(data)
        if self.age:
            os.utime(self.path, (self.now() / 1000,) * 2)
        return self

    def records(self):
        return [json.loads(line) for line in self.lines()]

    def lines(self):
        return self.path.read_text().splitlines()

    def spend(self):
        cost = 1000 + next(_serial), 10 + next(_serial) % 90
        self.spent = [self.spent[0] + cost[0], self.spent[1] + cost[1]]
        return cost

    def turn(self, answer="Done."):
        return self.ask().work().answer(answer)


class CodexThread(Writer):
    def __init__(self, home, parent=None, *, cwd=None, age=None, legacy=False, origin=None, **header):
        """`legacy` leaves out all that old releases lack: the root's id, items' ids and usage records."""
        super().__init__(home, parent, cwd, age)
        self.legacy, self.total = legacy, list(origin.total) if origin else [0, 0]
        self.id = header.pop("id", None) or self.fresh_id()
        self.depth = parent.depth + 1 if parent else 0
        self.path = home / f".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{self.id}.jsonl"
        meta = {"id": self.id, "cwd": self.cwd, "source": "cli"} | ({} if legacy else {"session_id": self.root.id})
        if parent:
            spawn = {"parent_thread_id": parent.id, "depth": self.depth, "agent_nickname": "Kit", "agent_role": "scout"}
            meta["source"] = {"subagent": {"thread_spawn": spawn}}
            self.call = parent.spawn(self)
        self.put("session_meta", meta | ({"forked_from_id": origin.id} if origin else {}) | header)
        for record in origin.records() if origin else ():
            if record["type"] != "token_usage_record":
                self.put(record["type"], record["payload"])

    def fresh_id(self):
        return str(uuid.UUID(int=self.now() << 80 | 7 << 76 | 2 << 62 | next(_serial)))

    def put(self, kind, payload):
        return self.append(line_of({"timestamp": self.stamp(), "type": kind, "payload": payload}))

    def event(self, kind, /, **fields):
        return self.put("event_msg", {"type": kind, **fields})

    def item(self, kind, **fields):
        return self.put(
            "response_item", {"type": kind, **({} if self.legacy else {"id": f"i{next(_serial)}"}), **fields}
        )

    def message(self, role, text, **fields):
        return self.item("message", role=role, content=[{"type": "text", "text": text}], **fields)

    def bill(self, count=True):
        cost = self.spend()
        self.total = [self.total[0] + cost[0], self.total[1] + cost[1]]
        last, total = ({"input_tokens": pair[0], "output_tokens": pair[1]} for pair in (cost, self.total))
        if not self.legacy:
            self.put("token_usage_record", {"response_id": f"r{next(_serial)}", "usage": last})
        for _ in range(2 if count else 0):  # Codex repeats this line.
            self.event("token_count", info={"last_token_usage": last, "total_token_usage": total})
        return self

    def ask(self, prompt="Tidy the app."):
        self.event("task_started", turn_id=self.fresh_id())
        return self.put("turn_context", {"cwd": self.cwd, "model": "gpt-test"}).message("user", prompt)

    def shell(self, script):
        call = f"call{next(_serial)}"
        self.item("function_call", name="shell", call_id=call, arguments=json.dumps({"cmd": script}))
        return call

    def result(self, call, output):
        return self.item("function_call_output", call_id=call, output=output)

    def work(self, output="ok"):
        return self.result(self.shell("make"), output).bill()

    def answer(self, text="Done."):
        self.message("assistant", text, phase="final_answer").event("agent_message", message=text).bill()
        return self.event("task_complete", last_agent_message=text)

    def spawn(self, child):
        call = f"call{next(_serial)}"
        self.item("function_call", name="spawn_agent", call_id=call, arguments="{}")
        if self.legacy:
            self.item("function_call_output", call_id=call, output=json.dumps({"agent_id": child.id}))
        else:
            activity = {"type": "SubAgentActivity", "kind": "started", "id": call, "agent_thread_id": child.id}
            self.event("item_completed", item=activity)
        return call


class ClaudeSession(Writer):
    def __init__(self, home, parent=None, *, cwd=None, age=None, name=None, sidecar=("toolUseId", "parentAgentId")):
        """`sidecar` lists which of the linking keys this release writes; None means no sidecar at all."""
        super().__init__(home, parent, cwd, age)
        self.last, project = None, home / ".claude/projects/-work-app"
        if not parent:
            self.id = name or str(
                uuid.UUID(int=next(_serial) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % (1 << 128), version=4)
            )
            self.path = project / f"{self.id}.jsonl"
            return
        self.id = name or f"a{next(_serial) * 0x9E3779B97F4A7C15 % (1 << 64):016x}"
        self.path = project / self.root.id / f"subagents/agent-{self.id}.jsonl"
        self.call = parent.use("Agent", description="Scout ahead", prompt="Tidy the app.", subagent_type="scout")
        if sidecar is not None:
            links = {"toolUseId": self.call, "parentAgentId": parent.id if parent.parent else None}
            meta = {"agentType": "scout", "description": "Scout ahead"} | {k: links[k] for k in sidecar if links[k]}
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.with_suffix(".meta.json").write_text(json.dumps(meta))

    def record(self, kind, **fields):
        before, self.last = self.last, f"u{next(_serial)}"
        common = {"parentUuid": before, "isSidechain": bool(self.parent), "type": kind, "uuid": self.last}
        common |= {"agentId": self.id} if self.parent else {}
        return common | {"sessionId": self.root.id, "cwd": self.cwd, "timestamp": self.stamp()} | fields

    def put(self, kind, **fields):
        return self.append(line_of(self.record(kind, **fields)))

    def response(self, block, stop):
        cost = self.spend()
        usage = {"input_tokens": 5, "cache_read_input_tokens": cost[0] - 5, "output_tokens": cost[1]}
        message = {"id": f"msg{next(_serial)}", "model": "claude-test", "stop_reason": stop, "usage": usage}
        return self.record("assistant", message=message | {"content": [block]})

    def saying(self, text):
        """An answer's line, not yet written."""
        return line_of(self.response({"type": "text", "text": text}, "end_turn"))

    def ask(self, prompt="Tidy the app.", **fields):
        return self.put("user", message={"content": prompt}, **fields)

    def use(self, tool, **given):
        call = f"toolu{next(_serial)}"
        self.append(line_of(self.response({"type": "tool_use", "id": call, "name": tool, "input": given}, "tool_use")))
        return call

    def result(self, call, output, **details):
        block = {"type": "tool_result", "tool_use_id": call, "content": output}
        return self.put("user", message={"content": [block]}, toolUseResult=details)

    def shell(self, script, **options):
        return self.use("Bash", command=script, **options)

    def work(self, output="ok"):
        return self.result(self.shell("make"), output)

    def answer(self, text="Done."):
        return self.append(self.saying(text))

    def report(self):
        """The parent gets this child's result."""
        self.parent.result(self.call, "Done.", agentId=self.id, status="completed")
        return self

    def fork(self, marked, **options):
        copy = ClaudeSession(self.home, **options)
        copy.append(line_of({"type": "queue-operation", "timestamp": copy.stamp()}))
        for record in self.records():
            mark = {"requestSessionId": self.id} if marked and record["type"] == "assistant" else {}
            copy.append(line_of(record | {"sessionId": copy.id} | mark))
        return copy


BOTH = (CodexThread, ClaudeSession)


def lineage(writer, home, **options):
    """A root, its child and its grandchild, all finished."""
    root = writer(home, **options).ask()
    child = writer(home, root).ask()
    grandchild = writer(home, child).turn()
    return root.answer(), child.answer(), grandchild


def tokens(session):
    return [session["input_tokens"], session["output_tokens"]]
