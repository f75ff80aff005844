import os

import pytest

from copilot_store import CopilotAgent
from kintail.model import places
from kintail.model.compression import zstd
from opencode_store import Database
from remains import archived_bytes, remains, secret, spill
from serving import Served
from transcripts import BOTH, DAY, ClaudeSession, CodexThread, lineage


def prune(machine, *words):
    return machine.json("prune", "--older-than", "30d", *(words or ["--yes"]))


def test_whole_idle_families_go_and_give_their_space_back(machine, home):
    word, old, revived = secret(), lineage(CodexThread, home, age=40 * DAY), lineage(CodexThread, home, age=40 * DAY)
    old[0].work(os.urandom(500_000).hex()).turn(word)
    revived[2].age = DAY
    revived[2].turn()
    machine.capture()
    assert set(prune(machine, "--dry-run")["sessions"]) == {member.id for member in old}
    assert "--yes" in machine.run("prune", "--older-than", "30d", status=1).stderr.decode()
    assert len(machine.sessions()) == 6
    before = places.archive_file().stat().st_size
    prune(machine)
    assert places.archive_file().stat().st_size < before - 500_000

    old[0].path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(old[0].path.read_bytes()))
    old[0].path.unlink()
    old[1].path.touch()
    assert (set(machine.capture()), remains(word)) == ({member.id for member in revived}, [])
    assert machine.json("status")["left_out"] == {"pruned": 3}


@pytest.mark.both_engines
@pytest.mark.parametrize("writer", BOTH)
def test_undelivered_family_stays_and_a_resumed_one_returns_whole_and_is_sent_once(machine, home, server, writer):
    word, family = secret(), lineage(writer, home, age=40 * DAY)
    if writer is ClaudeSession:
        spill(family[1], word)
    machine.connect(server)
    before = machine.capture()
    assert list(prune(machine)["kept"]) == [family[0].id]
    assert machine.deliver() is None
    assert len(prune(machine)["sessions"]) == 3
    assert (machine.deliver(), machine.sessions()) == (None, {})

    family[0].age = DAY
    family[0].turn()
    assert machine.deliver() is None
    after = machine.sessions()
    assert [after[member.id] for member in family[1:]] == [before[member.id] for member in family[1:]]
    assert (word.encode() in archived_bytes()) == (writer is ClaudeSession)
    assert server.has_all_of(*family)
    sent = sum(len(seen.body["lines"]) for seen in server.seen if seen.route == "transcript")
    assert sent == sum(len(member.lines()) for member in family)


def test_sent_stream_that_would_be_numbered_otherwise_stays(machine, home, server):
    thread = CodexThread(home, age=40 * DAY).turn()
    machine.capture()
    thread.path.write_bytes(thread.path.read_bytes().replace(b"Tidy", b"Sort"))
    machine.connect(server)
    assert machine.deliver() is None
    assert "twice" in prune(machine)["kept"][thread.id]


def test_session_in_a_database_returns_only_when_it_is_resumed(machine, home):
    database = Database(home, age=40 * DAY)
    session = database.session(1)
    session.turn("First.")
    session.delegate()
    machine.capture()
    prune(machine)
    machine.sql("DELETE FROM cursors"), machine.sql("DELETE FROM files")
    assert machine.capture() == {}
    session.turn("Second.")
    assert len(machine.capture()) == 2
    assert {"First.", "Second."} <= set(machine.said(session.id))


def test_pruned_family_can_be_forgotten(machine, home):
    (root, child, _), other = lineage(CodexThread, home, age=40 * DAY), CodexThread(home, age=40 * DAY).turn()
    machine.capture()
    prune(machine)
    assert "Would erase 3 pruned sessions" in machine.run("forget", root.id, status=1).stderr.decode()
    told = machine.out("forget", "--yes", root.id)
    assert (told.splitlines()[0], child.id in told) == ("Erased 3 pruned sessions for good.", True)
    assert machine.out("forget", "--yes", root.id).startswith("Nothing of it is left")
    assert machine.json("forget", "--yes", other.id)["sessions"] == [other.id]
    root.turn(), child.turn()
    assert machine.capture() == {}


def test_member_of_a_pruned_family_is_forgotten_only_with_its_root(machine, home):
    root = CopilotAgent(home, age=40 * DAY).ask()
    child = root.spawn().answer()
    machine.capture()
    prune(machine)
    assert f"`kintail forget {root.id}`" in machine.error("forget", "--yes", child.id)
    assert set(machine.json("forget", "--yes", child.id, root.id)["sessions"]) == {root.id, child.id}


def test_family_that_a_kintail_server_has_can_be_pruned_and_stays_there(machine, home, schemas):
    old = lineage(CodexThread, home, age=40 * DAY)
    with Served(machine.folder, schemas) as served:
        served.connect()
        machine.capture()
        assert list(prune(machine)["kept"]) == [old[0].id]
        assert machine.deliver() is None
        assert machine.sql("SELECT stated_revision FROM destinations") == machine.sql("SELECT number FROM revision")
        machine.sql("UPDATE destinations SET stated_revision = 0")  # As it stays until every stream is up to date.
        assert set(prune(machine)["sessions"]) == {member.id for member in old}
        assert (machine.deliver(), machine.sessions()) == (None, {})
        assert served.sessions(machine).keys() == {member.id for member in old}


def test_pruned_id_is_explained_and_no_import_is_advised(machine, home):
    thread = CodexThread(home, age=40 * DAY).turn()
    machine.capture()
    prune(machine)
    assert "forgotten or pruned" in machine.error("restore", thread.id)
