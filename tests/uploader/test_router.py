"""Sessions that change while they wait in the queue."""

import anyio

from kintail.archive import Archive
from kintail.model import settings
from kintail.uploader.scheduler import open_scheduler
from kintail.vendors import PLUGINS
from transcripts import CodexThread


def test_root_is_owed_a_queued_session_that_turns_out_to_be_its_child(machine, home, server):
    root = CodexThread(home, age=0).turn()
    machine.connect(server)
    machine.capture()
    assert machine.deliver() is None
    child = CodexThread(home, age=0, legacy=True, source={"subagent": {"thread_spawn": {}}}).turn()
    machine.capture()

    async def children_that_its_end_awaits(archive):
        destination, loaded = archive.destinations.connected(), settings.load(PLUGINS.names)
        async with open_scheduler(archive, destination, loaded, 60, 60, close_all=True) as scheduler:
            router = scheduler._router
            await router.route_changes()
            family = {archive.sessions.get(each.root).name: each for each in iter(router.queue.take, None)}[root.id]
            root.spawn(child)
            await anyio.to_thread.run_sync(machine.capture)
            with archive.reading():
                router.choose(family, family.root, router.reader())
            return [archive.sessions.get(each).name for each in family.children]

    with Archive(durable=False) as archive:
        assert anyio.run(children_that_its_end_awaits, archive) == [child.id]
