"""What must be the same on SQLite and PostgreSQL, and what can go wrong only with a server."""

import os
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import databases
from harness import COMMAND
from kintail.archive import Archive
from kintail.model.errors import ArchiveError, NewerArchiveError
from kintail.model.filter import Filter
from kintail.model.query import Query
from kintail.model.session import Ref
from kintail.model.source import Cursor, FileState
from transcripts import ClaudeSession, CodexThread, lineage


def incompressible(length):
    return random.Random(length).randbytes(length // 2).hex()


def hits(*words):
    with Archive() as archive:
        return [hit.position.line for hit in archive.search.find(Query(words), Filter(), None)]


@pytest.mark.postgres
def test_both_engines_have_the_same_tables_and_columns(monkeypatch):
    with Archive() as archive:
        theirs = archive.database.rows(
            """SELECT table_name::text, column_name::text, data_type || coalesce(' ' || collation_name, ''),
                is_nullable = 'NO', btrim(split_part(column_default, '::', 1), '''')
            FROM information_schema.columns WHERE table_schema = current_schema()
            AND table_name NOT IN ('kintail_format', 'search') ORDER BY table_name, ordinal_position"""
        )
    monkeypatch.delenv("KINTAIL_DATABASE_URL")
    with Archive() as archive:
        ours = archive.database.rows(
            """SELECT t.name, c.name, c.type, c."notnull" OR c.pk, trim(c.dflt_value, '''')
            FROM pragma_table_list t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""
        )
    types = {"INTEGER": "bigint", "TEXT": "text C", "BLOB": "bytea", "REAL": "double precision"}
    assert len(ours) > 100
    assert theirs == [(table, column, types[kind], *rest) for table, column, kind, *rest in ours]


@pytest.mark.both_engines
def test_search_finds_words_phrases_accents_and_unspaced_scripts(machine, home):
    session = ClaudeSession(home)
    for text in (
        "Open a.py, then foo-bar.",
        "py a; bar foo",
        "Mon RÉSUMÉ",
        "明日は東京都へ",
        "京 と 東",
        "x\0y Привет",
    ):
        session.ask(text)
    session.ask("the " * 20_000 + "very end " + incompressible(9000)).ask("the end")
    machine.capture()
    for words, lines in (
        (["a.py"], [0]),
        (["foo-bar", "OPEN"], [0]),
        (["bar", "foo", "!"], [1, 0]),
        (["resume"], [2]),
        (["re\u0301sume\u0301"], [2]),
        (["東京"], [3]),
        (["x\0y", "привет"], [5]),
        (["the very end"], [6]),
        ([incompressible(9000)], [6]),
        (["end"], [7, 6]),
        (["fo"], []),
        (["'&|!"], []),
    ):
        assert hits(*words) == lines, words[0][:20]


@pytest.mark.both_engines
def test_message_with_megabytes_of_distinct_words_is_found_by_its_last(machine, home):
    ClaudeSession(home).ask(" ".join(f"word{number}" for number in range(150_000)))
    machine.capture()
    assert hits("word149998 word149999") == [0]


@pytest.mark.both_engines
def test_nul_characters_come_back_from_every_column(machine, home):
    odd = "a\0\1\1\2b"
    root = CodexThread(home, cwd=f"/{odd}").put("turn_context", {"cwd": f"/{odd}", "model": odd})
    root.path.write_text(root.path.read_text().replace(root.id, "x\\u0000y"))
    found = machine.capture()["x\0y"]
    assert (found["cwd"], found["model"]) == (f"/{odd}", odd)
    root.message("user", odd)
    machine.capture()
    assert machine.said("x\0") == [odd]


@pytest.mark.both_engines
def test_ids_calls_and_folders_too_long_for_an_index_still_connect(machine, home):
    long = "".join(map(chr, random.Random(1).choices(range(0x20000, 0x2A000), k=1000)))  # 4,000 bytes.
    root = CodexThread(home, cwd=f"/{long}").ask()
    root.item("function_call", name="shell", call_id=long, arguments='{"cmd": "claude -p \'Count the carts now.\'"}')
    worker, child = ClaudeSession(home).ask("Count the carts now."), CodexThread(home, root).turn()
    for thread in (root, child):
        thread.path.write_text(thread.path.read_text().replace(root.id, long))
    sessions = machine.capture()
    label = machine.json("show", long)["session"]["id"]
    assert label.startswith(long[:100])
    assert (sessions[child.id]["parent"], sessions[worker.id]["parent"]) == (label, label)
    assert sessions[label]["cwd"] == f"/{long}"
    with Archive() as archive, archive.writing():
        source = archive.sources.create("codex", long, "sidecar", "/", long, None)
        assert archive.sources.named("codex", long) == [source.id]
        archive.files.save(FileState(long.encode(), "seen"))
        archive.items.save_cursor(cursor := Cursor(long.encode(), long, "reader"))
        archive.items.drop_stale(long.encode(), 0)
        assert (archive.files.get(long.encode()).signature, archive.items.cursor(long.encode(), long)) == (
            "seen",
            cursor,
        )


@pytest.mark.postgres
def test_commands_started_together_make_one_schema(machine, home):
    lineage(CodexThread, home)
    with ThreadPoolExecutor(6) as pool:
        for archive in list(pool.map(lambda _: Archive(), range(6))):
            with archive:
                assert archive.listing.counts() == (0, 0)
    imports = [subprocess.Popen([COMMAND, "import"], stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in imports] == [0] * 3
    assert machine.json("status")["sources"] == 3
    assert machine.json("verify")["ok"]
    assert not list(home.rglob("archive.db"))


@pytest.mark.postgres
def test_newer_format_is_refused_at_the_start_and_at_the_next_write(machine):
    with Archive() as archive:
        machine.sql("UPDATE kintail_format SET version = 999")
        with pytest.raises(NewerArchiveError), archive.writing():
            pass
    assert "upgrade kintail" in machine.error("list")


@pytest.mark.postgres
def test_another_programs_tables_are_left_alone(machine):
    machine.sql("CREATE TABLE sessions (cookie text)")
    assert '"sessions" already exists' in machine.error("list")
    assert machine.sql("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()") == [(1,)]


@pytest.mark.postgres
def test_lost_connection_undoes_the_transaction_and_the_next_use_connects_again(machine):
    def cut():
        others = "application_name = current_schema() AND pid <> pg_backend_pid()"
        assert machine.sql(f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE {others}")

    def write(name, meanwhile):
        with archive.writing():
            archive.sessions.find_or_create("codex", Ref(name))
            meanwhile()
            with suppress(ArchiveError):  # Going on must not reach a new connection, and commit half.
                archive.sessions.revision()
            archive.sessions.find_or_create("codex", Ref(f"{name} too"))

    with Archive() as archive:
        with pytest.raises(ArchiveError, match="was lost"):
            write("lost", cut)
        write("kept", lambda: None)
        cut()
        with pytest.raises(ArchiveError, match="was lost"):
            archive.listing.counts()
        assert archive.database.column("SELECT name FROM sessions ORDER BY id") == ["kept", "kept too"]


@pytest.mark.postgres
def test_failed_statement_is_never_taken_for_a_commit(machine):
    import psycopg

    def write(then):
        with archive.writing():
            archive.sessions.add_name(1, "codex", Ref("twice"))
            with suppress(psycopg.Error):
                archive.sessions.add_name(1, "codex", Ref("twice"))
                then()

    with Archive() as archive:
        for then in (lambda: None, archive.sessions.revision):
            with pytest.raises(psycopg.Error):
                write(then)
        assert archive.sessions.find("codex", Ref("twice")) is None


@pytest.mark.postgres
def test_owners_write_side_by_side_and_each_takes_turns_with_itself():
    def write(owner):
        with Archive() as other, other.writing(owner):
            return other.sessions.find_or_create("codex", Ref("same")), other.sessions.next_revision()

    with Archive() as archive, ThreadPoolExecutor(2) as pool:
        with archive.writing("ann"):
            first = archive.sessions.find_or_create("codex", Ref("same"))
            archive.sessions.next_revision()
            waiting = pool.submit(write, "ann")
            assert pool.submit(write, "bob").result(60)[0] != first
            assert not waiting.done()
        assert waiting.result(60) == (first, 2)


@pytest.mark.parametrize("shape", ["{}", "{}@x", "{}/x", "{}%zz", "1/{}"])
def test_unreachable_server_or_bad_url_gets_one_line_without_the_password(machine, monkeypatch, shape):
    password = incompressible(20)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://ann:{shape.format(password)}@127.0.0.1:{deaf.getsockname()[1]}/team"
        monkeypatch.setenv("KINTAIL_DATABASE_URL", url)
        line = machine.error("list")
    assert ("cannot connect to postgresql://ann@127.0.0.1" if shape == "{}" else "percent-encode") in line
    assert password not in line


@pytest.mark.postgres
def test_status_does_not_show_the_password(machine, monkeypatch):
    with databases.connect() as connection:
        password = connection.info.password or incompressible(20)
    monkeypatch.setenv("KINTAIL_DATABASE_URL", f"{os.environ['KINTAIL_DATABASE_URL']}&password={password}")
    shown = machine.json("status")["archive"]
    assert shown.startswith("postgresql://")
    assert password not in shown


def test_missing_driver_names_the_extra(machine, home, monkeypatch):
    (home / "psycopg.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(home))
    assert machine.json("list") == []
    monkeypatch.setenv("KINTAIL_DATABASE_URL", "postgresql:///team")
    assert "`postgres` extra" in machine.error("list")
