"""Make a session's row from what each source says of it, in an order that does not depend on their arrival."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import orjson

from ...archive.facts.observations import Observation
from ...archive.facts.sessions import SourceFields
from ...model.facts import Launch, Traits
from ...model.session import Session, State
from ...vendors.capabilities import QUESTION

T = TypeVar("T")

_SILENT = Traits()


def holds_records(sources: Iterable[SourceFields]) -> bool:
    return any(source.traits.verdict for source in sources)


def merge(session: Session, sources: Sequence[SourceFields]) -> None:
    transcripts = (source.traits for source in sources if source.kind == "transcript" and source.traits.verdict)
    untimed = any(traits.untimed or traits.updated_at is None for traits in transcripts)
    stated = next((source for source in sources if source.kind == "statement" and source.traits.verdict), None)
    sources = [_with_latest_times(stated, sources)] if stated else sorted(sources, key=_order)
    own = [source.traits for source in sources if source.traits.verdict]
    others = [source.traits for source in sources if not source.traits.verdict]
    # A sidecar has the last word on a title or role; failing that, the spawning call; failing that, its own records.
    everyone = [source.traits for source in reversed(sources)]

    session.declared = own[0].verdict if own else None
    session.began = _first(traits.began for traits in own)
    session.foreign_start = any(traits.foreign_start for traits in (*own[:1], *others))
    hinted = (source.traits.cwd for source in sources if source.kind == "statement")
    session.cwd = _first(traits.cwd for traits in own) or _first(hinted)
    session.branch = _first(traits.branch for traits in own)
    session.folder_key = _first(traits.folder_key for traits in own)
    session.may_merge = any(traits.may_merge for traits in own)
    session.prompt = _first(traits.prompt for traits in own)
    session.forked_from = _first(traits.forked_from for traits in (*own, *others))
    session.top_level = _first(traits.top_level for traits in own)
    session.wire_type = _first(traits.wire_type for traits in own)
    session.agent = _first(traits.agent for traits in everyone)
    session.title = _first(traits.title for traits in everyone)
    session.model = _first(traits.model for traits in everyone)
    session.closed = any(traits.closed for traits in everyone)
    session.spawned = any(traits.spawned for traits in everyone)
    session.details = _as_json({key: value for source in sources for key, value in source.traits.details.items()})

    session.started_at = _first(traits.started_at for traits in own) or session.began
    session.updated_at = max((t.updated_at for t in own if t.updated_at is not None), default=session.started_at)
    session.written_at = max((source.modified_at for source in sources if source.traits.verdict), default=None)
    signs = (None if untimed else session.updated_at, session.written_at)
    session.active_at = min((at for at in signs if at is not None), default=None)
    session.state, session.reason = _state(own, everyone, session.updated_at or 0)
    session.waiting_for = _first(traits.waiting_for for traits in own) if session.state == "running" else None
    session.alive_at = _first(traits.alive_at for traits in own)


def merge_observation(session: Session, seen: Observation, question: bool) -> None:
    """Add to a session in mid-turn what was seen of its process, and whether it has a question open."""
    if seen.gone_at is not None and (session.updated_at or 0) <= seen.gone_at:
        session.state, session.waiting_for = "unfinished", None
    else:
        session.waiting_for = seen.waiting_for or session.waiting_for or (QUESTION if question else None)
        session.alive_at = seen.alive_at or session.alive_at


def reverted(sources: Sequence[SourceFields]) -> Iterator[tuple[str, int]]:
    """The name of each source whose messages a later source took back, with the offset at which those start."""
    ordered = sorted((source for source in sources if source.traits.verdict), key=_order)
    for index, source in enumerate(ordered):
        base, names = source.traits.reverts_to, [other.name for other in ordered[:index] if other.name != source.name]
        if base and (kept := next((name for name in names if name.endswith(base)), None)):
            yield kept, source.traits.reverts_at
            yield from ((name, 0) for name in names[names.index(kept) :] if name != kept)


def merge_record(session: Session, record: Session) -> None:
    """Add what an orchestrator says of the session. Its plugin has left out any placeholders."""
    session.title, session.agent = record.title or session.title, record.agent or session.agent
    session.cwd, session.model = session.cwd or record.cwd, session.model or record.model
    session.closed, session.spawned = session.closed or record.closed, session.spawned or record.spawned
    session.details = _as_json(orjson.loads(record.details) | orjson.loads(session.details))


def merge_launch(session: Session, launch: Launch) -> None:
    """Add what the call that started the session says of it."""
    session.title, session.agent = session.title or launch.title, session.agent or launch.agent
    if session.state == "running" and launch.outcome and (launch.until or 0) >= (session.updated_at or 0):
        session.state = launch.outcome


def _with_latest_times(stated: SourceFields, sources: Sequence[SourceFields]) -> SourceFields:
    """A client's metadata, which outranks the lines that it sent. Only a running session's times come from those."""
    own = [source for source in sources if source.traits.verdict and source is not stated]
    times = [stated.traits.started_at, *(source.traits.updated_at for source in own)]
    traits = replace(stated.traits, updated_at=stated.traits.updated_at or max(filter(None, times), default=None))
    return stated._replace(traits=traits, modified_at=max((a.modified_at for a in own), default=stated.modified_at))


def _as_json(details: dict[str, str]) -> str:
    return orjson.dumps(details, option=orjson.OPT_SORT_KEYS).decode()


def _order(source: SourceFields) -> tuple[object, ...]:
    traits = source.traits
    time = traits.began or traits.outcome_at or 0
    return traits.verdict is None, source.kind == "sidecar", time, source.name, source.generation


def _first(values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value is not None), None)


def _state(own: list[Traits], everyone: list[Traits], updated_at: int) -> tuple[State, str | None]:
    """The state, and the reason for it. Another session's report fills in what its own records leave open."""
    latest = sorted(own, key=lambda traits: traits.updated_at or 0)[::-1]
    itself = next((traits for traits in latest if traits.state), _SILENT)
    # A report from before its last record is about an earlier turn.
    reports = (t for t in everyone if t.outcome and (t.outcome_at is None or t.outcome_at >= updated_at))
    report = max(reports, key=lambda traits: bool(traits.outcome_reason), default=_SILENT)  # It knows the most.
    # A fork that has had no turn of its own owes no answer.
    state = itself.state or ("completed" if any(traits.forked_from for traits in own) else "no_answer")
    if state == "running":
        state = report.outcome or "running"
    reason = itself.reason or (report.outcome_reason if report.outcome == state else None)
    return state, None if state in ("running", "completed") else reason
