#!/usr/bin/env python3
"""Make a home folder of invented sessions, to show or to try kintail on. It needs only the standard library.

Its writers tell a story, with models, pauses and failures of their own. Those in rig/writers.py only make bulk.

benchmarks/demo_home.py /tmp/demo
env -i HOME=/tmp/demo .venv/bin/kintail import
"""

import argparse
import json
import os
import random
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

OPUS, SONNET, HAIKU, GPT = "claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5", "gpt-5-codex"
MINUTE, DAY = 60, 86_400
FILES = ("checkout/cart.py", "checkout/payments.py", "billing/refunds.py", "billing/webhooks.py", "tests/test_cart.py")
CHORES = (
    ("storefront", "Fix the flaky cart total test"),
    ("warehouse", "Speed up the nightly stock report"),
    ("storefront", "Add address autocomplete to checkout"),
    ("mobile-app", "Find why the order list jumps on refresh"),
    ("warehouse", "Upgrade the database driver"),
    ("storefront", "Audit the cookie banner"),
    ("mobile-app", "Write release notes for 4.2"),
    ("warehouse", "Split the picking service"),
    ("storefront", "Cache product thumbnails"),
)
SUMMARY = """Checkout and refunds now use **payment intents**.

| Part | Result |
|---|---|
| Checkout | Migrated, 48 tests pass |
| Refunds | Migrated, with idempotency keys |
| Webhooks | Migrated on the second try |

Every charge now goes through one function:

```python
def charge(order: Order) -> Intent:
    # A retry must never charge twice.
    return gateway.intents.create(amount=order.total, idempotency_key=f"order-{order.id}")
```

The load test gave no answer, so run `make load` before the release."""

PRICES = """from decimal import Decimal

VAT = Decimal("0.2")


def gross(net):
    return round(net * (1 + VAT), 2)
"""
ROUNDING = (
    ("from decimal import Decimal", "from decimal import ROUND_HALF_UP, Decimal"),
    ("return round(net * (1 + VAT), 2)", 'return (net * (1 + VAT)).quantize(Decimal("0.01"), ROUND_HALF_UP)'),
)
TAX = """

def tax(net):
    return gross(net) - net
"""

chance = random.Random(7)


def stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def fresh_id() -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


