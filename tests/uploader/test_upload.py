"""The order of requests, and what failures do to it."""

import json
import threading
import time
from hashlib import sha256

import pytest

from receiver import DROP, MUTE, address
from transcripts import BOTH, ClaudeSession, CodexThread, line_of, lineage


@pytest.fixture(autouse=True)
def connected(machine, server):
    machine.connect(server)


def failing(route, outcome, times=10**9):
    left = iter(range(times))
    return lambda seen: outcome if seen.route == route and next(left, None) is not None else None


@pytest.mark.parametrize("writer", BOTH)
def test_family_goes_in_order_and_only_once(machine, home, server, writer):
    root, child, grandchild = lineage(writer, home)
    assert machine.deliver() is None
    assert server.has_all_of(root, child, grandchild)
    assert server.routes(root) == ["session-start", "visibility", "transcript", "session-end"]
    assert server.routes(grandchild) == ["subagent-start", "transcript", "subagent-stop"]
    bodies = {seen.route: seen.body for seen in server.seen if seen.stream in (address(root), address(grandchild))}
    assert (bodies["session-start"]["default_visibility"], bodies["visibility"]) == ("private", {"visibility": "none"})
    assert bodies["subagent-start"]["kintail"] == {
        "parent": address(child)[1],
        "spawn_call": grandchild.call,
        "depth": 2,
    }
    assert bodies["transcript"].get("vendor") == ("codex" if writer is CodexThread else None)
    requests = len(server.seen)
    assert (machine.deliver(), len(server.seen)) == (None, requests)


@pytest.mark.parametrize("outcome", [500, 404, (302, {"Location": "/hooks/subagent-start"}), MUTE])
def test_nothing_follows_a_start_that_was_not_acknowledged(machine, home, server, outcome):
    root, child, grandchild = lineage(CodexThread, home)
    server.fault = failing("subagent-start", outcome)
    assert machine.deliver(timeout=0.5)
    assert set(server.routes(child)) <= {"subagent-start"}
    assert "session-end" not in server.routes(root)
    server.fault = lambda seen: None
    assert machine.deliver() is None
    assert server.has_all_of(root, child, grandchild)


def test_root_whose_lines_are_refused_holds_up_neither_its_children_nor_another_family(machine, home, server):
    stuck, free = lineage(CodexThread, home), lineage(ClaudeSession, home)
    server.fault = lambda seen: 500 if (seen.route, seen.stream) == ("transcript", address(stuck[0])) else None
    assert "HTTP 500" in machine.deliver(timeout=2)
    assert server.has_all_of(*stuck[1:], *free)
    upload = machine.json("status")["upload"]
    assert (upload["lines_owed"], "HTTP 500" in upload["error"]) == (len(stuck[0].lines()), True)
    machine.run("status", "--check", status=1)


def test_request_that_hangs_holds_up_no_other_family(machine, home, server):
    stuck, free = lineage(CodexThread, home), lineage(ClaudeSession, home)
    released = threading.Event()

    def fault(seen):
        if seen.stream[0] == address(stuck[0])[0] and not released.wait(60):
            return 500
        if seen.route == "session-end":
            released.set()
        return None

    server.fault = fault
    assert machine.deliver() is None
    assert server.has_all_of(*stuck, *free)


def test_push_does_not_claim_success_while_a_child_waits_on_its_roots_failure(machine, home, server):
    root = CodexThread(home).turn()
    child = CodexThread(home, root).turn()
    hidden = child.path.rename(home / "hidden")
    assert machine.deliver() is None
    hidden.rename(child.path)
    server.fault = failing("last-line", 503)
    assert machine.deliver(timeout=0.5)


def test_lost_reply_is_settled_by_the_mark_and_not_by_sending_again(machine, home, server):
    root = CodexThread(home).turn()
    server.fault = failing("transcript", MUTE, times=1)
    assert machine.deliver() is None
    assert server.routes(root).count("transcript") == 1
    assert server.has_all_of(root)


def test_retry_after_is_honoured(machine, home, server):
    CodexThread(home).turn()
    times, refuse = [], failing("session-start", (429, {"Retry-After": 1}), times=1)
    server.fault = lambda seen: times.append(time.monotonic()) or refuse(seen)
    assert machine.deliver() is None
    assert times[2] - times[1] >= 1


def test_missing_visibility_route_is_no_failure_but_a_broken_one_holds_the_lines(machine, home, server):
    root = CodexThread(home).turn()
    server.fault = failing("visibility", 500)
    assert machine.deliver(timeout=0.5)
    assert server.lines(root) == []
    server.fault = failing("visibility", 404)
    assert machine.deliver() is None
    assert server.has_all_of(root)


def test_stream_that_grows_is_sent_and_closed_again(machine, home, server):
    root, child, grandchild = lineage(ClaudeSession, home)
    machine.deliver()
    child.turn()
    assert machine.deliver() is None
    assert server.has_all_of(root, child, grandchild)
    assert server.routes(child) == ["subagent-start", "transcript", "subagent-stop"] * 2
    assert server.routes(root).count("session-end") == 2


