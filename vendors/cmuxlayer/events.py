"""`events.jsonl`. Nearly all of it is heartbeats, which must touch no session."""

from ...model.facts import Facts
from ...model.session import Ref
from ..fields import moment, text, word
from ..records import Record

_WITH_PARENT = ("agent_halt_escalation", "agent_cli_exit")
_RENAMED = "renameState:"


def read_event(event: Record, facts: Facts) -> None:
    name, source = word(event.get("agent_id")), text(event.get("source"))
    if not name:
        return
    if event.get("event_type") in _WITH_PARENT and (parent := word(event.get("parent_agent_id"))):
        facts.link(Ref(name), Ref(parent), "registry", None, moment(event.get("ts")))
    elif source.startswith(_RENAMED) and (former := word(source.removeprefix(_RENAMED))):
        # Both ways, since the session may be known under either id alone.
        facts.same(Ref(former), Ref(name))
        facts.same(Ref(name), Ref(former))
