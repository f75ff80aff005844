"""Write Codex and Claude Code transcripts at their full weight, with every field and duplicate that the programs write.

The tests' own writers leave out whatever kintail ignores, which would flatter it and which the peers cannot read.
Each writer keeps its file open and writes one line at a time, as Codex does. The same seed gives the same bytes.
"""

import base64
import json
import os
import random
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

Json = dict[str, Any]


class Transcript:
    """One session's file, and what an import should find in it."""

    id: str
    path: Path

    def __init__(self, parent: Self | None, rng: random.Random | None, at: datetime | None, cwd: str) -> None:
        self.parent = parent
        self.root: Transcript = parent.root if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.rng: random.Random = rng or (parent.rng if parent else random.Random())
        self.clock: datetime = at or (parent.clock if parent else datetime.now(UTC))
        self.cwd = cwd
        self.lines = self.input_tokens = self.output_tokens = 0

    def open(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.file = self.path.open("ab", buffering=0)

    def write(self, record: Json) -> None:
        self.file.write(json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode() + b"\n")
        self.lines += 1

    def tick(self) -> str:
        self.clock += timedelta(milliseconds=self.rng.randint(1, 20))
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def name(self, prefix: str) -> str:
        return prefix + self.rng.randbytes(12).hex()

    def spend(self) -> tuple[int, int]:
        used = self.rng.randint(2_000, 90_000), self.rng.randint(20, 900)
        self.input_tokens += used[0]
        self.output_tokens += used[1]
        return used

    def close(self) -> None:
        """Close the file, and give it the time of its last record."""
        self.file.close()
        os.utime(self.path, (self.clock.timestamp(),) * 2)

    def truth(self, home: Path) -> Json:
        return {
            "id": self.id,
            "parent": self.parent.id if self.parent else None,
            "verdict": "subagent" if self.parent else "not_subagent",
            "source": str(self.path.relative_to(home)),
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
        }


class Codex(Transcript):
    def __init__(
        self,
        home: Path,
        parent: Self | None = None,
        *,
        rng: random.Random | None = None,
        at: datetime | None = None,
        cwd: str = "/home/dev/shop",
        instructions: str = "Be brief.",
    ) -> None:
        super().__init__(parent, rng, at, cwd)
        self.tick()
        self.id = self.uuid7()
        name = f"{self.clock:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        self.path = home / ".codex/sessions" / name
        self.agent_path: str = f"{parent.agent_path}/w{self.id[-4:]}" if parent else "/root"
        header: Json = {
            "session_id": self.root.id,
            "id": self.id,
            "timestamp": self.tick(),
            "cwd": cwd,
            "originator": "codex-tui",
            "cli_version": "0.177.4",
            "source": "cli",
            "thread_source": "user",
            "model_provider": "openai",
            "base_instructions": {"text": instructions},
            "history_mode": "paginated",
        }
        if parent:
            spawn = {
                "parent_thread_id": parent.id,
                "depth": self.depth,
                "agent_path": self.agent_path,
                "agent_nickname": "Ada",
                "agent_role": None,
            }
            header |= {
                "source": {"subagent": {"thread_spawn": spawn}},
                "thread_source": "subagent",
                "parent_thread_id": parent.id,
                "agent_path": self.agent_path,
                "agent_nickname": "Ada",
                "multi_agent_version": "v2",
            }
            parent.spawned(self)
        self.open()
        self.record("session_meta", header)

    def uuid7(self) -> str:
        millis = int(self.clock.timestamp() * 1000)
        bits = millis << 80 | 7 << 76 | self.rng.getrandbits(12) << 64 | 2 << 62 | self.rng.getrandbits(62)
        return str(uuid.UUID(int=bits))

    def record(self, kind: str, payload: Json) -> None:
        self.write({"timestamp": self.tick(), "ordinal": self.lines, "type": kind, "payload": payload})

    def item(self, item: Json) -> None:
        self.record("event_msg", {"type": "item_completed", "thread_id": self.id, "turn_id": self.turn, "item": item})

    def response(self, payload: Json) -> None:
        passthrough = {"internal_chat_message_metadata_passthrough": {"turn_id": self.turn}}
        self.record("response_item", {"id": self.name("rs_")} | payload | passthrough)

    def usage(self) -> None:
        def counts(read: int, written: int) -> Json:
            return {
                "input_tokens": read,
                "cached_input_tokens": 0,
                "output_tokens": written,
                "reasoning_output_tokens": 0,
                "total_tokens": read + written,
            }

        last = counts(*self.spend())
        total = counts(self.input_tokens, self.output_tokens)
        self.record(
            "token_usage_record",
            {
                "thread_id": self.id,
                "turn_id": self.turn,
                "session_id": self.root.id,
                "response_id": self.name("resp_"),
                "model": "gpt-5.5",
                "usage": last,
                "turn_token_usage": total,
                "thread_token_usage": total,
            },
        )
        self.record(
            "event_msg", {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}
        )

    def ask(self, text: str) -> None:
        self.tick()
        self.turn = self.uuid7()
        self.record("event_msg", {"type": "task_started", "turn_id": self.turn})
        self.record("turn_context", {"turn_id": self.turn, "cwd": self.cwd, "model": "gpt-5.5"})
        self.response({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
        self.item({"type": "UserMessage", "id": self.uuid7(), "content": [{"type": "text", "text": text}]})

    def say(self, text: str, phase: str = "commentary") -> None:
        message = self.name("msg_")
        self.item({"type": "AgentMessage", "id": message, "content": [{"type": "Text", "text": text}], "phase": phase})
        self.response(
            {
                "type": "message",
                "id": message,
                "role": "assistant",
                "phase": phase,
                "content": [{"type": "output_text", "text": text}],
            }
        )

    def step(self, text: str, command: str, output: str) -> None:
        sealed = base64.b64encode(self.rng.randbytes(600)).decode()
        self.response({"type": "reasoning", "summary": [], "content": None, "encrypted_content": sealed})
        self.say(text)
        call = self.name("call_")
        self.response(
            {
                "type": "function_call",
                "name": "exec_command",
                "call_id": call,
                "arguments": json.dumps({"cmd": command}),
            }
        )
        self.item(
            {
                "type": "CommandExecution",
                "id": call,
                "command": ["/bin/bash", "-c", command],
                "status": "completed",
                "aggregated_output": output,
                "exit_code": 0,
            }
        )
        self.response({"type": "function_call_output", "call_id": call, "output": output})
        self.usage()

    def edit(self, path: str, old: str, new: str) -> None:
        call = self.name("call_")
        diff = "\n".join(mark + line for mark, text in (("-", old), ("+", new)) for line in text.split("\n"))
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n{diff}\n*** End Patch"
        change = {"type": "update", "unified_diff": f"@@\n{diff}", "move_path": None}
        output = f"Exit code: 0\nOutput:\nM {path}"
        self.response({"type": "custom_tool_call", "name": "apply_patch", "call_id": call, "input": patch})
        self.item({"type": "FileChange", "id": call, "status": "completed", "changes": {path: change}})
        self.response({"type": "custom_tool_call_output", "call_id": call, "output": output})
        self.usage()

    def spawned(self, child: Self) -> None:
        call = self.name("call_")
        arguments = json.dumps({"message": "Look into it.", "task_name": child.agent_path.rsplit("/", 1)[1]})
        self.response(
            {
                "type": "function_call",
                "name": "spawn_agent",
                "namespace": "collaboration",
                "call_id": call,
                "arguments": arguments,
            }
        )
        self.item(
            {
                "type": "SubAgentActivity",
                "id": call,
                "kind": "started",
                "agent_thread_id": child.id,
                "agent_path": child.agent_path,
            }
        )
        self.response(
            {"type": "function_call_output", "call_id": call, "output": json.dumps({"task_name": child.agent_path})}
        )
        self.usage()

    def finish(self, text: str) -> None:
        self.say(text, "final_answer")
        self.usage()
        self.record("event_msg", {"type": "task_complete", "turn_id": self.turn, "last_agent_message": text})


class Claude(Transcript):
    def __init__(
        self,
        home: Path,
        parent: Self | None = None,
        *,
        rng: random.Random | None = None,
        at: datetime | None = None,
        cwd: str = "/home/dev/shop",
        instructions: str = "Be brief.",
    ) -> None:
        super().__init__(parent, rng, at, cwd)
        self.instructions: str | None = instructions
        self.previous: str | None = None
        project = home / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in cwd)
        if parent:
            self.id = "a" + self.rng.randbytes(8).hex()
            self.path = project / self.root.id / "subagents" / f"agent-{self.id}.jsonl"
            self.call = parent.call_tool(
                "Agent", {"description": "Look into it", "prompt": "Look into it.", "subagent_type": "general-purpose"}
            )
            self.sidecar: Json = {
                "agentType": "general-purpose",
                "description": "Look into it",
                "toolUseId": self.call,
                "spawnDepth": self.depth,
            }
            if parent.parent:
                self.sidecar["parentAgentId"] = parent.id
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.with_suffix(".meta.json").write_text(json.dumps(self.sidecar))
        else:
            self.id = self.uuid4()
            self.path = project / f"{self.id}.jsonl"
        self.open()

    def uuid4(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def record(self, kind: str, fields: Json) -> None:
        head = {"parentUuid": self.previous, "isSidechain": bool(self.parent)}
        head |= {"agentId": self.id} if self.parent else {}
        self.previous = self.uuid4()
        tail = {"uuid": self.previous, "timestamp": self.tick(), "userType": "external", "entrypoint": "cli"}
        tail |= {"cwd": self.cwd, "sessionId": self.root.id, "version": "2.1.358", "gitBranch": "main"}
        self.write(head | {"type": kind} | fields | tail)

    def reply(self, blocks: list[Json], stop: str) -> None:
        """Write one response as a line for each block, each repeating the usage."""
        read, written = self.spend()
        usage = {"input_tokens": 7, "cache_creation_input_tokens": 0, "cache_read_input_tokens": read - 7}
        message = {"id": self.name("msg_"), "type": "message", "role": "assistant", "model": "claude-opus-5"}
        message |= {"stop_reason": stop, "usage": usage | {"output_tokens": written}}
        request = self.name("req_")
        for block in blocks:
            self.record("assistant", {"message": message | {"content": [block]}, "requestId": request})

    def call_tool(self, tool: str, arguments: Json, *before: Json) -> str:
        call = self.name("toolu_")
        self.reply([*before, {"type": "tool_use", "id": call, "name": tool, "input": arguments}], "tool_use")
        return call

    def result(self, call: str, content: str, details: Json) -> None:
        block = {"tool_use_id": call, "type": "tool_result", "content": content}
        self.record("user", {"message": {"role": "user", "content": [block]}, "toolUseResult": details})

    def ask(self, text: str) -> None:
        self.record("user", {"message": {"role": "user", "content": text}})
        if self.instructions:
            self.record("attachment", {"attachment": {"type": "skill_listing", "content": self.instructions}})
            self.instructions = None

    def say(self, text: str) -> None:
        self.reply([{"type": "text", "text": text}], "tool_use")

    def step(self, text: str, command: str, output: str) -> None:
        thought = {"type": "thinking", "thinking": "", "signature": base64.b64encode(self.rng.randbytes(450)).decode()}
        call = self.call_tool("Bash", {"command": command}, thought, {"type": "text", "text": text})
        self.result(call, output, {"stdout": output, "stderr": "", "interrupted": False})

    def edit(self, path: str, old: str, new: str) -> None:
        call = self.call_tool("Edit", {"file_path": path, "old_string": old, "new_string": new})
        details = {"filePath": path, "oldString": old, "newString": new}
        self.result(call, f"The file {path} has been updated.", details)

    def finish(self, text: str) -> None:
        self.reply([{"type": "text", "text": text}], "end_turn")
        if self.parent:
            self.path.with_suffix(".meta.json").write_text(json.dumps(self.sidecar | {"finished": True}))
            self.parent.result(self.call, "Done.", {"status": "completed", "agentId": self.id})


W = TypeVar("W", Codex, Claude)


def asked(session: W) -> W:
    session.ask("Check the cart.")
    return session
