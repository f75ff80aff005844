"""Archives that released versions wrote, each with what that version showed of it."""

import hashlib
import json
from pathlib import Path

import pytest

from kintail.archive import Archive
from kintail.archive.engines import postgres
from kintail.model import places
from kintail.model.compression import zstd
from kintail.model.errors import ArchiveError
from kintail.uploader.pending import owed_to
from serving import Served
from transcripts import CodexThread, tokens

FIXTURES = Path(__file__).parents[1] / "fixtures/released"


def install(name):
    places.archive_file().parent.mkdir(parents=True)
    places.archive_file().write_bytes(zstd.decompress((FIXTURES / f"{name}.db.zst").read_bytes()))


def assert_as_shown(machine, name, owner=""):
    expected, sessions = json.loads((FIXTURES / f"{name}.json").read_text()), machine.sessions(owner)
    assert sessions.keys() == expected.keys()
    for label, before in expected.items():
        assert sessions[label].items() >= before["session"].items()
        assert machine.said(label) == before["said"]
        assert hashlib.sha256(machine.raw(label)).hexdigest() == before["raw_sha256"]
    assert len(machine.json("search", "Tidy", "--vendor", "codex")) == 3


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3"])
def test_released_archive_opens_whole_and_owes_its_server_nothing(machine, name):
    install(name)
    assert_as_shown(machine, name)
    machine.capture()
    assert_as_shown(machine, name)
    with Archive() as archive:
        pending = owed_to(archive, archive.destinations.connected())
        assert (pending.lines, pending.open) == (0, 0)
    machine.run("verify")


def test_released_archive_gets_the_right_figures_from_its_stored_lines_and_uploads_none_again(machine):
    """0.3.0 showed $0.62, no input for Copilot, markup as a title, and a blank row for `/clear`. The files are gone."""
    install("format-3-everyday")
    listed = machine.capture()
    by_vendor = {session["vendor"]: session for session in listed.values()}
    assert (len(listed), tokens(by_vendor["copilot"]), by_vendor["codex"]["title"]) == (
        3,
        [2012, 34],
        "Fix the coupons.",
    )
    assert [m["text"] for m in machine.messages(by_vendor["codex"]["id"]) if m["undone"]] == ["Drop it.", "Dropped."]
    assert machine.json("usage", "--vendor", "claude")["total"]["cost_usd"] == pytest.approx(1.0)
    with Archive() as archive:
        pending = owed_to(archive, archive.destinations.connected())
        assert (pending.lines, pending.open) == (0, 0)


@pytest.mark.both_engines
def test_released_servers_archive_is_upgraded_whole_and_takes_more_uploads(machine, home, schemas):
    name = "server-postgres-1" if schemas else "server-format-3"
    served = Served(machine.folder, schemas)
    with served.inside():
        if schemas:
            machine.sql((FIXTURES / f"{name}.sql").read_text())
        else:
            install(name)
        assert_as_shown(machine, name, "ann")
    with served:  # It derives again whatever an older plugin derived.
        with served.inside():
            assert_as_shown(machine, name, "ann")
            assert "forgotten" in machine.error("show", "ann/00000000-0000-4000-8000-00000000dead")
        thread = CodexThread(home).turn()
        served.connect("ann")
        assert machine.deliver() is None
        with served.inside():
            assert machine.raw(thread.id) == thread.path.read_bytes()
            machine.run("verify")


@pytest.mark.postgres
def test_later_migration_reaches_a_released_server_once_and_a_failed_one_leaves_no_trace(machine, home, monkeypatch):
    machine.sql((FIXTURES / "server-postgres-1.sql").read_text())
    step = home / "next.sql"
    monkeypatch.setattr(postgres, "MIGRATIONS", [*postgres.MIGRATIONS, step])
    step.write_text("CREATE TABLE added (a BIGINT); INSERT INTO absent VALUES (1);")
    with pytest.raises(ArchiveError, match="absent"):
        Archive()
    assert machine.sql("SELECT version FROM kintail_format") == [(1,)]
    step.write_text("CREATE TABLE added (a BIGINT); INSERT INTO added VALUES (1);")
    assert len(machine.sessions("ann")) == len(machine.sessions("ann")) == 8
    assert machine.sql("SELECT a, version FROM added, kintail_format") == [(1, len(postgres.MIGRATIONS))]
