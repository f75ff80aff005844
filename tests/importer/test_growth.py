"""The shortcuts that keep costs level as an archive grows must give what the long way gives."""

import random
from contextlib import ExitStack, closing

import pytest

from harness import eventually
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.discovery.files import walk
from kintail.importer import importer
from kintail.model.settings import Settings
from kintail.model.system import locks
from opencode_store import Database
from transcripts import BOTH, ClaudeSession, CodexThread, tokens


def hint_hastily():
    with Archive() as archive, closing(importer.Importer(archive)) as importing:
        for root in roots.configured(Settings()):
            for found in walk(root):
                importing.hint(found, recent_only=True)
        while importing.busy:
            importing.work(1 << 20)


def crowded(home, generation):
    """A database's oldest session, and one of the many that came after it."""
    database = Database(home)
    sessions = [database.session(generation).turn() for _ in range(20)]
    return sessions[0], sessions[1]


@pytest.mark.both_engines
@pytest.mark.parametrize("generation", [1, 2])
def test_look_at_recent_sessions_finds_new_rows_and_leaves_the_rest_owed(machine, home, generation):
    renamed, resumed = crowded(home, generation)
    machine.capture()
    renamed.update(title="Renamed")
    resumed.turn(answer="Resumed.")
    hint_hastily()
    assert machine.said(resumed.id)[-1] == "Resumed."
    assert machine.sessions()[renamed.id]["title"] != "Renamed"
    assert machine.capture()[renamed.id]["title"] == "Renamed"


def test_database_that_was_never_read_is_read_whole_even_if_only_recent_sessions_are_asked_for(machine, home):
    crowded(home, 2)
    hint_hastily()
    assert len(machine.sessions()) == 20


def test_daemon_finds_a_change_to_a_session_that_has_long_been_quiet(machine, home):
    renamed, _ = crowded(home, 2)
    with machine.daemon():
        renamed.update(title="Renamed")
        eventually(lambda: machine.sessions()[renamed.id]["title"] == "Renamed")


@pytest.mark.both_engines
@pytest.mark.parametrize("writer", BOTH)
def test_tokens_that_arrive_a_line_at_a_time_add_up(machine, home, writer):
    session = writer(home).turn().turn()
    lines = session.path.read_bytes().splitlines(keepends=True)
    session.path.write_bytes(b"")
    for line in lines + lines[1:]:
        session.append(line)
        listed = machine.capture()
    assert tokens(listed[session.id]) == session.spent


def test_live_lines_of_any_length_are_each_sent_once(machine, home, server):
    machine.connect(server)
    session, chance = ClaudeSession(home, age=0).ask(), random.Random(3)
    for _ in range(30):
        for _ in range(chance.choice((1, 1, 4))):
            session.work("word " * chance.choice((1, 100, 700, 5000))).append(chance.choice((b"", b"\n", b"\r\n\n")))
        assert machine.deliver() is None
    assert server.lines(session) == list(filter(None, session.lines()))
    assert server.breaches == []


def test_daemon_merges_the_search_index_between_lines(machine, home):
    def segments():
        return machine.sql("SELECT count(DISTINCT segid) FROM search_idx")[0][0]

    session = CodexThread(home)
    for turn in range(20):
        session.turn(answer=f"needle {turn}")
        machine.capture()
    assert segments() >= 20
    with machine.daemon():
        eventually(lambda: segments() < 16)
    assert len(machine.json("search", "needle")) == 20


@pytest.mark.parametrize("daemon_starts", [False, True])
def test_long_transaction_ends_once_a_daemon_starts(machine, home, monkeypatch, daemon_starts):
    for _ in range(6):
        CodexThread(home).turn()
    for budget in ("_BATCH", "_BATCH_BESIDE_DAEMON"):
        monkeypatch.setattr(importer, budget, 1)
    committed = set()
    with Archive() as archive, closing(importer.Importer(archive)) as importing, ExitStack() as held:

        def between_batches(done, total):
            committed.add(len(machine.sessions()))
            if daemon_starts and done:
                held.enter_context(locks.attempt(locks.DAEMON))

        importing.sweep(roots.configured(Settings()))
        importing.finish(between_batches)
    assert committed == (set(range(6)) if daemon_starts else {0})
    assert len(machine.sessions()) == 6
