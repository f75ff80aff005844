import json
import shutil

import pytest

from cmuxlayer_store import Registry
from copilot_store import CopilotAgent
from gemini_store import GeminiChat
from harness import eventually
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer.importer import Importer
from kintail.importer.maintenance.forget import erase, plan
from kintail.model.compression import zstd
from kintail.model.settings import Settings
from opencode_store import Database
from remains import archived_bytes, remains, secret, spill
from transcripts import BOTH, DAY, ClaudeSession, CodexThread, line_of, lineage, tokens


def forget(machine, *words):
    return machine.json("forget", "--yes", *words)


def rebuild(machine):
    machine.sql("UPDATE plugins SET version = 0")
    return machine.capture()


@pytest.mark.both_engines
@pytest.mark.parametrize("writer", BOTH)
def test_forgotten_family_leaves_no_byte_and_never_returns(machine, home, writer):
    word, other = secret(), writer(home).turn("Kept.")
    root, child, grandchild = (member.ask(word).answer(word) for member in lineage(writer, home))
    machine.capture()
    root.path.write_bytes(root.path.read_bytes().replace(b"Tidy", b"Sort"))
    machine.capture()
    assert remains(word)
    told = forget(machine, root.id)
    assert set(told["sessions"]) == {root.id, child.id, grandchild.id}
    assert str(root.path) in told["still_held_by"]["vendor_files"]
    assert remains(word) == []

    root.turn(word)
    writer(home, writer(home, grandchild).ask(word)).ask(word)
    shutil.copy(child.path, child.path.with_name(f"{child.path.stem} copy.jsonl"))
    if writer is CodexThread:
        root.path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(root.path.read_bytes()))
        root.path.unlink()
    assert set(machine.capture()) == set(rebuild(machine)) == {other.id}
    assert remains(word) == []
    assert machine.said(other.id)[-1] == "Kept."
    assert machine.json("verify")["ok"]


def test_bytes_that_an_older_release_left_in_free_pages_go_too(machine, home):
    word, thread = secret(), CodexThread(home).turn()
    machine.capture()
    machine.sql(f"CREATE TABLE old AS SELECT replace(hex(zeroblob(20000)), '00', '{word}'); DROP TABLE old")
    machine.sql("INSERT INTO unzeroed VALUES (1)")
    assert remains(word) == ["archive.db"]
    forget(machine, thread.id)
    assert (remains(word), machine.sql("SELECT * FROM unzeroed")) == ([], [])


def test_forgetting_beside_the_daemon_clears_the_log_and_its_later_lines(machine, home):
    word = secret()
    with machine.daemon():
        root = ClaudeSession(home, age=0).ask(word).put("custom-title", customTitle=word)
        spill(root, word)
        eventually(lambda: archived_bytes().count(word.encode()) == 3)
        forget(machine, root.id)
        assert remains(word) == []
        spill(root.turn(word), word)
        other = ClaudeSession(home, age=0).turn()
        eventually(lambda: other.id in machine.sessions())
        assert remains(word) == []
        status = machine.json("status")
    assert (status["attention"], status["left_out"]["forgotten"] >= 2) == (False, True)


def test_forgotten_child_takes_its_own_sidecar_and_spill_and_no_others(machine, home):
    word, kept, root = secret(), secret(), ClaudeSession(home).ask()
    child = ClaudeSession(home, root).ask(word)
    sidecar = child.path.with_suffix(".meta.json")
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"description": word}))
    spill(child, word), spill(root, kept)
    child.answer().report()
    machine.capture()
    assert forget(machine, child.id)["still_held_by"]["parents"] == [root.id]
    spill(child, word), spill(root, later := secret())
    assert set(rebuild(machine)) == {root.id}
    assert (remains(word), bool(remains(kept)), bool(remains(later))) == ([], True, True)
    assert child.id[:8] not in machine.out("tree")


def test_descendant_whose_sidecar_comes_late_is_erased_then(machine, home):
    word, root = secret(), ClaudeSession(home).ask()
    child = ClaudeSession(home, root).ask()
    machine.capture()
    forget(machine, child.id)
    late = ClaudeSession(home, child, sidecar=None).ask(word)
    machine.capture()
    late.path.with_suffix(".meta.json").write_text(json.dumps({"parentAgentId": child.id}))
    assert (set(machine.capture()), remains(word)) == ({root.id}, [])


@pytest.mark.both_engines
@pytest.mark.parametrize("generation", [1, 2])
def test_session_in_a_database_stays_forgotten_when_that_is_read_again(machine, home, generation):
    word, database = secret(), Database(home, age=DAY)
    gone, kept = database.session(generation, title=word), database.session(generation)
    gone.turn(word), kept.turn()
    machine.capture()
    forget(machine, gone.id)
    gone.turn(word), gone.delegate(word), kept.turn("Later.")
    machine.capture()
    machine.sql("DELETE FROM cursors")
    assert (set(rebuild(machine)), remains(word)) == ({kept.id}, [])
    assert machine.said(kept.id)[-1] == "Later."


def test_rewritten_document_stays_forgotten(machine, home):
    word = secret()
    chat = GeminiChat(home, whole=True).ask(word).answer()
    machine.capture()
    forget(machine, chat.id)
    chat.turn(word)
    assert (machine.capture(), remains(word)) == ({}, [])


def test_orchestrators_record_goes_with_its_session(machine, home):
    word = secret()
    worker = Registry(home).worker(task_summary=word)
    session = worker.start().answer()
    machine.capture()
    forget(machine, session.id)
    worker.update(task_summary=f"{word} again")
    assert (rebuild(machine), remains(word)) == ({}, [])


