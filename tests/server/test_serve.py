"""The server, as any client of the wire meets it."""

import gzip
import hashlib
import json
import socket
import ssl
import subprocess
import sys

import httpx2
import pytest
import trustme

from harness import eventually
from kintail.archive import Archive
from kintail.model.compression import zstd
from kintail.model.filter import Filter
from kintail.model.query import Query
from kintail.vendors import PLUGINS
from opencode_store import Database
from serving import Client, Served, seen_by
from transcripts import ClaudeSession, CodexThread, lineage, tokens


@pytest.mark.both_engines
def test_children_with_no_start_get_their_true_parents_and_repeats_are_harmless(machine, home, served):
    ann = Client(served, "ann")
    claude, codex = lineage(ClaudeSession, home), lineage(CodexThread, home)
    claude[1].result(claude[2].call, f"  agentId: quoted (x)\nagentId: {claude[2].id} (use SendMessage)")
    assert (ann.start(claude[0]), ann.probe(claude[0])[0]) == (200, 404)
    for writer in (*claude[::-1], *codex[::-1]):
        assert [ann.send(writer, writer.lines()[:2]), ann.send(writer), ann.send(writer)] == [200] * 3
    found = served.sessions(machine)
    assert {name: (s["parent"], tokens(s)) for name, s in found.items()} == {
        w.id: (w.parent and w.parent.id, w.spent) for w in (*claude, *codex)
    }
    with served.inside():
        assert machine.run("export", codex[1].id, "--format", "raw").stdout == codex[1].path.read_bytes()


@pytest.mark.both_engines
def test_messages_made_from_rows_count_once_though_they_are_sent_again_under_new_numbers(machine, home, served):
    ann, root = Client(served, "ann"), Database(home, age=86_400).session(1).ask()
    root.delegate().delegate()
    root.answer()
    expected = machine.capture()
    assert ann.call("POST", "/hooks/session-start/opencode", {"session_id": root.id, "cwd": "/work/here"})[0] == 200
    for name in expected:
        items = map(json.loads, machine.raw(name).splitlines())
        lines = [json.dumps(line) for item in items if (line := PLUGINS["opencode"].wire_form(item))]
        body = {"session_id": root.id, "agent_id": None if name == root.id else name, "vendor": "opencode"}
        for first in (0, 100):
            batch = {"lines": lines, "line_numbers": list(range(first, first + len(lines)))}
            assert ann.call("POST", "/hooks/transcript", body | batch)[0] == 200
    assert ann.call("POST", "/hooks/set-title", {"session_id": root.id, "title": "Carts"})[0] == 200
    found = served.sessions(machine)
    assert sorted(s["depth"] for s in found.values()) == [0, 1, 2]
    assert [(s["parent"], tokens(s)) for s in map(found.get, expected)] == [
        (s["parent"], tokens(s)) for s in expected.values()
    ]
    assert (found[root.id]["title"], found[root.id]["cwd"]) == ("Carts", "/work/here")


@pytest.mark.both_engines
def test_no_line_fails_a_batch_and_synthetic_numbers_stay_out_of_the_mark(machine, home, served):
    ann, root = Client(served, "ann"), ClaudeSession(home).ask("a\0b " + "x" * 3_000_000).answer("Last words.")
    prompt, *rest = root.lines()
    junk = ["", "not json", "[1]", "\ud800", "\0", '{"a":' * 2000, '{"type":"user","uuid":7,"message":[]}']
    lines = [json.dumps(json.loads(prompt), indent=1), *junk, *rest]
    assert ann.send(root, lines, strict=True) == 200
    assert [ann.send(root, ['{"usage":1}'], first=1_000_000_000) for _ in range(2)] == [200, 200]
    last = {"last_line_number": len(lines) - 1, "last_line_sha256": hashlib.sha256(lines[-1].encode()).hexdigest()}
    assert ann.probe(root) == (200, last)
    with served.inside():
        assert [text[:11] for text in machine.said(root.id)] == ["a\0b xxxxxxx", "Last words."]
        assert machine.raw(root.id).count(b"\n") == len(lines) + 1
    odd = {"session_id": "../../'; DROP TABLE uploads; --\0" + "é" * 3000, "vendor": "unheard-of"}
    assert ann.send(root, **odd) == ann.send(root, vendor="codex", session_id=odd["session_id"] + "2") == 200


