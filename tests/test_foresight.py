import shutil
import sys
from contextlib import closing

import pytest

from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer import derive, foresight
from kintail.importer.importer import Importer
from kintail.model import places
from kintail.model.settings import Settings
from test_properties import claude_family, codex_family
from transcripts import ClaudeSession, CodexThread


@pytest.fixture
def replayed(home, monkeypatch):
    """A home with every kind of file, all of which are worth rehearsing. Gathers the paths that were replayed."""
    codex_family(home)
    claude_family(home)
    lead = CodexThread(home).ask()
    lead.shell("claude -p 'Count the carts that hold a coupon.'")
    ClaudeSession(home).ask("Count the carts that hold a coupon.").append(b"\n\r\n").answer()
    CodexThread(home).turn().append(b"{torn\n").turn()
    CodexThread(home).ask().work("x" * 700_000).work("y" * 700_000).answer()
    for limit in ("_WORTH_HELP", "_SMALLEST"):
        monkeypatch.setattr(foresight, limit, 0)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    paths, replay = [], derive.Deriver._replay
    monkeypatch.setattr(derive.Deriver, "_replay", lambda *given: (paths.append(given[1].path), replay(*given)))
    return paths


def with_foresight(machine):
    with Archive() as archive, closing(Importer(archive)) as importer:
        importer.sweep(roots.configured(Settings()))
        importer.finish()
    return contents(machine)


def without(machine):
    shutil.rmtree(places.data_folder())
    machine.capture()
    return contents(machine)


def contents(machine):
    with Archive() as archive:
        sources = [archive.sources.get(source) for source in archive.sources.ids()]
    progress = {source.path: (source.line, source.numbered, source.damaged, source.memory) for source in sources}
    return progress, {name: (session, machine.messages(name)) for name, session in machine.sessions().items()}


def test_rehearsed_files_give_what_plain_reading_gives(machine, replayed):
    assert with_foresight(machine) == without(machine)
    assert len(replayed) >= 12


def test_rehearsal_of_other_bytes_is_not_used(machine, replayed, monkeypatch):
    take = foresight.Foresight.take

    def of_other_bytes(*given):
        return (rehearsal := take(*given)) and rehearsal._replace(checksum=rehearsal.checksum ^ 1, said=[])

    monkeypatch.setattr(foresight.Foresight, "take", of_other_bytes)
    assert with_foresight(machine) == without(machine)
    assert replayed == []


def test_helper_that_dies_loses_nothing(machine, replayed, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    assert with_foresight(machine) == without(machine)
