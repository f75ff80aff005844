"""Pair a session's responses with their messages. The archive keeps the two apart, so this goes by their order."""

from dataclasses import dataclass, field

from ...archive import Archive
from ...archive.facts.messages import StoredMessage
from ...archive.facts.responses import Response


@dataclass(slots=True)
class Exchange:
    """One request to a model, and its reply."""

    inputs: list[StoredMessage]
    """What was said since the reply before."""
    outputs: list[StoredMessage] = field(default_factory=list[StoredMessage])
    response: Response | None = None
    """None if the vendor recorded no usage for it."""


def exchanges(archive: Archive, session: int) -> list[Exchange]:
    """The session's own exchanges, in order. Each of its responses is in exactly one."""
    places = archive.messages.first_places(session)
    messages = [message for message in archive.messages.of_session(session) if not message.inherited]
    order = {source.id: rank for rank, source in enumerate(archive.sources.holding(session))}

    def place(event: StoredMessage | Response) -> tuple[int, int]:
        source, line = (event.source, event.line) if isinstance(event, Response) else places[event.id]
        return order.get(source, len(order)), line

    responses = sorted(archive.responses.own(session), key=place)
    replies = {place(message) for message in messages if message.role == "assistant"}
    # A vendor records usage on a record of the reply, or else always before the reply or always after it.
    usage_leads = bool(responses and replies) and place(responses[0]) < min(replies)
    found: list[Exchange] = []
    inputs: list[StoredMessage] = []
    is_open = False  # Whether the next part of a reply belongs to the last exchange.
    for event in sorted([*responses, *messages], key=place):
        if isinstance(event, Response):
            precedes_reply = usage_leads or place(event) in replies
            if not found or found[-1].response or (precedes_reply and not is_open):
                found.append(Exchange(inputs))
                inputs = []
            found[-1].response, is_open = event, precedes_reply
        elif event.role == "assistant":
            if not is_open:
                found.append(Exchange(inputs))
                inputs, is_open = [], True
            found[-1].outputs.append(event)
        else:
            inputs.append(event)
            is_open = is_open and not found[-1].outputs
    return _rejoined(_paired_in_order(found))


def _paired_in_order(found: list[Exchange]) -> list[Exchange]:
    """Where usage is kept apart from the messages, as in a table of its own, give each reply its response by time."""
    replies = [exchange for exchange in found if exchange.outputs]
    responses = sorted((exchange.response for exchange in found if exchange.response), key=lambda each: each.at or 0)
    if len(replies) != len(responses) or len(replies) == len(found):
        return found
    return [Exchange(reply.inputs, reply.outputs, response) for reply, response in zip(replies, responses, strict=True)]


def _rejoined(found: list[Exchange]) -> list[Exchange]:
    """Join each reply that the result of one of its own calls had cut in two."""
    joined: list[Exchange] = []
    results: list[StoredMessage] = []
    for exchange in found:
        before = joined[-1].response if joined else None
        only_results = bool(exchange.inputs) and all(message.role == "tool" for message in exchange.inputs)
        if before and not before.usage.summed and not exchange.response and only_results:
            joined[-1].outputs += exchange.outputs
            results += exchange.inputs
        else:
            exchange.inputs, results = results + exchange.inputs, []
            joined.append(exchange)
    return joined
