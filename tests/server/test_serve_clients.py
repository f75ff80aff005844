"""kintail's own client and server, together."""

import base64
import hashlib
import socket

import anyio
import pytest

from cmuxlayer_store import Registry
from copilot_store import CopilotAgent
from kintail.archive import Archive
from kintail.importer.maintenance import forget as erasing
from kintail.model import settings
from kintail.uploader.kcap import handshake
from kintail.uploader.kcap.handshake import Receipts
from kintail.uploader.push import push
from kintail.uploader.scheduler import open_scheduler
from kintail.vendors import PLUGINS
from opencode_store import Database
from serving import Client, Served, seen_by
from transcripts import ClaudeSession, CodexThread, lineage

TASK = "Count the carts that hold a coupon."


def requests_of_a_push():
    with Archive(durable=False) as archive:
        progress = push(archive, archive.destinations.connected(), settings.load(PLUGINS.names), 60, close=True)
    assert progress.error is None
    return progress.requests


def agree(machine, served, user="ann"):
    assert machine.deliver(close=True) is None
    sessions = machine.sessions()
    assert served.sessions(machine, user) == sessions
    return sessions


def stored(machine, served):
    with served.inside(), Archive() as archive:
        sources = map(archive.sources.get, archive.sources.ids())
        held = b"".join(piece for source in sources for piece in archive.chunks.read(source.id, 0, source.size))
        return held.decode() + str(machine.sql("SELECT * FROM uploads") + machine.sql("SELECT * FROM sessions"))


@pytest.mark.both_engines
def test_the_server_lists_what_the_client_does_and_an_idle_push_asks_about_no_stream(machine, home, served):
    root, child, _ = lineage(ClaudeSession, home)
    inline = CopilotAgent(home).name("Inline work").ask()
    inline.spawn().answer().report()
    inline.answer()
    Database(home, age=86_400).session(1).turn().fork().turn()
    root.append(b'{"type":"user","torn').ask("Salvaged.").answer()
    served.connect()
    assert len(agree(machine, served)) == 7
    assert requests_of_a_push() == 0
    with served.inside():
        assert "Salvaged." in machine.said(root.id)
        assert {session["machine"] for session in machine.sessions("ann").values()} == {socket.gethostname()}
        assert machine.raw(child.id) == child.path.read_bytes()


@pytest.mark.both_engines
def test_a_link_made_and_then_withdrawn_arrives_after_the_stream_was_closed(machine, home, served):
    served.connect()
    lead, rival = CodexThread(home).ask(), CodexThread(home).ask()
    calls = [(caller, caller.shell(f"claude -p '{TASK}'")) for caller in (lead, rival)]
    worker = ClaudeSession(home).ask(TASK).answer()
    for caller, call in calls:
        caller.result(call, "ok").answer().path.rename(home / caller.id)
    for caller, parent in [(None, None), (lead, lead.id), (rival, None)]:
        if caller:
            (home / caller.id).rename(caller.path)
        assert agree(machine, served)[worker.id]["parent"] == parent
    with served.inside():
        evidence = machine.json("why", worker.id)[0]["evidence"]
    assert [(e["parent"], e["kind"], e["standing"]) for e in evidence] == [(lead.id, "inferred", "withdrawn")]


@pytest.mark.both_engines
@pytest.mark.parametrize("include", [[], ["/work"]], ids=["all", "limited"])
def test_a_record_that_merges_after_its_upload_counts_once(machine, home, served, include):
    served.connect(include=include)
    record = Registry(home).worker().update(state="done")
    assert set(agree(machine, served)) == {record.id}
    thread = record.start().answer()
    assert {name: s["aliases"] for name, s in agree(machine, served).items()} == {thread.id: [record.id]}


def test_facts_are_redacted_and_never_name_a_parent_that_stays_home(machine, home, served):
    secret = "ghp_" + "aB3dE5" * 6
    lead = CodexThread(home, cwd="/private").ask()
    call = lead.shell(f"claude -p '{TASK}'")
    worker = ClaudeSession(home).ask(TASK).answer()
    lead.result(call, "ok").answer()
    titled = CopilotAgent(home).name(f"Rotate {secret}").turn()
    token = served.connect(exclude=["/private"])
    assert machine.deliver(close=True) is None
    found = served.sessions(machine)
    assert worker.id not in found
    assert found[titled.id]["title"] == "Rotate [REDACTED]"
    held = stored(machine, served)
    assert [text for text in (secret, lead.id, TASK, f'"{call}"', "/private") if text in held] == []
    served.connect(token=token)
    assert machine.deliver(close=True) is None
    assert served.sessions(machine)[worker.id]["parent"] == lead.id


