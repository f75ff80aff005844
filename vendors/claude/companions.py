"""The files beside a child's transcript: its sidecar, and its workflow's journal."""

from ...model.facts import Facts
from ...model.session import Ref
from ..fields import word
from ..records import Record
from . import layout


def read_companion(path: str, record: Record, facts: Facts) -> None:
    top_level = layout.session_folder(path) or ""
    if agent := layout.agent_of(path):
        _read_sidecar(Ref(agent, top_level), record, facts)
    elif record.get("type") == "result" and (agent := word(record.get("agentId"))):
        facts.traits(Ref(agent, top_level)).outcome = "completed"


def _read_sidecar(child: Ref, sidecar: Record, facts: Facts) -> None:
    """`finished` is not used: it is set for a failure too, and before the last line is written."""
    traits = facts.traits(child)
    traits.agent = word(sidecar.get("agentType"))
    traits.title = word(sidecar.get("description"))
    call = word(sidecar.get("toolUseId"))
    if call:
        facts.claim(child, layout.token(child.scope, call))
    if parent := word(sidecar.get("parentAgentId")):
        facts.link(child, Ref(parent, child.scope), "sidecar", call, None)
    else:
        facts.link(child, Ref(child.scope), "family", call, None)
