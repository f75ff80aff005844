"""Small transcripts in the shapes that Gemini CLI writes."""

import json
import os
import uuid
from hashlib import sha256

from transcripts import Writer, line_of

CONTEXT = "<session_context>\n- **Workspace Directories:**\n{}- **Directory Structure:**\n</session_context>"


def response_to(call, **response):
    return {"functionResponse": {"id": call["id"], "name": call["name"], "response": response}}


class GeminiChat(Writer):
    """With `whole`, it is one `.json` as in 0.37: calls are written once they end, and none names its child."""

    on_write = None
    """Called after each write of any chat."""

    def __init__(self, home, parent=None, *, cwd=None, age=None, name=None, whole=False, stem=None, **header):
        super().__init__(home, parent, cwd, age)
        self.whole = parent.whole or whole if parent else whole
        self.id = name or (uuid.uuid4().hex[:6] if parent and self.whole else str(uuid.uuid4()))
        self.project = home / ".gemini/tmp" / os.path.basename(self.cwd)
        self.project.mkdir(parents=True, exist_ok=True)
        (self.project / ".project_root").write_text(self.cwd)
        stem = stem or (f"{parent.id}/{self.id}" if parent else f"session-2026-01-05T10-00-{self.id[:8]}")
        self.path = self.project / "chats" / f"{stem}.{'json' if self.whole else 'jsonl'}"
        began = self.stamp()
        fields = {"sessionId": self.id, "projectHash": sha256(self.cwd.encode()).hexdigest()}
        fields |= {"startTime": began, "lastUpdated": began, "kind": "subagent" if parent else "main"} | header
        self.header = {key: value for key, value in fields.items() if value is not None}
        self.messages = {}
        self.put(self.header)

    def put(self, record):
        if "id" in record:
            self.messages[record["id"]] = record
        if self.whole:
            self.header |= record.get("$set", {}) | {"lastUpdated": self.stamp()}
            self.path.unlink(missing_ok=True)
            self.append(json.dumps(self.header | {"messages": list(self.messages.values())}, indent=2).encode())
        else:
            self.append(line_of(record))
        if GeminiChat.on_write:
            GeminiChat.on_write()
        return self

    def message(self, kind, content, **fields):
        self.last = {"id": str(uuid.uuid4()), "timestamp": self.stamp(), "type": kind, "content": content} | fields
        return self.put(self.last).put({"$set": {"lastUpdated": self.stamp()}})

    def context(self, *folders):
        return self.message("user", [{"text": CONTEXT.format("".join(f"  - {folder}\n" for folder in folders))}])

    def ask(self, prompt="Tidy the app."):
        return self.message("user", [{"text": prompt}])

    def say(self, text, **fields):
        taken, given = self.spend()
        tokens = {"input": taken, "output": given - 3, "cached": 100, "thoughts": 3, "total": taken + given}
        return self.message("gemini", text, tokens=tokens, model="gemini-test", **fields)

    def use(self, tool, **args):
        """Adds a call to the last message."""
        call = {"id": f"call_{uuid.uuid4().hex}", "name": tool, "args": args}
        self.last.setdefault("toolCalls", [])
        if not self.whole:
            self.last["toolCalls"].append(call)
            call |= {"status": "scheduled", "timestamp": self.stamp()}
            self.put(self.last)
        self.calling = self.last
        return call

    def result(self, call, output, status="success", **fields):
        call |= {"status": status, "timestamp": self.stamp(), "result": [response_to(call, output=output)]} | fields
        if self.whole:
            self.calling["toolCalls"].append(call)
        self.put(self.calling)
        return self if self.whole or call["name"] == "complete_task" else self.message("user", call["result"])

    def work(self, output="ok"):
        return self.result(self.say("").use("read_file", file_path="app.py"), output)

    def answer(self, text="Done."):
        if not self.parent:
            return self.say(text)
        self.say("")
        if not self.whole:
            self.result(self.use("complete_task", result=text), "Result submitted.")
        return self.put({"$set": {"summary": text[:200]}})

    def spawn(self, prompt="Check the app.", agent="scout", given=None, **options):
        """`given` is the child's prompt, where that is not the call's."""
        self.say("")
        call = (
            self.use(agent, query=prompt) if self.whole else self.use("invoke_agent", agent_name=agent, prompt=prompt)
        )
        child = GeminiChat(self.home, self, **options).ask(given or prompt)
        child.call, child.agent = call, agent
        return child

    def report(self, reason="GOAL"):
        """The parent hears that the child has ended."""
        fields = {} if self.whole else {"agentId": self.id}
        if self.header["sessionId"] != self.parent.id:
            fields["resultDisplay"] = {"isSubagentProgress": True, "state": "completed", "terminateReason": reason}
        output = f"Subagent '{self.agent}' finished.\nTermination Reason: {reason}\nResult:\n"
        self.parent.result(self.call, output, **fields)
        return self

    def upgrade(self):
        """Resume a `.json` with a newer release, which leaves it behind."""
        self.whole, self.path = False, self.path.with_suffix(".jsonl")
        for record in (self.header, *self.messages.values(), {"$set": {"sessionId": self.id}}):
            self.put(record)
        return self