def test_the_reason_for_a_failure_arrives_redacted(machine, home, served):
    secret = "ghp_" + "aB3dE5" * 6
    thread = CodexThread(home).ask().event("turn_aborted", reason=f"Bad token {secret}")
    served.connect()
    assert machine.deliver() is None
    assert served.sessions(machine)[thread.id]["reason"] == "Bad token [REDACTED]"
    assert secret not in stored(machine, served)


def test_no_part_of_a_secret_leaves_in_a_prompt_that_was_cut_short(machine, home, served):
    line = base64.b64encode(hashlib.sha384(b"made up").digest()).decode()
    ClaudeSession(home).ask("\n".join(["Use this:", line, line, line, "-----END PRIVATE " + "KEY-----"])).answer()
    served.connect()
    assert machine.deliver(close=True) is None
    assert line not in stored(machine, served)


def test_team_shares_what_starts_from_then_on_and_private_takes_back_what_grows(machine, home, served):
    token, earlier = served.connect(), CopilotAgent(home).turn()
    agree(machine, served)
    machine.run("connect", served.url, "--all", "--visibility", "team", stdin=token.encode())
    earlier.ask().spawn().answer().report()
    earlier.answer()
    family = lineage(ClaudeSession, home)
    agree(machine, served)
    assert seen_by(served, "bob") == {("ann", writer.id) for writer in family}
    served.connect(token=token)
    family[1].turn()
    agree(machine, served)
    assert seen_by(served, "bob") == set()


def test_a_restored_server_gets_all_that_it_lacks_though_others_have_written_since(machine, home, served):
    served.connect()
    grown, doomed = ClaudeSession(home).turn(), CodexThread(home).turn()
    agree(machine, served)
    backup = served.back_up()
    grown.turn()
    lineage(CodexThread, home)
    with Archive() as archive, archive.writing():
        erasing.erase(archive, erasing.plan(archive, [archive.listing.starting_with(doomed.id)[0].id]))
    agree(machine, served)
    served.restore(backup)
    other, stranger = Client(served, "ann"), ClaudeSession(home / "elsewhere")
    assert {other.start(stranger) for _ in range(20)} == {200}
    assert len(agree(machine, served)) == 4
    with served.inside():
        assert machine.raw(grown.id) == grown.path.read_bytes()
    assert requests_of_a_push() == 0


def test_a_late_reply_from_after_a_restore_does_not_displace_a_receipt_from_before():
    with Archive() as archive, archive.writing():
        receipts = Receipts(archive, 1)
        receipts.header = "c1 1.aa"
        receipts.replace("c1 1.aa", "2.bb")
        receipts.replace("c1 1.aa", "3.cc")
        assert set(receipts.header.split()) == {"c1", "2.bb", "3.cc"}
        receipts.replace(receipts.header, "4.dd")
        assert receipts.header == "c1 4.dd"


@pytest.mark.both_engines
def test_another_users_token_at_the_same_url_gets_everything_again(machine, home, served):
    lineage(ClaudeSession, home)
    served.connect("ann")
    agree(machine, served)
    served.connect("bob")
    assert len(agree(machine, served, "bob")) == 3


def test_an_idle_uploader_refills_a_server_that_has_lost_its_sessions(machine, home, served, monkeypatch):
    monkeypatch.setattr(handshake, "_VALID_FOR_KINTAIL", 0.3)
    served.connect()
    backup = served.back_up()
    lineage(CodexThread, home)
    expected, rounds = machine.capture(), []

    async def run(archive):
        async with open_scheduler(
            archive, archive.destinations.connected(), settings.load(PLUGINS.names), 0.5, 10
        ) as d:

            def stopping():
                if d.finished and d.progress.requests > sum(rounds):
                    rounds.append(d.progress.requests)
                    if len(rounds) == 1:
                        served.restore(backup)
                return len(rounds) > 1

            with anyio.fail_after(60):
                await d.run(stopping, 0.05)

    with Archive(durable=False) as archive:
        anyio.run(run, archive)
    assert served.sessions(machine) == expected


def test_a_kintail_server_in_the_place_of_another_kind_gets_everything(machine, home, server):
    family = lineage(ClaudeSession, home)
    machine.connect(server)
    assert machine.deliver() is None
    assert server.has_all_of(*family)
    assert not server.ever_saw('"facts"')
    server.__exit__()
    served = Served(machine.folder)
    served.port = server.server_port
    with served:
        served.connect()
        assert len(agree(machine, served)) == 3


@pytest.mark.both_engines
def test_a_session_deleted_on_the_server_is_never_sent_again(machine, home, served):
    served.connect()
    root, child, grandchild = lineage(ClaudeSession, home)
    agree(machine, served)
    assert Client(served, "ann").call("DELETE", f"/api/sessions/{root.id}?agentId={child.id}")[0] == 200
    for _ in range(2):
        root.turn(), child.turn(), grandchild.turn()
        assert machine.deliver(close=True) is None
    assert served.sessions(machine) == {root.id: machine.sessions()[root.id]}
    assert requests_of_a_push() == 0
