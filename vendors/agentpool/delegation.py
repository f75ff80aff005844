"""The calls that hand work to an agent or a team, and the tokens by which each finds its children.

A call is tied to a child by what both sides know. Where the child's row names a parent, that parent is part of every
token: the link is then recorded already, and gains only its call.
"""

from hashlib import blake2b
from typing import NamedTuple

from ...model import clock
from ...model.facts import Launch, Message
from ..fields import embedded, table, text, word
from ..tools import is_spawn

_LINGER = 5 * clock.SECOND  # A task in the background gets its row just after its call has returned. Arbitrary.


class Delegation(NamedTuple):
    call: str
    target: str
    prompt: str
    at: int | None
    returned_at: int | None
    background: bool
    child: str | None
    """The id that its result names. A team's may belong to no session."""
    output: object


def delegations_in(messages: list[Message]) -> list[Delegation]:
    """Of one row's messages, in which each result follows its call."""
    found: list[Delegation] = []
    for call, following in zip(messages, [*messages[1:], None], strict=False):
        tool = call.tool or ""
        if not (call.call and is_spawn(call)):
            continue
        arguments = table(embedded(call.text))
        target = word(arguments.get("agent_or_team") if tool == "task" else tool.removeprefix("ask_"))
        if target and "prompt" in arguments:
            result = following if following and following.kind == "tool_result" else None
            returned = table(embedded(result.text)) if result else {}
            child = word(table(returned.get("metadata")).get("sessionId"))
            span, background = (call.at, result.at if result else None), arguments.get("async_mode") is True
            prompt = text(arguments["prompt"])
            found.append(Delegation(call.call, target, prompt, *span, background, child, returned.get("output")))
    return found


def by_id(session: str) -> str:
    return f"agentpool id {session}"


def starts_under(parent: str, agent: str | None) -> list[str]:
    return [_token("member", parent), _token("child", parent, agent)]


def starts_with_prompt(prompt: str, parent: str | None, agent: str | None, may_be_member: bool) -> list[str]:
    if parent:
        return [_token("prompted member", parent, prompt)]
    return [_token("agent", agent, prompt), *([_token("team", prompt)] if may_be_member else [])]


def launches_of(session: str, calls: list[Delegation], teams: list[object], turn_end: int | None) -> list[Launch]:
    """For a finished turn's calls, of which none can still be open."""
    spans = [
        (call, call.at, (call.returned_at or turn_end or call.at) + _LINGER * call.background)
        for call in calls
        if call.at is not None
    ]
    launches: list[Launch] = []
    for call, at, until in spans:
        if call.target in teams:
            # Time alone places the later members of a sequential team, but only if no other team was at work.
            alone = sum(other.target in teams and start <= until and at <= end for other, start, end in spans) == 1
            under = _token("member", session) if alone else _token("prompted member", session, call.prompt)
            bases = {
                under: "it began during its parent's call to a team",
                _token("team", call.prompt): "the parent called a team with its prompt, and it began during that call",
            }
        elif call.child:
            continue
        else:
            bases = {
                _token("child", session, call.target): "it began during its parent's call to its name",
                _token("agent", call.target, call.prompt): "it began during a call with its name and prompt",
            }
        most = None if call.target in teams else 1
        launches += (Launch(token, basis, call.call, at, until, most) for token, basis in bases.items())
    return launches


def _token(kind: str, *values: str | None) -> str:
    known = "\0".join((value or "").strip() for value in values)
    return f"agentpool {kind} {blake2b(known.encode(errors='replace'), digest_size=12).hexdigest()}"
