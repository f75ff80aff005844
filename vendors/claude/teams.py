"""A teammate in a tmux pane has a top-level file, which names its team and not its lead."""

from ...model import clock
from ...model.facts import Facts, Launch
from ...model.session import Ref
from ..fields import word
from ..records import Record

_BOOT = 10 * clock.MINUTE  # The pane can wait on a prompt of its own. The bound is arbitrary.


def opened(session: Ref, record: Record, at: int | None, facts: Facts) -> None:
    team, name = word(record.get("teamName")), word(record.get("agentName"))
    if team and name and name != "team-lead":
        facts.start(session, f"teammate {name}@{team}", at)
        facts.start(session, f"team {team}", at)
    else:
        basis = "its team is named after the start of the parent's id"
        facts.launch(session, Launch(f"team session-{session.name[:8]}", basis, max_children=None))


def spawned(lead: Ref, teammate: str, call: str, asked: Record, at: int | None, facts: Facts) -> None:
    basis = "the parent spawned a teammate of its name and team"
    until = None if at is None else at + _BOOT
    facts.launch(
        lead, Launch(f"teammate {teammate}", basis, call, asked["at"], until, 1, asked["agent"], asked["title"])
    )