def test_a_bad_request_names_its_cause_and_stores_nothing(machine, served):
    token = served.token("ann")
    good = {"session_id": "s", "lines": ["{}"], "line_numbers": [0]}
    content, huge = json.dumps(good).encode(), bytes(33 << 20)
    for body, encoding, status, cause in [
        (b"{", "identity", 400, "not valid JSON"),
        (b"[]", "identity", 400, "the body: Expected `object`"),
        (good | {"line_numbers": [0, 1]}, "identity", 400, "line_numbers has 2"),
        (good | {"line_numbers": [-1]}, "identity", 400, "line_numbers[0]: Expected `int` >= 0"),
        (good | {"line_numbers": [0] * 100_001}, "identity", 400, "line_numbers: Expected `array` of length"),
        (good | {"lines": [{}]}, "identity", 400, "lines[0]: Expected `str`"),
        (good | {"session_id": ""}, "identity", 400, "session_id"),
        (good | {"kintail": {"facts": {"session": {}}}}, "identity", 400, "kintail.facts.session: Object missing"),
        (good | {"kintail": {"facts": {"description": {"state": "hush - at `$"}}}}, "identity", 400, "state: not one"),
        (b'{"x":' + b"[" * 100_000, "identity", 400, "nested too deeply"),
        (huge, "identity", 413, "32 MiB"),
        (zstd.compress(huge), "zstd", 413, "decompressed"),
        (gzip.compress(huge, 1), "gzip", 413, "decompressed"),
        (zstd.compress(content)[:-3], "zstd", 400, "whole"),
        (content, "gzip", 400, "not valid gzip"),
        (content, "br", 415, "zstd or gzip"),
    ]:
        sent = body if isinstance(body, bytes) else json.dumps(body)
        reply = served.request("POST", "/hooks/transcript", token, {"Content-Encoding": encoding}, content=sent)
        assert (reply.status_code, cause in reply.json()["message"]) == (status, True), cause
        assert "hush" not in reply.text
    with served.inside():
        assert machine.sql("SELECT id FROM uploads UNION SELECT id FROM sources") == []
    packed = gzip.compress(content)
    assert served.request("POST", "/hooks/transcript", token, {"Content-Encoding": "gzip"}, content=packed).is_success


