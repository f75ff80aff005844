"""What goes, and what waits, while one vendor's sessions are derived again."""

from contextlib import closing

from kintail.archive import Archive
from kintail.importer.importer import Importer
from kintail.model import settings
from kintail.uploader.push import push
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
