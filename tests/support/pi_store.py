"""Small sessions in the shapes that Pi and OMP write."""

import itertools
import re
import uuid

from transcripts import Writer, line_of

_serial = itertools.count(1)


class PiSession(Writer):
    def __init__(self, home, *, cwd=None, age=None, name=None, folder=None, path=None, origin=None, **header):
        """With `version=1`, entries have no ids."""
        super().__init__(home, None, cwd, age)
        self.id = name or str(uuid.UUID(int=self.now() << 80 | 7 << 76 | 2 << 62 | next(_serial)))
        self.leaf, self.version, began = None, header.get("version", 3), self.stamp()
        folder = folder or home / f".pi/agent/sessions/--{self.cwd[1:].replace('/', '-')}--"
        self.path = path or folder / f"{re.sub('[:.]', '-', began)}_{self.id}.jsonl"
        if origin and not {"parentSession", "branchedFrom"} & header.keys():
            header["parentSession"] = str(origin.path)
        first = {"type": "session", "version": 3, "id": self.id, "timestamp": began, "cwd": self.cwd} | header
        self.append(line_of(first) + b"".join(map(line_of, origin.records()[1:] if origin else ())))

    def stamp(self):
        return super().stamp().replace("+00:00", "Z")

    def child(self, name, **options):
        """As OMP keeps one."""
        return PiSession(self.home, path=self.path.with_suffix("") / f"{name}.jsonl", age=self.age, **options)

    def put(self, kind, /, **fields):
        before, self.leaf = self.leaf, f"{next(_serial):08x}"
        tree = {"id": self.leaf, "parentId": before} if self.version > 1 else {}
        return self.append(line_of({"type": kind, **tree, "timestamp": self.stamp(), **fields}))

    def message(self, role, content, **fields):
        return self.put("message", message={"role": role, "content": content, "timestamp": self.now(), **fields})

    def usage(self):
        taken, output = self.spend()
        return {"input": taken - 900, "cacheRead": 700, "cacheWrite": 200, "output": output}

    def respond(self, stop, *blocks, **fields):
        return self.message("assistant", blocks, model="pi-test", stopReason=stop, usage=self.usage(), **fields)

    def ask(self, prompt="Tidy the app."):
        return self.message("user", [{"type": "text", "text": prompt}])

    def use(self, tool, **arguments):
        call = f"call{next(_serial)}"
        self.respond("toolUse", {"type": "toolCall", "id": call, "name": tool, "arguments": arguments})
        return call

    def result(self, call, output="ok", tool="bash", **fields):
        return self.message("toolResult", [{"type": "text", "text": output}], toolCallId=call, toolName=tool, **fields)

    def work(self, output="ok"):
        return self.result(self.use("bash", command="make"), output)

    def answer(self, text="Done."):
        return self.respond("stop", {"type": "text", "text": text})

    def migrate(self):
        """As loading a file of the first format does."""
        header, *entries = self.records()
        self.path.write_bytes(line_of(header | {"version": 3}))
        for entry in entries:
            before, self.leaf = self.leaf, f"{next(_serial):08x}"
            if entry.get("message", {}).get("role") == "hookMessage":
                entry["message"]["role"] = "custom"
            self.append(line_of(entry | {"id": self.leaf, "parentId": before}))
        self.version = 3
        return self
