"""Post a trace through OpenTelemetry's own exporters. It needs the `otlp` extra."""

import logging
import os
from collections.abc import Iterator

import requests
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_exporter
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_exporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from ...model.errors import KintailError
from ...views.trace.otlp import SERVICE, nanoseconds
from ...views.trace.spans import Span, Trace

_MOST_SPANS = 512
_MOST_BYTES = 1 << 20  # With one more span, that stays below gRPC's usual limit of 4 MiB.


class _LastComplaint(logging.Handler):
    """The exporters give the cause of a failure only to their log."""

    text = "it gave no reason"

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()


def send(trace: Trace) -> int:
    """Returns how many spans were sent."""
    complaint, logger, sent = _LastComplaint(), logging.getLogger("opentelemetry"), 0
    logger.addHandler(complaint)
    exporter = _exporter()
    try:
        for batch in _batches(trace):
            if exporter.export(batch) is not SpanExportResult.SUCCESS:
                raise KintailError(f"the collector did not take the trace, after {sent:,} spans: {complaint.text}")
            sent += len(batch)
    finally:
        exporter.shutdown()
        logger.removeHandler(complaint)
    return sent


def _setting(name: str) -> str:
    return (
        os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") or ""
    ).strip()


def _exporter() -> SpanExporter:
    if not _setting("ENDPOINT"):  # The exporters' default could be anybody's port.
        raise KintailError("set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's address, such as http://localhost:4318")
    protocol = _setting("PROTOCOL") or "http/protobuf"
    if protocol not in ("http/protobuf", "grpc"):
        raise KintailError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not {protocol!r}")
    try:
        if protocol == "grpc":
            return grpc_exporter.OTLPSpanExporter()
        session = requests.Session()
        session.hooks["response"].append(_refuse_redirect)
        return http_exporter.OTLPSpanExporter(session=session)
    except Exception as error:  # Each release of the libraries has its own errors for a bad value.
        raise KintailError(f"an OTEL_EXPORTER_OTLP_* variable has a wrong value: {error}") from None


def _refuse_redirect(response: requests.Response, **_: object) -> None:
    """The exporter would count a redirect, such as one to a sign-in page, as delivered."""
    if 300 <= response.status_code < 400:
        raise KintailError(f"it answered with a redirect (HTTP {response.status_code}); give the final address")


def _batches(trace: Trace) -> Iterator[list[ReadableSpan]]:
    resource = Resource({"service.name": SERVICE}).merge(OTELResourceDetector().detect())
    batch, size = list[ReadableSpan](), 0
    for span in trace.spans():
        batch.append(_readable(trace.id, span, resource))
        size += sum(len(str(value).encode()) for value in span.attributes.values())
        if len(batch) == _MOST_SPANS or size >= _MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _readable(trace_id: str, span: Span, resource: Resource) -> ReadableSpan:
    def context(span_id: str) -> SpanContext:
        return SpanContext(int(trace_id, 16), int(span_id, 16), False, TraceFlags(TraceFlags.SAMPLED))

    return ReadableSpan(
        span.name,
        context(span.id),
        context(span.parent) if span.parent else None,
        resource,
        span.attributes,
        kind=SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
        status=Status() if span.error is None else Status(StatusCode.ERROR, span.error),
        start_time=nanoseconds(span.start),
        end_time=nanoseconds(span.end),
        instrumentation_scope=InstrumentationScope(SERVICE),
    )
