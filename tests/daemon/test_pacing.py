"""A database that keeps changing outside its sessions is looked at only as often as its cost allows."""

from types import SimpleNamespace

import pytest

from cursor_store import ROOT, Ide, answer, prompt
from harness import eventually
from kintail.daemon import pacing

FOUND = SimpleNamespace(path="/state.db", place="place")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def looks(pacer, clock, seconds, costs, *, changing=True):
    """Each second's looks, as whether they were quick."""
    made = []
    for _ in range(seconds):
        clock.now += 1
        if changing:
            pacer.changed(FOUND)
        for _, quick in pacer.due():
            pacer.looked(FOUND.path, quick, costs[quick])
            made.append(quick)
    return made


def test_looks_that_find_nothing_take_a_small_share_of_a_core(clock):
    costs = {True: 0.005, False: 0.2}
    assert 1 < sum(costs[quick] for quick in looks(pacing.DatabasePacer(), clock, 3600, costs)) < 3600 * 0.002


def test_looks_that_find_lines_are_never_held_back(clock):
    assert len(looks(pacing.DatabasePacer(), clock, 100, {True: None, False: 0.2})) == 100


def test_last_change_gets_its_full_look_however_dear(clock):
    pacer, costs = pacing.DatabasePacer(), {True: 5, False: 5}
    looks(pacer, clock, 10, costs)
    assert pacer.owed == {FOUND.path}
    assert looks(pacer, clock, 600, costs, changing=False).count(False) == 1
    assert pacer.owed == set()


def test_daemon_sees_a_chat_among_unrelated_commits(machine, home):
    ide = Ide(home)
    with machine.daemon():
        for number in range(20):
            ide.put("workbench.state", number, "ItemTable")
        ide.chat({"a": prompt("Go"), "b": answer("Done")})
        eventually(lambda: machine.sessions().get(ROOT, {}).get("state") == "completed")
