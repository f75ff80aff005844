"""A trace as OTLP/JSON, which needs none of OpenTelemetry's libraries."""

from collections.abc import Iterator

from ..documents import Document
from .spans import Span, Trace, Value

SERVICE = "kintail"
_INTERNAL, _CLIENT = 1, 3
_ERROR = 2
_LATEST = (1 << 63) - 1  # In the year 2262.


def documents(trace: Trace) -> Iterator[Document]:
    """The trace's spans, as they stand in `request`."""
    return (_span(trace.id, span) for span in trace.spans())


def request(spans: list[Document]) -> Document:
    """An `ExportTraceServiceRequest`."""
    resource = {"attributes": _attributes({"service.name": SERVICE})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": SERVICE}, "spans": spans}]}]}


def nanoseconds(milliseconds: int) -> int:
    return min(max(milliseconds, 0) * 1_000_000, _LATEST)


def _span(trace_id: str, span: Span) -> Document:
    return {
        "traceId": trace_id,
        "spanId": span.id,
        **({"parentSpanId": span.parent} if span.parent else {}),
        "name": span.name,
        "kind": _CLIENT if span.is_client else _INTERNAL,
        "startTimeUnixNano": str(nanoseconds(span.start)),
        "endTimeUnixNano": str(nanoseconds(span.end)),
        "attributes": _attributes(span.attributes),
        "status": {} if span.error is None else {"code": _ERROR, "message": span.error},
    }


def _attributes(attributes: dict[str, Value]) -> list[Document]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Value) -> Document:
    if isinstance(value, bool):
        return {"boolValue": value}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
