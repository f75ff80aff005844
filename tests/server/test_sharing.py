"""`share` and `unshare`, between kintail's own client and server."""

import re
import shutil
from contextlib import nullcontext

import pytest

from harness import eventually
from kintail.archive import Archive
from kintail.model import clock, places
from serving import Client, Served, seen_by
from transcripts import ClaudeSession, CodexThread, lineage

TASK = "Count the carts that hold a coupon."


def shared(served):
    return {label for _, label in seen_by(served, "bob")}


def launch(home, lead):
    """An agent of another program, which goes under a root of its own."""
    call = lead.shell(f"claude -p '{TASK}'")
    worker = ClaudeSession(home).ask(TASK).answer()
    lead.result(call, "ok").answer()
    return worker


@pytest.mark.both_engines
def test_any_member_shares_and_unshares_its_whole_family_and_no_other(machine, home, served):
    family, other = lineage(ClaudeSession, home), ClaudeSession(home).ask().answer()
    served.connect()
    assert machine.deliver() is None
    assert "(3 agents) is shared" in machine.out("share", family[2].id)
    family[0].ask("More.").answer()
    assert machine.deliver() is None
    assert shared(served) == {member.id for member in family}
    assert machine.json("unshare", family[1].id)["id"] == family[0].id != other.id
    assert shared(served) == set()


def test_an_unshare_outlasts_growth_a_reconnection_and_restores_of_both_sides(machine, home, served):
    lead, other = CodexThread(home).ask(), ClaudeSession(home).ask().answer()
    token = served.connect(visibility="team")
    assert machine.deliver(close=True) is None
    backup, own_backup = served.back_up(), shutil.copytree(places.data_folder(), machine.folder / "own")
    machine.run("unshare", lead.id)
    served.restore(backup)
    assert lead.id in shared(served)
    assert machine.deliver() is None
    assert shared(served) == {other.id}

    worker = launch(home, lead)
    machine.run("disconnect")
    served.connect(visibility="team", token=token)
    assert machine.deliver(close=True) is None
    assert worker.id in served.sessions(machine)
    assert shared(served) == {other.id}

    served.restore(backup)
    shutil.rmtree(places.data_folder())
    shutil.copytree(own_backup, places.data_folder())
    assert machine.deliver(close=True) is None
    assert shared(served) == {other.id}

    with Served(machine.folder) as moved:
        moved.connect(visibility="team")
        assert machine.deliver(close=True) is None
        assert shared(moved) == {other.id}


def test_an_unshare_reaches_agents_of_other_programs_and_a_pruned_family(machine, home, served):
    lead = CodexThread(home).ask()
    worker = launch(home, lead)
    served.connect(visibility="team")
    assert machine.deliver(close=True) is None
    machine.run("prune", "--older-than", "now", "--yes")
    assert (machine.sessions(), shared(served)) == ({}, {lead.id, worker.id})
    machine.run("unshare", worker.id)
    assert shared(served) == set()


def test_while_the_server_is_away_an_unshare_is_owed_and_a_share_changes_nothing(machine, home, served):
    session = ClaudeSession(home).ask().answer()
    served.connect(visibility="team")
    assert machine.deliver(close=True) is None
    served.stop()
    assert "may still be shared" in machine.error("unshare", session.id)
    assert "could not share" in machine.error("share", session.id)
    assert "may still show 1 unshared session" in machine.json("status")["verdict"]
    served.start()
    with machine.daemon():
        eventually(lambda: not shared(served))
        eventually(lambda: machine.json("status")["upload"]["unshares_owed"] == 0)


def test_a_share_that_is_repeated_does_not_undo_a_later_unshare_from_elsewhere(machine, home, served):
    session = ClaudeSession(home).ask().answer()
    served.connect()
    assert machine.deliver() is None
    machine.run("share", session.id)
    with served.inside():
        machine.run("unshare", f"ann/{session.id}")
    assert machine.deliver() is None
    assert shared(served) == set()


def test_an_unshare_holds_against_a_share_from_a_clock_that_is_ahead(machine, home, served):
    session = ClaudeSession(home).ask().answer()
    served.connect()
    assert machine.deliver() is None
    early, path = {"visibility": "org", "chosen_at": clock.now() + clock.HOUR}, f"/api/sessions/{session.id}/visibility"
    elsewhere = Client(served, "ann")
    assert (elsewhere.call("PUT", path, early)[0], shared(served)) == (200, {session.id})
    machine.run("unshare", session.id)
    assert (elsewhere.call("PUT", path, early)[0], shared(served)) == (200, set())


