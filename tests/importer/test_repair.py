"""Damage in the archive: what still works, what `status` says, and what `verify --repair` mends."""

import json
import random

import pytest

from gemini_store import GeminiChat
from kintail.archive import Archive
from kintail.importer.message_text import DAMAGED
from kintail.model import places
from kintail.model.compression import zstd
from kintail.vendors import PLUGINS
from opencode_store import Database
from serving import Served
from transcripts import ClaudeSession, CodexThread, lineage

NOISE = random.Random(1).randbytes(300_000).hex()


def flip(position, start=0, source="(SELECT min(id) FROM sources)"):
    """Change one bit in a source's chunk."""
    with Archive() as archive, archive.writing():
        where = f"WHERE source = {source} AND start = ?"
        frame = bytearray(archive.database.value(f"SELECT data FROM chunks {where}", start))
        frame[position] ^= 1
        archive.database.rows(f"UPDATE chunks SET data = ? {where}", bytes(frame), start)


def spoil_page(machine, name, kind="leaf"):
    ((page, size),) = machine.sql(
        f"SELECT pageno, pgsize FROM dbstat WHERE name = '{name}' AND pagetype = '{kind}' ORDER BY path LIMIT 1"
    )
    with places.archive_file().open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def needs_attention(machine):
    return [problem["topic"] for problem in machine.json("status")["problems"]]


def failed_repair(machine):
    return json.loads(machine.run("verify", "--repair", "--json", status=1).stdout)


@pytest.mark.both_engines
@pytest.mark.parametrize("since", ["nothing", "growth", "growth that was captured", "compression"])
def test_flipped_bit_is_remembered_and_mended_from_the_file(machine, home, since):
    thread = CodexThread(home).turn("zebra")
    machine.capture()
    flip(-1 if since == "growth" else 50)
    machine.run("verify", status=1)
    assert needs_attention(machine) == ["archive"]
    if since.startswith("growth"):
        thread.turn()
    whole = thread.path.read_bytes()
    if since == "compression":
        thread.path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(whole))
        thread.path.unlink()
    if since in ("growth that was captured", "compression"):
        machine.capture()
        thread.path.unlink(missing_ok=True)
    assert machine.json("verify", "--repair")["repair"]["mended"] == [str(thread.path)]
    assert (needs_attention(machine), machine.raw(thread.id)) == ([], whole)
    assert [hit["snippet"] for hit in machine.json("search", "zebra")] == ["zebra"]


@pytest.mark.parametrize("store", ["database", "document"])
def test_flipped_bit_is_mended_from_rows_or_items_that_have_not_changed(machine, home, store):
    session = Database(home).session(2) if store == "database" else GeminiChat(home, whole=True)
    session.turn("zebra")
    machine.capture()
    whole = machine.raw(session.id)
    ((source,),) = machine.sql("SELECT id FROM sources WHERE itemized = 1")
    flip(50, source=source)
    assert machine.json("verify", "--repair")["repair"]["mended"]
    assert machine.raw(session.id) == whole


def test_missing_chunks_are_taken_from_a_file_that_has_not_changed(machine, home):
    session = ClaudeSession(home).ask().work(NOISE).answer()
    machine.capture()
    machine.sql("DELETE FROM chunks WHERE start > 0")
    machine.run("verify", "--repair")
    assert machine.raw(session.id) == session.path.read_bytes()


def test_file_that_was_edited_since_is_not_taken_for_the_original(machine, home):
    session = ClaudeSession(home).turn("apple")
    machine.capture()
    flip(50)
    session.path.write_bytes(session.path.read_bytes().replace(b"apple", b"grape"))
    assert failed_repair(machine)["repair"]["mended"] == []
    assert "grape" in machine.said(session.id)


@pytest.mark.both_engines
def test_session_beyond_repair_is_named_and_fails_nothing_else(machine, home):
    lost = ClaudeSession(home).turn("zebra")
    machine.capture()
    other = ClaudeSession(home).turn("zebra too")
    before = machine.capture()
    flip(50)
    lost.path.unlink()
    (problem,) = failed_repair(machine)["problems"]
    assert lost.id in problem
    assert (machine.sessions(), needs_attention(machine)) == (before, ["archive"])
    hits = {hit["session"]: hit["snippet"] for hit in machine.json("search", "zebra")}
    assert hits == {lost.id: DAMAGED, other.id: "zebra too"}
    for words in (["list"], ["tree"], ["usage"], ["show", lost.id], ["export", lost.id, "--format", "html"]):
        machine.run(*words)
    machine.run("forget", "--yes", lost.id)
    assert needs_attention(machine) == []


