"""A made-up registry in the shape that cmuxlayer writes, and its traces in the agents' own transcripts."""

import json
import os
import shutil
import uuid

from transcripts import ClaudeSession, CodexThread, Writer, line_of

PROGRAMS = {"claude": ClaudeSession, "codex": CodexThread}


class Registry(Writer):
    def __init__(self, home, age=None, on_write=lambda: None):
        super().__init__(home, None, None, age)
        self.folder, self.on_write, self.entries = home / ".local/state/cmux-agents", on_write, {}
        self.path, self.index = self.folder / "events.jsonl", self.folder / "surface-session-index.json"

    def rewrite(self, path, document):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.tmp")
        draft.write_text(json.dumps(document, indent=2))
        os.utime(draft, (self.now() / 1000,) * 2)
        draft.replace(path)
        self.on_write()

    def log(self, agent, **fields):
        self.append(line_of({"ts": self.stamp(), "agent_id": agent.id} | fields)).on_write()

    def pane(self, name="shopClaude", cli="claude", surface=None, **fields):
        """One that was discovered. With no name, its first record."""
        surface = surface or str(uuid.uuid4()).upper()
        found = {"surface_provenance": "unknown", "role": "orchestrator", "model": "unknown", "surface_uuid": surface}
        found["task_summary"] = "(resync-repaired)" if name else "(auto-discovered)"
        return Agent(self, name or f"auto-{cli}-{surface}", cli, found | fields)

    def worker(self, parent=None, cli="codex", name=None, **fields):
        spawned = {"surface_provenance": "cmuxlayer_spawn", "role": "worker", "model": cli, "launch_cwd": self.cwd}
        spawned |= {"task_summary": "fix: retry", "boot_prompt_text": "Fix the retry."}
        spawned |= {"parent_agent_id": parent and parent.id, "surface_uuid": str(uuid.uuid4()).upper()}
        return Agent(self, name or f"shop{cli.title()}-{uuid.uuid4().hex[:8]}", cli, spawned | fields)


class Agent:
    def __init__(self, registry, name, cli, fields):
        self.registry, self.id, self.cli = registry, name, cli
        self.record = {"agent_id": name, "cli": cli, "state": "working", "cli_session_id": None, "version": 0}
        self.record |= {"parent_agent_id": None, "created_at": registry.stamp()} | fields
        self.update(event="created", source="writeState")

    @property
    def path(self):
        return self.registry.folder / self.id / "state.json"

    def update(self, event="transition", source="updateRecord", **fields):
        """With no fields, a heartbeat."""
        registry = self.registry
        self.record |= fields | {"version": self.record["version"] + 1, "updated_at": registry.stamp()}
        registry.rewrite(self.path, self.record)
        if self.record["cli_session_id"]:
            registry.entries[self.id] = {key: self.record[key] for key in ("agent_id", "cli_session_id", "updated_at")}
            registry.rewrite(registry.index, {"version": 1, "by_agent_id": registry.entries})
        registry.log(self, event=event, source=source, to_state=self.record["state"])
        return self

    def remove(self):
        shutil.rmtree(self.path.parent)
        self.registry.log(self, event="removed", source="removeState")
        return self

    def rename(self, name, **fields):
        former = self.id
        shutil.rmtree(self.path.parent)
        self.id = name
        return self.update(source=f"renameState:{former}", agent_id=name, **fields)

    def halt(self, kind="agent_halt_escalation", **fields):
        self.registry.log(self, event_type=kind, parent_agent_id=self.record["parent_agent_id"], **fields)
        return self

    @property
    def contract(self):
        return f"cmuxlayer contract for {self.id}: Read and follow /home/me/.cmux/agents/{self.id}/contract.md"

    def start(self, recorded=True, contract=True):
        """Its program's session, in mid-turn."""
        tail = f"\n\n{self.contract}" if contract and self.record["surface_provenance"] != "unknown" else ""
        session = PROGRAMS[self.cli](self.registry.home, age=self.registry.age).ask(f"Fix the retry.{tail}")
        self.registry.on_write()
        if recorded:
            self.update(cli_session_id=session.id)
        return session

    def receipt(self, **fields):
        reply = {"ok": True, "retry_count": 0, "agent_id": self.id, "surface_id": "surface:3", "type": "agent"}
        return json.dumps(reply | {"parent_agent_id": self.record["parent_agent_id"]} | fields)


def use(session, output, tool="spawn_agent", server="cmuxlayer", **given):
    """An MCP call and its result, in either program's transcript. Returns the call's id."""
    if isinstance(session, ClaudeSession):
        call = session.use(f"mcp__{server}__{tool}", **given)
        session.result(call, output)
        return call
    call = f"call{uuid.uuid4().hex[:8]}"
    session.item("function_call", name=tool, namespace=f"mcp__{server}", call_id=call, arguments=json.dumps(given))
    session.item("function_call_output", call_id=call, output=f"Wall time: 0.6 seconds\nOutput:\n{output}")
    return call


def run_cell(thread, code, *printed):
    call = f"call{uuid.uuid4().hex[:8]}"
    output = [{"type": "input_text", "text": text} for text in ("Script completed\nOutput:\n", *printed)]
    thread.item("custom_tool_call", name="exec", call_id=call, input=code)
    thread.item("custom_tool_call_output", call_id=call, output=output)
    return call
