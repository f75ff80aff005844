"""Erasing, rebuilding and merging cover whichever tables there are."""

import re
from pathlib import Path

import pytest

from kintail.archive import Archive
from kintail.archive.engines import postgres, sqlite
from kintail.archive.schema import Schema
from kintail.importer.maintenance.forget import erase, plan, scrub
from kintail.model.session import Ref
from kintail.vendors import PLUGINS
from transcripts import CodexThread

# `Erasure` and `Plugins` deal with these by name.
BY_NAME = {"sources", "search", "cursors"}
OF_NO_SESSION = {
    *("kintail_format", "revision", "plugins", "screens", "unzeroed", "folder_names"),
    *("destinations", "tokens", "users", "signins", "receipts", "deleted_names", "choice_files"),
}
LATER = """
    CREATE TABLE gleaned (session BIGINT NOT NULL, source BIGINT NOT NULL, PRIMARY KEY (session, source));
    CREATE TABLE watched (child BIGINT NOT NULL, parent BIGINT NOT NULL, PRIMARY KEY (child, parent));
"""


@pytest.fixture
def threads(machine, home, monkeypatch):
    """Two sessions, with rows in a derived and an observed table that only a later migration knows of."""
    (home / "later.sql").write_text(LATER)
    for engine in (sqlite, postgres):
        monkeypatch.setattr(engine, "MIGRATIONS", [*engine.MIGRATIONS, home / "later.sql"])
    made = [CodexThread(home).turn() for _ in range(2)]
    machine.capture()
    machine.sql("INSERT INTO gleaned SELECT session, id FROM sources; INSERT INTO watched SELECT id, 0 FROM sessions")
    with Archive() as archive:
        return [archive.sessions.find("codex", Ref(thread.id)) for thread in made]


@pytest.mark.both_engines
def test_every_table_is_accounted_for():
    with Archive() as archive:
        covered = {table.name for table in Schema(archive.database).referrers}
        unknown = archive.database.tables().keys() - covered - BY_NAME - OF_NO_SESSION
    assert not unknown, "name its columns as archive/schema.py says, or list it here if it holds nothing of a session"


def test_rebuild_drops_exactly_the_tables_that_the_manual_calls_derived():
    manual = (Path(__file__).parents[2] / "docs/internals/format.md").read_text()
    section = manual.partition("\n## Derived\n")[2].partition("\n## ")[0]
    documented = {name for cell in re.findall(r"(?m)^\| (`.*?) \|", section) for name in re.findall(r"\w+", cell)}
    with Archive() as archive:
        derived = {table.name for table in Schema(archive.database).referrers if table.is_derived}
    assert derived == documented - {"sessions", "search", "folder_names"}


@pytest.mark.both_engines
def test_erasing_covers_new_tables(machine, threads):
    going, staying = threads
    machine.sql(f"INSERT INTO watched VALUES ({staying}, {going})")
    with Archive() as archive:
        with archive.writing():
            erase(archive, plan(archive, [going]))
        scrub(archive)
    assert machine.sql("SELECT session FROM gleaned") == [(staying,)]
    assert machine.sql("SELECT * FROM watched") == [(staying, 0)]


@pytest.mark.both_engines
def test_rebuild_drops_a_new_derived_table_and_keeps_a_new_observed_one(machine, threads, monkeypatch):
    monkeypatch.setattr(PLUGINS["codex"], "version", PLUGINS["codex"].version + 1)
    machine.capture()
    assert machine.sql("SELECT * FROM gleaned") == []
    assert {child for (child,) in machine.sql("SELECT child FROM watched")} == set(threads)


@pytest.mark.both_engines
def test_rows_of_new_tables_follow_a_name_that_turns_out_to_be_another_session(machine, threads):
    one, other = threads
    with Archive() as archive, archive.writing():
        name = archive.sessions.find_or_create("codex", Ref("only a name"))
        archive.database.each("INSERT INTO watched VALUES (?, ?)", [(name, 0), (other, name)])
        archive.sessions.absorb(one, name)
        assert archive.sessions.find("codex", Ref("only a name")) == one
    assert set(machine.sql("SELECT * FROM watched")) == {(one, 0), (other, 0), (other, one)}


@pytest.mark.postgres
def test_new_tables_are_vacuumed_and_another_programs_are_left_alone(machine, threads):
    machine.sql(f"CREATE TABLE carts (session BIGINT); INSERT INTO carts VALUES ({threads[0]})")
    with Archive() as archive:
        with archive.writing():
            erase(archive, plan(archive, threads))
        scrub(archive)
    assert machine.sql("SELECT count(*) FROM carts") == [(1,)]
    never_vacuumed = "relnamespace = current_schema()::regnamespace AND relkind = 'r' AND reltuples < 0"
    assert machine.sql(f"SELECT relname FROM pg_class WHERE {never_vacuumed}") == [("carts",)]
