"""A family's spans, by the OpenTelemetry GenAI conventions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

import orjson

from ...archive import Archive
from ...archive.facts.calls import Call
from ...model.session import Session
from ..pricing.entries import find_entry, find_provider
from ..sanitizer import Sanitizer
from .content import Content
from .exchanges import Exchange, exchanges

Value = str | int | bool

# The price list's providers that the conventions spell otherwise.
_PROVIDERS = {
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gen_ai",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}


class Span(NamedTuple):
    id: str
    parent: str | None
    name: str
    start: int
    end: int
    """Both are in milliseconds."""
    attributes: dict[str, Value]
    is_client: bool
    """It is a request to another service. Otherwise its kind is internal."""
    error: str | None
    """None unless it failed. It may be empty."""


class Trace:
    """One session and, with `tree`, its descendants. Use it inside one read transaction.

    Ids are hashes of what the transcripts say, so any archive of the same files gives the same ones.
    """

    def __init__(self, archive: Archive, top: Session, sanitizer: Sanitizer, *, tree: bool, content: bool) -> None:
        self.id = _hash(16, top.vendor, top.name, top.scope)
        self._archive = archive
        self._top = top
        self._sanitizer = sanitizer
        self._content = Content(archive, sanitizer) if content else None
        self._children: defaultdict[int | None, list[Session]] = defaultdict(list)
        for member in archive.listing.subtree(top) if tree else [top]:
            self._children[member.parent].append(member)

    def spans(self) -> Iterator[Span]:
        """Every span, each after its parent."""
        waiting: list[tuple[Session, str | None, int]] = [(self._top, None, self._top.active_at or 0)]
        while waiting:
            session, parent, fallback_time = waiting.pop()
            yield (agent := self._agent(session, parent, fallback_time))
            yield from self._chats(session, agent)
            children = [(child, self._archive.calls.spawning(child)) for child in self._children[session.id]]
            # The call may be in an orchestrator's record, which is merged into this session.
            calls = self._archive.calls.own(session.id) + [call for _, call in children if call]
            tools, repeats = dict[int, tuple[str, int]](), Counter[str]()
            for call in {call.message: call for call in calls}.values():
                repeats[call.call] += 1
                yield (tool := self._tool(call, agent, repeats[call.call]))
                tools[call.message] = tool.id, tool.start
            for child, call in reversed(children):
                waiting.append((child, *(tools[call.message] if call else (agent.id, agent.start))))

    def _agent(self, session: Session, parent: str | None, fallback_time: int) -> Span:
        about = self._sanitizer.session(self._archive, session)
        name = about["agent"] or ("subagent" if session.parent else session.vendor)
        failed = session.listed and session.state == "failed"
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": name,
            "gen_ai.conversation.id": session.label,
            "gen_ai.request.model": about["model"],
            "kintail.vendor": session.vendor,
            "kintail.state": session.state if session.listed else "missing",
            "kintail.provenance": session.provenance if session.listed else None,
            "error.type": "failed" if failed else None,
        }
        if self._content:  # These are often words of the conversation: worktrees and branches are named for tasks.
            attributes |= {
                "gen_ai.agent.description": about["title"],
                "process.working_directory": about["cwd"],
                "vcs.ref.head.name": about["branch"],
                "kintail.reason": about["reason"],
            }
        start = session.started_at or fallback_time
        return Span(
            _hash(8, self.id, session.vendor, session.name, session.scope),
            parent,
            f"invoke_agent {name}",
            start,
            max(session.updated_at or start, start),
            _known(attributes),
            is_client=False,
            error=(attributes.get("kintail.reason") or "") if failed else None,
        )

    def _chats(self, session: Session, agent: Span) -> Iterator[Span]:
        repeats, end = Counter[int | None](), agent.start
        for exchange in exchanges(self._archive, session.id):
            response = exchange.response
            said = [at for at in (*(message.at for message in exchange.outputs), response and response.at) if at]
            # No vendor records when a request was sent. It follows the last thing that was said before the reply.
            asked = max([end, *(message.at or 0 for message in exchange.inputs)])
            start = min([asked, *said])
            end = max((message.at for message in exchange.outputs if message.at), default=max([start, *said]))
            repeats[first := min(said, default=None)] += 1
            attributes = self._chat_attributes(session, exchange)
            name = f"chat {attributes.get('gen_ai.request.model', '')}".strip()
            span_id = _hash(8, agent.id, "chat", first, repeats[first])
            yield Span(span_id, agent.id, name, start, end, attributes, is_client=True, error=None)

    def _chat_attributes(self, session: Session, exchange: Exchange) -> dict[str, Value]:
        usage = exchange.response and exchange.response.usage
        model = usage.model if usage else session.model
        attributes: dict[str, Value | None] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": self._clean(_provider(model, usage.provider if usage else None)),
            "gen_ai.conversation.id": session.label,
            "gen_ai.request.model": self._clean(model),
        }
        if usage:
            attributes |= {
                "gen_ai.response.model": attributes["gen_ai.request.model"],
                "gen_ai.usage.input_tokens": usage.input,
                "gen_ai.usage.output_tokens": usage.output,
                "gen_ai.usage.cache_read.input_tokens": usage.cache_read or None,
                "gen_ai.usage.cache_write.input_tokens": usage.cache_write or None,
                # The earlier name, which Phoenix reads to price the tokens.
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write or None,
                "kintail.usage.summed": bool(usage.summed) or None,
            }
        if self._content:
            attributes["gen_ai.input.messages"] = self._content.inputs(exchange.inputs)
            attributes["gen_ai.output.messages"] = self._content.outputs(exchange.outputs)
        return _known(attributes)

    def _tool(self, call: Call, agent: Span, repeat: int) -> Span:
        name = self._clean(call.tool) or "unknown"
        attributes: dict[str, Value | None] = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call.call or None,
            "kintail.tool.kind": call.kind,
            "kintail.tool.unanswered": call.result is None or None,
            "error.type": "tool_error" if call.failed else None,
        }
        if self._content and call.message != call.result:
            attributes["gen_ai.tool.call.arguments"] = self._content.text(call.message)
        if self._content and call.result:
            attributes["gen_ai.tool.call.result"] = self._content.text(call.result)
        start = call.started_at or call.ended_at or agent.start
        return Span(
            _hash(8, agent.id, "tool", call.call, repeat),
            agent.id,
            f"execute_tool {name}",
            start,
            max(call.ended_at or start, start),
            _known(attributes),
            is_client=False,
            error="" if call.failed else None,
        )

    def _clean(self, text: str | None) -> str | None:
        return text and self._sanitizer.text(text)


@cache
def _provider(model: str | None, recorded: str | None) -> str:
    """Who served the model: as recorded, or else its maker by the price list."""
    entry = find_entry(model.lower(), None) if model and not recorded else None
    listed = entry.provider if entry else find_provider(recorded)
    if listed and listed.id in _PROVIDERS:
        return _PROVIDERS[listed.id]
    return recorded or (listed.id if listed else "unknown")


def _known(attributes: dict[str, Value | None]) -> dict[str, Value]:
    return {key: value for key, value in attributes.items() if value is not None}


def _hash(size: int, *parts: str | int | None) -> str:
    return blake2b(orjson.dumps(parts), digest_size=size).hexdigest()