def test_child_inside_its_parents_file_is_refused_and_goes_with_the_parent(machine, home):
    word, root = secret(), CopilotAgent(home).ask()
    child = root.spawn().answer(word)
    root.name(word)
    machine.capture()
    assert f"`kintail forget {root.id}`" in machine.error("forget", "--yes", child.id)
    assert child.id in machine.sessions()
    forget(machine, root.id)
    assert (machine.capture(), remains(word)) == ({}, [])


def test_title_in_a_shared_journal_is_named_and_leaves_the_rows(machine, home):
    word, thread, index = secret(), CodexThread(home).turn(), home / ".codex/session_index.jsonl"
    index.write_bytes(line_of({"id": thread.id, "thread_name": word}))
    machine.capture()
    assert forget(machine, thread.id)["still_held_by"]["shared_files"] == [str(index)]
    rebuild(machine)
    assert machine.sql(f"SELECT count(*) FROM traits WHERE traits LIKE '%{word}%'") == [(0,)]
    assert machine.sql("SELECT title FROM sessions") == [(None,)]


@pytest.mark.parametrize("flags", [(), ("--inferred",)])
def test_inferred_descendant_goes_only_if_asked(machine, home, flags):
    lead, task = CodexThread(home).ask(), "Count the carts that hold a coupon."
    call = lead.shell(f"claude -p '{task}'")
    worker = ClaudeSession(home).ask(task).answer()
    lead.result(call, "ok")
    assert machine.capture()[worker.id]["parent"] == lead.id
    named = forget(machine, lead.id, *flags)["still_held_by"]["inferred_descendants"]
    left = {name: session["provenance"] for name, session in machine.capture().items()}
    assert (named, left) == (([], {}) if flags else ([worker.id], {worker.id: "top_level"}))


@pytest.mark.both_engines
@pytest.mark.parametrize("limit", ["folder", "since"])
def test_forks_neither_count_nor_send_what_they_copied(machine, home, server, limit):
    word, origin = secret(), ClaudeSession(home, cwd="/work/hr", age=3 * DAY).turn()
    spill(origin, word)
    origin.cwd = "/work/app"
    forks = [origin.fork(marked=False).turn()]
    scope = {"exclude": ["/work/hr"]} if limit == "folder" else {"since": origin.now() + 1000 * DAY}
    machine.connect(server, **scope)
    assert machine.deliver() is None
    assert forget(machine, origin.id)["still_held_by"]["forks"] == [forks[0].id]
    assert remains(word) == []
    forks.append(origin.fork(marked=False).turn())
    for sessions in (machine.capture(), rebuild(machine)):
        assert [tokens(sessions[fork.id]) for fork in forks] == [fork.spent for fork in forks]
    assert (machine.deliver(), server.seen) == (None, [])


@pytest.mark.parametrize("whole_family", [True, False])
def test_started_streams_are_closed_with_nothing_more_sent(machine, home, server, whole_family):
    word, root = secret(), ClaudeSession(home, age=0).ask()
    child = ClaudeSession(home, root).ask()
    machine.connect(server, include=["/work"])
    assert (machine.deliver(), len(server.open)) == (None, 2)
    child.answer(word)
    machine.capture()
    assert forget(machine, (root if whole_family else child).id)["still_held_by"]["servers"] == [server.url]
    assert machine.deliver(close=not whole_family) is None
    assert (server.open, server.breaches, server.ever_saw(word)) == (set(), [], False)


def test_import_that_is_half_way_through_the_file_does_not_carry_on(machine, home):
    word, thread = secret(), CodexThread(home).ask()
    for _ in range(8):
        thread.work(f"{word} " + "x " * 300_000)
    with Archive() as archive, Archive() as other:
        importer = Importer(archive)
        importer.sweep(roots.configured(Settings()))
        importer.work(1)
        assert importer.busy
        with other.writing():
            erase(other, plan(other, [other.listing.starting_with(thread.id)[0].id]))
        importer.finish()
        assert (archive.sources.ids(), archive.files.noted()) == ([], [])


def test_it_asks_first_and_can_be_run_again(machine, home):
    thread = CodexThread(home).turn()
    machine.capture()
    refusal = machine.run("forget", thread.id, status=1).stderr.decode()
    assert ("--yes" in refusal, thread.id in refusal, str(thread.path) in refusal) == (True, True, True)
    machine.on_terminal("forget", thread.id, typed=b"n\n")
    assert thread.id in machine.sessions()
    assert "Erased 1 session" in machine.on_terminal("forget", thread.id, typed=b"y\n")
    assert forget(machine, thread.id)["sessions"] == []


def test_erased_id_never_stands_for_a_longer_one(machine, home):
    root = ClaudeSession(home).ask()
    first, tenth = (ClaudeSession(home, root, name=name).turn() for name in ("aworker1", "aworker10"))
    machine.capture()
    assert [forget(machine, first.id)["sessions"] for _ in range(2)] == [[first.id], []]
    assert "forgotten or pruned" in machine.error("show", first.id)
    assert "several sessions" in machine.error("forget", "--yes", "aworker")
    assert machine.json("show", "aworker")["session"]["id"] == tenth.id


@pytest.mark.both_engines
def test_forgetting_again_does_not_erase_a_namesake(machine, home):
    first, second = (ClaudeSession(home, ClaudeSession(home).ask(), name="a1b2c3d").turn() for _ in range(2))
    machine.capture()
    for _ in range(2):
        forget(machine, first.id)
        assert rebuild(machine).keys() == {first.root.id, second.root.id, f"a1b2c3d@{second.root.id}"}