def test_check_that_could_not_be_made_is_not_remembered_as_damage(machine, home):
    CodexThread(home).turn()
    machine.capture()
    ((version,),) = machine.sql("PRAGMA user_version")
    machine.sql("PRAGMA user_version = 999")
    machine.run("verify", status=1)
    machine.sql(f"PRAGMA user_version = {version}")
    assert needs_attention(machine) == []


def test_rebuild_loses_only_the_lines_in_a_lost_chunk(machine, home, monkeypatch):
    session = ClaudeSession(home).ask().work(NOISE).answer("zebra")
    machine.capture()
    flip(50, start=256 << 10)
    session.path.unlink()
    monkeypatch.setattr(PLUGINS["claude"], "version", PLUGINS["claude"].version + 1)
    machine.capture()
    assert machine.said(session.id)[::2] == ["Tidy the app.", "zebra"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda machine: machine.sql("UPDATE search_data SET block = zeroblob(length(block)) WHERE id > 10"),
        lambda machine: machine.sql("INSERT INTO search (search) VALUES ('delete-all')"),
        lambda machine: spoil_page(machine, "search_data"),
        lambda machine: spoil_page(machine, "messages"),
        lambda machine: spoil_page(machine, "sessions_by_label"),
        lambda machine: spoil_page(machine, "files"),
        lambda machine: spoil_page(machine, "chunks"),
    ],
    ids=["index", "empty index", "index page", "derived page", "b-tree page", "files page", "chunks page"],
)
def test_damaged_database_is_made_again_from_what_is_intact(machine, home, damage):
    members = [*lineage(ClaudeSession, home), *lineage(CodexThread, home)]
    before = machine.capture()
    damage(machine)
    machine.run("verify", status=1)
    assert "archive" in needs_attention(machine)
    machine.run("verify", "--repair")
    assert (machine.sessions(), needs_attention(machine)) == (before, [])
    assert len(machine.json("search", "Done")) == 6
    assert all(machine.raw(member.id) == member.path.read_bytes() for member in members)
    assert not list(places.data_folder().glob("*damage*"))


def test_database_is_kept_if_a_page_of_chunks_cannot_be_made_up_for(machine, home):
    sessions = [ClaudeSession(home).turn(NOISE[number : number + 3000]) for number in range(6)]
    machine.capture()
    spoil_page(machine, "chunks")
    spoilt = places.archive_file().read_bytes()
    last = sessions[-1].path.read_bytes()
    for session in sessions:
        session.path.unlink()
    outcome = failed_repair(machine)
    assert (0 < len(outcome["problems"]) < 6, machine.raw(sessions[-1].id)) == (True, last)
    with open(outcome["repair"]["damaged_copy"], "rb") as copy:
        assert copy.read()[100:] == spoilt[100:]


def test_database_is_left_alone_if_its_record_is_lost_or_another_process_has_it_open(machine, home):
    CodexThread(home).turn()
    machine.capture()
    spoil_page(machine, "names")
    before = places.archive_file().read_bytes()
    with Archive():
        assert "open in another process" in failed_repair(machine)["problems"][0]
    assert "lost rows of names" in failed_repair(machine)["problems"][0]
    assert places.archive_file().read_bytes() == before


@pytest.mark.both_engines
def test_repair_derives_a_servers_sessions_again(machine, home, schemas):
    lineage(CodexThread, home)
    with Served(machine.folder, schemas) as served:
        served.connect()
        assert machine.deliver() is None
        before = served.sessions(machine)
        with served.inside():
            machine.sql("DELETE FROM search WHERE rowid < 4; UPDATE sessions SET title = 'stale'")
            machine.run("verify", "--repair")
            assert len(machine.json("search", "Tidy")) == 3
        assert served.sessions(machine) == before
