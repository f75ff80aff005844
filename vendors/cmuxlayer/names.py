"""What an agent's id says about it, and the sessions that it can stand for."""

import re

from ...model.facts import Facts
from ...model.session import Ref

VENDOR = "cmuxlayer"
PROGRAMS = ("claude", "codex", "cursor", "gemini", "kiro")
"""The values of `cli`, which are also the names of their plugins where they have one."""

_PROGRAM = "|".join(program.title() for program in PROGRAMS)
_SPAWNED = re.compile(rf"(?:{_PROGRAM})-[0-9a-f]{{8}}\Z|-pending-\w*\d")
_NAMED = re.compile(rf"\Aauto-([a-z]+)-|({_PROGRAM})(?:-[\w-]*)?\Z")
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")


def looks_spawned(name: str) -> bool:
    """Such an id is never reused, unlike the name that a discovered pane takes from its tab."""
    return _SPAWNED.search(name) is not None


def spawned(name: str, facts: Facts) -> Ref:
    """The agent, now known not to be top level. That holds for whichever session it stands for."""
    agent = Ref(name, vendor=VENDOR)
    facts.traits(agent).spawned = True
    return agent


def sessions_of(name: str, session_id: str, program: object = None) -> list[Ref]:
    """Where the program is not recorded, both the name and the kind of id suggest one.

    Session ids are unique across programs, so under the wrong one an id matches nothing.
    """
    if program in PROGRAMS:
        return [Ref(session_id, vendor=str(program))]
    named = _NAMED.search(name)
    programs = {"codex" if _UUID_7.match(session_id) else "claude", (named[1] or named[2]).lower() if named else ""}
    return [Ref(session_id, vendor=program) for program in PROGRAMS if program in programs]
