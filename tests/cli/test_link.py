import pytest

from serving import Served
from transcripts import DAY, ClaudeSession, CodexThread, lineage


def place(machine, session):
    found = machine.sessions()[session.id]
    return found["parent"], found["depth"], found["provenance"], found["spawn_call"]


@pytest.mark.both_engines
def test_users_word_outranks_a_record_survives_a_rebuild_and_can_be_undone(machine, home):
    root, child, grandchild = lineage(CodexThread, home)
    other = ClaudeSession(home).turn()
    machine.capture()
    machine.run("link", child.id, other.id)
    assert (place(machine, child), machine.sessions()[grandchild.id]["root"]) == (
        (other.id, 1, "recorded", None),
        other.id,
    )
    machine.run("link", child.id, "--none")
    links = machine.json("why", child.id)[0]["evidence"]
    assert [(link["parent"], link["standing"]) for link in links if link["kind"] == "user"] == [
        (None, "agrees"),
        (other.id, "withdrawn"),
    ]
    machine.sql("UPDATE plugins SET version = 0")
    machine.capture()
    assert place(machine, child) == (None, 0, "top_level", None)
    machine.run("link", child.id, "--undo")
    assert place(machine, child) == (root.id, 1, "recorded", child.call)
    assert "no link of yours" in machine.error("link", child.id, "--undo")


def test_loop_is_refused_and_one_that_later_evidence_closes_is_not_cut_at_the_users_link(machine, home):
    first, second = CodexThread(home).ask(), CodexThread(home).ask()
    machine.capture()
    machine.run("link", first.id, second.id)
    assert "loop" in machine.error("link", second.id, first.id)
    assert "loop" in machine.error("link", first.id, first.id)
    first.spawn(second)
    found = machine.capture()
    assert (found[first.id]["parent"], found[second.id]["parent"]) == (second.id, None)


def test_linked_child_is_forgotten_with_its_parent(machine, home):
    parent, child = ClaudeSession(home).turn(), CodexThread(home).turn()
    machine.capture()
    machine.run("link", child.id, parent.id)
    machine.run("forget", parent.id, "--yes")
    assert (machine.capture(), machine.sql("SELECT * FROM links")) == ({}, [])


@pytest.mark.both_engines
def test_users_word_is_back_with_a_pruned_family_and_goes_when_that_is_forgotten(machine, home):
    root, moved, _ = lineage(CodexThread, home, age=40 * DAY)
    adopted = ClaudeSession(home, age=40 * DAY).turn()
    machine.capture()
    machine.run("link", adopted.id, root.id)
    machine.run("link", moved.id, "--none")
    machine.run("prune", "--older-than", "30d", "--yes")
    assert (machine.capture(), machine.json("tree")) == ({}, [])
    for resumed in (root, moved):
        resumed.age = 0
        resumed.turn()
    found = machine.capture()
    assert [found[writer.id]["parent"] for writer in (adopted, moved)] == [root.id, None]
    machine.run("prune", "--older-than", "now", "--yes")
    for forgotten in (root, moved):
        machine.run("forget", forgotten.id, "--yes")
    assert machine.sql("SELECT * FROM links") == []


def test_link_that_would_let_more_be_uploaded_asks_first(machine, home, server):
    private, child = ClaudeSession(home, cwd="/private").turn(), CodexThread(home).turn()
    machine.capture()
    machine.connect(server, include=["/work"])
    assert machine.json("link", child.id, private.id)["now_kept_home"] == [child.id]
    assert child.id in machine.run("link", child.id, "--undo", status=1).stderr.decode()
    assert (machine.deliver(), server.lines(child)) == (None, [])
    assert machine.json("link", child.id, "--undo", "--yes")["now_uploaded"] == [child.id]
    assert (machine.deliver(), server.has_all_of(child)) == (None, True)


def test_overruled_parent_that_stays_home_still_keeps_its_child_home(machine, home, server):
    child = CodexThread(home, CodexThread(home, cwd="/private").ask(), cwd="/work/app").turn()
    machine.capture()
    machine.connect(server, include=["/work"])
    machine.run("link", child.id, "--none", "--yes")
    assert (machine.deliver(), server.lines(child)) == (None, [])


def test_kintail_server_follows_the_users_word(machine, home):
    root, child, _ = lineage(CodexThread, home)
    other = ClaudeSession(home).turn()
    with Served(machine.folder) as served:
        served.connect()
        assert machine.deliver(close=True) is None
        for word, parent in ((other.id, other.id), ("--none", None), ("--undo", root.id)):
            machine.run("link", child.id, word)
            assert machine.deliver(close=True) is None
            there = served.sessions(machine, "ann")
            assert (there[child.id]["parent"], there) == (parent, machine.sessions())


def test_stream_keeps_the_address_that_its_own_program_gave_it(machine, home, server):
    _, child, grandchild = lineage(CodexThread, home)
    other = CodexThread(home).turn()
    machine.capture()
    machine.run("link", child.id, other.id)
    machine.connect(server)
    assert (machine.deliver(), server.has_all_of(child), server.has_all_of(grandchild)) == (None, True, True)


@pytest.mark.parametrize("writer", [ClaudeSession, CodexThread])
def test_child_that_was_moved_away_outlives_its_recorded_parent(machine, home, writer):
    root, child, grandchild = lineage(writer, home)
    machine.capture()
    machine.run("link", child.id, "--none")
    erased = machine.json("forget", root.id, "--yes")["sessions"]
    child.turn("Still here.")
    assert (erased, set(machine.capture())) == ([root.id], {child.id, grandchild.id})
    assert "Still here." in machine.said(child.id)
