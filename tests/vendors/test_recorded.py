"""Homes that the real programs wrote, if KINTAIL_TEST_HOMES is a pattern for some. None is part of this repository."""

import glob
import os
import random
import shutil
from pathlib import Path

import pytest

from kintail.vendors import PLUGINS

HOMES = sorted(map(Path, glob.glob(os.environ.get("KINTAIL_TEST_HOMES", ""))))


def arrive(machine, recorded, groups):
    home = machine.renew()
    for group in groups:
        for path in group:
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(recorded / path, home / path)
        machine.capture()
    return picture(machine)


def picture(machine):
    """Harness text is left out: where two files of a session both hold it, it stands in the one that came first."""
    return {
        name: (session, [message for message in machine.messages(name) if message["role"] != "system"])
        for name, session in machine.sessions().items()
    }


@pytest.mark.parametrize("recorded", HOMES, ids=lambda home: "/".join(home.parts[-3:-1]))
def test_same_trees_in_any_order_of_arrival_and_after_a_rebuild_without_the_files(machine, monkeypatch, recorded):
    paths = sorted(path.relative_to(recorded) for path in recorded.rglob("*") if path.is_file())
    expected = arrive(machine, recorded, [paths])
    assert expected
    for folder in {path.parts[0] for path in paths} - {".local"}:
        shutil.rmtree(machine.home / folder)
    for path in paths:
        (machine.home / path).unlink(missing_ok=True)
    for vendor in sorted({session["vendor"] for session, _ in expected.values()}):
        monkeypatch.setattr(PLUGINS[vendor], "version", PLUGINS[vendor].version + 1)
        machine.capture()
        assert picture(machine) == expected
    shuffled = random.Random(0).sample(paths, len(paths))
    for order in dict.fromkeys(map(tuple, (paths, paths[::-1], shuffled, shuffled[::-1]))):
        assert arrive(machine, recorded, [[path] for path in order]) == expected
