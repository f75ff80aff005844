"""However a request is built, it costs the server about what a real one of the largest size does."""

import gzip
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kintail.model import json_size
from kintail.vendors import records
from transcripts import ClaudeSession, CodexThread

MOST = 300 << 20
SWARM = "[" + "{}," * 10_000_000 + "{}]"

linux = pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")


def peak(served):
    with open(f"/proc/{served.process.pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def post(served, token, content, encoding="gzip"):
    return served.request(
        "POST", "/hooks/transcript", token, {"Content-Encoding": encoding}, content=content
    ).status_code


def packed(text):
    return gzip.compress(text.encode(), 1)


def batch(writer, *more, **fields):
    lines = [*writer.lines(), *more]
    return json.dumps({"session_id": writer.id, "lines": lines, "line_numbers": list(range(len(lines)))} | fields)


@linux
def test_json_that_expands_into_objects_is_refused(served):
    token = served.token("ann")
    start = '{"session_id":"a","line_numbers":[],'
    for rest in (
        f'"lines":[],"x":{SWARM}}}',
        '"lines":[' + '"ab",' * 6_000_000 + '""]}',
        f'"lines":["\\ud800"],"x":{SWARM}}}',
    ):
        assert post(served, token, packed(start + rest)) == 413
    assert peak(served) < MOST


@linux
@pytest.mark.slow
def test_line_that_expands_into_objects_is_archived_as_damaged_and_its_neighbours_are_read(machine, home, served):
    token, line = served.token("ann"), f'{{"x":{SWARM}}}'
    whole, torn, codex = ClaudeSession(home).turn(), ClaudeSession(home).turn(), CodexThread(home).turn()
    call = {"type": "function_call", "name": "shell", "call_id": "c", "arguments": line}
    embedding = json.dumps({"type": "response_item", "payload": call})
    for body in (batch(whole, line), batch(torn, f'"{line}'), batch(codex, embedding, vendor="codex")):
        assert post(served, token, packed(body)) == 200
    assert peak(served) < MOST
    assert served.sessions(machine).keys() == {whole.id, torn.id, codex.id}
    with served.inside():
        assert machine.raw(whole.id).endswith(f"{line}\n".encode())


@linux
@pytest.mark.slow
def test_many_large_requests_at_once_cost_no_more_than_a_few(served):
    token = served.token("ann")
    plain = json.dumps({"session_id": "a", "lines": [], "line_numbers": [], "x": "x" * (24 << 20)})
    bodies = [(packed(plain), "gzip"), (plain.encode(), "identity"), (plain.encode()[:-1], "identity")] * 8
    with ThreadPoolExecutor(len(bodies)) as pool:
        assert list(pool.map(lambda body: post(served, token, *body), bodies)) == [200, 200, 400] * 8
    assert peak(served) < MOST


@linux
@pytest.mark.slow
def test_lines_of_many_small_messages_are_stored_a_few_at_a_time(home, served):
    writer, blocks = ClaudeSession(home).turn(), [{"type": "text", "text": "a"}] * 10_000
    record = {"type": "user", "sessionId": writer.id, "message": {"role": "user", "content": blocks}}
    lines = [json.dumps(record | {"uuid": f"u{number}"}) for number in range(32)]
    assert post(served, served.token("ann"), packed(batch(writer, *lines))) == 200
    assert peak(served) < 200 << 20


def test_long_record_is_read_though_its_strings_look_like_json():
    record = {"output": '{"a":[{}, "\\"]},' * 1_000_000, "bytes": [7] * 1_000_000}
    assert records.parse(json.dumps(record).encode()).records == [record]


@given(st.lists(st.text('"\\{[,a'), max_size=5), st.integers(1, 9))
def test_strings_never_count_as_structure_wherever_a_piece_ends(texts, piece):
    emptied = json_size.structure_size(json.dumps([[""] for _ in texts]).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_size, "_PIECE", piece)
        assert json_size.structure_size(json.dumps([[text] for text in texts]).encode()) == emptied
