"""Archives that released versions wrote, each with what that version showed of it."""

import hashlib
import json
from pathlib import Path

import pytest

from kintail.archive import Archive
from kintail.model import places
from kintail.model.compression import zstd

RELEASED = sorted((Path(__file__).parents[1] / "fixtures/released").glob("*.json"))


@pytest.mark.parametrize("shown", RELEASED, ids=lambda path: path.stem)
def test_released_archive_opens_whole_and_owes_its_server_nothing(machine, shown):
    places.archive_file().parent.mkdir(parents=True)
    places.archive_file().write_bytes(zstd.decompress(shown.with_suffix(".db.zst").read_bytes()))
    expected = json.loads(shown.read_text())
    for read in (machine.sessions, machine.capture):
        sessions = read()
        assert sessions.keys() == expected.keys()
        for name, before in expected.items():
            assert sessions[name].items() >= before["session"].items()
            assert machine.said(name) == before["said"]
            assert hashlib.sha256(machine.raw(name)).hexdigest() == before["raw_sha256"]
        assert len(machine.json("search", "Tidy", "--vendor", "codex")) == 3
    with Archive() as archive:
        assert archive.deliveries.unsettled(archive.destinations.connected().id) == []
    machine.run("verify")
