"""What goes, and what waits, while one vendor's sessions are derived again."""

from contextlib import closing

import anyio
import pytest

from kintail.archive import Archive
from kintail.discovery import roots
from kintail.discovery.files import walk
from kintail.importer.importer import Importer
from kintail.model import settings
from kintail.model.delivery import Scope
from kintail.model.system import locks
from kintail.uploader.push import push
from kintail.uploader.scheduler import open_scheduler
from kintail.vendors import PLUGINS
from receiver import address
from transcripts import ClaudeSession, CodexThread, lineage

TASK = "Summarise the salary review for the board."


def push_in_mid_rebuild(machine, vendor):
    machine.capture()
    machine.sql(f"UPDATE plugins SET version = 0 WHERE vendor = '{vendor}'")
    with Archive(durable=False) as archive, closing(Importer(archive)) as importer:
        importer.sweep([])  # It drops what was derived, and queues the work that is never done here.
        assert archive.sources.rebuilding(PLUGINS) == {vendor}
        return push(archive, archive.destinations.connected(), settings.load(PLUGINS.names), 60).error


async def upload_what_may_go(archive, loaded):
    """As the daemon does, until no stream has a request to make."""
    async with open_scheduler(archive, archive.destinations.connected(), loaded, 60, 60) as scheduler:
        await scheduler.run(lambda: not scheduler._queue.has_work, tick=0.01)


def test_one_vendors_rebuild_holds_back_only_its_own_sessions(machine, home, server):
    waiting, free = lineage(CodexThread, home), lineage(ClaudeSession, home)
    machine.connect(server)
    assert "kintail import" in push_in_mid_rebuild(machine, "codex")
    assert server.has_all_of(*free)
    assert not server.ever_saw(address(waiting[0])[0])
    assert machine.deliver() is None
    assert server.has_all_of(*waiting, *free)


def test_a_rebuild_does_not_let_out_the_child_of_a_session_that_stays_home(machine, home, server):
    lead = CodexThread(home, cwd="/private").ask()
    call = lead.shell(f"claude -p '{TASK}'")
    ClaudeSession(home).ask(TASK).answer()
    lead.result(call, "ok").answer()
    machine.connect(server, exclude=["/private"])
    assert "kintail import" in push_in_mid_rebuild(machine, "codex")
    assert server.seen == []


@pytest.mark.parametrize(
    ("limit", "has_codex_folder", "goes"),
    [
        ({}, True, True),
        ({"vendors": ("claude",)}, False, True),
        ({"vendors": ("claude",)}, True, False),
        ({"exclude": ("/private",)}, False, False),
    ],
)
def test_live_lines_pass_a_running_rebuild_unless_something_can_stay_home(
    machine, home, server, limit, has_codex_folder, goes
):
    old, live = ClaudeSession(home).ask().answer(), ClaudeSession(home, age=0).ask()
    with Archive(durable=False) as archive, archive.writing():
        archive.destinations.connect(server.url, Scope((), **limit), "private")
    assert machine.deliver() is None
    old.ask("And the tests?")
    machine.capture()
    machine.sql("UPDATE plugins SET version = 0 WHERE vendor = 'claude'")
    live.answer()
    if has_codex_folder:
        (home / ".codex/sessions").mkdir(parents=True)
    with Archive(durable=False) as archive, closing(Importer(archive)) as importer, locks.catching_up():
        importer.sweep(places := roots.configured(loaded := settings.load(PLUGINS.names)))
        importer.hint(next(found for root in places for found in walk(root) if found.path == str(live.path)))
        importer.work(1)  # One step.
        assert archive.sources.rebuilding(PLUGINS) == {"claude"}
        anyio.run(upload_what_may_go, archive, loaded)
    assert (server.lines(live) == live.lines()) == goes
    assert server.lines(old) != old.lines()
    assert machine.deliver(close=True) is None
    assert server.has_all_of(old, live)
