"""The rule for a stream's next request, and for what a server's mark means. Pure: no clock, archive or network."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ...model.delivery import Delivery
from ...model.wire import SessionMetadata

Action = Literal["probe", "start", "visibility", "lines", "title", "facts", "close"]


@dataclass(frozen=True, slots=True)
class Stream:
    """All that decides a stream's next request."""

    delivery: Delivery
    last_number: int
    sendable: bool
    """Its lines may leave. A stream that was started and then left the scope is still closed."""
    closes_at: int | None
    """When it may be closed, once its lines are delivered. None if that is not known yet."""
    reading: bool = False
    """Its files may hold lines that are not archived yet."""
    title: str | None = None
    needs_probe: bool = False
    """The server must be asked for its mark before going on."""
    announced: bool = False
    """The server acknowledged its start a short while ago, and so has not forgotten it."""
    is_kintail_server: bool = False
    metadata: SessionMetadata | None = None
    """Set if the server lacks this version. It rides on any start, batch or close, and otherwise goes alone."""
    fingerprint: str | None = None
    """A hash of the current metadata."""

    @property
    def has_lines(self) -> bool:
        unsent = self.delivery.sent < self.last_number or not self.delivery.started
        return self.sendable and self.last_number >= 0 and unsent

    @property
    def has_title(self) -> bool:
        return self.sendable and self.delivery.started and self.title not in (None, self.delivery.title)

    @property
    def is_open(self) -> bool:
        return self.delivery.started and not self.delivery.closed

    def may_close(self, now: int) -> bool:
        return self.is_open and self.closes_at is not None and self.closes_at <= now


class Request(NamedTuple):
    action: Action
    stream: Stream


def next_for_root(root: Stream, children_owed: bool, now: int) -> Request | None:
    """The root's next request. `children_owed`: some child is started and not stopped, or has lines to send."""
    if not (root.has_lines or root.has_title or (root.may_close(now) and not children_owed)):
        return _next_for_metadata(root, root)
    if opening := _next_to_open(root):
        return opening
    return Request("lines" if root.has_lines else "title" if root.has_title else "close", root)


def next_for_child(root: Stream, child: Stream, now: int) -> Request | None:
    """The next request for the child's sake, which may be one of its root's."""
    if not (child.has_lines or child.may_close(now)):
        return _next_for_metadata(root, child)
    if opening := _next_to_open(root):
        return opening
    if child.needs_probe:
        return Request("probe", child)
    if not child.is_open:
        return Request("start", child)
    if child.has_lines and child.delivery.sent >= 0:  # Its mark has shown that the server knows it.
        return Request("lines", child)
    return Request("start" if not child.announced else "lines" if child.has_lines else "close", child)


def _next_for_metadata(root: Stream, stream: Stream) -> Request | None:
    if not stream.metadata:
        return None
    return (
        Request("visibility", root)
        if root.delivery.started and not root.delivery.visibility_set
        else Request("facts", stream)
    )


def _next_to_open(root: Stream) -> Request | None:
    """The request that the root needs before it or a child can send lines, a title or an end."""
    if root.needs_probe:
        return Request("probe", root)
    if not root.delivery.started:
        return Request("start", root)
    return None if root.delivery.visibility_set else Request("visibility", root)


def advanced(request: Request, last_line: tuple[int, str] | None, now: int) -> Delivery:
    """The stream's delivery, once the request is acknowledged. `last_line` is a batch's last number and hash."""
    stream = request.stream
    described = stream.metadata and request.action != "visibility"
    delivery = replace(
        stream.delivery, acknowledged_at=now, facts=stream.fingerprint if described else stream.delivery.facts
    )
    if last_line:
        return replace(delivery, sent=last_line[0], sent_hash=last_line[1], closed=False)
    match request.action:
        case "start":
            # A kintail server takes the visibility from the start.
            return replace(
                delivery, started=True, closed=False, visibility_set=delivery.visibility_set or stream.is_kintail_server
            )
        case "facts":
            return replace(delivery, closed=delivery.closed or not delivery.started)
        case "visibility":
            return replace(delivery, visibility_set=True)
        case "title":
            return replace(delivery, title=stream.title)
        case _:
            return replace(delivery, closed=True)


def reconcile(delivery: Delivery, last_number: int, high_water_mark: int | None, foreign: bool) -> Delivery:
    """The delivery, given what the server holds. `foreign`: its last line is not the one we have there."""
    if high_water_mark is None:
        return unstarted(replace(delivery, sent=-1, sent_hash=None, shift=0)) if delivery.sent >= 0 else delivery
    held = max(high_water_mark - delivery.shift, -1)
    if foreign or held > last_number:
        return replace(reopened(delivery), sent=-1, sent_hash=None, shift=high_water_mark + 1)
    if held == delivery.sent:
        return delivery
    moved = replace(delivery, sent=held, sent_hash=None)
    return reopened(moved) if held < delivery.sent else replace(moved, closed=False)


def unstarted(delivery: Delivery) -> Delivery:
    """The delivery of a stream that the server may know nothing of, and that must start again."""
    return replace(delivery, started=False, visibility_set=False, closed=False, title=None, facts=None)


def reopened(delivery: Delivery) -> Delivery:
    """The delivery of a stream with lines to send again. Only a child restarts: a root would be recorded twice."""
    return replace(delivery, closed=False) if delivery.is_root else unstarted(delivery)
