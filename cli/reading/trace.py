"""`kintail export --format otlp`."""

from collections.abc import Iterator

from ...archive import Archive
from ...model.errors import KintailError
from ...model.session import Session
from ...model.settings import Settings
from ...redaction.redactor import Redactor
from ...views.figures import counted
from ...views.sanitizer import Sanitizer
from ...views.trace import otlp
from ...views.trace.spans import Trace
from ..terminal import as_json, report


def trace_of(archive: Archive, settings: Settings, session: Session, *, tree: bool, content: bool) -> Trace:
    return Trace(archive, session, Sanitizer(Redactor(settings.redact)), tree=tree, content=content)


def otlp_pieces(trace: Trace) -> Iterator[bytes]:
    """The request on one line, a span at a time."""
    opening, _, closing = as_json(otlp.request([])).rpartition(b"[]")
    yield opening + b"["
    for index, span in enumerate(otlp.documents(trace)):
        yield b"," * bool(index) + as_json(span)
    yield b"]" + closing + b"\n"


def send_trace(trace: Trace, json: bool) -> None:
    try:
        from .trace_sender import send

        spans = send(trace)
    except ImportError as error:
        raise KintailError(f"--send needs {error.name}; install kintail with its `otlp` extra") from None
    report({"trace_id": trace.id, "spans": spans}, json, f"Sent {counted(spans, 'span')} as trace {trace.id}.")