def append(path: Path, at: float, record: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")
    os.utime(path, (at, at))


class Claude:
    """A Claude Code session or subagent, with a clock of its own."""

    def __init__(self, home: Path, project: str, at: float, model: str, parent: "Claude | None" = None) -> None:
        self.home, self.project, self.at, self.model, self.parent = home, project, at, model, parent
        self.root: Claude = parent.root if parent else self
        self.id = f"a{chance.getrandbits(64):016x}" if parent else fresh_id()
        name = f"{self.root.id}/subagents/agent-{self.id}" if parent else self.id
        self.path = home / f".claude/projects/-work-{project}/{name}.jsonl"
        self.call, self.last, self.context = "", None, 14_000
        self.cwd: str = parent.cwd if parent else f"/work/{project}"

    def put(self, kind: str, **fields: Any) -> Self:
        self.at += chance.uniform(0.5, 2)
        before, self.last = self.last, fresh_id()
        record = {"type": kind, "uuid": self.last, "parentUuid": before, "isSidechain": bool(self.parent)}
        record |= {"sessionId": self.root.id, "cwd": self.cwd, "timestamp": stamp(self.at)}
        append(self.path, self.at, record | ({"agentId": self.id} if self.parent else {}) | fields)
        return self

    def respond(self, block: dict[str, Any], stop: str) -> Self:
        added = chance.randint(400, 3000)
        usage = {"input_tokens": 4, "cache_read_input_tokens": self.context, "cache_creation_input_tokens": added}
        self.context = min(self.context + added, 150_000)
        message = {"id": f"msg_{fresh_id()}", "model": self.model, "stop_reason": stop, "content": [block]}
        return self.put("assistant", message=message | {"usage": usage | {"output_tokens": chance.randint(90, 900)}})

    def ask(self, prompt: str) -> Self:
        return self.put("user", message={"role": "user", "content": prompt})

    def say(self, text: str, stop: str = "end_turn") -> Self:
        return self.respond({"type": "text", "text": text}, stop)

    def use(self, tool: str, **given: str) -> str:
        call = f"toolu_{chance.getrandbits(80):020x}"
        self.respond({"type": "tool_use", "id": call, "name": tool, "input": given}, "tool_use")
        return call

    def result(self, call: str, output: str, **details: str) -> Self:
        block = {"type": "tool_result", "tool_use_id": call, "content": output}
        return self.put("user", message={"role": "user", "content": [block]}, toolUseResult=details)

    def work(self, minutes: float, pace: float = 25) -> Self:
        until = self.at + minutes * MINUTE
        while self.at < until:
            file = chance.choice(FILES)
            tool, given, output = chance.choice(
                [
                    ("Read", {"file_path": file}, "def total(cart):\n    return sum(line.price for line in cart)"),
                    ("Grep", {"pattern": "charges.create"}, f"{file}:{chance.randint(9, 300)}: charges.create("),
                    ("Edit", {"file_path": file, "old_string": "charges", "new_string": "intents"}, "Updated."),
                    ("Bash", {"command": "pytest -q tests"}, f"{chance.randint(20, 48)} passed in 3.1s"),
                ]
            )
            self.result(self.use(tool, **given), output).at += chance.uniform(0.3, 1.7) * pace
        return self

    def edit(self, file: Path, old: str, new: str) -> Self:
        """Changes the file on disk too."""
        file.write_text(file.read_text().replace(old, new))
        return self.result(self.use("Edit", file_path=str(file), old_string=old, new_string=new), "Updated.")

    def spawn(self, role: str, task: str, model: str = SONNET) -> "Claude":
        call = self.use("Agent", description=task, prompt=f"{task}, and report briefly.", subagent_type=role)
        child = Claude(self.home, self.project, self.at, model, self)
        child.call = call
        child.ask(f"{task}, and report briefly.")
        meta = {"agentType": role, "description": task, "toolUseId": call}
        child.path.with_suffix(".meta.json").write_text(
            json.dumps(meta | ({"parentAgentId": self.id} if self.parent else {}))
        )
        return child

    def wait_for(self, *children: "Claude") -> Self:
        for child in sorted(children, key=lambda child: child.at):
            self.at = max(self.at, child.at)
            self.result(child.call, "The agent has ended.", agentId=child.id, status="completed")
        return self

    def fail(self) -> Self:
        content = [{"type": "text", "text": "API Error: 529 Overloaded"}]
        message = {"id": fresh_id(), "model": "<synthetic>", "content": content}
        return self.put("assistant", isApiErrorMessage=True, message=message)

    def fall_silent(self) -> Self:
        return self.respond({"type": "thinking", "thinking": "The run has not produced any figures yet."}, "end_turn")


def begin(home: Path, project: str, at: float, title: str, prompt: str = "") -> Claude:
    lead = Claude(home, project, at, OPUS).ask(prompt or f"{title}.")
    append(lead.path, lead.at, {"type": "ai-title", "aiTitle": title, "sessionId": lead.id})
    return lead


def run_codex(caller: Claude, task: str, minutes: float, answer: str) -> None:
    """From the caller's shell, so that no record names its parent."""
    call, thread, cwd = caller.use("Bash", command=f"codex exec '{task}'"), fresh_id(), caller.cwd
    path = caller.home / f".codex/sessions/{stamp(caller.at)[:10].replace('-', '/')}/rollout-{thread}.jsonl"

    def put(kind: str, **payload: Any) -> None:
        caller.at += 1
        append(path, caller.at, {"timestamp": stamp(caller.at), "type": kind, "payload": payload})

    put("session_meta", id=thread, session_id=thread, cwd=cwd, source="exec")
    put("event_msg", type="task_started", turn_id=fresh_id())
    put("turn_context", cwd=cwd, model=GPT)
    put("response_item", type="message", role="user", content=[{"type": "input_text", "text": task}])
    for step in range(int(minutes * 2)):
        arguments = json.dumps({"cmd": f"git diff {chance.choice(FILES)}"})
        put("response_item", type="function_call", name="shell", call_id=f"call_{step}", arguments=arguments)
        put("response_item", type="function_call_output", call_id=f"call_{step}", output="+ intents.create(")
        usage = {"input_tokens": 20_000 + 4000 * step, "cached_input_tokens": 4000 * step, "output_tokens": 900}
        put("token_usage_record", response_id=fresh_id(), usage=usage)
        caller.at += 27
    said = [{"type": "output_text", "text": answer}]
    put("response_item", type="message", role="assistant", content=said, phase="final_answer")
    put("event_msg", type="task_complete", last_agent_message=answer)
    caller.result(call, answer)


def migration(home: Path, at: float) -> None:
    prompt = "Move us from the old charges API to payment intents. Split the work up, and get a second opinion."
    lead = begin(home, "storefront", at, "Migrate payments to the intents API", prompt)
    lead.say("I will map the call sites first, then give each area to a worker.", "tool_use").work(1)
    scout = lead.spawn("Explore", "Map the charges call sites", HAIKU).work(3).say("There are 23, in 3 areas.")
    lead.wait_for(scout).work(0.7)
    checkout = lead.spawn("worker", "Migrate checkout").work(4)
    refunds = lead.work(0.6).spawn("worker", "Migrate refunds").work(8)
    webhooks = lead.work(0.6).spawn("worker", "Migrate webhooks").work(4.5).fail()
    tests = checkout.spawn("tester", "Cover declined cards").work(6).say("Added 9 tests.")
    load = checkout.work(1.5).spawn("tester", "Load-test the new flow", HAIKU).work(7).fall_silent()
    checkout.wait_for(tests, load).work(2).say("Checkout is migrated.")
    run_codex(refunds, "Review the refund diff", 5, "A retried refund could be paid twice.")
    refunds.work(2.5).say("Refunds are migrated, with idempotency keys.")
    retry = lead.wait_for(webhooks).work(1).spawn("worker", "Retry the webhooks").work(9).say("Done.")
    lead.wait_for(checkout, refunds, retry).work(1.5).say(SUMMARY).at += 95 * MINUTE
    docs = lead.ask("Good. Update the runbook too.").work(0.6).spawn("writer", "Update the runbook", HAIKU)
    lead.wait_for(docs.work(3.5).say("Updated.")).work(0.5).say("The runbook now describes intents.")


def chore(home: Path, at: float, project: str, title: str, teams: int, members: int) -> None:
    lead, leaders = begin(home, project, at, title).work(chance.uniform(2, 12)), []
    for team in range(1, teams + 1):
        leaders.append(leader := lead.work(1).spawn("worker", f"Take on package {team}").work(2))
        crew = [leader.work(0.4).spawn("tester", f"Check module {team}.{n + 1}", HAIKU) for n in range(members)]
        for member in crew:
            member.work(chance.uniform(1, 6))
            chance.choices([member.fail, member.fall_silent, lambda m=member: m.say("Done.")], [1, 1, 30])[0]()
        leader.wait_for(*crew).work(1).say("Done.")
    lead.wait_for(*leaders).work(2).say("That is done, and the tests pass.")


def at_work(home: Path, at: float) -> None:
    """A family in mid-turn, in a project that is on disk, for `ps`, `changes` and `blame`."""
    prices = home / "till/prices.py"
    prices.parent.mkdir()
    prices.write_text(PRICES)
    lead = Claude(home, "till", at, OPUS)
    lead.cwd = str(prices.parent)
    lead.ask("Fix the rounding of VAT")
    pricer = lead.spawn("pricer", "Round half up")
    for old, new in ROUNDING:
        pricer.edit(prices, old, new)
    pricer.result(pricer.use("Bash", command="git commit -am 'Round VAT half up'"), "[main ffab45b] Round VAT half up")
    lead.wait_for(pricer.say("Prices now round half up, as the tax office asks."))
    lead.edit(prices, "ROUND_HALF_UP)\n", f"ROUND_HALF_UP)\n{TAX}")
    run_codex(lead, "Review the new rounding", 1, "Refunds still round half to even.")
    lead.spawn("tester", "Cover the edge cases").use("Bash", command="pytest -q tests")
    lead.spawn("worker", "Fix the refunds").use("AskUserQuestion", question="Recompute the old refunds too?")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--large", action="store_true", help="add a family of 100, and a session of 20,000 messages")
    options = parser.parse_args()
    if options.home.exists():
        parser.error(f"{options.home} exists; name a new folder")
    now = time.time() // 3600 * 3600
    migration(options.home, now - 4 * 3600)
    for index, (project, title) in enumerate(CHORES):
        chore(options.home, now - (1 + index * 1.4) * DAY, project, title, chance.randint(0, 3), chance.randint(0, 2))
    at_work(options.home.resolve(), time.time() - 2 * MINUTE)
    if options.large:
        chore(options.home, now - 3 * DAY, "warehouse", "Add type hints everywhere", 9, 10)
        begin(options.home, "warehouse", now - 5 * DAY, "Chase a leak all day").work(750, pace=2).say("Found it.")


if __name__ == "__main__":
    main()
