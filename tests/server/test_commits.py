"""Requests that wait together share a commit."""

import anyio
import pytest

from kintail.archive import Archive
from kintail.server.archives import Archives
from kintail.server.commits import Commits, Write


def run_together(jobs):
    """Each job is a user and some bytes to count, and fails after counting if those are 13."""
    archives, outcomes, alone = Archives(2), {}, []
    commits = Commits(archives)

    async def submit(index, user, size):
        def shared(archive, note):
            archive.users.add_stored(size)
            if size == 13:
                raise ValueError(size)
            return size

        def by_itself(archive):
            alone.append(index)
            with archive.writing(user):
                return shared(archive, None)

        try:
            outcomes[index] = await commits.run(Write(user, by_itself, shared if size < 1000 else None))
        except ValueError:
            outcomes[index] = None
        else:
            with Archive() as other:  # Another connection sees it as soon as it is acknowledged.
                assert other.users.account(user).stored >= size

    async def submit_all():
        async with anyio.create_task_group() as tasks:
            for index, job in enumerate(jobs):
                tasks.start_soon(submit, index, *job)

    try:
        anyio.run(submit_all)
    finally:
        archives.close()
    return [outcomes[index] for index in range(len(jobs))], alone


@pytest.mark.both_engines
def test_a_request_that_fails_stores_nothing_and_spoils_no_other():
    jobs = [("ann", 1), ("ann", 2), ("bob", 40), ("ann", 13), ("bob", 80), ("ann", 4), ("ann", 100), ("bob", 200)]
    outcomes, alone = run_together(jobs)
    assert outcomes == [1, 2, 40, None, 80, 4, 100, 200]
    assert {3} <= set(alone) <= {0, 2, 3}
    with Archive() as archive:
        assert [archive.users.account(user).stored for user in ("ann", "bob")] == [107, 320]


def test_one_user_s_queue_does_not_hold_up_another():
    _, order = run_together([("ann", 1000)] * 6 + [("bob", 1000)])
    assert order == [0, 6, 1, 2, 3, 4, 5]
