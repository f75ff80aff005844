import shutil
import signal
from contextlib import closing

import pytest

from families import claude_family, codex_family
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer import foresight, importer
from kintail.importer.derive import deriver as derive
from kintail.model import places
from kintail.model.settings import Settings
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
    monkeypatch.setattr(foresight, "_SMALLEST", 0)
    look_ahead = foresight.Foresight.look_ahead
    # SQLite is done too soon with so little, and a batch must come before any other can be rehearsed.
    monkeypatch.setattr(foresight.Foresight, "look_ahead", lambda self: any(iter(lambda: not look_ahead(self), True)))
    monkeypatch.setattr(importer, "_BATCH", 1)
    paths, replay = [], derive.Deriver._replay
    monkeypatch.setattr(derive.Deriver, "_replay", lambda *given: (paths.append(given[1].path), replay(*given)))
    return paths


def with_foresight(machine):
    with Archive() as archive, closing(importer.Importer(archive)) as importing:
        importing.sweep(roots.configured(Settings()))
        importing.finish()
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


def test_file_rewritten_after_its_rehearsal_is_read_as_it_now_is(machine, home, replayed, monkeypatch):
    rehearse, rewritten = foresight.rehearse, []

    def and_then_rewrite(plugin, path, data):
        if b"coupon" in data:
            [file] = home.glob(f".*/{path}")
            file.write_bytes(data.replace(b"coupon", b"ticket"))
            rewritten.append(path)
        return rehearse(plugin, path, data)

    monkeypatch.setattr(foresight, "rehearse", and_then_rewrite)
    imported = with_foresight(machine)
    assert machine.json("search", "coupon") == []
    assert imported == without(machine)
    assert rewritten
    assert set(rewritten).isdisjoint(replayed)


def test_interrupts_during_a_long_statement_wait_for_it_and_blame_no_file(machine, home, monkeypatch):
    sessions, survived = [CodexThread(home).turn() for _ in range(3)], []

    def interrupting(self):
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
            survived.append(True)

    with monkeypatch.context() as patched:
        patched.setattr(foresight.Foresight, "look_ahead", interrupting)
        with pytest.raises(KeyboardInterrupt):
            with_foresight(machine)
    assert survived == [True, True]
    assert machine.json("import")["unreadable_files"] == 0
    assert machine.sessions().keys() == {session.id for session in sessions}
