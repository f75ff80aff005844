"""`export --format otlp`."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from kintail.archive import Archive
from kintail.cli.reading.trace import otlp_pieces, trace_of
from kintail.model import places, settings
from kintail.vendors import PLUGINS
from transcripts import BOTH, ClaudeSession, CodexThread, line_of, lineage


def exported(name, content=False):
    with Archive() as archive, archive.reading():
        session = archive.listing.starting_with(name)[0]
        trace = trace_of(archive, settings.load(PLUGINS.names), session, tree=True, content=content)
        return b"".join(otlp_pieces(trace)).decode()


def spans_of(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"]


def spans(name, operation, content=False):
    """Each span of the operation, with its attributes beside its other fields."""
    found = spans_of(json.loads(exported(name, content)))
    flat = [span | {a["key"]: next(iter(a["value"].values())) for a in span["attributes"]} for span in found]
    return [span for span in flat if span["gen_ai.operation.name"] == operation]


@contextmanager
def collector(monkeypatch, status=200):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.path, self.headers["x-team"], ExportTraceServiceRequest.FromString(body)))
            self.send_response(status)
            self.send_header("Location", "/login")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=carts")
        yield received
        server.shutdown()


@pytest.mark.both_engines
@pytest.mark.parametrize("writer", BOTH)
def test_each_agent_is_under_the_call_that_spawned_it_and_its_chats_add_up_to_its_tokens(machine, home, writer):
    family = root, child, grandchild = lineage(writer, home)
    machine.capture()
    agents = {span["gen_ai.conversation.id"]: span for span in spans(root.id, "invoke_agent")}
    tools, chats = {span["spanId"]: span for span in spans(root.id, "execute_tool")}, spans(root.id, "chat")
    assert "parentSpanId" not in agents[root.id]
    for member in (child, grandchild):
        call = tools[agents[member.id]["parentSpanId"]]
        assert (call["gen_ai.tool.call.id"], call["parentSpanId"]) == (member.call, agents[member.parent.id]["spanId"])
    for member in family:
        own = [chat for chat in chats if chat["parentSpanId"] == agents[member.id]["spanId"]]
        assert [sum(int(c[f"gen_ai.usage.{side}_tokens"]) for c in own) for side in ("input", "output")] == member.spent
    every = [*agents.values(), *tools.values(), *chats]
    assert (len({span["traceId"] for span in every}), len({span["spanId"] for span in every})) == (1, len(every))
    assert all(int(span["startTimeUnixNano"]) <= int(span["endTimeUnixNano"]) for span in every)


def test_ids_outlast_growth_and_a_new_archive_and_a_fork_repeats_no_span(machine, home):
    root, _, _ = lineage(ClaudeSession, home)
    machine.capture()
    before = {(span["traceId"], span["spanId"], span["name"]) for span in spans_of(json.loads(exported(root.id)))}
    fork = root.turn().fork(marked=True).ask().answer()
    CodexThread(home).turn()
    for file in places.data_folder().glob("archive.db*"):
        file.unlink()
    machine.capture()
    assert before < {(s["traceId"], s["spanId"], s["name"]) for s in spans_of(json.loads(exported(root.id)))}
    assert (len(spans(fork.id, "chat")), spans(fork.id, "execute_tool")) == (1, [])


@pytest.mark.parametrize("writer", BOTH)
def test_content_gives_each_response_its_own_messages(machine, home, writer):
    session = writer(home).ask("First?").work("built").answer("One.").ask("Second?").answer("Two.")
    machine.capture()
    said = [
        [[part.get("content", part["type"]) for m in json.loads(chat[key]) for part in m["parts"]] for key in keys]
        for keys in [("gen_ai.input.messages", "gen_ai.output.messages")]
        for chat in spans(session.id, "chat", content=True)
    ]
    assert said == [[["First?"], ["tool_call"]], [["tool_call_response"], ["One."]], [["Second?"], ["Two."]]]
    assert spans(session.id, "execute_tool", content=True)[0]["gen_ai.tool.call.result"] == "built"


def test_a_response_that_a_result_interrupts_is_one_span_and_a_failed_call_is_an_error(machine, home):
    session = ClaudeSession(home).ask()
    for call in ("a", "b"):
        record = session.response({"type": "tool_use", "id": call, "name": "Read", "input": {}}, "tool_use")
        record["message"] |= {"id": "same", "usage": {"input_tokens": 9, "output_tokens": 2}}
        result = {"type": "tool_result", "tool_use_id": call, "content": "no", "is_error": call == "b"}
        session.append(line_of(record)).put("user", message={"content": [result]})
    machine.capture()
    assert len(spans(session.id, "chat")) == 1
    assert [span["status"].get("code") for span in spans(session.id, "execute_tool")] == [None, 2]


def test_no_words_leave_without_content_and_no_secret_with_it(machine, home):
    secret = "ghp_" + "aB3dE5" * 6
    session = ClaudeSession(home, cwd=f"/marmalade/{secret}")
    session.ask(f"Marmalade {secret}", gitBranch=f"marmalade/{secret}")
    session.result(
        session.use(f"tool {secret}", file_path=f"/marmalade/{secret}"), f"{'x ' * 15_990}{secret} marmalade"
    )
    session.answer(f"Marmalade {secret}")
    machine.capture()
    plain, full = exported(session.id), exported(session.id, content=True)
    assert "marmalade" not in plain.lower()
    assert "Marmalade [REDACTED]" in full
    (agent,) = spans(session.id, "invoke_agent", content=True)
    assert agent["process.working_directory"] == "/" + agent["vcs.ref.head.name"] == "/marmalade/[REDACTED]"
    assert secret[:10] not in plain + full


def test_send_posts_what_is_printed_where_the_variables_say(machine, home, monkeypatch):
    root, _, _ = lineage(ClaudeSession, home)
    machine.capture()
    words = "export", root.id, "--tree", "--format", "otlp", "--content"
    printed = json.loads(machine.out(*words))
    with collector(monkeypatch) as received:
        assert machine.json(*words, "--send")["spans"] == len(spans_of(printed))
    for span in spans_of(printed):  # OTLP/JSON differs from protobuf's own JSON in its ids.
        span |= {key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")}
    ((path, team, request),) = received
    for span in spans_of_message(request):
        span.ClearField("flags")
    assert (path, team) == ("/v1/traces", "carts")
    assert spans_of_message(request) == spans_of_message(ParseDict(printed, ExportTraceServiceRequest()))


def spans_of_message(request):
    return list(request.resource_spans[0].scope_spans[0].spans)


@pytest.mark.parametrize("status", [401, 302])
def test_a_send_that_is_not_taken_fails(machine, home, monkeypatch, status):
    words = "export", ClaudeSession(home).turn().id, "--format", "otlp", "--send"
    machine.capture()
    with collector(monkeypatch, status):
        assert str(status) in machine.error(*words)
    assert b"need --format otlp" in machine.run("export", words[1], "--send", status=2).stderr
