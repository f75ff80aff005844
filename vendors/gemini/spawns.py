"""What a session's calls say about its children, and how a child is matched to a call that does not name it."""

import re

from ...model.facts import Facts, Launch
from ...model.session import Ref, State
from ..fields import fingerprint, moment, table, text, word
from ..records import Record
from . import layout
from .messages import SPAWNING_TOOLS, output_of

_BASIS = "it is filed under the parent, whose call gave it its prompt"
_REPORT = re.compile(r"Subagent '([^'\n]{1,200})' finished\.\nTermination Reason: (\w+)")
# The built-in agents get their task inside a sentence of their own.
_WRAPPED = re.compile(r"[^<]{0,400}<(objective|question|task)>\n(.*)\n</\1>", re.DOTALL)
_OUTCOMES: dict[str, State] = {
    "GOAL": "completed",
    "MAX_TURNS": "no_answer",
    "TIMEOUT": "no_answer",
    "ERROR_NO_COMPLETE_TASK_CALL": "no_answer",
    "ERROR": "failed",
    "ABORTED": "interrupted",
    "error": "failed",
    "cancelled": "interrupted",
}


def prompted(child: Ref, parent: str, prompt: str, at: int | None, facts: Facts) -> None:
    facts.start(child, _token(parent, prompt), at)
    if wrapped := _WRAPPED.match(prompt):
        facts.start(child, _token(parent, wrapped[2]), at)


def called(parent: Ref, call: Record, at: int | None, facts: Facts) -> None:
    """Report a call's child, if any. Older releases name the tool after the agent, so only results tell."""
    arguments, display, result = table(call.get("args")), table(call.get("resultDisplay")), output_of(call)
    report, name = _REPORT.match(result or ""), word(call.get("agentId"))
    if not (call.get("name") in SPAWNING_TOOLS or name or report or display.get("isSubagentProgress")):
        return
    call_id, until = word(call.get("id")), None if result is None else moment(call.get("timestamp"))
    agent = word(arguments.get("agent_name")) or word(display.get("agentName")) or (report[1] if report else None)
    # `status` is "success" even for a child that ran out of turns.
    endings = (display.get("terminateReason"), report and report[2], display.get("state"), call.get("status"))
    ending = next((ending for ending in map(text, endings) if ending in _OUTCOMES), "")
    outcome = _OUTCOMES.get(ending)
    for key, prompt in arguments.items():
        if key != "agent_name" and text(prompt):
            token = _token(parent.name, prompt)
            facts.launch(parent, Launch(token, _BASIS, call_id, at, until, agent=agent, outcome=outcome))
    if name:
        child = layout.child_named(name, parent.name)
        facts.link(child, parent, "spawn", call_id, at)
        traits = facts.traits(child)
        traits.agent, traits.outcome, traits.outcome_at = agent, outcome, until
        traits.outcome_reason = ending or None


def _token(parent: str, prompt: str) -> str:
    return f"gemini child of {parent} {fingerprint(prompt.strip())}"