def test_running_streams_stay_open_until_they_are_closed_by_force(machine, home, server):
    root = CodexThread(home, age=60).ask()
    finished, running = CodexThread(home, root).turn(), CodexThread(home, root).ask()
    assert machine.deliver() is None
    assert server.closed_at.keys() == {address(finished)}
    assert machine.json("push", "--close")["open"] == 0
    assert server.has_all_of(root, finished, running)
    assert server.routes(running)[-2:] == ["subagent-start", "subagent-stop"]


def test_idle_limit_is_a_setting(machine, home, server):
    root = CodexThread(home, age=600).ask()
    machine.configure("[upload]\nclose_after_minutes = 5")
    machine.deliver()
    assert server.has_all_of(root)


def test_child_is_not_stopped_while_its_last_line_is_half_written(machine, home, server):
    child = ClaudeSession(home, ClaudeSession(home, age=60).ask()).turn().append(b'{"type":"us')
    machine.deliver()
    assert server.routes(child) == ["subagent-start", "transcript"]


def test_grandchild_goes_under_a_root_whose_transcript_is_absent(machine, home, server):
    root, child, grandchild = lineage(CodexThread, home)
    for member in (root, child):
        member.path.unlink()
    assert machine.deliver() is None
    assert server.has_all_of(grandchild)
    assert server.routes(root) == ["session-start", "visibility", "session-end"]


@pytest.mark.parametrize("age", [0, 7200])
def test_stream_waits_an_hour_for_its_root_and_then_never_moves(machine, home, server, age):
    root = CodexThread(home, legacy=True, age=age).ask()
    child = CodexThread(home, root, legacy=True).ask()
    grandchild = CodexThread(home, child, legacy=True).turn()
    hidden = {member.path: member.path.rename(home / member.id) for member in (root, child)}
    assert (machine.deliver(close=True), bool(server.seen)) == (None, bool(age))
    for path, copy in hidden.items():
        copy.rename(path)
    grandchild.turn()
    assert machine.deliver(close=True) is None
    places = [stream for stream in server.held if stream[1] == address(grandchild)[1]]
    assert places == [(address(child)[1], address(grandchild)[1]) if age else address(grandchild)]
    assert (list(server.held[places[0]].values()), server.breaches) == (grandchild.lines(), [])


def test_numbers_are_physical_and_a_new_generation_goes_on_above_them(machine, home, server):
    session = ClaudeSession(home).ask().append(b"\n\r\n").answer()
    machine.deliver()
    session.path.unlink()
    session.answer("anew")
    machine.deliver()
    assert list(server.held[address(session)]) == [0, 3, 4]


def test_wiped_server_gets_the_whole_family_again(machine, home, server):
    members = lineage(CodexThread, home)
    machine.deliver()
    server.wipe()
    members[2].turn()
    assert machine.deliver() is None
    assert server.has_all_of(*members)


def test_session_that_went_as_private_does_not_come_back_shared_after_a_wipe(machine, home, server):
    old = CodexThread(home).turn()
    machine.deliver()
    machine.run("connect", server.url, "--all", "--visibility", "public")
    server.wipe()
    new = CodexThread(home).turn()
    old.turn()
    assert machine.deliver() is None
    starts = {seen.stream: seen.body["default_visibility"] for seen in server.seen if seen.route == "session-start"}
    assert starts == {address(old): "private", address(new): "public"}


@pytest.mark.parametrize(("mark", "extras"), [(500, {}), (1, {"last_line_sha256": "0" * 64})])
def test_mark_that_cannot_be_ours_sends_the_stream_again_above_it(machine, home, server, mark, extras):
    root = CodexThread(home).turn()
    server.held[address(root)], server.probe_extras = {mark: "theirs"}, extras
    assert machine.deliver() is None
    assert server.lines(root) == ["theirs", *root.lines()]


def test_batches_shrink_and_a_line_too_large_alone_is_cut_and_counted(machine, home, server):
    root = CodexThread(home).ask()
    for size in (3000, 3000, 90_000, 3000, 3000):
        root.work("x" * size)
    server.fault = lambda seen: 413 if seen.size > 8000 else None
    assert machine.deliver() is None
    (cut,) = [json.loads(sent) for sent, line in zip(server.lines(root), root.lines(), strict=True) if sent != line]
    assert "[kintail cut " in cut["payload"]["output"]
    assert machine.json("status")["upload"]["cut_lines"] == 1


def test_server_that_refuses_every_size_costs_no_data(machine, home, server):
    root = CodexThread(home).ask().work("x" * 5000)
    server.fault = failing("transcript", 413)
    assert "413" in machine.deliver(timeout=0.5)
    server.fault = failing("transcript", DROP, times=1)
    assert machine.deliver() is None
    assert server.has_all_of(root)