def test_everything_but_health_wants_a_valid_token_before_any_body_is_read(machine, served):
    with served.inside():
        (token,) = machine.out("token", "create", "ann").splitlines()
        assert machine.sql(f"SELECT 1 FROM tokens WHERE hash LIKE '%{token}%'") == []
    with socket.create_connection(("127.0.0.1", served.port)) as connection:
        connection.sendall(b"POST /hooks/transcript HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 401"
    assert served.request("GET", "/healthz").json() == {"status": "ok"}
    assert served.request("GET", "/metrics").status_code == 401
    assert served.request("GET", "/api/sessions/hush/last-line", token).status_code == 404
    metrics = served.request("GET", "/metrics", token).text
    assert 'kintail_requests_total{route="/hooks/transcript",status="401"} 1.0\n' in metrics
    assert "hush" not in metrics
    with served.inside():
        (listed,) = machine.json("token", "list")
        machine.run("token", "revoke", listed["id"])
    assert served.request("GET", "/api/sessions/hush/last-line", token).status_code == 401


@pytest.mark.both_engines
def test_another_users_session_is_as_good_as_absent(machine, home, served):
    ann, bob = Client(served, "ann"), Client(served, "bob")
    root, child, _ = lineage(ClaudeSession, home)
    absent = ClaudeSession(home)
    assert [ann.start(root), ann.send(root), ann.send(child)] == [200] * 3
    before = served.sessions(machine)

    def tried(writer):
        path = f"/api/sessions/{writer.id}"
        shared = bob.call("PUT", f"{path}/visibility", {"visibility": "public"})
        return bob.probe(writer), shared, bob.send(writer, root.lines()), bob.call("DELETE", path)

    assert tried(root) == tried(absent)
    assert served.sessions(machine) == before
    assert (seen_by(served, "bob"), ann.probe(root)[0]) == (set(), 200)


@pytest.mark.both_engines
def test_sharing_covers_the_family_and_a_write_only_token_can_only_narrow_it(home, served):
    ann, runner = Client(served, "ann"), Client(served, "ann", write_only=True)
    root, child, _ = lineage(ClaudeSession, home)
    path, both = f"/api/sessions/{root.id}", {("ann", root.id), ("ann", child.id)}
    assert [runner.start(root), runner.send(root), runner.send(child)] == [200] * 3
    assert runner.start(root, default_visibility="public") == 200
    assert (
        runner.call("PUT", f"{path}/visibility", {"visibility": "public"})[0] == runner.call("DELETE", path)[0] == 403
    )
    assert seen_by(served, "bob") == set()
    for client, level, seen in [(ann, "org_public", both), (runner, "none", set()), (ann, "project", set())]:
        assert client.call("PUT", f"{path}/visibility", {"visibility": level})[0] == 200
        assert seen_by(served, "bob") == seen


@pytest.mark.both_engines
def test_a_child_is_deleted_with_its_descendants_and_then_the_root_with_all(machine, home, served):
    ann, (root, child, grandchild) = Client(served, "ann"), lineage(CodexThread, home)
    assert [ann.send(writer) for writer in (root, child, grandchild)] == [200] * 3
    assert ann.call("DELETE", f"/api/sessions/{root.id}?agentId={child.id}")[0] == 200
    assert set(served.sessions(machine)) == {root.id}
    assert [ann.probe(child)[0], ann.send(grandchild), ann.send(child, session_id="other")] == [410] * 3
    assert ann.send(root, ["junk"], agent_id="unjudged") == ann.call("DELETE", f"/api/sessions/{root.id}")[0] == 200
    assert [ann.start(root), ann.send(root, agent_id="new")] == [410] * 2
    with served.inside():
        assert machine.sql("SELECT id FROM sources UNION SELECT source FROM chunks") == []


def test_a_deleted_sessions_words_leave_the_files_though_the_server_is_killed_first(machine, home):
    def holds(word):
        return any(word in file.read_bytes() for file in served.home.rglob("archive.db*"))

    with Served(machine.folder) as served:
        ann, kept = Client(served, "ann"), ClaudeSession(home).ask("aardvark").answer()
        doomed = ClaudeSession(home).ask("zqxjkvbwpf").answer()
        assert [ann.send(kept), ann.send(doomed), holds(b"qxjkvbwpf")] == [200, 200, True]
        assert ann.call("DELETE", f"/api/sessions/{doomed.id}")[0] == 200
        served.stop()
        served.start()
        eventually(lambda: not holds(b"qxjkvbwpf"))
        with served.inside(), Archive("ann") as archive:
            assert len(archive.search.find(Query(["aardvark"]), Filter(), None)) == 1


@pytest.mark.both_engines
@pytest.mark.parametrize("by", ["lines", "facts", "alias", "merging"])
def test_a_private_session_is_not_shared_by_naming_it_under_a_shared_root(home, served, by):
    ann, runner, private = Client(served, "ann"), Client(served, "ann", write_only=True), CodexThread(home).turn()
    assert ann.send(private) == runner.start(private, session_id="other", default_visibility="team") == 200
    if by == "lines":
        assert runner.send(private, private.lines()[:1], session_id="other") == 200
    else:
        name, other = ({"vendor": "codex", "name": name} for name in (private.id, "other"))
        host = {"session": other, "description": {"verdict": "not_subagent", "began": 1}}
        for facts in {
            "facts": [{"session": name}],
            "alias": [host | {"aliases": [name]}],
            "merging": [host, {"session": name, "merged_into": other}],
        }[by]:
            assert runner.start(private, session_id="other", kintail={"facts": facts}) == 200
    assert seen_by(served, "bob") == set()
    assert runner.call("PUT", "/api/sessions/other/visibility", {"visibility": "team"})[0] == 200
    assert seen_by(served, "bob") == set()
    assert ann.call("PUT", f"/api/sessions/{private.id}/visibility", {"visibility": "team"})[0] == 200
    if by in ("lines", "facts"):
        assert seen_by(served, "bob") == {("ann", private.id)}


def test_beyond_loopback_it_needs_tls_and_serves_it_from_files(machine):
    assert "needs --tls-cert" in machine.error("serve", "--host", "0.0.0.0", "--port", "0")
    authority, pem = trustme.CA(), machine.folder / "server.pem"
    pem.write_text("no certificate")
    assert "PEM certificate" in machine.error("serve", "--port", "0", "--tls-cert", pem)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    context = ssl.create_default_context()
    authority.configure_trust(context)
    with Served(machine.folder, None, "--tls-cert", pem) as served, httpx2.Client(verify=context) as client:
        assert client.get(f"{served.url}/healthz").is_success
        assert "cannot listen" in machine.error("serve", "--port", served.port)


def test_the_daemon_does_not_load_the_web_server():
    modules = "kintail.cli.capture.capturing, kintail.daemon.main, kintail.daemon.upload, kintail.uploader.scheduler"
    script = f"import sys, {modules}; print([name for name in ('starlette', 'uvicorn') if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"[]\n"
