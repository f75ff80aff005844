"""Make a session's row from what each source says of it, in an order that does not depend on their arrival."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import orjson

from ...archive.sessions import Account
from ...model.facts import Launch, Traits
from ...model.session import Session, State

T = TypeVar("T")


def holds_records(accounts: Iterable[Account]) -> bool:
    return any(account.traits.verdict for account in accounts)


def knows_its_root(accounts: Iterable[Account]) -> bool:
    return any(account.traits.top_level for account in accounts)


def fold(session: Session, accounts: Sequence[Account]) -> None:
    stated = next((account for account in accounts if account.kind == "statement" and account.traits.verdict), None)
    accounts = [_with_latest_times(stated, accounts)] if stated else sorted(accounts, key=_order)
    own = [account.traits for account in accounts if account.traits.verdict]
    # A sidecar has the last word on a title or role; failing that, the spawning call; failing that, its own records.
    everyone = [account.traits for account in reversed(accounts)]

    session.declared = own[0].verdict if own else None
    session.began = _first(traits.began for traits in own)
    session.foreign_start = bool(own) and own[0].foreign_start
    hinted = (account.traits.cwd for account in accounts if account.kind == "statement")
    session.cwd = _first(traits.cwd for traits in own) or _first(hinted)
    session.folder_key = _first(traits.folder_key for traits in own)
    session.may_merge = any(traits.may_merge for traits in own)
    session.prompt = _first(traits.prompt for traits in own)
    session.forked_from = _first(traits.forked_from for traits in own)
    session.top_level = _first(traits.top_level for traits in own)
    session.wire_type = _first(traits.wire_type for traits in own)
    session.agent = _first(traits.agent for traits in everyone)
    session.title = _first(traits.title for traits in everyone)
    session.model = _first(traits.model for traits in everyone)
    session.closed = any(traits.closed for traits in everyone)
    session.spawned = any(traits.spawned for traits in everyone)
    session.details = _as_json({key: value for account in accounts for key, value in account.traits.details.items()})

    session.started_at = _first(traits.started_at for traits in own) or session.began
    session.updated_at = max((traits.updated_at for traits in own if traits.updated_at is not None), default=None)
    session.written_at = max((account.modified_at for account in accounts if account.traits.verdict), default=None)
    session.active_at = min((at for at in (session.updated_at, session.written_at) if at is not None), default=None)
    session.state = _state(own, everyone, session.updated_at or 0)


def fold_record(session: Session, record: Session) -> None:
    """Add what an orchestrator says of the session. Its plugin has left out any placeholders."""
    session.title, session.agent = record.title or session.title, record.agent or session.agent
    session.cwd, session.model = session.cwd or record.cwd, session.model or record.model
    session.closed, session.spawned = session.closed or record.closed, session.spawned or record.spawned
    session.details = _as_json(orjson.loads(record.details) | orjson.loads(session.details))


def fold_launch(session: Session, launch: Launch) -> None:
    """Add what the call that started the session says of it."""
    session.title, session.agent = session.title or launch.title, session.agent or launch.agent
    if session.state == "running" and launch.outcome and (launch.until or 0) >= (session.updated_at or 0):
        session.state = launch.outcome


def _with_latest_times(stated: Account, accounts: Sequence[Account]) -> Account:
    """A client's word is its own fold, of more than it sent. It leaves the time of a running session to the lines."""
    own = [account for account in accounts if account.traits.verdict and account is not stated]
    times = [stated.traits.started_at, *(account.traits.updated_at for account in own)]
    traits = replace(stated.traits, updated_at=stated.traits.updated_at or max(filter(None, times), default=None))
    return stated._replace(traits=traits, modified_at=max((a.modified_at for a in own), default=stated.modified_at))


def _as_json(details: dict[str, str]) -> str:
    return orjson.dumps(details, option=orjson.OPT_SORT_KEYS).decode()


def _order(account: Account) -> tuple[object, ...]:
    traits = account.traits
    time = traits.began or traits.outcome_at or 0
    return traits.verdict is None, account.kind == "sidecar", time, account.name, account.generation


def _first(values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value is not None), None)


def _state(own: list[Traits], everyone: list[Traits], updated_at: int) -> State:
    latest = sorted(own, key=lambda traits: traits.updated_at or 0)[::-1]
    state: State | None = next((traits.state for traits in latest if traits.state), None)
    if state != "running":
        return state or "no_answer"
    # A report from before its last record is about an earlier turn.
    for traits in everyone:
        if traits.outcome and (traits.outcome_at is None or traits.outcome_at >= updated_at):
            return traits.outcome
    return "running"