def test_a_family_can_be_shared_before_it_is_sent_but_not_out_of_scope_or_write_only(machine, home, served):
    session, kept_home = ClaudeSession(home).ask().answer(), ClaudeSession(home, cwd="/private").ask().answer()
    machine.capture()
    served.connect(exclude=["/private"], token=served.token("ann", write_only=True))
    assert "write-only" in machine.error("share", session.id)
    served.connect(exclude=["/private"])
    assert "out of scope" in machine.error("share", kept_home.id)
    assert "does not send" in machine.out("unshare", kept_home.id)
    assert machine.json("share", session.id)["uploaded"] is False
    assert machine.deliver() is None
    assert shared(served) == {session.id}
    with served.inside(), Archive() as archive, archive.acting_for("ann"):
        assert archive.inbox.find(kept_home.id.replace("-", ""), "") is None


def test_a_later_fork_of_an_unshared_session_goes_as_private(machine, home, served):
    origin = ClaudeSession(home).ask().answer()
    served.connect(visibility="team")
    assert machine.deliver() is None
    machine.run("unshare", origin.id)
    fork = origin.fork(marked=True).ask("Go on.").answer()
    assert machine.deliver() is None
    assert (fork.id in served.sessions(machine), shared(served)) == (True, set())


def test_another_kind_of_server_is_told_nothing(machine, home, server):
    session = ClaudeSession(home).ask().answer()
    machine.connect(server)
    assert machine.deliver(close=True) is None
    for command in ("share", "unshare"):
        assert "is not a kintail server" in machine.error(command, session.id)
    assert machine.json("status")["upload"]["unshares_owed"] == 0


def test_the_pages_mark_one_s_own_sessions_and_no_others(machine, home, served):
    root, _, _ = lineage(ClaudeSession, home)
    tokens = {"ann": served.connect(), "bob": served.token("bob")}
    assert machine.deliver() is None

    def marks(user):
        cookie = (
            served.request("POST", "/enter", None, {"Origin": served.url}, data={"token": tokens[user]})
            .headers["Set-Cookie"]
            .partition(";")[0]
        )
        paths = ["/", "/?q=Tidy", *(f"/{page}?id={root.id}&user=ann" for page in ("family", "session"))]
        pages = [served.request("GET", path, headers={"Cookie": cookie}).text for path in paths]
        return [set(re.findall(r"ann(?: · (?:<span[^>]*>)?(shared|private))?", page)) - {""} for page in pages]

    assert marks("ann") == [{"private"}] * 4
    machine.run("share", root.id)
    assert (marks("ann"), marks("bob")) == ([{"shared"}] * 4, [set()] * 4)


@pytest.mark.parametrize("user", ["", "ann/"], ids=["as its user", "as the operator"])
def test_a_share_shows_no_other_family_unasked_once_an_agent_has_moved(machine, home, served, user):
    (old, child, moved), new = lineage(ClaudeSession, home), ClaudeSession(home).turn()
    served.connect()
    assert machine.deliver() is None
    machine.run("link", moved.id, new.id)
    assert machine.deliver() is None

    def share(session, *options, status=0):
        with served.inside() if user else nullcontext():
            return machine.run("share", user + session.id, *options, status=status)

    assert f"{moved.id} stays private" in share(new).stdout.decode()
    assert moved.id in share(old, status=1).stderr.decode()
    assert shared(served) == {new.id}
    share(old, "--yes")
    assert shared(served) == {new.id, old.id, child.id, moved.id}


def test_a_link_into_a_shared_family_asks_first(machine, home, served):
    lead, private = ClaudeSession(home).turn(), CodexThread(home).turn()
    served.connect()
    assert machine.deliver() is None
    machine.run("share", lead.id)
    assert "read by the server's other users" in machine.run("link", private.id, lead.id, status=1).stderr.decode()
    assert (machine.deliver(), shared(served)) == (None, {lead.id})
    assert machine.json("link", private.id, lead.id, "--yes")["now_shared"] == [private.id]
    assert (machine.deliver(), shared(served)) == (None, {lead.id, private.id})
