"""Which lines make up one response, and what that response consumed."""

import re
from collections.abc import Iterator

from ...model.usage import Usage
from ..content import blocks
from ..fields import count, table, tables, text, word
from ..records import Record
from .messages import identity

_ANTHROPIC_ID = re.compile(r"msg_(?:(bdrk|vrtx)_)?[A-Za-z0-9]{20,}")
_CLOUDS = {
    "bdrk": "amazon-bedrock",
    "bedrock": "amazon-bedrock",
    "vrtx": "google-vertex",
    "vertex": "google-vertex",
    "foundry": "azure",
}
_BILLED_APART = ("advisor_message", "compaction")
"""The kinds of `usage.iterations` that the response's own figures leave out."""


class Responses:
    """Keeps in `memory`:

    - `response`: the last response's id, request, key and input, and what has followed it
    - `relayed`: two requests have been answered with one id
    - `route`: the cloud that requests go to, if it is one
    """

    def __init__(self, memory: Record) -> None:
        self._memory = memory
        self._tokens: object = None
        self._taken = 0

    def key_of(self, record: Record, message: Record) -> str:
        """The key of the response that an assistant record is part of.

        Anthropic's ids are unique, and also hold in a fork child's copy, which has a new `uuid`. A relay may give
        every response the same id, so any other response is known by the `uuid` of its first line.
        """
        last: Record = self._memory.get("response") or {}
        name, request = word(message.get("id")), word(record.get("requestId"))
        if (tokens := message.get("usage")) != self._tokens:  # Each line of a response repeats them.
            self._tokens, self._taken = tokens, _input(table(tokens))
        taken = self._taken
        repeats = name is not None and name == last.get("id")
        if repeats and _is_another_request(last, request, taken):
            key, self._memory["relayed"] = identity(record), True
        elif name and (name == last.get("key") or _looks_unique(name)) and not self._memory.get("relayed"):
            key = name
        else:
            key = last["key"] if repeats and _continues(last, message, taken) else identity(record)
        self._memory["response"] = {"id": name, "request": request, "key": key, "input": taken}
        return key

    def followed_by(self, *, prompt: bool) -> None:
        """A user record came after the last response's lines so far."""
        if last := self._memory.get("response"):
            last["then"] = "prompt" if prompt else last.get("then", "result")

    def route(self, record: Record) -> None:
        self._memory["route"] = _CLOUDS.get(text(record.get("provider")))

    def usage_in(self, key: str, message: Record) -> Iterator[Usage]:
        """The response's own usage comes last."""
        if not (tokens := table(message.get("usage"))):
            return
        cloud = _ANTHROPIC_ID.fullmatch(text(message.get("id")))
        provider = _CLOUDS.get(cloud[1] if cloud else "") or self._memory.get("route")
        own = _usage(key, word(message.get("model")), tokens, provider)
        for index, iteration in enumerate(tables(tokens.get("iterations"))):
            if iteration.get("type") in _BILLED_APART:
                yield _usage(f"{key} {index}", word(iteration.get("model")) or own.model, iteration, provider)
        yield own


def _looks_unique(name: str) -> bool:
    """Whether the id has Anthropic's form, and is not one digit over and over."""
    return _ANTHROPIC_ID.fullmatch(name) is not None and len(set(name[-20:])) > 3


def _is_another_request(last: Record, request: str | None, taken: int) -> bool:
    if request and last["request"]:
        return request != last["request"]
    return "then" in last and bool(taken and last["input"]) and taken != last["input"]


def _continues(last: Record, message: Record, taken: int) -> bool:
    """Whether a line with the last response's id is more of it. A result can land between two parallel calls."""
    if last.get("then") == "result":
        return taken == last["input"] and any(b.get("type") == "tool_use" for b in blocks(message.get("content")))
    return "then" not in last and (taken == last["input"] or not taken or not last["input"])


def _input(tokens: Record) -> int:
    return count(tokens.get("input_tokens")) + count(tokens.get("cache_read_input_tokens")) + _written(tokens)


def _written(tokens: Record) -> int:
    total = count(tokens.get("cache_creation_input_tokens"))
    return total or sum(map(count, table(tokens.get("cache_creation")).values()))


def _usage(key: str, model: str | None, tokens: Record, provider: str | None) -> Usage:
    written = _written(tokens)
    return Usage(
        key,
        model,
        _input(tokens),
        count(tokens.get("cache_read_input_tokens")),
        written,
        count(tokens.get("output_tokens")),
        provider=provider,
        cache_write_1h=min(written, count(table(tokens.get("cache_creation")).get("ephemeral_1h_input_tokens"))),
        web_searches=count(table(tokens.get("server_tool_use")).get("web_search_requests")),
        speed=word(tokens.get("speed")),
        service_tier=word(tokens.get("service_tier")),
        region=word(tokens.get("inference_geo")),
    )
