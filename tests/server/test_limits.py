"""Each user's quota and rate, and what the server's operator is shown."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import anyio
import pytest
from starlette.requests import Request

from kintail.archive import Archive
from kintail.archive.serving.users import DEFAULT_LIMITS, Account
from kintail.model import settings
from kintail.server.archives import Archives
from kintail.server.limits import Limiter
from kintail.server.refusal import RefusalError
from kintail.server.site import Site
from kintail.server.web.pages import Pages
from serving import Client, Served, seen_by
from transcripts import ClaudeSession, lineage


def set_limits(served, user, quota=None, rate=None):
    with served.inside(), Archive() as archive, archive.writing():
        archive.users.set_limits(user, quota, rate)


def stored(served):
    with served.inside(), Archive() as archive:
        return archive.users.account("ann").stored


@pytest.mark.both_engines
def test_over_quota_lines_wait_and_an_unshare_and_a_deletion_are_taken(machine, home, served):
    large = ClaudeSession(home).ask("x" * 50_000).answer()
    served.connect(visibility="team")
    assert machine.deliver() is None
    with served.inside():
        assert machine.json("limits", "ann", "--quota", "40kB")["users"][0]["full"]
    waiting = ClaudeSession(home).ask("Later.").answer()
    assert "quota of 40,000 bytes" in machine.deliver(timeout=1)
    assert "quota of 40,000 bytes" in machine.json("status")["verdict"]
    assert Client(served, "bob").send(waiting) == 200
    with served.inside():
        assert "ann has used up their quota" in machine.json("status")["verdict"]

    machine.run("unshare", large.id)
    assert not seen_by(served, "eve")
    assert machine.json("forget", large.id, "--yes")["server"]["deleted"]
    assert stored(served) < 1000
    assert machine.deliver() is None
    assert served.sessions(machine) == machine.sessions()
    assert machine.json("status")["upload"]["error"] is None


@pytest.mark.postgres
def test_two_servers_take_one_request_past_the_quota_and_no_more(machine, home):
    with Served(machine.folder, home=home) as one, Served(machine.folder, home=home) as other:
        clients = [Client(one, "ann"), Client(other, "ann")] * 6
        sessions = [ClaudeSession(home).ask("x" * 10_000) for _ in clients]
        set_limits(one, "", quota=25_000)
        with ThreadPoolExecutor(len(clients)) as pool:
            statuses = sorted(pool.map(Client.send, clients, sessions))
        assert statuses == [200] * 3 + [507] * 9


def test_texts_that_are_not_lines_count_against_the_quota(home, served):
    client = Client(served, "ann")
    set_limits(served, "ann", quota=8000)
    assert [client.start(ClaudeSession(home), cwd="/" * 4000) for _ in range(3)] == [200, 200, 507]


def test_over_the_rate_uploads_are_refused_and_other_requests_and_users_are_not(machine, home, served):
    ann, session = Client(served, "ann"), ClaudeSession(home).ask()
    set_limits(served, "", rate=1)
    assert ann.send(session) == 200
    refused = served.request("POST", "/hooks/transcript", ann.token, content=b"not even read")
    assert (refused.status_code, refused.json()["requests_per_minute"]) == (429, 1)
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert Client(served, "bob").send(session) == 200
    assert ann.call("DELETE", f"/api/sessions/{session.id}")[0] == 200


def test_a_client_that_is_slowed_says_why_and_loses_nothing(machine, home, served):
    lineage(ClaudeSession, home)
    served.connect()
    set_limits(served, "ann", rate=3)
    assert "limits your rate to 3 requests a minute" in machine.deliver(timeout=1)
    assert "limits your rate" in machine.json("status")["verdict"]
    set_limits(served, "ann", rate=600)
    assert machine.deliver(close=True) is None
    assert served.sessions(machine) == machine.sessions()


def test_limits_name_their_mistakes_and_a_user_s_own_outrank_everyone_s(machine):
    machine.run("token", "create", "ann")
    assert "no user 'anne'" in machine.error("limits", "anne", "--rate", "5")
    assert b"such as 500MB" in machine.run("limits", "--quota", "0", status=2).stderr
    machine.run("limits", "ann", "--quota", "1.5GiB")
    (ann,) = machine.json("limits", "--quota", "2TB", "--rate", "90")["users"]
    assert (ann["quota_bytes"], ann["requests_per_minute"]) == (3 << 29, 90)
    assert machine.json("limits", "ann", "--reset")["users"][0]["quota_bytes"] == 2 * 10**12


@pytest.mark.both_engines
def test_status_on_a_server_shows_its_users_and_gives_a_client_s_advice_to_nobody(machine, home, served):
    lineage(ClaudeSession, home)
    served.connect(visibility="team")
    served.token("bob")
    assert machine.deliver() is None
    with served.inside():
        (ann, bob), text = machine.json("status")["users"], machine.out("status")
    assert (ann["sessions"], ann["shared"], bob["last_upload_at"]) == (3, 3, None)
    assert ann["stored_bytes"] > sum(path.stat().st_size for path in home.glob(".claude/**/*.jsonl"))
    assert [(m["name"], m["sessions"]) for m in ann["machines"]] == [(socket.gethostname(), 3)]
    assert socket.gethostname() in text
    assert "service install" not in text
    assert "is connected" not in text


def test_the_owner_gets_a_new_link_while_the_server_runs(machine, served):
    assert "no server has run here" in machine.error("signin")
    with served.inside():
        path = machine.out("signin").strip().removeprefix(served.url)
    assert [served.request("GET", path).status_code for _ in range(2)] == [303, 401]


def test_a_user_with_too_many_requests_waiting_is_refused_until_they_are_answered():
    limiter, ann = Limiter(), Account("ann", 0, DEFAULT_LIMITS)
    with ExitStack() as waiting:
        for _ in range(256):
            waiting.enter_context(limiter.admitting(ann, "upload"))
        with pytest.raises(RefusalError, match="waiting"):
            waiting.enter_context(limiter.admitting(ann, "upload"))
        waiting.enter_context(limiter.admitting(ann._replace(user="bob"), "upload"))
    with limiter.admitting(ann, "upload"):
        pass


def test_one_users_slow_pages_leave_connections_for_another(machine):
    with Archive() as archive, archive.writing():
        cookies = {user: archive.signins.begin(archive.tokens.create(user, False)[0]) for user in ("ann", "bob")}
    released, begun = threading.Event(), []

    def view(visit):
        begun.append(visit.viewer)
        if visit.viewer == "bob":
            released.set()
        assert released.wait(30)

    async def browse(pages):
        async with anyio.create_task_group() as requests:
            for user in ["ann"] * 6 + ["bob"]:
                headers = [(b"cookie", f"kintail={cookies[user]}".encode())]
                requests.start_soon(pages.show, view, Request({"type": "http", "headers": headers}))

    with closing(Archives(3)) as archives:
        anyio.run(browse, Pages(Site(False, (), settings.load(())), archives))
    assert ("bob" in begun[:3], len(begun)) == (True, 7)