def test_damaged_lines_go_as_placeholders_under_their_numbers(machine, home, server):
    session = ClaudeSession(home).ask()
    saved = session.saying("saved")
    session.append(b'{"torn' + saved + b"[1]\n" + b'{"a":' * 400 + b"1" + b"}" * 400 + b"\n").answer()
    assert machine.deliver() is None
    sent = [json.loads(line) for line in server.lines(session)]
    assert [record["type"] for record in sent] == ["user", *["kintail_placeholder"] * 3, "assistant"]
    assert sent[1]["salvaged"] == [json.loads(saved)]
    assert machine.json("status")["upload"]["placeholder_lines"] == 3


def test_title_is_redacted_before_it_is_cut(machine, home, server):
    secret = "ghp" + "_" + "Zq7" * 12
    session = ClaudeSession(home).turn().append(line_of({"type": "ai-title", "aiTitle": f"{'x' * 104} {secret}"}))
    assert machine.deliver() is None
    assert [seen.body["title"] for seen in server.seen if seen.route == "set-title"] == [f"{'x' * 104} [REDACTED]"]
    assert not server.ever_saw(secret[:10])
    assert secret.encode() in machine.raw(session.id)


@pytest.mark.parametrize("route", ["subagent-start", "transcript", "subagent-stop", "session-end"])
def test_server_that_loses_everything_behind_one_failure_gets_it_all_again(machine, home, server, route):
    members = lineage(CodexThread, home)
    once = failing(route, 503, times=1)

    def fault(seen):
        if (route == "session-end" or seen.stream[1]) and (status := once(seen)):
            server.wipe()
            return status
        return None

    server.fault = fault
    assert machine.deliver() is None
    assert server.has_all_of(*members)


def test_server_that_forgets_a_session_before_its_first_line_is_told_again(machine, home, server):
    root = CodexThread(home).turn()

    def fault(seen):
        if seen.route == "visibility" and not forgot:
            forgot.append(server.started.clear())
            return 404
        return 404 if seen.route == "transcript" and not server.started else None

    forgot, server.fault = [], fault
    assert machine.deliver() is None
    assert server.has_all_of(root)


def test_request_that_stalls_once_is_tried_again(machine, home, server):
    root = CodexThread(home).turn()
    retried, first = threading.Event(), failing("transcript", DROP, times=1)

    def fault(seen):
        if first(seen):
            retried.wait(60)
            return DROP
        return retried.set() if seen.route == "transcript" else None

    server.fault = fault
    assert machine.deliver(timeout=6) is None
    assert server.has_all_of(root)


def test_retry_after_for_one_family_delays_no_other(machine, home, server):
    stuck, free = CodexThread(home).turn(), lineage(ClaudeSession, home)
    server.fault = lambda seen: (429, {"Retry-After": 600}) if seen.stream == address(stuck) else None
    assert "429" in machine.deliver(timeout=1)
    assert server.has_all_of(*free)
    assert [seen.route for seen in server.seen if seen.stream == address(stuck)] == ["last-line"]


def test_cut_line_whose_reply_was_lost_is_counted_and_not_sent_again(machine, home, server):
    session = ClaudeSession(home).ask("x" * 50_000)

    def fault(seen):
        if seen.route == "transcript" and seen.size < 9000:
            server.probe_extras = {"last_line_sha256": sha256(seen.body["lines"][-1].encode()).hexdigest()}
            return MUTE
        return 413 if seen.route == "transcript" else None

    server.fault = fault
    assert machine.deliver() is None
    assert (len(server.lines(session)), machine.json("status")["upload"]["cut_lines"]) == (1, 1)


def test_own_pattern_cannot_spoil_the_wires_words(machine, home, server):
    CodexThread(home, cwd="/private/app").turn()
    machine.configure("[upload]\nredact = ['private']")
    machine.deliver()
    (start,) = (seen.body for seen in server.seen if seen.route == "session-start")
    assert (start["default_visibility"], start["cwd"]) == ("private", "/[REDACTED]/app")


def test_shared_session_is_made_private_before_it_grows_under_a_private_connection(machine, home, server):
    root = CodexThread(home).turn()
    for visibility in ("public", "private", "public"):
        machine.run("connect", server.url, "--all", "--visibility", visibility)
        root.turn()
        machine.deliver()
    assert [seen.body["visibility"] for seen in server.seen if seen.route == "visibility"] == ["org", "none"]


def test_line_on_which_the_server_always_hangs_up_is_cut_in_the_end(machine, home, server):
    session = ClaudeSession(home).ask("x" * 2_000_000).answer()
    server.fault = lambda seen: DROP if seen.size > 1_000_000 else None
    assert machine.deliver() is None
    assert (len(server.lines(session)), machine.json("status")["upload"]["cut_lines"]) == (2, 1)


def test_batch_shrinks_even_if_its_lines_grow_into_placeholders(machine, home, server):
    session = ClaudeSession(home).ask().append(b"x\n" * 900).answer()
    server.fault = lambda seen: 413 if seen.size > 20_000 else None
    assert machine.deliver(timeout=5) is None
    assert len(server.lines(session)) == 902
