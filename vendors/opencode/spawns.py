"""Which call started a child. The child's own row already names its parent."""

from ...model.facts import Facts, Launch
from ...model.session import Ref
from ..fields import fingerprint, remember, table, text, word
from ..records import Record
from .entries import Entry, child_of, is_open
from .messages import SPAWNING_TOOLS, began, ended

_BASIS = "the parent's open call had its title and its prompt"
_LONGEST_PREAMBLE = 8  # Lines that may come before the call's prompt in the child's. 2.2 writes one.


def read_spawns(session: Ref, entry: Entry, memory: Record, facts: Facts) -> None:
    """Keeps in `memory` the children that are `linked`, and the calls `launched` before they named one."""
    linked, launched = memory.setdefault("linked", {}), memory.setdefault("launched", {})
    for part in entry.parts:
        state, call = table(part.get("state")), word(part.get("callID"))
        if part.get("tool") not in SPAWNING_TOOLS or not call:
            continue
        given, child, at = table(state.get("input")), child_of(state), began(entry, part)
        # 1.x starts a new child if the one that it is asked to continue does not exist.
        continued = word(given.get("task_id")) or word(given.get("sessionID"))
        if child and child != continued and child not in linked:
            remember(linked, child, True)
            facts.link(Ref(child), session, "spawn", call, at)
        if text(given.get("prompt")) and not continued and (not child or call in launched):
            token = _token(session.name, text(given.get("description")), given["prompt"])
            until = None if is_open(part) else ended(part) or entry.completed
            facts.launch(session, Launch(token, _BASIS, call, at, until))
            if is_open(part):
                remember(launched, call, True)
            else:
                launched.pop(call, None)


def claim_call(child: Ref, parent: str, title: str, prompt: str, at: int | None, facts: Facts) -> None:
    """Match a child to its call by title and prompt. 2.x names the child only when the call ends."""
    lines = prompt.split("\n", _LONGEST_PREAMBLE)
    for skipped in range(len(lines)):
        facts.start(child, _token(parent, title, "\n".join(lines[skipped:])), at)


def _token(parent: str, title: str, prompt: str) -> str:
    return f"subagent of {parent} {fingerprint(title)} {fingerprint(prompt.strip())}"
