"""Small transcripts in the shapes that GitHub Copilot CLI writes."""

import uuid
from collections import Counter

from transcripts import Writer, line_of


class CopilotAgent(Writer):
    """A child writes to its root's file. With `legacy`, the events are those of 1.0.60."""

    def __init__(self, home, parent=None, *, cwd=None, age=None, legacy=False, call=None):
        super().__init__(home, parent, cwd, age)
        self.legacy, self.call = parent.legacy if parent else legacy, call
        self.id = call if parent and self.legacy else str(uuid.uuid4())
        self.variable = str(uuid.uuid4()) if parent and not self.legacy else self.root.id
        """What its commands find in `COPILOT_AGENT_SESSION_ID`."""
        self.model, self.totals = "test", {}
        self.path = home / ".copilot/session-state" / self.root.id / "events.jsonl"
        if not parent:
            release = "1.0.60" if legacy else "1.0.102"
            context = {"cwd": self.cwd, "branch": "tidy"}
            fields = {"copilotVersion": release, "startTime": self.stamp(), "context": context}
            self.event("session.start", sessionId=self.id, **fields)

    def event(self, kind, /, **data):
        if self.parent and kind.startswith(("assistant.", "tool.")):
            data["parentToolCallId"] = self.call
        event = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": self.stamp()}
        event |= {"parentId": str(uuid.uuid4())} | ({"agentId": self.id} if self.parent else {})
        return self.append(line_of(event))

    def name(self, title):
        self.path.with_name("workspace.yaml").write_text(f"id: {self.id}\ncwd: {self.cwd}\nname: {title}\n")
        return self

    def ask(self, prompt="Tidy the app.", **fields):
        return self.event("user.message", content=prompt, transformedContent=f"<now/>{prompt}", **fields)

    def say(self, text, *requests, **fields):
        taken, given = self.spend()
        self.event("assistant.turn_start")
        self.root.totals.setdefault(self.model, Counter()).update(inputTokens=taken, outputTokens=given)
        if self.legacy:
            fields["outputTokens"] = given
        else:
            usage = {"inputTokens": taken, "outputTokens": given, "accounting": {"sourceSessionId": self.variable}}
            self.event("session.usage_record", usage=usage)
        return self.event("assistant.message", content=text, model=self.model, toolRequests=list(requests), **fields)

    def use(self, tool, call=None, **arguments):
        call = call or f"call_{uuid.uuid4().hex[:12]}"
        self.say("", {"toolCallId": call, "name": tool, "arguments": arguments})
        self.event("tool.execution_start", toolCallId=call, toolName=tool, arguments=arguments)
        return call

    def result(self, call, output, success=True, **fields):
        self.event("tool.execution_complete", toolCallId=call, success=success, result={"content": output}, **fields)
        return self.event("assistant.turn_end")

    def work(self, output="ok"):
        return self.result(self.use("view", path="app.py"), output)

    def answer(self, text="Done."):
        return self.say(text).event("assistant.turn_end")

    def spawn(self, prompt="Check the app.", call=None, background=False):
        call = self.use("task", call, description="Check: app", prompt=prompt, agent_type="explore")
        if background:
            self.result(call, "Agent started in background.")
        child = CopilotAgent(self.home, self, call=call)
        above = {"parentId": self.id} if self.parent and not self.legacy else {}
        child.event("subagent.started", toolCallId=call, agentName="explore", **above)
        return child if self.legacy else child.ask(prompt, source=f"agent-{self.id}")

    def report(self, ending="subagent.completed", **fields):
        self.event(ending, toolCallId=self.call, totalTokens=99_999, **fields)
        self.parent.result(self.call, "The child has ended.")
        return self

    def shut_down(self):
        totals = {model: {"usage": usage} for model, usage in self.totals.items()}
        return self.event("session.shutdown", shutdownType="routine", modelMetrics=totals)

    def resume(self, afresh=False):
        """Some releases start their totals `afresh` in each process."""
        if afresh:
            self.totals.clear()
        return self.event("session.resume")

    def fork(self, **options):
        fork = CopilotAgent(self.home, **options)
        fork.append(b"".join(map(line_of, self.records()[1:])))
        self.event("session.info", infoType="fork", message=f"Forked this session into {fork.id}.")
        return fork.event("session.info", infoType="fork", message=f'Forked from "Tidy" ({self.id}) as {fork.id}.')
