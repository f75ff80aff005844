import multiprocessing
import shutil
import threading
from contextlib import closing

import pytest

from families import claude_family, codex_family
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer import importer
from kintail.importer.derive import deriver
from kintail.model import places
from kintail.model.settings import Settings
from kintail.model.system import workers
from transcripts import ClaudeSession, CodexThread


@pytest.fixture
def handed_over(home, monkeypatch):
    """A home with every kind of file, all of them worth a worker. Gathers each source and offset that one was given."""
    codex_family(home)
    claude_family(home)
    CodexThread(home).ask().shell("claude -p 'Count the carts that hold a coupon.'")
    ClaudeSession(home).ask("Count the carts that hold a coupon.").append(b"\n\r\n").answer()
    CodexThread(home).turn().append(b"{torn\n").turn()
    for _ in range(2):
        CodexThread(home).ask().work("x" * 700_000).work("y" * 1_700_000).work("z" * 700_000).answer()
    monkeypatch.setattr(workers, "_usable_cores", lambda: 3)
    monkeypatch.setattr(deriver, "_WORTH_A_WORKER", 0)
    given, submit = [], workers.Workers.submit

    def noting(pool, function, source, *rest):
        given.append((source.path, source.derived))
        return submit(pool, function, source, *rest)

    monkeypatch.setattr(workers.Workers, "submit", noting)
    return given


def with_workers(machine, between_batches=lambda: None):
    with pytest.MonkeyPatch.context() as patched, Archive() as archive, closing(importer.Importer(archive)) as running:
        patched.setattr(importer, "_WORTH_WORKERS", 0)
        running.sweep(roots.configured(Settings()))
        while running.busy:
            running.work(100_000)
            between_batches()
    assert multiprocessing.active_children() == []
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


def test_workers_give_what_one_process_gives(machine, handed_over):
    assert with_workers(machine) == without(machine)
    assert len({path for path, _ in handed_over}) >= 12
    assert any(offset for _, offset in handed_over)


def test_workers_rebuild_what_one_process_derived(machine, handed_over):
    machine.capture()
    before = contents(machine)
    machine.sql("UPDATE plugins SET version = 0")
    assert with_workers(machine) == before
    assert len(handed_over) >= 12


def test_killed_workers_lose_nothing_and_blame_no_file(machine, handed_over):
    killed = []

    def kill():
        for worker in multiprocessing.active_children():
            worker.kill()
            killed.append(worker)
        # Python 3.11's pool does not guard its clean-up against a `submit` at the same moment.
        for thread in threading.enumerate():
            if killed and type(thread).__name__ == "_ExecutorManagerThread":
                thread.join(60)

    imported = with_workers(machine, kill)
    assert killed
    assert machine.json("status")["unreadable"] == []
    assert imported == without(machine)


def test_lines_that_another_process_parsed_meanwhile_count_once(machine, handed_over):
    assert with_workers(machine, machine.capture) == without(machine)
    assert handed_over
