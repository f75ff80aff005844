"""Recordings of the real programs give the same sessions however their files arrive, and after a rebuild."""

import random

from arrivals import rebuilt
from recordings import each_recording


def arrive(machine, recording, groups):
    home = machine.renew()
    for group in groups:
        recording.copy_to(home, group)
        machine.capture()
    return picture(machine)


def picture(machine):
    """Harness text is left out: where two files of a session both hold it, it stands in the one that came first."""
    return {
        name: (session, [message for message in machine.messages(name) if message["role"] != "system"])
        for name, session in machine.sessions().items()
    }


@each_recording
def test_same_trees_in_any_order_of_arrival_and_after_a_rebuild_without_the_files(machine, monkeypatch, recording):
    paths = recording.paths()
    expected = arrive(machine, recording, [paths])
    assert expected
    for vendor in sorted({session["vendor"] for session, _ in expected.values()}):
        rebuilt(machine, monkeypatch, vendor)
        assert picture(machine) == expected
    shuffled = random.Random(0).sample(paths, len(paths))
    for order in dict.fromkeys(map(tuple, (paths, paths[::-1], shuffled, shuffled[::-1]))):
        assert arrive(machine, recording, [[path] for path in order]) == expected
