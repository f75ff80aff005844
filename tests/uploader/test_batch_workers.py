"""Redacting a large upload in worker processes."""

import asyncio
import json
import os
from concurrent.futures import BrokenExecutor
from contextlib import closing

import anyio
import pytest

from kintail.model.system import workers as pool
from kintail.redaction.redactor import Redactor
from kintail.uploader.kcap import batches
from kintail.uploader.kcap.batches import BatchBuilder, Excerpt, Part

PADDING = "plain words " * 4000


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(pool, "_usable_cores", lambda: 2)
    monkeypatch.setattr(batches, "_WORTH_WORKERS", 0)
    with closing(pool.Workers()) as running:
        yield running


def assert_redacts(builder):
    async def build_all():
        lines = [json.dumps({"n": n, "text": f"{PADDING} ACME-{n} ghp_{'aB3dE5' * 6}"}).encode() for n in range(8)]
        excerpts = (Excerpt([Part(0, line, None)], len(line), 0, 1 << 20) for line in lines)
        return await asyncio.gather(*(builder.build(1, excerpt, 1 << 20) for excerpt in excerpts))

    sent = [json.loads(line) for batch in anyio.run(build_all) for line in json.loads(batch.encoded)]
    assert sent == [{"n": n, "text": f"{PADDING} [REDACTED] [REDACTED]"} for n in range(8)]


def test_workers_redact_each_batch_with_the_users_own_patterns(workers, monkeypatch):
    builder = BatchBuilder(Redactor(["ACME-[0-9]"]), workers)
    monkeypatch.setattr(batches, "prepare_all", None)  # So that only another process can do it.
    assert_redacts(builder)


def test_a_worker_that_dies_lets_nothing_through(workers):
    death = workers.submit(os._exit, 1)
    assert_redacts(BatchBuilder(Redactor(["ACME-[0-9]"]), workers))
    assert isinstance(death.exception(), BrokenExecutor)
